"""What a command does with a finished fit."""

import sys
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perrin.cli.options import AsJson, Report, option, pairs, with_options
from perrin.cli.output import print_warnings, print_written, printed
from perrin.cli.reading import Files
from perrin.errors import InputError

if TYPE_CHECKING:
    from perrin.data.tracks import Tracks
    from perrin.inference.result import Fit

_TRADING_DAYS = 252


@dataclass(frozen=True)
class Presentation:
    given: Annotated[
        list[str] | None,
        option("--given", "NAME=VALUE", "A temperature, radius or viscosity, for derived results."),
    ] = None
    derive: Annotated[
        list[str] | None, option("--derive", "EXPRESSION", "Also estimate this, such as D/rate.")
    ] = None
    sample: Annotated[bool, typer.Option("--sample", help="Also sample the posterior.")] = False
    forecast: Annotated[
        int | None, option("--forecast", "STEPS", "Also forecast this many readings.")
    ] = None
    annualise: Annotated[
        bool,
        typer.Option("--annualise", help="Count time in years; undated rows are trading days."),
    ] = False
    seed: Annotated[int, option("--seed", "N", "For the sample and the forecast.", min=0)] = 0
    as_json: AsJson = False
    report: Report = None

    def read(self, files: Files) -> "Tracks":
        files.check_outputs(self.report)
        tracks = files.read()
        return _in_years(tracks) if self.annualise else tracks

    def show(self, fit: "Fit", **more: Any) -> None:
        """Print the fit and what was asked for with it, and exit with 1 if it did not converge."""
        from perrin.inference.trust.derived import INPUTS
        from perrin.report.fit_table import fit_text

        given: dict[str, Any] = pairs(self.given, "--given")
        expressions = {text: fit.estimate(text, **given) for text in self.derive or ()}
        usual = {name: value for name, value in given.items() if name in INPUTS or not expressions}
        quantities = {**fit.derived(**usual), **expressions}
        extras: dict[str, Any] = {}
        if self.sample:
            extras["posterior"] = fit.sample(rng=self.seed)
        if self.forecast is not None:
            extras["forecast"] = fit.forecast(self.forecast, rng=self.seed)
        result: str | dict[str, Any]
        if self.as_json:
            derived = {name: each.to_dict() for name, each in quantities.items()}
            parts = {name: each.to_dict() for name, each in extras.items()}
            result = fit.to_dict() | {"derived": derived} | more | parts
        else:
            table = fit_text(fit, quantities, warnings=False)
            result = "\n\n".join([table, *map(str, extras.values())])
        with printed(result):
            print_warnings(fit.warnings)
            if self.report:
                from perrin.report.html import write_report

                write_report(fit, self.report, quantities=quantities, seed=self.seed, **extras)
                print_written(self.report)
        if not fit.converged:
            sys.exit(1)


presents_fit = with_options("presentation", Presentation)


def _in_years(tracks: "Tracks") -> "Tracks":
    from perrin.data.convert import as_tracks
    from perrin.data.units import in_units
    from perrin.inference.posing.recording import Recording

    if tracks.time_unit not in (None, "frame"):
        return in_units(tracks, tracks.length_unit, "year")
    if tracks.time_unit == "frame" or tracks.step == 1:
        note = (
            f"A year is taken to be {_TRADING_DAYS} rows; for another number use --dt '1/N year'."
        )
        tracks = as_tracks(tracks, dt=f"1/{_TRADING_DAYS} year")
    elif Recording(tracks).steps.median < 1:
        note, tracks = "The times are taken to be years.", replace(tracks, time_unit="year")
    else:
        raise InputError(
            "The unit of the times is unknown; give it in their heading, or as in --dt '1/52 year'."
        )
    return replace(tracks, notes=(*tracks.notes, note))
