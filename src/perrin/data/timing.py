"""A table's times."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from perrin.arrays import Floats
from perrin.data import cells, dates
from perrin.data.columns import Roles
from perrin.data.options import Options
from perrin.data.table import Table
from perrin.data.units import has_dimension, known_unit, unit_name


class Clock(NamedTuple):
    stamps: Floats | None = None
    unit: str | None = None
    epoch: np.datetime64 | None = None
    by_row: bool = False
    """Whether the stamps only order the rows."""


def read_clock(table: Table, roles: Roles, options: Options) -> Clock:
    # Zero may mark a lost position, but it is also when clocks start.
    marks = zip(table.missing, cells.marked_numbers(table.missing), strict=True)
    table = replace(table, missing=[mark for mark, value in marks if value != 0])
    clock = _stated(table, roles, options)
    if clock.stamps is None:
        return clock
    if options.clock == "rows":
        return clock._replace(unit=None, epoch=None, by_row=True)
    if clock.epoch is None or clock.unit != "day" or options.clock == "times":
        return clock
    days = np.unique(clock.stamps[np.isfinite(clock.stamps)]).astype(int)
    gaps = np.diff(days)
    if len(gaps) < 5 or not gaps.all() or (gaps.min() > 1 and not (gaps % gaps.min()).any()):
        return clock
    trading = np.is_busday(clock.epoch.astype("M8[D]") + days).all()
    if options.dt is not None and (trading or gaps.min() > 1):
        table.notes.append("The dates skip weekends or follow months, so each row is one step dt.")
        return clock._replace(unit=None, epoch=None, by_row=True)
    if trading:
        table.notes.append("Weekends count as time; --clock rows takes a step a trading day.")
    return clock


def _stated(table: Table, roles: Roles, options: Options) -> Clock:
    if roles.frame and (not roles.time or options.dt is not None):
        roles.time = []
        return Clock(cells.floats(table, roles.frame[0])[0], "frame")
    if not roles.time:
        return Clock()
    index, key = roles.time[0], table.keys[roles.time[0]]
    packed = "date" in key and cells.text(table, index, 50).str.contains(r"^[12]\d{7}(\.0)?$").all()
    if packed:
        table.columns[index] = cells.labels(table, index)
    if packed or roles.time[1:] or "%" in (options.dates or "") or dates.is_dated(table, index):
        return _dated(table, roles, options)
    stamps, stated = cells.floats(table, index)
    # 'years b2k' and 'seconds since start' begin with their unit.
    word = (stated or key).partition(" ")[0]
    unit = {"ka": "kyr", "y": "year"}.get(word) or unit_name(word) or known_unit(stated)
    if unit and unit != "frame" and not has_dimension(unit, "[time]"):
        unit = None
    # The age of a layer, unlike that of a person or an embryo, counts back from today.
    past = re.search(r"(?i)b2k|b\.?p|\b[km](a|yr)|ago|before", stated or "")
    if key == "age" and (past or (unit in (None, "year") and (stamps > 150).any())):
        table.notes.append("Age runs into the past, so time is minus the age.")
        stamps = -stamps
    if ("date" in key or key == "datum") and not unit and ((stamps > 1e4) & (stamps < 8e4)).all():
        table.notes.append("The dates are a spreadsheet's serial numbers, which count days.")
        first = np.datetime64("1899-12-30") + np.timedelta64(round(stamps.min() * 86_400), "s")
        return Clock(stamps - stamps.min(), "day", first)
    if unit in (None, "s") and roles.frame and cells.is_numeric(table, roles.frame[0]):
        frames = cells.numbers(table, roles.frame[0])[0]
        if frames.eq(pl.Series(stamps)).all():
            table.notes.append(f"{table.label(index)} only counts frames; --dt gives the step.")
            unit = "frame"
    return Clock(stamps, unit)


def _dated(table: Table, roles: Roles, options: Options) -> Clock:
    instants = dates.instants(table, roles.time, options)
    clock = Clock(*dates.elapsed(instants))
    index = roles.time[0]
    if (
        ":" not in table.headings[index]
        and cells.text(table, index, 50).str.contains(r"^\d+:\d\d$").all()
    ):
        table.notes.append(
            "The times are taken as hours and minutes; if they are minutes and seconds, "
            "end their heading with (mm:ss)."
        )
    if roles.track or (even := dates.undo_clock_changes(instants)) is None:
        return clock
    table.notes.append(
        "The stamps are local times that repeat or skip where daylight saving changes; "
        "the rows are evenly spaced, and are read so."
    )
    return clock._replace(stamps=even)
