"""Tracks made ready for a likelihood: their timing, and readings that cannot be right."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.data.convert import as_tracks
from perrin.data.tracks import Tracks, counted
from perrin.data.units import in_si
from perrin.engine.likelihood import readings_of
from perrin.errors import InputError
from perrin.inference.posing.bad_readings import find_bad_readings
from perrin.inference.posing.options import TIMING, Options, check_options, is_in_band

_ROWS_NAMED = 8


class Steps(NamedTuple):
    shortest: float
    longest_exposure: float
    """That an unknown one may have."""
    median: float


@dataclass(frozen=True, eq=False)
class Recording:
    tracks: Tracks
    warnings: tuple[str, ...] = ()

    @cached_property
    def in_si(self) -> Recording:
        return Recording(in_si(self.tracks), self.warnings)

    @cached_property
    def gaps(self) -> Floats:
        """The time since the reading before; NaN where a track starts."""
        gaps = np.diff(self.tracks.times, prepend=np.nan)
        gaps[self.tracks.starts[:-1]] = np.nan
        return gaps

    @cached_property
    def steps(self) -> Steps:
        tracks = self.tracks
        if tracks.stamps is None and tracks.step:
            return Steps(tracks.step, tracks.step, tracks.step)
        gaps = self.gaps[self.gaps > 0]
        if not gaps.size:
            raise InputError("No track has readings at two different times; check the time column.")
        # One hurried frame should not rule out the blur of all the others.
        short, median = np.quantile(gaps[:: len(gaps) // 4096 + 1], [0.02, 0.5], method="lower")
        shortest = float(gaps.min())
        if tracks.step:
            shortest, short, median = (
                np.rint(np.array([shortest, short, median]) / tracks.step) * tracks.step
            )
        return Steps(shortest, float(short), float(median))

    def head(self, points: int) -> Recording:
        """The first readings."""
        lengths = np.diff(self.tracks.starts.clip(max=points))
        return Recording(self.tracks.gathered(np.flatnonzero(lengths), lengths[lengths > 0]))

    def repeats(self) -> Ints:
        """Readings that share their time with the one before."""
        return (
            np.empty(0, np.int64) if self.tracks.stamps is None else np.flatnonzero(self.gaps == 0)
        )

    def clashes(self) -> Ints:
        """The repeats that no equation can give without measurement error."""
        repeats = self.repeats() if self.tracks.errors is None else np.empty(0, np.int64)
        return np.asarray(repeats[~np.isnan(self.tracks.positions[0, repeats])])

    def rows(self, readings: Ints) -> str:
        """The readings as the user would find them."""
        rows = np.unique(readings if self.tracks.rows is None else self.tracks.rows[readings])
        more = f" and {len(rows) - _ROWS_NAMED:,} more" * (len(rows) > _ROWS_NAMED)
        return f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:_ROWS_NAMED]))}{more}"


def prepare(data: Any, options: Options, *, separately: bool = False) -> Recording:
    if isinstance(data, Recording):
        return data
    check_options(options)
    recording = _without_copies(Recording(as_tracks(data, **{k: options.get(k) for k in TIMING})))
    tracks = recording.tracks
    if options.get("bad_readings") == "keep" or is_in_band(options):
        return recording
    if not (bad := find_bad_readings(readings_of(tracks), separately)).size:
        return recording
    warning = (
        f"Left out {counted(len(bad), 'reading')} far off the path, which goes on as if nothing "
        f"had happened ({recording.rows(bad)}): probably mislinked or misread. "
        "To keep them, set bad_readings to 'keep'."
    )
    return Recording(_masked(tracks, bad), (warning,))


def _without_copies(recording: Recording) -> Recording:
    """A row written twice is one reading: as two it would prove that there is no error."""
    tracks, repeats = recording.tracks, recording.repeats()
    copies, originals = tracks.positions[:, repeats], tracks.positions[:, repeats - 1]
    if not repeats.size or not np.array_equal(copies, originals, equal_nan=True):
        return recording
    note = f"Counted once the readings that stand twice ({recording.rows(repeats)})."
    return Recording(replace(_masked(tracks, repeats), notes=(*tracks.notes, note)))


def _masked(tracks: Tracks, readings: Ints) -> Tracks:
    positions = tracks.positions.copy()
    positions[:, readings] = np.nan
    return replace(tracks, positions=positions)
