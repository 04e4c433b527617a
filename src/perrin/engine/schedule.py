"""Readings as the filters take them: a short run at a time, each with its gap and its role."""

import math
from typing import NamedTuple

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.compiled.cache import kernel

CHUNK = 256
"""Readings in a run: few enough that all that is written about them stays in the cache."""

ROLE, GAP, TIME, READING = range(4)
ROW = READING + 12
"""A row of a schedule: role, gap, time, then a position and a variance for each axis."""

SKIP, START, REPEAT, STEP, REGULAR = 0.0, 1.0, 2.0, 3.0, 4.0
"""REPEAT is a second reading of one instant. REGULAR is one frame on, whole, with no own error."""


class Pace(NamedTuple):
    frame: float
    """The spacing of the grid of times, or 0 where there is none."""
    typical_step: float
    resolution: float
    """The largest product of a rate and a sub-step."""
    substeps: float
    """Of the parabolic scheme, to a typical step."""
    reports_quantiles: bool = False
    ticks: float = 1.0
    """Points of the grid to a frame: 1, but for a thinned track that keeps a few readings more."""


class Readings(NamedTuple):
    positions: Floats
    errors: Floats
    """Empty where readings have no errors of their own."""
    times: Floats
    """Empty where every track is evenly spaced from 0."""
    starts: Ints


@kernel
def schedule(
    readings: Readings,
    pace: Pace,
    axis: int,
    axes: int,
    keeps_missing: bool,
    begin: int,
    end: int,
    track: int,
    last: int,
    rows: Floats,
) -> tuple[int, int, int]:
    """Fill `rows`. `last` is the track's latest reading in use, or -1 before its first.

    Returns the track and `last` to go on from, and how many numbers the filter is to score.
    """
    positions, errors, times, starts = readings
    scored, frame = 0, pace.frame
    tick, per_tick = frame / pace.ticks, pace.ticks / frame
    # Slices, whose indices LLVM knows to be positive, make these loops much faster.
    stamps, rows = times[begin:end], rows[: end - begin]
    for a in range(axes):
        column, spreads = positions[axis + a, begin:end], errors[axis + a : axis + a + 1, begin:end]
        for k in range(len(rows)):
            variance = spreads[0, k] ** 2 if errors.size else 0.0
            missing = math.isnan(column[k] + variance)
            rows[k, READING + a] = 0.0 if missing else column[k]
            rows[k, READING + axes + a] = math.inf if missing else variance
            # Until its role is known, a row counts there the axes that are present.
            rows[k, ROLE] = (rows[k, ROLE] if a else 0.0) + (not missing)
    first, following = starts[track], starts[track + 1]
    for k in range(len(rows)):
        i, present = begin + k, int(rows[k, ROLE])
        if i == following:
            track, last = track + 1, -1
            first, following = following, starts[track + 1]
        rows[k, TIME] = stamps[k] if times.size else (i - first) * frame
        if (last < 0 and present < axes) or not (present or keeps_missing):
            rows[k, ROLE] = SKIP
            continue
        if last < 0:
            rows[k, ROLE], rows[k, GAP] = START, 0.0
        else:
            gap = stamps[k] - times[last] if times.size else (i - last) * frame
            gap = np.rint(gap * per_tick) * tick if frame and times.size else gap
            regular = gap == frame and present == axes and not errors.size
            rows[k, ROLE] = REPEAT if gap == 0 else REGULAR if regular else STEP
            rows[k, GAP] = gap
            scored += present
        last = i
    return track, last, scored
