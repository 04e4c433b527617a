"""The report of a Gaussian mixture."""

import hashlib
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from os import PathLike
from typing import Any

import numpy as np

from perrin.data.tracks import counted
from perrin.report.html import write_page
from perrin.report.mixture_plots import plot_mixture, views_of
from perrin.report.page import Page, Panel, Section, bic_section, record_of, source_of
from perrin.report.stats_text import column_names, mixture_rows
from perrin.stats.mixture import GaussianMixture
from perrin.stats.samples import points_of

_MOST_COLUMNS, _MOST_ROWS = 6, 200_000


def write_mixture_report(
    mixture: GaussianMixture,
    path: str | PathLike[str],
    X: Any = None,
    sample_weight: Any = None,
    files: Sequence[str] = (),
) -> None:
    """A mixture does not keep its rows, so without `X` draws from it stand in for them."""
    has_rows, X = X is not None, mixture.sample(2000, rng=0)[0] if X is None else X
    rows, points, names = mixture_rows(mixture), points_of(X), column_names(mixture)
    every = 1 + len(points) // _MOST_ROWS
    sample = X if every == 1 else points[::every]
    weights = None if sample_weight is None else np.asarray(sample_weight)[::every]
    clear = np.average(mixture.predict_proba(sample).max(axis=1) > 0.95, weights=weights)
    views = dict.fromkeys([*zip(range(min(len(names), _MOST_COLUMNS))), *views_of(len(names))])
    panels = [
        Panel(
            " and ".join(names[column] for column in view),
            "Ellipses at 1 and 2 sd." if len(view) > 1 else "Each component, and their sum.",
            partial(plot_mixture, mixture, sample, columns=view, sample_weight=weights),
        )
        for view in views
    ]
    components = counted(mixture.n_components_, "component")
    verdict = f"The BIC favours {components}" if mixture.bics_ else f"Fitted with {components}"
    if mixture.n_components_ > 1:
        verdict += f"; {clear:.0%} of the points belong to one with a probability over 95%"
    data = f"{counted(len(points), 'row')} of " * has_rows + counted(len(names), "column")
    title = "Data against model" if has_rows else "The mixture over draws from it"
    digest = hashlib.sha256(points.tobytes()).hexdigest() * has_rows
    options = {name: value for name, value in mixture.get_params().items() if value is not None}
    page = Page(
        title=f"A Gaussian mixture fitted to {source_of(files)}",
        subtitle=data,
        verdict=f"{verdict}." if mixture.converged_ else "The fit did not converge.",
        converged=mixture.converged_,
        sections=[
            Section("Components", tables=[rows]),
            bic_section("components", mixture.bics_),
            Section(title, panels=panels),
        ],
        methods=(
            f"A mixture of Gaussians with {mixture.covariance_type} covariances was fitted to "
            f"{data} with Perrin {version('perrin')} by expectation-maximisation. "
            f"The mean log-likelihood of a row is {mixture.lower_bound_:.6g}."
        ),
        record=record_of(options, files, digest),
        inputs=files,
    )
    write_page(page, path)
