"""Files and data frames, as Tracks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any

import numpy as np

from perrin.arrays import Floats
from perrin.data import cells
from perrin.data.columns import is_measured
from perrin.data.combine import combine
from perrin.data.coordinates import is_sentinel
from perrin.data.extract import extract
from perrin.data.files import open_table
from perrin.data.frames import as_table
from perrin.data.options import Options
from perrin.data.paths import expand
from perrin.data.table import Columns, Table
from perrin.data.tracks import Tracks
from perrin.errors import InputError


def read(
    path: Any,
    *,
    position: Columns | None = None,
    time: Columns | None = None,
    track: Columns | None = None,
    dt: Any = None,
    scale: Any = None,
    **more: Any,
) -> Tracks:
    """Read a file, a pattern, '-' for standard input, a data frame, or a list of these.

    Columns are given by name or by number from 1, and are found by their usual names if left out.
    Whatever is left out or reinterpreted is listed in the result's `notes`.

    position: up to three columns.
    time: a column of times, frames or dates; or a date and a time of day.
    track: the columns that tell tracks apart, or 'none'.
    dt: the time between frames, such as 0.01 or '10 ms'. It replaces the step of the time column.
    scale: the size of one unit of position, such as '0.11 um'.
    errors: columns with each reading's standard deviation, or 'none'.
    by: columns that label each track, for `Tracks.labels`.
    period: unwrap positions that are stored modulo this.
    log: take the logarithm of the positions.
    clock: 'rows' takes a step a row, in the order of the times; 'times' follows them.
    dates: 'day-first', 'month-first', 'year-first' or a strftime pattern.
    zone: the time zone of local stamps.
    decimal: '.' or ','.
    missing: further marks of a missing value.
    layout: 'rows' or 'columns', for a track a row or a track a column.
    sheet: the sheet of a workbook, the array or group of HDF5 or .npz, or the member of a zip.
    encoding: the name of the text encoding.
    min_likelihood: leave out DeepLabCut's readings below this.
    set_aside: list a track that cannot be read in `source`, and go on without it.
    """
    options = _options(position=position, time=time, track=track, dt=dt, scale=scale, **more)
    sources = _sources(path)
    names = [each if isinstance(each, str) else f"table {i + 1}" for i, each in enumerate(sources)]
    parts = []
    for source in sources:
        with _naming(source):
            tracks = extract(_table(source, options), options)
        files = [source] if isinstance(source, str) and source != "-" else []
        parts.append(replace(tracks, source={**tracks.source, "files": files}))
    return parts[0] if len(parts) == 1 else combine(parts, names)


def read_columns(
    path: Any, columns: Columns | None = None, **more: Any
) -> tuple[dict[str, Floats], list[str]]:
    """The given columns of any table, or every measured one, by heading; and notes on its rows."""
    options = _options(**more)
    source, *others = _sources(path)
    if others:
        raise InputError(f"{len(others) + 1} files match, and columns come from one; name it.")
    with _naming(source):
        table = _table(source, options)
        every = range(len(table.columns))
        chosen = table.find(columns) or [i for i in every if is_measured(table, i)]
        if not chosen:
            raise InputError("No column holds numbers; give a table that has one.")
        table = replace(table.whole(chosen), missing=options.missing_marks)
        labels = [table.label(index) for index in chosen]
        found = {
            label if labels.count(label) == 1 else f"{label} (column {index + 1})": (
                cells.floats(table, index)[0]
            )
            for index, label in zip(chosen, labels, strict=True)
        }
        for label, values in found.items():
            if is_sentinel(lowest := np.fmin.reduce(values), values):
                table.notes.append(f"Took {lowest:g} under {label} as a missing value.")
                values[values == lowest] = np.nan
        return found, table.notes


def _options(**given: Any) -> Options:
    known = [field.name for field in fields(Options)]
    if unknown := [name for name in given if name not in known]:
        raise InputError(
            f"{unknown[0]!r} is no keyword for reading; use one of {', '.join(known)}."
        )
    return Options(**{name: value for name, value in given.items() if value is not None})


def _sources(path: Any) -> list[Any]:
    each = list(path) if isinstance(path, list | tuple | Iterator) else [path]
    if not each:
        raise InputError("No file was given; name at least one.")
    if all(is_path := [isinstance(one, str | os.PathLike) for one in each]):
        return expand(each)
    pairs = zip(each, is_path, strict=True)
    return [source for one, is_so in pairs for source in (expand([one]) if is_so else [one])]


def _table(source: Any, options: Options) -> Table:
    return open_table(source, options) if isinstance(source, str) else as_table(source)


@contextmanager
def _naming(source: Any) -> Iterator[None]:
    """Begin any refusal with the name of the file."""
    try:
        yield
    except InputError as error:
        name = (
            f"{'Standard input' if source == '-' else source}: " if isinstance(source, str) else ""
        )
        raise InputError(" ".join(f"{name}{error}".splitlines())) from error.__cause__
