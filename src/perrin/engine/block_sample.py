"""Short blocks drawn from all over a long record, each of which stands for many like it.

A block begins either with a track or, after a warm-up, within one. The two kinds are drawn apart,
since a few starts may hold all that is known of the first velocities.

No block can tell a long track's own center. An outline of one reading a block does, and the blocks
then add the readings between, for which it is enough to put the center at the track's mean.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from perrin.arrays import Bools, Floats, Ints, read_only
from perrin.data.grid import at_start, rows_within
from perrin.engine.likelihood import WARM, Likelihood, Scores
from perrin.engine.schedule import Readings
from perrin.engine.system import system_of

_MOST_BLOCKS, _FEWEST_BLOCKS, _READINGS = 192, 96, 1 << 15
_SHORTEST_OUTLINE, _WIDEST_OUTLINE = 16, 256
_FIRST_READINGS = 8


class Stratum(NamedTuple):
    blocks: Likelihood
    """A set a block."""
    worth: Floats
    """For how many blocks each one stands."""
    centers: dict[int, Floats] | None = None
    """By slot, (blocks, series)."""
    counted: Likelihood | None = None
    """The part of each block that an outline has scored already."""

    def score(self, slots: Floats, gram: bool) -> Scores:
        """As `Likelihood.score`, with an axis of blocks after the first."""
        shape = len(slots), len(self.worth)
        each = slots[:, None, :, :, : self.blocks.system.n_values].repeat(shape[1], axis=1)
        for slot, centers in (self.centers or {}).items():
            each[..., slot, :] = centers[:, None, :, None]
        asked = each.reshape(-1, *each.shape[2:]), np.tile(np.arange(shape[1]), shape[0])
        scores = self.blocks.score(*asked, gram=gram)
        if self.counted:
            scores = Scores._make(map(np.subtract, scores, self.counted.score(*asked, gram=gram)))
        return Scores._make(part.reshape(*shape, *part.shape[1:]) for part in scores)


def sample_blocks(whole: Likelihood, size: int) -> list[Stratum]:
    """Blocks of about `size` readings, with as many of warm-up."""
    system, starts = whole.system, whole.readings.starts
    lengths = np.diff(starts)
    if system.per_track:
        outlined = int(lengths.max()) * min(len(lengths), _FEWEST_BLOCKS)
        while size < _WIDEST_OUTLINE and outlined > size * _READINGS:
            size *= 2
    is_long = lengths > (_SHORTEST_OUTLINE if system.per_track else 2) * size
    is_long &= system.is_exact or not system.per_track
    is_outlined = bool(system.per_track and is_long.any())
    marks = _marks(whole, size, is_long, by_time=is_outlined)
    places = rows_within(np.searchsorted(marks, np.append(starts[:-1][is_long], starts[-1])))
    is_inner = (places > 1) & ~np.isin(marks + 1, starts)
    inner = marks[is_inner] + 1
    # Short tracks share a block.
    firsts = starts[:-1][is_long | (np.diff(starts[:-1] // size, prepend=-1) > 0)]
    edges = np.sort(np.concatenate([firsts, inner, starts[-1:]]))

    def drawn(warm: Ints, begin: Ints) -> list[Stratum]:
        spans = np.array([warm, begin, edges[np.searchsorted(edges, begin) + 1]])
        return [_drawn(whole, spans, is_outlined)] if len(begin) else []

    bodies = drawn(np.roll(marks, 1)[is_inner], inner)
    if not is_outlined:
        return drawn(firsts, firsts) + bodies
    heads, others = marks[places == 0], np.setdiff1d(firsts, marks)
    return drawn(others, others) + _outlined(whole, drawn(heads, heads) + bodies, marks, size)


def _marks(whole: Likelihood, size: int, is_long: Bools, by_time: bool) -> Ints:
    """Every `size`th reading of the long tracks; or frame, so that an outline has a grid too."""
    times, starts, frame = whole.readings.times, whole.readings.starts, whole.pace.frame
    if by_time and times.size and frame:
        frames = np.rint((times - at_start(times, starts)) / frame).astype(np.int64)
        return np.flatnonzero((frames % size == 0) & is_long.repeat(np.diff(starts)))
    counts = (np.diff(starts)[is_long] - 1) // size + 1
    return starts[:-1][is_long].repeat(counts) + size * rows_within(np.append(0, counts.cumsum()))


def _drawn(whole: Likelihood, spans: Ints, is_outlined: bool) -> Stratum:
    """One at random from each run of blocks, so that no rhythm in the record is met in step."""
    count = spans.shape[1]
    # With an outline there are more strata to share the work.
    most = _FEWEST_BLOCKS if is_outlined else _MOST_BLOCKS
    wanted = np.clip(_READINGS // np.mean(spans[2] - spans[0]), _FEWEST_BLOCKS, most)
    cuts = np.linspace(0, count, min(int(wanted), count) + 1).astype(np.int64)
    chosen = np.random.default_rng(0).integers(cuts[:-1], cuts[1:])
    return Stratum(whole.on_spans(*spans[:, chosen]), np.diff(cuts) * 1.0)


def _outlined(whole: Likelihood, strata: list[Stratum], marks: Ints, size: int) -> list[Stratum]:
    system, (positions, errors, times, starts) = whole.system, whole.readings
    # The first few readings tell where a track began, and so where its center was drawn.
    kept = np.union1d(marks, np.intersect1d(marks, starts)[:, None] + np.arange(_FIRST_READINGS))
    edges = np.unique(np.searchsorted(kept, starts))
    frames = kept - kept[edges[:-1]].repeat(np.diff(edges))
    thinned = (
        positions[:, kept],
        errors[:, kept] if errors.size else errors,
        times[kept] if times.size else frames * whole.pace.frame,
    )
    pace = whole.pace._replace(frame=whole.pace.frame * size, ticks=float(size))
    outline = replace(whole, readings=Readings._make(map(read_only, [*thinned, edges])), pace=pace)
    shared = system_of(system.model)

    def between(stratum: Stratum) -> Stratum:
        spans = stratum.blocks.pieces[:, 0, WARM:].T
        tracks, owners = np.unique(np.searchsorted(starts, spans[1], "right"), return_inverse=True)
        means = np.array([np.nanmean(positions[:, starts[k - 1] : starts[k]], 1) for k in tracks])
        centers = {
            system.slots.index(name): means[owners, anchor[0] :: system.axes] * anchor[1]
            for name in system.per_track
            if (anchor := system.anchor(name))
        }
        counted = replace(outline, system=shared).on_spans(*np.searchsorted(kept, spans))
        return Stratum(replace(stratum.blocks, system=shared), stratum.worth, centers, counted)

    return [
        *map(between, strata),
        _drawn(outline, np.array([edges[:-1], edges[:-1], edges[1:]]), is_outlined=True),
    ]
