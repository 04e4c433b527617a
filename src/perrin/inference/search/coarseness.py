"""Removing the bias of the Gaussian closure where the force bends much within one step."""

from typing import NamedTuple

import numpy as np

from perrin.arrays import Floats
from perrin.inference.posing.problem import Problem
from perrin.inference.search.curvature import coordinate_errors
from perrin.inference.search.optimiser import Optima, maximise
from perrin.inference.search.replicas import on_replicas, replicate
from perrin.model.symbols import TIME, evaluate

_SAMPLES = 256
_NOTICEABLE = 0.6
"""Coarseness times the root of the number of readings; the bias in standard errors is less."""
_FEWEST_SIMULATED, _MOST_SIMULATED, _TIMES_THE_DATA = 30_000, 1_000_000, 4
_DOUBT = 0.25
"""The share of the correction that is added to the errors, as it is itself a first-order one."""


class Correction(NamedTuple):
    """In coordinates."""

    shift: Floats
    added_variance: Floats


def correction_for(problem: Problem, optimum: Optima) -> Correction | None:
    """Refit tracks simulated from the fit: what they are off by, the data are off by too."""
    system, tracks = problem.system, problem.tracks
    if system.scheme != "closure" or system.model.is_linear:
        return None
    if not _coarseness(problem, optimum) * np.sqrt(tracks.n_points) > _NOTICEABLE:
        return None
    wanted = np.clip(_TIMES_THE_DATA * tracks.n_points, _FEWEST_SIMULATED, _MOST_SIMULATED)
    copies = max(1, round(wanted / tracks.n_points))
    rng, kept = np.random.default_rng(0), slice(_MOST_SIMULATED)
    simulated = replicate(problem, optimum.point[0], copies, rng, kept=kept)
    moving = problem.free & (np.array(problem.naming.names) != "exposure")
    trial = on_replicas(problem, simulated)
    refit = maximise(
        trial, optimum.point, np.zeros(1, np.int64), 0.01, moving=moving, iterations=20
    )
    if not np.isfinite(refit.value[0]) or np.isnan(simulated.positions[:, -1]).all():
        return None
    coordinates, point = problem.coordinates, optimum.point[0]
    shift = (2 * point - refit.point[0]).clip(coordinates.lower[0], coordinates.upper[0]) - point
    scatter = coordinate_errors(problem, optimum.information)[0] ** 2 * tracks.n_points
    return Correction(shift, scatter / simulated.n_points + (_DOUBT * shift) ** 2)


def _coarseness(problem: Problem, optimum: Optima) -> float:
    """The variance that the force's curvature adds in a step, as a share of the predicted one."""
    model, tracks, step = problem.system.model, problem.tracks, problem.recording.steps[2]
    readings = np.linspace(0, tracks.n_points - 2, _SAMPLES).astype(np.int64)
    here, ahead = (
        tracks.positions[:, readings + k].reshape(-1, len(model.axes), _SAMPLES) for k in (0, 1)
    )
    # The mean log density of a reading gives the typical spread of its prediction.
    spread = np.exp(-optimum.value[0] / (tracks.n_points * tracks.dims) - 1.419)
    known = dict(
        zip(problem.system.symbols, problem.slots(optimum.point[0]).T[..., None], strict=True)
    )
    known[TIME] = tracks.times[readings] if model.is_driven else 0.0
    widths = {}
    for index, (state, axis) in enumerate(zip(model.states, model.axis_of_state, strict=True)):
        is_velocity = index >= len(model.axes)
        known[state] = (ahead - here)[:, axis] / step if is_velocity else here[:, axis]
        widths[state] = spread / step if is_velocity else spread
    total = 0.0
    with np.errstate(all="ignore"):
        for drift, moved in zip(model.drift, model.states, strict=True):
            for state, width in widths.items():
                left, middle, right = (
                    evaluate(drift, known | {state: known[state] + k * width}) for k in (-1, 0, 1)
                )
                bend = np.atleast_1d((left + right - 2 * middle) * step / widths[moved]) ** 2 / 18
                total += float(np.mean(bend[np.isfinite(bend)].clip(0, 1)))
    return total
