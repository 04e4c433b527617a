"""Closing in on where a rising curve meets its target, for many curves at once.

Each value of a curve is the outcome of a climb, which may fail. A curve may also level off for
good, or end in a cliff.
"""

import numpy as np

from perrin.arrays import Bools, Floats, Ints

STRIDE = 2.5
"""The longest first step, in the logarithm or as a share of a coordinate's size."""

_CLOSE = 0.08
"""In standard errors; a last Newton step then leaves much less."""
_MOST_FAILURES, _STEEP = 10, 0.02


class Brackets:
    """A row a curve. Distances run from the peak, and the curve is in sigmas."""

    def __init__(self, target: Floats, first: Floats, room: Floats, is_log: Bools) -> None:
        self.target, self.room, self.is_log = target, room, is_log
        self.distance = np.minimum(first, room)
        """Where to look next; and in the end, the answer."""
        self.inner, self.inner_sigmas, self._failures = np.zeros((3, len(target)))
        self._has_leapt = np.zeros(len(target), dtype=bool)
        self.outer, self._outer_sigmas, self._sure, self._failed = np.full((4, len(target)), np.inf)

    @np.errstate(all="ignore")
    def take(self, k: Ints, sigmas: Floats, slope: Floats, failed: Bools) -> tuple[Bools, Bools]:
        """Take in the curves `k` at their distances. Returns which are found, and which stuck."""
        target, distance, is_log = self.target[k], self.distance[k], self.is_log[k]
        guess = self._guess(k, sigmas, slope)
        is_creeping = (sigmas > target) & (sigmas - target > 0.7 * (self._outer_sigmas[k] - target))
        retry = self._narrow(k, sigmas, failed)
        inner, outer, room = self.inner[k], self.outer[k], self.room[k]

        # Near the peak, or on a plateau at its height, the slope is only noise.
        is_sound = (guess >= inner) & (guess <= np.minimum(outer, room)) & (sigmas > 0.2 * target)
        is_found = is_sound & (abs(sigmas - target) < _CLOSE)
        # A curve that levels off just short of the target never gets there.
        is_found &= ~is_log | (abs(guess - distance) < 0.2)
        is_cliff, is_lost = inner > outer * (1 - 1e-3), self._failures[k] > _MOST_FAILURES

        farthest = np.minimum(inner + np.minimum(4 * inner, np.where(is_log, STRIDE, np.inf)), room)
        is_usable = is_sound & ~is_creeping & (guess < np.where(np.isinf(outer), farthest, outer))
        self.distance[k] = np.select(
            [is_found, is_cliff, is_lost, is_usable, np.isfinite(retry), np.isinf(outer)],
            [guess, inner, outer, guess, retry, farthest],
            (inner + outer) / 2,
        )
        return is_found, (is_cliff | is_lost) & ~is_found

    def _guess(self, k: Ints, sigmas: Floats, slope: Floats) -> Floats:
        """Newton's; but a power law's down a wall that steepens, as at the edge of a plateau."""
        target, inner, inner_sigmas = self.target[k], self.inner[k], self.inner_sigmas[k]
        span, rise = self.distance[k] - inner, sigmas - inner_sigmas
        power = slope * span / rise
        return np.where(
            (sigmas > target) & (power > 1),
            inner + span * ((target - inner_sigmas) / rise) ** (1 / power),
            self.distance[k] + (target - sigmas) / slope,
        )

    def _narrow(self, k: Ints, sigmas: Floats, failed: Bools) -> Floats:
        """Returns where a climb that failed, perhaps from too far off, deserves another try."""
        is_inside, distance = sigmas < self.target[k], self.distance[k]
        retry = np.where(is_inside, self._failed[k], np.inf)
        # A cliff may only be a climb that set out from afar and found a lower hill.
        leaps = is_inside & ~self._has_leapt[k] & (distance > self._sure[k] * (1 - _STEEP))
        leaps &= sigmas < self.target[k] - _CLOSE
        retry[leaps], self._sure[k[leaps]] = self._sure[k[leaps]], np.inf
        self._has_leapt[k] |= leaps
        self._failed[k] = np.where(failed & ~is_inside, distance, np.inf)
        self._failures[k] += failed & ~is_inside
        self._sure[k] = np.where(is_inside | failed, self._sure[k], distance)
        self.outer[k] = np.minimum(self._sure[k], np.minimum(self._failed[k], retry))
        self._outer_sigmas[k] = np.where(is_inside, np.inf, sigmas)
        self.inner[k[is_inside]] = distance[is_inside]
        self.inner_sigmas[k[is_inside]] = sigmas[is_inside]
        return retry
