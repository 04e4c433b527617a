"""Plots of correlations, displacements, spectra, Kramers-Moyal coefficients and Gaussians."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from perrin.arrays import Floats
from perrin.errors import InputError
from perrin.report.axes import (
    BAND_ALPHA,
    DATA,
    GUIDE,
    MODEL,
    colour,
    default_axes,
    frequency_label,
    literal,
    with_unit,
)
from perrin.report.stats_text import COEFFICIENTS, heading
from perrin.stats.coefficients import KramersMoyal
from perrin.stats.correlation import Correlogram
from perrin.stats.gaussians import MAXIMUM_LIKELIHOOD, Gaussian, fit_gaussian, gaussian_density
from perrin.stats.motion import Displacement, LagCurve, VelocityCorrelation
from perrin.stats.spectrum import Spectrum
from perrin.stats.summaries import GroupComparison, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TRACKS = 50


def plot_correlogram(result: Correlogram, *, ax: "Axes | None" = None, **style: Any) -> "Axes":
    ax, known = default_axes(ax), result.pairs > 0
    lags, low, high = np.array([result.lags, result.white_low, result.white_high])[:, known][:, 1:]
    ax.fill_between(lags, low, high, color=GUIDE, alpha=2 * BAND_ALPHA, lw=0, label="white noise")
    ax.plot(result.lags[known], result.values[known], **{"color": DATA, "label": "data", **style})
    ax.set(xlabel=with_unit("lag", result.time_unit), ylabel="autocorrelation")
    ax.legend(frameon=False)
    return ax


def plot_lag_curve(result: LagCurve, *, ax: "Axes | None" = None, **style: Any) -> "Axes":
    """A mean squared displacement, on logarithmic axes, or a velocity autocorrelation."""
    ax = default_axes(ax)
    if result.values.ndim == 1:
        _draw_band(ax, result.lags, result.values, result.low, result.high, style)
    else:
        for values in result.values[:: 1 + len(result.values) // _MOST_TRACKS]:
            known = np.isfinite(values)
            ax.plot(result.lags[known], values[known], **{"color": DATA, "alpha": 0.3, **style})
    if isinstance(result, Displacement):
        ax.set(xscale="log", yscale="log")
    ax.set(xlabel=with_unit("lag", result.time_unit), ylabel=literal(heading(result)))
    return ax


def plot_spectrum(result: Spectrum, *, ax: "Axes | None" = None, **style: Any) -> "Axes":
    ax, values = default_axes(ax), np.where(result.values > 0, result.values, np.nan)
    _draw_band(ax, result.frequencies, values, result.low, result.high, style)
    ax.set(
        xscale="log",
        yscale="log",
        xlabel=frequency_label(result.time_unit),
        ylabel=literal(heading(result)),
    )
    return ax


def plot_kramers_moyal(
    result: KramersMoyal, coefficient: str = "drift", *, fit: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """One coefficient against position; the drift and diffusion can be set against a fit's."""
    if coefficient not in COEFFICIENTS:
        raise InputError(f"No coefficient is called {coefficient!r}; choose from {COEFFICIENTS}.")
    ax, band = default_axes(ax), getattr(result, coefficient)
    ax.axhline(0, color=GUIDE, lw=0.6)
    _draw_band(ax, result.x, band.values, band.low, band.high, {"marker": ".", "label": "data"})
    if fit is not None and coefficient in ("drift", "diffusion"):
        x = np.linspace(result.x[0], result.x[-1], 200)
        curve = fit.force(x=x) if coefficient == "drift" else fit.diffusion(x=x)
        ax.plot(x, np.broadcast_to(curve, x.shape), color=MODEL, label="fit")
        ax.legend(frameon=False)
    ax.set(xlabel=literal(with_unit("x", result.length_unit)))
    ax.set(ylabel=literal(heading(result, coefficient)))
    return ax


def plot_gaussian(result: Gaussian, column: int = 0, *, ax: "Axes | None" = None) -> "Axes":
    """The estimate over the histogram; one with a prior is shown beside the one without."""
    ax, estimates = default_axes(ax), [result]
    if result.method != MAXIMUM_LIKELIHOOD and np.ptp(result.points, axis=0).all():
        estimates.insert(0, fit_gaussian(result.points[:, column]))
    grid = draw_histogram(ax, result.points[:, column])
    for index, each in enumerate(estimates):
        mean, std = (np.take(values, column, mode="clip") for values in (each.mean, each.std))
        ax.plot(grid, gaussian_density(grid, mean, std), color=colour(index), label=each.method)
    ax.legend(frameon=False)
    return ax


def plot_means(result: GroupComparison | Summary, *, ax: "Axes | None" = None) -> "Axes":
    """Each group's mean, with its standard error inside its standard deviation."""
    ax = default_axes(ax)
    groups: Any = getattr(result, "groups", [result])
    for place, group in enumerate(groups):
        ax.errorbar(place, group.mean, group.std, color=GUIDE, lw=0.8)
        ax.errorbar(place, group.mean, group.mean_stderr, color=DATA, lw=3, marker="o")
    ax.set_xticks(range(len(groups)), [literal(getattr(g, "name", "")) for g in groups])
    ax.set(xlim=(-0.5, len(groups) - 0.5), ylabel="mean, standard error and sd")
    return ax


def histogram_edges(values: Floats, most: int = 100) -> Floats:
    # A narrow peak among wide tails needs more bins (Freedman and Diaconis).
    whole, middle = np.ptp(values), np.ptp(np.quantile(values, [0.25, 0.75]))
    factor = max(2, whole / middle / 2) if middle else 2
    distinct, bins = np.unique(values), int(np.clip(factor * len(values) ** (1 / 3), 5, most))
    edges = np.histogram_bin_edges(values, bins)
    if 1 < len(distinct) < len(values) / 2:
        # Bins that hold unequal numbers of rounded values would show false peaks.
        step = np.median(np.diff(distinct))
        width = step * np.ceil((edges[1] - edges[0]) / step)
        edges = np.arange(distinct[0] - step / 2, distinct[-1] + width, width)
    return edges


def draw_histogram(ax: "Axes", values: Floats, weights: Floats | None = None) -> Floats:
    """Draw the density of the values, and return a grid on which to draw curves over it."""
    edges = histogram_edges(values)
    ax.stairs(
        *np.histogram(values, edges, weights=weights, density=True),
        fill=True,
        color=GUIDE,
        alpha=0.4,
    )
    ax.set(ylabel="density")
    return np.linspace(2 * edges[0] - edges[1], 2 * edges[-1] - edges[-2], 600)


def _draw_band(
    ax: "Axes", x: Floats, values: Floats, low: Floats, high: Floats, style: dict[str, Any]
) -> None:
    known = np.isfinite(values)
    (line,) = ax.plot(x[known], values[known], **{"color": DATA, **style})
    ax.fill_between(
        x[known], low[known], high[known], color=line.get_color(), alpha=BAND_ALPHA, lw=0
    )


PLOTS: dict[type, Callable[..., "Axes"]] = {
    Correlogram: plot_correlogram,
    Displacement: plot_lag_curve,
    VelocityCorrelation: plot_lag_curve,
    Spectrum: plot_spectrum,
    KramersMoyal: plot_kramers_moyal,
    Gaussian: plot_gaussian,
    GroupComparison: plot_means,
    Summary: plot_means,
}
