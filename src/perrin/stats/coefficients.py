"""Kramers-Moyal coefficients against position, with no model.

The n-th coefficient is the n-th cumulant of a step from x, over n! dt, as dt goes to 0. Cumulants
in place of moments remove what finite steps of Gaussian noise would add to the higher ones.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from perrin.arguments import whole_number
from perrin.arrays import Floats, Ints
from perrin.compiled.cache import kernel
from perrin.data.convert import as_tracks
from perrin.errors import InputError
from perrin.stats.groups import cut_into_pieces, jackknife
from perrin.stats.layout import lay_out
from perrin.stats.result import Result
from perrin.stats.samples import one_axis

_FEWEST_STEPS = 20
_CELLS = 4096


@dataclass(frozen=True, eq=False)
class Band:
    values: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False, repr=False)
class KramersMoyal(Result):
    x: Floats
    """The mean position in each bin."""
    counts: Ints
    drift: Band
    diffusion: Band
    """Half the rate at which the variance grows."""
    fourth: Band
    sixth: Band
    pawula: Band
    """fourth / (diffusion**2 dt), a sixth of a step's excess kurtosis: 0 for Gaussian noise."""
    length_unit: str | None
    time_unit: str | None


def kramers_moyal(
    data: Any,
    bins: int | None = None,
    *,
    dt: Any = None,
    t: Any = None,
    axis: str | None = None,
    extrapolate: bool = True,
    level: float = 0.95,
) -> KramersMoyal:
    """`extrapolate` combines single and double steps so that the error of order dt cancels."""
    tracks = one_axis(as_tracks(data, dt=dt, t=t), axis)
    layout = lay_out(tracks)
    x = layout.values[0]
    bins = int(np.clip(tracks.n_points ** (1 / 3) / 2, 3, 50)) if bins is None else bins
    origin, width, bin_of = _bins(x, whole_number(bins, "bins", 1))
    pieces = cut_into_pieces(x, layout.starts)
    sums = np.zeros((pieces[:, 3].max() + 1, bin_of[-1] + 1, 2, 9))
    _add_powers(x, layout.ticks, pieces, origin, width, bin_of, sums)
    sums = sums[:, sums[:, :, : 1 + extrapolate, 0].sum(axis=0).min(axis=1) >= _FEWEST_STEPS]
    if not sums.size:
        raise InputError(
            f"No bin holds {_FEWEST_STEPS} steps between consecutive readings; "
            "give more data or fewer bins."
        )

    def coefficients(total: Floats) -> Floats:
        single, double = _rates(total[:, :, 0]), _rates(total[:, :, 1])
        rates = 2 * single - double if extrapolate else single
        return np.concatenate([rates, rates[:, 2:3] / rates[:, 1:2] ** 2], axis=1)

    values, widths, _ = jackknife(coefficients, sums, sums[:, None, :, 0, 0], level)
    units = np.append(width ** np.array([1, 2, 4, 6]) / layout.step, 1)[:, None]
    values, widths = np.where(np.isfinite(values), [values * units, widths * units], np.nan)
    bands = map(Band, values, values - widths, values + widths, strict=True)
    counts, *_, places = sums[:, :, 0].sum(axis=0).T
    centres = origin + width * places / counts
    fields: Any = centres, counts.astype(int), *bands, tracks.length_unit, tracks.time_unit
    return KramersMoyal(*fields)


def _bins(x: Floats, bins: int) -> tuple[float, float, Ints]:
    """The origin and width of a fine grid over all but stray readings, and each cell's bin.

    Bins are halfway between equal in width and equal in count, so that tails get both.
    """
    sample = x[:: 1 + len(x) // 50_000]
    quantiles = np.nanquantile(sample, (np.arange(1000) + 0.5) / 1000)
    origin, width = quantiles[0], quantiles[-1] - quantiles[0]
    if not width:
        raise InputError("Nearly all readings are the same; check the position column.")
    centres = (np.arange(_CELLS) + 0.5) / _CELLS
    shares = (centres + np.searchsorted(quantiles, origin + width * centres) / 1000) / 2
    return origin, width, (shares * bins).astype(np.int64)


def _rates(sums: Floats) -> Floats:
    """(groups, 4, bins): cumulants 1, 2, 4 and 6 over n! and the mean duration."""
    _, m1, m2, m3, m4, m5, m6, steps, _ = np.moveaxis(sums / sums[..., :1], -1, 0)
    c2 = m2 - m1**2
    c3 = m3 - m1 * (3 * m2 - 2 * m1**2)
    c4 = m4 - m1 * (4 * m3 - m1 * (6 * m2 - 3 * m1**2))
    c6 = m6 - m1 * (6 * m5 - m1 * (15 * m4 - m1 * (20 * m3 - m1 * (15 * m2 - 5 * m1**2))))
    sixth = c6 - 15 * c4 * c2 - 10 * c3**2 + 30 * c2**3
    return np.stack([m1, c2 / 2, (c4 - 3 * c2**2) / 24, sixth / 720] / steps, axis=1)


@kernel
def _add_powers(
    x: Floats, ticks: Floats, pieces: Ints, origin: float, width: float, bin_of: Ints, sums: Floats
) -> None:
    """For steps of one and of two frames: powers 0 to 6, their durations and their origins."""
    for piece in range(len(pieces)):
        end, group = pieces[piece, 2], pieces[piece, 3]
        for i in range(pieces[piece, 0], pieces[piece, 1]):
            place = (x[i] - origin) / width
            if not 0 <= place <= 1:
                continue
            row = bin_of[min(int(place * _CELLS), _CELLS - 1)]
            for j in range(i + 1, end):
                steps = ticks[j] - ticks[i] if len(ticks) else float(j - i)
                if steps >= 2.5:
                    break
                change = (x[j] - x[i]) / width
                if steps >= 0.5 and not np.isnan(change):
                    lag, power = int(steps >= 1.5), 1.0
                    for order in range(7):
                        sums[group, row, lag, order] += power
                        power *= change
                    sums[group, row, lag, 7] += steps
                    sums[group, row, lag, 8] += place
