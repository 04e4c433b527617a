"""What each parameter does in its equation, read from the equation's form."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

import symengine as se

from perrin.model.equation import Model
from perrin.model.symbols import TIME, Expr, derivative, factors, parts, terms

_PERIODIC = (se.sin, se.cos, se.tan)


@dataclass(frozen=True)
class Roles:
    positive: frozenset[str]
    coefficients: frozenset[str]
    """Signed parameters in which the force is jointly linear."""
    locations: dict[str, tuple[int, float]]
    """c in (x - c): the state that it is set against, and its value per unit of that state."""
    poles: dict[str, float]
    """Locations that the motion cannot cross, as in 1/(x + c); and the side on which they lie."""
    exponents: frozenset[str]
    indices: frozenset[str]
    """Stable indices."""
    frequencies: dict[str, Expr]
    """w in cos(w*t) or cos(w*x), with the part of the argument that holds it."""
    phases: frozenset[str]
    widths: frozenset[str]
    """The others that stand inside a function, such as l in tanh(x/l)."""
    in_force: frozenset[str]
    jump_sizes: frozenset[str]
    restoring: dict[str, float]
    """Those that set how the force changes with position, and the power in which they do."""
    damping: dict[str, float]
    """Likewise with velocity."""


@lru_cache(maxsize=256)
def roles_of(model: Model) -> Roles:
    every_part = [part for expression in model.expressions() for part in parts(expression)]
    powers = [part.args for part in every_part if part.is_Pow]
    locations = _locations(model, every_part)
    frequencies, phases = _periodic(model, every_part, locations)
    exponents = _names(model, *(exponent for base, exponent in powers if base != se.E))
    indices = _names(model, *(kick.law for kick in model.kicks if kick.is_stable))
    in_force = _names(model, *model.drift)

    needs_sign = [base for base, power in powers if not power.is_Integer or power < 0]
    needs_sign += [part.args[0] for part in every_part if isinstance(part, se.log)]
    needs_sign += [kick.law for kick in model.kicks]
    amplitudes = [*model.noise, *(kick.size for kick in model.kicks)]
    positive = (
        _lone_factors(model, needs_sign)
        | (_lone_factors(model, amplitudes) - in_force)
        | {name for name in model.parameters if _is_even(model, se.Symbol(name))}
        | set(frequencies)
        | (model.positive & set(model.parameters))
    ) - indices - phases - set(locations)  # fmt: skip

    inside = [part.args[0] for part in every_part if isinstance(part, se.Function)]
    inside += [exponent for base, exponent in powers if base == se.E]
    special = exponents | phases | set(frequencies) | set(locations)
    signed = in_force - positive - special - _names(model, *amplitudes)
    return Roles(
        positive=positive,
        coefficients=_jointly_linear(model, signed),
        locations=locations,
        poles=_poles(model, needs_sign),
        exponents=exponents - indices,
        indices=indices,
        frequencies=frequencies,
        phases=phases,
        widths=_names(model, *inside) - special,
        in_force=in_force,
        jump_sizes=_names(model, *(kick.size for kick in model.kicks if not kick.is_stable)),
        restoring=_in_slopes(model, model.states[: len(model.axes)], locations),
        damping=_in_slopes(model, model.states[len(model.axes) :], locations),
    )


def _names(model: Model, *expressions: Expr) -> frozenset[str]:
    names = {symbol.name for expression in expressions for symbol in expression.free_symbols}
    return frozenset(names.intersection(model.parameters))


def _lone_factors(model: Model, expressions: list[Expr]) -> frozenset[str]:
    bases = [f.args[0] if f.is_Pow else f for e in expressions for f in factors(e)]
    return _names(model, *(base for base in bases if base.is_Symbol))


def _is_even(model: Model, parameter: Expr) -> bool:
    return all(e.xreplace({parameter: -parameter}) == e for e in model.expressions())


def _jointly_linear(model: Model, candidates: frozenset[str]) -> frozenset[str]:
    chosen: list[Expr] = []
    for symbol in [se.Symbol(name) for name in model.parameters if name in candidates]:
        slopes = [derivative(drift, symbol) for drift in model.drift]
        if all(slope.free_symbols.isdisjoint([symbol, *chosen]) for slope in slopes):
            chosen.append(symbol)
    return _names(model, *chosen)


def _in_slopes(model: Model, states: tuple[Expr, ...], but: Collection[str]) -> dict[str, float]:
    powers = {}
    for slope in [derivative(drift, state) for drift in model.drift for state in states]:
        for name in _names(model, slope).difference(but):
            power = derivative(slope, se.Symbol(name)) * se.Symbol(name) / slope
            powers[name] = float(power) if power.is_Number else 1.0
    return powers


def _locations(model: Model, every_part: list[Expr]) -> dict[str, tuple[int, float]]:
    locations = {}
    for part in every_part:
        if not part.is_Add or part in model.drift:
            continue
        slopes = {symbol: derivative(part, symbol) for symbol in part.free_symbols}
        plain = {symbol: float(s) for symbol, s in slopes.items() if s.is_Number and s != 0}
        states = [index for index, state in enumerate(model.states) if state in plain]
        names = _names(model, *plain)
        # In F - k*x - v, what F balances is the pull, and not the velocity.
        is_pulled = not part.free_symbols.isdisjoint(model.states[: len(model.axes)])
        if len(states) == len(names) == 1 and not (is_pulled and states[0] >= len(model.axes)):
            (name,) = names
            locations[name] = states[0], -plain[model.states[states[0]]] / plain[se.Symbol(name)]
    return locations


def _poles(model: Model, needs_sign: list[Expr]) -> dict[str, float]:
    return {
        name: -math.copysign(1, derivative(part, model.states[state]))
        for part in needs_sign
        for name, (state, _) in _locations(model, [part]).items()
    }


def _periodic(
    model: Model, every_part: list[Expr], locations: dict[str, tuple[int, float]]
) -> tuple[dict[str, Expr], frozenset[str]]:
    frequencies: dict[str, Expr] = {}
    phases: set[str] = set()
    for argument in [part.args[0] for part in every_part if isinstance(part, _PERIODIC)]:
        for term in terms(argument):
            names = _names(model, term) - set(locations)
            if term.free_symbols.isdisjoint([TIME, *model.states]):
                phases |= names
            else:
                scaling = _lone_factors(model, [term]) & names
                frequencies |= dict.fromkeys(sorted(scaling), term)
                phases |= names - scaling
    return frequencies, frozenset(phases)
