"""Thresholds for intervals where the likelihood ratio does not follow its usual law.

A track that spans few relaxation times seems to revert sooner than it does: a random walk seems to
revert nearly always. So at each end of such an interval the experiment is simulated many times,
and the end moves to where the observed ratio is as rare as the level says.
"""

from dataclasses import replace

import numpy as np

from perrin.arguments import sigmas_for
from perrin.arrays import Floats
from perrin.inference.posing.coordinates import Shape
from perrin.inference.posing.problem import Problem
from perrin.inference.search.optimiser import maximise
from perrin.inference.search.replicas import on_replicas, replicate, seed_of
from perrin.model.roles import roles_of

_COPIES = 200
_LARGEST_COPY, _THINNED_COPY, _FEW_TRACKS = 600, 150, 8
_IRREGULAR = 0.3
"""The relative error of a rate that about twenty relaxation times give."""
_MANY_TIMES = 1000
"""Relaxation times in a record. A rate that is vague all the same is too fast, not too slow."""


def irregular(problem: Problem, point: Floats, errors: Floats) -> list[int]:
    """The coordinates whose intervals need calibrating. `errors` are those of the coordinates."""
    system, bases = problem.system, problem.naming.bases
    if system.is_spectral or system.n_kicks or problem.priors:
        return []
    is_small = problem.tracks.n_points * problem.tracks.dims <= _LARGEST_COPY
    if not (is_small or (system.is_exact and problem.tracks.n_tracks <= _FEW_TRACKS)):
        return []
    if not is_small and problem.rates(point).min() * problem.tracks.n_points > _MANY_TIMES:
        return []
    roles = roles_of(system.model)
    weak = loose(problem, point, errors, with_damping=is_small)
    if not set(roles.restoring) & {bases[i] for i in weak}:
        return weak
    return weak + [i for i, base in enumerate(bases) if base in roles.locations and problem.free[i]]


def loose(problem: Problem, point: Floats, errors: Floats, with_damping: bool) -> list[int]:
    """The coordinates that leave a rate of the force vague."""
    relative = errors / np.where(problem.coordinates.shapes == Shape.LOG, 1, abs(point) + 1e-300)
    roles = roles_of(problem.system.model)
    powers = roles.damping | roles.restoring if with_damping else roles.restoring
    sizes = [abs(powers.get(base, 0)) for base in problem.naming.bases]
    return [i for i, size in enumerate(sizes) if size and relative[i] * size > _IRREGULAR]


def calibrated_sigmas(
    problem: Problem, best: Floats, errors: Floats, end: Floats, index: int, level: float
) -> float:
    """How many sigmas the true value lies from the estimate at this level, if `end` is true."""
    is_log = problem.coordinates.shapes == Shape.LOG
    tracks, moving, kept = problem.tracks, problem.free.copy(), slice(None)
    if tracks.n_points * tracks.dims > _LARGEST_COPY:
        # Only slow motion is at stake, and a few readings over the same time show it as well.
        kept = slice(None, None, max(1, tracks.n_points // _THINNED_COPY))
        is_fast = np.isin(problem.coordinates.shapes, (Shape.LOG, Shape.ROOT)) & (errors < 0.1)
        moving &= ~is_fast & ~np.isin(problem.naming.names, ("error", "exposure"))
    # Sub-steps make a copy ten times dearer, and a shutter twice again.
    count = _COPIES if problem.system.is_exact else _COPIES // 2
    # Whether zero is in the interval hangs on one threshold, which so deserves more care.
    count *= 5 if problem.system.is_exact and is_log[index] and end[index] < best[index] - 4 else 1
    moving[problem.naming.index("exposure")] &= problem.system.is_exact
    moving[index] = True
    # A rate near zero with a far centre is a drift, and a drift would hide the bias at issue.
    is_location = np.isin(problem.naming.bases, list(roles_of(problem.system.model).locations))
    is_location[index] = False
    end = np.where(is_location, end.clip(-2, 2), end)
    copies = replicate(problem, end, count, np.random.default_rng(seed_of(tracks)), kept=kept)
    if not np.isfinite(np.nansum(copies.positions)):
        return sigmas_for(level)
    trial = replace(on_replicas(problem, copies, count), free=moving)
    sets, pinned = np.arange(count), np.full(count, index)
    held = maximise(trial, np.tile(end, (count, 1)), sets, 0.02, pinned=pinned, iterations=15)
    # From far out on a plateau a search would not find its way back.
    starts = held.point.copy()
    starts[:, index] = max(end[index], best[index] - 1) if is_log[index] else end[index]
    freed = maximise(trial, starts, sets, 0.02, iterations=25)
    is_done = np.isfinite(held.value + freed.value)
    if is_done.sum() < count / 2:
        return sigmas_for(level)
    falls = freed.value[is_done] + freed.gain[is_done] - held.value[is_done] - held.gain[is_done]
    # Neighbouring quantiles, each against the normal one, are steadier than one alone.
    levels = (1 - (1 - level) * np.geomspace(0.4, 2.5, 9)).clip(level / 2, 0.99)
    found = np.quantile(np.sqrt(2 * np.maximum(falls, 0)), levels)
    # Too few copies to trust a threshold below the usual one, unless they were cheap.
    least = 0.8 if problem.system.is_exact else 1.0
    return sigmas_for(level) * max(least, float(found.sum() / sum(map(sigmas_for, levels))))
