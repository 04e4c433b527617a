"""What may have happened in one step of an equation with jumps or stable noise.

A hypothesis gives each kick a level (how many jumps, or which node of the stable mixture) and a
stratum (the part of the step in which it fell). Hypotheses of one class are merged after the step;
classes stay apart until the next reading has been seen, since a late kick shows only then.
"""

import itertools
from functools import lru_cache

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.engine import stable
from perrin.engine.system import ERROR, EXPOSURE, System
from perrin.model.symbols import evaluate

STRATA = 6
MOST_EXPECTED_JUMPS = 12
STABLE_LEVELS = len(stable.WEIGHTS)

_JUMP_LEVELS = 38


def hypotheses_for(system: System, slots: Floats, has_own_errors: bool) -> Ints:
    """A row a hypothesis: its class, then (stratum, level) for each kick.

    The highest stratum stands for the whole step.
    """
    is_sharp = system.model.order == 1 and not slots[..., EXPOSURE, :].any()
    is_seen = is_sharp and not (has_own_errors or system.remembers or slots[..., ERROR, :].any())
    kinds = tuple(kick.is_stable for kick in system.model.kicks)
    return _table(kinds, 1 if is_sharp or len(kinds) > 1 else STRATA, is_seen)


def with_stable_nodes(system: System, slots: Floats) -> Floats:
    """Append (weight, variance) of each level of each kick to the values."""
    if not any(kick.is_stable for kick in system.model.kicks):
        return slots
    values = system.by_symbol(slots.swapaxes(-1, -2))
    blocks = [slots]
    for kick in system.model.kicks:
        alpha = np.broadcast_to(evaluate(kick.law, values), slots[..., 0, :].shape)
        variances = stable.variances(np.clip(alpha, stable.LOWEST_INDEX, stable.HIGHEST_INDEX))
        nodes = np.stack(np.broadcast_arrays(stable.WEIGHTS, variances), axis=-1)
        blocks.append(nodes.reshape(*alpha.shape, -1).swapaxes(-1, -2))
    return np.concatenate(blocks, axis=-2)


@lru_cache
def _table(kinds: tuple[bool, ...], strata: int, is_seen: bool) -> Ints:
    rows = []
    for choice in itertools.product(*(_options(is_stable, strata) for is_stable in kinds)):
        classes = [option[0] for option in choice]
        if len(kinds) > 1:
            classes = [2**kick * (kind > 0) for kick, kind in enumerate(classes)]
        rows.append([0 if is_seen else sum(classes), *(n for option in choice for n in option[1:])])
    return np.array(rows, dtype=np.int64)


def _options(is_stable: bool, strata: int) -> list[tuple[int, int, int]]:
    """(class, stratum, level) for one kick. Only a single large kick has a time worth knowing."""
    if is_stable:
        body = [(0, strata, level) for level in range(stable.FIRST_TAIL_LEVEL)]
        tail = range(stable.FIRST_TAIL_LEVEL, STABLE_LEVELS)
        return body + [(1 + k, k, level) for level in tail for k in range(strata)]
    single = [(1 + k, k, 1) for k in range(strata)]
    return [(0, strata, 0), *single, *((1 + strata, strata, n) for n in range(2, _JUMP_LEVELS))]
