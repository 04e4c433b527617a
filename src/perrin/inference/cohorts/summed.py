"""A pooled likelihood whose pieces are scored on workers, and added up as in one process."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from perrin.arrays import Floats, Ints, read_only
from perrin.engine.likelihood import END, WARM, Likelihood
from perrin.engine.schedule import Readings
from perrin.engine.scoring import Totals
from perrin.inference.cohorts.workers import resident, results

_SHARD_POINTS, _MOST_SHARDS = 1 << 17, 128


@dataclass(frozen=True, eq=False)
class Summed(Likelihood):
    executor: Any = None
    shards: Sequence[Any] = ()
    shared_out: Ints | None = None
    """The pieces that the shards hold. Any other cut, such as a pilot, is scored here."""

    @classmethod
    def over(cls, whole: Likelihood, executor: Any) -> Likelihood:
        if whole.system.is_spectral:
            return whole
        spans = whole.pieces.reshape(whole.n_series, -1, 4)
        count = min(spans.shape[1], _MOST_SHARDS, 2 + whole.n_points // _SHARD_POINTS)
        shards = [_shard(whole, run) for run in np.array_split(spans, count, axis=1)]
        kept = resident(shards, executor)
        return whole.as_kind(cls, executor=executor, shards=kept, shared_out=whole.pieces)

    def _totals(self, slots: Floats, sets: Ints | None, gram: bool) -> Totals:
        if self.pieces is not self.shared_out:
            return super()._totals(slots, sets, gram)
        parts = list(results(partial(_shard_totals, slots, gram), self.shards, self.executor))

        def joined(arrays: Sequence[Floats]) -> Floats:
            rows, shape = len(slots) * self.n_series, arrays[0].shape[1:]
            runs = [each.reshape(rows, len(each) // rows, *shape) for each in arrays]
            return np.concatenate(runs, axis=1).reshape(sum(map(len, arrays)), *shape)

        return Totals._make(map(joined, zip(*parts, strict=True)))


def as_made(shard: Likelihood) -> Likelihood:
    """Transport changes which arrays are writable, and numba would compile anew for each way."""
    readings = Readings._make(map(read_only, shard.readings))
    return replace(shard, readings=readings, pieces=shard.pieces.copy())


def _shard_totals(slots: Floats, gram: bool, shard: Likelihood) -> Totals:
    return as_made(shard)._totals(slots.copy(), None, gram)


def _shard(whole: Likelihood, spans: Ints) -> Likelihood:
    """Only the readings that these (series, spans, 4) pieces need."""
    first, last = spans[0, 0, WARM], spans[0, -1, END]
    starts = whole.readings.starts
    low, high = np.searchsorted(starts, [first, last], side="right")
    arrays = [np.ascontiguousarray(each[..., first:last]) for each in whole.readings[:-1]]
    readings = Readings._make([*arrays, starts[low - 1 : high + 1] - first])
    pieces = (spans - first * (np.arange(4) >= WARM)).reshape(1, -1, 4)
    return replace(whole, readings=readings, pieces=pieces)
