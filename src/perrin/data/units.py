"""Units: their names, their conversion, and the labels of derived quantities.

pint takes half a second to load, so the usual spellings of the usual units are looked up here and
pint is loaded only to parse another or to convert.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache
from typing import Any

import numpy as np

from perrin.data.tracks import Tracks
from perrin.errors import InputError

_LENGTHS = {
    "m": "meter meters metre metres",
    "km": "kilometer kilometers kilometre kilometres",
    "cm": "centimeter centimeters centimetre centimetres",
    "mm": "millimeter millimeters millimetre millimetres",
    "µm": "um μm micron microns micrometer micrometers micrometre micrometres",
    "nm": "nanometer nanometers nanometre nanometres",
}
_TIMES = {
    "s": "sec secs second seconds",
    "ms": "msec millisecond milliseconds",
    "µs": "us μs usec microsecond microseconds",
    "ns": "nanosecond nanoseconds",
    "min": "mins minute minutes",
    "h": "hr hrs hour hours",
    "day": "d days",
    "year": "a yr yrs years",
}
_PER_SECOND = {"ms": 1e3, "µs": 1e6, "ns": 1e9}
_OTHERS = {
    "px": "pixel pixels pix",
    "frame": "frames",
    "rad": "radian radians",
    "deg": "° degree degrees",
    "%": "percent",
    "pN": "piconewton piconewtons",
    "Nm": "newton_meter",
    "V": "volt volts",
    "mV": "millivolt millivolts",
}
_SPELLINGS = {
    spelling: unit
    for unit, spellings in (_LENGTHS | _TIMES | _OTHERS).items()
    for spelling in (unit, *spellings.split())
}
# Amperes, concentrations or millions, conductances and torques: no years, lengths or times.
_CAPITALS = re.compile("A|M|Nm|[mnuµμ][MS]")
# In x(t) and x[k] these are arguments, though pint would find a unit for each.
_NO_UNITS = ("au", "Au", "AU", "-", "t", "k", "e")
_AMOUNT = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)?(?:\s*/\s*(\d+\.?\d*))?(.*)")
# pint evaluates powers, so a tower of them would never finish.
_UNIT = re.compile(
    r"(?:[^\W\d]|[°%/*·() ⁻]|(?:\^|\*\*)\(?-?\d(?:\.\d+|/\d)?\)?(?![\d^)]|\*\*)){1,60}"
)
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
# Named for (length, time, mass, temperature) in SI.
_DERIVED: dict[tuple[float, ...], str] = {
    (0, -2, 1, 0): "N/m",
    (0, -1, 1, 0): "N·s/m",
    (1, -2, 1, 0): "N",
    (2, -2, 1, 0): "J",
    (2, -2, 1, -1): "J/K",
    (-1, -1, 1, 0): "Pa·s",
}


def unit_label(
    exponents: Sequence[float] | None,
    length_unit: str | None,
    time_unit: str | None,
    *,
    angular: bool = False,
) -> str | None:
    """The unit with these powers of length, time, mass and temperature, such as 'µm²/s'.

    It is '' for a pure number, and None where a unit that it needs is unknown.
    """
    if exponents is None:
        return None
    length, time, mass, temperature = powers = tuple(map(float, exponents))
    if (length and not length_unit) or (time and not time_unit):
        return None
    if powers in _DERIVED and time_unit == "s" and (length_unit == "m" or not length):
        return _DERIVED[powers]
    factors = [("rad", float(angular)), ("kg", mass), (length_unit, length), (time_unit, time)]
    factors.append(("K", temperature))
    above = [_raised(str(unit), power) for unit, power in factors if power > 0]
    below = [_raised(str(unit), -power) for unit, power in factors if power < 0]
    if not below:
        return "·".join(above)
    divisor = below[0] if len(below) == 1 else f"({'·'.join(below)})"
    return f"{'·'.join(above) or 1}/{divisor}"


def magnitude(
    value: Any, exponents: Sequence[float] | None, length_unit: str | None, time_unit: str | None
) -> float:
    """A number as it is; a quantity, or text such as '10 ms', in the data's units, kg and K."""
    number, unit = _split(value)
    if not unit:
        return number
    if (unit_name(unit) or unit) == unit_label(exponents, length_unit, time_unit):
        return number
    given = _registry().Quantity(number, _parsed(unit))
    if given.check("1/[time]") and re.search(r"Hz|hertz", unit):
        raise InputError(
            f"'{value}' counts cycles, and the equation's rates and frequencies do not; "
            "give it in 1/s, or in rad/s (2 pi times the frequency in Hz)."
        )
    if exponents is None:
        own = dict(given.dimensionality)
        length = own.get("[length]", 0) + own.get("[pixel]", 0)
        time = own.get("[time]", 0) + own.get("[frame]", 0)
        exponents = length, time, own.get("[mass]", 0), own.get("[temperature]", 0)
    target = _registry().Unit("")
    bases = {"--scale": length_unit, "--dt": time_unit, "mass": "kg", "temperature": "K"}
    for (option, base), power in zip(bases.items(), exponents, strict=True):
        if power and base is None:
            raise InputError(
                f"'{value}' cannot be converted, because the data's own unit is unknown; "
                f"give {option} a unit, or give a plain number in the data's units."
            )
        target *= _parsed(base) ** float(power) if power and base else _registry().Unit("")
    if not given.is_compatible_with(target):
        wanted = unit_label(exponents, length_unit, time_unit) or "no unit"
        raise InputError(
            f"'{value}' cannot be converted to {wanted}; give it in a unit of that kind, "
            "or calibrate the data with --scale and --dt."
        )
    return float(given.m_as(target))


def in_si(tracks: Tracks) -> Tracks:
    """In metres and seconds, as an equation with kB needs. Unknown units are taken to be those."""
    length, time = tracks.length_unit, tracks.time_unit
    if tracks.logged or (length and not has_dimension(length, "[length]")):
        raise InputError(
            f"An equation with kB needs real lengths, and the positions are "
            f"{'logarithms' if tracks.logged else f'in {length}'}; "
            "give the size of one unit, as in --scale '0.11 um'."
        )
    if time and not has_dimension(time, "[time]"):
        raise InputError(
            f"An equation with kB needs real times, and these count {time}s; "
            "give the time step, as in --dt '10 ms'."
        )
    return in_units(tracks, length and "m", time and "s")


def in_units(tracks: Tracks, length_unit: str | None, time_unit: str | None) -> Tracks:
    if (length_unit, time_unit) == (tracks.length_unit, tracks.time_unit):
        return tracks
    length, time = factor(tracks.length_unit, length_unit), factor(tracks.time_unit, time_unit)
    return replace(
        tracks,
        positions=tracks.positions * length,
        errors=None if tracks.errors is None else tracks.errors * length,
        stamps=None if tracks.stamps is None else tracks.stamps * time,
        step=None if tracks.step is None else tracks.step * time,
        length_unit=length_unit,
        time_unit=time_unit,
    )


def factor(unit: str | None, target: str | None) -> float:
    """How many of `target` make one `unit`."""
    if unit == target:
        return 1.0
    if (unit, target) == ("s", "day"):
        return 1 / 86_400
    if unit and target and (one := 1.0 * _parsed(unit)).is_compatible_with(_parsed(target)):
        return float(one.m_as(_parsed(target)))
    raise InputError(
        f"The data mix {unit or 'an unknown unit'} with {target or 'an unknown unit'}, "
        "which cannot be converted; bring them to one unit."
    )


def quantity(value: Any, option: str, dimension: str | None = None) -> tuple[float, str | None]:
    """A positive amount, such as a step or a pixel size, and its unit if it has one."""
    number, text = _split(value)
    if not 0 < number < math.inf:
        raise InputError(f"{option} is {value}, but it must be positive and finite; correct it.")
    text = re.sub(r"(?i) ?(/| per ) ?(px|pixels?|frames?)$", "", text)
    if not text:
        return number, None
    unit = unit_name(text) or f"{_parsed(text):~P}"
    if dimension and unit != "frame" and not has_dimension(unit, dimension):
        raise InputError(f"{option} is '{value}', which is not a time; write it as in '10 ms'.")
    return number, unit


def time_step(dt: Any) -> tuple[float, str | None]:
    """A step and its unit. Parts of a second become seconds, in which rates are expected."""
    step, unit = quantity(dt, "dt", "[time]")
    return (step / _PER_SECOND[unit], "s") if unit in _PER_SECOND else (step, unit)


def unit_of(values: Any, dimension: str | None) -> str | None:
    """The unit of a pint array."""
    if not hasattr(values, "magnitude"):
        return None
    return quantity(1 * values.units, "The unit", dimension)[1]


def unit_name(text: str | None) -> str | None:
    """The one spelling of a common unit; None for any other text."""
    text = (text or "").strip()
    # Headers come in any letter case, and nobody tracks in megametres or megaseconds.
    return _SPELLINGS.get(text) or (
        None if _CAPITALS.fullmatch(text) else _SPELLINGS.get(text.lower())
    )


def known_unit(text: str | None) -> str | None:
    """The name of a unit that a file states; None if the text is no unit."""
    if not text or text in _NO_UNITS:
        return None
    if name := unit_name(text):
        return name
    try:
        return f"{_parsed(text.strip()):~P}" or None
    except InputError:
        return None


def has_dimension(unit: str, dimension: str) -> bool:
    if unit in _SPELLINGS:
        return unit in {"[length]": _LENGTHS, "[time]": _TIMES}[dimension]
    return bool((1.0 * _parsed(unit)).check(dimension))


def _raised(unit: str, power: float) -> str:
    if power == 1:
        return unit
    base = f"({unit})" if re.search(r"[/·²³]", unit) else unit
    return base + (f"{power:.0f}".translate(SUPERSCRIPTS) if power % 1 == 0 else f"^{power:g}")


def _split(value: Any) -> tuple[float, str]:
    if isinstance(value, timedelta):
        return value.total_seconds(), "s"
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s")), "s"
    try:
        if hasattr(value, "magnitude"):
            return float(value.magnitude), f"{value.units:C}".replace("dimensionless", "")
        return float(value), ""
    except TypeError, ValueError:
        match = _AMOUNT.fullmatch(value) if isinstance(value, str) else None
    if not match or not value.strip() or (match[2] and not float(match[2])):
        raise InputError(
            f"{str(value)[:30]!r} is not a number; write a number, or one with a unit ('10 ms')."
        )
    unit = re.sub(r"^1?\s*/", "1/", match[3].strip())
    return float(match[1] or 1) / float(match[2] or 1), unit


def _parsed(text: str) -> Any:
    text = re.sub(r"(?<=[^\W\d])(-?[1-9])\b", r"^\1", text[:100])
    try:
        if _UNIT.fullmatch(text.removeprefix("1/")):
            unit = _registry().parse_units(unit_name(text) or text)
            # Products of decibels parse, and fail only when used.
            _registry().get_dimensionality(unit)
            return unit
    except Exception:  # pint's parser raises a dozen unrelated types.
        pass
    raise InputError(f"'{text[:40]}' is not a known unit; write one such as um, ms or pN/um.")


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry(on_redefinition="ignore")
    # pint's own pixel is a printer's length, and would convert to metres.
    registry.define("px = [pixel] = _ = pixel")
    registry.define("frame = [frame]")
    registry.define("newton_meter = newton * meter = Nm")
    return registry
