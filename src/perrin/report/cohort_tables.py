"""Populations, conditions and per-track fits as text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from perrin.data.tracks import counted
from perrin.report.digits import aligned
from perrin.report.fit_table import estimate_cells, prose, titled

if TYPE_CHECKING:
    import pandas as pd

    from perrin.inference.cohorts.conditions import Conditions
    from perrin.inference.cohorts.populations import Populations
    from perrin.model.equation import Model


def population_rows(found: "Populations") -> list[tuple[str, ...]]:
    """What all populations share stands once, at the end."""
    first, rows = found.estimates[0], [("population", "parameter", "estimate", "95% interval")]
    shared = [n for n in first if found.k > 1 and all(e[n] == first[n] for e in found.estimates)]
    for i, own in enumerate(found.estimates):
        share = estimate_cells(found.shares[i]) if found.k > 1 else ("1", "")
        rows.append((str(i + 1), "share of tracks", *share))
        rows.append(("", "share of steps", f"{found.step_weights[i]:.3f}", ""))
        rows += [("", name, *estimate_cells(own[name])) for name in own if name not in shared]
    rows += [("all" * (name == shared[0]), name, *estimate_cells(first[name])) for name in shared]
    return list(rows)


def populations_text(found: "Populations", *, warnings: bool = True) -> str:
    tracks, state = found.tracks, "converged" if found.converged else "NOT CONVERGED"
    summary = (
        f"{counted(found.k, 'population')} in {counted(tracks.n_tracks, 'track')}, "
        f"{counted(tracks.n_points, 'reading')}; log-likelihood {found.log_likelihood:.2f}; {state}"
    )
    return _page(
        found.model, summary, population_rows(found), found.verdict, found.warnings * warnings
    )


def conditions_text(found: "Conditions", *, warnings: bool = True) -> str:
    rows = [(found.by, "parameter", "estimate", "95% interval")]
    for condition, own in found.estimates.items():
        changes = (("/", found.ratios), ("-", found.differences))
        shown = dict(own) | {
            f"{name} {sign} {name}({found.reference})": each
            for sign, table in changes
            for name, each in table.get(condition, {}).items()
        }
        for i, (name, each) in enumerate(shown.items()):
            rows.append((str(condition) * (i == 0), name, *estimate_cells(each)))
    tracks = counted(sum(unit.n_tracks for unit in found.units), "track")
    summary = f"{counted(len(found.estimates), 'condition')}, {tracks}"
    basis = (
        f"The intervals come from the scatter between {len(found.units)} replicates "
        f"({found.replicate}), which count equally."
        if found.replicate
        else "No replicate was given, so the intervals leave out variation between movies or days."
    )
    return _page(found.model, summary, rows, basis, found.warnings * warnings)


def each_summary(table: "pd.DataFrame") -> str:
    kinds = table["status"].str.partition(":")[0].value_counts()
    counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
    units = " and ".join(filter(None, [table.attrs["length_unit"], table.attrs["time_unit"]]))
    return f"{counted(len(table), 'track')}: {counts}." + f" Units are made of {units}." * bool(
        units
    )


def _page(
    model: "Model",
    summary: str,
    rows: Sequence[Sequence[str]],
    verdict: str,
    warnings: Sequence[str],
) -> str:
    return "\n\n".join([f"{titled(model)}\n{summary}", aligned(rows), prose([verdict], warnings)])
