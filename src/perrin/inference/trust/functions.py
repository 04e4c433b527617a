"""The interval of a function of the coordinates, from the profile along its steepest direction."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from perrin.arguments import sigmas_for
from perrin.arrays import Floats
from perrin.inference.posing.coordinates import Coordinates, Shape
from perrin.inference.trust.intervals import SIDES, Interval, Solution, at_limits
from perrin.inference.trust.profile import Ends, outermost_ends

type Function = Callable[[Floats], Floats]

_PLACES = 257
"""At which a function is looked at between the estimate and an end, for turns and poles."""
_LEVELLED, _RUNAWAY = 1.5, 1e3
"""Ratios to the estimate, of a positive function at an open end and at a closed one."""


def slope_of(solution: Solution, function: Function) -> Floats:
    """Central where the bounds allow: a profile may follow it far across a plateau."""
    coordinates, free = solution.problem.coordinates, solution.problem.free
    probes = np.diag(1e-4 * np.minimum(solution.errors, 1) * free)
    below, above = (
        (solution.point + side * probes).clip(coordinates.lower, coordinates.upper)
        for side in SIDES
    )
    widths = np.where(free, (above - below).diagonal(), 1.0)
    return np.asarray(np.nan_to_num((function(above) - function(below)) / widths))


@np.errstate(all="ignore")
def interval_of(solution: Solution, function: Function, slope: Floats, level: float) -> Interval:
    problem, point = solution.problem, solution.point
    value, both = float(function(point[None])[0]), np.array([point, point])
    weight = abs(slope) * np.minimum(solution.errors, 10)
    if not (used := np.flatnonzero(weight > 1e-6 * weight.max())).size:
        return Interval(value, value, Ends(both, np.zeros(2, bool)))
    lead = int(np.argmax(weight * _fitness_to_lead(problem.coordinates)))
    order = np.argsort(SIDES * slope[lead])
    if len(used) == 1:
        points, is_open = solution.intervals([lead], level)[0].ends
        ends, farthest = Ends(points[order], is_open[order]), both.copy()
        farthest[:, lead] = (ends.point + solution.shift)[:, lead]
        both[:, lead] = at_limits(problem, Ends(points + solution.shift, is_open), lead)[:, lead]
        values = function(both[order])
    else:
        ends = Ends(both, np.ones(2, bool))
        if not solution.inert[lead]:
            points, is_open = _sheared_ends(solution, slope / slope[lead], lead, level)
            ends = Ends(points[order], is_open[order])
        is_positive = (problem.coordinates.shapes[used] == Shape.LOG).all() and value > 0
        values = function(farthest := ends.point + solution.shift)
        if value > 0 and not solution.inert[lead]:
            ends, values = _mended(solution, function, slope, ends, level)
        weak = [index for index in solution.weak if index in used]
        ends, values = _calibrated(solution, function, weak, ends, values, level, is_positive)
        values = np.where(ends.is_open, [0.0 if is_positive else -np.inf, np.inf], values)
    reached, is_open = [value], ends.is_open.copy()
    for side, end, limit in zip(SIDES, farthest, values, strict=True):
        passed, pole = _on_the_way(function(np.linspace(point, end, _PLACES)), side)
        reached += [passed.min(), passed.max(), limit if len(passed) == _PLACES else value]
        reached.append(pole * np.inf)
        is_open |= pole == SIDES
    return Interval(np.nanmin(reached), np.nanmax(reached), Ends(ends.point, is_open))


def _fitness_to_lead(coordinates: Coordinates) -> Floats:
    """A bound on the lead would become one on the whole direction."""
    return np.where(
        coordinates.shapes == Shape.ROOT, 1e-6, np.where(coordinates.is_bounded, 1e-3, 1)
    )


def _on_the_way(values: Floats, heading: float) -> tuple[Floats, float]:
    """The values up to any break, and the sign of the pole that is met, or 0."""
    sizes = abs(values)
    is_growing = np.append(heading * values[0] > 0, sizes[1:] > sizes[:-1])
    is_broken = np.isnan(values[1:]) | (is_growing[:-1] & (values[1:] * values[:-1] < 0))
    if is_broken.any():
        last = int(is_broken.argmax())
        return values[: last + 1], float(np.sign(values[last]) * is_growing[last])
    peak = int(sizes.argmax())
    return values, float(np.sign(values[peak]) * (sizes[peak] > _RUNAWAY * sizes[[0, -1]].max()))


def _sheared_ends(solution: Solution, direction: Floats, lead: int, level: float) -> Ends:
    """Make direction . u a coordinate, in the place of `lead`, and profile that."""
    problem, optima = solution.summit.problem(), solution.summit.optima
    forward, point = np.eye(len(direction)), solution.optimum.point[0]
    forward[lead] = direction
    back = np.linalg.inv(forward).astype(float)
    lower, upper = problem.coordinates.lower.copy(), problem.coordinates.upper.copy()
    offset = direction @ point - point[lead]
    lower[:, lead], upper[:, lead] = lower[:, lead] + offset, upper[:, lead] + offset
    coordinates = replace(problem.coordinates, shear=back, lower=lower, upper=upper)
    sheared = replace(problem, coordinates=coordinates)
    optima = optima.in_coordinates(optima.point @ forward.T, back)
    targets = np.full(2, sigmas_for(level) * solution.widening(direction))
    onward = solution.summit.onward @ forward.T
    ends = outermost_ends(sheared, optima, onward, np.full(2, lead), SIDES, targets)
    return Ends(ends.point @ back.T, ends.is_open)


def _calibrated(
    solution: Solution,
    function: Function,
    weak: list[int],
    ends: Ends,
    values: Floats,
    level: float,
    is_positive: bool,
) -> tuple[Ends, Floats]:
    """Widened to the ends of the `weak` coordinates, which reach beyond the usual threshold."""
    scale = np.log if is_positive else np.asarray
    value, is_open = scale(function(solution.point[None])), ends.is_open.copy()
    usual = abs(scale(values) - value)
    for index, interval in zip(weak, solution.intervals(weak, level), strict=True):
        own = Ends(interval.ends.point + solution.shift, interval.ends.is_open)
        reached, limits = function(own.point), function(at_limits(solution.problem, own, index))
        goes_beyond = SIDES[:, None] * (scale(reached) - value) > _LEVELLED * usual[:, None]
        is_open |= (goes_beyond & ~np.isfinite(scale(limits))).any(axis=1)
        values = np.array([np.nanmin([values[0], *reached]), np.nanmax([values[1], *reached])])
    return Ends(ends.point, is_open), values


def _mended(
    solution: Solution, function: Function, slope: Floats, ends: Ends, level: float
) -> tuple[Ends, Floats]:
    """Far across a plateau a function leaves its tangent: it levels off, or it runs away."""
    value, values = function(solution.point[None]), function(ends.point + solution.shift)
    ratios = (values / value) ** SIDES
    promised = np.exp(abs((ends.point - solution.optimum.point) @ slope) / value)
    has_levelled = ends.is_open & (values > 0) & (ratios < _LEVELLED) & (promised > _LEVELLED**2)
    has_run_away = ratios > promised * [np.inf, _RUNAWAY]
    if has_levelled.any():
        free = np.flatnonzero(solution.problem.free).tolist()
        points = [each.ends.point for each in solution.intervals(free, level)]
        reached = function(np.vstack([ends.point, *points]) + solution.shift)
        values = np.where(has_levelled, [np.nanmin(reached), np.nanmax(reached)], values)
    return Ends(ends.point, (ends.is_open & ~has_levelled) | has_run_away), values
