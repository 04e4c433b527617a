"""A table's times."""

from typing import NamedTuple

import numpy as np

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
    clock = _stated(table, roles, options)
    if clock.stamps is None:
        return clock
    if options.clock == "rows":
        return clock._replace(unit=None, epoch=None, by_row=True)
    if clock.epoch is None or clock.unit != "day" or options.clock == "times":
        return clock
    days = np.unique(clock.stamps[np.isfinite(clock.stamps)]).astype(int)
    gaps = np.diff(days)
    if len(gaps) < 5 or (gaps % gaps.min() == 0).all() and gaps.min() > 1:
        return clock
    trading = np.is_busday(clock.epoch.astype("M8[D]") + days).all()
    if options.dt is not None and (trading or gaps.min() > 1):
        table.notes.append("The dates skip weekends or follow months, so each row is one step dt.")
        return clock._replace(unit=None, epoch=None, by_row=True)
    if trading:
        table.notes.append("Weekends count as time; --clock rows takes a step a trading day.")
    return clock


def _stated(table: Table, roles: Roles, options: Options) -> Clock:
    if roles.frame and roles.time and cells.text(table, roles.time[0]).head(100).is_null().all():
        roles.time = []
    if roles.frame and (not roles.time or options.dt is not None):
        roles.time = []
        return Clock(_floats(table, roles.frame[0])[0], "frame")
    if not roles.time:
        return Clock()
    index, key = roles.time[0], table.keys[roles.time[0]]
    packed = (
        "date" in key and cells.text(table, index).head(50).str.contains(r"^[12]\d{7}(\.0)?$").all()
    )
    if packed:
        table.columns[index] = cells.labels(table, index)
    if packed or roles.time[1:] or "%" in (options.dates or "") or dates.is_dated(table, index):
        instants = dates.instants(table, roles.time, options)
        stamps, unit, epoch = dates.elapsed(instants)
        if not roles.track and (even := dates.undo_clock_changes(stamps, instants)) is not None:
            table.notes.append(
                "The stamps are local times that repeat or skip where daylight saving changes; "
                "the rows are evenly spaced, and are read so."
            )
            stamps = even
        return Clock(stamps, unit, epoch)
    stamps, stated = _floats(table, index)
    # 'years b2k' and 'seconds since start' begin with their unit.
    first = (stated or key).split()[0] if stated or key else None
    own = {"ka": "kyr", "y": "year"}.get(first or "") or unit_name(first) or known_unit(stated)
    if own and own != "frame" and not has_dimension(own, "[time]"):
        own = None
    if key == "age" and (
        own != "day"
        and np.nanmax(stamps) > 150
        or own in ("kyr", "Ma", "Myr")
        or "b" in (stated or "").lower()
    ):
        table.notes.append("Age runs into the past, so time is minus the age.")
        stamps = -stamps
    frames = roles.frame[0] if roles.frame and cells.is_numeric(table, roles.frame[0]) else None
    uncalibrated = own in (None, "s") and frames is not None
    if uncalibrated and np.array_equal(
        stamps, cells.numbers(table, roles.frame[0])[0].to_numpy(), equal_nan=True
    ):
        table.notes.append(f"{table.label(index)} only counts frames; --dt gives the real step.")
        own = "frame"
    return Clock(stamps, own)


def _floats(table: Table, index: int) -> tuple[Floats, str | None]:
    values, unit = cells.numbers(table, index)
    return cells.copy_into(np.empty(len(values)), values), unit
