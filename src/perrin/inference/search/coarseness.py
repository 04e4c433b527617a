"""Removing the filter's bias, above all where the force bends much within one step."""

from typing import NamedTuple

import numpy as np

from perrin.arrays import Floats
from perrin.engine.system import ERROR, EXPOSURE
from perrin.inference.posing.coordinates import FIRST_SET
from perrin.inference.posing.problem import Problem
from perrin.inference.search.curvature import coordinate_errors
from perrin.inference.search.innovations import innovations
from perrin.inference.search.optimiser import Optima, maximise
from perrin.inference.search.replicas import on_replicas, replicate
from perrin.model.symbols import TIME, evaluate

_SAMPLES = 256
_NOTICEABLE = 0.6
"""Coarseness times the root of the number of readings; the bias in standard errors is less."""
_FEWEST_SIMULATED, _MOST_SIMULATED, _TIMES_THE_DATA = 30_000, 1_000_000, 3
_DOUBT = 0.25
"""The share of the correction's last change that is added to the errors."""
_ROUNDS, _SETTLED, _MISMATCH = 4, 8.0, 3.5


class Correction(NamedTuple):
    """In coordinates."""

    shift: Floats
    added_variance: Floats


def correction_for(problem: Problem, optimum: Optima) -> Correction | None:
    if not (optimum.converged[0] and _is_biased(problem, optimum)):
        return None
    found, exposure = optimum.point[0], problem.naming.index("exposure")
    plain, mismatch = _matched(problem, optimum, found)
    if plain is None or mismatch < _MISMATCH or not problem.free[exposure] or found[exposure]:
        return plain
    # At such steps a filter that ignores the blur predicts better than one that knows of it, so
    # the likelihood cannot choose. But only tracks with the right blur leave the data's residuals.
    whole_frame = np.where(np.arange(len(found)) == exposure, problem.coordinates.upper[0], found)
    blurred, its_mismatch = _matched(problem, optimum, whole_frame)
    if blurred is None:
        return plain
    best = blurred if its_mismatch < mismatch else plain
    doubt = min(mismatch, its_mismatch) / (mismatch + its_mismatch)
    return best._replace(
        added_variance=best.added_variance + (doubt * (blurred.shift - plain.shift)) ** 2
    )


def _matched(problem: Problem, optimum: Optima, truth: Floats) -> tuple[Correction | None, float]:
    """Move `truth` until tracks simulated from it, when fitted, give what the data gave.

    Also returns by how many standard errors their residuals' correlation differs from the data's.
    """
    points, coordinates, found = problem.tracks.n_points, problem.coordinates, optimum.point[0]
    wanted = np.clip(_TIMES_THE_DATA * points, _FEWEST_SIMULATED, _MOST_SIMULATED)
    copies, kept = max(1, round(wanted / points)), slice(_MOST_SIMULATED)
    moving = problem.free & ((np.array(problem.naming.names) != "exposure") | (found > 0))
    errors = coordinate_errors(problem, optimum.information)[0]
    correction, mismatch, observed = None, np.inf, _residual_correlation(problem, found)
    for _ in range(_ROUNDS):
        simulated = replicate(problem, truth, copies, np.random.default_rng(0), kept=kept)
        trial = on_replicas(problem, simulated)
        start = Optima.unscored(optimum.point, optimum.probes)
        refit = maximise(trial, start, FIRST_SET, 0.05, moving=moving, iterations=15)
        if not refit.converged[0] or np.isnan(simulated.positions[:, -1]).all():
            break
        moved = (truth + found - refit.point[0]).clip(coordinates.lower[0], coordinates.upper[0])
        truth, change = moved, moved - truth
        scatter = errors**2 * points / simulated.n_points
        correction = Correction(truth - found, scatter + (_DOUBT * change) ** 2)
        mismatch = abs(_residual_correlation(trial, refit.point[0]) - observed) * np.sqrt(
            min(points, _MOST_SIMULATED)
        )
        if (abs(change) <= _SETTLED * errors).all():
            break
    return correction, mismatch


def _residual_correlation(problem: Problem, point: Floats) -> float:
    z = innovations(problem, point, _MOST_SIMULATED).z.ravel()
    return float(z[1:] @ z[:-1] / (z @ z))


def _is_biased(problem: Problem, optimum: Optima) -> bool:
    system, model = problem.system, problem.system.model
    if any(kick.is_stable for kick in model.kicks) and model.order == 2:
        # The filter gives small stable kicks the wrong shape in (x, v), which biases the scale.
        return problem.tracks.n_points > _FEWEST_SIMULATED / _TIMES_THE_DATA / 2
    if system.scheme != "closure" or model.is_linear:
        return False
    return bool(_coarseness(problem, optimum) * np.sqrt(problem.tracks.n_points) > _NOTICEABLE)


def _coarseness(problem: Problem, optimum: Optima) -> float:
    """What the closure leaves out of a step's variance, as a share of it.

    The force bends over the spread of a prediction, and the noise changes over what a reading
    leaves open of the position.
    """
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
                bend = ((left + right - 2 * middle) * step / widths[moved]) ** 2 / 18
                total += _finite_mean(bend)
        error, exposure = (known[problem.system.symbols[slot]] for slot in (ERROR, EXPOSURE))
        for noise, moved in zip(model.noise[: len(model.axes)], model.states, strict=False):
            if not noise.has(moved):
                continue
            variance = evaluate(noise**2, known)
            doubt = np.sqrt(np.minimum(error**2, spread**2) + variance * exposure / 3)
            nearby = evaluate(noise**2, known | {moved: known[moved] + doubt})
            total += _finite_mean((nearby / variance - 1) ** 2)
    return total


def _finite_mean(shares: Floats) -> float:
    shares = np.atleast_1d(shares)
    return float(np.mean(shares[np.isfinite(shares)].clip(0, 1)))
