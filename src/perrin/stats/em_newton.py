"""Where EM creeps over many points, a sample shows how its steps shrink and where they end."""

from collections.abc import Callable

import numpy as np

from perrin.arrays import Floats
from perrin.stats.em import Climb

type Step = Callable[[Floats], Climb]
"""One step of EM. Its score is that of the mixture from which it set out."""

_NUDGE, _MOST_LEAPS = 1e-6, 8


def by_newton(mixture: Floats, step: Step, sample_step: Step, tolerance: float) -> Floats:
    """Solve step(mixture) = mixture with the sample's Jacobian, for as long as the score rises."""
    moving = np.flatnonzero(np.tril(mixture))

    def moved(start: Floats, change: Floats) -> Floats:
        result = start.copy()
        result.flat[moving] += change
        return result

    identity, base = np.eye(len(moving)), sample_step(mixture).mixture
    changes = [sample_step(moved(mixture, _NUDGE * row)).mixture - base for row in identity]
    slopes = np.array([change.flat[moving] for change in changes]).T / _NUDGE
    leap, best = np.linalg.pinv(identity - slopes, rtol=_NUDGE), step(mixture)
    for _ in range(_MOST_LEAPS):
        mixture = moved(mixture, leap @ (best.mixture - mixture).flat[moving])
        if not (gain := (run := step(mixture)).score - best.score) > 0:
            break
        best = run
        if gain < tolerance:
            break
    return best.mixture
