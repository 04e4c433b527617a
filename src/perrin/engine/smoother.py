"""Each state given all the readings: a backward pass over what the filter remembered."""

from typing import NamedTuple

import numpy as np

from perrin.arrays import Bools, Floats
from perrin.compiled.cache import kernel
from perrin.compiled.graph import where
from perrin.compiled.lanes import load_like, store, traced
from perrin.engine.belief import Belief, blank_belief, factorised, symmetric, unit_inverse
from perrin.engine.likelihood import Likelihood
from perrin.engine.system import System


class Smoothed(NamedTuple):
    """Beliefs at the close of each shutter, laid out as the system describes."""

    mean: Floats
    """(series, points, size)"""
    covariance: Floats
    kick_probability: Floats
    """(series, points): of a jump in the step that ends at each reading."""


def smooth(likelihood: Likelihood, values: Floats, gaps: Floats) -> Smoothed:
    """The system must remember. `gaps` is the time since the reading before, NaN at a start."""
    system = likelihood.system
    trace = likelihood.trace(values)
    is_last = np.append(np.isnan(gaps[1:]), True)
    for records in trace:
        _backward(system, records, is_last, np.append(gaps[1:] == 0, False))
    beliefs = trace[..., system.record_channel : -2]
    now, before = trace[..., -2], np.roll(trace[..., -1], -1, axis=1)
    return Smoothed(
        beliefs[..., : system.size],
        beliefs[..., system.size :].reshape(*trace.shape[:2], system.size, system.size),
        np.where(np.isnan(gaps), 0.0, np.where(is_last, now, before)).clip(0, 1),
    )


@kernel
def _backward(system: System, records: Floats, is_last: Bools, is_repeated: Bools) -> None:
    later = blank_belief(system, 0.0)
    for k in range(len(records) - 1, -1, -1):
        place = k * system.channels + system.record_channel
        belief = load_like(records, place, later)
        if not is_last[k]:
            belief = later if is_repeated[k] else _revised(system, belief, later)
        store(records, place, belief)
        later = belief


@traced
def _revised(system: System, filtered: Belief, later: Belief) -> Belief:
    """Later readings bear on this step only through its last state, which `later` remembers."""
    now, remembered = slice(system.n_states), slice(system.size - system.n_states, None)
    mean, covariance = filtered.mean, symmetric(filtered.covariance)
    lower, pivots = factorised(covariance[now, now])
    whiten = unit_inverse(lower)
    precision = np.array([where(pivot > 0, 1 / pivot, 0.0) for pivot in pivots])
    gain = (covariance[:, now] @ whiten.T * precision) @ whiten
    change = symmetric(later.covariance[remembered, remembered]) - covariance[now, now]
    return Belief(
        mean + gain @ (later.mean[remembered] - mean[now]),
        symmetric(covariance + gain @ change @ gain.T),
    )
