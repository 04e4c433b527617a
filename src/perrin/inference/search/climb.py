"""What the optimiser's kernels know of each problem."""

from typing import NamedTuple

from perrin.arrays import Floats, Ints
from perrin.compiled.cache import subroutine
from perrin.inference.posing.coordinates import Shape

SEARCHING, CONVERGED, FAILED = range(3)

LOG, COEFFICIENT = Shape.LOG.value, Shape.COEFFICIENT.value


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


@subroutine
def unit_of(shape: int, u: float) -> float:
    return 1.0 if shape == LOG else max(1.0, abs(u))
