"""What the rounds of tuning have shown: how well jumps mix, and whether to go on."""

import numpy as np

from perrin.arrays import Floats
from perrin.mcmc.moves import Kernel, Stretch

_LONGEST_WAIT = 2000
_NEGLIGIBLE_MASS = 0.01
_REMEDY = "give every parameter a proper prior, or choose less entangled parameters"


class Rounds:
    def __init__(self) -> None:
        self.spent = 0
        self._lags: list[float] = []
        self._ranges: list[Floats] = []
        self._out_of_reach, self._is_creeping = 0.0, False

    def add(self, stretch: Stretch, kernel: Kernel) -> None:
        self.spent += stretch.accepted.size
        lag, self._out_of_reach = _judge(stretch, kernel)
        self._lags.append(lag)
        self._ranges.append(np.ptp(np.quantile(stretch.points, [0.01, 0.99], axis=(1, 2)), axis=0))
        self._is_creeping = kernel.lure_beyond is not None and _is_growing(self._ranges)

    @property
    def lag(self) -> float:
        """The autocorrelation time of jumps. One round can be lucky, so the worse of two."""
        return max(self._lags[-2:])

    def have_done_enough(self, draws: int) -> bool:
        """Whether more rounds would neither find new ground nor save work on `draws` draws."""
        lags, lag = self._lags, self.lag
        wasted = np.clip(draws, 10_000, 100_000) * (lag - 1) * min(10 * (lag - 1), 4)
        is_level = len(lags) > 20 and min(lags[:-8]) < 1.05 * min(lags[-8:]) and lag < 30
        return (self.spent > wasted or is_level) and not self._is_creeping

    @property
    def doubt(self) -> str | None:
        if (share := self._out_of_reach) > _NEGLIGIBLE_MASS:
            return f"tuning found {share:.0%} of the mass where the chains seldom go; {_REMEDY}"
        if self._is_creeping:
            return f"tuning did not find the end of a ridge or tail; {_REMEDY}"
        return None


def _is_growing(ranges: list[Floats]) -> bool:
    """Whether the last two rounds both reached clearly farther than any up to four rounds ago."""
    return len(ranges) > 4 and any(np.min(ranges[-2:], axis=0) > 1.05 * np.max(ranges[:-4], axis=0))


def _judge(stretch: Stretch, kernel: Kernel) -> tuple[float, float]:
    """The autocorrelation time of jumps alone, and the share of the mass that they miss.

    Both follow from the wait for a jump out of each state, which unlike the acceptance rate is
    sensitive to a thin tail.
    """
    is_jump = np.arange(stretch.accepted.shape[1]) % (kernel.jumps + 1) < kernel.jumps
    offers = np.sort(stretch.offered_log_weights[:, is_jump], axis=None)
    states = stretch.log_weights[:, len(is_jump) // 2 :].ravel()
    below = np.searchsorted(offers, states)
    sums = np.logaddexp.accumulate(np.r_[-np.inf, offers])
    waits = len(offers) / (len(offers) - below + np.exp(sums[below] - states))
    odds = np.exp(-stretch.lures[:, len(is_jump) // 2 :].ravel())
    lag = np.average(2 * np.fmin(waits, _LONGEST_WAIT) - 1, weights=odds)
    return max(1.0, float(lag)), float(np.average(waits > _LONGEST_WAIT, weights=odds))
