"""`perrin simulate` and `perrin plan`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perrin.cli.modelling import option, pairs
from perrin.cli.output import AsJson, print_json
from perrin.errors import InputError
from perrin.saving import saving

if TYPE_CHECKING:
    from perrin.data.tracks import Tracks

_Name = Annotated[str | None, typer.Argument(metavar="MODEL", help="A name or an equation.")]
_Model = Annotated[str | None, option("--model", "MODEL", "The same, as an option.")]
_Params = Annotated[
    list[str] | None,
    typer.Option("--param", "--fix", "-p", metavar="NAME=VALUE", help="A parameter."),
]
_Count = Annotated[int, typer.Option("--n", "-n", metavar="N", help="Readings in a track.")]
_Step = Annotated[str | None, option("--dt", "STEP", "The time between readings; 1 if left out.")]
_Tracks = Annotated[int, option("--tracks", "N", "How many tracks.")]
_Dims = Annotated[int, option("--dims", "1|2|3", "How many axes.")]
_Exposure = Annotated[str, option("--exposure", "TIME", "How long the shutter is open.")]


def simulate(
    name: _Name = None,
    model: _Model = None,
    params: _Params = None,
    n: _Count = 1000,
    dt: _Step = None,
    tracks: _Tracks = 1,
    dims: _Dims = 1,
    exposure: _Exposure = "0",
    saved: Annotated[Path | None, option("--from", "FIT.json", "Use a saved fit instead.")] = None,
    seed: Annotated[int | None, option("--seed", "N", "For the same tracks each time.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT.csv", help="Write here.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Draw tracks from an equation, as CSV.

    \b
    perrin simulate trap -p rate=50 -p D=0.2 -p error=0.01 -n 5000 --dt 0.005 -o bead.csv
    perrin simulate --from fit.json -n 10000
    """
    from perrin.inference.simulation import simulate

    if seed is not None and seed < 0:
        raise InputError(f"--seed is {seed}; give 0 or more.")
    if saved and (name or model or params):
        raise InputError("A saved fit holds its model and parameters; give --from alone.")
    if saved:
        from perrin.inference.loading import load

        drawn = load(saved).simulate(n=n, dt=dt, tracks=tracks, rng=seed)
    else:
        design: dict[str, Any] = {
            "n": n,
            "dt": dt or 1,
            "tracks": tracks,
            "dims": dims,
            "exposure": exposure,
        }
        drawn = simulate(_one_of(name, model), pairs(params, "--param"), **design, rng=seed)
    if output:
        with saving(output, [saved] if saved else []) as draft:
            _table(drawn).write_csv(draft)
    if as_json:
        columns = {"track": _table(drawn).to_series().to_numpy(), "t": drawn.times}
        print_json(columns | dict(zip(drawn.axes, drawn.positions, strict=True)))
    elif not output:
        for number, rows in enumerate(_table(drawn).iter_slices(100_000)):
            sys.stdout.write(rows.write_csv(include_header=not number))


def plan(
    name: _Name = None,
    model: _Model = None,
    params: _Params = None,
    n: _Count = 1000,
    dt: _Step = None,
    tracks: _Tracks = 1,
    dims: _Dims = 1,
    exposure: _Exposure = "0",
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

    design: dict[str, Any] = {
        "n": n,
        "dt": dt or 1,
        "tracks": tracks,
        "dims": dims,
        "exposure": exposure,
    }
    result = plan(_one_of(name, model), pairs(params, "--param"), **design, fixed=known or ())
    print_json(result.to_dict()) if as_json else print(result)


def _one_of(name: str | None, model: str | None) -> str:
    if (name is None) == (model is None):
        raise InputError("Give one model, as in `perrin simulate trap -p rate=1 -p D=1`.")
    return str(name or model)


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
