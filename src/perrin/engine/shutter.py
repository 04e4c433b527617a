"""The two stages between readings: the dark time, and then the open shutter.

A reading at time t is the mean position from t - exposure/2 to t + exposure/2.
"""

from typing import NamedTuple

from perrin.compiled.elementary import maximum
from perrin.compiled.graph import Term, largest
from perrin.compiled.lanes import narrow, traced
from perrin.engine.system import EXPOSURE


class Stage(NamedTuple):
    begins: Term
    span: Term


@traced
def stages(values: Term, time: Term, gap: Term) -> tuple[Stage, Stage]:
    """The dark time and the exposure that end in the reading at `time`."""
    exposure = values[EXPOSURE]
    dark, opens = maximum(gap - exposure, 0.0), time - 0.5 * exposure
    return Stage(opens - dark, dark), Stage(opens, exposure)


@traced
def lasts(stage: Stage) -> float:
    return narrow(largest(stage.span))
