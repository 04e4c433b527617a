"""Which columns hold the positions, the times and the tracks."""

import re
from dataclasses import dataclass

import numpy as np

from perrin.arrays import Floats
from perrin.data import cells
from perrin.data.dates import is_dated
from perrin.data.formats import CALENDAR, LATITUDE, LONGITUDE, LOOSE_TRACKS, Format
from perrin.data.grid import find_grid
from perrin.data.options import Options
from perrin.data.table import Table, split_heading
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
    def used(self) -> list[int]:
        return sorted({index for role in vars(self).values() for index in role})


def choose(table: Table, form: Format, options: Options) -> Roles:
    position, by = table.find(options.position), table.find(options.by)
    track = table.find(options.track)
    time, frame = clocks(table, form, options, taken=position + track + by)
    taken = [*position, *by, *track, *time, *frame]
    if options.track is None:
        loose = [i for key in LOOSE_TRACKS.split() for i in table.named(key) if _repeats(table, i)]
        track = [
            i for i in _only(table, table.named(form.track), "track") or loose if i not in taken
        ][:1]
    errors = table.find(options.errors)
    free = [i for i in range(len(table.columns)) if i not in {*taken, *track, *errors}]
    named = position or _named_axes(table, form, free)
    if not (time or frame or track or options.time is not None or options.clock == "rows"):
        time = rising(
            table, [i for i in free if i not in named[len(named) == 2 and not position :]], named
        )
        named = [index for index in named if index not in time]
    position = named or _sole_candidate(table, [i for i in free if i not in time], time)
    if len(position) > 3 or len(set(position)) < len(position):
        raise InputError(
            f"{table.listing(position)} cannot be the axes; give up to 3 different columns, "
            "or --layout columns if each is a track."
        )
    if options.errors is None:
        each = [table.named(form.errors.replace("#", table.keys[index][:1])) for index in position]
        errors = (
            [found[0] for found in each]
            if all(each) and {table.keys[i] for i in position} <= set("xyz")
            else []
        )
    if len(errors) not in (0, 1, len(position)):
        raise InputError("The error columns do not match the axes; give one, or one for each axis.")
    unit = [i for i in table.named("unit units") if not cells.is_numeric(table, i)]
    return Roles(position, time, frame, track, errors, by, unit[:1])


def clocks(
    table: Table, form: Format, options: Options, taken: list[int]
) -> tuple[list[int], list[int]]:
    """The columns of time and of frame numbers, as far as names and dates tell."""
    if options.time is not None:
        given = table.find(options.time)
        counts = len(given) == 1 and table.keys[given[0]] in form.frame.split()
        return ([], given) if counts else (given, [])
    free = [index for index in range(min(len(table.columns), 100)) if index not in taken]
    frame = [i for i in table.named(form.frame) if i in free and not is_dated(table, i)][:1]
    named = [i for i in table.named(form.time) if i in free]
    dated = [index for index in free if is_dated(table, index)]
    if named and not set(named) & set(dated) and not (table.keys[named[0]] == "age" and dated):
        if form.time and table.keys[named[0]] == "time" and _is_packed_date(table):
            raise InputError("Both date and time are plain numbers; say which counts with --time.")
        # Of t (s) and t (frames), the first tells more.
        timed = [
            i for i in named if not (split_heading(table.headings[i])[1] or "").startswith("frame")
        ]
        return (timed or named)[:1], frame
    if len(dated) > 1:
        hours = [i for i in dated if cells.text(table, i).head(50).str.contains(r"^\d\d?:").any()]
        days = [index for index in dated if index not in hours]
        if len(days) == len(hours) == 1:
            stamped = cells.text(table, days[0]).head(50).str.contains(r"[1-9]\d?:|:\d?[1-9]").any()
            return days + hours * (not stamped), frame
        return named[:1] or _only(table, dated, "time"), frame
    parts = [table.named(key)[:1] for key in CALENDAR]
    calendar = [part[0] for part in parts[: [*parts, []].index([])]]
    return dated or ([] if frame else calendar), frame


def rising(table: Table, candidates: list[int], axes: list[int]) -> list[int]:
    """The column that behaves as a clock: one that is even, or else the only one that rises."""
    candidates = [
        i for i in candidates[:20] if cells.is_numeric(table, i) and not _is_row_number(table, i)
    ]
    if len(candidates) + len([i for i in axes if i not in candidates]) < 2:
        return []
    even, uneven = {}, []
    for index in candidates:
        values = _values(table, index)
        forward = len(values) > 2 and values[-1] > values[0]
        values = values if forward else values[::-1]
        if len(values) < 3 or not np.isfinite(values).all() or (np.diff(values) < 0).any():
            continue
        grid = find_grid(values, np.array([0, len(values)]), in_order=True, trust_rows=False)
        # Whole numbers that mostly repeat are names or counts.
        steps = np.diff(grid.frames if grid and grid.frames is not None else values)
        if grid and (grid.frames is None or (steps == 1).mean() > (0.9 if index in axes else 0.3)):
            even[index] = values
        elif forward and (steps > 0).mean() > 0.9 and index not in axes:
            uneven.append(index)
    # Beside an even column of times, a count of rows or frames adds nothing.
    timed = [i for i, values in even.items() if not (np.diff(values) == 1).all()] or [*even][:1]
    timed = [i for i in timed if even[i][0] == 0] or timed
    named = any(table.keys[i] for i in candidates)
    found = timed or (uneven if not named or len({*candidates, *axes}) == 2 else [])
    if found and table.keys[found[0]]:
        table.notes.append(f"Took {table.label(found[0])} as the time, since it rises steadily.")
    return _only(table, found, "time")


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
    numeric = [i for i in free if cells.is_numeric(table, i) and not _is_row_number(table, i)]
    aged = bool(time) and table.keys[time[0]] == "age"
    likely = [i for i in numeric if not _NO_POSITION.search(table.keys[i])]
    likely = [i for i in likely if not (aged and "depth" in table.keys[i])] or numeric
    if len(likely) > 1:
        likely = [i for i in likely if not _is_idle(_values(table, i))] or likely[:1]
    if not likely:
        for index in free[:1] if len(free) == 1 else []:
            cells.numbers(table, index)
        raise InputError(
            f"None of the columns ({table.listing(range(len(table.columns)))}) holds numbers that "
            "could be positions; name one with --position."
        )
    if table.kind == "array" and len(likely) <= 3:
        return likely
    if len(likely) > 1:
        raise InputError(
            f"Several columns could be the position ({table.listing(likely)}); name one, or up to "
            "3 axes, with --position, or give --layout columns if each is a track."
        )
    return likely


def _only(table: Table, found: list[int], role: str) -> list[int]:
    if len(found) > 1:
        numbers = " or ".join(str(index + 1) for index in found[:6])
        raise InputError(
            f"Several columns could be the {role} ({table.listing(found)}); give --{role} {numbers}."
        )
    return found


def _values(table: Table, index: int) -> Floats:
    values = cells.numbers(table, index)[0].head(100_000).fill_nan(None).drop_nulls()
    return values.to_numpy()


def _is_idle(values: Floats) -> bool:
    """Whether a column is constant, or only counts the rows."""
    steps = np.diff(values)
    return bool((steps == 0).all() or (steps == 1).all())


def _is_row_number(table: Table, index: int) -> bool:
    """Whether this is the nameless first column that pandas, R and ImageJ add."""
    nameless = index == 0 and table.keys[0] in ("", "unnamed0") and any(table.keys[1:])
    return nameless and table.kind != "array" and cells.labels(table, 0).dtype.is_integer()


def _is_packed_date(table: Table) -> bool:
    return any(
        cells.text(table, i).head(5).str.contains(r"^\d{8}$").all() for i in table.named("date")
    )


def _repeats(table: Table, index: int) -> bool:
    names = table.columns[index].head(100_000)
    return 2 * names.n_unique() <= len(names) or (
        table.rest is not None and table.keys[index] != "id"
    )
