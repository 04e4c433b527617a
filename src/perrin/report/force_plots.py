"""The fitted force, its potential and the noise, over the range that the data visit."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from perrin.arguments import sigmas_for
from perrin.arrays import Floats
from perrin.errors import InputError
from perrin.model.equation import Model
from perrin.model.symbols import Expr
from perrin.report.axes import BAND_ALPHA, GUIDE, MODEL, default_axes
from perrin.report.excerpts import Specimen, excerpt
from perrin.report.labels import label, of_logarithm, symbol

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from perrin.inference.result import Fit

_POINTS, _SIGMAS, _NUDGE = 201, sigmas_for(0.95), 1e-3
_MOST_SMOOTHED = 5000


def felt_states(model: Model, terms: Iterable[Expr]) -> list[str]:
    """The states on which the force or the noise of their own axis depends."""
    own = dict(zip(model.axis_of_state, terms, strict=True))
    pairs = zip(model.states, model.axis_of_state, strict=True)
    return [state.name for state, axis in pairs if state in own[axis].free_symbols]


def plot_force(specimen: Specimen, state: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Against a position, a velocity or t. Other positions are at their means, the rest at 0."""
    cut = _Cut(specimen, state, specimen.fit.model.drift)
    ax = cut.draw(lambda fit: cut.along(fit.force), ax)
    ax.axhline(0, color=GUIDE, lw=0.6, zorder=0)
    name = "force / mass" if cut.order == 2 else "drift"
    ax.set_ylabel(label(name, specimen.data, 1, -cut.order))
    return ax


def plot_potential(
    specimen: Specimen, state: str | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Minus the integral of the force, from the place where it is lowest."""
    cut = _Cut(specimen, state or specimen.data.axes[0], ())
    if not cut.is_position:
        raise InputError(f"A potential belongs to a position, not to {state}; plot 'force'.")

    def potential(fit: "Fit") -> Floats:
        force = np.nan_to_num(cut.along(fit.force))
        return np.append(0, -np.cumsum((force[1:] + force[:-1]) / 2 * np.diff(cut.grid)))

    lowest = potential(specimen.fit).argmin()
    ax = cut.draw(lambda fit: potential(fit) - potential(fit)[lowest], ax)
    name = "potential / mass" if cut.order == 2 else "potential of the drift"
    ax.set_ylabel(label(name, specimen.data, 2, -cut.order))
    return ax


def plot_noise(specimen: Specimen, state: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Half the square of the factor before dB."""
    cut = _Cut(specimen, state, specimen.fit.model.noise)
    ax = cut.draw(lambda fit: cut.along(fit.diffusion), ax)
    name = "velocity diffusion" if cut.order == 2 else "diffusion coefficient"
    ax.set_ylabel(label(name, specimen.data, 2, 1 - 2 * cut.order))
    return ax


class _Cut:
    """A line through the space of states and time."""

    def __init__(self, specimen: Specimen, state: str | None, terms: tuple[Expr, ...]) -> None:
        self.fit, data, model = specimen.fit, specimen.data, specimen.fit.model
        self.is_coupled = len(model.axes) > 1
        # A lone equation calls every axis of the data x.
        names = {each.name: each.name for each in model.states}
        if not self.is_coupled:
            names = {name[:-1] + axis: name for name in names for axis in data.axes}
        state = state or next(iter(felt_states(model, terms) if terms else []), "x")
        if state not in names and state in ("x", "v", "vx"):
            state = state.removesuffix("x") + data.axes[0]
        if state not in (*names, "t"):
            raise InputError(f"The equation has no state {state!r}; use {', '.join(names)} or t.")
        self.axis = data.axes[0] if state == "t" else state[-1]
        self.row, self.is_position = data.axes.index(self.axis), state in data.axes
        self.order = 1 + (f"v{self.axis}" in names)

        positions = specimen.positions(data)
        if self.is_position:
            name = symbol(data, state) + " from the centre" * specimen.has_own_centres
            visited, self.label = positions[self.row], label(name, data, 1)
        elif state == "t":
            visited, self.label = specimen.path.tracks.times, label("t", data, time=1)
        else:
            path = self.fit.smooth(tracks=excerpt(data, _MOST_SMOOTHED))
            assert path.velocity is not None
            visited = path.velocity.mean[path.velocity_axes.index(self.axis)]
            self.label = label(of_logarithm(data, state), data, 1, -1)
        low, high = np.nanquantile(visited, [0.001, 0.999])
        self.grid = np.linspace(low, high, _POINTS)
        means = np.nanmean(positions if self.is_coupled else positions[[self.row]], axis=1)
        self.state = dict(zip(model.axes, means, strict=True)) | {names.get(state, "t"): self.grid}

    def along(self, term: Callable[..., Any]) -> Floats:
        with np.errstate(all="ignore"):
            values = term(axis=self.axis, **self.state)
        return np.asarray(values[self.row] if self.is_coupled else values)

    def draw(self, curve_of: Callable[["Fit"], Floats], ax: "Axes | None") -> "Axes":
        fit, ax, curve = self.fit, default_axes(ax), curve_of(self.fit)

        def change(name: str, by: float) -> Floats:
            nudged = replace(fit, params={**fit.params, name: fit.params[name] + by})
            return np.nan_to_num(curve_of(nudged) - curve)

        (names, covariance, _), estimates = fit.spread, fit.estimates
        loose = [n for n, e in estimates.items() if not (e.fixed or (e.determined and n in names))]
        if any(abs(change(n, fit.params[n] or 1)).max() > 1e-6 * np.ptp(curve) for n in loose):
            ax.plot(self.grid, curve, "--", color=MODEL, label="best fit, not determined")
        else:
            nudges = _NUDGE * np.sqrt(covariance.diagonal())
            slopes = (
                np.reshape([*map(change, names, nudges, strict=True)], (-1, _POINTS))
                / nudges[:, None]
            )
            # Failed checks widen the band as they widen the standard errors.
            slopes *= np.array([estimates[n].stderr / fit.stderr[n] for n in names])[:, None]
            width = _SIGMAS * np.sqrt(np.einsum("ik,ij,jk->k", slopes, covariance, slopes).clip(0))
            ax.plot(self.grid, curve, color=MODEL, label="model")
            ends = curve - width, curve + width
            ax.fill_between(self.grid, *ends, color=MODEL, alpha=BAND_ALPHA, lw=0, label="95%")
        ax.set_xlabel(self.label)
        ax.legend(frameon=False)
        return ax
