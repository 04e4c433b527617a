"""Checks that turn what a caller passes into plain numbers."""

from dataclasses import replace
from typing import Any

import numpy as np

from perrin.arrays import Bools, Floats
from perrin.data.convert import as_tracks, numbers
from perrin.data.tracks import Tracks, counted
from perrin.errors import InputError


def columns_of(x: Any, fewest: int) -> Floats:
    """(n,) or (n, columns) readings, with NaN where one is missing. Times play no part."""
    flat = isinstance(x, list | tuple | range) and not (x and np.ndim(x[0]))
    if flat or (hasattr(x, "shape") and len(x.shape) < 3):
        values = np.atleast_1d(numbers(x, "readings"))
    else:
        positions = as_tracks(x).positions
        values = positions[0] if len(positions) == 1 else positions.T
    if 0 in values.shape[1:]:
        raise InputError(f"The readings have shape {values.shape}; give at least one column.")
    if np.isinf(values).any():
        row = np.argwhere(np.isinf(values))[0, 0]
        raise InputError(f"The reading in row {row} is infinite; correct it, or make it NaN.")
    if (count := int(np.min((~np.isnan(values)).sum(axis=0)))) < fewest:
        left = " that are not NaN" if count < len(values) else ""
        raise InputError(f"Too few readings{left}: {count}; give at least {fewest}.")
    return values


def points_of(x: Any, fewest: int = 1) -> Floats:
    """(n, columns) finite points. One-dimensional input is one column."""
    points = numbers(x, "points")
    if points.ndim not in (1, 2) or 0 in points.shape[1:]:
        raise InputError(f"The points have shape {points.shape}; pass (n,) or (n, columns).")
    points = points if points.ndim == 2 else points[:, None]
    if not np.isfinite(points).all():
        row, column = np.argwhere(~np.isfinite(points))[0]
        fault = "NaN (missing)" if np.isnan(points[row, column]) else "infinite"
        raise InputError(f"Row {row} of {column_name(x, column)} is {fault}; leave such rows out.")
    if len(points) < fewest:
        raise InputError(f"Too few points: {counted(len(points), 'row')}; give at least {fewest}.")
    return points


def column_name(x: Any, index: int) -> str:
    return f"column {getattr(x, 'columns', range(index + 1))[index]}"


def check_varies(columns: Any, x: Any = None) -> None:
    for index, column in enumerate(columns):
        if column[0] == column[-1] and (column == column[0]).all():
            raise InputError(
                f"All of {column_name(x, index)} is constant, so it has no spread; leave it out."
            )


def has_label(labels: Any) -> Bools:
    """False where a label is None, NaN or an empty cell."""
    import pandas as pd

    return np.asarray(pd.notna(labels) & (labels.astype(str) != ""))


def one_axis(tracks: Tracks, axis: str | None) -> Tracks:
    if axis is None and tracks.dims == 1:
        return tracks
    if axis not in tracks.axes:
        raise InputError(f"The data have axes {', '.join(tracks.axes)}; name one with axis=.")
    row = tracks.axes.index(axis)
    return replace(tracks, positions=tracks.positions[row : row + 1], axes=(axis,), errors=None)
