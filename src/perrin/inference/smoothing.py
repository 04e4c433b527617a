"""The path behind the readings: positions, hidden velocities and forces, with bands."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from perrin.arguments import sigmas_for
from perrin.arrays import Floats, Ints
from perrin.data.tracks import Tracks
from perrin.engine.likelihood import Likelihood
from perrin.engine.smoother import smooth
from perrin.engine.system import EXPOSURE, System, system_of
from perrin.inference.fitted import Ending
from perrin.inference.posing.problem import Problem
from perrin.inference.posing.recording import Recording
from perrin.model.symbols import TIME, derivative, evaluate

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Band(NamedTuple):
    """Arrays of (dims, points), as in `Tracks.positions`."""

    mean: Floats
    sd: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Path:
    """The state at each reading, given all of them and the fitted parameters."""

    tracks: Tracks
    position: Band
    """Averaged over the exposure, as a reading is."""
    velocity: Band | None
    force: Band
    jump_probability: Floats | None
    """(dims, points): of a jump in the step that ends at each reading."""
    per_track: Mapping[str, Band]
    """Each track's own constants, such as its centre: (dims, tracks)."""
    velocity_axes: tuple[str, ...] = ()
    """The axis of each row of `velocity`: coupled equations may differ in order."""

    def to_frame(self) -> "pd.DataFrame":
        frame = self.tracks.to_frame()
        bands = {"{}_smooth": self.position, "v{}": self.velocity, "force_{}": self.force}
        for row, axis in enumerate(self.tracks.axes):
            for pattern, band in bands.items():
                axes = self.velocity_axes if band is self.velocity else self.tracks.axes
                if band is not None and axis in axes:
                    name, own = pattern.format(axis), axes.index(axis)
                    frame[name], frame[f"{name}_sd"] = band.mean[own], band.sd[own]
            if self.jump_probability is not None:
                frame[f"jump_probability_{axis}"] = self.jump_probability[row]
        return frame

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from perrin.report.path_plots import plot_path

        return plot_path(self, ax=ax)

    def __repr__(self) -> str:
        return f"<Path behind {self.tracks}; see .plot() and .to_frame()>"


def final_state(problem: Problem, point: Floats, track: int) -> Ending:
    tracks, system = problem.tracks, _in_time(problem.system, remembers=False)
    likelihood = Likelihood.of(system, tracks, problem.likelihood.pace)
    first, end = tracks.starts[track : track + 2]
    time = (
        problem.likelihood.pace.frame * (end - 1 - first)
        if tracks.stamps is None
        else tracks.stamps[end - 1]
    )
    mean, covariance = likelihood.final_belief(problem.slots(point), track)
    by_series = tracks.positions[:, first:end].reshape(len(mean), system.axes, -1)
    mean[np.isnan(by_series.sum(axis=1)).all(axis=1)] = np.nan
    return Ending(float(time), mean, covariance, system.per_track)


def _in_time(system: System, remembers: bool) -> System:
    scheme = None if system.is_spectral else system.scheme
    return system_of(system.model, scheme, system.per_track, remembers)


def smoothed_path(problem: Problem, point: Floats, tracks: Tracks, level: float) -> Path:
    model = problem.system.model
    system = _in_time(problem.system, remembers=True)
    values, gaps = problem.slots(point), Recording(tracks).gaps
    likelihood = Likelihood.of(system, tracks, problem.likelihood.pace)
    mean, covariance, jumps = smooth(likelihood.uncut(), values, gaps)
    # Before a series' first reading nothing is known, and the filter reports nothing.
    is_present = ~np.isnan(tracks.positions).reshape(len(values), system.axes, -1).any(axis=1)
    count = np.cumsum(is_present, axis=1)
    before: Ints = np.repeat(
        (count - is_present)[:, tracks.starts[:-1]], np.diff(tracks.starts), axis=1
    )
    mean[count == before] = np.nan
    sigmas = sigmas_for(level)

    def band(means: Floats, variances: Floats) -> Band:
        """From (series, points, axes)."""
        means, sd = (
            a.swapaxes(1, 2).reshape(-1, a.shape[1]) for a in (means, np.sqrt(variances.clip(0)))
        )
        return Band(means, sd, means - sigmas * sd, means + sigmas * sd)

    # The filter stands at the shutter's close, and a reading's time is at its middle.
    n, axes = system.n_states, system.axes
    with np.errstate(all="ignore"):
        back = np.nan_to_num(values[0, EXPOSURE] / 2 / gaps, posinf=0.0)[:, None]
    source = np.array([*range(n, n + axes), *range(axes, n)])
    earlier = np.array([*source[:axes], *range(system.size - n + axes, system.size)])
    state = mean[..., source] * (1 - back) + mean[..., earlier] * back
    parts = [(source, 1 - back), (earlier, back)]
    spread: Any = sum(
        covariance[..., rows[:, None], columns] * (left * right)[..., None]
        for rows, left in parts
        for columns, right in parts
    )

    known = system.by_symbol(values[:, None]) | {TIME: tracks.times}
    known |= dict(zip(system.states, np.moveaxis(state, 2, 0), strict=True))
    drifts = [model.drift[index] for index in model.forced]
    zero = np.zeros(state.shape[:2])
    with np.errstate(all="ignore"):
        force = np.stack([evaluate(drift, known) + zero for drift in drifts], axis=-1)
        slopes = np.array(
            [[evaluate(derivative(f, s), known) + zero for s in system.states] for f in drifts]
        )
        for row, i in enumerate(model.forced):
            if i >= axes:
                noise = evaluate(model.noise[i] ** 2, known)
                spread[..., i, i] += noise * _bridge(-slopes[row, i], gaps, back[:, 0])
    variances = np.diagonal(spread, axis1=2, axis2=3)
    moving, last = len(model.states), tracks.starts[1:] - 1
    return Path(
        tracks,
        band(state[..., :axes], variances[..., :axes]),
        band(state[..., axes:moving], variances[..., axes:moving]) if model.order == 2 else None,
        band(force, np.einsum("aisk,skij,ajsk->ska", slopes, spread, slopes)),
        jumps.repeat(axes, axis=0) if model.kicks else None,
        {
            name: band(state[:, last, i, None], variances[:, last, i, None])
            for i, name in enumerate(system.per_track, start=moving)
        },
        tuple(s.name[-1] for s in model.states[axes:]) if axes > 1 else tracks.axes * (moving > 1),
    )


def _bridge(damping: Floats, gaps: Floats, share: Floats) -> Floats:
    """How far a velocity of unit noise strays between its known values at the ends of a gap."""

    def gathered(time: Floats) -> Floats:
        exponent = 2 * abs(damping) * time
        return time * np.where(exponent > 0, -np.expm1(-exponent) / exponent, 1)

    return np.nan_to_num(gathered(gaps * share) * gathered(gaps * (1 - share)) / gathered(gaps))
