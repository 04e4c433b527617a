"""Estimates with profile intervals, for every set of a problem at once."""

from typing import NamedTuple

import numpy as np

from perrin.arrays import Bools, Floats
from perrin.inference.posing.problem import Problem
from perrin.inference.search.optimiser import Optima
from perrin.inference.trust.intervals import open_limits
from perrin.inference.trust.profile import profile_ends

SIDES = np.array([-1.0, 1.0])


class Limits(NamedTuple):
    """Arrays lead with (sets, 2), for the lower and the upper end."""

    values: Floats
    is_open: Bools
    points: Floats


def limits_of(problem: Problem, optima: Optima, index: int, sigmas: float | Floats) -> Limits:
    count = len(optima.value)
    sets, targets = np.arange(count).repeat(2), (sigmas * np.ones((count, 2))).ravel()
    indices, sides = np.full(2 * count, index), np.tile(SIDES, count)
    ends = profile_ends(problem, optima.rows(sets), sets, indices, sides, targets)
    coordinates, is_open = problem.coordinates, ends.is_open.reshape(count, 2)
    points = ends.point.reshape(count, 2, -1)
    points = points.clip(coordinates.lower[:, None], coordinates.upper[:, None])
    at_bounds = points.copy()
    at_bounds[..., index] = np.where(is_open, open_limits(problem, index), points[..., index])
    return Limits(coordinates.values(at_bounds, sets[::2])[..., index], is_open, points)
