"""The keywords that `fit` shares with `compare`, `learn` and the rest."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np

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
TIMING = ("dt", "t", "errors")
"""These describe the data, and are used up in making tracks of them."""

_CHOICES = {"scheme": ("auto", "parabolic"), "bad_readings": ("drop", "keep")}


def is_auto(model: Any) -> bool:
    return isinstance(model, str) and model.strip().lower() == "auto"


def is_in_band(options: Options) -> bool:
    return options.get("band") is not None or options.get("exclude") is not None


def pop_timing(options: Options) -> dict[str, Any]:
    return {key: value for key in TIMING if (value := options.pop(key, None)) is not None}  # type: ignore[misc]


def check_options(options: Mapping[str, Any]) -> None:
    for key, value in options.items():
        if key not in Options.__annotations__:
            raise InputError(f"{key} is no option; use {', '.join(Options.__annotations__)}.")
        if key in _CHOICES and value not in _CHOICES[key]:
            raise InputError(f"{key} is {value!r}; use {' or '.join(map(repr, _CHOICES[key]))}.")


def plain_option(value: Any) -> Any:
    """An option as JSON."""
    if isinstance(value, Mapping):
        return {str(key): plain_option(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain_option(item) for item in value]
    if hasattr(value, "dist"):
        arguments = [*map(str, value.args), *(f"{k}={v}" for k, v in value.kwds.items())]
        return f"{value.dist.name}({', '.join(arguments)})"
    is_number = isinstance(value, int | float) and np.isfinite(value)
    return value if is_number or value is None else str(value)
