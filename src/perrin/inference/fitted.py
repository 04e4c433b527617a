"""An equation with its numbers: what a fresh fit and a saved one have in common."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import symengine as se
from numpy.typing import ArrayLike

from perrin.arrays import Floats, Seed
from perrin.data.tracks import Tracks
from perrin.errors import InputError
from perrin.inference.trust.estimate import Estimate, finite
from perrin.model.equation import Model
from perrin.model.symbols import RESERVED, Expr, evaluate
from perrin.saving import saving

if TYPE_CHECKING:
    from perrin.inference.forecasting import Forecast

FORMAT_VERSION = 1


class Design(NamedTuple):
    """How the data were taken."""

    n_tracks: int
    n_points: int
    axes: tuple[str, ...]
    step: float
    """The typical one."""
    length_unit: str | None
    time_unit: str | None
    logged: bool
    epoch: str | None
    """The date at which t = 0."""
    own_error: float = 0.0
    """The root mean square of the errors that came with the readings."""


class Ending(NamedTuple):
    """What is known of the state as a track ends: where a forecast begins."""

    time: float
    mean: Floats
    """(series, states), with any per-track constants last."""
    covariance: Floats
    per_track: tuple[str, ...]


class Spread(NamedTuple):
    """The joint uncertainty of those parameters that the data pin down."""

    names: tuple[str, ...]
    covariance: Floats
    bounds: Mapping[str, tuple[float | None, float | None]]
    """Of those that have any."""


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(ABC):
    model: Model
    params: Mapping[str, float]
    stderr: Mapping[str, float]
    """From the curvature at the optimum: 0 for what is fixed, infinite for what is not seen."""
    converged: bool
    design: Design

    @property
    @abstractmethod
    def estimates(self) -> Mapping[str, Estimate]:
        """Each parameter with its 95% interval and its unit."""

    @property
    @abstractmethod
    def quantities(self) -> Mapping[str, Estimate]:
        """The usual derived quantities, such as the relaxation time."""

    @property
    @abstractmethod
    def log_likelihood(self) -> float: ...

    @property
    @abstractmethod
    def log_evidence(self) -> float: ...

    @property
    @abstractmethod
    def warnings(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def notes(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def provenance(self) -> Mapping[str, Any]:
        """The version, the options, the input's hash and the ranking of the models, if any."""

    @property
    @abstractmethod
    def spread(self) -> Spread: ...

    @abstractmethod
    def ending(self, track: int = -1) -> Ending: ...

    @abstractmethod
    def estimate(self, name: str, level: float = 0.95) -> Estimate: ...

    def interval(self, name: str, level: float = 0.95) -> tuple[float, float]:
        """Of a parameter, a usual quantity or an expression. An open side is the bound."""
        estimate = self.estimate(name, level)
        return estimate.low, estimate.high

    def determined(self, name: str) -> bool:
        """False where the data give only a limit."""
        return self.estimate(name).determined

    def force(self, *, axis: str | None = None, **state: ArrayLike) -> Floats:
        """The dt term, solved for dx or dv, at x=, v= and t=; what is left out is 0.

        Coupled equations give a row an equation. Where each track has its own centre, x counts
        from there. `axis` says whose centre or velocity to use, by default the first axis's.
        """
        return self._term(self.model.drift, axis, state)

    def diffusion(self, *, axis: str | None = None, **state: ArrayLike) -> Floats:
        """Half the square of the dB term, called like `force`."""
        return self._term([noise**2 / 2 for noise in self.model.noise], axis, state)

    def simulate(
        self,
        *,
        n: int | None = None,
        dt: Any = None,
        tracks: int | None = None,
        initial: Any = None,
        rng: Seed = None,
    ) -> Tracks:
        """New tracks from the fitted equation, by default as many and as long as the data."""
        from perrin.inference.forecasting import simulate_like

        return simulate_like(self, self.params, n, dt, tracks, initial, rng)

    def forecast(
        self,
        steps: int = 100,
        *,
        dt: Any = None,
        track: int = -1,
        level: float = 0.95,
        draws: int = 2000,
        rng: Seed = None,
    ) -> "Forecast":
        """The readings to come after a track's last, allowing for the parameters' uncertainty."""
        from perrin.inference.forecasting import forecast

        return forecast(self, steps, dt, track, level, draws, rng)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON, from which `perrin.load` restores the fit."""
        ending, spread = self.ending(), self.spread
        return {
            "format_version": FORMAT_VERSION,
            "model": self.model.name,
            "equation": self.model.equation,
            **{k: v for k, v in self.design._asdict().items() if v or k != "own_error"},
            "axes": list(self.design.axes),
            "converged": self.converged,
            "params": {name: each.to_dict() for name, each in self.estimates.items()},
            "derived": {name: each.to_dict() for name, each in self.quantities.items()},
            "log_likelihood": finite(self.log_likelihood),
            "log_evidence": finite(self.log_evidence),
            "warnings": list(self.warnings),
            "notes": list(self.notes),
            **self.provenance,
            "spread": {"names": list(spread.names), "covariance": spread.covariance.tolist()}
            | ({"bounds": {k: list(v) for k, v in spread.bounds.items()}} if spread.bounds else {}),
            "ending": {
                "time": ending.time,
                "mean": [list(map(finite, row)) for row in ending.mean],
                "covariance": np.nan_to_num(ending.covariance).tolist(),
                "per_track": list(ending.per_track),
            },
        }

    def save(self, path: str | PathLike[str]) -> None:
        text = json.dumps(self.to_dict(), indent=2, allow_nan=False)
        with saving(path, self.provenance["input"]["files"]) as draft:
            draft.write_text(text + "\n", encoding="utf-8")

    def __repr__(self) -> str:
        from perrin.report.fit_table import fit_text

        return fit_text(self)

    def _repr_html_(self) -> str:
        from perrin.report.fit_table import fit_html

        return fit_html(self)

    def _term(self, terms: Any, axis: str | None, state: Mapping[str, ArrayLike]) -> Floats:
        model, axis = self.model, axis or self.design.axes[0]
        if axis not in self.design.axes:
            raise InputError(f"There is no axis {axis!r}; use {', '.join(self.design.axes)}.")
        if len(model.axes) == 1 and (others := sorted({*state} & {"y", "z", "vy", "vz"})):
            raise InputError(
                f"One equation serves every axis, so it has no {others[0]}; give x= or v=, "
                f"with axis={others[0][-1]!r}."
            )
        known: dict[Expr, Any] = dict.fromkeys([*model.states, RESERVED["t"]], np.float64(0))
        for name, value in state.items():
            # A first-order force simply ignores v.
            if name not in RESERVED or name in ("kB", "pi"):
                raise InputError(f"{name!r} is no state; give x, y, z, v, vx, vy, vz or t.")
            if value is not None:
                known[RESERVED[name]] = np.asarray(value, dtype=float)
        shape = np.broadcast_shapes(*map(np.shape, known.values()))
        for name in model.parameters:
            known[se.Symbol(name)] = self.params.get(name, self.params.get(f"{name}_{axis}", 0.0))
        rows = [evaluate(terms[index], known) + np.zeros(shape) for index in model.forced]
        return np.array(rows) if len(rows) > 1 else rows[0]
