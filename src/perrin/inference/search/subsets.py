"""Which coefficients are worth their price, where the likelihood is quadratic in them."""

import itertools
from collections.abc import Iterable

import numpy as np

from perrin.arrays import Bools, Floats

_ALIKE, _MOST_DOUBLE_SWAPS = 0.2, 24
_AS_GOOD = 2.0
"""In log-likelihood, less the prices."""


class Subsets:
    """A subset is a mask of the coefficients that are kept; the others are held at zero."""

    def __init__(self, point: Floats, covariance: Floats, prices: Floats) -> None:
        self._sizes, self._prices = np.sqrt(covariance.diagonal()), prices
        self._scores = point / self._sizes
        self._correlation = covariance / np.outer(self._sizes, self._sizes)

    def best(self) -> Bools:
        """Drop, add and swap terms while that pays."""
        kept = np.ones(len(self._prices), dtype=bool)
        while True:
            found = self._cheapest(kept, ((index,) for index in range(len(kept))))
            if self._cost(found) >= self._cost(kept):
                found = self._cheapest(kept, self._swaps(kept))
            if self._cost(found) >= self._cost(kept):
                return kept
            kept = found

    def rival(self, kept: Bools) -> Bools | None:
        """Other terms in the place of some that were kept, if any do about as well."""
        found = self._cheapest(kept, self._swaps(kept))
        is_close = found is not kept and self._cost(found) < self._cost(kept) + _AS_GOOD
        return found if is_close else None

    def point(self, kept: Bools) -> Floats:
        scores = self._scores - self._correlation[:, ~kept] @ self._pull(kept)
        return np.asarray(scores * self._sizes)

    def _pull(self, kept: Bools) -> Floats:
        dropped = self._correlation[np.ix_(~kept, ~kept)]
        return np.asarray(np.linalg.solve(dropped, self._scores[~kept]), float)

    def _cost(self, kept: Bools) -> float:
        return float(self._scores[~kept] @ self._pull(kept) / 2 + self._prices @ kept)

    def _cheapest(self, kept: Bools, flips: Iterable[tuple[int, ...]]) -> Bools:
        others = (kept ^ (np.bincount(each, minlength=len(kept)) > 0) for each in flips)
        return min(others, key=self._cost, default=kept)

    def _swaps(self, kept: Bools) -> list[tuple[int, ...]]:
        """Of one term for a like one, and of two: 1 and x**3 can stand in for x and x**2."""
        likeness = abs(self._correlation) * np.outer(kept, ~kept)
        pairs = np.argwhere(likeness > _ALIKE).tolist()
        single = sorted(map(tuple, pairs), key=lambda pair: -likeness[pair])
        double = (a + b for a, b in itertools.combinations(single[:_MOST_DOUBLE_SWAPS], 2))
        return [*single, *(each for each in double if len(set(each)) == 4)]
