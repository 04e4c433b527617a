"""Linear forces such as a - x/tau, in which a constant takes up any shift of the origin.

The other parameters are sized as if the data lay about zero. Each constant then starts at the value
that balances its force in their middle.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import symengine as se

from perrin.arrays import Floats
from perrin.inference.posing.coordinates import Coordinates
from perrin.inference.posing.naming import Naming
from perrin.inference.posing.survey import Survey
from perrin.model.equation import Model
from perrin.model.roles import roles_of
from perrin.model.symbols import TIME, Expr, derivative, evaluate


def offsets_of(model: Model, constrained: Collection[str]) -> dict[str, Expr]:
    """Each constant and its force; none at all unless every pull has a free one of its own."""
    roles, positions = roles_of(model), model.states[: len(model.axes)]
    if not model.is_linear or roles.locations:
        return {}

    def is_offset(name: str, force: Expr) -> bool:
        symbol = se.Symbol(name)
        is_own = [drift for drift in model.drift if symbol in drift.free_symbols] == [force]
        return is_own and derivative(force, symbol).free_symbols.isdisjoint([TIME, *model.states])

    pulls = [force for force in model.drift if not force.free_symbols.isdisjoint(positions)]
    free = sorted(roles.coefficients.difference(constrained))
    found = {next((name for name in free if is_offset(name, pull)), ""): pull for pull in pulls}
    return {} if "" in found else found


def about_zero(seen: Survey) -> Survey:
    return replace(seen, positions=seen.positions - seen.middle())


def balanced(
    offsets: dict[str, Expr], naming: Naming, seen: Survey, coordinates: Coordinates, starts: Floats
) -> Floats:
    """`starts` is (sets, time scales, names)."""
    model, starts = naming.model, starts.copy()
    values = np.moveaxis(coordinates.values(starts, np.arange(len(starts))), -1, 0)
    known = dict(zip(map(se.Symbol, naming.names), values, strict=True))
    known |= dict.fromkeys([TIME, *model.states], 0.0)
    known |= dict(zip(model.states, np.moveaxis(seen.middle()[:, :, 0, :, 0], -1, 0), strict=False))
    for name, force in offsets.items():
        index, slope = naming.index(name), derivative(force, se.Symbol(name))
        excess = evaluate(force, known) / evaluate(slope, known)
        starts[..., index] -= excess / coordinates.scale[:, [index]]
    return starts
