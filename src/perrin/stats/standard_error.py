"""The standard error of a mean of readings that may be correlated."""

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.stats.groups import ENOUGH_TRACKS

_MOST_BLOCKS = 1 << 16
_FEWEST_TERMS, _MOST_BANDS = 30, 40
_TIMES = 24
# The level of white noise under a relaxation's spectrum, as a share of its top, and their odds.
_FLOORS = np.array([0, 0.003, 0.01, 0.03, 0.1, 0.3])
_FLOOR_ODDS = np.array([5, 2, 2, 2, 2, 2])


def error_of_mean(values: Floats, starts: Ints) -> tuple[float, float]:
    """The standard error, and its degrees of freedom for Student's t."""
    n, lengths, values = len(values), np.diff(starts), values - values.mean()
    if len(lengths) >= ENOUGH_TRACKS and 4 * lengths.max() <= n:
        totals = np.add.reduceat(values, starts[:-1])
        tracks = n**2 / float(lengths @ lengths)
        return float(np.sqrt(totals @ totals / (1 - 1 / tracks))) / n, tracks - 1
    # A few tracks are laid end to end, so that offsets between them count as slow change.
    # Their order is their own, and not that of their names.
    runs = sorted(np.split(values, starts[1:-1]), key=lambda run: (len(run), np.ptp(run), run[0]))
    blocks = np.add.reduceat(np.concatenate(runs), np.arange(0, n, -(-n // _MOST_BLOCKS)))
    variance, dof = _variance_of_sum(blocks)
    return float(np.sqrt(max(variance, n * values.var(ddof=1)))) / n, dof


def _variance_of_sum(values: Floats) -> tuple[float, float]:
    """The power at zero frequency, carried there from the slowest terms of the cosine series.

    Those terms are fitted as white noise, or as one relaxation over white noise. A short record
    leaves its own correlation time open and tends to understate it, so the variance is averaged
    over all the spectra by their posterior probability, and not read off the best.

    Lags count readings here: whatever the gaps, these are the terms of the variance of the sum.
    """
    n = len(values)
    power = abs(np.fft.rfft(np.append(values, values[::-1]))[1:n]) ** 2 / (2 * n)
    # On a long record, only terms well below the median frequency are used, whatever lies above.
    median = 1 + np.searchsorted(np.cumsum(power), power.sum() / 2)
    terms = min(n - 1, max(_FEWEST_TERMS, int(5 * median ** (2 / 3))))
    edges = np.unique(np.geomspace(1, terms + 1, _MOST_BANDS).round().astype(np.int64))
    widths, totals = np.diff(edges), np.add.reduceat(power[:terms], edges[:-1] - 1)
    if not totals.any():
        return 0.0, terms
    orders = np.append(0, edges[:-1] + (widths - 1) / 2)

    times = np.geomspace(n / terms / 8, n / 3, _TIMES)[:, None]
    relaxations = 1 / (1 + (2 * times * np.sin(np.pi * orders / (2 * n))) ** 2)
    relaxations *= 1 - np.where(orders, 2, 1) * times / n * relaxations  # Lost at the two ends.
    spectra = np.vstack([np.ones(len(orders)), *(relaxations + floor for floor in _FLOORS)])
    # The fewer terms are left out as too fast, the more a flat spectrum is to be expected.
    white = 0.3 + 0.5 * terms / (n - 1)
    # A record that is long by its own median frequency must show a slower relaxation to be charged.
    odds = np.outer(_FLOOR_ODDS, np.minimum(times[-1] / times * _FEWEST_TERMS / terms, 1) ** 1.5)
    chances = np.append(white, (1 - white) * odds / odds.sum())

    levels = (totals / spectra[:, 1:]).sum(axis=1) / terms
    misfits = (np.log(spectra[:, 1:]) @ widths + terms * np.log(levels)) / 2
    chances *= np.exp(misfits.min() - misfits)
    return n * float(np.average(levels * spectra[:, 0], weights=chances)), terms
