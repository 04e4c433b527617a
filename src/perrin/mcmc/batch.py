"""A value at many parameter vectors, which code written for one vector takes for one value."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray


class Fork(BaseException):
    """The vectors disagree on a branch. Not an Exception, so that the user's code lets it pass."""


class Batch(NDArrayOperatorsMixin):
    """`values` has a hidden last axis over the vectors. What is not supported raises."""

    def __init__(self, values: NDArray[Any], sizes: list[int]) -> None:
        self.values, self.sizes = values, sizes
        self.shape, self.ndim = values.shape[:-1], values.ndim - 1
        self.size = values.size // values.shape[-1]
        # Shared by all that derives from one batch: its largest array, to fit batches to the cache.
        sizes[0] = max(sizes[0], self.size)

    @property
    def T(self) -> Batch:
        return Batch(np.moveaxis(self.values.T, 0, -1), self.sizes)

    def __bool__(self) -> bool:
        truth = self.values.astype(bool).reshape(self.values.shape[-1])
        if truth.any() != truth.all():
            raise Fork(truth)
        return bool(truth[0])

    def __len__(self) -> int:
        return int(self.shape[0])

    def __iter__(self) -> Iterator["Batch"]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: Any) -> Batch:
        key = key if isinstance(key, tuple) else (key,)
        rest = () if any(part is ... for part in key) else (...,)
        values = self.values[(*key, *rest, slice(None))]
        # One element of an array is a number of its own, and not a view.
        return Batch(values.copy() if values.ndim == 1 else values, self.sizes)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("A batch is not one array.")

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if options.get("out", [None])[0] is self:  # As in `total += term`.
            del options["out"]
            result = self.__array_ufunc__(ufunc, method, *inputs, **options)
            if not self.ndim or result is NotImplemented:
                return result
            # An array changes under each of its names.
            np.copyto(self.values, result.values)
            return self
        if method != "__call__" or options or (ufunc.signature and ufunc is not np.matmul):
            return NotImplemented
        if ufunc is np.matmul:
            return _product(*inputs)
        return elementwise(_FASTER.get(ufunc.__name__, ufunc), *inputs)

    def __array_function__(self, function: Any, _: Any, inputs: Any, options: Any) -> Any:
        return _FUNCTIONS[function](*inputs, **options)

    def __getattr__(self, name: str) -> Any:
        if (function := vars(np).get(name)) not in _FUNCTIONS:
            raise AttributeError(name)
        return partial(_FUNCTIONS[function], self)


def elementwise(function: Callable[..., Any], *inputs: Any, **options: Any) -> Any:
    """Apply a function that broadcasts its arguments."""
    batch = _first_batch([*inputs, *options.values()])
    if batch is None:
        return function(*inputs, **options)
    values = function(*map(_values, inputs), **{key: _values(x) for key, x in options.items()})
    return Batch(values, batch.sizes)


def reduced(function: Callable[..., Any], value: Any, axis: Any = None, **options: Any) -> Any:
    """Apply a function that reduces over `axis`."""
    if not isinstance(value := gathered(value), Batch):
        return function(value, axis=axis, **options)
    axes = normalize_axis_tuple(range(value.ndim) if axis is None else axis, value.ndim)
    return Batch(function(value.values, axis=axes, **options), value.sizes)


def gathered(value: Any, dtype: Any = None, copy: bool | None = None) -> Any:
    """`np.asarray`, for what may be a batch or a nested list with batches in it."""
    if isinstance(value, list | tuple):
        value = [gathered(item) if isinstance(item, list | tuple) else item for item in value]
        if (batch := _first_batch(value)) is not None:
            value = Batch(np.stack(np.broadcast_arrays(*map(_values, value))), batch.sizes)
    return elementwise(partial(np.asarray, dtype=dtype, copy=copy), value)


def _first_batch(values: Any) -> Batch | None:
    return next((value for value in values if isinstance(value, Batch)), None)


def _values(value: Any) -> Any:
    if isinstance(value, list | tuple):
        value = gathered(value)
    if isinstance(value, Batch):
        return value.values
    return value[..., None] if isinstance(value, np.ndarray) else value


def _product(left: Any, right: Any) -> Batch:
    left, right = gathered(left), gathered(right)
    if not isinstance(left, Batch) and right.ndim == 1:
        return Batch(left @ right.values, right.sizes)
    if not isinstance(right, Batch) and left.ndim == 1 and right.ndim < 3:
        return Batch(right.T @ left.values, left.sizes)
    rows, columns = ["", "i"][left.ndim - 1], ["", "k"][right.ndim - 1]
    values = np.einsum(
        f"{rows}j...,j{columns}...->{rows}{columns}...", *map(_values, (left, right))
    )
    return Batch(values, (left if isinstance(left, Batch) else right).sizes)


def _along(function: Callable[..., Any], value: Batch) -> Batch:
    if value.ndim != 1:
        raise TypeError("Only a vector has one axis to work along.")
    return Batch(function(value.values, axis=0), value.sizes)


def _log_add_exp(first: Any, second: Any) -> Any:
    return np.maximum(first, second) + np.log1p(np.exp(np.fmin(-abs(first - second), 0)))


# The library's own loops for these take one number at a time.
_FASTER: dict[str, Callable[..., Any]] = {
    "logaddexp": _log_add_exp,
    "log_expit": lambda x: -_log_add_exp(0, -x),
    "expit": lambda x: 1 / (1 + np.exp(-x)),
}
_REDUCTIONS = np.sum, np.mean, np.prod, np.min, np.max, np.any, np.all, np.std, np.var
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{function: partial(reduced, function) for function in (*_REDUCTIONS, np.linalg.norm)},
    **{function: partial(elementwise, function) for function in (np.where, np.clip, np.copy)},
    **{function: partial(_along, function) for function in (np.diff, np.cumsum)},
    np.dot: _product,
}
