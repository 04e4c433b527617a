"""What the model leaves unexplained, beside white Gaussian noise."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import betaincinv, gammaincinv, ndtri

from perrin import stats
from perrin.arrays import Bools
from perrin.errors import InputError
from perrin.report.axes import BAND_ALPHA, DATA, GUIDE, default_axes, frequency_label, literal
from perrin.report.excerpts import Specimen
from perrin.report.labels import label, on_clock
from perrin.report.stats_plots import plot_correlogram

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TAILS = np.array([[0.025], [0.975]])
_BLOCKS, _LAGS, _RANKS = 40, 20, 60


def plot_residuals(specimen: Specimen, *, ax: "Axes | None" = None) -> "Axes":
    """The standardised residuals against the quantiles of a normal distribution."""
    z = np.sort(specimen.residuals[_scored(specimen)])
    # The tails are shown in full, and the crowded middle sparsely.
    ranks = np.geomspace(1, (len(z) + 1) / 2, _RANKS).round().astype(int)
    ranks = np.union1d(ranks, len(z) + 1 - ranks)
    normal, ax = ndtri((ranks - 0.5) / len(z)), default_axes(ax)
    ends = ndtri(betaincinv(ranks, len(z) + 1 - ranks, _TAILS))
    ax.fill_between(normal, *ends, color=GUIDE, alpha=2 * BAND_ALPHA, lw=0, label="white noise")
    ax.plot(normal, z[ranks - 1], ".", color=DATA, ms=4, label="residuals")
    ax.set(xlabel="normal quantile (sd)", ylabel="residual (sd)")
    ax.legend(frameon=False)
    return ax


def plot_residual_correlation(specimen: Specimen, *, ax: "Axes | None" = None) -> "Axes":
    if specimen.fit.frequencies is not None:
        raise InputError("A fit within a band has no residuals in time; plot 'residual_variance'.")
    if np.add.reduceat(_scored(specimen).all(axis=0), specimen.data.starts[:-1]).max() < 3:
        raise InputError("The tracks are too short to correlate residuals; it takes three a track.")
    found = stats.correlogram(replace(specimen.data, positions=specimen.residuals), _LAGS)
    # Lag 0 is 1 by definition, and would dwarf the rest.
    found = replace(found, values=np.append(np.nan, found.values[1:]))
    ax = plot_correlogram(found, ax=ax, marker=".", lw=0.6, label="residuals")
    ax.set(xlabel=label("lag", specimen.data, time=1), ylabel="autocorrelation of residuals")
    return ax


def plot_residual_variance(specimen: Specimen, *, ax: "Axes | None" = None) -> "Axes":
    """The mean square in blocks of time, or of frequency if the fit was within a band."""
    scored, frequencies = _scored(specimen), specimen.fit.frequencies
    places = np.broadcast_to(
        specimen.data.times if frequencies is None else frequencies, scored.shape
    )
    order = np.argsort(places[scored], kind="stable")
    count = int(np.clip(len(order) // 20, 2, _BLOCKS))
    blocks = np.arange(len(order)) * count // len(order)
    sizes, ax = np.bincount(blocks), default_axes(ax)
    middles, squares = (
        np.bincount(blocks, part[scored][order]) / sizes for part in (places, specimen.residuals**2)
    )
    if frequencies is None:
        middles = on_clock(ax, specimen.data, middles)
    else:
        ax.set_xlabel(literal(frequency_label(specimen.data.time_unit)))
    ends = gammaincinv(sizes / 2, _TAILS) / (sizes / 2)
    ax.fill_between(middles, *ends, color=GUIDE, alpha=2 * BAND_ALPHA, lw=0, label="white noise")
    ax.plot(middles, squares, ".-", color=DATA, lw=0.6, label="residuals")
    ax.set_ylabel("mean squared residual (sd²)")
    ax.legend(frameon=False)
    return ax


def _scored(specimen: Specimen) -> Bools:
    if (scored := np.isfinite(specimen.residuals)).sum() < 4:
        raise InputError("There are too few residuals to draw; fit longer tracks.")
    return np.asarray(scored)
