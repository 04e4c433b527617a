"""Tracks laid out on a clock that counts steps, so that lags are times and not rows."""

from typing import NamedTuple

import numpy as np

from perrin.arguments import whole_number
from perrin.arrays import Floats, Ints
from perrin.data.grid import at_start, frames_since_start, gaps_within
from perrin.data.tracks import Tracks
from perrin.errors import InputError

_MOST_FRAMES_A_READING = 4


class Layout(NamedTuple):
    values: Floats
    """(dims, cells), with NaN on every axis where a reading lacks one."""
    starts: Ints
    ticks: Floats
    """Each cell's time in steps since its track began. Empty where each cell is the next frame."""
    step: float

    @property
    def spans(self) -> Ints:
        """Each track's longest lag."""
        if len(self.ticks):
            return np.rint(self.ticks[self.starts[1:] - 1]).astype(np.int64)
        return np.diff(self.starts) - 1

    def lags_to(self, max_lag: int) -> Ints:
        """Every lag from 0, as far as the longest track reaches."""
        return np.arange(min(whole_number(max_lag, "max_lag", 0), int(self.spans.max())) + 1)

    def spaced_lags(self, ratio: float) -> Ints:
        """Lags from 1 that grow by a ratio, up to a quarter of a long track."""
        span = int(self.spans.max())
        longest = min(span, max(span // 4, 30))
        count = int(np.log(longest) / np.log(ratio)) + 2
        spaced = np.rint(np.geomspace(1, longest, count)).astype(np.int64)
        spaced = np.union1d(np.arange(1, min(longest, 16) + 1), spaced)
        return np.union1d(spaced, self._next_paired(spaced[16:])) if len(self.ticks) else spaced

    def _next_paired(self, lags: Ints) -> Ints:
        """From each lag, the next that has pairs: most fall between readings taken in bursts."""
        track = self.spans.argmax()
        ticks = self.ticks[self.starts[track] : self.starts[track + 1]]
        origins = ticks[:256, None]
        later = np.searchsorted(ticks, origins + lags - 0.5)
        reached = np.where(later < len(ticks), ticks.take(later, mode="clip") - origins, np.inf)
        nearest = np.floor(reached.min(axis=0) + 0.5)
        return np.asarray(nearest[nearest <= lags.max(initial=0)], np.int64)

    def velocities(self) -> Layout:
        """The mean velocity from each cell to the next, where that is about a step later."""
        changes = np.empty_like(self.values)
        np.subtract(self.values[:, 1:], self.values[:, :-1], out=changes[:, :-1])
        changes[:, self.starts[1:] - 1] = np.nan
        if len(self.ticks):
            gaps = np.diff(self.ticks)
            changes[:, :-1] /= np.where(np.abs(gaps - 1) < 0.5, gaps, np.nan)
        changes /= self.step
        return self._replace(values=changes)


def lay_out(tracks: Tracks) -> Layout:
    """Uneven times take their median gap as the step. Nothing is interpolated."""
    values, starts, stamps, step = tracks.positions, tracks.starts, tracks.stamps, tracks.step
    if tracks.dims > 1 and (partial := np.isnan(values).any(axis=0)).any():
        if partial.all():
            raise InputError("No reading has every axis; take the axes one at a time.")
        values = np.where(partial, np.nan, values)
    if stamps is None:
        assert step is not None
        return Layout(values, starts, np.empty(0), step)
    if step is None:
        gaps, ticks = gaps_within(stamps, starts), stamps - at_start(stamps, starts)
        step = float(np.median(gaps[gaps > 0], overwrite_input=True))
        return Layout(values, starts, np.divide(ticks, step, out=ticks), step)
    cells = numbers = frames_since_start(stamps, starts, step)
    edges = np.append(0, np.cumsum(numbers[starts[1:] - 1] + 1))
    if tracks.n_tracks > 1:
        cells = numbers + np.repeat(edges[:-1], np.diff(starts))
    if edges[-1] > _MOST_FRAMES_A_READING * len(cells) or (cells[1:] == cells[:-1]).any():
        return Layout(values, starts, numbers.astype(float), step)
    frames = np.full((tracks.dims, edges[-1]), np.nan)
    for row, axis in zip(frames, values, strict=True):
        row[cells] = axis
    return Layout(frames, edges, np.empty(0), step)
