"""Carrying a Gaussian belief through a nonlinear or driven equation, in sub-steps."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from perrin.compiled.cache import subroutine
from perrin.compiled.graph import Term, largest
from perrin.compiled.lanes import narrow, specialised, traced
from perrin.engine.belief import Belief
from perrin.engine.schedule import Pace
from perrin.engine.substep import midpoint_if_gentle, parabola, runge_kutta
from perrin.engine.system import System

# Sub-steps to a typical step. Beyond the first limit a mode is so fast that only stability matters;
# beyond the second the likelihood overflows and the search turns back.
_ACCURATE, _STABLE = 24, 128
# Of a gap that needs more sub-steps only the end is followed: a confined state forgets the rest.
LONGEST_GAP = 100_000
# Two stages err as the square of a rate times a step, and four as its fourth power.
_GENTLE = 0.35


def _advance(
    system: System, values: Term, belief: Belief, time: Term, span: Term, share: float, pace: Pace
) -> Belief:
    """Move on from `time` by `span`, which makes up `share` of the exposure."""
    left, taken, gentle = 1.0, 0, _GENTLE * pace.resolution**2
    while left > 0 and taken < LONGEST_GAP:
        squared, cubed, longest = stiffness(system, values, belief, time, span, left)
        steps, slack = 1.0, 0.0
        if system.is_parabolic:
            frames = np.ceil(longest / left / pace.typical_step - 0.25)
            steps = max(1.0, frames) * pace.substeps - taken
        elif squared + cubed > pace.resolution**2:
            frames = longest / pace.typical_step
            turns = math.sqrt(squared + cubed ** (2 / 3))
            accurate = min(turns / pace.resolution, _ACCURATE * frames)
            steps = np.ceil(min(max(accurate, turns), _STABLE * frames))
            if steps > LONGEST_GAP:
                kept = left * (LONGEST_GAP / 2 / steps)
                time, left, steps = _part_of(time, span, left - kept)[1], kept, LONGEST_GAP / 2
        elif squared + cubed < gentle**2 and not share:
            slack = gentle
        part = left / steps if steps > 1 else left
        step, later = _part_of(time, span, part)
        belief = _substep(system, values, belief, time, step, share * part, slack)
        time, left, taken = later, left - part, taken + 1
    return belief


advance = subroutine(_advance, forceinline=True)


@traced
def stiffness(
    system: System, values: Term, belief: Belief, time: Term, span: Term, left: Term
) -> tuple[float, float, float]:
    """(rate h)^2 and (rate h)^3 for the fastest things that happen in what is left, and h."""
    step = span * left
    slope, spread_part, change, drive = (
        abs(system.compute(formula, values, *belief, time))
        for formula in (system.formulas.jacobian, *system.pacing, system.drive_frequencies)
    )
    # The covariance acts on its own growth, and in a long gap that is the fastest thing left.
    slope = slope + 2 * spread_part
    squared = (np.trace(slope @ slope) + np.trace(change) + np.sum(drive * drive)) * step * step
    cubed = np.trace(slope @ change) * step * step * step
    return narrow(largest(squared)), narrow(largest(cubed)), narrow(largest(step))


@traced
def _part_of(time: Term, span: Term, part: Term) -> tuple[Term, Term]:
    return span * part, time + span * part


@specialised
def _substep(system: System) -> Callable[..., Any]:
    # A position weighs a velocity's early noise the most, which the midpoint rule misses.
    if not (system.is_inertial or system.is_parabolic):
        return midpoint_if_gentle
    rule = parabola if system.is_parabolic else runge_kutta
    return lambda system, values, belief, time, step, share, slack: rule(
        system, values, belief, time, step, share
    )
