"""`perrin stats`: a look at a series before any model is fitted to it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perrin.cli.options import AsJson, Plot
from perrin.cli.output import print_json, print_remarks, print_written
from perrin.cli.reading import Files, takes_labelled_files
from perrin.errors import InputError

if TYPE_CHECKING:
    from perrin.data.tracks import Tracks

_FEW_INDEPENDENT = 20


@takes_labelled_files
def stats(
    files: Files,
    split: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Compare before and after: 2021-07-14.")
    ] = None,
    max_lag: Annotated[
        str | None, typer.Option(metavar="TIME", help="The longest lag, such as 30 or '30 days'.")
    ] = None,
    msd: Annotated[bool, typer.Option("--msd", help="Add the mean squared displacement.")] = False,
    velocity: Annotated[
        bool, typer.Option("--velocity", help="Add the velocity autocorrelation.")
    ] = False,
    spectrum: Annotated[bool, typer.Option("--spectrum", help="Add the power spectrum.")] = False,
    kramers_moyal: Annotated[
        bool, typer.Option("--kramers-moyal", help="Add drift, diffusion and higher coefficients.")
    ] = False,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Show the mean, spread and autocorrelation of a series.

    \b
    perrin stats bead.csv --msd --spectrum --plot bead.png
    perrin stats river.csv --split 2021-07-14 --max-lag "30 days"
    perrin stats cells.csv --by treatment
    """
    from perrin import stats
    from perrin.data.units import in_units, magnitude
    from perrin.stats.layout import lay_out

    files.check_outputs(plot)
    tracks = files.read()
    if tracks.epoch is not None and tracks.time_unit == "s" and tracks.times.max() > 3 * 86400:
        tracks = in_units(tracks, tracks.length_unit, "day")
    steps = None
    if max_lag is not None:
        longest = magnitude(max_lag, (0, 1, 0, 0), None, tracks.time_unit) / lay_out(tracks).step
        if not longest >= 0.5:
            raise InputError(f"--max-lag {max_lag} is shorter than a step; give a longer time.")
        steps = round(min(longest, 2**62))
    by, *others = tracks.source["columns"].get("by", [files.keywords.get("by")])
    if others:
        raise InputError(f"Groups are told apart by one column; leave {others[0]} out of --by.")
    of_each_axis: dict[str, Any] = {
        "summary": stats.summary,
        "before_after": split
        and partial(stats.before_after, when=split, zone=files.keywords.get("zone")),
        "groups": by and partial(stats.compare_groups, by=by),
        "kramers_moyal": kramers_moyal and stats.kramers_moyal,
    }
    of_all: dict[str, Any] = {
        "autocorrelation": partial(stats.correlogram, max_lag=steps),
        "msd": msd and partial(stats.msd, max_lag=steps),
        "velocity_autocorrelation": velocity
        and partial(stats.velocity_autocorrelation, max_lag=steps),
        "spectrum": spectrum and stats.power_spectrum,
    }
    axes = {
        axis: {
            name: compute(tracks, axis=axis) for name, compute in of_each_axis.items() if compute
        }
        for axis in tracks.axes
    }
    curves = {name: compute(tracks) for name, compute in of_all.items() if compute}
    if plot:
        _draw(tracks, [*axes[tracks.axes[0]].values(), *curves.values()][1:], plot)
        print_written(plot)
    print_remarks(
        f"The record of {axis} spans few correlation times, so its errors are rough; "
        "if it wanders without returning, look at --msd instead."
        for axis, results in axes.items()
        if results["summary"].effective_n < min(_FEW_INDEPENDENT, tracks.n_points / 4)
    )
    if as_json:
        content = {axis: _plain(results) for axis, results in axes.items()}
        print_json({"n_tracks": tracks.n_tracks, "axes": content, **_plain(curves)})
        return
    for axis, results in axes.items():
        print(f"Axis {axis}\n" * (tracks.dims > 1) + "\n\n".join(map(str, results.values())) + "\n")
    print(*curves.values(), sep="\n\n")


def _plain(results: dict[str, Any]) -> dict[str, Any]:
    return {name: result.to_dict() for name, result in results.items()}


def _draw(tracks: "Tracks", results: list[Any], path: Path) -> None:
    from perrin.report.axes import panels, save_figure
    from perrin.report.labels import label, symbol
    from perrin.report.path_plots import plot_data
    from perrin.stats import fit_gaussian

    first = tracks.positions[0]
    drawings: list[Callable[..., Any]] = [partial(plot_data, tracks)]
    for result in (fit_gaussian(first[first == first]), *results):
        kinds = ("drift", "diffusion", "pawula") if hasattr(result, "pawula") else ()
        drawings += [partial(result.plot, kind) for kind in kinds] or [result.plot]
    figure, axes = panels(len(drawings), 2 if len(drawings) == 4 else 3)
    for draw, ax in zip(drawings, axes, strict=True):
        draw(ax=ax)
    axes[1].set_xlabel(label(symbol(tracks, tracks.axes[0]), tracks, 1))
    save_figure(figure, path)
