"""From readings in any order, with holes and repeats, to Tracks."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from perrin.arrays import Bools, Floats, Ints
from perrin.data.grid import Grid, at_start, find_grid, frames_within, gaps_within, rows_within
from perrin.data.set_aside import set_aside
from perrin.data.tracks import Tracks, counted
from perrin.errors import InputError
from perrin.threads import in_slices

AXES = ("x", "y", "z")


@dataclass
class Readings:
    """Readings grouped by track. The arrays belong to this object, which changes them."""

    positions: Floats
    starts: Ints
    names: NDArray[Any]
    stamps: Floats | None = None
    errors: Floats | None = None
    rows: Ints | None = None
    axes: tuple[str, ...] = AXES
    labels: dict[str, NDArray[Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    row_word: Literal["row", "line"] = "row"
    repeats: int = 0
    retimed: bool = False
    """Whether dt has replaced a different step."""

    def place(self, faulty: Bools) -> str:
        """Where the first faulty reading came from."""
        found = np.flatnonzero(np.atleast_2d(faulty).any(axis=0))
        return f"{self.row_word} {found[0] if self.rows is None else self.rows[found].min()}"

    def take(self, order: Ints) -> None:
        self.positions = self.positions.take(order, axis=1)
        self.stamps = None if self.stamps is None else self.stamps[order]
        self.errors = None if self.errors is None else self.errors.take(order, axis=1)
        self.rows = order if self.rows is None else self.rows[order]

    def keep(self, wanted: Bools) -> None:
        kept = np.flatnonzero(wanted)
        starts = np.searchsorted(kept, self.starts)
        filled = np.diff(starts) > 0
        self.take(kept)
        self.starts, self.names = np.append(starts[:-1][filled], len(kept)), self.names[filled]
        self.labels = {name: values[filled] for name, values in self.labels.items()}

    def bad_errors(self) -> Bools:
        assert self.errors is not None
        return ~((self.errors >= 0) & (self.errors < np.inf) | np.isnan(self.positions))

    def track_numbers(self) -> Ints:
        return np.repeat(np.arange(len(self.names)), np.diff(self.starts))


def assemble(
    readings: Readings,
    dt: float | None,
    *,
    stamps_are: Literal["times", "frames", "order"] = "times",
    sets_aside: bool = False,
    **known: Any,
) -> Tracks:
    """Sort, time and check the readings. `dt` replaces the step of their stamps, if they have any.

    `known` holds further fields of the Tracks.
    """
    if sets_aside and (faulty := set_aside(readings)):
        known["source"] = {**known.get("source", {}), "set_aside": faulty}
    missing = _missing(readings)
    step = _set_clock(readings, dt, stamps_are, missing)
    _check_length(readings)
    _drop_constant_axes(readings)
    if missing is not None:
        _drop_missing(readings, step)
        _check_length(readings)
        if (holes := np.isnan(readings.positions)).any():
            readings.notes.append(
                f"Kept {counted(int(holes.any(axis=0).sum()), 'reading')} with an axis missing, "
                f"from {readings.place(holes)}."
            )
    _order_repeats(readings)
    _check_errors(readings)
    return Tracks(
        readings.positions,
        readings.starts,
        readings.stamps,
        step,
        readings.names,
        readings.axes[: len(readings.positions)],
        readings.errors,
        readings.rows,
        labels=readings.labels,
        notes=tuple(readings.notes),
        **known,
    )


def _check_length(readings: Readings) -> None:
    if readings.starts[-1] < max(3, len(readings.starts)):
        raise InputError(
            f"The data are too short: {counted(readings.starts[-1], 'reading')} in "
            f"{counted(len(readings.names), 'track')}; give at least 3, with 2 in one track."
        )


def _missing(readings: Readings) -> Bools | None:
    """The readings that lack every axis, or None if no value at all is missing."""
    positions = readings.positions
    if not positions.size:
        raise InputError("The data are empty; give at least 3 readings.")
    if _is_finite(positions):
        return None
    if (infinite := np.isinf(positions)).any():
        raise InputError(
            f"The position in {readings.place(infinite)} is infinite; "
            "correct it, or mark it as missing with NaN."
        )
    missing: Bools = np.logical_and.reduce(np.isnan(positions))
    if missing.all():
        raise InputError("The data are empty: every position is missing; check the columns.")
    return missing


def _is_finite(values: Floats) -> bool:
    return all(in_slices(lambda span: np.isfinite(values[..., span]).all(), values.shape[-1]))


def _set_clock(
    readings: Readings, dt: float | None, stamps_are: str, missing: Bools | None
) -> float | None:
    if readings.stamps is None:
        if dt is None:
            readings.notes.append("No times were given, so each row is one step; dt sets the step.")
        return dt or 1.0
    if not _is_finite(readings.stamps):
        timed = np.isfinite(readings.stamps)
        if (stray := ~timed if missing is None else ~timed & ~missing).any():
            raise InputError(
                f"The time in {readings.place(stray)} is missing or infinite; "
                "correct it or remove the row."
            )
        readings.keep(timed)
    in_order = _sort(readings)
    if stamps_are == "order":
        # A holiday with an empty cell is no trading day.
        _drop_missing(readings, None)
        readings.stamps = None
        return dt or 1.0
    stamps, starts = readings.stamps, readings.starts
    if len(stamps) < len(starts):
        return None
    counts = stamps_are == "frames"
    grid = find_grid(stamps, starts, in_order=in_order, trust_rows=dt is not None, exact=counts)
    if grid is None and not gaps_within(stamps, starts).any():
        raise InputError("Time never advances within a track; check the time and track columns.")
    # Frames 0, 2, 4 skip every other one; frames 0, 100, 200 were only saved so.
    if counts and grid and grid.step in range(2, 10):
        grid = Grid(1.0, frames_within(np.rint(gaps_within(stamps, starts)), starts))
    if dt is not None and counts:
        stamps *= dt
        grid = grid and grid._replace(step=grid.step * dt)
    elif dt is not None:
        grid = grid or _nearly_even(stamps, starts)
        if abs(dt / grid.step - 1) > 1e-3:
            readings.retimed = True
            readings.notes.append(f"The times' own step, {grid.step:.6g}, is replaced by dt.")
        stamps *= dt / grid.step
        grid = grid._replace(step=dt)
    if grid is not None:
        _snap(readings, stamps, grid)
    return grid and grid.step


def _snap(readings: Readings, stamps: Floats, grid: Grid) -> None:
    starts = readings.starts
    if grid.rounded:
        readings.notes.append(
            f"The times are an even grid of step {grid.step:.6g}, rounded in print; "
            "the grid is used."
        )
    steady = grid.frames is None or np.array_equal(grid.frames, rows_within(starts))
    if steady and not stamps[starts[:-1]].any():
        readings.stamps = None
    elif grid.frames is not None:
        origins = at_start(stamps, starts)
        np.multiply(grid.frames, grid.step, out=stamps)
        stamps += origins


def _nearly_even(stamps: Floats, starts: Ints) -> Grid:
    """The frames of a clock that jitters, for when the true step has been given."""
    gaps = gaps_within(stamps, starts)
    step = float(np.median(gaps[gaps > 0]))
    counts = np.rint(gaps / step)
    if np.abs(gaps / step - counts).max() > 1 / 3 or (gaps[counts == 0] > 0).any():
        raise InputError(
            "The times are uneven, so dt cannot replace their step; "
            "leave dt out, or take a step a row with --clock rows."
        )
    return Grid(float(gaps.sum() / counts.sum()), frames_within(counts, starts))


def _sort(readings: Readings) -> bool:
    """Sort each track by time, and say whether its rows ran in one direction already."""
    assert readings.stamps is not None
    stamps, starts = readings.stamps, readings.starts
    if not _against_last(np.less, stamps, starts).any():
        return True
    if (gaps_within(stamps, starts) <= 0).all():
        readings.take(np.repeat(starts[1:] - 1, np.diff(starts)) - rows_within(starts))
        return True
    readings.take(np.lexsort((stamps, readings.track_numbers())))
    return False


def _against_last(compare: np.ufunc, stamps: Floats, starts: Ints) -> Bools:
    """Each time against the one before it in its track."""
    found = np.empty(len(stamps), dtype=bool)
    later, earlier, own = stamps[1:], stamps[:-1], found[1:]
    in_slices(lambda span: compare(later[span], earlier[span], out=own[span]), len(own))
    found[starts[:-1]] = False
    return found


def _drop_missing(readings: Readings, step: float | None) -> None:
    missing = np.logical_and.reduce(np.isnan(readings.positions))
    if not missing.any():
        return
    readings.notes.append(
        f"Left out {counted(int(missing.sum()), 'reading')} with no position, "
        f"from {readings.place(missing)}."
    )
    if readings.stamps is None and step is not None:
        readings.stamps = np.multiply(rows_within(readings.starts), step)
    readings.keep(~missing)


def _order_repeats(readings: Readings) -> None:
    """Order readings that share a time by their values, so that row order cannot matter."""
    if readings.stamps is None:
        return
    repeated = _against_last(np.equal, readings.stamps, readings.starts)
    readings.repeats = int(np.count_nonzero(repeated))
    if readings.repeats:
        errors = () if readings.errors is None else readings.errors
        readings.take(np.lexsort((*errors, *readings.positions[::-1], np.cumsum(~repeated))))
        readings.notes.append(
            f"Kept {counted(readings.repeats, 'reading')} at a repeated time as further "
            f"readings of the same state (the first in {readings.place(repeated)})."
        )


def _drop_constant_axes(readings: Readings) -> None:
    moving = np.array([_moves(axis, readings.starts) for axis in readings.positions])
    if moving.all():
        return
    if not moving.any():
        raise InputError(
            "The positions are constant, so there is no motion to fit; check the position column."
        )
    names = np.array(readings.axes[: len(moving)])
    readings.notes.append(f"Left out {' and '.join(names[~moving])}, which never changes.")
    readings.axes, readings.positions = tuple(names[moving].tolist()), readings.positions[moving]
    readings.errors = None if readings.errors is None else readings.errors[moving]


def _moves(axis: Floats, starts: Ints) -> bool:
    if abs(axis[0] - axis[starts[1] - 1]) > 0:
        return True
    return bool((np.fmax.reduceat(axis, starts[:-1]) > np.fmin.reduceat(axis, starts[:-1])).any())


def _check_errors(readings: Readings) -> None:
    if (errors := readings.errors) is None:
        return
    errors[np.isnan(readings.positions)] = 0
    if (faulty := readings.bad_errors()).any():
        raise InputError(
            f"The error in {readings.place(faulty)} is negative, infinite or missing; "
            "give each reading a standard deviation, or use none (--error-column none)."
        )
