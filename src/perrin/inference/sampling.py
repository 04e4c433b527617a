"""The posterior of a fit, for our sampler or any other."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from perrin.arrays import Floats, Seed
from perrin.inference.posing.coordinates import FIRST_SET, Shape
from perrin.inference.posing.priors import full_priors
from perrin.inference.trust.evidence import laplace
from perrin.inference.trust.intervals import Solution
from perrin.mcmc.posterior import Posterior, Predict
from perrin.mcmc.sampler import sample_density


@dataclass(frozen=True, eq=False)
class LogPosterior:
    """The log posterior density of the free parameters, in unit-free coordinates of order 1.

    Call it with one point or with rows of points; eight cost about as much as one.
    """

    solution: Solution

    @property
    def names(self) -> tuple[str, ...]:
        problem = self.solution.problem
        return tuple(np.array(problem.naming.names)[problem.free].tolist())

    @cached_property
    def bounds(self) -> Floats:
        """(parameters, 2)"""
        coordinates = self.solution.problem.coordinates
        return self._outward(np.array([coordinates.lower[0], coordinates.upper[0]])).T

    @cached_property
    def laplace(self) -> tuple[Floats, Floats]:
        """A point inside the bounds near the mode, and the covariance there."""
        problem = self.solution.problem
        mode, _, covariance = laplace(problem, self.solution.optimum.point[0])
        lower, upper = problem.coordinates.lower[0], problem.coordinates.upper[0]
        margin = np.minimum(0.3 * np.sqrt(covariance.diagonal()), 0.1 * (upper - lower))
        # Stepping off a bound along the ridge keeps the point as likely as it was.
        for i in np.flatnonzero(problem.free)[::-1]:
            move = np.clip(mode[i], lower[i] + margin[i], upper[i] - margin[i]) - mode[i]
            mode = mode + move * covariance[i] / covariance[i, i]
        mode = mode.clip(lower + margin / 10, upper - margin / 10)
        roots = np.sqrt(abs(mode) + np.sqrt(covariance.diagonal()) / 4)
        slopes = np.where(self._is_root, 0.5 / np.where(problem.free, roots, 1), 1)
        covariance = covariance * np.outer(slopes, slopes)
        return self._outward(mode), covariance[np.ix_(problem.free, problem.free)]

    def __call__(self, points: ArrayLike) -> Any:
        rows, problem = np.atleast_2d(np.asarray(points, dtype=float)), self.solution.problem
        inside = ((rows >= self.bounds[:, 0]) & (rows <= self.bounds[:, 1])).all(axis=1)
        values = np.full(len(rows), -np.inf)
        if inside.any():
            full = self._inward(rows[inside])
            priors = full_priors(problem, full[None], FIRST_SET)[0].sum(axis=1)
            values[inside] = problem.log_likelihoods(full) + priors
        return values if np.ndim(points) > 1 else float(values[0])

    def parameters(self, points: ArrayLike) -> dict[str, Floats]:
        """The parameters, in the data's units, at rows of points."""
        problem = self.solution.problem
        full = self._inward(np.atleast_2d(np.asarray(points, dtype=float))) + self.solution.shift
        values = problem.coordinates.value(
            full.clip(problem.coordinates.lower, problem.coordinates.upper)
        )
        return dict(zip(self.names, values[:, problem.free].T, strict=True))

    def sample(self, draws: int, chains: int, predict: Predict, rng: Seed) -> Posterior:
        start, covariance = self.laplace
        return sample_density(
            self,
            start,
            bounds=self.bounds.tolist(),
            covariance=covariance,
            names=self.names,
            transform=self.parameters,
            predict=predict,
            draws=draws,
            chains=chains,
            rng=rng,
        )

    @property
    def _is_root(self) -> Any:
        return self.solution.problem.coordinates.shapes == Shape.ROOT

    def _outward(self, points: Floats) -> Floats:
        rooted = np.where(self._is_root, np.sqrt(abs(points)), points)
        return rooted[..., self.solution.problem.free]

    def _inward(self, rows: Floats) -> Floats:
        full = np.tile(self.solution.optimum.point, (len(rows), 1))
        free = self.solution.problem.free
        full[:, free] = np.where(self._is_root[free], rows**2, rows)
        return full
