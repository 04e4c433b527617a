"""Which motion is it? Models weighed by their evidence."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack, cast

import numpy as np

from perrin.errors import ConvergenceError, InputError
from perrin.inference.basis import Basis
from perrin.inference.fitting import fit
from perrin.inference.learning import learn_from
from perrin.inference.posing.options import BY_PARAMETER, Options, is_in_band
from perrin.inference.posing.recording import Recording, prepare
from perrin.inference.result import Fit
from perrin.inference.trust.checks import Kind
from perrin.inference.trust.estimate import finite
from perrin.mappings import ReadOnly
from perrin.model.equation import MEASUREMENT, Model
from perrin.model.named import NOISES, as_model, with_noise

LINEAR = ("diffusion", "drift", "trap", "persistent", "oscillator")

_CONVINCING = 0.75
_TRIAL_POINTS = 2000
_PASSED_UP = 5.0
"""The most log-likelihood that a fit gives away for a plainer exposure."""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    fits: Mapping[Any, Fit]
    """Keyed by each model as it was given, best first."""
    log_evidences: Mapping[Any, float]
    failures: Mapping[Any, str]
    """Why a model could not be fitted. Its probability is 0."""

    @cached_property
    def best(self) -> Fit:
        return replace(next(iter(self.fits.values())), comparison=self)

    @cached_property
    def probabilities(self) -> Mapping[Any, float]:
        """Given that one of the models is right, and that each was as likely beforehand."""
        logs = np.array(list(self.log_evidences.values()))
        weights = np.exp(logs - logs.max()) if logs.max() > -np.inf else np.ones(len(logs))
        shares = dict(zip(self.log_evidences, (weights / weights.sum()).tolist(), strict=True))
        return ReadOnly(shares | dict.fromkeys(self.failures, 0.0))

    @cached_property
    def verdict(self) -> str:
        (_, first), *others = self.fits.items()
        shares = list(self.probabilities.values())
        if not others:
            return f"Only {first.model.name} was fitted."
        best = f"{first.model.name} ({_percent(shares[0])})"
        runner_up = f"{others[0][1].model.name} ({_percent(shares[1])})"
        choice = f"The data favour {best} over {runner_up}."
        if shares[0] < _CONVINCING:
            choice = f"The data cannot choose between {best} and {runner_up}."
        return " ".join(filter(None, [choice, self._noise_verdict()]))

    @property
    def doubts(self) -> tuple[str, ...]:
        return tuple(
            f"{as_model(key).name} was not weighed. {why}" for key, why in self.failures.items()
        )

    def ranking(self) -> list[dict[str, Any]]:
        return [
            {
                "model": each.model.name,
                "probability": self.probabilities[key],
                "log_evidence": finite(self.log_evidences[key]),
                "log_likelihood": finite(each.log_likelihood),
            }
            for key, each in self.fits.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        probabilities = {
            key if isinstance(key, str) else key.name: p for key, p in self.probabilities.items()
        }
        return {"verdict": self.verdict, "probabilities": probabilities, **self.best.to_dict()}

    def __repr__(self) -> str:
        return repr(self.best)

    def _repr_html_(self) -> str:
        return self.best._repr_html_()

    def _noise_verdict(self) -> str:
        shares: dict[str, float] = {}
        for key, each in self.fits.items():
            kinds = {kick.is_stable for kick in each.model.kicks}
            kind = "stable" if True in kinds else "jumps" if kinds else "Gaussian"
            if each.converged:
                shares[kind] = shares.get(kind, 0.0) + self.probabilities[key]
        if len(shares) < 2:
            return ""
        kind = max(shares, key=shares.__getitem__)
        if shares[kind] < _CONVINCING:
            return "They cannot tell what kind of noise it is."
        return {
            "Gaussian": "The noise is Gaussian, so a Fokker-Planck equation describes the motion",
            "jumps": "The noise has jumps, so Kramers-Moyal terms beyond Fokker-Planck remain",
            "stable": "The noise is heavy-tailed on all scales, as stable noise is, not Gaussian",
        }[kind] + f" ({_percent(shares[kind])})."


def compare(
    data: Any, models: Iterable[str | Model] | None = None, **options: Unpack[Options]
) -> Comparison:
    """Fit each model to the same readings and weigh them. The keywords are those of `fit`.

    By default these are the five named linear models, and then a nonlinear force, jumps and stable
    noise where the checks of the best one point there.
    """
    keys = list(LINEAR) if models is None else [models] if isinstance(models, str) else list(models)
    if not keys:
        raise InputError("There are no models to compare; give some, or leave them out.")
    parsed = {key: as_model(key) for key in keys}
    _check_names(list(parsed.values()), options)
    recording = prepare(data, options)
    if any(model.uses_boltzmann for model in parsed.values()):
        recording = recording.in_si
    field = _Field(recording, options)
    for key, model in parsed.items():
        field.enter(key, model)
    if not field.fits:
        raise next(iter(field.failures.values()))
    if models is None and not is_in_band(options):
        _follow_checks(field)
    return field.ranked(keeps_failures=models is not None)


class _Field:
    """The models tried so far."""

    def __init__(self, recording: Recording, options: Options) -> None:
        self.recording, self.options = recording, options
        self.fits: dict[Any, Fit] = {}
        self.log_evidences: dict[Any, float] = {}
        self.failures: dict[Any, Exception] = {}

    @property
    def leader(self) -> Fit:
        return self.fits[max(self.log_evidences, key=self.log_evidences.__getitem__)]

    def enter(self, key: Any, model: Model, **more: Unpack[Options]) -> None:
        try:
            self.add(
                key,
                fit(
                    self.recording,
                    model,
                    **(self.options_for(model.parameters, model.order) | more),
                ),
            )
        except (InputError, ConvergenceError) as error:
            self.failures[key] = error

    def add(self, key: Any, result: Fit, handicap: float = 0.0) -> None:
        # Where the search ran away, as towards a noise of zero, the evidence means nothing. It
        # shows in a failure to converge, or in an average likelihood above the greatest found.
        is_sound = result.converged and result.log_evidence < result.log_likelihood + _PASSED_UP
        evidence = result.log_evidence - handicap if is_sound else -np.inf
        self.fits[key], self.log_evidences[key] = result, evidence

    def options_for(self, parameters: Iterable[str], order: int) -> Options:
        own, chosen = _names_in(parameters, order), cast(dict[str, Any], dict(self.options))
        for option in set(BY_PARAMETER) & set(chosen):
            chosen[option] = {k: v for k, v in (chosen[option] or {}).items() if _belongs(k, own)}
        if asked := chosen.get("per_track"):
            asked = [asked] if isinstance(asked, str) else asked
            chosen["per_track"] = [name for name in asked if name in own] or None
        return cast(Options, chosen)

    def ranked(self, keeps_failures: bool) -> Comparison:
        order = sorted(self.fits, key=lambda key: -self.log_evidences[key])
        return Comparison(
            ReadOnly({key: self.fits[key] for key in order}),
            ReadOnly({key: self.log_evidences[key] for key in order}),
            ReadOnly({key: str(error) for key, error in self.failures.items() if keeps_failures}),
        )


def _follow_checks(field: _Field) -> None:
    linear = field.leader
    kinds = {finding.kind for finding in linear.solution.findings}
    # A mixture of tracks that differ fails every check, and neither a force nor jumps are why.
    if "tracks" in kinds:
        return
    if kinds & {"force", "noise"}:
        _try_nonlinear(field, linear.model.order, kinds)
    leader = field.leader
    if "tails" not in {finding.kind for finding in leader.solution.findings}:
        return
    has_steady_noise = leader.model.noise[-1].free_symbols.isdisjoint(leader.model.states)
    for base in dict.fromkeys([linear, leader if has_steady_noise else linear]):
        jumps, stable = (with_noise(base.model, noise) for noise in NOISES)
        fixed = base.options.get("fixed")
        field.enter(jumps.name, jumps, fixed=fixed)
        if base.model.order == 1 or _wins_on_a_part(field, stable, jumps, fixed):
            field.enter(stable.name, stable, fixed=fixed)


def _wins_on_a_part(field: _Field, model: Model, rival: Model, fixed: Any) -> bool:
    """Stable noise in second order is so slow to fit that it must first earn its place."""
    if field.recording.tracks.n_points <= _TRIAL_POINTS:
        return True
    trial = _Field(field.recording.head(_TRIAL_POINTS), field.options)
    for each in (model, rival):
        trial.enter(each.name, each, fixed=fixed)
    return bool(trial.fits) and trial.leader.model == model


def _try_nonlinear(field: _Field, order: int, kinds: set[Kind]) -> None:
    if "force" in kinds:
        well = "double_well" if order == 1 else "inertial_double_well"
        field.enter(well, as_model(well))
    basis = Basis(order, noise_terms=None if "noise" in kinds else (), coupled=False)
    with suppress(InputError, ConvergenceError):
        learnt, cost = learn_from(field.recording, basis, field.options_for((), order))
        if learnt.converged and not learnt.model.is_linear:
            field.add(learnt.model.name, learnt, cost)


def _names_in(parameters: Iterable[str], order: int) -> tuple[str, ...]:
    return (*parameters, *(name for name in MEASUREMENT if name != "start_speed" or order == 2))


def _belongs(name: str, parameters: tuple[str, ...]) -> bool:
    return name in parameters or str(name).rpartition("_")[0] in parameters


def _check_names(models: list[Model], options: Options) -> None:
    every = (name for model in models for name in _names_in(model.parameters, model.order))
    known = tuple(dict.fromkeys(every))
    for option in BY_PARAMETER:
        for name in cast(Mapping[str, Any], options.get(option) or {}):
            if not _belongs(name, known):
                raise InputError(
                    f"{option} names {name!r}, which is a parameter of none of the models; "
                    f"use one of {', '.join(known)}, or name a model that has it."
                )


def _percent(share: float) -> str:
    return "over 99.9%" if share > 0.999 else "under 0.1%" if share < 0.001 else f"{share:.1%}"
