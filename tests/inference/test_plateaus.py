"""Limits where the likelihood levels off: no mass, or no pull."""

import numpy as np
import pytest
from scipy import signal

import perrin
from perrin.inference.search.massless import _scaling
from perrin.inference.trust.calibration import calibrated_sigmas
from perrin.model.named import as_model

BOLTZMANN = 1.380649e-23
WALK, TRAP = {"D": 1, "error": 0.1}, {"rate": 1, "D": 1, "error": 0.05}


def trapped(n, dt, seed):
    """A trap of rate 1 and variance 1, from equilibrium."""
    kicks = np.random.default_rng(seed).normal(size=n)
    kicks[1:] *= np.sqrt(-np.expm1(-2 * dt))
    return signal.lfilter([1], [1, -np.exp(-dt)], kicks)


@pytest.mark.parametrize(
    ("model", "fixed", "powers"),
    [
        ("oscillator", [], {"gamma": 1, "omega": 0.5, "center": 0, "sigma": 1}),
        (
            "inertial_bead",
            ["temperature"],
            {"mass": -1, "friction": 0, "stiffness": 0, "center": 0},
        ),
        ("dv = -v/tau*dt + sqrt(2*D)/tau*dB", [], {"tau": -1, "D": 0}),
        ("oscillator", ["omega"], {}),
    ],
)
def test_the_way_to_no_mass_is_read_from_the_equation(model, fixed, powers):
    model = as_model(model)
    free = tuple(name for name in model.parameters if name not in fixed)
    assert _scaling(model, free) == pytest.approx(powers)


@pytest.mark.parametrize(
    ("n", "tracks", "seed"), [(1000, 1, 0), (1000, 1, 4), (10**6, 1, 5), (5000, 200, 2)]
)
def test_all_that_grows_as_the_mass_vanishes_is_open_together(n, tracks, seed):
    walk = perrin.simulate("diffusion", WALK, n=n, tracks=tracks, dt=0.1, rng=seed)
    fit = perrin.fit(walk, "oscillator")
    assert fit.params["gamma"] < 1e10
    for name in ("gamma", "omega", "sigma", "rms_speed", "frequency"):
        assert fit.interval(name)[1] == np.inf
    assert fit.interval("quality_factor")[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize(("tracks", "missing"), [(1000, 0), (10, 0.2)])
def test_the_limits_at_the_edge_of_a_narrow_plateau_agree(tracks, missing):
    x = perrin.simulate("trap", TRAP, n=10**7 // tracks, tracks=tracks, dt=0.1, rng=0).positions[0]
    x = np.where(np.random.default_rng(0).random(len(x)) < missing, np.nan, x)
    fit = perrin.fit(np.split(x, tracks), "oscillator", dt=0.1)
    gamma, sigma, speed = map(fit.interval, ("gamma", "sigma", "rms_speed"))
    assert gamma[1] == sigma[1] == speed[1] == np.inf
    # The valley is so narrow that D, which is sigma**2 / (2 gamma**2), stays near the truth.
    assert sigma[0] == pytest.approx(2**0.5 * gamma[0], rel=0.025)
    assert speed[0] == pytest.approx(sigma[0] / (2 * gamma[0]) ** 0.5, rel=0.005)


def test_a_pull_that_may_be_zero_leaves_open_what_divides_by_it():
    fits = (perrin.fit(trapped(200, 0.015, seed), "trap", dt=0.015) for seed in range(6))
    vague = [fit for fit in fits if fit.interval("rate")[0] == 0]
    assert len(vague) > 3
    for fit in vague:
        assert fit.interval("rms_position")[1] == np.inf
        assert fit.interval("rate/D")[0] == 0


@pytest.mark.parametrize(
    ("model", "origin"), [("trap", 0), ("dx = (a - k*x)*dt + s*dB", 1000)], ids=["named", "signed"]
)
def test_a_forecast_from_two_relaxation_times_holds_what_comes(model, origin):
    held = []
    for seed in range(120):
        x = origin + trapped(100, 0.04, seed)
        fit = perrin.fit(x[:50], model, dt=0.04, exposure=0, fixed={"error": 0})
        forecast = fit.forecast(50, draws=200, rng=seed)
        held.append(forecast.low[0, -1] < x[-1] < forecast.high[0, -1])
    assert 0.88 < np.mean(held) < 0.99


@pytest.mark.parametrize("model", ["dx = (a - k*x)*dt + s*dB", "dx = (a - w**2*x)*dt + s*dB"])
def test_a_forecast_with_a_vague_pull_does_not_depend_on_the_origin(model):
    x, options = trapped(50, 0.04, 1), {"dt": 0.04, "exposure": 0, "fixed": {"error": 0}}
    near, far = (
        perrin.fit(x + at, model, **options).forecast(50, draws=20_000, rng=0) for at in (0, 100)
    )
    assert far.high - 100 == pytest.approx(near.high, abs=0.2)
    assert far.low - 100 == pytest.approx(near.low, abs=0.2)


@pytest.mark.parametrize(
    ("model", "fixed", "friction"),
    [
        ("inertial_bead", {"mass": 3e-3, "temperature": 1 / BOLTZMANN}, "friction"),
        ("inertial_bead", {"mass": 1e-6, "temperature": 1 / BOLTZMANN}, "friction"),
        ("oscillator", {"gamma": 1e7}, "gamma/omega**2"),
        ("oscillator", {"omega": 300}, "gamma/omega**2"),
        ("dv = (-1e5*v - k*(x - c))*dt + s*dB", {}, "1e5/k"),
    ],
)
def test_a_given_mass_or_friction_may_leave_inertia_no_part(model, fixed, friction):
    x = trapped(2000, 0.1, 2)
    fit = perrin.fit(x, model, dt=0.1, fixed=fixed)
    assert fit.converged
    assert fit.log_likelihood > perrin.fit(x, "trap", dt=0.1).log_likelihood - 3
    assert fit.estimate(friction).value == pytest.approx(1, rel=0.3)


@pytest.mark.slow
def test_simulated_thresholds_are_on_average_the_quantile_of_real_experiments():
    options, sigmas, thresholds = {"dt": 0.04, "exposure": 0, "fixed": {"error": 0}}, [], []
    for seed in range(1000):
        x = trapped(200, 0.04, seed)
        fit = perrin.fit(x, "trap", **options)
        held = perrin.fit(x, "trap", **options | {"fixed": {"error": 0, "rate": 1}})
        sigmas.append(np.sqrt(2 * max(fit.log_likelihood - held.log_likelihood, 0)))
        if seed < 60:
            problem, best = fit.solution.problem, fit.solution.optimum.point[0]
            values = [held.params[name] for name in problem.naming.names if name in held.params]
            end = np.zeros(len(best))
            end[:3] = [problem.coordinates.locate(i, values[i])[0] for i in range(3)]
            thresholds.append(calibrated_sigmas(problem, best, fit.solution.errors, end, 0, 0.95))
    assert np.mean(thresholds) == pytest.approx(np.quantile(sigmas, 0.95), abs=0.15)
