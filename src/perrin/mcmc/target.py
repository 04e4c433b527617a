"""The caller's log density as the sampler sees it: in free coordinates, counted and checked."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from perrin.arrays import Bools, Floats
from perrin.errors import InputError
from perrin.mcmc.bounds import Bounds

type LogDensity = Callable[[Floats], Floats]

# Compiled code hears no Ctrl-C, so batches are cut to about this length.
_CALL_SECONDS = 0.1
_LANES = 8


class Target:
    """Maps free coordinates (parameters, points) to log densities, which are never NaN."""

    def __init__(self, log_density: LogDensity, bounds: Bounds, names: Sequence[str]) -> None:
        self.bounds = bounds
        self.names = names
        self.report_progress: Callable[[float], None] = lambda amount: None
        self.first_nan: str | None = None
        self._nearby: tuple[Floats, Floats] = np.array(-np.inf), np.array(np.inf)
        self._log_density = log_density
        self._batch = 8 * _LANES

    def __call__(self, free: Floats) -> Floats:
        """The density. Errors and NaN are reported, unless a heavy tail led far astray."""
        try:
            values = self._evaluate(free)
        except ArithmeticError, ValueError:
            near, values = self._is_near(free), np.empty(free.shape[1])
            values[~near] = self.explore(free[:, ~near])
            if np.isfinite(values[~near]).all():
                raise
            values[near] = self._evaluate(free[:, near])
        if not values.max() < np.inf:
            for index in np.flatnonzero(self._is_near(free) & ~(values < np.inf))[:1]:
                place = self.describe(self.bounds.constrain(free[:, [index]])[0][:, 0])
                if values[index] == np.inf:
                    raise InputError(f"The log density is +inf at {place}; exclude it with bounds.")
                self.first_nan = self.first_nan or place
            values[~(values < np.inf)] = -np.inf
        return values

    def settle_around(self, free: Floats) -> None:
        """Take these points as the bulk, and as astray whatever is more than their range away."""
        low, high = free.min(axis=1, keepdims=True), free.max(axis=1, keepdims=True)
        self._nearby = 2 * low - high, 2 * high - low

    def explore(self, free: Floats) -> Floats:
        """The density far from its bulk, where an overflow or a domain error only means zero."""
        try:
            values = self._evaluate(free)
        except ArithmeticError, ValueError:
            if free.shape[1] == 1:
                return np.array([-np.inf])
            values = np.concatenate([self.explore(point[:, None]) for point in free.T])
            if np.isfinite(values).all():  # No point is to blame, so the fault is another.
                raise
        return np.where(np.isfinite(values), values, -np.inf)

    def describe(self, point: Floats) -> str:
        return ", ".join(f"{name} = {x:.10g}" for name, x in zip(self.names, point, strict=True))

    def _is_near(self, free: Floats) -> Bools:
        return np.asarray(((free >= self._nearby[0]) & (free <= self._nearby[1])).all(axis=0))

    def _evaluate(self, free: Floats) -> Floats:
        points, values = self.bounds.constrain(free)
        inside = self.bounds.contain(points)
        if inside.all():
            values += self._in_batches(points)
        else:
            values[~inside] = -np.inf
            values[inside] += self._in_batches(points[:, inside])
        return values

    def _in_batches(self, points: Floats) -> Floats:
        values, done = np.empty(points.shape[1]), 0
        while done < len(values):
            rows = points[:, done : done + self._batch].T.copy()
            began = time.perf_counter()
            values[done : done + len(rows)] = self._log_density(rows)
            if (took := time.perf_counter() - began) > _CALL_SECONDS:
                self._batch = _LANES * max(1, int(len(rows) * _CALL_SECONDS / took) // _LANES)
            elif len(rows) == self._batch and took < _CALL_SECONDS / 4:
                self._batch *= 4
            done += len(rows)
            self.report_progress(len(rows))
        return values
