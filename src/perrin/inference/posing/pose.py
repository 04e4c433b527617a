"""From what the user asked for to a `Problem`, or to a message that says why not."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import symengine as se

from perrin.arguments import whole_number
from perrin.data.tracks import Tracks, counted
from perrin.data.units import magnitude
from perrin.engine.likelihood import Likelihood, readings_of
from perrin.engine.schedule import Pace
from perrin.engine.system import Scheme, System, system_of
from perrin.errors import InputError
from perrin.inference.posing.bands import band_likelihood, unseen_in_spectrum
from perrin.inference.posing.domain import check_values
from perrin.inference.posing.naming import Naming, naming_of
from perrin.inference.posing.options import Options, is_in_band
from perrin.inference.posing.priors import given_priors
from perrin.inference.posing.problem import Problem
from perrin.inference.posing.recording import Recording
from perrin.inference.posing.scales import lags_for, scale_parameters
from perrin.inference.posing.survey import start_speeds, survey
from perrin.inference.posing.uncertain import error_of, is_plain, value_and_error
from perrin.model.equation import Model
from perrin.model.roles import roles_of
from perrin.model.symbols import derivative

# From this many first velocities on, their spread is fitted and not read off the first steps.
_MANY_STARTS = 8
# Stamps are rounded, so an exposure of one step may come out a little longer than the step.
_STAMP_ROUNDING = 1e-3


def pose(
    recording: Recording,
    model: Model,
    options: Options,
    *,
    tracks_in_a_set: int = 0,
    fits: bool = True,
) -> Problem:
    """One problem over all tracks, or a set of its own for each run of `tracks_in_a_set`."""
    recording = recording.in_si if model.uses_boltzmann else recording
    tracks = recording.tracks
    pooled = tracks_in_a_set or tracks.n_tracks
    system = choose_system(model, options, pooled, options.get("fixed") or {})
    naming = naming_of(system, tracks.axes)
    edges = tracks.starts[::pooled]
    readings, frame = readings_of(tracks), tracks.step or 0.0

    fixed, priors = _fixed_and_priors(naming, tracks, options)
    given = dict(fixed)
    check_repeats(recording, fixed.get("error"))
    longest_exposure = _settle_exposure(recording, options, fixed, priors)
    if tracks.errors is not None and "error" not in _asked_about(options):
        fixed.setdefault("error", 0.0)
    if model.order == 2 and (pooled * tracks.dims < _MANY_STARTS or system.is_spectral or not fits):
        fixed.setdefault("start_speed", start_speeds(readings, frame, edges))

    lags = lags_for(int(np.diff(tracks.starts).max()), tracks.n_points * pooled // tracks.n_tracks)
    seen = survey(system, readings, frame, edges, lags)
    likelihood = Likelihood.of(system, tracks, pace_for(system, recording, options))
    if system.is_spectral:
        likelihood = band_likelihood(likelihood, tracks, options)
    if tracks_in_a_set:
        likelihood = likelihood.separately(tracks_in_a_set)

    bounds = _bounds(naming, tracks, options, priors, fixed)
    coordinates, balanced = scale_parameters(system, naming, seen, fixed, bounds, longest_exposure)
    free = np.array([name not in fixed for name in naming.names])
    if system.is_spectral:
        unseen = np.isin(naming.bases, unseen_in_spectrum(model))
        free, balanced = free & ~unseen, balanced * ~unseen
    if fits and not tracks_in_a_set:
        _check_enough(tracks, model, int(free.sum()) - ("exposure" not in fixed))
    start = as_numbers(naming, tracks, naming.spell_out(options.get("start"), "start"))
    check_values(naming, start)
    return Problem(
        recording,
        likelihood,
        naming,
        coordinates,
        free,
        balanced,
        given,
        {naming.index(name): prior for name, prior in priors.items()},
        {naming.index(name): value for name, value in start.items() if name not in fixed},
        given_priors if priors else None,
    )


def _asked_about(options: Mapping[str, Any]) -> list[str]:
    """The parameters that the user evidently wants fitted."""
    return [name for key in ("priors", "start", "bounds") for name in options.get(key) or ()]


def choose_system(model: Model, options: Options, n_tracks: int, given: Any) -> System:
    scheme: Scheme | None = None
    if is_in_band(options):
        if not model.is_linear or model.is_driven or model.kicks:
            raise InputError(
                "A band needs a linear equation with Gaussian noise and no dependence on time; "
                "fit this one without a band."
            )
        return system_of(model, "spectral")
    if options.get("scheme") == "parabolic":
        scheme = "parabolic"
    per_track = options.get("per_track")
    if per_track is None:
        is_own = n_tracks > 1 and model.is_linear and "center" in model.per_axis
        mentioned = [*given, *_asked_about(options)]
        is_shared = any(re.fullmatch("center(_[xyz])?", str(name)) for name in mentioned)
        per_track = ["center"] * (is_own and "center" in model.parameters and not is_shared)
    per_track = (per_track,) if isinstance(per_track, str) else tuple(per_track)
    for name in per_track:
        _check_per_track(model, name)
    return system_of(model, scheme, per_track)


def pace_for(system: System, recording: Recording, options: Options) -> Pace:
    substeps = whole_number(options.get("substeps", 1), "substeps", 1, 10_000)
    # The bias goes as resolution^4 and the standard error as points^-1/2.
    resolution = min(0.7, 2.1 * recording.tracks.n_points**-0.125)
    if system.model.is_linear:
        resolution /= 4
    return Pace(recording.tracks.step or 0.0, recording.steps.median, resolution, float(substeps))


def as_numbers(naming: Naming, units: Any, given: Mapping[str, Any]) -> dict[str, float]:
    """Numbers, quantities or text such as '22 degC', in the units of `units` (tracks or a fit)."""
    numbers = {name: float(value) for name, value in given.items() if is_plain(value)}
    if len(numbers) == len(given):
        return numbers
    dimensions = naming.dimensions(numbers)
    return {
        name: magnitude(value, dimensions[name], units.length_unit, units.time_unit)
        for name, value in given.items()
    }


def _as_number(naming: Naming, tracks: Tracks, name: str, value: Any) -> float:
    return as_numbers(naming, tracks, {name: value})[name]


def check_repeats(recording: Recording, error: float | None) -> None:
    if error == 0 and (repeats := recording.clashes()).size:
        rows = recording.rows(np.append(repeats - 1, repeats))
        raise InputError(
            f"Two different positions have one time ({rows}), which cannot be if error is 0; "
            "let error be fitted, or remove one of each pair."
        )


def check_exposure(exposure: float, step: float) -> float:
    if not 0 <= exposure <= step * (1 + _STAMP_ROUNDING):
        raise InputError(
            f"The exposure, {exposure:g}, is not between 0 and the time step, {step:g}; "
            "give it in the unit of the times, or leave it out."
        )
    return min(exposure, step)


def _fixed_and_priors(
    naming: Naming, tracks: Tracks, options: Options
) -> tuple[dict[str, Any], dict[str, Any]]:
    fixed = naming.spell_out(options.get("fixed"), "fixed")
    priors = naming.spell_out(options.get("priors"), "priors")
    if options.get("exposure") is not None:
        fixed["exposure"] = options["exposure"]
    for name, prior in priors.items():
        if name in fixed or not (hasattr(prior, "logpdf") and hasattr(prior, "support")):
            cause = "is fixed too" if name in fixed else "is no continuous distribution"
            raise InputError(
                f"The prior for {name} {cause}; give one such as scipy.stats.norm(1, 0.1), "
                "for a parameter that is fitted."
            )
    uncertain = {name: pair for name, value in fixed.items() if (pair := value_and_error(value))}
    numbers = as_numbers(
        naming, tracks, fixed | {name: pair[0] for name, pair in uncertain.items()}
    )
    check_values(naming, numbers)
    for name, (value, error) in uncertain.items():
        from scipy.stats import norm

        width = error_of(value, error, partial(_as_number, naming, tracks, name))
        priors[name] = norm(numbers.pop(name), width)
    return numbers, priors


def _settle_exposure(
    recording: Recording, options: Options, fixed: dict[str, Any], priors: Mapping[str, Any]
) -> float:
    shortest, longest_exposure, median = recording.steps
    if "exposure" in fixed:
        fixed["exposure"] = check_exposure(fixed["exposure"], shortest)
    # Readings at ragged times leave no room for a shutter that would show.
    elif "exposure" not in priors and (
        longest_exposure < 0.1 * median or options.get("scheme") == "parabolic"
    ):
        fixed["exposure"] = 0.0
    return longest_exposure


def _bounds(
    naming: Naming,
    tracks: Tracks,
    options: Options,
    priors: Mapping[str, Any],
    fixed: Mapping[str, Any],
) -> dict[str, tuple[float, float]]:
    bounds = {name: tuple(map(float, prior.support())) for name, prior in priors.items()}
    for name, pair in naming.spell_out(options.get("bounds"), "bounds").items():
        if not isinstance(pair, Sequence | np.ndarray) or len(pair) != 2:
            raise InputError(f"The bounds of {name} are {pair!r}; give (low, high), None for open.")
        low, high = (
            side if end is None else _as_number(naming, tracks, name, end)
            for end, side in zip(pair, (-math.inf, math.inf), strict=True)
        )
        known = bounds.get(name, (low, high))
        bounds[name] = max(low, known[0]), min(high, known[1])
    for name, (low, high) in bounds.items():
        if not low < high:
            raise InputError(
                f"The bounds of {name}, {low:g} to {high:g}, hold nothing; widen them."
            )
        if math.isfinite(high) and name not in roles_of(naming.model).indices:
            check_values(naming, {name: high})
    return {name: (low, high) for name, (low, high) in bounds.items() if name not in fixed}


def _check_per_track(model: Model, name: str) -> None:
    symbol = se.Symbol(name)
    slopes = [derivative(drift, symbol) for drift in model.drift]
    is_additive = all(s.free_symbols.isdisjoint([symbol, *model.states]) for s in slopes)
    elsewhere = list(model.expressions())[len(model.drift) :]
    if name not in model.parameters or not is_additive or any(e.has(symbol) for e in elsewhere):
        raise InputError(
            f"{name!r} cannot belong to each track: only a parameter that adds to the force can, "
            "such as center or velocity; for the others use fit_each (--each) or populations."
        )


def _check_enough(tracks: Tracks, model: Model, parameters: int) -> None:
    steps = (tracks.n_points - tracks.n_tracks) * tracks.dims
    if steps <= parameters:
        raise InputError(
            f"The data hold {counted(steps, 'step')}, too few for the "
            f"{counted(parameters, 'parameter')} of {model.name!r}; record more, or fix some."
        )
