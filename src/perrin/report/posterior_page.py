"""What the report of a posterior says and shows."""

from functools import partial
from importlib.metadata import version
from itertools import combinations

import numpy as np

from perrin.mcmc.posterior import Posterior
from perrin.report.page import Page, Panel, Section
from perrin.report.posterior_plots import plot_joint, plot_marginal, plot_trace
from perrin.report.posterior_table import posterior_heading, posterior_rows

_MOST_PARAMETERS, _MOST_PAIRS = 9, 3


def posterior_page(posterior: Posterior) -> Page:
    marginals, pairs, traces = _panels(posterior)
    return Page(
        title="Posterior distribution",
        subtitle=posterior_heading(posterior),
        verdict=posterior.verdict,
        converged=posterior.converged,
        sections=[
            Section("Parameters", tables=[posterior_rows(posterior)]),
            Section("Marginal distributions", _selection(posterior), panels=marginals),
            Section("Most correlated pairs", panels=pairs),
            Section("Chains", "Chains that agree look like one level band.", panels=traces),
        ],
        methods=(
            f"The draws ({posterior_heading(posterior)}) were summarised with Perrin "
            f"{version('perrin')}. Intervals are central. Convergence was judged by the "
            "rank-normalised split R-hat and the bulk and tail effective sample sizes (ESS)."
        ),
        warnings=posterior.notes,
    )


def posterior_section(posterior: Posterior) -> Section:
    """For the report of the fit that was sampled."""
    words = [f"{posterior_heading(posterior)}.", *posterior.notes, posterior.verdict]
    marginals, pairs, traces = _panels(posterior)
    panels = [*marginals, *pairs, *traces * (not posterior.converged)]
    text = " ".join([*words, _selection(posterior)])
    return Section("Posterior", text, [posterior_rows(posterior)], panels)


def _shown(posterior: Posterior) -> list[str]:
    """Those with a fault come first. What never moved, or is not finite, has no picture."""
    moved = [name for name, draws in posterior.draws.items() if 0 < np.ptp(draws) < np.inf]
    return sorted(moved, key=lambda name: not posterior.diagnostics[name].fault)[:_MOST_PARAMETERS]


def _selection(posterior: Posterior) -> str:
    shown, total = len(_shown(posterior)), len(posterior.draws)
    return f"The plots show {shown} of the {total} parameters." * (shown < total)


def _panels(posterior: Posterior) -> tuple[list[Panel], list[Panel], list[Panel]]:
    names = _shown(posterior)
    correlations = {
        (x, y): np.corrcoef(posterior.draws[x].ravel(), posterior.draws[y].ravel())[0, 1]
        for x, y in combinations(names, 2)
    }
    pairs = [
        Panel(
            f"{x} and {y}",
            f"Correlation {correlations[x, y]:z.2f}. The contours hold 50% and 95% of the draws.",
            partial(plot_joint, posterior, x, y),
        )
        for x, y in sorted(correlations, key=lambda pair: -abs(correlations[pair]))[:_MOST_PAIRS]
    ]
    marginals, traces = (
        [Panel(name, caption, partial(plot, posterior, name)) for name in names]
        for plot, caption in (
            (plot_marginal, "Each chain is outlined."),
            (plot_trace, "Each chain has a colour."),
        )
    )
    return marginals, pairs, traces
