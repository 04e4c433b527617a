"""How far each reading fell from its prediction."""

from typing import NamedTuple

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.inference.posing.problem import Problem


class Innovations(NamedTuple):
    """(dims, points). If the model holds, z is white and standard normal."""

    z: Floats
    """Zero where a reading was not scored."""
    predicted: Floats
    """With kicks, the reading before."""
    spread: Floats
    """With kicks, the typical step."""
    readings: Ints
    """Which reading each column is."""


def innovations(problem: Problem, point: Floats, most: int | None = None) -> Innovations:
    """Of all readings, or of `most` in a few stretches."""
    system, likelihood = problem.system, problem.likelihood
    likelihood = likelihood.pilot(most) if most else likelihood
    readings = likelihood.covered
    positions = likelihood.readings.positions.take(readings, axis=1)
    trace = likelihood.trace(problem.slots(point)).take(readings, axis=1).swapaxes(1, 2)
    if not system.n_kicks:
        z, spread = (
            trace[:, ::2].reshape(positions.shape),
            np.exp(trace[:, 1::2]).reshape(positions.shape),
        )
        return Innovations(z, np.where(z == 0, np.nan, positions - z * spread), spread, readings)
    from scipy.special import ndtri

    quantiles = trace[:, 2 * system.axes :].reshape(positions.shape)
    is_scored = (quantiles > 0) & ~np.isnan(positions)
    # The quantiles are good to about 1e-4, so the far tails are not told apart.
    z = np.where(is_scored, ndtri(quantiles.clip(1e-4, 1 - 1e-4)), 0.0)
    before = np.where(is_scored, np.roll(positions, 1, axis=1), np.nan)
    steps = abs(positions - before)
    return Innovations(z, before, np.full_like(z, np.median(steps[steps > 0])), readings)
