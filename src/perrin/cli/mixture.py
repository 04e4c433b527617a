"""`perrin mixture`: clusters among the rows of a table."""

import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from perrin.cli.options import AsJson, Plot, Report, option
from perrin.cli.output import print_json, print_remarks, print_written
from perrin.cli.reading import Files, takes_cell_options
from perrin.errors import ConvergenceError, InputError


@takes_cell_options
def mixture(
    reading: dict[str, Any],
    file: Annotated[str, typer.Argument(metavar="FILE", help="A table, or - for standard input.")],
    more_columns: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="By name or number from 1. Default: all with numbers."),
    ] = None,
    components: Annotated[
        int | None, option("--components -k", "N", "Default: chosen by BIC.", min=1)
    ] = None,
    covariance: Annotated[
        str, option("--covariance", "KIND", "full, tied, diag or spherical.")
    ] = "full",
    weights: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="How many times each row was seen.")
    ] = None,
    seed: Annotated[int, option("--seed", "N", "Seeds the starts.", min=0)] = 0,
    labels: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each row's component: .csv or .parquet."),
    ] = None,
    plot: Plot = None,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Fit a mixture of Gaussians to columns of a table.

    \b
    perrin mixture steps.csv
    perrin mixture patients.csv --columns glucose,insulin -k 3 --plot groups.png
    """
    import numpy as np
    import pandas as pd

    from perrin.data.read import read_columns
    from perrin.data.tracks import counted
    from perrin.inference.cohorts.tables import check_table, write_table
    from perrin.report.axes import panels, save_figure
    from perrin.report.mixture_page import write_mixture_report
    from perrin.report.mixture_plots import views_of
    from perrin.stats.mixture import GaussianMixture

    names = [
        n.strip() for each in (*(columns or ()), *(more_columns or ())) for n in each.split(",")
    ]
    if weights and not names:
        raise InputError("--weights needs --columns; name the columns to fit.")
    files = Files([file], reading)
    files.check_outputs(labels, plot, report)
    if labels:
        check_table(labels)
    found, notes = read_columns(file, [*names, *filter(None, [weights])] or None, **reading)
    print_remarks(notes)
    if weights and len(found) <= len(names):
        raise InputError("A column is named twice in --columns and --weights; name each once.")
    whole = pd.DataFrame(found)
    for name, column in whole.items():
        if column.isna().all() or np.isinf(column).any():
            fault = "is empty" if column.isna().all() else "holds an infinite value"
            raise InputError(f"{name!r} {fault}; correct it, or choose others with --columns.")
    table = whole.dropna()
    if len(table) < len(whole):
        gappy = ", ".join(whole.columns[whole.isna().any()])
        print_remarks(
            [f"Left out {counted(len(whole) - len(table), 'row')} with a missing value in {gappy}."]
        )
    counts = table.pop(table.columns[-1]).to_numpy() if weights else None
    model = GaussianMixture(components or "auto", covariance_type=covariance, rng=seed)
    with warnings.catch_warnings(action="ignore"):
        if not model.fit(table, sample_weight=counts).converged_:
            raise ConvergenceError("The mixture did not settle; try fewer components.")
    if labels:
        shares = pd.DataFrame(model.predict_proba(table), table.index).add_prefix("probability_")
        shares["component"] = pd.array(model.predict(table))
        while (is_taken := shares.columns.isin(whole.columns)).any():
            shares.columns = shares.columns.where(~is_taken, shares.columns + "_new")
        write_table(pd.concat([whole, shares], axis=1), labels)
    if plot:
        pairs = views_of(table.shape[1])
        figure, axes = panels(len(pairs))
        for pair, ax in zip(pairs, axes, strict=True):
            model.plot(table, columns=pair, sample_weight=counts, ax=ax)
        save_figure(figure, plot)
    if report:
        write_mixture_report(model, report, table, counts, files.paths)
    print_written(labels, plot, report)
    log_likelihood = model.lower_bound_ * (len(table) if counts is None else np.sum(counts))
    bic, k = model.bic(table, counts), model.n_components_
    if not as_json:
        chosen = "" if components else f", the best of 1 to {max(model.bics_)} by BIC"
        print(f"{counted(k, 'component')} in {counted(len(table), 'row')}{chosen}\n\n{model}\n")
        print(f"log-likelihood {log_likelihood:.3f}, BIC {bic:.3f}")
        return
    print_json(
        {
            "columns": [*table.columns],
            "n_points": len(table),
            "n_components": k,
            "covariance_type": covariance,
            "weights": model.weights_,
            "means": model.means_,
            "covariances": model.full_covariances(),
            "log_likelihood": log_likelihood,
            "bic": bic,
            "bics": model.bics_,
        }
    )
