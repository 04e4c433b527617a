"""The density that proposes moves: a blend of mixtures, each in coordinates of its own."""

from dataclasses import dataclass

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.mcmc.mixture import Mixture, normalised
from perrin.mcmc.warp import Warp


@dataclass(frozen=True)
class Part:
    mixture: Mixture
    warp: Warp | None = None

    def log_density(self, points: Floats) -> Floats:
        straight, log_jacobian = self.straighten(points)
        return np.fmax(self.mixture.log_density(straight) + log_jacobian, -np.inf)

    def straighten(self, points: Floats) -> tuple[Floats, Floats | float]:
        return self.warp.straighten(points) if self.warp else (points, 0.0)

    def bend(self, points: Floats) -> Floats:
        return self.warp.bend(points) if self.warp else points


@dataclass(frozen=True)
class Proposal:
    parts: tuple[Part, ...]
    weights: tuple[float, ...]

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        counts = zip(self.parts, rng.multinomial(count, self.weights), strict=True)
        points = np.hstack([part.bend(part.mixture.draw(share, rng)) for part, share in counts])
        return points.take(rng.permutation(count), axis=1)

    def log_density(self, points: Floats) -> Floats:
        if len(self.parts) == 1:
            return self.parts[0].log_density(points)
        return normalised(self._terms(points))[1]

    def walk_noise(self, length: float, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
        """For each walk: two uniforms, a length, a normal a parameter, a chi-square a component."""
        size = self.parts[0].mixture.size
        freedoms = np.concatenate([part.mixture.freedoms for part in self.parts])
        pieces = (
            rng.random((*shape, 2)),
            np.minimum(length * rng.lognormal(size=(*shape, 1)), 1),
            rng.standard_normal((*shape, size)),
            rng.chisquare(freedoms + size, (*shape, len(freedoms))),
        )
        return np.concatenate(pieces, axis=-1)

    def walk(self, points: Floats, noise: Floats) -> Floats:
        """A Crank-Nicolson step: a random walk that leaves the proposal invariant.

        Each point draws the part, the component and the t's hidden scale that it might have come
        from, and steps within that normal distribution.
        """
        size, moved = len(points), np.empty_like(points)
        homes, first = _pick(normalised(self._terms(points))[0], noise[:, 0]), 3 + size
        for index, part in enumerate(self.parts):
            mixture, rows = part.mixture, np.flatnonzero(homes == index)
            if len(rows):
                straight, length = part.straighten(points[:, rows])[0], noise[rows, 2]
                distances = mixture.distances(straight)
                k = _pick(mixture.shares(distances)[0], noise[rows, 1])
                spread = mixture.freedoms[k] + distances[k, np.arange(len(rows))]
                kick = (mixture.roots[k] @ noise[rows, 3 : 3 + size, None])[..., 0].T
                kick *= length * np.sqrt(spread / noise[rows, first + k])
                pull = (np.sqrt(1 - length**2) - 1) * (straight - mixture.centers[k].T)
                moved[:, rows] = part.bend(straight + pull + kick)
            first += len(mixture.weights)
        return moved

    def _terms(self, points: Floats) -> Floats:
        return np.log(self.weights)[:, None] + [part.log_density(points) for part in self.parts]


def _pick(chances: Floats, uniforms: Floats) -> Ints:
    return np.asarray(np.sum(chances[:-1].cumsum(axis=0) < uniforms, axis=0))
