"""Long tracks that each have a constant of their own, such as a center, from their pooled blocks.

Given the constant, a track's blocks are their mean block, many times over, and a scatter about it.
The scatter does not depend on the constant, so all tracks pool theirs. The mean block's likelihood
is a Gaussian in the constant, which is integrated over what the track's head says of it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.engine.likelihood import Likelihood, Scores
from perrin.engine.sigma_points import Moments, Stretches, alike, condensed
from perrin.engine.stratum import Stratum
from perrin.engine.system import system_of

_WORTH_POOLING = 2
"""Tracks of one length, to each reading that is kept of one."""


class LongTracks(NamedTuple):
    scatter: Stratum
    heads: Stratum
    means: Stratum
    """Each head's mean block, which stands for all its blocks."""

    @classmethod
    def of(cls, whole: Likelihood, starts: Ints, ends: Ints, blocks: Moments) -> LongTracks | None:
        """`starts` and `ends` are those of the heads, and the tracks own the `blocks`."""
        system, positions = whole.system, whole.readings.positions
        shared, size = replace(whole, system=system_of(system.model)), blocks.means.shape[2] // 2
        if not (apart := blocks.deviations()):
            return None
        # A block of zeros takes back all but what is quadratic in the deviations.
        nothing = Stretches(0 * apart.readings[:, :1], -blocks.counts.sum())
        scatter = Stratum.made_up(shared, [apart, nothing], size)
        heads, means = [], []
        for _, members in alike(ends - starts + size * blocks.counts.astype(np.int64)):
            head = positions[:, starts[members, None] + np.arange((ends - starts)[members[0]])]
            both = _fewer(np.dstack([head, blocks.means[:, members].cumsum(axis=2)]), system.axes)
            head, mean = np.split(both.readings, [-2 * size], axis=2)
            heads.append(Stretches(head, both.worth))
            means.append(Stretches(mean, both.worth * blocks.counts[members[0]]))
        return cls(
            scatter._replace(centers={system.slots.index(system.per_track[0]): np.zeros(1)}),
            Stratum.made_up(whole, heads),
            Stratum.made_up(shared, means, size),
        )

    def total(self, slots: Floats, gram: bool) -> Scores:
        system = self.heads.blocks.system
        slot, state = system.slots.index(system.per_track[0]), len(system.model.states)
        beliefs = self.heads.outcomes(slots).beliefs
        mean = beliefs[..., state]
        spread = np.sqrt(np.maximum(beliefs[..., system.size + state * (system.size + 1)], 0))
        # In t, the constant's distance from that mean in spreads, the squares of all the track's
        # blocks add up to bend t^2 + 2 slope t and a constant.
        tried = np.concatenate([mean - spread, mean, mean + spread])
        squares = (
            self.means._replace(centers={slot: tried}).outcomes(np.concatenate([slots] * 3)).squares
        )
        below, here, above = np.split(
            squares * (self.means.worth / self.heads.worth)[:, None, None, None], 3
        )
        bend, slope = np.maximum((above + below) / 2 - here, 0), (above - below) / 4
        # Integrating over t leaves the squares at this center, and divides the density by `root`.
        root = np.sqrt(1 + bend)
        centers = mean - spread * slope / (root * (1 + root))
        return Scores.added(
            self.scatter.total(slots, gram),
            self.heads.total(slots, gram),
            self.means._replace(centers={slot: centers}).total(slots, gram),
            _of_spreads(np.log(root), self.heads.worth, gram),
        )


def cost_of_long_tracks(lengths: Ints, size: int, axes: int) -> int:
    """In readings: a head twice, and a mean block four times."""
    counts = np.unique_counts(lengths).counts
    return (
        int(np.where(counts > _WORTH_POOLING * 4 * size * axes, 4 * size * axes, counts).sum())
        * 11
        * size
    )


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
