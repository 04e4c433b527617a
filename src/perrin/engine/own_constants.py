"""Long tracks that each have a constant of their own, such as a center, from their pooled blocks.

Given the constant, a track's blocks are their mean block, many times over, and a scatter about it.
The scatter does not depend on the constant, so all tracks pool theirs. The likelihood of the mean
block, and of any stretch around a gap, is a Gaussian in the constant. That is integrated over what
the track's head says of the constant.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from perrin.arrays import Bools, Floats, Ints
from perrin.engine.likelihood import Likelihood, Scores
from perrin.engine.sigma_points import Moments, Stretches, alike, condensed
from perrin.engine.stratum import Stratum
from perrin.engine.system import system_of

_WORTH_POOLING = 2
"""Tracks of one length, to each reading that is kept of one."""


class Cuts(NamedTuple):
    """What becomes of the tracks that have blocks. Spans are (2, count): beginnings and ends."""

    tracks: Ints
    heads: Ints
    is_unbroken: Bools
    owners: Ints
    """For each run, which of these tracks it lies in."""
    after: Ints
    """The span from each run's end to the track's next block, or to its end."""

    @classmethod
    def of(cls, starts: Ints, runs: Ints, first_blocks: Ints) -> Cuts:
        found = np.unique_all(np.searchsorted(starts, runs[0], "right") - 1)
        tracks, firsts = starts[np.array([found.values, found.values + 1])], found.indices
        following = np.roll(first_blocks, -1)
        following[firsts + found.counts - 1] = tracks[1]
        return cls(
            tracks,
            np.array([tracks[0], first_blocks[firsts]]),
            (runs[:, firsts] == tracks).all(axis=0),
            found.inverse_indices,
            np.array([runs[1], following]),
        )

    def cost(self, size: int, axes: int) -> int:
        """In readings. A head is scored twice, and a mean block or a gap's span four times."""
        counts = np.unique_counts(np.diff(self.tracks, axis=0)[0, self.is_unbroken]).counts
        width = 4 * size * axes
        kept = np.where(counts > _WORTH_POOLING * width, width, counts).sum()
        heads, gaps = np.diff(self.heads, axis=0)[0, ~self.is_unbroken], np.diff(self.after, axis=0)
        broken = 2 * (heads + 4 * size).sum() + 4 * (gaps[gaps > 0] + size).sum()
        return int(11 * size * kept + broken)


class LongTracks(NamedTuple):
    scatter: Stratum
    heads: Stratum
    bodies: Stratum
    owners: Ints
    """The head that each of the bodies' blocks follows."""

    @classmethod
    def of(cls, whole: Likelihood, cuts: Cuts, blocks: Moments) -> LongTracks | None:
        system, positions = whole.system, whole.readings.positions
        shared, size = replace(whole, system=system_of(system.model)), blocks.means.shape[2] // 2
        if not (apart := blocks.deviations()):
            return None
        # A block of zeros takes back all but what is quadratic in the deviations.
        nothing = Stretches(0 * apart.readings[:, :1], -blocks.counts.sum())
        scatter = Stratum.made_up(shared, [apart, nothing], size)

        means, broken = blocks.means.cumsum(axis=2), np.flatnonzero(~cuts.is_unbroken)
        heads = [_copied(whole, *cuts.heads[:, track]) for track in broken]
        bodies = [Stretches(means[:, [track]], blocks.counts[track]) for track in broken]
        unbroken = np.flatnonzero(cuts.is_unbroken)
        for _, members in alike(np.diff(cuts.tracks, axis=0)[0, unbroken]):
            tracks = unbroken[members]
            begins, ends = cuts.heads[:, tracks]
            head = positions[:, begins[:, None] + np.arange(ends[0] - begins[0])]
            both = _fewer(np.dstack([head, means[:, tracks]]), system.axes)
            head, mean = np.split(both.readings, [-2 * size], axis=2)
            heads.append(Stretches(head, both.worth))
            bodies.append(Stretches(mean, both.worth * blocks.counts[tracks[0]]))
        is_gap = cuts.after[0] < cuts.after[1]
        bodies += [_copied(whole, begin - size, end) for begin, end in cuts.after.T[is_gap]]
        first = Stratum.made_up(whole, heads)
        return cls(
            scatter._replace(centers={system.slots.index(system.per_track[0]): np.zeros(1)}),
            first,
            Stratum.made_up(shared, bodies, size),
            np.append(np.arange(len(first.worth)), np.searchsorted(broken, cuts.owners[is_gap])),
        )

    def total(self, slots: Floats, gram: bool) -> Scores:
        system = self.heads.blocks.system
        slot, state = system.slots.index(system.per_track[0]), len(system.model.states)
        beliefs = self.heads.outcomes(slots).beliefs
        mean = beliefs[..., state]
        spread = np.sqrt(np.maximum(beliefs[..., system.size + state * (system.size + 1)], 0))

        def bodies_at(centers: Floats) -> Stratum:
            return self.bodies._replace(centers={slot: centers[:, self.owners]})

        # In t, the constant's distance from that mean in spreads, the squares of all that follows
        # a head add up to bend t^2 + 2 slope t and a constant.
        tried = np.concatenate([mean - spread, mean, mean + spread])
        each = bodies_at(tried).outcomes(np.concatenate([slots] * 3)).squares
        each *= (self.bodies.worth / self.heads.worth[self.owners])[:, None, None, None]
        count = len(self.heads.worth)
        np.add.at(
            each[:, :count].swapaxes(0, 1), self.owners[count:], each[:, count:].swapaxes(0, 1)
        )
        below, here, above = each[:, :count].reshape(3, *mean.shape)
        bend, slope = np.maximum((above + below) / 2 - here, 0), (above - below) / 4
        # Integrating over t leaves the squares at this center, and divides the density by `root`.
        root = np.sqrt(1 + bend)
        return Scores.added(
            self.scatter.total(slots, gram),
            self.heads.total(slots, gram),
            bodies_at(mean - spread * slope / (root * (1 + root))).total(slots, gram),
            _of_spreads(np.log(root), self.heads.worth, gram),
        )


def _copied(whole: Likelihood, begin: int, end: int) -> Stretches:
    positions, _, times, _ = whole.readings
    return Stretches(positions[:, None, begin:end], 1.0, times[begin:end] if times.size else None)


def _fewer(readings: Floats, axes: int) -> Stretches:
    dims, count, length = readings.shape
    if count <= _WORTH_POOLING * length * axes:
        return Stretches(readings, 1.0)
    pooled = condensed(readings.reshape(dims, -1), length * np.arange(count), length, axes)
    return pooled or Stretches(readings, 1.0)


def _of_spreads(s: Floats, worth: Floats, gram: bool) -> Scores:
    """What features s, shaped as outcomes, add with no z beside them. See `scoring`."""
    problems, _, groups, series, width = s.shape
    s, worth = s.swapaxes(2, 3).reshape(problems, -1, groups, width), worth.repeat(series)
    ds, nothing = -np.expm1(s[..., :1] - s), np.zeros(1)
    ds[..., 0] = 1.0
    s, ds = (each.reshape(problems, len(worth), -1) for each in (s, ds))
    products = ds.mT @ (ds * worth[:, None]) if gram else nothing
    return Scores(-worth @ s, products, nothing, nothing)
