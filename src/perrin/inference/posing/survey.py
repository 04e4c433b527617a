"""The sizes of things in the data, from which every parameter gets its natural scale."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import symengine as se

from perrin.arrays import Floats, Ints
from perrin.compiled.cache import kernel, subroutine
from perrin.engine.schedule import Readings
from perrin.engine.system import System
from perrin.model.balance import Form, Target, as_matrices, conditions
from perrin.model.equation import Model
from perrin.model.roles import roles_of
from perrin.model.symbols import TIME, Expr, evaluator

_FIRST_STEPS = 16
_EXCESS = se.Symbol("force over inertia")


@dataclass(frozen=True, eq=False)
class Survey:
    """Arrays lead with (sets, lags, series, axes, samples), and are of length 1 where all agree."""

    positions: Floats
    origins: Floats
    """Where each sample's track starts."""
    times: Floats
    spans: Floats
    """The time that each lag spans."""
    travels: Floats
    """The root mean square displacement over it."""
    roughness: Floats
    """The largest measurement error that neighbouring readings allow."""
    leaps: Floats
    """The size of the largest steps."""

    def middle(self, of_each_series: bool = False) -> Floats:
        """The mean of the positions that are present."""
        present, over = ~np.isnan(self.positions), 4 if of_each_series else (2, 4)
        total = self.positions.sum(over, where=present, keepdims=True)
        return np.asarray(total / np.maximum(1, present.sum(over, keepdims=True)))


def survey(system: System, readings: Readings, frame: float, edges: Ints, lags: Ints) -> Survey:
    """Set k is readings edges[k]:edges[k + 1], of which an even sample is looked at."""
    sets, dims = len(edges) - 1, len(readings.positions)
    samples = 2048 if system.n_kicks else 256 if sets == 1 else 24
    positions, origins = np.empty((2, sets, dims, samples))
    times, spans = np.empty((sets, samples)), np.empty((sets, len(lags)))
    moments = np.empty((sets, len(lags), dims, 4))
    _sample(readings, frame, edges, lags, positions, origins, times, spans, moments)

    # An axis with no pair of readings at some lag has no say there.
    moments = moments.reshape(sets, len(lags), -1, system.axes, 4)
    with np.errstate(invalid="ignore"):
        moments = (np.nansum(moments, axis=2) / np.isfinite(moments).sum(axis=2))[:, :, None]
    absolute, square, fourth, bend = (moments[..., k, None] for k in range(4))
    # With kicks about, the mean square is theirs, and says little of the quiet steps.
    travels = absolute if system.n_kicks else np.sqrt(square)
    travels = np.where(travels > 0, travels, travels.max(axis=1, keepdims=True))
    roughness = np.sqrt(np.minimum(square / 2, bend / 6)[:, :1])
    with np.errstate(invalid="ignore"):
        # A jump that is not several steps tall is no jump.
        leaps = np.maximum(np.sqrt(fourth / square / 3), 5 * absolute)[:, :1]
    return Survey(
        positions.reshape(sets, 1, -1, system.axes, samples),
        origins.reshape(sets, 1, -1, system.axes, samples),
        times[:, None, None, None],
        spans[..., None, None, None],
        travels,
        np.where(roughness > 0, roughness, travels[:, :1]),
        leaps,
    )


def start_speeds(readings: Readings, frame: float, edges: Ints) -> Floats:
    """The spread given to a track's first velocity: the speed over its first few steps."""
    speeds = np.empty(len(edges) - 1)
    _first_speeds(readings, frame, edges, speeds)
    return speeds


def natural_sizes(
    model: Model,
    seen: Survey,
    known: Mapping[str, Any],
    unknowns: tuple[str, ...],
    any_mass: bool = False,
) -> Floats:
    """(sets, lags, unknowns): log sizes at which the equation moves things as far as they move.

    With `any_mass` the forces balance each other, and what is known sets by how much they exceed
    the inertia. There are then no lags if it does not.
    """
    exponents = tuple((name, known[name]) for name in sorted(roles_of(model).exponents))
    solver, knowns = _plan(model, unknowns, exponents, any_mass)
    if solver is None:
        return np.empty((len(seen.spans), 0, len(unknowns)))
    values = sample_values(model, seen, known)
    logs = np.empty((*seen.spans.shape[:2], len(knowns)))
    with np.errstate(all="ignore"):
        for column, key in enumerate(knowns):
            size = _target(model, seen, key, values) if isinstance(key, Target) else key(values, np)
            logs[..., column] = np.log(_root_mean_square(size))
    return np.where(np.isfinite(logs), logs, 0.0) @ solver.T


def sample_values(model: Model, seen: Survey, known: Mapping[str, Any]) -> dict[Expr, Any]:
    """Every symbol but the unknown parameters, as arrays of (sets, lags, series, samples)."""
    values = {se.Symbol(name): value for name, value in known.items()}
    values[TIME] = seen.times[:, :, :, 0]
    for index, (state, axis) in enumerate(zip(model.states, model.axis_of_state, strict=True)):
        is_position = index < len(model.axes)
        values[state] = (seen.positions if is_position else seen.travels / seen.spans)[
            :, :, :, axis
        ]
    return values


@lru_cache(maxsize=256)
def _plan(
    model: Model,
    unknowns: tuple[str, ...],
    exponents: tuple[tuple[str, float], ...],
    any_mass: bool,
) -> tuple[Floats | None, list[Target | Callable[..., Any]]]:
    symbols = [se.Symbol(name) for name in unknowns]
    powers = {se.Symbol(name): value for name, value in exponents}
    forms = conditions(model, lambda part: part.free_symbols.isdisjoint(symbols), powers)
    sought = [*symbols, *[_EXCESS] * any_mass]
    if any_mass:
        forms = [form | {_EXCESS: _on_velocities(model, form)} for form in forms if 0 not in form]
    left, right, knowns = as_matrices(forms, sought)
    sizes = [key if isinstance(key, Target) else evaluator(key) for key in knowns]
    inverse = np.linalg.pinv(left)
    if any_mass and not np.isclose(inverse[-1] @ left[:, -1], 1):
        return None, sizes
    return (inverse @ right)[: len(symbols)], sizes


def _on_velocities(model: Model, form: Form) -> float:
    """The power in which a condition holds the sizes of all that pushes a velocity."""
    return sum(
        power
        for key, power in form.items()
        if isinstance(key, Target)
        and (
            key.kind in ("jump", "stable") or (key.kind != "rate" and key.number >= len(model.axes))
        )
    )


def _target(model: Model, seen: Survey, target: Target, values: Mapping[Hashable, Any]) -> Any:
    kind, state = target
    if kind not in ("force", "noise"):
        kick = model.kicks[state]
        state = kick.state
    span, step = seen.spans[:, :, :, 0], seen.spans[:, :1, :, 0]
    axis, is_velocity = model.axis_of_state[state], state >= len(model.axes)
    change = seen.travels[:, :, :, axis] / (span if is_velocity else 1)
    if kind == "force":
        return change / span
    if kind == "noise":
        return change / np.sqrt(span)
    if kind == "stable":
        return 0.5 * change / span ** (1 / evaluator(kick.law)(values, np))
    return 0.1 / span if kind == "rate" else seen.leaps[:, :, :, axis] / step**is_velocity


def _root_mean_square(size: Any) -> Any:
    if np.ndim(size) == 0:
        return abs(size)
    if size.shape[2:] == (1, 1):
        return abs(size[:, :, 0, 0])
    seen = np.isfinite(size)
    return np.sqrt(np.square(size).sum(axis=(2, 3), where=seen) / seen.sum(axis=(2, 3)))


@kernel
def _sample(
    readings: Readings,
    frame: float,
    edges: Ints,
    lags: Ints,
    positions: Floats,
    origins: Floats,
    times: Floats,
    spans: Floats,
    moments: Floats,
) -> None:
    x, _, stamps, starts = readings
    samples = times.shape[1]
    counts = np.empty(moments.shape[1:3])
    track = 0
    for k in range(len(edges) - 1):
        moments[k], spans[k], counts[:] = 0.0, 0.0, 0.0
        for sample in range(samples):
            i = edges[k] + sample * (edges[k + 1] - edges[k]) // samples
            while starts[track + 1] <= i:
                track += 1
            first, last = starts[track], starts[track + 1] - 1
            times[k, sample] = stamps[i] if stamps.size else (i - first) * frame
            for axis in range(len(x)):
                positions[k, axis, sample], origins[k, axis, sample] = x[axis, i], x[axis, first]
            for number, lag in enumerate(lags):
                for axis in range(len(x)):
                    low = _present(x[axis], max(first, min(i, last - lag)), last)
                    high = _present(x[axis], min(low + lag, last), last)
                    span = stamps[high] - stamps[low] if stamps.size else (high - low) * frame
                    step, after = (
                        x[axis, high] - x[axis, low],
                        _present(x[axis], min(high + 1, last), last),
                    )
                    bend = x[axis, after] - x[axis, high] - step if after > high else 2 * step
                    if span > 0 and np.isfinite(bend):
                        counts[number, axis] += 1
                        # The harmonic mean of the roots heeds neither long pauses nor near ties.
                        spans[k, number] += 1 / np.sqrt(span)
                        for power, term in enumerate((abs(step), step**2, step**4, bend**2)):
                            moments[k, number, axis, power] += term
        for number in range(len(lags)):
            spans[k, number] = (counts[number].sum() / spans[k, number]) ** 2
            for axis in range(len(x)):
                for power in range(4):
                    moments[k, number, axis, power] /= counts[number, axis]


@subroutine
def _present(x: Floats, reading: int, last: int) -> int:
    """The first reading from here on that this axis has, if there is one nearby."""
    stop = min(last, reading + _FIRST_STEPS)
    while reading < stop and np.isnan(x[reading]):
        reading += 1
    return reading


@kernel
def _first_speeds(readings: Readings, frame: float, edges: Ints, speeds: Floats) -> None:
    x, _, stamps, starts = readings
    track = 0
    for k in range(len(speeds)):
        distance = duration = 0.0
        while track < len(starts) - 1 and starts[track] < edges[k + 1]:
            for i in range(starts[track] + 1, starts[track + 1]):
                if i > starts[track] + _FIRST_STEPS and distance > 0:
                    break
                for axis in range(len(x)):
                    step = x[axis, i] - x[axis, i - 1]
                    if np.isfinite(step):
                        distance += step**2
                        duration += (stamps[i] - stamps[i - 1] if stamps.size else frame) ** 2
            track += 1
        speeds[k] = np.sqrt(distance / duration)
