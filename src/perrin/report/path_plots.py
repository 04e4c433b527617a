"""Readings, smoothed paths and forecasts against time."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.data.tracks import Tracks
from perrin.errors import InputError
from perrin.report.axes import BAND_ALPHA, DATA, MODEL, colour, default_axes, literal
from perrin.report.excerpts import excerpt, longest, row_of
from perrin.report.labels import as_measured, label, of_logarithm, on_clock, symbol, without_folders

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from perrin.inference.forecasting import Forecast
    from perrin.inference.smoothing import Path

MOST_TRACKS = 7
_MOST_POINTS, _MOST_IN_PLANE = 2000, 10_000


def plot_data(tracks: Tracks, axis: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """The longest tracks from end to end: about their medians, if they lie far apart."""
    row, ax = row_of(tracks.axes, axis), default_axes(ax)
    spans = [slice(*tracks.starts[track : track + 2]) for track in longest(tracks, MOST_TRACKS)]
    curves = [_outline(tracks, own, tracks.positions[row, own]) for own in spans]
    curves = [(times, values) for times, values in curves if not np.isnan(values).all()]
    levels = np.reshape([np.nanquantile(values, [0, 0.5, 1]) for _, values in curves], (-1, 3))
    is_apart = len(curves) > 1 and np.ptp(levels[:, 1]) > 2 * np.ptp(levels, axis=1).max()
    is_apart = bool(is_apart and not tracks.logged)
    name = tracks.axes[row] + " from the track's median" * is_apart
    for index, (times, values) in enumerate(curves):
        values = as_measured(ax, tracks, name, values - is_apart * levels[index, 1])
        ax.plot(on_clock(ax, tracks, times), values, color=colour(index), lw=0.6)
    return ax


def plot_plane(tracks: Tracks, *, groups: Ints | None = None, ax: "Axes | None" = None) -> "Axes":
    """The second axis against the first, for a sample of the tracks. `groups` sets the colours."""
    if tracks.dims < 2:
        raise InputError("The data have one axis, so there is no plane to draw; plot 'data'.")
    shown = excerpt(replace(tracks, names=np.arange(tracks.n_tracks)), _MOST_IN_PLANE)
    groups = np.arange(shown.n_tracks) % MOST_TRACKS if groups is None else groups[shown.names]
    ax = default_axes(ax)
    for group in np.unique(groups):
        alike = shown.select(groups == group)
        broken = np.insert(alike.positions[:2], alike.starts[1:-1], np.nan, axis=1)
        ax.plot(*broken, color=colour(group), lw=0.5)
    across, up = (label(symbol(tracks, axis), tracks, 1) for axis in tracks.axes[:2])
    ax.set(xlabel=across, ylabel=up)
    if not tracks.logged:
        ax.set_aspect("equal", adjustable="datalim")
    return ax


def plot_path(path: "Path", axis: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """The longest track's readings, with its smoothed position and that position's band."""
    tracks, row, ax = path.tracks, row_of(path.tracks.axes, axis), default_axes(ax)
    own = _longest_readings(tracks)
    times, readings = _outline(tracks, own, tracks.positions[row, own])
    readings = as_measured(ax, tracks, tracks.axes[row], readings)
    name = name_of_longest(tracks) if tracks.n_tracks > 1 else "readings"
    ax.plot(on_clock(ax, tracks, times), readings, ".", color=DATA, ms=3, label=literal(name))
    mean, _, low, high = (part[row, own] for part in path.position)
    _draw_state(ax, tracks, as_measured(ax, tracks, tracks.axes[row], [mean, low, high]))
    return ax


def name_of_longest(tracks: Tracks) -> str:
    return without_folders(f"track {tracks.names[longest(tracks)[0]]}", tracks)


def plot_velocity(path: "Path", axis: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """The hidden velocity of the longest track."""
    if path.velocity is None:
        raise InputError("A first-order equation has no velocity; plot 'path'.")
    tracks, row = path.tracks, row_of(path.velocity_axes, axis)
    mean, _, low, high = (part[row, _longest_readings(tracks)] for part in path.velocity)
    _draw_state(ax := default_axes(ax), tracks, np.array([mean, low, high]))
    ax.set_ylabel(label(of_logarithm(tracks, f"v{path.velocity_axes[row]}"), tracks, 1, -1))
    return ax


def plot_forecast(
    forecast: "Forecast", axis: str | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """A fan: the median, and the bands that hold half and most of the readings to come."""
    design, row, ax = forecast.design, row_of(forecast.design.axes, axis), default_axes(ax)
    shown = np.unique(np.linspace(0, len(forecast.t) - 1, _MOST_POINTS // 4).round().astype(int))
    levels = np.array([forecast.level, 0.5])
    shares = [0.5, *(0.5 - levels / 2), *(0.5 + levels / 2)]
    quantiles = np.quantile(forecast.paths[row][:, shown], shares, axis=0)
    median, *ends = as_measured(ax, design, design.axes[row], quantiles)
    times = on_clock(ax, design, forecast.t[shown])
    ax.plot(times, median, color=MODEL, marker="o" * (len(shown) == 1), label="median")
    for index, level in enumerate(levels):
        style: dict[str, Any] = {"alpha": BAND_ALPHA * (1 + index), "lw": 4 * (len(shown) == 1)}
        ax.fill_between(times, *ends[index::2], color=MODEL, label=f"{100 * level:g}%", **style)
    ax.legend(frameon=False)
    return ax


def _longest_readings(tracks: Tracks) -> slice:
    track = longest(tracks)[0]
    return slice(*tracks.starts[track : track + 2])


def _draw_state(ax: "Axes", tracks: Tracks, parts: Floats) -> None:
    own = _longest_readings(tracks)
    (times, mean), (_, low), (_, high) = (_outline(tracks, own, part) for part in parts)
    times = on_clock(ax, tracks, times)
    ax.plot(times, mean, color=MODEL, lw=0.9, label="smoothed")
    ax.fill_between(times, low, high, color=MODEL, alpha=1.5 * BAND_ALPHA, lw=0)
    ax.legend(frameon=False)


def _outline(tracks: Tracks, own: slice, values: Floats) -> tuple[Floats, Floats]:
    """A long curve as the least and the greatest value of each stretch, which looks the same.

    `own` are the readings of one track, at which the values stand.
    """
    shown = np.arange(min(len(values), _MOST_POINTS))
    if len(values) > _MOST_POINTS:
        firsts = np.linspace(0, len(values), _MOST_POINTS // 2, endpoint=False).astype(int)
        extremes = np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)
        shown, values = firsts.repeat(2), np.column_stack(extremes).ravel()
    if tracks.stamps is not None:
        return tracks.stamps[own][shown], values
    assert tracks.step is not None
    return np.asarray(shown * tracks.step), values
