"""Maximising many problems at once: starts, profile points, tracks or simulated data sets."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from perrin.arrays import Bools, Floats, Ints
from perrin.compiled.graph import WIDTH
from perrin.inference.posing.coordinates import Shape
from perrin.inference.search.climb import CONVERGED, SEARCHING, Climb, Terrain
from perrin.inference.search.newton import plan_steps, take_steps
from perrin.inference.search.probes import first_probes

if TYPE_CHECKING:
    from perrin.inference.posing.problem import Problem

# A gain that need not come true: rounding hides it, or the switching of the number of sub-steps.
_ROUNDING, _SUBSTEP_NOISE = 1e-3, 0.1
_CRAWL = 0.05
"""Nor is one this small worth chasing around a valley's bends, in a rough or a dear climb."""
_SHORT_STEP, _SHARE_OF_DEPTH = 0.1, 0.005


class Optima(NamedTuple):
    """A row a problem, in coordinates."""

    point: Floats
    value: Floats
    """The log-likelihood, plus the log of any prior that the user gave."""
    gradient: Floats
    information: Floats
    gain: Floats
    """What one more step would add to the value."""
    step: Floats
    converged: Bools
    probes: Floats

    @classmethod
    def unscored(cls, points: Floats, probes: Floats | None = None) -> Optima:
        """Starts. The `probes` of a nearby optimum make even the first derivatives precise."""
        count, names = points.shape
        flat, square = np.zeros((count, names)), np.zeros((count, names, names))
        lowest, undone = np.full(count, -np.inf), np.zeros(count, dtype=bool)
        probes = square if probes is None else probes
        return cls(points, lowest, flat, square, -lowest, flat, undone, probes)

    @classmethod
    def joined(cls, *parts: Optima) -> Optima:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def rows(self, chosen: Ints | Bools | list[int]) -> Optima:
        return Optima._make(part[chosen] for part in self)

    def in_coordinates(self, point: Floats, back: Floats) -> Optima:
        """The same optima at `point`, where `back` is the Jacobian of the old coordinates."""
        return self._replace(
            point=point,
            gradient=(self.gradient[:, None] @ back)[:, 0],
            information=back.swapaxes(-1, -2) @ self.information @ back,
            probes=np.zeros_like(self.probes),
        )

    def with_rows(self, chosen: Ints, others: Optima) -> Optima:
        merged = Optima._make(part.copy() for part in self)
        for part, replacement in zip(merged, others, strict=True):
            part[chosen] = replacement
        return merged


def maximise(
    problem: "Problem",
    starts: Floats | Optima,
    sets: Ints,
    tolerance: float,
    *,
    moving: Bools | None = None,
    pinned: Ints | None = None,
    iterations: int = 80,
    peaks: Floats | None = None,
) -> Optima:
    """Climb from each start on its set of data until a step promises less than `tolerance`.

    A start is a point, or an earlier climb on the same data to go on with. Only the `moving`
    coordinates are probed, by default all free ones. `pinned` names, for each start, one of those
    that is to stay where it is. Far below its one of `peaks`, a climb is content with less.
    """
    starts = starts if isinstance(starts, Optima) else Optima.unscored(starts)
    climb, terrain = _set_out(problem, starts, sets, moving, pinned)
    first_probes(climb, terrain)
    climb.status[starts.converged & (starts.gain < tolerance)] = CONVERGED
    noise = min(max(500 * tolerance, _ROUNDING), _CRAWL)
    noise = noise if problem.system.is_exact else _SUBSTEP_NOISE
    for _ in range(iterations):
        if not (active := np.flatnonzero(climb.status == SEARCHING)).size:
            break
        lanes, own_sets = climb.lanes[active], sets[active]
        scores = problem.score(lanes, own_sets)
        prior, shape = problem.prior_terms(lanes[:, 0], own_sets)
        values = scores.log_likelihood[:, 0] + prior
        # A strided array would have the kernel compiled a second time.
        counts = np.ascontiguousarray(scores.scored)
        take_steps(climb, terrain, active, values, scores.gram, counts, shape, tolerance, noise)
        if peaks is not None:
            is_idle = climb.trust[:, 2] < _SHARE_OF_DEPTH * (peaks - climb.value)
            climb.status[is_idle & (climb.value > -np.inf)] = CONVERGED
    gain = np.where(climb.value > -np.inf, climb.gain, 0.0)
    return Optima(*climb[:4], gain, climb.step, climb.status == CONVERGED, climb.probes)


def finished(
    problem: "Problem",
    starts: Floats | Optima,
    sets: Ints,
    *,
    moving: Bools | None = None,
    pinned: Ints | None = None,
) -> Optima:
    """`maximise` as far as the problem's likelihood is worth it."""
    found = maximise(problem, starts, sets, problem.tolerance, moving=moving, pinned=pinned)
    if not problem.is_grainy:
        return found
    if not has_safe_step(problem, found, _SHORT_STEP)[found.converged].all():
        return maximise(problem, found, sets, problem.tolerance / 10, moving=moving, pinned=pinned)
    step, gain = found.step * found.converged[:, None], found.gain * found.converged
    return found._replace(
        point=found.point + step,
        value=found.value + gain,
        gradient=found.gradient - (found.information @ step[..., None])[..., 0],
        gain=found.gain - gain,
        step=found.step - step,
    )


def has_safe_step(problem: "Problem", optima: Optima, longest: float) -> Bools:
    """Whether the next step can be taken unseen. A long one may run up the side of a valley."""
    is_safe = abs(optima.step) < longest * problem.coordinates.units(optima.point)
    is_safe |= problem.coordinates.shapes == Shape.COEFFICIENT
    is_safe[:, [problem.naming.index("error"), problem.naming.index("exposure")]] = True
    return np.asarray(optima.converged & is_safe.all(axis=1))


def planned(problem: "Problem", optima: Optima, sets: Ints, pinned: Ints | None = None) -> Optima:
    """With the step that the gradient and the information call for, and no pass over the data."""
    climb, terrain = _set_out(problem, optima, sets, None, pinned)
    plan_steps(climb, terrain)
    return optima._replace(gain=climb.gain, step=climb.step)


def _set_out(
    problem: "Problem", starts: Optima, sets: Ints, moving: Bools | None, pinned: Ints | None
) -> tuple[Climb, Terrain]:
    coordinates, (count, names) = problem.coordinates, starts.point.shape
    moving = problem.free if moving is None else moving
    indices = np.flatnonzero(moving)
    floor, ceiling = coordinates.lower[sets], coordinates.upper[sets]
    point = np.minimum(np.maximum(starts.point, floor), ceiling)
    lower, upper = floor, ceiling
    if pinned is not None:
        stays = np.arange(names) == pinned[:, None]
        lower, upper = np.where(stays, point, floor), np.where(stays, point, ceiling)
    climb = Climb(
        point=point,
        value=starts.value.copy(),
        gradient=starts.gradient.copy(),
        information=starts.information.copy(),
        gain=starts.gain.copy(),
        step=starts.step * moving,
        status=np.full(count, SEARCHING),
        probes=starts.probes.copy(),
        lanes=np.empty((count, WIDTH * max(1, -(-len(indices) // (WIDTH - 1))), names)),
        trust=np.full((count, 4), (2.0, 0.0, np.inf, 0.0)),
    )
    climb.trust[:, 2] = climb.gain
    return climb, Terrain(indices, coordinates.shapes, lower, upper, floor, ceiling)
