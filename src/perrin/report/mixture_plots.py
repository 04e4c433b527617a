"""A fitted mixture over its points."""

from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from perrin.errors import InputError
from perrin.report.axes import colour, default_axes, literal
from perrin.report.stats_plots import draw_histogram
from perrin.report.stats_text import column_names
from perrin.stats.gaussians import gaussian_density
from perrin.stats.mixture import GaussianMixture
from perrin.stats.samples import points_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 5000


def views_of(n_columns: int) -> list[tuple[int, ...]]:
    """The only column, or each pair of the first four."""
    return [*combinations(range(min(n_columns, 4)), min(n_columns, 2))]


def plot_mixture(
    mixture: GaussianMixture,
    X: Any,
    *,
    columns: tuple[int, ...] | None = None,
    sample_weight: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Ellipses at 1 and 2 sd over two columns' points, or curves over one column's histogram."""
    covariances, points, names = mixture.full_covariances(), points_of(X), column_names(mixture)
    shown = [*(columns or range(min(len(names), 2)))]
    if len(shown) > 2 or not set(shown) <= set(range(len(names))):
        raise InputError(f"columns is {columns}; give one or two numbers below {len(names)}.")
    ax = default_axes(ax)
    means, covariances = mixture.means_[:, shown], covariances[:, shown][:, :, shown]
    if len(shown) == 1:
        grid = draw_histogram(ax, points[:, shown[0]], sample_weight)
        densities = gaussian_density(grid[:, None], means[:, 0], np.sqrt(covariances[:, 0, 0]))
        ax.plot(grid, densities @ mixture.weights_, color="black", lw=0.8)
        outlines = [(grid, curve) for curve in (densities * mixture.weights_).T]
    else:
        points = points[:: 1 + len(points) // _MOST_POINTS]
        colours = [colour(label) for label in mixture.predict(points)]
        ax.scatter(points[:, shown[0]], points[:, shown[1]], c=colours, s=8, alpha=0.5, lw=0)
        angles = np.append(np.linspace(0, 2 * np.pi, 100), np.nan)
        rings = np.kron([1, 2], [np.cos(angles), np.sin(angles)])
        outlines = [*(means[:, :, None] + np.linalg.cholesky(covariances) @ rings)]
        ax.set(ylabel=literal(names[shown[1]]))
    for c, outline in enumerate(outlines):
        ax.plot(*outline, color=colour(c), label=f"{c}: {mixture.weights_[c]:.0%}")
    ax.set(xlabel=literal(names[shown[0]]))
    ax.legend(frameon=False)
    return ax
