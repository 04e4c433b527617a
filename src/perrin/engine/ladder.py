"""The dark step of a linear equation over any span, for readings whose gaps all differ.

A span is a whole number of short units and a rest. The rest is a Taylor series whose coefficients
are worked out once. The whole number is taken digit by digit, and each digit's step is a rung of a
ladder, which is built as high as it is needed. A stiff equation so costs a few steps, not dozens.
"""

from perrin.arrays import Floats
from perrin.compiled.cache import subroutine
from perrin.compiled.lanes import load_like, store
from perrin.engine.system import System
from perrin.engine.transition import (
    MOST_TERMS,
    Generator,
    Transition,
    compose,
    first_term,
    next_term,
    no_change,
    plus_scaled,
    series_for,
    speed_of,
)

_BASE, _DIGITS = 16, 12
_UNIT, _TERMS, _BUILT = range(3)
"""Columns of the first row. Each further row holds a transition."""
_SERIES, _RUNGS = 1, 1 + MOST_TERMS
LADDER_ROWS = _RUNGS + (_BASE - 1) * _DIGITS


@subroutine
def lay_ladder(system: System, generator: Generator, span: float, ladder: Floats) -> None:
    """`generator` is that of the states alone over a typical `span`."""
    _, fraction, terms = series_for(speed_of(system, generator), system.n_moving)
    term, total = first_term(system, generator, fraction), no_change(generator)
    for k in range(terms):
        store(ladder, (_SERIES + k) * ladder.shape[1], term)
        total = plus_scaled(system, term, total, 1.0)
        term = next_term(system, generator, term, fraction / (k + 2))
    store(ladder, _RUNGS * ladder.shape[1], total)
    ladder[0, _UNIT], ladder[0, _TERMS], ladder[0, _BUILT] = span * fraction, terms, 1


@subroutine
def longest_span(ladder: Floats) -> float:
    return float(ladder[0, _UNIT] * (_BASE**_DIGITS - 1))


@subroutine
def climb(system: System, span: float, ladder: Floats, like: Generator) -> Transition:
    """The step over a span up to the longest."""
    width, units = ladder.shape[1], span / ladder[0, _UNIT]
    whole, step = int(units), no_change(like)
    for k in range(int(ladder[0, _TERMS]) - 1, -1, -1):
        term = load_like(ladder, (_SERIES + k) * width, step)
        step = plus_scaled(system, term, step, units - whole)
    step = plus_scaled(system, no_change(like), step, units - whole)
    level = 0
    while whole > 0:
        digit = whole % _BASE
        if digit:
            rung = level * (_BASE - 1) + digit - 1
            if rung >= ladder[0, _BUILT]:
                _build(system, rung, ladder, like)
            step = compose(system, step, load_like(ladder, (_RUNGS + rung) * width, step))
        whole, level = whole // _BASE, level + 1
    return step


@subroutine
def _build(system: System, highest: int, ladder: Floats, like: Generator) -> None:
    """Each rung is the one below it, and then the lowest of that one's level."""
    width, blank = ladder.shape[1], no_change(like)
    for below in range(int(ladder[0, _BUILT]) - 1, highest):
        first = load_like(ladder, (_RUNGS + below) * width, blank)
        second = load_like(ladder, (_RUNGS + below - below % (_BASE - 1)) * width, blank)
        store(ladder, (_RUNGS + below + 1) * width, compose(system, first, second))
    ladder[0, _BUILT] = highest + 1
