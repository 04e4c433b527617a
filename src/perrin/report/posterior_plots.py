"""Traces, marginals, joint densities and autocorrelations of posterior draws."""

from collections.abc import Callable
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from perrin.arrays import Floats
from perrin.errors import InputError
from perrin.mcmc.diagnostics import autocovariance
from perrin.mcmc.posterior import Posterior
from perrin.report.axes import (
    BAND_ALPHA,
    DATA,
    GUIDE,
    MODEL,
    colour,
    default_axes,
    literal,
    with_unit,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TRACE_POINTS = 5000

_MOST_LAGS = 50


def plot_trace(posterior: Posterior, name: str, *, ax: "Axes | None" = None) -> "Axes":
    draws, ax = posterior.select(name), default_axes(ax)
    steps = np.arange(0, draws.shape[1], 1 + draws.shape[1] // _MOST_TRACE_POINTS)
    for index, chain in enumerate(draws):
        ax.plot(steps, chain[steps], color=colour(index), linewidth=0.4, alpha=0.7)
    ax.set(xlabel="draw", ylabel=_label(posterior, name))
    return ax


def plot_marginal(posterior: Posterior, name: str, *, ax: "Axes | None" = None) -> "Axes":
    """The density of all draws, each chain's outline, and the central interval."""
    draws, ax = posterior.select(name), default_axes(ax)
    edges = np.histogram_bin_edges(draws, 50, _window(draws))
    densities = [np.histogram(chain, edges)[0] / len(chain) / np.diff(edges) for chain in draws]
    ax.stairs(np.mean(densities, axis=0), edges, fill=True, color=DATA, alpha=2 * BAND_ALPHA)
    for density in densities:
        ax.stairs(density, edges, color=DATA, linewidth=0.4)
    ends, label = posterior.interval(name, 0.95), "95% interval"
    ax.plot(ends, [0, 0], color=MODEL, linewidth=5, solid_capstyle="butt", zorder=3, label=label)
    ax.set(xlabel=_label(posterior, name), ylabel="posterior density")
    ax.legend(frameon=False)
    return ax


def plot_joint(posterior: Posterior, x: str, y: str, *, ax: "Axes | None" = None) -> "Axes":
    """The density of two parameters, with the contours that hold 50% and 95% of the draws."""
    from scipy.ndimage import gaussian_filter

    across, up, ax = posterior.select(x).ravel(), posterior.select(y).ravel(), default_axes(ax)
    counts, columns, rows = np.histogram2d(across, up, 60, [_window(across), _window(up)])
    ax.pcolormesh(columns, rows, np.ma.masked_equal(counts.T, 0), cmap="Blues", rasterized=True)
    smooth = gaussian_filter(counts, 1.0)
    # The levels count the draws themselves, so that smoothing does not widen the contours.
    levels = np.unique(np.quantile(smooth, [0.05, 0.5], weights=counts, method="inverted_cdf"))
    centers = ((edges[1:] + edges[:-1]) / 2 for edges in (columns, rows))
    ax.contour(*centers, smooth.T, levels=levels, colors=MODEL, linewidths=1)
    ax.set(xlabel=_label(posterior, x), ylabel=_label(posterior, y))
    return ax


def plot_autocorrelation(posterior: Posterior, name: str, *, ax: "Axes | None" = None) -> "Axes":
    draws, ax = posterior.select(name), default_axes(ax)
    ax.axhline(0, color=GUIDE, linewidth=0.8)
    for index, covariance in enumerate(autocovariance(draws)[:, : _MOST_LAGS + 1]):
        ax.plot(covariance / (covariance[0] or np.nan), color=colour(index), linewidth=1)
    ax.set(xlabel="lag (draws)", ylabel=f"autocorrelation of {literal(name)}")
    return ax


def plot_posterior(
    posterior: Posterior, kind: str, *names: str, ax: "Axes | None" = None
) -> "Axes | list[Axes]":
    """One plot a parameter, or a pair for "joint". Returns the axes, or a list of several."""
    if kind not in _KINDS:
        raise InputError(f"There is no plot called {kind!r}; use {', '.join(_KINDS)}.")
    subjects = list(combinations(names or posterior.draws, 2 if kind == "joint" else 1))
    if len(subjects) == 1:
        return _KINDS[kind](posterior, *subjects[0], ax=ax)
    if ax is not None or not subjects:
        raise InputError(
            f"That makes {len(subjects)} plots; name one parameter, or two for 'joint'."
        )
    from matplotlib import pyplot

    columns = min(len(subjects), max(3, round(len(subjects) ** 0.5)))
    rows = -(-len(subjects) // columns)
    figure = pyplot.figure(figsize=(4 * columns, 3 * rows), layout="constrained")
    return [
        _KINDS[kind](posterior, *subject, ax=figure.add_subplot(rows, columns, place))
        for place, subject in enumerate(subjects, 1)
    ]


def _label(posterior: Posterior, name: str) -> str:
    return literal(with_unit(name, posterior.units.get(name)))


def _window(draws: Floats) -> tuple[float, float]:
    """The range of the draws, less the far end of a heavy tail."""
    least, low, high, most = np.quantile(draws, [0, 0.025, 0.975, 1])
    return max(least, low - (high - low) / 2), min(most, high + (high - low) / 2)


_KINDS: dict[str, Callable[..., "Axes"]] = {
    "trace": plot_trace,
    "marginal": plot_marginal,
    "joint": plot_joint,
    "autocorrelation": plot_autocorrelation,
}
