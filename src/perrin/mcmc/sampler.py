"""Sampling a batched log density: check the input, find the mass, tune, and run the chains."""

import math
import warnings
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from perrin.arrays import Floats, Seed
from perrin.errors import PerrinWarning
from perrin.mcmc import inputs
from perrin.mcmc.bounds import have_run_away
from perrin.mcmc.modes import find_modes
from perrin.mcmc.moves import Stretch, advance
from perrin.mcmc.posterior import Posterior, Predict
from perrin.mcmc.target import LogDensity, Target
from perrin.mcmc.tuning import Tuned, most_evaluations, tune
from perrin.progress import progress
from perrin.threads import blas_in_one_thread

type Transform = Callable[[Floats], Mapping[str, Floats]]

_LONGEST_STRETCH = 8192
_DRAWS_FOR_A_QUICK_CHECK = 2500


class _Run(NamedTuple):
    kept: Floats
    """(parameters, chains, draws)"""
    acceptance_rate: float
    doubt: str | None
    interruption: str | None = None


def sample_density(
    log_density: LogDensity,
    start: ArrayLike,
    *,
    bounds: inputs.Limits | None = None,
    covariance: ArrayLike | None = None,
    scale: ArrayLike | None = None,
    names: Sequence[str] | None = None,
    transform: Transform | None = None,
    predict: Predict | None = None,
    draws: int = 2500,
    chains: int = 4,
    burn_in: int = 100,
    rng: Seed = None,
    expect: Callable[[int, int], None] = lambda jumps, walks: None,
) -> Posterior:
    """Sample `log_density`, which maps C-ordered points (m, p) inside `bounds` to values (m,).

    `covariance`, or else `scale`, is a first guess at the spread around `start`. `transform` maps
    points (m, p) to the reported parameters, {name: (m,)}. Each chain discards `burn_in` draws
    after tuning and keeps `draws`. `expect` hears how many points are likely still to come, in
    large batches and in batches of one a chain.
    """
    inputs.check_counts(1, draws=draws, chains=chains)
    inputs.check_counts(0, burn_in=burn_in)
    point = inputs.as_start(start)
    target = Target(log_density, inputs.as_bounds(bounds, point), inputs.as_names(names, point))
    tuner, *streams = map(np.random.default_rng, _seeds(rng).spawn(chains + 1))

    last_round: deque[Stretch] = deque(maxlen=1)

    def attempt(failed_run: Floats | None) -> _Run:
        try:
            with progress("Tuning", most_evaluations(len(point))) as target.report_progress:
                total = chains * draws
                tuned = tune(
                    target, modes, chains, total, tuner, expect, last_round.append, failed_run
                )
            evaluations = chains * (burn_in + draws) * tuned.thinning
            expect(evaluations, evaluations // (tuned.kernel.jumps + 1))
            with progress("Sampling", evaluations) as target.report_progress:
                return _run(target, tuned, burn_in, draws, streams)
        except KeyboardInterrupt:
            if not last_round:
                raise
            return _rough_run(target, last_round[0], chains, draws, tuner)

    def described(run: _Run) -> Posterior:
        rows = run.kept.reshape(len(point), -1).T
        named = (
            transform(rows.copy()) if transform else dict(zip(target.names, run.kept, strict=True))
        )
        columns = {name: np.reshape(values, run.kept.shape[1:]) for name, values in named.items()}
        return Posterior(columns, run.acceptance_rate, _notes(target, run), predict, _doubt(run))

    # Proposals far in the tails overflow as a matter of course. NaN is reported by the target.
    # BLAS threads gain nothing on matrices this small, and on a busy machine they cost 20-fold.
    with np.errstate(all="ignore"), blas_in_one_thread():
        free, root = inputs.first_guess(log_density, target, point, covariance, scale)
        with progress("Searching", 1000 * len(point)) as target.report_progress:
            modes = find_modes(target, free, root, tuner)
        posterior = described(run := attempt(None))
        glance = _thinned(posterior)
        # A long run in which the chains stuck shows what tuning missed, and becomes burn-in.
        if not run.interruption and chains * draws >= 2000 and _has_stuck(glance):
            second = attempt(target.bounds.release(run.kept.reshape(len(point), -1)))
            cut_short = "Interrupted while repeating a run whose chains stuck; that run is kept."
            posterior = described(
                run._replace(interruption=cut_short) if second.interruption else second
            )
            glance = _thinned(posterior)
    for sentence in posterior.notes if glance.converged else posterior.warnings:
        warnings.warn(sentence, PerrinWarning, stacklevel=3)
    return posterior


def _notes(target: Target, run: _Run) -> tuple[str, ...]:
    notes = [run.interruption] if run.interruption else []
    if target.first_nan is not None:
        notes.append(
            f"The log density is NaN at {target.first_nan}, which was taken as "
            "zero density; exclude such points with bounds, or return -inf there."
        )
    return tuple(notes)


def _seeds(rng: Seed) -> np.random.SeedSequence:
    return np.random.SeedSequence(np.random.default_rng(rng).integers(2**63, size=2).tolist())


def _run(
    target: Target, tuned: Tuned, burn_in: int, draws: int, streams: list[np.random.Generator]
) -> _Run:
    points, heights, thinning = tuned.points, tuned.heights, tuned.thinning
    kept = np.empty((*points.shape, draws))
    step, done, accepted, proposed = -burn_in * thinning, 0, 0, 0
    try:
        while done < draws:
            # Stretches start short, so that an interruption loses only a part of the work.
            length = int(np.clip(step // 2, 128, _LONGEST_STRETCH))
            length = min(max(length, -step), _LONGEST_STRETCH, draws * thinning - step)
            kernel = replace(tuned.kernel, jumps=min(tuned.kernel.jumps, max(1, length - 1)))
            cycles = max(1, length // (kernel.jumps + 1))
            stretch = advance(target, kernel, points, heights, cycles, streams)
            points, heights = stretch.points[..., -1], stretch.heights[:, -1]
            new = stretch.points[..., done * thinning - step :: thinning][..., : draws - done]
            values = target.bounds.constrain(new.reshape(len(new), -1))[0]
            kept[..., done : done + new.shape[2]] = values.reshape(new.shape)
            counted = stretch.accepted[:, max(0, -step) :]
            accepted, proposed = accepted + int(np.count_nonzero(counted)), proposed + counted.size
            step, done = step + stretch.accepted.shape[1], done + new.shape[2]
    except KeyboardInterrupt:
        if not done:
            raise
        note = f"Interrupted after {done:,} of {draws:,} draws a chain; those are kept."
        return _Run(kept[..., :done], accepted / proposed, tuned.doubt, note)
    return _Run(kept, accepted / proposed, tuned.doubt)


def _rough_run(
    target: Target, walked: Stretch, chains: int, draws: int, rng: np.random.Generator
) -> _Run:
    """What stands in for draws before there are any: the walkers' states, less their lure."""
    odds = np.exp(-walked.lures.ravel())
    shape = chains, min(draws, len(odds) // chains)
    states = walked.points.reshape(len(walked.points), -1)
    free = rng.choice(states, math.prod(shape), p=odds / odds.sum(), axis=1)
    return _Run(
        target.bounds.constrain(free)[0].reshape(-1, *shape),
        float(walked.accepted.mean()),
        "these are places that tuning visited, and give only a rough picture; let it run longer",
        "Interrupted before the first draw.",
    )


def _doubt(run: _Run) -> str | None:
    if have_run_away(run.kept[..., :: max(1, run.kept.shape[2] // _DRAWS_FOR_A_QUICK_CHECK)]):
        return (
            "a parameter runs to the end of the floating-point range; bound it or give it a prior"
        )
    return run.doubt


def _thinned(posterior: Posterior) -> Posterior:
    """Ranking millions of draws takes longer than making them, and if a part passes so does all."""
    stride = max(1, posterior.shape[1] // _DRAWS_FOR_A_QUICK_CHECK)
    return replace(posterior, draws={name: x[:, ::stride] for name, x in posterior.draws.items()})


def _has_stuck(posterior: Posterior) -> bool:
    sizes = [min(checks.ess_bulk, checks.ess_tail) for checks in posterior.diagnostics.values()]
    return not posterior.doubt and min(sizes) < 0.2 * math.prod(posterior.shape)
