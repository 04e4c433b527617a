"""The evidence for a model: its likelihood averaged over the priors.

Laplace's approximation fails at a bound and on a plateau, which is where nested models meet. So it
only shapes the proposal of an importance sampler, whose draws fill the kernel's lanes.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.compiled.graph import WIDTH
from perrin.inference.posing.coordinates import FIRST_SET, Shape
from perrin.inference.posing.priors import full_priors
from perrin.inference.posing.problem import Problem
from perrin.inference.search.curvature import coordinate_covariance, triangular_root
from perrin.inference.search.optimiser import maximise

_BUDGET, _FEWEST_DRAWS, _MOST_DRAWS = 6e6, 32, 2048
_ROUNDS, _GOOD_SHARE, _ENOUGH = 3, 0.25, 150
_LOGISTIC_WIDTH = 0.62
_PRIOR_CURVATURE = 0.3


class Laplace(NamedTuple):
    """The posterior under the full priors as a Gaussian in the coordinates, before any bound."""

    mode: Floats
    mean: Floats
    """Beyond a bound where the mode lies on one."""
    covariance: Floats


def laplace(problem: Problem, point: Floats) -> Laplace:
    penalised = replace(problem, penalty=_smooth_priors)
    is_log = problem.coordinates.shapes == Shape.LOG
    found = maximise(penalised, point[None], FIRST_SET, 0.01, iterations=40)
    information = found.information + np.diag(
        _PRIOR_CURVATURE / np.where(is_log, 1, 1 + found.point[0] ** 2)
    )
    covariance = coordinate_covariance(problem, information)[0]
    reach = 3 * np.sqrt(abs(covariance.diagonal()))
    pull = covariance @ found.gradient[0]
    pull /= max(1.0, float(np.max(abs(pull[problem.free]) / reach[problem.free], initial=0)))
    return Laplace(found.point[0], found.point[0] + pull, covariance)


def log_evidence(problem: Problem, point: Floats) -> float:
    if not problem.free.any():
        return float(problem.log_likelihoods(point[None])[0])
    cost = problem.likelihood.n_points * problem.likelihood.effort
    count = int(np.clip(_BUDGET / cost, _FEWEST_DRAWS, _MOST_DRAWS)) // WIDTH * WIDTH
    _, mean, covariance = laplace(problem, point)
    rng, estimates = np.random.default_rng(0), []
    # With millions of readings, rival models differ by far more than a second round could mend.
    for _ in range(_ROUNDS if cost < _BUDGET / 4 else 1):
        points, proposal = _draw(problem, mean, covariance, count, rng)
        with np.errstate(all="ignore"):
            prior = full_priors(problem, points[None], FIRST_SET)[0].sum(axis=1)
            logs = np.nan_to_num(
                problem.log_likelihoods(points) + prior - proposal, nan=-np.inf, neginf=-np.inf
            )
        if logs.max() == -np.inf:
            return -np.inf
        weights = np.exp(logs - logs.max())
        effective = weights.sum() ** 2 / np.sum(weights**2)
        estimates.append((logs.max() + np.log(weights.mean()), effective))
        if effective > min(_GOOD_SHARE * count, _ENOUGH):
            break
        trust = effective / (effective + 2 * problem.free.sum())
        mean = mean + trust * (np.average(points, axis=0, weights=weights) - mean)
        spread = (points - mean).T @ ((points - mean) * weights[:, None]) / weights.sum()
        covariance = (1 - trust) * 1.5 * covariance + trust * 1.3 * spread
    values, shares = np.array(estimates).T
    return float(values.max() + np.log(np.average(np.exp(values - values.max()), weights=shares)))


def _smooth_priors(problem: Problem, points: Floats, sets: Ints) -> Floats:
    """The full priors less the default ones of roots, whose slope is infinite at zero."""
    is_kept = problem.coordinates.shapes != Shape.ROOT
    is_kept[list(problem.priors)] = True
    return np.asarray(full_priors(problem, points, sets) * is_kept)


def _draw(
    problem: Problem, mean: Floats, covariance: Floats, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Stratified draws within the bounds, and their log density on the scale of `full_priors`.

    Each coordinate in turn is logistic given those before, and cut off at its own bounds.
    """
    coordinates = problem.coordinates
    # The bounded ones come last among the names, and are best drawn first.
    order = np.flatnonzero(problem.free)[::-1]
    spread = covariance[np.ix_(order, order)]
    size, factor = np.sqrt(abs(spread.diagonal())), triangular_root(spread)
    points, density = np.tile(mean, (count, 1)), np.zeros(count)
    standard = np.zeros((len(order), count))
    for k, i in enumerate(order):
        centre, width = mean[i] + factor[k] @ standard, _LOGISTIC_WIDTH * factor[k, k]
        lower, upper = coordinates.lower[0, i], coordinates.upper[0, i]
        centre = centre.clip(lower - 15 * width, upper + 15 * width)
        low, high = (0.5 + 0.5 * np.tanh((end - centre) / width / 2) for end in (lower, upper))
        uniform = (rng.permutation(count) + 0.5) / count
        is_root = coordinates.shapes[i] == Shape.ROOT
        if is_root and mean[i] < lower + 2 * size[k]:
            # The prior piles up at zero, and the draws must follow it.
            density -= np.log(2 * uniform)
            uniform = uniform**2
        share = low + uniform * (high - low)
        points[:, i] = (centre + width * np.log(share / (1 - share))).clip(lower, upper)
        standard[k] = (points[:, i] - centre) / factor[k, k]
        density += np.log(share * (1 - share) / (width * (high - low)))
        if is_root:
            density += np.log(2 * np.sqrt(np.maximum(points[:, i], np.finfo(float).tiny)))
    return points, density
