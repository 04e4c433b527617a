"""The options by which every command reads its files."""

from contextlib import suppress
from dataclasses import dataclass
from inspect import Parameter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perrin.cli.options import option, with_options
from perrin.cli.output import print_remarks
from perrin.data.paths import expand
from perrin.errors import InputError
from perrin.saving import check_output

if TYPE_CHECKING:
    from perrin.data.tracks import Tracks

# Each keyword of `perrin.read`: its flag, what its value is called, and its help.
_OPTIONS = {
    "position": ("--position", "COLUMNS", "Position columns, by name or number from 1: x,y or 2."),
    "time": ("--time", "COLUMN", "The column of times, frames or dates."),
    "track": ("--track", "COLUMN", "The column that tells tracks apart."),
    "dt": ("--dt", "STEP", "The time between frames: 0.01, '10 ms' or 1/252."),
    "scale": ("--scale", "SIZE", "The size of one unit of position: '0.11 um'."),
    "errors": ("--error-column", "COLUMNS", "Each reading's standard deviation, or 'none'."),
    "period": ("--period", "PERIOD", "Unwrap positions stored modulo this, such as 360."),
    "by": ("--by", "COLUMN", "A column that labels each track, such as its condition."),
    "clock": ("--clock", "times|rows", "Follow the time column, or take a step a row."),
    "dates": ("--dates", "ORDER", "day-first, month-first, or a pattern such as %d%m%Y."),
    "zone": ("--zone", "ZONE", "The time zone of local stamps, such as Europe/Berlin."),
    "decimal": ("--decimal", "MARK", "The decimal mark, where 1,234 could be either."),
    "missing": ("--missing", "VALUES", "Further marks of a missing value, such as -999."),
    "layout": ("--layout", "rows|columns", "Read a grid as a track a row, or a track a column."),
    "sheet": ("--sheet", "NAME", "The sheet of a workbook, or the array in HDF5 or .npz."),
    "encoding": ("--encoding", "NAME", "The text encoding, such as cp1252 or utf-16."),
    "min_likelihood": ("--min-likelihood", "P", "Leave out DeepLabCut's readings below this."),
}
_Paths = Annotated[
    list[str], typer.Argument(metavar="FILE", help="Files, patterns, or - for standard input.")
]
_Log = Annotated[bool, typer.Option("--log", help="Take the logarithm of the positions.")]


@dataclass(frozen=True)
class Files:
    """What the user asked to read: `perrin.read(path, **keywords)` reads any one of the paths."""

    patterns: list[str]
    keywords: dict[str, Any]
    executor: Any = None
    removes_drift: bool = False

    @property
    def paths(self) -> list[str]:
        return expand(self.patterns)

    def check_outputs(self, *outputs: Path | None) -> None:
        """Before any slow work, refuse what cannot be written or would replace another file."""
        inputs = ["/dev/stdin" if path == "-" else path for path in self.paths]
        targets = [check_output(path, inputs) for path in outputs if path]
        if twice := [path for path in targets if targets.count(path) > 1]:
            raise InputError(f"Two outputs are both {twice[0].name}; give each its own name.")

    def read(self, *, quiet: bool = False) -> "Tracks":
        """Read them all, and say in a line what was found."""
        from perrin.inference.cohorts.workers import read_on

        tracks = read_on(self.executor, self.paths, self.keywords)
        if self.removes_drift:
            from perrin.inference.cohorts.drift import remove_drift

            tracks = remove_drift(tracks)
        if not quiet:
            columns = tracks.source["columns"].items()
            chosen = "; ".join(f"{role} from {', '.join(names)}" for role, names in columns)
            print_remarks([" ".join([f"Read {tracks} ({chosen}).", *tracks.notes])])
        return tracks

    def readable(self) -> "Tracks":
        """The tracks of those files that can be read. If none can, the first says why."""
        from perrin.data.combine import combine
        from perrin.data.read import read
        from perrin.inference.cohorts.drift import remove_drift

        parts = {}
        for path in self.paths:
            with suppress(InputError):
                parts[path] = read(path, **self.keywords)
        tracks = combine([*parts.values()], [*parts]) if parts else self.read()
        return remove_drift(tracks) if self.removes_drift else tracks


def _files(patterns: list[str], **given: Any) -> Files:
    return Files(
        patterns, {key: value for key, value in given.items() if value not in (None, False)}
    )


def _parameter(name: str, annotation: Any, default: Any = None) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _parameters(*names: str) -> list[Parameter]:
    return [_parameter(name, Annotated[str | None, option(*_OPTIONS[name])]) for name in names]


_USUAL = [
    _parameter("patterns", _Paths, Parameter.empty),
    *_parameters(*(name for name in _OPTIONS if name != "by")),
    _parameter("log", _Log, False),
]
takes_files = with_options("files", _files, _USUAL)
takes_labelled_files = with_options("files", _files, [*_USUAL, *_parameters("by")])
takes_cell_options = with_options(
    "reading", dict, _parameters("decimal", "missing", "sheet", "encoding")
)
