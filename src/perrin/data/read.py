"""Files and data frames, as Tracks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from perrin.arrays import Floats
from perrin.data.assemble import Readings, assemble
from perrin.data.tracks import Tracks
from perrin.data.units import quantity


def _table(path: Any) -> pl.DataFrame:
    if hasattr(path, "columns"):
        return pl.DataFrame({str(name): np.asarray(path[name]) for name in path.columns})
    path = path[0] if isinstance(path, list) else path
    lines = [line for line in open(path).read().splitlines() if line.strip()]
    separator = "," if "," in lines[0] else " "
    header = any(c.isalpha() and c not in "eE" for c in lines[0])
    text = "\n".join(lines).replace(", ", ",").encode()
    frame = pl.read_csv(text, separator=separator, has_header=header, infer_schema=False)
    return frame.select(pl.all().str.strip_chars().cast(pl.Float64, strict=False))


def read(
    path: Any,
    *,
    position: Any = None,
    time: Any = None,
    track: Any = None,
    dt: Any = None,
    scale: Any = None,
    **more: Any,
) -> Tracks:
    frame = _table(path)

    def find(given: Any, *usual: str) -> Any:
        if given is not None:
            return frame.columns[int(given) - 1] if str(given).isdigit() else given
        return next((name for name in frame.columns if name.lower() in usual), None)

    chosen = (
        position.split(",")
        if isinstance(position, str)
        else [position]
        if isinstance(position, int)
        else position
    )
    axes = (
        [find(name) for name in chosen]
        if chosen
        else [c for a in "xyz" if (c := find(None, a))] or frame.columns[:1]
    )
    time, track = find(time, "t", "time", "frame"), find(track, "track", "trajectory", "particle")
    frame = frame.sort(track, maintain_order=True) if track else frame
    names, starts = np.unique(
        frame[track].to_numpy() if track else np.zeros(len(frame)), return_index=True
    )
    size, length_unit = quantity(scale or 1, "scale")
    step, time_unit = quantity(dt, "dt") if dt is not None else (None, None)
    positions = np.array([frame[a].to_numpy() * size for a in axes])
    stamps = frame[time].to_numpy().astype(float) if time else None
    return assemble(
        Readings(positions, np.append(starts, len(frame)), names, stamps),
        step,
        length_unit=length_unit,
        time_unit=time_unit,
    )


def read_columns(path: Any, columns: Sequence[str | int] | None = None) -> dict[str, Floats]:
    """Named numeric columns of any table; every numeric one by default. NaN marks a missing cell."""
    frame = _table(path)
    names = [frame.columns[int(c) - 1] if str(c).isdigit() else str(c) for c in columns or []]
    names = names or [c.name for c in frame if c.null_count() < len(c)]
    return {name: frame[name].to_numpy() for name in names}
