"""Profile intervals for every set of a problem at once."""

from functools import cache
from typing import NamedTuple

import numpy as np

from perrin.arrays import Bools, Floats, Ints
from perrin.inference.posing.options import Options
from perrin.inference.posing.pose import pose
from perrin.inference.posing.problem import Problem
from perrin.inference.posing.recording import prepare
from perrin.inference.search.optimiser import Optima
from perrin.inference.trust.calibration import calibrated_sigmas, rate_parameters, sigmas_for
from perrin.inference.trust.intervals import open_limits
from perrin.inference.trust.profile import profile_ends
from perrin.model.named import as_model
from perrin.model.roles import roles_of
from perrin.model.symbols import TIME, derivative, evaluate

SIDES = np.array([-1.0, 1.0])

_RELAXATIONS = np.geomspace(0.05, 50, 7)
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
    restoring = rate_parameters(model, only_restoring=True) if model.is_linear else {}
    limits, widest = {}, np.full((len(optima.value), 1), sigmas)
    may_be_free = np.zeros(widest.shape, dtype=bool)
    for i in (i for i in free if bases[i] in restoring):
        targets = widest * np.ones(2)
        limits[i] = limits_of(problem, optima, i, sigmas)
        for _ in range(0 if problem.priors else 2):
            lengths = _relaxations(problem, limits[i].points)
            table = _thresholds(problem.tracks.dims, level)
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
    known = dict(zip(problem.system.symbols, np.moveaxis(values[..., slots], 2, 0), strict=True))
    known[TIME] = blank = np.zeros(points.shape[:2])
    slopes = [
        [evaluate(derivative(f, s), known) + blank for s in model.states] for f in model.drift
    ]
    jacobians = np.nan_to_num(np.moveaxis(np.array(slopes, dtype=float), (0, 1), (2, 3)))
    durations = tracks.times[tracks.starts[1:] - 1] - tracks.times[tracks.starts[:-1]]
    return np.asarray(abs(np.linalg.eigvals(jacobians)).min(axis=2) * durations[:, None])


@cache
def _thresholds(dims: int, level: float) -> Floats:
    """A short track seems to revert sooner than it does, by a law that depends on little but its
    length in relaxation times. So one plain trap, calibrated as `fit` would, serves every track."""
    times = np.linspace(0, 1, 100)
    options: Options = {"t": times, "fixed": {"error": 0}, "exposure": 0}
    path = np.sin(np.outer(times, 2 * np.pi * np.arange(1, dims + 1)))
    problem = pose(prepare(path, options), as_model("trap"), options)
    index, thresholds = problem.naming.index("rate"), []
    for rate in _RELAXATIONS:
        end = np.zeros(len(problem.free))
        end[index] = problem.coordinates.locate(index, rate)[0]
        thresholds.append(calibrated_sigmas(problem, end, index, np.ones(len(end)), level))
    return np.minimum.accumulate(thresholds).clip(sigmas_for(level))
