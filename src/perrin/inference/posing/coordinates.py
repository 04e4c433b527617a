"""Unit-free coordinates in which searches, priors and samplers work.

A value is offset + scale * shape(u). The scale comes from the data, so that u is of order 1 and
does not change with the data's units or origin.
"""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from perrin.arrays import Bools, Floats, Ints
from perrin.compiled.cache import kernel

FIRST_SET = np.zeros(1, dtype=np.int64)
"""As `sets`, for one point where all the data are one set."""

FARTHEST_LOG = 40.0
"""A positive parameter this far from its natural size, in its logarithm, is zero or infinite."""


class Shape(IntEnum):
    COEFFICIENT = 0
    """u itself, where the force is linear in it: any step in it is safe."""
    LINEAR = 1
    LOG = 2
    """exp(u), for what is positive."""
    ROOT = 3
    """sqrt(u), for what acts through its square and may be exactly zero."""


@dataclass(frozen=True, eq=False)
class Coordinates:
    """One coordinate a name. Where not said otherwise, arrays are (sets, names)."""

    shapes: Ints
    """(names,)"""
    offset: Floats
    scale: Floats
    """Zero for what is fixed."""
    lower: Floats
    upper: Floats
    tilt: Floats
    """(sets, names, names): how an exponent's coordinate moves a coefficient's log scale."""
    shear: Floats
    """(names, names), or empty: a linear map that is applied to the coordinates first."""

    def values(self, points: Floats, sets: Ints) -> Floats:
        """For points of shape (len(sets), any, names)."""
        points = np.ascontiguousarray(points @ self.shear.T if self.shear.size else points)
        values = np.empty_like(points)
        _values(points, sets, self.shapes, self.offset, self.scale, self.tilt, values)
        return values

    def value(self, point: Floats) -> Floats:
        """For any number of points in the first set."""
        flat = point.reshape(1, -1, len(self.shapes))
        return self.values(flat, FIRST_SET).reshape(point.shape)

    def locate(self, index: int, value: float | Floats, points: Floats | None = None) -> Floats:
        """(sets,): one name's coordinate, given the exponents' coordinates in `points`."""
        scale = self.scale[:, index]
        if points is not None and self.tilt.size:
            scale = scale * np.exp((self.tilt[:, index] * points).sum(axis=-1))
        ratio = (value - self.offset[:, index]) / scale
        if self.shapes[index] == Shape.LOG:
            with np.errstate(divide="ignore"):
                return np.asarray(np.log(np.maximum(ratio, 0)))
        return np.asarray(np.maximum(ratio, 0) ** 2 if self.shapes[index] == Shape.ROOT else ratio)

    def tilted(self, points: Floats, sets: Ints, sign: int = 1) -> Floats:
        """Rows of points as they would be with no tilt, at the same values; or back, with -1."""
        logs = sign * (self.tilt[sets] @ points[:, :, None])[:, :, 0]
        return np.where(self.shapes == Shape.LOG, points + logs, points * np.exp(logs))

    @property
    def is_bounded(self) -> Bools:
        """(names,): in the first set, by more than the range of a logarithm."""
        farthest = np.where(self.shapes == Shape.LOG, FARTHEST_LOG, np.inf)
        return np.asarray((self.lower[0] > -farthest) | (self.upper[0] < farthest))

    def units(self, points: Floats) -> Floats:
        """How far a move must go in each coordinate to be a large one."""
        return np.where(self.shapes == Shape.LOG, 1, np.maximum(1, abs(points)))

    def repeated(self, sets: int) -> Coordinates:
        """The first set's coordinates for each of this many."""
        per_set = ("offset", "scale", "lower", "upper", "tilt")
        return replace(self, **{key: getattr(self, key)[:1].repeat(sets, 0) for key in per_set})


@kernel
def _values(
    points: Floats,
    sets: Ints,
    shapes: Ints,
    offset: Floats,
    scale: Floats,
    tilt: Floats,
    values: Floats,
) -> None:
    for row, k in enumerate(sets):
        for name, shape in enumerate(shapes):
            shaped, previous = 0.0, np.nan
            for lane in range(points.shape[1]):
                u = points[row, lane, name]
                if u != previous:
                    shaped = np.sqrt(u) if shape == Shape.ROOT.value else u
                    shaped = np.exp(u) if shape == Shape.LOG.value else shaped
                previous, factor = u, scale[k, name]
                for exponent in range(len(shapes) if tilt.size else 0):
                    if tilt[k, name, exponent]:
                        factor *= np.exp(tilt[k, name, exponent] * points[row, lane, exponent])
                values[row, lane, name] = offset[k, name] + factor * shaped
