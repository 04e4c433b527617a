"""The likelihood against one parameter."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from perrin.arrays import Floats
from perrin.errors import InputError
from perrin.inference.posing.coordinates import Shape
from perrin.inference.trust.intervals import LEVEL, Solution
from perrin.inference.trust.profile import profile_curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARGIN, _WIDEST_MARGIN, _FLAT_SPAN = 0.35, 0.5, 2.5


@dataclass(frozen=True, eq=False)
class Profile:
    name: str
    unit: str | None
    values: Floats
    log_likelihood: Floats
    """Relative to the optimum."""
    interval: tuple[float, float]
    is_logarithmic: bool

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from perrin.report.fit_plots import plot_profile

        return plot_profile(self, ax=ax)

    def __repr__(self) -> str:
        return f"<Profile of {self.name} at {len(self.values)} values; see .plot()>"


def likelihood_profile(solution: Solution, name: str, unit: str | None, points: int) -> Profile:
    problem, coordinates = solution.problem, solution.problem.coordinates
    if name not in problem.naming.names:
        raise problem.naming.unknown(name, "The profile")
    if not problem.free[index := problem.naming.index(name)]:
        raise InputError(f"{name} was fixed, so it has no profile; fit it, or choose another.")
    interval = solution.intervals([index], LEVEL)[0]
    ends, is_open = interval.ends.point.copy(), interval.ends.is_open
    is_log = coordinates.shapes[index] == Shape.LOG
    if coordinates.shapes[index] != Shape.ROOT and is_open.any():
        # An open end lies far out on a plateau, of which a stretch is enough to see.
        near = ends[~is_open, index][0] if not is_open.all() else 0.0
        stretch = near + _FLAT_SPAN * np.array([-1, 1])
        ends[is_open, index] = stretch[is_open]
    width = ends[1, index] - ends[0, index]
    margin = (min(_MARGIN, _WIDEST_MARGIN / abs(width)) if is_log else _MARGIN) * (
        ends[1] - ends[0]
    )
    ends = (ends + np.array([-margin, margin])).clip(coordinates.lower, coordinates.upper)
    profiled, peak = solution.summit.problem(to_draw=True), solution.summit.optima.rows([0])
    falls, found = (
        (np.zeros(points), np.linspace(ends[0], ends[1], points))
        if solution.inert[index]
        else profile_curve(profiled, peak, index, ends, points)
    )
    values = coordinates.value((found + solution.shift).clip(coordinates.lower, coordinates.upper))[
        :, index
    ]
    return Profile(name, unit, values, -falls, interval[:2], bool(is_log and width > 1.2))
