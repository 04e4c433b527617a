"""Blocks of one kind, drawn from all over a long record. Each stands for many like it."""

from typing import NamedTuple

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.engine.likelihood import Likelihood, Scores

FEWEST_BLOCKS, MOST_BLOCKS = 96, 192
READINGS = 1 << 15
"""In a stratum, as far as those numbers of blocks allow."""


class Stratum(NamedTuple):
    blocks: Likelihood
    """A set a block."""
    worth: Floats
    """For how many blocks each one stands."""
    centers: dict[int, Floats] | None = None
    """By slot, (blocks, series): values that take the place of those asked for."""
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

    def score(self, slots: Floats, gram: bool) -> Scores:
        """As `Likelihood.score`, with an axis of blocks after the first."""
        shape = len(slots), len(self.worth)
        each = slots[:, None, :, :, : self.blocks.system.n_values].repeat(shape[1], axis=1)
        for slot, centers in (self.centers or {}).items():
            each[..., slot, :] = centers[:, None, :, None]
        asked = each.reshape(-1, *each.shape[2:]), np.tile(np.arange(shape[1]), shape[0])
        scores = self.blocks.score(*asked, gram=gram)
        if self.counted:
            scores = Scores._make(
                map(np.subtract, scores, self.counted.score(*asked, gram=gram), strict=True)
            )
        return Scores._make(part.reshape(*shape, *part.shape[1:]) for part in scores)
