"""The search for the best mixture: many starts on a sample of the points, then one on all."""

from typing import NamedTuple

import numpy as np

from perrin.arrays import Floats
from perrin.stats.em import Shape, climb, in_chunks

_SAMPLE = 2000
_K_MEANS = Shape(diagonal=True, spherical=True, tied=True)
# Multiply-adds that the starts may spend before the laggards among them are dropped.
_HEAT = 2e7


class Climb(NamedTuple):
    mixture: Floats
    score: float
    passes: int
    settled: bool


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
        if self.n <= 10 * _SAMPLE:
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
        spaced = np.sort(columns[:, :: 1 + self.n // (2 * _SAMPLE)])
        self.floors = np.array([_floor(column, narrowest) for column in spaced])
        self.floors = np.minimum(self.floors, (spreads / self.unit) ** 2)
        if shape.spherical:
            self.floors[:] = self.floors.max()

    def climb(
        self, mixture: Floats, passes: int, tolerance: float, table: Floats | None = None
    ) -> Climb:
        table = self.table if table is None else table
        return Climb(mixture, *climb(table, mixture, self.floors, self.shape, passes, tolerance))

    def around(self, means: Floats, table: Floats) -> Floats:
        """Equal round components at these means, as wide as the points lie about them."""
        k, dims = means.shape
        distances = (
            (table[1:] ** 2).sum(axis=0) + (means**2).sum(axis=1)[:, None] - 2 * means @ table[1:]
        )
        mixture = np.zeros((k, 1 + dims, 1 + dims))
        mixture[:, 0, 0], mixture[:, 1:, 0] = 1 / k, means
        mixture[:, 1:, 1:] = np.eye(dims) * (distances.min(axis=0) @ table[0]) / dims
        return mixture

    def best_start(self, k: int, starts: int, method: str, passes: int, tolerance: float) -> Floats:
        table = self.sample(k)
        field = [self.around(means, table) for means in self._seeds(table, k, starts, method)]
        if k == 1:
            return field[0]
        # Every other start skips k-means, which would steer them all to round clusters.
        for mixture in field[::2] if method == "kmeans" else ():
            climb(table, mixture, self.floors, _K_MEANS, 10, 1e-3)
        cost = k * table.size * (2 if self.shape.diagonal else len(table))
        # A sample's optimum needs finding only to well within its own noise.
        tolerance = max(tolerance, 0.01 / table.shape[1]) if tolerance else 0.0
        while starts > 1:
            heat = min(passes, max(int(_HEAT / cost / len(field)), 4 if len(field) > 3 else 12))
            runs = [self.climb(mixture, heat, tolerance, table) for mixture in field]
            merits = self.merits(runs, table.shape[1])
            field = [field[i] for i in np.argsort(-merits, kind="stable")[: -(-len(field) // 3)]]
            starts = 1 if all(run.settled for run in runs) else len(field)
        if table is not self.table and tolerance:
            self.climb(field[0], min(passes, 200), tolerance, table)
        return field[0]

    def merits(self, runs: list[Climb], n: int) -> Floats:
        """Each mean log-likelihood, less what components gain by shrinking onto ties or few points.

        Such a component is credited as if it had the average width, so it wins only where it
        explains points that lie apart.
        """
        mixtures = np.array([run.mixture for run in runs])
        weights, covariances = mixtures[..., 0, 0], mixtures[..., 1:, 1:]
        pooled = np.einsum("sk,skij->sij", weights, covariances)[:, None]
        own, usual = (np.linalg.cholesky(c).diagonal(0, -2, -1) for c in (covariances, pooled))
        fewest = 6 if self.shape.diagonal else 4 + 2 * len(self.floors)
        suspect = (own**2 < 1.01 * self.floors).any(axis=2) | (weights * min(n, self.n) < fewest)
        gains = (suspect * weights * np.log(usual / own).sum(axis=2).clip(min=0)).sum(axis=1)
        return np.asarray([run.score for run in runs] - gains)

    def sample(self, k: int) -> Floats:
        """Weighted points that stand for all, favouring far ones lest a small cluster be lost."""
        size = max(_SAMPLE, 10 * k * len(self.table))
        if self.n <= 2 * size:
            return self.table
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
        spread_out = method in ("kmeans", "k-means++")
        nearest, seeds = np.full((starts, 1, len(shares)), np.inf), []
        for c in range(k):
            chances = shares * (nearest if c and spread_out else nearest > 0)
            totals = np.cumsum(chances[:, 0], axis=1)
            draws = self.rng.random((starts, 3 if c and spread_out else 1)) * totals[:, -1:]
            picks = np.array([*map(np.searchsorted, totals, draws)])
            distances = (-2 * columns.T[picks.ravel()] @ columns).reshape(*picks.shape, -1)
            distances += squares
            distances += squares[picks, None]
            np.clip(distances, 0, nearest, out=distances)
            best = (distances @ shares).argmin(axis=1)
            nearest = distances[each, best, None]
            seeds.append(columns.T[picks[each, best]])
        return np.stack(seeds, axis=1)


def _floor(ordered: Floats, narrowest: float) -> float:
    """The least variance of a component, for a sorted column.

    Readings rounded to a step cannot show a peak much narrower than that step, and a variance of
    a third of its square leaves a component nothing to gain by sitting on one value.
    """
    gaps = np.diff(ordered)
    places = np.flatnonzero(gaps > 1e-13 * (ordered[-1] - ordered[0]))
    if not len(places):
        return np.inf
    distinct, gaps = ordered[places], gaps[places]
    repeats = np.diff(places, prepend=-1, append=len(ordered) - 1) - 1
    beside_ties = np.sort(np.repeat(gaps, repeats[1:] + repeats[:-1]))
    step = gaps.min()
    if len(beside_ties):
        step = min(beside_ties[(len(beside_ties) - 1) // 2], np.sort(gaps)[(len(gaps) - 1) // 2])
    middle_half = distinct[3 * len(distinct) // 4] - distinct[len(distinct) // 4]
    return float(max(step**2 / 3, narrowest * middle_half**2))
