"""The faster routes must give the values of plain Python, or stand aside."""

import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import perrin
from perrin.mcmc import callback
from perrin.mcmc.callback import Callback

RNG = np.random.default_rng(0)
X, Y, POINTS = RNG.normal(size=(20, 3)), RNG.random(20) < 0.5, RNG.normal(size=(300, 3))
CENTER = 0.0


def helper(z, power=2):
    return z**power


def branches(p, x, y):
    if p[0] < 0 or not -1 < p[1] < 1:
        return -np.inf
    return -helper(p[0]) if np.all(p > 0) else p[2]


def plain_python(p, x, y):
    a, b, c = p
    total = math.lgamma(1 + abs(a))
    for row, label in zip(x, y, strict=True):
        chance = min(max(1 / (1 + math.exp(-a * row[0] - b - c)), 0.01), 0.99)
        total += math.log(chance if label else 1 - chance)
    return float(total)


def writes_through_an_alias(p, x, y):
    alias, copy, first = p, np.array(p), p[0]
    alias *= 2
    copy += 1
    first += 1
    return p[0] + p[1] * copy[2] - first


class Model:
    def __init__(self, table):
        self.table = table

    def errors(self, p):
        return self.table["width"] - p[0]

    def __call__(self, p, x, y):
        return -np.sum(self.errors(p) ** 2) / len(self.table)


def fills_an_array(p):
    errors = np.empty(len(p))
    for index in range(len(p)):
        errors[index] = helper(p[index] - CENTER)
    return -errors.sum() / 2


@pytest.mark.parametrize(
    "function",
    [
        branches,
        plain_python,
        writes_through_an_alias,
        lambda p, x, y: np.sum(y * (x @ p) - np.logaddexp(0, np.dot(x, p))),
        lambda p, x, y: np.log(np.clip(np.where(y, special.expit(p @ x.T), 0.5), 0.1, 0.9)).mean(),
        lambda p, x, y: stats.norm.logpdf(x[:, 0], p[0], scale=np.exp(p[1])).sum(),
        lambda p, x, y: special.logsumexp(-((x - p) ** 2), axis=1).sum() + special.log_expit(p[0]),
        lambda p, x, y: np.asarray(p, dtype=float).T @ (x * p).T @ x @ np.array([p[1], 1, p[0]]),
        lambda p, x, y: np.diff(p).std() + np.cumsum(p[::-1])[1] + np.linalg.norm(p[:, None] * p),
        lambda p, x, y: np.sum([value * p[[0, 2]] for value in x[:3, 0]]),
        partial(lambda shift, p, x, y: shift - p.max(), 2.0),
        Model(pd.DataFrame({"width": X[:, 0]})),
    ],
)
def test_broadcasting_gives_the_values_of_python(function):
    batched = Callback(function, (X, Y), vectorized=False)
    batched.expect(1, 1)
    truth = [function(point.copy(), X, Y) for point in POINTS]
    assert batched.routes["broadcast"](POINTS) == pytest.approx(truth, rel=1e-12)


def test_a_function_with_side_effects_is_called_once_a_point():
    seen, count, tally = [], 0, np.zeros(1)

    def appends(p):
        seen.append(p)
        return 0.0

    def counts(p):
        nonlocal count
        count += 1
        return 0.0

    def writes(p):
        tally[0] += 1
        return 0.0

    for function in appends, counts, writes:
        batched = Callback(function, None, vectorized=False)
        batched.expect(1, 1)
        batched(POINTS)
    assert np.array_equal(seen, POINTS)
    assert count == tally[0] == len(POINTS)


def test_a_route_that_disagrees_is_dropped():
    def asks_for_the_type(p):
        return (1 + np.isscalar(p[0])) * p[0]

    batched = Callback(asks_for_the_type, None, vectorized=False)
    batched.expect(1, 1)
    assert np.array_equal(batched(POINTS), 2 * POINTS[:, 0])
    assert list(batched.routes) == ["python"]


def test_compiling_changes_no_draw_and_sees_a_changed_global(monkeypatch):
    from perrin.mcmc import compilation

    def run():
        return perrin.mcmc_sample(fills_an_array, None, [0, 0], rng=0)[0]

    def counted(*arguments):
        compiled = original(*arguments)
        return lambda points: served.append(len(points)) or compiled(points)

    original, served = compilation.compiled, []
    monkeypatch.setattr(compilation, "compiled", counted)
    monkeypatch.setattr(callback, "WORTH_COMPILING_SECONDS", np.inf)
    plain = run()
    assert not served
    monkeypatch.setattr(callback, "WORTH_COMPILING_SECONDS", 0)
    monkeypatch.setattr(Callback, "_cost", lambda self, route, magnitude: 0)
    assert np.array_equal(run(), plain)
    assert sum(served) > 10_000
    monkeypatch.setitem(globals(), "CENTER", 7.0)
    served.clear()
    assert run().mean() == pytest.approx(7, abs=0.05)
    assert sum(served) > 10_000


def test_broadcasting_changes_no_draw_and_what_numba_refuses_still_runs(monkeypatch):
    def opaque(p):
        return eval("smooth(p)", {"smooth": smooth, "p": p})

    def smooth(p):
        return -np.sum(np.logaddexp(p, -p))

    fast = perrin.mcmc_sample(smooth, None, [0, 0], rng=0)[0]
    monkeypatch.setattr(callback, "WORTH_COMPILING_SECONDS", 0)
    assert np.array_equal(perrin.mcmc_sample(opaque, None, [0, 0], rng=0)[0], fast)
