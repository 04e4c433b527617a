"""Whittle's likelihood over chosen frequencies, for linear equations.

The spectrum is that of the sampled, blurred readings themselves, from the exact step, so aliasing
and exposure need no correction. Tracks are differenced, which makes free motion stationary and
flattens steep spectra, and lightly tapered, so that a line outside the band stays outside.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.compiled.alignment import align_stack
from perrin.compiled.elementary import sin
from perrin.compiled.graph import WIDTH, Term
from perrin.compiled.lanes import load_like, spread, store, traced
from perrin.data.tracks import Tracks
from perrin.engine.belief import (
    Innovation,
    Reading,
    blank_reading,
    blank_values,
    factorised,
    gaussian_features,
    symmetric,
    unit_inverse,
)
from perrin.engine.schedule import READING, ROW, TIME, Pace
from perrin.engine.steps import renew_steps, whole_step
from perrin.engine.system import ERROR, System
from perrin.engine.transition import Transition, sparse
from perrin.errors import InputError

type Band = tuple[float, float]

_TAPERED_SHARE = 0.1
_SHORTEST_RUN = 64


def fourier_readings(
    tracks: Tracks, axes: int, bands: Sequence[Band], excluded: Sequence[Band]
) -> tuple[Tracks, float]:
    """Fourier coefficients as readings whose times are radians a frame, and the weight of each."""
    frequencies, coefficients, overlap = [], [], 1.0
    for run in _unbroken_runs(tracks):
        steps = np.diff(run, axis=1)
        n = steps.shape[1]
        edge = np.minimum(np.arange(n), np.arange(n)[::-1]) + 0.5
        taper = np.sin(np.pi / 2 * np.minimum(1, edge / (n * _TAPERED_SHARE / 2))) ** 2
        overlap = n * np.sum(taper**4) / np.sum(taper**2) ** 2
        steps = (steps - np.average(steps, axis=1, weights=taper)[:, None]) * taper
        cycles = np.fft.rfftfreq(n)
        hertz = cycles / (tracks.step or 1)
        kept = (cycles > 0) & (cycles < 0.5) & _within(hertz, bands) & ~_within(hertz, excluded)
        frequencies.append(2 * np.pi * cycles[kept])
        coefficients.append(np.fft.rfft(steps)[:, kept] / np.sqrt(np.sum(taper**2)))
    times, parts = np.concatenate(frequencies), np.hstack(coefficients)
    if len(times) < 8:
        raise InputError(
            f"The band holds {len(times)} of the data's frequencies, which reach "
            f"{0.5 / (tracks.step or 1):.4g} cycles per unit of time; widen or move it."
        )
    parts = parts.reshape(-1, axes, len(times))
    positions = np.concatenate([parts.real, parts.imag], axis=1).reshape(-1, len(times))
    starts = np.array([0, len(times)])
    return replace(tracks, positions=positions, starts=starts, stamps=times), 1 / overlap


def _within(frequencies: Floats, bands: Sequence[Band]) -> Term:
    inside = np.zeros(len(frequencies), dtype=bool)
    for low, high in bands:
        inside |= (frequencies >= low) & (frequencies <= high)
    return inside


def _unbroken_runs(tracks: Tracks) -> list[Floats]:
    if tracks.step is None or tracks.errors is not None:
        raise InputError("A band needs even times and one common error; fit without a band.")
    broken = np.isnan(tracks.positions.sum(axis=0))
    cuts = broken[1:] | broken[:-1] | (np.rint(np.diff(tracks.times) / tracks.step) != 1)
    edges = np.union1d(tracks.starts, np.flatnonzero(cuts) + 1)
    long = np.diff(edges) >= _SHORTEST_RUN
    if np.diff(edges)[long].sum() < tracks.n_points / 2:
        raise InputError(
            f"A band needs unbroken runs of {_SHORTEST_RUN} readings or more, and most of these "
            "are in shorter ones; fit without a band."
        )
    return [
        tracks.positions[:, a:b] for a, b in zip(edges[:-1][long], edges[1:][long], strict=True)
    ]


def whittle_filter(
    system: System,
    pace: Pace,
    hypotheses: Ints,
    slots: Floats,
    rows: Floats,
    memory: Floats,
    steps: Floats,
    features: Floats,
) -> None:
    """As `kalman_filter`, but the readings are Fourier coefficients, and independent."""
    align_stack()
    values = load_like(slots, 0, blank_values(system, spread(0.0)))
    renew_steps(system, values, steps)
    step = whole_step(system, values, pace.frame, pace, steps)
    for k in range(len(rows)):
        reading = load_like(rows, k * ROW + READING, blank_reading(system))
        scores = _whitened(system, values, step, rows[k, TIME], reading)
        store(features, k * system.channels * WIDTH, scores)


@traced
def _whitened(
    system: System, values: Term, step: Transition, angle: Term, reading: Reading
) -> Term:
    growth, _, noise = sparse(system, step)
    n, axes = system.n_states, system.axes
    # A complex number a + ib stands as the real matrix [[a, -b], [b, a]] throughout.
    real, imaginary = -2 * sin(angle / 2) * sin(angle / 2), sin(angle)
    shift = np.array([[real, -imaginary], [imaginary, real]])  # exp(i angle) - 1
    pair = np.eye(2)

    # Faddeev and LeVerrier: (shift - growth)^-1 is adjugate / determinant, both by Horner's rule.
    term, adjugate, determinant = np.eye(n), np.zeros((2 * n, 2 * n)), pair
    for order in range(1, n + 1):
        adjugate = np.kron(shift, np.eye(n)) @ adjugate + np.kron(pair, term)
        product = growth[:n, :n] @ term
        coefficient = np.trace(product) * (-1 / order)
        determinant = shift @ determinant + pair * coefficient
        term = product + np.eye(n) * coefficient
    reciprocal = determinant.T / (determinant[:, 0] @ determinant[:, 0])
    through_state = np.kron(reciprocal, growth[n:, :n]) @ adjugate

    transfer: Term = np.zeros((2, axes, 2, n + axes), dtype=object)
    transfer[..., :n] = through_state.reshape(2, axes, 2, n)
    transfer[..., n:] = np.eye(2 * axes).reshape(2, axes, 2, axes)
    transfer = transfer.reshape(2 * axes, -1)
    spectrum = transfer @ np.kron(pair, noise) @ transfer.T
    spectrum = spectrum + np.eye(2 * axes) * (values[ERROR] * values[ERROR])
    # Differencing multiplies the power by |shift|^2, and each part holds half of it.
    lower, variances = factorised(symmetric(spectrum * -real))
    return gaussian_features(system, Innovation(unit_inverse(lower) @ reading.position, variances))
