"""Blocks of one kind, drawn from a long record or made up. Each stands for many like it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from perrin.arrays import Floats, Ints, read_only
from perrin.engine.likelihood import Likelihood, Outcomes, Scores
from perrin.engine.schedule import Readings
from perrin.engine.sigma_points import Stretches

FEWEST_BLOCKS, MOST_BLOCKS = 96, 192
READINGS = 1 << 15
"""In a stratum, as far as those numbers of blocks allow."""


class Stratum(NamedTuple):
    blocks: Likelihood
    """A set a block."""
    worth: Floats
    """For how many blocks each one stands."""
    centers: dict[int, Floats] | None = None
    """By slot, what takes the place of the values asked for, in the shape of `outcomes`."""
    counted: Likelihood | None = None
    """The part of each block that another stratum has scored already."""

    @classmethod
    def drawn(cls, whole: Likelihood, spans: Ints, most: int) -> Stratum:
        """One at random from each run of `spans`, so that no rhythm in the record is met in step.

        `spans` is (3, blocks): where each filter starts, and where its scoring begins and ends.
        """
        count = spans.shape[1]
        wanted = np.clip(READINGS // np.mean(spans[2] - spans[0]), FEWEST_BLOCKS, most)
        cuts = np.linspace(0, count, min(int(wanted), count) + 1).astype(np.int64)
        chosen = np.random.default_rng(0).integers(cuts[:-1], cuts[1:])
        return cls(whole.on_spans(*spans[:, chosen]), np.diff(cuts) * 1.0)

    @classmethod
    def made_up(cls, whole: Likelihood, groups: Sequence[Stretches], warm_up: int = 0) -> Stratum:
        """Each stretch as a track of its own."""
        dims, counts, lengths = np.array([group.readings.shape for group in groups]).T
        starts = np.append(0, lengths.repeat(counts).cumsum())
        positions = np.hstack([group.readings.reshape(dims[0], -1) for group in groups])
        times = np.concatenate([group.times(whole.pace.frame) for group in groups])
        parts = np.ascontiguousarray(positions), np.empty((0, 0)), times, starts
        own = replace(whole, readings=Readings._make(map(read_only, parts)))
        worth = np.repeat([group.worth for group in groups], counts)
        return cls(own.on_spans(starts[:-1], starts[:-1] + warm_up, starts[1:]), worth)

    def score(self, slots: Floats, gram: bool) -> Scores:
        """As `Likelihood.score`, with an axis of blocks after the first."""
        asked = self._for_each_block(slots)
        scores = self.blocks.score(*asked, gram=gram)
        if self.counted:
            scores = Scores._make(
                map(np.subtract, scores, self.counted.score(*asked, gram=gram), strict=True)
            )
        shape = len(slots), len(self.worth)
        return Scores._make(part.reshape(*shape, *part.shape[1:]) for part in scores)

    def total(self, slots: Floats, gram: bool) -> Scores:
        return self.score(slots, gram).weighed(self.worth)

    def outcomes(self, slots: Floats) -> Outcomes:
        """Each part is (problems, blocks, groups, series, WIDTH, ...)."""
        shape = len(slots), len(self.worth)
        found = self.blocks.outcomes(*self._for_each_block(slots))
        return Outcomes._make(
            part.reshape(*shape, *part.shape[1:]).swapaxes(2, 3) for part in found
        )

    def _for_each_block(self, slots: Floats) -> tuple[Floats, Ints]:
        count = len(self.worth)
        each = slots[:, None, :, :, : self.blocks.system.n_values].repeat(count, axis=1)
        for slot, centers in (self.centers or {}).items():
            each[..., slot, :] = centers
        return each.reshape(-1, *each.shape[2:]), np.arange(len(slots) * count) % count
