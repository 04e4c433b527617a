"""Expectation-maximisation for Gaussian mixtures, which leaps along slow paths (SQUAREM)."""

import math
from typing import NamedTuple

import numpy as np

from perrin.arrays import Floats
from perrin.compiled.cache import kernel, subroutine
from perrin.stats.em_pass import CHUNK, moments
from perrin.threads import in_threads

# After the last three mixtures come the one to try next, its inverse factors and its moments.
_TRIAL, _INVERSE, _MOMENTS = 3, 4, 5
_SCORE, _SLOWNESS, _LONGEST, _STAGE, _PASSES, _SETTLED = range(6)
# Along a flat ridge steps hardly shrink at all, and gain nothing that matters.
_SLOWEST = 200.0
_WORK_A_PIECE = 4e6

# A Shape as kernels take it: numba is slow to recognise a named tuple.
type Flags = tuple[bool, ...]


class Shape(NamedTuple):
    diagonal: bool
    spherical: bool
    tied: bool


class Climb(NamedTuple):
    mixture: Floats
    score: float
    """The mean log-likelihood."""
    passes: int
    settled: bool
    slowness: float
    """About how many steps it took for steps to shrink by a factor of e."""


def cost_of_pass(table: Floats, k: int, shape: Shape) -> int:
    return k * table.size * (3 if shape.diagonal else len(table))


def climb(
    table: Floats, start: Floats, floors: Floats, shape: Shape, passes: int, tolerance: float
) -> Climb:
    """Improve a mixture until less than `tolerance` is left to gain. With 0, take plain steps."""
    path, state = np.empty((6, *start.shape)), np.array([-math.inf, 1, 4, 0, 0, 0])
    path[_TRIAL] = start
    rules = floors, tuple(shape), float(tolerance)
    pieces = min(int(cost_of_pass(table, len(start), shape) / _WORK_A_PIECE), 16)
    _run(table, path, state, passes if pieces < 2 else 0, *rules)
    if pieces > 1:
        # The same loop as `_run`, out here where threads can share each pass.
        edges = np.linspace(0, table.shape[1] // CHUNK, pieces + 1).astype(int) * CHUNK
        parts, trial = np.empty((pieces, *start.shape)), (path[_TRIAL], path[_INVERSE])

        def score_of(i: int) -> float:
            return moments(table, edges[i], edges[i + 1], *trial, shape.diagonal, parts[i])

        while state[_PASSES] < passes and not state[_SETTLED]:
            score = sum(in_threads(score_of, range(pieces)))
            parts.sum(axis=0, out=path[_MOMENTS])
            _advance(path, state, score, *rules)
    score, slowness, _, stage, done, settled = state.tolist()
    return Climb(path[int(stage)], score, int(done), bool(settled), slowness)


@kernel
def _run(
    table: Floats,
    path: Floats,
    state: Floats,
    passes: int,
    floors: Floats,
    shape: Flags,
    tolerance: float,
) -> None:
    _invert(path[_TRIAL], floors, shape[0], path[_INVERSE])
    _copy(path[_TRIAL], path[0])
    while state[_PASSES] < passes and not state[_SETTLED]:
        score = moments(
            table, 0, table.shape[1], path[_TRIAL], path[_INVERSE], shape[0], path[_MOMENTS]
        )
        _advance(path, state, score, floors, shape, tolerance)


@kernel
def _advance(
    path: Floats, state: Floats, score: float, floors: Floats, shape: Flags, tolerance: float
) -> None:
    """From the trial's score and moments, choose the next: two plain steps, then a leap.

    A leap's length also tells how slowly steps shrink, and so how much more than the last gain is
    still to come.
    """
    stage, gain = int(state[_STAGE]), score - state[_SCORE]
    state[_PASSES] += 1
    if stage == 2 and not gain >= 0:
        state[_LONGEST] = max(state[_LONGEST] / 4, 2.0)
        _copy(path[2], path[_MOMENTS])
    else:
        state[_SCORE] = score
        _maximise(path[_TRIAL], shape, path[_MOMENTS])
    _invert(path[_MOMENTS], floors, shape[0], path[_INVERSE])
    after = (stage + 1) % 3
    _copy(path[_MOMENTS], path[after])
    if after == 2:
        # Where clusters lie well apart the second step is nothing, and no pass need confirm it.
        gain *= min(1.0, 1e6 * _distance(path[1], path[2]) / _distance(path[0], path[1]))
    if after == 2 and tolerance > 0 and _leap(path, state):
        _invert(path[_TRIAL], floors, shape[0], path[_INVERSE])
    else:
        after %= 2
        _copy(path[_MOMENTS], path[after])
        _copy(path[_MOMENTS], path[_TRIAL])
    state[_STAGE] = after
    state[_SETTLED] = stage < 2 and abs(gain) * state[_SLOWNESS] < tolerance


@subroutine
def _leap(path: Floats, state: Floats) -> bool:
    a, b, c, trial = path[0].flat, path[1].flat, path[2].flat, path[_TRIAL].flat
    step, bend = _distance(path[0], path[1]), 0.0
    for i in range(path[0].size):
        bend += (c[i] - 2 * b[i] + a[i]) ** 2
    length = min(math.sqrt(step / bend), state[_LONGEST])
    if not (step > 0 and length > 1.2):
        return False
    state[_SLOWNESS] = min(max(state[_SLOWNESS], length), _SLOWEST)
    state[_LONGEST] = max(state[_LONGEST], 4 * length)
    for i in range(path[0].size):
        trial[i] = a[i] + length * (2 * (b[i] - a[i]) + length * (c[i] - 2 * b[i] + a[i]))
    return True


@subroutine
def _distance(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(a.size):
        total += (a.flat[i] - b.flat[i]) ** 2
    return total


@subroutine
def _copy(source: Floats, target: Floats) -> None:
    for i in range(source.size):
        target.flat[i] = source.flat[i]


@subroutine
def _invert(mixture: Floats, floors: Floats, diagonal: bool, inverse: Floats) -> None:
    """Inverse Cholesky factors, with the log of each component's peak height at [0, 0].

    Where a column's variance given those before it is under its floor, the mixture is widened.
    """
    size = mixture.shape[1]
    for c in range(len(mixture)):
        height = math.log(mixture[c, 0, 0]) - (size - 1) / 2 * math.log(2 * math.pi)
        for i in range(1, size):
            first, pivot = i if diagonal else 1, mixture[c, i, i]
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


@subroutine
def _maximise(before: Floats, shape: Flags, out: Floats) -> None:
    """Turn the moments in `out` into the mixture that they imply."""
    k, size, (diagonal, spherical, tied) = len(out), out.shape[1], shape
    for c in range(k):
        # A component that has lost every point stays where it is, at the least normal weight.
        weight = out[c, 0, 0] = max(out[c, 0, 0], 1e-300)
        trace = 0.0
        for i in range(1, size):
            out[c, i, 0] /= weight
            for j in range(i if diagonal else 1, i + 1):
                out[c, i, j] = out[c, i, j] / weight - out[c, i, 0] * out[c, j, 0]
            trace += out[c, i, i]
        for i in range(1, size):
            out[c, i, 0] += before[c, i, 0]
            if spherical:
                out[c, i, i] = trace / (size - 1)
    for i in range(1, size if tied else 0):
        for j in range(1, i + 1):
            pooled = 0.0
            for c in range(k):
                pooled += out[c, 0, 0] * out[c, i, j]
            for c in range(k):
                out[c, i, j] = pooled
