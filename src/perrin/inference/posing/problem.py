"""A model set against data: the likelihood as a function of unit-free coordinates."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from perrin.arrays import Bools, Floats, Ints
from perrin.compiled.graph import WIDTH
from perrin.data.tracks import Tracks
from perrin.engine.likelihood import Likelihood, Scores
from perrin.engine.system import System
from perrin.inference.posing.coordinates import FIRST_SET, Coordinates
from perrin.inference.posing.naming import Naming
from perrin.inference.posing.recording import Recording
from perrin.model.linearised import eigenvalues

type Penalty = Callable[[Problem, Floats, Ints], Floats]

_PRIOR_PROBE, _ROUNDING = 1e-5, 1e-12
_MANY_READINGS, _LAST_STEP, _MERGING_NOISE = 20_000, 0.25, 0.01
_NO_PRIOR = np.empty((0, 0, 0))


@dataclass(frozen=True, eq=False)
class Problem:
    recording: Recording
    likelihood: Likelihood
    naming: Naming
    coordinates: Coordinates
    free: Bools
    """(names,)"""
    balanced: Floats
    """(sets, time scales, names): points from which a search can start."""
    fixed: Mapping[str, float]
    """What the user fixed, which is less than all that is not free."""
    priors: Mapping[int, Any]
    start: Mapping[int, float]
    penalty: Penalty | None = None
    """What is added to the log-likelihood: a term for each coordinate, shaped as the points."""
    trusts_blur: bool = False
    """Whether an optimum's paraboloid is known to hold over all exposures."""

    @property
    def system(self) -> System:
        return self.likelihood.system

    @property
    def tracks(self) -> Tracks:
        return self.recording.tracks

    @cached_property
    def tolerance(self) -> float:
        """The gain at which a search stops, which leaves four or five digits in a parameter."""
        if self.is_grainy:
            return _LAST_STEP
        usual = 1e-10 * max(1000, self.likelihood.n_points)
        # Merging hypotheses about kicks leaves a noise in the likelihood that is larger than that.
        return min(100 * usual, _MERGING_NOISE) if self.system.n_kicks else usual

    @property
    def is_grainy(self) -> bool:
        """Whether switching the number of sub-steps is noise of about a tenth of a standard error.

        A search then takes its last step unseen: one more pass would only measure that noise.
        """
        return not self.system.is_exact and self.likelihood.n_points >= _MANY_READINGS

    def on(self, likelihood: Likelihood) -> Problem:
        return replace(self, likelihood=likelihood)

    def near(self, point: Floats) -> Problem:
        """On the quickest likelihood for the points around this one."""
        likelihood = self.likelihood.near(self.slots(point))
        return self if likelihood is self.likelihood else self.on(likelihood)

    def slots(self, point: Floats) -> Floats:
        """(series, values) for the kernels, at one point of the first set."""
        return self.coordinates.value(point)[self.naming.slots]

    def fastest_rate(self, point: Floats) -> float:
        return float(self.rates(point).max())

    def rates(self, point: Floats) -> Floats:
        """The force's rates near the middle of the data, times the step."""
        model = self.system.model
        middle = np.nanmean(self.tracks.positions[: self.system.axes, :4096], axis=1)
        known = self.system.by_symbol(self.slots(point)[0])
        known |= dict(zip(model.states, middle, strict=False))
        return np.asarray(abs(eigenvalues(model, known)) * self.recording.steps.median)

    def score(self, lanes: Floats, sets: Ints, *, gram: bool = True) -> Scores:
        """For points of shape (len(sets), groups * WIDTH, names)."""
        values = self.coordinates.values(lanes, sets)
        scores = self.likelihood.score(self.naming.packed(values), sets, gram=gram)
        if self.system.is_spectral:
            # An explosive equation has no spectrum, though the formula gives its stable mirror's.
            known = self.system.by_symbol(values[..., self.naming.slots[0]])
            rates = eigenvalues(self.system.model, known)
            is_explosive = rates.real.max(axis=-1) > _ROUNDING * abs(rates).max(axis=-1)
            scores.log_likelihood[is_explosive] = -np.inf
        return scores

    def log_likelihoods(self, points: Floats, sets: Ints | None = None) -> Floats:
        """For points of shape (len(sets), any, names), or (any, names) on the first set."""
        count = points.shape[-2]
        lanes = points.take(np.arange(-(-count // WIDTH) * WIDTH), axis=-2, mode="clip")
        if sets is not None:
            return self.score(lanes, sets, gram=False).log_likelihood[:, :count]
        # A group a problem, so that the threads can share them out.
        groups = lanes.reshape(-1, WIDTH, points.shape[1])
        return self.log_likelihoods(groups, FIRST_SET.repeat(len(groups))).ravel()[:count]

    def without_priors(self, point: Floats, value: Floats) -> float:
        """One optimum's log-likelihood. The user's priors have densities that depend on units."""
        return float((value - self.prior_terms(point, FIRST_SET)[0])[0])

    def prior_terms(self, points: Floats, sets: Ints) -> tuple[Floats | float, Floats]:
        """The log prior, and (len(sets), 2, names) its slope and curvature in each coordinate."""
        if self.penalty is None:
            return 0.0, _NO_PRIOR
        step = _PRIOR_PROBE * np.maximum(1, abs(points))
        step = np.where(points + 2 * step > self.coordinates.upper[sets], -step, step)
        probes = points[:, None] + np.arange(3)[:, None] * step[:, None]
        here, near, far = self.penalty(self, probes, sets).swapaxes(0, 1)
        with np.errstate(invalid="ignore"):
            slope, bend = (
                (4 * near - 3 * here - far) / (2 * step),
                (2 * near - here - far) / step**2,
            )
        return here.sum(axis=1), np.nan_to_num(np.stack([slope, np.maximum(bend, 0)], axis=1))
