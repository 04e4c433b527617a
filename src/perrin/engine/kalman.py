"""The Kalman filter over one run of readings, for WIDTH parameter vectors side by side."""

from perrin.arrays import Floats, Ints
from perrin.compiled.alignment import align_stack
from perrin.compiled.graph import WIDTH, Term, largest
from perrin.compiled.lanes import load_like, narrow, spread, store, traced
from perrin.engine.belief import (
    Belief,
    Innovation,
    Reading,
    blank_belief,
    blank_reading,
    blank_values,
    first_guess,
    gaussian_features,
    observe,
    relative_change,
    reset_shutter,
    without_own_error,
    zeros,
)
from perrin.engine.prediction import begin_track, predict
from perrin.engine.schedule import (
    GAP,
    READING,
    REGULAR,
    REPEAT,
    ROLE,
    ROW,
    SKIP,
    START,
    TIME,
    Pace,
)
from perrin.engine.steps import latest_frame, renew_steps
from perrin.engine.system import ERROR, EXPOSURE, System
from perrin.engine.transition import Transition, apply_transition

# The gain counts as settled once the innovation's variance has moved by less than rounding this
# often in a row; once could be a turning point.
_ROUNDING, _CALM_STEPS = 1e-13, 3


def kalman_filter(
    system: System,
    pace: Pace,
    hypotheses: Ints,
    slots: Floats,
    rows: Floats,
    memory: Floats,
    steps: Floats,
    features: Floats,
) -> None:
    """Write each reading's features. `memory` carries the belief from one run to the next."""
    align_stack()
    lanes = spread(0.0)
    values = load_like(slots, 0, blank_values(system, lanes))
    belief = load_like(memory, 0, blank_belief(system, lanes))
    renew_steps(system, values, steps)
    stride = system.channels * WIDTH
    is_seen = system.n_states == system.axes and not _is_obscured(values)
    unscored = no_innovation(system, lanes)
    previous, calm, k = unscored, 0, 0
    while k < len(rows):
        role, time = rows[k, ROLE], rows[k, TIME]
        reading = load_like(rows, k * ROW + READING, blank_reading(system))
        innovation = unscored
        if role == START:
            belief = first_guess(system, values, reading)
        elif is_seen and role == REGULAR and k and rows[k - 1, ROLE] == REGULAR:
            # The state is the last reading itself. Saying so frees this step from waiting on that.
            last = load_like(rows, (k - 1) * ROW + READING, blank_reading(system))
            belief = first_guess(system, values, last)
        if role not in (SKIP, REPEAT):
            belief = predict(system, values, steps, belief, time, rows[k, GAP], pace)
        if role == START:
            belief = begin_track(system, values, steps, belief, time, reading)
        elif role != SKIP:
            belief, innovation = observe(system, values, belief, reading)
        store(features, k * stride, gaussian_features(system, innovation))
        if system.remembers:
            store(features, k * stride + system.record_channel * WIDTH, (belief, lanes, lanes))
        k += 1

        if system.settles:
            steady = role == REGULAR and relative_change(previous, innovation) < _ROUNDING
            previous, calm = innovation, calm + 1 if steady else 0
        if calm >= _CALM_STEPS:
            step = latest_frame(system, values, steps)
            while k < len(rows) and rows[k, ROLE] == REGULAR:
                reading = load_like(rows, k * ROW + READING, blank_reading(system))
                mean, scores = _settled_step(system, values, step, belief, reading)
                belief = Belief(mean, belief.covariance)
                store(features, k * stride, scores)
                k += 1
    store(memory, 0, belief)


@traced
def no_innovation(system: System, like: Term) -> Innovation:
    return Innovation(zeros(system.axes), zeros(system.axes) + 1.0)


@traced
def _is_obscured(values: Term) -> float:
    return narrow(largest(abs(values[ERROR])) + largest(values[EXPOSURE]))


@traced
def _settled_step(
    system: System, values: Term, step: Transition, belief: Belief, reading: Reading
) -> tuple[Term, Term]:
    """An ordinary step whose covariance is dropped, so that LLVM moves the gain out of the loop."""
    predicted = apply_transition(system, step, reset_shutter(system, belief))
    updated, innovation = observe(system, values, predicted, without_own_error(system, reading))
    return updated.mean, gaussian_features(system, innovation)
