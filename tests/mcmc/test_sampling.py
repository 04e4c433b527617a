"""What the sampler accepts, what it returns, and how it fails."""

import itertools
import math
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import perrin
from perrin.errors import InputError, PerrinWarning
from perrin.mcmc.sampler import sample_density

pytestmark = pytest.mark.filterwarnings("error")


def standard(p):
    return -(p @ p) / 2


@pytest.fixture(scope="module")
def posterior():
    return perrin.sample(standard, {"a": 0, "b": 1}, bounds={"b": (0, None)}, rng=0)


@pytest.mark.parametrize(
    ("function", "data"),
    [
        (lambda p: -((p[0] - 3) ** 2) / 2, None),
        (lambda p, data: -((p[0] - data[0] - data[1]) ** 2) / 2, [1, 2]),
        (lambda p, a, b: -((p - a - b) ** 2) / 2, (1, 2)),
        (lambda p, data: -((p[0] - data["a"]) ** 2) / 2, {"a": 3}),
    ],
)
def test_data_reach_the_function(function, data):
    samples, rate = perrin.mcmc_sample(function, data, [0], n_samples=4001, burn_in=0, rng=0)
    assert samples.shape == (4001, 1)
    assert (samples.mean(), samples.std()) == pytest.approx((3, 1), abs=0.06)
    assert 0.5 < rate < 1


def test_a_series_names_the_parameters():
    found = perrin.sample(standard, pd.Series({"a": 0.0, "b": 1.0}), bounds={"b": (0, None)}, rng=0)
    assert found.draws["a"].min() < 0 < found.draws["b"].min()


def test_a_seed_fixes_the_draws_whether_vectorized_or_not():
    def run(function, rng, **options):
        return perrin.mcmc_sample(function, None, [0.0], None, [2.0], rng=rng, **options)[0]

    first = run(standard, 5)
    assert np.array_equal(first, run(standard, np.random.default_rng(5)))
    assert np.array_equal(first, run(lambda p: -(p[:, 0] ** 2) / 2, 5, vectorized=True))
    assert not np.isin(first, run(standard, 6)).any()
    assert not np.isin(first[:2500], first[2500:]).any()


@pytest.mark.parametrize("covariance", [np.eye(2), np.ones((2, 2)), np.diag([np.inf, np.nan])])
def test_batched_density_with_a_transform_and_any_first_guess(covariance):
    def log_density(points):
        assert points.flags.c_contiguous
        assert (points[:, 1] > 0).all()
        return -np.sum(points**2, axis=1) / 2

    found = sample_density(
        log_density,
        [0, 0],
        bounds=[None, (0, None)],
        covariance=covariance,
        transform=lambda points: {"square": np.sum(points**2, axis=1)},
        predict=lambda params, rng: params["square"] + rng.normal(),
        chains=8,
        rng=0,
    )
    assert found.draws["square"].shape == (8, 2500)
    assert found.interval("square", 0.9) == pytest.approx(-2 * np.log([0.95, 0.05]), rel=0.08)
    assert np.var(found.predictive(draws=10_000, rng=0)) == pytest.approx(4 + 1, rel=0.08)


@pytest.mark.parametrize("kind", [KeyError, ValueError, ZeroDivisionError])
def test_an_exception_surfaces_with_the_parameters(kind):
    def fails(p):
        if p[0] > 2:
            raise kind("mine")
        return standard(p)

    with pytest.raises(kind, match="mine") as caught:
        perrin.sample(fails, [0], rng=0)
    assert "called at" in caught.value.__notes__[0]


def test_a_domain_error_far_outside_the_posterior_does_no_harm():
    def unbounded(p):
        return 400 * math.log(p[0]) - 400 * p[0]

    samples, _ = perrin.mcmc_sample(unbounded, None, [1.0], n_samples=400_000, rng=0)
    assert samples.std() == pytest.approx(401**0.5 / 400, rel=0.01)


def test_nan_is_reported_with_the_parameters():
    with pytest.warns(PerrinWarning, match=r"NaN at x = \d"):
        found = perrin.sample(lambda p: np.nan if p[0] > 1 else standard(p), {"x": 0}, rng=0)
    assert found.draws["x"].max() < 1


def test_a_density_that_turns_nan_is_reported():
    calls = itertools.count()
    with pytest.raises(InputError, match="now NaN or -inf at p0"):
        perrin.sample(lambda p: np.nan if next(calls) > 50 else standard(p), [1], rng=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"log_likelihood_fn": lambda p: -np.inf}, "-inf at the start, p0 = 0.25, p1 = 3"),
        ({"log_likelihood_fn": lambda p: np.nan}, "nan at the start, p0 = 0.25"),
        ({"log_likelihood_fn": lambda p: np.inf if p[0] > 2 else standard(p)}, r"\+inf at p0"),
        ({"log_likelihood_fn": lambda p: p}, "return one number"),
        ({"log_likelihood_fn": lambda p: None}, "returned a NoneType"),
        ({"log_likelihood_fn": lambda p: 0.0, "vectorized": True}, "one number a point"),
        ({"log_likelihood_fn": 3}, "give a function"),
        ({"initial_params": None}, "one finite number a parameter"),
        ({"param_bounds": [(0, 1)]}, "give 2 pairs"),
        ({"param_bounds": (0, 1)}, "give 2 pairs"),
        ({"param_bounds": [(0, 1), (4, 2)]}, "low < high"),
        ({"param_bounds": [(0, 1), (0, 1)]}, "p1 = 3 is out of bounds"),
        ({"proposal_std": [1, 2, 3]}, "one positive number, or 2"),
        ({"proposal_std": 0}, "one positive number"),
        ({"n_samples": 0}, "n_samples is 0"),
        ({"burn_in": -1}, "burn_in is -1"),
    ],
)
def test_bad_input_gets_one_line(options, message):
    with pytest.raises(InputError, match=message) as caught:
        perrin.mcmc_sample(**{"log_likelihood_fn": standard, "initial_params": [0.25, 3]} | options)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (standard, {"draws": 20}),
        (lambda p: 0.0, {"bounds": [(0, None)]}),
        (lambda p: -np.log(p[0]), {"bounds": [(0, 2)]}),
        pytest.param(lambda p: -np.logaddexp(0, -p[0]), {"draws": 500}, marks=pytest.mark.slow),
    ],
)
def test_too_few_draws_and_improper_densities_are_not_converged(function, options):
    with pytest.warns(PerrinWarning, match="Not converged") as caught:
        assert not perrin.sample(function, [1], rng=0, **options).converged
    assert caught[0].filename == __file__


def test_ctrl_c_keeps_the_draws_so_far():
    def interrupted_after(calls):
        counter = itertools.count()

        def log_density(p):
            if next(counter) == calls:
                raise KeyboardInterrupt
            return standard(p)

        return perrin.sample(log_density, [0], draws=100_000, rng=0)

    with pytest.warns(PerrinWarning, match="Interrupted after"):
        draws = interrupted_after(20_000).draws["p0"]
    assert 10_000 < draws.size < 20_000
    assert draws.std() == pytest.approx(1, abs=0.03)
    with pytest.warns(PerrinWarning, match="Interrupted before the first draw|a rough picture"):
        rough = interrupted_after(2500)
    assert not rough.converged
    assert rough.draws["p0"].std() == pytest.approx(1, abs=0.15)
    with pytest.raises(KeyboardInterrupt):
        interrupted_after(50)


def test_ctrl_c_in_a_repeated_run_keeps_the_whole_first_one(monkeypatch):
    def log_density(p):
        if repeating and next(calls) == 3000:
            raise KeyboardInterrupt
        return standard(p)

    first, repeating, calls = perrin.sample(standard, [0], rng=0), [], itertools.count()
    monkeypatch.setattr("perrin.mcmc.sampler._has_stuck", lambda _: repeating.append(1) or True)
    with pytest.warns(PerrinWarning, match="Interrupted while repeating"):
        assert np.array_equal(perrin.sample(log_density, [0], rng=0).draws["p0"], first.draws["p0"])


def test_a_short_run_imports_nothing_heavy():
    script = (
        "import sys, perrin; perrin.mcmc_sample(lambda p: -p @ p, None, [0.0], rng=0);"
        "assert not {'numba', 'scipy', 'matplotlib', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_summary_states_its_level_and_verdict(posterior):
    assert "95% interval" in repr(posterior)
    assert "68.3% interval" in posterior.summary(0.683)
    assert posterior.summary().splitlines()[-1].startswith("Converged")
    row = posterior.to_dict()["params"]["a"]
    assert (row["low"], row["high"], row["sd"]) == pytest.approx((-1.96, 1.96, 1), rel=0.05)


def test_posterior_is_frozen_and_can_be_pickled(posterior):
    with pytest.raises(ValueError, match="read-only"):
        posterior.draws["a"][0, 0] = 1
    with pytest.raises(TypeError):
        posterior.draws["a"] = None
    assert repr(pickle.loads(pickle.dumps(posterior))) == repr(posterior)


def test_plots_draw_on_the_axes_they_are_given(posterior):
    trace, marginal, joint, lags = Figure().subplots(4)
    assert posterior.plot("trace", "a", ax=trace) is trace
    assert np.array_equal(trace.lines[2].get_ydata(), posterior.draws["a"][2])
    density, edges, _ = posterior.plot("marginal", "b", ax=marginal).patches[0].get_data()
    assert density == pytest.approx(0.798 * np.exp(-((edges[1:] - edges[1] / 2) ** 2) / 2), abs=0.1)
    contours = posterior.plot("joint", "a", "b", ax=joint).collections[1].get_paths()
    radii = [np.median(np.hypot(*path.vertices.T)) for path in contours]
    assert radii == pytest.approx(np.sqrt(-2 * np.log([0.05, 0.5])), rel=0.1)
    assert posterior.plot("autocorrelation", "a", ax=lags).lines[1].get_ydata()[0] == 1
    with pytest.raises(InputError, match="use a, b"):
        posterior.plot("trace", "c")
