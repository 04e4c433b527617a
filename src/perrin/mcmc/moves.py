"""Metropolis-Hastings moves for a set of chains.

A jump is a fresh draw from the proposal, and a walk is a local step that leaves the proposal
invariant. Both are therefore accepted on the same ratio, of the weights target / proposal.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from perrin.arrays import Bools, Floats
from perrin.mcmc.proposal import Proposal
from perrin.mcmc.target import LogDensity

_STRONGEST_LURE = 30
# Between these many standard deviations, the lure of the tails grows as the fourth power.
_TAILS = 2, 8


@dataclass(frozen=True)
class Kernel:
    proposal: Proposal
    walk_length: float
    """The typical walk, in standard deviations of a component."""
    jumps: int
    """The jumps before each walk."""
    lure_above: float = np.inf
    """While tuning, chains are lured to log weights above this: to what the proposal has missed."""
    lure_beyond: tuple[Floats, Floats] | None = None
    """A mean and a standard deviation: chains are also lured to the tails, which set the widths."""

    def lure(self, points: Floats, log_weights: Floats) -> Floats:
        """The log of the factor by which the target is raised."""
        lure = np.clip(log_weights - self.lure_above, 0, np.log(_STRONGEST_LURE))
        if self.lure_beyond is None:
            return lure
        center, spread = self.lure_beyond
        distances = abs((points - center) / spread).max(axis=0)
        return np.asarray(lure + 4 * np.log(np.fmax(distances.clip(*_TAILS) / _TAILS[0], 1)))


@dataclass(frozen=True)
class Stretch:
    """Consecutive steps of several chains. All but `points` are (chains, steps)."""

    points: Floats
    """(parameters, chains, steps): where each chain was after each step."""
    heights: Floats
    log_weights: Floats
    lures: Floats
    offered_log_weights: Floats
    accepted: Bools


def advance(
    density: LogDensity,
    kernel: Kernel,
    points: Floats,
    heights: Floats,
    cycles: int,
    streams: Sequence[np.random.Generator],
) -> Stretch:
    """Move the chains at `points`, which share the streams evenly, by cycles of jumps and a walk.

    Jumps do not depend on the state, so the density is evaluated for all of them in one batch.
    """
    proposal, period = kernel.proposal, kernel.jumps + 1
    size, chains = points.shape
    each, steps = chains // len(streams), cycles * period
    # Slot 0 of a chain is its present state, and slot s what step s offers it.
    offers, levels = np.empty((size, chains, steps + 1)), np.empty((3, chains, steps + 1))
    offers[..., 0], levels[..., 0] = points, _levels(kernel, points, heights)
    fresh = np.hstack([proposal.draw(each * cycles * kernel.jumps, rng) for rng in streams])
    for store, values in (offers, fresh), (levels, _levels(kernel, fresh, density(fresh))):
        by_cycle = store[..., 1:].reshape(-1, chains, cycles, period)
        by_cycle[..., :-1] = values.reshape(len(values), chains, cycles, kernel.jumps)
    luck = np.vstack([rng.standard_exponential((each, steps + 1)) for rng in streams])
    noise = np.vstack(
        [proposal.walk_noise(kernel.walk_length, (each, cycles), rng) for rng in streams]
    )

    log_weights, rows = levels[1], np.arange(chains)
    lines = [(levels[2, row].data, luck[row].data) for row in rows]
    accepted, slots = np.ones((chains, steps + 1), bool), [0] * chains
    verdicts = [row.data for row in accepted]
    for cycle, walk in enumerate(range(period, steps + 1, period)):
        for row, line in enumerate(lines):
            slots[row] = _decide(*line, verdicts[row], slots[row], walk - kernel.jumps, walk)
        offers[..., walk] = moved = proposal.walk(offers[:, rows, slots], noise[:, cycle])
        levels[..., walk] = _levels(kernel, moved, density(moved))
        for row, line in enumerate(lines):
            slots[row] = _decide(*line, verdicts[row], slots[row], walk, walk + 1)

    held = np.maximum.accumulate(accepted.ravel() * np.arange(accepted.size))
    held = held.reshape(chains, -1)[:, 1:]
    return Stretch(
        offers.reshape(size, -1).take(held, axis=1),
        levels[0].take(held),
        log_weights.take(held),
        levels[2].take(held) - log_weights.take(held),
        log_weights[:, 1:],
        accepted[:, 1:],
    )


def _levels(kernel: Kernel, points: Floats, heights: Floats) -> Floats:
    """The log density, and the log weight without and with the lure."""
    log_weights = np.fmax(heights - kernel.proposal.log_density(points), -np.inf)
    return np.array([heights, log_weights, log_weights + kernel.lure(points, log_weights)])


def _decide(
    log_weights: memoryview, luck: memoryview, accepted: memoryview, held: int, first: int, end: int
) -> int:
    """Mark the refused offers among the slots first:end, and return the slot held after them."""
    level = log_weights[held]
    for slot, offer, bonus in zip(
        range(first, end), log_weights[first:end], luck[first:end], strict=True
    ):
        if offer + bonus > level:
            held, level = slot, offer
        else:
            accepted[slot] = False
    return held
