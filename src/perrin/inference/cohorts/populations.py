"""The result of sorting tracks into populations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from perrin.arrays import Floats
from perrin.data.tracks import Tracks, counted
from perrin.inference.cohorts.census import are_frozen, labelled, step_totals
from perrin.inference.result import Fit
from perrin.inference.trust.estimate import Estimate, finite
from perrin.mappings import ReadOnly
from perrin.model.equation import Model

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Populations:
    """From the least mobile population to the most."""

    model: Model
    tracks: Tracks
    shares: tuple[Estimate, ...]
    """Of the tracks."""
    estimates: tuple[Mapping[str, Estimate], ...]
    membership: Floats
    """(tracks, k): the probability that each track belongs to each population."""
    log_likelihood: float
    converged: bool
    bic: Mapping[int, float]
    """For each number of populations that was tried; lower is better."""
    warnings: tuple[str, ...]
    provenance: Mapping[str, Any]
    """The version, the options and the input's hash."""

    @classmethod
    def ordered(
        cls,
        pooled: Fit,
        shares: Sequence[Estimate],
        estimates: Sequence[Mapping[str, Estimate]],
        membership: Floats,
        log_likelihood: float,
        converged: bool,
        bic: Mapping[int, float],
    ) -> Populations:
        steps, squares = step_totals(pooled.tracks)
        order = np.argsort(squares @ membership / (steps @ membership))
        membership = membership[:, order]
        is_frozen = are_frozen(pooled.tracks)
        membership[is_frozen] = np.eye(len(order))[0]
        frozen = [
            f"Left out of the estimates {counted(int(is_frozen.sum()), 'track')} whose position "
            "never changes, and listed them with the least mobile population."
        ]
        membership.flags.writeable = False
        unsettled = ["The search did not converge; try fewer populations, or a simpler model."]
        needed = min(bic, key=bic.__getitem__)
        surplus = [f"The data call for only {counted(needed, 'population')}; leave k out."]
        # Failed checks of the pooled fit mean something only if that fit is the answer.
        is_plain = len(order) == 1 and estimates[0].keys() == pooled.params.keys()
        inherited = pooled.warnings if is_plain else pooled.solution.problem.recording.warnings
        own = *unsettled * (not converged), *surplus * (needed < len(order))
        return cls(
            pooled.model,
            pooled.tracks,
            tuple(shares[i] for i in order),
            tuple(estimates[i] for i in order),
            membership,
            log_likelihood,
            converged,
            ReadOnly(bic),
            (*own, *frozen * bool(is_frozen.any()), *inherited),
            pooled.provenance,
        )

    @property
    def k(self) -> int:
        return len(self.shares)

    @property
    def weights(self) -> Floats:
        return np.array([share.value for share in self.shares])

    @property
    def step_weights(self) -> Floats:
        """Each population's share of the steps, which differs if its tracks are longer."""
        steps = step_totals(self.tracks)[0] * ~are_frozen(self.tracks)
        return np.asarray(steps @ self.membership / steps.sum())

    @property
    def params(self) -> tuple[Mapping[str, float], ...]:
        return tuple(
            ReadOnly({name: each.value for name, each in own.items()}) for own in self.estimates
        )

    @property
    def heterogeneous(self) -> bool:
        """Whether the tracks differ by more than the scatter of their estimates."""
        return min(self.bic.values()) < self.bic[1]

    @property
    def verdict(self) -> str:
        if len(self.bic) == 1:
            return "Only one population was tried."
        if not self.heterogeneous:
            return "The tracks differ by no more than estimation scatter: one population will do."
        best = min(self.bic, key=self.bic.__getitem__)
        return (
            f"The tracks differ by more than estimation scatter: {counted(best, 'population')} "
            f"beat one by {self.bic[1] - self.bic[best]:,.0f} in BIC. A continuous spread would "
            "also show as several populations."
        )

    def to_frame(self) -> "pd.DataFrame":
        """A row a track: its likeliest population, counted from 1, and its membership of each."""
        import pandas as pd

        tracks = self.tracks
        own = {"n_points": np.diff(tracks.starts), "population": self.membership.argmax(axis=1) + 1}
        own |= {f"membership_{i + 1}": column for i, column in enumerate(self.membership.T)}
        return pd.DataFrame(labelled(tracks, own))

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON, without the membership."""
        parts = zip(self.shares, self.step_weights.tolist(), self.estimates, strict=True)
        return {
            "model": self.model.name,
            "equation": self.model.equation,
            "n_tracks": self.tracks.n_tracks,
            "n_points": self.tracks.n_points,
            "k": self.k,
            "populations": [
                {
                    "weight": share.to_dict(),
                    "step_weight": step_weight,
                    "params": {name: each.to_dict() for name, each in own.items()},
                }
                for share, step_weight, own in parts
            ],
            "log_likelihood": finite(self.log_likelihood),
            "converged": self.converged,
            "bic": {str(k): finite(value) for k, value in self.bic.items()},
            "heterogeneous": self.heterogeneous,
            "verdict": self.verdict,
            "warnings": list(self.warnings),
            "notes": list(self.tracks.notes),
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The tracks' typical steps, stacked by population."""
        from perrin.report.population_plots import plot_populations

        return plot_populations(self, ax)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one HTML file that opens offline."""
        from perrin.report.html import write_report

        write_report(self, path)

    def __repr__(self) -> str:
        from perrin.report.cohort_tables import populations_text

        return populations_text(self)
