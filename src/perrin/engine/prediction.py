"""A belief carried from one reading to the next."""

from collections.abc import Callable
from typing import Any

from perrin.arrays import Floats
from perrin.compiled.cache import subroutine
from perrin.compiled.elementary import maximum
from perrin.compiled.graph import Term
from perrin.compiled.lanes import specialised, traced
from perrin.engine.belief import (
    Belief,
    Reading,
    blank_belief,
    condition_on_first,
    reset_shutter,
    shifted,
    snapshot,
)
from perrin.engine.closure import advance
from perrin.engine.schedule import Pace
from perrin.engine.shutter import Stage, lasts, stages
from perrin.engine.steps import exposure_step, step_over, whole_step
from perrin.engine.system import EXPOSURE, System
from perrin.engine.transition import apply_transition

_INSTANT = 2e-3
"""In typical steps: exposures as brief as those by which one of zero is probed."""


@specialised
def predict(system: System) -> Callable[..., Any]:
    return _predict_exactly if system.is_exact else _predict_in_substeps


@subroutine
def begin_track(
    system: System, values: Term, steps: Floats, belief: Belief, time: float, reading: Reading
) -> Belief:
    """Take in a track's first reading, given the `first_guess` predicted over a gap of zero."""
    if system.is_exact:
        step = exposure_step(system, values, steps)
    else:
        step = step_over(system, values, belief, time, stages(values, time, 0.0)[1].span, 1.0)
    return condition_on_first(system, values, belief, step.growth, reading)


def _predict_exactly(
    system: System, values: Term, steps: Floats, belief: Belief, time: float, gap: float, pace: Pace
) -> Belief:
    step = whole_step(system, values, gap, pace, steps)
    return apply_transition(system, step, reset_shutter(system, belief))


def _predict_in_substeps(
    system: System, values: Term, steps: Floats, belief: Belief, time: float, gap: float, pace: Pace
) -> Belief:
    dark, shutter = stages(values, time, gap)
    exposure, smoothing = lasts(shutter), blank_belief(system, values)
    is_blurred = exposure > (0.0 if system.is_inertial else _INSTANT * pace.typical_step)
    if exposure > 0 and not is_blurred:
        dark, smoothing = _as_instant(system, values, belief, time, gap)
    belief = reset_shutter(system, belief)
    # A loop, so that the sub-step is compiled once.
    for is_open in range(0 if lasts(dark) > 0 else 1, 1 + is_blurred):
        begins, span = shutter if is_open else dark
        belief = advance(system, values, belief, begins, span, float(is_open), pace)
    return belief if is_blurred else shifted(snapshot(system, belief), smoothing, 1.0)


@traced
def _as_instant(
    system: System, values: Term, belief: Belief, time: Term, gap: Term
) -> tuple[Stage, Belief]:
    """The whole gap as dark time, and what the exposure does to the reading's spread.

    To first order, blur on a rough path acts as an error of negative variance.
    """
    variances = [noise**2 for noise in system.model.noise[: system.axes]]
    change = blank_belief(system, values)
    for axis, variance in enumerate(system.compute(variances, values, *belief, time - gap)):
        seen = system.average(axis)
        change.covariance[seen, seen] = maximum(variance, 0.0) * values[EXPOSURE] * (-1 / 6)
    return Stage(time - gap, gap), change
