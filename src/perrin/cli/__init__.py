"""The command line: options in, one library call, text or JSON out.

Command modules import the library inside their functions, so that `--help` answers at once.
"""

import sys

import typer

from perrin.cli.inspect import inspect
from perrin.cli.mixture import mixture
from perrin.cli.stats import stats
from perrin.errors import ConvergenceError, InputError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def overview() -> None:
    """Find the Langevin equation behind a measured time series."""


app.command()(inspect)
app.command()(stats)
app.command()(mixture)


def main() -> None:
    try:
        app()
    except (InputError, ConvergenceError) as error:
        print(f"perrin: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, ConvergenceError) else 2)
