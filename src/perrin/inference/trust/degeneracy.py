"""Parameters of which positions say nothing, or nothing apart from others."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from perrin.arrays import Bools, Floats
from perrin.inference.posing.coordinates import Shape
from perrin.inference.posing.problem import Problem
from perrin.model.symbols import TIME, Expr, evaluate

_SAMPLES, _PROBE, _RANK_TOLERANCE = 64, 1e-4, 1e-6
_NO_JUMP = 0.5


class Degeneracy(NamedTuple):
    names: tuple[str, ...]
    sentence: str


def find_degeneracy(problem: Problem) -> Degeneracy | None:
    """From the rank of how the force and the noise depend on the free parameters."""
    naming, model = problem.naming, problem.system.model
    free = [
        i
        for i, base in enumerate(naming.bases)
        if problem.free[i] and base in model.parameters and i not in problem.priors
    ]
    if len(free) < 2:
        return None
    rng = np.random.default_rng(0)
    coordinates = problem.coordinates
    point = rng.uniform(0.1, 0.4, len(naming.names)).clip(
        coordinates.lower[0], coordinates.upper[0]
    )
    probes = _PROBE * np.eye(len(point))[free]
    terms = _terms(problem, np.concatenate([point + probes, point - probes]), rng)
    slopes = (terms[: len(free)] - terms[len(free) :]).T
    slopes = slopes[np.isfinite(slopes).all(axis=1)]
    sizes = np.linalg.norm(slopes, axis=0)
    _, strengths, directions = np.linalg.svd(slopes / np.where(sizes > 0, sizes, 1))
    rank = int(np.sum(strengths > _RANK_TOLERANCE * strengths[0]))
    tied = np.flatnonzero(abs(directions[rank:]).max(axis=0, initial=0) > 1e-3)
    if not tied.size:
        return None
    names = tuple(naming.names[free[k]] for k in tied)
    excess = len(free) - rank
    seen = _products(names, (directions[rank:] / np.where(sizes > 0, sizes, 1))[:, tied])
    is_product = all(coordinates.shapes[free[k]] == Shape.LOG for k in tied) and seen
    return Degeneracy(
        names,
        f"Positions cannot separate {_listed(names)}"
        + (f": they fix only {_listed(seen)}" if is_product else "")
        + f". Fix {'one' if excess == 1 else excess} of them to get the rest.",
    )


def of_absent_jumps(problem: Problem, point: Floats) -> Bools:
    """The free parameters of jump terms that never act in the whole record.

    Any size fits at a rate of zero, and any rate at a size of zero.
    """
    model, tracks = problem.system.model, problem.tracks
    if not model.kicks:
        return np.zeros(len(point), dtype=bool)
    known = problem.system.by_symbol(problem.slots(point)[0])
    duration = tracks.durations.sum() * problem.likelihood.n_series
    absent: set[Expr] = set()
    present = {s for term in (*model.drift, *model.noise) for s in term.free_symbols}
    for kick in model.kicks:
        is_absent = not kick.is_stable and evaluate(kick.law, known) * duration < _NO_JUMP
        own = {s for term in (kick.size, kick.law, kick.mean) for s in term.free_symbols}
        (absent if is_absent else present).update(own)
    names = [symbol.name for symbol in absent - present]
    # With any of them fixed or under a prior, the others have limits after all.
    is_own = np.isin(problem.naming.bases, names)
    is_held = ~problem.free | np.isin(np.arange(len(point)), list(problem.priors))
    return is_own & ~(is_own & is_held).any()


def _terms(problem: Problem, points: Floats, rng: np.random.Generator) -> Floats:
    """(points, many): the equation's terms at states around the data, each scaled to order 1."""
    model, tracks = problem.system.model, problem.tracks
    slots = problem.coordinates.value(points)[:, problem.naming.slots]
    known = problem.system.by_symbol(slots[:, :, None])
    readings = rng.integers(tracks.n_points, size=_SAMPLES)
    positions = tracks.positions[:, readings].reshape(-1, len(model.axes), _SAMPLES)
    speed = np.nanstd(positions) / problem.recording.steps.median
    # Far from the origin, powers of x look alike, yet they are different functions. The other half
    # stay where a force that has a range can be felt.
    positions[..., ::2] *= rng.uniform(0.5, 1.5, positions[..., ::2].shape)
    # Likewise, far from t = 0 a frequency and a phase look alike.
    known[TIME] = times = tracks.times[readings] if model.is_driven else np.zeros(_SAMPLES)
    times[::2] -= times.min()
    for index, state in enumerate(model.states):
        is_position = index < len(model.axes)
        known[state] = positions[:, index] if is_position else speed * rng.normal(size=_SAMPLES)
    for name in problem.system.per_track:
        known[problem.system.symbols[problem.system.slots.index(name)]] *= (
            problem.system.anchor(name) is None
        )
    shape = (*slots.shape[:2], _SAMPLES)
    with np.errstate(all="ignore"):
        terms = [np.broadcast_to(evaluate(e, known), shape) for e in model.expressions()]
        scaled = [term / np.sqrt(np.nansum(term[0] ** 2)) for term in terms]
    return np.stack(scaled, axis=1).reshape(len(points), -1)


def _products(names: tuple[str, ...], flat: Floats) -> list[str]:
    """Products of powers that stay the same along the flat directions, in the logarithms."""
    held, flat = [], flat.copy()
    for row in range(len(flat)):
        held.append(column := int(np.argmax(abs(flat[row]) > 1e-3 * abs(flat[row]).max())))
        flat[row] /= flat[row, column]
        flat -= np.outer(flat[:, column] * (np.arange(len(flat)) != row), flat[row])
    products = []
    for k, text in enumerate(names):
        for row, column in enumerate(held):
            power = Fraction(-flat[row, k]).limit_denominator(6)
            exponent = f"**({abs(power)})" * (abs(power) != 1)
            text += f"{'*' if power > 0 else '/'}{names[column]}{exponent}" * (power != 0)
        products += [text] * (k not in held)
    return products


def _listed(words: tuple[str, ...] | list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
