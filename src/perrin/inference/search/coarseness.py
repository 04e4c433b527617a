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
from perrin.inference.search.replicas import on_replicas, replicate, seed_of
from perrin.model.symbols import TIME, Expr, evaluate

_SAMPLES, _GRID = 256, 2.0**-10
_AROUND = np.array([-1.0, 0.0, 1.0])[:, None, None]
_NOTICEABLE = 0.6
"""Coarseness times the root of the number of readings; the bias in standard errors is less."""
_FEWEST_SIMULATED, _MOST_SIMULATED, _TIMES_THE_DATA = 30_000, 1_000_000, 4
_FEWEST_STABLE = 5000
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
    seed, missing = seed_of(problem.tracks), np.isnan(problem.tracks.positions[:, kept]).sum()
    # On a grid, so that rounding in the fit cannot send the simulation down another path. It stays
    # within the errors, since the peak in a frequency is no wider.
    grid = np.minimum(_GRID, 2 ** np.floor(np.log2(np.where(errors > 0, errors, 1))))
    for _ in range(_ROUNDS):
        truth = (np.rint(truth / grid) * grid).clip(coordinates.lower[0], coordinates.upper[0])
        simulated = replicate(problem, truth, copies, np.random.default_rng(seed), kept=kept)
        if np.isnan(simulated.positions).sum() > copies * missing:
            break
        trial = on_replicas(problem, simulated)
        start = Optima.unscored(optimum.point, optimum.probes)
        refit = maximise(trial, start, FIRST_SET, 0.05, moving=moving, iterations=15)
        if not refit.converged[0]:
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
        return problem.tracks.n_points > _FEWEST_STABLE
    if system.scheme != "closure" or model.is_linear:
        return False
    return bool(coarseness(problem, optimum) * np.sqrt(problem.tracks.n_points) > _NOTICEABLE)


def coarseness(problem: Problem, optimum: Optima) -> float:
    """What the Gaussian closure leaves out of a step, as a share of its variance or its spread."""
    model, tracks, step = problem.system.model, problem.tracks, problem.recording.steps.median
    readings = np.arange(_SAMPLES) * (tracks.n_points - 2) // (_SAMPLES - 1)
    here, ahead = (
        tracks.positions[:, readings + k].reshape(-1, len(model.axes), _SAMPLES) for k in (0, 1)
    )
    # The mean log density of a reading gives the typical spread of its prediction.
    scored = np.count_nonzero(tracks.positions == tracks.positions) - tracks.n_tracks * tracks.dims
    spread = np.exp(-problem.without_priors(optimum.point, optimum.value) / scored - 1.419)
    known = problem.system.by_symbol(problem.slots(optimum.point[0])[:, None])
    known[TIME] = tracks.times[readings] if model.is_driven else 0.0
    widths = {}
    for index, (state, axis) in enumerate(zip(model.states, model.axis_of_state, strict=True)):
        is_velocity = index >= len(model.axes)
        known[state] = (ahead - here)[:, axis] / step if is_velocity else here[:, axis]
        widths[state] = spread / step if is_velocity else spread

    def around(term: Expr, state: Expr, width: Floats) -> Floats:
        moved = known[state] + _AROUND * width
        return np.broadcast_to(evaluate(term, known | {state: moved}), moved.shape)

    def bend(drift: Expr, moved: Expr, state: Expr, width: Floats) -> float:
        if not drift.diff(state).has(state):
            return 0.0
        left, middle, right = around(drift, state, width)
        return _finite_mean(((left + right - 2 * middle) * step / widths[moved]) ** 2)

    error, exposure = (known[problem.system.symbols[slot]] for slot in (ERROR, EXPOSURE))
    total = 0.0
    with np.errstate(all="ignore"):
        for drift, noise, moved in zip(model.drift, model.noise, model.states, strict=True):
            total += sum(bend(drift, moved, *each) for each in widths.items()) / 18
            if moved in model.states[: len(model.axes)] and noise != 0:
                # On a rough path, what a reading leaves open of the position is not Gaussian.
                blur = evaluate(noise**2, known) * exposure / 3
                doubt = np.sqrt(np.minimum(error**2, spread**2) + blur)
                _, middle, right = around(noise**2, moved, doubt)
                total += _finite_mean((right / middle - 1) ** 2)
                total += bend(drift, moved, moved, doubt) ** 0.5 / 6
    return total


def _finite_mean(shares: Floats) -> float:
    finite = np.minimum(shares[np.isfinite(shares)], 1)
    return float(finite.sum() / finite.size)
