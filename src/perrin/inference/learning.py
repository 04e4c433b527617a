"""Choosing the terms of the force and of the noise.

All candidate terms are fitted at once. Near that fit the likelihood is quadratic, so the best
subset can be searched for without the data. It is then fitted as an equation of its own.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from perrin.data.tracks import Tracks
from perrin.errors import ConvergenceError, InputError
from perrin.inference.basis import Basis, Term, name_among
from perrin.inference.fitting import fit
from perrin.inference.posing.options import Options
from perrin.inference.posing.recording import Recording, prepare
from perrin.inference.result import Fit
from perrin.inference.search.subsets import Subsets

_FAR_FROM_ORIGIN = 20.0


def learn(
    data: Any,
    *,
    order: int,
    degree: int = 3,
    terms: Sequence[str] | None = None,
    noise_terms: Sequence[str] | None = None,
    coupled: bool = True,
    **options: Unpack[Options],
) -> Fit:
    """Find the equation of this order, 1 or 2, that the data need. Other keywords are `fit`'s.

    The force is chosen from the monomials in x and v up to `degree`, or from `terms`, such as
    ["v", "sin(x)"]. The noise's variance is chosen from 1, x, x**2 and v**2, or from 1 and
    `noise_terms`. Several axes get an equation each, or one for all if not `coupled`.
    """
    basis = Basis(order, degree, terms, noise_terms, coupled)
    return learn_from(prepare(data, options), basis, options)[0]


def learn_from(recording: Recording, basis: Basis, options: Options) -> tuple[Fit, float]:
    """The fit, and the log of the number of equations like it that it was chosen from."""
    tracks = recording.tracks
    axes = tracks.axes if basis.coupled and tracks.dims > 1 else ("x",)
    origins = _origins(tracks, axes)
    offered = basis.offer(axes, origins)

    def fitted(chosen: list[Term], start: dict[str, float]) -> Fit:
        equation = basis.equation(chosen)
        used = {f"{axis}0": mean for axis, mean in origins.items() if f"- {axis}0)" in equation}
        # With these below zero, the variance would be so too wherever the motion is slow or fast.
        positive = [t for t in chosen if t.is_noise and t.factor in ("", "v**2")]
        bounds = {name_among(term, chosen): (0, None) for term in positive}
        own: Any = {"fixed": used, "start": start, "bounds": bounds}
        own = {key: {**ours, **(options.get(key) or {})} for key, ours in own.items()}  # type: ignore[dict-item]
        dropped = {name_among(t, offered) for t in offered} - {
            name_among(t, chosen) for t in chosen
        }
        for key in ("start", "bounds"):
            own[key] = {name: value for name, value in own[key].items() if name not in dropped}
        return fit(recording, equation, **(options | own))

    def with_all(terms: list[Term]) -> Fit:
        return fitted(terms, {t.coefficient: 0.0 for t in terms if t.is_noise and t.factor})

    whole = with_all(offered)
    if "n_v2" in whole.params and whole.params["n_0"] < 2 * whole.stderr["n_0"]:
        # Noise in proportion to the speed alone would stop for good whatever came to rest. What
        # asks for it is spells of quiet and of activity, which no such equation has.
        whole = with_all(offered := [term for term in offered if term.coefficient != "n_v2"])
    full = whole.solution
    indices = [full.problem.naming.index(name_among(term, offered)) for term in offered]
    # Schwarz's price for a parameter, what it takes to say which one it is, and a little to break
    # near ties in favour of the lower powers.
    prices = np.array([0.25 * min(term.degree, 3) ** 2 for term in offered])
    prices += 0.5 * math.log(tracks.n_points) + math.log(len(offered))
    # Where a check fails the estimates scatter more, and chance terms would look real.
    prices *= np.median(
        [full.misfit_factor(axis) ** 2 for axis in np.eye(len(full.point))[indices]]
    )
    point, covariance = full.point.copy(), full.covariance[np.ix_(indices, indices)]
    subsets = Subsets(point[indices], covariance, prices)
    best = subsets.best()
    point[indices], rival = subsets.point(best), subsets.rival(best)
    noisy = {term.axis for term in itertools.compress(offered, best) if term.is_noise}
    kept = best | [t.is_noise and not t.factor and t.axis not in noisy for t in offered]

    chosen = list(itertools.compress(offered, kept))
    values = dict(zip(offered, full.problem.coordinates.value(point)[indices], strict=True))
    start = {t.coefficient: values[t] for t in chosen if name_among(t, chosen) == t.coefficient}
    try:
        result = fitted(chosen, start)
    except ConvergenceError, InputError:
        # Far from the full fit the quadratic can point to an equation that explodes.
        result = fitted(chosen, {})
    count, total = len(chosen), len(offered)
    remark = f"Of {total} candidate terms {count} were kept; the intervals take that as given."
    if rival is not None:
        taken, other = (
            " and ".join(term.factor or "1" for term in itertools.compress(offered, only))
            for only in (best & ~rival, rival & ~best)
        )
        remark += f" The data cannot tell {taken} from {other}, which would fit about as well."
    return replace(result, remarks=(remark,)), math.log(math.comb(total, count))


def _origins(tracks: Tracks, axes: tuple[str, ...]) -> dict[str, float]:
    """Powers of x are all alike far from x = 0, so there they count from the data's middle."""
    positions = tracks.positions.reshape(len(axes), -1)
    means, widths = np.nanmean(positions, axis=1), np.nanstd(positions, axis=1)
    is_far = abs(means) > _FAR_FROM_ORIGIN * widths
    return dict(itertools.compress(zip(axes, means.tolist(), strict=True), is_far))
