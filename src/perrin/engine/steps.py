"""The exact steps of a linear equation, kept in a table for as long as its values stay the same."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from perrin.arrays import Floats
from perrin.compiled.alignment import empty_aligned
from perrin.compiled.cache import subroutine
from perrin.compiled.graph import WIDTH, Term, largest, where
from perrin.compiled.lanes import load_like, narrow, specialised, store, traced
from perrin.engine.belief import Belief, blank_belief, zeros
from perrin.engine.ladder import LADDER_ROWS, climb, lay_ladder, longest_span
from perrin.engine.schedule import Pace
from perrin.engine.shutter import lasts, stages
from perrin.engine.system import System
from perrin.engine.transition import Transition, compose, generator_at, in_the_dark, transition

_KEPT = 8
"""Steps over whole gaps, each in the row for its number of frames."""
_GAPS, _VALUES, _EXPOSURE_STEP, _LAST_STEP, _FIRST_KEPT = range(5)
_LADDER = _FIRST_KEPT + _KEPT
"""The table's rows. The last step is over the longest exposure of any lane, dark time included."""


def empty_tables(system: System, count: int) -> Floats:
    rows = _LADDER + LADDER_ROWS * system.is_exact
    width = max(system.belief_length + system.size**2, system.n_values) * WIDTH
    tables = empty_aligned(count, rows, width)
    tables[:, _VALUES] = np.nan
    return tables


@specialised
def renew_steps(system: System) -> Callable[..., Any]:
    """To be called before the table is used with values that may be new."""
    return _renew if system.is_exact else lambda system, values, table: None


def _renew(system: System, values: Term, table: Floats) -> None:
    width = table.shape[1]
    if _differ(values, load_like(table, _VALUES * width, values)):
        store(table, _VALUES * width, values)
        shutter = stages(values, 0.0, 0.0)[1]
        step = step_over(system, values, blank_belief(system, values), 0.0, shutter.span, 1.0)
        store(table, _EXPOSURE_STEP * width, step)
        for slot in range(_KEPT + 1):
            table[_GAPS, slot] = math.nan


@subroutine
def step_over(
    system: System, values: Term, belief: Belief, time: float, span: Term, share: float
) -> Transition:
    """Of the equation linearised at a belief, over a span that is `share` of the exposure."""
    return transition(system, generator_at(system, values, belief, time, span, share))


@partial(subroutine, forceinline=True)
def exposure_step(system: System, values: Term, table: Floats) -> Transition:
    return Transition(*load_like(table, _EXPOSURE_STEP * table.shape[1], _blank(system, values)))


@partial(subroutine, forceinline=True)
def whole_step(system: System, values: Term, gap: float, pace: Pace, table: Floats) -> Transition:
    """From one reading to another that comes `gap` later."""
    slot = int(gap * (1 / pace.frame) + 0.5) & (_KEPT - 1) if pace.frame else 0
    place = (_FIRST_KEPT + slot) * table.shape[1]
    if table[_GAPS, slot] != gap:
        _work_out(system, values, gap, pace, table, place)
        table[_GAPS, slot] = gap
    return Transition(*load_like(table, place, _blank(system, values)))


@partial(subroutine, forceinline=True)
def latest_frame(system: System, values: Term, table: Floats) -> Transition:
    """Straight after a `whole_step` over one frame, that step again."""
    place = (_FIRST_KEPT + 1) * table.shape[1]
    return Transition(*load_like(table, place, _blank(system, values)))


@subroutine
def _work_out(
    system: System, values: Term, gap: float, pace: Pace, table: Floats, place: int
) -> None:
    width, ladder, nowhere = table.shape[1], table[_LADDER:], blank_belief(system, values)
    exposure, last = lasts(stages(values, 0.0, 0.0)[1]), _LAST_STEP * width
    typical = in_the_dark(
        system, generator_at(system, values, nowhere, 0.0, pace.typical_step, 0.0)
    )
    is_long = gap > pace.frame and gap >= exposure
    if is_long and math.isnan(table[_GAPS, _KEPT]):
        lay_ladder(system, typical, pace.typical_step, ladder)
        _directly(system, values, exposure, table, last)
        table[_GAPS, _KEPT] = exposure
    if is_long and gap <= longest_span(ladder):
        dark = climb(system, gap - exposure, ladder, typical)
        store(table, place, compose(system, dark, load_like(table, last, _blank(system, values))))
    else:
        _directly(system, values, gap, table, place)


@subroutine
def _directly(system: System, values: Term, gap: float, table: Floats, place: int) -> None:
    span = stages(values, 0.0, gap)[0].span
    dark = step_over(system, values, blank_belief(system, values), 0.0, span, 0.0)
    store(table, place, compose(system, dark, exposure_step(system, values, table)))


@traced
def _blank(system: System, like: Term) -> Transition:
    size = system.size
    return Transition(zeros(size, size), zeros(size), zeros(size, size))


@traced
def _differ(values: Term, others: Term) -> float:
    return narrow(largest(where(abs(values - others).sum() < 5e-324, 0.0, 1.0)))
