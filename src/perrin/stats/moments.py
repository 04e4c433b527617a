"""Means and standard deviations, and errors on them that allow for autocorrelation."""

from typing import Any, NamedTuple

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.stats.groups import ENOUGH_TRACKS
from perrin.stats.samples import check_varies, columns_of

_MOST_BLOCKS = 1 << 16


class Estimate(NamedTuple):
    value: float
    stderr: float
    dof: float
    """The degrees of freedom of the standard error, for Student's t."""


def mean(x: Any) -> Any:
    """The mean, or one for each column. NaN marks a missing reading, which is left out."""
    return _plain(_centred(columns_of(x, 1))[0])


def std(x: Any) -> Any:
    """The standard deviation, dividing by n - 1, or one for each column."""
    return _plain(_spread(_centred(columns_of(x, 2))[1]))


def standardize(x: Any) -> Floats:
    """A copy with mean 0 and standard deviation 1 in each column. NaN stays NaN."""
    values = columns_of(x, 2)
    check_varies((column[~np.isnan(column)] for column in np.atleast_2d(values.T)), x)
    deviations = _centred(values)[1]
    return deviations / _spread(deviations)


def mean_and_std(values: Floats, starts: Ints) -> tuple[Estimate, Estimate]:
    """Both estimates from readings in time order, with each track's at `starts`."""
    missing = np.isnan(columns_of(values, 2))
    if missing.any():
        starts, values = np.searchsorted(np.flatnonzero(~missing), starts), values[~missing]
    starts = np.unique(starts)
    centre, deviations = _centred(values)
    spread = float(_spread(deviations))
    deviations /= spread or 1
    error, dof = _error_of_mean(deviations, starts)
    square_error, square_dof = _error_of_mean(deviations**2, starts)
    return (
        Estimate(float(centre), spread * error, dof),
        Estimate(spread, spread * square_error / 2, square_dof),
    )


def _plain(result: Floats) -> Any:
    return result if result.ndim else float(result)


def _centred(values: Floats) -> tuple[Floats, Floats]:
    # The second pass recovers the digits that a far origin costs the first.
    average = np.nanmean if np.isnan(values).any() else np.mean
    rough = average(values, axis=0)
    deviations = values - rough
    rest = average(deviations, axis=0)
    deviations -= rest
    return rough + rest, deviations


def _spread(deviations: Floats) -> Floats:
    # Scaling by a power of two is exact, and keeps the squares within range.
    unit = np.ldexp(1.0, np.frexp(np.nanmax(np.abs(deviations), axis=0))[1] - 1)
    squares = np.nansum((deviations / unit) ** 2, axis=0)
    return np.asarray(unit * np.sqrt(squares / ((~np.isnan(deviations)).sum(axis=0) - 1)))


def _error_of_mean(values: Floats, starts: Ints) -> tuple[float, float]:
    n, lengths = len(values), np.diff(starts)
    if len(lengths) >= ENOUGH_TRACKS and 4 * lengths.max() <= n:
        totals = np.add.reduceat(values - values.mean(), starts[:-1])
        tracks = n**2 / float(lengths @ lengths)
        return float(np.sqrt(totals @ totals / (1 - 1 / tracks))) / n, tracks - 1
    variances, dofs = np.array([_variance_of_sum(run) for run in np.split(values, starts[1:-1])]).T
    variance = max(variances.sum(), n * values.var(ddof=1))
    return float(np.sqrt(variance)) / n, float(1 / np.sum((lengths / n) ** 2 / dofs))


def _variance_of_sum(values: Floats) -> tuple[float, float]:
    """Autocovariances, summed for as long as adjacent pairs of them stay positive (Geyer).

    Lags count readings here: whatever the gaps, these are the terms of the variance of the sum.
    """
    size = -(-len(values) // _MOST_BLOCKS)
    blocks = np.add.reduceat(values - values.mean(), np.arange(0, len(values), size))
    n = len(blocks)
    if n < 4:
        return 0.0, max(n - 1, 1)
    padded = 2 << (n - 1).bit_length()
    products = np.fft.irfft(np.abs(np.fft.rfft(blocks, padded)) ** 2)[: n // 4 * 2]
    pairs = np.minimum.accumulate(products[::2] + products[1::2])
    window = max(int(np.count_nonzero(pairs > 0)), 1)
    # Centring took each lag's share of the variance out of the sum; this puts it back.
    kept = (1 - (2 * window - 1) / n) ** 2
    return (2 * pairs[:window].sum() - products[0]) / kept, max(n / (2 * window) - 1, 1)
