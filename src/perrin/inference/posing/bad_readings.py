"""Readings that leap off the path and straight back, found without any model.

The measure is a reading's bend: its distance from the line between its neighbours. A jump or a
kick bends the path too, but only a bad reading leaves it smooth once it is taken out.
"""

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.compiled.cache import kernel, subroutine
from perrin.engine.schedule import Readings

_SIGMAS = 8.0
_STANDS_OUT = 4.0
"""How many times larger than any bend nearby the excursion must be."""
_NEARBY, _FEWEST_NEARBY = 6, 3
_SAMPLES, _OCTAVES, _CHANCE = 1024, 64, 0.1
_STRETCH = 128


def find_bad_readings(readings: Readings, separately: bool = False) -> Ints:
    """`separately` judges each track by its own bends, as where tracks differ widely."""
    search, size = (_search_many, 1) if separately else (_search, len(readings.starts) - 1)
    found = [search(x, readings.times, readings.starts, size) for x in readings.positions]
    return np.array(sorted(set().union(*found)), dtype=np.int64)


def _search(x: Floats, times: Floats, starts: Ints, tracks_in_a_set: int) -> list[int]:
    found = [0][:0]
    for track in range(0, len(starts) - 1, tracks_in_a_set):
        own = starts[track : track + tracks_in_a_set + 1]
        bends = _sample_bends(x, times, own)
        # The fourth fifth rather than the median, which is zero on a coarsely rounded series.
        rank = len(bends) * 4 // 5
        sigma = np.partition(bends, rank)[rank] / 1.28 if len(bends) >= 2 * _NEARBY else 0.0
        if sigma > 0:
            found.extend(_scan(x, times, own, _SIGMAS * sigma))
    return found


# Compiled only where the loop is long, since a sort is slow to compile.
_search_many = kernel(_search)


@subroutine
def _bend(x: Floats, times: Floats, before: int, at: int, after: int) -> float:
    if times.size and times[after] > times[before]:
        share = (times[at] - times[before]) / (times[after] - times[before])
    else:
        share = (at - before) / (after - before)
    return float(abs(x[at] - x[before] - share * (x[after] - x[before])))


@kernel
def _sample_bends(x: Floats, times: Floats, starts: Ints) -> Floats:
    bends, count, track = np.empty(2 * _SAMPLES), 0, 0
    for i in range(starts[0], starts[-1], max(1, (starts[-1] - starts[0]) // _SAMPLES)):
        while starts[track + 1] <= i:
            track += 1
        if starts[track] < i < starts[track + 1] - 1:
            bends[count] = _bend(x, times, i - 1, i, i + 1)
            count += not np.isnan(bends[count])
    return bends[:count]


@kernel
def _scan(x: Floats, times: Floats, starts: Ints, threshold: float) -> list[int]:
    found, octaves = [0][:0], [0][:0]
    leaps, strays = np.zeros(_OCTAVES), np.zeros(_OCTAVES)
    for track in range(len(starts) - 1):
        first, last = starts[track], starts[track + 1] - 1
        i = _next_bend(x, first + 1, last, threshold)
        while i < last:
            bend = abs(x[i - 1] + x[i + 1] - 2 * x[i])
            octave = min(int(np.log2(bend / threshold)), _OCTAVES - 1)
            leaps[octave] += 0.5
            for low, high in ((first, first), (last, last), (i, i), (i, i + 1)):
                is_here = high < last if low == i else abs(i - low) == 1
                if is_here and _is_stray(x, times, first, last, low, high, threshold):
                    strays[octave] += 1
                    for reading in range(low, high + 1):
                        found.append(reading)
                        octaves.append(max(0, octave - 2))
                    break
            i = _next_bend(x, i + 1, last, threshold)
    # Each octave counts those above it too. Adding to a slice would take seconds to compile.
    for octave in range(_OCTAVES - 1, 0, -1):
        leaps[octave - 1] += leaps[octave]
        strays[octave - 1] += strays[octave]
    # Among many jumps, some are followed by one just as large the other way.
    kept = [0][:0]
    for number, octave in enumerate(octaves):
        jumps = max(0.0, leaps[octave] - 2 * strays[octave])
        if jumps**2 / (starts[-1] - starts[0]) < _CHANCE * strays[octave]:
            kept.append(found[number])
    return kept


@subroutine
def _next_bend(x: Floats, begin: int, end: int, size: float) -> int:
    """Without times, so that this test, which nearly always fails, is as quick as can be."""
    for first in range(begin, end, _STRETCH):
        # Counting, unlike stopping at the first, is done in vector instructions.
        near, count = x[first - 1 : min(first + _STRETCH, end) + 1], 0
        for i in range(len(near) - 2):
            count += abs(near[i] + near[i + 2] - 2 * near[i + 1]) > size
        for i in range(len(near) - 2 if count else 0):
            if abs(near[i] + near[i + 2] - 2 * near[i + 1]) > size:
                return first + i
    return end


@subroutine
def _is_stray(
    x: Floats, times: Floats, first: int, last: int, low: int, high: int, threshold: float
) -> bool:
    """Whether readings low to high all lie far off a path that is smooth without them."""
    excursion = np.inf
    for i in range(low, high + 1):
        if i in (first, last):
            inward = 1 if i == first else -1
            before, after = min(i, i + 2 * inward), max(i, i + 2 * inward)
            bend = _bend(x, times, before, i + inward, after)
        else:
            bend = _bend(x, times, low - 1, i, high + 1)
        if not bend > threshold:
            return False
        excursion = min(excursion, bend)
    smooth, rough, total = 0, 0, 0.0
    for i in range(max(first + 1, low - _NEARBY), min(last, high + _NEARBY + 1)):
        before, after = low - 1 if i == high + 1 else i - 1, high + 1 if i == low - 1 else i + 1
        if low <= i <= high or before < first or after > last:
            continue
        bend = _bend(x, times, before, i, after)
        is_rough = bend * _STANDS_OUT > excursion
        total += bend if bend * _STANDS_OUT <= excursion else 0.0
        if is_rough and low - 1 <= i <= high + 1:
            return False
        smooth, rough = smooth + (not is_rough), rough + is_rough
    # Another bad reading nearby makes three rough bends, and must not shield this one.
    # The noise may be larger here than elsewhere, so the excursion is set against it as well.
    needed = _SIGMAS * 1.25 * total / max(1, smooth) * (3 if rough else 1)
    return smooth >= _FEWEST_NEARBY and rough <= 3 and excursion > needed
