"""The named models, which are only equations."""

import difflib
import re
from functools import lru_cache

from perrin.errors import InputError
from perrin.model.equation import Model, parse_model

_THERMAL = "sqrt(2*friction*kB*temperature)*dB"
_WELLS = "a*(x - center) - b*(x - center)**3"

EQUATIONS = {
    "diffusion": "dx = sqrt(2*D)*dB",
    "drift": "dx = velocity*dt + sqrt(2*D)*dB",
    "trap": "dx = -rate*(x - center)*dt + sqrt(2*D)*dB",
    "persistent": "dv = -gamma*v*dt + sigma*dB",
    "oscillator": "dv = (-gamma*v - omega**2*(x - center))*dt + sigma*dB",
    "particle": f"mass*dv = -friction*v*dt + {_THERMAL}",
    "bead": f"friction*dx = -stiffness*(x - center)*dt + {_THERMAL}",
    "inertial_bead": f"mass*dv = (-friction*v - stiffness*(x - center))*dt + {_THERMAL}",
    "double_well": f"dx = ({_WELLS})*dt + sqrt(2*D)*dB",
    "inertial_double_well": f"dv = (-gamma*v + {_WELLS})*dt + sigma*dB",
    "gbm": "dx = mu*x*dt + sigma*x*dB",
    "cir": "dx = -rate*(x - center)*dt + sigma*sqrt(x)*dB",
    "ckls": "dx = -rate*(x - center)*dt + sigma*x**exponent*dB",
    "merton": "dx = mu*dt + sigma*dB + size*dJ(rate, mean/size)",
}

NOISES = ("jumps", "stable")
"""Added to a name, as in "trap+jumps"."""

_AMPLITUDE = r"(?:sqrt\([^()]*\)|\w+)((?:\*sqrt\(x\)|\*x|\*\*exponent)*)\*dB"
"""The constant that sizes the noise, and then any factor in x."""
_POSITIVE = frozenset({"rate", "gamma", "stiffness", "b"})
_PER_AXIS = frozenset({"center", "velocity"})


def as_model(model: str | Model) -> Model:
    """The model with this name or equation."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, str):
        raise InputError(
            f"A model is a name or an equation, not {type(model).__name__}; pass text."
        )
    return _resolve(model)


def restore_model(name: str, equation: str) -> Model:
    """A saved model as it was then, whatever its name stands for now."""
    return (
        as_model(equation)
        if name == equation
        else parse_model(equation, name, _POSITIVE, _PER_AXIS)
    )


def with_noise(model: Model, noise: str) -> Model:
    """A one-axis equation with jumps beside its Gaussian noise, or stable noise in its place."""
    if noise == "jumps":
        if model.kicks:
            raise InputError(f"{model.name} has jumps already; write an equation to add more.")
        equation = f"{model.equation} + size*dJ(jump_rate)"
    else:
        equation = re.sub(_AMPLITUDE, r"scale\1*dL(alpha)", model.equation)
    name = f"{model.name}+{noise}" if model.name != model.equation else None
    return parse_model(equation, name, model.positive, model.per_axis)


@lru_cache(maxsize=256)
def _resolve(text: str) -> Model:
    name = text.strip().lower().replace("-", "_").replace(" ", "_")
    if name in EQUATIONS:
        return parse_model(EQUATIONS[name], name, _POSITIVE, _PER_AXIS)
    base, _, noise = (part.strip("_") for part in name.partition("+"))
    if base in EQUATIONS and noise in NOISES:
        return with_noise(_resolve(base), noise)
    if name.isidentifier() and len(name) < 100:
        close = difflib.get_close_matches(name, EQUATIONS, n=1)
        hint = f"did you mean {close[0]!r}? Otherwise " if close else ""
        raise InputError(
            f"No model is named {text!r}; {hint}write an equation or use one of "
            f"{', '.join(EQUATIONS)}."
        )
    return parse_model(text)
