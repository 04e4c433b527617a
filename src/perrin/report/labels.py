"""Axis labels with their units, and times and positions as the user knows them."""

from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from perrin.arrays import Floats
from perrin.data.tracks import Tracks
from perrin.data.units import factor, unit_label
from perrin.inference.fitted import Design
from perrin.report.axes import literal, with_unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Units = Tracks | Design


def label(name: str, units: Units, length: int = 0, time: int = 0) -> str:
    """`name` with the unit that has these powers. A logarithm is a pure number."""
    powers = (0 if units.logged else length, time, 0, 0)
    known = units.length_unit or "a.u.", units.time_unit or "time unit"
    return literal(with_unit(name, unit_label(powers, *known)))


def symbol(units: Units, axis: str) -> str:
    return f"log {axis}" if units.logged else axis


def of_logarithm(units: Units, name: str) -> str:
    return f"{name} of the logarithm" if units.logged else name


def without_folders(text: str, tracks: Tracks) -> str:
    """Names and notes that come from several files begin with a path, which may be private."""
    for file in tracks.source.get("files", ()):
        text = text.replace(file, PurePath(file).name)
    return text


def as_measured(ax: "Axes", units: Units, axis: str, values: Any) -> Floats:
    """Label the vertical axis, and undo the logarithm if one was taken."""
    unknown = "as measured" if units.logged else "a.u."
    ax.set_ylabel(literal(with_unit(axis, units.length_unit or unknown)))
    return np.asarray(np.exp(values) if units.logged else values)


def on_clock(ax: "Axes", units: Units, times: Floats) -> Any:
    """Label the horizontal axis, and turn the times into dates if they were."""
    if units.epoch is None:
        ax.set_xlabel(label("time", units, time=1))
        return times
    dates: Any = import_module("matplotlib.dates")
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)
    ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    ax.set_xlabel("date")
    elapsed = np.rint(times * factor(units.time_unit, "us")).astype("timedelta64[us]")
    return np.array(units.epoch, "datetime64[us]") + elapsed
