"""Parts of the data that are small enough to simulate, smooth and draw at once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.data.grid import frames_since_start, rows_within
from perrin.data.tracks import Tracks
from perrin.errors import InputError
from perrin.inference.search.replicas import fewest_draws
from perrin.model.roles import roles_of
from perrin.threads import in_threads

if TYPE_CHECKING:
    from perrin.inference.result import Fit
    from perrin.inference.smoothing import Path

# A fortieth draw falls outside the range of the other 39 one time in twenty.
COPIES = 39
_MOST_NUMBERS, _PATH_READINGS = 1 << 16, 150
_UNEVEN, _WORTH_THREADS = 8.0, 8000


@dataclass(frozen=True, eq=False)
class Specimen:
    """A fit with what its plots share, each part made once."""

    fit: "Fit"
    seed: int = 0

    @cached_property
    def data(self) -> Tracks:
        # Within a band only a spectrum is drawn, and a narrow peak needs a long stretch.
        most = _MOST_NUMBERS * (1 if self.fit.frequencies is None else 8)
        # Several draws a step are as many times slower to simulate, and uneven times to correlate.
        tracks = self.fit.tracks
        cost = max(1.0, fewest_draws(self.fit.model), _UNEVEN * (tracks.step is None))
        return excerpt(tracks, int(most / cost / tracks.dims))

    @cached_property
    def replicas(self) -> list[Tracks]:
        """None at all if any overflows, since the rest would flatter the model."""
        copies = self.fit.replicas(COPIES, tracks=self.data, rng=self.seed)
        missing = np.isnan(self.data.positions)
        is_sound = all(((abs(each.positions) < 1e100) | missing).all() for each in copies)
        return copies if is_sound else []

    def each[Result](self, statistic: Callable[[Tracks], Result]) -> list[Result]:
        """Of the data, and then of each replica."""
        # The data go alone, so that what all share is imported and worked out once.
        first = statistic(self.data)
        if self.data.n_points < _WORTH_THREADS:
            return [first, *map(statistic, self.replicas)]
        return [first, *in_threads(statistic, self.replicas)]

    @cached_property
    def residuals(self) -> Floats:
        return self.fit.residuals(tracks=self.data)

    @cached_property
    def path(self) -> "Path":
        tracks = self.fit.tracks
        return self.fit.smooth(tracks=shortened(tracks, longest(tracks), _PATH_READINGS))

    @property
    def has_own_centres(self) -> bool:
        return any(
            f"{name}_spread" in self.fit.params for name in roles_of(self.fit.model).locations
        )

    def positions(self, tracks: Tracks) -> Floats:
        """As the force counts them: from each track's middle, if each has its own centre."""
        if not self.has_own_centres:
            return tracks.positions
        parts = np.nan_to_num(tracks.positions), ~np.isnan(tracks.positions)
        sums, counts = (np.add.reduceat(p, tracks.starts[:-1], 1, float) for p in parts)
        middles = np.repeat(sums / counts.clip(1), np.diff(tracks.starts), axis=1)
        return np.asarray(tracks.positions - middles)


def excerpt(tracks: Tracks, most: int) -> Tracks:
    """About `most` readings: evenly spaced tracks, the longest among them, cut short if need be."""
    if tracks.n_points <= most:
        return tracks
    every = -(-tracks.n_points // most)
    return shortened(tracks, np.arange(longest(tracks)[0] % every, tracks.n_tracks, every), most)


def longest(tracks: Tracks, count: int = 1) -> Ints:
    return np.argsort(-np.diff(tracks.starts), kind="stable")[:count]


def shortened(tracks: Tracks, chosen: Ints, most: int) -> Tracks:
    """The chosen tracks, each with at most `most` readings."""
    return tracks.gathered(chosen, np.minimum(np.diff(tracks.starts)[chosen], most))


def thinned(tracks: Tracks, every: int) -> Tracks:
    """Every so many readings; or frames, where some are missing, so that the rest keep a grid."""
    if every == 1:
        return tracks
    stamps, starts, step = tracks.stamps, tracks.starts, tracks.step
    ranks = (
        rows_within(starts)
        if stamps is None or step is None
        else frames_since_start(stamps, starts, step)
    )
    kept = np.flatnonzero(ranks % every == 0)
    return replace(
        tracks,
        positions=tracks.positions.take(kept, axis=1),
        starts=np.searchsorted(kept, starts),
        stamps=None if stamps is None else stamps[kept],
        step=step and every * step,
        errors=None,
        rows=None,
    )


def row_of(axes: tuple[str, ...], axis: str | None) -> int:
    if axis is not None and axis not in axes:
        raise InputError(f"There is no axis {axis!r} to draw; use {', '.join(axes)}.")
    return axes.index(axis) if axis else 0
