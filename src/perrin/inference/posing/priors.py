"""Prior densities: the user's, and proper defaults that do not depend on units.

The defaults are laws of the unit-free coordinates. A positive parameter is log-logistic about its
natural size, a signed one Cauchy, a spread half-Cauchy, the exposure and a stable index uniform.
"""

import math

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.inference.posing.coordinates import Shape
from perrin.inference.posing.problem import Problem
from perrin.model.roles import roles_of


def given_priors(problem: Problem, points: Floats, sets: Ints) -> Floats:
    """The user's priors, as densities of the parameters themselves, shaped as `points`."""
    densities, values = np.zeros(points.shape), problem.coordinates.values(points, sets)
    for index, prior in problem.priors.items():
        low, high = prior.support()
        inside = values[..., index].clip(np.nextafter(low, math.inf), np.nextafter(high, low))
        densities[..., index] = prior.logpdf(inside)
    return densities


def full_priors(problem: Problem, points: Floats, sets: Ints) -> Floats:
    """A proper density for each free coordinate, or for its root where the shape is ROOT."""
    coordinates, densities = problem.coordinates, given_priors(problem, points, sets)
    roles = roles_of(problem.system.model)
    flat = {"exposure", *roles.indices}
    for i in np.flatnonzero(problem.free):
        shape, u = coordinates.shapes[i], points[..., i]
        ends = np.array([coordinates.lower[0, i], coordinates.upper[0, i]])
        if shape == Shape.ROOT:
            u, ends = np.sqrt(u), np.sqrt(ends)
        if i in problem.priors:
            densities[..., i] += np.log(coordinates.scale[0, i]) + (shape == Shape.LOG) * u
        elif problem.naming.names[i] in flat:
            densities[..., i] = -np.log(ends[1] - ends[0])
        elif shape == Shape.LOG:
            # It is omega**2, not omega, that says how far an oscillator is from free motion.
            # Likewise it is the square of a jump's size that says how far from no jumps.
            base = problem.naming.bases[i]
            power = max(1.0, roles.restoring.get(base, 1.0), 2.0 * (base in roles.jump_sizes))
            u, ends = power * u, power * ends
            # The law is symmetric, and its lower tail is the one that keeps its digits.
            mass = np.ptp(1 / (1 + np.exp(ends * (1 if ends[0] > 0 else -1))))
            densities[..., i] = -abs(u) - 2 * np.log1p(np.exp(-abs(u))) - np.log(mass / power)
        else:
            densities[..., i] = -np.log1p(u * u) - np.log(np.ptp(np.arctan(ends)))
    return densities
