"""Draws from a posterior, with their summary and a verdict on whether to trust them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from perrin.arguments import upper_share
from perrin.arrays import Floats, Seed
from perrin.errors import InputError, import_extra
from perrin.mappings import ReadOnly
from perrin.mcmc.diagnostics import Diagnostics, diagnose
from perrin.mcmc.inputs import check_counts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Predict = Callable[[dict[str, float], np.random.Generator], Any]


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """The result of sampling. `Posterior({"a": array})` also diagnoses draws made elsewhere."""

    draws: Mapping[str, Floats]
    """For each parameter, an array (chain, draw)."""
    acceptance_rate: float = np.nan
    """The share of proposals accepted after burn-in."""
    notes: tuple[str, ...] = ()
    """A sentence on each thing that went wrong during the run."""
    predict: Predict | None = None
    doubt: str | None = None
    """What the sampler holds against convergence, beyond what the draws themselves show."""
    units: Mapping[str, str | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        draws = {str(key): np.asarray(values, float).view() for key, values in self.draws.items()}
        shapes = {values.shape for values in draws.values()}
        if len(shapes) != 1 or len(min(shapes)) != 2 or 0 in min(shapes):
            raise InputError(f"The draws have shapes {shapes}; give each as (chains, draws).")
        for values in draws.values():
            values.flags.writeable = False
        object.__setattr__(self, "draws", ReadOnly(draws))

    @property
    def shape(self) -> tuple[int, ...]:
        """(chains, draws in each)."""
        return next(iter(self.draws.values())).shape

    @cached_property
    def diagnostics(self) -> Mapping[str, Diagnostics]:
        return ReadOnly({name: diagnose(values) for name, values in self.draws.items()})

    @property
    def converged(self) -> bool:
        return not self.doubt and not any(checks.fault for checks in self.diagnostics.values())

    @property
    def verdict(self) -> str:
        """One sentence on convergence, with the remedy where it has failed."""
        faults = [(name, c.fault) for name, c in self.diagnostics.items() if c.fault]
        if self.doubt:
            return f"Not converged: {self.doubt}."
        if not faults:
            fewest = min(min(c.ess_bulk, c.ess_tail) for c in self.diagnostics.values())
            return f"Converged: the chains agree, with at least {int(fewest):,} effective draws."
        others = f" (and {len(faults) - 1} more of the parameters)" * (len(faults) > 1)
        return (
            f"Not converged: for {faults[0][0]}{others}, {faults[0][1]}. Take more draws; if that "
            "does not help, look in the traces for separate modes or a parameter that runs away."
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.notes + (() if self.converged else (self.verdict,))

    def interval(self, name: str, level: float = 0.95) -> tuple[float, float]:
        """The central interval that holds `level` of the posterior."""
        share = upper_share(level)
        low, high = np.quantile(self.select(name), [1 - share, share])
        return float(low), float(high)

    def select(self, name: str) -> Floats:
        """The draws of one parameter, or an error that lists the parameters."""
        if name not in self.draws:
            raise InputError(f"No parameter is called {name!r}; use {', '.join(self.draws)}.")
        return self.draws[name]

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        """The summary as plain Python values."""
        params = {}
        for name, values in self.draws.items():
            low, high = self.interval(name, level)
            moments = {"mean": float(values.mean()), "sd": float(values.std(ddof=1))}
            quantiles = {"median": float(np.median(values)), "low": low, "high": high}
            params[name] = moments | quantiles | vars(self.diagnostics[name])
        return {
            "chains": self.shape[0],
            "draws": self.shape[1],
            "level": level,
            "params": params,
            "acceptance_rate": self.acceptance_rate,
            "converged": self.converged,
            "warnings": list(self.warnings),
        }

    def predictive(
        self, predict: Predict | None = None, *, draws: int = 200, rng: Seed = None
    ) -> list[Any]:
        """What `predict(params, rng)` returns at each of `draws` random posterior draws."""
        if (predict := predict or self.predict) is None:
            raise InputError("Nothing simulates data here; pass a function predict(params, rng).")
        check_counts(1, draws=draws)
        generator, total = np.random.default_rng(rng), int(np.prod(self.shape))
        return [
            predict({name: float(x.flat[index]) for name, x in self.draws.items()}, generator)
            for index in generator.choice(total, draws, replace=draws > total)
        ]

    def to_arviz(self) -> Any:
        """An `InferenceData` under ArviZ 0.x and a `DataTree` under 1.x."""
        arviz = import_extra("arviz", "arviz", "to_arviz()")
        draws: dict[str, ArrayLike] = {name: x.copy() for name, x in self.draws.items()}
        if arviz.__version__.startswith("0."):
            return arviz.from_dict(posterior=draws)
        return arviz.from_dict({"posterior": draws})

    def summary(self, level: float = 0.95) -> str:
        """A table of the parameters, and the verdict."""
        from perrin.report.posterior_table import posterior_table

        return posterior_table(self, level)

    def plot(self, kind: str = "marginal", *names: str, ax: "Axes | None" = None) -> Any:
        """Draw "trace", "marginal", "autocorrelation" or "joint" for these parameters, or all."""
        from perrin.report.posterior_plots import plot_posterior

        return plot_posterior(self, kind, *names, ax=ax)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one HTML file that opens offline."""
        from perrin.report.html import write_report

        write_report(self, path)

    def __repr__(self) -> str:
        return self.summary()
