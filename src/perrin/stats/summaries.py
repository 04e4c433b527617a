"""One series in a few numbers, and the differences between groups or across a date."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from perrin.arrays import Bools, Floats, Ints
from perrin.data.convert import as_tracks
from perrin.data.formats import CLOCK_NAMES
from perrin.data.table import split_heading
from perrin.data.tracks import Tracks
from perrin.data.units import factor, magnitude
from perrin.errors import InputError
from perrin.stats.correlation import correlation_time
from perrin.stats.moments import Estimate, mean_and_std
from perrin.stats.result import Result
from perrin.stats.samples import columns_of, has_label, one_axis


@dataclass(frozen=True, repr=False)
class Summary(Result):
    n: int
    mean: float
    mean_stderr: float
    mean_low: float
    mean_high: float
    level: float
    std: float
    std_stderr: float
    effective_n: float
    """How many independent readings would fix the mean as well."""
    correlation_time: float
    length_unit: str | None
    time_unit: str | None


@dataclass(frozen=True)
class Group:
    """A group's own figures, and its mean less that of the first group."""

    name: str
    n: int
    mean: float
    mean_stderr: float
    std: float
    std_stderr: float
    difference: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True, repr=False)
class GroupComparison(Result):
    groups: tuple[Group, ...]
    level: float


def summary(
    data: Any, *, dt: Any = None, t: Any = None, axis: str | None = None, level: float = 0.95
) -> Summary:
    """The mean and standard deviation, with standard errors that allow for autocorrelation."""
    tracks = one_axis(as_tracks(data, dt=dt, t=t), axis)
    values = tracks.positions[0]
    mean, std = mean_and_std(values, tracks.starts)
    time, units = correlation_time(tracks), (tracks.length_unit, tracks.time_unit)
    figures = mean.value, mean.stderr, *mean.interval(level), level, std.value, std.stderr
    effective_n = (std.value / mean.stderr) ** 2 if mean.stderr else np.inf
    return Summary(_count(values), *figures, effective_n, time, *units)


def compare_groups(
    data: Any, by: Any = None, *, axis: str | None = None, level: float = 0.95
) -> GroupComparison:
    """Each group against the first, by Welch's test with errors that allow for autocorrelation.

    `data` maps names to series; or it is one series, with `by` a label for each reading; or it is
    a table or Tracks, with `by` the name of a column or label. Labels are taken in sorted order,
    and readings without one are left out.
    """
    if isinstance(data, Mapping) and by is None:
        return _compare({name: _series(each, axis) for name, each in data.items()}, level)
    if isinstance(by, str) and not isinstance(data, Tracks):
        data = as_tracks(data, by=by)
    elif not isinstance(data, Tracks) and np.shape(by) == (len(data),):
        # As text, a NaN in a list would pass for a label.
        labels = np.asarray(by)
        by = np.asarray(by, object) if labels.dtype.kind == "U" and labels is not by else labels
        if axis or hasattr(data, "columns") or _is_indexed_by_time(data):
            # The labels go with the rows, which become readings in another order.
            data = as_tracks(data)
            by = by if data.rows is None else by[data.rows]
    values, starts = _series(data, axis)
    if isinstance(data, Tracks) and isinstance(by, str) and by in data.labels:
        by = np.repeat(data.labels[by], np.diff(starts))
    if (labels := np.asarray(by)).shape != values.shape:
        raise InputError("The groups are not given; pass by= a label for each reading.")
    is_labelled = has_label(labels)
    labels = labels.astype(str) if labels.dtype == object else labels
    names = np.unique(labels[is_labelled])
    return _compare({name: _part(values, starts, labels == name) for name in names}, level)


def before_after(
    data: Any,
    when: Any,
    *,
    dt: Any = None,
    t: Any = None,
    axis: str | None = None,
    zone: str | None = None,
    level: float = 0.95,
) -> GroupComparison:
    """The readings from a time, or a date in `zone`, onwards against those before it."""
    is_local = zone and t is None and dt is None and not isinstance(data, Tracks)
    tracks = one_axis(as_tracks(data, dt=dt, t=t, **({"zone": zone} if is_local else {})), axis)
    # A reading at that very time must not fall before it through rounding.
    after = tracks.times >= _on_clock(tracks, when, zone, _has_no_zone(t)) - 1e-6 * (
        tracks.step or 0
    )
    if min(after.sum(), (~after).sum()) < 2:
        side = "before" if after.mean() > 0.5 else "after"
        raise InputError(f"Too few readings lie {side} {when}; choose a time within the record.")
    values, starts = tracks.positions[0], tracks.starts
    sides = {"before": _part(values, starts, ~after), "after": _part(values, starts, after)}
    return _compare(sides, level)


def _has_no_zone(t: Any) -> bool:
    if np.iterable(t) and not isinstance(t, str):
        return _has_no_zone(next(iter(t)))
    return isinstance(t, date | np.datetime64) and getattr(t, "tzinfo", None) is None


def _on_clock(tracks: Tracks, when: Any, zone: str | None, is_wall_clock: bool) -> float:
    if tracks.epoch is None:
        if isinstance(when, date | np.datetime64) or re.search(r"\d-\w+-\d", str(when)):
            raise InputError(f"The data have no dates to set {when} against; give a time instead.")
        return magnitude(when, (0, 1, 0, 0), None, tracks.time_unit)
    import pandas as pd

    try:
        instant = pd.to_datetime(str(when), format="ISO8601")
    except ValueError:
        raise InputError(f"'{when}' is not a date; write it as in 2021-07-14.") from None
    try:
        if instant.tz is None:
            instant = instant.tz_localize(zone, True, "shift_forward")
        if zone and is_wall_clock:
            instant = instant.tz_convert(zone).tz_localize(None)
    except KeyError, ValueError:
        raise InputError(f"{zone!r} is no time zone; give one such as Europe/Berlin.") from None
    seconds = (instant.to_datetime64() - tracks.epoch) / np.timedelta64(1, "s")
    return float(seconds * factor("s", tracks.time_unit))


def _count(values: Floats) -> int:
    return int(np.count_nonzero(~np.isnan(values)))


def _is_indexed_by_time(data: Any) -> bool:
    """As a table would be read: by dates, durations, real numbers or frames, but not by rows."""
    index = getattr(data, "index", None)
    if (dtype := getattr(index, "dtype", None)) is None:
        return False
    return dtype.kind in "fmM" or split_heading(str(getattr(index, "name", "")))[0] in CLOCK_NAMES


def _series(data: Any, axis: str | None) -> tuple[Floats, Ints]:
    is_timed = isinstance(data, Tracks) or _is_indexed_by_time(data)
    if is_timed or axis or (values := columns_of(data, 2)).shape != (len(data),):
        tracks = one_axis(as_tracks(data), axis)
        return tracks.positions[0], tracks.starts
    return values, np.array([0, len(values)])


def _part(values: Floats, starts: Ints, chosen: Bools) -> tuple[Floats, Ints]:
    return values[chosen], np.searchsorted(np.flatnonzero(chosen), starts)


def _compare(parts: Mapping[Any, tuple[Floats, Ints]], level: float) -> GroupComparison:
    if len(parts) < 2:
        raise InputError("There is only one group; a comparison needs at least two.")
    groups, first = [], None
    for name, (values, starts) in parts.items():
        if (n := _count(values)) < 2:
            raise InputError(f"Group {name} has too few readings: {n}; each needs at least 2.")
        mean, std = mean_and_std(values, starts)
        test = _welch(first, mean, level) if first else (np.nan,) * 4
        groups.append(Group(str(name), n, mean.value, mean.stderr, std.value, std.stderr, *test))
        first = first or mean
    return GroupComparison(tuple(groups), level)


def _welch(a: Estimate, b: Estimate, level: float) -> tuple[float, float, float, float]:
    from scipy.special import stdtr

    difference, error = b.value - a.value, float(np.hypot(a.stderr, b.stderr))
    if not error:
        raise InputError("The groups are constant, so there is no scatter to judge them by.")
    dof = 1 / ((a.stderr / error) ** 4 / a.dof + (b.stderr / error) ** 4 / b.dof)
    p_value = float(2 * stdtr(dof, -abs(difference) / error))
    return difference, *Estimate(difference, error, dof).interval(level), p_value
