"""The filter for jumps and stable noise: a Kalman filter for each class of hypotheses."""

import math
import sys

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.compiled.alignment import align_stack
from perrin.compiled.elementary import exp, log, maximum, minimum, sqrt
from perrin.compiled.graph import WIDTH, Term, where
from perrin.compiled.lanes import load, load_like, spread, store, traced
from perrin.engine.belief import (
    Belief,
    Innovation,
    Reading,
    blank_belief,
    blank_reading,
    blank_values,
    first_guess,
    observe,
    shifted,
    symmetric,
    zeros,
)
from perrin.engine.hypotheses import STRATA
from perrin.engine.kalman import no_innovation
from perrin.engine.kicks import Weighted, weigh_hypotheses
from perrin.engine.prediction import begin_track, predict
from perrin.engine.schedule import GAP, READING, REPEAT, ROLE, ROW, SKIP, START, TIME, Pace
from perrin.engine.steps import renew_steps
from perrin.engine.system import System

# A class is never ruled out entirely, since the next reading may be one that only it explains.
_LEAST_PROBABILITY = 1e-100


def gaussian_sum_filter(
    system: System,
    pace: Pace,
    hypotheses: Ints,
    slots: Floats,
    rows: Floats,
    memory: Floats,
    steps: Floats,
    features: Floats,
) -> None:
    """As `kalman_filter`, with a (weight, belief) for each class in `memory`."""
    align_stack()
    zero = spread(0.0)
    values = load_like(slots, 0, blank_values(system, zero))
    renew_steps(system, values, steps)
    blank = (zero, blank_belief(system, zero))
    stride = (system.belief_length + 1) * WIDTH
    n_classes = hypotheses[-1, 0] + 1
    predicted = np.empty(n_classes * stride)
    responses = np.empty((system.n_kicks, (STRATA + 1) * stride))
    entries, classes = np.empty(len(hypotheses) * stride), np.empty(len(hypotheses), np.int64)
    count, weighed_gap = 0, -1.0

    for k in range(len(rows)):
        role, time, gap = rows[k, ROLE], rows[k, TIME], rows[k, GAP]
        reading = load_like(rows, k * ROW + READING, blank_reading(system))
        scores = _features(system, spread(1.0), zero)
        total = calm_before = spread(1.0)
        quantiles = no_innovation(system, zero).surprise
        for c in range(0 if role == SKIP else 1 if role == START else n_classes):
            weight, belief = load_like(memory, c * stride, blank)
            if role == START:
                belief = first_guess(system, values, reading)
            if role != REPEAT:
                belief = predict(system, values, steps, belief, time, gap, pace)
            store(predicted, c * stride, (weight, belief))

        calm = load_like(predicted, 0, blank)[1]
        if role == START:
            calm = begin_track(system, values, steps, calm, time, reading)
            for c in range(n_classes):
                store(memory, c * stride, (spread(_LEAST_PROBABILITY if c else 1.0), calm))
        elif role != SKIP:
            if gap != weighed_gap or not system.is_exact:
                count = weigh_hypotheses(
                    system, values, slots, hypotheses, calm, time, gap, responses, entries, classes
                )
                weighed_gap = gap
            closest = spread(math.inf)
            for c in range(n_classes):
                source = load_like(predicted, c * stride, blank)
                store(memory, c * stride, (zero, source[1]))
                for h in range(count):
                    entry = load_like(entries, h * stride, blank)
                    closest = _closer(system, values, source, entry, reading, closest)
                    if pace.reports_quantiles:
                        quantiles = _with_mass_below(
                            system, values, source, entry, reading, quantiles
                        )
            total = zero
            for c in range(n_classes):
                source = load_like(predicted, c * stride, blank)
                for h in range(count):
                    entry = load_like(entries, h * stride, blank)
                    outcome = _outcome(system, values, source, entry, reading, closest)
                    place = classes[h] * stride
                    store(memory, place, _merged(load_like(memory, place, blank), outcome))
                    total = _plus(total, outcome[0])
                if c == 0:
                    calm_before = total
            for c in range(n_classes):
                store(memory, c * stride, _share(load(memory, c * stride), total))
            scores = _features(system, total, closest)

        store(features, k * system.channels * WIDTH, (scores, quantiles))
        if system.remembers:
            whole = blank
            for c in range(n_classes):
                whole = _merged(whole, load_like(memory, c * stride, blank))
            record = (whole[1], *_jump_probabilities(load(memory, 0), calm_before, total))
            store(features, (k * system.channels + system.record_channel) * WIDTH, record)


def _distance_and_volume(innovation: Innovation) -> tuple[Term, Term]:
    distance, volume = 0.0, 1.0
    for surprise, variance in zip(*innovation, strict=True):
        distance = distance + surprise * surprise / variance
        volume = volume * where(variance < math.inf, sqrt(1 / variance), 1.0)
    return distance, volume


@traced
def _closer(
    system: System, values: Term, source: Weighted, entry: Weighted, reading: Reading, best: Term
) -> Term:
    """Weights are taken relative to the nearest prediction, so that they cannot all underflow."""
    innovation = observe(system, values, shifted(source[1], entry[1], 1.0), reading)[1]
    return minimum(_distance_and_volume(innovation)[0], best)


@traced
def _with_mass_below(
    system: System, values: Term, source: Weighted, entry: Weighted, reading: Reading, mass: Term
) -> Term:
    innovation = observe(system, values, shifted(source[1], entry[1], 1.0), reading)[1]
    scores = [surprise * sqrt(1 / variance) for surprise, variance in zip(*innovation, strict=True)]
    # Bowling's logistic form of the normal distribution function, good to 1.4e-4.
    below = [1 / (1 + exp(z * (-1.5976 - 0.07056 * z * z))) for z in scores]
    return mass + np.array(below) * (source[0] * entry[0])


@traced
def _outcome(
    system: System, values: Term, source: Weighted, entry: Weighted, reading: Reading, best: Term
) -> Weighted:
    belief, innovation = observe(system, values, shifted(source[1], entry[1], 1.0), reading)
    distance, volume = _distance_and_volume(innovation)
    return source[0] * entry[0] * volume * exp(0.5 * (best - distance)), belief


@traced
def _merged(first: Weighted, second: Weighted) -> Weighted:
    """One Gaussian with the mean and covariance of the two."""
    (weight, old), (added, new) = first, second
    total = weight + added
    # Both shares are quotients: 1 - share could be a hair below zero, times a vast covariance.
    has_weight = total > sys.float_info.min
    kept, share = where(has_weight, weight / total, 0.0), where(has_weight, added / total, 1.0)
    apart = new.mean - old.mean
    covariance = old.covariance * kept + new.covariance * share
    covariance = covariance + np.outer(apart, apart * (share * kept))
    return total, Belief(old.mean + apart * share, symmetric(covariance))


@traced
def _features(system: System, total: Term, closest: Term) -> Term:
    features = zeros(system.axes, 2)
    features[0, 1] = 0.5 * closest - log(total)
    return features


@traced
def _plus(first: Term, second: Term) -> Term:
    return first + second


@traced
def _share(weight: Term, total: Term) -> Term:
    return maximum(weight / total, _LEAST_PROBABILITY)


@traced
def _jump_probabilities(calm_now: Term, calm_before: Term, total: Term) -> tuple[Term, Term]:
    """Of a kick in this step, and of one in the step before now that this reading is known."""
    return 1 - calm_now, 1 - calm_before / total
