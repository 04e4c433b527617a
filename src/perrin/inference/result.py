"""A fit to data. All but the estimates and their standard errors is worked out on request."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from perrin.arrays import Floats, Seed
from perrin.data.combine import in_same_units, units_of
from perrin.data.tracks import Tracks
from perrin.errors import InputError
from perrin.inference.fitted import Design, Ending, Fitted, Spread
from perrin.inference.posing.bands import check_offsets
from perrin.inference.posing.options import Options, plain_option
from perrin.inference.search.curvature import standard_errors
from perrin.inference.trust import derived
from perrin.inference.trust.estimate import Estimate, limit_text, within_interval
from perrin.inference.trust.intervals import LEVEL, Solution
from perrin.inference.trust.likelihood_curve import Profile, likelihood_profile
from perrin.inference.trust.verdicts import Verdicts
from perrin.mappings import ReadOnly
from perrin.model.roles import roles_of
from perrin.threads import in_threads

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from perrin.inference.comparison import Comparison
    from perrin.inference.parabolic import MarginalPosterior
    from perrin.inference.sampling import LogPosterior
    from perrin.inference.smoothing import Path
    from perrin.mcmc.posterior import Posterior

_UNSETTLED = (
    "The search did not converge, so trust none of these numbers; try start values or a simpler "
    "model."
)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Fitted):
    solution: Solution
    options: Options
    comparison: "Comparison | None" = None
    """The ranking from which this model was chosen, if it was."""
    remarks: tuple[str, ...] = ()

    @classmethod
    def of(cls, solution: Solution, options: Options) -> Fit:
        problem, point = solution.problem, solution.point[None]
        names, tracks = problem.naming.names, problem.tracks
        values = problem.coordinates.value(point)[0].tolist()
        errors = standard_errors(problem, point, solution.covariance[None])[0].tolist()
        # A start speed that was read off the data, or an exposure of zero, is no news.
        shown = [
            i
            for i, name in enumerate(names)
            if problem.free[i]
            or (name != "start_speed" and (name != "exposure" or values[i]))
            or (name == "start_speed" and name in problem.fixed)
        ]
        epoch = None if tracks.epoch is None else str(tracks.epoch)
        errors_given = (
            np.zeros(1) if tracks.errors is None else tracks.errors[~np.isnan(tracks.positions)]
        )
        own_error = float(np.sqrt(np.mean(errors_given**2)))
        units = tracks.length_unit, tracks.time_unit, tracks.logged, epoch, own_error
        return cls(
            problem.system.model,
            ReadOnly({names[i]: values[i] for i in shown}),
            ReadOnly({names[i]: errors[i] for i in shown}),
            bool(solution.optimum.converged[0]),
            Design(
                tracks.n_tracks,
                tracks.n_points,
                tracks.axes,
                problem.recording.steps.median,
                *units,
            ),
            solution,
            options,
        )

    @property
    def tracks(self) -> Tracks:
        """The data as they were fitted."""
        return self.solution.problem.tracks

    @cached_property
    def estimates(self) -> Mapping[str, Estimate]:
        self.solution.intervals(np.flatnonzero(self.solution.problem.free).tolist(), LEVEL)
        return ReadOnly({name: self.estimate(name) for name in self.params})

    @cached_property
    def quantities(self) -> Mapping[str, Estimate]:
        return self.derived()

    @cached_property
    def units(self) -> Mapping[str, str | None]:
        """None where the data's units, or the equation, leave one open."""
        dimensions = self.solution.problem.naming.dimensions(self.params)
        angular = {"omega", *roles_of(self.model).frequencies}
        is_angular = {
            name: name in angular and dimensions[name] == (0, -1, 0, 0) for name in self.params
        }
        return ReadOnly(
            {
                name: derived.unit_in(self.tracks, dimensions[name], angular=is_angular[name])
                for name in self.params
            }
        )

    @property
    def log_likelihood(self) -> float:
        return self.solution.log_likelihood

    @property
    def log_evidence(self) -> float:
        """The log of the likelihood averaged over the priors, the defaults where none was given."""
        return self.solution.log_evidence

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        doubts = self.comparison.doubts if self.comparison else ()
        found = (*self.solution.problem.recording.warnings, *self._verdicts.warnings(), *doubts)
        return (*[_UNSETTLED] * (not self.converged), *found)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        verdict = (self.comparison.verdict,) if self.comparison else ()
        return (*verdict, *self.remarks, *self.tracks.notes, *self._verdicts.notes())

    @cached_property
    def provenance(self) -> Mapping[str, Any]:
        tracks, digest = self.tracks, hashlib.sha256()
        for part in (tracks.positions, tracks.starts, tracks.stamps, tracks.errors):
            digest.update(b"" if part is None else np.ascontiguousarray(part).data)
        asked = {
            k: plain_option(v)
            for k, v in self.options.items()
            if k not in ("t", "errors") and v is not None
        }
        ranking = {"ranking": self.comparison.ranking()} if self.comparison else {}
        source = {
            "sha256": digest.hexdigest(),
            "files": list(map(str, tracks.source.get("files", ()))),
        }
        return {**ranking, "perrin_version": version("perrin"), "options": asked, "input": source}

    @cached_property
    def spread(self) -> Spread:
        from perrin.inference.parameter_draws import spread_of

        return spread_of(self.solution)

    @cached_property
    def log_posterior(self) -> "LogPosterior":
        from perrin.inference.sampling import LogPosterior

        return LogPosterior(self.solution)

    def estimate(self, name: str, level: float = LEVEL, **given: Any) -> Estimate:
        """A parameter, a usual quantity or any expression, such as "kB*temperature/D".

        `given` holds further inputs, each a number, a quantity or a (value, uncertainty) pair.
        """
        problem = self.solution.problem
        if name not in self.params:
            return self._without_motion(derived.derive(self.solution, name, given, level))
        value, stderr, unit = self.params[name], self.stderr[name], self.units[name]
        if not problem.free[index := problem.naming.index(name)]:
            return Estimate(value, stderr, value, value, True, unit, fixed=True)
        stderr *= self.solution.misfit_factor(np.eye(len(problem.free))[index])
        interval = self.solution.intervals([index], level)[0]
        low, high = min(interval.low, value), max(interval.high, value)
        if interval.determined:
            return Estimate(value, within_interval(stderr, low, high, level), low, high, True, unit)
        limit, reason = (
            limit_text(low, high, interval.ends.is_open),
            self._verdicts.reason(name, interval),
        )
        return Estimate(value, stderr, low, high, False, unit, limit, reason)

    def derived(self, level: float = LEVEL, **given: Any) -> Mapping[str, Estimate]:
        """The usual quantities. A temperature adds friction, stiffness or mass; a radius with it
        the viscosity, and a viscosity the radius."""
        found = derived.usual_quantities(self.solution, given, level)
        return ReadOnly({name: self._without_motion(each) for name, each in found.items()})

    def profile(self, name: str, points: int = 41) -> Profile:
        """The likelihood against one parameter, with all others at their best."""
        return likelihood_profile(self.solution, name, self.units.get(name), points)

    def smooth(self, level: float = LEVEL, *, tracks: Tracks | None = None) -> "Path":
        """Positions, hidden velocities and forces at each reading, with bands."""
        from perrin.inference.smoothing import smoothed_path

        check_offsets(self.model, self.design.n_tracks, self.options)
        return smoothed_path(self.solution.problem, self.solution.point, self._own(tracks), level)

    def residuals(self, *, tracks: Tracks | None = None) -> Floats:
        """(dims, points): white and standard normal if the model holds; NaN where not scored.

        Within a band they are the real and imaginary parts at each of `frequencies`.
        """
        from perrin.inference.search.innovations import innovations
        from perrin.inference.search.replicas import on_replicas

        problem = self.solution.problem
        if tracks is not None and self.frequencies is None:
            problem = on_replicas(problem, self._own(tracks))
        z = innovations(problem, self.solution.optimum.point[0]).z
        return np.where(z == 0, np.nan, z)

    @property
    def frequencies(self) -> Floats | None:
        """Those that were fitted, in cycles per unit of time, if the fit was within a band."""
        likelihood = self.solution.problem.likelihood
        if not likelihood.system.is_spectral:
            return None
        return likelihood.readings.times / (2 * np.pi * likelihood.pace.frame)

    def replicas(
        self, copies: int, *, tracks: Tracks | None = None, rng: Seed = None
    ) -> list[Tracks]:
        """The experiment simulated again: the same times, gaps and first positions."""
        from perrin.inference.posing.recording import Recording
        from perrin.inference.search.replicas import replicate

        tracks, generator = self._own(tracks), np.random.default_rng(rng)
        problem = replace(self.solution.problem, recording=Recording(tracks))

        def copy(own: np.random.Generator) -> Tracks:
            drawn = replicate(problem, self.solution.point, 1, own, kept=slice(None))
            return replace(tracks, positions=drawn.positions)

        return in_threads(copy, generator.spawn(copies))

    def ending(self, track: int = -1) -> Ending:
        from perrin.inference.smoothing import final_state

        if not -self.design.n_tracks <= track < self.design.n_tracks:
            raise InputError(
                f"There is no track number {track}; give 0 to {self.design.n_tracks - 1}."
            )
        return final_state(self.solution.problem, self.solution.point, track % self.design.n_tracks)

    def sample(self, draws: int = 2000, *, chains: int = 4, rng: Seed = None) -> "Posterior":
        """`draws` a chain from the posterior, under the priors of `log_evidence`."""
        from perrin.inference.forecasting import simulate_like

        def predict(drawn: dict[str, float], generator: np.random.Generator) -> Tracks:
            return simulate_like(self, {**self.params, **drawn}, None, None, None, None, generator)

        return replace(self.log_posterior.sample(draws, chains, predict, rng), units=self.units)

    def marginal(self, shape: float = 0.0, rate: float = 0.0) -> "MarginalPosterior":
        """For the parabolic scheme: the noise precision, with a Gamma prior, integrated out."""
        from perrin.inference.parabolic import marginal_posterior

        return marginal_posterior(self.solution, shape, rate)

    def plot(self, kind: str | None = None, *names: str, ax: "Axes | None" = None) -> "Axes":
        from perrin.report.fit_plots import plot_fit

        usual = "path" if self.frequencies is None else "spectrum"
        return plot_fit(self, kind or usual, *names, ax=ax)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one HTML file that opens offline."""
        from perrin.report.html import write_report

        write_report(self, path)

    @cached_property
    def _verdicts(self) -> Verdicts:
        return Verdicts(self.solution)

    def _own(self, tracks: Tracks | None) -> Tracks:
        """In the units of the fit, which may have gone to SI. Unknown ones count as those."""
        if tracks is None:
            return self.tracks
        pairs = zip(units_of(tracks), units_of(self.tracks), strict=True)
        length, time, logged = (given and (fitted or given) for given, fitted in pairs)
        return in_same_units(tracks, (length, time, logged))

    def _without_motion(self, estimate: Estimate) -> Estimate:
        if not self._verdicts.is_motionless or not estimate.stderr:
            return estimate
        low = 0.0 if estimate.low >= 0 else -np.inf
        return Estimate(
            estimate.value, np.inf, low, np.inf, False, estimate.unit, "any", "no motion resolved"
        )
