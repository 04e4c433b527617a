"""A table's chosen columns, as Tracks."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from perrin.data import cells, coordinates
from perrin.data.assemble import AXES, Readings, assemble
from perrin.data.branches import split_branches
from perrin.data.columns import Roles, choose
from perrin.data.dates import in_days_if_slow
from perrin.data.formats import GENERIC, Format, recognise
from perrin.data.grouping import Groups, group
from perrin.data.options import Options
from perrin.data.table import Table
from perrin.data.timing import read_clock
from perrin.data.tracks import Tracks, counted
from perrin.data.units import factor, has_dimension, known_unit, quantity, time_step
from perrin.data.unnamed_tracks import (
    check_unmixed,
    find_track,
    label_columns,
    with_blocks,
    with_recordings,
)
from perrin.data.wide import lengthen
from perrin.errors import InputError


def extract(table: Table, options: Options) -> Tracks:
    step, step_unit = (None, None) if options.dt is None else time_step(options.dt)
    scale, scale_unit = quantity(1 if options.scale is None else options.scale, "scale")
    table, options = lengthen(replace(table, missing=options.missing_marks), options)
    form = recognise(table)
    roles = choose(table, form, options)
    spare = _unused(table, roles)
    labels = label_columns(table, roles) if options.track is None else []
    table = replace(table, conditions=roles.by).whole(roles.used + labels, roles.naming + labels)
    table = replace(table, missing=options.missing_marks, conditions=roles.by)
    if options.track is None:
        table = _settle_tracks(table, roles, labels, options)
    unused = [table.label(index) for index in spare if index not in roles.track]
    table, names = _tracked(table, roles)
    clock = read_clock(table, roles, options)
    groups = group(names, len(table.lines))
    readings, unit = _readings(table, roles, form, groups, (scale, scale_unit))
    table.columns.clear()
    readings.stamps = None if clock.stamps is None else _placed(clock.stamps, groups)
    readings.labels = {table.label(index): groups.labels[str(index)] for index in roles.by}
    coordinates.drop_sentinels(readings)
    if clock.stamps is None and table.row_word == "line":
        _check_untimed(readings)
    if form.divides and roles.track and clock.stamps is not None:
        split_branches(readings)
    if scale != 1 or scale_unit:
        if scale != 1 and scale_unit and unit and has_dimension(unit, "[length]"):
            readings.notes.append(f"The positions were in {unit} already; scale multiplies them.")
        readings.positions *= scale
        readings.errors = None if readings.errors is None else readings.errors * scale
        unit = scale_unit
    if options.log:
        coordinates.take_logarithm(readings)
    chosen = {"position": roles.position, "time": roles.time or roles.frame, "track": roles.track}
    chosen |= {"errors": roles.errors, "by": roles.by}
    columns = {role: [*map(table.label, found)] for role, found in chosen.items() if found}
    kind = table.kind if form is GENERIC else form.name
    tracks = assemble(
        readings,
        step,
        stamps_are="order" if clock.by_row else "frames" if clock.unit == "frame" else "times",
        length_unit=None if options.log else unit,
        time_unit=step_unit,
        sets_aside=options.set_aside,
        logged=options.log,
        source={"format": kind, "columns": columns, "unused": unused}
        | ({"logged_unit": unit} if options.log and unit else {}),
    )
    # A bare dt that agrees with the times keeps their unit; any other is in a unit of its own.
    if step is None or not (clock.unit == "frame" or step_unit or readings.retimed):
        tracks = replace(tracks, time_unit=clock.unit, epoch=clock.epoch)
        tracks = in_days_if_slow(tracks) if step is None else tracks
    if options.track is None:
        check_unmixed(tracks, readings.repeats)
    if options.period is not None:
        return coordinates.unwrap(tracks, options.period, scale)
    angular = unit in (None, "deg", "rad")
    return coordinates.name_wraps(tracks, scale, table.row_word) if angular else tracks


def _settle_tracks(table: Table, roles: Roles, labels: list[int], options: Options) -> Table:
    """Complete `roles.track` from what the whole table shows."""
    if roles.track:
        roles.track = with_recordings(table, roles.track, labels)
        return table
    if blocked := with_blocks(table):
        table, labels = blocked, [*labels, len(table.columns)]
    if labels := [index for index in labels if table.columns[index].n_unique() > 1]:
        stamps = read_clock(replace(table, notes=[]), replace(roles), options).stamps
        roles.track = find_track(table, roles, labels, stamps)
    return table


def _tracked(table: Table, roles: Roles) -> tuple[Table, dict[str, pl.Series]]:
    """The rows that belong to a track, and the columns that tell which."""
    used = [table.columns[index] for index in roles.used]
    if (roles.time or roles.frame or roles.track) and all(each.null_count() for each in used):
        table = table.where(np.any([each.is_not_null().to_numpy() for each in used], axis=0))
    for index in roles.track:
        names = table.columns[index] = _names(table, index)
        # People write a name once, beside the first of its rows.
        if names.has_nulls() and names[0] is not None and names.drop_nulls().is_unique().all():
            names = table.columns[index] = names.forward_fill()
        # Several trackers number as -1 the spots that they could not link.
        if names.dtype.is_integer() and names.min() == -1:
            names = names.replace(-1, None)
        if count := names.null_count():
            stray = names.is_null().to_numpy()
            place = table.place(int(np.argmax(stray)))
            table.notes.append(f"Left out {counted(count, 'row')} with no track, from {place}.")
            table = table.where(~stray)
    if not len(table.lines):
        raise InputError("No row belongs to a track; link the spots, or check --track.")
    names_by = {str(index): _names(table, index) for index in roles.by}
    filled = {k: v.cast(str).fill_null("") if v.null_count() else v for k, v in names_by.items()}
    return table, filled | {str(index): table.columns[index] for index in roles.track}


def _names(table: Table, index: int) -> pl.Series:
    """A column's labels, with a note on any two that may be one name typed twice."""
    names = cells.labels(table, index)
    if isinstance(dtype := names.dtype, pl.Enum):
        spelled = dtype.categories
        is_ascii = spelled.str.len_bytes().sum() == spelled.str.len_chars().sum()
        plain = spelled if is_ascii else spelled.str.normalize("NFKC")
        plain = plain.str.to_lowercase().str.strip_chars_end(".")
        if plain.n_unique() < len(plain):
            one, other, *_ = spelled.filter(plain == plain.filter(plain.is_duplicated())[0])
            table.notes.append(
                f"{one!r} and {other!r} under {table.label(index)} are kept apart; "
                "spell them alike if they are one."
            )
    return names


def _readings(
    table: Table, roles: Roles, form: Format, groups: Groups, scale: tuple[float, str | None]
) -> tuple[Readings, str | None]:
    """Positions and errors in one unit, and that unit."""
    columns = [cells.numbers(table, index) for index in roles.position + roles.errors]
    units, dims = [known_unit(unit) for _, unit in columns], len(roles.position)
    stated = {
        known_unit(each) for i in roles.unit for each in cells.text(table, i).unique() if each
    }
    if len(stated) > 1:
        raise InputError(f"{table.label(roles.unit[0])} holds several units; keep the rows of one.")
    letters = tuple(table.keys[index].removeprefix("position") for index in roles.position)
    usual = form.length_unit if set(letters) <= set(AXES) else None
    unit = next(filter(None, [*units[:dims], *stated]), usual)
    headings = [table.headings[index] for index in roles.position]
    bearings = [coordinates.bearing(heading) for heading in headings]
    globe = any(bearings) and not (unit and has_dimension(unit, "[length]"))
    values = np.empty((len(columns), len(table.lines)))
    # Errors with a unit of their own are as they would be before the scale is applied.
    size, common = (1, "m") if globe else (1, unit) if unit else scale
    if not common and any(units[dims:]):
        raise InputError(
            f"The errors under {table.listing(roles.errors)} have a unit and the positions none; "
            "state it in both headings, or give --scale one."
        )
    for k, ((column, _), own) in enumerate(zip(columns, units, strict=True)):
        cells.copy_into(values[k], column, groups.places)
        if own and own != unit and (k >= dims or not globe):
            values[k] *= factor(own, common) / size
    readings = Readings(
        values[:dims], groups.starts, groups.names, rows=_placed(table.lines, groups)
    )
    readings.notes, readings.row_word = table.notes, table.row_word
    readings.axes = letters if letters in (("x", "z"), ("y", "z")) else AXES
    if roles.errors:
        readings.errors = np.broadcast_to(values[dims:], values[:dims].shape).copy()
    if globe:
        coordinates.project(readings, bearings)
    return readings, "m" if globe else unit


def _placed(values: NDArray[Any], groups: Groups) -> NDArray[Any]:
    if groups.places is None:
        return values
    return cells.copy_into(np.empty_like(values), pl.Series(values), groups.places)


def _check_untimed(readings: Readings) -> None:
    """Without times, nothing else would show a sum in the last row or a blank line for a gap."""
    assert readings.rows is not None
    last, others = readings.positions[:, -1], readings.positions[:, :-1]
    summed = others.shape[1] > 3 and np.allclose(last, np.nansum(others, 1), rtol=1e-5, atol=0)
    if summed and (np.abs(last) > 2 * np.fmax.reduce(np.abs(others), axis=1)).all():
        readings.notes.append(f"Left out line {readings.rows[-1]}, which is the sum of the others.")
        readings.keep(np.arange(len(readings.rows)) < len(readings.rows) - 1)
    if len(readings.names) == 1 and readings.rows[-1] - readings.rows[0] >= len(readings.rows):
        line = readings.rows[np.argmax(np.diff(readings.rows) > 1)] + 1
        readings.notes.append(f"Line {line} holds no reading and is no step; NaN marks a gap.")


def _unused(table: Table, roles: Roles) -> list[int]:
    spare = sorted(set(range(len(table.columns))) - set(roles.used))
    return [i for i in spare if table.headings[i] or len(cells.text(table, i, 1))]
