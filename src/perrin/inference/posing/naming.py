"""The names of the numbers that a likelihood needs, and where each goes in the kernels' values."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.compiled.graph import WIDTH
from perrin.engine.system import System
from perrin.errors import InputError
from perrin.model.dimensions import Dimension, dimensions
from perrin.model.equation import MEASUREMENT, Model


@dataclass(frozen=True, eq=False)
class Naming:
    """A parameter with a value for each of several axes is named center_x, center_y and so on."""

    model: Model
    names: tuple[str, ...]
    bases: tuple[str, ...]
    """Each name as the equation spells it."""
    slots: Ints
    """(series, values): which name fills each slot."""

    def index(self, name: str) -> int:
        return self.names.index(name)

    def packed(self, values: Floats) -> Floats:
        """(problems, groups * WIDTH, names) as the kernels take it, with the lanes innermost."""
        groups = values.reshape(len(values), -1, WIDTH, len(self.names))
        return groups.swapaxes(2, 3).take(self.slots, axis=2)

    def spell_out(self, given: Mapping[str, Any] | None, option: str) -> dict[str, Any]:
        """`given` by full names. A per-axis parameter may come once for all axes, or as a list."""
        spelt = {}
        for key, value in _as_mapping(given, option).items():
            names = [name for name, base in zip(self.names, self.bases, strict=True) if base == key]
            if key in self.names:
                spelt[key] = value
            elif not names:
                raise self.unknown(key, option)
            elif option in ("bounds", "priors") or np.ndim(value) == 0:
                spelt |= dict.fromkeys(names, value)
            elif len(value) == len(names):
                spelt |= dict(zip(names, value, strict=True))
            else:
                raise InputError(
                    f"{key} has {len(value)} values in {option} for {len(names)} axes; "
                    "give one for each axis, or one for all."
                )
        return spelt

    def unknown(self, name: str, option: str) -> InputError:
        usual = [each for each in self.names if each not in MEASUREMENT[1:]]
        close = difflib.get_close_matches(str(name), self.names, n=1)
        remedy = f"did you mean {close[0]!r}? It has" if close else "use one of"
        return InputError(
            f"{option} names {name!r}, which is no parameter of {self.model.name!r}; "
            f"{remedy} {', '.join(usual)}."
        )

    def dimensions(self, values: Mapping[str, float]) -> dict[str, Dimension | None]:
        known = dimensions(self.model, values)
        return {
            name: known.get(base, known.get(base.removesuffix("_spread")))
            for name, base in zip(self.names, self.bases, strict=True)
        }


@lru_cache(maxsize=256)
def naming_of(system: System, axes: tuple[str, ...]) -> Naming:
    model = system.model
    if system.axes > 1 and len(axes) != system.axes:
        raise InputError(
            f"The equations couple {', '.join(model.axes)}, and the data have {', '.join(axes)}; "
            "choose one position column for each equation."
        )
    series = len(axes) // system.axes
    bases: dict[str, str] = {}
    filled_by = []
    # The equation's own parameters come first, as they do in every table.
    for slot in (*system.slots[len(MEASUREMENT) :], "start_speed", "error", "exposure"):
        unused = slot in system.per_track and system.anchor(slot)
        if unused or (slot == "start_speed" and model.order == 1):
            continue
        split = slot in model.per_axis and series > 1
        own = [f"{slot}_{axis}" for axis in axes] if split else [slot] * series
        bases |= dict.fromkeys(own, slot)
        filled_by.append((system.slots.index(slot), own))
    names = tuple(bases)
    slots = np.full((series, system.n_values), names.index("error"))
    for place, own in filled_by:
        slots[:, place] = [names.index(name) for name in own]
    return Naming(model, names, tuple(bases.values()), slots)


def _as_mapping(given: Any, option: str) -> Mapping[str, Any]:
    if given is not None and not hasattr(given, "items"):
        raise InputError(f"{option} is a {type(given).__name__}; pass a dict by parameter name.")
    return {} if given is None else given
