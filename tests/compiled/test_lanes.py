import re

import numpy as np
import pytest
from numba import njit

from perrin.compiled import elementary
from perrin.compiled.graph import WIDTH
from perrin.compiled.lanes import load, store, traced


@traced
def every_function(x):
    return elementary.exp(x), elementary.log(x), elementary.sin(x), elementary.cos(x)


@njit
def tabulate(x, out):
    for row in range(len(x)):
        store(out, row * 4 * WIDTH, every_function(load(x, row * WIDTH)))


def computed(x):
    out = np.empty((x.size // WIDTH, 4, WIDTH))
    tabulate(x.reshape(-1, WIDTH), out)
    return out.transpose(1, 0, 2).reshape(4, -1)


@pytest.mark.parametrize("scale", [1e-200, 1e-5, 1, 700])
def test_elementary_functions_match_the_c_library(scale):
    x = np.random.default_rng(0).uniform(-scale, scale, 8000)
    exp, _, sin, cos = computed(x)
    np.testing.assert_allclose(exp, np.exp(x), rtol=1e-15)
    np.testing.assert_allclose(computed(abs(x))[1], np.log(abs(x)), rtol=1e-15)
    np.testing.assert_allclose([sin, cos], [np.sin(x), np.cos(x)], atol=1e-15)


def test_edges_of_the_domains():
    x = np.array([0, -1, np.inf, -np.inf, np.nan, 1e3, -1e3, 1])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(computed(x)[:2], [np.exp(x), np.log(x)], rtol=1e-15)


def test_lanes_compile_to_vector_instructions():
    computed(np.ones(WIDTH))
    (signature,) = tabulate.signatures
    assert f"fmul contract <{WIDTH} x double>" in tabulate.inspect_llvm(signature)
    assert re.search(
        r"mulpd|fmadd\d+pd|fml[as]\S*\s+v\d+\.2d|\.2d\s", tabulate.inspect_asm(signature)
    )
