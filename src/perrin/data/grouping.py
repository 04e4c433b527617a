"""Where each row goes, so that the rows of a track are together and tracks in order of name.

Sorting all rows at once would wait on memory. So each slice is sorted on its own into pieces of
one track, and then only the pieces are sorted.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from perrin.arrays import Ints
from perrin.data.tracks import spanned
from perrin.threads import in_slices, in_threads

_SHORT_RUNS = 4


class Groups(NamedTuple):
    places: Ints | None
    """Of each row among the readings. None: they are in order already."""
    starts: Ints
    names: NDArray[Any]
    labels: dict[str, NDArray[Any]]


class _Pieces(NamedTuple):
    span: slice
    keys: pl.DataFrame
    lengths: Ints


def group(columns: dict[str, pl.Series], rows: int) -> Groups:
    """`columns` tell the tracks apart, and become their labels."""
    if not columns:
        return Groups(None, np.array([0, rows]), np.zeros(1, np.int64), {})
    keys = pl.DataFrame(columns)
    is_mixed = len(_runs(keys.head(10_000))) * _SHORT_RUNS > min(rows, 10_000)

    # At first it holds the order of each slice's rows.
    places = np.empty(rows, np.min_scalar_type(rows))

    def cut(span: slice) -> _Pieces:
        own = keys[span]
        if not is_mixed:
            starts = _runs(own)
            return _Pieces(span, own[starts[:-1]], np.diff(starts))
        places[span], starts = _sorted(own)
        return _Pieces(span, own[places[span][starts[:-1]]], np.diff(starts))

    slices = in_slices(cut, rows)
    keys = pl.concat([each.keys for each in slices], rechunk=True)
    order, starts = _sorted(keys)
    moved = np.append(0, np.concatenate([each.lengths for each in slices])[order].cumsum())
    keys = keys[order[starts[:-1]]]
    labels = {column.name: column.to_numpy() for column in keys}
    names = labels[keys.columns[-1]]
    if keys.to_series(-1).n_unique() < len(keys):
        names = keys.select(pl.concat_str(pl.all(), separator="/")).to_series().to_numpy()
    if not is_mixed and np.array_equal(order, np.arange(len(order))):
        return Groups(None, moved[starts], names, labels)
    firsts = np.empty(len(order), np.int64)
    firsts[order] = moved[:-1]
    by_slice = np.split(firsts, np.cumsum([len(each.lengths) for each in slices[:-1]], dtype=int))

    def place(k: int) -> None:
        own = places[slices[k].span]
        found = spanned(by_slice[k], slices[k].lengths)[0]
        own[own.astype(np.intp) if is_mixed else slice(None)] = found

    in_threads(place, range(len(slices)))
    return Groups(places, moved[starts], names, labels)


def _runs(keys: pl.DataFrame) -> Ints:
    """Where each run of equal rows starts, and the last one ends."""
    runs = keys.to_struct().rle() if keys.width > 1 else keys.to_series().rle()
    return np.append(0, runs.struct["len"].to_numpy().cumsum(dtype=np.int64))


def _sorted(keys: pl.DataFrame) -> tuple[Ints, Ints]:
    """A stable order, and the `_runs` in it."""
    column, shift, bits = keys.to_series().to_physical(), (len(keys) - 1).bit_length(), 64
    if keys.width == 1 and column.dtype.is_integer():
        codes = column.to_numpy()
        bits = (int(codes.max()) - int(low := codes.min())).bit_length() + shift
    if bits >= 64:
        order = keys.select(pl.arg_sort_by(keys.columns, maintain_order=True)).to_series()
        return order.to_numpy(), _runs(keys[order])
    # A code and its row, as the two parts of one integer, sort much the fastest.
    packed: Any = np.empty(len(codes), np.uint32 if bits <= 32 else np.uint64)
    np.subtract(codes, low, out=packed, casting="unsafe")
    packed <<= shift
    packed |= np.arange(len(packed), dtype=packed.dtype)
    packed.sort()
    order = packed & (2**shift - 1)
    packed >>= shift
    return order, np.concatenate(
        [[0], np.flatnonzero(packed[1:] != packed[:-1]) + 1, [len(packed)]]
    )
