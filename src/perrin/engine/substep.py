"""One short step of a Gaussian belief's mean and covariance, by either of two schemes."""

import math
from typing import NamedTuple

import numpy as np

from perrin.compiled.graph import Term, largest, where
from perrin.compiled.lanes import narrow, traced
from perrin.engine.belief import Belief, shifted, symmetric, zeros
from perrin.engine.system import System
from perrin.engine.transition import generator_at, lyapunov


class _Slope(NamedTuple):
    """What a whole step would do at the rates that hold at one belief."""

    change: Belief
    matrix: Term
    noise: Term


def midpoint_if_gentle(
    system: System, values: Term, belief: Belief, time: Term, step: Term, share: float, slack: float
) -> Belief:
    """`runge_kutta`; or its first half, the midpoint rule, where little changes in the step.

    `slack` is the share by which the noise may change for that, and 0 if the force forbids it.
    """
    first, second = _first_half(system, values, belief, time, step, share)
    if slack and not _noise_changes(system, first, second, slack):
        return _by_midpoint(system, belief, first, second)
    return _second_half(system, values, belief, time, step, share, first, second)


@traced
def runge_kutta(
    system: System, values: Term, belief: Belief, time: Term, step: Term, share: Term
) -> Belief:
    """Fourth order in the moment equations of the Gaussian closure."""
    half = _first_half(system, values, belief, time, step, share)
    return _second_half(system, values, belief, time, step, share, *half)


def _slope_at(
    system: System, values: Term, belief: Belief, time: Term, step: Term, share: Term
) -> _Slope:
    belief = Belief(belief.mean, symmetric(belief.covariance))
    matrix, _, noise = generator_at(system, values, belief, time, step, share)
    drift = system.compute(system.formulas.drift, values, *belief, time) * step
    gathered = belief.mean[: system.axes] * share
    shift = np.concatenate([drift, gathered, zeros(system.n_states * system.remembers)])
    stretch = lyapunov(system.linked(matrix), belief.covariance) + np.diag(noise)
    return _Slope(Belief(shift, symmetric(stretch)), matrix, noise)


@traced
def _first_half(
    system: System, values: Term, belief: Belief, time: Term, step: Term, share: Term
) -> tuple[_Slope, _Slope]:
    first = _slope_at(system, values, belief, time, step, share)
    halfway = shifted(belief, first.change, 0.5)
    return first, _slope_at(system, values, halfway, time + step / 2, step, share)


@traced
def _noise_changes(system: System, first: _Slope, second: _Slope, slack: Term) -> float:
    excess = (abs(second.noise - first.noise) - first.noise * (slack / 2))[: system.n_states]
    return narrow(largest(sum(where(each > 0, 1.0, 0.0) for each in excess)))


@traced
def _by_midpoint(system: System, belief: Belief, first: _Slope, second: _Slope) -> Belief:
    matrix, shift = system.linked(first.matrix), first.change.mean
    mean = belief.mean + matrix @ (matrix @ shift) * (1 / 6)
    covariance = belief.covariance + _linear_terms(system, first, range(3, 4))
    return shifted(Belief(mean, covariance), second.change, 1.0)


@traced
def _second_half(
    system: System,
    values: Term,
    belief: Belief,
    time: Term,
    step: Term,
    share: Term,
    first: _Slope,
    second: _Slope,
) -> Belief:
    # A blurred position's variance only begins at the fifth power of the step.
    total = Belief(belief.mean, belief.covariance + _linear_terms(system, first, range(5, 7)))
    total, slope = shifted(shifted(total, first.change, 1 / 6), second.change, 1 / 3), second
    for ahead, weight in ((0.5, 1 / 3), (1.0, 1 / 6)):
        trial = shifted(belief, slope.change, ahead)
        slope = _slope_at(system, values, trial, time + step * ahead, step, share)
        total = shifted(total, slope.change, weight)
    return total


def _linear_terms(system: System, first: _Slope, orders: range) -> Term:
    """The covariance's Taylor terms that lie beyond a rule's order, were the equation linear."""
    terms = [first.change.covariance]
    while len(terms) < orders[-1]:
        terms.append(lyapunov(system.linked(first.matrix), terms[-1]))
    return sum(terms[order - 1] / math.factorial(order) for order in orders)


@traced
def parabola(
    system: System, values: Term, belief: Belief, time: Term, step: Term, share: Term
) -> Belief:
    """The force held at its first value: constant acceleration, or Euler's step in first order."""
    change, matrix, variance = _slope_at(system, values, belief, time, step, share)
    matrix, noise = system.linked(matrix), np.diag(variance)
    kinematic = np.zeros((system.size, system.size), dtype=bool)
    kinematic[system.n_states :] = True
    for velocity in range(system.axes, len(system.model.states)):
        kinematic[system.model.axis_of_state[velocity], velocity] = True
    coasting = np.where(kinematic, matrix, 0.0)
    integral = np.eye(system.size) + coasting * 0.5 + coasting @ coasting * (1 / 6)
    covariance = noise
    for order in range(5, 1, -1):
        covariance = noise + lyapunov(coasting, covariance) * (1 / order)
    forward = np.eye(system.size) + integral @ matrix
    covariance = symmetric(forward @ symmetric(belief.covariance) @ forward.T + covariance)
    return Belief(belief.mean + integral @ change.mean, covariance)
