"""Populations as a picture."""

from typing import TYPE_CHECKING

import numpy as np

from perrin.inference.cohorts.census import step_totals
from perrin.report.axes import colour, default_axes, literal, with_unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from perrin.inference.cohorts.populations import Populations


def plot_populations(found: "Populations", ax: "Axes | None" = None) -> "Axes":
    """A histogram of the tracks' step sizes, in which each track is shared out by membership."""
    ax, (steps, squares) = default_axes(ax), step_totals(found.tracks)
    moved = squares > 0
    sizes = np.sqrt(squares[moved] / steps[moved])
    bins = np.exp(np.histogram_bin_edges(np.log(sizes), min(60, 5 + int(len(sizes) ** 0.5))))
    ax.hist(
        [sizes.clip(bins[0], bins[-1])] * found.k,
        bins.tolist(),
        weights=list(found.membership[moved].T),
        stacked=True,
        color=[colour(i) for i in range(found.k)],
        label=[f"{i + 1}: {weight:.1%}" for i, weight in enumerate(found.weights)],
    )
    label = with_unit("root mean square step along an axis", found.tracks.length_unit)
    ax.set(xscale="log", xlabel=literal(label), ylabel="tracks")
    ax.legend(frameon=False)
    return ax
