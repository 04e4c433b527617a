"""Positions that are not plain lengths: degrees on the globe, angles that wrap, logarithms."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from perrin.arrays import Floats
from perrin.data.assemble import Readings
from perrin.data.formats import LATITUDE, LONGITUDE
from perrin.data.grid import at_start
from perrin.data.table import split_heading
from perrin.data.tracks import Tracks, counted
from perrin.data.units import factor, quantity
from perrin.errors import InputError
from perrin.threads import in_slices

# The WGS 84 ellipsoid.
_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.69437999014e-3
# Up to here a flat map shortens no step by more than 0.3%.
_FLAT_METRES = 500e3
_SENTINELS = (-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999, -999999)


def bearing(heading: str) -> str | None:
    """'east' for a longitude and 'north' for a latitude, by its name or by its unit."""
    words = {split_heading(heading)[0], *re.findall("[a-z]+", heading.lower())} - {"long"}
    for way, names in (("east", LONGITUDE), ("north", LATITUDE)):
        unit = re.search(rf"(?i)(deg(rees?)?[ _]|°) ?{way[0]}({way[1:]})?\b", heading)
        if unit or words & set(names.split()) or split_heading(heading)[0] in names.split():
            return way
    return None


def project(readings: Readings, bearings: list[str | None]) -> None:
    """To metres east and north, on the plane that touches the globe at the middle of the data."""
    if sorted(map(str, bearings)) != ["east", "north"]:
        raise InputError(
            "Longitude and latitude are not lengths; give just those two as --position, "
            "and they are projected."
        )
    drop_sentinels(readings)
    degrees = readings.positions[[bearings.index("east"), bearings.index("north")]]
    known = ~np.isnan(degrees).any(axis=0)
    if (np.abs(degrees) > [[360], [90]]).any() or not known.any():
        raise InputError("Longitude and latitude are not degrees; correct or rename the columns.")
    east, north = np.radians(degrees)
    up = np.array([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
    points = up * _RADIUS / np.sqrt(1 - _ECCENTRICITY_SQUARED * up[2] ** 2)
    points[2] *= 1 - _ECCENTRICITY_SQUARED
    points -= points[:, known].mean(axis=1, keepdims=True)
    if (reach := np.linalg.norm(points[:, known], axis=0).max()) > _FLAT_METRES:
        raise InputError(
            f"Longitude and latitude reach {reach / 1e3:,.0f} km from their middle, too far for a "
            f"flat map ({_FLAT_METRES / 1e3:.0f} km); split the data, or project them yourself."
        )
    zenith = up[:, known].mean(axis=1)
    meridian = np.arctan2(zenith[1], zenith[0])
    eastward = np.array([-np.sin(meridian), np.cos(meridian), 0])
    readings.positions = [eastward, np.cross(zenith / np.linalg.norm(zenith), eastward)] @ points
    readings.notes.append("Longitude and latitude are projected to metres east and north.")


def drop_sentinels(readings: Readings) -> None:
    positions = readings.positions
    lows = in_slices(lambda span: np.fmin.reduce(positions[:, span], axis=1), positions.shape[1])
    for axis, lowest in zip(positions, np.fmin.reduce(lows), strict=True):
        if is_sentinel(lowest, axis):
            place = readings.place(axis == lowest)
            readings.notes.append(f"Took {lowest:g} as a missing value, first in {place}.")
            axis[axis == lowest] = np.nan


def is_sentinel(lowest: float, values: Floats) -> bool:
    """Loggers write -999 for no reading. It is taken so only far below every other value."""
    if lowest not in _SENTINELS:
        return False
    others = values[values > lowest]
    return bool(len(others) > 1 and others.min() - lowest > np.ptp(others))


def take_logarithm(readings: Readings) -> None:
    if (faulty := readings.positions <= 0).any():
        raise InputError(
            f"The position in {readings.place(faulty)} is not positive, so it has no logarithm; "
            "correct it or leave out --log."
        )
    if readings.errors is not None:
        readings.errors /= readings.positions
    np.log(readings.positions, out=readings.positions)


def unwrap(tracks: Tracks, period: Any, scale: float) -> Tracks:
    """Undo the wraps of a period that is in the file's own unit, unless it states another."""
    size, unit = quantity(period, "period")
    size *= factor(unit, tracks.length_unit) if unit and tracks.length_unit else scale
    positions, wraps = tracks.positions.copy(), 0
    for axis in positions:
        known = ~np.isnan(axis)
        turns = np.zeros(len(axis))
        turns[known] = np.rint(np.diff(axis[known], prepend=axis[known][0]) / size)
        turns[tracks.starts[:-1]] = 0
        wraps += int(np.count_nonzero(turns))
        np.cumsum(turns, out=turns)
        axis -= size * (turns - at_start(turns, tracks.starts))
    notes = (*tracks.notes, f"Undid {counted(wraps, 'wrap')} of period {size:g}.")
    return replace(tracks, positions=positions, notes=notes, length_unit=tracks.length_unit or unit)


def name_wraps(tracks: Tracks, scale: float, row_word: str) -> Tracks:
    """Say so where an axis fills one turn and leaps from one end of it to the other."""
    for name, axis in zip(tracks.axes, tracks.positions, strict=True):
        start = axis[:100_000] / scale
        low, high = np.fmin.reduce(start), np.fmax.reduce(start)
        for period, text in ((360, "360"), (180, "180"), (2 * np.pi, "6.283185307")):
            inside = any(
                least <= low and high <= least + period * 1.001 for least in (0, -period * 0.5005)
            )
            if not (inside and high - low > 0.8 * period):
                continue
            steps = np.abs(np.diff(axis, prepend=axis[0])) / scale
            steps[tracks.starts[:-1]] = 0
            leaps = np.flatnonzero(steps > 0.75 * period)
            if len(leaps) and np.nanmedian(steps) < period / 8:
                first = leaps[0] if tracks.rows is None else tracks.rows[leaps[0]]
                note = (
                    f"{name} seems to wrap around {counted(len(leaps), 'time')}, first in "
                    f"{row_word} {first}; if it is an angle, give --period {text}."
                )
                tracks = replace(tracks, notes=(*tracks.notes, note))
    return tracks
