"""The optima from which profiles set out, so that intervals range over all exposures.

On a rough path blur trades off against measurement error along a ridge. It is long enough to bend,
and at an exposure of zero nothing shows which way. So its far end is looked at: as a rival optimum,
or where intervals are read off a paraboloid, to put a chord in the place of the ridge's tangent.
On a smooth path the same is done where the closure's own error could have chosen the exposure.
"""

from dataclasses import replace

import numpy as np

from perrin.arrays import Floats
from perrin.inference.posing.coordinates import FIRST_SET, Shape
from perrin.inference.posing.problem import Problem
from perrin.inference.search.coarseness import coarseness
from perrin.inference.search.curvature import coordinate_covariance, coordinate_errors
from perrin.inference.search.exposure import ROUGH
from perrin.inference.search.optimiser import Optima, finished, planned
from perrin.inference.trust.paraboloid import is_plentiful
from perrin.inference.trust.profile import profile_ends

_LONG_RIDGE = 0.05
"""In frames: both the exposure's standard error, and the room that the bounds leave it."""
_SIGMAS, _BENT = 2.0, 0.3
_FAVOUR = 3.0
"""Times the coarseness. Under quadratic drag the true exposure loses up to half of that."""
# Fewer readings than there are only lengthen the chord, and so widen the intervals.
_MOST_EFFORT = 1 << 24


def over_exposures(problem: Problem, optimum: Optima) -> tuple[Problem, Optima]:
    """The fit's own optimum comes first. Each `gain` is a depth below the peak."""
    exposure, slack = problem.naming.index("exposure"), _slack(problem, optimum)
    ridge = _ridge(problem, optimum, exposure, slack * problem.likelihood.n_points)
    if is_plentiful(problem):
        if ridge is not None:
            optimum = _along(optimum, exposure, *_chord(problem, optimum, exposure, ridge, slack))
        return replace(problem, trusts_blur=True), planned(problem, optimum, FIRST_SET)
    if ridge is None:
        return problem, optimum
    # Where inertia can pass for blur, the tangent leads far astray.
    is_astray = _outlasts_inertia(problem, optimum)
    move = ridge * np.eye(len(ridge))[exposure] if is_astray else ridge
    start = Optima.unscored(optimum.point + move, optimum.probes)
    far = finished(problem, start, FIRST_SET, pinned=FIRST_SET + exposure)
    is_bent = abs(far.point - start.point) > _BENT * coordinate_errors(problem, optimum.information)
    if not (far.converged[0] and (slack or is_astray or is_bent.any())):
        return problem, optimum
    far = below(optimum, far, slack * problem.likelihood.n_points)
    return problem, Optima.joined(optimum, far)


def below(optimum: Optima, rivals: Optima, slack: float = 0.0) -> Optima:
    """The rivals, with their depths below the optimum's peak as `gain`."""
    return rivals._replace(gain=np.maximum(optimum.value + optimum.gain - rivals.value - slack, 0))


def _outlasts_inertia(problem: Problem, optimum: Optima) -> bool:
    return problem.system.is_inertial and problem.fastest_rate(optimum.point[0]) > ROUGH


def _slack(problem: Problem, optimum: Optima) -> float:
    """By how much a reading the closure may favour one exposure over another."""
    system = problem.system
    if not (system.is_inertial and system.can_diverge):
        return 0.0
    slack = _FAVOUR * coarseness(problem, optimum)
    return slack if slack * problem.likelihood.n_points > _SIGMAS else 0.0


def _ridge(problem: Problem, optimum: Optima, exposure: int, slack: float) -> Floats | None:
    """The move along the tangent to just short of the farther bound, if that is a long one."""
    column = coordinate_covariance(problem, optimum.information)[0, exposure]
    is_long = column[exposure] * (1 + slack) > _LONG_RIDGE**2
    is_rough = problem.coordinates.shapes[exposure] == Shape.LINEAR
    if not is_long or not (
        is_rough or slack or is_plentiful(problem) or _outlasts_inertia(problem, optimum)
    ):
        return None
    tangent, error = column / column[exposure], problem.naming.index("error")
    point, coordinates = optimum.point[0], problem.coordinates
    lowest = coordinates.lower[0, exposure] - point[exposure]
    if tangent[error] > 0:
        lowest = max(lowest, 0.9 * (coordinates.lower[0, error] - point[error]) / tangent[error])
    length = max(lowest, coordinates.upper[0, exposure] - point[exposure], key=abs)
    return tangent * length if abs(length) > _LONG_RIDGE else None


def _chord(
    problem: Problem, optimum: Optima, index: int, ridge: Floats, slack: float
) -> tuple[Floats, float]:
    """To where the profile along the ridge ends, and how far the likelihood falls until there."""
    most = _MOST_EFFORT // (problem.likelihood.effort if problem.system.is_exact else 16)
    if (pilot := problem.likelihood.pilot(most)) is not problem.likelihood:
        problem, start = problem.on(pilot), Optima.unscored(optimum.point, optimum.probes)
        optimum = finished(problem, start, FIRST_SET, pinned=FIRST_SET + index)
    lower, upper = problem.coordinates.lower.copy(), problem.coordinates.upper.copy()
    lower[0, index], upper[0, index] = sorted(optimum.point[0, index] + ridge[index] * np.arange(2))
    within = replace(problem, coordinates=replace(problem.coordinates, lower=lower, upper=upper))
    target = np.sqrt([_SIGMAS**2 + 2 * slack * problem.likelihood.n_points])
    end = profile_ends(
        within, optimum, FIRST_SET, FIRST_SET + index, np.sign(ridge[[index]]), target
    )
    chord = (end.point - optimum.point)[0]
    return (chord, 0.0 if end.is_open[0] else _SIGMAS**2 / 2) if chord[index] else (ridge, 0.0)


def _along(optimum: Optima, index: int, chord: Floats, fall: float) -> Optima:
    """The paraboloid whose ridge in one coordinate follows the chord."""
    others = np.where(np.arange(len(chord)) == index, 0.0, chord / chord[index])
    gradient, information = optimum.gradient.copy(), optimum.information.copy()
    pull = information[0] @ others
    information[0, index] = information[0, :, index] = -pull
    information[0, index, index] = others @ pull + 2 * fall / chord[index] ** 2
    gradient[0, index] = -gradient[0] @ others
    return optimum._replace(gradient=gradient, information=information)
