"""A Gaussian belief about the state, and what a reading does to it."""

import math
from typing import NamedTuple

import numpy as np

from perrin.compiled.elementary import log, maximum, minimum, sqrt
from perrin.compiled.graph import Term, largest, where
from perrin.compiled.lanes import narrow, traced
from perrin.engine.system import ERROR, START_SPEED, System

_ROUNDING = 1e-13
_WILD = 3.5


class Belief(NamedTuple):
    mean: Term
    covariance: Term


class Reading(NamedTuple):
    position: Term
    variance: Term
    """Beyond that of `error`; infinite on an axis that is missing."""


class Innovation(NamedTuple):
    surprise: Term
    variance: Term


def symmetric(matrix: Term) -> Term:
    """The upper triangle mirrored, so that the lower one is never computed."""
    return np.where(np.tri(len(matrix), dtype=bool), matrix.T, matrix)


def zeros(*shape: int) -> Term:
    return np.zeros(shape).astype(object)


def factorised(covariance: Term) -> tuple[Term, Term]:
    """L and d with covariance = L diag(d) L^T. A direction with no spread gets d = 0."""
    rest = symmetric(covariance)
    lower, pivots = np.eye(len(rest)).astype(object), zeros(len(rest))
    for i in range(len(rest)):
        has_spread = rest[i, i] > _ROUNDING * abs(covariance[i, i])
        if has_spread is False:
            continue
        pivots[i] = where(has_spread, rest[i, i], 0.0)
        lower[i + 1 :, i] = rest[i, i + 1 :] * where(has_spread, 1 / rest[i, i], 0.0)
        rest = symmetric(rest - np.outer(lower[:, i], rest[i]))
    return lower, pivots


def unit_inverse(lower: Term) -> Term:
    """The inverse of a lower triangular matrix with ones on its diagonal."""
    inverse = np.eye(len(lower)).astype(object)
    for i in range(1, len(lower)):
        inverse[i] = inverse[i] - lower[i, :i] @ inverse[:i]
    return inverse


@traced
def blank_values(system: System, like: Term) -> Term:
    return zeros(system.n_values)


@traced
def blank_belief(system: System, like: Term) -> Belief:
    return Belief(zeros(system.size), zeros(system.size, system.size))


@traced
def blank_reading(system: System) -> Reading:
    return Reading(zeros(system.inputs), zeros(system.inputs))


@traced
def without_own_error(system: System, reading: Reading) -> Reading:
    return Reading(reading.position, zeros(system.axes))


@traced
def shifted(belief: Belief, addition: Belief, factor: Term) -> Belief:
    covariance = symmetric(belief.covariance + addition.covariance * factor)
    return Belief(belief.mean + addition.mean * factor, covariance)


@traced
def first_guess(system: System, values: Term, reading: Reading) -> Belief:
    """The state as a track's first shutter opens, but for the position's unbounded spread."""
    mean, spread = zeros(system.size), zeros(system.size)
    mean[: system.axes] = reading.position
    spread[system.axes : len(system.model.states)] = values[START_SPEED]
    for index, name in enumerate(system.per_track, start=len(system.model.states)):
        anchor = system.anchor(name)
        mean[index] = mean[anchor[0]] * anchor[1] if anchor else values[system.slots.index(name)]
        spread[index] = values[system.slots.index(f"{name}_spread")]
    return Belief(mean, np.diag(spread * spread))


@traced
def condition_on_first(
    system: System, values: Term, belief: Belief, growth: Term, reading: Reading
) -> Belief:
    """The limit of `observe` for a flat prior on the position at which the shutter opened.

    `growth` is exp(A exposure) - I, which says where that ignorance has gone by the time it shuts.
    """
    identity = np.eye(system.size)
    unknown = identity[:, : system.axes].copy()
    for index, name in enumerate(system.per_track, start=len(system.model.states)):
        if anchor := system.anchor(name):
            unknown[index] = unknown[anchor[0]] * anchor[1]
    unknown = (identity + np.where(system.reach, growth, 0.0)) @ unknown
    mean, covariance = belief.mean, symmetric(belief.covariance)
    for axis in range(system.axes):
        seen = system.average(axis)
        gain = unknown[:, axis] / unknown[seen, axis]
        keep = identity - np.outer(gain, identity[seen])
        noise = values[ERROR] * values[ERROR] + reading.variance[axis]
        mean = mean + gain * (reading.position[axis] - mean[seen])
        covariance = symmetric(keep @ covariance @ keep.T + np.outer(gain, gain * noise))
        unknown = keep @ unknown
    return Belief(mean, covariance)


@traced
def reset_shutter(system: System, belief: Belief) -> Belief:
    """Empty the shutter's averages before a step, and remember the state if the smoother asks."""
    states = list(range(system.n_states))
    return _rearranged(belief, [*states, *[None] * system.axes, *states * system.remembers])


@traced
def snapshot(system: System, belief: Belief) -> Belief:
    """An exposure of zero: the averages are the positions themselves."""
    source: list[int | None] = list(range(system.size))
    source[system.n_states : system.n_states + system.axes] = range(system.axes)
    return _rearranged(belief, source)


@traced
def observe(
    system: System, values: Term, belief: Belief, reading: Reading
) -> tuple[Belief, Innovation]:
    """Kalman's update, one axis after another."""
    mean, covariance = belief.mean, symmetric(belief.covariance)
    surprise, variance = zeros(system.axes), zeros(system.axes)
    for axis in range(system.axes):
        seen = system.average(axis)
        noise = values[ERROR] * values[ERROR] + reading.variance[axis]
        surprise[axis] = reading.position[axis] - mean[seen]
        variance[axis] = covariance[seen, seen] + noise
        gain = covariance[seen] / variance[axis]
        mean = mean + gain * surprise[axis]
        if system.can_diverge:
            # A wild reading moves the position only. Carried through a gain that was worked out for
            # small surprises, it would fling the state to where the force never lets it back.
            limit = _WILD * sqrt(variance[axis])
            excess = surprise[axis] - maximum(minimum(surprise[axis], limit), -limit)
            shift = zeros(system.size)
            shift[[axis, seen]] = gain[seen if system.is_inertial else axis], gain[seen]
            mean = mean + (shift - gain) * excess
        covariance = symmetric(covariance - np.outer(gain, covariance[seen]))
    return Belief(mean, covariance), Innovation(surprise, variance)


@traced
def gaussian_features(system: System, innovation: Innovation) -> Term:
    """(z, s) an axis, such that a reading's log density is -z^2/2 - s - log(2 pi)/2."""
    features = zeros(system.inputs, 2)
    for axis, (surprise, variance) in enumerate(zip(*innovation, strict=True)):
        missing = variance > np.finfo(float).max
        features[axis] = surprise * sqrt(1 / variance), where(missing, 0.0, 0.5 * log(variance))
    return features


@traced
def relative_change(before: Innovation, after: Innovation) -> float:
    pairs = zip(before.variance, after.variance, strict=True)
    change = sum(abs(old - new) / new for old, new in pairs)
    return narrow(largest(where(change < math.inf, change, 0.0)))


def _rearranged(belief: Belief, source: list[int | None]) -> Belief:
    """Entry i becomes the old entry source[i], or zero."""
    selection = zeros(len(source), len(source))
    for row, column in enumerate(source):
        if column is not None:
            selection[row, column] = 1.0
    return Belief(selection @ belief.mean, selection @ symmetric(belief.covariance) @ selection.T)
