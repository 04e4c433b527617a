"""Cutting a long record into short blocks, and drawing a sample of them.

A block begins either with a track or, after a warm-up, within one. The two kinds are drawn apart,
since a few starts may hold all that is known of the first velocities.

No block can tell a long track's own center. An outline of one reading a block does, and the blocks
then add the readings between, for which it is enough to put the center at the track's mean.
"""

from dataclasses import replace

import numpy as np

from perrin.arrays import Bools, Ints, read_only
from perrin.data.grid import at_start, frames_since_start, gaps_within, rows_within
from perrin.engine.likelihood import WARM, Likelihood
from perrin.engine.schedule import Readings
from perrin.engine.stratum import FEWEST_BLOCKS, MOST_BLOCKS, READINGS, Stratum
from perrin.engine.system import system_of

_FEWEST_MARKS, _WIDEST_OUTLINE = 16, 256
_FIRST_READINGS = 8
"""They tell where a track began, and so where its center was drawn: an outline keeps them all."""


def sample_blocks(whole: Likelihood, size: int) -> list[Stratum]:
    """Blocks of about `size` readings, a power of two, with as many of warm-up."""
    system, starts = whole.system, whole.readings.starts
    lengths, warm_up = np.diff(starts), size
    is_cut = lengths > 2 * size
    if system.per_track:
        drawn_readings = lengths.max() * min(len(lengths), FEWEST_BLOCKS)
        while size < _WIDEST_OUTLINE and drawn_readings > size * READINGS:
            size *= 2
        # Only an exact filter takes an outline's long steps cheaply.
        is_cut = (lengths > _FEWEST_MARKS * size) & (system.is_exact and not system.n_kicks)
        # A track's mean stands in for its center, but for no constant of its velocity.
        is_cut &= all(a[0] < system.axes for a in map(system.anchor, system.per_track) if a)
    is_outlined = bool(system.per_track and is_cut.any())

    marks = _marks(whole, size, is_cut, by_time=is_outlined)
    places = rows_within(np.searchsorted(marks, np.append(starts[:-1][is_cut], starts[-1])))
    is_inner = (places > 1) & ~np.isin(marks + 1, starts)
    inner = marks[is_inner] + 1
    # Short tracks share a block.
    firsts = starts[:-1][is_cut | (np.diff(starts[:-1] // size, prepend=-1) > 0)]
    edges = np.sort(np.concatenate([firsts, inner, starts[-1:]]))
    hurried = edges[np.searchsorted(edges, _shortest_steps(whole), "right") - 1]

    def drawn(warm: Ints, begin: Ints) -> list[Stratum]:
        spans = np.array([warm, begin, edges[np.searchsorted(edges, begin) + 1]])
        most = FEWEST_BLOCKS if is_outlined else MOST_BLOCKS
        kinds = np.isin(begin, hurried), np.isin(begin, hurried, invert=True)
        return [Stratum.drawn(whole, spans[:, kind], most) for kind in kinds if kind.any()]

    bodies = drawn(np.roll(marks, 1)[is_inner], inner)
    if not is_outlined:
        return drawn(firsts, firsts) + bodies
    heads, uncut = marks[places == 0], np.setdiff1d(firsts, marks)
    kept = np.union1d(marks, heads[:, None] + np.arange(_FIRST_READINGS))
    outline = _outline(whole, kept, size)
    tracks = outline.readings.starts
    return [
        *drawn(uncut, uncut),
        *(_between(each, outline, kept, warm_up) for each in drawn(heads, heads) + bodies),
        Stratum.drawn(outline, np.array([tracks[:-1], tracks[:-1], tracks[1:]]), FEWEST_BLOCKS),
    ]


def _shortest_steps(whole: Likelihood) -> Ints:
    """At uneven times these few say the most about the measurement error, so all are drawn."""
    if whole.pace.frame:
        return np.empty(0, np.int64)
    gaps = gaps_within(whole.readings.times, whole.readings.starts)
    gaps[whole.readings.starts[:-1]] = np.inf
    # The shortest of the first few rule out nearly all the rest, with no need to rank them.
    short = np.flatnonzero(gaps <= np.partition(gaps[:READINGS], FEWEST_BLOCKS)[FEWEST_BLOCKS])
    return short[np.argpartition(gaps[short], FEWEST_BLOCKS)[:FEWEST_BLOCKS]]


def _marks(whole: Likelihood, size: int, is_cut: Bools, by_time: bool) -> Ints:
    """Every `size`th reading of the cut tracks; or frame, so that an outline has a grid too."""
    times, starts, frame = whole.readings.times, whole.readings.starts, whole.pace.frame
    if by_time and times.size and frame:
        frames = frames_since_start(times, starts, frame)
        return np.flatnonzero((frames % size == 0) & is_cut.repeat(np.diff(starts)))
    counts = (np.diff(starts)[is_cut] - 1) // size + 1
    return starts[:-1][is_cut].repeat(counts) + size * rows_within(np.append(0, counts.cumsum()))


def _outline(whole: Likelihood, kept: Ints, size: int) -> Likelihood:
    positions, errors, times, starts = whole.readings
    starts = np.unique(np.searchsorted(kept, starts))
    thinned = (
        positions[:, kept],
        errors[:, kept] if errors.size else errors,
        times[kept] if times.size else (kept - at_start(kept, starts)) * whole.pace.frame,
        starts,
    )
    pace = whole.pace._replace(frame=whole.pace.frame * size, ticks=float(size))
    return replace(whole, readings=Readings._make(map(read_only, thinned)), pace=pace)


def _between(stratum: Stratum, outline: Likelihood, kept: Ints, warm_up: int) -> Stratum:
    """What the blocks add to the outline, with each track's center taken as known."""
    system, (positions, _, _, starts) = outline.system, stratum.blocks.readings
    spans = stratum.blocks.pieces[:, 0, WARM:].T
    tracks, owners = np.unique(np.searchsorted(starts, spans[1], "right"), return_inverse=True)
    means = np.array([np.nanmean(positions[:, starts[k - 1] : starts[k]], axis=1) for k in tracks])
    centers = {
        system.slots.index(name): means[owners, None, anchor[0] :: system.axes, None] * anchor[1]
        for name in system.per_track
        if (anchor := system.anchor(name))
    }
    shared = system_of(system.model)
    counted = replace(outline, system=shared).on_spans(*np.searchsorted(kept, spans))
    # The blocks may have been lengthened to thin the outline, which their warm-up need not be.
    spans = np.maximum(spans, spans[1] - warm_up)
    blocks = replace(stratum.blocks, system=shared).on_spans(*spans)
    return Stratum(blocks, stratum.worth, centers, counted)
