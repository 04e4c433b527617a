"""The likelihood of very many readings, read off its curvature with no pass over the data."""

from dataclasses import replace

import numpy as np

from perrin.arrays import Bools, Floats, Ints
from perrin.engine.stand_in import StandIn
from perrin.inference.posing.coordinates import Shape
from perrin.inference.posing.problem import Problem
from perrin.inference.search.curvature import coordinate_errors
from perrin.inference.search.optimiser import Optima, planned

_PLENTY, _HOPELESS = 300_000, 100.0
_NEAR = 0.05
"""A move in a coordinate over which the curvature changes by a few percent at most."""


def is_plentiful(problem: Problem) -> bool:
    """Whether passes are so dear that the paraboloid should serve wherever it can."""
    likelihood = problem.likelihood
    is_dear = likelihood.n_points > _PLENTY and likelihood.cost > _PLENTY
    return is_dear and not isinstance(likelihood, StandIn)


def is_vague(problem: Problem, optimum: Optima) -> bool:
    """Whether an interval reaches beyond where the paraboloid holds."""
    errors = coordinate_errors(problem, optimum.information)
    return not _holds(replace(problem, trusts_blur=True), optimum, 2 * errors).all()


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
    holds = _holds(problem, optima, found.point + found.step - optima.point)
    is_hopeless = found.value + found.gain < optima.value - _HOPELESS
    return np.asarray(holds.all(axis=1) | (is_hopeless & holds[np.arange(len(pinned)), pinned]))


def _holds(problem: Problem, optima: Optima, moves: Floats) -> Bools:
    shapes, index = problem.coordinates.shapes, problem.naming.index
    is_straight = shapes == Shape.COEFFICIENT
    is_straight[index("exposure")] = problem.trusts_blur
    sizes = problem.coordinates.units(optima.point)
    # At uneven times, all that is known of a small error comes from a few very short steps.
    is_straight[index("error")] = problem.tracks.step is not None
    sizes[:, index("error")] = optima.point[:, index("error")]
    return np.asarray(is_straight | (abs(moves) <= _NEAR * sizes))
