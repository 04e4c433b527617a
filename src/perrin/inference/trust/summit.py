"""Making one paraboloid serve for all exposures.

On a rough path blur trades off against measurement error along a ridge that is long enough to bend,
so a chord of the ridge takes the place of its tangent.
"""

from dataclasses import replace

import numpy as np

from perrin.arrays import Floats
from perrin.inference.posing.coordinates import FIRST_SET
from perrin.inference.posing.problem import Problem
from perrin.inference.search.curvature import coordinate_errors
from perrin.inference.search.optimiser import Optima, finished, planned
from perrin.inference.trust.paraboloid import is_plentiful
from perrin.inference.trust.profile import profile_ends

_LONG_RIDGE = 0.05
"""The exposure's standard error, in frames."""
_SIGMAS = 2.0
# Fewer readings than there are only lengthen the chord, and so widen the intervals.
_MOST_EXACT, _MOST_IN_SUBSTEPS = 1 << 24, 1 << 20


def summit_of(problem: Problem, optimum: Optima) -> tuple[Problem, Optima]:
    if not is_plentiful(problem):
        return problem, optimum
    exposure = problem.naming.index("exposure")
    is_long = coordinate_errors(problem, optimum.information)[0, exposure] > _LONG_RIDGE
    if is_long and not problem.system.is_inertial:
        chord, fall = _longer_chord(problem, optimum, exposure)
        optimum = _along(optimum, exposure, chord, fall) if chord[exposure] else optimum
    return replace(problem, trusts_blur=True), planned(problem, optimum, FIRST_SET)


def _longer_chord(problem: Problem, optimum: Optima, index: int) -> tuple[Floats, float]:
    """From the optimum to the farther end of its profile, and how far the likelihood falls."""
    most = _MOST_EXACT if problem.system.is_exact else _MOST_IN_SUBSTEPS
    if (pilot := problem.likelihood.pilot(most)) is not problem.likelihood:
        problem, start = problem.on(pilot), Optima.unscored(optimum.point, optimum.probes)
        optimum = finished(problem, start, FIRST_SET, pinned=FIRST_SET + index)
    both, sides, targets = FIRST_SET.repeat(2), np.array([-1.0, 1.0]), np.full(2, _SIGMAS)
    ends = profile_ends(problem, optimum.rows(both), both, both + index, sides, targets)
    chords = ends.point - optimum.point
    longer = abs(chords[:, index]).argmax()
    return chords[longer], 0.0 if ends.is_open[longer] else _SIGMAS**2 / 2


def _along(optimum: Optima, index: int, chord: Floats, fall: float) -> Optima:
    """The paraboloid whose ridge in one coordinate follows the chord."""
    others = np.where(np.arange(len(chord)) == index, 0.0, chord / chord[index])
    gradient, information = optimum.gradient.copy(), optimum.information.copy()
    pull = information[0] @ others
    information[0, index] = information[0, :, index] = -pull
    information[0, index, index] = others @ pull + 2 * fall / chord[index] ** 2
    gradient[0, index] = -gradient[0] @ others
    return optimum._replace(gradient=gradient, information=information)
