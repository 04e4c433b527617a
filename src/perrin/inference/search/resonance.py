"""Starts at the tallest peak of the spectrum.

A sharp resonance that is sampled only a few times a period, or is faint against the measurement
error, looks like white noise at every time scale.
"""

import numpy as np

from perrin.arrays import Floats
from perrin.inference.posing.coordinates import Shape
from perrin.inference.posing.problem import Problem
from perrin.inference.search.frequencies import peaks
from perrin.model.roles import roles_of
from perrin.model.symbols import TIME, evaluate

_READINGS = 1 << 17
_QUALITIES = (8.0, 100.0, 3000.0)
_ERRORS = (0.05, 0.95)


def resonant_starts(problem: Problem) -> Floats:
    """(starts, names); none unless the equation can ring."""
    model, tracks, base = problem.system.model, problem.tracks, problem.balanced[0, 0]
    if (
        len(model.states) != 2 * len(model.axes)
        or not roles_of(model).restoring
        or problem.system.is_spectral
    ):
        return np.empty((0, len(base)))
    x = tracks.positions[:, :_READINGS]
    owners = tracks.owners(np.arange(x.shape[1]))
    firsts, step = tracks.starts[: owners[-1] + 1], problem.recording.steps.median
    present = ~np.isnan(x)
    means = np.add.reduceat(np.nan_to_num(x), firsts, axis=1) / np.add.reduceat(
        present, firsts, axis=1
    ).clip(1)
    swings = np.nan_to_num(x - means[:, owners])
    times = np.arange(x.shape[1]) * step if tracks.stamps is None else tracks.stamps[:_READINGS]
    (frequency, *_), power = peaks(np.broadcast_to(times, x.shape), swings, tracks.step or step / 2)

    def logs(points: Floats) -> Floats:
        return _log_coefficients(problem, points, means.mean(axis=1), swings.std())

    # One step is exact where the coefficients are products of powers, as they nearly always are.
    is_log, nudge = problem.coordinates.shapes == Shape.LOG, 0.01 * np.diag(problem.free)
    here, *nudged = logs(np.vstack([base, np.where(is_log, base + nudge, base * np.exp(nudge))]))
    solver = np.linalg.pinv((np.array(nudged) - here).T / 0.01, rcond=1e-6)
    starts, error = [], problem.naming.index("error")
    for quality in _QUALITIES:
        damping = frequency / quality
        share = min(1.0, power * max(2.0, damping * np.ptp(times) / 4) / x.shape[1])
        wanted = [frequency**2, damping, 2 * damping * frequency**2 * swings.var() * share]
        change = solver @ (np.log(wanted).repeat(len(model.axes)) - here)
        start = np.where(is_log, base + change, base * np.exp(change))
        starts += [np.where(np.arange(len(base)) == error, each, start) for each in _ERRORS]
    return np.clip(starts, problem.coordinates.lower[0], problem.coordinates.upper[0])


def _log_coefficients(problem: Problem, points: Floats, middle: Floats, swing: float) -> Floats:
    """(points, 3 * axes): each axis's stiffness, then its damping, then its noise's variance."""
    model, axes = problem.system.model, problem.system.axes
    values = problem.coordinates.value(points)[:, problem.naming.slots[0]]
    known = problem.system.by_symbol(values) | {TIME: 0.0}
    known |= dict(zip(model.states, [*middle[:axes], *np.zeros(axes)], strict=True))

    def slope(force: int, state: int, reach: float) -> Floats:
        symbol = model.states[state]
        left, right = (
            evaluate(model.drift[force], known | {symbol: known[symbol] + r})
            for r in (-reach, reach)
        )
        return np.asarray((left - right) / (2 * reach))

    velocities, speed = range(axes, 2 * axes), swing / problem.recording.steps.median
    with np.errstate(all="ignore"):
        found = [slope(v, v - axes, swing) for v in velocities] + [
            slope(v, v, speed) for v in velocities
        ]
        found += [evaluate(model.noise[v] ** 2, known) for v in velocities]
        logs = np.log(np.array(np.broadcast_arrays(*found, values[:, 0])[:-1]).T)
    # What the equation lacks stays as it is, and so is not solved for.
    return np.where(np.isfinite(logs).all(axis=0), logs, 0.0)
