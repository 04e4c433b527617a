"""An unknown exposure.

Blur and measurement error can trade off exactly, so the likelihood alone may not choose. Among fits
that are about as good, the plainest is taken: no blur, or else the least that fits; but where blur
is beyond doubt the whole frame, as most cameras give. Intervals range over all exposures.
"""

import numpy as np

from perrin.arrays import Bools, Floats
from perrin.engine.likelihood import Likelihood
from perrin.inference.posing.problem import Problem
from perrin.inference.search.curvature import coordinate_covariance
from perrin.inference.search.optimiser import Optima, finished, maximise, planned

# In log-likelihood: nothing, and one, just under two, and three standard errors.
_NOTHING, _TIE, _CLEAR, _BEYOND_DOUBT = 1e-3, 0.5, 1.8, 4.5
_SOME_BLUR, _MANY_READINGS = 0.09, 100_000

ROUGH = 4.0
"""The fastest rate times the step, from which a path with inertia is rough after all."""


def allow_for_exposure(problem: Problem, sharp: Optima) -> Optima:
    """From each set's optimum at an exposure of zero; in first order, found with that pinned."""
    error, exposure = problem.naming.index("error"), problem.naming.index("exposure")
    sets, is_smooth = np.arange(len(sharp.value)), problem.system.is_inertial
    if is_smooth:
        blurred = Optima.unscored(with_some_blur(problem, sharp.point), sharp.probes)
        first = maximise(problem, blurred, sets, 0.0, iterations=1)
    else:
        first = planned(problem, sharp, sets)
    # On a rough path any gain removes a bias, though one that chance explains is not worth a climb
    # in sub-steps. On a smooth one a slight gain only adds scatter.
    worth = _NOTHING if problem.system.is_exact else _CLEAR if problem.is_grainy else _TIE
    if is_smooth:
        worth = _BEYOND_DOUBT if problem.fixed.get("error") == 0 else _CLEAR
    peak = first.value + first.gain
    best = _informed(problem, sharp, first) if is_smooth else sharp
    if not (hopeful := peak > sharp.value + worth).any():
        return _below(best, peak)

    def climb(chosen: Bools, starts: Floats, held: int | None, needed: Floats) -> Optima:
        """`best`, but for the chosen sets in which a climb from `starts` gets above `needed`."""
        if not (rows := np.flatnonzero(chosen)).size:
            return best
        pinned = None if held is None else np.full(len(rows), held)
        unscored = Optima.unscored(starts[rows], first.probes[rows])
        found = finished(problem, unscored, rows, pinned=pinned)
        if held is None:
            peak[rows] = found.value
        is_taken = found.value > needed[rows]
        return best.with_rows(rows[is_taken], found.rows(is_taken))

    best = climb(hopeful, first.point + first.step, None, sharp.value + worth)
    is_blurred, ceiling = (
        best.value > sharp.value + _BEYOND_DOUBT,
        problem.coordinates.upper[:, exposure],
    )
    starts = best.point.copy()
    starts[:, exposure] = ceiling
    best = climb(
        is_blurred & (best.point[:, exposure] < ceiling), starts, exposure, best.value - _TIE
    )
    if problem.free[error] and not is_smooth:
        has_both = (best.point[:, [error, exposure]] > 0).all(axis=1) & ~is_blurred
        best = climb(has_both, sharp.point, error, sharp.value - _TIE)
    return _below(best, peak)


def with_some_blur(problem: Problem, points: Floats) -> Floats:
    """Starts from which the exposure can move. At none, its slope on a smooth path is noise."""
    exposure = problem.naming.index("exposure")
    if not problem.free[exposure] or problem.system.model.order == 1:
        return points
    points = points.copy()
    # It shrinks with the standard errors, to stay where the likelihood is quadratic.
    least = _SOME_BLUR * min(1.0, (_MANY_READINGS / problem.likelihood.n_points) ** 0.5)
    # Where steps outlast the inertia, blur grows with the exposure itself and not with its square.
    is_sharp = points[:, exposure] < least
    is_one_equation = isinstance(problem.likelihood, Likelihood) and problem.likelihood.n_sets == 1
    if least < _SOME_BLUR and is_one_equation:
        rates = np.array([problem.fastest_rate(point) for point in points[is_sharp]])
        least = least * np.clip(ROUGH / np.maximum(rates, ROUGH), least, 1)
    points[is_sharp, exposure] = np.maximum(points[is_sharp, exposure], least)
    return points


def _informed(problem: Problem, sharp: Optima, probed: Optima) -> Optima:
    """`sharp`, with the exposure's slope and curvature carried over from a point nearby."""
    exposure, is_usable = problem.naming.index("exposure"), np.isfinite(probed.value)
    information = np.where(is_usable[:, None, None], probed.information, sharp.information)
    back = (information @ (probed.point - sharp.point)[..., None])[..., 0]
    column = coordinate_covariance(problem, information)[:, exposure]
    along_ridge = (column * (probed.gradient + back - sharp.gradient)).sum(axis=1)
    gradient = sharp.gradient.copy()
    gradient[:, exposure] = is_usable * along_ridge / column[:, exposure]
    return sharp._replace(gradient=gradient, information=information)


def _below(best: Optima, peak: Floats) -> Optima:
    """A gain that was passed up still counts towards the peak from which intervals are measured."""
    with np.errstate(invalid="ignore"):
        return best._replace(gain=np.fmax(np.minimum(peak - best.value, _CLEAR), 0))
