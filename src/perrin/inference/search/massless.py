"""The plateau on which an equation with inertia has next to no mass.

Along it all forces and the noise grow by one factor, and the likelihood stays level. A climb finds
no slope there but rounding, so it is reached and left by that factor instead.
"""

from functools import lru_cache

import numpy as np
import symengine as se

from perrin.arrays import Bools, Floats, Ints
from perrin.inference.posing.coordinates import FIRST_SET
from perrin.inference.posing.problem import Problem
from perrin.inference.search.curvature import coordinate_errors
from perrin.inference.search.optimiser import Optima, finished, maximise
from perrin.model.equation import Model
from perrin.model.roles import roles_of
from perrin.model.symbols import derivative, evaluate

_HARDLY_SHOWS, _GONE = 0.5, 3000.0
"""The fastest rate times the typical step."""
_BEYOND_ALL_STEPS, _ASTRAY = 30.0, 1e6
"""The fastest rate times the shortest step."""
_VAGUE, _LIGHTER = 0.03, 50.0
_SAMPLES, _ROUGH, _TIE = 32, 0.01, 0.1


def massless_rivals(problem: Problem, optimum: Optima) -> tuple[Optima, Floats] | None:
    """The best points on the plateau and moves along it, for a fit in which inertia hardly shows.

    On the way there the likelihood may dip, where blur gives way to measurement error. A profile
    that only walked outwards would stop in that dip, and claim to have measured the inertia.
    """
    if not (powers := _powers(problem)).any():
        return None
    point, damping = optimum.point[0], _damping(problem, powers)
    errors = coordinate_errors(problem, optimum.information)[0] / problem.coordinates.units(point)
    if errors[damping] < _VAGUE or (rate := problem.fastest_rate(point)) < _HARDLY_SHOWS:
        return None
    gone = max(_GONE, _BEYOND_ALL_STEPS * _unevenness(problem), rate)
    start = _lighter(problem, optimum.point, powers, gone / rate)
    beyond, coordinates = _lighter(problem, start, powers, _LIGHTER), problem.coordinates
    if (beyond != beyond.clip(coordinates.lower, coordinates.upper)).any():
        return None
    # No climb would find the whole frame's blur, nor a start speed that carries a track a step.
    exposure, speed = map(problem.naming.index, ("exposure", "start_speed"))
    starts = np.tile(start, (3, 1))
    starts[1, exposure], starts[2, speed] = coordinates.upper[0, exposure], gone**2
    starts = starts[[True, *problem.free[[exposure, speed]]]]
    sets, moving = FIRST_SET.repeat(len(starts)), problem.free & (np.arange(len(point)) != exposure)
    peaks, pinned = optimum.value[sets], damping[sets]
    found = maximise(
        problem, starts, sets, _ROUGH, moving=moving, pinned=pinned, iterations=12, peaks=peaks
    )
    return found, _lighter(problem, found.point, powers, _LIGHTER) - found.point


def within_reach(problem: Problem, best: Optima, moving: Bools) -> Optima:
    """A search may drift along the plateau until the end of the numbers, which is no real bound."""
    if len(best.point) > 1 or not best.converged[0] or not (powers := _powers(problem)).any():
        return best
    farthest = _ASTRAY * _unevenness(problem)
    if (rate := problem.fastest_rate(best.point[0])) < _LIGHTER * farthest:
        return best
    start = _lighter(problem, best.point, powers, farthest / rate)
    nearer = finished(problem, start, FIRST_SET, moving=moving, pinned=_damping(problem, powers))
    return nearer if nearer.converged[0] and nearer.value[0] > best.value[0] - _TIE else best


def _unevenness(problem: Problem) -> float:
    return problem.recording.steps.median / problem.recording.steps.shortest


def _damping(problem: Problem, powers: Floats) -> Ints:
    """As `pinned`: the coordinate that best tells a place on the plateau."""
    is_damping = np.isin(problem.naming.bases, list(roles_of(problem.system.model).damping))
    return np.argmax(abs(powers) * is_damping, keepdims=True)


def _lighter(problem: Problem, points: Floats, powers: Floats, factor: float) -> Floats:
    values, moved = problem.coordinates.value(points) * factor**powers, points.copy()
    for index in np.flatnonzero(powers):
        moved[:, index] = problem.coordinates.locate(int(index), values[:, index], points)
    return moved


def _powers(problem: Problem) -> Floats:
    """In which each value grows as the mass falls; all zero where there is no plateau to reach."""
    system, model, bases = problem.system, problem.system.model, np.array(problem.naming.bases)
    # Sub-steps cannot follow so fast a mode, and a prior ends the plateau.
    is_exact = system.is_exact and not (system.n_kicks or system.is_spectral)
    if not (is_exact and roles_of(model).damping) or problem.penalty:
        return np.zeros(len(bases))
    free = tuple(name for name in model.parameters if name not in bases[~problem.free])
    powers = _scaling(model, free)
    powers = powers | {"start_speed": 1.0} if powers else {}
    return np.where(
        problem.free, [powers.get(base.removesuffix("_spread"), 0) for base in bases], 0.0
    )


@lru_cache(maxsize=256)
def _scaling(model: Model, free: tuple[str, ...]) -> dict[str, float]:
    """The powers of a factor by which to multiply these, to multiply force and noise by it."""
    terms = [*model.drift[len(model.axes) :], *model.noise[len(model.axes) :]]
    symbols = sorted({symbol for term in terms for symbol in term.free_symbols}, key=str)
    draws = np.random.default_rng(0).uniform(0.5, 1.5, (len(symbols), _SAMPLES))
    known = dict(zip(symbols, draws, strict=True))
    rows = [
        [symbol * derivative(term, symbol) for symbol in map(se.Symbol, free)] + [term]
        for term in terms
    ]
    table = np.array([[evaluate(e, known) + np.zeros(_SAMPLES) for e in row] for row in rows])
    # Each term on a scale of its own, since a constant such as kB may be of any size.
    sizes = abs(table).max(axis=(1, 2), keepdims=True)
    scaled = np.hstack(table / np.where(sizes > 0, sizes, 1))
    if not np.isfinite(scaled).all():
        return {}
    slopes, wanted = scaled[:-1], scaled[-1]
    powers = np.linalg.lstsq(slopes.T, wanted)[0].round(9)
    return dict(zip(free, powers, strict=True)) if np.allclose(powers @ slopes, wanted) else {}
