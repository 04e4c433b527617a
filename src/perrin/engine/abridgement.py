"""A record of even steps, cut into parts of which `sigma_points` can each make a few readings.

Short tracks of one length are pooled whole. Long unbroken runs are cut into blocks, which are
pooled along with the block before each, as its warm-up. Whatever is left is scored as it stands.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.data.grid import rows_within
from perrin.engine.likelihood import Likelihood, Scores
from perrin.engine.own_constants import Cuts, LongTracks
from perrin.engine.sigma_points import Moments, alike, condensed
from perrin.engine.stratum import Stratum
from perrin.engine.system import system_of
from perrin.threads import blas_in_one_thread, in_slices

_LONGEST_POOLED, _FEWEST_BLOCKS, _TRIALS = 256, 12, 3


class Part(Protocol):
    def total(self, slots: Floats, gram: bool) -> Scores: ...


class Layout(NamedTuple):
    whole: Likelihood
    pooled: dict[int, Ints]
    """By length, where the tracks that are pooled whole begin."""
    runs: Ints
    """(2, runs): the beginnings and ends of the other unbroken runs that may be cut."""

    @classmethod
    def of(cls, whole: Likelihood) -> Layout:
        system, starts = whole.system, whole.readings.starts
        edges = _breaks(whole)
        runs = np.array([edges[:-1], edges[1:]])[:, np.diff(edges) > 1]
        is_track = (starts[np.searchsorted(starts, runs)] == runs).all(axis=0)
        lengths = runs[1] - runs[0]
        candidates = np.flatnonzero(is_track & (lengths <= _LONGEST_POOLED))
        pooled, is_left = {}, np.ones(len(lengths), dtype=bool)
        for length, members in alike(lengths[candidates]):
            if len(members) > 3 * length * system.axes:
                pooled[length], is_left[candidates[members]] = runs[0, candidates[members]], False
        is_left &= len(system.per_track) <= 1
        return cls(whole, pooled, runs[:, is_left & (lengths > _FEWEST_BLOCKS)])


@dataclass(frozen=True, eq=False)
class Abridgement:
    layout: Layout
    size: int
    """Of a block."""

    @cached_property
    def n_blocks(self) -> int:
        return int(self._counts.sum())

    @cached_property
    def cost(self) -> int:
        whole, pooled, _ = self.layout
        axes, lengths = whole.system.axes, [*pooled, *[2 * self.size] * bool(self.n_blocks)]
        readings = sum(length * (length * axes + 1) for length in lengths)
        if whole.system.per_track:
            readings += self._of_tracks.cost(self.size, axes)
        return int(readings + (self._left[2] - self._left[0]).sum()) * whole.n_series

    @cached_property
    def parts(self) -> list[Part]:
        """None at all where rounding would spoil one."""
        whole, pooled, _ = self.layout
        positions, axes = whole.readings.positions, whole.system.axes
        with blas_in_one_thread():
            groups = [condensed(positions, pooled[length], length, axes) for length in pooled]
            parts = [self._blocks()] if self.n_blocks else []
        if not all([*groups, *parts]):
            return []
        if groups:
            parts.append(Stratum.made_up(whole, [*filter(None, groups)]))
        if self._left.size:
            parts.append(Stratum(whole.on_pieces(*self._left[:, None]), np.ones(1)))
        return [*filter(None, parts)]

    def score(self, slots: Floats, gram: bool) -> Scores:
        return Scores.added(*(part.total(slots, gram) for part in self.parts))

    def forgetting(self, slots: Floats) -> Floats:
        """(problems, lanes): how much a reading more of warm-up changes one's log-likelihood."""
        if not self.n_blocks:
            return np.zeros((len(slots), 1))
        values, _, squares, scored = self._trials.score(slots, False)
        changes = abs(values[:, :_TRIALS] - values[:, _TRIALS:])
        return np.asarray(
            (changes / np.maximum(squares, scored[..., None])[:, :_TRIALS]).max(axis=1)
        )

    @cached_property
    def _cut(self) -> Ints:
        runs = self.layout.runs
        return runs[:, runs[1] - runs[0] > _FEWEST_BLOCKS * self.size]

    @cached_property
    def _counts(self) -> Ints:
        """Of blocks in each run. They reach to its end, and leave it one or two to warm up on."""
        return np.asarray((self._cut[1] - self._cut[0]) // self.size - 1)

    @cached_property
    def _heads(self) -> Ints:
        """Where each run's first block begins."""
        return np.asarray(self._cut[1] - self._counts * self.size)

    @cached_property
    def _of_tracks(self) -> Cuts:
        return Cuts.of(self.layout.whole.readings.starts, self._cut, self._heads)

    @cached_property
    def _left(self) -> Ints:
        """(3, spans) that no other part scores: where each filter starts, begins to score, ends."""
        whole, pooled, _ = self.layout
        starts = whole.readings.starts
        taken = [np.array([firsts, firsts + length]) for length, firsts in pooled.items()]
        blocks = np.array([self._heads, self._cut[1]])
        taken.append(self._of_tracks.tracks if whole.system.per_track else blocks)
        begins, ends = np.sort(np.hstack(taken))
        spans = np.array([np.append(0, ends), np.append(begins, starts[-1])])
        begins, ends = spans[:, spans[0] < spans[1]]
        is_within = starts[np.searchsorted(starts, begins)] > begins
        return np.array([begins - self.size * is_within, begins, ends])

    @cached_property
    def _trials(self) -> Stratum:
        """A few blocks with their full warm-up, and then the same with a reading less."""
        whole = self.layout.whole
        runs = np.linspace(0, len(self._counts) - 1, _TRIALS).astype(np.int64)
        begins = np.tile(self._heads[runs] + self.size * np.arange(_TRIALS), 2)
        warm = begins - self.size + np.repeat([0, 1], _TRIALS)
        shared = replace(whole, system=system_of(whole.system.model))
        return Stratum(shared.on_spans(warm, begins, begins + self.size), np.ones(len(warm)))

    def _blocks(self) -> Part | None:
        whole, size = self.layout.whole, self.size
        system, positions = whole.system, whole.readings.positions
        runs = np.arange(len(self._counts)).repeat(self._counts)
        firsts = self._heads[runs] + size * (rows_within(np.append(0, self._counts.cumsum())) - 1)
        if system.per_track:
            moments = Moments.of(
                positions, firsts, 2 * size, self._of_tracks.owners[runs], system.axes
            )
            return LongTracks.of(whole, self._of_tracks, moments)
        blocks = condensed(positions, firsts, 2 * size, system.axes)
        return Stratum.made_up(whole, [blocks], size) if blocks else None


def _breaks(whole: Likelihood) -> Ints:
    """The edges of the runs of complete readings that lie a frame apart within a track."""
    positions, _, times, starts = whole.readings
    is_edge = np.zeros(starts[-1] + 1, dtype=bool)

    def mark(part: slice) -> None:
        pairs = slice(part.start, part.stop + 1)
        is_missing = np.isnan(positions[:, pairs]).any(axis=0)
        is_edge[1:-1][part] = is_missing[1:] | is_missing[:-1]
        if times.size:
            is_edge[1:-1][part] |= np.rint(np.diff(times[pairs]) / whole.pace.frame) != 1

    in_slices(mark, starts[-1] - 1)
    is_edge[starts] = True
    return np.flatnonzero(is_edge)
