"""Finding the column that tells tracks apart, where its name is none of the usual ones."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from perrin.arrays import Floats, Ints
from perrin.data import cells
from perrin.data.columns import Roles
from perrin.data.dates import is_dated
from perrin.data.formats import CALENDAR, CLOCK_NAMES, RECORDINGS
from perrin.data.grid import gaps_within
from perrin.data.table import Table
from perrin.data.tracks import Tracks
from perrin.errors import InputError

# The share of steps at which the label changes, where tracks are recorded side by side.
_SIDE_BY_SIDE = 0.25
_BLOCKS = "the blocks of lines"
_IDENTIFIER = re.compile(r"track|traj|particle|(?:\b|_)(?:id|tag|name)\b|(?-i:[a-z]I[Dd]\b)", re.I)


def label_columns(table: Table, roles: Roles) -> list[int]:
    """Unused columns of names or whole numbers that may tell (further) tracks apart."""
    spare = [index for index in range(min(len(table.columns), 20)) if index not in roles.used]
    if roles.track:
        return [index for index in spare if table.keys[index] in RECORDINGS.split()]
    return [
        index
        for index in spare
        if table.keys[index] not in (*CALENDAR, *CLOCK_NAMES)
        and table.repeats(index)
        and not is_dated(table, index)
        and (cells.labels(table, index).dtype.is_integer() or not cells.is_numeric(table, index))
    ]


def with_blocks(table: Table) -> Table | None:
    """With a last column that numbers the blocks between blank lines or comments, if any."""
    if table.row_word != "line" or table.lines[-1] - table.lines[0] < len(table.lines):
        return None
    blocks = pl.Series(np.cumsum(np.diff(table.lines, prepend=-1) > 1))
    return replace(table, columns=[*table.columns, blocks], headings=[*table.headings, _BLOCKS])


def with_recordings(table: Table, track: list[int], labels: list[int]) -> list[int]:
    """The track column, after those recordings that reuse its names."""
    for index in labels:
        keys = pl.DataFrame({str(i): cells.labels(table, i) for i in (index, *track)})
        reused = keys.drop(str(index)).n_unique() < keys.n_unique() <= len(keys) / 2
        if reused and not keys[str(index)].has_nulls():
            track = [index, *track]
    return track


def find_track(table: Table, roles: Roles, labels: list[int], stamps: Floats | None) -> list[int]:
    """The finest label at whose changes the positions leap, as they do from track to track."""
    named = {index: cells.labels(table, index) for index in labels}
    if stamps is None or (stamps[1:] > stamps[:-1]).all():
        # In order of time, states show without the sorting below.
        runs = {index: each.rle().struct["value"].drop_nulls() for index, each in named.items()}
        named = {
            index: each
            for index, each in named.items()
            if runs[index].is_unique().all() or len(runs[index]) > _SIDE_BY_SIDE * len(each)
        }
    if not named:
        return []
    positions = np.array([cells.floats(table, index)[0] for index in roles.position])
    first_axis = table.keys[roles.position[0]]
    times = np.arange(len(table.lines), dtype=float) if stamps is None else stamps
    for index in sorted(named, key=lambda index: -named[index].n_unique()):
        codes = named[index].rank("dense").fill_null(0).to_numpy()
        known = np.flatnonzero(np.isfinite(positions).all(axis=0) & (codes > 0))
        order = known[np.lexsort((codes[known], times[known]))]
        if not table.repeats(index) or not (changes := np.diff(codes[order]) != 0).any():
            continue
        heading, count = table.label(index), len(np.unique(codes[order]))
        leaps = _leaps(positions[:, order], codes[order])
        if changes.sum() == count - 1:
            if not (leaps or _IDENTIFIER.search(heading)):
                if heading != _BLOCKS:
                    table.notes.append(f"If {heading} tells tracks apart, give it as --track.")
                continue
        # A label that comes back now and then is a state of one track.
        elif not leaps or (changes.mean() < _SIDE_BY_SIDE and len(named[index].rle()) > count):
            continue
        # Side by side, the labels may as well be those of different quantities.
        elif not (_IDENTIFIER.search(heading) or heading == _BLOCKS or first_axis == "x"):
            raise InputError(
                f"The positions leap wherever {heading} changes; give --track {index + 1} if it "
                "tells tracks apart, or --track none."
            )
        table.notes.append(f"Took {heading} to tell tracks apart; --track none joins them.")
        return [index]
    return []


def check_unmixed(tracks: Tracks, repeats: int) -> None:
    """Refuse times that repeat in a third of the rows, or with positions that are far apart."""
    if repeats < 3:
        return
    gaps = gaps_within(tracks.times, tracks.starts)
    steps = np.linalg.norm(np.nan_to_num(np.diff(tracks.positions)), axis=0)
    again = gaps == 0
    again[tracks.starts[:-1]] = False
    single = ~again & ~np.roll(again, -1)
    usual = steps[(gaps[1:] > 0) & single[1:] & single[:-1]]
    apart = len(usual) > 9 and np.median(steps[again[1:]]) > 5 * usual.mean()
    if apart or 3 * repeats > max(tracks.n_points, 12):
        raise InputError(
            f"{repeats:,} of {tracks.n_points:,} readings repeat a time in their track, "
            "as when tracks are mixed; name the columns that tell them apart with --track, or "
            "give --track none if they are repeated readings of one."
        )


def _leaps(positions: Floats, codes: Ints) -> bool:
    """Whether steps from one label to the next are far longer than those within a label."""
    across = np.linalg.norm(np.diff(positions), axis=0)[np.diff(codes) != 0]
    order = np.argsort(codes, kind="stable")
    within = np.linalg.norm(np.diff(positions[:, order]), axis=0)[np.diff(codes[order]) == 0]
    # One change must leap by four standard deviations of a normal step; many, by less.
    return len(within) > 0 and bool(np.median(across) > (1.7 + 3.5 / len(across)) * within.mean())
