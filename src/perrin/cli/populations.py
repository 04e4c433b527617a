"""`perrin populations`."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from perrin.cli.cohorts import RemoveDrift, Scheduler
from perrin.cli.modelling import takes_fit_options
from perrin.cli.options import AsJson, Output, Report, option
from perrin.cli.output import print_warnings, print_written, printed
from perrin.cli.reading import Files, takes_files

if TYPE_CHECKING:
    from perrin.inference.posing.options import Options


@takes_files
@takes_fit_options
def populations(
    files: Files,
    options: "Options",
    model: Annotated[str, option("--model", "MODEL", "A name or an equation.")] = "diffusion",
    k: Annotated[int | None, option("--k -k", "N", "How many; chosen if left out.")] = None,
    remove_drift: RemoveDrift = False,
    scheduler: Scheduler = None,
    output: Output = None,
    as_json: AsJson = False,
    report: Report = None,
) -> None:
    """Sort tracks into populations, such as bound and free.

    \b
    perrin populations spots.csv --dt "10 ms" --scale "0.16 um"
    perrin populations cells/*.csv --model persistent --k 2 --output membership.csv
    """
    from perrin.inference.cohorts.splitting import populations
    from perrin.inference.cohorts.tables import check_table, write_table
    from perrin.inference.cohorts.workers import cluster
    from perrin.inference.posing.options import is_auto
    from perrin.model.named import as_model
    from perrin.report.cohort_tables import populations_text

    chosen = model if is_auto(model) else as_model(model)
    if output:
        check_table(output)
    files.check_outputs(output, report)
    with cluster(scheduler) as client:
        tracks = replace(files, executor=client, removes_drift=remove_drift).read()
        found = populations(tracks, chosen, k=k, **(options | {"executor": client}))
    with printed(found.to_dict() if as_json else populations_text(found, warnings=False)):
        print_warnings(found.warnings)
        if output:
            write_table(found.to_frame(), output)
        if report:
            found.report(report)
        print_written(output, report)
    if not found.converged:
        sys.exit(1)
