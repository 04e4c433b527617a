"""A fit as text, for a terminal or a notebook."""

import textwrap
from collections.abc import Iterable, Mapping
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from perrin.data.tracks import counted
from perrin.report.digits import aligned, plus_minus, rounded

if TYPE_CHECKING:
    from perrin.inference.fitted import Fitted
    from perrin.inference.forecasting import Forecast
    from perrin.inference.planning import Plan
    from perrin.inference.trust.estimate import Estimate
    from perrin.model.equation import Model

_WIDTH = 100


def estimate_cells(estimate: "Estimate") -> tuple[str, str]:
    """The value and the interval; or the limit and the reason, and never then a bare number."""
    unit = f" {estimate.unit}" if estimate.unit else ""
    if estimate.fixed or not (estimate.stderr or estimate.limit):
        return f"{estimate.value:.6g}{unit}", "fixed"
    if not estimate.determined:
        limit = "?" if estimate.limit == "any" else estimate.limit + unit
        return limit, ": ".join(filter(None, ["not determined", estimate.reason]))
    error = min(estimate.stderr, (estimate.high - estimate.low) / 2)
    # An interval that spans decades must not round its positive numbers away.
    numbers = estimate.value, estimate.low, estimate.high
    digits = [min(error, x) if estimate.low > 0 else error for x in numbers]
    low, high = map(rounded, numbers[1:], digits[1:], strict=True)
    return plus_minus(estimate.value, estimate.stderr, digits[0]) + unit, f"{low} to {high}"


def estimate_text(estimate: "Estimate") -> str:
    return "{} ({})".format(*estimate_cells(estimate))


def estimate_rows(title: str, estimates: Mapping[str, "Estimate"]) -> list[tuple[str, str, str]]:
    rows = [(name, *estimate_cells(estimate)) for name, estimate in estimates.items()]
    return [(title, "estimate", "95% interval"), *rows] if rows else []


def ranking_rows(fit: "Fitted") -> list[tuple[str, str, str]]:
    ranking = fit.provenance.get("ranking", ())
    rows = [
        (
            row["model"],
            f"{row['probability']:.3f}",
            _below_best(row["log_evidence"], ranking[0]["log_evidence"]),
        )
        for row in ranking
    ]
    return [("model", "probability", "log evidence"), *rows] if rows else []


def _below_best(log_evidence: float | None, best: float) -> str:
    return "not converged" if log_evidence is None else f"{log_evidence - best:.1f}"


def titled(model: "Model") -> str:
    return model.equation if model.name == model.equation else f"{model.name}: {model.equation}"


def prose(notes: Iterable[str], warnings: Iterable[str]) -> str:
    remarks = [*notes, *(f"Warning: {text}" for text in warnings)]
    return "\n".join(textwrap.fill(text, _WIDTH, subsequent_indent="  ") for text in remarks)


def heading(fit: "Fitted") -> list[str]:
    design = fit.design
    state = "converged" if fit.converged else "NOT CONVERGED"
    data = f"{counted(design.n_tracks, 'track')}, {counted(design.n_points, 'reading')}"
    return [titled(fit.model), f"{data}; log-likelihood {fit.log_likelihood:.2f}; {state}"]


def fit_text(
    fit: "Fitted", quantities: Mapping[str, "Estimate"] | None = None, *, warnings: bool = True
) -> str:
    parameters = estimate_rows("parameter", fit.estimates)
    derived = estimate_rows("derived", fit.quantities if quantities is None else quantities)
    table = aligned([*parameters, *[("", "", "")] * bool(derived), *derived])
    ranking = aligned(rows) if (rows := ranking_rows(fit)) else ""
    remarks = prose(fit.notes, fit.warnings if warnings else ())
    return "\n\n".join(filter(None, ["\n".join(heading(fit)), table, ranking, remarks]))


def fit_html(fit: "Fitted") -> str:
    def table(rows: list[tuple[str, str, str]]) -> str:
        lines = (
            "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in row)
            for row, tag in zip(rows, ["th", *["td"] * len(rows)], strict=False)
        )
        return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>" * bool(rows)

    equation, data = map(escape, heading(fit))
    tables = [estimate_rows("parameter", fit.estimates), estimate_rows("derived", fit.quantities)]
    notes = [f"<p>{escape(text)}</p>" for text in fit.notes]
    warnings = [f"<p><b>Warning:</b> {escape(text)}</p>" for text in fit.warnings]
    parts = [*map(table, [*tables, ranking_rows(fit)]), *notes, *warnings]
    # The classes keep a notebook from reading dollar signs as mathematics.
    head = f'<div class="tex2jax_ignore mathjax_ignore"><p><code>{equation}</code><br>{data}</p>'
    return f"{head}{''.join(parts)}</div>"


def plan_text(plan: "Plan") -> str:
    rows = [("parameter", "value", "expected error", "readings for 5%")]
    for name, stderr in plan.stderr.items():
        value, needed = plan.params[name], plan.readings_for(name, 0.05)
        error = f"{stderr:.2g} ({stderr / abs(value):.1%})" if value else f"{stderr:.2g}"
        rows.append((name, f"{value:.4g}", error, f"{needed:,.0f}" if needed < 1e12 else "-"))
    return f"{plan.model.name}: {plan.n:,} readings, {plan.dt:.4g} apart\n\n{aligned(rows)}"


def forecast_text(forecast: "Forecast") -> str:
    content, steps = forecast.to_dict(), len(forecast.t)
    rows = [("steps ahead", "axis", "median", f"{forecast.level:.0%} of readings")]
    for step in np.unique(np.geomspace(1, steps, 6).round().astype(int)):
        for axis in forecast.design.axes:
            median, low, high = (content[axis][key][step - 1] for key in ("median", "low", "high"))
            median, low, high = (rounded(x, (high - low) / 4) for x in (median, low, high))
            rows.append((str(step), axis, median, f"{low} to {high}"))
    return aligned(rows)
