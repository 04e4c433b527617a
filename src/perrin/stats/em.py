"""Expectation-maximisation for Gaussian mixtures, with both steps fused into one pass.

A mixture is one (k, 1 + d, 1 + d) array: for each component the weight at [0, 0], the mean in the
rest of column 0, and the lower triangle of the covariance beside it. That is also the layout of
the moments of (1, x - mean), so one triangle of products gives all that the next mixture needs.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from perrin.arrays import Floats
from perrin.compiled.cache import kernel, subroutine
from perrin.compiled.elementary import exp, log, maximum
from perrin.compiled.graph import WIDTH
from perrin.compiled.lanes import load, load_like, spread, store, traced

# Four vectors at a time, so that each multiply-add has others to run beside.
CHUNK = 4 * WIDTH


class Shape(NamedTuple):
    diagonal: bool
    spherical: bool
    tied: bool


def in_chunks(columns: Floats, weights: Floats) -> Floats:
    """(1 + d, padded n): weights that sum to 1, then the coordinates; padding has no weight."""
    n = len(weights)
    table = np.zeros((1 + len(columns), n + -n % CHUNK))
    np.divide(weights, weights.sum(), out=table[0, :n])
    table[1:, :n] = columns
    return table


def _on_chunks(function: Any) -> Any:
    """Apply to each vector of a chunk in turn; other arguments go to all four."""

    def applied(*arguments: Any) -> Any:
        columns = (each if isinstance(each, tuple) else (each,) * 4 for each in arguments)
        return tuple(map(function, *columns))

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
def climb(
    table: Floats, mixture: Floats, floors: Floats, shape: Shape, passes: int, tolerance: float
) -> tuple[float, int, bool]:
    """Improve `mixture` in place; give its mean log-likelihood, the passes and whether it settled.

    Every third pass starts from a leap along the last two steps (SQUAREM). The leap's length
    also tells how slowly steps shrink, and so how much more than the last gain is still to come.
    A tolerance of 0 gives plain EM.
    """
    k, size = len(mixture), len(table)
    # Three points of the path, the leap from them, and room for inverse factors.
    path = np.empty((5, k, size, size))
    flat, result = path.reshape(5, mixture.size), mixture.reshape(mixture.size)
    scratch = np.empty(k * size * (CHUNK + size * WIDTH) + WIDTH)
    _copy(result, flat[0])
    score, slowness, longest, stage, done, settled = -math.inf, 1.0, 4.0, 0, 0, False
    while done < passes and not settled:
        source, target, done = (0, 1, 3)[stage], (stage + 1) % 3, done + 1
        reached = _step(table, path[source], floors, shape, scratch, path[target], path[4])
        if stage == 2 and not reached >= score:
            _copy(flat[2], flat[0])
            stage, longest = 0, max(longest / 4, 2.0)
            continue
        _copy(flat[target], result)
        gain, score = reached - score, reached
        settled = stage < 2 and abs(gain) * slowness < tolerance
        stage = target
        if stage == 2:
            first, second = 0.0, 0.0
            for i in range(len(result)):
                first += (flat[1, i] - flat[0, i]) ** 2
                second += (flat[2, i] - 2 * flat[1, i] + flat[0, i]) ** 2
            wanted = math.sqrt(first / second)
            if not (tolerance > 0 and wanted > 1.2):
                _copy(flat[2], flat[0])
                stage = 0
                continue
            leap = min(wanted, longest)
            slowness, longest = max(slowness, leap), max(longest, 4 * leap)
            settled = settled and abs(gain) * slowness < tolerance
            for i in range(len(result)):
                bend = flat[2, i] - 2 * flat[1, i] + flat[0, i]
                flat[3, i] = flat[0, i] + leap * (2 * (flat[1, i] - flat[0, i]) + leap * bend)
    _invert(mixture, floors, shape, path[4])
    return score, done, settled


@subroutine
def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@subroutine
def _step(
    table: Floats,
    mixture: Floats,
    floors: Floats,
    shape: Shape,
    scratch: Floats,
    after: Floats,
    inverse: Floats,
) -> float:
    if not _invert(mixture, floors, shape, inverse):
        return math.nan
    score = _moments(table, mixture, inverse, shape.diagonal, scratch, after)
    _maximise(mixture, shape, after)
    return score


@subroutine
def _invert(mixture: Floats, floors: Floats, shape: Shape, inverse: Floats) -> bool:
    """Inverse Cholesky factors, with the log of each component's peak height at [0, 0].

    Where a column's variance given those before it is under its floor, the mixture is widened.
    """
    size, valid = mixture.shape[1], True
    for c in range(len(mixture)):
        height = math.log(mixture[c, 0, 0]) - (size - 1) / 2 * math.log(2 * math.pi)
        for i in range(1, size):
            first, pivot = i if shape.diagonal else 1, mixture[c, i, i]
            for j in range(1, size):
                inverse[c, i, j] = 0.0
            for j in range(first, i):
                factor = 0.0
                for m in range(1, j + 1):
                    factor += inverse[c, j, m] * mixture[c, i, m]
                pivot -= factor * factor
                for m in range(1, j + 1):
                    inverse[c, i, m] -= factor * inverse[c, j, m]
            # The second floor is the rounding of the subtraction above.
            raised = max(pivot, floors[i - 1], 1e-13 * mixture[c, i, i])
            mixture[c, i, i] += raised - pivot
            inverse[c, i, i], scale = 1.0, 1 / math.sqrt(raised)
            for j in range(first, i + 1):
                inverse[c, i, j] *= scale
            height += math.log(scale)
        inverse[c, 0, 0] = height
        valid = valid and math.isfinite(height)
    return valid


@subroutine
def _moments(
    table: Floats, mixture: Floats, inverse: Floats, diagonal: bool, scratch: Floats, out: Floats
) -> float:
    """Weighted moments of (1, x - mean) for each component, and the mean log-likelihood."""
    k, (size, n) = len(mixture), table.shape
    # Scratch holds each component's share and deviations for one chunk, then a vector a moment.
    rows = WIDTH - np.int64(scratch.ctypes.data) // 8 % WIDTH
    sums = rows + k * size * CHUNK
    for i in range(len(scratch)):
        scratch[i] = 0.0
    score = zero = spread(0.0)
    zeros = (zero, zero, zero, zero)
    for first in range(0, n, CHUNK):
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


@subroutine
def _maximise(before: Floats, shape: Shape, out: Floats) -> None:
    """Turn the moments in `out` into the mixture that they imply."""
    k, size = len(out), out.shape[1]
    for c in range(k):
        # A component that has lost every point stays where it is, at the least normal weight.
        weight = out[c, 0, 0] = max(out[c, 0, 0], 1e-300)
        trace = 0.0
        for i in range(1, size):
            out[c, i, 0] /= weight
            for j in range(i if shape.diagonal else 1, i + 1):
                out[c, i, j] = out[c, i, j] / weight - out[c, i, 0] * out[c, j, 0]
            trace += out[c, i, i]
        for i in range(1, size):
            out[c, i, 0] += before[c, i, 0]
            if shape.spherical:
                out[c, i, i] = trace / (size - 1)
    for i in range(1, size if shape.tied else 0):
        for j in range(1, i + 1):
            pooled = 0.0
            for c in range(k):
                pooled += out[c, 0, 0] * out[c, i, j]
            for c in range(k):
                out[c, i, j] = pooled
