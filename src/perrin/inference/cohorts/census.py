"""What is known of each track before any fit."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from perrin.arrays import Bools, Floats, Ints
from perrin.data.set_aside import SetAside
from perrin.data.tracks import Tracks
from perrin.errors import InputError


def step_totals(tracks: Tracks) -> tuple[Ints, Floats]:
    """Each track's number of steps, counted on every axis, and the sum of their squares."""
    firsts = tracks.starts[:-1]
    counts, squares = np.zeros(len(firsts), dtype=np.int64), np.zeros(len(firsts))
    for axis in tracks.positions:
        is_present = ~np.isnan(axis)
        lengths = np.add.reduceat(is_present, firsts, dtype=np.int64)
        begins, seen = (np.cumsum(lengths) - lengths)[lengths > 0], axis[is_present]
        steps = np.diff(seen, prepend=0.0)
        steps[begins] = 0.0
        counts += np.maximum(lengths - 1, 0)
        squares[lengths > 0] += np.add.reduceat(steps * steps, begins)
    return counts, squares


def are_frozen(tracks: Tracks) -> Bools:
    """Tracks that stand still for longer than rounding explains, as a hot pixel does."""
    steps, squares = step_totals(tracks)
    if not (is_constant := (squares == 0) & (steps > 0)).any() or not squares.any():
        return np.zeros(tracks.n_tracks, bool)
    others = tracks.select(squares > 0).positions
    chance = np.mean(np.diff(others) == 0)
    return np.asarray(is_constant & (chance**steps * tracks.n_tracks < 1))


def labelled(tracks: Tracks | SetAside, columns: Mapping[str, Any]) -> dict[str, Any]:
    """The columns after the tracks' names and labels, which give way where a heading is taken."""
    table: dict[str, Any] = {}
    for name, values in [("track", tracks.names), *tracks.labels.items()]:
        while name in columns or name in table:
            name += "_label"
        table[name] = values
    return {**table, **columns}


def groups_of(tracks: Tracks, labels: Sequence[str]) -> tuple[list[tuple[Any, ...]], Ints]:
    """The combinations of these labels that occur, in sorted order, and each track's."""
    for name in labels:
        if name not in tracks.labels:
            raise InputError(
                f"The tracks have no label {name!r}; read them with by={name!r}"
                + (f", or use one of {', '.join(tracks.labels)}." if tracks.labels else ".")
            )
    groups = np.zeros(tracks.n_tracks, dtype=np.int64)
    for name in labels:
        values, codes = np.unique(tracks.labels[name], return_inverse=True)
        groups = groups * len(values) + codes
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    columns = [tracks.labels[name][firsts].tolist() for name in labels]
    return [tuple(column[i] for column in columns) for i in range(len(firsts))], groups
