"""A posterior as text."""

import math

from perrin.data.tracks import counted
from perrin.mcmc.posterior import Posterior
from perrin.report.axes import with_unit
from perrin.report.digits import aligned, rounded


def posterior_rows(posterior: Posterior, level: float = 0.95) -> list[list[str]]:
    summary = posterior.to_dict(level)
    interval = f"{100 * level:g}% interval"
    rows = [["", "mean", "sd", interval, "MC error", "bulk ESS", "tail ESS", "R-hat"]]
    for name, row in summary["params"].items():
        # The interval sets the digits, because a heavy tail can make the sd meaninglessly large.
        spread = (row["high"] - row["low"]) / 4
        mean, sd, low, high = (rounded(row[key], spread) for key in ("mean", "sd", "low", "high"))
        checks = f"{row['mcse']:.2g}", f"{row['ess_bulk']:,.0f}", f"{row['ess_tail']:,.0f}"
        title = with_unit(name, posterior.units.get(name))
        rows.append([title, mean, sd, f"{low} to {high}", *checks, f"{row['r_hat']:.3f}"])
    return rows


def posterior_heading(posterior: Posterior) -> str:
    heading = " of ".join(map(counted, posterior.shape, ("chain", "draw"), strict=True))
    if not math.isnan(posterior.acceptance_rate):
        heading += f", {posterior.acceptance_rate:.0%} of proposals accepted"
    return heading


def posterior_table(posterior: Posterior, level: float = 0.95) -> str:
    table = aligned(posterior_rows(posterior, level))
    return "\n".join([posterior_heading(posterior), table, *posterior.notes, posterior.verdict])
