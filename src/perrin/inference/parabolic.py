"""Mendes and Figueiredo's posterior, in which the noise's precision is integrated out.

With exact positions every variance in the filter is proportional to 1/eta, where eta is the
precision 1/noise^2, and no mean depends on it. So for n scored readings the likelihood is

    eta^(n/2) G(theta) exp(-eta f(theta) / 2),

with f the sum of squared innovations and G their normalisation, both at eta = 1. Under a prior
eta ~ Gamma(a, b) and a flat one on theta,

    p(y, theta) = G(theta) b^a Gamma(a + n/2) / (Gamma(a) (b + f(theta)/2)^(a + n/2)),
    eta | y, theta ~ Gamma(a + n/2, b + f(theta)/2).

The first velocity's prior variance is taken to scale with 1/eta as well.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import symengine as se
from numpy.typing import ArrayLike

from perrin.arrays import Floats, Ints
from perrin.compiled.graph import WIDTH
from perrin.errors import InputError
from perrin.inference.posing.coordinates import FIRST_SET
from perrin.inference.posing.problem import Problem
from perrin.inference.search.curvature import parameter_covariance, triangular_root
from perrin.inference.search.optimiser import finished
from perrin.inference.trust.intervals import Solution
from perrin.mappings import ReadOnly
from perrin.model.symbols import TIME, evaluate


@dataclass(frozen=True, eq=False)
class Marginal:
    """The joint density of the data and the force's parameters."""

    solution: Solution
    names: tuple[str, ...]
    shape: float
    rate: float

    def terms(self, params: Mapping[str, ArrayLike]) -> tuple[Floats, Floats, float]:
        """log G, f and n at these parameters, which may be arrays."""
        problem, point = self.solution.problem, self.solution.optimum.point[0]
        if set(params) != set(self.names):
            raise InputError(f"Give a value for each of {', '.join(self.names)}, and no other.")
        columns = np.broadcast_arrays(*(np.asarray(params[name], float) for name in self.names))
        count = columns[0].size if columns else 1
        values = np.tile(problem.coordinates.value(point), (-(-count // WIDTH) * WIDTH, 1))
        for name, column in zip(self.names, columns, strict=True):
            values[:count, problem.naming.index(name)] = column.ravel()
        slots = problem.naming.packed(values.reshape(-1, WIDTH, len(point)))
        scores = problem.likelihood.score(slots, gram=False)
        n, variance = float(scores.scored[0]), _variance(problem, point[None])[0]
        log_g = scores.log_likelihood + scores.squares / 2 + n / 2 * math.log(variance)
        size = columns[0].shape if columns else ()
        return (
            log_g.ravel()[:count].reshape(size),
            (variance * scores.squares).ravel()[:count].reshape(size),
            n,
        )

    def log_joint(self, params: Mapping[str, ArrayLike]) -> Floats:
        """log p(y, theta). With shape and rate 0 the prior is 1/eta, which has no normalisation."""
        log_g, f, n = self.terms(params)
        a, b = self.shape, self.rate
        prior = a * math.log(b) - math.lgamma(a) if a and b else 0.0
        return np.asarray(log_g + prior + math.lgamma(a + n / 2) - (a + n / 2) * np.log(b + f / 2))


@dataclass(frozen=True, eq=False)
class MarginalPosterior(Marginal):
    params: Mapping[str, float]
    """The mode of p(theta | y)."""
    covariance: Floats
    """By Laplace's approximation."""

    @property
    def stderr(self) -> Mapping[str, float]:
        return ReadOnly(zip(self.names, np.sqrt(self.covariance.diagonal()).tolist(), strict=True))

    @property
    def log_evidence(self) -> float:
        """The integral of `log_joint` over theta, by Laplace's approximation."""
        volume = np.linalg.slogdet(2 * np.pi * self.covariance)[1] / 2
        return float(self.log_joint(self.params) + volume)

    @property
    def precision(self) -> Any:
        """The law of eta given the data: each parameter integrated out takes one reading."""
        from scipy.stats import gamma

        _, f, n = self.terms(self.params)
        return gamma(self.shape + (n - len(self.names)) / 2, scale=1 / (self.rate + float(f) / 2))

    def log_density(self, params: Mapping[str, ArrayLike]) -> Floats:
        """log p(theta | y)."""
        return self.log_joint(params) - self.log_evidence


def marginal_posterior(solution: Solution, shape: float, rate: float) -> MarginalPosterior:
    problem, naming = solution.problem, solution.problem.naming
    noise = _noise_parameter(problem)
    if not (shape >= 0 and rate >= 0):
        raise InputError(f"The Gamma prior has shape {shape} and rate {rate}; give 0 or more.")
    is_force = problem.free & np.isin(naming.bases, naming.model.parameters)
    is_force[noise] = False
    names = tuple(np.array(naming.names)[is_force].tolist())
    marginal = Marginal(solution, names, shape, rate)

    # At a fixed theta the joint density of log(eta) peaks at the marginal one's value, times a
    # constant. So the joint mode has the marginal's theta, but for the first velocity's prior.
    def gamma_prior(problem: Problem, points: Floats, sets: Ints) -> Floats:
        densities, precision = np.zeros(points.shape), 1 / _variance(problem, points)
        densities[..., noise] = shape * np.log(precision) - rate * precision
        return densities

    moving = is_force | (np.arange(len(is_force)) == noise)
    joint = replace(problem, free=moving, penalty=gamma_prior)
    mode = finished(joint, solution.optimum.point, FIRST_SET)
    values = problem.coordinates.value(mode.point[0])[is_force]
    covariance = parameter_covariance(joint, mode.point[0], mode.information)[
        np.ix_(is_force, is_force)
    ]
    values, covariance = _polished(marginal, values, covariance) if names else (values, covariance)
    params = ReadOnly(zip(names, values.tolist(), strict=True))
    return MarginalPosterior(solution, names, shape, rate, params, covariance)


def _polished(marginal: Marginal, mode: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Newton steps on the closed form itself, by central differences along whitened axes."""
    for _ in range(2):
        axes = 0.1 * triangular_root(covariance).T
        points = np.array([mode + a * axes[:, None] + b * axes for a in (1, -1) for b in (1, -1)])
        up, across, back, down = marginal.log_joint(
            dict(zip(marginal.names, np.moveaxis(points, -1, 0), strict=True))
        )
        inverse = np.linalg.inv((across + back - up - down) / 4)
        mode, covariance = (
            mode + (up - down).diagonal() / 4 @ inverse @ axes,
            axes.T @ inverse @ axes,
        )
    return mode, covariance


def _noise_parameter(problem: Problem) -> int:
    model, naming = problem.system.model, problem.naming
    noises = {noise for noise in model.noise if noise != 0}
    used = {symbol for noise in noises for symbol in noise.free_symbols}
    free = [i for i, name in enumerate(naming.names) if problem.free[i] and se.Symbol(name) in used]
    is_apart = len(free) == 1 and not any(
        f.has(se.Symbol(naming.names[free[0]])) for f in model.drift
    )
    is_constant = len(noises) == 1 and used.isdisjoint([*model.states, TIME]) and not model.kicks
    is_exact = problem.fixed.get("error") == 0 and problem.tracks.errors is None
    is_scaling = problem.system.is_parabolic or problem.system.scheme == "exact"
    if not (is_apart and is_constant and is_exact and is_scaling) or problem.priors:
        raise InputError(
            "The precision integrates out only with scheme='parabolic', fixed={'error': 0}, no "
            "priors, and a constant Gaussian noise with one free parameter that the force does "
            "not share; fit that way, or use `sample`."
        )
    return free[0]


def _variance(problem: Problem, points: Floats) -> Floats:
    values = problem.coordinates.value(points)[..., problem.naming.slots[0]]
    noise = next(noise for noise in problem.system.model.noise if noise != 0)
    return np.asarray(evaluate(noise**2, problem.system.by_symbol(values)))
