"""Recognising times that lie on a grid, through the rounding of their type or their print."""

import math
from typing import NamedTuple

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.threads import in_slices

# Any times at all lie on a fine enough grid; a real one has readings on a fair share of its frames.
_SPARSEST = 32
# Fewer gaps than this can fit a coarser grid by chance.
_EVIDENCE = 16
_BLOCK = 1 << 16


class Grid(NamedTuple):
    step: float
    frames: Ints | None
    """Each reading's steps since the start of its track. None: the stamps are a step apart."""
    rounded: bool = False
    """Whether the stamps miss the grid by the digits that they were printed with."""


def find_grid(
    stamps: Floats, starts: Ints, *, in_order: bool, trust_rows: bool, exact: bool = False
) -> Grid | None:
    """The grid of stamps that are sorted within each track. `exact` stamps were never rounded.

    Stamps that rounding has made equal are told apart by their row, which means something only if
    the rows came `in_order`. With `trust_rows` that is done on less evidence.
    """
    size = max(np.abs(stamps[starts[:-1]]).max(), np.abs(stamps[starts[1:] - 1]).max())
    rounding = 4 * float(np.spacing(size))
    if step := _steady_step(stamps, starts, rounding):
        return Grid(step, None)
    gaps = gaps_within(stamps, starts)
    grid = _exact_grid(gaps, starts, rounding)
    repeats = int(len(gaps) - np.count_nonzero(gaps) - (len(starts) - 1))
    if exact or not gaps.any() or (grid and not repeats and _has_single_steps(gaps, grid.step)):
        return grid
    count = len(stamps) - len(starts) + 1
    printed = _print_rounding(stamps)
    slack = printed * (count > _EVIDENCE)
    single = size < np.finfo(np.float32).max and np.array_equal(stamps.astype(np.float32), stamps)
    if single:
        slack = np.maximum(slack, np.spacing(np.abs(stamps).astype(np.float32)) / 2)
    # Single precision may blur every gap, and yet it is no evidence of uneven times.
    blurred = not repeats and bool((slack > printed).any())
    clear = gaps > 3.5 * slack
    # A gap of only two or three last digits is half the evidence.
    resolved = blurred or (clear.sum() + (gaps > 9 * slack).sum()) / 2 >= min(_EVIDENCE, count)
    if not (resolved or _crowded(gaps, repeats, trust_rows)):
        return grid
    candidates = [rows_within(starts)] if in_order or not repeats else []
    smallest = gaps.min(where=clear | (blurred & (gaps > 0)), initial=np.inf)
    if resolved and gaps.max() < 2**40 * smallest:
        candidates.append(frames_within(_count_steps(gaps, smallest), starts))
    for frames in candidates:
        if step := _step_through(stamps, starts, frames, slack):
            return Grid(step, frames, rounded=not blurred)
    return grid


def gaps_within(stamps: Floats, starts: Ints) -> Floats:
    """The time since the reading before, and 0 at the start of each track."""
    gaps = np.empty_like(stamps)
    np.subtract(stamps[1:], stamps[:-1], out=gaps[1:])
    gaps[starts[:-1]] = 0
    return gaps


def rows_within(starts: Ints) -> Ints:
    return since_start(np.arange(starts[-1]), starts)


def frames_within(counts: Floats, starts: Ints) -> Ints:
    frames = counts.astype(np.int64)
    return since_start(np.cumsum(frames, out=frames), starts)


def frames_since_start(stamps: Floats, starts: Ints, step: float) -> Ints:
    elapsed = stamps - at_start(stamps, starts)
    return np.asarray(np.rint(np.divide(elapsed, step, out=elapsed), out=elapsed), np.int64)


def since_start(numbers: Ints, starts: Ints) -> Ints:
    numbers -= at_start(numbers, starts)
    return numbers


def at_start(values: Floats | Ints, starts: Ints) -> Ints:
    """For each reading, the value at the start of its track; one track needs no copy."""
    firsts = values[starts[:-1]]
    return firsts if len(firsts) == 1 else np.repeat(firsts, np.diff(starts))  # type: ignore[return-value]


def _steady_step(stamps: Floats, starts: Ints, slack: float) -> float | None:
    """The step of stamps with no gap, found without an array of their size."""
    spans, count = stamps[starts[1:] - 1] - stamps[starts[:-1]], len(stamps) - len(starts) + 1
    step = float(spans.sum()) / count
    if step <= 4 * slack:
        return None

    def is_steady(span: slice) -> bool:
        gaps = np.diff(stamps[span.start : span.stop + 1])
        low, high = np.searchsorted(starts, [span.start + 1, span.start + 1 + len(gaps)])
        gaps[starts[low:high] - span.start - 1] = step
        return bool(max(gaps.max() - step, step - gaps.min()) <= slack)

    if not all(in_slices(is_steady, len(stamps) - 1)):
        return None
    doubt = slack * np.count_nonzero(spans) / count
    return _plainest(step - doubt, step + doubt)


def _exact_grid(gaps: Floats, starts: Ints, slack: float) -> Grid | None:
    smallest = float(gaps.min(where=gaps > 4 * slack, initial=math.inf))
    if smallest == math.inf:
        return None
    # Subtracting an origin leaves more rounding than the size of the stamps shows.
    allowed = max(slack, 1e-7 * smallest)
    if gaps.max() > smallest * 2**40:
        return None
    for parts in range(1, 7):
        sample = gaps[:1000] * (parts / smallest)
        if (np.abs(sample - np.rint(sample)) > (1 + sample) * 2 * allowed * parts / smallest).any():
            continue
        counts = _count_steps(gaps, smallest, parts)
        total = float(counts.sum())
        step = float(gaps.sum()) / total
        if np.abs(counts * step - gaps).max() <= allowed < step / 4:
            if 2 * np.count_nonzero(counts > _SPARSEST) > np.count_nonzero(counts):
                return None
            doubt = slack * (len(starts) - 1) / total
            return Grid(_plainest(step - doubt, step + doubt), frames_within(counts, starts))
    return None


def _count_steps(gaps: Floats, smallest: float, parts: int = 1) -> Floats:
    """Whole steps in each gap. Short gaps sharpen the step before the long ones are counted."""
    step, longest = smallest / parts, gaps.max()
    for reach in (1.5, 8, 1000):
        counts = np.rint(gaps / step)
        if longest < reach * smallest:
            return counts
        short = gaps < reach * smallest
        step = gaps.sum(where=short) / counts.sum(where=short)
    return np.rint(gaps / step)


def _has_single_steps(gaps: Floats, step: float) -> bool:
    return bool((np.abs(gaps[:_BLOCK] / step - 1) < 0.5).any())


def _crowded(gaps: Floats, repeats: int, trust_rows: bool) -> bool:
    """Whether stamps repeat as a coarse clock makes them: often, and not in equal sets."""
    if trust_rows:
        return repeats > _EVIDENCE
    sets = np.diff(np.flatnonzero(gaps), prepend=0, append=len(gaps))
    return repeats > max(_EVIDENCE, len(gaps) / 4) and bool(np.ptp(sets))


def _print_rounding(stamps: Floats) -> Floats:
    """Half a unit of the last digit, under a fixed count of decimals or of significant digits."""
    sizes = np.abs(stamps)
    decades = np.floor(np.log10(sizes, where=sizes > 0, out=np.full_like(sizes, -300.0)))
    # In runs, since every 29th stamp at 145 Hz is a round number.
    sample = np.concatenate([run[:50] for run in np.array_split(sizes, 10)])
    printed = [f"{size:.14e}".partition("e") for size in sample if size]
    digits = [len(mantissa.rstrip("0")) - 1 for mantissa, _, _ in printed] or [1]
    places = [int(text[2]) - count + 1 for text, count in zip(printed, digits, strict=False)]
    last: Floats = np.maximum(decades - max(digits) + 1, min(places, default=0))
    return 10**last / 2


def _step_through(stamps: Floats, starts: Ints, frames: Ints, slack: Floats) -> float | None:
    """A step that puts every frame within rounding of its stamp, if there is one."""
    elapsed = stamps - at_start(stamps, starts)
    slack = (slack + at_start(slack, starts)) * (1 + 1e-6) + 4 * np.spacing(np.abs(stamps))
    later = frames > 0
    low = float(((elapsed - slack)[later] / frames[later]).max())
    high = float(((elapsed + slack)[later] / frames[later]).min())
    fits = 0 < low <= high and (elapsed <= slack)[~later].all()
    return _plainest(low, high) if fits else None


def _plainest(low: float, high: float) -> float:
    """The number with fewest digits in a range: people set 0.01, not 0.009999999."""
    candidates = (float(f"{(low + high) / 2:.{digits}e}") for digits in range(17))
    return next((number for number in candidates if low <= number <= high), low)
