"""Finding the best fit with no starting values.

Many starts are screened and a few are climbed, on a small part of the data; the winner is then
refined on more and more of it.
"""

import numpy as np

from perrin.arrays import Bools, Floats
from perrin.inference.posing.coordinates import Shape
from perrin.inference.posing.problem import Problem
from perrin.inference.search.curvature import coordinate_errors
from perrin.inference.search.exposure import allow_for_exposure
from perrin.inference.search.frequencies import frequency_candidates, neighbouring_aliases
from perrin.inference.search.optimiser import Optima, maximise
from perrin.model.roles import roles_of

_PILOT, _GROWTH, _LARGEST_SEARCH = 2048, 16, 1 << 18
_ROUGH = 0.02
_CLIMBED = 3


def search(problem: Problem) -> Optima:
    """The optimum of each of the problem's sets."""
    sets, exposure = np.arange(problem.likelihood.n_sets), problem.naming.index("exposure")
    moving = problem.free.copy()
    moving[exposure] = exposure in problem.priors or exposure in problem.start
    starts = _candidates(problem)

    size, best = _PILOT, None
    while True:
        pilot = _pilot(problem, size)
        best = _best_of(pilot, starts, moving, best)
        if pilot is problem or size * _GROWTH > _LARGEST_SEARCH or _is_pinned_down(pilot, best):
            break
        size *= _GROWTH
    if len(sets) == 1:
        best, size = _find_frequencies(problem, starts, moving, best, size)
    while 4 * (size := size * _GROWTH) < problem.likelihood.n_points:
        best = _refined(_pilot(problem, size), best, moving, 1.0)
    best = _refined(problem, best, moving, problem.tolerance)
    if pilot is not problem and not best.converged[0]:
        # The pilot missed something, such as the one place where the equation is singular.
        best = _refined(problem, _best_of(problem, starts, moving, best), moving, problem.tolerance)
    return allow_for_exposure(problem, best) if problem.free[exposure] > moving[exposure] else best


def _refined(problem: Problem, best: Optima, moving: Bools, tolerance: float) -> Optima:
    sets = np.arange(len(best.point))
    return maximise(problem, best.point, sets, tolerance, moving=moving, probes=best.probes)


def _pilot(problem: Problem, size: int) -> Problem:
    if 2 * size > problem.likelihood.n_points:
        return problem
    likelihood = problem.likelihood.pilot(size)
    return problem if likelihood is problem.likelihood else problem.on(likelihood)


def _is_pinned_down(problem: Problem, best: Optima) -> bool:
    errors = coordinate_errors(problem, best.information)[0]
    is_log = problem.coordinates.shapes == Shape.LOG
    return bool(best.converged[0] and (errors[is_log & problem.free] < 0.5).all())


def _candidates(problem: Problem) -> Floats:
    """(sets, starts, names): each time scale, with little and with much measurement error."""
    naming, roles = problem.naming, roles_of(problem.system.model)
    variations: list[tuple[int, list[float], bool]] = [(naming.index("error"), [0.03, 0.8], False)]
    for index, name in enumerate(naming.names):
        is_log = problem.coordinates.shapes[index] == Shape.LOG
        if name in roles.exponents:
            variations.append((index, [0, -0.5, 2], True))
        elif name in roles.widths:
            variations.append((index, [0, -1.5, 1.5] if is_log else [0, -1, 2], True))
    starts = problem.balanced
    for index, choices, is_shift in variations:
        if problem.free[index] and index not in problem.start and starts.shape[1] < 300:
            starts = starts.repeat(len(choices), axis=1)
            column = np.tile(choices, starts.shape[1] // len(choices))
            starts[..., index] = column + is_shift * starts[..., index]
    for index in problem.priors:
        median = problem.coordinates.locate(index, problem.priors[index].median())
        starts = (
            np.concatenate([starts, starts], axis=1) if starts.shape[1] < 100 else starts.copy()
        )
        starts[:, ::2, index] = median[:, None]
    # Twice over, since a coefficient's coordinate depends on its exponent's.
    for index, value in [*problem.start.items()] * 2:
        starts = starts.copy()
        starts[..., index] = problem.coordinates.locate(index, value, starts[:, 0])[:, None]
    return starts.clip(problem.coordinates.lower[:, None], problem.coordinates.upper[:, None])


def _best_of(problem: Problem, starts: Floats, moving: Bools, known: Optima | None) -> Optima:
    count, number, names = starts.shape
    sets = np.arange(count)
    if problem.system.is_exact and not problem.system.n_kicks and number <= 16:
        merit = problem.log_likelihoods(starts, sets)
        if problem.penalty:
            merit += problem.penalty(problem, starts, sets).sum(axis=2)
    else:
        # A rough start says little of its basin until its coefficients have been solved for.
        for iterations, survivors in ((1, max(2 * _CLIMBED, number // 4)), (3, number)):
            flat, owners = starts.reshape(-1, names), sets.repeat(starts.shape[1])
            few = maximise(problem, flat, owners, _ROUGH, moving=moving, iterations=iterations)
            merit = (few.value + few.gain).reshape(count, -1)
            kept = sets[:, None], np.argsort(-merit, axis=1, kind="stable")[:, :survivors]
            starts, merit = (
                few.point.reshape(starts.shape)[kept],
                few.value.reshape(count, -1)[kept],
            )
    chosen = np.argsort(-merit, axis=1, kind="stable")[:, : _CLIMBED if count == 1 else 1]
    starts = starts[sets[:, None], chosen]
    if known is not None:
        starts = np.concatenate([starts, known.point[:, None]], axis=1)
    number = starts.shape[1]
    climbed = maximise(
        problem,
        starts.reshape(-1, names),
        sets.repeat(number),
        _ROUGH,
        moving=moving,
        iterations=60,
    )
    return climbed.rows(sets * number + climbed.value.reshape(count, number).argmax(axis=1))


def _find_frequencies(
    problem: Problem, starts: Floats, moving: Bools, best: Optima, size: int
) -> tuple[Optima, int]:
    """A frequency has a narrow basin, so it is tried wherever the data show a line."""
    for name in roles_of(problem.system.model).frequencies:
        index = problem.naming.index(name)
        if not problem.free[index] or index in problem.start or best.value[0] == -np.inf:
            continue
        fresh = starts[0, :: max(1, starts.shape[1] // 3)]
        tuned, needed = frequency_candidates(problem, name, best.point[0], fresh)
        size = max(size, min(needed, _LARGEST_SEARCH // 4))
        pilot = _pilot(problem, size)
        # Held at first: while the amplitude is near zero, a frequency would wander off.
        held = moving & (np.arange(len(moving)) != index)
        rivals = [best.point, *(_best_of(pilot, each[None], held, None).point for each in tuned)]
        best = _best_of(pilot, np.concatenate(rivals)[None], moving, None)
        if len(aliases := neighbouring_aliases(problem, name, best.point[0])) > 1:
            best = _best_of(pilot, aliases[None], moving, best)
        starts = starts.copy()
        starts[..., index] = best.point[0, index]
    return best, size
