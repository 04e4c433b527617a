"""What the report of populations says and shows."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from perrin.data.tracks import counted
from perrin.report.axes import colour
from perrin.report.cohort_tables import population_rows
from perrin.report.labels import without_folders
from perrin.report.page import Page, Panel, Section, bic_section, record_of, source_of
from perrin.report.path_plots import plot_plane
from perrin.report.population_plots import plot_populations

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from perrin.inference.cohorts.populations import Populations


def populations_page(found: "Populations") -> Page:
    provenance, populations = found.provenance, counted(found.k, "population")
    stacked = "Each track is shared out among the populations by its membership."
    panels = [Panel("Step sizes", stacked, partial(plot_populations, found))]
    if found.k > 1:
        caption = "For the tracks that have a step, in the same colours."
        panels += [Panel("Certainty", caption, partial(_certainty, found))]
    if found.tracks.dims > 1:
        plane = partial(plot_plane, found.tracks, groups=found.membership.argmax(axis=1))
        panels += [Panel("In the plane", "Coloured by the likeliest population.", plane)]
    record = record_of(provenance["options"], **provenance["input"])
    return Page(
        title=f"{populations} in {source_of(provenance['input']['files'])}",
        subtitle=str(found.tracks),
        verdict=found.verdict if found.converged else "The search did not converge.",
        converged=found.converged,
        sections=[
            Section("Populations", tables=[population_rows(found)]),
            bic_section("populations", found.bic),
            Section("The tracks", panels=panels),
        ],
        methods=(
            f"A mixture of {populations}, each following the equation with its own parameters, was "
            f"fitted to {found.tracks} with Perrin {provenance['perrin_version']} by maximum "
            "likelihood. Each track was taken to stay in one population throughout. "
            f"The log-likelihood is {found.log_likelihood:.2f}."
        ),
        equation=found.model.equation,
        warnings=found.warnings,
        notes=[without_folders(note, found.tracks) for note in found.tracks.notes],
        record={"Equation": found.model.equation, **record},
        inputs=provenance["input"]["files"],
    )


def _certainty(found: "Populations", *, ax: "Axes") -> None:
    membership = found.membership[np.diff(found.tracks.starts) > 1]
    likeliest, certainty = membership.argmax(axis=1), membership.max(axis=1)
    ax.hist(
        [certainty[likeliest == i].clip(max=1) for i in range(found.k)],
        np.linspace(1 / found.k, 1, 21).tolist(),
        stacked=True,
        color=[colour(i) for i in range(found.k)],
    )
    ax.set(xlabel="probability of the likeliest population", ylabel="tracks")
