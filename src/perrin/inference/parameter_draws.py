"""Parameters drawn from what a fit knows of them, for forecasts."""

from dataclasses import replace

import numpy as np

from perrin.arrays import Floats
from perrin.inference.fitted import Fitted, Spread
from perrin.inference.posing.coordinates import Shape
from perrin.inference.search.curvature import parameter_covariance, triangular_root
from perrin.inference.trust.estimate import finite
from perrin.inference.trust.intervals import Solution, open_limits
from perrin.model.equation import Model
from perrin.model.roles import roles_of

_WEAKEST = 1e-3


def spread_of(solution: Solution) -> Spread:
    problem = solution.problem
    coordinates, names, model = problem.coordinates, problem.naming.names, problem.system.model
    own = np.isin(problem.naming.bases, model.parameters) & problem.free
    is_pinned = (solution.errors < 1) | (coordinates.shapes == Shape.COEFFICIENT)
    if _only_pull(model):
        is_pinned |= np.isin(problem.naming.bases, list(roles_of(model).locations))
    held = replace(problem, free=problem.free & (is_pinned | ~own))
    covariance = parameter_covariance(held, solution.point, solution.optimum.information)
    kept, bounds = np.flatnonzero(own & is_pinned), {}
    for i in kept[coordinates.is_bounded[kept]]:
        ends = np.where(np.arange(len(names)) == i, open_limits(problem, i).T, solution.point)
        low, high = coordinates.value(ends)[:, i]
        bounds[names[i]] = finite(low), finite(high)
    return Spread(tuple(names[i] for i in kept), covariance[np.ix_(kept, kept)], bounds)


def parameter_draws(fit: Fitted, draws: int, rng: np.random.Generator) -> dict[str, Floats]:
    """Laplace's approximation, in the logarithm of what is positive and kept within its bounds."""
    (names, covariance, bounds), roles = fit.spread, roles_of(fit.model)
    changes = normal_draws(np.zeros(len(names)), covariance, draws, rng).T
    drawn = {name: np.full(draws, value) for name, value in fit.params.items()}
    drawn |= (with_pull := _with_weaker_pull(fit, changes))
    for name in set(names) - set(with_pull):
        value, change = fit.params[name], changes[names.index(name)]
        # A pull that a short record shows may be no pull at all, which no logarithm reaches.
        is_logarithmic = name in roles.positive and name not in roles.restoring
        moved = value * np.exp(change / value) if is_logarithmic else value + change
        drawn[name] = np.maximum(moved, value * _WEAKEST if name in roles.positive else -np.inf)
    for name, (low, high) in bounds.items():
        drawn[name] = np.clip(drawn[name], low, high)
    return drawn


def normal_draws(mean: Floats, covariance: Floats, draws: int, rng: np.random.Generator) -> Floats:
    return mean + rng.standard_normal((draws, len(mean))) @ triangular_root(covariance).T


def _only_pull(model: Model) -> str:
    """The one parameter that sets the slope of a linear force, if there is one."""
    if not model.has_linear_force:
        return ""
    # Under noise that grows with the state, a force with no centre is a growth rate, as in `gbm`.
    roles = roles_of(model)
    powers = roles.restoring if model.is_linear or len(roles.in_force) > 1 else {}
    pulls = [name for name, power in powers.items() if power > 0] or list(powers)
    return pulls[0] if len(pulls) == 1 else ""


def _with_weaker_pull(fit: Fitted, changes: Floats) -> dict[str, Floats]:
    """The one pull of a linear force and its offsets, in the terms in which they are Gaussian.

    Those are its strength and the drift that it causes. A record of length T overrates a rate by
    2/T, which is its variance over the rate itself, and by as much again if the centre is fitted.
    """
    (names, covariance, _), roles = fit.spread, roles_of(fit.model)
    pull = _only_pull(fit.model)
    if pull not in names or not (value := fit.params[pull]):
        return {}
    # In a triangular root its change splits into what the scales imply, and its own part.
    scales = [name for name in names if name != pull and name in {*roles.positive, *roles.damping}]
    offsets = [name for name in names if name not in (pull, *scales)]
    order, own = [names.index(name) for name in (*scales, pull, *offsets)], len(scales)
    root = triangular_root(covariance[np.ix_(order, order)])
    sigmas, power = np.linalg.solve(root, changes[order])[own], roles.restoring[pull]
    error, implied = power * root[own, own] / value, changes[order[own]] - root[own, own] * sigmas
    strength = 1 + error * sigmas - (1 + bool(offsets)) * abs(error) * min(abs(error), 1)
    strength = np.maximum(strength, _WEAKEST)
    typical = value * np.exp(implied / value) if pull in roles.positive else value + implied
    drawn = {pull: typical * strength ** (1 / power)}
    # Offsets keep to their ridge with the pull as it is drawn, or the origin would matter.
    beyond = (drawn[pull] / value) ** power - 1 - power * changes[order[own]] / value
    for row, name in enumerate(offsets, start=own + 1):
        change, slope = changes[order[row]], root[row, own] / error
        if roles.locations.keys().isdisjoint([name, name.rpartition("_")[0]]):
            change = change + slope * beyond
        else:
            change = (change + slope * (strength - 1 - error * sigmas)) / strength
        drawn[name] = fit.params[name] + change
    return drawn
