"""A fit's intervals: from the profile likelihood, calibrated and made robust where needed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from perrin.arguments import sigmas_for
from perrin.arrays import Bools, Floats, Ints
from perrin.engine.likelihood import Pass
from perrin.inference.posing.coordinates import FARTHEST_LOG, FIRST_SET, Shape
from perrin.inference.posing.problem import Problem
from perrin.inference.search.coarseness import Correction
from perrin.inference.search.curvature import coordinate_covariance
from perrin.inference.search.optimiser import Optima, maximise
from perrin.inference.trust.calibration import calibrated_sigmas, irregular
from perrin.inference.trust.checks import Finding, run_checks
from perrin.inference.trust.degeneracy import Degeneracy, find_degeneracy, of_absent_jumps
from perrin.inference.trust.evidence import log_evidence
from perrin.inference.trust.profile import Ends, outermost_ends
from perrin.inference.trust.sandwich import sandwich_covariance
from perrin.inference.trust.summit import Request, Summit, summit_of
from perrin.model.roles import roles_of

LEVEL = 0.95

SIDES = np.array([-1.0, 1.0])
_MOST_EXCESS = 1.4
_UNSEEN = 30.0
"""A location whose standard error is this many times the data's range has no effect."""


class Interval(NamedTuple):
    low: float
    high: float
    ends: Ends

    @property
    def determined(self) -> bool:
        return not self.ends.is_open.any()


@dataclass(frozen=True, eq=False)
class Solution:
    """A problem's optimum, and all that is worked out from it on request."""

    problem: Problem
    optimum: Optima
    correction: Correction | None = None
    passes: tuple[Pass, ...] = ()
    """The search's last ones over all the data."""
    _intervals: dict[tuple[int, float], Interval] = field(default_factory=dict)

    @property
    def point(self) -> Floats:
        """The estimate, which differs from the optimum by any correction."""
        return np.asarray(self.optimum.point[0] + self.shift)

    @property
    def shift(self) -> Floats | float:
        return self.correction.shift if self.correction else 0.0

    @cached_property
    def plain_covariance(self) -> Floats:
        return np.asarray(coordinate_covariance(self.problem, self.optimum.information)[0])

    @cached_property
    def covariance(self) -> Floats:
        added = np.diag(self.correction.added_variance) if self.correction else 0.0
        return self.plain_covariance + added

    @cached_property
    def errors(self) -> Floats:
        return np.asarray(np.sqrt(abs(self.plain_covariance.diagonal())))

    @cached_property
    def degeneracy(self) -> Degeneracy | None:
        return find_degeneracy(self.problem)

    @cached_property
    def inert(self) -> Bools:
        return of_absent_jumps(self.problem, self.optimum.point[0])

    @cached_property
    def log_likelihood(self) -> float:
        if self.problem.is_grainy:
            return float(self.problem.log_likelihoods(self.optimum.point)[0])
        return self.foreseen_log_likelihood

    @property
    def foreseen_log_likelihood(self) -> float:
        """With no pass over the data. After an unseen last step it is good to a few tenths."""
        return self.problem.without_priors(self.optimum.point, self.optimum.value)

    @cached_property
    def log_evidence(self) -> float:
        return log_evidence(self.problem, self.optimum.point[0])

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        problem, point = self.problem, self.optimum.point[0]
        roles = roles_of(problem.system.model)
        forces = np.isin(problem.naming.bases, list(roles.in_force - set(roles.locations)))
        forces &= problem.free
        sizes = np.where(problem.coordinates.shapes == Shape.LOG, 1, abs(point))
        return run_checks(
            problem, point, np.min(sizes[forces] / self.errors[forces], initial=1e9) * forces.any()
        )

    @cached_property
    def robust_covariance(self) -> Floats:
        """Where a check failed, the sandwich."""
        problem, point, plain = self.problem, self.optimum.point[0], self.plain_covariance
        if not self.findings or (sandwich := sandwich_covariance(problem, point, plain)) is None:
            return self.covariance
        growth = np.divide(
            sandwich.diagonal(), self.errors**2, where=problem.free, out=np.ones(len(sandwich))
        )
        return np.asarray(sandwich + (self.covariance - plain) * np.maximum(growth, 1))

    @cached_property
    def summit(self) -> Summit:
        index, side = self._both_ends(np.flatnonzero(self.problem.free).tolist())
        usual = Request(index, side, self._targets(index, sigmas_for(LEVEL)))
        active = replace(self.problem, free=self.problem.free & ~self.inert)
        return summit_of(active, self.optimum, usual, self.passes)

    def misfit_factor(self, direction: Floats) -> float:
        """By how much failed checks enlarge the standard error along this direction."""
        return max(1.0, _ratio(self.robust_covariance, self.covariance, direction))

    def widening(self, direction: Floats) -> float:
        """By how much an interval along this direction must exceed the likelihood's own."""
        corrected = _ratio(self.covariance, self.plain_covariance, direction)
        return corrected * self.misfit_factor(direction)

    def intervals(self, indices: Sequence[int], level: float) -> list[Interval]:
        """For these free coordinates."""
        missing = [index for index in indices if (index, level) not in self._intervals]
        if missing:
            self._find(missing, level)
        return [self._intervals[index, level] for index in indices]

    def _find(self, indices: list[int], level: float) -> None:
        everywhere = Ends(self.optimum.point.repeat(2, axis=0), np.ones(2, dtype=bool))
        found = dict.fromkeys(indices, everywhere)
        index, side = self._both_ends(indices)
        if index.size:
            point, is_open = self._ends(index, side, sigmas_for(level))
            for k in np.flatnonzero(np.isin(index, self.weak) & ~is_open):
                point[k], is_open[k] = self._calibrated_end(index[k], side[k], point[k], level)
            found |= {i: Ends(point[index == i], is_open[index == i]) for i in index.tolist()}
        # Locations last, since they may drop out with the others.
        locations = roles_of(self.problem.system.model).locations
        for i in sorted(found, key=lambda i: self.problem.naming.bases[i] in locations):
            is_open = found[i].is_open | self._drops_out(i, level)
            self._intervals[i, level] = self._as_interval(Ends(found[i].point, is_open), i)

    def _both_ends(self, indices: list[int]) -> tuple[Ints, Floats]:
        """The index and the side of each end, for those coordinates that the data can separate."""
        names, tied = self.problem.naming.names, self.degeneracy.names if self.degeneracy else ()
        is_hopeless = np.isin(names, tied) | self.inert
        separable = np.array([i for i in indices if not is_hopeless[i]], dtype=np.int64)
        return separable.repeat(2), np.tile(SIDES, len(separable))

    def _targets(self, index: Ints, sigmas: float) -> Floats:
        axes = np.eye(len(self.problem.free))[index]
        return np.array([sigmas * self.widening(axis) for axis in axes])

    def _ends(self, index: Ints, side: Floats, sigmas: float) -> Ends:
        request, summit = Request(index, side, self._targets(index, sigmas)), self.summit
        known = summit.recall(request)
        return known or outermost_ends(summit.problem(), summit.optima, summit.onward, *request)

    @cached_property
    def weak(self) -> list[int]:
        """The coordinates whose thresholds are found by simulation."""
        return irregular(self.problem, self.optimum.point[0], self.errors)

    def _calibrated_end(
        self, index: int, side: float, end: Floats, level: float
    ) -> tuple[Floats, bool]:
        def reach(sigmas: float) -> tuple[Floats, bool]:
            point, is_open = self._ends(np.array([index]), np.array([side]), sigmas)
            return point[0], bool(is_open[0])

        def threshold(point: Floats) -> float:
            point = self._on_valley_floor(point, index)
            return calibrated_sigmas(
                self.problem, self.optimum.point[0], self.errors, point, index, level
            )

        # The threshold rises towards a rate of zero, so zero may pass though small rates fail.
        if self.problem.coordinates.shapes[index] == Shape.LOG and side < 0:
            farthest, is_open = reach(sigmas_for(level) + _MOST_EXCESS)
            if is_open and (found := reach(threshold(farthest)))[1]:
                return found
        sigmas = threshold(end)
        found = reach(sigmas)
        has_moved_far = sigmas > sigmas_for(level) + 0.3 and not found[1]
        return reach(threshold(found[0])) if has_moved_far else found

    def _on_valley_floor(self, end: Floats, index: int) -> Floats:
        """An end's last step moves one coordinate alone. Far from the origin that adds a drift."""
        moving = self.problem.free & (self.problem.coordinates.shapes == Shape.COEFFICIENT)
        moving[index] = False
        if not moving.any():
            return end
        found = maximise(
            self.summit.problem(), end[None], FIRST_SET, 0.0, moving=moving, iterations=1
        )
        return np.asarray(found.point[0] + found.step[0])

    def _as_interval(self, ends: Ends, index: int) -> Interval:
        points = at_limits(self.problem, Ends(ends.point + self.shift, ends.is_open), index)
        low, high = self.problem.coordinates.value(points)[:, index]
        return Interval(float(low), float(high), ends)

    def _drops_out(self, index: int, level: float) -> bool:
        """A centre means nothing if the pull towards it may be zero."""
        problem, roles = self.problem, roles_of(self.problem.system.model)
        if problem.naming.bases[index] not in roles.locations or index in problem.priors:
            return False
        strengths = np.isin(problem.naming.bases, list(roles.in_force & roles.positive))
        doubtful = np.flatnonzero(strengths & problem.free & (self.errors > 0.15))
        for interval in self.intervals(doubtful.tolist(), level):
            for point in interval.ends.point[interval.ends.is_open]:
                there = maximise(self.summit.problem(), point[None], FIRST_SET, 0.0, iterations=1)
                if there.information[0, index, index] < _UNSEEN**-2:
                    return True
        return False


def _ratio(covariance: Floats, reference: Floats, direction: Floats) -> float:
    below = direction @ reference @ direction
    return float(np.sqrt(abs(direction @ covariance @ direction / below))) if below else 1.0


def at_limits(problem: Problem, ends: Ends, index: int) -> Floats:
    """The two ends' points, with an open end at its bound."""
    coordinates, points = problem.coordinates, ends.point.copy()
    points = points.clip(coordinates.lower[0], coordinates.upper[0])
    points[ends.is_open, index] = open_limits(problem, index)[0, ends.is_open]
    return points


def open_limits(problem: Problem, index: int) -> Floats:
    """(sets, 2): the coordinates that stand for an open lower and an open upper end."""
    coordinates = problem.coordinates
    limits = np.stack([coordinates.lower[:, index], coordinates.upper[:, index]], axis=1)
    is_endless = (coordinates.shapes[index] == Shape.LOG) & (abs(limits) == FARTHEST_LOG)
    return np.where(is_endless, SIDES * np.inf, limits)
