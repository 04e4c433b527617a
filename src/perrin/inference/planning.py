"""How precise an experiment will be, before it is done."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from perrin.arrays import Seed
from perrin.errors import InputError
from perrin.inference.posing.coordinates import FIRST_SET
from perrin.inference.posing.options import Options
from perrin.inference.posing.pose import pose
from perrin.inference.posing.recording import Recording
from perrin.inference.search.curvature import coordinate_covariance, standard_errors
from perrin.inference.search.optimiser import maximise
from perrin.inference.search.replicas import on_replicas, replicate
from perrin.inference.simulation import check_counts, complete, simulate, spreads_in
from perrin.mappings import ReadOnly
from perrin.model.equation import Model
from perrin.model.named import as_model

_SIMULATED, _LONGEST = 200_000, 2_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    model: Model
    params: Mapping[str, float]
    stderr: Mapping[str, float]
    """The standard errors to expect. Beyond about half a value, expect only a limit."""
    n: int
    dt: float

    def readings_for(self, name: str, precision: float) -> float:
        """Roughly how many readings a track needs for this relative standard error."""
        if name not in self.stderr or not precision > 0:
            raise InputError(f"Give one of {', '.join(self.stderr)}, and a precision such as 0.05.")
        relative = self.stderr[name] / abs(self.params[name]) if self.params[name] else math.inf
        return float(np.ceil(self.n * (relative / precision) ** 2))

    def to_dict(self) -> dict[str, Any]:
        params = {
            name: {"value": self.params[name], "stderr": e} for name, e in self.stderr.items()
        }
        return {"model": self.model.name, "n": self.n, "dt": self.dt, "params": params}

    def __repr__(self) -> str:
        from perrin.report.fit_table import plan_text

        return plan_text(self)


def plan(
    model: str | Model,
    params: Mapping[str, Any],
    *,
    n: int,
    dt: Any,
    tracks: int = 1,
    dims: int = 1,
    exposure: Any = 0,
    fixed: Iterable[str] = (),
    rng: Seed = 0,
) -> Plan:
    """The precision of a fit to data that `simulate` would give for these arguments.

    `fixed` names the parameters that will be known. The exposure is taken to be known too.
    """
    model, generator = as_model(model), np.random.default_rng(rng)
    check_counts(n=n)
    check_counts(tracks=tracks)
    length = min(n, _LONGEST)
    number = min(tracks, max(2, _LONGEST // length))
    example = simulate(
        model, params, n=length, dt=dt, tracks=number, dims=dims, exposure=exposure, rng=generator
    )
    known = {name: params.get(name, 0.0) for name in ([fixed] if isinstance(fixed, str) else fixed)}
    options: Options = {"exposure": exposure, "fixed": known}
    scattered = [name.removesuffix("_spread") for name in spreads_in(params, model)]
    options["per_track"] = scattered or None
    problem = pose(Recording(example), model, options)

    naming, coordinates = problem.naming, problem.coordinates
    given = {
        name: value for name, value in params.items() if name in (*naming.names, *naming.bases)
    }
    nuisances = [name for name in naming.names if name.endswith("_spread") or name == "start_speed"]
    truth = complete(naming, example, dict.fromkeys(nuisances, 0.0) | given)
    point = np.where(np.isin(naming.names, nuisances), 1.0, 0.0)[None]
    own = [name for name in truth if problem.free[naming.index(name)] and name not in nuisances]
    # Twice over, since a coefficient's coordinate depends on its exponent's.
    for name in own * 2:
        point[:, naming.index(name)] = coordinates.locate(naming.index(name), truth[name], point)
    if nuisances:
        point = maximise(
            problem, point, FIRST_SET, 0.01, moving=np.isin(naming.names, nuisances) & problem.free
        ).point

    copies = max(1, _SIMULATED // example.n_points)
    many = on_replicas(problem, replicate(problem, point[0], copies, generator, kept=slice(None)))
    information = maximise(many, point, FIRST_SET, 0.0, iterations=1).information
    information *= n * tracks / (copies * example.n_points)
    errors = standard_errors(problem, point, coordinate_covariance(problem, information))[0]
    stderr = ReadOnly({name: float(errors[naming.index(name)]) for name in own})
    return Plan(
        model, ReadOnly({name: truth[name] for name in own}), stderr, n, example.step or 0.0
    )
