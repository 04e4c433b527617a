"""The keywords that `fit` shares with `compare`, `learn` and the rest."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from perrin.errors import InputError


class Options(TypedDict, total=False):
    """See `perrin.fit`."""

    dt: Any
    t: Any
    errors: Any
    exposure: Any
    fixed: Mapping[str, Any] | None
    priors: Mapping[str, Any] | None
    start: Mapping[str, Any] | None
    bounds: Mapping[str, tuple[Any, Any]] | None
    per_track: Sequence[str] | None
    scheme: Literal["auto", "parabolic"]
    substeps: int
    band: Any
    exclude: Any
    bad_readings: Literal["drop", "keep"]
    executor: Any


BY_PARAMETER = ("fixed", "priors", "start", "bounds")

_CHOICES = {"scheme": ("auto", "parabolic"), "bad_readings": ("drop", "keep")}


def check_options(options: Mapping[str, Any]) -> None:
    for key, value in options.items():
        if key not in Options.__annotations__:
            raise InputError(f"{key} is no option; use {', '.join(Options.__annotations__)}.")
        if key in _CHOICES and value not in _CHOICES[key]:
            raise InputError(f"{key} is {value!r}; use {' or '.join(map(repr, _CHOICES[key]))}.")
