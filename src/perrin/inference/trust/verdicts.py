"""What a fit says in words: why something is not determined, and what to keep in mind."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from perrin.inference.search.frequencies import angular_frequency
from perrin.inference.trust.intervals import LEVEL, Interval, Solution
from perrin.inference.trust.stillness import shows_no_motion
from perrin.model.quantities import quantities
from perrin.model.roles import roles_of
from perrin.model.symbols import TIME

_NO_MOTION = (
    "There is no motion resolved: the readings scatter like white noise, so whatever moves is "
    "faster than the sampling or smaller than the measurement error."
)
_NOTABLE_CHANGE = 0.05
_TOO_FAST = 5.0
"""A rate times the step, beyond which nothing of one reading is left in the next."""


@dataclass(frozen=True, eq=False)
class Verdicts:
    solution: Solution

    @cached_property
    def own_intervals(self) -> dict[str, Interval]:
        """Of the equation's own free parameters."""
        problem = self.solution.problem
        naming = problem.naming
        own = np.flatnonzero(problem.free & np.isin(naming.bases, naming.model.parameters))
        intervals = self.solution.intervals(own.tolist(), LEVEL)
        return {naming.names[i]: interval for i, interval in zip(own, intervals, strict=True)}

    @cached_property
    def is_motionless(self) -> bool:
        problem = self.solution.problem
        is_vague = not all(interval.determined for interval in self.own_intervals.values())
        return is_vague and not problem.system.is_spectral and shows_no_motion(problem.tracks)

    @property
    def _trades_blur_for_error(self) -> bool:
        problem = self.solution.problem
        both = [problem.naming.index(name) for name in ("error", "exposure")]
        return problem.system.model.order == 1 and bool(problem.free[both].all())

    def reason(self, name: str, interval: Interval) -> str:
        """Why this parameter has only a limit."""
        problem, model = self.solution.problem, self.solution.problem.system.model
        index, roles = problem.naming.index(name), roles_of(model)
        base = problem.naming.bases[index]
        if name in ("error", "exposure") and self._trades_blur_for_error:
            return f"it trades off against the {'error' if name == 'exposure' else 'exposure'}"
        if base not in model.parameters:
            return "too small to show in these data"
        if self.solution.degeneracy and name in self.solution.degeneracy.names:
            return "only a combination with other parameters shows in positions"
        if self.is_motionless:
            return "no motion resolved"
        if self.solution.inert[index]:
            return "no jump shows in these data"
        if base in roles.locations:
            return "the pull towards it may be zero; record for longer"
        limits = np.array(interval[:2])[interval.ends.is_open]
        if base in roles.indices:
            return (
                "the noise may be Gaussian"
                if interval.ends.is_open[1]
                else "the tails are too heavy"
            )
        if (np.isfinite(limits) & (limits != 0)).any():
            return "the data would go beyond its bound"
        if all(
            problem.fastest_rate(p) > _TOO_FAST for p in interval.ends.point[interval.ends.is_open]
        ):
            if model.order == 2:
                return "steps are much longer than the inertial time; sample faster"
            return "the relaxation is faster than the sampling; sample faster"
        return "its effect is too weak to show; record for longer"

    def warnings(self) -> list[str]:
        """On the equation as a whole; the table has the reason for each limit."""
        warnings = [_NO_MOTION] if self.is_motionless else []
        if self.solution.degeneracy:
            warnings.append(self.solution.degeneracy.sentence)
        warnings += self._aliases()
        solution = self.solution
        warnings += self._coarseness() + self._held_force()
        if solution.findings:
            *others, last = (finding.sentence for finding in solution.findings)
            warnings += [
                *others,
                f"{last} The intervals allow for the extra scatter, not for bias.",
            ]
        return warnings

    def notes(self) -> list[str]:
        problem, point = self.solution.problem, self.solution.point
        model, step = problem.system.model, problem.recording.steps.median
        notes = []
        if self._trades_blur_for_error:
            values = dict(zip(problem.naming.names, problem.coordinates.value(point), strict=True))
            notes.append(
                "The exposure was not given, and blur cannot be told apart from measurement error; "
                f"an exposure of {values['exposure']:.3g} with an error of {values['error']:.3g} "
                "is one pair that fits. The other intervals allow for all such pairs."
            )
        if "persistence_time" in quantities(model) and not self.is_motionless:
            ratio = problem.fastest_rate(point)
            regime = (
                "ballistic"
                if ratio < 1 / 3
                else "diffusive"
                if ratio > 3
                else "between ballistic and diffusive"
            )
            size = f"{ratio:.2g}" if ratio < 100 else "over 100"
            notes.append(
                f"A step of {step:.4g} is {size} inertial times long, so the motion is {regime}."
            )
        return notes

    def _coarseness(self) -> list[str]:
        solution, problem = self.solution, self.solution.problem
        own = np.isin(problem.naming.bases, problem.system.model.parameters) & problem.free
        if not solution.correction or problem.system.model.is_linear:
            return []
        sigmas = np.max(abs(solution.correction.shift[own]) / solution.errors[own], initial=0)
        warning = (
            "The sampling is coarse for this force. The estimates were corrected by up to "
            f"{sigmas:.0f} standard errors, and the intervals widened."
        )
        excuse = " The checks may fail for this reason alone." * bool(solution.findings)
        return [warning + excuse] * bool(sigmas > 4)

    def _held_force(self) -> list[str]:
        problem = self.solution.problem
        if not problem.system.is_parabolic:
            return []
        share = problem.fastest_rate(self.solution.point) / problem.likelihood.pace.substeps
        warning = (
            f"The parabolic scheme holds the force still while it changes by about {share:.0%}, "
            "which biases the estimates; raise substeps, or use the default scheme."
        )
        return [warning] * (share > _NOTABLE_CHANGE)

    def _aliases(self) -> list[str]:
        """Far from t = 0, a wave that has made half a turn more since then may fit as well."""
        problem, roles = self.solution.problem, roles_of(self.solution.problem.system.model)
        warnings = []
        for name, term in roles.frequencies.items():
            if term.has(TIME) and not roles.phases:
                times, index = problem.tracks.times, problem.naming.index(name)
                error = (
                    angular_frequency(problem, name, self.solution.point)
                    * self.solution.errors[index]
                )
                if error * np.mean(times**2) / times.std() > 0.6:
                    warnings.append(
                        f"The data lie so far from t = 0 that other values of {name}, beyond its "
                        "interval, fit nearly as well; add a phase to the wave."
                    )
        return warnings
