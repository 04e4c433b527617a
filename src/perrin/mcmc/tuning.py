"""Burn-in: a crowd of walkers and the proposal improve each other, then the proposal is fixed."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from perrin.arrays import Floats
from perrin.errors import InputError
from perrin.mcmc.mixture import Mixture
from perrin.mcmc.modes import Mode
from perrin.mcmc.moves import Kernel, Stretch, advance
from perrin.mcmc.proposal import Part, Proposal
from perrin.mcmc.rounds import Rounds
from perrin.mcmc.target import Target
from perrin.mcmc.warp import fit_warp

_MOST_THINNING = 32
_FEW_COMPONENTS, _MOST_COMPONENTS = 5, 32
_MOST_FITTED_POINTS = 16_000
_PATIENCE = 75_000


@dataclass(frozen=True)
class Tuned:
    kernel: Kernel
    thinning: int
    """Steps for each kept draw, so that the draws are nearly independent."""
    points: Floats
    heights: Floats
    doubt: str | None
    """Why the chains may miss a part of the mass, however well they agree."""


def most_evaluations(size: int) -> int:
    return 100_000 * min(size + 2, 12)


def tune(
    target: Target,
    modes: list[Mode],
    chains: int,
    draws: int,
    rng: np.random.Generator,
    expect: Callable[[int, int], None],
    keep: Callable[[Stretch], None],
    failed_run: Floats | None,
) -> Tuned:
    """Refit the proposal for as long as that promises to save work on `draws` draws in all.

    `keep` is given each finished round. After a `failed_run`, half of the walkers start from its
    draws, and tuning takes longer.
    """
    fit, anchors = _first_fit(modes)
    size, walkers = fit.size, max(128, 16 * min(fit.size, 16), chains)
    points, heights = _first_walkers(target, fit, walkers, failed_run, rng)
    expect(draws, 0)
    fits, history, rounds = [Part(fit)], np.empty((size, walkers, 0)), Rounds()
    kernel = Kernel(Proposal((Part(fit.joined(anchors, 0.03)),), (1.0,)), walk_length=0.5, jumps=4)
    cycles, components, least = 2.0, len(modes), 0.0 if failed_run is None else 3.0 * _PATIENCE
    while True:
        usual = np.quantile(heights - kernel.proposal.log_density(points), 0.7)
        kernel = replace(kernel, lure_above=usual + 0.3)
        stretch = advance(target, kernel, points, heights, int(cycles), [rng])
        points, heights = stretch.points[..., -1], stretch.heights[:, -1]
        target.settle_around(points)
        keep(stretch)
        rounds.add(stretch, kernel)
        lag, spent = rounds.lag, rounds.spent
        if (spent > least and rounds.have_done_enough(draws)) or spent > most_evaluations(size):
            break
        expect(int(max(spent, 2 * least) + draws * min(lag, 4)), 0)
        states, history = np.concatenate([history, stretch.points], axis=2), stretch.points
        proposal = kernel.proposal
        with suppress(np.linalg.LinAlgError):  # Walkers that run away overflow the fit.
            fits, scores = _improved(fits, states, stretch.accepted.mean(), may_warp=lag > 1.3)
            proposal = _blend(fits, scores, anchors, widen=lag > 1.4 or least > 0)
            # Walkers creep along a ridge, and no score sees what they have yet to find. So an odd
            # shape earns patience, unless a few components describe it well.
            oddness = scores.max() - _normal_score(states)
            components = len(fits[scores.argmax()].mixture.weights)
            is_simple = lag < 1.5 and components < _FEW_COMPONENTS
            if failed_run is None:
                least = _PATIENCE * min(2 * oddness, 2) if oddness > 0.25 and not is_simple else 0
        walks_accepted = stretch.accepted[:, kernel.jumps :: kernel.jumps + 1].mean()
        walk_length = min(1.0, kernel.walk_length * np.exp(3 * (walks_accepted - 0.35)))
        jumps = 1 if least or lag > 10 else 4 if lag < 2 else 2
        # A patchwork of components cannot extrapolate, so the walkers must be led to its ends.
        is_patchwork = least and spent > _PATIENCE / 2 and components >= _FEW_COMPONENTS
        bulk = _bulk(stretch) if is_patchwork else None
        kernel = Kernel(proposal, walk_length, jumps, lure_beyond=bulk)
        longest = min(3000 * (size + 1), 2 * _MOST_FITTED_POINTS)
        cycles = max(2, min(1.5 * cycles, longest / walkers / (kernel.jumps + 1)))
    # A density that took long to learn may hold surprises, and as many steps again smooth them.
    thinning = int(min(max(lag, spent / max(draws, 10_000)), _MOST_THINNING))
    # A walk needs a call of its own, so walks are rare where jumps do the work.
    jumps = draws * thinning / chains / np.clip(max(100 * (lag - 1) ** 2, least / 400), 5, 3000)
    odds = np.exp(-stretch.lures[:, -1])
    chosen = rng.choice(walkers, chains, replace=False, p=odds / odds.sum())
    kernel = Kernel(kernel.proposal, kernel.walk_length, int(np.clip(jumps, 1, 4095)))
    return Tuned(kernel, thinning, points[:, chosen], heights[chosen], rounds.doubt)


def _first_fit(modes: list[Mode]) -> tuple[Mixture, Mixture]:
    """The modes by their mass; and anchors, which keep every mode and the tails within reach."""
    centers, roots = np.array([m.center for m in modes]), np.array([m.root for m in modes])
    masses = np.exp(np.array([mode.log_mass for mode in modes]) - max(m.log_mass for m in modes))
    ones = np.ones(len(modes))
    return (
        Mixture(masses / masses.sum(), centers, roots, 20 * len(centers[0]) * ones),
        Mixture(ones / len(modes), centers, 1.5 * roots, 3 * ones),
    )


def _first_walkers(
    target: Target, fit: Mixture, count: int, failed_run: Floats | None, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    homes = rng.choice(len(fit.weights), count, p=fit.weights)
    points, heights = fit.centers[homes].T, target(fit.centers.T)[homes]
    if heights.min() == -np.inf:
        raise InputError(
            "The log density was finite and is now NaN or -inf at "
            f"{target.describe(target.bounds.constrain(points)[0][:, heights.argmin()])}; "
            "make it depend on the parameters alone."
        )
    if failed_run is not None:
        seeds = rng.choice(failed_run, count, axis=1)
        seed_heights = target.explore(seeds)
        chosen = np.flatnonzero(seed_heights > -np.inf)[::2]
        points[:, chosen], heights[chosen] = seeds[:, chosen], seed_heights[chosen]
    target.settle_around(np.c_[points, fit.draw(count, rng)])
    return points, heights


def _bulk(stretch: Stretch) -> tuple[Floats, Floats]:
    """The target's mean and standard deviation, as columns."""
    points, odds = stretch.points.reshape(len(stretch.points), -1), np.exp(-stretch.lures.ravel())
    center = np.average(points, 1, odds, keepdims=True)
    return center, np.sqrt(np.average((points - center) ** 2, 1, odds, keepdims=True))


def _normal_score(states: Floats) -> float:
    """The mean log density of the best normal law, with the constant that mixtures leave out."""
    points = states.reshape(len(states), -1)
    root = np.linalg.qr((points - points.mean(axis=1, keepdims=True)).T, mode="r")
    return float(len(points) * (np.log(len(points[0]) / 2) - 1) / 2 - np.linalg.slogdet(root)[1])


def _improved(
    fits: list[Part], states: Floats, acceptance: float, may_warp: bool
) -> tuple[list[Part], Floats]:
    """A plain fit and perhaps a warped one, and their scores on walkers that they did not see."""
    size, walkers, steps = states.shape
    stride = -(-walkers * steps // _MOST_FITTED_POINTS)
    groups = np.split(states[..., ::-stride], [walkers * 3 // 4], axis=1)
    seen, unseen = (group.reshape(size, -1) for group in groups)
    repeats = max(1.0, 1 / max(acceptance, 0.05) / stride)

    def score(part: Part) -> float:
        value = np.mean(part.log_density(unseen)) - 0.002 * len(part.mixture.weights)
        return float(np.fmax(value, -np.inf))

    def variants(part: Part) -> Iterator[Part]:
        yield part
        points, room = part.straighten(seen)[0], _MOST_COMPONENTS - len(part.mixture.weights)
        yield Part(refit := part.mixture.refitted(points, repeats, 4), part.warp)
        finer = refit.split(points, repeats * 3 * size * (size + 3), min(room, 3))
        if len(finer.weights) > len(refit.weights):
            yield Part(finer.refitted(points, repeats, 8), part.warp)

    plain, warped = max(variants(fits[0]), key=score), fits[1:]
    if may_warp or warped:
        with suppress(np.linalg.LinAlgError):
            warp = fit_warp(seen[:, :: 1 + seen.shape[1] // 6000], 2 * repeats)
            normal = Mixture(np.ones(1), np.zeros((1, size)), np.eye(size)[None], np.full(1, 200.0))
            warped += [
                Part(normal, warp),
                *variants(Part(warped[0].mixture if warped else normal, warp)),
            ]
    fits = [plain, max(warped, key=score)] if warped else [plain]
    return fits, np.array([score(part) for part in fits])


def _blend(fits: list[Part], scores: Floats, anchors: Mixture, widen: bool) -> Proposal:
    """Mostly the better fit, with heavy tails to catch what both have missed."""
    weights = np.fmax(np.exp(10 * (scores - scores.max())), [0.05, 0.3][: len(fits)])
    mixtures = [part.mixture for part in fits]
    if widen:
        mixtures = [mixture.joined(mixture.widened(), 0.15) for mixture in mixtures]
    mixtures[0] = mixtures[0].joined(anchors, 0.03 * weights.sum() / weights[0])
    parts = (Part(mixture, part.warp) for mixture, part in zip(mixtures, fits, strict=True))
    return Proposal(tuple(parts), tuple(weights / weights.sum()))
