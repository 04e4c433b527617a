"""Tracks from an equation and its parameters."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import symengine as se

from perrin.arguments import whole_number
from perrin.arrays import Floats, Seed
from perrin.data.tracks import Tracks
from perrin.data.units import in_si, time_step
from perrin.engine.system import ERROR, EXPOSURE, System, system_of
from perrin.errors import InputError
from perrin.inference.posing.domain import check_values
from perrin.inference.posing.naming import Naming, naming_of
from perrin.inference.posing.pose import as_numbers, check_exposure
from perrin.inference.search.replicas import draw_readings
from perrin.model.equation import Model
from perrin.model.linearised import eigenvalues
from perrin.model.named import as_model
from perrin.model.roles import roles_of
from perrin.model.symbols import AXES, TIME, derivative, evaluate

MAX_READINGS = 1_000_000_000

_RELAXATIONS, _FEWEST_LEAD_STEPS, _MOST_LEAD_STEPS = 20, 50, 5000


class Near(NamedTuple):
    """As `initial`: a typical state, from which the motion is left to settle first."""

    state: Floats


def simulate(
    model: str | Model,
    params: Mapping[str, Any],
    *,
    n: int,
    dt: Any,
    tracks: int = 1,
    dims: int = 1,
    exposure: Any = 0,
    initial: Any = None,
    rng: Seed = None,
) -> Tracks:
    """Draw `tracks` tracks of `n` readings, `dt` apart from t = 0. Exact for linear equations.

    `params` may include `error`, and a scatter between tracks such as `velocity_spread`; a centre's
    scatter only shifts tracks, and is left out. Tracks start in equilibrium where there is one, and
    otherwise at 0 (or at 1, where the noise vanishes at 0). `initial` gives the state instead: x,
    or (x, v).
    """
    model = as_model(model)
    check_counts(n=n, tracks=tracks, dims=dims)
    step, time_unit = time_step(dt)
    axes = (
        model.axes if len(model.axes) > 1 and dims in (1, len(model.axes)) else tuple(AXES[:dims])
    )
    starts = n * np.arange(tracks + 1)
    result = Tracks(
        np.empty((0, 0)), starts, None, step, np.arange(tracks), axes, time_unit=time_unit
    )
    if model.uses_boltzmann:
        result = replace(in_si(result), length_unit="m", time_unit="s")
    assert result.step is not None

    generator = np.random.default_rng(rng)
    spreads = spreads_in(params, model)
    own = {
        name: value
        for name, value in params.items()
        if name not in spreads and name != "start_speed"
    }
    system = system_of(model)
    naming = naming_of(system, axes)
    numbers = complete(naming, result, own | ({"exposure": exposure} if exposure else {}))
    numbers["exposure"] = check_exposure(numbers["exposure"], result.step)
    values = np.array([numbers.get(name, 0.0) for name in naming.names])[naming.slots]
    state, lead, is_free = _beginning(system, values, result.step, initial)
    values, state = values[:, None].repeat(tracks, axis=1), state[:, None].repeat(tracks, axis=1)
    for name, spread in spreads.items():
        if (base := name.removesuffix("_spread")) not in model.parameters:
            raise naming.unknown(name, "params")
        if base not in roles_of(model).locations:
            width = abs(
                *as_numbers(
                    naming, result, {naming.names[naming.bases.index(base)]: spread}
                ).values()
            )
            values[..., system.slots.index(base)] += generator.normal(0, width, values.shape[:2])

    times = np.tile(np.arange(n, dtype=np.float64) * result.step, tracks)
    positions = draw_readings(
        model, values, state, lead, times, starts, (result.step,) * 2, generator
    )
    if not np.isfinite(positions).all():
        raise InputError(
            "The simulated motion overflowed or left the equation's domain by t = "
            f"{times[~np.isfinite(positions).all(axis=0)].min():g}; check the signs of the "
            "parameters, or give an initial state."
        )
    by_track = positions.reshape(len(values), system.axes, tracks, n)
    by_track[:, is_free] -= by_track[:, is_free, :, :1]
    if error := values[0, 0, ERROR]:
        positions += generator.normal(0, error, positions.shape)
    return replace(result, positions=positions)


def spreads_in(params: Mapping[str, Any], model: Model) -> dict[str, Any]:
    """Those that say how a parameter scatters between tracks."""
    return {k: v for k, v in params.items() if k.endswith("_spread") and k not in model.parameters}


def complete(naming: Naming, units: Tracks, params: Mapping[str, Any]) -> dict[str, float]:
    """`params` as numbers by full name. Error, exposure and a named model's center default to 0."""
    numbers = as_numbers(naming, units, naming.spell_out(params, "params"))
    check_values(naming, numbers)
    centred = naming.model.is_linear or "b" in naming.model.parameters
    for name, base in zip(naming.names, naming.bases, strict=True):
        if name in ("error", "exposure") or (
            base == "center" and base in naming.model.per_axis and centred
        ):
            numbers.setdefault(name, 0.0)
    if missing := [name for name in naming.names if name not in {*numbers, "start_speed"}]:
        raise InputError(
            f"No value is given for {', '.join(missing)}; give one for each parameter."
        )
    return numbers


def check_counts(**counts: Any) -> None:
    for name, count in counts.items():
        whole_number(count, name, 1, len(AXES) if name == "dims" else MAX_READINGS)
    if math.prod(map(int, counts.values())) > MAX_READINGS:
        raise InputError(f"That is over {MAX_READINGS:,} readings in all; ask for fewer at a time.")


def _beginning(
    system: System, values: Floats, step: float, initial: Any
) -> tuple[Floats, float, list[int]]:
    """Each series' state, how long before t = 0 it holds, and the axes to shift to 0 afterwards."""
    model, size = system.model, len(system.model.states)
    state = np.zeros((len(values), size))
    if initial is not None and not isinstance(initial, Near):
        given = np.atleast_1d(np.asarray(initial, dtype=float))
        if (
            given.ndim > 2
            or given.shape[-1] > size
            or given.size // given.shape[-1] not in (1, len(values))
        ):
            names = ", ".join(map(str, model.states))
            raise InputError(
                f"initial has shape {given.shape}; give ({names}), or one such an axis."
            )
        state[:, : given.shape[-1]] = given
        return state, 0.0, []

    for name, (index, ratio) in roles_of(model).locations.items():
        state[:, index] = values[:, system.slots.index(name)] / ratio
    known = system.by_symbol(values[0]) | {TIME: np.float64(0)}

    def at_state(expressions: Any) -> Floats:
        there = known | dict(zip(model.states, state[0], strict=True))
        with np.errstate(all="ignore"):
            return np.array([evaluate(each, there) for each in expressions], dtype=float)

    noises = [*model.noise, *(kick.size for kick in model.kicks)]
    # What falls towards a point where all motion stops has no equilibrium to start from.
    is_absorbed = not at_state([*model.drift, *noises]).any()
    if initial is not None:
        state[:] = np.where(np.isnan(near := initial.state[:, :size]), state, near)
    noise = at_state(noises)
    if not (
        model.is_linear or (noise.any() and np.isfinite(noise.sum() + at_state(model.drift).sum()))
    ):
        state[:, : system.axes] = 1.0
    rates = -eigenvalues(model, known | dict(zip(model.states, state[0], strict=True))).real
    slopes = [derivative(drift, each) for drift in model.drift for each in model.states]
    is_curved = any(not slope.free_symbols.isdisjoint(model.states) for slope in slopes)
    is_curved |= any(drift.atoms(se.sign) for drift in model.drift)
    felt = {symbol for expression in model.expressions() for symbol in expression.free_symbols}
    is_free = [axis for axis in range(system.axes) if model.states[axis] not in felt]
    resolved = rates[abs(rates) > 1e-12 * abs(rates).max()]
    is_settling = resolved.size and (resolved > 0).all() and len(resolved) + len(is_free) >= size
    if not (is_curved or (is_settling and not is_absorbed)):
        return state, 0.0, []
    steps = _RELAXATIONS / abs(resolved).min() / step if resolved.size else _MOST_LEAD_STEPS
    most = np.inf if system.is_exact and not model.kicks else _MOST_LEAD_STEPS
    lead = np.ceil(np.clip(steps, _FEWEST_LEAD_STEPS * is_curved, most)) * step
    return state, float(lead + values[0, EXPOSURE]), is_free
