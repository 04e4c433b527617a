"""Coordinates and starting points for a model on given data, with no help from the user."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import symengine as se

from perrin.arrays import Floats, Ints
from perrin.engine import stable
from perrin.engine.system import System
from perrin.inference.posing.coordinates import FARTHEST_LOG, Coordinates, Shape
from perrin.inference.posing.naming import Naming
from perrin.inference.posing.offsets import about_zero, balanced, offsets_of
from perrin.inference.posing.survey import Survey, natural_sizes, sample_values
from perrin.model.equation import Model
from perrin.model.roles import roles_of
from perrin.model.symbols import derivative, evaluator

_USUAL_INDEX = 1.5
_NO_TILT, _NO_SHEAR = np.empty((0, 0, 0)), np.empty((0, 0))


def lags_for(longest_track: int, points: int) -> Ints:
    """The time scales to try, in readings. The last one sets the scales and the default priors."""
    count = 1 + int(np.log2(max(1, min(longest_track // 6, 4096))) / 2)
    return np.array([*4 ** np.arange(count), round(min(points**0.125, longest_track))])


def scale_parameters(
    system: System,
    naming: Naming,
    surveyed: Survey,
    fixed: Mapping[str, Any],
    bounds: Mapping[str, tuple[float, float]],
    longest_exposure: float,
) -> tuple[Coordinates, Floats]:
    """The coordinates, and (sets, time scales, names) points at which the equation balances."""
    model, roles = system.model, roles_of(system.model)
    offsets = offsets_of(model, {*fixed, *bounds})
    seen = about_zero(surveyed) if offsets else surveyed
    known = _known_values(system, naming, seen, fixed)
    unknowns = tuple(name for name in model.parameters if name not in known)
    logs = _sizes(model, seen, known, unknowns)
    sets, lags, names = len(logs), logs.shape[1] - 1, len(naming.names)

    shapes = np.full(names, Shape.LINEAR.value)
    offset, scale = np.zeros((2, sets, names))
    lower, upper = np.full((sets, names), -np.inf), np.full((sets, names), np.inf)
    starts = np.zeros((sets, lags, names))
    signs = _steadying_signs(model, seen, known, dict(zip(unknowns, logs.T, strict=True)))
    for i, (name, base) in enumerate(zip(naming.names, naming.bases, strict=True)):
        if name in fixed:
            offset[:, i], lower[:, i], upper[:, i] = fixed[name], 0.0, 0.0
        elif base in unknowns:
            size = logs[..., unknowns.index(base)]
            scale[:, i], relative = np.exp(size[:, -1]), size[:, :-1] - size[:, -1:]
            if base in roles.positive or bounds.get(name, (0, 0))[0] > 0:
                shapes[i], starts[..., i] = Shape.LOG, relative
                lower[:, i], upper[:, i] = -FARTHEST_LOG, FARTHEST_LOG
            else:
                shapes[i] = Shape.COEFFICIENT if base in roles.coefficients else Shape.LINEAR
                starts[..., i] = np.exp(relative) * signs.get(base, 0.5)
        elif base in roles.locations:
            offset[:, i], scale[:, i] = _location(system, naming, seen, i, known[base])
        elif base in roles.exponents | roles.indices:
            offset[:, i], scale[:, i] = known[base], 1.0
            if base in roles.indices:
                lower[:, i] = stable.LOWEST_INDEX - _USUAL_INDEX
                upper[:, i] = stable.HIGHEST_INDEX - _USUAL_INDEX
        elif name == "exposure":
            # Blur shows in proportion to the exposure on a rough path, to its square on a smooth.
            shapes[i] = Shape.ROOT if model.order == 2 else Shape.LINEAR
            scale[:, i], lower[:, i], upper[:, i] = longest_exposure, 0.0, 1.0
        else:
            shapes[i], lower[:, i], starts[..., i] = Shape.ROOT, 0.0, 1.0
            scale[:, i] = _spread_scale(system, seen, name, unknowns, logs)

    tilt = _tilt(model, naming, seen, known, unknowns, logs, {*fixed, *bounds})
    coordinates = Coordinates(shapes, offset, scale, lower, upper, tilt, _NO_SHEAR)
    for name, (low, high) in bounds.items():
        i = naming.index(name)
        lower[:, i] = np.maximum(lower[:, i], coordinates.locate(i, low))
        upper[:, i] = np.minimum(upper[:, i], coordinates.locate(i, high))
        # Bounds may lie wholly beyond the range that is searched by default.
        beyond = lower[:, i] > upper[:, i]
        lower[beyond, i], upper[beyond, i] = (coordinates.locate(i, b)[beyond] for b in (low, high))
    if offsets:
        starts = balanced(offsets, naming, surveyed, coordinates, starts)
    return coordinates, starts


def _sizes(model: Model, seen: Survey, known: dict[str, Any], unknowns: tuple[str, ...]) -> Floats:
    roles, logs = roles_of(model), natural_sizes(model, seen, known, unknowns)
    if model.is_linear and not model.is_driven and roles.positive.intersection(roles.restoring):
        # A pull's natural size is one that acts within the reference time, however far the track
        # has wandered. Else a random walk would set the prior of the trap that mimics it.
        spans, travels = seen.spans[:, -1:], seen.travels[:, -1:]
        near = replace(seen, positions=travels, spans=spans, travels=travels)
        centred = known | dict.fromkeys(roles.locations, 0.0)
        logs[:, -1:] = natural_sizes(model, near, centred, unknowns)
    if model.order == 1:
        return logs
    # A mass or a friction that is given may leave inertia no part, far from all the usual starts.
    overdamped = natural_sizes(model, seen, known, unknowns, any_mass=True)
    return np.concatenate([logs[:, :-1], overdamped[:, :-1], logs[:, -1:]], axis=1)


def _known_values(
    system: System, naming: Naming, seen: Survey, fixed: Mapping[str, Any]
) -> dict[str, Any]:
    """The fixed parameters, and plain guesses for those that have no size to balance."""
    model, roles = system.model, roles_of(system.model)
    known: dict[str, Any] = dict.fromkeys(roles.exponents, 1.0)
    known |= dict.fromkeys(roles.indices, _USUAL_INDEX)
    for name, (state, ratio) in roles.locations.items():
        axis = model.axis_of_state[state]
        if state >= system.axes:
            known[name] = 0.0
        elif name in system.per_track:
            known[name] = ratio * seen.origins[:, :, :, axis]
        else:
            middle = seen.middle(of_each_series=name in model.per_axis)[:, :, :, axis]
            if name in roles.poles:
                apart = abs(seen.positions[:, :, :, axis] - middle)
                reach = np.fmax.reduce(
                    apart, 3 if name in model.per_axis else (2, 3), keepdims=True
                )
                middle = middle + 2 * roles.poles[name] * reach
            known[name] = ratio * middle
    return known | {name: fixed[name] for name in model.parameters if name in fixed}


def _location(
    system: System, naming: Naming, seen: Survey, index: int, mean: Any
) -> tuple[Floats, Floats]:
    base = naming.bases[index]
    state, ratio = roles_of(system.model).locations[base]
    axis = system.model.axis_of_state[state]
    if state >= system.axes:
        return np.zeros(1), abs(ratio) * (seen.travels / seen.spans)[:, 0, 0, axis, 0]
    series = int(np.argmax(naming.slots[:, system.slots.index(base)] == index))
    apart = np.nan_to_num(ratio * seen.positions[:, 0, :, axis] - mean[:, 0], copy=False)
    width = np.sqrt(np.square(apart).mean(axis=(1, 2)))
    return mean[:, 0, series, 0], np.maximum(width, abs(ratio) * seen.travels[:, 0, 0, axis, 0])


def _spread_scale(
    system: System, seen: Survey, name: str, unknowns: tuple[str, ...], logs: Floats
) -> Floats:
    if name == "error":
        return np.asarray(seen.roughness[:, 0, 0, :, 0].min(axis=1))
    if name == "start_speed":
        return np.asarray((seen.travels / seen.spans)[:, 0, 0, :, 0].max(axis=1))
    if (base := name.removesuffix("_spread")) in unknowns:
        return np.asarray(np.exp(logs[:, -1, unknowns.index(base)]))
    return np.asarray(seen.travels.max(axis=(1, 2, 3, 4)))


def _tilt(
    model: Model,
    naming: Naming,
    seen: Survey,
    known: dict[str, Any],
    unknowns: tuple[str, ...],
    logs: Floats,
    untilted: set[str],
) -> Floats:
    """The natural size of s in s*x**g depends on g; following it keeps the units out."""
    roles = roles_of(model)
    if not (exponents := (roles.exponents | roles.indices) - untilted):
        return _NO_TILT
    tilt = np.zeros((len(logs), len(naming.names), len(naming.names)))
    for exponent in exponents:
        step = 1.0 if exponent in roles.exponents else 0.01
        moved = _sizes(model, seen, known | {exponent: known[exponent] + step}, unknowns)
        for i, (name, base) in enumerate(zip(naming.names, naming.bases, strict=True)):
            if base in unknowns and name not in untilted:
                change = (moved - logs)[:, -1, unknowns.index(base)]
                tilt[:, i, naming.index(exponent)] = change / step
    return tilt


def _steadying_signs(
    model: Model, seen: Survey, known: dict[str, Any], logs: dict[str, Floats]
) -> dict[str, Any]:
    """For each coefficient the sign that damps or confines, so that a start is never explosive."""
    slopes = {name: slope for name, slope in _slopes(model).items() if name in logs}
    if not slopes:
        return {}
    sizes = {name: np.exp(size.T)[..., None, None] for name, size in logs.items()}
    values = sample_values(model, seen, known | sizes)
    signs = {}
    for name, slope in slopes.items():
        with np.errstate(all="ignore"):
            each = slope(values, np) + np.zeros_like(values[model.states[0]])
        agreement = (1.0 * (each > 0) - (each < 0)).mean(axis=(2, 3))[:, :1]
        signs[name] = -np.sign(agreement) * (abs(agreement) > 0.8)
    return signs


@lru_cache(maxsize=256)
def _slopes(model: Model) -> dict[str, Callable[..., Any]]:
    """How each coefficient's term changes with the position and the velocity that it drives."""
    slopes = {}
    for name in roles_of(model).coefficients:
        slope = se.S.Zero
        for drift, axis in zip(model.drift, model.axis_of_state, strict=True):
            term = derivative(drift, se.Symbol(name))
            own = [s for s, a in zip(model.states, model.axis_of_state, strict=True) if a == axis]
            slope += next((d for s in reversed(own) if (d := derivative(term, s)) != 0), 0)
        slopes[name] = evaluator(slope)
    return slopes
