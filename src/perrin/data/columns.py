"""Which columns hold the positions, the times and the tracks."""

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import polars as pl

from perrin.arrays import Floats
from perrin.data import cells
from perrin.data.dates import is_dated
from perrin.data.formats import CALENDAR, LATITUDE, LONGITUDE, LOOSE_TRACKS, Format
from perrin.data.grid import find_grid
from perrin.data.options import Options
from perrin.data.table import Table, split_heading
from perrin.data.units import has_dimension, unit_name
from perrin.errors import InputError

_NO_POSITION = re.compile(
    r"^(index|id|no|nr|n|row|unnamed\d*|flag)$|err|uncertain|quality|^sd$|^std"
)


@dataclass
class Roles:
    """Indices of columns. A time may take several, such as a date and a time of day."""

    position: list[int]
    time: list[int]
    frame: list[int]
    track: list[int]
    errors: list[int]
    by: list[int]
    unit: list[int]

    @property
    def naming(self) -> list[int]:
        """The columns that serve only as labels."""
        numeric = self.position + self.errors + self.time + self.frame
        return [index for index in self.track + self.by if index not in numeric]

    @property
    def used(self) -> list[int]:
        return sorted({index for role in vars(self).values() for index in role})


def choose(table: Table, form: Format, options: Options) -> Roles:
    labels: Any = options.by if isinstance(options.by, list | tuple) else [options.by]
    # Without a column of that name, "file" stands for the file itself.
    labels = [label for label in labels if label != "file" or table.named("file")]
    given = options.position, options.track, options.errors, labels
    position, track, errors, by = map(table.find, given)
    time, frame = clocks(table, form, options, taken=position + track + errors + by)
    taken = {*position, *track, *errors, *by, *time, *frame}
    if options.track is None:
        loose = [i for key in LOOSE_TRACKS.split() for i in table.named(key) if table.repeats(i)]
        found = _only(table, table.named(form.track), "track") or loose
        track = [index for index in found if index not in taken][:1]
    free = [index for index in range(len(table.columns)) if index not in {*taken, *track}]
    axes = position or _named_axes(table, form, free)
    if not (time or frame or options.time is not None):
        # The x of a plot's x and y may be the time.
        plotted = len(axes) == 2 and not (position or track or options.dt)
        time = rising(table, [i for i in free if i not in axes[plotted:]], axes, track)
    free = [index for index in free if index not in time]
    position = [index for index in axes if index not in time] or _sole_candidate(table, free, time)
    if len(position) > 3 or len(set(position)) < len(position):
        raise InputError(
            f"{table.listing(position)} cannot be the axes; give up to 3 different columns, "
            "or --layout columns if each is a track."
        )
    if options.errors is None and all(table.keys[index] in ("x", "y", "z") for index in position):
        each = [table.named(form.errors.replace("#", table.keys[index])) for index in position]
        errors = [found[0] for found in each] if all(each) else []
    if len(errors) not in (0, 1, len(position)):
        raise InputError("The error columns do not match the axes; give one, or one for each axis.")
    unit = [index for index in table.named("unit units") if not cells.is_numeric(table, index)]
    return Roles(position, time, frame, track, errors, by, unit[:1])


def clocks(
    table: Table, form: Format, options: Options, taken: list[int]
) -> tuple[list[int], list[int]]:
    """The columns of time and of frame numbers, as far as names and dates tell."""
    if options.time is not None:
        given = table.find(options.time)
        counts = len(given) == 1 and table.keys[given[0]] in form.frame.split()
        counts = counts and not _states_time(table.headings[given[0]])
        return ([], given) if counts else (given, [])
    free = [index for index in range(min(len(table.columns), 100)) if index not in taken]
    dated = [index for index in free if is_dated(table, index)]
    frame = [i for i in table.named(form.frame) if i in free and i not in dated][:1]
    named = [i for i in table.named(form.time) if i in free and len(cells.text(table, i, 1))]
    # Imaris calls both its frames and its seconds Time.
    if frame and _states_time(table.headings[frame[0]]):
        named, frame = named or frame, []
    # Beside a date for each row, T is a temperature; beside the date of an experiment, a time.
    if named and named[0] not in dated and all(map(table.repeats, dated)):
        return named[:1], frame
    hours = [index for index in dated if cells.text(table, index, 50).str.contains(r"^\d+:").any()]
    days = [index for index in dated if index not in hours]
    if len(days) == len(hours) == 1:
        stamped = cells.text(table, days[0], 50).str.contains(r"[1-9]\d?:|:\d?[1-9]").any()
        return days + hours * (not stamped), frame
    calendar = [found[0] for found in takewhile(bool, map(table.named, CALENDAR))]
    dated = [index for index in named if index in dated][:1] or _only(table, dated, "time")
    # The date of an experiment is no clock, where frames are counted.
    if frame and all(map(table.repeats, dated)):
        return [], frame
    return dated or calendar, frame


def _states_time(heading: str) -> bool:
    unit = unit_name(split_heading(heading)[1])
    return unit is not None and has_dimension(unit, "[time]")


def rising(table: Table, candidates: list[int], axes: list[int], track: list[int]) -> list[int]:
    """The column that behaves as a clock: one that is even, or else the only one that rises."""
    # The index of a lone series may be its clock; that of a wider table only counts its rows.
    eligible = cells.is_numeric if len(table.columns) == 2 else is_measured
    candidates = [index for index in candidates[:20] if eligible(table, index)]
    if len({*candidates, *axes}) < 2:
        return []
    even, uneven = {}, []
    for index in candidates:
        values = _values(table, index, track)
        if index not in axes and _is_scrambled_clock(values):
            values = np.unique(values)
        forward = len(values) > 2 and values[-1] > values[0]
        values = values if forward else values[::-1]
        if len(values) < 3 or (values[1:] < values[:-1]).any():
            continue
        grid = find_grid(values, np.array([0, len(values)]), in_order=True, trust_rows=False)
        steps = np.diff(values if grid is None or grid.frames is None else grid.frames)
        # Whole numbers that mostly repeat are names or counts.
        if grid and (grid.frames is None or (steps == 1).mean() > (0.9 if index in axes else 0.3)):
            even[index] = values
        elif forward and (steps > 0).mean() > 0.9 and index not in axes:
            uneven.append(index)
    # Beside an even column of times, a count of rows or frames adds nothing.
    found = [i for i, values in even.items() if not (np.diff(values) == 1).all()] or [*even][:1]
    found = [index for index in found if even[index][0] == 0] or found
    if not found and (len({*candidates, *axes}) == 2 or not any(table.keys)):
        found = uneven
    return _only(table, found, "time")


def _is_scrambled_clock(values: Floats) -> bool:
    """Whether even times have been shuffled, or start again for each of several tracks."""
    steps = np.diff(np.unique(values))
    if len(steps) < 9 or not np.allclose(steps, steps[0], rtol=1e-6, atol=0):
        return False
    ticking = np.isclose(np.diff(values), steps[0], rtol=1e-6, atol=0).mean() > 0.8
    return bool(len(steps) == len(values) - 1 or ticking)


def _named_axes(table: Table, form: Format, free: list[int]) -> list[int]:
    for pattern in form.position.split():
        axes = [[i for i in table.named(pattern.replace("#", axis)) if i in free] for axis in "xyz"]
        found = [i for axis in axes for i in _only(table, axis, "position")]
        # A lone y or z among other measurements may be anything.
        if axes[0] or len(found) > 1:
            return found
    globe = table.named(LONGITUDE)[:1] + table.named(LATITUDE)[:1]
    single = [index for index in table.named(form.single) if index in free]
    return _only(table, single, "position") or (globe if len(globe) == 2 else [])


def _sole_candidate(table: Table, free: list[int], time: list[int]) -> list[int]:
    numeric = [index for index in free if is_measured(table, index)]
    aged = bool(time) and table.keys[time[0]] == "age"
    likely = [i for i in numeric if not _NO_POSITION.search(table.keys[i])]
    likely = [i for i in likely if not (aged and "depth" in table.keys[i])] or numeric
    if len(free) > 1:
        likely = [index for index in likely if not _is_idle(_values(table, index, []))]
    elif free and not likely:
        cells.numbers(table, free[0])
    if not likely:
        raise InputError(
            f"None of the columns ({table.listing(range(len(table.columns)))}) holds numbers that "
            "vary as positions do; name one with --position."
        )
    if len(likely) > (3 if table.kind == "array" else 1):
        raise InputError(
            f"Several columns could be the position ({table.listing(likely)}); name one, or up to "
            "3 axes, with --position, or give --layout columns if each is a track."
        )
    return likely


def _only(table: Table, found: list[int], role: str) -> list[int]:
    if len(found) > 1:
        numbers = " or ".join(str(index + 1) for index in found[:6])
        raise InputError(
            f"Several columns could be the {role} ({table.listing(found)}); "
            f"give --{role} {numbers}."
        )
    return found


def _values(table: Table, index: int, track: list[int]) -> Floats:
    """The start of a column, within its longest track."""
    values = cells.numbers(table, index)[0]
    for names in (table.columns[each] for each in track[:1]):
        values = values.filter(names.eq_missing(names.mode().sort(nulls_last=True)[0]))
    values = values.head(100_000).cast(pl.Float64)
    return values.filter(values.is_finite()).to_numpy()


def _is_idle(values: Floats) -> bool:
    """Whether a column is constant, or only counts."""
    steps = np.diff(values)
    return bool(np.allclose(steps, steps[:1], rtol=1e-9, atol=0))


def is_measured(table: Table, index: int) -> bool:
    """Whether it holds numbers, and is not the nameless count that pandas, R and ImageJ add."""
    nameless = index == 0 and table.keys[0] in ("", "unnamed0") and any(table.keys[1:])
    count = nameless and table.kind != "array" and cells.labels(table, 0).dtype.is_integer()
    return cells.is_numeric(table, index) and not count
