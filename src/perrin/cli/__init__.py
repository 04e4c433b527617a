"""The command line: options in, one library call, text or JSON out.

Command modules import the library inside their functions, so that `--help` answers at once.
"""

import sys

import typer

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
)


@app.callback()
def overview() -> None:
    """Find the Langevin equation behind a measured time series.

    \b
    perrin demo
    perrin fit tracks.csv
    perrin fit bead.txt --dt "1 ms" --model trap --report bead.html
    perrin learn cells.csv --order 2
    """


for command in (demo, fit, compare, learn, populations, simulate, plan, inspect, stats, mixture):
    app.command()(command)


def main() -> None:
    try:
        app()
    except (InputError, ConvergenceError) as error:
        print(f"perrin: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, ConvergenceError) else 2)
