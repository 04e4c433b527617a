"""Data against model: one statistic, of the data and of experiments simulated from the fit.

Gaps, blur, measurement error and short tracks bias both alike, whatever the equation.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from perrin import stats
from perrin.arrays import Floats
from perrin.data.tracks import Tracks
from perrin.errors import InputError
from perrin.report.axes import (
    BAND_ALPHA,
    DATA,
    GUIDE,
    MODEL,
    default_axes,
    frequency_label,
    literal,
    log_ticks,
)
from perrin.report.excerpts import Specimen, row_of, thinned
from perrin.report.labels import label, of_logarithm, symbol
from perrin.report.stats_plots import histogram_edges

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LAGS, _MOST_BINS, _FARTHEST_STEP = 120, 50, 10


def plot_msd(specimen: Specimen, *, ax: "Axes | None" = None) -> "Axes":
    ax, data = _against_model(specimen, stats.msd, "lags", ax, positive=True), specimen.data
    ax.set(xscale="log", xlabel=label("lag", data, time=1))
    ax.set_ylabel(label(of_logarithm(data, "MSD"), data, 2))
    log_ticks(ax)
    return ax


def plot_spectrum(specimen: Specimen, *, ax: "Axes | None" = None) -> "Axes":
    """If the fit was within a band: closer in, and with what it did not see greyed out."""
    data, fitted = specimen.data, specimen.fit.frequencies
    low, high, per_decade = 0.0, np.inf, 40.0
    if fitted is not None:
        fitted = np.unique(fitted)
        low, high = fitted[0] - np.ptp(fitted) / 3, fitted[-1] + np.ptp(fitted) / 3
        per_decade = max(per_decade, 80 / np.log10(fitted[-1] / fitted[0]))

    def spectrum(tracks: Tracks) -> Any:
        whole = stats.power_spectrum(tracks, per_decade=per_decade)
        is_shown = (whole.frequencies >= low) & (whole.frequencies <= high)
        return replace(whole, values=np.where(is_shown, whole.values, np.nan))

    ax = _against_model(specimen, spectrum, "frequencies", ax, positive=True)
    power = label(of_logarithm(data, "power"), data, 2, 1)
    power = power.replace("²·s)", "²/Hz)").replace(" (s)", " (1/Hz)")
    ax.set(
        xscale="linear" if low > 0 else "log",
        xlabel=literal(frequency_label(data.time_unit)),
        ylabel=power,
    )
    if fitted is not None:
        view, apart = ax.dataLim.intervalx.copy(), np.diff(fitted)
        breaks = np.flatnonzero(apart > 3 * np.quantile(apart, 0.9))
        ends = np.clip([0, *fitted[[0, *np.add.outer(breaks, [0, 1]).flat, -1]], np.inf], *view)
        for index, (left, right) in enumerate(ends.reshape(-1, 2)):
            name = "" if index else "not fitted"
            ax.axvspan(left, right, color=GUIDE, alpha=BAND_ALPHA, lw=0, label=name)
        ax.set_xlim(*view)
        ax.legend(frameon=False)
    log_ticks(ax)
    return ax


def plot_autocorrelation(specimen: Specimen, *, ax: "Axes | None" = None) -> "Axes":
    """Of the position, over a few correlation times, or a few periods if it can oscillate."""
    data, fit = specimen.data, specimen.fit
    reach = stats.correlation_time(data) / fit.design.step * (5 if fit.model.order == 1 else 25)
    reach = int(max(12, min(reach, np.diff(data.starts).max() / 3)))
    every = -(-reach // _MOST_LAGS)
    ax = _against_model(
        specimen, lambda t: stats.correlogram(thinned(t, every), reach // every), "lags", ax
    )
    ax.set(xlabel=label("lag", data, time=1), ylabel="autocorrelation of position")
    return ax


def plot_velocity_autocorrelation(specimen: Specimen, *, ax: "Axes | None" = None) -> "Axes":
    data, lags = specimen.data, 12 if specimen.fit.model.order == 1 else 60
    lags = min(lags, max(4, int(np.quantile(np.diff(data.starts), 0.99)) // 2))
    ax = _against_model(specimen, lambda t: stats.velocity_autocorrelation(t, lags), "lags", ax)
    ax.set_xlabel(label("lag", data, time=1))
    ax.set_ylabel(label("velocity correlation", data, 2, -2))
    return ax


def plot_steps(specimen: Specimen, *, ax: "Axes | None" = None) -> "Axes":
    """From each reading to the next, on all axes. The logarithmic scale shows the tails."""

    def steps(tracks: Tracks) -> Floats:
        return np.delete(np.diff(tracks.positions), tracks.starts[1:-1] - 1, axis=1)

    ax, data = _histograms(specimen, steps, ax, logarithmic=True), specimen.data
    ax.set_xlabel(label(of_logarithm(data, "step"), data, 1))
    return ax


def plot_positions(
    specimen: Specimen, axis: str | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    data, row = specimen.data, row_of(specimen.data.axes, axis)
    ax = _histograms(specimen, lambda tracks: specimen.positions(tracks)[row], ax)
    name = symbol(data, data.axes[row]) + " from the track's mean" * specimen.has_own_centres
    ax.set_xlabel(label(name, data, 1))
    return ax


def _histograms(
    specimen: Specimen,
    values_of: Callable[[Tracks], Floats],
    ax: "Axes | None",
    logarithmic: bool = False,
) -> "Axes":
    values = values_of(specimen.data)
    if not (values := values[np.isfinite(values)]).size:
        raise InputError("No two readings in a row are complete, so there are no steps to draw.")
    apart = abs(values - np.median(values))
    reach = _FARTHEST_STEP * np.quantile(apart, 0.8) or apart.max() or 1.0
    # Rounding restores the ties between rounded readings that subtraction has broken.
    edges = histogram_edges(np.round(values[apart <= reach] / reach, 7) * reach, _MOST_BINS)
    counts = specimen.each(
        lambda tracks: np.histogram(values_of(tracks), len(edges) - 1, (edges[0], edges[-1]))[0]
    )
    one = 1 / (len(values) * (edges[1] - edges[0]))
    ax = _draw(ax, (edges[1:] + edges[:-1]) / 2, np.array(counts) * one, logarithmic)
    ax.set(ylabel=label("density", specimen.data, -1), ylim=(one / 2 if logarithmic else 0, None))
    log_ticks(ax)
    return ax


def _against_model(
    specimen: Specimen,
    statistic: Callable[[Tracks], Any],
    across: str,
    ax: "Axes | None",
    positive: bool = False,
) -> "Axes":
    results = specimen.each(statistic)
    curves = np.array([each.values for each in results])
    known = np.isfinite(curves).all(axis=0)
    ax = _draw(ax, getattr(results[0], across)[known], curves[:, known], positive)
    if not positive:
        ax.axhline(0, color=GUIDE, lw=0.6, zorder=0)
    return ax


def _draw(ax: "Axes | None", x: Floats, curves: Floats, logarithmic: bool) -> "Axes":
    """The first curve is the data's."""
    seen = curves[0] > 0 if logarithmic else np.isfinite(curves[0])
    if not seen.any():
        raise InputError("The tracks are too short for this plot; choose another.")
    ax, copies = default_axes(ax), curves[1:]
    if len(copies):
        ends = copies.min(axis=0), copies.max(axis=0)
        ax.fill_between(x, *ends, color=MODEL, alpha=BAND_ALPHA, lw=0)
        ax.plot(x, np.median(copies, axis=0), color=MODEL, lw=1.2, label="model", zorder=3)
    size = 4 if len(x) < 80 else 2.5
    ax.plot(x[seen], curves[0, seen], "o", color=DATA, ms=size, mew=0, label="data")
    if logarithmic:
        ax.set_yscale("log")
    ax.legend(frameon=False)
    return ax
