"""A table's chosen columns, as Tracks."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from perrin.arrays import Floats
from perrin.data import cells, coordinates
from perrin.data.assemble import AXES, Readings, assemble
from perrin.data.branches import split_branches
from perrin.data.columns import Roles, choose
from perrin.data.formats import GENERIC, LATITUDE, LONGITUDE, Format, recognise
from perrin.data.options import Options
from perrin.data.table import Table
from perrin.data.timing import read_clock
from perrin.data.tracks import Tracks, counted
from perrin.data.units import factor, has_dimension, known_unit, quantity
from perrin.data.wide import lengthen
from perrin.errors import InputError


def extract(table: Table, options: Options) -> Tracks:
    step, step_unit = (None, None) if options.dt is None else quantity(options.dt, "dt", "[time]")
    scale, scale_unit = quantity(1 if options.scale is None else options.scale, "scale")
    table, options = lengthen(replace(table, missing=options.missing_marks), options)
    form = recognise(table)
    roles = choose(table, form, options)
    if table.rest:
        guesses = [note for note in table.notes if note.startswith("Took")]
        table = replace(table.whole(roles.used), missing=table.missing)
        table.notes += [note for note in guesses if note not in table.notes]
    table, names = _tracked(table, roles)
    clock = read_clock(table, roles, options)
    positions, errors, unit = _lengths(table, roles, form)
    readings = Readings(positions, np.array([0, len(table.lines)]), np.zeros(1, np.int64))
    readings.stamps, readings.errors, readings.rows = clock.stamps, errors, table.lines
    readings.notes, readings.row_word = table.notes, table.row_word
    readings.axes = _axes(table, roles.position)
    source = _source(table, roles, form)
    _group(readings, names)
    readings.labels = {table.label(i): readings.labels[str(i)] for i in roles.by}
    table.columns.clear()
    coordinates.drop_sentinels(readings)
    if clock.stamps is None and table.row_word == "line":
        _check_untimed(readings)
    if form.divides and roles.track and clock.stamps is not None:
        split_branches(readings)
    if scale != 1 or scale_unit:
        if (
            scale_unit
            and unit
            and has_dimension(unit, "[length]")
            and (scale, scale_unit) != (1, unit)
        ):
            readings.notes.append(f"The positions were in {unit} already; scale multiplies them.")
        readings.positions *= scale
        readings.errors = None if readings.errors is None else readings.errors * scale
        unit = scale_unit
    if options.log:
        coordinates.take_logarithm(readings)
    tracks = assemble(
        readings,
        step,
        stamps_are="order" if clock.by_row else "frames" if clock.unit == "frame" else "times",
        length_unit=None if options.log else unit,
        logged=options.log,
        source=source,
    )
    # A bare dt that agrees with the times keeps their unit; any other is in a unit of its own.
    if step is None or (clock.unit != "frame" and not step_unit and not readings.retimed):
        tracks = replace(tracks, time_unit=clock.unit, epoch=clock.epoch)
    else:
        tracks = replace(tracks, time_unit=step_unit)
    if options.track is None and 3 * readings.repeats > max(tracks.n_points, 12):
        raise InputError(
            f"{readings.repeats:,} of {tracks.n_points:,} readings repeat a time in their track, as "
            "when tracks are mixed; name the columns that tell them apart with --track, or give "
            "--track none if they are repeated readings of one."
        )
    if options.period is not None:
        return coordinates.unwrap(tracks, options.period, scale)
    return (
        tracks
        if unit and unit not in ("deg", "rad")
        else coordinates.name_wraps(tracks, scale, table.row_word)
    )


def _tracked(table: Table, roles: Roles) -> tuple[Table, dict[str, pl.Series]]:
    """The rows that belong to a track, and the columns that tell which."""
    if roles.time or roles.frame or roles.track:
        used = [table.columns[index] for index in roles.used]
        if all(column.null_count() for column in used):
            table = table.where(
                np.any([column.is_not_null().to_numpy() for column in used], axis=0)
            )
    names = {str(index): cells.labels(table, index) for index in roles.by + roles.track}
    for index in roles.track:
        own = names[str(index)]
        # Several trackers number as -1 the spots that they could not link.
        unlinked = own.dtype.is_integer() and own.min() == -1 and not (own == 1).all()
        if own.null_count() or unlinked:
            stray = ((own == -1).fill_null(True) if unlinked else own.is_null()).to_numpy()
            if stray.all():
                raise InputError(
                    f"{table.label(index)} names no track; link the spots, or give --track."
                )
            place = table.place(int(np.argmax(stray)))
            table.notes.append(
                f"Left out {counted(stray.sum(), 'row')} with no track, from {place}."
            )
            table, names = (
                table.where(~stray),
                {key: each.filter(~stray) for key, each in names.items()},
            )
    if not len(table.lines):
        raise InputError("The data are empty: the chosen columns hold nothing; check them.")
    return table, names


def _group(readings: Readings, names: dict[str, pl.Series]) -> None:
    if not names:
        return
    keys = pl.DataFrame(
        {
            key: each.cast(pl.String).fill_null("") if each.null_count() else each
            for key, each in names.items()
        }
    )
    if keys.width > 1 or not keys.to_series().is_sorted():
        order = keys.select(pl.arg_sort_by(keys.columns, maintain_order=True)).to_series()
        readings.take(order.to_numpy())
        keys = keys[order]
    changes = pl.any_horizontal(pl.all().ne_missing(pl.all().shift())).arg_true()
    firsts = keys.select(changes).to_series()
    keys = keys[firsts]
    readings.starts = np.append(firsts.to_numpy().astype(np.int64), readings.starts[-1])
    readings.labels = {column.name: column.to_numpy() for column in keys}
    last = keys.to_series(-1)
    distinct = (
        last
        if last.is_unique().all()
        else keys.select(pl.concat_str(pl.all(), separator="/")).to_series()
    )
    readings.names = distinct.to_numpy()


def _lengths(table: Table, roles: Roles, form: Format) -> tuple[Floats, Floats | None, str | None]:
    """Positions and errors in one unit, and that unit."""
    columns = [cells.numbers(table, index) for index in roles.position + roles.errors]
    units = [known_unit(unit) for _, unit in columns]
    stated = [
        known_unit(each) for i in roles.unit for each in cells.text(table, i).drop_nulls().unique()
    ]
    if len(set(stated)) > 1:
        raise InputError(f"{table.label(roles.unit[0])} holds several units; keep the rows of one.")
    dims = len(roles.position)
    unit = next(filter(None, [*units[:dims], *stated]), None)
    if unit is None and all(table.keys[index] in AXES for index in roles.position):
        unit = form.length_unit
    values = np.empty((len(columns), len(table.lines)))
    for row, (column, _), own in zip(values, columns, units, strict=True):
        cells.copy_into(row, column)
        if own and unit and own != unit:
            row *= factor(own, unit)
    positions = values[:dims]
    errors = np.broadcast_to(values[dims:], positions.shape).copy() if roles.errors else None
    words = [f"{table.keys[i]} {table.headings[i].lower()}" for i in roles.position]
    east = [
        w.split(" ")[0] in LONGITUDE.split()
        or bool(
            re.search(r"longitude|(?<![a-z])lon(?![a-z])|deg\w*[ _]?e(ast)?\b(?<!degree)|°e\b", w)
        )
        for w in words
    ]
    north = [
        w.split(" ")[0] in LATITUDE.split()
        or bool(re.search(r"latitude|(?<![a-z])lat(?![a-z])|deg\w*[ _]?n(orth)?\b|°n\b", w))
        for w in words
    ]
    if not any(east + north) or (unit and has_dimension(unit, "[length]")):
        return positions, errors, unit
    if dims != 2 or sum(east) != 1 or sum(north) != 1:
        raise InputError(
            "Longitude and latitude are not lengths; give just the two as --position, to have them projected."
        )
    table.notes.append("Longitude and latitude are projected to metres east and north.")
    return (
        coordinates.project(positions[east.index(True)], positions[north.index(True)]),
        errors,
        "m",
    )


def _axes(table: Table, position: list[int]) -> tuple[str, ...]:
    """Two columns keep their letters if these are in order, so that x and z stay x and z."""
    letters = [table.keys[index].replace("position", "") for index in position]
    return tuple(letters) if letters in (["x", "z"], ["y", "z"]) else AXES


def _check_untimed(readings: Readings) -> None:
    """Without times, nothing else would show a sum in the last row or a blank line for a gap."""
    assert readings.rows is not None
    last, others = readings.positions[:, -1], readings.positions[:, :-1]
    if (
        others.shape[1] > 3
        and np.allclose(last, np.nansum(others, axis=1), rtol=1e-5, atol=0)
        and (np.abs(last) > 2 * np.fmax.reduce(np.abs(others), axis=1)).all()
    ):
        readings.notes.append(f"Left out line {readings.rows[-1]}, which is the sum of the others.")
        readings.keep(np.arange(len(readings.rows)) < len(readings.rows) - 1)
    if len(readings.names) == 1 and readings.rows[-1] - readings.rows[0] >= len(readings.rows):
        line = readings.rows[np.argmax(np.diff(readings.rows) > 1)] + 1
        readings.notes.append(f"Line {line} is blank and counts as no step; NaN marks a gap.")


def _source(table: Table, roles: Roles, form: Format) -> dict[str, Any]:
    chosen = {"position": roles.position, "time": roles.time or roles.frame, "track": roles.track}
    chosen |= {"errors": roles.errors, "by": roles.by}
    spare = [
        i
        for i, heading in enumerate(table.headings)
        if i not in roles.used
        and (heading or table.columns[i].null_count() < len(table.columns[i]))
    ]
    columns = {role: [*map(table.label, found)] for role, found in chosen.items() if found}
    kind = table.kind if form is GENERIC else form.name
    return {"format": kind, "columns": columns, "unused": [*map(table.label, spare)]}
