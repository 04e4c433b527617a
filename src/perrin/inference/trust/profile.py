"""Where the profile likelihood has fallen by a given amount, for many ends at once."""

from typing import NamedTuple

import numpy as np

from perrin.arrays import Bools, Floats, Ints
from perrin.inference.posing.coordinates import Shape
from perrin.inference.posing.problem import Problem
from perrin.inference.search.curvature import coordinate_covariance
from perrin.inference.search.exposure import with_some_blur
from perrin.inference.search.optimiser import Optima, maximise

_CLOSE = 0.08
"""In standard errors; a last Newton step then leaves much less."""
_STRIDE, _FAR_LOG, _FAR_LINEAR, _LEVEL = 2.5, 4.0, 1e3, 0.02
_ROUNDS = 40


class Ends(NamedTuple):
    """A row an end."""

    point: Floats
    """The best point with that coordinate at its end, or the farthest one tried."""
    is_open: Bools
    """The likelihood never fell far enough, up to the bound or without end."""


def profile_ends(
    problem: Problem, optima: Optima, sets: Ints, index: Ints, side: Floats, target: Floats
) -> Ends:
    """Row k moves coordinate `index[k]` of `optima[k]` to `side[k]`, by `target[k]` sigmas.

    Sigmas are the root of twice the fall in log-likelihood, which is nearly linear in the distance.
    """
    rows, coordinates = np.arange(len(sets)), problem.coordinates
    origin, peak = optima.point[rows, index], optima.value + optima.gain
    room = abs(
        np.where(side > 0, coordinates.upper[sets, index], coordinates.lower[sets, index]) - origin
    )
    is_log = coordinates.shapes[index] == Shape.LOG
    is_unbounded = coordinates.shapes[index] == Shape.COEFFICIENT

    inner, inner_sigmas, outer = (
        np.zeros(len(rows)),
        np.zeros(len(rows)),
        np.full(len(rows), np.inf),
    )
    anchor, probes = optima.point.copy(), optima.probes.copy()
    direction, error = _ridge(problem, optima.information, index)
    stride = np.where(is_log, _STRIDE, np.where(is_unbounded, np.inf, _STRIDE * (1 + abs(origin))))
    distance = np.minimum(np.minimum(target * error, stride), room)
    ends, is_open = optima.point.copy(), room <= 0
    active = np.flatnonzero(~is_open)
    for _ in range(_ROUNDS):
        if not active.size:
            break
        k, local, j = active, np.arange(len(active)), index[active]
        starts = anchor[k] + _limited(
            problem, anchor[k], direction[k] * (side * (distance - inner))[k, None]
        )
        starts = with_some_blur(problem, starts)
        starts[local, j] = origin[k] + side[k] * distance[k]
        found = maximise(problem, starts, sets[k], 0.02, pinned=j, probes=probes[k], iterations=25)
        with np.errstate(all="ignore"):
            sigmas = np.sqrt(2 * np.maximum(peak[k] - found.value - found.gain, 0))
            pull = found.gradient[local, j] - (found.information[local, j] * found.step).sum(axis=1)
            newton = distance[k] + (target[k] - sigmas) * sigmas / (-side[k] * pull)

        is_inside = sigmas < target[k]
        here = starts[local, j]
        is_level = abs(sigmas - inner_sigmas[k]) < _LEVEL
        is_far = np.where(
            is_log[k],
            is_level & (side[k] * here > _FAR_LOG) & (distance[k] - inner[k] > 1),
            distance[k] > _FAR_LINEAR * (1 + abs(origin[k])),
        )
        is_open[k] = is_inside & (is_far | (distance[k] >= room[k]))
        outer[k] = np.where(is_inside, outer[k], distance[k])
        moved = k[is_inside]
        inner[moved], inner_sigmas[moved] = distance[moved], sigmas[is_inside]
        anchor[moved], probes[moved] = (
            (found.point + found.step)[is_inside],
            found.probes[is_inside],
        )

        is_bracketed = (newton >= inner[k]) & (newton <= np.minimum(outer[k], room[k]))
        # Near the peak, or on a plateau at its height, the slope is only noise.
        is_bracketed &= sigmas > 0.2 * target[k]
        is_found = is_bracketed & (abs(sigmas - target[k]) < _CLOSE) & ~is_open[k]
        is_cliff = inner[k] > outer[k] * (1 - 1e-3)
        # A positive parameter that only breaks the filter, far out, has no limit in the data.
        is_open[k] |= is_cliff & is_log[k] & (inner_sigmas[k] < target[k] - 0.5)
        ends[k] = np.where(is_found[:, None], found.point + found.step, anchor[k])
        ends[k[is_found], j[is_found]] = (origin[k] + side[k] * newton)[is_found]

        farthest = np.minimum(inner[k] + np.where(is_log[k], _STRIDE, 4 * inner[k]), room[k])
        fallback = np.where(np.isinf(outer[k]), farthest, (inner[k] + outer[k]) / 2)
        limit = np.where(np.isinf(outer[k]), farthest, outer[k])
        distance[k] = np.where(is_bracketed & (newton < limit), newton, fallback)
        goes_on = ~(is_found | is_cliff | is_open[k])
        turned = is_inside & goes_on
        direction[k[turned]] = _ridge(problem, found.information[turned], j[turned])[0]
        active = k[goes_on]
    is_open[active] = np.isinf(outer[active])
    return Ends(ends, is_open)


def profile_curve(
    problem: Problem, optimum: Optima, index: int, places: Floats
) -> tuple[Floats, Floats]:
    """The fall in log-likelihood, and the best point, with one coordinate at each rising place."""
    points = np.empty((len(places), optimum.point.shape[1]))
    falls, origin = np.empty(len(places)), optimum.point[0, index]
    first, pinned = np.zeros(1, np.int64), np.array([index])
    for run in (np.flatnonzero(places >= origin), np.flatnonzero(places < origin)[::-1]):
        last = optimum
        for place in run:
            move = _ridge(problem, last.information, pinned)[0] * (
                places[place] - last.point[0, index]
            )
            start = last.point + _limited(problem, last.point, move)
            start[0, index] = places[place]
            found = maximise(problem, start, first, 1e-3, pinned=pinned, iterations=30)
            falls[place] = optimum.value[0] - found.value[0] - found.gain[0]
            points[place] = found.point[0]
            last = found if np.isfinite(found.value[0]) else last
    return falls, points


def _ridge(problem: Problem, information: Floats, index: Ints) -> tuple[Floats, Floats]:
    """How the others move with one coordinate, and that one's standard error."""
    rows = np.arange(len(index))
    column = coordinate_covariance(problem, information)[rows, index]
    return column / column[rows, index, None], np.sqrt(abs(column[rows, index]))


def _limited(problem: Problem, points: Floats, moves: Floats) -> Floats:
    shapes = problem.coordinates.shapes
    reach = 2 * _STRIDE * np.where(shapes == Shape.LOG, 1, 1 + abs(points))
    return np.where(shapes == Shape.COEFFICIENT, moves, moves.clip(-reach, reach))
