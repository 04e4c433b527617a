"""Compiling a user's function with numba."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np

from perrin.arrays import Floats, read_only
from perrin.compiled.cache import subroutine
from perrin.mcmc.rebinding import is_users, rebound
from perrin.mcmc.target import LogDensity
from perrin.threads import in_threads, thread_count

_FEWEST_POINTS_A_THREAD = 256


def compiled(function: Callable[..., Any], arguments: tuple[Any, ...], size: int) -> LogDensity:
    """`function(point, *arguments)` over rows of points. Raises if numba refuses it.

    numba freezes globals and closures, so nothing is kept from one run to the next.
    """
    twin = _with_helpers(function)
    # A function that writes to its data then fails to compile, and so never races in threads.
    # Subclasses are left for numba to refuse: a plain view would drop a mask.
    frozen = tuple(read_only(x) if type(x) in (list, np.ndarray) else x for x in arguments)

    def over_rows(points: Floats, values: Floats, arguments: tuple[Any, ...]) -> None:
        for row in range(len(points)):
            values[row] = twin(points[row], *arguments)

    loop = numba.njit(over_rows, nogil=True, no_cfunc_wrapper=True)
    # In the main thread, a Ctrl-C that arrives in one of LLVM's callbacks would be swallowed.
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(1) as compiler:
        compiler.submit(loop, np.empty((0, size)), np.empty(0), frozen).result()

    def log_density(points: Floats) -> Floats:
        values = np.empty(len(points))
        step = max(_FEWEST_POINTS_A_THREAD, -(-len(points) // thread_count()))
        pieces = [slice(first, first + step) for first in range(0, len(points), step)]
        in_threads(lambda piece: loop(points[piece].copy(), values[piece], frozen), pieces)
        return values

    return log_density


def _with_helpers(value: Any) -> Any:
    if not is_users(value):
        return value
    return subroutine(rebound(value, _with_helpers), boundscheck=True, _nrt=True)
