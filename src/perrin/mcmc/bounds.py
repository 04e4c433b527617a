"""Bounded parameters as smooth functions of free coordinates."""

from dataclasses import dataclass

import numpy as np

from perrin.arrays import Bools, Floats


def have_run_away(values: Floats) -> bool:
    """Whether any is so near the end of the floating-point range that only that end holds it."""
    sizes = abs(values)
    return bool(np.any((sizes > 1e150) | ((sizes > 0) & (sizes < 1e-300))))


@dataclass(frozen=True)
class Bounds:
    """The open box low < x < high. Points are columns, here and in the rest of the sampler.

    One bound gives a logarithmic coordinate and two a logistic one, so draws can pile up at a
    bound and never land on it. Each map is written about the allowed value nearest to zero, which
    keeps the digits of a parameter of 1e-15 however wide its bounds are.
    """

    low: Floats
    high: Floats

    def contain(self, points: Floats) -> Bools:
        inside: Bools = (points > self.low[:, None]) & (points < self.high[:, None])
        return np.asarray(inside.all(axis=0))

    def constrain(self, free: Floats) -> tuple[Floats, Floats]:
        """The parameters, and the log of the map's Jacobian up to a constant."""
        points, log_jacobian = free.copy(), np.zeros(free.shape[1])
        for row, edge, reach, share, straddles in self._maps():
            growth = np.expm1(free[row]) if straddles else np.exp(free[row])
            log_jacobian += free[row]
            if share:
                damping = 1 + share * (growth if straddles else growth - 1)
                log_jacobian -= 2 * np.log(damping)
                growth /= damping
            points[row] = reach * (1 - share) * growth if straddles else edge + reach * growth
        return points, log_jacobian

    def release(self, points: Floats) -> Floats:
        """The inverse of `constrain`."""
        free = points.copy()
        for row, edge, reach, share, straddles in self._maps():
            if straddles:
                ratio = points[row] / (reach * (1 - share))
                free[row] = np.log1p(ratio / (1 - share * ratio))
            else:
                ratio = (points[row] - edge) / reach
                free[row] = np.log(ratio * (1 - share) / (1 - share * ratio))
        return free

    def slopes(self, point: Floats) -> Floats:
        """The change of each free coordinate for a unit change of its parameter."""
        slopes = np.ones(len(point))
        for row, _, reach, _, _ in self._maps():
            room = np.array([point[row] - self.low[row], self.high[row] - point[row]])
            slopes[row] = np.sign(reach) * np.sum(1 / room)
        return slopes

    def _maps(self) -> list[tuple[int, float, float, float, bool]]:
        """For each bounded row: the bound nearer to zero, the way from it to where the free
        coordinate is 0, that way as a share of the whole width, and whether it ends at zero."""
        maps = []
        for row, (low, high) in enumerate(zip(self.low.tolist(), self.high.tolist(), strict=True)):
            edge, far = (low, high) if abs(low) <= abs(high) else (high, low)
            if np.isinf(edge):
                continue
            half_width, straddles = far / 2 - edge / 2, low < 0 < high
            reach = -edge if straddles else np.sign(far) if np.isinf(far) else half_width
            maps.append((row, edge, reach, reach / half_width / 2, straddles))
        return maps
