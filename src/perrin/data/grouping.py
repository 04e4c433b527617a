"""Bringing together the rows of each track, in the order of their names."""

from typing import cast

import numpy as np
import polars as pl

from perrin.arrays import Ints
from perrin.data.assemble import Readings
from perrin.data.cells import copy_into

_SHORT_RUNS = 4


def group(readings: Readings, names: dict[str, pl.Series]) -> None:
    """`names` are the columns that tell tracks apart. They become the readings' labels."""
    keys = pl.DataFrame(names)
    if keys.width > 1 or not keys.to_series().is_sorted():
        keys, readings.starts = _sorted(readings, keys)
    else:
        keys, readings.starts = _runs(keys)
    readings.labels = {column.name: column.to_numpy() for column in keys}
    if keys.to_series(-1).n_unique() < len(keys):
        readings.names = keys.select(pl.concat_str(pl.all(), separator="/")).to_series().to_numpy()
    else:
        readings.names = readings.labels[keys.columns[-1]]


def _runs(keys: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
    """The key of each run of equal rows, and where each starts and the last one ends."""
    runs = keys.select(pl.struct(pl.all()).rle() if keys.width > 1 else pl.first().rle())
    starts = np.append(0, runs.to_series().struct["len"].to_numpy().cumsum(dtype=np.int64))
    return keys[starts[:-1]], starts


def _sorted(readings: Readings, keys: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
    """Reorder the readings, and return their `_runs`."""
    sample = keys.head(10_000)
    if len(_runs(sample)[0]) * _SHORT_RUNS > len(sample):
        order, starts = _order(keys)
        readings.take(order)
        return keys[order[starts[:-1]]], starts
    # Where tracks are in one piece or a few, it is enough to sort the pieces.
    keys, pieces = _runs(keys)
    order, starts = _order(keys)
    lengths = np.diff(pieces)[order]
    moved = np.append(0, lengths.cumsum())
    if (np.diff(order) != 1).any():
        rows = (pieces[order] - moved[:-1]).repeat(lengths)
        rows += np.arange(len(rows))
        readings.take(rows)
    return keys[order[starts[:-1]]], moved[starts]


def _order(keys: pl.DataFrame) -> tuple[Ints, Ints]:
    """A stable sort, and where the runs start after it."""
    codes = keys.to_series().to_physical()
    is_small = codes.dtype.is_integer() and all(
        0 <= cast(int, end) < 2**31 for end in (codes.min(), codes.max())
    )
    if keys.width > 1 or not is_small:
        order = keys.select(pl.arg_sort_by(keys.columns, maintain_order=True)).to_series()
        return order.to_numpy(), _runs(keys[order])[1]
    # A code and its row, as the halves of one integer, sort much the fastest.
    packed = np.empty(len(codes), "<i8")
    rows, sorted_codes = packed.view("<u4").reshape(-1, 2).T
    copy_into(sorted_codes, codes)
    rows[:] = np.arange(len(codes), dtype=np.uint32)
    packed.sort()
    changes = np.flatnonzero(sorted_codes[1:] != sorted_codes[:-1])
    return rows.copy(), np.concatenate([[0], changes + 1, [len(codes)]])
