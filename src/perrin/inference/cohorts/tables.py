"""Tables on disk: CSV or Parquet, and the finished parts of one that is still being made."""

import hashlib
import pickle
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from perrin.errors import InputError
from perrin.inference.cohorts.workers import results, with_progress
from perrin.saving import check_output, saving

if TYPE_CHECKING:
    import pandas as pd

type Frame = pd.DataFrame | pl.DataFrame

# What a spreadsheet would run as a formula.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_KINDS = (".csv", ".parquet")


def check_table(path: str | PathLike[str], inputs: Iterable[str] = ()) -> None:
    if Path(path).suffix.lower() not in _KINDS:
        raise InputError(f"Cannot write a table to {path}: end the name in .csv or .parquet.")
    check_output(path, inputs)


def write_table(frame: Frame, path: str | PathLike[str]) -> None:
    with saving(path) as draft:
        if draft.suffix.lower() == ".parquet":
            _polars(frame).write_parquet(draft)
        else:
            as_csv(frame, draft)


def as_csv(frame: Frame, file: Any = None) -> str | None:
    """Text is quoted, and an apostrophe goes before any that starts like a formula."""
    table = _polars(frame).with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1"))
    table.columns = pl.Series(table.columns).str.replace(_FORMULA, "'$1").to_list()
    return table.write_csv(file, quote_style="non_numeric")  # type: ignore[no-any-return]


def _polars(frame: Frame) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        return frame
    columns = [
        pl.Series(name, column.to_numpy(), nan_to_null=True)
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufM"
        else pl.Series(name, column.to_numpy(object, na_value=None).tolist(), strict=False)
        for name, column in frame.items()
    ]
    return pl.DataFrame(columns)


class Journal:
    """Keeps each finished part beside the output, under the digest of all that went into it.

    A part is written whole or not at all, so a run that was killed goes on where it stopped, and
    one with other data or options finds nothing to reuse.
    """

    def __init__(self, output: str | PathLike[str] | None, settings: Any) -> None:
        self.folder = None if output is None else Path(f"{output}.parts")
        self.settings = repr(settings).encode()

    def parts(
        self,
        work: Callable[[Any], pl.DataFrame],
        tasks: Sequence[Any],
        load: Callable[[Any], Any],
        identify: Callable[[Any], Any],
        executor: Any,
    ) -> list[pl.DataFrame]:
        """`work(load(task))` for each task. `identify(task)` is what its result depends on."""
        if self.folder is None:
            fresh = results(work, map(load, tasks), executor)
            return list(with_progress("Fitting", fresh, len(tasks)))
        self.folder.mkdir(exist_ok=True)
        paths = [self.folder / f"{self._digest(identify(task))}.parquet" for task in tasks]
        missing = {path: task for path, task in zip(paths, tasks, strict=True) if not path.exists()}
        made: Iterator[pl.DataFrame] = results(work, map(load, missing.values()), executor)
        for path, part in zip(missing, with_progress("Fitting", made, len(missing)), strict=True):
            with saving(path) as draft:
                part.write_parquet(draft)
        return [pl.read_parquet(path, glob=False) for path in paths]

    def discard(self) -> None:
        if self.folder is not None:
            for part in self.folder.glob("?" * 64 + ".parquet"):
                part.unlink()
            for draft in self.folder.glob(".perrin-*"):
                shutil.rmtree(draft)
            if not any(self.folder.iterdir()):
                self.folder.rmdir()

    def _digest(self, identity: Any) -> str:
        return hashlib.sha256(self.settings + pickle.dumps(identity)).hexdigest()
