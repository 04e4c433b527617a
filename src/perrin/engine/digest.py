"""The likelihood of a long, evenly spaced record of a linear equation, with no pass over it.

The record is boiled down once to a few made-up readings, as `abridgement` describes. That is exact
but for one thing: a block of a long track sees only the block before it. So each score tests that
the filter forgets that quickly, and otherwise goes to longer blocks or to the whole record.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.engine.abridgement import Abridgement, Layout
from perrin.engine.likelihood import Likelihood, Scores, in_every_lane

_SIZES = (16, 32, 128, 512)
_FEWEST_READINGS, _LEAST_GAIN = 100_000, 6
_ERROR, _ERROR_BELOW_PEAK = 1e-10, 1e-3
"""The most that short blocks may change: a reading's log-likelihood, and a fall from the peak."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Digest(Likelihood):
    whole: Likelihood
    abridgements: tuple[Abridgement, ...]
    """From the shortest blocks that are worth trying."""
    peak: float = -np.inf
    """A log-likelihood that is known to be reached."""

    @classmethod
    def over(cls, whole: Likelihood) -> Likelihood:
        """`whole` itself where nothing would be gained."""
        system = whole.system
        is_quadratic = system.scheme == "exact" and not (system.n_kicks or system.remembers)
        is_even = whole.pace.frame and not whole.readings.errors.size
        if not (is_quadratic and is_even and whole.n_sets == 1 and whole.cost >= _FEWEST_READINGS):
            return whole
        layout, useful = Layout.of(whole), []
        for size in _SIZES:
            if _LEAST_GAIN * (abridgement := Abridgement(layout, size)).cost < whole.cost:
                useful.append(abridgement)
                if not abridgement.n_blocks:
                    break
        return whole.as_kind(cls, whole=whole, abridgements=tuple(useful)) if useful else whole

    @cached_property
    def cost(self) -> int:
        return self.abridgements[0].cost

    def near(self, values: Floats) -> Likelihood:
        slots = in_every_lane(values)
        for index, abridgement in enumerate(self.abridgements):
            # The longest blocks take longer to sum than a search takes, and only serve its strays.
            if abridgement.size < _SIZES[-1] and abridgement.forgetting(slots).max() < _ERROR:
                if not abridgement.parts:
                    break
                peak = float(abridgement.score(slots, False).log_likelihood[0, 0])
                return replace(self, abridgements=self.abridgements[index:], peak=peak)
        return self.whole

    @np.errstate(invalid="ignore", over="ignore")
    def score(self, slots: Floats, sets: Ints | None = None, *, gram: bool = True) -> Scores:
        first, *others = self.abridgements
        further = replace(self, abridgements=tuple(others)) if others else self.whole
        if not first.parts:
            return self.whole.score(slots, gram=gram)
        scores = first.score(slots, gram)
        depths = np.maximum(self.peak - scores.log_likelihood, 0)
        allowed = _ERROR + _ERROR_BELOW_PEAK * depths / scores.scored[:, None]
        if (is_doubtful := (first.forgetting(slots) > allowed).any(axis=1)).any():
            for part, better in zip(
                scores, further.score(slots[is_doubtful], gram=gram), strict=True
            ):
                part[is_doubtful] = better
        return scores

    def on_pieces(self, warm: Ints, begin: Ints, end: Ints) -> Likelihood:
        """Any other cut is scored from the readings themselves."""
        return self.as_kind(Likelihood).on_pieces(warm, begin, end)
