"""Sums over the pairs of readings that lie a given time apart within a track."""

from functools import partial

import numpy as np
from numba import uint64

from perrin.arrays import Floats, Ints
from perrin.compiled.cache import kernel, subroutine
from perrin.stats.groups import cut_into_pieces
from perrin.stats.layout import Layout
from perrin.threads import in_threads

COUNT, SQUARES, PRODUCTS, STEPS = range(4)

_FRAMES_IN_CACHE = 2048
_RUN = 128
_MOST_SEARCHES = 3e7
_SHARES = 4


def pair_sums(layout: Layout, lags: Ints, *, each: bool = False) -> Floats:
    """(groups, 4, lags): the count, squared differences, products and separations of the pairs.

    Squares and products are summed over axes. With `each`, every track is its own group. Uneven
    readings pair up at the nearest whole lag; that takes a search, so very many of them are thinned
    to evenly spread runs.
    """
    values, starts, ticks, _ = layout
    if each:
        pieces = np.column_stack([starts[:-1], starts[1:], starts[1:], np.arange(len(starts) - 1)])
    else:
        pieces = cut_into_pieces(values[0], starts)
    searches = np.diff(starts) @ np.searchsorted(lags, layout.spans, side="right")
    # Where readings come in bursts, each search finds many partners.
    crowds = np.diff(np.flatnonzero(np.diff(np.rint(ticks[:100_000]), prepend=-1, append=-1)))
    partners = crowds @ crowds / max(crowds.sum(), 1)
    thinning = 1 if each else int(searches * max(partners / 4, 1) / _MOST_SEARCHES) + 1

    def summed(share: Ints) -> Floats:
        sums = np.zeros((pieces[:, 3].max() + 1, 4, len(share)))
        if len(ticks):
            _add_uneven(values, ticks, pieces, share, thinning, sums)
        else:
            _add_frames(values, pieces, share, sums)
        return sums

    shares = np.array_split(lags, _SHARES if searches > 1e6 else 1)
    return np.concatenate(in_threads(summed, shares), axis=2)


@partial(kernel, fastmath={"reassoc", "contract"})
def _add_frames(values: Floats, pieces: Ints, lags: Ints, sums: Floats) -> None:
    for piece in range(len(pieces)):
        stop, end, group = pieces[piece, 1], pieces[piece, 2], pieces[piece, 3]
        for first in range(pieces[piece, 0], stop, _FRAMES_IN_CACHE):
            for column in range(len(lags)):
                lag = lags[column]
                last = min(first + _FRAMES_IN_CACHE, stop, end - lag)
                if last <= first:
                    break
                count, squares, products = 0, 0.0, 0.0
                for axis in range(len(values)):
                    # Unsigned indices need no test for wrapping round, so the loop vectorises.
                    for i in range(uint64(first), uint64(last)):
                        a, b = values[axis, i], values[axis, i + uint64(lag)]
                        change = b - a
                        present = change == change
                        count += present
                        squares += change * change if present else 0.0
                        products += a * b if present else 0.0
                pairs = count / len(values)
                _add(sums, group, column, pairs, squares, products, pairs * lag)


@kernel
def _add_uneven(
    values: Floats, ticks: Floats, pieces: Ints, lags: Ints, thinning: int, sums: Floats
) -> None:
    for piece in range(len(pieces)):
        stop, end, group = pieces[piece, 1], pieces[piece, 2], pieces[piece, 3]
        for first in range(pieces[piece, 0] + group % thinning * _RUN, stop, _RUN * thinning):
            later = first
            for column in range(len(lags)):
                lag = lags[column]
                later = _first_from(ticks, later, end, ticks[first] + lag - 0.5)
                if later == end:
                    break
                count, squares, products, steps = 0.0, 0.0, 0.0, 0.0
                partner = uint64(later)
                for i in range(uint64(first), uint64(min(first + _RUN, stop))):
                    while partner < uint64(end) and ticks[partner] - ticks[i] < lag - 0.5:
                        partner += uint64(1)
                    # At lag 0 a reading pairs with itself alone.
                    for j in range(partner if lag else i, uint64(end) if lag else i + uint64(1)):
                        if ticks[j] - ticks[i] >= lag + 0.5:
                            break
                        if not np.isnan(values[0, i] + values[0, j]):
                            count += 1
                            steps += ticks[j] - ticks[i]
                            for axis in range(len(values)):
                                squares += (values[axis, j] - values[axis, i]) ** 2
                                products += values[axis, i] * values[axis, j]
                _add(sums, group, column, count, squares, products, steps)


@subroutine
def _first_from(ticks: Floats, low: int, end: int, time: float) -> int:
    """The first index from `low` whose tick is not before `time`, by strides that double."""
    stride = 1
    while low < end and ticks[low] < time:
        if low + stride < end and ticks[low + stride] < time:
            low, stride = low + stride, 2 * stride
        else:
            low, stride = low + (stride == 1), max(stride // 2, 1)
    return low


@partial(subroutine, inline="always")
def _add(
    sums: Floats, group: int, column: int, n: float, squares: float, products: float, steps: float
) -> None:
    sums[group, COUNT, column] += n
    sums[group, SQUARES, column] += squares
    sums[group, PRODUCTS, column] += products
    sums[group, STEPS, column] += steps
