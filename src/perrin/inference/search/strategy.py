"""Finding the best fit with no starting values.

Many starts are screened and a few are climbed, on a small part of the data; the winner is then
refined on more and more of it.
"""

import numpy as np

from perrin.arrays import Bools, Floats
from perrin.inference.posing.coordinates import FIRST_SET, Shape
from perrin.inference.posing.problem import Problem
from perrin.inference.search.curvature import coordinate_errors
from perrin.inference.search.exposure import allow_for_exposure
from perrin.inference.search.frequencies import frequency_candidates, neighbouring_aliases
from perrin.inference.search.massless import within_reach
from perrin.inference.search.optimiser import Optima, finished, has_safe_step, maximise
from perrin.inference.search.resonance import resonant_starts
from perrin.model.roles import roles_of

_PILOT, _GROWTH, _LARGEST_SEARCH = 2048, 16, 1 << 18
_ROUGH, _CHANCE = 0.02, 2.0
_CLIMBED = 3
_SHARES = (8.0**-4, 8.0**-3, 8.0**-2, 8.0**-1)
_NEAR = 100.0
"""A gain that eight times the data usually promise, and that one step then brings."""


def search(problem: Problem) -> Optima:
    """The optimum of each of the problem's sets."""
    exposure, points = problem.naming.index("exposure"), problem.likelihood.n_points
    moving = problem.free.copy()
    moving[exposure] = exposure in problem.priors or exposure in problem.start
    starts = _candidates(problem)

    best, size = _explore(problem, starts, moving)
    if len(starts) == 1 and (waves := _unknown_frequencies(problem)) and best.value[0] > -np.inf:
        # Whichever wave is tuned first takes the strongest line, which may be the other's.
        orders = [waves, waves[::-1]][: len(waves)]
        tuned, sizes = zip(
            *(_tune(problem, each, starts, moving, best, size) for each in orders), strict=True
        )
        size = max(sizes)
        best = _best_of(_pilot(problem, size), Optima.joined(*tuned).point[None], moving, None)
    saw_all = _pilot(problem, size) is problem
    problem = problem.near(best.point[0])
    for share in _SHARES:
        if 3 * size < share * points < problem.likelihood.cost:
            pilot = _pilot(problem, int(share * points))
            best = maximise(pilot, _onwards(problem, best), FIRST_SET, _NEAR, moving=moving)
    best = _on_all(problem, best if saw_all else _onwards(problem, best), moving)
    if not saw_all and not best.converged[0]:
        # The pilot missed something, such as the one place where the equation is singular.
        best = _on_all(problem, _best_of(problem, starts, moving, best), moving)
    best = within_reach(problem, best, moving)
    return best if problem.free[exposure] == moving[exposure] else allow_for_exposure(problem, best)


def _explore(problem: Problem, starts: Floats, moving: Bools) -> tuple[Optima, int]:
    """The best start on the smallest pilot that pins it down, and that pilot's size."""
    size, best, further = _PILOT, _plain_start(problem, starts), None
    while True:
        pilot = _pilot(problem, size)
        if best is not None and not problem.system.is_inertial:
            # With no resonance to miss, any pilot before was most likely just too short.
            best = maximise(pilot, best.point, FIRST_SET, _ROUGH, moving=moving, iterations=12)
            if _is_pinned_down(pilot, best):
                return best, size
        best = _best_of(pilot, starts, moving, best)
        if len(starts) == 1 and not _is_pinned_down(pilot, best):
            if further is None:
                further = np.vstack([resonant_starts(problem), _displaced_starts(problem)])
            rival = _best_of(pilot, further[None], moving, None) if len(further) else best
            # On a part of the data, a far-fetched start must win by more than chance.
            best = rival if rival.value > best.value + _CHANCE * (pilot is not problem) else best
        if pilot is problem or size * _GROWTH > _LARGEST_SEARCH or _is_pinned_down(pilot, best):
            return best, size
        size *= _GROWTH


def rival_optima(problem: Problem, best: Optima) -> Optima:
    """Any optima of a single set other than `best`."""
    if not len(starts := _displaced_starts(problem)):
        return best.rows([])
    found = maximise(problem, starts, np.zeros(len(starts), np.int64), 0.1 * _ROUGH, iterations=40)
    every = Optima.joined(best, found)
    errors, distinct = coordinate_errors(problem, best.information)[0], [0]
    for k in 1 + np.flatnonzero(found.converged | (found.value > best.value - _CHANCE)):
        if (abs(every.point[distinct] - every.point[k]) > errors.clip(max=1)).any(axis=1).all():
            distinct.append(int(k))
    return every.rows(distinct[1:])


def _displaced_starts(problem: Problem) -> Floats:
    """A track that stays in one well leaves open on which side, if any, the barrier stands."""
    model, base = problem.system.model, problem.balanced[0, problem.balanced.shape[1] // 2]
    is_location = np.isin(problem.naming.bases, list(roles_of(model).locations)) & problem.free
    if model.is_linear or not is_location.any():
        return np.empty((0, len(base)))
    base = np.where(problem.coordinates.shapes == Shape.COEFFICIENT, 0.0, base)
    restoring = np.isin(problem.naming.bases, list(roles_of(model).restoring))
    is_softened = restoring & (problem.coordinates.shapes == Shape.LOG)
    shifts = np.array([-3, -1.5, 0, 1.5, 3])[:, None]
    return np.asarray(base + shifts * is_location - abs(shifts) * is_softened)


def _onwards(problem: Problem, best: Optima) -> Optima:
    """The start for more data: the step that was to come is taken unseen, if it is a safe one."""
    step = best.step * has_safe_step(problem, best, longest=1.0)[:, None]
    return Optima.unscored(best.point + step, best.probes)


def _on_all(problem: Problem, best: Optima, moving: Bools) -> Optima:
    """On a rough path an unknown exposure is probed along the way, which saves a pass."""
    sets, exposure = np.arange(len(best.point)), problem.naming.index("exposure")
    if problem.system.is_inertial or moving[exposure] == problem.free[exposure]:
        return finished(problem, best, sets, moving=moving)
    # With sub-steps or kicks the probe has a cost, and only the last pass has a use for it.
    if problem.is_grainy or problem.system.n_kicks:
        near = _NEAR if problem.is_grainy else problem.tolerance
        best = maximise(problem, best, sets, near, moving=moving)
    return finished(problem, _onwards(problem, best), sets, pinned=np.full(len(sets), exposure))


def _pilot(problem: Problem, size: int) -> Problem:
    if 2 * size > problem.likelihood.n_points:
        return problem
    likelihood = problem.likelihood.pilot(size)
    return problem if likelihood is problem.likelihood else problem.on(likelihood)


def _is_pinned_down(problem: Problem, best: Optima) -> bool:
    errors = coordinate_errors(problem, best.information)[0]
    is_log = problem.coordinates.shapes == Shape.LOG
    return bool(best.converged[0] and (errors[is_log] < 0.5).all())


def _candidates(problem: Problem) -> Floats:
    """(sets, starts, names): each time scale, with little and with much measurement error."""
    naming, roles = problem.naming, roles_of(problem.system.model)
    variations: list[tuple[int, list[float], bool]] = [(naming.index("error"), [0.03, 0.8], False)]
    for index, name in enumerate(naming.names):
        is_log = problem.coordinates.shapes[index] == Shape.LOG
        if name in roles.exponents:
            variations.append((index, [0, -0.5, 2], True))
        elif name in roles.poles:
            # It starts on the side that its spelling suggests, and may as well lie on the other.
            across = -2 * roles.poles[name] * np.sign(roles.locations[name][1])
            variations.append((index, [0, across], True))
        elif name in roles.widths:
            variations.append((index, [0, -1.5, 1.5] if is_log else [0, -1, 2], True))
    starts = problem.balanced
    for index, choices, is_shift in variations:
        if problem.free[index] and starts.shape[1] < 300:
            starts = starts.repeat(len(choices), axis=1)
            column = np.tile(choices, starts.shape[1] // len(choices))
            starts[..., index] = column + is_shift * starts[..., index]
    for index in problem.priors:
        median = problem.coordinates.locate(index, problem.priors[index].median())
        starts = (
            np.concatenate([starts, starts], axis=1) if starts.shape[1] < 100 else starts.copy()
        )
        starts[:, ::2, index] = median[:, None]
    if problem.start:
        # The user's start joins the others, but only a frequency's rules them out: it picks a line.
        given = starts[:, :: max(1, starts.shape[1] // 4)].copy()
        # Twice over, since a coefficient's coordinate depends on its exponent's.
        for index, value in [*problem.start.items()] * 2:
            given[..., index] = problem.coordinates.locate(index, value, given[:, 0])[:, None]
        starts = np.concatenate([given, starts], axis=1)
        lines = [index for index in problem.start if naming.names[index] in roles.frequencies]
        starts[..., lines] = given[:, :1, lines]
    return starts.clip(problem.coordinates.lower[:, None], problem.coordinates.upper[:, None])


def _best_of(problem: Problem, starts: Floats, moving: Bools, known: Optima | None) -> Optima:
    """A race on each set, in which ever fewer of the (sets, starts, names) climb on."""
    count, number, names = starts.shape
    sets, field = np.arange(count), Optima.unscored(starts.reshape(-1, names))
    merit = problem.log_likelihoods(starts, sets)
    if problem.penalty:
        merit += problem.penalty(problem, starts, sets).sum(axis=2)

    def leaders(places: int) -> Optima:
        each = merit.reshape(count, -1)
        ranks = np.argsort(-each, axis=1, kind="stable")[:, :places]
        return field.rows((ranks + each.shape[1] * sets[:, None]).ravel())

    def climbed(entrants: Optima, iterations: int) -> Optima:
        owners = sets.repeat(len(entrants.value) // count)
        return maximise(problem, entrants, owners, _ROUGH, moving=moving, iterations=iterations)

    if not problem.system.is_exact or problem.system.n_kicks or number > 16:
        # A rough start says little of its basin until its coefficients have been solved for,
        # and one of a wave says nothing.
        is_wave = bool(roles_of(problem.system.model).frequencies)
        field = climbed(leaders(number if is_wave else 12), 1)
        merit = field.value + field.gain
        field = climbed(leaders(max(4, number // 4 * is_wave)), 2)
        merit = field.value
    finalists = leaders(_CLIMBED if count == 1 else 1)
    if known is not None:
        finalists = Optima.joined(finalists, Optima.unscored(known.point))
    field = climbed(finalists, 60)
    merit = field.value
    return leaders(1)


def _plain_start(problem: Problem, starts: Floats) -> Optima | None:
    """No force, for a long record that is nearly a regression: coefficients and one noise."""
    model, shapes = problem.system.model, problem.coordinates.shapes
    is_long = problem.is_grainy and len(starts) == 1
    if not is_long or model.order == 2 or model.kicks or problem.priors or problem.start:
        return None
    is_coefficient = (shapes == Shape.COEFFICIENT) & problem.free
    bases = zip(problem.naming.bases, problem.free & ~is_coefficient, strict=True)
    others = [base for base, is_other in bases if is_other and base in model.parameters]
    if len(others) != 1 or others[0] in roles_of(model).in_force:
        return None
    return Optima.unscored(np.where(is_coefficient, 0.0, starts[0, :1]))


def _unknown_frequencies(problem: Problem) -> list[str]:
    indices = {
        name: problem.naming.index(name) for name in roles_of(problem.system.model).frequencies
    }
    return [
        name for name, i in sorted(indices.items()) if problem.free[i] and i not in problem.start
    ]


def _tune(
    problem: Problem, names: list[str], starts: Floats, moving: Bools, best: Optima, size: int
) -> tuple[Optima, int]:
    """A frequency has a narrow basin, so it is tried wherever the data show a line."""
    for name in names:
        index = problem.naming.index(name)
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
