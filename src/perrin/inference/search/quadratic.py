"""Small quadratic forms inside a kernel, in place, where LAPACK's overhead would be the cost."""

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.compiled.cache import subroutine

COLLINEAR = 1e-14
"""The share of a diagonal entry below which a pivot is rounding."""


@subroutine
def secant_update(matrix: Floats, step: Floats, change: Floats, pushed: Floats) -> None:
    """BFGS along the last step: where the model misfits, Fisher's curvature is not the true one."""
    expected = found = 0.0
    for a in range(len(step)):
        pushed[a] = 0.0
        for b in range(len(step)):
            pushed[a] += matrix[a, b] * step[b]
        expected += pushed[a] * step[a]
        found += change[a] * step[a]
    if 0.02 * expected < found < 50 * expected:
        for a in range(len(step)):
            for b in range(len(step)):
                matrix[a, b] += change[a] * change[b] / found - pushed[a] * pushed[b] / expected


@subroutine
def boxed_step(
    matrix: Floats,
    slope: Floats,
    low: Floats,
    high: Floats,
    step: Floats,
    factor: Floats,
    move: Floats,
    side: Ints,
) -> float:
    """Maximise the quadratic within a box by the active-set method; return the gain."""
    n, gain = len(slope), 0.0
    for a in range(n):
        step[a], side[a] = 0.0, -1 if low[a] >= 0 else 1 if high[a] <= 0 else 0
    for _ in range(4 * n + 1):
        for a in range(n):
            move[a] = 0.0 if side[a] else slope[a]
            for b in range(n):
                factor[a, b] = 1.0 * (a == b) if side[a] or side[b] else matrix[a, b]
                move[a] -= 0.0 if side[a] else matrix[a, b] * step[b]
        cholesky(factor)
        solve_lower(factor, move)
        for a in range(n - 1, -1, -1):
            for b in range(a + 1, n):
                move[a] -= factor[b, a] * move[b]
            move[a] /= factor[a, a]
        fraction, blocked = 1.0, -1
        for a in range(n):
            room = (high[a] if move[a] > 0 else low[a]) - step[a]
            if move[a] and room / move[a] < fraction:
                fraction, blocked = room / move[a], a
        for a in range(n):
            step[a] += fraction * move[a]
        gain, strongest, released = 0.0, 0.0, -1
        for a in range(n):
            pull = slope[a]
            for b in range(n):
                pull -= matrix[a, b] * step[b]
            gain += 0.5 * (slope[a] + pull) * step[a]
            if low[a] < high[a] and -side[a] * pull / np.sqrt(matrix[a, a]) > strongest:
                strongest, released = -side[a] * pull / np.sqrt(matrix[a, a]), a
        if blocked >= 0:
            side[blocked] = 1 if move[blocked] > 0 else -1
            step[blocked] = high[blocked] if move[blocked] > 0 else low[blocked]
        elif released >= 0:
            side[released] = 0
        else:
            break
    return gain


@subroutine
def cholesky(matrix: Floats) -> None:
    """In place, in the lower triangle. A pivot that rounding has eaten is put back."""
    for a in range(len(matrix)):
        for b in range(a + 1):
            rest = matrix[a, b]
            for c in range(b):
                rest -= matrix[a, c] * matrix[b, c]
            pivot = max(rest, COLLINEAR * matrix[a, a])
            matrix[a, b] = rest / matrix[b, b] if b < a else np.sqrt(pivot)


@subroutine
def solve_lower(lower: Floats, vector: Floats) -> None:
    for a in range(len(vector)):
        for b in range(a):
            vector[a] -= lower[a, b] * vector[b]
        vector[a] /= lower[a, a]
