"""Autocorrelation: raw, normalised, beside that of white noise, and as one time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from perrin.arguments import sigmas_for
from perrin.arrays import Floats, Ints
from perrin.data.convert import as_tracks
from perrin.errors import InputError
from perrin.stats.groups import piece_means
from perrin.stats.layout import Layout, lay_out
from perrin.stats.result import Result
from perrin.stats.samples import points_of

_MOST_DIRECT_LAGS = 512
_BLOCK = 2048


@dataclass(frozen=True, eq=False, repr=False)
class Correlogram(Result):
    lags: Floats
    """In the data's unit of time, from 0."""
    values: Floats
    white_low: Floats
    white_high: Floats
    """The band within which white noise, sampled at the same times, would stay."""
    pairs: Ints
    time_unit: str | None


def autocorrelation(x: Any) -> Floats:
    """The raw sums of x[i] * x[i + lag], for lags -(n - 1) to n - 1."""
    points = points_of(x)
    if points.shape[1] > 1:
        raise InputError(f"The series has shape {points.shape}; pass one column.")
    series = points[:, 0]
    sums = _lagged_products(series, len(series) - 1)
    if sums[0] < 2**46 and np.array_equal(series, np.rint(series)):
        sums = np.rint(sums) + 0.0
    return np.concatenate([sums[:0:-1], sums])


def acf(x: Any, max_lag: int | None = None, *, dt: Any = None, t: Any = None) -> Floats:
    """The centred autocorrelation at 0, 1, ... `max_lag` steps; NaN where no pair has that lag."""
    layout = lay_out(as_tracks(x, dt=dt, t=t))
    lags = every_lag(layout, max_lag)
    if max_lag is not None and lags[-1] < max_lag:
        raise InputError(f"The data are too short for max_lag {max_lag}; give {lags[-1]} or less.")
    return _correlations(_centred(layout), lags)[0]


def correlogram(
    data: Any, max_lag: int | None = None, *, dt: Any = None, t: Any = None, level: float = 0.95
) -> Correlogram:
    """The autocorrelation against time, with the band that white noise would give."""
    tracks = as_tracks(data, dt=dt, t=t)
    layout = _centred(lay_out(tracks))
    lags = every_lag(layout, max_lag)
    values, pairs, taper = _correlations(layout, lags)
    axes = _effective_axes(layout.values) if tracks.dims > 1 else 1
    with np.errstate(all="ignore"):
        width = sigmas_for(level) * taper / np.sqrt(pairs * axes)
        middle = taper * _centring_bias(np.diff(tracks.starts), layout.spans + 1, lags)
    width[pairs == 0], width[0], middle[0] = np.nan, 0, 1
    times = lags.astype(float) * layout.step
    band = (middle - width).clip(-1, 1), (middle + width).clip(-1, 1)
    return Correlogram(times, values, *band, pairs.astype(int), tracks.time_unit)


def correlation_time(data: Any, *, dt: Any = None, t: Any = None) -> float:
    """The area under the autocorrelation, up to its first zero or to five times that area."""
    layout = _centred(lay_out(as_tracks(data, dt=dt, t=t)))
    lags = np.append(0, layout.spaced_lags(1.2))
    values, pairs, _ = _correlations(layout, lags)
    lags, values = lags[pairs > 0], values[pairs > 0].clip(min=0)
    areas = np.append(0, np.cumsum(np.diff(lags) * (values[1:] + values[:-1]) / 2))
    done = np.append((values == 0)[:-1] | (lags > 5 * areas)[:-1], True)
    return float(areas[done.argmax()] * layout.step)


def every_lag(layout: Layout, max_lag: int | None) -> Ints:
    if max_lag is None:
        work = 2 * 10**7 if len(layout.ticks) else 10**8
        most = np.clip(work // layout.values.size, 100, 1000)
        max_lag = int(np.clip(layout.spans.max() // 4, 10, most))
    return layout.lags_to(max_lag)


def _effective_axes(deviations: Floats) -> float:
    variances = np.nansum(deviations[:, :: 1 + deviations.shape[1] // 10**6] ** 2, axis=1)
    return float(1 / np.sum((variances / variances.sum()) ** 2)) if variances.any() else 1


def _centred(layout: Layout) -> Layout:
    """Each track about its own mean."""
    means = piece_means(layout.values, layout.starts[:-1])
    if means.shape[1] > 1:
        means = np.repeat(means, np.diff(layout.starts), axis=1)
    return layout._replace(values=layout.values - means)


def _correlations(layout: Layout, lags: Ints) -> tuple[Floats, Floats, Floats]:
    """The correlation and the count of pairs at each lag, and the taper that it includes.

    Products are divided by the squares of the same pairs, which is right under any gaps. For one
    track, the taper then makes that the textbook estimate wherever nothing is missing.
    """
    values, starts, ticks, _ = layout
    n, single = values.shape[1], len(starts) == 2
    if single and not len(ticks) and len(lags) > lags[-1] and not np.isnan(values[0]).any():
        products = np.sum([_lagged_products(axis, lags[-1]) for axis in values], axis=0)
        return products / _nonzero(products[0]), n - lags.astype(float), 1 - lags / n

    from perrin.stats.pairs import pair_sums

    pairs, squares, products, _ = pair_sums(layout, lags).sum(axis=0)
    taper, variance = np.ones(len(lags)), _nonzero(products[0]) / pairs[0]
    if single:
        heads = np.searchsorted(ticks, lags - 0.5) if len(ticks) else lags
        tails = n - np.searchsorted(ticks, ticks[-1] - lags + 0.5) if len(ticks) else lags
        total = variance * np.count_nonzero(~np.isnan(values[0]))
        for counts, cells in ((heads, values), (tails, values[:, ::-1])):
            energy = np.append(0, np.nancumsum((cells[:, : counts[-1]] ** 2).sum(axis=0)))
            taper -= energy[counts] / (2 * total)
    with np.errstate(invalid="ignore"):
        return taper * products / (products + squares / 2), pairs, taper


def _nonzero(squares: float) -> float:
    if not squares:
        raise InputError("The complete readings of each track are constant; check the columns.")
    return squares


def _lagged_products(x: Floats, max_lag: int) -> Floats:
    if max_lag > _MOST_DIRECT_LAGS:
        from scipy import fft

        size = fft.next_fast_len(len(x) + max_lag, real=True)
        return np.asarray(fft.irfft(np.abs(fft.rfft(x, size)) ** 2, size)[: max_lag + 1])
    sums = np.zeros(max_lag + 1)
    for first in range(0, len(x), _BLOCK):
        block, ahead = x[first : first + _BLOCK], x[first : first + _BLOCK + max_lag]
        if len(ahead) < len(block) + max_lag:
            ahead = np.append(ahead, np.zeros(len(block) + max_lag - len(ahead)))
        sums += np.correlate(ahead, block)
    return sums


def _centring_bias(readings: Ints, frames: Ints, lags: Ints) -> Floats:
    """Centring n independent readings correlates them by -1/(n - 1); this averages over pairs."""
    order = np.argsort(frames)
    frames, biases = frames[order], -1 / np.maximum(readings[order] - 1, 1)
    terms = np.array([frames * biases, biases, frames, np.ones(len(frames))])
    longer = np.cumsum(terms[:, ::-1], axis=1)[:, ::-1][:, np.searchsorted(frames, lags, "right")]
    return np.asarray((longer[0] - lags * longer[1]) / (longer[2] - lags * longer[3]))
