"""The options by which every command reads its files.

A command decorated with `reads_tracks` takes a first parameter `tracks: Tracks` in their place; one
decorated with `takes_files` takes `files: Files`, and reads them when and where it likes.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perrin.cli.output import print_remarks

if TYPE_CHECKING:
    from perrin.data.tracks import Tracks

Command = Callable[..., None]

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
    list[str], typer.Argument(metavar="FILE...", help="Files, patterns, or - for standard input.")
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
        from perrin.data.paths import expand

        return expand(self.patterns)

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


def takes_files(command: Command) -> Command:
    """Replace the command's first parameter by the files and the options for reading them."""

    @wraps(command)
    def with_files(files: list[str], **given: Any) -> None:
        keywords = {name: given.pop(f"read_{name}") for name in (*_OPTIONS, "log")}
        chosen = {name: value for name, value in keywords.items() if value not in (None, False)}
        command(Files(files, chosen), **given)

    def parameter(name: str, annotation: Any, **default: Any) -> inspect.Parameter:
        return inspect.Parameter(name, keyword, annotation=annotation, **default)

    keyword = inspect.Parameter.KEYWORD_ONLY
    _, *own = inspect.signature(command).parameters.values()
    parameters = [parameter("files", _Paths), *(each.replace(kind=keyword) for each in own)]
    for name, (flag, metavar, text) in _OPTIONS.items():
        option = Annotated[str | None, typer.Option(flag, metavar=metavar, help=text)]
        parameters.append(parameter(f"read_{name}", option, default=None))
    parameters.append(parameter("read_log", _Log, default=False))
    with_files.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_files.__annotations__ = {each.name: each.annotation for each in parameters}
    del with_files.__wrapped__
    return with_files


def reads_tracks(command: Command) -> Command:
    """As `takes_files`, for a command whose first parameter is the tracks themselves."""

    @wraps(command)
    def with_tracks(files: Files, **given: Any) -> None:
        command(files.read(), **given)

    return takes_files(with_tracks)
