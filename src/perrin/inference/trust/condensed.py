"""A short track that stands in for a very long one.

Once its gain has settled, a linear filter with a short memory sees only the first autocovariances
of the readings. So a periodic track with the same ones, given their weight, has their likelihood.
"""

from dataclasses import replace

import numpy as np

from perrin.arrays import Floats
from perrin.engine.likelihood import Likelihood
from perrin.inference.posing.problem import Problem
from perrin.inference.search.optimiser import Optima
from perrin.model.roles import roles_of
from perrin.stats.correlation import acf

_LAGS, _PERIOD = 256, 1 << 15
_ENDS = 100.0
"""What the two ends of the real track may add to its log-likelihood."""
_MATCH = 1e-5
"""In the autocovariances, as a share of the variance that they leave unexplained."""


def condensed(problem: Problem, optimum: Optima) -> Problem | None:
    """None unless the readings are one even, unbroken track, and forget quickly enough."""
    system, tracks = problem.system, problem.tracks
    is_plain = tracks.n_tracks == 1 and tracks.stamps is None and tracks.errors is None
    if (
        not (is_plain and system.settles and system.axes == 1)
        or system.n_kicks
        or system.is_spectral
    ):
        return None
    is_free = not roles_of(system.model).restoring
    periods = [_with_same_moments(np.diff(x) if is_free else x) for x in tracks.positions]
    if np.isnan(periods).any():
        return None
    # The filter settles over a first period, which is not scored.
    positions = np.tile(periods, 2).cumsum(axis=1) if is_free else np.tile(periods, 2)
    short = replace(tracks, positions=positions, starts=np.array([0, 2 * _PERIOD]), rows=None)
    likelihood = Likelihood.of(system, short, problem.likelihood.pace).after(_PERIOD, 4 * _LAGS)
    stand_in = problem.on(replace(likelihood, weight=tracks.n_points / _PERIOD))
    real, found = (each.log_likelihoods(optimum.point)[0] for each in (problem, stand_in))
    return stand_in if abs(found - real) < _ENDS else None


def _with_same_moments(x: Floats) -> Floats:
    """One period, from the spectrum of Yule and Walker's autoregression; NaN if none will do."""
    from scipy.linalg import solve_toeplitz

    if np.isnan(mean := x.mean()):
        return np.full(_PERIOD, np.nan)
    covariances = acf(x, max_lag=_LAGS) * x.var()
    weights = solve_toeplitz(covariances[:-1], covariances[1:])
    unexplained = covariances[0] - weights @ covariances[1:]
    power = unexplained / abs(np.fft.rfft(np.append(1, -weights), _PERIOD)) ** 2
    if not abs(np.fft.irfft(power)[: _LAGS + 1] - covariances).max() < _MATCH * unexplained:
        return np.full(_PERIOD, np.nan)
    # The mean is the data's own, so its share of the power goes to the next frequency.
    power[:2] = 0.0, power[1] + power[0] / 2
    turns = np.append(np.random.default_rng(0).random(len(power) - 1), 0.0)
    return np.asarray(mean + np.fft.irfft(np.sqrt(power * _PERIOD) * np.exp(2j * np.pi * turns)))
