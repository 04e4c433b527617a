"""Running a NumPy function of one parameter vector on hundreds at once, with no compiler.

The function is copied into a world of read-only data and pure library functions, so one that
counts, prints, sleeps or draws random numbers is refused before it can notice.
"""

from collections.abc import Callable
from functools import partial, reduce
from numbers import Number
from types import MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from perrin.arrays import Floats
from perrin.mcmc.batch import Batch, Fork, elementwise, gathered, reduced
from perrin.mcmc.rebinding import is_users, rebound
from perrin.mcmc.target import LogDensity

_CACHED_VALUES = 2**17
_FEWEST_POINTS = 4
_PURE_MODULES = {"math", "numpy", "numpy.linalg", "scipy", "scipy.special", "scipy.stats"}
_PURE_BUILTINS = abs, all, any, bool, enumerate, int, len, list, pow, range, sum, tuple, zip


def broadcast(
    function: Callable[..., Any], arguments: tuple[Any, ...], one_by_one: LogDensity
) -> LogDensity:
    """`function(point, *arguments)` over rows of points. Raises, now or then, if it cannot be."""
    twin, frozen, largest = _stand_in(function), _stand_in(arguments), [0]
    # Once it has freed a block this large, glibc stops handing the temporaries' pages back to the
    # system after every batch, which would take four times as long as the arithmetic.
    np.empty(24 * _CACHED_VALUES)

    def together(points: Floats) -> Floats:
        if len(points) < _FEWEST_POINTS:
            return one_by_one(points)
        values = np.empty(len(points))
        try:
            result = twin(Batch(points.T.copy(), largest), *frozen)
            values[:] = result.values if isinstance(result, Batch) else float(result)
        except Fork as fork:
            for side in fork.args[0], ~fork.args[0]:
                values[side] = together(points[side])
        return values

    def log_density(points: Floats) -> Floats:
        values, done = np.empty(len(points)), 0
        while done < len(points):
            step = max(_FEWEST_POINTS, _CACHED_VALUES // largest[0] if largest[0] else 64)
            values[done : done + step] = together(points[done : done + step])
            done += step
        return values

    return log_density


class _View:
    """A module or an object, of which only stand-ins for the members can be had."""

    def __init__(self, original: Any) -> None:
        self._original = original

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, member := _stand_in(getattr(self._original, name)))
        return member

    def __getitem__(self, key: Any) -> Any:
        return _stand_in(self._original[key])

    def __len__(self) -> int:
        return len(self._original)

    def __call__(self, *arguments: Any) -> Any:
        return self.__getattr__("__call__")(*arguments)


def _stand_in(value: Any) -> Any:
    home, name = str(getattr(value, "__module__", "")), getattr(value, "__name__", "")
    if value is None or isinstance(value, Number | str | np.ufunc):
        return value
    if isinstance(value, list | tuple):
        return getattr(value, "_make", tuple)(map(_stand_in, value))
    if isinstance(value, dict):
        return MappingProxyType({key: _stand_in(item) for key, item in value.items()})
    if isinstance(value, partial):
        return partial(_stand_in(value.func), *_stand_in(value.args), **_stand_in(value.keywords))
    if is_users(value):
        return rebound(value, _stand_in)
    if isinstance(value, MethodType) and is_users(value.__func__):
        return partial(_stand_in(value.__func__), _View(value.__self__))
    if isinstance(value, ModuleType) and name in _PURE_MODULES:
        return _View(value)
    if home.startswith("scipy.stats") and hasattr(value, "ppf"):
        return _View(value)
    if home.startswith("scipy.stats") and name in {"logpdf", "logpmf", "logcdf", "logsf", "pdf"}:
        return partial(elementwise, value)
    if home.startswith("scipy.special") and name == "logsumexp":
        return partial(reduced, value)
    if home == "math":
        twin = getattr(np, name, None)
        return twin if isinstance(twin, np.ufunc) else partial(elementwise, np.vectorize(value))
    if callable(value) and value in _REPLACEMENTS:
        return _REPLACEMENTS[value]
    if callable(value) and (home in {"numpy", "numpy.linalg"} or value in _PURE_BUILTINS):
        return value
    if hasattr(value, "columns") or (is_users(type(value)) and not hasattr(value, "__array__")):
        return _View(value)
    if hasattr(value, "__array__") and not home.startswith("numpy.ma"):
        array = np.asarray(value).view()
        array.flags.writeable = False
        return array
    raise TypeError(f"A {type(value).__name__} may have side effects.")


def _extreme(beats: np.ufunc, *values: Any) -> Any:
    def better(best: Any, other: Any) -> Any:
        return np.where(beats(other, best), other, best)[()]

    return reduce(better, values[0] if len(values) == 1 else values)


def _float(value: Any) -> Any:
    return value * 1.0 if isinstance(value, Batch) else float(value)


_float.dtype = np.dtype(float)  # type: ignore[attr-defined]  # So that `dtype=float` still works.
_REPLACEMENTS: dict[Any, Any] = {
    float: _float,
    min: partial(_extreme, np.less),
    max: partial(_extreme, np.greater),
    np.array: partial(gathered, copy=True),
    np.asarray: gathered,
    np.sum: partial(reduced, np.sum),
}
