"""The likelihood of tracks that each belong to one of several populations.

It is posed as an ordinary `Problem`, so that the usual optimiser and profiles serve it. A pass is
an E step: the tracks' gradients and informations are summed, weighted by their membership. The M
step takes out the information that membership hides (Louis 1982), and so needs few passes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.compiled.graph import WIDTH
from perrin.engine.likelihood import Likelihood, Scores
from perrin.engine.system import System
from perrin.inference.cohorts.summed import as_made
from perrin.inference.cohorts.workers import results
from perrin.inference.posing.coordinates import FARTHEST_LOG, Coordinates, Shape
from perrin.inference.posing.problem import Problem

ODDS, VARIATION = -2, -1
"""A population has the model's coordinates and these two: its weight, and the spread of the
logarithm of `error` from track to track."""

# Gauss-Hermite nodes and weights for that spread.
_NODES, _NODE_WEIGHTS = np.sqrt(3) * np.array([-1, 0, 1]), np.array([1, 4, 1]) / 6
_LEAST_SEEN = 1e-3


class Layout(NamedTuple):
    k: int = 1
    own_errors: bool = False
    varied_errors: bool = False


@dataclass(frozen=True, eq=False)
class Mixture:
    pooled: Problem
    layout: Layout
    shards: Sequence[Any]
    """Likelihoods with a set a track."""
    executor: Any

    @property
    def system(self) -> System:
        return self.pooled.system

    @property
    def n_points(self) -> int:
        return self.pooled.likelihood.n_points

    @property
    def cost(self) -> int:
        return self.layout.k * self.n_points

    @property
    def columns(self) -> Ints:
        """(k, names + 2): each population's coordinates. The first holds those that are shared."""
        index = self.pooled.naming.index
        columns = np.arange(self.layout.k * (len(self.pooled.free) + 2)).reshape(self.layout.k, -1)
        shared = [index("exposure"), VARIATION, *[index("error")] * (not self.layout.own_errors)]
        columns[:, shared] = columns[0, shared]
        return columns

    def problem(self) -> Problem:
        pooled, (k, _, varied), base = self.pooled, self.layout, self.pooled.coordinates

        def tiled(own: Any, odds: float, variation: float) -> Any:
            return np.tile(np.append(own, [odds, variation]), k)

        tilt: Any = base.tilt
        tilt = np.kron(np.eye(k), np.pad(tilt[0], (0, 2)))[None] if tilt.size else tilt
        coordinates = Coordinates(
            tiled(base.shapes, Shape.LOG, Shape.ROOT),
            tiled(base.offset, 0, 0)[None],
            tiled(base.scale, 1, 1)[None],
            tiled(base.lower, -FARTHEST_LOG, 0)[None],
            tiled(base.upper, FARTHEST_LOG, 1)[None],
            tilt,
            base.shear,
        )
        columns, size = self.columns, self.columns.size
        free = tiled(pooled.free, True, varied) & (columns.ravel() == np.arange(size))
        free[columns[0, ODDS]] = False
        names, bases = (
            (*own, "<odds>", "<variation>") * k
            for own in (pooled.naming.names, pooled.naming.bases)
        )
        return replace(
            pooled,
            likelihood=cast(Likelihood, self),
            naming=replace(pooled.naming, names=names, bases=bases, slots=np.arange(size)[None]),
            coordinates=coordinates,
            free=free,
            priors={int(j): prior for i, prior in pooled.priors.items() for j in columns[:, i]},
        )

    def score(self, slots: Floats, sets: Ints, *, gram: bool = True) -> Scores:
        """As `Likelihood.score`, but with the value of the first lane only."""
        components = [self._components(each[:, 0]) for each in slots]
        parts = results(partial(_expectations, components), self.shards, self.executor)
        values, complete, hidden, scored = (np.sum(each, 0) for each in zip(*parts, strict=True))
        grams = np.array([_observed(*pair) for pair in zip(complete, hidden, strict=True)])
        return Scores(values[:, None], grams, np.empty(0), scored)

    def membership(self, values: Floats) -> list[Floats]:
        """(tracks, k) a shard."""
        slots, log_weights = self._components(values[None, :, None].repeat(WIDTH, axis=2))
        parts = results(partial(_e_step, slots, log_weights), self.shards, self.executor)
        return [part[1].reshape(self.layout.k, -1, len(part[0])).sum(axis=1).T for part in parts]

    def _components(self, values: Floats) -> tuple[Floats, Floats]:
        """From (groups, names, WIDTH): each component's slots, and its log weight in each lane."""
        own, naming = values[:, self.columns].swapaxes(0, 1), self.pooled.naming
        weights = own[:, :, ODDS] / own[:, :, ODDS].sum(axis=0)
        if self.layout.varied_errors:
            nodes = np.tile(_NODES, len(own))[:, None, None]
            weights, own = np.kron(weights, _NODE_WEIGHTS[:, None, None]), own.repeat(3, axis=0)
            own[:, :, naming.index("error")] *= np.exp(nodes * own[:, :, VARIATION])
        return own.take(naming.slots, axis=2), np.log(weights).reshape(len(own), -1)


def _e_step(
    slots: Floats, log_weights: Floats, shard: Likelihood
) -> tuple[Floats, Floats, list[Scores]]:
    """Each track's log-likelihood, its (components, tracks) membership, and what they came from."""
    shard, sets = as_made(shard), np.arange(shard.n_sets)
    scores = [shard.score(own[None].repeat(len(sets), axis=0), sets) for own in slots]
    joint = np.array([each.log_likelihood[:, 0] for each in scores]) + log_weights[:, :1]
    with np.errstate(invalid="ignore"):
        densities = np.exp(joint - (peak := joint.max(axis=0)))
    total = densities.sum(axis=0)
    return peak + np.log(total), densities / total, scores


def _expectations(problems: list[tuple[Floats, Floats]], shard: Likelihood) -> list[Any]:
    """A row a problem: log-likelihood, gram if membership were known, and what it hides."""
    rows = []
    for slots, log_weights in problems:
        values, membership, scores = _e_step(slots, log_weights, shard)
        lanes = np.arange(log_weights.shape[1])
        leads = lanes // WIDTH * WIDTH
        complete, second = np.zeros((2, len(lanes), len(lanes)))
        mean = np.zeros((len(values), len(lanes)))
        for share, own, log_weight in zip(membership, scores, log_weights, strict=True):
            gram, pull = own.gram, log_weight - log_weight[0]
            gram[share == 0] = 0.0
            slopes = pull - gram[:, lanes, leads]
            complete += np.einsum("t,tab->ab", share, gram)
            complete += len(values) * np.exp(log_weight[0]) * np.outer(pull, pull)
            complete[lanes, leads] -= share.sum() * pull
            mean += (weighted := share[:, None] * slopes)
            # Not BLAS, whose threads take far longer to wake than these sums do.
            second += np.einsum("ta,tb->ab", weighted, slopes)
        value = np.nan_to_num(values.sum(), nan=-np.inf, neginf=-np.inf)
        hidden = second - np.einsum("ta,tb->ab", mean, mean)
        rows.append((value, complete, hidden, scores[0].scored.sum()))
    return [np.array(column) for column in zip(*rows, strict=True)]


def _observed(complete: Floats, hidden: Floats) -> Floats:
    """`complete` less `hidden`, kept positive where the likelihood curves the wrong way."""
    lanes = np.flatnonzero((np.arange(len(complete)) % WIDTH > 0) & (complete.diagonal() > 0))
    probes, size = np.ix_(lanes, lanes), np.sqrt(complete.diagonal()[lanes])
    if not lanes.size or not np.isfinite(complete[probes] + hidden[probes]).all():
        return complete
    sizes = np.outer(size, size)
    stiffness, axes = np.linalg.eigh(complete[probes] / sizes)
    kept = stiffness > 1e-10 * stiffness[-1]
    root, inverse = (axes[:, kept] * stiffness[kept] ** power for power in (0.5, -0.5))
    lost, turn = np.linalg.eigh(inverse.T @ (hidden[probes] / sizes) @ inverse)
    root = root @ turn * np.sqrt(np.maximum(abs(1 - lost), _LEAST_SEEN))
    complete[probes] = root @ root.T * sizes
    return complete
