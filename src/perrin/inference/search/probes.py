"""The lanes around a point, and the derivatives that their scores give.

They probe it along directions that the last information matrix makes equally stiff. Differences so
keep their digits when parameters are of wild sizes or nearly collinear.
"""

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.compiled.cache import kernel, subroutine
from perrin.compiled.graph import WIDTH
from perrin.inference.search.climb import Climb, Terrain, unit_of
from perrin.inference.search.quadratic import cholesky, solve_lower

_PROBE, _LONGEST_PROBE, _FIRST_PROBE = 1e-5, 1e-3, 1e-7


@kernel
def first_probes(climb: Climb, terrain: Terrain) -> None:
    basis = np.zeros((len(terrain.moving), len(terrain.moving)))
    for k in range(len(climb.point)):
        place_last_probes(climb, terrain, k, basis)


@subroutine
def _lane(probe: int) -> int:
    """Lane 0 of every group holds the point itself."""
    return probe + 1 + probe // (WIDTH - 1)


@subroutine
def place_last_probes(climb: Climb, terrain: Terrain, k: int, basis: Floats) -> None:
    for a, i in enumerate(terrain.moving):
        for b, j in enumerate(terrain.moving):
            basis[a, b] = climb.probes[k, i, j]
        basis[a, a] = basis[a, a] or _FIRST_PROBE * unit_of(terrain.shapes[i], climb.point[k, i])
    place_lanes(climb, terrain, k, basis)


@kernel
def place_lanes(climb: Climb, terrain: Terrain, k: int, basis: Floats) -> None:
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
def derivatives(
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
def even_probes(
    matrix: Floats, count: float, point: Floats, terrain: Terrain, factor: Floats, basis: Floats
) -> None:
    """Probes that each move a reading's standardised innovation by about _PROBE."""
    n, size = len(matrix), _PROBE * np.sqrt(count)
    for a, i in enumerate(terrain.moving):
        for b in range(n):
            factor[a, b], basis[a, b] = matrix[a, b], (a == b) * size
        # Where the data are flat, this keeps the probes short and apart from each other.
        factor[a, a] += (size / _LONGEST_PROBE / unit_of(terrain.shapes[i], point[i])) ** 2
    cholesky(factor)
    for b in range(n):
        solve_lower(factor, basis[b])
        # A probe must survive the rounding of the point that it is added to.
        basis[b, b] = max(basis[b, b], 1e-13 * abs(point[terrain.moving[b]]))
