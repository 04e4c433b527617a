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
from perrin.engine.belief import Belief, blank_belief
from perrin.engine.ladder import LADDER_ROWS, climb, lay_ladder, longest_span
from perrin.engine.schedule import Pace
from perrin.engine.shutter import lasts, stages
from perrin.engine.system import System
from perrin.engine.transition import (
    Transition,
    compose,
    dark_generator,
    generator_at,
    of_zeros,
    transition,
)

_KEPT = 8
"""Steps over whole gaps, each in the row for its number of frames."""
_GAPS, _VALUES, _EXPOSURE_STEP, _CLOSING_STEP, _FIRST_KEPT = range(5)
_LADDER = _FIRST_KEPT + _KEPT
"""The table's rows. Lanes differ in exposure, so the ladder covers only the dark time that all
share, and the closing step the rest. `_GAPS` says what each kept step spans, and then that one."""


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


@partial(subroutine, inline="always")
def exposure_step(system: System, values: Term, table: Floats) -> Transition:
    return _stored(system, values, table, _EXPOSURE_STEP)


@partial(subroutine, inline="always")
def whole_step(system: System, values: Term, gap: float, pace: Pace, table: Floats) -> Transition:
    """From one reading to another that comes `gap` later."""
    slot = int(gap * (1 / pace.frame) + 0.5) & (_KEPT - 1) if pace.frame else 0
    if gap and table[_GAPS, slot] != gap:
        _work_out(system, values, gap, pace, table, _FIRST_KEPT + slot)
        table[_GAPS, slot] = gap
    return _stored(system, values, table, _FIRST_KEPT + slot if gap else _EXPOSURE_STEP)


@partial(subroutine, inline="always")
def latest_frame(system: System, values: Term, table: Floats) -> Transition:
    """Straight after a `whole_step` over one frame, that step again."""
    return _stored(system, values, table, _FIRST_KEPT + 1)


@subroutine
def _work_out(
    system: System, values: Term, gap: float, pace: Pace, table: Floats, row: int
) -> None:
    exposure, ladder = lasts(stages(values, 0.0, 0.0)[1]), table[_LADDER:]
    typical = dark_generator(system, values, pace.typical_step)
    is_long = gap > pace.frame and gap >= exposure
    if is_long and math.isnan(table[_GAPS, _KEPT]):
        lay_ladder(system, typical, pace.typical_step, ladder)
        _directly(system, values, exposure, table, _CLOSING_STEP)
        table[_GAPS, _KEPT] = exposure
    if is_long and gap <= longest_span(ladder):
        dark = climb(system, gap - exposure, ladder, typical)
        closing = _stored(system, values, table, _CLOSING_STEP)
        store(table, row * table.shape[1], compose(system, dark, closing))
    else:
        _directly(system, values, gap, table, row)


@subroutine
def _directly(system: System, values: Term, gap: float, table: Floats, row: int) -> None:
    span = stages(values, 0.0, gap)[0].span
    dark = step_over(system, values, blank_belief(system, values), 0.0, span, 0.0)
    store(table, row * table.shape[1], compose(system, dark, exposure_step(system, values, table)))


@partial(subroutine, forceinline=True)
def _stored(system: System, values: Term, table: Floats, row: int) -> Transition:
    return Transition(*load_like(table, row * table.shape[1], _blank(system, values)))


@traced
def _blank(system: System, like: Term) -> Transition:
    return of_zeros(system.size)


@traced
def _differ(values: Term, others: Term) -> float:
    return narrow(largest(where(abs(values - others).sum() < 5e-324, 0.0, 1.0)))
