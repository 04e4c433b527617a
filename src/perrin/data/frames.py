"""Data frames, labelled arrays and mappings, as Tables."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from perrin.data.formats import CLOCK_NAMES, USUAL_NAMES
from perrin.data.table import Table, check_width, split_heading
from perrin.errors import InputError


def as_table(data: Any) -> Table:
    if isinstance(data, Table):
        return data
    library, kind = type(data).__module__.partition(".")[0], "table"
    if library == "xarray":
        data, library = _flattened(data), "pandas"
    if library == "pandas":
        return _from_pandas(data.to_frame(_as_position(data.name)) if data.ndim == 1 else data)
    if library == "polars":
        single = isinstance(data, pl.Series)
        frame = data.to_frame(_as_position(data.name)) if single else data.lazy().collect()
        if frame.columns == [f"column_{index}" for index in range(frame.width)]:
            return _table([("", column) for column in frame], "array")
        old_index = pl.selectors.matches("^__index_level") & pl.selectors.integer()
        named = list(frame.drop(old_index).to_dict().items())
    elif isinstance(data, dict):
        named = list(data.items())
    elif isinstance(data, np.ndarray) and data.dtype.names:
        named = [(name, data[name]) for name in data.dtype.names]
    elif isinstance(data, np.ndarray) and data.ndim == 3 and data.shape[2] <= 3:
        track = np.repeat(np.arange(len(data)), data.shape[1])
        named = [("track", track), *zip("xyz", data.reshape(len(track), -1).T, strict=False)]
    elif isinstance(data, np.ndarray) and data.ndim in (1, 2):
        # Nobody measures thousands of axes three times.
        columns = np.atleast_2d(data if len(data) <= 3 and data.shape[-1] > 3 else data.T)
        check_width(len(columns))
        named, kind = [("", column) for column in columns], "array"
    else:
        what = f"An array of shape {data.shape}" if hasattr(data, "shape") else type(data).__name__
        raise InputError(f"{what} is no table; give a path, a data frame or (tracks, n, axes).")
    return _table(named, kind)


def with_errors(series: Sequence[Any], errors: Sequence[Any]) -> tuple[list[Table], list[str]]:
    """Each with its errors, a number or an array, as further columns; and the names of those."""
    tables, headings = list(map(as_table, series)), []
    try:
        for table, given in zip(tables, errors, strict=True):
            values = np.atleast_2d(np.asarray(getattr(given, "magnitude", given), float).T)
            headings = [_heading(f"given error {axis + 1}", given) for axis in range(len(values))]
            table.columns += map(_series, np.broadcast_to(values, (len(values), len(table.lines))))
            table.headings += headings
    except ValueError:
        raise InputError("The errors are not shaped like the data; give one a reading.") from None
    return tables, headings


def as_text(cell: Any) -> str:
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)


def _as_position(name: Any) -> str:
    """A series is the position, even if it is called T."""
    return f"series {name}" if split_heading(str(name))[0] in USUAL_NAMES else str(name or "x")


def _table(named: list[tuple[Any, Any]], kind: str) -> Table:
    check_width(len(named))
    columns = [_series(values) for _, values in named]
    if not columns or not len(columns[0]):
        raise InputError("The data are empty; give at least 3 readings.")
    if len(set(map(len, columns))) > 1:
        raise InputError("The columns differ in length; give a list with an array for each track.")
    headings = [_heading(name, values) for name, values in named]
    return Table(columns, headings, np.arange(len(columns[0])), kind=kind)


def _heading(name: Any, values: Any) -> str:
    return f"{name} ({values.units:~P})" if hasattr(values, "magnitude") else f"{name}"


def _series(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary):
            return pl.Series([values.dtype.base_type().__name__] * len(values))
        typed = values.dtype.is_numeric() or values.dtype.is_temporal()
        return values if typed else values.cast(pl.String)
    dtype = getattr(values, "dtype", None)
    if getattr(dtype, "tz", None):
        instants = _series(values.dt.tz_convert(None).to_numpy())
        return instants.dt.replace_time_zone("UTC")
    if hasattr(values, "isna") and not isinstance(dtype, np.dtype):
        if str(dtype).startswith("period"):
            return _series(values.dt.to_timestamp())
        values = (
            values.to_numpy(dtype=object, na_value=None) if values.hasnans else values.to_numpy()
        )
    array = np.asarray(getattr(values, "magnitude", values))
    if array.ndim != 1:
        raise InputError(f"A column has shape {array.shape}; give one value a row.")
    if array.dtype.kind in "mM":
        fine = np.datetime_data(array.dtype)[0] == "ns"
        return pl.Series(array.astype(f"{array.dtype.kind}8[{'ns' if fine else 'us'}]"))
    if array.dtype.kind not in "iuf":
        return pl.Series(["" if cell is None else as_text(cell) for cell in array], dtype=pl.String)
    native = np.float64 if array.dtype.kind == "f" else array.dtype.newbyteorder("=")
    series = pl.Series(np.ascontiguousarray(array, native))
    masked = np.ma.is_masked(values)
    return series.set(pl.Series(np.ma.getmaskarray(values)), None) if masked else series


def _from_pandas(frame: Any) -> Table:
    unnamed = list(frame.columns) == list(range(frame.shape[1]))
    titles = [
        "_".join(map(str, name[-3:])) if isinstance(name, tuple) else name for name in frame.columns
    ]
    named = [("" if unnamed else title, frame.iloc[:, i]) for i, title in enumerate(titles)]
    for level, name in enumerate(frame.index.names):
        index = frame.index.get_level_values(level)
        # Whole numbers with no name are only the rows that were left by sorting and filtering.
        if name is None and (index.dtype.kind in "fmM" or str(index.dtype).startswith("period")):
            timed = any(split_heading(str(title))[0] in CLOCK_NAMES for title in titles)
            name = "index" if timed else "time"
        if name is not None and name not in titles:
            named.append((name, index.to_series()))
    table = _table(named, "array" if unnamed else "table")
    if len(named) == 1 and frame.index.is_monotonic_increasing and frame.index.dtype.kind == "i":
        skips = int(frame.index[-1] - frame.index[0] >= len(frame))
        table.notes += ["The index skips rows; name it 'frame' if these are gaps in time."] * skips
    if "coords" in frame.columns.names:
        table.header = [
            [name, *frame.columns.get_level_values(name)] for name in frame.columns.names
        ]
        table.columns.insert(0, pl.Series(frame.index.to_numpy()))
        table.headings.insert(0, "")
    return table


def _flattened(data: Any) -> Any:
    """An xarray object as a pandas frame. Every dimension but time and the axes makes tracks."""
    timed = [d for d in data.dims if str(d).lower() in CLOCK_NAMES or data[d].dtype.kind in "mM"]
    clock = timed[0] if timed else max(data.dims, key=data.sizes.get)
    units = {name: coordinate.attrs.get("units") for name, coordinate in data.coords.items()}
    if hasattr(data, "data_vars"):
        units |= {name: variable.attrs.get("units") for name, variable in data.items()}
    else:
        unit = data.attrs.get("units") or getattr(data.data, "units", None)
        data = data.copy(data=getattr(data.data, "magnitude", data.data))
        small = [dim for dim in data.dims if dim != clock and data.sizes[dim] <= 3]
        lettered = [dim for dim in small if set(data[dim].values.tolist()) <= set("xyz")]
        spatial = [dim for dim in small if re.match("ax|space|coord|comp|xy|dim", str(dim))]
        for axis in [] if lettered else spatial[-1:]:
            data = data.assign_coords({axis: list("xyz"[: data.sizes[axis]])})
        axes = lettered or spatial
        data = data.to_dataset(axes[-1]) if axes else data.to_dataset(name="position")
        units |= dict.fromkeys(data.data_vars, unit)
    others = [dim for dim in data.dims if dim != clock]
    frame = data.to_dataframe([*others, clock]).reset_index()
    if others:
        track = frame[others].astype(str).agg("/".join, axis=1) if others[1:] else frame[others[0]]
        frame = frame.drop(columns=others).assign(track=track)
    frame = frame if clock in data.coords else frame.drop(columns=clock)
    names = {name: "time" if name == clock and not timed else name for name in units}
    return frame.rename(
        columns={k: f"{v} ({units[k]})" if units[k] else v for k, v in names.items()}
    )
