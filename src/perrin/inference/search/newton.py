"""One step of Fisher scoring within a trust region, for each of many problems."""

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.compiled.cache import kernel, subroutine
from perrin.inference.search.climb import (
    COEFFICIENT,
    CONVERGED,
    FAILED,
    LOG,
    Climb,
    Terrain,
    unit_of,
)
from perrin.inference.search.probes import derivatives, even_probes, place_lanes, place_last_probes
from perrin.inference.search.quadratic import COLLINEAR, boxed_step, secant_update

FLAT = 1e-5
"""A curvature that stands in where the data have none, in unit-free coordinates."""

_WIDEST, _NEAR_PEAK, _STIFF, _CAUTION = 3.0, 50.0, 10.0, 0.04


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
        is_usable = derivatives(climb.lanes[k], moving, gram[row], basis, slope, matrix)
        for a, i in enumerate(moving if prior.size else moving[:0]):
            slope[a] += prior[row, 0, i]
            matrix[a, a] += prior[row, 1, i]
        improvement, extent = values[row] - climb.value[k], 0.0
        for i in moving:
            if terrain.shapes[i] != COEFFICIENT:
                extent = max(extent, abs(climb.step[k, i]) / unit_of(terrain.shapes[i], point[i]))

        is_better = is_usable and improvement > (-tolerance if climb.gain[k] < noise else 0.0)
        is_local = is_better and extent < 0.3 and climb.gain[k] < 10 and not trust[3]
        may_retry = is_usable and not (is_better or trust[3]) and climb.gain[k] > noise
        trust[3], is_near = 0.0, climb.gain[k] < _NEAR_PEAK
        is_far = not is_near or improvement < -counts[row]
        # A narrow valley bends away from a straight step, but its floor may be close by. From afar
        # only the coefficients can be solved for, which is enough on data far from their origin.
        for moves_all in (False, True):
            if not (may_retry and (is_near if moves_all else is_far)):
                continue
            if moves_all:
                _across_valley(climb.lanes[k, 0], terrain, k, matrix, low, high)
            else:
                _coefficients_alone(climb.lanes[k, 0], terrain, k, low, high)
            rise = boxed_step(matrix, slope, low, high, step, factor, scratch[0], side)
            if improvement + rise > 0:
                trust[3] = 1.0
                break
        if trust[3]:
            for a, i in enumerate(moving):
                climb.step[k, i] = climb.lanes[k, 0, i] + step[a] - point[i]
            place_last_probes(climb, terrain, k, basis)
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
        even_probes(matrix, counts[row], point, terrain, factor, basis)
        if is_local:
            secant_update(matrix, scratch[0], scratch[1], step)
        for a in range(n):
            slope[a] /= 1 + trust[1]
        gain = boxed_step(matrix, slope, low, high, step, factor, scratch[0], side) * (1 + trust[1])
        # A valley bends, so a long step along it must wait until it offers much of the gain.
        caution = _CAUTION * min(gain, _NEAR_PEAK)
        for a, i in enumerate(moving):
            if terrain.shapes[i] != COEFFICIENT:
                matrix[a, a] += caution / unit_of(terrain.shapes[i], point[i]) ** 2
        boxed_step(matrix, slope, low, high, step, factor, scratch[0], side)

        # On a plateau a step promises little, yet full strides towards the middle lead off it.
        is_leaving = False
        for a, i in enumerate(moving):
            is_full = abs(step[a]) >= trust[0] > 1 and step[a] * point[i] < 0
            is_leaving |= is_better and is_full and terrain.shapes[i] == LOG and abs(point[i]) > 3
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
        place_lanes(climb, terrain, k, basis)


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
        slope[a], unit = climb.gradient[k, i], unit_of(terrain.shapes[i], point[i])
        for b, j in enumerate(terrain.moving):
            matrix[a, b] = climb.information[k, i, j]
        is_capped = terrain.shapes[i] != COEFFICIENT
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
        matrix[a, a] += _STIFF / unit_of(terrain.shapes[i], point[i]) ** 2
        low[a], high[a] = terrain.lower[k, i] - point[i], terrain.upper[k, i] - point[i]


@subroutine
def _coefficients_alone(point: Floats, terrain: Terrain, k: int, low: Floats, high: Floats) -> None:
    """The box in which nothing else moves. The quadratic holds there, however great the misfit."""
    for a, i in enumerate(terrain.moving):
        moves = terrain.shapes[i] == COEFFICIENT
        low[a] = terrain.lower[k, i] - point[i] if moves else 0.0
        high[a] = terrain.upper[k, i] - point[i] if moves else 0.0
