"""Convergence diagnostics for draws shaped (chains, draws).

They follow Vehtari, Gelman, Simpson, Carpenter and Bürkner, Bayesian Analysis 16, 667 (2021).
Draws that are constant, too few or not finite give NaN, which fails every check.
"""

from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from perrin.arrays import Floats

HIGHEST_R_HAT = 1.01
FEWEST_EFFECTIVE_DRAWS = 400


@dataclass(frozen=True)
class Diagnostics:
    r_hat: float
    """Rank-normalised split R-hat: the larger of those for location and for width."""
    ess_bulk: float
    ess_tail: float
    """The smaller of the effective sample sizes of the 5% and 95% quantiles."""
    mcse: float
    """The Monte Carlo standard error of the mean."""

    @property
    def fault(self) -> str | None:
        """What speaks against convergence, if anything does."""
        if np.isnan([self.r_hat, self.ess_bulk, self.ess_tail]).any():
            return "its draws are stuck, too few or not finite"
        if self.r_hat > HIGHEST_R_HAT:
            return f"R-hat is {self.r_hat:.3f}, above {HIGHEST_R_HAT}"
        if (effective := min(self.ess_bulk, self.ess_tail)) < FEWEST_EFFECTIVE_DRAWS:
            return f"it has {int(effective)} effective draws, fewer than {FEWEST_EFFECTIVE_DRAWS}"
        return None


def diagnose(draws: Floats) -> Diagnostics:
    if draws.shape[1] < 4 or not np.isfinite(draws).all() or not np.ptp(draws, axis=1).all():
        return Diagnostics(np.nan, np.nan, np.nan, np.nan)
    half = draws.shape[1] // 2
    halves = np.vstack([draws[:, :half], draws[:, -half:]])
    low, high = np.quantile(draws, [0.05, 0.95])
    scores, unit = _normal_scores(halves), np.ptp(draws)
    with np.errstate(all="ignore"):
        widths = _normal_scores(abs(halves - np.median(halves)))
        # Draws of few values may have one width, or none beyond a quantile.
        tails = list(filter(np.ptp, [1.0 * (halves <= edge) for edge in (low, high)]))
        return Diagnostics(
            float(np.fmax(_r_hat(scores), _r_hat(widths))),
            _effective_size(scores),
            float(np.min([_effective_size(tail) for tail in tails or [scores]])),
            float(unit * np.std(draws / unit, ddof=1) / np.sqrt(_effective_size(halves / unit))),
        )


def autocovariance(draws: Floats) -> Floats:
    """Of each chain, at every lag."""
    count = draws.shape[1]
    padded = 1 << (2 * count - 1).bit_length()
    spectrum = np.fft.rfft(draws - draws.mean(axis=1, keepdims=True), padded)
    return np.asarray(np.fft.irfft(spectrum.real**2 + spectrum.imag**2)[:, :count] / count)


def _r_hat(chains: Floats) -> float:
    between = chains.mean(axis=1).var(ddof=1) / chains.var(axis=1, ddof=1).mean()
    return float(np.sqrt(between + 1 - 1 / chains.shape[1]))


def _effective_size(chains: Floats) -> float:
    """Geyer's initial monotone sequence, on correlations pooled over the chains."""
    count = chains.shape[1]
    covariance = autocovariance(chains).mean(axis=0)
    pooled = covariance[0] + chains.mean(axis=1).var(ddof=1)
    correlation = 1 - (covariance[0] * count / (count - 1) - covariance) / pooled
    correlation[0] = 1 if pooled > 0 else np.nan
    pairs = correlation[: max(2, (count - 1) // 2 * 2)].reshape(-1, 2).sum(axis=1)
    end = int(np.argmax(np.r_[pairs[:-1], 0] <= 0))
    time = 2 * np.minimum.accumulate(pairs[:end]).sum() - 1 + np.maximum(correlation[2 * end], 0)
    return float(chains.size / np.maximum(time, 1 / np.log10(chains.size)))


def _normal_scores(values: Floats) -> Floats:
    """Normal quantiles of the ranks, with ties given their mean rank."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    scores = _score_table(values.size)[2 * counts.cumsum() - counts - 1]
    return np.asarray(scores[inverse].reshape(values.shape))


@lru_cache(maxsize=1)
def _score_table(count: int) -> Floats:
    """For the ranks 1, 1.5, ..., count. Importing SciPy would take longer than a short run."""
    levels = (np.arange(2, count + 2) / 2 - 3 / 8) / (count + 1 / 4)
    lower = np.fromiter(map(NormalDist().inv_cdf, levels.tolist()), float, count)
    return np.concatenate([lower, -lower[-2::-1]])
