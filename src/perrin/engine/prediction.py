"""From one reading to the next: the dark time, and then the open shutter.

A reading at time t is the mean position from t - exposure/2 to t + exposure/2.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from perrin.arrays import Floats
from perrin.compiled.cache import subroutine
from perrin.compiled.elementary import maximum
from perrin.compiled.graph import WIDTH, Term, largest, where
from perrin.compiled.lanes import load_like, narrow, specialised, store, traced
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
from perrin.engine.system import EXPOSURE, System
from perrin.engine.transition import (
    Transition,
    apply_transition,
    compose,
    generator_at,
    in_the_dark,
    no_change,
    transition,
)

_INSTANT = 2e-3
"""In typical steps: exposures as brief as those by which one of zero is probed."""
_FEW_FRAMES = 12


class Steps(NamedTuple):
    """The transitions that an exact filter needs again and again."""

    exposure: Transition
    frame: Transition


class Stage(NamedTuple):
    begins: Term
    span: Term


@subroutine
def usual_steps(system: System, values: Term, frame: float) -> Steps:
    exposure = _exposure_step(system, values, blank_belief(system, values), 0.0)
    return Steps(exposure, _whole_step(system, values, exposure, frame))


@subroutine
def remembered_steps(system: System, values: Term, frame: float, memory: Floats) -> Steps:
    """`usual_steps`, kept at the end of `memory` for as long as the values stay the same.

    That part of `memory` starts as NaN.
    """
    place = len(memory) - system.steps_length * WIDTH
    last, steps = load_like(memory, place, (values, _blank_steps(system, values)))
    if _differ(values, last):
        steps = usual_steps(system, values, frame)
        store(memory, place, (values, steps))
    return Steps(*steps)


@traced
def _blank_steps(system: System, like: Term) -> Steps:
    return Steps(no_change(system, like), no_change(system, like))


@traced
def _differ(values: Term, others: Term) -> float:
    return narrow(largest(where(abs(values - others).sum() < 5e-324, 0.0, 1.0)))


@specialised
def predict(system: System) -> Callable[..., Any]:
    return _predict_exactly if system.is_exact else _predict_in_substeps


@subroutine
def begin_track(
    system: System, values: Term, steps: Steps, belief: Belief, time: float, reading: Reading
) -> Belief:
    """Take in a track's first reading, given the `first_guess` predicted over a gap of zero."""
    step = steps.exposure if system.is_exact else _exposure_step(system, values, belief, time)
    return condition_on_first(system, values, belief, step.growth, reading)


@traced
def stages(values: Term, time: Term, gap: Term) -> tuple[Stage, Stage]:
    """The dark time and the exposure that end in the reading at `time`."""
    exposure = values[EXPOSURE]
    dark, opens = maximum(gap - exposure, 0.0), time - 0.5 * exposure
    return Stage(opens - dark, dark), Stage(opens, exposure)


@traced
def lasts(stage: Stage) -> float:
    return narrow(largest(stage.span))


@subroutine
def _is_few_frames(values: Term, gap: float, frame: float) -> bool:
    if not gap < _FEW_FRAMES * frame or lasts(stages(values, 0.0, 0.0)[1]) > frame:
        return False
    return abs(gap / frame - round(gap / frame)) < 1e-9


@subroutine
def _exposure_step(system: System, values: Term, belief: Belief, time: float) -> Transition:
    shutter = stages(values, time, 0.0)[1]
    return transition(system, generator_at(system, values, belief, time, shutter.span, 1.0))


@subroutine
def _whole_step(system: System, values: Term, exposure: Transition, gap: float) -> Transition:
    dark = stages(values, 0.0, gap)[0]
    generator = generator_at(system, values, blank_belief(system, values), 0.0, dark.span, 0.0)
    return compose(system, transition(system, in_the_dark(system, generator)), exposure)


def _predict_exactly(
    system: System, values: Term, steps: Steps, belief: Belief, time: float, gap: float, pace: Pace
) -> Belief:
    if gap == pace.frame:
        step = steps.frame
    elif gap == 0:
        step = steps.exposure
    elif not system.remembers and _is_few_frames(values, gap, pace.frame):
        # Going through each missing frame is quicker than working out a step over all of them.
        step = steps.frame
        for _ in range(round(gap / pace.frame) - 1):
            belief = apply_transition(system, step, reset_shutter(system, belief))
    else:
        step = _whole_step(system, values, steps.exposure, gap)
    return apply_transition(system, step, reset_shutter(system, belief))


def _predict_in_substeps(
    system: System, values: Term, steps: Steps, belief: Belief, time: float, gap: float, pace: Pace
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
