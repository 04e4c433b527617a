"""Checks of the plain arguments that every layer takes."""

import math
from numbers import Integral
from statistics import NormalDist
from typing import Any

from perrin.errors import InputError


def whole_number(value: Any, name: str, least: int, most: float = math.inf) -> int:
    if (
        not isinstance(value, Integral)
        or isinstance(value, bool)
        or not least <= int(value) <= most
    ):
        allowed = f"from {least} to {most:,}" if most < math.inf else f"of {least} or more"
        raise InputError(f"{name} is {value!r}; give a whole number {allowed}.")
    return int(value)


def upper_share(level: float) -> float:
    """The probability below the upper end of a central interval."""
    if not 0 < level < 1:
        raise InputError(f"level is {level!r}; give a probability between 0 and 1, such as 0.95.")
    return (1 + level) / 2


def sigmas_for(level: float) -> float:
    """Half the width of a normal law's central interval."""
    return NormalDist().inv_cdf(upper_share(level))
