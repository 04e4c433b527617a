"""A posterior as text."""

import math

from perrin.mcmc.posterior import Posterior
from perrin.report.digits import aligned, rounded


def posterior_table(posterior: Posterior, level: float = 0.95) -> str:
    summary = posterior.to_dict(level)
    interval = f"{100 * level:g}% interval"
    rows = [["", "mean", "sd", interval, "MC error", "bulk ESS", "tail ESS", "R-hat"]]
    for name, row in summary["params"].items():
        # The interval sets the digits, because a heavy tail can make the sd meaninglessly large.
        spread = (row["high"] - row["low"]) / 4
        mean, sd, low, high = (rounded(row[key], spread) for key in ("mean", "sd", "low", "high"))
        checks = f"{row['mcse']:.2g}", f"{row['ess_bulk']:,.0f}", f"{row['ess_tail']:,.0f}"
        rows.append([name, mean, sd, f"{low} to {high}", *checks, f"{row['r_hat']:.3f}"])
    heading = f"{summary['chains']} chains of {summary['draws']:,} draws"
    if not math.isnan(posterior.acceptance_rate):
        heading += f", {posterior.acceptance_rate:.0%} of proposals accepted"
    return "\n".join([heading, aligned(rows), *posterior.notes, posterior.verdict])
