"""A Langevin equation, solved for the change of each state."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import symengine as se

from perrin.errors import InputError
from perrin.model.parser import Differential, parse_equations
from perrin.model.symbols import AXES, BOLTZMANN, POSITIONS, TIME, VELOCITIES, Expr, derivative

MEASUREMENT = ("error", "exposure", "start_speed")
"""Parameters that describe the recording, whatever the equation."""

MAX_PARAMETERS = 100
MAX_KICKS = 3


class Kick(NamedTuple):
    """Non-Gaussian noise on one state: `size` times dJ(rate, mean) or dL(alpha)."""

    state: int
    size: Expr
    is_stable: bool
    law: Expr
    """The rate of the jumps, or the stable index."""
    mean: Expr


@dataclass(frozen=True)
class Model:
    """d(state) = drift dt + noise dB + kicks, for each of the positions and then the velocities."""

    name: str
    equation: str
    parameters: tuple[str, ...] = field(compare=False, repr=False)
    states: tuple[Expr, ...] = field(compare=False, repr=False)
    drift: tuple[Expr, ...] = field(compare=False, repr=False)
    noise: tuple[Expr, ...] = field(compare=False, repr=False)
    kicks: tuple[Kick, ...] = field(compare=False, repr=False)
    inertia: tuple[Expr, ...] = field(compare=False, repr=False)
    """The factor that stood before each state's differential."""
    positive: frozenset[str] = field(default=frozenset(), repr=False)
    """Parameters declared positive, beyond those that the equation's form makes so."""
    per_axis: frozenset[str] = field(default=frozenset(), repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return parse_model, (self.equation, self.name, self.positive, self.per_axis)

    @cached_property
    def axes(self) -> tuple[str, ...]:
        """The axes that the equations couple. One axis stands for each axis of the data."""
        return tuple(state.name for state in self.states if state in POSITIONS)

    @property
    def order(self) -> int:
        return 2 if len(self.states) > len(self.axes) else 1

    @cached_property
    def axis_of_state(self) -> tuple[int, ...]:
        return tuple(self.axes.index(state.name[-1]) for state in self.states)

    @cached_property
    def forced(self) -> tuple[int, ...]:
        """For each axis, the state on which the force acts: its velocity, if it has one."""
        return tuple({axis: state for state, axis in enumerate(self.axis_of_state)}.values())

    @cached_property
    def has_linear_force(self) -> bool:
        slopes = [derivative(drift, state) for drift in self.drift for state in self.states]
        steps = any(drift.atoms(se.sign) for drift in self.drift)
        return not steps and not _mention(slopes, self.states)

    @cached_property
    def is_linear(self) -> bool:
        """The force is linear in the state and the noise does not depend on the state."""
        sizes = [part for kick in self.kicks for part in (kick.size, kick.mean)]
        return self.has_linear_force and not _mention([*self.noise, *sizes], self.states)

    @cached_property
    def is_driven(self) -> bool:
        return _mention(list(self.expressions()), [TIME])

    @cached_property
    def uses_boltzmann(self) -> bool:
        return _mention(list(self.expressions()), [BOLTZMANN])

    def expressions(self) -> Iterator[Expr]:
        yield from self.drift
        yield from self.noise
        for kick in self.kicks:
            yield from (kick.size, kick.law, kick.mean)


def parse_model(
    text: str,
    name: str | None = None,
    positive: frozenset[str] = frozenset(),
    per_axis: frozenset[str] = frozenset(),
) -> Model:
    equations, mentioned = parse_equations(text)
    by_state = _by_state(equations)
    states = tuple(state for state in (*POSITIONS, *VELOCITIES) if state in by_state)
    solved = [by_state[state] for state in states]
    drift, noise, inertia = (
        tuple(equation.get(Differential(key), se.S.Zero) for equation in solved)
        for key in ("dt", "dB", "inertia")
    )
    kicks = tuple(
        Kick(index, size, key.name == "dL", *(*key.arguments, se.S.Zero)[:2])
        for index, equation in enumerate(solved)
        for key, size in equation.items()
        if key.arguments
    )
    expressions = [*drift, *noise, *(e for k in kicks for e in (k.size, k.law, k.mean))]
    used = {symbol for expression in expressions for symbol in expression.free_symbols}
    parameters = tuple(parameter for parameter in mentioned if se.Symbol(parameter) in used)
    text = text.strip()
    model = Model(
        name or text, text, parameters, states, drift, noise, kicks, inertia, positive, per_axis
    )
    _check(model, used)
    return model


def _by_state(equations: list[dict[Differential, Expr]]) -> dict[Expr, dict[Differential, Expr]]:
    by_state = {}
    for equation in equations:
        change = next(key for key in equation if key.changed_state is not None)
        if change.changed_state in by_state:
            raise InputError(f"{change.name} has two equations; keep one of them.")
        inertia = -equation.pop(change)
        solved = {key: coefficient / inertia for key, coefficient in equation.items()}
        by_state[change.changed_state] = solved | {Differential("inertia"): inertia}
    for position, velocity in zip(POSITIONS, VELOCITIES, strict=True):
        if velocity in by_state:
            kinematics = {Differential("dt"): velocity, Differential("inertia"): se.S.One}
            by_state.setdefault(position, kinematics)
    return by_state


def _check(model: Model, used: set[Expr]) -> None:
    for state in (*POSITIONS, *VELOCITIES):
        if state in used and state not in model.states:
            name = "v" if state == VELOCITIES[0] else state.name
            raise InputError(
                f"The equation uses {name}, which is reserved for a "
                f"{'position' if name in AXES else 'velocity'} and has no equation; "
                f"add one for d{name}, or rename it if it is a parameter."
            )
    for name in set(model.parameters) & set(MEASUREMENT):
        raise InputError(f"{name!r} describes the measurement; rename it in the equation.")
    if len(model.parameters) > MAX_PARAMETERS or len(model.kicks) > MAX_KICKS:
        raise InputError(
            f"The equation has {len(model.parameters)} parameters and {len(model.kicks)} jump "
            f"terms; use at most {MAX_PARAMETERS} and {MAX_KICKS}."
        )
    if _mention([kick.law for kick in model.kicks], [*model.states, TIME]):
        raise InputError(
            "The rate in dJ() and the index in dL() must be constants; "
            "put the dependence on position or time in the factor before them."
        )


def _mention(expressions: list[Expr], symbols: Any) -> bool:
    return any(not expression.free_symbols.isdisjoint(symbols) for expression in expressions)
