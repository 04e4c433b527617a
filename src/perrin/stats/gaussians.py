"""Gaussian densities, and one Gaussian's estimate by likelihood or with a conjugate prior."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from perrin.arrays import Floats
from perrin.data.convert import numbers
from perrin.errors import InputError
from perrin.stats.result import Result
from perrin.stats.samples import check_varies, points_of

MAXIMUM_LIKELIHOOD = "maximum likelihood"


@dataclass(frozen=True)
class GaussianPrior:
    """The normal-inverse-Wishart prior, which in one dimension is the normal-inverse-gamma.

    The covariance C is inverse-Wishart with `dof` degrees of freedom and scale `dof * covariance`;
    given C, the mean is normal about `mean` with covariance C / `count`. So `count` and `dof` say
    how many readings the two guesses are worth.
    """

    mean: Any
    covariance: Any
    count: float = 1.0
    dof: float | None = None
    """By default, the number of dimensions plus 2."""


@dataclass(frozen=True, eq=False, repr=False)
class Gaussian(Result):
    mean: Any
    covariance: Any
    """A variance, for one-dimensional data."""
    method: str
    points: Floats

    @property
    def std(self) -> Any:
        return np.sqrt(np.diag(self.covariance) if np.ndim(self.covariance) else self.covariance)

    def density(self, x: Any) -> Any:
        return gaussian_density(x, self.mean, covariance=self.covariance)


def gaussian_density(x: Any, mean: Any = 0.0, std: Any = None, *, covariance: Any = None) -> Any:
    """The density at each point of an array of any shape.

    With `std`, or a single `mean` and variance, every element is a point. With a mean of d
    elements and a covariance, the last axis of `x` holds a point's d coordinates.
    """
    return np.exp(gaussian_log_density(x, mean, std, covariance=covariance))


def gaussian_log_density(
    x: Any, mean: Any = 0.0, std: Any = None, *, covariance: Any = None
) -> Any:
    """The logarithm of `gaussian_density`, which stays finite far into the tails."""
    x, mean = numbers(x, "points"), numbers(mean, "means")
    if covariance is None:
        std = numbers(1.0 if std is None else std, "standard deviations")
        if std.ndim > 1 and std.shape == mean.shape * 2:
            raise InputError("std is a matrix; pass it as covariance=.")
        if not (std > 0).all():
            raise InputError("The standard deviation is not positive; give one above 0.")
        try:
            return -0.5 * ((x - mean) / std) ** 2 - np.log(std * np.sqrt(2 * np.pi))
        except ValueError:
            raise InputError(
                "The shapes of x, mean and std do not broadcast; match them."
            ) from None
    if std is not None:
        raise InputError("Both std and covariance were given; give one of them.")
    factor = cholesky_factor(covariance, mean.size)
    x = x if mean.ndim else x[..., None]
    if x.shape[-1:] != (mean.size,):
        raise InputError(
            f"The points have shape {x.shape}; put the {mean.size} coordinates on the last axis, "
            "as np.stack(np.meshgrid(...), axis=-1) does."
        )
    whitened = (x - mean) @ np.linalg.inv(factor).T
    normaliser = np.log(np.diag(factor) * np.sqrt(2 * np.pi)).sum()
    return -0.5 * np.einsum("...i,...i->...", whitened, whitened) - normaliser


def fit_gaussian(x: Any, prior: GaussianPrior | None = None) -> Gaussian:
    """The maximum of the likelihood (dividing by n), or with a prior of the joint posterior."""
    points = points_of(x)
    n, dims = points.shape
    mean = points.mean(axis=0)
    scatter = (points - mean).T @ (points - mean)
    if prior is None:
        check_varies(points_of(points, dims + 1).T, x)
        covariance, method = scatter / n, MAXIMUM_LIKELIHOOD
    else:
        dof = dims + 2 if prior.dof is None else prior.dof
        guess = numbers(prior.mean, "prior's means").ravel()
        if not (
            prior.count >= 0 and dof > dims - 1 and np.isfinite(guess).sum() == len(guess) == dims
        ):
            raise InputError(
                f"The prior does not suit {dims}-dimensional points; give it a finite mean of that "
                f"size, a count of 0 or more and dof above {dims - 1}."
            )
        factor, pull = cholesky_factor(prior.covariance, dims), prior.count / (prior.count + n)
        scatter += dof * factor @ factor.T + pull * n * np.outer(mean - guess, mean - guess)
        mean += pull * (guess - mean)
        covariance, method = scatter / (dof + n + dims + 2), "posterior maximum"
    if np.ndim(x) == 1:
        return Gaussian(float(mean[0]), float(covariance[0, 0]), method, points.copy())
    return Gaussian(mean, covariance, method, points.copy())


def cholesky_factor(covariance: Any, dims: int) -> Floats:
    """The Cholesky factor of a matrix, of a variance for each dimension, or of one for all."""
    matrix = numbers(covariance, "covariances")
    if matrix.shape in ((), (dims,)):
        matrix = matrix * np.eye(dims)
    if matrix.shape != (dims, dims):
        raise InputError(f"The covariance has shape {matrix.shape}; give ({dims}, {dims}).")
    try:
        factor: Floats = np.linalg.cholesky(matrix)
        spreads = np.sqrt(np.diag(matrix))
        if (np.abs(matrix - matrix.T) <= 1e-6 * np.outer(spreads, spreads)).all():
            return factor
    except np.linalg.LinAlgError:
        pass
    raise InputError("The covariance is not symmetric and positive definite; check its entries.")
