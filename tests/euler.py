"""A plain simulator that shares nothing with Perrin's: many small Heun steps."""

from functools import cache

import numpy as np
from numba import cfunc, njit


def track(
    force, noise, *, order, n, dt, seed, x=0.0, v=0.0, t=0.0, error=0.0, blur=0.0, fine=40,
    burn=200, kicks=None, hidden=False,
):  # fmt: skip
    """Readings at t, t + dt, ...; `force` and `noise` are numbers or functions of (x, v, t).

    `blur` is the share of a step for which the shutter is open. `kicks(rng, shape, h)` gives what
    non-Gaussian noise adds in each small step. With `hidden`, the true (x, v) come too.
    """
    rng = np.random.default_rng(seed)
    added = kicks(rng, (n + burn, fine), dt / fine) if kicks else np.empty((0, 0))
    first = t - (burn + 1 - blur / 2) * dt
    start = float(x), float(v), float(first)
    design = n + burn, float(dt), fine, round(blur * fine)
    readings, true = _path(term(force), term(noise), order, *start, *design, added, rng)
    readings = readings[burn:] + error * rng.standard_normal(n)
    return (readings, true[burn:]) if hidden else readings


def poisson(rate, size, mean=0.0):
    def kicks(rng, shape, h):
        counts = rng.poisson(rate * h, shape)
        return counts * mean + size * np.sqrt(counts) * rng.standard_normal(shape)

    return kicks


def levy(alpha, scale):
    from scipy.stats import levy_stable

    def kicks(rng, shape, h):
        return scale * h ** (1 / alpha) * levy_stable.rvs(alpha, 0, size=shape, random_state=rng)

    return kicks


@cache
def term(function):
    """Compiled to one type, so that the simulator itself compiles only once."""
    if hasattr(function, "address"):
        return function
    if not callable(function):
        return term(lambda x, v, t: function)
    return cfunc("float64(float64, float64, float64)")(function)


constant = term


@njit
def _path(force, noise, order, x, v, t, n, dt, fine, lit, kicks, rng):
    h, out, true = dt / fine, np.empty(n), np.empty((n, 2))
    for i in range(n):
        total = 0.0
        for k in range(fine):
            push = noise(x, v, t) * np.sqrt(h) * rng.standard_normal()
            push += kicks[i, k] if kicks.size else 0.0
            before, a = x, force(x, v, t)
            if order == 1:
                x += 0.5 * h * (a + force(x + h * a + push, v, t + h)) + push
            else:
                ahead = v + h * a + push
                x += 0.5 * h * (v + ahead)
                v += 0.5 * h * (a + force(before + h * v, ahead, t + h)) + push
            t += h
            total += 0.5 * (before + x) * (k >= fine - lit)
        out[i], true[i] = total / lit if lit else x, (x, v)
    return out, true
