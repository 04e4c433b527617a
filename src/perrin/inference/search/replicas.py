"""Tracks drawn from an equation at given times, and copies of an experiment drawn from its fit."""

from dataclasses import replace

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.data.tracks import Tracks
from perrin.engine.likelihood import Likelihood
from perrin.engine.schedule import Pace
from perrin.engine.simulator import draw_tracks
from perrin.engine.steps import empty_tables
from perrin.engine.system import ERROR, START_SPEED, system_of
from perrin.inference.posing.problem import Problem
from perrin.model.equation import Model
from perrin.threads import in_threads

_RESOLUTION = 0.2
_DRAWS_FOR_A_THREAD, _MOST_PARTS = 100_000, 16


def draw_readings(
    model: Model,
    values: Floats,
    initial: Floats,
    lead: float,
    times: Floats,
    starts: Ints,
    steps: tuple[float, float],
    rng: np.random.Generator,
) -> Floats:
    """(dims, points) without measurement error.

    `values` and `initial` are (series, tracks, ...); `steps` is the grid's spacing, or 0, and the
    typical step.
    """
    system = system_of(model)
    pace = Pace(float(steps[0]), float(steps[1]), _RESOLUTION, fewest_draws(model))
    positions = np.empty((len(values), system.axes, len(times)))
    times, starts = np.array(times, dtype=float), np.array(starts)
    parts = int(np.clip(len(times) * pace.substeps // _DRAWS_FOR_A_THREAD, 1, _MOST_PARTS))
    edges = np.unique(np.linspace(0, len(starts) - 1, parts + 1).astype(int))

    def draw(series: int, first: int, last: int, generator: np.random.Generator) -> None:
        own = np.array(values[series, first:last, : system.n_values], order="C")
        state, runs = np.array(initial[series, first:last], order="C"), starts[first : last + 1]
        table = empty_tables(system, 1)[0]
        draw_tracks(
            system, pace, own, state, float(lead), times, runs, generator, table, positions[series]
        )

    for series in range(len(values)):
        generators = rng.spawn(len(edges) - 1) if len(edges) > 2 else [rng]
        shares = [(series, *each) for each in zip(edges[:-1], edges[1:], generators, strict=True)]
        in_threads(lambda share: draw(*share), shares)
    return positions.reshape(-1, len(times))


def replicate(
    problem: Problem, point: Floats, copies: int, rng: np.random.Generator, *, kept: slice
) -> Tracks:
    """The `kept` readings measured `copies` times over, each track from its own first position."""
    tracks, system = problem.tracks, problem.system
    readings = range(tracks.n_points)[kept]
    # Among the kept readings. A track with none of them drops out.
    edges = np.ceil((tracks.starts - readings.start) / readings.step).astype(np.int64)
    firsts = np.unique(edges.clip(0, len(readings)))[:-1]
    starts = np.append(
        (firsts + len(readings) * np.arange(copies)[:, None]).ravel(), len(readings) * copies
    )
    seen = np.tile(tracks.positions[:, kept], copies)
    times = np.tile(tracks.times[kept], copies)

    values = problem.slots(point)[:, None].repeat(len(starts) - 1, axis=1)
    origins = seen[:, starts[:-1]]
    if np.isnan(origins).any():
        origins = np.where(np.isnan(origins), np.nanmean(seen, axis=1, keepdims=True), origins)
    initial = values[..., [START_SPEED]] * rng.standard_normal(
        (*values.shape[:2], len(system.model.states))
    )
    initial[..., : system.axes] = origins.reshape(len(values), system.axes, -1).swapaxes(1, 2)
    for name in system.per_track:
        slot, anchor = system.slots.index(name), system.anchor(name)
        mean = initial[..., anchor[0]] * anchor[1] if anchor else values[..., slot]
        values[..., slot] = rng.normal(mean, values[..., system.slots.index(f"{name}_spread")])

    frame = (tracks.step or 0.0) * (1 if tracks.stamps is not None else kept.step or 1)
    steps = frame, problem.recording.steps.median * (kept.step or 1)
    positions = draw_readings(system.model, values, initial, 0.0, times, starts, steps, rng)
    errors = None if tracks.errors is None else np.tile(tracks.errors[:, kept], copies)
    noise = np.hypot(values[0, 0, ERROR], 0.0 if errors is None else errors)
    positions += noise * rng.standard_normal(positions.shape) + 0 * seen
    names = np.arange(len(starts) - 1)
    return Tracks(positions, starts, times, frame or None, names, tracks.axes, errors)


def seed_of(tracks: Tracks) -> int:
    """From which way each track's first steps go, which no change of units or of order moves.

    With one seed for all data, the simulation's scatter would be the same bias in every fit.
    """
    readings = np.minimum(tracks.starts[:-1, None] + np.arange(17), tracks.starts[1:, None] - 1)
    return int(((np.diff(tracks.positions[0, readings]) > 0) @ 2 ** np.arange(16)).sum())


def on_replicas(problem: Problem, replicas: Tracks, copies: int = 1) -> Problem:
    """The same problem on simulated tracks, with a set for each of `copies` equal parts."""
    pace = problem.likelihood.pace._replace(frame=replicas.step or 0.0)
    likelihood = Likelihood.of(problem.system, replicas, pace)
    if copies > 1:
        likelihood = likelihood.separately(replicas.n_tracks // copies)
    coordinates = problem.coordinates.repeated(copies)
    return replace(problem, likelihood=likelihood, coordinates=coordinates)


def fewest_draws(model: Model) -> float:
    """To a typical step. One Gaussian misses the skew that a curved force or noise gives."""
    has_steady_noise = all(noise.free_symbols.isdisjoint(model.states) for noise in model.noise)
    if any(kick.is_stable for kick in model.kicks) or not has_steady_noise:
        return 16.0
    if not model.is_linear:
        return 4.0
    return 1.0 if model.is_driven or model.kicks else 0.0
