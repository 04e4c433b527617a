"""Quantities that follow from the parameters, with intervals."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import symengine as se

from perrin.arguments import sigmas_for
from perrin.arrays import Floats
from perrin.data.tracks import Tracks
from perrin.data.units import factor, in_si, magnitude, unit_label
from perrin.errors import InputError
from perrin.inference.posing.uncertain import error_of, value_and_error
from perrin.inference.trust.estimate import Estimate, limit_text, within_interval
from perrin.inference.trust.functions import interval_of, slope_of
from perrin.inference.trust.intervals import Solution
from perrin.model.dimensions import Dimension, dimension_of
from perrin.model.parser import parse_expression
from perrin.model.quantities import CYCLIC, quantities
from perrin.model.symbols import BOLTZMANN, Expr, evaluator

INPUTS: dict[str, Dimension] = {
    "temperature": (0, 0, 0, 1),
    "radius": (1, 0, 0, 0),
    "viscosity": (-1, -1, 1, 0),
}


def usual_quantities(
    solution: Solution, given: Mapping[str, Any], level: float
) -> dict[str, Estimate]:
    """All that the equation and these further inputs allow."""
    problem = solution.problem
    for name in set(given) - set(INPUTS):
        raise InputError(f"No usual quantity needs {name!r}; give {', '.join(INPUTS)}.")
    known = {*problem.naming.names, *given, BOLTZMANN.name}
    estimates = {
        name: derive(solution, name, given, level)
        for name, expression in quantities(problem.system.model).items()
        if {symbol.name for symbol in expression.free_symbols} <= known
        and name not in given
        and (name != "volatility" or problem.tracks.logged or problem.system.n_kicks)
    }
    # A force that repels has no time of relaxation, nor any of what follows from one.
    return {name: estimate for name, estimate in estimates.items() if estimate.value >= 0}


def derive(solution: Solution, text: str, given: Mapping[str, Any], level: float) -> Estimate:
    """A usual quantity by name, or any expression in the parameters and the `given` inputs."""
    problem, naming = solution.problem, solution.problem.naming
    named = {
        se.Symbol(name): e for name, e in quantities(naming.model).items() if name not in given
    }
    expression = parse_expression(text).xreplace(named)
    names = sorted(symbol.name for symbol in expression.free_symbols - {BOLTZMANN})
    for name in set(names) - {*naming.names, *given}:
        if name in INPUTS:
            raise InputError(f"{text} needs the {name}; give it too, as in {name}=...")
        raise naming.unknown(name, "The expression")

    values = problem.coordinates.value(solution.point)
    dimensions = INPUTS | naming.dimensions(dict(zip(naming.names, values, strict=True)))
    units, factors = _working_units(problem.tracks, expression, names, dimensions, naming.names)
    inputs = {
        name: _input(given[name], dimensions.get(name), units)
        for name in names
        if name not in naming.names
    }
    compute = evaluator(expression)

    def function(points: Floats, **moved: float) -> Floats:
        columns = (problem.coordinates.value(points) * factors).T
        known = {name: value for name, (value, _) in inputs.items()} | moved
        known |= dict(zip(naming.names, columns, strict=True))
        with np.errstate(all="ignore"):
            return np.full(
                len(points), compute({se.Symbol(k): v for k, v in known.items()}, np), float
            )

    unit = unit_in(units, dimension_of(expression, dimensions))
    if text in CYCLIC and unit:
        unit = {"1/s": "Hz", "1/ms": "kHz", "1/µs": "MHz"}.get(unit, f"cycles{unit[1:]}")
    point = solution.point[None]
    value = float(function(point)[0])
    if math.isnan(value):
        return Estimate(value, math.inf, -math.inf, math.inf, False, unit, "any")
    slope = slope_of(solution, function)
    low, high, ends = interval_of(solution, function, slope, level)
    outside = math.hypot(
        *(
            (function(point, **{name: x + e / 100})[0] - value) * 100
            for name, (x, e) in inputs.items()
        )
    )
    if outside:
        reach = sigmas_for(level) * outside
        low = low if ends.is_open[0] else value - math.hypot(value - low, reach)
        high = value + math.hypot(high - value, reach)
    inside = math.sqrt(abs(slope @ solution.covariance @ slope)) * solution.misfit_factor(slope)
    stderr = math.hypot(inside, outside)
    limit = limit_text(low, high, ends.is_open)
    stderr = stderr if limit else within_interval(stderr, low, high, level)
    return Estimate(value, stderr, float(low), float(high), not limit, unit, limit)


def unit_in(tracks: Tracks, dimension: Dimension | None, *, angular: bool = False) -> str | None:
    # A logarithm is a pure number.
    powers = (0.0, *dimension[1:]) if dimension and tracks.logged else dimension
    return unit_label(powers, tracks.length_unit, tracks.time_unit, angular=angular)


def _working_units(
    tracks: Tracks,
    expression: Expr,
    used: list[str],
    dimensions: Mapping[str, Dimension | None],
    names: tuple[str, ...],
) -> tuple[Tracks, Floats]:
    """With kB or a physical input about, all goes to SI. Returns each parameter's factor."""
    if not (expression.has(BOLTZMANN) or set(used) & (set(INPUTS) - set(names))):
        return tracks, np.ones(len(names))
    si = in_si(replace(tracks, positions=tracks.positions[:, :1], stamps=None, errors=None))
    length, time = (
        factor(tracks.length_unit, si.length_unit),
        factor(tracks.time_unit, si.time_unit),
    )
    for name in used:
        if name in names and dimensions[name] is None and (length, time) != (1, 1):
            raise InputError(f"The unit of {name} is unknown; fit the data in metres and seconds.")
    powers = np.array([dimensions[name] or (0, 0, 0, 0) for name in names])
    si = replace(si, length_unit="m", time_unit="s")
    return si, length ** powers[:, 0] * time ** powers[:, 1]


def _input(given: Any, dimension: Dimension | None, units: Tracks) -> tuple[float, float]:
    def convert(value: Any) -> float:
        return magnitude(value, dimension, units.length_unit, units.time_unit)

    if pair := value_and_error(given):
        return convert(pair[0]), error_of(*pair, convert)
    return convert(given), 0.0
