"""One step of Fisher scoring within a trust region, for each of many problems.

The lanes around a point probe it along directions that the last information matrix makes equally
stiff. Differences so keep their digits when parameters are of wild sizes or nearly collinear.
"""

from typing import NamedTuple

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.compiled.cache import kernel, subroutine
from perrin.compiled.graph import WIDTH
from perrin.inference.posing.coordinates import Shape
from perrin.inference.search.quadratic import (
    COLLINEAR,
    boxed_step,
    cholesky,
    secant_update,
    solve_lower,
)

SEARCHING, CONVERGED, FAILED = range(3)

FLAT = 1e-5
"""A curvature that stands in where the data have none, in unit-free coordinates."""

_PROBE, _LONGEST_PROBE, _FIRST_PROBE = 1e-5, 1e-3, 1e-7
_WIDEST, _NEAR_PEAK, _STIFF, _CAUTION = 3.0, 50.0, 10.0, 0.04
_LOG, _COEFFICIENT = Shape.LOG.value, Shape.COEFFICIENT.value


class Climb(NamedTuple):
    """A row a problem: the best point so far and what is known there."""

    point: Floats
    value: Floats
    gradient: Floats
    information: Floats
    gain: Floats
    """What the next step promises."""
    step: Floats
    status: Ints
    probes: Floats
    """(problems, names, names): the moves from a point to its lanes, as columns; 0 if unknown."""
    lanes: Floats
    """(problems, groups * WIDTH, names): the next point and its probes."""
    trust: Floats
    """(problems, 4): the region's radius, the damping, the gain first promised here, and whether
    the next point is a second try at a step."""


class Terrain(NamedTuple):
    moving: Ints
    shapes: Ints
    lower: Floats
    """(problems, names): where a problem's point may go."""
    upper: Floats
    floor: Floats
    """Where its probes may go."""
    ceiling: Floats


@kernel
def first_probes(climb: Climb, terrain: Terrain) -> None:
    basis = np.zeros((len(terrain.moving), len(terrain.moving)))
    for k in range(len(climb.point)):
        _place_last_probes(climb, terrain, k, basis)


@kernel
def take_steps(
    climb: Climb,
    terrain: Terrain,
    active: Ints,
    values: Floats,
    gram: Floats,
    counts: Floats,
    prior: Floats,
    tolerance: float,
    noise: float,
) -> None:
    """Take in the scores of the active problems' lanes, and set their next ones.

    `prior` is (active, 2, names), the slope and the curvature of the log prior, or empty.
    A promised gain below `noise` that does not come true ends the search.
    """
    moving, n = terrain.moving, len(terrain.moving)
    basis, matrix, factor = np.empty((n, n)), np.empty((n, n)), np.empty((n, n))
    slope, step, low, high = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    scratch, side = np.empty((2, n)), np.empty(n, dtype=np.int64)
    for row, k in enumerate(active):
        point, trust = climb.point[k], climb.trust[k]
        is_usable = _derivatives(climb.lanes[k], moving, gram[row], basis, slope, matrix)
        for a, i in enumerate(moving if prior.size else moving[:0]):
            slope[a] += prior[row, 0, i]
            matrix[a, a] += prior[row, 1, i]
        improvement, extent = values[row] - climb.value[k], 0.0
        for i in moving:
            if terrain.shapes[i] != _COEFFICIENT:
                extent = max(extent, abs(climb.step[k, i]) / _unit(terrain.shapes[i], point[i]))

        is_better = is_usable and improvement > (-tolerance if climb.gain[k] < noise else 0.0)
        is_local = is_better and extent < 0.3 and climb.gain[k] < 10 and not trust[3]
        may_retry = is_usable and not (is_better or trust[3]) and noise < climb.gain[k] < _NEAR_PEAK
        trust[3] = 0.0
        if may_retry:
            # A narrow valley bends away from a straight step, but its floor may be close by.
            _across_valley(climb.lanes[k, 0], terrain, k, matrix, low, high)
            if (
                improvement + boxed_step(matrix, slope, low, high, step, factor, scratch[0], side)
                > 0
            ):
                for a, i in enumerate(moving):
                    climb.step[k, i] = climb.lanes[k, 0, i] + step[a] - point[i]
                trust[3] = 1.0
                _place_last_probes(climb, terrain, k, basis)
                continue
        if is_better:
            for a, i in enumerate(moving):
                scratch[0, a], scratch[1, a] = climb.step[k, i], climb.gradient[k, i] - slope[a]
                point[i], climb.gradient[k, i] = climb.lanes[k, 0, i], slope[a]
                for b, j in enumerate(moving):
                    climb.information[k, i, j] = matrix[a, b]
            climb.value[k] = values[row]
            trust[0], trust[1] = min(_WIDEST, 2 * trust[0]), trust[1] / 4 * (trust[1] > 0.5)
        elif climb.value[k] == -np.inf:
            climb.status[k] = FAILED
            continue
        else:
            trust[0], trust[1] = 0.4 * min(extent, trust[0]) or trust[0], 3 * trust[1] + 0.5

        _local_model(climb, terrain, k, slope, matrix, low, high)
        _even_probes(matrix, counts[row], point, terrain, factor, basis)
        if is_local:
            secant_update(matrix, scratch[0], scratch[1], step)
        for a in range(n):
            slope[a] /= 1 + trust[1]
        gain = boxed_step(matrix, slope, low, high, step, factor, scratch[0], side) * (1 + trust[1])
        # A valley bends, so a long step along it must wait until it offers much of the gain.
        caution = _CAUTION * min(gain, _NEAR_PEAK)
        for a, i in enumerate(moving):
            if terrain.shapes[i] != _COEFFICIENT:
                matrix[a, a] += caution / _unit(terrain.shapes[i], point[i]) ** 2
        boxed_step(matrix, slope, low, high, step, factor, scratch[0], side)

        # On a plateau a step promises little, yet full strides towards the middle lead off it.
        is_leaving = False
        for a, i in enumerate(moving):
            is_full = abs(step[a]) >= trust[0] > 1 and step[a] * point[i] < 0
            is_leaving |= is_better and is_full and terrain.shapes[i] == _LOG and abs(point[i]) > 3
        trust[2] = gain * (1 + trust[1]) if is_better else trust[2]
        is_stuck = climb.gain[k] < noise and not (is_better and improvement > tolerance)
        is_there = gain < tolerance and (trust[0] > 0.1 or gain < 1e-3 * tolerance)
        if (is_there or is_stuck) and not is_leaving:
            climb.status[k] = (
                CONVERGED if trust[2] < max(0.5, 2 * tolerance, 20 * noise) else FAILED
            )
            # Promises have stopped coming true, so a larger one is not passed on.
            if gain > max(noise, tolerance):
                gain, step[:] = 0.0, 0.0
        climb.gain[k] = gain
        for a, i in enumerate(moving):
            climb.step[k, i] = step[a]
        _place_lanes(climb, terrain, k, basis)


@kernel
def plan_steps(climb: Climb, terrain: Terrain) -> None:
    """Set each step and its gain from what is known, with no new scores."""
    n = len(terrain.moving)
    matrix, factor, side = np.empty((n, n)), np.empty((n, n)), np.empty(n, dtype=np.int64)
    slope, step, low, high, move = np.empty(n), np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    for k in range(len(climb.point)):
        _local_model(climb, terrain, k, slope, matrix, low, high)
        climb.gain[k] = boxed_step(matrix, slope, low, high, step, factor, move, side)
        for a, i in enumerate(terrain.moving):
            climb.step[k, i] = step[a]


@subroutine
def _local_model(
    climb: Climb, terrain: Terrain, k: int, slope: Floats, matrix: Floats, low: Floats, high: Floats
) -> None:
    """The quadratic at problem k's best point, and the box within which it is trusted."""
    point = climb.point[k]
    for a, i in enumerate(terrain.moving):
        slope[a], unit = climb.gradient[k, i], _unit(terrain.shapes[i], point[i])
        for b, j in enumerate(terrain.moving):
            matrix[a, b] = climb.information[k, i, j]
        is_capped = terrain.shapes[i] != _COEFFICIENT
        matrix[a, a] *= 1 + COLLINEAR
        matrix[a, a] += FLAT / unit**2 * (1 if is_capped or not matrix[a, a] else 0)
        reach = climb.trust[k, 0] * unit if is_capped else np.inf
        low[a] = max(terrain.lower[k, i] - point[i], -reach)
        high[a] = min(terrain.upper[k, i] - point[i], reach)


@subroutine
def _across_valley(
    point: Floats, terrain: Terrain, k: int, matrix: Floats, low: Floats, high: Floats
) -> None:
    """Stiffen the quadratic, so that its step from `point` goes only where the data are sharp."""
    for a, i in enumerate(terrain.moving):
        matrix[a, a] += _STIFF / _unit(terrain.shapes[i], point[i]) ** 2
        low[a], high[a] = terrain.lower[k, i] - point[i], terrain.upper[k, i] - point[i]


@subroutine
def _unit(shape: int, u: float) -> float:
    return 1.0 if shape == _LOG else max(1.0, abs(u))


@subroutine
def _lane(probe: int) -> int:
    """Lane 0 of every group holds the point itself."""
    return probe + 1 + probe // (WIDTH - 1)


@subroutine
def _place_last_probes(climb: Climb, terrain: Terrain, k: int, basis: Floats) -> None:
    for a, i in enumerate(terrain.moving):
        for b, j in enumerate(terrain.moving):
            basis[a, b] = climb.probes[k, i, j]
        basis[a, a] = basis[a, a] or _FIRST_PROBE * _unit(terrain.shapes[i], climb.point[k, i])
    _place_lanes(climb, terrain, k, basis)


@kernel
def _place_lanes(climb: Climb, terrain: Terrain, k: int, basis: Floats) -> None:
    lanes, floor, ceiling = climb.lanes[k], terrain.floor[k], terrain.ceiling[k]
    for i in range(lanes.shape[1]):
        u = min(max(climb.point[k, i] + climb.step[k, i], terrain.lower[k, i]), terrain.upper[k, i])
        for lane in range(len(lanes)):
            lanes[lane, i] = u
    for b, j in enumerate(terrain.moving):
        sign = -1.0 if lanes[0, j] + basis[b, b] > ceiling[j] else 1.0
        for a in range(b + 1):
            i = terrain.moving[a]
            climb.probes[k, i, j] = basis[a, b]
            lanes[_lane(b), i] = min(max(lanes[0, i] + sign * basis[a, b], floor[i]), ceiling[i])


@subroutine
def _derivatives(
    lanes: Floats, moving: Ints, gram: Floats, basis: Floats, slope: Floats, matrix: Floats
) -> bool:
    """From along the probes, which form a triangular basis, to along the coordinates."""
    n, total = len(moving), 0.0
    for b in range(n):
        slope[b] = -gram[_lane(b), _lane(b) // WIDTH * WIDTH]
        for a in range(b + 1):
            basis[b, a] = lanes[_lane(b), moving[a]] - lanes[0, moving[a]]
            matrix[a, b] = matrix[b, a] = gram[_lane(b), _lane(a)]
    solve_lower(basis, slope)
    for _ in range(2):
        for a in range(n):
            solve_lower(basis, matrix[a])
            total += matrix[a, a] + slope[a]
        for a in range(n):
            for b in range(a):
                matrix[a, b], matrix[b, a] = matrix[b, a], matrix[a, b]
    return bool(np.isfinite(total))


@subroutine
def _even_probes(
    matrix: Floats, count: float, point: Floats, terrain: Terrain, factor: Floats, basis: Floats
) -> None:
    """Probes that each move a reading's standardised innovation by about _PROBE."""
    n, size = len(matrix), _PROBE * np.sqrt(count)
    for a, i in enumerate(terrain.moving):
        for b in range(n):
            factor[a, b], basis[a, b] = matrix[a, b], (a == b) * size
        # Where the data are flat, this keeps the probes short and apart from each other.
        factor[a, a] += (size / _LONGEST_PROBE / _unit(terrain.shapes[i], point[i])) ** 2
    cholesky(factor)
    for b in range(n):
        solve_lower(factor, basis[b])
        # A probe must survive the rounding of the point that it is added to.
        basis[b, b] = max(basis[b, b], 1e-13 * abs(point[terrain.moving[b]]))
