"""Drawing tracks from an equation, with the filters' own steps.

A step from a known state is a Gaussian belief, and a draw from it is the next state. That is exact
for linear equations. Others take several such draws a step, with their kicks in between.
"""

import math

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.compiled.cache import kernel, subroutine
from perrin.compiled.elementary import sqrt
from perrin.compiled.graph import Term
from perrin.compiled.lanes import load_like, store, traced
from perrin.engine.belief import (
    Belief,
    blank_belief,
    blank_values,
    factorised,
    reset_shutter,
    snapshot,
    zeros,
)
from perrin.engine.closure import LONGEST_GAP, advance, stiffness
from perrin.engine.kicks import is_stable, law_of, pick
from perrin.engine.prediction import predict
from perrin.engine.schedule import Pace
from perrin.engine.shutter import Stage, stages
from perrin.engine.steps import renew_steps
from perrin.engine.system import System

_REDRAWS = 50
_SPLITTER = 2.0**29 + 1
"""Veltkamp's constant for keeping 24 bits."""


@kernel
def draw_tracks(
    system: System,
    pace: Pace,
    values: Floats,
    initial: Floats,
    lead: float,
    times: Floats,
    starts: Ints,
    rng: np.random.Generator,
    steps: Floats,
    positions: Floats,
) -> None:
    """Fill `positions`, (axes, points), with shutter averages that have no measurement error.

    Track k has `values[k]` and is in state `initial[k]` a gap of `lead` before its first reading.
    `pace.substeps` is the least number of draws to a typical step, or 0 where one is exact.
    """
    scratch = np.zeros(system.belief_length)
    due, units = np.empty(system.n_kicks), np.empty(system.n_states)
    for track in range(len(starts) - 1):
        own = load_like(values, track * system.n_values, blank_values(system, 0.0))
        renew_steps(system, own, steps)
        scratch[:] = 0.0
        for state in range(system.n_states):
            scratch[state] = initial[track, state]
        point = load_like(scratch, 0, blank_belief(system, 0.0))
        for i in range(starts[track], starts[track + 1]):
            gap = lead if i == starts[track] else times[i] - times[i - 1]
            gap = np.rint(gap / pace.frame) * pace.frame if pace.frame else gap
            if gap > 0 or i == starts[track]:
                if pace.substeps:
                    point = _wander(system, own, point, times[i], gap, pace, rng, scratch, due)
                else:
                    belief = predict(system, own, steps, point, times[i], gap, pace)
                    point = _drawn(system, own, belief, times[i], rng, scratch)
            store(scratch, 0, point.mean)
            if system.can_diverge:
                _coarsen(scratch, initial[track], units, i - starts[track])
                point = Belief(load_like(scratch, 0, point.mean), point.covariance)
            for axis in range(system.axes):
                positions[axis, i] = scratch[system.n_states + axis]


@subroutine
def _coarsen(state: Floats, origin: Floats, units: Floats, reading: int) -> None:
    """Round the state, in units of its first move, before chaos blows up its last digits.

    The same seed then gives the same track in any units.
    """
    for i in range(len(units) * (reading > 0)):
        if reading == 1:
            units[i] = abs(state[i] - origin[i])
        if units[i] > 0:
            moved = (state[i] - origin[i]) / units[i]
            state[i] = origin[i] + units[i] * (moved * _SPLITTER - (moved * _SPLITTER - moved))


@subroutine
def _wander(
    system: System,
    values: Term,
    point: Belief,
    time: float,
    gap: float,
    pace: Pace,
    rng: np.random.Generator,
    scratch: Floats,
    due: Floats,
) -> Belief:
    dark, shutter = stages(values, time, gap)
    point = reset_shutter(system, point)
    for is_open in range(2):
        now, left = shutter if is_open else dark
        share = is_open / shutter.span if shutter.span else 0.0
        for _ in range(LONGEST_GAP):
            if not left > 0:
                break
            squared, cubed, _ = stiffness(system, values, point, now, left, 1.0)
            turns = math.sqrt(squared + cubed ** (2 / 3)) / pace.resolution
            # A hair less, so that rounding, and with it the unit of time, never adds a draw.
            fewest = pace.substeps * min(1.0, left / pace.typical_step) * (1 - 1e-9)
            span = left / np.ceil(min(max(turns, fewest), LONGEST_GAP))
            point = _substep(
                system, values, point, Stage(now, span), share, pace, rng, scratch, due
            )
            now, left = now + span, left - span
    return point if shutter.span else snapshot(system, point)


@subroutine
def _substep(
    system: System,
    values: Term,
    point: Belief,
    stage: Stage,
    share: float,
    pace: Pace,
    rng: np.random.Generator,
    scratch: Floats,
    due: Floats,
) -> Belief:
    """Jumps come at their Poisson times, and a stable increment once, at a random time."""
    begins, span = stage
    for kick in range(system.n_kicks):
        law = law_of(system, values, kick)
        due[kick] = span * rng.random() if is_stable(system, kick) else rng.exponential() / law
    done = 0.0
    while True:
        kick, until = -1, span
        for other in range(system.n_kicks):
            kick, until = (other, due[other]) if due[other] < until else (kick, until)
        part = until - done
        belief = advance(system, values, point, begins + done, part, share * part, pace)
        point, done = _drawn(system, values, belief, begins + until, rng, scratch), until
        if kick < 0:
            return point
        law = law_of(system, values, kick)
        if is_stable(system, kick):
            amount, due[kick] = _stable(law, rng) * span ** (1 / law), math.inf
        else:
            amount, due[kick] = rng.standard_normal(), done + rng.exponential() / law
        point = _kicked(system, values, point, begins + done, kick, amount)


@subroutine
def _drawn(
    system: System,
    values: Term,
    belief: Belief,
    time: float,
    rng: np.random.Generator,
    scratch: Floats,
) -> Belief:
    """A Gaussian can overstep a boundary that the true motion never reaches; then draw again."""
    point = belief
    for _ in range(_REDRAWS):
        for i in range(system.size):
            scratch[i] = rng.standard_normal()
        point, terms = _sample(system, values, belief, time, load_like(scratch, 0, belief.mean))
        if not math.isnan(terms):
            break
    return point


@subroutine
def _stable(alpha: float, rng: np.random.Generator) -> float:
    """Chambers, Mallows and Stuck's method."""
    angle, wait = math.pi * (rng.random() - 0.5), rng.exponential()
    tilt = (math.cos((1 - alpha) * angle) / wait) ** (1 / alpha - 1)
    return float(math.sin(alpha * angle) / math.cos(angle) ** (1 / alpha) * tilt)


@traced
def _sample(
    system: System, values: Term, belief: Belief, time: Term, normals: Term
) -> tuple[Belief, Term]:
    """A draw, and the sum of the equation's terms there, which is NaN outside its domain."""
    lower, variances = factorised(belief.covariance)
    mean = belief.mean + lower @ (normals * [sqrt(variance) for variance in variances])
    point = Belief(mean, zeros(system.size, system.size))
    terms = [*system.model.drift, *system.model.noise]
    return point, np.sum(system.compute(terms, values, *point, time))


@traced
def _kicked(
    system: System, values: Term, point: Belief, time: Term, kick: Term, amount: Term
) -> Belief:
    mean = point.mean.copy()
    for number, term in enumerate(system.model.kicks):
        size, offset = system.compute([term.size, term.mean], values, *point, time)
        sizes = [size if other == number else 0.0 for other in range(system.n_kicks)]
        mean[term.state] += pick(sizes, kick) * (amount + offset)
    return Belief(mean, point.covariance)
