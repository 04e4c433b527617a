"""A parameter's mean over replicates, and its change between two conditions.

Positive parameters are handled as logarithms, so that a mean is geometric and a change a ratio.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from perrin.arrays import Floats
from perrin.inference.trust.estimate import Estimate, limit_text
from perrin.inference.trust.intervals import LEVEL


class Sample(NamedTuple):
    """One parameter under one condition."""

    estimates: Sequence[Estimate]
    is_positive: bool
    are_replicates: bool


class _Summary(NamedTuple):
    centre: float
    variance: float
    freedom: float
    """Of the variance, where it comes from the scatter of replicates."""
    reach: Floats
    """From the centre to the two ends of the interval."""
    reason: str


def mean_of(sample: Sample) -> Estimate:
    if not sample.are_replicates:
        return sample.estimates[0]
    return _estimate(_summary(sample), sample.is_positive, sample.estimates[0].unit)


def contrast(sample: Sample, reference: Sample) -> Estimate:
    """Welch's interval for replicates; otherwise the two profiles' reaches, added in squares."""
    ours, theirs = _summary(sample), _summary(reference)
    variance, reach = ours.variance + theirs.variance, np.hypot(ours.reach, theirs.reach[::-1])
    if sample.are_replicates and np.isfinite(reach).all():
        freedom = variance**2 / sum(each.variance**2 / each.freedom for each in (ours, theirs))
        reach = _student(variance, freedom)
    change = _Summary(ours.centre - theirs.centre, variance, 0, reach, ours.reason or theirs.reason)
    return _estimate(
        change, sample.is_positive, None if sample.is_positive else sample.estimates[0].unit
    )


def _summary(sample: Sample) -> _Summary:
    values, errors, *ends = np.array(
        [(e.value, e.stderr, e.low, e.high) for e in sample.estimates]
    ).T
    if sample.is_positive:
        with np.errstate(divide="ignore"):
            values, errors, ends = np.log(values), errors / values, list(np.log(ends))
    count, reach = len(values), abs(np.array(ends) - values).max(axis=1)
    reason = next((each.reason for each in sample.estimates if not each.determined), "")
    variance = np.mean(errors**2) / count
    if sample.are_replicates and count == 1:
        variance, reach, reason = np.inf, np.full(2, np.inf), "one replicate shows no scatter"
    elif sample.are_replicates:
        # Replicates that agree by chance know no more than their own fits do.
        least = reach / np.sqrt(count)
        scatter = values.var(ddof=1) / count
        reach, variance = np.maximum(least, _student(scatter, count - 1)), max(variance, scatter)
    return _Summary(values.mean(), variance, count - 1, reach, reason)


def _student(variance: float, freedom: float) -> Any:
    return np.full(2, stdtrit(freedom, 0.5 + LEVEL / 2) * np.sqrt(variance))


def _estimate(summary: _Summary, is_positive: bool, unit: str | None) -> Estimate:
    numbers = summary.centre + np.array([0, -summary.reach[0], summary.reach[1]])
    with np.errstate(over="ignore"):
        value, low, high = (np.exp(numbers) if is_positive else numbers).tolist()
    stderr = float(np.sqrt(summary.variance)) * (value if is_positive else 1)
    limit = limit_text(low, high, np.isinf(summary.reach))
    return Estimate(value, stderr, low, high, not limit, unit, limit, summary.reason * bool(limit))
