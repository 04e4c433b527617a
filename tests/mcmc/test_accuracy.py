"""Draws against closed forms and published posteriors."""

import json
import math
import zipfile

import numpy as np
import pytest
from scipy import stats

import perrin
from perrin.mcmc import moves
from perrin.mcmc.sampler import sample_density

pytestmark = pytest.mark.filterwarnings("error")
POSITIVE = (0, None)


def assert_moments(draws, mean, sd):
    assert abs(draws.mean() - mean) < 0.1 * sd
    assert abs(draws.std() / sd - 1) < 0.05


def assert_follows(draws, cdf):
    levels = cdf(draws.ravel())
    assert stats.kstest(levels, "uniform").statistic < 0.025
    assert 0.004 < np.mean(levels < 0.01) < 0.018
    assert 0.004 < np.mean(levels > 0.99) < 0.018


def normal(params, y):
    mean, sd = params
    return -len(y) * np.log(sd) - 0.5 * np.sum((y - mean) ** 2) / sd**2


def funnel(p):
    return -(p[0] ** 2) / 18 - 0.5 * np.sum(p[1:] ** 2) * math.exp(-p[0]) - (len(p) - 1) * p[0] / 2


@pytest.mark.parametrize(
    ("unit", "origin", "start"),
    [(1, 0, [0, 1]), (1, 0, [1e6, 1e-6]), (1e-15, 0, [1, 1]), (1e12, 0, [1, 1]), (1, 1e9, [0, 1])],
)
def test_mean_and_sd_of_a_normal_sample_from_any_start_in_any_units(unit, origin, start):
    y = np.random.default_rng(0).normal(5, 2, 30)
    samples, _ = perrin.mcmc_sample(normal, y * unit + origin, start, [None, POSITIVE], rng=1)
    assert_follows((samples[:, 0] - origin) / unit, stats.t(28, y.mean(), y.std() / 28**0.5).cdf)
    assert_follows((samples[:, 1] / unit) ** 2, stats.invgamma(14, scale=15 * y.var()).cdf)


@pytest.mark.parametrize(
    ("law", "start", "bounds"),
    [
        (stats.beta(8, 3), 0.5, (0, 1)),
        (stats.beta(0.3, 0.5), 0.5, (0, 1)),
        (stats.gamma(4, scale=1e-15), 1, POSITIVE),
        (stats.expon(), 0, POSITIVE),
        (stats.expon(), 5, None),
        (stats.norm(2e-15, 1e-16), 9e-15, (1e-15, 1e-14)),
        (stats.norm(2e-15, 1e-16), 1, (-1e300, 10)),
        (stats.truncnorm(-np.inf, -1), -4, (None, -1)),
        (stats.cauchy(), 1e5, None),
    ],
)
def test_known_laws(law, start, bounds):
    posterior = sample_density(lambda x: law.logpdf(x[:, 0]), [start], bounds=[bounds], rng=2)
    assert_follows(posterior.draws["p0"], law.cdf)


def test_flat_target_has_variance_one_twelfth_and_no_draw_on_a_bound():
    samples, rate = perrin.mcmc_sample(lambda p: 0.0, None, [0.5], [(0, 1)], 0.5, rng=0)
    assert_moments(samples, 0.5, 12**-0.5)
    assert 0 < samples.min() < samples.max() < 1
    assert rate == pytest.approx(np.mean(np.diff(samples[:, 0]) != 0), abs=0.01)


def test_banana():
    def banana(p):
        return -(p[0] ** 2) / 200 - 0.5 * (p[1] + 0.03 * p[0] ** 2 - 3) ** 2

    draws = perrin.sample(banana, {"x": 0, "y": 0}, rng=0).draws
    assert_moments(draws["x"], 0, 10)
    assert_moments(draws["y"], 0, 19**0.5)


def rosenbrock(points):
    bends, pulls = points[:, 1:] - points[:, :-1] ** 2, 1 - points[:, :-1]
    return -np.sum(100 * bends**2 + pulls**2, axis=1) / 20


@pytest.mark.parametrize(
    "turn",
    [np.eye(4)[[2, 0, 3, 1]], stats.ortho_group.rvs(4, random_state=0)],
    ids=["axes", "skew"],
)
@pytest.mark.slow
def test_rosenbrock_ridge_to_its_tip(turn):
    found = perrin.sample(lambda p: rosenbrock(p @ turn.T), [0.5] * 4, vectorized=True, rng=0)
    third = np.tensordot(turn[2], list(found.draws.values()), 1)
    assert_moments(third, 1.045, 1.501)  # By quadrature, one link of the chain at a time.
    assert 0.004 < np.mean(third > 7) < 0.009


def test_a_ridge_whose_end_was_not_found_is_not_converged(monkeypatch):
    monkeypatch.setattr("perrin.mcmc.tuning.most_evaluations", lambda size: 100_000)
    turn = stats.ortho_group.rvs(4, random_state=0)
    with pytest.warns(perrin.errors.PerrinWarning, match="did not find the end of a ridge"):
        perrin.sample(lambda p: rosenbrock(p @ turn.T), [0.5] * 4, vectorized=True, rng=4)


def test_correlated_normal_in_twenty_dimensions():
    rotation = stats.ortho_group.rvs(20, random_state=0)
    whiten = rotation / np.geomspace(0.01, 100, 20)[:, None]
    samples, _ = perrin.mcmc_sample(
        lambda p: -np.sum((whiten @ p) ** 2) / 2, None, [99] * 20, rng=0
    )
    for column in whiten @ samples.T:
        assert_moments(column, 0, 1)


def test_funnel_down_to_its_neck():
    assert_follows(perrin.sample(funnel, [1] * 10, rng=0).draws["p0"], stats.norm(0, 3).cdf)


def test_distant_modes_get_their_weights():
    def two_modes(p):
        return np.logaddexp(np.log(0.3) - p @ p / 2, np.log(0.7 / 8) - np.sum((p - 50) ** 2) / 8)

    draws = perrin.sample(two_modes, [0, 0, 0], rng=0).draws["p0"]
    assert_follows(draws, lambda x: 0.3 * stats.norm.cdf(x) + 0.7 * stats.norm.cdf(x, 50, 2))


def test_long_flat_tail_gets_its_weight():
    def shelf(p):
        return np.log(1e-3 + np.exp(-(p[0] ** 2) / 2)) - 50 * (p[1] - np.tanh(p[0])) ** 2

    draws = perrin.sample(shelf, [0, 0], bounds=[(-5, 995), None], rng=0).draws["p0"]
    peak = math.sqrt(2 * math.pi)
    assert_follows(draws, lambda x: (1e-3 * (x + 5) + peak * stats.norm.cdf(x)) / (1 + peak))


@pytest.mark.filterwarnings("ignore::perrin.errors.PerrinWarning")
def test_the_checks_catch_a_sampler_without_the_hastings_correction(monkeypatch):
    monkeypatch.setattr(moves, "_levels", lambda kernel, points, heights: np.array([heights] * 3))
    monkeypatch.setattr("perrin.mcmc.tuning.most_evaluations", lambda size: 0)
    with pytest.raises(AssertionError):
        assert_moments(perrin.sample(lambda p: -p @ p / 2, [0], rng=0).draws["p0"], 0, 1)


def published(real_data, name):
    with zipfile.ZipFile(real_data / "statistics" / f"{name}.json.zip") as archive:
        return {k: np.array(v) for k, v in json.loads(archive.read(archive.namelist()[0])).items()}


def test_eight_schools(real_data):
    def schools(p, y, sigma):
        mu, tau, z = p[0], p[1], p[2:]
        prior = -(mu**2) / 50 - np.log1p(tau**2 / 25) - z @ z / 2
        return prior - np.sum(((y - mu - tau * z) / sigma) ** 2) / 2

    data = published(real_data, "eight_schools")
    bounds = [None, POSITIVE] + [None] * 8
    samples, _ = perrin.mcmc_sample(schools, (data["y"], data["sigma"]), [1] * 10, bounds, rng=0)
    assert_moments(samples[:, 0], 4.41, 3.31)
    assert_moments(samples[:, 1], 3.60, 3.20)


@pytest.mark.slow
def test_garch(real_data):
    def garch(p, y):
        mu, a0, a1, b1 = p
        if a1 + b1 >= 1:
            return -math.inf
        variance, total = 0.25, 0.0
        for value in y:
            total -= (math.log(variance) + (value - mu) ** 2 / variance) / 2
            variance = a0 + a1 * (value - mu) ** 2 + b1 * variance
        return total

    y, bounds = published(real_data, "garch11")["y"], [None, POSITIVE, (0, 1), (0, 1)]
    samples, _ = perrin.mcmc_sample(garch, y, [0, 1, 0.3, 0.3], bounds, rng=0)
    expected = [(5.050, 0.124), (1.471, 0.572), (0.567, 0.127), (0.293, 0.125)]
    for column, moments in zip(samples.T, expected, strict=True):
        assert_moments(column, *moments)
