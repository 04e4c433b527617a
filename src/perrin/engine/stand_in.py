"""The likelihood of a very long record, from a sample of its blocks.

Scaled up, a sample has the right likelihood on average but far too much noise. So the blocks are
weighed, as in a survey's regression estimator, until they give the whole record's value, gradient
and information at a few anchors. The models that fit millions of readings differ so little that
these few totals fix the noise for all of them. What the totals leave unexplained of the blocks'
values gives each answer a standard error. Where that is too large, the point becomes an anchor.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.compiled.graph import WIDTH
from perrin.engine.block_sample import sample_blocks
from perrin.engine.likelihood import Likelihood, Pass, Scores
from perrin.engine.stratum import Stratum

_NEAR_PEAK = 30.0
_EXACTNESS = 0.01
"""In log-likelihood: how closely the weights must give each total."""
_DOUBT = np.polynomial.Polynomial([0.06, 0.02, 0.004])
"""The standard error allowed at a depth below the peak. Far down, it hardly matters."""


class Weighing(NamedTuple):
    origin: float
    """The log-likelihood at the first anchor."""
    origins: Floats
    """That of each block there."""
    peak: float
    """By how much the highest anchor is above it."""
    terms: Floats
    """(blocks, totals)"""
    totals: Floats
    weights: Floats
    unexplained: Floats
    """(blocks, blocks): from their values to the error of predicting each from the others."""


@dataclass(frozen=True, eq=False, kw_only=True)
class StandIn(Likelihood):
    """Its first anchor, whether recalled or scored, should be near the peak."""

    whole: Likelihood
    strata: list[Stratum]
    weighings: list[Weighing]
    """The latest, once there is an anchor."""
    learns: bool = True

    @classmethod
    def of_blocks(cls, whole: Likelihood, size: int) -> StandIn:
        return whole.as_kind(cls, whole=whole, strata=sample_blocks(whole, size), weighings=[])

    @property
    def cost(self) -> int:
        return sum(stratum.blocks.cost for stratum in self.strata)

    @property
    def strain(self) -> float:
        """The typical relative change in a weight: large where the blocks are unlike the whole."""
        return float(np.sqrt(np.mean((self.weighings[-1].weights / self._worth - 1) ** 2)))

    def copy(self, learns: bool) -> StandIn:
        return replace(self, weighings=[*self.weighings], learns=learns)

    @np.errstate(invalid="ignore", over="ignore")
    def recall(self, passes: Sequence[Pass]) -> None:
        """Take as anchors, best first, the passes that a search has made near the peak."""
        ranked = sorted(passes, key=lambda each: -each.scores.log_likelihood[0, 0])
        for slots, true in ranked:
            if true.log_likelihood[0, 0] > ranked[0].scores.log_likelihood[0, 0] - _NEAR_PEAK:
                blocks = self._blocks(slots, True)
                self._anchor(blocks.log_likelihood[0], blocks.gram[0], true)

    @np.errstate(invalid="ignore", over="ignore")
    def score(self, slots: Floats, sets: Ints | None = None, *, gram: bool = True) -> Scores:
        blocks = self._blocks(slots, gram)
        asked = blocks.log_likelihood[..., : 1 if gram else None]
        is_anchor = np.zeros(len(slots), dtype=bool)
        while self.learns and (doubts := self._doubts(asked) * ~is_anchor).max() > 1:
            is_anchor[row := doubts.argmax()] = True
            true = self.whole.score(slots[[row]], gram=gram)
            self._anchor(blocks.log_likelihood[row], blocks.gram[row], true)
        last = self.weighings[-1]
        values = last.origin + last.weights @ (blocks.log_likelihood - last.origins[:, None])
        values[~np.isfinite(values)] = -np.inf
        return Scores(values, *(np.tensordot(last.weights, part, (0, 1)) for part in blocks[1:]))

    def _blocks(self, slots: Floats, gram: bool) -> Scores:
        by_stratum = zip(*(stratum.score(slots, gram) for stratum in self.strata), strict=True)
        return Scores._make(np.concatenate(parts, axis=1) for parts in by_stratum)

    @property
    def _worth(self) -> Floats:
        return np.concatenate([stratum.worth for stratum in self.strata])

    def _doubts(self, values: Floats) -> Floats:
        """Each problem's standard error, as a multiple of that allowed."""
        if not self.weighings:
            return np.full(len(values), 2.0)
        last = self.weighings[-1]
        rises = values - last.origins[:, None]
        allowed = _DOUBT(np.maximum(last.peak - last.weights @ rises, 0))
        errors = np.linalg.norm(last.unexplained @ rises, axis=1)
        return np.asarray(np.nan_to_num(errors / allowed).max(axis=1))

    def _anchor(self, values: Floats, grams: Floats, true: Scores) -> None:
        """`values` and `grams` are the blocks', and `true` the whole record's, for one problem."""
        value = true.log_likelihood[0]
        first = value[0], values[:, 0], 0.0, np.empty((len(values), 0)), np.empty(0)
        origin, origins, peak, terms, totals = self.weighings[-1][:5] if self.weighings else first
        more, wanted = values - origins[:, None], value - origin
        peak = max(peak, wanted[0])
        scale = 1 / (1 + np.maximum(peak - wanted, 0))
        if grams.size:
            # The information of an outline and its blocks adds up to the whole's only on average.
            is_outlined = any(stratum.counted for stratum in self.strata)
            entries, sizes = _entries(true.gram[0], with_information=not is_outlined)
            more = np.column_stack([more[:, 0], grams[:, *entries] / sizes])
            wanted, scale = np.append(wanted[0], true.gram[0, *entries] / sizes), scale[0]
        more, wanted = more * scale, wanted * scale
        is_finite = np.isfinite(more.sum(axis=0) + wanted)
        terms, totals = np.hstack([terms, more[:, is_finite]]), np.append(totals, wanted[is_finite])
        weighed = _regression(self._worth, terms, totals)
        self.weighings[:] = [Weighing(origin, origins, peak, terms, totals, *weighed)]


def _entries(gram: Floats, with_information: bool) -> tuple[tuple[Ints, Ints], Floats]:
    """Where a Gram matrix holds the gradient and the information, and their natural sizes."""
    is_probe = np.arange(len(gram)) % WIDTH > 0
    rows, columns = np.tril_indices(len(gram))
    is_gradient = columns == rows // WIDTH * WIDTH
    is_used = is_probe[rows] & (is_gradient | (is_probe[columns] & with_information))
    lengths = np.sqrt(gram.diagonal())
    # A probe that does much less than the others runs along a ridge, and is not scaled up as far.
    lengths = np.where(is_probe, lengths.clip(min=0.3 * lengths[is_probe].max()), 1.0)
    rows, columns = rows[is_used], columns[is_used]
    return (rows, columns), lengths[rows] * lengths[columns]


def _regression(worth: Floats, terms: Floats, totals: Floats) -> tuple[Floats, Floats]:
    """The weights nearest to the blocks' worth that give the totals, and what stays unexplained."""
    leeway = np.sqrt(worth * (worth - 1))
    left, sizes, right = np.linalg.svd(leeway[:, None] * terms, full_matrices=False)
    shrunk = sizes / (sizes**2 + _EXACTNESS**2)
    change = left @ (shrunk * (right @ (totals - worth @ terms)))
    rest = np.eye(len(worth)) - left * (sizes * shrunk) @ left.T
    return worth + leeway * change, rest * leeway / rest.diagonal()[:, None]
