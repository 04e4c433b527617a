import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from scipy.stats import norm

import perrin

LENGTHS = 2 + np.random.default_rng(0).geometric(1 / 6, 4000).clip(0, 30)
TWO = np.where(np.arange(4000) % 10 < 3, 0.1, 3.0)


def coefficients(found):
    return [own["D"] for own in found.params]


@pytest.mark.parametrize(
    "camera", [{}, {"blur": False}, {"blur": False, "error": np.where(TWO < 1, 0.02, 0.08)}]
)
def test_two_populations_among_short_noisy_tracks(walks, camera):
    found = perrin.populations(walks(TWO, LENGTHS, 1, **camera), dt=0.01)
    np.testing.assert_allclose(found.weights, [0.3, 0.7], rtol=0.05)
    np.testing.assert_allclose(coefficients(found), [0.1, 3], rtol=0.1)
    assert found.heterogeneous
    assert (found.membership.argmax(axis=1) == (TWO > 1)).mean() > 0.95


@pytest.mark.parametrize("variation", [0, 0.3])
def test_one_population_is_not_split_even_if_errors_vary(walks, variation):
    errors = 0.03 * np.exp(variation * np.random.default_rng(2).normal(size=2000))
    found = perrin.populations(walks(np.full(2000, 0.1), LENGTHS[:2000], 3, error=errors), dt=0.01)
    assert (found.k, found.heterogeneous) == (1, False)
    assert found.params[0].get("error_variation", 0) == pytest.approx(variation, abs=0.08)


def test_errors_of_each_reading_are_used(walks):
    errors = np.random.default_rng(4).uniform(0.005, 0.08, (2000, 8, 2))
    tracks = walks(TWO[:2000], 8, 5, error=errors)
    found = perrin.populations(tracks, dt=0.01, errors=list(errors))
    np.testing.assert_allclose(coefficients(found), [0.1, 3], rtol=0.1)


def test_the_optimum_and_the_membership_match_a_plain_mixture(walks):
    tracks = walks(np.repeat([1, 4], 150), 6, 6, error=0, blur=False)
    steps = np.diff(tracks, axis=1).reshape(300, -1, 1)

    def joint(p):
        densities = norm(0, np.sqrt(0.02 * np.exp(p[:2]))).logpdf(steps).sum(axis=1)
        return densities + np.log(expit([p[2], -p[2]]))

    best = minimize(lambda p: -logsumexp(joint(p), axis=1).sum(), [0, 1, 0])
    exact = {"exposure": 0, "fixed": {"error": 0}}
    found = perrin.populations([*tracks, tracks[0][:1]], dt=0.01, k=2, **exact)
    assert found.log_likelihood == pytest.approx(-best.fun, abs=1e-4)
    np.testing.assert_allclose(coefficients(found), np.exp(best.x[:2]), rtol=1e-3)
    expected = expit(-np.diff(joint(best.x))[:, 0])
    np.testing.assert_allclose(found.membership[:, 0], [*expected, found.weights[0]], atol=1e-3)
    moved = perrin.populations([1e-9 * x for x in tracks[::-1]], dt=36, k=2, **exact)
    np.testing.assert_allclose(np.array(coefficients(moved)) * 3600e18, coefficients(found), 1e-3)


def test_intervals_cover_where_those_for_known_membership_would_not(walks):
    hits, naive = [], []
    for seed in range(40):
        truth = np.where(np.random.default_rng(seed).random(400) < 0.4, 1.0, 3.0)
        tracks = walks(truth, 5, seed, error=0, blur=False)
        found = perrin.populations(tracks, dt=0.01, k=2, exposure=0, fixed={"error": 0})
        estimates = {0.4: found.shares[0], 1: found.estimates[0]["D"], 3: found.estimates[1]["D"]}
        hits += [each.low <= value <= each.high for value, each in estimates.items()]
        naive.append(abs(found.weights[0] - 0.4) < 1.96 * np.sqrt(0.24 / 400))
    assert np.mean(hits) > 0.88
    assert np.mean(naive) < 0.75


def test_populations_of_another_equation():
    rng, tracks = np.random.default_rng(7), []
    for velocity in np.repeat([-0.6, 0.6], [100, 200]):
        tracks.append(np.cumsum(velocity + rng.normal(size=20)))
    found = perrin.populations(tracks, "drift", dt=1)
    pairs = sorted(zip([own["velocity"] for own in found.params], found.weights, strict=True))
    np.testing.assert_allclose(pairs, [(-0.6, 1 / 3), (0.6, 2 / 3)], atol=0.06)


def test_the_command_and_the_plot(walks, table, run, tmp_path):
    tracks = walks(TWO[:300], 8, 8)
    table(tracks).to_csv(source := tmp_path / "in.csv", index=False)
    done = run("populations", source, "--dt", "0.01", "--json", "--output", tmp_path / "out.csv")
    assert json.loads(done.stdout)["k"] == 2
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 301
    assert run("populations", source, "--k", "0").returncode == 2
    found = perrin.populations(tracks, dt=0.01)
    assert "2 populations" in repr(found)
    bars = found.plot(Figure().add_subplot()).patches
    assert sum(bar.get_height() for bar in bars) == pytest.approx(300)


def test_single_molecules_are_bound_or_free(real_data, run):
    path = real_data / "tracks" / "single_molecules.csv"
    done = run("populations", path, "--dt", "7.48 ms", "--scale", "0.16 um", "--json")
    found = [
        (p["params"]["D"]["value"], p["weight"]) for p in json.loads(done.stdout)["populations"]
    ]
    assert found[-1][0] > 1
    assert sum(share["value"] for D, share in found if D < 0.1) == pytest.approx(0.17, abs=0.05)


@pytest.mark.parametrize(
    ("model", "truth"), [("diffusion", {"D": 1}), ("persistent", {"gamma": 0.3, "sigma": 1})]
)
def test_so_many_readings_that_intervals_come_from_the_curvature(model, truth):
    tracks = perrin.simulate(model, truth | {"error": 0.3}, n=160, dt=1, tracks=2000, rng=0)
    found = perrin.populations(tracks, model, k=1).estimates[0]
    for name, value in truth.items():
        assert found[name].low < found[name].value < found[name].high
        assert abs(found[name].value - value) < 4 * found[name].stderr


def test_hot_pixels_change_no_estimate(walks):
    tracks = walks(TWO[:300], 12, seed=5)
    clean = perrin.populations(tracks, dt=0.01)
    found = perrin.populations([*tracks, *[np.ones((12, 2))] * 20], dt=0.01)
    assert coefficients(found) == pytest.approx(coefficients(clean), rel=0.01)
    assert found.weights == pytest.approx(clean.weights, abs=0.002)
    assert found.step_weights == pytest.approx(clean.step_weights, abs=0.002)
    assert (found.membership[300:, 0] == 1).all()
    assert "20 tracks whose position never changes" in found.warnings[0]


def test_each_of_very_many_tracks_is_judged_on_its_own_readings(walks):
    is_slow, lengths = np.arange(9000) < 3000, np.random.default_rng(0).integers(10, 20, 9000)
    tracks = walks(np.where(is_slow, 0.005, 0.5), lengths, 0, error=0, blur=False)
    found = perrin.populations(tracks, k=2, dt=0.01, exposure=0, fixed={"error": 0})
    assert coefficients(found) == pytest.approx([0.005, 0.5], rel=0.02)
    assert np.array_equal(found.membership[:, 0] > 0.5, is_slow)
