"""The user's function as a batched log density, by the fastest route that gives the same values."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from perrin.arrays import Floats
from perrin.errors import InputError
from perrin.mcmc.broadcasting import broadcast
from perrin.mcmc.target import LogDensity

# About twice what it takes to import numba and compile a short function.
WORTH_COMPILING_SECONDS = 2.5
_FIRST_CHECKS = 16
_POINTS_BETWEEN_CHECKS = 256


class Callback:
    """Calls the function point by point, broadcast over points, or compiled.

    Python has the last word: a faster route is dropped as soon as it raises or disagrees.
    """

    def __init__(self, function: Callable[..., Any], data: Any, vectorized: bool) -> None:
        if not callable(function):
            raise InputError(f"The log density is a {type(function).__name__}; give a function.")
        self._function, self._vectorized = function, vectorized
        self._arguments = () if data is None else data if isinstance(data, tuple) else (data,)
        self.routes: dict[str, LogDensity] = {"python": self._one_by_one}
        self._tried = {"broadcast", "numba"} if vectorized else set()
        # Seconds a point, by route and by the batch's order of magnitude.
        self._costs: dict[tuple[str, int], float] = {}
        self._unchecked: dict[str, int] = {}
        self._size, self._spent = 0, 0.0

    def expect(self, jumps: int, walks: int) -> None:
        """Open the routes that pay for so many points, in large and in small batches.

        Until this is called only Python is used, so rounding cannot move the search for modes.
        """
        if "broadcast" not in self._tried:
            self._tried.add("broadcast")
            with suppress(Exception):
                self.routes["broadcast"] = broadcast(
                    self._function, self._arguments, self._one_by_one
                )
        elif "numba" not in self._tried:
            best = min(cost for (route, _), cost in self._costs.items() if route in self.routes)
            ahead = jumps * best + walks * self._cost("python", 0)
            if self._spent + ahead > WORTH_COMPILING_SECONDS:
                from perrin.mcmc.compilation import compiled

                self._tried.add("numba")
                with suppress(Exception):  # numba refuses ordinary code with errors of many types.
                    self.routes["numba"] = compiled(self._function, self._arguments, self._size)

    def __call__(self, points: Floats) -> Floats:
        if self._vectorized:
            return np.asarray(self._function(points, *self._arguments), dtype=float)
        magnitude, self._size = len(points).bit_length() // 2, points.shape[1]
        route = min(reversed(self.routes), key=lambda route: self._cost(route, magnitude))
        began = time.perf_counter()
        try:
            values = self.routes[route](points)
        except Exception:
            if route == "python":
                raise
            values = None
        took = time.perf_counter() - began
        self._spent += took
        key = (route, 0 if route == "python" else magnitude)
        former = self._costs.get(key, took / len(points))
        # A pause of the whole machine must not rule a route out for good.
        self._costs[key] = (former + min(took / len(points), 3 * former)) / 2
        if values is not None and (route == "python" or self._agrees(route, points, values)):
            return values
        del self.routes[route]
        return self(points)

    def _cost(self, route: str, magnitude: int) -> float:
        """A route not yet timed is free, so that it gets its turn."""
        return self._costs.get((route, 0 if route == "python" else magnitude), 0)

    def _one_by_one(self, points: Floats) -> Floats:
        function, arguments = self._function, self._arguments
        values: list[Any] = []
        try:
            for point in points.copy():
                values.append(function(point, *arguments))
        except Exception as error:
            error.add_note(f"The log density was called at {points[len(values)].tolist()}.")
            raise
        with suppress(TypeError, ValueError):
            if values[0] is not None:
                return np.array(values, dtype=float).reshape(len(points))
        raise InputError(
            f"The log density returned a {type(values[0]).__name__} of shape {np.shape(values[0])} "
            f"at {points[0].tolist()}; return one number, the sum over the data."
        )

    def _agrees(self, route: str, points: Floats, values: Floats) -> bool:
        is_new = route not in self._unchecked
        self._unchecked[route] = self._unchecked.get(route, 0) + len(points)
        if (
            not is_new
            and self._unchecked[route] < _POINTS_BETWEEN_CHECKS
            and values.min() > -np.inf
        ):
            return True
        self._unchecked[route] = 0
        # The extremes are where an overflow or a rare branch would show. A NaN counts as both.
        rows = [values.argmax(), values.argmin(), *range(min(len(points), _FIRST_CHECKS * is_new))]
        truth = self._one_by_one(points[rows])
        # A difference of log densities is a ratio of densities, which has no units.
        return np.allclose(values[rows], truth, rtol=1e-12, atol=1e-9, equal_nan=True)
