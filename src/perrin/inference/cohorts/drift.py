"""Taking out the motion that all the tracks of a movie share.

The drift over a frame is the weighted mean of the steps made in it. Each step is part of that mean,
so what is left of it is too small, by the factor 1 - 1/N in variance for N equal tracks; it is
scaled back up. Slow tracks weigh more, or the fast ones' jitter would be added to them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.data.convert import as_tracks
from perrin.data.tracks import Tracks, counted
from perrin.errors import InputError
from perrin.inference.cohorts.census import groups_of

_REWEIGHTINGS = 8


def remove_drift(data: Any, *, movie: str | Sequence[str] | None = None, **reading: Any) -> Tracks:
    """The tracks without their common drift, and with their own steps' variance unchanged.

    `movie` names the labels that tell movies apart: by default the file and all that were read
    with `by`. The other keywords are `dt`, `t` and `errors`, or those of `perrin.read`.
    """
    tracks = as_tracks(data, **reading)
    labels = [movie] if isinstance(movie, str) else tracks.labels if movie is None else movie
    owners = np.repeat(np.arange(tracks.n_tracks), np.diff(tracks.starts))
    movies, frames = _frames(tracks, groups_of(tracks, list(labels))[1], owners)

    # Every axis is laid end to end with the others, with frames of its own.
    axis, reading_index = np.nonzero(~np.isnan(tracks.positions))
    x, owner = tracks.positions[axis, reading_index], owners[reading_index]
    frame = frames[reading_index] + axis * len(movies)
    movies = (movies + (movies[-1] + 1) * np.arange(tracks.dims)[:, None]).ravel()
    is_first = np.append(True, (np.diff(owner) != 0) | (np.diff(axis) != 0))
    ends = np.flatnonzero(~is_first)
    steps, owner, begin, end = x[ends] - x[ends - 1], owner[ends], frame[ends - 1], frame[ends]

    is_single = end == begin + 1
    company = np.bincount(begin[is_single], minlength=len(movies))
    is_seen = company > 1
    is_shared = is_single & is_seen[begin]
    if not is_shared.any():
        raise InputError(
            "No two tracks of a movie make a step at the same time, so drift cannot be told from "
            "motion; fit the model 'drift' instead, or check the time and track columns."
        )
    shared, shared_frame = steps[is_shared], begin[is_shared]
    variances = _variances(shared, owner[is_shared], shared_frame, tracks.n_tracks)
    weights = 1 / variances[owner[is_shared]]
    totals = np.bincount(shared_frame, weights, len(movies))
    doubts = np.divide(1, totals, out=np.zeros_like(totals), where=is_seen)
    drifts = np.bincount(shared_frame, weights * shared, len(movies)) * doubts
    # Where no two tracks are seen, the drift is known only by its mean and its scatter elsewhere.
    usual = np.bincount(movies, drifts) / np.bincount(movies, is_seen).clip(1)
    unit = np.sum(weights * (shared - drifts[shared_frame]) ** 2) / (company[is_seen] - 1).sum()
    excess = np.mean(((drifts - usual[movies]) ** 2 - unit * doubts)[is_seen])
    drifts = np.where(is_seen, drifts, usual[movies])
    doubts[~is_seen] = max(0.0, excess / unit) if unit else 0.0

    path, doubt = (np.append(0, np.cumsum(each)) for each in (drifts, doubts))
    own = variances[owner] * np.maximum(1, end - begin)
    # A step across a gap is no part of the mean, whose error therefore adds to it.
    left = own + np.where(is_shared, -doubts[begin], doubt[end] - doubt[begin])
    changes = np.zeros(len(x))
    changes[ends] = (steps - (path[end] - path[begin])) * np.sqrt(own / left) - steps
    changes = np.cumsum(changes)
    positions = tracks.positions.copy()
    positions[axis, reading_index] += changes - changes[is_first][np.cumsum(is_first) - 1]

    typical = np.median(company[shared_frame])
    note = f"Removed the drift that about {typical:.0f} tracks share a frame."
    if alone := int((is_single & ~is_shared).sum()) // tracks.dims:
        note += f" For {counted(alone, 'step')} made alone, it is allowed for only on average."
    return replace(tracks, positions=positions, notes=(*tracks.notes, note))


def _frames(tracks: Tracks, movies: Ints, owners: Ints) -> tuple[Ints, Ints]:
    """Each frame's movie, and each reading's frame, numbered through all movies in turn."""
    times = tracks.times
    if tracks.step:
        origins = np.full(movies.max() + 1, np.inf)
        np.minimum.at(origins, movies, times[tracks.starts[:-1]])
        times = np.rint((times - origins[movies[owners]]) / tracks.step)
    instants, ticks = np.unique(times, return_inverse=True)
    keys, frames = np.unique(movies[owners] * len(instants) + ticks, return_inverse=True)
    return keys // len(instants), frames


def _variances(steps: Floats, owners: Ints, frames: Ints, n_tracks: int) -> Floats:
    """Each track's step variance, drawn towards the others' as far as chance explains the rest."""
    from scipy.special import digamma, polygamma

    variances, counts = np.ones(n_tracks), np.bincount(owners, minlength=n_tracks)
    for _ in range(_REWEIGHTINGS):
        weights = 1 / variances[owners]
        totals = np.bincount(frames, weights)[frames]
        left = steps - np.bincount(frames, weights * steps)[frames] / totals
        squares = np.bincount(owners, left**2 / (1 - weights / totals), n_tracks)
        if not (seen := squares > 0).any():
            break
        half = counts[seen] / 2
        logs, chance = np.log(squares[seen] / 2) - digamma(half), polygamma(1, half)
        centre = np.average(logs, weights=1 / chance)
        real = max(0.0, np.average((logs - centre) ** 2 - chance, weights=1 / chance))
        variances[:] = 1.0
        variances[seen] = np.exp((logs - centre) * real / (real + chance))
        # Tracks that are copies of each other would otherwise take all the weight, to the last bit.
        variances = variances.clip(1e-6 * variances.max())
    return variances
