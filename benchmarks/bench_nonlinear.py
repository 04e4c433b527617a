"""Nonlinear equations and `learn`, against StochasticForceInference and pymle."""

import contextlib
import io
import os
from functools import partial

import numpy as np
from pymle.core.Model import Model1D
from pymle.core.TransitionDensity import EulerDensity
from pymle.fit.AnalyticalMLE import AnalyticalMLE
from pymle.fit.Minimizer import ScipyMinimizer
from pymle.models.CIR import CIR
from pymle.models.CKLS import CKLS
from pymle.models.GeometricBM import GeometricBM
from SFI import OverdampedLangevinInference, TrajectoryCollection, UnderdampedLangevinInference
from SFI.bases import monomials_up_to, unit_axes, v_components, x_components

import perrin
from benchmarks.harness import deadline, race
from tests.equations import DOUBLE_WELL, GAUSSIAN, first

N, RECORDS = 100_000, 5

# With only as many threads as a small machine has cores, JAX's batched solvers wait on each other.
os.environ.setdefault("NPROC", "16")


def force_inference(x, dt, order, basis, *, selects=False):
    def run():
        with contextlib.redirect_stdout(io.StringIO()):
            tracks = TrajectoryCollection.from_arrays(X=x.reshape(len(x), -1), dt=dt)
            inference = (OverdampedLangevinInference, UnderdampedLangevinInference)[order - 1](
                tracks
            )
            inference.infer_force(basis)
            if selects:
                inference.sparsify_force(criterion="PASTIS")

    return run


def coupled(dims):
    """A ring of wells, each pulled by the next; and the same three kinds of term for the peer."""
    axes = "xyz"[:dims]
    pairs = zip(axes, axes[1:] + axes[0], strict=True)
    model = "; ".join(f"dv{p} = (-g*v{p} + a*{p} - b*{p}^3 + c*{q})*dt + s*dB" for p, q in pairs)
    params = {"g": 0.5, "a": 1, "b": 1, "c": 0.2, "s": 0.7, "error": 0.01}
    x = perrin.simulate(model, params, n=N, dt=0.1, rng=0).positions.T.copy()
    xs, vs, es = x_components(dims), v_components(dims), unit_axes(dims)
    terms = [[vs[i], xs[i], xs[i] * xs[i] * xs[i], xs[(i + 1) % dims]] for i in range(dims)]
    basis = None
    for kind in zip(*terms, strict=True):
        parts = [part * axis for part, axis in zip(kind, es, strict=True)]
        term = sum(parts[1:], parts[0])
        basis = term if basis is None else basis & term
    return model, x, basis


class PymleWell(Model1D):
    def drift(self, x, t):
        a, center, b, _ = self._params
        apart = x - center
        return (a - b * apart * apart) * apart

    def diffusion(self, x, t):
        return np.full_like(x, self._params[3])


def against_pymle(example, peer_model, start, bounds):
    """pymle takes positions as exact and steps as Euler's, and starts near the truth."""
    records = [example.draw(N, seed, error=0)[0] for seed in range(RECORDS)]

    def theirs():
        for x in records:
            with contextlib.redirect_stdout(io.StringIO()):
                simplex = ScipyMinimizer(method="Nelder-Mead", tol=1e-4, options={"maxiter": 5000})
                estimator = AnalyticalMLE(x, bounds, example.dt, EulerDensity(peer_model), simplex)
                estimator.estimate_params(np.array(start))

    def ours(**options):
        return [perrin.fit(x, example.model, dt=example.dt, **options) for x in records]

    euler = {"fixed": {"error": 0}, "scheme": "parabolic"}
    for label, options in {"defaults": {}, "Euler's steps": euler}.items():
        job = f"`{example.model}`, {RECORDS} records of 1e5 points, {label}"
        race(job, partial(ours, **options), "pymle", theirs, 10)


def first_order():
    limits = [(-5, 5), (-5, 5), (0.01, 3), (0.1, 3)]
    against_pymle(GAUSSIAN["overdamped double well"], PymleWell(), [0.5, 2.5, 0.5, 1.0], limits)
    against_pymle(GAUSSIAN["ckls"], CKLS(), [1.0, -0.5, 0.5, 1.0], limits)
    rates = first(
        "cir", {}, lambda x, v, t: 1 - x, lambda x, v, t: 0.5 * abs(x) ** 0.5, 0.01, x=1.0
    )
    against_pymle(rates, CIR(), [0.5, 0.5, 0.3], [(0.01, 10), (0.01, 4), (0.01, 2)])
    prices = first("gbm", {}, lambda x, v, t: 0.02 * x, lambda x, v, t: 0.2 * x, 4e-4, x=1.0)
    against_pymle(prices, GeometricBM(), [0.1, 0.4], [(-1, 1), (0.01, 2)])


def main():
    peer, well = "StochasticForceInference", DOUBLE_WELL.draw(N, 0)[0]
    (x,), (v,), (axis,) = x_components(1), v_components(1), unit_axes(1)
    theirs = force_inference(well, 0.1, 2, (v * axis) & (x * axis) & (x * x * x * axis))
    race(
        "Double well, 1e5 points",
        lambda: perrin.fit(well, DOUBLE_WELL.model, dt=0.1),
        peer,
        theirs,
        200,
    )

    first_order()

    for dims in (2, 3):
        model, tracks, basis = coupled(dims)
        theirs = force_inference(tracks, 0.1, 2, basis)
        race(
            f"Coupled wells, {dims}-D, 1e5 points",
            lambda m=model, x=tracks: perrin.fit(x, m, dt=0.1),
            peer,
            theirs,
            20,
            warm_peer=False,
        )

    cubic = monomials_up_to(3, dim=1, include_v=True, rank="vector")
    theirs = force_inference(well, 0.1, 2, cubic, selects=True)
    race("`learn`, 1e5 points", lambda: perrin.learn(well, dt=0.1, order=2), peer, theirs, 20)

    novel = (
        f"dv = (-g*v + a*x - b*x^3 + {np.random.default_rng().random() * 1e-6}*sin(x))*dt + s*dB"
    )
    deadline(
        "A new equation, compiled and fitted",
        lambda: perrin.fit(well, novel, dt=0.1),
        5,
        warm=False,
    )
