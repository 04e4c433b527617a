"""The options and the branches of `perrin fit` that deal with many tracks."""

import sys
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perrin.cli.options import Output, option, with_options
from perrin.cli.output import print_json, print_remarks, print_warnings, print_written, printed
from perrin.cli.presenting import Presentation
from perrin.cli.reading import Files
from perrin.errors import ConvergenceError, InputError

if TYPE_CHECKING:
    from perrin.inference.posing.options import Options
    from perrin.model.equation import Model

RemoveDrift = Annotated[
    bool, typer.Option("--remove-drift", help="Take out the motion that a movie's tracks share.")
]
Scheduler = Annotated[str | None, option("--scheduler", "ADDRESS", "Work on this Dask cluster.")]


@dataclass(frozen=True)
class Cohort:
    each: Annotated[bool, typer.Option("--each", help="Fit every track on its own.")] = False
    replicate: Annotated[
        str | None, option("--replicate", "COLUMN", "The movie, cell or day; or 'file'.")
    ] = None
    reference: Annotated[
        str | None, option("--reference", "CONDITION", "With --by, what to compare with.")
    ] = None
    remove_drift: RemoveDrift = False
    scheduler: Scheduler = None
    output: Output = None

    def fit(
        self, files: Files, model: "str | Model", options: "Options", shown: Presentation
    ) -> None:
        from perrin.inference.cohorts.conditions import label_columns
        from perrin.inference.cohorts.tables import check_table
        from perrin.inference.cohorts.workers import cluster
        from perrin.inference.fitting import fit

        by = files.keywords.get("by")
        self._check(by, shown)
        if self.output:
            check_table(self.output)
        files.check_outputs(self.output)
        keywords = files.keywords | {"by": label_columns(by, self.replicate) or None}
        with cluster(self.scheduler) as client:
            files = replace(
                files, keywords=keywords, executor=client, removes_drift=self.remove_drift
            )
            options = options | {"executor": client}
            if self.each:
                self._each(files, model, options, shown.as_json)
            elif by:
                self._conditions(shown.read(files), model, by, options, shown.as_json)
            else:
                shown.show(fit(shown.read(files), model, **options))

    def _check(self, by: str | None, shown: Presentation) -> None:
        needs_by = {"--reference": self.reference, "--replicate": not self.each and self.replicate}
        for flag, value in (needs_by | {"--output": not self.each and self.output}).items():
            if value and not by:
                remedy = "--each or --by COLUMN" if flag == "--output" else "--by COLUMN"
                raise InputError(f"{flag} has nothing to apply to; add {remedy}.")
        if self.each and self.reference:
            raise InputError("--reference compares conditions; leave out it or --each.")
        for name in ("given", "derive", "sample", "forecast", "report", *["annualise"] * self.each):
            if getattr(shown, name) and (self.each or by):
                flag = "--each" if self.each else "--by"
                raise InputError(f"--{name} applies to one pooled fit; leave out it or {flag}.")

    def _each(self, files: Files, model: "str | Model", options: "Options", as_json: bool) -> None:
        from perrin.inference.cohorts.choosing import model_for_each
        from perrin.inference.cohorts.each import fit_each
        from perrin.inference.cohorts.tables import as_csv
        from perrin.report.cohort_tables import each_summary

        reading: dict[str, Any] = {"reading": files.keywords, "remove_drift": self.remove_drift}
        files = replace(files, keywords=files.keywords | {"set_aside": True})
        data = files.paths if len(files.paths) > 1 else files.read()
        if isinstance(model, str):
            model = model_for_each(files.readable() if isinstance(data, list) else data, options)
            print_remarks([f"Fitting {model}, which suits the longest tracks best; see --model."])
        reading = reading if isinstance(data, list) else {}
        table = fit_each(data, model, output=self.output, **reading, **options)
        if as_json:
            print_json({**table.attrs, "tracks": table.to_dict("records")})
        elif not self.output:
            sys.stdout.write(as_csv(table) or "")
        said = () if isinstance(data, list) else data.notes
        print_remarks(text for text in table.attrs["remarks"] if text not in said)
        print_remarks([each_summary(table)])
        print_written(self.output)
        if not (table["status"] == "ok").any():
            raise ConvergenceError("No track could be fitted; see each one's status, or pool them.")

    def _conditions(
        self, tracks: Any, model: "str | Model", by: str, options: "Options", as_json: bool
    ) -> None:
        from perrin.inference.cohorts.conditions import conditions
        from perrin.inference.cohorts.tables import write_table
        from perrin.report.cohort_tables import conditions_text

        design: Any = {"by": by, "replicate": self.replicate, "reference": self.reference}
        found = conditions(tracks, model, **design, **options)
        with printed(found.to_dict() if as_json else conditions_text(found, warnings=False)):
            print_warnings(found.warnings)
            if self.output:
                write_table(found.to_frame(), self.output)
                print_written(self.output)


takes_cohort = with_options("cohort", Cohort)
