"""The weight of each hypothesis about a step, and what it adds to the predicted belief."""

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.compiled.cache import subroutine
from perrin.compiled.elementary import exp, log, maximum, minimum
from perrin.compiled.graph import WIDTH, Term, largest, where
from perrin.compiled.lanes import load_like, narrow, spread, store, traced
from perrin.engine.belief import Belief, blank_belief, shifted, zeros
from perrin.engine.hypotheses import MOST_EXPECTED_JUMPS, STABLE_LEVELS
from perrin.engine.system import EXPOSURE, System
from perrin.engine.transition import (
    Generator,
    Transition,
    apply_transition,
    compose,
    generator_at,
    transition,
)

# Rarer numbers of jumps are left out: their weight is below the filter's other approximations.
_NEGLIGIBLE = 1e-8
_LOG_FACTORIALS = np.append(0.0, np.cumsum(np.log(np.arange(1.0, 64))))

type Weighted = tuple[Term, Belief]


@subroutine
def weigh_hypotheses(
    system: System,
    values: Term,
    slots: Floats,
    hypotheses: Ints,
    belief: Belief,
    time: float,
    gap: float,
    responses: Floats,
    entries: Floats,
    classes: Ints,
) -> int:
    """Write (weight, addition) and the class of each hypothesis that matters; return how many."""
    strata = hypotheses[0, 1]
    blank = blank_belief(system, values)
    stride = (system.belief_length + 1) * WIDTH
    for kick in range(system.n_kicks):
        _respond(system, values, belief, time, gap, kick, strata, responses[kick])
    count = 0
    for row in range(len(hypotheses)):
        if _is_negligible(system, values, hypotheses, row, gap):
            # Levels rise with the rows, so with one kick nothing likelier follows.
            if system.n_kicks == 1:
                break
            continue
        entry = (spread(1.0), blank)
        for kick in range(system.n_kicks):
            stratum, level = hypotheses[row, 1 + 2 * kick], hypotheses[row, 2 + 2 * kick]
            node = (system.n_values + 2 * (kick * STABLE_LEVELS + level)) * WIDTH
            stable = load_like(slots, node * (is_stable(system, kick) > 0), (entry[0], entry[0]))
            response = load_like(responses[kick], stratum * stride, blank)
            share = 1.0 if stratum == strata else 1 / strata
            ways = _LOG_FACTORIALS[level]
            entry = _with_kick(
                system, values, entry, response, kick, level, ways, share, stable, gap
            )
        store(entries, count * stride, entry)
        classes[count] = hypotheses[row, 0]
        count += 1
    return count


@subroutine
def _is_negligible(system: System, values: Term, hypotheses: Ints, row: int, gap: float) -> bool:
    log_weight = 0.0
    for kick in range(system.n_kicks):
        level, expected = (
            hypotheses[row, 2 + 2 * kick],
            _most_expected(law_of(system, values, kick), gap),
        )
        # Two jumps always stay in: with a rate near zero they are what a wild step would be.
        if not is_stable(system, kick) and level > max(2, expected):
            log_weight += level * np.log(expected) - expected - _LOG_FACTORIALS[level]
    return bool(log_weight < np.log(_NEGLIGIBLE))


@subroutine
def _respond(
    system: System,
    values: Term,
    belief: Belief,
    time: float,
    gap: float,
    kick: int,
    strata: int,
    responses: Floats,
) -> None:
    """The first two moments of what a unit kick has become by the step's end, by stratum."""
    stride = (system.belief_length + 1) * WIDTH
    blank = blank_belief(system, values)
    for stratum in range(strata):
        dark, shutter = _stratum(system, values, belief, time, gap, kick, stratum, strata)
        step = compose(system, transition(system, dark), transition(system, shutter))
        for earlier in range(stratum):
            response = load_like(responses, earlier * stride, blank)
            store(responses, earlier * stride, _carried(system, step, response))
        store(responses, stratum * stride, (step.offset, step.covariance))
    whole = blank
    for stratum in range(strata):
        whole = shifted(whole, load_like(responses, stratum * stride, blank), 1 / strata)
    store(responses, strata * stride, whole)


@traced
def _stratum(
    system: System,
    values: Term,
    belief: Belief,
    time: Term,
    gap: Term,
    kick: Term,
    stratum: Term,
    strata: Term,
) -> tuple[Generator, Generator]:
    """The dark and open parts of a stratum, driven by a kick that is spread evenly over it."""
    length, exposure = gap / strata, values[EXPOSURE]
    after = length * (strata - 1 - stratum)
    lit = minimum(maximum(exposure - after, 0.0), length)
    share = where(exposure > 0, lit / exposure, where(after > 0, 0.0, 1.0))
    lit_part = where(length > 0, lit / length, 0.0)
    sizes = system.compute([kick.size for kick in system.model.kicks], values, *belief, time)
    push = zeros(system.size)
    for number, (size, term) in enumerate(zip(sizes, system.model.kicks, strict=True)):
        push[term.state] += where(abs(kick - number) < 0.5, size, 0.0)

    def driven(span: Term, share: Term, part: Term) -> Generator:
        matrix = generator_at(system, values, belief, time, span, share).matrix
        return Generator(matrix, push * part, push * push * part)

    return driven(length - lit, 0.0, 1 - lit_part), driven(lit, share, lit_part)


@traced
def _carried(system: System, step: Transition, response: Belief) -> Belief:
    silent = Transition(step.growth, zeros(system.size), zeros(system.size, system.size))
    return apply_transition(system, silent, response)


@traced
def _with_kick(
    system: System,
    values: Term,
    entry: Weighted,
    response: Belief,
    kick: Term,
    level: Term,
    log_factorial: Term,
    share: Term,
    node: tuple[Term, Term],
    gap: Term,
) -> Weighted:
    weight, number, offset = [], [], []
    for term in system.model.kicks:
        law, mean = system.compute([term.law, term.mean], values, *response, 0.0)
        if term.is_stable:
            weight.append(node[0])
            number.append(node[1] * exp(log(gap) * (2 / law)))
        else:
            # A long gap holds fewer and larger jumps, with the same variance in all.
            expected = minimum(law * gap, MOST_EXPECTED_JUMPS)
            powers = where(level > 0, level * log(expected), 0.0)
            weight.append(exp(powers - expected - log_factorial))
            number.append(level * maximum(law * gap / MOST_EXPECTED_JUMPS, 1.0))
        offset.append(mean)
    weight, number, offset = (pick(options, kick) for options in (weight, number, offset))
    mean = response.mean * offset
    covariance = response.covariance * (1 + offset * offset) - np.outer(mean, mean)
    return entry[0] * weight * share, shifted(entry[1], Belief(mean, covariance), number)


@traced
def law_of(system: System, values: Term, kick: Term) -> Term:
    laws = [term.law for term in system.model.kicks]
    return pick(list(system.compute(laws, values, (), (), 0.0)), kick)


@traced
def _most_expected(rate: Term, gap: Term) -> float:
    return narrow(largest(minimum(rate * gap, MOST_EXPECTED_JUMPS)))


@traced
def is_stable(system: System, kick: Term) -> Term:
    return pick([float(term.is_stable) for term in system.model.kicks], kick)


def pick(options: list[Term], index: Term) -> Term:
    """options[index], or 0 if there are none."""
    first, *others = options or [0.0]
    return where(index < 0.5, first, pick(others, index - 1)) if others else first
