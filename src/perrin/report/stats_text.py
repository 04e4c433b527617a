"""Sample statistics, correlations and mixtures as text."""

from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from perrin.arrays import Floats
from perrin.data.tracks import counted
from perrin.data.units import unit_label
from perrin.report.axes import frequency_label, with_unit
from perrin.report.digits import aligned, plus_minus, rounded
from perrin.stats.coefficients import KramersMoyal
from perrin.stats.correlation import Correlogram
from perrin.stats.gaussians import Gaussian
from perrin.stats.mixture import GaussianMixture
from perrin.stats.motion import Displacement, LagCurve, VelocityCorrelation
from perrin.stats.spectrum import Spectrum
from perrin.stats.summaries import GroupComparison, Summary

# Each quantity's name, and its powers of length and time.
QUANTITIES: dict[Any, tuple[str, int, int]] = {
    Displacement: ("mean squared displacement", 2, 0),
    VelocityCorrelation: ("velocity autocorrelation", 2, -2),
    Spectrum: ("power", 2, 1),
    "drift": ("drift", 1, -1),
    "diffusion": ("diffusion", 2, -1),
    "fourth": ("4th coefficient", 4, -1),
    "sixth": ("6th coefficient", 6, -1),
    "pawula": ("Pawula ratio", 0, 0),
}
COEFFICIENTS = [name for name in QUANTITIES if isinstance(name, str)]


def heading(result: Any, quantity: str | None = None) -> str:
    name, *powers = QUANTITIES[quantity or type(result)]
    return with_unit(name, unit_label([*powers, 0, 0], result.length_unit, result.time_unit))


@singledispatch
def text(result: Any) -> str:
    raise NotImplementedError


@text.register
def _summary(result: Summary) -> str:
    length, time = result.length_unit or "", result.time_unit or ""
    rows = [["readings", f"{result.n:,}", f"worth {result.effective_n:,.0f} independent ones"]]
    moments = ("mean", result.mean, result.mean_stderr), ("sd", result.std, result.std_stderr)
    for name, value, error in moments:
        shown = rounded(value, min(error, result.std / 1000))
        rows.append([name, f"{shown} {length}", f"standard error {rounded(error, error)}"])
    low, high = (rounded(end, result.mean_stderr) for end in (result.mean_low, result.mean_high))
    rows[1][2] += f", {100 * result.level:g}% interval {low} to {high}"
    return aligned([*rows, ["correlation time", f"{result.correlation_time:.3g} {time}", ""]])


@text.register
def _comparison(result: GroupComparison) -> str:
    rows = [["", "n", "mean", "sd", "difference", f"{100 * result.level:g}% interval", "p"]]
    for g in result.groups:
        moments = plus_minus(g.mean, g.mean_stderr), plus_minus(g.std, g.std_stderr)
        test = [*_banded(g.difference, g.low, g.high), f"{g.p_value:.2g}"]
        rows.append([g.name, f"{g.n:,}", *moments, *([""] * 3 if g is result.groups[0] else test)])
    return aligned(rows)


@text.register
def _correlogram(result: Correlogram) -> str:
    rows = [[with_unit("lag", result.time_unit), "autocorrelation", "white noise"]]
    for i in _round_places(result.lags, result.values, week=result.time_unit == "day"):
        white = f"{result.white_low[i]:.3f} to {result.white_high[i]:.3f}"
        rows.append([f"{result.lags[i]:.4g}", f"{result.values[i]:.3f}", white])
    return aligned(rows)


@text.register(LagCurve)
@text.register(Spectrum)
def _curve(result: Any) -> str:
    if isinstance(result, Spectrum):
        places, name = result.frequencies, frequency_label(result.time_unit)
    else:
        places, name = result.lags, with_unit("lag", result.time_unit)
    if result.values.ndim > 1:
        return f"The {heading(result)} of {len(result.values):,} tracks at {len(places)} lags"
    rows = [[name, heading(result), "band"]]
    for i in [0] * isinstance(result, VelocityCorrelation) + _round_places(places, result.values):
        rows.append([f"{places[i]:.4g}", *_banded(result.values[i], result.low[i], result.high[i])])
    return aligned(rows)


@text.register
def _coefficients(result: KramersMoyal) -> str:
    rows = [[with_unit("x", result.length_unit), *(heading(result, c) for c in COEFFICIENTS)]]
    bands = [getattr(result, name) for name in COEFFICIENTS]
    for i, x in enumerate(result.x):
        cells = (plus_minus(band.values[i], band.high[i] - band.values[i]) for band in bands)
        rows.append([rounded(x, np.ptp(result.x) / len(result.x)), *cells])
    return aligned(rows)


@text.register
def _gaussian(result: Gaussian) -> str:
    means, stds = np.atleast_1d(result.mean, result.std)
    errors = stds / np.sqrt(len(result.points))
    rows = [
        ["mean", *map(rounded, means, errors, strict=True)],
        ["sd", *map(rounded, stds, errors, strict=True)],
    ]
    return (
        f"Gaussian by {result.method}, from {counted(len(result.points), 'point')}\n{aligned(rows)}"
    )


def mixture_text(mixture: GaussianMixture) -> str:
    return aligned(mixture_rows(mixture))


def mixture_rows(mixture: GaussianMixture) -> list[list[str]]:
    rows = [["component", "weight", *(f"{name}: mean (sd)" for name in column_names(mixture))]]
    stds = np.sqrt(mixture.full_covariances().diagonal(0, 1, 2))
    for c, weight in enumerate(mixture.weights_):
        pairs = zip(mixture.means_[c], stds[c], strict=True)
        cells = (f"{rounded(mean, std / 10)} ({rounded(std, std / 10)})" for mean, std in pairs)
        rows.append([str(c), f"{weight:.3g}", *cells])
    return rows


def column_names(mixture: GaussianMixture) -> Sequence[str]:
    numbered = [f"column {i}" for i in range(mixture.n_features_in_)]
    return [*map(str, getattr(mixture, "feature_names_in_", numbered))]


def _banded(value: float, low: float, high: float) -> tuple[str, str]:
    error = min(high - value, value - low)
    return rounded(value, error), f"{rounded(low, error)} to {rounded(high, error)}"


def _round_places(places: Floats, values: Floats, *, week: bool = False) -> list[int]:
    """The first and last places with a value, and those nearest to 1, 2, 5, 10 and so on."""
    known = np.flatnonzero(np.isfinite(values) & (places > 0))
    if len(known) <= 12:
        return [*known]
    first, last = places[known[[0, -1]]]
    decades = 10.0 ** np.arange(np.floor(np.log10(first)), np.log10(last) + 1)
    marks = np.append(np.outer(decades, [1, 2, 5]), [first, last] + [7] * week).clip(first, last)
    return [*np.unique(known[np.abs(places[known] - marks[:, None]).argmin(axis=1)])]
