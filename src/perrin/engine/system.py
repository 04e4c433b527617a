"""A model as the kernels see it: which numbers they carry, and how those change.

The state is (positions, velocities, per-track constants), then each position's average over the
open shutter, which is what a reading shows, and for the smoother a copy of the state one reading
earlier. `values` holds error, exposure, start_speed, the parameters and the constants' spreads.
"""

from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np
import symengine as se

from perrin.arrays import Bools
from perrin.compiled import elementary
from perrin.compiled.graph import Term
from perrin.compiled.lanes import Static
from perrin.engine.expectation import Gaussian
from perrin.model.equation import MEASUREMENT, Model
from perrin.model.roles import roles_of
from perrin.model.symbols import TIME, Expr, derivative, evaluate, parts

type Scheme = Literal["exact", "closure", "parabolic", "spectral"]

ERROR, EXPOSURE, START_SPEED = range(len(MEASUREMENT))


class Formulas(NamedTuple):
    """Expressions in the state's mean and covariance, for one scheme."""

    drift: list[Expr]
    jacobian: list[list[Expr]]
    variance: list[Expr]


class System(Static):
    def __init__(self, model: Model, scheme: Scheme, per_track: tuple[str, ...], remembers: bool):
        self.model, self.scheme, self.per_track = model, scheme, per_track
        self.slots = (*MEASUREMENT, *model.parameters, *(f"{name}_spread" for name in per_track))
        self.symbols = tuple(map(se.Symbol, self.slots))
        self.states = (*model.states, *map(se.Symbol, per_track))

        self._gaussian = Gaussian(self.states)

        self.axes = len(model.axes)
        self.n_states = len(self.states)
        self.n_moving = len(model.states)
        self.remembers = remembers
        self.size = self.n_states * (1 + remembers) + self.axes
        self.n_values = len(self.slots)
        self.n_kicks = len(model.kicks)
        self.is_inertial = model.order == 2
        self.is_spectral = scheme == "spectral"
        self.is_exact = scheme == "exact" or self.is_spectral
        self.is_parabolic = scheme == "parabolic"
        # With even steps the filter's gain then converges, and need not be computed again.
        self.settles = self.is_exact and not per_track and not remembers
        is_curved = scheme == "closure" and not (model.is_linear or model.kicks)
        self.can_diverge = is_curved and self.n_states > 1
        self.belief_length = self.size * (self.size + 1)
        # Numbers to a reading: a Fourier coefficient has two parts.
        self.inputs = self.axes * (1 + self.is_spectral)
        # A filter reports (z, s) an input; with kicks, each reading's quantile in its predicted
        # law; and for the smoother its belief and two probabilities of a kick.
        self.record_channel = 2 * self.inputs + self.axes * bool(model.kicks)
        self.channels = self.record_channel + remembers * (self.belief_length + 2)

        anonymous = {symbol: se.Symbol(f"p{i}") for i, symbol in enumerate(self.symbols)}
        structure = [str(expression.xreplace(anonymous)) for expression in model.expressions()]
        kicks = [(kick.state, kick.is_stable) for kick in model.kicks]
        hidden = [(self.slots.index(name), self.anchor(name)) for name in per_track]
        layout = (str(model.states), self.n_values, scheme, hidden, remembers)
        super().__init__(repr((structure, kicks, layout)))

    def __reduce__(self) -> tuple[object, ...]:
        return system_of, (self.model, self.scheme, self.per_track, self.remembers)

    def anchor(self, name: str) -> tuple[int, float] | None:
        """The position about which a per-track constant scatters, if it is a location."""
        return roles_of(self.model).locations.get(name)

    def average(self, axis: int) -> int:
        return self.n_states + axis

    def by_symbol(self, values: Term) -> dict[Expr, Term]:
        """For `evaluate`, from values that lie along the last axis."""
        return dict(zip(self.symbols, np.moveaxis(values, -1, 0), strict=True))

    def linked(self, jacobian: Term) -> Term:
        """Tell the tracer which entries are always zero."""
        return np.where(self.links[: len(jacobian), : len(jacobian)], jacobian, 0.0)

    def compute(
        self, expressions: object, values: Term, mean: Term, covariance: Term, time: Term
    ) -> Term:
        """Trace an expression, or nested lists of them, at one state."""
        known = self.by_symbol(values)
        known |= dict(zip(self.states, mean, strict=False)) | {TIME: time}
        if len(covariance):
            known |= {
                symbol: covariance[index] for index, symbol in self._gaussian.covariances.items()
            }
        trace = np.frompyfunc(lambda formula: evaluate(formula, known, elementary), 1, 1)
        with np.errstate(invalid="ignore"):
            return trace(np.array(expressions, dtype=object))

    @cached_property
    def formulas(self) -> Formulas:
        constants = [se.S.Zero] * len(self.per_track)
        drift = [*self.model.drift, *constants]
        variance = [*(noise**2 for noise in self.model.noise), *constants]
        if self.scheme != "closure":
            return Formulas(drift, self._slopes, variance)
        gaussian = self._gaussian
        jacobian = [[gaussian.mean_slope(force, state) for state in self.states] for force in drift]
        variance = list(map(gaussian.mean, variance))
        # What the force's curvature does to the spread acts like more noise, for about half the
        # time in which the velocity's uncertainty becomes the position's.
        for index, axis in enumerate(self.model.axis_of_state[self.axes :], start=self.axes):
            variance[index] += gaussian.unexplained(drift[index]) * gaussian.lag(axis, index) / 2
        return Formulas(list(map(gaussian.mean, drift)), jacobian, variance)

    @cached_property
    def pacing(self) -> tuple[list[list[Expr]], list[list[Expr]]]:
        """For the sub-step: the spread's part in the Jacobian, and the Jacobian's change."""
        moving = list(zip(self.model.states, self.model.drift, self.model.noise, strict=True))

        def change(slope: Expr) -> Expr:
            return derivative(slope, TIME) + sum(
                derivative(slope, state) * drift
                + derivative(derivative(slope, state), state) * noise**2 / 2
                for state, drift, noise in moving
            )

        rows = zip(self.formulas.jacobian, self._slopes, strict=True)
        spread_part = [[mean - plain for mean, plain in zip(*row, strict=True)] for row in rows]
        return spread_part, [list(map(change, row)) for row in self._slopes]

    @cached_property
    def drive_frequencies(self) -> list[Expr]:
        waves = [
            p for e in self.model.expressions() for p in parts(e) if type(p) in (se.sin, se.cos)
        ]
        return sorted({derivative(wave.args[0], TIME) for wave in waves}, key=str)

    @cached_property
    def links(self) -> Bools:
        """Where the Jacobian A, shutter included, can differ from zero."""
        links = np.zeros((self.size, self.size), dtype=bool)
        slopes = [[entry != 0 for entry in row] for row in self.formulas.jacobian]
        links[: self.n_states, : self.n_states] = slopes
        for axis in range(self.axes):
            links[self.average(axis), axis] = True
        return links

    @cached_property
    def reach(self) -> Bools:
        """Where exp(A h) - I can differ from zero."""
        paths = np.linalg.matrix_power(self.links | np.eye(self.size, dtype=bool), self.size)
        return np.asarray(self.links @ paths)

    @cached_property
    def moves(self) -> Bools:
        """The entries of the state that a step can change."""
        moving = np.arange(self.size) < len(self.model.states)
        moving[self.n_states : self.n_states + self.axes] = True
        return moving

    @cached_property
    def _slopes(self) -> list[list[Expr]]:
        drift = [*self.model.drift, *[se.S.Zero] * len(self.per_track)]
        return [[derivative(force, state) for state in self.states] for force in drift]


@lru_cache(maxsize=256)
def system_of(
    model: Model,
    scheme: Scheme | None = None,
    per_track: tuple[str, ...] = (),
    remembers: bool = False,
) -> System:
    """By default the exact scheme wherever there is one."""
    exact = model.is_linear and not model.is_driven
    return System(model, scheme or ("exact" if exact else "closure"), per_track, remembers)
