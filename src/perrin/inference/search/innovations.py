"""How far each reading fell from its prediction."""

from typing import NamedTuple

import numpy as np

from perrin.arrays import Floats
from perrin.inference.posing.problem import Problem


class Innovations(NamedTuple):
    """(dims, points). If the model holds, z is white and standard normal."""

    z: Floats
    """Zero where a reading was not scored."""
    predicted: Floats
    """With kicks, the reading before."""
    spread: Floats


def innovations(problem: Problem, point: Floats) -> Innovations:
    system, positions = problem.system, problem.likelihood.readings.positions
    trace = problem.likelihood.trace(problem.slots(point)).swapaxes(1, 2)
    if not system.n_kicks:
        z, spread = (
            trace[:, ::2].reshape(positions.shape),
            np.exp(trace[:, 1::2]).reshape(positions.shape),
        )
        return Innovations(z, np.where(z == 0, np.nan, positions - z * spread), spread)
    from scipy.special import ndtri

    quantiles = trace[:, 2 * system.axes :].reshape(positions.shape)
    is_scored = (quantiles > 0) & ~np.isnan(positions)
    # The quantiles are good to about 1e-4, so the far tails are not told apart.
    z = np.where(is_scored, ndtri(quantiles.clip(1e-4, 1 - 1e-4)), 0.0)
    return Innovations(
        z, np.where(is_scored, np.roll(positions, 1, axis=1), np.nan), np.ones_like(z)
    )
