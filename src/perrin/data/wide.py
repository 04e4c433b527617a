"""Tables with a track a column or a track a row, as tables with a row a reading."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl

from perrin.arrays import Bools, Floats
from perrin.data import cells
from perrin.data.columns import clocks, rising
from perrin.data.formats import CLOCK_NAMES, GENERIC
from perrin.data.grid import find_grid
from perrin.data.options import Options
from perrin.data.table import Table, split_heading
from perrin.data.units import quantity
from perrin.errors import InputError

# For each track's name, the column of each of its axes.
type Groups = dict[str, dict[str, int]]

_TRACK_WORDS = r"(?:track|traj|trajectory|cell|particle|bead|run|trial|series|path|walker)\d+"
_ROW_NAMES = ("", "id", *GENERIC.track.split())
_DOUBTFUL = 0.6


def lengthen(table: Table, options: Options) -> tuple[Table, Options]:
    """The table in long form, and the options that still apply to it."""
    if any(row[:1] == ["coords"] for row in table.header):
        return _body_parts(table.whole(), options), options
    if not options.layout and (options.position or options.track or not _looks_wide(table)):
        return table, options
    table = table.whole()
    time, frame = clocks(table, GENERIC, options, taken=[])
    clock = time or frame
    # Labels come first. Further along, a column that is not numbers is a fault to be named.
    free = [index for index in range(len(table.columns)) if index not in clock]
    free = [index for index in free if index > 20 or cells.is_numeric(table, index)]
    if any(table.keys) and free[:1] == [0] and table.keys[0] in _ROW_NAMES:
        free = free[1:]
    free = table.find(options.position) or free
    if not free:
        raise InputError("No column holds numbers that could be tracks; check --layout.")
    lettered = any(key and not key.isdecimal() for key in (table.keys[i] for i in free))
    layout = options.layout or ("columns" if clock or lettered else _direction(table, free))
    if layout is None:
        return table, options
    if layout == "rows":
        # To skip a column in the middle would close up the time that it stands for.
        filled = [
            i for i in range(free[-1], min(len(table.columns), 21)) if len(cells.text(table, i, 1))
        ]
        span = [i for i in range(free[0], max(free + filled) + 1) if i not in clock]
        long = _from_rows(table, free if options.position else span)
    else:
        clock = clock or rising(table, free[:1], free[1:], [])
        long = _stack(table, _groups(table, [i for i in free if i not in clock]), clock)
    long.notes.append(f"Read a track a {layout[:-1]}.")
    return long, replace(options, position=None, time=None, track=None)


def _looks_wide(table: Table) -> bool:
    keys = [key for key in table.keys if key not in CLOCK_NAMES]
    if all(key.isdecimal() or not key for key in keys[1:]):
        return len(keys) > 3
    keys = keys[keys[0] in _ROW_NAMES :]
    stems = {re.sub(r"\d+", "#", key) for key in keys}
    if all(re.fullmatch(_TRACK_WORDS, key) for key in keys):
        return len(keys) > 1
    paired = all(re.fullmatch(r"[xyz]#|\w*#[xyz]", stem) for stem in stems)
    return len(keys) > 3 and (paired or (len(stems) == 1 and "#" in min(stems)))


def _grid(table: Table, columns: list[int]) -> Floats:
    """(columns, rows). Stacked first, since a thousand short columns are slow to parse in turn."""
    parts = [table.columns[index] for index in columns]
    if len(dtypes := {part.dtype for part in parts}) > 1:
        parts = [part.cast(pl.String if pl.String in dtypes else pl.Float64) for part in parts]
    stacked = pl.concat(parts, rechunk=True)
    long = replace(
        table, columns=[stacked], headings=["the grid"], lines=np.tile(table.lines, len(columns))
    )
    return cells.floats(long, 0)[0].reshape(len(columns), -1)


def _direction(table: Table, columns: list[int]) -> str | None:
    """Time runs the way that padding trails, or else the way that values change least."""
    grid = _grid(table, columns)
    present = np.isfinite(grid)
    trailing = [(np.diff(present.astype(int), axis=axis) <= 0).all() for axis in (0, 1)]
    grid = np.where(present, grid, np.nan)
    across, down = (np.abs(np.diff(grid, axis=axis)) for axis in (0, 1))
    if not (np.isfinite(across).any() and np.isfinite(down).any()):
        return "rows" if len(table.lines) == 1 else None
    if trailing[0] != trailing[1] and len(columns) > 20:
        return "rows" if trailing[0] else "columns"
    # A few columns are more often different quantities than tracks, unless they move alike.
    sizes = np.nansum(down[1:], axis=1) / np.maximum(np.isfinite(down[1:]).sum(axis=1), 1)
    counts = ((grid[1:] % 1 == 0) | ~present[1:]).all(axis=1)
    unlike = sizes.max() > 3 * sizes.min() or counts.any() != counts.all()
    if len(columns) <= 20 and len(table.lines) > len(columns) and (unlike or len(columns) < 5):
        return None
    step_across, step_down = np.nanmedian(across), np.nanmedian(down)
    if max(step_across, step_down) > 1.5 * min(step_across, step_down):
        return "rows" if step_across < step_down else "columns"
    raise InputError(
        f"This grid of {len(table.lines):,} rows and {len(columns):,} columns could hold a track a "
        "row or a track a column; give --layout rows or --layout columns, or --position."
    )


def _from_rows(table: Table, columns: list[int]) -> Table:
    grid, lines = _grid(table, columns).T, table.lines
    labelled = columns[0] > 0 and table.columns[0].n_unique() == len(lines)
    names = table.columns[0] if labelled else pl.Series(np.arange(len(lines)))
    times = (
        pl.Series([table.headings[i] for i in columns]).cast(pl.Float64, strict=False).to_numpy()
    )
    if len(grid) > 1 and _ticks(grid[0]) and (_is_even(grid[0]) or not _ticks(grid[1])):
        table.notes.append(f"Took {table.place(0)} as the times.")
        times, grid, names, lines = grid[0], grid[1:], names[1:], lines[1:]
    row = np.repeat(np.arange(len(grid)), len(columns))
    named = {"track": names.gather(row), "x": pl.Series(grid.ravel())}
    if not np.isnan(times).any():
        named["t"] = pl.Series(np.tile(times, len(grid)))
    long = replace(table, columns=[*named.values()], headings=[*named], lines=lines[row])
    return long.where(_unpadded(grid))


def _ticks(row: Floats) -> bool:
    steps = np.diff(row)
    return bool(len(steps) > 1 and 0 < steps.min() > 0.9 * steps.max())


def _is_even(row: Floats) -> bool:
    """But for the digits with which it was printed."""
    grid = find_grid(row.copy(), np.array([0, len(row)]), in_order=True, trust_rows=True)
    return bool(grid and grid.step > 0.9 * np.diff(row).min())


def _unpadded(grid: Floats) -> Bools:
    """Which cells of (tracks, times) are not mere padding after the end of a track."""
    return np.logical_or.accumulate(~np.isnan(grid[:, ::-1]), axis=1)[:, ::-1].ravel()


def _groups(table: Table, columns: list[int]) -> Groups:
    groups: Groups = defaultdict(dict)
    for index in columns:
        if match := re.fullmatch(r"([xyz])(.+)|(.+)([xyz])", table.keys[index]):
            groups[match[2] or match[3]][match[1] or match[4]] = index
    shapes = {tuple(sorted(axes)) for axes in groups.values()}
    if len(shapes) == 1 and sum(map(len, groups.values())) == len(columns) > len(groups):
        return groups
    headings = [table.headings[index] for index in columns]
    distinct = all(headings) and len(set(headings)) == len(headings)
    return {table.headings[i] if distinct else str(i + 1): {"x": i} for i in columns}


def _stack(table: Table, groups: Groups, clock: list[int]) -> Table:
    rows = np.tile(np.arange(len(table.lines)), len(groups))
    named = {
        "track": pl.Series([*groups]).gather(np.repeat(np.arange(len(groups)), len(table.lines)))
    }
    for axis in (kinds := next(iter(groups.values()))):
        columns = [axes[axis] for axes in groups.values()]
        units = {split_heading(table.headings[index])[1] for index in columns} - {None}
        if len(units) > 1:
            raise InputError(f"The columns {table.listing(columns)} differ in unit; convert them.")
        unit = cells.numbers(table, columns[0])[1]
        named[f"{axis} ({unit})" if unit else axis] = pl.Series(_grid(table, columns).ravel())
    for index in clock:
        heading = table.headings[index] if table.keys[index] in CLOCK_NAMES or clock[1:] else "t"
        named[heading or f"t{index}"] = table.columns[index].gather(rows)
    long = replace(table, columns=[*named.values()], headings=[*named], lines=table.lines[rows])
    axes = [long.columns[k].to_numpy() for k, kind in enumerate(kinds, 1) if kind != "likelihood"]
    return long.where(_unpadded(np.fmax.reduce(axes).reshape(len(groups), -1)))


def _body_parts(table: Table, options: Options) -> Table:
    """DeepLabCut's columns, with a track for each body part of each animal."""
    header = {row[0]: row for row in table.header if row}
    # Under the scorer come the animals, if there are several, and their body parts.
    above = [*header.values()][: [*header].index("coords")]
    levels = above[-2:] if "individuals" in header else above[-1:]
    groups: Groups = defaultdict(dict)
    for index, *names, axis in zip(
        range(len(table.columns)), *levels, header["coords"], strict=False
    ):
        if index and axis in ("x", "y", "z", "likelihood"):
            groups["/".join(names)][axis] = index
    if len({tuple(axes) for axes in groups.values()}) != 1:
        raise InputError("The body parts do not all have the same columns; export the file again.")
    # The first column holds frame numbers, whatever heads it.
    long = _stack(
        replace(table, headings=["frame", *[""] * len(table.columns)], notes=[]), groups, [0]
    )
    if "likelihood" not in long.keys:
        return long
    given = options.min_likelihood
    limit = quantity(given, "min_likelihood")[0] if given else _DOUBTFUL
    low = long.columns[long.keys.index("likelihood")].to_numpy() < limit
    if low.any():
        fate = "they are left out" if given else "--min-likelihood leaves them out"
        long.notes.append(f"{low.sum():,} readings have a likelihood below {limit:g}; {fate}.")
    return long.where(~low) if given else long
