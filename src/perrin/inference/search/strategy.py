"""Finding the best fit with no starting values.

Many starts are screened and a few are climbed, on a small part of the data; the winner is then
refined on more and more of it.
"""

import numpy as np

from perrin.arrays import Bools, Floats
from perrin.inference.posing.coordinates import Shape
from perrin.inference.posing.problem import Problem
from perrin.inference.search.curvature import coordinate_errors
from perrin.inference.search.frequencies import frequency_candidates, neighbouring_aliases
from perrin.inference.search.optimiser import Optima, maximise
from perrin.model.roles import roles_of

_PILOT, _GROWTH, _LARGEST_SEARCH = 2048, 16, 1 << 18
_ROUGH = 0.02
_CLIMBED = 3

# In log-likelihood: a difference that decides nothing, and one of three standard errors.
_TIE, _BEYOND_DOUBT = 0.5, 4.5


def search(problem: Problem) -> Optima:
    """The optimum of each of the problem's sets."""
    sets, exposure = np.arange(problem.likelihood.n_sets), problem.naming.index("exposure")
    moving = problem.free.copy()
    moving[exposure] = exposure in problem.priors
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
    while (
        pilot := _pilot(problem, size := size * _GROWTH)
    ).likelihood.n_points * 4 < problem.likelihood.n_points:
        best = maximise(pilot, best.point, sets, 1.0, moving=moving)
    best = maximise(problem, best.point, sets, problem.tolerance, moving=moving)
    return (
        _allow_for_exposure(problem, best, moving)
        if problem.free[exposure] > moving[exposure]
        else best
    )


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
        flat, owners = starts.reshape(-1, names), sets.repeat(number)
        few = maximise(problem, flat, owners, _ROUGH, moving=moving, iterations=3)
        starts, merit = few.point.reshape(starts.shape), few.value.reshape(count, number)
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
        bases = np.concatenate([best.point, starts[0, :: max(1, starts.shape[1] // 4)]])
        tuned, needed = frequency_candidates(problem, name, best.point[0], bases)
        size = max(size, min(needed, _LARGEST_SEARCH // 4))
        pilot = _pilot(problem, size)
        best = _best_of(pilot, tuned[None], moving, best)
        if len(aliases := neighbouring_aliases(problem, name, best.point[0])) > 1:
            best = _best_of(pilot, aliases[None], moving, best)
        starts = starts.copy()
        starts[..., index] = best.point[0, index]
    return best, size


def _allow_for_exposure(problem: Problem, sharp: Optima, moving: Bools) -> Optima:
    """Blur and error can trade off exactly. Among equal fits, take one that a camera would give.

    That is no blur, or the least that fits; but where blur is beyond doubt, the whole frame.
    """
    sets, exposure = np.arange(len(sharp.value)), problem.naming.index("exposure")
    first = maximise(problem, sharp.point, sets, problem.tolerance, iterations=1)
    # On a smooth path a slight gain would only add scatter, but on a rough one it removes a bias.
    worth = _TIE if problem.system.model.order == 2 else 1e-3
    best = first._replace(converged=sharp.converged)
    if not (open_ := np.flatnonzero(first.gain > worth)).size:
        return best
    blurred = maximise(problem, (first.point + first.step)[open_], open_, problem.tolerance)
    improves = blurred.value > sharp.value[open_]
    best = best.with_rows(open_[improves], blurred.rows(improves))

    ceiling = problem.coordinates.upper[:, exposure]
    is_partial = (best.value > sharp.value + _BEYOND_DOUBT) & (best.point[:, exposure] < ceiling)
    if (partial := np.flatnonzero(is_partial)).size:
        starts = best.point[partial]
        starts[:, exposure] = ceiling[partial]
        pinned = np.full(len(partial), exposure)
        whole = maximise(problem, starts, partial, problem.tolerance, pinned=pinned)
        ties = whole.value > best.value[partial] - _TIE
        best = best.with_rows(partial[ties], whole.rows(ties))
    return best
