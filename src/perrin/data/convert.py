"""Whatever a caller passes as data, as Tracks."""

import os
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.data.assemble import AXES, Readings, assemble
from perrin.data.tracks import Tracks
from perrin.data.units import time_step, unit_of
from perrin.errors import InputError

# Small enough to stay in cache between being copied and being checked.
_BLOCK = 1 << 15


def as_tracks(
    data: Any, *, dt: Any = None, t: Any = None, errors: Any = None, **columns: Any
) -> Tracks:
    """Tracks from a path, a data frame, an array, a list of arrays, or other Tracks.

    An array is one track, of shape (n,) or (n, axes), in which NaN or a mask marks a missing
    reading. It is timed by a step `dt` or by times `t`; `errors` gives each reading's standard
    deviation. For a list, `t` is one array for every track or a list of them. Paths and data frames
    take the keywords of `perrin.read` as well.
    """
    aside = columns.pop("set_aside", False)
    if type(data) is np.ndarray and data.ndim == 1 and data.dtype == np.float64:
        simple = t is None and errors is None and not columns and dt is not None
        if simple and len(data) > 2 and data[0] != data[-1]:
            step, unit = time_step(dt)
            if (positions := _finite_copy(data)) is not None:
                starts, names = np.array([0, len(data)]), np.zeros(1, np.int64)
                return Tracks(positions, starts, None, step, names, time_unit=unit)
    if isinstance(data, Tracks):
        if t is not None or errors is not None or columns:
            raise InputError("Tracks already hold their times and columns; pass them alone.")
        return data if dt is None else _with_step(data, dt)
    if dt is not None and t is not None:
        raise InputError("Both dt and t were given; give the step or the times, not both.")
    if _is_table(data):
        from perrin.data.read import read

        if t is None and not _is_array(errors):
            return read(data, dt=dt, errors=errors, set_aside=aside, **columns)
        if isinstance(t, str):
            return read(data, time=t, errors=errors, set_aside=aside, **columns)
        columns_held = getattr(data, "columns", ())
        if isinstance(data, str | os.PathLike) or not {*columns_held} <= {*AXES, 0, 1, 2}:
            raise InputError("A table holds its own times and errors; give them as its columns.")
        each = data if (many := isinstance(data, list | tuple)) else [data]
        if t is None and all(map(_is_timed, each)):
            from perrin.data.frames import with_errors

            given: Any = errors if many and np.iterable(errors) else [errors] * len(each)
            tables, headings = with_errors(each, given)
            return read(tables, dt=dt, errors=headings, set_aside=aside, **columns)
    if columns:
        raise InputError(f"{', '.join(columns)} applies to files and data frames, not to arrays.")
    return _from_arrays(data, dt, t, errors, aside)


def numbers(values: Any, what: str) -> Floats:
    """As float64 with NaN under any mask. The result may be a view of the caller's array."""
    try:
        array = np.asarray(getattr(values, "magnitude", values))
        if array.dtype.kind not in "biufO":
            raise TypeError
        array = array.astype(np.float64, copy=False)
    except TypeError, ValueError, OverflowError:
        raise InputError(
            f"The {what} are not an array of real numbers; pass numbers, with NaN where missing."
        ) from None
    mask = getattr(values, "mask", False)
    return np.where(mask, np.nan, array) if isinstance(mask, np.ndarray) else array


def _finite_copy(data: Floats) -> Floats | None:
    copy = np.empty((1, len(data)))
    for start in range(0, len(data), _BLOCK):
        block = copy[0, start : start + _BLOCK]
        block[:] = data[start : start + _BLOCK]
        if not np.isfinite(block).all():
            return None
    return copy


def _is_table(data: Any) -> bool:
    first = data[0] if isinstance(data, list | tuple) and data else data
    if isinstance(first, str | os.PathLike) or isinstance(data, dict):
        return True
    library = type(first).__module__.partition(".")[0]
    fields = isinstance(data, np.ndarray) and data.dtype.names
    return library in ("pandas", "polars", "xarray") or bool(fields)


def _is_timed(data: Any) -> bool:
    """Whether a series or a frame has times that `read` would find."""
    index: Any = getattr(data, "index", None)
    is_indexed = hasattr(index, "names") and (any(index.names) or index.dtype.kind != "i")
    return is_indexed or bool(getattr(data, "coords", None))


def _is_array(value: Any) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else value
    return not (first is None or isinstance(first, str | bool))


def _is_many(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.ndim == 3 or (data.dtype == object and data.size > 0 and np.ndim(data[0]) > 0)
    return isinstance(data, list | tuple) and len(data) > 0 and np.ndim(data[0]) > 0


def _with_step(tracks: Tracks, dt: Any) -> Tracks:
    step, unit = time_step(dt)
    if tracks.step is None:
        raise InputError("These tracks have uneven times, so they have no step; leave dt out.")
    if step == tracks.step and unit is None:
        return tracks
    stamps = None if tracks.stamps is None else tracks.stamps * (step / tracks.step)
    return replace(tracks, stamps=stamps, step=step, time_unit=unit, epoch=None)


def _from_arrays(data: Any, dt: Any, t: Any, errors: Any, aside: bool) -> Tracks:
    many = _is_many(data)
    tracks = data if many else [data]
    positions, lengths = _joined(tracks, "positions")
    if len(positions) > 3:
        raise InputError(
            f"An array of shape {np.shape(tracks[0])} has {len(positions)} axes, more than 3; "
            "pass shape (n, axes), or a list with an array for each track."
        )
    filled = np.flatnonzero(lengths + aside)
    readings = Readings(positions, np.append(0, np.cumsum(lengths[filled])), filled)
    length_unit = unit_of(tracks[0], None)
    step, time_unit = (None, None) if dt is None else time_step(dt)
    epoch = None
    if t is not None:
        each = t if many and (_is_many(t) or np.ndim(t) == 2) else [t] * len(tracks)
        time_unit = unit_of(each[0], "[time]")
        if _is_dated(each[0]):
            from perrin.data.dates import elapsed, from_arrays, in_days_if_slow

            stamps, time_unit, epoch = elapsed(from_arrays(each))
            sizes = np.fromiter(map(len, each), np.int64)
        else:
            stamps, sizes = _joined(each, "times")
        if not np.array_equal(sizes, lengths) or stamps.size != positions.shape[1]:
            raise InputError(
                f"The {stamps.size:,} times do not match the {positions.shape[1]:,} readings; "
                "give each track one time for each of its readings."
            )
        readings.stamps = stamps.ravel()
    if errors is not None:
        readings.errors = _errors(errors, many, positions.shape, lengths, tracks[0])
    found = assemble(
        readings, step, sets_aside=aside, length_unit=length_unit, time_unit=time_unit, epoch=epoch
    )
    return found if epoch is None else in_days_if_slow(found)


def _is_dated(times: Any) -> bool:
    kind = getattr(getattr(times, "dtype", None), "kind", "O")
    if kind == "O" and np.ndim(times) == 1 and len(times):
        return isinstance(next(iter(times)), date | timedelta | np.datetime64 | np.timedelta64)
    return kind in "mM"


def _errors(errors: Any, many: bool, shape: tuple[int, ...], lengths: Ints, like: Any) -> Floats:
    each: Any = errors if many and np.iterable(errors) else [errors]
    if hasattr(like, "units") and hasattr(each[0], "to"):
        each = [piece.to(like.units) for piece in each]
    if np.ndim(each[0]) == 0 and len(each) == 1:
        return np.full(shape, numbers(each[0], "errors"))
    values, sizes = _joined(each, "errors")
    if not np.array_equal(sizes, lengths) or len(values) not in (1, shape[0]):
        raise InputError("The errors are not shaped like the data; give one for each reading.")
    return np.broadcast_to(values, shape).copy()


def _joined(pieces: Any, what: str) -> tuple[Floats, Ints]:
    """A new (axes, n) array of the pieces end to end, and the length of each."""
    if set(map(type, pieces)) != {np.ndarray}:
        if hasattr(pieces[0], "magnitude"):
            pieces = [piece.to(pieces[0].units) for piece in pieces]
        pieces = [numbers(piece, what) for piece in pieces]
    try:
        lengths = np.fromiter(map(len, pieces), np.int64, len(pieces))
        whole = np.concatenate(pieces) if len(pieces) > 1 else pieces[0]
    except TypeError, ValueError:
        whole = None
    if whole is None or whole.ndim > 2:
        raise InputError(
            f"The {what} must be arrays of shape (n,) or (n, axes), with the same axes in every "
            "track; reshape them."
        )
    axes = np.atleast_2d(numbers(whole, what).T)
    return np.array(axes, order="C", copy=True if len(pieces) == 1 else None), lengths
