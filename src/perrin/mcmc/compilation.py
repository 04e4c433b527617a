"""Compiling a user's function with numba."""

import warnings
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from perrin.arrays import Floats
from perrin.compiled.cache import subroutine
from perrin.compiled.threads import in_threads, thread_count
from perrin.mcmc.rebinding import is_users, rebound
from perrin.mcmc.target import LogDensity

_FEWEST_POINTS_A_THREAD = 256


def compiled(function: Callable[..., Any], arguments: tuple[Any, ...], size: int) -> LogDensity:
    """`function(point, *arguments)` over rows of points. Raises if numba refuses it.

    numba freezes globals and closures, so nothing is kept from one run to the next.
    """
    twin, frozen = _with_helpers(function), tuple(map(_read_only, arguments))

    def over_rows(points: Floats, values: Floats, arguments: tuple[Any, ...]) -> None:
        for row in range(len(points)):
            values[row] = twin(points[row], *arguments)

    loop = numba.njit(over_rows, nogil=True, no_cfunc_wrapper=True)
    with warnings.catch_warnings(action="ignore"):
        loop(np.empty((0, size)), np.empty(0), frozen)

    def log_density(points: Floats) -> Floats:
        values = np.empty(len(points))
        step = max(_FEWEST_POINTS_A_THREAD, -(-len(points) // thread_count()))
        pieces = [slice(first, first + step) for first in range(0, len(points), step)]
        in_threads(lambda piece: loop(points[piece].copy(), values[piece], frozen), pieces)
        return values

    return log_density


def _with_helpers(value: Any) -> Any:
    return subroutine(rebound(value, _with_helpers), boundscheck=True) if is_users(value) else value


def _read_only(argument: Any) -> Any:
    """A function that writes to its data then fails to compile, and so never races in threads."""
    if isinstance(argument, list | np.ndarray):
        argument = np.asanyarray(argument).view()
        argument.flags.writeable = False
    return argument
