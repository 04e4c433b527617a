"""A change of coordinates that straightens bananas, funnels, skew and heavy tails.

A mixture can only cover what the walkers have seen. These few formulas extrapolate, and so lead
the walkers on into the neck of a funnel or along the tip of a ridge.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from perrin.arrays import Floats, Ints

_SCORES = np.linspace(-2.6, 2.6, 13)
_LEVELS = [NormalDist().cdf(score) for score in _SCORES]
_SKEWS, _TAILS = np.mgrid[-1.2:1.21:0.1, -0.6:1.5:0.1].reshape(2, -1)
_SHAPES = np.sinh(np.exp(_TAILS)[:, None] * np.arcsinh(_SCORES) + _SKEWS[:, None])
_SIGNIFICANT = 3.5


@dataclass(frozen=True)
class Warp:
    """Each coordinate, in `order`, is mean + exp(log_scale) * sinh(tail * asinh(normal) + skew).

    Its mean is quadratic in the coordinates before it, and its log scale linear in them.
    """

    order: Ints
    origin: Floats
    unit: Floats
    reach: Floats
    """Beyond this distance from the origin the curvature and the change of scale end."""
    means: Floats
    log_scales: Floats
    marginals: Floats
    """(4, parameters, 1): the offset, width, skew and tail of each residual."""

    def straighten(self, points: Floats) -> tuple[Floats, Floats]:
        """The nearly normal coordinates, and the log of the map's Jacobian."""
        offset, width, skew, tail = self.marginals
        values = (points[self.order] - self.origin) / self.unit
        near = values.clip(-self.reach, self.reach)
        log_scales = self.log_scales[:, :1] + self.log_scales[:, 1:] @ near
        means = self.means[:, :1] + self.means[:, 1::2] @ values + self.means[:, 2::2] @ near**2
        residuals = ((values - means) * np.exp(-log_scales) - offset) / width
        normals = np.sinh((np.arcsinh(residuals) - skew) / tail)
        slopes = np.log((1 + normals**2) / (1 + residuals**2)) / 2 - log_scales
        return normals, slopes.sum(axis=0) - np.log(self.unit * width * tail).sum()

    def bend(self, normals: Floats) -> Floats:
        """The inverse of `straighten`."""
        offset, width, skew, tail = self.marginals
        residuals = offset + width * np.sinh(tail * np.arcsinh(normals) + skew)
        terms, near = np.ones((2, 2 * len(normals) + 1, normals.shape[1]))
        for row, residual in enumerate(residuals):
            scale = np.exp(self.log_scales[row, : row + 1] @ near[: row + 1])
            value = self.means[row, : 2 * row + 1] @ terms[: 2 * row + 1] + scale * residual
            near[row + 1] = np.minimum(np.maximum(value, -self.reach[row]), self.reach[row])
            terms[2 * row + 1], terms[2 * row + 2] = value, near[row + 1] ** 2
        return (self.origin + self.unit * terms[1::2])[np.argsort(self.order)]


def fit_warp(points: Floats, repeats: float) -> Warp:
    """Fit to draws of which about every `repeats`-th is new."""
    low, origin, high = np.quantile(points, [0.16, 0.5, 0.84], axis=1, keepdims=True)
    unit = (high - low) / 2
    values = (points - origin) / unit
    reach = 2 * np.quantile(abs(values), 0.99, axis=1, keepdims=True)
    first = _drivers_first(values)
    second = _straightest(values.clip(-reach, reach), first, repeats)
    warps = [
        Warp(
            order,
            origin[order],
            unit[order],
            reach[order],
            *_terms(values[order], reach[order], repeats),
        )
        for order in ([first] if np.array_equal(first, second) else [first, second])
    ]

    def merit(warp: Warp) -> float:
        normals, slopes = warp.straighten(points)
        return float(np.sum(slopes - 4 * np.log(7 + normals**2).sum(axis=0)))  # As under a t.

    return max(warps, key=merit)


def _terms(values: Floats, reach: Floats, repeats: float) -> tuple[Floats, Floats, Floats]:
    """The means, log scales and marginals of coordinates in this order."""
    size, count = values.shape
    near = np.vstack([np.ones(count), values.clip(-reach, reach)])
    terms = np.vstack([near[0], np.stack([values, near[1:] ** 2], axis=1).reshape(-1, count)])
    means, log_scales = np.zeros((size, 2 * size + 1)), np.zeros((size, size + 1))
    marginals = np.empty((4, size, 1))
    for row, value in enumerate(values):
        before, mean, log_scale = terms[: 2 * row + 1], means[row], log_scales[row]
        residual, scale = value, np.ones(count)
        for _ in range(4 if row else 0):
            # Outliers count for less, as under a Student t.
            weights = 1 / scale / np.sqrt(1 + (residual / np.median(abs(residual))) ** 2 / 12)
            mean[: len(before)] = _regress(before * weights, value * weights, repeats)
            errors = value - mean @ terms
            sizes = np.log(abs(errors) + 0.1 * np.median(abs(errors / scale)) * scale)
            log_scale[: row + 1] = _regress(near[: row + 1], sizes, repeats)
            scale = np.exp(log_scale @ near)
            residual = errors / scale
        marginals[:, row, 0] = _marginal(residual)
    return means, log_scales, marginals


def _drivers_first(values: Floats) -> Ints:
    """Order the coordinates by how much each says about the curvature and scale of the others."""
    size, values = len(values), values.clip(-6, 6)
    errors = np.linalg.solve(np.atleast_2d(np.cov(values)), values - values.mean(1, keepdims=True))
    links = np.corrcoef([*values, *values**2, *errors, *np.log(abs(errors))]).reshape(
        4, size, 4, -1
    )
    gains = -np.log1p(-(links[0, :, 3] ** 2)) - np.log1p(-(links[1, :, 2] ** 2))
    np.fill_diagonal(gains, 0)
    return np.argsort(-(gains - gains.T).sum(axis=1))


def _straightest(values: Floats, order: Ints, repeats: float) -> Ints:
    """Move one coordinate at a time to where the parabolas leave the least unexplained.

    Along a chain of bends every coordinate says much about every other, and only one order works.
    """
    size, count = values.shape
    covariance = np.cov(np.stack([values, values**2], axis=1).reshape(-1, count))

    def misfits(orders: Ints) -> Floats:
        rows = np.arange(2 * size).reshape(size, 2)[orders].reshape(len(orders), -1)
        roots = np.linalg.cholesky(covariance[rows[:, :, None], rows[:, None]])
        return np.asarray(np.log(roots.diagonal(0, 1, 2)[:, ::2]).sum(axis=1))

    chance = 0.05 + size * repeats / count
    for moved in [*range(size)] * 2:
        others = order[order != moved]
        orders = np.array([order, *(np.insert(others, place, moved) for place in range(size))])
        order = orders[np.argmin(misfits(orders) - chance * (np.arange(size + 1) == 0))]
    return order


def _regress(terms: Floats, values: Floats, repeats: float) -> Floats:
    """Least squares on the constant and on those terms that stand out from the noise."""
    gram, moments = terms @ terms.T, terms @ values
    inverse = np.linalg.inv(gram)
    fitted = inverse @ moments
    variances = repeats * np.var(values - fitted @ terms) * np.diag(inverse)
    kept = fitted**2 > _SIGNIFICANT**2 * variances
    kept[0] = True
    fitted[~kept], fitted[kept] = 0, np.linalg.solve(gram[np.ix_(kept, kept)], moments[kept])
    return np.asarray(fitted)


def _marginal(values: Floats) -> tuple[float, float, float, float]:
    """The sinh-arcsinh law that matches the quantiles best, each to its own precision."""
    quantiles = np.quantile(values, _LEVELS)
    weights = np.exp(-(_SCORES**2) / 2) / np.gradient(quantiles) ** 2
    centers = _SHAPES @ weights / weights.sum()
    shapes = _SHAPES - centers[:, None]
    overlaps = shapes @ (weights * quantiles)
    widths = overlaps / (shapes**2 @ weights)
    best = np.argmax(overlaps * widths)
    offset = np.average(quantiles, weights=weights) - widths[best] * centers[best]
    return offset, widths[best], _SKEWS[best], np.exp(_TAILS[best])
