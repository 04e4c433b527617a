"""Fitting within chosen frequencies."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import symengine as se

from perrin.data.tracks import Tracks
from perrin.data.units import magnitude
from perrin.engine.likelihood import Likelihood
from perrin.engine.whittle import Band, fourier_readings
from perrin.errors import InputError
from perrin.inference.posing.options import Options, is_in_band
from perrin.model.equation import Model
from perrin.model.roles import roles_of
from perrin.model.symbols import derivative


def band_likelihood(in_time: Likelihood, tracks: Tracks, options: Options) -> Likelihood:
    bands = _bands(options.get("band"), tracks) or [(0.0, math.inf)]
    excluded = _bands(options.get("exclude"), tracks)
    spectrum, weight = fourier_readings(tracks, in_time.system.axes, bands, excluded)
    return replace(Likelihood.of(in_time.system, spectrum, in_time.pace), weight=weight)


def unseen_in_spectrum(model: Model) -> list[str]:
    """Parameters that only shift the mean."""
    shaping = [*model.noise, *(derivative(f, s) for f in model.drift for s in model.states)]
    return [name for name in model.parameters if not any(e.has(se.Symbol(name)) for e in shaping)]


def check_offsets(model: Model, n_tracks: int, options: Any) -> None:
    """Only a single track's centre is known without the mean, which a band leaves out."""
    centres = roles_of(model).locations if n_tracks == 1 else ()
    unknown = [name for name in unseen_in_spectrum(model) if name not in centres]
    unknown = [name for name in unknown if name not in (options.get("fixed") or ())]
    if is_in_band(options) and unknown:
        raise InputError(
            f"A band says nothing of {', '.join(unknown)}, which a path or a forecast needs; "
            "fit again without the band, with the other parameters fixed."
        )


def _bands(given: Any, tracks: Tracks) -> list[Band]:
    if given is None or (isinstance(given, list | tuple) and not given):
        return []
    try:
        pairs = given if isinstance(given[0], list | tuple | np.ndarray) else [given]
        ends = [(low, high) for low, high in pairs]
    except TypeError, ValueError:
        raise InputError(f"{given!r} is no band; give (low, high), or a list of such.") from None
    bands = [(_cycles(low, 0, tracks), _cycles(high, math.inf, tracks)) for low, high in ends]
    for low, high in bands:
        if not 0 <= low < high:
            raise InputError(
                f"The band from {low:g} to {high:g} is empty; put the lower end first."
            )
    return bands


def _cycles(frequency: Any, default: float, tracks: Tracks) -> float:
    if frequency is None:
        return default
    # A band counts cycles, so here, unlike in an equation, Hz is simply per second.
    text = f"{frequency:~}" if hasattr(frequency, "magnitude") else str(frequency)
    if "rad" in text:
        raise InputError(f"A band counts cycles, and {text!r} does not; give it in Hz.")
    for prefix, unit in (("k", "ms"), ("M", "us"), ("m", "ks"), ("", "s")):
        text = text.replace(f"{prefix}Hz", f"/{unit}")
    return magnitude(text, (0, -1, 0, 0), tracks.length_unit, tracks.time_unit)
