"""A mixture of Student-t densities, and how it is fitted to draws."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from perrin.arrays import Floats
from perrin.mcmc.modes import inverse

_TAIL_CHOICES = np.array([1.0, 2, 4, 8, 16, 40, 200])
_CACHED_VALUES = 2**15
_log_gamma = np.vectorize(math.lgamma, otypes=[float])


@dataclass(frozen=True)
class Mixture:
    """Component k is centers[k] + roots[k] @ t, with `freedoms[k]` degrees of freedom.

    Covariances are never formed, because their squares would underflow or lose thin directions.
    """

    weights: Floats
    centers: Floats
    roots: Floats
    freedoms: Floats

    @property
    def size(self) -> int:
        return int(self.centers.shape[1])

    def joined(self, other: Mixture, share: float) -> Mixture:
        return Mixture(
            np.concatenate([(1 - share) * self.weights, share * other.weights]),
            np.concatenate([self.centers, other.centers]),
            np.concatenate([self.roots, other.roots]),
            np.concatenate([self.freedoms, other.freedoms]),
        )

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Points in the order of their components."""
        points, done = rng.standard_normal((self.size, count)), 0
        for k, share in enumerate(rng.multinomial(count, self.weights).tolist()):
            part = points[:, done : done + share]
            part *= np.sqrt(self.freedoms[k] / rng.chisquare(self.freedoms[k], share))
            np.add(self.roots[k] @ part, self.centers[k, :, None], out=part)
            done += share
        return points

    def log_density(self, points: Floats) -> Floats:
        step = max(64, _CACHED_VALUES // self.centers.size)
        pieces = (points[:, i : i + step] for i in range(0, points.shape[1] or 1, step))
        return np.concatenate([self.shares(self.distances(piece))[1] for piece in pieces])

    def whiten(self, points: Floats) -> Floats:
        """(components, parameters, points): each point as each component sees it."""
        return self._inverses @ (points - self.centers[:, :, None])

    def distances(self, points: Floats) -> Floats:
        return _squared_lengths(self.whiten(points))

    def shares(self, distances: Floats) -> tuple[Floats, Floats]:
        """The chance that each point came from each component, and the mixture's log density."""
        freedoms = self.freedoms[:, None]
        terms = np.log(distances + freedoms)
        terms *= -(freedoms + self.size) / 2
        terms += self._log_factors[:, None]
        return normalised(terms)

    def refitted(self, points: Floats, repeats: float, iterations: int) -> Mixture:
        """EM on draws of which about every `repeats`-th is new.

        Each component is drawn towards its former shape, which keeps it from collapsing on a
        repeated draw and needs no floor in the units of the parameters.
        """
        fit, memory = self, repeats * (self.size + 2)
        for iteration in range(iterations):
            white = fit.whiten(points)
            distances = _squared_lengths(white)
            shares = np.nan_to_num(fit.shares(distances)[0], copy=False)
            freedoms = fit.freedoms
            if iteration % 4 == 3:
                freedoms = _best_freedoms(distances, shares, self.size)
            pull = shares * (freedoms[:, None] + self.size) / (freedoms[:, None] + distances)
            total = pull.sum(axis=1)[:, None, None]
            shift = white @ pull[:, :, None] / (total + repeats)
            white -= shift
            white *= np.sqrt(pull)[:, None]
            former = fit._inverses @ self.roots
            scatter = white @ white.mT + memory * former @ former.mT
            counts = shares.sum(axis=1) + repeats
            fit = Mixture(
                counts / counts.sum(),
                fit.centers + (fit.roots @ shift)[..., 0],
                fit.roots @ np.linalg.cholesky(scatter / (total + memory)),
                freedoms,
            )
        return fit

    def split(self, points: Floats, least: float, most: int) -> Mixture:
        """Halve the `most` skewed components that hold `least` points, along their skew."""
        white = self.whiten(points)
        distances = _squared_lengths(white)
        shares = np.nan_to_num(self.shares(distances)[0], copy=False)
        excess = np.minimum(distances, 4 * self.size + 16) - self.size - 2
        skew = white @ (shares * excess / np.sqrt(1 + distances / (4 * self.size + 16)))[..., None]
        strength = np.linalg.norm(skew[..., 0], axis=1)
        skew /= strength[:, None, None]
        chosen = np.flatnonzero((shares.sum(axis=1) > least) & (strength > 0))
        chosen = chosen[np.argsort(-(strength**2 / shares.sum(axis=1))[chosen])][:most]
        shift = 0.6 * self.roots[chosen] @ skew[chosen]
        narrowed = self.roots[chosen] - shift @ skew[chosen].mT / 3
        weights, centers, roots = self.weights.copy(), self.centers.copy(), self.roots.copy()
        weights[chosen] /= 2
        centers[chosen] -= shift[..., 0]
        roots[chosen] = 0.9 * narrowed
        return Mixture(
            np.concatenate([weights, weights[chosen]]),
            np.concatenate([centers, self.centers[chosen] + shift[..., 0]]),
            np.concatenate([roots, 1.1 * narrowed]),
            np.concatenate([self.freedoms, self.freedoms[chosen]]),
        )

    def widened(self) -> Mixture:
        """The same components with heavy tails, and with more weight on the slight ones."""
        weights = np.sqrt(self.weights) / np.sqrt(self.weights).sum()
        return Mixture(weights, self.centers, self.roots, np.minimum(self.freedoms / 2, 4).clip(1))

    @cached_property
    def _inverses(self) -> Floats:
        return inverse(self.roots)

    @cached_property
    def _log_factors(self) -> Floats:
        volumes = np.linalg.slogdet(self.roots)[1]
        return np.asarray(np.log(self.weights) - volumes + _log_constant(self.freedoms, self.size))


def normalised(terms: Floats) -> tuple[Floats, Floats]:
    """The shares of exp(terms) in each column, written over `terms`, and the log of their sum."""
    largest = terms.max(axis=0)
    terms -= largest
    total = np.exp(terms, out=terms).sum(axis=0)
    terms /= total
    return terms, largest + np.log(total)


def _squared_lengths(white: Floats) -> Floats:
    return np.asarray(np.einsum("kpn,kpn->kn", white, white))


def _log_constant(freedoms: Floats, size: int) -> Floats:
    """The factor of (freedoms + distance) ** (-(freedoms + size) / 2), apart from a power of pi."""
    gammas = _log_gamma((freedoms + size) / 2) - _log_gamma(freedoms / 2)
    return np.asarray(gammas + freedoms / 2 * np.log(freedoms))


def _best_freedoms(distances: Floats, shares: Floats, size: int) -> Floats:
    decays = [(nu + size) / 2 * np.vecdot(shares, np.log(nu + distances)) for nu in _TAIL_CHOICES]
    scores = np.outer(_log_constant(_TAIL_CHOICES, size), shares.sum(axis=1)) - decays
    return np.asarray(_TAIL_CHOICES[scores.argmax(axis=0)])
