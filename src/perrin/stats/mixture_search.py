"""The search for the best mixture: many starts on a sample of the points, then one on all."""

from functools import partial
from typing import Any

import numpy as np

from perrin.arrays import Floats
from perrin.stats.em import Climb, Shape, climb, cost_of_pass
from perrin.stats.em_newton import by_newton
from perrin.stats.em_pass import in_chunks

_SAMPLE = 2000
_SLOW = 2.0
_K_MEANS = Shape(diagonal=True, spherical=True, tied=True)
# Multiply-adds that the starts may spend before the laggards among them are dropped.
_HEAT = 2e7


class Search:
    """Points in units of their own spread, and how narrow a component may become in them."""

    def __init__(
        self,
        points: Floats,
        weights: Floats,
        shape: Shape,
        narrowest: float,
        rng: np.random.Generator,
    ) -> None:
        self.n, self.shape, self.rng = len(points), shape, rng
        # Sorted rows make the starts independent of row order; on much data they agree anyway.
        if self.n <= 2 * _SAMPLE or points.size <= 50 * _SAMPLE:
            order = np.argsort(points[:, 0])
            if (np.diff(points[order, 0]) == 0).any():
                order = np.lexsort((weights, *points.T[::-1]))
            points, weights = points[order], weights[order]
        self.table = in_chunks(points.T, weights)
        shares, columns = self.table[0, : self.n], self.table[1:, : self.n]
        self.origin = np.einsum("in,n->i", columns, shares)
        columns -= self.origin[:, None]
        spreads = np.sqrt(np.einsum("in,in,n->i", columns, columns, shares))
        self.unit = np.full_like(spreads, spreads.max()) if shape.spherical else spreads
        columns *= 1 / self.unit[:, None]
        count = max(weights.sum(), self.n)
        spaced = np.sort(columns[:, :: 1 + self.n // (2 * _SAMPLE)])
        floors, self.rounded = map(
            np.array, zip(*(_floor(c, narrowest, count) for c in spaced), strict=True)
        )
        self.floors = np.minimum(floors, (spreads / self.unit) ** 2)
        if shape.spherical:
            self.floors[:] = self.floors.max()

    def climb(
        self, mixture: Floats, passes: int, tolerance: float, table: Floats | None = None
    ) -> Climb:
        table = self.table if table is None else table
        return climb(table, mixture, self.floors, self.shape, passes, tolerance)

    def around(self, means: Floats, table: Floats) -> Floats:
        """For (starts, k, d) means, round components as wide as their nearest points lie."""
        starts, k, dims = means.shape
        distances = np.sum(means**2, axis=2)[..., None] - 2 * means @ table[1:]
        distances += np.sum(table[1:] ** 2, axis=0)
        owned = (distances == distances.min(axis=1, keepdims=True)) * table[0]
        squares, shares = np.einsum("skn,skn->sk", owned, distances), owned.sum(axis=2)
        # A mean with hardly a point near it takes the width of the others.
        few = 1 / table.shape[1] ** 2
        variances = (squares + few * squares.sum(axis=1, keepdims=True)) / (shares + few) / dims
        mixtures = np.zeros((starts, k, 1 + dims, 1 + dims))
        mixtures[..., 0, 0], mixtures[..., 1:, 0] = 1 / k, means
        mixtures[..., 1:, 1:] = np.eye(dims) * variances[..., None, None]
        return mixtures

    def best_start(
        self, k: int, starts: int | None, method: str, passes: int, tolerance: float
    ) -> Floats:
        """Starts race in heats, of which the best third goes on."""
        table = self.sample(k)
        cost = cost_of_pass(table, k, self.shape)
        affordable = max(_HEAT / 8 / cost, self.table.size / table.size / 5)
        starts = 1 if k == 1 else starts or int(np.clip(affordable, 4, 20))
        distinct = {}
        for i, mixture in enumerate(self.around(self._seeds(table, k, starts, method), table)):
            key = float(i)
            # Later starts skip k-means, which would steer them all to round clusters.
            if method == "kmeans" and i < max(4, starts // 3) and not _by_weight(i):
                mixture, score, *_ = climb(table, mixture, self.floors, _K_MEANS, 10, 1e-3)
                key = round(score, 4)
            distinct[key] = mixture
        field = [*distinct.values()]
        # A sample's optimum needs finding only to well within its own noise.
        tolerance = tolerance and max(tolerance, 0.01 / table.shape[1])
        while len(field) > 1:
            heat = min(passes, max(int(_HEAT / cost / len(field)), 3 if starts > 4 else 2))
            runs = [self.climb(mixture, heat, tolerance, table) for mixture in field]
            kept = 1 if all(run.settled for run in runs) else -(-len(field) // 3)
            order = np.argsort(-self.merits(runs, table.shape[1]), kind="stable")
            field = [runs[i].mixture for i in order[:kept]]
        if not (10 * table.size < self.table.size and tolerance):
            return np.asarray(field[0])
        run = self.climb(field[0], min(passes, 200), tolerance, table)
        # The slopes then cost about one pass over all the points.
        size = self.n // int(np.count_nonzero(np.tril(run.mixture)))
        if run.slowness < _SLOW or size < 4 * _SAMPLE:
            return run.mixture
        sample = self._drawn(size)
        near = self.climb(run.mixture, 200, 0.01 / size, sample).mixture
        step = partial(self.climb, passes=1, tolerance=0.0)
        return by_newton(near, step, partial(step, table=sample), 1 / self.n)

    def merits(self, runs: list[Climb], n: int) -> Floats:
        """Each mean log-likelihood, less what components gain by shrinking onto ties or few points.

        They are credited as if they had an ordinary width, so they win only where they explain
        points that lie apart.
        """
        mixtures = np.array([run.mixture for run in runs])
        weights, covariances = mixtures[..., 0, 0], mixtures[..., 1:, 1:]
        pooled = np.einsum("sk,skij->sij", weights, covariances)[:, None]
        own, usual = (np.linalg.cholesky(c).diagonal(0, -2, -1) for c in (covariances, pooled))
        thin = weights * min(n, self.n) < (6 if self.shape.diagonal else 4 + 2 * len(self.floors))
        on_ties = (own**2 < 1.01 * self.floors) & ~self.rounded
        credited = np.where(on_ties, 0.5, np.where(thin[..., None], usual, own))
        gains = (weights * np.log(credited / own).sum(axis=2).clip(min=0)).sum(axis=1)
        return np.asarray([run.score for run in runs] - gains)

    def sample(self, k: int) -> Floats:
        """Weighted points that stand for all, favouring far ones lest a small cluster be lost."""
        size = max(_SAMPLE, 10 * k * len(self.table))
        return self.table if self.n <= 2 * size else self._drawn(size)

    def _drawn(self, size: int) -> Floats:
        shares, columns = self.table[0], self.table[1:]
        chances = np.einsum("in,in->n", columns, columns)
        chances += np.einsum("n,n", chances, shares)
        chances *= shares
        picks = np.cumsum(chances)
        picks = np.searchsorted(picks, (np.arange(size) + self.rng.random(size)) * picks[-1] / size)
        return in_chunks(columns[:, picks], shares[picks] / chances[picks])

    def _seeds(self, table: Floats, k: int, starts: int, method: str) -> Floats:
        """(starts, k, d) points, each the best of a few drawn by distance from those before."""
        shares, columns = table[0], table[1:]
        squares, each = (columns**2).sum(axis=0), np.arange(starts)
        is_spread = ~_by_weight(each) & (method in ("kmeans", "k-means++"))
        nearest, seeds = np.full((starts, 1, len(shares)), np.inf), []
        for c in range(k):
            chances = shares * np.where(is_spread[:, None, None] & (c > 0), nearest, nearest > 0)
            totals = np.cumsum(chances[:, 0], axis=1)
            draws = self.rng.random((starts, 3 if c else 1)) * totals[:, -1:]
            picks = np.array([*map(np.searchsorted, totals, draws, strict=True)])
            distances = (-2 * columns.T[picks.ravel()] @ columns).reshape(*picks.shape, -1)
            distances += squares
            distances += squares[picks, None]
            np.clip(distances, 0, nearest, out=distances)
            best = (distances @ shares).argmin(axis=1) * is_spread
            nearest = distances[each, best, None]
            seeds.append(columns.T[picks[each, best]])
        return np.stack(seeds, axis=1)


def _by_weight(start: Any) -> Any:
    """Whether a start ignores distance, by which one wide cluster would draw all spare seeds."""
    return (start >= 3) & (start % 2 == 1)


def _floor(ordered: Floats, narrowest: float, count: float) -> tuple[float, bool]:
    """A component's least variance along a sorted column, and whether the column is rounded.

    Readings rounded to a step cannot show a peak much narrower than that step. A component of
    variance v steps squared gains 2 exp(-2 pi^2 v) a point by sitting on one value; the floor keeps
    the total of that below 2.
    """
    gaps, repeated = ordered[1:] - ordered[:-1], 0.0
    if (step := gaps.min()) <= (rounding := 1e-13 * (ordered[-1] - ordered[0])):
        if not len(places := np.flatnonzero(gaps > rounding)):
            return np.inf, True
        repeats = np.diff(places, prepend=-1, append=len(gaps)) - 1
        ordered, gaps, repeated = ordered[places], gaps[places], float(np.mean(repeats > 0))
        beside_ties = np.repeat(gaps, repeats[1:] + repeats[:-1])
        step = min(np.sort(each)[(len(each) - 1) // 2] for each in (gaps, beside_ties))
    middle_half = ordered[3 * len(ordered) // 4] - ordered[len(ordered) // 4]
    variance = step**2 * max(np.log(count) / (2 * np.pi**2), 1 / 4)
    return float(max(variance, narrowest * middle_half**2)), bool(repeated > 1 / 3)
