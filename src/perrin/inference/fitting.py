"""`perrin.fit`."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from perrin.engine.digest import Digest
from perrin.errors import ConvergenceError
from perrin.inference.cohorts.summed import Summed
from perrin.inference.posing.coordinates import FIRST_SET
from perrin.inference.posing.domain import check_domain
from perrin.inference.posing.options import Options, is_auto
from perrin.inference.posing.pose import pose
from perrin.inference.posing.problem import Problem
from perrin.inference.posing.recording import prepare
from perrin.inference.result import Fit
from perrin.inference.search.coarseness import correction_for
from perrin.inference.search.frequencies import canonical_phases
from perrin.inference.search.optimiser import Optima, maximise
from perrin.inference.search.strategy import search
from perrin.inference.trust.intervals import LEVEL, Solution
from perrin.model.equation import Model
from perrin.model.named import as_model
from perrin.model.roles import roles_of


def fit(data: Any, model: str | Model = "auto", **options: Unpack[Options]) -> Fit:
    """Fit a Langevin equation, given by name or as text, by maximum likelihood.

    `data` is a `Tracks`, a path, a data frame, an array of shape (n,) or (n, axes), or a list of
    arrays. "auto" takes the best model of `perrin.compare`.

    dt, t: an array's time step, or its times.
    errors: each reading's own standard deviation, shaped like the data.
    exposure: the time over which a reading was averaged. Left out, it is allowed for.
    fixed: values by parameter name: numbers, text such as "22 degC", or (value, uncertainty).
    priors: SciPy frozen distributions by name. The fit is then the posterior's maximum.
    start, bounds: values, and (low, high) pairs, by name. Neither is needed.
    per_track: parameters that each track has its own value of; by default a named model's center.
    scheme, substeps: "parabolic" holds the force constant over each of `substeps` parts of a step.
    band, exclude: (low, high) in cycles per unit of time, or lists of such, to fit within and
        to leave out. For linear equations.
    bad_readings: "keep" to fit even readings that leap off the path and straight back.
    executor: a Dask client or a `concurrent.futures` executor, over which to sum the likelihood.
    """
    if is_auto(model):
        from perrin.inference.comparison import compare

        return compare(data, **options).best
    model = as_model(model)
    executor = options.pop("executor", None)
    problem = pose(prepare(data, options), model, options)
    if executor is None:
        return Fit.of(solve(problem), options)
    solution = solve(problem.on(Summed.over(problem.likelihood, executor)))
    # The fit may outlive the workers, so they find its intervals now.
    solution.intervals(np.flatnonzero(problem.free).tolist(), LEVEL)
    here = problem.on(Digest.over(problem.likelihood)).near(solution.optimum.point[0])
    return Fit.of(replace(solution, problem=here), options)


def solve(problem: Problem) -> Solution:
    model = problem.system.model
    first_values = problem.coordinates.value(problem.balanced[0, 0])
    guess = dict(zip(problem.naming.bases, first_values, strict=True))
    if not model.is_linear or model.is_driven:
        check_domain(model, problem.tracks, guess, problem.fixed.get("error") == 0, looks=1000)
    problem = problem.on(Digest.over(problem.likelihood))
    optimum = search(problem)
    if optimum.value[0] == -np.inf:
        if not model.is_linear:
            check_domain(model, problem.tracks, guess, exact=True)
        raise ConvergenceError(
            f"The likelihood of {model.name!r} overflows or vanishes from every start; check the "
            "fixed values and the equation's signs, or give start values."
        )
    if roles_of(model).phases:
        point = canonical_phases(problem, optimum.point[0])
        start = Optima.unscored(point[None], optimum.probes)
        again = maximise(problem, start, FIRST_SET, 0.0, iterations=1)
        optimum = again._replace(converged=optimum.converged, gain=optimum.gain)
    problem = problem.near(optimum.point[0])
    passes = tuple(problem.likelihood.passes)
    return Solution(problem, optimum, correction_for(problem, optimum), passes)
