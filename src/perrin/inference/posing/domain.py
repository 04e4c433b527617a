"""Values that a parameter may take, and positions at which an equation makes sense."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import symengine as se

from perrin.data.tracks import Tracks
from perrin.engine import stable
from perrin.errors import InputError
from perrin.inference.posing.naming import Naming
from perrin.model.equation import Model
from perrin.model.roles import roles_of
from perrin.model.symbols import TIME, Expr, evaluate, parts

# Measurement error may carry a few readings over a boundary that the motion respects.
_STRAY_SHARE = 0.05


def check_values(naming: Naming, values: Mapping[str, float]) -> None:
    roles = roles_of(naming.model)
    for name, value in values.items():
        if not math.isfinite(value):
            raise InputError(f"{name} is {value}; give a finite number.")
        if name in roles.indices and not stable.LOWEST_INDEX <= value <= 2:
            raise InputError(f"{name} is {value:g}; give an index from {stable.LOWEST_INDEX} to 2.")
        is_spread = naming.bases[naming.index(name)] not in naming.model.parameters
        if value < 0 and (is_spread or name in roles.positive):
            raise InputError(f"{name} is {value:g}, but cannot be negative; correct it.")


def check_domain(
    model: Model, tracks: Tracks, values: Mapping[str, float], exact: bool, looks: int = 10**6
) -> None:
    """Name the innermost part of the equation that is not finite, on about `looks` readings."""
    sample = slice(None, None, tracks.n_points // looks + 1)
    axes = len(model.axes)
    positions = tracks.positions[:, sample].reshape(-1, axes, len(tracks.positions[0, sample]))
    known: dict[Expr, Any] = {se.Symbol(name): np.float64(value) for name, value in values.items()}
    known |= {state: positions[:, axis] for axis, state in enumerate(model.states[:axes])}
    if model.is_driven:
        known[TIME] = tracks.times[sample]
    present = ~np.isnan(positions).any(axis=1)
    for expression in model.expressions():
        for part in reversed(list(parts(expression))):
            if _is_total(part) and not exact:
                continue
            if not {s for s in part.free_symbols if s.name != "kB"} <= set(known):
                continue
            with np.errstate(all="ignore"):
                broken = ~np.isfinite(evaluate(part, known)) & present
            if broken.mean() > (0 if exact else _STRAY_SHARE):
                series, reading = np.argwhere(broken)[0]
                where = zip(model.axes, positions[series, :, reading], strict=True)
                place = ", ".join(f"{axis} = {value:.6g}" for axis, value in where)
                raise InputError(
                    f"{part} overflows or is undefined at {broken.mean():.1%} of the readings, "
                    f"such as {place}; shift or rescale the data, or change that term."
                )


def _is_total(part: Expr) -> bool:
    """Whether it is defined wherever its own parts are."""
    is_whole_power = part.is_Pow and part.args[1].is_Integer and part.args[1] > 0
    return bool(not part.args or part.is_Add or part.is_Mul or is_whole_power)
