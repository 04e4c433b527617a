"""The pass over the points in which a Gaussian mixture's E and M steps are fused.

A mixture is one (k, 1 + d, 1 + d) array: for each component the weight at [0, 0], the mean in the
rest of column 0, and the lower triangle of the covariance beside it. That is also the layout of
the moments of (1, x - mean), so one triangle of products gives all that the next mixture needs.
"""

import math
from typing import Any

import numpy as np

from perrin.arrays import Floats
from perrin.compiled.cache import kernel, subroutine
from perrin.compiled.elementary import exp, log, maximum
from perrin.compiled.graph import WIDTH
from perrin.compiled.lanes import load, load_like, spread, store, traced

# Four vectors at a time, so that each multiply-add has others to run beside.
CHUNK = 4 * WIDTH
_ROWS_IN_CACHE = 2000


def in_chunks(columns: Floats, weights: Floats) -> Floats:
    """(1 + d, padded n): weights that sum to 1, then the coordinates; padding has no weight."""
    n = len(weights)
    table = np.zeros((1 + len(columns), n + -n % CHUNK))
    np.divide(weights, weights.sum(), out=table[0, :n])
    for first in range(0, n, _ROWS_IN_CACHE):
        rows = slice(first, min(first + _ROWS_IN_CACHE, n))
        table[1:, rows] = columns[:, rows]
    return table


def _on_chunks(function: Any) -> Any:
    """Apply to each vector of a chunk in turn; other arguments go to all four."""

    def applied(*arguments: Any) -> Any:
        columns = (each if isinstance(each, tuple) else (each,) * 4 for each in arguments)
        return tuple(map(function, *columns, strict=True))

    return traced(applied)


_difference = _on_chunks(lambda a, b: a - b)
_product = _on_chunks(lambda a, b: a * b)
_quotient = _on_chunks(lambda a, b: a / b)
_plus_product = _on_chunks(lambda total, a, b: total + a * b)
_greater = _on_chunks(maximum)
_exp_of_difference = _on_chunks(lambda a, b: exp(a - b))
_log_plus = _on_chunks(lambda a, b: log(a) + b)


@traced
def _plus_dot(total: Any, a: Any, b: Any) -> Any:
    return sum((x * y for x, y in zip(a, b, strict=True)), total)


@kernel
def moments(
    table: Floats,
    begin: int,
    end: int,
    mixture: Floats,
    inverse: Floats,
    diagonal: bool,
    out: Floats,
) -> float:
    """Each component's moments of (1, x - mean) over some points, and their log-likelihood."""
    k, (size, n) = len(mixture), table.shape
    scratch = np.empty(k * size * (CHUNK + size * WIDTH) + WIDTH)
    # Scratch holds each component's share and deviations for one chunk, then a vector a moment.
    rows = WIDTH - np.int64(scratch.ctypes.data) // 8 % WIDTH
    sums = rows + k * size * CHUNK
    for i in range(len(scratch)):
        scratch[i] = 0.0
    score = zero = spread(0.0)
    zeros = (zero, zero, zero, zero)
    for first in range(begin, end, CHUNK):
        top = _difference(zeros, math.inf)
        for c in range(k):
            own, distance = rows + c * size * CHUNK, zeros
            for i in range(1, size):
                deviation = _difference(load_like(table, i * n + first, zeros), mixture[c, i, 0])
                store(scratch, own + i * CHUNK, deviation)
                white = _product(deviation, inverse[c, i, i])
                for j in range(i if diagonal else 1, i):
                    other = load_like(scratch, own + j * CHUNK, zeros)
                    white = _plus_product(white, other, inverse[c, i, j])
                distance = _plus_product(distance, white, white)
            joint = _plus_product(inverse[c, 0, 0], distance, -0.5)
            store(scratch, own, joint)
            top = _greater(top, joint)
        total = zeros
        for own in range(rows, sums, size * CHUNK):
            share = _exp_of_difference(load_like(scratch, own, zeros), top)
            store(scratch, own, share)
            total = _plus_product(total, share, 1.0)
        weights = load_like(table, first, zeros)
        score = _plus_dot(score, weights, _log_plus(total, top))
        weights, place = _quotient(weights, total), sums
        for own in range(rows, sums, size * CHUNK):
            share = load_like(scratch, own, zeros)
            store(scratch, place, _plus_dot(load(scratch, place), share, weights))
            share, place = _product(share, weights), place + WIDTH
            for i in range(1, size):
                deviation = load_like(scratch, own + i * CHUNK, zeros)
                store(scratch, place, _plus_dot(load(scratch, place), share, deviation))
                weighted, place = _product(share, deviation), place + WIDTH
                for j in range(i if diagonal else 1, i + 1):
                    other = load_like(scratch, own + j * CHUNK, zeros)
                    store(scratch, place, _plus_dot(load(scratch, place), weighted, other))
                    place += WIDTH
    place = sums
    for c in range(k):
        for i in range(size):
            for j in range(size):
                out[c, i, j] = 0.0
                if j in (0, i) or (j < i and not diagonal):
                    out[c, i, j], place = _sum_of_lanes(scratch, place), place + WIDTH
    store(scratch, rows, score)
    return _sum_of_lanes(scratch, rows)


@subroutine
def _sum_of_lanes(scratch: Floats, place: Any) -> float:
    total = 0.0
    for lane in range(WIDTH):
        total += scratch[place + lane]
    return total
