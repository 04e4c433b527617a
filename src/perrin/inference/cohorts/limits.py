"""Profile intervals for every set of a problem at once."""

from functools import cache
from typing import NamedTuple

import numpy as np

from perrin.arguments import sigmas_for
from perrin.arrays import Bools, Floats, Ints
from perrin.inference.posing.problem import Problem
from perrin.inference.search.optimiser import Optima
from perrin.inference.trust.intervals import open_limits
from perrin.inference.trust.profile import profile_ends
from perrin.model.linearised import eigenvalues
from perrin.model.roles import roles_of

SIDES = np.array([-1.0, 1.0])

_STEPS, _COPIES = 200, 4000
_RELAXATIONS = np.geomspace(0.1, 200, 8)
"""Lengths of a track, in relaxation times, at which the likelihood ratio is calibrated."""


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
    coordinates, points = problem.coordinates, ends.point.reshape(count, 2, -1)
    points = points.clip(coordinates.lower[:, None], coordinates.upper[:, None])
    return _at_ends(problem, index, points, ends.is_open.reshape(count, 2))


def intervals_of(problem: Problem, optima: Optima, level: float) -> dict[int, Limits]:
    """For each free coordinate but the exposure, where each set is one track."""
    model, bases, sigmas = problem.system.model, problem.naming.bases, sigmas_for(level)
    free = [i for i, base in enumerate(bases) if problem.free[i] and base != "exposure"]
    restoring = roles_of(model).restoring if model.is_linear else {}
    limits, widest = {}, np.full((len(optima.value), 1), sigmas)
    may_be_free = np.zeros(widest.shape, dtype=bool)
    for i in (i for i in free if bases[i] in restoring and i not in problem.priors):
        # From the widest threshold inwards, since a narrower one may close an open end.
        table = np.maximum(_thresholds(problem.tracks.dims, level), sigmas)
        targets = np.full((len(widest), 2), table.max())
        for _ in range(2):
            lengths = _relaxations(problem, limits_of(problem, optima, i, targets).points)
            targets = np.interp(np.log(lengths), np.log(_RELAXATIONS), table)
        limits[i] = limits_of(problem, optima, i, targets)
        widest = np.maximum(widest, targets.max(axis=1, keepdims=True))
        may_be_free |= limits[i].is_open[:, :1]
    for i in (i for i in free if i not in limits):
        is_location = bases[i] in roles_of(model).locations and i not in problem.priors
        limits[i] = found = limits_of(problem, optima, i, widest if is_location else sigmas)
        if is_location:
            # A centre means nothing if the pull towards it may be zero.
            limits[i] = _at_ends(problem, i, found.points, found.is_open | may_be_free)
    return limits


def _at_ends(problem: Problem, index: int, points: Floats, is_open: Bools) -> Limits:
    at_bounds, sets = points.copy(), np.arange(len(points))
    at_bounds[..., index] = np.where(is_open, open_limits(problem, index), points[..., index])
    return Limits(problem.coordinates.values(at_bounds, sets)[..., index], is_open, points)


def _relaxations(problem: Problem, points: Floats) -> Floats:
    """How many of its slowest relaxation times each track lasts, at (sets, 2, names) points."""
    tracks, model = problem.tracks, problem.system.model
    values = problem.coordinates.values(points, np.arange(len(points)))
    slots: Ints = problem.naming.slots[0]
    known = problem.system.by_symbol(values[..., slots])
    return np.asarray(abs(eigenvalues(model, known)).min(axis=-1) * tracks.durations[:, None])


@cache
def _thresholds(dims: int, level: float) -> Floats:
    """A short track seems to revert sooner than it does, by a law that depends on little but its
    length in relaxation times. So one table, from regressions on plain traps, serves every track.
    """
    kicks = np.random.default_rng(0).standard_normal((_STEPS + 1, 1, _COPIES, dims))
    kept = np.exp(-_RELAXATIONS / _STEPS)[:, None, None]
    x, (total, squares, products) = kicks[0] / np.sqrt(1 - kept**2), np.zeros((3, 1))
    for kick in kicks[1:]:
        total, squares, products = total + x, squares + x * x, products + x * kick
        x = kept * x + kick
    squares = (squares - total**2 / _STEPS).sum(axis=2)
    products = (products - total * kicks[1:].mean(axis=0)).sum(axis=2)
    excess = np.minimum(products / squares, 1 - kept[..., 0])
    return np.asarray(np.quantile(excess * (2 * products - excess * squares), level, axis=1) ** 0.5)
