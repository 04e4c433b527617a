"""Checking the sampler's arguments, and turning them into a place to begin."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from perrin.arguments import whole_number
from perrin.arrays import Floats
from perrin.errors import InputError
from perrin.mcmc.bounds import Bounds
from perrin.mcmc.target import LogDensity, Target

type Limits = Sequence[Sequence[float | None] | None] | Floats


def check_counts(least: int, **counts: object) -> None:
    for name, count in counts.items():
        whole_number(count, name, least)


def as_start(start: ArrayLike | None) -> Floats:
    point = np.atleast_1d(_numbers(start))
    if point.ndim != 1 or not point.size or not np.isfinite(point).all():
        raise InputError(f"The start is {_line(start)}; give one finite number a parameter.")
    return point


def as_names(names: Sequence[str] | None, start: Floats) -> list[str]:
    if names is None:
        return [f"p{index}" for index in range(len(start))]
    if not len(set(names)) == len(names) == len(start):
        raise InputError(f"The names are {_line(names)}; give {len(start)} different ones.")
    return list(names)


def as_bounds(bounds: Limits | None, start: Floats) -> Bounds:
    try:
        pairs = [(None, None)] * len(start) if bounds is None else bounds
        sides = [(None, None) if pair is None else pair for pair in pairs]
        low = _numbers([-np.inf if side is None else side for side, _ in sides])
        high = _numbers([np.inf if side is None else side for _, side in sides])
    except TypeError, ValueError:
        low = high = np.empty(0)
    if low.shape != start.shape or not (low < high).all():
        raise InputError(
            f"The bounds are {_line(bounds)}; give {len(start)} pairs (low, high) with low < high, "
            "and None for an open side."
        )
    return Bounds(low, high)


def first_guess(
    log_density: LogDensity,
    target: Target,
    start: Floats,
    covariance: ArrayLike | None,
    scale: ArrayLike | None,
) -> tuple[Floats, Floats]:
    """The start in free coordinates, and a square root of the spread around it."""
    low, high = target.bounds.low, target.bounds.high
    if ((start < low) | (start > high)).any():
        raise InputError(f"The start {target.describe(start)} is out of bounds; move it inside.")
    root = _root(start, high - low, covariance, scale)
    # A start on a bound moves a little way in, and less if the density ends before that.
    inward = ((start == low) * 1.0 - (start == high)) * np.minimum(
        abs(root).max(axis=1), high - low
    )
    for fraction in 0.1 ** np.arange(1, 40, 2) if inward.any() else [0]:
        point = start + fraction * inward
        value = np.asarray(log_density(point[None].copy()))
        if value.shape != (1,):
            raise InputError(
                f"The log density of one point has shape {value.shape}; return one number a point."
            )
        if np.isfinite(value[0]) and target.bounds.contain(point[:, None])[0]:
            root = target.bounds.slopes(point)[:, None] * root
            return target.bounds.release(point[:, None])[:, 0], root
    raise InputError(
        f"The log density is {value[0]} at the start, {target.describe(start)}; "
        "start where it is finite."
    )


def _root(
    start: Floats, widths: Floats, covariance: ArrayLike | None, scale: ArrayLike | None
) -> Floats:
    size = len(start)
    # Only where the search for the true scale begins; a start of 0 says nothing about units.
    guess = np.minimum(np.where(start == 0, 1, abs(start)), widths) / 10
    if covariance is not None:
        matrix = np.atleast_2d(_numbers(covariance))
        # A Laplace approximation may have no width along a flat direction or at a bound.
        spreads = np.sqrt(np.diag(matrix))
        spreads = np.where((spreads > 0) & (spreads < np.inf), spreads, guess)
        correlation = np.nan_to_num(matrix / spreads / spreads[:, None], posinf=0, neginf=0)
        np.fill_diagonal(correlation, 1)
        variances, axes = np.linalg.eigh(correlation)
        return np.asarray(spreads[:, None] * axes * np.sqrt(np.maximum(variances, 1e-12)))
    steps = guess if scale is None else _numbers(scale)
    if steps.shape not in [(), (1,), (size,)] or not ((steps > 0) & (steps < np.inf)).all():
        raise InputError(
            f"The proposal's scale is {_line(scale)}; give one positive number, or {size}."
        )
    return np.eye(size) * steps


def _numbers(values: object) -> Floats:
    """NaN for whatever is not numeric, which every check then refuses."""
    try:
        return np.array(values, dtype=float)
    except TypeError, ValueError:
        return np.array(np.nan)


def _line(value: object) -> str:
    return " ".join(repr(value).split())
