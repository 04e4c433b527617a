"""Data frames, labelled arrays and mappings, as Tables."""

import re
from typing import Any

import numpy as np
import polars as pl

from perrin.data.formats import GENERIC
from perrin.data.table import Table, check_width, split_heading
from perrin.errors import InputError


def as_table(data: Any) -> Table:
    library, kind = type(data).__module__.partition(".")[0], "table"
    if library == "xarray":
        data, library = _flattened(data), "pandas"
    if library == "pandas":
        return _from_pandas(data.to_frame() if data.ndim == 1 else data)
    if library == "polars":
        frame = data.to_frame() if isinstance(data, pl.Series) else data.lazy().collect()
        named = [
            (each.name, each)
            for each in frame
            if each.name != "__index_level_0__" or not each.dtype.is_integer()
        ]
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


def _table(named: list[tuple[Any, Any]], kind: str) -> Table:
    check_width(len(named))
    columns = [_series(values) for _, values in named]
    if not columns or not len(columns[0]):
        raise InputError("The data are empty; give at least 3 readings.")
    if len(set(map(len, columns))) > 1:
        raise InputError("The columns differ in length; give a list with an array for each track.")
    units = [f" ({values.units:~P})" if hasattr(values, "magnitude") else "" for _, values in named]
    headings = [f"{name}{unit}" for (name, _), unit in zip(named, units, strict=True)]
    return Table(columns, headings, np.arange(len(columns[0])), kind=kind)


def _series(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary):
            return pl.Series([values.dtype.base_type().__name__] * len(values))
        return (
            values
            if values.dtype.is_numeric() or values.dtype.is_temporal()
            else values.cast(pl.String)
        )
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
        cells = [cell.decode("latin-1") if isinstance(cell, bytes) else str(cell) for cell in array]
        return pl.Series(cells, dtype=pl.String)
    native = np.float64 if array.dtype.kind == "f" else array.dtype.newbyteorder("=")
    series = pl.Series(np.ascontiguousarray(array, native))
    masked = np.ma.is_masked(values)
    return series.set(pl.Series(np.ma.getmaskarray(values)), None) if masked else series  # type: ignore[arg-type]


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
            name = (
                "index"
                if any(split_heading(str(title))[0] in GENERIC.time.split() for title in titles)
                else "time"
            )
        if name is not None and name not in titles:
            named.append((name, index.to_series()))
    table = _table(named, "array" if unnamed else "table")
    if "coords" in frame.columns.names:
        table.header = [
            [name, *frame.columns.get_level_values(name)] for name in frame.columns.names
        ]
        table.columns.insert(0, pl.Series(frame.index.to_numpy()))
        table.headings.insert(0, "")
    return table


def _flattened(data: Any) -> Any:
    """An xarray object as a pandas frame. Every dimension but time and the axes makes tracks."""
    clocks = [
        d
        for d in data.dims
        if split_heading(str(d))[0] in f"{GENERIC.time} {GENERIC.frame}".split()
    ]
    dated = [d for d in data.dims if data[d].dtype.kind in "mM"]
    clock = (clocks or dated or [max(data.dims, key=data.sizes.get)])[0]
    if not hasattr(data, "data_vars"):
        others = [dim for dim in data.dims if dim != clock and data.sizes[dim] <= 3]
        axis = next(
            (
                d
                for d in others
                if re.match(r"ax|space|coord|comp|xy|dim(s|ension|_1)?$", str(d))
                or set(data[d].values.tolist()) <= set("xyz")
            ),
            None,
        )
        unit = data.attrs.get("units") or getattr(data.data, "units", "")
        data = data.copy(data=getattr(data.data, "magnitude", data.data)).assign_attrs(units=unit)
        if axis is None:
            data = data.to_dataset(name="position")
        else:
            lettered = set(data[axis].values.tolist()) <= set("xyz")
            data = data if lettered else data.assign_coords({axis: list("xyz"[: data.sizes[axis]])})
            data = data.to_dataset(axis).map(
                lambda each: each.assign_attrs(units=unit), keep_attrs=False
            )
    others = [dim for dim in data.dims if dim != clock]
    frame = data.to_dataframe([*others, clock]).reset_index()
    if others:
        track = frame[others].astype(str).agg("/".join, axis=1) if others[1:] else frame[others[0]]
        frame = frame.drop(columns=others).assign(track=track)
    if clock not in data.coords:
        frame = frame.drop(columns=clock)
    names = {name: name for name in data.variables} | ({} if clocks else {clock: "time"})
    units = {name: data[name].attrs.get("units") for name in names}
    return frame.rename(
        columns={n: f"{names[n]} ({units[n]})" if units[n] else names[n] for n in names}
    )
