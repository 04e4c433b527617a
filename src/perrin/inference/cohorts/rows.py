"""Separate fits of a batch of tracks, as the columns of a table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from perrin.arrays import Floats, Ints
from perrin.errors import ConvergenceError, InputError
from perrin.inference.cohorts.census import labelled, step_totals
from perrin.inference.cohorts.limits import intervals_of
from perrin.inference.fitting import fit
from perrin.inference.posing.options import Options, is_in_band
from perrin.inference.posing.pose import pose
from perrin.inference.posing.problem import Problem
from perrin.inference.posing.recording import Recording, Steps
from perrin.inference.posing.scales import lags_for
from perrin.inference.search.curvature import coordinate_covariance, standard_errors
from perrin.inference.search.strategy import search
from perrin.model.equation import Model
from perrin.model.roles import roles_of

_BATCH_POINTS, _BATCH_TRACKS = 1 << 17, 4096
_LONG = 4096
"""Readings from which a track is worth all that `fit` does for one."""
_PARTS = ("", "_stderr", "_low", "_high", "_determined")


@dataclass(frozen=True, eq=False)
class Batch(Recording):
    """Some tracks, which keep the units of the whole recording and the timing of their like."""

    timing: Steps = Steps(0.0, 0.0, 0.0)  # noqa: RUF009

    @property
    def steps(self) -> Steps:
        return self.timing

    @property
    def in_si(self) -> Batch:
        return self


class Run(NamedTuple):
    """The tracks of one batch, before they are loaded."""

    members: Ints
    steps: Steps


@dataclass(frozen=True)
class RowFitter:
    model: Model
    options: Options
    level: float

    def batches(self, recording: Recording) -> Iterator[Run]:
        """Runs of tracks that would each be searched on the same time scales if fitted alone."""
        lengths = np.diff(recording.tracks.starts)
        for chosen, steps in _by_frame_time(recording):
            yield from (Run(chosen[own], steps) for own in self._by_length(lengths[chosen]))

    def _by_length(self, track_lengths: Ints) -> Iterator[Ints]:
        lengths, owners = np.unique(track_lengths, return_inverse=True)
        scales = np.array(
            [(len(lags), lags[-1]) for lags in map(lags_for, lengths, lengths, strict=True)]
        )
        kinds = np.column_stack([scales, lengths >= _LONG])
        kinds = np.unique(kinds, axis=0, return_inverse=True)[1]
        for kind in range(kinds.max() + 1):
            members, longest = np.flatnonzero(kinds[owners] == kind), lengths[kinds == kind].max()
            size = 1 if self._goes_alone(longest) else min(_BATCH_TRACKS, _BATCH_POINTS // longest)
            yield from np.array_split(members, -(-len(members) // size))

    def __call__(self, batch: Batch) -> pl.DataFrame:
        tracks = batch.tracks
        template = self.template(batch)
        names = [name for name in template.naming.names if name != "start_speed"]
        cells = np.full((len(names), len(_PARTS), tracks.n_tracks), np.nan)
        log_likelihood, status = np.full(tracks.n_tracks, np.nan), _obstacles(batch, template)
        method = self._alone if self._goes_alone(np.diff(tracks.starts)[0]) else self._together
        pending = [usable] if (usable := np.flatnonzero(status == "ok")).size else []
        while pending:
            own = pending.pop()
            try:
                # One hopeless track gives NaN in its own row, and must not warn for all.
                with np.errstate(all="ignore"):
                    found = method(replace(batch, tracks=tracks.select(own)), template, names)
                cells[..., own], log_likelihood[own], status[own] = found
            except (InputError, ConvergenceError, np.linalg.LinAlgError) as error:
                status[own] = f"failed: {error}"
                pending += np.array_split(own, 2) if len(own) > 1 else []
        columns: dict[str, Any] = {"status": status, "n_points": np.diff(tracks.starts)}
        for name, block in zip(names, cells, strict=True):
            # An unknown exposure is a nuisance that the other intervals allow for.
            parts = _PARTS[: 1 if name == "exposure" else None]
            columns |= {
                name + part: column == 1 if part == "_determined" else column
                for part, column in zip(parts, block, strict=False)
            }
        return pl.DataFrame(labelled(tracks, columns | {"log_likelihood": log_likelihood}))

    def _goes_alone(self, length: int) -> bool:
        """Frequencies, kicks and bands need a search of their own for each track."""
        is_special = roles_of(self.model).frequencies or self.model.kicks
        return bool(length >= _LONG or is_special or is_in_band(self.options))

    def template(self, batch: Batch) -> Problem:
        """The problem of one reading: it has every fault of the options and none of the data's."""
        reading = batch.head(1).tracks
        options: Options = self.options | {"band": None, "exclude": None}
        with np.errstate(all="ignore"):
            return pose(replace(batch, tracks=reading), self.model, options, tracks_in_a_set=1)

    def _together(self, batch: Batch, template: Problem, names: list[str]) -> tuple[Any, ...]:
        problem = pose(batch, self.model, self.options, tracks_in_a_set=1)
        problem = problem.on(replace(problem.likelihood, pace=template.likelihood.pace))
        optima, sets = search(problem), np.arange(batch.tracks.n_tracks)
        values = problem.coordinates.values(optima.point[:, None], sets)[:, 0]
        covariance = coordinate_covariance(problem, optima.information)
        errors = standard_errors(problem, optima.point, covariance)
        limits = intervals_of(problem, optima, self.level)
        log_likelihood = optima.value - problem.prior_terms(optima.point, sets)[0]
        cells: Floats = np.empty((len(names), len(_PARTS), len(sets)))
        for own, i in zip(cells, map(problem.naming.index, names), strict=True):
            own[:4], own[1], own[4] = values[:, i], errors[:, i], True
            if i in limits:
                (low, high), is_open = limits[i].values.T, limits[i].is_open.any(axis=1)
                own[2:] = np.minimum(low, own[0]), np.maximum(high, own[0]), ~is_open
        status = np.where(optima.converged, "ok", "not converged").astype(object)
        has_failed = ~np.isfinite(log_likelihood)
        status[has_failed] = "failed: the equation cannot give these readings"
        cells[..., has_failed] = log_likelihood[has_failed] = np.nan
        return cells, log_likelihood, status

    def _alone(self, batch: Batch, template: Problem, names: list[str]) -> tuple[Any, ...]:
        result = fit(batch, self.model, **self.options)
        cells = np.zeros((len(names), len(_PARTS), 1))
        for own, name in zip(cells[..., 0], names, strict=True):
            if name in result.params:
                found = result.estimate(name, self.level)
                own[:] = found.value, found.stderr, found.low, found.high, found.determined
        return cells, result.log_likelihood, "ok" if result.converged else "not converged"


def _by_frame_time(recording: Recording) -> Iterator[tuple[Ints, Steps]]:
    """Tracks filmed at about one rate. A faster camera must not cap a slower one's exposure."""
    tracks, kinds = recording.tracks, np.zeros(recording.tracks.n_tracks)
    if tracks.stamps is not None:
        places = np.arange(1, np.clip(tracks.n_points // tracks.n_tracks, 2, 16))
        early = np.minimum(tracks.starts[:-1, None] + places, tracks.starts[1:, None])
        gaps = recording.gaps.take(early, mode="wrap")  # NaN from the track's end on.
        gaps = np.sort(np.where(gaps > 0, gaps, np.nan))
        medians = gaps[np.arange(len(gaps)), ((gaps > 0).sum(axis=1) - 1) // 2]
        kinds = np.rint(np.log(medians / recording.steps.median) / np.log(1.1))
        kinds[np.isnan(kinds)] = np.nan_to_num(np.fmax.reduce(kinds))
    for kind in (distinct := np.unique(kinds)):
        chosen = np.flatnonzero(kinds == kind)
        yield chosen, (Recording(tracks.select(chosen)) if len(distinct) > 1 else recording).steps


def _obstacles(batch: Batch, template: Problem) -> Any:
    """Each track's status, as far as it is known without a fit."""
    tracks, (steps, squares) = batch.tracks, step_totals(batch.tracks)
    status = np.full(tracks.n_tracks, "ok", dtype=object)
    if template.fixed.get("error") == 0:
        status[tracks.owners(batch.clashes())] = (
            "failed: two positions have one time, and error is 0"
        )
    status[squares == 0] = "constant"
    parameters = template.free.sum() - template.free[template.naming.index("exposure")]
    status[steps <= parameters] = "too short"
    return status
