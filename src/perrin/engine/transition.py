"""The exact Gaussian step of a linear equation.

A Taylor series over a short span, doubled up to the full one. One formula so covers every damping
regime and the free particle, and since it carries exp(A h) - I, not exp(A h), it keeps its digits
when the step is tiny or the equation stiff.
"""

from typing import NamedTuple

import numpy as np

from perrin.compiled.cache import subroutine
from perrin.compiled.elementary import maximum, power, sqrt
from perrin.compiled.graph import Term, largest
from perrin.compiled.lanes import narrow, traced
from perrin.engine.belief import Belief, blank_belief, symmetric, zeros
from perrin.engine.system import System

# Rate times span at which the series, cut after this many terms, is good to rounding.
_SHORT = 0.25
MOST_TERMS = 15
# Below this one, so few terms will do beyond those that a free particle needs.
_SLOW, _SLOW_TERMS = 5e-5, 3
_MOST_DOUBLINGS = 200


class Generator(NamedTuple):
    """ds = (matrix s + offset) du + noise of this variance, for u from 0 to 1 over one span."""

    matrix: Term
    offset: Term
    variance: Term


class Transition(NamedTuple):
    """s' = s + growth s + offset + noise of this covariance."""

    growth: Term
    offset: Term
    covariance: Term


@subroutine
def transition(system: System, generator: Generator) -> Transition:
    doublings, fraction, terms = series_for(speed_of(system, generator), system.n_moving)
    step = no_change(generator)
    for term in range(terms, 0, -1):
        step = _horner(system, generator, step, fraction / term)
    for _ in range(doublings):
        step = compose(system, step, step)
    return step


@subroutine
def series_for(speed: float, moving: int) -> tuple[int, float, int]:
    """How often to halve the span, what share of it that leaves, and how many terms that needs."""
    doublings, fraction = 0, 1.0
    while speed * fraction > _SHORT and doublings < _MOST_DOUBLINGS:
        doublings += 1
        fraction *= 0.5
    # Noise takes a term to enter, and two for each link that it then passes along.
    few = min(MOST_TERMS, 2 * moving + 1 + _SLOW_TERMS)
    return doublings, fraction, few if speed < _SLOW else MOST_TERMS


@traced
def generator_at(
    system: System, values: Term, belief: Belief, time: Term, span: Term, share: Term
) -> Generator:
    """The equation linearised at a belief, over a span that makes up `share` of the exposure."""
    mean, n = belief.mean, system.n_states
    drift, jacobian, variance = (
        system.compute(formula, values, zeros(n) if system.is_exact else mean, belief[1], time)
        for formula in system.formulas
    )
    matrix, offset = zeros(system.size, system.size), zeros(system.size)
    matrix[:n, :n] = jacobian * span
    offset[:n] = (drift if system.is_exact else drift - jacobian @ mean[:n]) * span
    for axis in range(system.axes):
        matrix[system.average(axis), axis] = share
    # An estimate may stray to where a variance such as sigma**2 * x is negative.
    variance = np.array([maximum(each, 0.0) * span for each in variance])
    return Generator(matrix, offset, np.append(variance, zeros(system.size - n)))


@traced
def dark_generator(system: System, values: Term, span: Term) -> Generator:
    """A linear equation's states alone, since a closed shutter's averages do not change."""
    nowhere, n = blank_belief(system, values), system.n_states
    matrix, offset, variance = generator_at(system, values, nowhere, 0.0, span, 0.0)
    return Generator(matrix[:n, :n], offset[:n], variance[:n])


@traced
def compose(system: System, first: Transition, second: Transition) -> Transition:
    """The first may be of the states alone."""
    lacking = (0, len(second.offset) - len(first.offset))
    first = Transition._make(np.pad(part, lacking) for part in sparse(system, first))
    second = sparse(system, second)
    offset, covariance = apply_transition(system, second, Belief(first.offset, first.covariance))
    growth = first.growth + second.growth + second.growth @ first.growth
    return Transition(growth, offset, covariance)


@traced
def apply_transition(system: System, step: Transition, belief: Belief) -> Belief:
    growth, offset, noise = sparse(system, step)
    forward = np.eye(len(growth)) + growth
    covariance = forward @ symmetric(belief.covariance) @ forward.T + noise
    return Belief((belief.mean + offset) + growth @ belief.mean, symmetric(covariance))


def lyapunov(matrix: Term, covariance: Term) -> Term:
    """A P + P A^T, the rate at which linear motion stretches a covariance."""
    product = matrix @ symmetric(covariance)
    return product + product.T


@traced
def no_change(generator: Generator) -> Transition:
    return of_zeros(len(generator.offset))


def of_zeros(size: int) -> Transition:
    return Transition(zeros(size, size), zeros(size), zeros(size, size))


@traced
def first_term(system: System, generator: Generator, factor: Term) -> Transition:
    """Of the Taylor series over the share `factor` of the span."""
    term = system.linked(generator.matrix), generator.offset, np.diag(generator.variance)
    return Transition._make(part * factor for part in sparse(system, Transition(*term)))


@traced
def next_term(system: System, generator: Generator, term: Transition, factor: Term) -> Transition:
    """`factor` is that share over the number of the new term."""
    matrix, term = system.linked(generator.matrix), sparse(system, term)
    moved = matrix @ term.growth, matrix @ term.offset, symmetric(lyapunov(matrix, term.covariance))
    return Transition._make(part * factor for part in moved)


@traced
def plus_scaled(system: System, first: Transition, second: Transition, factor: Term) -> Transition:
    pairs = zip(sparse(system, first), sparse(system, second), strict=True)
    return Transition._make(a + b * factor for a, b in pairs)


@traced
def _horner(system: System, generator: Generator, inner: Transition, factor: Term) -> Transition:
    first, rest = first_term(system, generator, 1.0), next_term(system, generator, inner, 1.0)
    return Transition._make(part * factor for part in plus_scaled(system, first, rest, 1.0))


@traced
def speed_of(system: System, generator: Generator) -> float:
    """A bound on the eigenvalues that no change of units can move: the trace of a power."""
    moving = system.n_moving
    magnitude = abs(system.linked(generator.matrix)[:moving, :moving])
    if moving <= 2:
        return narrow(sqrt(largest(np.trace(magnitude @ magnitude))))
    # Loops of 1, 2, 3, 4 and 6 states all show in the twelfth power.
    return narrow(power(largest(np.trace(np.linalg.matrix_power(magnitude, 12))), 1 / 12))


def sparse(system: System, step: Transition) -> Transition:
    """Tell the tracer which entries are always zero."""
    size = len(step.offset)
    moves = system.moves[:size]
    return Transition(
        np.where(system.reach[:size, :size], step.growth, 0.0),
        np.where(moves, step.offset, 0.0),
        np.where(np.outer(moves, moves), symmetric(step.covariance), 0.0),
    )
