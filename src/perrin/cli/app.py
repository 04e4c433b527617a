"""The list of commands, and how each of them ends."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

import perrin
from perrin.cli.fit import compare, demo, fit, learn
from perrin.cli.inspect import inspect
from perrin.cli.mixture import mixture
from perrin.cli.populations import populations
from perrin.cli.simulate import plan, simulate
from perrin.cli.stats import stats
from perrin.errors import ConvergenceError, InputError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"perrin {perrin.__version__}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find the Langevin equation behind a measured time series.

    \b
    perrin demo
    perrin fit tracks.csv
    perrin fit bead.txt --dt "1 ms" --model trap --report bead.html
    perrin learn cells.csv --order 2
    """
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115, PTH123  # It may be closed.
    # Windows redirects output in a code page that lacks the superscripts of units.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


@contextmanager
def _exit_status() -> Iterator[None]:
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except (InputError, ConvergenceError) as error:
        print(f"perrin: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, ConvergenceError) else 2)
    except OSError as error:
        # Python flushes once more as it exits. Typer's status, 1, would mean that a fit failed.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(141)
        print(f"perrin: {error}; check the disk's free space and permissions.", file=sys.stderr)
        sys.exit(2)


for command in (demo, fit, compare, learn, populations, simulate, plan, inspect, stats, mixture):
    app.command()(_exit_status()(command))
