"""Bands from the scatter between parts of the data that are all but independent."""

from collections.abc import Callable

import numpy as np

from perrin.arguments import upper_share
from perrin.arrays import Floats, Ints

ENOUGH_TRACKS = 8
"""From this many on, whole tracks are the independent units."""
STRETCHES = 20
"""Fewer tracks are cut into about this many stretches of time."""

_MOST_GROUPS = 256


def cut_into_pieces(values: Floats, starts: Ints) -> Ints:
    """A row a piece of track: its start, its stop, its track's stop and its group."""
    lengths = np.diff(starts)
    shares = STRETCHES if len(lengths) < ENOUGH_TRACKS else ENOUGH_TRACKS / 2
    parts = np.ceil(lengths * shares / starts[-1]).clip(max=lengths).astype(np.int64)
    track = np.repeat(np.arange(len(lengths)), parts)
    part = np.arange(len(track)) - (np.cumsum(parts) - parts)[track]
    firsts = starts[track] + lengths[track] * part // parts[track]
    groups = np.arange(len(track))
    if len(track) > _MOST_GROUPS:
        # A fixed shuffle of the pieces' ranks, so that names and order of tracks play no part.
        ranks = np.argsort(piece_means(values, firsts))
        groups[ranks] = np.random.default_rng(0).permutation(len(track)) % _MOST_GROUPS
    return np.column_stack([firsts, np.append(firsts[1:], starts[-1]), starts[track + 1], groups])


def piece_means(values: Floats, firsts: Ints) -> Floats:
    """Along the last axis, from each of `firsts` to the next. NaN is left out."""
    counts = np.diff(firsts, append=values.shape[-1])
    if (missing := np.isnan(values)).any():
        counts = counts - np.add.reduceat(missing, firsts, axis=-1, dtype=np.int64)
        values = np.where(missing, 0, values)
    return np.asarray(np.add.reduceat(values, firsts, axis=-1) / counts.clip(min=1))


def jackknife(
    statistic: Callable[[Floats], Floats], sums: Floats, counts: Floats, level: float
) -> tuple[Floats, Floats, Floats]:
    """A statistic of all groups' sums, its band's half-width, and the effective number of groups.

    Groups run along the first axis of `sums` and `counts`, which `statistic` must keep.
    """
    from scipy.special import stdtrit

    total = sums.sum(axis=0, keepdims=True)
    with np.errstate(all="ignore"):
        value = statistic(total)[0]
        groups = counts.sum(axis=0) ** 2 / (counts**2).sum(axis=0)
        variance = (1 - 1 / groups) * ((statistic(total - sums) - value) ** 2).sum(axis=0)
    dof = np.maximum(groups - 1, 1)
    return value, stdtrit(dof, upper_share(level)) * np.sqrt(variance), groups
