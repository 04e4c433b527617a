"""Simulating onwards from a fit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from perrin.arguments import sigmas_for
from perrin.arrays import Floats, Seed
from perrin.data.tracks import Tracks
from perrin.data.units import magnitude
from perrin.engine.system import ERROR, EXPOSURE, system_of
from perrin.errors import InputError
from perrin.inference.fitted import Design, Fitted
from perrin.inference.parameter_draws import normal_draws, parameter_draws
from perrin.inference.posing.bands import check_offsets
from perrin.inference.posing.naming import naming_of
from perrin.inference.search.replicas import draw_readings
from perrin.inference.simulation import Near, check_counts, simulate
from perrin.model.symbols import AXES

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """Future readings. Arrays are (dims, steps), as in `Tracks.positions`."""

    t: Floats
    paths: Floats
    """(dims, draws, steps)"""
    level: float
    design: Design

    @property
    def mean(self) -> Floats:
        return np.asarray(self.paths.mean(axis=1))

    @property
    def median(self) -> Floats:
        return self.quantile(0.5)

    @property
    def low(self) -> Floats:
        return self.quantile(0.5 - self.level / 2)

    @property
    def high(self) -> Floats:
        return self.quantile(0.5 + self.level / 2)

    def quantile(self, share: float) -> Floats:
        return np.asarray(np.quantile(self.paths, share, axis=1))

    def to_dict(self) -> dict[str, Any]:
        """By axis, with prices rather than their logarithms where those were taken."""
        undo = np.exp if self.design.logged else np.asarray
        parts = {"median": self.median, "low": self.low, "high": self.high}
        axes = {
            axis: {name: undo(part[row]).tolist() for name, part in parts.items()}
            for row, axis in enumerate(self.design.axes)
        }
        return {"level": self.level, "t": self.t.tolist(), **axes}

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        content = self.to_dict()
        columns = {
            f"{a}_{name}": part for a in self.design.axes for name, part in content[a].items()
        }
        return pd.DataFrame({"t": self.t, **columns})

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from perrin.report.path_plots import plot_forecast

        return plot_forecast(self, ax=ax)

    def __repr__(self) -> str:
        from perrin.report.fit_table import forecast_text

        return forecast_text(self)


def simulate_like(
    fit: Fitted,
    params: Mapping[str, float],
    n: int | None,
    dt: Any,
    tracks: int | None,
    initial: Any,
    rng: Seed,
) -> Tracks:
    design, step = fit.design, _step(fit.design, dt)
    error = math.hypot(params.get("error", 0.0), design.own_error)
    params = {**params, "error": error, "exposure": min(params.get("exposure", 0.0), step)}
    # A simulation calls its axes x, y, z in turn, whichever the data had.
    axes = list(zip(design.axes, AXES, strict=False))
    renamed = {f"{name}_{a}": f"{name}_{b}" for name in fit.model.per_axis for a, b in axes}
    params = {renamed.get(name, name): value for name, value in params.items()}
    simulated = simulate(
        fit.model,
        params,
        n=max(2, round(design.n_points / design.n_tracks)) if n is None else n,
        dt=step,
        tracks=(design.n_tracks if n is None else 1) if tracks is None else tracks,
        dims=len(design.axes),
        initial=Near(fit.ending().mean) if initial is None and not fit.model.is_linear else initial,
        rng=rng,
    )
    units = {key: getattr(design, key) for key in ("axes", "length_unit", "time_unit", "logged")}
    return replace(simulated, **units)


def forecast(
    fit: Fitted, steps: int, dt: Any, track: int, level: float, draws: int, rng: Seed
) -> Forecast:
    check_counts(steps=steps, draws=draws)
    sigmas_for(level)
    generator, step, ending = np.random.default_rng(rng), _step(fit.design, dt), fit.ending(track)
    if np.isnan(ending.mean).any():
        raise InputError(f"Track number {track} never shows one of the axes; choose another track.")
    check_offsets(fit.model, fit.design.n_tracks, fit.provenance["options"])
    system = system_of(fit.model)
    naming = naming_of(system, fit.design.axes)
    drawn = parameter_draws(fit, draws, generator)
    values = np.array([drawn.get(name, np.zeros(draws)) for name in naming.names])
    values = values[naming.slots].swapaxes(1, 2)
    values[..., EXPOSURE] = min(fit.params.get("exposure", 0.0), step)

    states = np.array(
        [
            normal_draws(*belief, draws, generator)
            for belief in zip(ending.mean, ending.covariance, strict=True)
        ]
    )
    moving = len(fit.model.states)
    for column, name in enumerate(ending.per_track, start=moving):
        values[..., system.slots.index(name)] = states[..., column]
    times = ending.time + step * np.arange(1, steps + 1)
    starts = steps * np.arange(draws + 1)
    paths = draw_readings(
        fit.model,
        values,
        states[..., :moving],
        step,
        np.tile(times, draws),
        starts,
        (step, step),
        generator,
    ).reshape(-1, draws, steps)
    paths += np.hypot(values[0, :, ERROR, None], fit.design.own_error) * generator.standard_normal(
        paths.shape
    )
    survives = np.isfinite(paths).all(axis=(0, 2))
    if survives.mean() < level:
        raise InputError(
            f"{1 - survives.mean():.0%} of the forecast's paths overflow or leave the equation's "
            "domain; forecast fewer steps, or use an equation whose force confines the motion."
        )
    return Forecast(times, paths[:, survives], level, fit.design)


def _step(design: Design, dt: Any) -> float:
    if dt is None:
        return design.step
    if not 0 < (step := magnitude(dt, (0, 1, 0, 0), design.length_unit, design.time_unit)) < np.inf:
        raise InputError(f"dt is {dt}, but it must be positive and finite; correct it.")
    return step
