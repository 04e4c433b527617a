"""`perrin.fit_each`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from perrin.arguments import sigmas_for
from perrin.data.combine import Units, in_same_units, units_of
from perrin.data.convert import as_tracks
from perrin.data.paths import expand
from perrin.data.read import read
from perrin.data.tracks import Tracks
from perrin.errors import InputError
from perrin.inference.cohorts import drift
from perrin.inference.cohorts.census import labelled
from perrin.inference.cohorts.rows import Batch, RowFitter, Run
from perrin.inference.cohorts.tables import Journal, check_table, write_table
from perrin.inference.cohorts.workers import or_threads
from perrin.inference.posing.options import Options, check_options, plain_option, pop_timing
from perrin.inference.posing.recording import Recording, prepare
from perrin.model.equation import Model
from perrin.model.named import as_model

if TYPE_CHECKING:
    import pandas as pd

_REMARKS = "<remarks>"


def fit_each(
    data: Any,
    model: str | Model,
    *,
    level: float = 0.95,
    output: str | os.PathLike[str] | None = None,
    reading: Mapping[str, Any] | None = None,
    remove_drift: bool = False,
    **options: Unpack[Options],
) -> "pd.DataFrame":
    """Fit every track on its own, and give a row a track.

    A parameter D has the columns D, D_stderr, D_low, D_high and D_determined. `status` is "ok" or
    says why not. The frame's `attrs` hold the units, and remarks on what was left out.

    executor: a `concurrent.futures` executor or a Dask client. Several files are read there too.
    output: a .csv or .parquet file. Results are kept as they come, and a second call resumes.
    reading: keywords of `perrin.read`, for files and data frames.
    remove_drift: first take out the motion that the tracks of a movie share.
    The other keywords are those of `perrin.fit`.
    """
    import pandas as pd

    check_options(options)
    sigmas_for(level)  # Within a fit, a bad level would only mark each row as failed.
    executor = options.pop("executor", None)
    given = {**(reading or {}), "set_aside": True, **pop_timing(options)}
    job, paths = _Job(RowFitter(as_model(model), options, level), remove_drift), _paths(data)
    if output is not None:
        check_table(output, paths)
    settings = version("perrin"), job.fitter.model.equation, plain_option(options), level
    journal = Journal(output, (settings, job.fitter.model.name, remove_drift))
    with or_threads(executor) as executor:
        if len(paths) > 1:
            files = _Files.like_first(job, paths, given)
            parts = journal.parts(files, paths, str, files.identify, executor)
            widest = max(parts, key=lambda part: part.width).clear()
            table, units = pl.concat([widest, *parts], how="diagonal_relaxed"), files.units[:2]
            table, remarks = table.drop(_REMARKS), table[_REMARKS].drop_nulls().to_list()
        else:
            recording = job.prepare(as_tracks(data, **given))
            table, tracks = job.table(recording, journal, executor), recording.tracks
            units, remarks = (tracks.length_unit, tracks.time_unit), _remarks(recording)
    table = table.with_columns(pl.col(pl.Boolean).fill_null(False))
    frame = pd.DataFrame({column.name: column.to_numpy() for column in table})
    frame.attrs = {"length_unit": units[0], "time_unit": units[1], "remarks": remarks}
    if output is not None:
        write_table(frame, output)
        journal.discard()
    return frame


@dataclass(frozen=True)
class _Job:
    fitter: RowFitter
    removes_drift: bool

    def prepare(self, tracks: Tracks) -> Recording:
        tracks = drift.remove_drift(tracks) if self.removes_drift else tracks
        recording = prepare(tracks, self.fitter.options, separately=True)
        return recording.in_si if self.fitter.model.uses_boltzmann else recording

    def table(self, recording: Recording, journal: Journal, executor: Any) -> pl.DataFrame:
        tracks, runs = recording.tracks, list(self.fitter.batches(recording))

        def load(run: Run) -> Batch:
            return Batch(replace(tracks.select(run.members), notes=(), source={}), (), run.steps)

        def identify(run: Run) -> Any:
            own = tracks.select(run.members)
            numbers = [
                np.asarray(a, float).tobytes() for a in (own.positions, own.errors, own.times)
            ]
            text = [a.tolist() for a in (own.starts, own.names, *own.labels.values())]
            units = own.axes, own.length_unit, own.time_unit, run.steps
            return numbers, repr((text, list(own.labels), units))

        table = pl.concat(journal.parts(self.fitter, runs, load, identify, executor))
        order = np.argsort(np.concatenate([run.members for run in runs]))
        return _with_set_aside(table[order], tracks)


@dataclass(frozen=True)
class _Files:
    """The rows of one file, or one row that says why there are none."""

    job: _Job
    keywords: Mapping[str, Any]
    units: Units

    @classmethod
    def like_first(cls, job: _Job, paths: list[str], keywords: Mapping[str, Any]) -> _Files:
        """In the units of the first file that can be read, on which the options are tried."""
        refusals = []
        for path in paths:
            try:
                recording = job.prepare(read(path, **keywords))
                batch = Batch(recording.tracks, (), recording.steps)
            except InputError as error:
                refusals.append(error)
                continue
            job.fitter.template(batch)
            return cls(job, keywords, units_of(batch.tracks))
        raise refusals[0]

    def identify(self, path: str) -> str:
        state = Path(path).stat()
        return repr((path, state.st_size, state.st_mtime_ns, self.keywords, self.units))

    def __call__(self, path: str) -> pl.DataFrame:
        try:
            recording = self.job.prepare(in_same_units(read(path, **self.keywords), self.units))
            table = self.job.table(recording, Journal(None, None), None)
            remark = " ".join(_remarks(recording))
        except InputError as error:
            remark = str(error).removeprefix(f"{path}: ")
            table = pl.DataFrame({"track": [""], "status": f"failed: {remark}", "n_points": 0})
        names = pl.concat_str(pl.lit(f"{path}:"), "track").alias("track")
        first = pl.when(pl.int_range(pl.len()) == 0, bool(remark)).then(pl.lit(f"{path}: {remark}"))
        others = pl.exclude("track", "file")
        file = pl.col("file") if "file" in table.columns else pl.lit(path).alias("file")
        return table.select(names, file, others, first.alias(_REMARKS))


def _paths(data: Any) -> list[str]:
    each = data if isinstance(data, list | tuple) else [data]
    return expand(each) if each and all(isinstance(p, str | os.PathLike) for p in each) else []


def _remarks(recording: Recording) -> list[str]:
    return [*recording.tracks.notes, *recording.warnings]


def _with_set_aside(table: pl.DataFrame, tracks: Tracks) -> pl.DataFrame:
    if (faulty := tracks.source.get("set_aside")) is None:
        return table
    own = {"status": "failed: " + faulty.reasons, "n_points": 0 * faulty.places}
    rows = labelled(faulty, own | dict.fromkeys(table.columns[len(faulty.labels) + 3 :]))
    fitted = np.delete(np.arange(len(table) + len(faulty.places)), faulty.places)
    table = pl.concat([table, pl.DataFrame(rows)], how="vertical_relaxed")
    return table[np.argsort(np.append(fitted, faulty.places))]
