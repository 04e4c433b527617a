"""Standard errors, from the information at an optimum."""

import numpy as np

from perrin.arrays import Floats
from perrin.inference.posing.coordinates import Shape
from perrin.inference.posing.problem import Problem
from perrin.inference.search.newton import FLAT

# The precision of a uniform law on 0..1, which is all that is known of an unseen exposure.
_UNIFORM = 12.0
_LEAST_STRENGTH = 1e-12
_UNKNOWN = 0.1 / np.sqrt(FLAT)


def coordinate_covariance(problem: Problem, information: Floats) -> Floats:
    """(problems, names, names); zero for what is not free."""
    free, diagonal = problem.free, information.diagonal(axis1=1, axis2=2)
    is_coefficient = (problem.coordinates.shapes == Shape.COEFFICIENT) & (diagonal > 0)
    added = np.where(is_coefficient, 1e-14 * diagonal, FLAT)
    added[:, problem.naming.index("exposure")] = _UNIFORM
    size = np.sqrt(diagonal + added)
    outer = size[:, :, None] * size[:, None]
    correlation = information * np.outer(free, free) / outer
    np.einsum("kii->ki", correlation)[:] = 1 + 1e-15
    return np.asarray(np.linalg.inv(correlation) / outer * np.outer(free, free))


def coordinate_errors(problem: Problem, information: Floats) -> Floats:
    variances = coordinate_covariance(problem, information).diagonal(axis1=1, axis2=2)
    return np.asarray(np.sqrt(abs(variances)))


def standard_errors(problem: Problem, points: Floats, covariance: Floats) -> Floats:
    """(sets, names) in the parameters' own units; infinite where the data say nothing."""
    coordinates = problem.coordinates
    errors = np.sqrt(abs(covariance.diagonal(axis1=1, axis2=2)))
    is_log, is_root = coordinates.shapes == Shape.LOG, coordinates.shapes == Shape.ROOT
    jacobian = _jacobian(problem, points)
    result = np.sqrt(abs((jacobian @ covariance * jacobian).sum(axis=2)))
    # A root has no slope at zero, so take its rise over one standard error.
    rise = np.sqrt(abs(points + errors)) - np.sqrt(np.maximum(points - errors, 0))
    is_unknown = errors > _UNKNOWN * np.maximum(1, abs(points) * ~is_log)
    return np.where(is_root, coordinates.scale * rise / 2, np.where(is_unknown, np.inf, result))


def parameter_covariance(problem: Problem, point: Floats, information: Floats) -> Floats:
    """In the parameters' own units, for one set; not meant for the roots."""
    jacobian = _jacobian(problem, point[None])[0]
    return np.asarray(jacobian @ coordinate_covariance(problem, information)[0] @ jacobian.T)


def triangular_root(covariance: Floats) -> Floats:
    """Cholesky's factor, even where rounding has left a matrix that is not quite a covariance.

    It goes through the correlations, since the entries may differ in size by any factor.
    """
    sizes = np.sqrt(abs(covariance.diagonal()))
    scales = np.where(sizes > 0, sizes, np.inf)
    correlation = np.nan_to_num(covariance / np.outer(scales, scales)).clip(-1, 1)
    strengths, directions = np.linalg.eigh(correlation)
    repaired = directions * np.maximum(abs(strengths), _LEAST_STRENGTH) @ directions.T
    return np.asarray(np.linalg.cholesky(repaired) * sizes[:, None])


def _jacobian(problem: Problem, points: Floats) -> Floats:
    coordinates = problem.coordinates
    values = coordinates.values(points[:, None], np.arange(len(points)))[:, 0]
    scale, tilted = coordinates.scale, np.zeros(())
    if coordinates.tilt.size:
        scale = scale * np.exp((coordinates.tilt * points[:, None]).sum(axis=2))
        tilted = values[:, :, None] * coordinates.tilt
    slopes = np.where(coordinates.shapes == Shape.LOG, values, scale)
    return np.asarray(slopes[:, :, None] * np.eye(points.shape[1]) + tilted)
