"""Where profiles set out from: the optima, and the cheapest likelihood that will serve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.compiled.graph import WIDTH
from perrin.engine.likelihood import Pass
from perrin.engine.stand_in import StandIn
from perrin.inference.posing.coordinates import FIRST_SET
from perrin.inference.posing.problem import Problem
from perrin.inference.search.curvature import coordinate_errors
from perrin.inference.search.exposure import with_some_blur
from perrin.inference.search.massless import massless_rivals
from perrin.inference.search.optimiser import Optima, finished, maximise
from perrin.inference.search.strategy import rival_optima
from perrin.inference.trust.calibration import loose
from perrin.inference.trust.paraboloid import is_plentiful, is_vague
from perrin.inference.trust.profile import Ends, outermost_ends
from perrin.inference.trust.ridge import below, over_exposures

_BLOCK_SIZES = (64, 512)
_LEAST_GAIN, _MOST_STRAIN = 3, 0.4
_MATCH = 0.1
"""In log-likelihood at the peak, and in proportion below it."""


class Request(NamedTuple):
    """A row an end, as `outermost_ends` takes them."""

    indices: Ints
    sides: Floats
    targets: Floats


@dataclass(frozen=True, eq=False)
class Summit:
    surveyed: Problem
    optima: Optima
    """The fit's own comes first. Each `gain` is a depth below the peak."""
    onward: Floats
    """A move along the plateau on which each of them lies, or zero."""
    known: Mapping[tuple[float, ...], tuple[Floats, bool]] = field(default_factory=dict)
    """By row of a request, the ends that were found on the way."""

    def problem(self, *, to_draw: bool = False) -> Problem:
        """A stand-in learns as it is used, and no answer should depend on the question before.

        For a picture, it knows enough already.
        """
        if not isinstance(likelihood := self.surveyed.likelihood, StandIn):
            return self.surveyed
        return self.surveyed.on(likelihood.copy(learns=not to_draw))

    def recall(self, request: Request) -> Ends | None:
        rows = list(zip(*request, strict=True))
        if not self.known.keys() >= set(rows):
            return None
        return Ends(*map(np.array, zip(*(self.known[row] for row in rows), strict=True)))


def summit_of(problem: Problem, optimum: Optima, usual: Request, passes: Sequence[Pass]) -> Summit:
    # Where the paraboloid will not serve, profiles take hundreds of passes.
    if is_plentiful(problem) and is_vague(problem, optimum) and not problem.system.is_spectral:
        for size in _BLOCK_SIZES:
            stand_in = StandIn.of_blocks(problem.likelihood, size)
            if summit := _on_stand_in(problem, optimum, usual, stand_in, passes):
                return summit
    if problem.system.is_exact and not is_plentiful(problem) and optimum.gain[0] > _MATCH:
        # The gain that the search passed up was only promised, and too high a peak narrows all.
        peak = finished(problem, _with_blur(problem, optimum), FIRST_SET)
        optimum = optimum._replace(
            gain=(peak.value + peak.gain - optimum.value).clip(0, optimum.gain)
        )
    surveyed, optima = over_exposures(problem, optimum)
    errors = coordinate_errors(problem, optimum.information)[0]
    # Only a vague force has other rivals. In a long record they lie too far off to be climbed to.
    if not problem.is_grainy and loose(problem, optimum.point[0], errors, with_damping=True):
        optima = Optima.joined(optima, below(optimum, rival_optima(problem, optimum)))
    return _with_plateau(surveyed, optima)


def _with_plateau(problem: Problem, optima: Optima) -> Summit:
    onward, best = np.zeros_like(optima.point), optima.rows([0])
    if found := massless_rivals(problem, best):
        rivals, moves = found
        optima, onward = Optima.joined(optima, below(best, rivals)), np.vstack([onward, moves])
    return Summit(problem, optima, onward)


def _with_blur(problem: Problem, optimum: Optima) -> Optima:
    return Optima.unscored(with_some_blur(problem, optimum.point), optimum.probes)


def _on_stand_in(
    problem: Problem, optimum: Optima, usual: Request, stand_in: StandIn, passes: Sequence[Pass]
) -> Summit | None:
    """None unless its blocks are quicker, and the whole record confirms their ends."""
    if _LEAST_GAIN * stand_in.cost > problem.likelihood.cost:
        return None
    stand_in.recall(passes)
    short = problem.on(stand_in)
    first = maximise(short, _with_blur(problem, optimum), FIRST_SET, 0.0, iterations=1)
    if not (np.isfinite(first.value[0]) and stand_in.strain < _MOST_STRAIN):
        return None
    _, optima = over_exposures(short, finished(short, first, FIRST_SET))
    summit = _with_plateau(short, optima)
    ends = outermost_ends(short, summit.optima, summit.onward, *usual)
    known = zip(zip(*usual, strict=True), zip(*ends, strict=True), strict=True)
    summit = replace(summit, known=dict(known))

    # An open end rules nothing out, and may lie where a pass is far dearer.
    points = np.vstack([optima.point[0], ends.point[~ends.is_open][: WIDTH - 1]])
    true, found = (each.log_likelihoods(points) for each in (problem, summit.problem(to_draw=True)))
    with np.errstate(invalid="ignore"):
        falls, errors = true[0] - true, found - found[0] - (true - true[0])
    return None if (abs(errors) > _MATCH * (1 + np.maximum(falls, 0))).any() else summit
