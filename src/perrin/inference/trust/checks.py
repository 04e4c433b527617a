"""Does the model describe the data? Tests on the standardised innovations.

With enough data any model fails any test, so a check fails only if its effect is also large enough
to matter. Each one has a false-alarm rate of about 0.2%.
"""

from functools import partial
from itertools import accumulate
from operator import call
from typing import Literal, NamedTuple

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.inference.posing.problem import Problem
from perrin.inference.search.innovations import innovations
from perrin.threads import blas_in_one_thread, in_threads

type Kind = Literal[
    "correlation", "tails", "variance", "axes", "tracks", "force", "noise", "spectrum"
]

MOST_READINGS, FEWEST = 1 << 20, 30
SIGMAS = 2.9
_LAGS, _BLOCKS, _MANY_TRACKS = 10, 40, 8
_WORTH_THREADS = 100_000
# Quantiles under kicks are slow, and so few still show every effect that is large enough to count.
_DEARER = 8
# Squares are capped here, so that a few wild readings show as tails and as nothing else.
_CAP = 6.0


class Finding(NamedTuple):
    kind: Kind
    sentence: str


def run_checks(problem: Problem, point: Floats, force_sigmas: float) -> tuple[Finding, ...]:
    """`force_sigmas` is how clearly the fitted force shows, to weigh a missing one against."""
    most = MOST_READINGS // problem.tracks.dims // (_DEARER if problem.system.n_kicks else 1)
    z, predicted, spread, readings = innovations(problem, point, most)
    is_scored = z != 0
    axis = np.arange(len(z)).repeat(np.count_nonzero(is_scored, axis=1))
    owners = problem.tracks.owners(readings)
    z, predicted, reading, owners = (
        np.broadcast_to(part, is_scored.shape)[is_scored]
        for part in (z, predicted, readings, owners)
    )
    if len(z) < FEWEST or not np.isfinite(z).all():
        return ()
    if problem.system.is_spectral:
        return tuple(filter(None, [_spectrum(z[np.argsort(reading, kind="stable")])]))
    tracks = problem.tracks
    # Where each track has a centre of its own, a position means something only within its track.
    origins = tracks.positions[axis, tracks.starts[owners]] if problem.system.per_track else 0.0
    variables = {"position": centred(predicted - origins, axis)}
    if problem.system.model.order == 2 and not problem.system.n_kicks:
        variables["velocity"] = np.nan_to_num(predicted - tracks.positions[axis, reading - 1])
    # Where nothing is predictable, what is left of the prediction is rounding.
    least = 1e-3 * np.median(spread[is_scored][:1000]) * (not problem.system.n_kicks)
    variables = {name: values * (values.std() > least) for name, values in variables.items()}
    checks = [
        partial(_correlation, z, owners + axis * tracks.n_tracks),
        partial(_tails, z),
        partial(_variance, z, axis, owners if tracks.n_tracks >= _MANY_TRACKS else None),
        *(partial(_force, z, values, name, force_sigmas) for name, values in variables.items()),
        partial(_noise, z, variables["position"]),
    ]
    if len(z) < _WORTH_THREADS:
        return tuple(filter(None, map(call, checks)))
    with blas_in_one_thread():
        return tuple(filter(None, in_threads(call, checks)))


def is_significant(chi_squared: float, degrees: int, sigmas: float = SIGMAS) -> bool:
    """By Wilson and Hilferty's cube root."""
    spread = 2 / (9 * degrees)
    return bool((chi_squared / degrees) ** (1 / 3) > 1 - spread + sigmas * np.sqrt(spread))


def _correlation(z: Floats, runs: Ints) -> Finding | None:
    lags = min(_LAGS, len(z) // 10)
    # Zeros between the runs keep each pair within one.
    places = np.arange(len(z)) + lags * np.cumsum(np.diff(runs, prepend=runs[0]) != 0)
    spaced = np.zeros(places[-1] + 1)
    spaced[places] = z.clip(-4, 4)
    sums, squares = (
        np.array([each[lag:] @ each[:-lag] for lag in range(1, lags + 1)])
        for each in (spaced, spaced * spaced)
    )
    chi_squared = float(np.sum(sums[squares > 0] ** 2 / squares[squares > 0]))
    correlations = sums / (spaced @ spaced)
    if not is_significant(chi_squared, lags) or np.linalg.norm(correlations) < 0.04:
        return None
    worst = int(abs(correlations).argmax())
    return Finding(
        "correlation",
        f"What the model leaves unexplained is correlated ({correlations[worst]:+.2f} at lag "
        f"{worst + 1}), which suggests inertia, a second time scale, drift or a filtered signal.",
    )


def _tails(z: Floats) -> Finding | None:
    squares, n = z * z, len(z)
    excess = float(squares @ squares) * n / squares.sum() ** 2 - 3
    # The sample kurtosis has a long upper tail of its own, which fades slowly with n.
    if excess < max(0.5, np.sqrt(24 / n) * (SIGMAS + 22 / np.sqrt(n) + 0.3)):
        return None
    return Finding(
        "tails",
        f"Large steps are more common than the model allows (excess kurtosis {excess:.2g}), "
        "which suggests jumps, heavy-tailed noise or a mixture of motions.",
    )


def _variance(z: Floats, axis: Ints, owners: Ints | None) -> Finding | None:
    excess = _excess_squares(z)
    if axis[-1] and (scatter := _scatter_between(excess, axis)):
        return Finding(
            "axes",
            f"The axes differ from each other in noise, by about {scatter:.0%} in variance, and "
            "the fit gives their average; fit each on its own.",
        )
    if owners is not None and (scatter := _scatter_between(excess, owners)):
        return Finding(
            "tracks",
            f"The tracks differ from each other in noise, by about {scatter:.0%}, which suggests "
            "several populations; see `populations` and `fit_each`.",
        )
    if not (scatter := _scatter_between(excess, _blocks(len(z)))):
        return None
    return Finding(
        "variance",
        f"The noise changes over time, by about {scatter:.0%} in variance, which suggests "
        "switching, ageing or clustered volatility; the fit gives its average.",
    )


def _spectrum(z: Floats) -> Finding | None:
    if not (_scatter_between(_excess_squares(z), _blocks(len(z))) or _tails(z)):
        return None
    return Finding(
        "spectrum",
        "The spectrum departs from the model within the band, which suggests another mode or a "
        "line; narrow the band, or exclude that part.",
    )


def _blocks(n: int) -> Ints:
    return np.arange(n) * min(_BLOCKS, n // 15) // n


def _excess_squares(z: Floats) -> Floats:
    """Over their mean, as a share of it."""
    squares = z * z
    np.minimum(squares, _CAP * np.mean(np.minimum(squares, _CAP)), out=squares)
    return np.asarray(squares / squares.mean() - 1)


def _scatter_between(excess: Floats, groups: Ints) -> float:
    """The relative scatter of the variance between groups beyond chance, or 0 if there is none."""
    sizes, variance = np.bincount(groups), excess @ excess / len(excess)
    sums = np.bincount(groups, excess)[sizes > 0]
    degrees = len(sums) - 1
    chi_squared = float(np.sum(sums**2 / sizes[sizes > 0]) / variance)
    if degrees < 1 or not is_significant(chi_squared, degrees, SIGMAS + 0.5):
        return 0.0
    scatter = np.sqrt((chi_squared - degrees) / len(excess) * variance)
    return float(scatter) if scatter > 0.15 else 0.0


def _force(z: Floats, variable: Floats, name: str, force_sigmas: float) -> Finding | None:
    chi_squared = _explained(z.clip(-4, 4), variable, degree=3, weighs_spread=True)
    # On a wandering track the regression finds more than it would on a steady one.
    if not is_significant(chi_squared, 5) or chi_squared < 0.005 * min(len(z), force_sigmas**2):
        return None
    return Finding(
        "force",
        f"What the model leaves unexplained depends on the {name}, which suggests a force that "
        "it lacks; `learn` can look for one.",
    )


def _noise(z: Floats, position: Floats) -> Finding | None:
    squares = np.minimum(z * z, _CAP)
    chi_squared = _explained(squares, position, degree=2, weighs_spread=False)
    change = np.sqrt(chi_squared / len(z)) * squares.std() / squares.mean()
    if not is_significant(chi_squared, 2, SIGMAS + 0.3) or change < 0.1:
        return None
    return Finding(
        "noise",
        f"The noise depends on the position, by about {change:.0%} in variance, which suggests "
        "multiplicative noise, as in `gbm` or `ckls`; `learn` can look for its form.",
    )


def _explained(response: Floats, variable: Floats, degree: int, weighs_spread: bool) -> float:
    """The chi-squared of a polynomial regression."""
    if not (spread := variable.std()):
        return 0.0
    # Clipped, so that a few far readings cannot make a curve on their own.
    scaled = ((variable - variable.mean()) / spread).clip(-3, 3)
    basis = np.array([*accumulate([scaled] * degree, np.multiply)])
    basis -= basis.mean(axis=1, keepdims=True)
    response = response - response.mean()
    weighted = basis * (response if weighs_spread else response.std())
    scores = basis @ response
    return float(scores @ np.linalg.lstsq(weighted @ weighted.T, scores, rcond=1e-10)[0])


def centred(values: Floats, axis: Ints) -> Floats:
    present = ~np.isnan(values)
    values = np.where(present, values, 0.0)
    means = np.bincount(axis, values) / np.maximum(1, np.bincount(axis, present))
    return np.asarray((values - means[axis]) * present)
