"""Each parameter's dimension, as it follows from the equation."""

from collections.abc import Hashable, Mapping

import numpy as np
import symengine as se

from perrin.arrays import Floats
from perrin.model.balance import Form, Target, as_matrices, conditions
from perrin.model.equation import Model
from perrin.model.roles import roles_of
from perrin.model.symbols import (
    BOLTZMANN,
    POSITIONS,
    TIME,
    VELOCITIES,
    Expr,
    evaluate,
    factors,
    parts,
)

type Dimension = tuple[float, ...]
"""Exponents of length, time, mass and temperature."""

LENGTH, DURATION, MASS, TEMPERATURE = np.eye(4)

_FIXED: dict[Hashable, Floats] = {
    **dict.fromkeys(POSITIONS, LENGTH),
    **dict.fromkeys(VELOCITIES, LENGTH - DURATION),
    TIME: DURATION,
    BOLTZMANN: 2 * LENGTH - 2 * DURATION + MASS - TEMPERATURE,
}


def dimensions(model: Model, values: Mapping[str, float]) -> dict[str, Dimension | None]:
    """None where the equation leaves a dimension open. Exponents are taken from `values`."""
    roles = roles_of(model)
    powers = roles.exponents | roles.indices
    exponents = {se.Symbol(name): values.get(name, np.nan) for name in model.parameters}
    unknowns = [se.Symbol(name) for name in model.parameters if name not in roles.exponents]
    forms = conditions(model, lambda part: not part.free_symbols, exponents) + _conventions(model)
    left, right, knowns = as_matrices(forms, unknowns)
    given = np.array([_dimension(model, key, exponents) for key in knowns]).reshape(-1, 4)
    wanted = np.array([row[row != 0] @ given[row != 0] for row in right]).reshape(-1, 4)
    usable = np.isfinite(left).all(axis=1) & np.isfinite(wanted).all(axis=1)
    left, wanted = left[usable], wanted[usable]
    inverse = np.linalg.pinv(left)
    solution = inverse @ wanted
    # A bare term such as x**3 hides a unit in its factor of 1, which can spoil its neighbours.
    spoilt = abs(left[~np.isclose(left @ solution, wanted).all(axis=1)]).sum(axis=0) > 0
    settled = np.isclose(np.diag(inverse @ left), 1) & ~spoilt
    return {
        **{
            symbol.name: tuple((row.round(9) + 0.0).tolist()) if known else None
            for symbol, row, known in zip(unknowns, solution, settled, strict=True)
        },
        **dict.fromkeys(powers, (0.0,) * 4),
        "error": tuple(LENGTH),
        "exposure": tuple(DURATION),
        "start_speed": tuple(LENGTH - DURATION),
    }


def dimension_of(expression: Expr, known: Mapping[str, Dimension | None]) -> Dimension | None:
    """The dimension of an expression in the parameters."""

    def walk(part: Expr) -> Floats:
        if part.is_Symbol:
            return _FIXED.get(part, np.array(known.get(part.name) or [np.nan] * 4))
        if part.is_Mul:
            return np.asarray(sum(walk(factor) for factor in part.args))
        if part.is_Pow and part.args[0] != se.E:
            base, power = part.args
            return walk(base) * (np.nan if power.free_symbols else float(power))
        if part.is_Add or isinstance(part, se.Abs):
            first, *others = (walk(term) for term in part.args)
            return first if all(np.allclose(first, other) for other in others) else first * np.nan
        return np.zeros(4)

    found = walk(expression)
    return tuple(found.tolist()) if np.isfinite(found).all() else None


def _conventions(model: Model) -> list[Form]:
    """Positions alone cannot show what is a mass or a temperature; the way of writing does."""
    forms: list[Form] = []
    for state, inertia in zip(model.states, model.inertia, strict=True):
        if inertia.is_Symbol and (state in VELOCITIES or model.uses_boltzmann):
            forms.append({inertia: 1.0, "mass" if state in VELOCITIES else "friction": -1.0})
    for part in [part for expression in model.expressions() for part in parts(expression)]:
        if BOLTZMANN in factors(part):
            named = [f for f in factors(part) if f.is_Symbol and f.name.startswith(("T", "temp"))]
            forms += [{symbol: 1.0, "temperature": -1.0} for symbol in named]
    return forms


def _dimension(model: Model, key: Hashable, exponents: Mapping[Expr, float]) -> Floats:
    if isinstance(key, str):
        return np.array(
            {"mass": MASS, "friction": MASS - DURATION, "temperature": TEMPERATURE}[key]
        )
    if not isinstance(key, Target):
        return _FIXED.get(key, np.zeros(4))
    if key.kind in ("force", "noise"):
        return np.array(_FIXED[model.states[key.number]] - DURATION * (1, 0.5)[key.kind == "noise"])
    kick = model.kicks[key.number]
    if key.kind == "rate":
        return np.array(-DURATION)
    power = 1 / evaluate(kick.law, exponents) if kick.is_stable else 0.0
    return np.array(_FIXED[model.states[kick.state]] - DURATION * power)
