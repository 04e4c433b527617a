"""Dates and clock times, as time elapsed."""

import re
from typing import Any

import numpy as np
import polars as pl

from perrin.arrays import Floats
from perrin.data import cells
from perrin.data.formats import CALENDAR
from perrin.data.frames import as_table
from perrin.data.grid import gaps_within
from perrin.data.options import Options
from perrin.data.table import Table
from perrin.data.tracks import Tracks
from perrin.data.units import in_units
from perrin.errors import InputError

_ORDERS = {"day-first": "%d %m #", "month-first": "%m %d #", "year-first": "# %m %d"}
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*"
_DATE = rf"\d{{1,4}}[-/.]\d\d?[-/.]\d|^\d{{4}}[-/]\d\d$|^\d{{8}}T\d|{_MONTH}[-/., ]+\d"
_QUARTER = r"^(\d{4})[- ]?Q([1-4])$"
_WHOLE_DAYS = r"^(\d+) days?,? "
_CLOCK = (
    r"(?i)\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?))?"
)
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p")
_FILLER = r"(?i)\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|uhr\b|\bat\b|\bh$"


def is_dated(table: Table, index: int) -> bool:
    column = table.columns[index]
    if column.dtype != pl.String:
        return column.dtype.is_temporal()
    sample = cells.text(table, index, 50)
    dated = sample.str.contains(
        rf"^(?:[A-Za-z]{{3,9}},? )?(?:\d\d?\w{{0,2}}[-/. ]*)?(?:{_DATE})|^{_CLOCK}$"
        rf"|{_QUARTER}|{_WHOLE_DAYS}\d"
    )
    grouped = sample.str.contains(r"^\d{1,3}(\.\d{3})+(,\d*)?$")
    return 2 * (dated & ~grouped).sum() > len(sample)


def instants(table: Table, columns: list[int], options: Options) -> pl.Series:
    """Instants or durations from one column, from a date and a time, or from year, month, day."""
    index = columns[0]
    column = table.columns[index]
    if table.keys[index] == CALENDAR[0] and len(columns) > 1:
        parts = [pl.lit(cells.labels(table, each)) for each in columns]
        rest = map(pl.lit, [1, 0, 0, 0][len(parts) - 2 :])
        text = pl.select(pl.concat_str(*parts, *rest, separator=" ")).to_series()
        found = _first_fit(text, [f"%Y {month} %d %H %M %S" for month in ("%m", "%B")])
    elif column.dtype in (pl.Datetime, pl.Date, pl.Duration) and len(columns) == 1:
        text = found = column.cast(pl.Datetime) if column.dtype == pl.Date else column
    else:
        text = cells.text(table, index)
        for other in columns[1:]:
            text = text.str.replace(r" 00:00:00(\.0+)?$", "") + " " + cells.text(table, other)
        if re.search(r"(?i)(?<![\w:])m(m|in)?:s", table.headings[index]):
            text = "00:" + text
        found = _parse(text, options.dates)
    if (unread := found.is_null() & text.is_not_null()).any():
        table.refuse(index, unread, "is not a date like the rest; correct it, or give --dates")
    if options.zone and found.dtype == pl.Datetime and found.dtype.time_zone is None:  # type: ignore[attr-defined]
        found = _localise(found, options.zone)
        if (unread := found.is_null() & text.is_not_null()).any():
            table.refuse(index, unread, f"does not exist in {options.zone}; check --zone")
    return found


def from_arrays(pieces: Any) -> pl.Series:
    """The dates of every track, end to end."""
    columns = []
    for piece in pieces:
        table = as_table({"t": piece.to_series() if hasattr(piece, "to_series") else piece})
        columns.append(instants(table, [0], Options()))
    return pl.concat([column.cast(columns[0].dtype) for column in columns])


def elapsed(times: pl.Series) -> tuple[Floats, str, np.datetime64 | None]:
    """Days since the first instant if all are whole days apart, and otherwise seconds."""
    tick = times.dtype.time_unit  # type: ignore[attr-defined]
    ticks, epoch = times.to_physical(), None
    if times.dtype == pl.Datetime and (first := ticks.min()) is not None:
        ticks, epoch = ticks - first, np.datetime64(int(first), tick)  # type: ignore[arg-type]
    second = {"ms": 10**3, "us": 10**6, "ns": 10**9}[tick]
    daily = (ticks % (86_400 * second) == 0).all()
    return ticks.to_numpy() / (second * (86_400 if daily else 1)), "day" if daily else "s", epoch


def in_days_if_slow(tracks: Tracks) -> Tracks:
    """Dated readings an hour or more apart are timed in days, so that rates are legible."""
    if tracks.epoch is None or tracks.time_unit != "s":
        return tracks
    gaps = gaps_within(tracks.times, tracks.starts)
    # An hourly logger may be a few seconds early.
    slow = np.median(gaps[gaps > 0]) > 3500
    return in_units(tracks, tracks.length_unit, "day") if slow else tracks


def undo_clock_changes(times: pl.Series) -> Floats | None:
    """Even stamps, if these are even but for the hours that daylight saving moves."""
    stamps, unit, _ = elapsed(times)
    gaps = np.diff(stamps)
    if times.dtype != pl.Datetime(times.dtype.time_unit) or unit != "s" or len(gaps) < 3:  # type: ignore[attr-defined]
        return None
    step = np.median(gaps)
    if not 0 < abs(step) <= 3600 or not (gaps * step <= 0).any():
        return None
    odd = np.flatnonzero(gaps != step)
    when = times.gather(odd)
    seasonal = (when.dt.weekday() >= 6) & when.dt.month().is_in([3, 4, 9, 10, 11])
    nightly = (when.dt.hour() + 1) % 24 <= 4
    even: Floats = stamps[0] + step * np.arange(len(stamps))
    moved = np.isin(stamps - even, [-7200, -3600, 0, 3600, 7200]).all()
    return even if moved and (seasonal & nightly).all() else None


def _parse(text: pl.Series, order: str | None) -> pl.Series:
    if order and order not in _ORDERS:
        try:
            return text.str.to_datetime(order, strict=False)
        except pl.exceptions.PolarsError:
            raise InputError(
                f"dates is {order!r}; give {', '.join(_ORDERS)} or a pattern such as %d%m%Y."
            ) from None
    if text.str.contains(_QUARTER).any():
        text = text.str.replace(_QUARTER, "$1 Q$2")
        text = text.str.replace_many({"Q1": "01", "Q2": "04", "Q3": "07", "Q4": "10"})
    if (days := text.str.extract(_WHOLE_DAYS).cast(pl.Int64, strict=False)).is_not_null().any():
        hours = _times_of_day(text.str.replace(_WHOLE_DAYS, ""), wraps=False)
        return hours + pl.select(pl.duration(days=pl.lit(days.fill_null(0)))).to_series()
    clock = text.str.extract(_CLOCK, 0).str.to_uppercase().str.replace_all(" ", "")
    day = text.str.replace(f"T?(?:{_CLOCK})", " ").str.replace_all(_FILLER, " ")
    day = day.str.replace(r"(\d)(?:st|nd|rd|th)", "$1").str.replace("(?i)sept\\b", "Sep")
    dotted = day.str.contains(r"^\d\d?\.\d\d?\.").all()
    dashed = day.str.contains(r"^\d\d-\d\d-\d\d\b").all()
    day = day.str.replace_all(r"[-/.,\s]+", " ").str.strip_chars()
    if (day == "").all():
        return _times_of_day(clock, wraps=True)
    dates = _days(day, order or ("day-first" if dotted else None), dashed)
    clock = clock.str.replace(",", ".").str.replace("UTC|GMT", "Z")
    # A daily series that carries its exchange's offset is still a day apart.
    if clock.str.contains(r"^00:00(:00(\.0+)?)?([-+Z]|$)").all():
        return dates.cast(pl.Datetime)
    offset = "%#z" if clock.str.contains("[-+Z]").any() else ""
    joined = dates.cast(pl.String) + " " + clock.fill_null("00:00")
    return _first_fit(joined, [f"%F {form}{offset}" for form in _CLOCKS])


def _first_fit(text: pl.Series, forms: list[str]) -> pl.Series:
    fine = text.str.contains(r"\.\d{7}").any()
    found = text.str.to_datetime(forms[0], strict=False, time_unit="ns" if fine else "us")
    if found.null_count() > text.null_count() and forms[1:]:
        return found.zip_with(found.is_not_null(), _first_fit(text, forms[1:]))
    return found


def _days(day: pl.Series, order: str | None, dashed: bool) -> pl.Series:
    """The one reading of the dates that leaves fewest unread."""
    short = not day.str.contains(r"\d{4}").any()
    orders = [order] if order else [*_ORDERS][: 3 if dashed else 2]
    forms = [*map(_ORDERS.__getitem__, orders), "%d %B #", "%B %d #", "%B #"]
    # The library would take 24 for the year 24, so the year's four digits are looked for here.
    year = "." if short else r"\d{4}$"
    if day.drop_nulls().head(1).str.contains(r"^\d{4}").all():
        forms, year = ["# %m %d", "# %B %d", "# %m", "#%m%d"], r"^\d{4}"
    day = day.set(~day.str.contains(year).fill_null(True), "?")
    forms = [form.replace("#", "%y" if short else "%Y") for form in forms]
    readings = [day.str.to_date(form, strict=False) for form in forms]
    best, other, *_ = sorted(readings, key=pl.Series.null_count)
    if best.null_count() == other.null_count() == day.null_count() and (best != other).any():
        example = day.filter(best != other)[0].replace(" ", "/")
        raise InputError(
            f"Every date, such as {example}, could be read in more than one order; "
            f"give --dates {' or '.join(orders)}."
        )
    # Two digits of a year stand for 1950 to 2049, as in spreadsheets.
    return best.dt.offset_by("-100y").zip_with(best.dt.year() >= 2050, best) if short else best


def _times_of_day(clock: pl.Series, *, wraps: bool) -> pl.Series:
    clock = clock.str.replace(",", ".").str.replace(r"^(\d+:\d\d\.)", "00:$1")
    times = _first_fit("1970-01-01 " + clock, [f"%F {form}" for form in _CLOCKS])
    since = times.to_physical().to_numpy().astype(float)
    day = 86_400 * (10**9 if times.dtype.time_unit == "ns" else 10**6)  # type: ignore[attr-defined]
    known = ~np.isnan(since)
    if wraps and known.any():
        # The clock starts again at midnight. A next track, or a stray row, may go back across it.
        steps = np.diff(since[known], prepend=since[known][0]) / day
        way = np.sign(np.sign(steps).sum()) or 1
        since[known] += way * day * np.cumsum(1 * (way * steps < -0.5) - (way * steps > 0.75))
    return pl.Series(since).cast(pl.Int64, strict=False).cast(pl.Duration(times.dtype.time_unit))  # type: ignore[attr-defined]


def _localise(times: pl.Series, zone: str) -> pl.Series:
    """Of two equal stamps in the hour that repeats, the one that was written first is earlier."""
    newest_first = 2 * (times.to_physical().diff() < 0).sum() > len(times)
    earlier = times.is_last_distinct() if newest_first else times.is_first_distinct()
    which = earlier.replace_strict({True: "earliest", False: "latest"})
    try:
        return times.dt.replace_time_zone(zone, ambiguous=which, non_existent="null")
    except pl.exceptions.PolarsError:
        raise InputError(f"{zone!r} is no time zone; give one such as Europe/Berlin.") from None
