"""The physical quantities that an equation's parameters stand for, as expressions in them."""

import math
from functools import lru_cache

import symengine as se

from perrin.model.equation import Model
from perrin.model.symbols import BOLTZMANN, TIME, Expr, derivative

TEMPERATURE, RADIUS, VISCOSITY, MASS = map(
    se.Symbol, ("temperature", "radius", "viscosity", "mass")
)

CYCLIC = frozenset({"corner_frequency", "frequency"})
"""In cycles, not radians, per unit of time."""


@lru_cache(maxsize=256)
def quantities(model: Model) -> dict[str, Expr]:
    """Those of an equation of one axis. Some need a temperature, a radius or a viscosity too."""
    if len(model.axes) > 1:
        return {}
    force, variance = model.drift[-1], model.noise[-1] ** 2
    for kick in model.kicks:
        # Stable noise has no variance, and so nothing that is defined through one.
        variance += TIME if kick.is_stable else kick.law * kick.size**2 * (1 + kick.mean**2)
    pull, damping = (-derivative(force, state) for state in (model.states[0], model.states[-1]))
    found: dict[str, Expr] = {}
    if model.order == 1:
        diffusion, rate = variance / 2, pull
        found["volatility"] = se.sqrt(variance)
        if rate != 0:
            found["relaxation_time"], found["half_life"] = 1 / rate, math.log(2) / rate
            found["corner_frequency"] = rate / (2 * math.pi)
            found["rms_position"] = se.sqrt(diffusion / rate)
    elif damping != 0 and model.noise[0] == 0 and model.drift[0] == model.states[1]:
        diffusion, rate = variance / (2 * damping**2), pull / damping
        found["rms_speed"] = se.sqrt(variance / (2 * damping))
        if rate == 0:
            found["persistence_time"], found["D"] = 1 / damping, diffusion
        else:
            natural = se.sqrt(pull) if not pull.is_Pow else pull.args[0] ** (pull.args[1] / 2)
            found["frequency"], found["quality_factor"] = natural / (2 * math.pi), natural / damping
            found["rms_position"] = se.sqrt(diffusion / rate)
        found["mass"] = 2 * damping * BOLTZMANN * TEMPERATURE / variance
    else:
        return {}
    friction = se.Symbol("friction")
    if "friction" not in model.parameters or not model.uses_boltzmann:
        friction = found["friction"] = BOLTZMANN * TEMPERATURE / diffusion
    if rate != 0:
        found["stiffness"] = rate * friction
    found["viscosity"] = friction / (6 * math.pi * RADIUS)
    found["radius"] = friction / (6 * math.pi * VISCOSITY)
    return {
        name: expression
        for name, expression in found.items()
        if name not in model.parameters
        and diffusion != 0
        and expression.free_symbols.isdisjoint([*model.states, TIME])
    }
