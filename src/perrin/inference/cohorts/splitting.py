"""`perrin.populations`: populations are split in two for as long as the data call for it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np

from perrin.arguments import sigmas_for, whole_number
from perrin.arrays import Floats, Ints
from perrin.data.tracks import counted
from perrin.engine.likelihood import Likelihood
from perrin.errors import InputError
from perrin.inference.cohorts.census import are_frozen
from perrin.inference.cohorts.choosing import common_model
from perrin.inference.cohorts.limits import SIDES, limits_of
from perrin.inference.cohorts.mixture import ODDS, VARIATION, Layout, Mixture
from perrin.inference.cohorts.populations import Populations
from perrin.inference.cohorts.workers import resident, with_progress
from perrin.inference.fitting import fit
from perrin.inference.posing.coordinates import FIRST_SET, Shape
from perrin.inference.posing.options import Options, is_in_band
from perrin.inference.posing.recording import prepare
from perrin.inference.result import Fit
from perrin.inference.search.curvature import coordinate_covariance, standard_errors
from perrin.inference.search.optimiser import Optima, finished, maximise
from perrin.inference.trust.estimate import Estimate, limit_text
from perrin.inference.trust.intervals import LEVEL
from perrin.mappings import ReadOnly
from perrin.model.equation import Model
from perrin.progress import progress

_MOST = 8
_SHARD_TRACKS = 4096
_APART = 0.8
"""How far each half of a split population starts from the whole, in coordinates."""


class Trial(NamedTuple):
    mixture: Mixture
    optimum: Optima
    bic: float


def populations(
    data: Any, model: str | Model = "diffusion", *, k: int | None = None, **options: Unpack[Options]
) -> Populations:
    """Sort tracks into populations that follow one equation, each with its own parameters.

    The mixture is over each track's exact likelihood, so short and noisy tracks do not blur it.
    `k` is the number of populations, chosen by BIC if left out. Other keywords are `perrin.fit`'s.
    """
    k = None if k is None else whole_number(k, "k", 1)
    if is_in_band(options):
        raise InputError("Populations are not fitted within a band; leave out band and exclude.")
    recording = prepare(data, options, separately=True)
    model = common_model(model, recording, options)
    pooled, executor = fit(recording, model, **options), options.get("executor")
    problem, tracks = pooled.solution.problem, pooled.tracks
    moved = np.flatnonzero((np.diff(tracks.starts) > 1) & ~are_frozen(tracks))
    if len(moved) < max(2, k or 0):
        raise InputError(
            f"The data hold {counted(len(moved), 'track')} with a step, too few to sort into "
            f"{k or 'any'} populations; give more tracks, or check the track column."
        )
    count = -(-len(moved) // _SHARD_TRACKS)
    members = [moved[first::count] for first in range(count)]
    shards = [
        Likelihood.of(problem.system, tracks.select(own), problem.likelihood.pace).separately()
        for own in members
    ]
    one = Mixture(problem, Layout(), resident(shards, executor), executor)
    best = _climb(one, np.append(pooled.solution.optimum.point, [0.0, 0.0])[None])
    bics = {1: best.bic}
    with progress("Populations", k or _MOST) as advance:
        while trials := [_climb(*move) for move in _moves(best, k or _MOST)]:
            for trial in trials:
                number = trial.mixture.layout.k
                bics[number] = min(trial.bic, bics.get(number, np.inf))
            if (rival := min(trials, key=lambda trial: trial.bic)).bic >= best.bic:
                if best.mixture.layout.k >= (k or 0):
                    break
                rival = trials[0]
            best = rival
            advance(1)
    return _describe(best, pooled, members, bics)


def _climb(mixture: Mixture, starts: Floats) -> Trial:
    """From the most promising start, judged on one shard."""
    starts, sets = starts.reshape(len(starts), -1), np.zeros(len(starts), dtype=np.int64)
    if len(starts) > 1 or len(mixture.shards) > 1:
        pilot = replace(mixture, shards=mixture.shards[:1]).problem()
        screened = maximise(pilot, starts, sets, 0.1, iterations=8)
        starts = screened.point[[screened.value.argmax()]]
    problem = mixture.problem()
    optimum = maximise(problem, starts, sets[:1], 0.02, iterations=30)
    tracks = problem.tracks
    penalty = problem.free.sum() * np.log((tracks.n_points - tracks.n_tracks) * tracks.dims)
    log_likelihood = problem.without_priors(optimum.point, optimum.value)
    return Trial(mixture, optimum, float(penalty - 2 * log_likelihood))


def _moves(trial: Trial, most: int) -> Iterator[tuple[Mixture, Floats]]:
    """Each richer layout, with its starts. Unequal errors must not pass for unequal motion."""
    mixture, layout, pooled = trial.mixture, trial.mixture.layout, trial.mixture.pooled
    naming, points = pooled.naming, trial.optimum.point[0, mixture.columns]
    own = np.flatnonzero(pooled.free & np.isin(naming.bases, naming.model.parameters))
    if not own.size:
        raise InputError("Every parameter is fixed, so populations cannot differ; free one.")
    if layout.k < most:
        starts = []
        for parent, index in np.ndindex(layout.k, len(own)):
            halves, i = points[[parent, parent]], own[index]
            unit = 1 if pooled.coordinates.shapes[i] == Shape.LOG else max(1, abs(halves[0, i]))
            halves[:, i] += SIDES * _APART * unit
            halves[:, ODDS] -= np.log(2)
            starts.append(np.vstack([halves, np.delete(points, parent, axis=0)]))
        yield replace(mixture, layout=layout._replace(k=layout.k + 1)), np.array(starts)
    if pooled.free[naming.index("error")]:
        if layout.k > 1 and not layout.own_errors:
            yield replace(mixture, layout=layout._replace(own_errors=True)), points[None]
        if not layout.varied_errors:
            varied = points.copy()
            varied[:, VARIATION] = 0.05
            yield replace(mixture, layout=layout._replace(varied_errors=True)), varied[None]


def _describe(best: Trial, pooled: Fit, members: list[Ints], bics: dict[int, float]) -> Populations:
    mixture, problem, columns = best.mixture, best.mixture.problem(), best.mixture.columns
    sigmas, tracks = sigmas_for(LEVEL), pooled.tracks
    optimum = finished(problem, best.optimum.point, FIRST_SET)
    values = problem.coordinates.value(optimum.point[0])
    covariance = coordinate_covariance(problem, optimum.information)
    with np.errstate(invalid="ignore"):  # A population that never moves has no curvature.
        errors = standard_errors(problem, optimum.point, covariance)[0]
    free = np.flatnonzero(problem.free).tolist()
    limits = {
        i: limits_of(problem, optimum, i, sigmas)
        for i in with_progress("Intervals", free, len(free))
    }

    def estimate(i: int, unit: str | None) -> Estimate:
        value = float(values[i])
        if i not in limits:
            return Estimate(value, 0.0, value, value, True, unit, fixed=True)
        (low, high), is_open = limits[i].values[0].tolist(), limits[i].is_open[0]
        low, high = min(low, value), max(high, value)
        limit = limit_text(low, high, is_open)
        return Estimate(value, float(errors[i]), low, high, not limit, unit, limit)

    shown = {name: mixture.pooled.naming.index(name) for name in pooled.params}
    shown |= {"error_variation": VARIATION} if mixture.layout.varied_errors else {}
    estimates = [
        ReadOnly({name: estimate(own[i], pooled.units.get(name)) for name, i in shown.items()})
        for own in columns
    ]
    odds = columns[:, ODDS]
    reached = np.vstack([optimum.point, *(each.points[0] for each in limits.values())])
    shares = _shares(reached[:, odds], covariance[0][np.ix_(odds, odds)], sigmas)
    membership = np.tile([share.value for share in shares], (tracks.n_tracks, 1))
    membership[np.concatenate(members)] = np.concatenate(mixture.membership(values))
    # Populations that coincide leave a flat ridge, along which a search never quite ends.
    is_level = np.isfinite(optimum.value[0]) and optimum.gain[0] < 1e-3
    fitted = (
        problem.without_priors(optimum.point, optimum.value),
        bool(optimum.converged[0] or is_level),
    )
    return Populations.ordered(pooled, shares, estimates, membership, *fitted, bics)


def _shares(log_odds: Floats, covariance: Floats, sigmas: float) -> list[Estimate]:
    """Normal in the logit, and widened to every profile's end, where that is too hopeful.

    `log_odds` has the optimum in its first row and the ends in the others.
    """
    if len(covariance) == 1:
        return [Estimate(1.0, 0.0, 1.0, 1.0, True, fixed=True)]
    reached = np.exp(log_odds) / np.exp(log_odds).sum(axis=1, keepdims=True)
    shares = []
    for own, seen in zip(np.eye(len(covariance)), reached.T, strict=True):
        weight, others = seen[0], reached[0] * (1 - own)
        slope = own - others / others.sum()
        error = np.sqrt(abs(slope @ covariance @ slope))
        logits = np.log(weight / others.sum()) + SIDES * sigmas * error
        ends = np.append(seen, (1 + np.tanh(logits / 2)) / 2)
        numbers = weight, error * weight * others.sum(), ends.min(), ends.max()
        value, stderr, low, high = map(float, numbers)
        shares.append(Estimate(value, stderr, low, high, True))
    return shares
