"""Maximising many problems at once: starts, profile points, tracks or simulated data sets."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from perrin.arrays import Bools, Floats, Ints
from perrin.compiled.graph import WIDTH
from perrin.inference.search.newton import (
    CONVERGED,
    SEARCHING,
    Climb,
    Terrain,
    first_probes,
    take_steps,
)

if TYPE_CHECKING:
    from perrin.inference.posing.problem import Problem

# A gain that need not come true: rounding hides it, or the switching of the number of sub-steps.
_ROUNDING, _SUBSTEP_NOISE = 1e-3, 0.1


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

    def rows(self, chosen: Ints | Bools | list[int]) -> "Optima":
        return Optima._make(part[chosen] for part in self)

    def with_rows(self, chosen: Ints, others: "Optima") -> "Optima":
        merged = Optima._make(part.copy() for part in self)
        for part, replacement in zip(merged, others, strict=True):
            part[chosen] = replacement
        return merged


def maximise(
    problem: "Problem",
    starts: Floats,
    sets: Ints,
    tolerance: float,
    *,
    moving: Bools | None = None,
    pinned: Ints | None = None,
    probes: Floats | None = None,
    iterations: int = 80,
) -> Optima:
    """Climb from each start on its set of data until a step promises less than `tolerance`.

    Only the `moving` coordinates are probed, by default all free ones. `pinned` names, for each
    start, one of those that is to stay where it is. The `probes` of a nearby optimum make even
    the first derivatives precise.
    """
    coordinates, (count, names) = problem.coordinates, starts.shape
    indices = np.flatnonzero(problem.free if moving is None else moving)
    floor, ceiling = coordinates.lower[sets], coordinates.upper[sets]
    point = np.minimum(np.maximum(starts, floor), ceiling)
    lower, upper = floor, ceiling
    if pinned is not None:
        stays = np.arange(names) == pinned[:, None]
        lower, upper = np.where(stays, point, floor), np.where(stays, point, ceiling)
    terrain = Terrain(indices, coordinates.shapes, lower, upper, floor, ceiling)
    climb = Climb(
        point=point,
        value=np.full(count, -np.inf),
        gradient=np.zeros((count, names)),
        information=np.zeros((count, names, names)),
        gain=np.full(count, np.inf),
        step=np.zeros((count, names)),
        status=np.full(count, SEARCHING),
        probes=np.zeros((count, names, names)) if probes is None else probes.copy(),
        lanes=np.empty((count, WIDTH * max(1, -(-len(indices) // (WIDTH - 1))), names)),
        trust=np.full((count, 3), (2.0, 0.0, np.inf)),
    )
    first_probes(climb, terrain)
    active = np.arange(count)
    noise = _ROUNDING if problem.system.is_exact else _SUBSTEP_NOISE
    for _ in range(iterations):
        lanes, own_sets = climb.lanes[active], sets[active]
        scores = problem.score(lanes, own_sets)
        prior, shape = problem.prior_terms(lanes[:, 0], own_sets)
        values = scores.log_likelihood[:, 0] + prior
        take_steps(
            climb, terrain, active, values, scores.gram, scores.scored, shape, tolerance, noise
        )
        active = active[climb.status[active] == SEARCHING]
        if not active.size:
            break
    gain = np.where(climb.value > -np.inf, climb.gain, 0.0)
    return Optima(*climb[:4], gain, climb.step, climb.status == CONVERGED, climb.probes)
