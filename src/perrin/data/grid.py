"""Recognising times that lie on a grid, through the rounding of their type or their print."""

import math
from typing import NamedTuple

import numpy as np

from perrin.arrays import Floats, Ints

# Any times at all lie on a fine enough grid; a real one has readings on a fair share of its frames.
_SPARSEST = 32
# Fewer gaps than this can fit a coarser grid by chance.
_EVIDENCE = 16


class Grid(NamedTuple):
    step: float
    frames: Ints
    """Each reading's number of steps since the start of its track."""
    rounded: bool = False
    """Whether the stamps miss the grid by the digits that they were printed with."""


def find_grid(stamps: Floats, starts: Ints, *, in_order: bool, trust_rows: bool) -> Grid | None:
    """The grid of stamps that are sorted within each track.

    Stamps that rounding has made equal are told apart by their row, which means something only if
    the rows came `in_order`. With `trust_rows` that is done on less evidence.
    """
    gaps = gaps_within(stamps, starts)
    exact = _exact_grid(gaps, starts, 4 * float(np.spacing(max(stamps.max(), -stamps.min()))))
    repeats = int(np.count_nonzero(gaps == 0)) - (len(starts) - 1)
    if (exact and not repeats and _has_single_steps(exact.frames)) or not gaps.any():
        return exact
    single = np.abs(stamps).max() < np.finfo(np.float32).max and np.array_equal(
        stamps.astype(np.float32), stamps
    )
    if len(stamps) - len(starts) < _EVIDENCE and (exact or not single):
        return exact
    slack = _print_rounding(stamps)
    if single:
        slack = np.maximum(slack, np.spacing(np.abs(stamps).astype(np.float32)))
    resolved = (gaps > 7 * slack).sum() >= min(_EVIDENCE, len(stamps) - len(starts))
    candidates = [rows_within(starts)] if in_order or not repeats else []
    if resolved:
        candidates.append(frames_within(_count_steps(gaps, gaps[gaps > 7 * slack].min()), starts))
    elif not (repeats and (trust_rows or _crowded(gaps, repeats))):
        return exact
    for frames in candidates:
        if step := _step_through(stamps, starts, frames, slack):
            return Grid(step, frames, rounded=bool(repeats) or not single)
    return exact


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


def since_start(numbers: Ints, starts: Ints) -> Ints:
    numbers -= at_start(numbers, starts)
    return numbers


def at_start(values: Floats | Ints, starts: Ints) -> Ints:
    """For each reading, the value at the start of its track; one track needs no copy."""
    firsts = values[starts[:-1]]
    return firsts if len(firsts) == 1 else np.repeat(firsts, np.diff(starts))  # type: ignore[return-value]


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


def _has_single_steps(frames: Ints) -> bool:
    return bool((np.diff(frames[:100_000]) == 1).any())


def _crowded(gaps: Floats, repeats: int) -> bool:
    """Whether stamps repeat as a coarse clock makes them: often, and not in equal sets."""
    sets = np.diff(np.flatnonzero(gaps), prepend=0, append=len(gaps))
    return repeats > max(_EVIDENCE, len(gaps) / 4) and bool(np.ptp(sets))


def _print_rounding(stamps: Floats) -> Floats:
    """Half a unit of the last digit, under a fixed count of decimals or of significant digits."""
    sizes = np.abs(stamps)
    decades = np.floor(np.log10(sizes, where=sizes > 0, out=np.full_like(sizes, -300.0)))
    every = max(1, len(stamps) // 1000) | 1
    printed = [f"{size:.14e}".partition("e") for size in sizes[::every] if size]
    digits = [len(mantissa.rstrip("0")) - 1 for mantissa, _, _ in printed] or [1]
    places = [int(text[2]) - count + 1 for text, count in zip(printed, digits, strict=False)]
    return 0.5 * 10.0 ** np.maximum(decades - max(digits) + 1, min(places, default=0))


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
    return next(number for number in candidates if low <= number <= high)
