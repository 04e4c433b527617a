"""The likelihood of very many readings, read off its curvature with no pass over the data."""

import numpy as np

from perrin.arrays import Bools, Floats, Ints
from perrin.inference.posing.coordinates import Shape
from perrin.inference.posing.problem import Problem
from perrin.inference.search.curvature import coordinate_errors
from perrin.inference.search.optimiser import Optima, planned

_PLENTY, _HOPELESS = 300_000, 100.0
_NEAR = 0.05
"""A move in a coordinate over which the curvature changes by a few percent at most."""


def is_plentiful(problem: Problem) -> bool:
    return problem.likelihood.n_points > _PLENTY


def is_vague(problem: Problem, optimum: Optima) -> bool:
    """Whether the interval of a positive parameter reaches beyond where the paraboloid holds."""
    errors = coordinate_errors(problem, optimum.information)[0]
    return bool((2 * errors[problem.coordinates.shapes == Shape.LOG] > _NEAR).any())


def foreseen(problem: Problem, optima: Optima, points: Floats, sets: Ints, pinned: Ints) -> Optima:
    """What a climb from each point would find, were the likelihood its optimum's paraboloid."""
    moves = points - optima.point
    bent = (optima.information @ moves[..., None])[..., 0]
    there = optima._replace(
        point=points,
        value=optima.value + ((optima.gradient - bent / 2) * moves).sum(axis=1),
        gradient=optima.gradient - bent,
    )
    return planned(problem, there, sets, pinned)


def is_foreseeable(problem: Problem, optima: Optima, found: Optima, pinned: Ints) -> Bools:
    """Whether each climb ends where the paraboloid holds, or so low that it does not matter."""
    shapes, names = problem.coordinates.shapes, problem.naming.names
    is_straight = (shapes == Shape.COEFFICIENT) | np.isin(names, ["error"])
    is_straight[problem.naming.index("exposure")] = problem.trusts_blur
    reach = _NEAR * np.where(shapes == Shape.LOG, 1, np.maximum(1, abs(optima.point)))
    holds = is_straight | (abs(found.point + found.step - optima.point) < reach)
    is_hopeless = found.value + found.gain < optima.value - _HOPELESS
    return np.asarray(holds.all(axis=1) | (is_hopeless & holds[np.arange(len(pinned)), pinned]))
