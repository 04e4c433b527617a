"""A few made-up stretches of readings with the same mean and scatter as very many real ones.

To an exact filter on even steps, a stretch's log-likelihood is a quadratic in its readings. So are
the terms of its gradient and information. Their sums over the few are thus those over the many.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from perrin.arrays import Floats, Ints
from perrin.threads import in_threads

_BATCH = 1 << 16
_LEAST_PIVOT = 1e-3
"""Of a correlation matrix. Below it, the rounding of the sums would show in a likelihood."""
_MOST_DIGITS = 1e6
"""The ratio of a made-up reading to what is new in it, beyond which its own rounding would."""


class Stretches(NamedTuple):
    readings: Floats
    """(dims, count, length)"""
    worth: float
    """For how many real ones each stands."""
    stamps: Floats | None = None
    """(length,), where the readings are not simply a frame apart."""

    def times(self, frame: float) -> Floats:
        _, count, length = self.readings.shape
        return np.tile(np.arange(length) * frame if self.stamps is None else self.stamps, count)


class Moments(NamedTuple):
    """Of each stretch's first reading and then its steps, which keep their digits as it wanders."""

    owners: Ints
    counts: Floats
    means: Floats
    """(dims, owners, length)"""
    scatter: Floats
    """(series, width, width): the sum of products, about each owner's own mean."""

    @classmethod
    def of(cls, positions: Floats, firsts: Ints, length: int, owners: Ints, axes: int) -> Moments:
        """Of the stretches that begin at `firsts`. An owner's come one after another.

        One filter reads so many `axes` together, which make a series.
        """
        every = sliding_window_view(positions, length, axis=1)

        def part(batch: slice) -> Moments:
            rows = every[:, firsts[batch]]
            rows[..., 1:] = np.diff(rows)
            return _pooled(rows, np.ones(rows.shape[1]), owners[batch], axes)

        def share(first: int) -> tuple[list[tuple[Ints, Floats, Floats]], Floats]:
            # Added up here, so that the batches' matrices are never all held at once.
            kept, total = [], np.zeros(1)
            for begin in range(first, min(first + 16 * count, len(firsts)), count):
                found = part(slice(begin, begin + count))
                kept.append(found[:3])
                total = total + found.scatter
            return kept, total

        count = max(_BATCH // length, 2 * length)
        shares = in_threads(share, range(0, len(firsts), 16 * count))
        known, counts, means = zip(*(each for kept, _ in shares for each in kept), strict=True)
        between = _pooled(np.hstack(means), np.hstack(counts), np.hstack(known), axes)
        return between._replace(scatter=between.scatter + sum(total for _, total in shares))

    def deviations(self, mean: Floats | float = 0.0) -> Stretches | None:
        """Stretches that have this scatter about `mean`. None where rounding would spoil them."""
        series, width, _ = self.scatter.shape
        variances = self.scatter / self.counts.sum()
        try:
            root = np.linalg.cholesky(variances)
        except np.linalg.LinAlgError:
            return None
        # Cosines are orthogonal to each other and to a constant, and mix all directions evenly.
        angles = (np.arange(width + 1) + 0.5) * np.pi / (width + 1)
        waves = np.cos(np.outer(angles, np.arange(1, width + 1)))
        rows = (2**0.5 * waves @ root.mT).reshape(series, width + 1, -1, self.means.shape[2])
        stretches = (np.concatenate(rows.swapaxes(1, 2)) + mean).cumsum(axis=2)
        pivots = root.diagonal(axis1=1, axis2=2)
        sizes = abs(stretches).max(axis=1).reshape(pivots.shape)
        is_sound = pivots**2 > _LEAST_PIVOT**2 * variances.diagonal(axis1=1, axis2=2)
        is_sound &= pivots * _MOST_DIGITS > sizes
        return Stretches(stretches, self.counts.sum() / (width + 1)) if is_sound.all() else None


def condensed(positions: Floats, firsts: Ints, length: int, axes: int) -> Stretches | None:
    """Stretches that each stand for an equal share of those that begin at `firsts`."""
    moments = Moments.of(positions, firsts, length, 0 * firsts, axes)
    return moments.deviations(moments.means)


def alike(lengths: Ints) -> list[tuple[int, Ints]]:
    """Each length, with the indices at which it stands."""
    order = np.argsort(lengths, kind="stable")
    distinct, firsts = np.unique(lengths[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(order, firsts)[1:], strict=True))


def _pooled(rows: Floats, weights: Floats, owners: Ints, axes: int) -> Moments:
    dims, count, length = rows.shape
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    totals = np.add.reduceat(weights, firsts)
    means = np.add.reduceat(rows * weights[:, None], firsts, axis=1) / totals[:, None]
    rows -= means.repeat(np.diff(firsts, append=count), axis=1)
    rows *= np.sqrt(weights)[:, None]
    rows = rows.reshape(-1, axes, count, length).swapaxes(1, 2).reshape(dims // axes, count, -1)
    return Moments(owners[firsts], totals, means, rows.mT @ rows)
