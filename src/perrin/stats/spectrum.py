"""The one-sided power spectrum against frequency in cycles, summed over axes."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.special import gammaincinv

from perrin.arguments import upper_share
from perrin.arrays import Floats, Ints
from perrin.data.convert import as_tracks
from perrin.errors import InputError
from perrin.stats.groups import jackknife
from perrin.stats.layout import Layout, lay_out
from perrin.stats.pairs import COUNT, SQUARES, STEPS, pair_sums
from perrin.stats.result import Result
from perrin.threads import in_threads

_SHORTEST, _LONGEST = 6, 1 << 16
_CYCLES = 6
_BATCH = 1 << 18


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum(Result):
    frequencies: Floats
    """Cycles a unit of time: hertz, if times are in seconds."""
    values: Floats
    low: Floats
    high: Floats
    widths: Floats
    """Of the band of frequencies that each value stands for. The first reaches down to 0."""
    length_unit: str | None
    time_unit: str | None

    @property
    def variance(self) -> float:
        """The integral of the spectrum, taken as flat below its first frequency."""
        return float(np.sum(self.widths * self.values))

    @property
    def corner(self) -> float:
        """The frequency below which half the variance lies: for a trap, rate / (2 pi)."""
        edges, areas = (np.cumsum(np.append(0, self.widths * each)) for each in (1, self.values))
        return float(np.interp(areas[-1] / 2, areas, edges))


def power_spectrum(
    data: Any, *, dt: Any = None, t: Any = None, level: float = 0.95, per_decade: float = 100
) -> Spectrum:
    """By Welch's method where unbroken stretches allow it, and from pairs of readings otherwise.

    Welch's frequencies are merged to at most `per_decade`; raise it to see a narrow peak.
    """
    if not 0 < per_decade < np.inf:
        raise InputError(f"per_decade is {per_decade!r}; give a positive number, such as 100.")
    tracks = as_tracks(data, dt=dt, t=t)
    layout = lay_out(tracks)
    wanted = min(_typical(layout.spans + 1), max(tracks.n_points // 8, 16))
    if wanted < _SHORTEST:
        raise InputError(f"The tracks are too short for a spectrum; it needs {_SHORTEST} readings.")
    length = 0
    if tracks.step is not None:
        firsts, lengths = _stretches(layout)
        length = min(_typical(lengths), wanted)
    if length >= max(min(wanted / 8, 1024), _SHORTEST):
        cycles, tops, *estimate = _welch(layout.values, firsts, lengths, length, level, per_decade)
    else:
        cycles, tops, *estimate = _from_pairs(layout, level)
    values, low, high = (each * layout.step for each in estimate)
    frequencies, widths = cycles / layout.step, np.diff(tops, prepend=0) / layout.step
    return Spectrum(frequencies, values, low, high, widths, tracks.length_unit, tracks.time_unit)


def _typical(lengths: Ints) -> int:
    """The length, up to the longest of use, that at least half the readings enjoy."""
    ordered = np.sort(lengths)
    readings = np.cumsum(ordered)
    return min(int(ordered[np.searchsorted(readings, readings[-1] / 2, side="right")]), _LONGEST)


def _stretches(layout: Layout) -> tuple[Ints, Ints]:
    """Where each run of consecutive frames starts, and how long it is."""
    missing = np.isnan(layout.values[0])
    begins = missing.copy()
    begins[1:] |= missing[:-1]
    if len(layout.ticks):
        begins[1:] |= np.diff(layout.ticks) != 1
    begins[layout.starts[:-1]] = True
    firsts = np.flatnonzero(begins)
    whole = ~missing[firsts]
    return firsts[whole], np.diff(firsts, append=len(begins))[whole]


def _welch(
    values: Floats, firsts: Ints, lengths: Ints, length: int, level: float, per_decade: float
) -> tuple[Floats, ...]:
    length = fft.prev_fast_len(length, real=True)
    firsts, spare = firsts[lengths >= length], lengths[lengths >= length] - length
    counts = 1 + np.rint(2 * spare / length).astype(np.int64)
    run = np.repeat(np.arange(len(counts)), counts)
    within = np.arange(len(run)) - (np.cumsum(counts) - counts)[run]
    origins = firsts[run] + spare[run] * within // np.maximum(counts - 1, 1)[run]
    window = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2

    def summed(batch: Ints) -> Floats:
        segments = sliding_window_view(values, length, axis=1)[:, batch]
        segments -= segments.mean(axis=2, keepdims=True)
        segments *= window
        parts = fft.rfft(segments).view(float)
        return np.asarray(np.einsum("asf,asf->af", parts, parts))

    batches = np.array_split(origins, -(-len(origins) * length // _BATCH))
    parts = np.sum(in_threads(summed, batches), axis=0)
    power = (parts[:, 2::2] + parts[:, 3::2]) * 2 / (len(origins) * np.sum(window**2))
    # Centring a Hann-windowed segment takes a sixth of the power from its first frequency.
    power[:, 0] *= 6 / 5
    edges = _band_starts(power.shape[1], per_decade)
    merged = np.diff(edges, append=power.shape[1])
    power = np.add.reduceat(power, edges, axis=1) / merged
    total = power.sum(axis=0)
    # Neighbouring frequencies share power through the window, and segments through their overlap.
    shared = 1 + 8 / 9 * (1 - 1 / merged) + (1 - 2 / merged).clip(min=0) / 18
    shapes = (0.95 * len(origins) + 0.05 * len(counts)) * merged / shared
    if len(values) > 1:
        shapes /= np.sum((power / total) ** 2, axis=0)
    share = upper_share(level)
    low, high = total * shapes / gammaincinv(shapes, [[share], [1 - share]])
    tops = np.minimum((edges + merged + 0.5) / length, 0.5)
    return (edges + (merged + 1) / 2) / length, tops, total, low, high


def _band_starts(count: int, per_decade: float) -> Ints:
    """Where each band of harmonics starts, evenly on a logarithmic scale.

    None is narrower than the last, or the area under a plotted peak would depend on its place.
    """
    ranks = np.floor(per_decade * np.log10(np.arange(1, count + 1)))
    widths = np.diff(np.flatnonzero(np.diff(ranks, prepend=-1)), append=count)
    starts = np.append(0, np.cumsum(np.maximum.accumulate(widths)))
    return starts[starts < count]


def _from_pairs(layout: Layout, level: float) -> tuple[Floats, ...]:
    """The cosine transform of the mean squared displacement, over a few cycles of each frequency.

    Gaps thin out the pairs but do not bias them, where filling or zeroing the gaps would.
    """
    lags = layout.spaced_lags(1.05)
    sums = pair_sums(layout, lags[lags <= _LONGEST / 4])
    sums = sums[..., np.count_nonzero(sums[:, COUNT], axis=0) > 1]
    if sums.shape[2] < 3:
        raise InputError("Too few readings pair up for a spectrum; give longer tracks.")
    knots = sums[:, STEPS].sum(axis=0) / sums[:, COUNT].sum(axis=0)
    cycles, weights = _cosine_weights(tuple(knots))
    counts = sums[:, COUNT, :1] * np.ones(len(cycles))
    values, width, _ = jackknife(
        lambda total: total[:, SQUARES] / total[:, COUNT] @ weights.T, sums, counts, level
    )
    tops = np.append((cycles[1:] + cycles[:-1]) / 2, cycles[-1])
    return cycles, tops, *np.array([values, values - width, values + width]).clip(min=0)


@lru_cache(maxsize=1)
def _cosine_weights(knots: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Remembered, since they cost more than the pairs and simulated copies share them."""
    from scipy.interpolate import make_interp_spline

    stride = max(round(knots[0]), 1)
    steps, fastest = np.arange(0, int(knots[-1]) + 1, stride), 0.5 / stride
    slowest = min(_CYCLES / steps[-1], fastest / 2)
    cycles = np.geomspace(slowest, fastest, 2 + int(25 * np.log10(fastest / slowest)))
    basis = make_interp_spline(np.append(0, knots), np.eye(len(knots) + 1)[:, 1:])(steps)

    def weights_at(frequency: float) -> Floats:
        reach = min(_CYCLES / frequency, steps[-1])
        near = steps[: int(reach / stride) + 1]
        window = np.cos(np.pi / 2 * near / reach) ** 4
        window[0] /= 2
        wave = np.cos(2 * np.pi * frequency * near)
        # The variance is unknown, so a constant must transform to nothing.
        wave -= np.average(wave, weights=window)
        return np.asarray(np.einsum("s,sk->k", -2 * stride * window * wave, basis[: len(near)]))

    return cycles, np.array([weights_at(frequency) for frequency in cycles])
