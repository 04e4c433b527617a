"""Where the profile likelihood has fallen by a given amount, for many ends at once."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from perrin.arrays import Bools, Floats, Ints
from perrin.inference.posing.coordinates import FIRST_SET, Shape
from perrin.inference.posing.problem import Problem
from perrin.inference.search.curvature import coordinate_covariance
from perrin.inference.search.exposure import with_some_blur
from perrin.inference.search.optimiser import Optima, maximise, planned
from perrin.inference.trust.bracket import STRIDE, Brackets
from perrin.inference.trust.paraboloid import foreseen, is_foreseeable, is_plentiful

_FAR_LOG, _FAR_OFF, _FAR_LINEAR = 4.0, 100.0, 1e3
_LEVEL = 0.04
"""The change in log-likelihood below which a profile has levelled off."""
_ROUNDS = 40
_FOR_AN_END, _FOR_A_PICTURE = 0.02, 0.2
"""The promised gain at which a climb stops. It is added, so much less than that is missed."""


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
    ends = Ends(optima.point.copy(), np.zeros(len(sets), dtype=bool))
    is_tilted = _is_tilted(problem, sets, index)
    for chosen in filter(np.any, (~is_tilted, is_tilted)):
        own, start = problem, optima.rows(chosen)
        if chosen is is_tilted:
            own, start = _untilted(problem, start, sets[chosen])
        asked = sets[chosen], index[chosen], side[chosen], target[chosen]
        point, ends.is_open[chosen] = _find_ends(own, start, *asked)
        ends.point[chosen] = (
            point if own is problem else problem.coordinates.tilted(point, sets[chosen], -1)
        )
    return ends


def outermost_ends(
    problem: Problem, optima: Optima, onward: Floats, index: Ints, side: Floats, target: Floats
) -> Ends:
    """Each end over all optima of one set that are high enough; `gain` is their depth.

    `onward` is a move along the plateau on which each optimum lies, or zero.
    """
    is_high = 2 * optima.gain < target[:, None] ** 2
    is_high[:, 0] = True
    runs = is_high * (side * (onward / problem.coordinates.units(optima.point))[:, index]).T
    runs_out = (runs > 1).any(axis=1)
    ends = Ends((optima.point + onward)[runs.argmax(axis=1) * runs_out], runs_out)
    is_tilted = _is_tilted(problem, 0 * index, index).any()

    def reach(points: Floats, end: Ints) -> Floats:
        flat = problem.coordinates.tilted(points, 0 * end) if is_tilted else points
        return np.asarray(side[end] * flat[np.arange(len(end)), index[end]])

    def extend(end: Ints, optimum: Ints) -> None:
        asked = 0 * end, index[end], side[end], target[end]
        point, is_open = profile_ends(problem, optima.rows(optimum), *asked)
        for k, own in enumerate(end):
            here, there = reach(np.array([ends.point[own], point[k]]), end[[k, k]])
            if (is_open[k], there) > (ends.is_open[own], here):
                ends.point[own], ends.is_open[own] = point[k], is_open[k]

    is_level = onward.any(axis=1)
    extend(*np.nonzero(is_high & ~is_level & ~ends.is_open[:, None]))
    # Most profiles find their own way onto a plateau, and climbs that set out from one are slow.
    end, optimum = np.nonzero(is_high & is_level & ~ends.is_open[:, None])
    is_missed = reach(optima.point[optimum], end) > reach(ends.point[end], end)
    extend(end[is_missed], optimum[is_missed])
    return ends


def _is_tilted(problem: Problem, sets: Ints, index: Ints) -> Bools:
    """A sheared coordinate is a direction that allows for any tilt already."""
    tilt = problem.coordinates.tilt
    if not tilt.size or problem.coordinates.shear.size:
        return np.zeros(len(sets), dtype=bool)
    return np.asarray(tilt[sets, index].any(axis=1))


def _untilted(problem: Problem, optima: Optima, sets: Ints) -> tuple[Problem, Optima]:
    """To hold s in s*x**g still, its coordinate must not move with g."""
    coordinates, is_log = problem.coordinates, problem.coordinates.shapes == Shape.LOG
    point, tilt = coordinates.tilted(optima.point, sets), coordinates.tilt[sets]
    own = np.where(is_log, 1, np.exp((tilt @ optima.point[:, :, None])[:, :, 0]))
    back = np.linalg.inv(
        own[:, :, None] * np.eye(len(is_log)) + np.where(is_log, 1, point)[:, :, None] * tilt
    )
    moved = optima.in_coordinates(point, back.astype(float))
    return replace(problem, coordinates=replace(coordinates, tilt=np.empty((0, 0, 0)))), moved


def _find_ends(
    problem: Problem, optima: Optima, sets: Ints, index: Ints, side: Floats, target: Floats
) -> Ends:
    coordinates = problem.coordinates
    origin, peak = optima.point[np.arange(len(sets)), index], optima.value + optima.gain
    bound = np.where(side > 0, coordinates.upper[sets, index], coordinates.lower[sets, index])
    is_log, room = coordinates.shapes[index] == Shape.LOG, abs(bound - origin)
    stride = STRIDE * np.where(is_log, 1, 1 + abs(origin))
    stride[coordinates.shapes[index] == Shape.COEFFICIENT] = np.inf

    anchor, probes = optima.point.copy(), optima.probes.copy()
    direction, error = _ridge(problem, optima.information, index)
    brackets = Brackets(target, np.minimum(target * error, stride), room, is_log)
    is_open = room <= 0
    k = np.flatnonzero(~is_open)
    for _ in range(_ROUNDS):
        if not k.size:
            break
        local, j, distance = np.arange(len(k)), index[k], brackets.distance[k]
        step = distance - brackets.inner[k]
        starts = anchor[k] + _limited(problem, anchor[k], direction[k] * (side[k] * step)[:, None])
        starts[local, j] = here = origin[k] + side[k] * distance
        held = Optima.unscored(starts, probes[k])
        found = _best_with(problem, optima.rows(k), held, sets[k], j, _FOR_AN_END)
        with np.errstate(all="ignore"):
            # What a failed climb promises may be far more than there is.
            fall = peak[k] - found.value - found.gain * found.converged
            sigmas = np.sqrt(2 * np.maximum(fall, 0))
            # The climb's own last step is cautious, and leaves a pull from the valley's side.
            last = planned(problem, found, sets[k], j).step
            pull = found.gradient[local, j] - (found.information[local, j] * last).sum(axis=1)
            slope = -side[k] * pull / sigmas

        is_inside = sigmas < target[k]
        is_level = abs(sigmas**2 - brackets.inner_sigmas[k] ** 2) / 2 < _LEVEL
        is_far = np.where(
            is_log[k],
            is_level & (side[k] * here > _FAR_LOG) & (step > 1),
            (distance > _FAR_LINEAR * (1 + abs(origin[k])))
            | (is_level & np.isfinite(stride[k]) & (np.minimum(side[k] * here, step) > _FAR_OFF)),
        )
        failed = ~found.converged & np.isfinite(found.value)
        is_found, is_stuck = brackets.take(k, sigmas, slope, failed)
        # A positive parameter that only breaks the filter, far out, has no limit in the data.
        is_open[k] = is_stuck & is_log[k] & (brackets.inner_sigmas[k] < target[k] - 0.5)
        is_open[k] |= is_inside & (is_far | (distance >= room[k]))

        moves = is_inside | is_found
        anchor[k[moves]], probes[k[moves]] = (found.point + found.step)[moves], found.probes[moves]
        is_closed = (is_found | is_stuck) & ~is_open[k]
        anchor[k[is_closed], j[is_closed]] = (origin + side * brackets.distance)[k[is_closed]]
        goes_on = ~(is_closed | is_open[k])
        turned = is_inside & goes_on
        direction[k[turned]] = _ridge(problem, found.information[turned], j[turned])[0]
        # A tangent that led to a failed climb is not followed again.
        direction[k[failed]] = 0
        k = k[goes_on]
    is_open[k] = np.isinf(brackets.outer[k])
    return Ends(anchor, is_open)


def profile_curve(
    problem: Problem, optimum: Optima, index: int, ends: Floats, count: int
) -> tuple[Floats, Floats]:
    """The fall in log-likelihood, and the best point, at `count` even places between two points."""
    pinned = np.array([index])
    if _is_tilted(problem, FIRST_SET, pinned)[0]:
        flat, moved = _untilted(problem, optimum, FIRST_SET)
        ends = problem.coordinates.tilted(ends, FIRST_SET.repeat(2))
        falls, points = profile_curve(flat, moved, index, ends, count)
        return falls, problem.coordinates.tilted(points, FIRST_SET.repeat(count), -1)
    places, origin = np.linspace(ends[0, index], ends[1, index], count), optimum.point[0, index]
    falls, points = np.empty(count), np.empty((count, ends.shape[1]))
    runs = np.flatnonzero(places >= origin), np.flatnonzero(places < origin)[::-1]
    last = optimum.rows([0, 0])
    # Outwards on both sides at once, each climb from the one before.
    for stage in range(max(map(len, runs))):
        sides = np.flatnonzero([stage < len(run) for run in runs])
        here = np.array([runs[side][stage] for side in sides])
        before, sets, held = last.rows(sides), 0 * sides, pinned.repeat(len(sides))
        ridge = _ridge(problem, before.information, held)[0]
        moves = ridge * (places[here] - before.point[:, index])[:, None]
        starts = before.point + _limited(problem, before.point, moves)
        starts[:, index] = places[here]
        unscored = Optima.unscored(starts, before.probes)
        found = _best_with(problem, optimum.rows(sets), unscored, sets, held, _FOR_A_PICTURE)
        falls[here] = optimum.value + optimum.gain - found.value - found.gain
        points[here], is_sound = found.point + found.step, np.isfinite(found.value)
        last = last.with_rows(sides[is_sound], found.rows(is_sound))
    return falls, points


def _best_with(
    problem: Problem, optima: Optima, starts: Optima, sets: Ints, pinned: Ints, tolerance: float
) -> Optima:
    """The best point with each start's `pinned` coordinate, foreseen or climbed to."""
    found, is_known = starts, np.zeros(len(sets), dtype=bool)
    if is_plentiful(problem):
        points = starts.point.clip(problem.coordinates.lower[sets], problem.coordinates.upper[sets])
        found = foreseen(problem, optima, points, sets, pinned)
        is_known = is_foreseeable(problem, optima, found, pinned)
    if not (rows := np.flatnonzero(~is_known)).size:
        return found
    is_pinned = np.arange(starts.point.shape[1]) == pinned[:, None]
    blurred = np.where(is_pinned, starts.point, with_some_blur(problem, starts.point))
    starts = starts._replace(point=blurred).rows(rows)
    # With kicks, a step's promise says little: one wild reading adds a half to it at most.
    peaks = None if problem.system.n_kicks else (optima.value + optima.gain)[rows]
    climbed = maximise(
        problem, starts, sets[rows], tolerance, pinned=pinned[rows], iterations=25, peaks=peaks
    )
    return found.with_rows(rows, climbed)


def _ridge(problem: Problem, information: Floats, index: Ints) -> tuple[Floats, Floats]:
    """How the others move with one coordinate, and that one's standard error."""
    rows = np.arange(len(index))
    column = coordinate_covariance(problem, information)[rows, index]
    return column / column[rows, index, None], np.sqrt(abs(column[rows, index]))


def _limited(problem: Problem, points: Floats, moves: Floats) -> Floats:
    shapes = problem.coordinates.shapes
    reach = 2 * STRIDE * np.where(shapes == Shape.LOG, 1, 1 + abs(points))
    is_safe, is_spread = shapes == Shape.COEFFICIENT, shapes == Shape.ROOT
    # All by one factor, or the move would leave the valley that it follows. A spread that runs off
    # is one that hardly matters, and must not hold the others back.
    excess = np.max(abs(moves) / reach * ~(is_safe | is_spread), axis=1, keepdims=True, initial=1)
    return np.where(is_safe, moves, (moves / excess).clip(-reach, reach))
