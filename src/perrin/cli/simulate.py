"""`perrin simulate` and `perrin plan`."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perrin.cli.options import AsJson, option, pairs, with_options
from perrin.cli.output import print_json, print_written
from perrin.errors import InputError

if TYPE_CHECKING:
    from perrin.data.tracks import Tracks


@dataclass(frozen=True)
class Experiment:
    name: Annotated[str | None, typer.Argument(metavar="MODEL", help="A name or an equation.")] = (
        None
    )
    model: Annotated[str | None, option("--model", "MODEL", "The same, as an option.")] = None
    params: Annotated[
        list[str] | None, option("--param --fix -p", "NAME=VALUE", "A parameter.")
    ] = None
    n: Annotated[int, option("--n -n", "N", "Readings in a track.")] = 1000
    dt: Annotated[
        str | None, option("--dt", "STEP", "The time between readings; 1 if left out.")
    ] = None
    tracks: Annotated[int, option("--tracks", "N", "How many tracks.")] = 1
    dims: Annotated[int, option("--dims", "1|2|3", "How many axes.")] = 1
    exposure: Annotated[str, option("--exposure", "TIME", "How long the shutter is open.")] = "0"

    def keywords(self) -> dict[str, Any]:
        """As `perrin.simulate` and `perrin.plan` take them."""
        if (self.name is None) == (self.model is None):
            raise InputError("Give one model, as in `perrin simulate trap -p rate=1 -p D=1`.")
        return {
            "model": self.name or self.model,
            "params": pairs(self.params, "--param"),
            "n": self.n,
            "dt": self.dt or 1,
            "tracks": self.tracks,
            "dims": self.dims,
            "exposure": self.exposure,
        }


takes_experiment = with_options("experiment", Experiment)


@takes_experiment
def simulate(
    experiment: Experiment,
    saved: Annotated[Path | None, option("--from", "FIT.json", "Simulate a saved fit.")] = None,
    seed: Annotated[
        int | None, option("--seed", "N", "For the same tracks each time.", min=0)
    ] = None,
    output: Annotated[
        Path | None, option("--output -o", "TABLE", "Write CSV, or .parquet.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Draw tracks from an equation, as CSV.

    \b
    perrin simulate trap -p rate=50 -p D=0.2 -p error=0.01 -n 5000 --dt 0.005 -o bead.csv
    perrin simulate --from fit.json -n 10000
    """
    import numpy as np

    from perrin.inference.cohorts.tables import check_table, write_table
    from perrin.inference.simulation import simulate

    if output:
        check_table(output, [str(saved)] if saved else [])
    if saved:
        from perrin.inference.loading import load

        size: dict[str, Any] = {"n": experiment.n, "dt": experiment.dt, "tracks": experiment.tracks}
        if experiment != Experiment(**size):
            raise InputError(
                "A saved fit holds its model, parameters, axes and exposure; leave those out."
            )
        drawn = load(saved).simulate(**size, rng=seed)
    else:
        drawn = simulate(**experiment.keywords(), rng=seed)
    if drawn.logged:
        # As the fitted file held them, so that the same options read this one.
        drawn = replace(drawn, positions=np.exp(drawn.positions))
    table = _table(drawn)
    if output:
        write_table(table, output)
        print_written(output)
    if as_json:
        columns = {"track": table["track"].to_numpy(), "t": drawn.times}
        print_json(columns | dict(zip(drawn.axes, drawn.positions, strict=True)))
    elif not output:
        for number, rows in enumerate(table.iter_slices(100_000)):
            sys.stdout.write(rows.write_csv(include_header=not number))


@takes_experiment
def plan(
    experiment: Experiment,
    known: Annotated[
        list[str] | None, option("--known", "NAME", "A parameter that you will fix.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say how precise an experiment will be, before it is done.

    \b
    perrin plan trap -p rate=50 -p D=0.2 -p error=0.01 -n 5000 --dt 0.005
    """
    from perrin.inference.planning import plan

    result = plan(**experiment.keywords(), fixed=known or ())
    print_json(result.to_dict()) if as_json else print(result)


def _table(tracks: "Tracks") -> Any:
    import numpy as np
    import polars as pl

    from perrin.report.axes import with_unit

    columns = {
        "track": np.repeat(tracks.names, np.diff(tracks.starts)),
        with_unit("t", tracks.time_unit): tracks.times,
    }
    axes = [with_unit(axis, tracks.length_unit) for axis in tracks.axes]
    return pl.DataFrame(columns | dict(zip(axes, tracks.positions, strict=True)))
