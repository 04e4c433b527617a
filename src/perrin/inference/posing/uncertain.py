"""Inputs that carry an uncertainty of their own."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from perrin.errors import InputError


def is_plain(value: Any) -> bool:
    """A number with no unit."""
    return isinstance(value, int | float | np.number) and not isinstance(value, np.timedelta64)


def value_and_error(given: Any) -> tuple[Any, Any] | None:
    """The two parts of (295, 2) or of '22 +- 2 degC'."""
    if isinstance(given, tuple | list) and len(given) == 2:
        return given[0], given[1]
    pattern = r"(.+?)\s*(?:\+-|\+/-|±)\s*([\d.]+(?:[eE][-+]?\d+)?)(.*)"
    if isinstance(given, str) and (match := re.fullmatch(pattern, given)):
        has_unit = re.search(r"[^\d.\seE+-]", match[1])
        return match[1] + ("" if has_unit else match[3]), match[2] + match[3]
    return None


def error_of(value: Any, error: Any, convert: Callable[[Any], float]) -> float:
    """An uncertainty as a difference, so that 2 degC is 2 K."""
    if not is_plain(error):
        zero = (
            re.sub(r"^[\d.]+([eE][-+]?\d+)?", "0", error) if isinstance(error, str) else 0 * error
        )
        error = convert(error) - convert(zero)
    if not 0 < error < math.inf:
        raise InputError(f"The uncertainty of {value} is {error}; give a positive one, or none.")
    return float(error)
