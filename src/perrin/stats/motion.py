"""The mean squared displacement and the velocity autocorrelation, summed over axes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaincinv

from perrin.arguments import upper_share
from perrin.arrays import Floats, Ints
from perrin.data.convert import as_tracks
from perrin.data.tracks import Tracks
from perrin.errors import InputError
from perrin.stats.correlation import every_lag
from perrin.stats.groups import ENOUGH_TRACKS, STRETCHES, jackknife
from perrin.stats.layout import Layout, lay_out
from perrin.stats.pairs import COUNT, PRODUCTS, SQUARES, STEPS, pair_sums
from perrin.stats.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class LagCurve(Result):
    lags: Floats
    """In the data's unit of time. With uneven times, the mean separation of the pairs."""
    values: Floats
    """NaN where no pair has that lag."""
    low: Floats
    high: Floats
    pairs: Ints
    length_unit: str | None
    time_unit: str | None


class Displacement(LagCurve):
    """The mean squared displacement, from a lag of one step."""


class VelocityCorrelation(LagCurve):
    """The mean of v(t) . v(t + lag), from lag 0."""


def msd(
    data: Any, max_lag: int | None = None, *, dt: Any = None, t: Any = None, level: float = 0.95
) -> Displacement:
    """Over all pairs of all tracks: at every lag to `max_lag` steps, or else at spaced lags."""
    tracks = as_tracks(data, dt=dt, t=t)
    layout = lay_out(tracks)
    lags = _displacement_lags(layout, max_lag)
    sums = pair_sums(layout, lags)
    values, width, groups = _mean_of(SQUARES, sums, level)
    pairs = sums[:, COUNT].sum(axis=0)
    spans, stretched = layout.spans, np.zeros(len(lags), bool)
    if tracks.n_tracks < ENOUGH_TRACKS:
        # Stretches that a lag straddles share readings. Once displacements have stopped growing
        # that adds half to the variance; while they grow, the stretches say too little.
        straddled = lags * STRETCHES / (spans + 1).sum()
        width *= np.sqrt(1 + straddled.clip(max=1) / 2)
        plateau = np.nanmax(values, where=straddled <= 0.5, initial=0)
        stretched = values > 1.5 * plateau
    with np.errstate(all="ignore"):
        band = values * np.exp(np.array([-width, width]) / np.where(values > 0, values, 1))
    walkers = np.minimum(groups, len(spans) - np.searchsorted(np.sort(spans), lags))
    walk = _random_walk_band(values, pairs, lags, walkers, tracks.dims, level)
    band = np.where(stretched | (groups < ENOUGH_TRACKS / 2), walk, band)
    return Displacement(*_curve(tracks, layout, lags, sums, (values, *band), pairs))


def msd_each(
    data: Any, max_lag: int | None = None, *, dt: Any = None, t: Any = None, level: float = 0.95
) -> Displacement:
    """As `msd`, with a row for each track. The bands are those of a random walk."""
    tracks = as_tracks(data, dt=dt, t=t)
    layout = lay_out(tracks)
    lags = _displacement_lags(layout, max_lag)
    sums = pair_sums(layout, lags, each=True)
    pairs = sums[:, COUNT]
    values = sums[:, SQUARES] / np.where(pairs > 0, pairs, np.nan)
    band = _random_walk_band(values, pairs, lags, 1, tracks.dims, level)
    return Displacement(*_curve(tracks, layout, lags, sums, (values, *band), pairs))


def velocity_autocorrelation(
    data: Any, max_lag: int | None = None, *, dt: Any = None, t: Any = None, level: float = 0.95
) -> VelocityCorrelation:
    """From velocities over single steps, neither centred nor normalised."""
    tracks = as_tracks(data, dt=dt, t=t)
    layout = lay_out(tracks).velocities()
    lags = every_lag(layout, 100 if max_lag is None and layout.spans.max() > 400 else max_lag)
    sums = pair_sums(layout, lags)
    values, width, _ = _mean_of(PRODUCTS, sums, level)
    estimate, pairs = (values, values - width, values + width), sums[:, COUNT].sum(axis=0)
    return VelocityCorrelation(*_curve(tracks, layout, lags, sums, estimate, pairs))


def _displacement_lags(layout: Layout, max_lag: int | None) -> Ints:
    if max_lag == 0:
        raise InputError("Displacements start at a lag of one step; give max_lag 1 or more.")
    return layout.spaced_lags(1.3) if max_lag is None else layout.lags_to(max_lag)[1:]


def _mean_of(row: int, sums: Floats, level: float) -> tuple[Floats, Floats, Floats]:
    return jackknife(lambda total: total[:, row] / total[:, COUNT], sums, sums[:, COUNT], level)


def _random_walk_band(
    values: Floats, pairs: Floats, lags: Ints, walkers: Any, dims: int, level: float
) -> Floats:
    """Overlapping squared steps of a random walk are close to chi-squared (Qian et al., 1991)."""
    shapes = dims / 2 * np.maximum(pairs * 3 * lags / (2 * lags**2 + 1) + 0.5 * (lags > 1), walkers)
    distinct, place = np.unique(shapes, return_inverse=True)
    share = upper_share(level)
    return np.asarray(values * (distinct / gammaincinv(distinct, [[share], [1 - share]]))[:, place])


def _curve(
    tracks: Tracks, layout: Layout, lags: Ints, sums: Floats, estimate: Any, pairs: Floats
) -> tuple[Any, ...]:
    count, steps = sums[:, COUNT].sum(axis=0), sums[:, STEPS].sum(axis=0)
    times = np.divide(steps, count, out=lags.astype(float), where=count > 0) * layout.step
    return times, *estimate, pairs.astype(int), tracks.length_unit, tracks.time_unit
