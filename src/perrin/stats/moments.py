"""Means and standard deviations, and errors on them that allow for autocorrelation."""

from typing import Any, NamedTuple

import numpy as np

from perrin.arguments import upper_share
from perrin.arrays import Floats, Ints
from perrin.stats.samples import check_varies, columns_of
from perrin.stats.standard_error import error_of_mean


class Estimate(NamedTuple):
    value: float
    stderr: float
    dof: float
    """The degrees of freedom of the standard error, for Student's t."""

    def interval(self, level: float) -> tuple[float, float]:
        from scipy.special import stdtrit

        width = float(stdtrit(self.dof, upper_share(level))) * self.stderr
        return self.value - width, self.value + width


def mean(x: Any) -> Any:
    """The mean, or one for each column. NaN marks a missing reading, which is left out."""
    return _plain(_centred(columns_of(x, 1))[0])


def std(x: Any) -> Any:
    """The standard deviation, dividing by n - 1, or one for each column."""
    return _plain(_spread(_centred(columns_of(x, 2))[1]))


def standardize(x: Any) -> Floats:
    """A copy with mean 0 and standard deviation 1 in each column. NaN stays NaN."""
    values = columns_of(x, 2)
    check_varies((column[~np.isnan(column)] for column in np.atleast_2d(values.T)), x)
    deviations = _centred(values)[1]
    return deviations / _spread(deviations)


def mean_and_std(values: Floats, starts: Ints) -> tuple[Estimate, Estimate]:
    """Both estimates from readings in time order, with each track's at `starts`."""
    missing = np.isnan(columns_of(values, 2))
    if missing.any():
        starts, values = np.searchsorted(np.flatnonzero(~missing), starts), values[~missing]
    starts = np.unique(starts)
    centre, deviations = _centred(values)
    spread = float(_spread(deviations))
    deviations /= spread or 1
    error, dof = error_of_mean(deviations, starts)
    square_error, square_dof = error_of_mean(deviations**2, starts)
    # The squares are taken about a mean of their own, which counts where they are few.
    square_error = float(np.hypot(square_error, np.sqrt(2 / len(values) / (len(values) - 1))))
    return (
        Estimate(float(centre), spread * error, dof),
        Estimate(spread, spread * square_error / 2, square_dof),
    )


def _plain(result: Floats) -> Any:
    return result if result.ndim else float(result)


def _centred(values: Floats) -> tuple[Floats, Floats]:
    # The second pass recovers the digits that a far origin costs the first.
    average = np.nanmean if np.isnan(values).any() else np.mean
    rough = average(values, axis=0)
    deviations = values - rough
    rest = average(deviations, axis=0)
    deviations -= rest
    return rough + rest, deviations


def _spread(deviations: Floats) -> Floats:
    # Scaling by a power of two is exact, and keeps the squares within range.
    unit = np.ldexp(1.0, np.frexp(np.nanmax(np.abs(deviations), axis=0))[1] - 1)
    squares = np.nansum((deviations / unit) ** 2, axis=0)
    return np.asarray(unit * np.sqrt(squares / ((~np.isnan(deviations)).sum(axis=0) - 1)))
