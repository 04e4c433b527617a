"""What is known of each track before any fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.data.tracks import Tracks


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


def labelled(tracks: Tracks, columns: Mapping[str, Any]) -> dict[str, Any]:
    """The columns after the tracks' names and labels, which give way where a heading is taken."""
    table: dict[str, Any] = {}
    for name, values in [("track", tracks.names), *tracks.labels.items()]:
        while name in columns or name in table:
            name += "_label"
        table[name] = values
    return {**table, **columns}
