"""Every plot of a fit by its name, and the likelihood profile."""

from collections.abc import Callable
from inspect import signature
from typing import TYPE_CHECKING

import numpy as np

from perrin.arguments import sigmas_for
from perrin.errors import InputError
from perrin.report import force_plots, path_plots, replica_plots, residual_plots
from perrin.report.axes import (
    BAND_ALPHA,
    GUIDE,
    MODEL,
    default_axes,
    literal,
    log_ticks,
    with_unit,
)
from perrin.report.excerpts import Specimen

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from perrin.inference.result import Fit
    from perrin.inference.trust.likelihood_curve import Profile

_FALL_AT_95, _DEEPEST = sigmas_for(0.95) ** 2 / 2, 6.0


def plot_profile(profile: "Profile", *, ax: "Axes | None" = None) -> "Axes":
    ax, (low, high) = default_axes(ax), np.clip(profile.interval, *np.sort(profile.values)[[0, -1]])
    ax.plot(profile.values, profile.log_likelihood, ".-", ms=4, color=MODEL, label="profile")
    ax.axhline(-_FALL_AT_95, color=GUIDE, lw=0.8, ls="--")
    ax.axvspan(low, high, color=MODEL, alpha=BAND_ALPHA / 2, lw=0, label="95% interval")
    heights = profile.log_likelihood[np.isfinite(profile.log_likelihood)]
    peak = heights.max() if heights.size else 0.0
    ax.set_ylim(max(heights.min(initial=-3), peak - _DEEPEST), max(peak, 0) + 0.5)
    ax.set_xscale("log" if profile.is_logarithmic else "linear")
    unit = "a.u." if profile.unit is None else profile.unit
    ax.set(xlabel=literal(with_unit(profile.name, unit)), ylabel="log-likelihood from its peak")
    ax.legend(frameon=False)
    log_ticks(ax)
    return ax


KINDS: dict[str, Callable[..., "Axes"]] = {
    "data": lambda s, axis=None, *, ax: path_plots.plot_data(s.fit.tracks, axis, ax=ax),
    "plane": lambda s, *, ax: path_plots.plot_plane(s.fit.tracks, ax=ax),
    "path": lambda s, axis=None, *, ax: path_plots.plot_path(s.path, axis, ax=ax),
    "velocity": lambda s, axis=None, *, ax: path_plots.plot_velocity(s.path, axis, ax=ax),
    "msd": replica_plots.plot_msd,
    "spectrum": replica_plots.plot_spectrum,
    "autocorrelation": replica_plots.plot_autocorrelation,
    "velocity_autocorrelation": replica_plots.plot_velocity_autocorrelation,
    "steps": replica_plots.plot_steps,
    "positions": replica_plots.plot_positions,
    "force": force_plots.plot_force,
    "potential": force_plots.plot_potential,
    "noise": force_plots.plot_noise,
    "residuals": residual_plots.plot_residuals,
    "residual_correlation": residual_plots.plot_residual_correlation,
    "residual_variance": residual_plots.plot_residual_variance,
    "profile": lambda s, name, *, ax: plot_profile(s.fit.profile(name), ax=ax),
}


def plot_fit(fit: "Fit", kind: str = "path", *names: str, ax: "Axes | None" = None) -> "Axes":
    """`names` holds the axis, state or parameter to show, for the kinds that take one."""
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"There is no plot called {kind!r}; use {', '.join(KINDS)}.")
    try:
        signature(KINDS[kind]).bind(fit, *names, ax=ax)
    except TypeError:
        remedy = "give fewer" if names else f"name one of {', '.join(fit.params)}"
        raise InputError(f"The plot {kind!r} cannot take {len(names)} names; {remedy}.") from None
    return KINDS[kind](Specimen(fit), *names, ax=ax)
