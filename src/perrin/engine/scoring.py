"""The kernel that runs a filter over pieces of the data and sums what it reports.

Every filter reports two features a number, (z, s), with log density -z^2/2 - s - log(2 pi)/2.
Lane 0 holds the parameters of interest and the others slightly moved ones, so differences between
lanes are derivatives: the gradient is -sum(z dz + ds), and sum(dz dz + ds ds) is the Fisher
information. A filter with no z thereby gets the outer product of its scores.
"""

from typing import NamedTuple

import numpy as np
from numba import float64, int64, typeof

from perrin.arrays import Floats, Ints
from perrin.compiled.cache import kernel
from perrin.compiled.graph import ACCUMULATORS, WIDTH, Term, first_lane, with_first_lane
from perrin.compiled.indirect import Indirect
from perrin.compiled.lanes import load, load_like, spread, store, traced
from perrin.engine.belief import zeros
from perrin.engine.gaussian_sum import gaussian_sum_filter
from perrin.engine.kalman import kalman_filter
from perrin.engine.schedule import CHUNK, ROW, Pace, Readings, schedule
from perrin.engine.system import System
from perrin.engine.whittle import whittle_filter

SCORED, ENTRY, EXIT = range(3)
_SEAM = 16

_TABLE = float64[:, ::1]
_FILTERS = Indirect(
    typeof(Pace(0.0, 0.0, 0.0, 0.0)),
    int64[:, ::1],
    _TABLE,
    _TABLE,
    float64[::1],
    _TABLE,
    float64[:, :, ::1],
)
"""The signature of `kalman_filter`."""
_run_filter = _FILTERS.call


class Filter(NamedTuple):
    """A system's compiled filter, and what the kernel has to know of it."""

    address: int
    inputs: int
    channels: int
    is_spectral: bool
    remembers: bool

    @classmethod
    def of(cls, system: System) -> Filter:
        in_time = gaussian_sum_filter if system.n_kicks else kalman_filter
        address = _FILTERS.address_of(whittle_filter if system.is_spectral else in_time, system)
        return cls(address, system.inputs, system.channels, system.is_spectral, system.remembers)


class Totals(NamedTuple):
    """What the kernel fills in, a row a job. An empty array is not filled."""

    sums: Floats
    """(jobs, groups, 2, WIDTH): of z^2, and of s."""
    gram: Floats
    """(jobs, groups * WIDTH, groups * WIDTH), lower blocks; column 0 is minus the gradient."""
    ledger: Floats
    """(jobs, 3): numbers scored, and checksums of the readings just before and at the end."""
    trace: Floats
    """(series, points, channels): lane 0 of all that the filter reports."""
    beliefs: Floats
    """(jobs, groups, carried): the filter's memory as the job ends."""


@kernel
def score_jobs(
    filtering: Filter,
    readings: Readings,
    pace: Pace,
    hypotheses: Ints,
    slots: Floats,
    pieces: Ints,
    piece_sets: Ints,
    first_job: int,
    last_job: int,
    memory: Floats,
    steps: Floats,
    totals: Totals,
) -> None:
    """Job j is piece j % P of problem j // P, where `pieces` is (sets, P, 4).

    A piece is (series, warm, begin, end): the filter starts at `warm` and is scored from `begin`.
    `slots` is (problems, groups, series, values, WIDTH).
    """
    groups = slots.shape[1]
    rows = np.empty((CHUNK, ROW))
    features = np.empty((groups, CHUNK, filtering.channels, WIDTH))
    for job in range(first_job, last_job):
        problem, number = divmod(job, pieces.shape[1])
        piece = pieces[piece_sets[problem], number]
        series, at, begin, end = piece[0], piece[1], piece[2], piece[3]
        # In a spectrum no reading is a start: each one is scored.
        track, last = _track_of(readings.starts, at), at if filtering.is_spectral else -1
        while at < end:
            # Counted back from the stop, so that the last run before a seam is a full one.
            count = ((begin if at < begin else end) - at - 1) % CHUNK + 1
            axis, axes, keeps = series * filtering.inputs, filtering.inputs, filtering.remembers
            track, last, scored = schedule(
                readings, pace, axis, axes, keeps, at, at + count, track, last, rows
            )
            for group in range(groups):
                values, run = slots[problem, group, series], rows[:count]
                own = memory[group], steps[group], features[group]
                _run_filter(filtering.address, (pace, hypotheses, values, run, *own))
            _book(features, count, 2 * axes, at >= begin, scored, series, at, job, totals)
            at += count
        for group in range(totals.beliefs.shape[1]):
            for place in range(totals.beliefs.shape[2]):
                totals.beliefs[job, group, place] = memory[group, place]


@kernel
def _track_of(starts: Ints, reading: int) -> int:
    low, high = 0, len(starts) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if starts[middle] <= reading else (low, middle)
    return low


@kernel
def _book(
    features: Floats,
    count: int,
    width: int,
    is_scored: bool,
    scored: int,
    series: int,
    at: int,
    job: int,
    totals: Totals,
) -> None:
    """Add one run's features, of which the first `width` channels are (z, s) pairs, to a job."""
    groups, _, channels, _ = features.shape
    checksum = 0.0
    for k in range(max(0, count - _SEAM), count):
        for channel in range(width):
            checksum += features[0, k, channel, 0]
    totals.ledger[job, EXIT if is_scored else ENTRY] = checksum
    if not is_scored:
        return
    totals.ledger[job, SCORED] += scored
    for k in range(count if totals.trace.size else 0):
        for channel in range(channels):
            totals.trace[series, at + k, channel] = features[0, k, channel, 0]
    for group in range(groups):
        sums = (spread(0.0), spread(0.0))
        for pair in range(0, width, 2):
            for k in range(count):
                place = ((group * CHUNK + k) * channels + pair) * WIDTH
                sums, differences = _tally(sums, load_like(features, place, sums))
                store(features, place, differences)
        place = (job * groups + group) * 2 * WIDTH
        store(totals.sums, place, _added(sums, load_like(totals.sums, place, sums)))
    for group in range(groups if totals.gram.size else 0):
        for other in range(group + 1):
            corner = (job * groups + group) * groups * WIDTH * WIDTH + other * WIDTH
            for first in range(0, WIDTH, ACCUMULATORS):
                block = _gram_rows(features, count, width, group, first, other)
                for row in range(ACCUMULATORS):
                    place = corner + (first + row) * groups * WIDTH
                    store(totals.gram, place, _added(block[row], load(totals.gram, place)))


@kernel
def _gram_rows(
    features: Floats, count: int, width: int, group: int, first: int, other: int
) -> Term:
    """A few lanes of one group, from the `first`, times all the lanes of the other."""
    channels = features.shape[2]
    block = _blank_block(spread(0.0))
    for channel in range(width):
        for k in range(count):
            place = ((group * CHUNK + k) * channels + channel) * WIDTH + first
            right = load(features, ((other * CHUNK + k) * channels + channel) * WIDTH)
            block = _added_outer(block, load_like(features, place, _row()), right)
    return block


@traced
def _tally(sums: tuple[Term, Term], pair: tuple[Term, Term]) -> tuple[Term, Term]:
    z, s = pair
    # As 1 - exp(-ds), in which z is linear. In ds itself, every probe would seem to lead downhill.
    ds = s - first_lane(s)
    ds = ds - 0.5 * ds * ds
    # With z and 1 left in lane 0, the products of the differences hold the gradient as well.
    differences = with_first_lane(z, z - first_lane(z)), with_first_lane(1.0, ds)
    return (sums[0] + z * z, sums[1] + s), differences


@traced
def _added(first: Term, second: Term) -> Term:
    total = np.add(np.array(first, dtype=object), np.array(second, dtype=object))
    return tuple(total) if isinstance(first, tuple) else total


@traced
def _row() -> Term:
    return zeros(ACCUMULATORS)


@traced
def _blank_block(like: Term) -> tuple[Term, ...]:
    return tuple(zeros(ACCUMULATORS))


@traced
def _added_outer(block: tuple[Term, ...], left: Term, right: Term) -> tuple[Term, ...]:
    return tuple(row + factor * right for row, factor in zip(block, left, strict=True))
