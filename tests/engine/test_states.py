"""The simulator, the smoother and forecasts."""

import numpy as np
import pytest
from scipy import signal, stats

import perrin
from tests import dense
from tests.equations import DOUBLE_WELL, KICKED

OSCILLATOR = {"gamma": 0.5, "omega": 2, "center": 0.3, "sigma": 0.7}
LINEAR = [[0, 1], [-4, -0.5]], [0, 1.2], [0, 0.49]


def test_simulated_readings_have_the_exact_covariance():
    design = {"n": 4, "dt": 0.8, "tracks": 40_000, "exposure": 0.5, "initial": [1, 0]}
    x = perrin.simulate("oscillator", OSCILLATOR, **design, rng=0).positions.reshape(-1, 4)
    mean, covariance, response = dense.joint_law(0.8 * np.arange(4), *LINEAR, 1, 0.5, 0)
    whitened = np.linalg.solve(
        np.linalg.cholesky(covariance[:4, :4]), (x - (mean + response[:, 0])[:4]).T
    )
    np.testing.assert_allclose(whitened.mean(axis=1), 0, atol=0.02)
    np.testing.assert_allclose(np.cov(whitened), np.eye(4), atol=0.025)


def test_tracks_start_in_equilibrium():
    x = perrin.simulate(
        "trap", {"rate": 2, "D": 3, "center": 5}, n=2, dt=1e-4, tracks=20_000, rng=0
    )
    assert (x.positions.mean(), x.positions.var()) == pytest.approx((5, 1.5), rel=0.03)


def test_a_double_well_fills_boltzmanns_distribution():
    x = perrin.simulate(DOUBLE_WELL.model, DOUBLE_WELL.truth, n=200_000, dt=1, rng=0).positions
    grid = np.linspace(-4, 4, 2001)
    weights = np.exp((grid**2 / 2 - grid**4 / 4) / 0.49)
    for power in (2, 4):
        assert np.mean(x**power) == pytest.approx(
            np.average(grid**power, weights=weights), rel=0.015
        )


def test_geometric_motion_is_log_normal():
    x = perrin.simulate("gbm", {"mu": 0.1, "sigma": 0.2}, n=2, dt=1, tracks=20_000, rng=0).positions
    assert stats.kstest(np.log(x[0, 1::2]), stats.norm(0.08, 0.2).cdf).statistic < 0.015


def test_two_unit_jumps_a_step_give_variance_two():
    params = {"mu": 0, "sigma": 0, "size": 1, "rate": 2, "mean": 0}
    steps = np.diff(perrin.simulate("merton", params, n=100_000, dt=1, rng=0).positions[0])
    assert steps.var() == pytest.approx(2, rel=0.02)
    assert np.mean(steps == 0) == pytest.approx(np.exp(-2), rel=0.03)


def test_stable_steps_follow_the_stable_law():
    x = perrin.simulate("diffusion+stable", {"scale": 0.5, "alpha": 1.3}, n=20_000, dt=0.2, rng=0)
    shares = [0.02, 0.2, 0.7, 0.95]
    expected = stats.levy_stable.ppf(shares, 1.3, 0, scale=0.5 * 0.2 ** (1 / 1.3))
    np.testing.assert_allclose(np.quantile(np.diff(x.positions[0]), shares), expected, rtol=0.08)


def test_an_explosion_gets_a_message():
    with pytest.raises(perrin.InputError, match="overflowed"):
        perrin.simulate(DOUBLE_WELL.model, {**DOUBLE_WELL.truth, "b": -1}, n=100, dt=0.1, rng=0)


@pytest.mark.parametrize("error", [0.1, 0])
def test_the_smoother_equals_dense_conditioning(error):
    t = np.cumsum(np.random.default_rng(0).uniform(0.1, 0.6, 25))
    x = np.sin(2 * t) + 0.05 * np.random.default_rng(1).normal(size=25)
    fixed = {**OSCILLATOR, "error": error, "start_speed": 1.2}
    path = perrin.fit(x, "oscillator", t=t, exposure=0, fixed=fixed).smooth()
    mean, covariance = dense.given_first(x, t, *LINEAR, error=error, start_variance=1.44)
    gain = np.linalg.solve(covariance[:24, :24], covariance[:24, 24:]).T
    states = (mean[24:] + gain @ (x[1:] - mean[:24])).reshape(-1, 2).T
    variances = np.diag(covariance[24:, 24:] - gain @ covariance[:24, 24:]).reshape(-1, 2).T
    for band, state, variance in zip(
        (path.position, path.velocity), states, variances, strict=True
    ):
        np.testing.assert_allclose(band.mean[0], state, atol=1e-8)
        np.testing.assert_allclose(band.sd[0] ** 2, variance, atol=1e-8)
    np.testing.assert_allclose(path.force.mean[0], 1.2 - 4 * states[0] - 0.5 * states[1], atol=1e-7)


def test_bands_cover_the_hidden_velocity_of_a_double_well():
    (x, true), t = DOUBLE_WELL.draw(5000, 0, error=0.05, hidden=True)
    velocity = perrin.fit(x, DOUBLE_WELL.model, t=t).smooth().velocity
    assert np.mean(
        (velocity.low[0] < true[:, 1]) & (true[:, 1] < velocity.high[0])
    ) == pytest.approx(0.95, abs=0.02)


def test_the_smoother_finds_the_jumps():
    example = KICKED["jumps"]
    (x, true), t = example.draw(5000, 0, hidden=True)
    probability = perrin.fit(x, example.model, t=t).smooth().jump_probability[0, 1:]
    steps = abs(np.diff(true[:, 0]))
    assert probability[steps > 0.5].min() > 0.9
    assert probability[steps < 0.1].mean() < 0.01


def test_a_forecast_has_the_closed_form_of_a_trap():
    x = perrin.simulate("trap", {"rate": 2, "D": 3, "center": 5}, n=50, dt=0.1, rng=0)
    fit = perrin.fit(x, "trap", exposure=0, fixed={"rate": 2, "D": 3, "center": 5, "error": 0})
    forecast = fit.forecast(10, draws=20_000, rng=0)
    decay = np.exp(-0.2 * np.arange(1, 11))
    np.testing.assert_allclose(forecast.t, 4.9 + 0.1 * np.arange(1, 11))
    np.testing.assert_allclose(forecast.mean[0], 5 + (x.positions[0, -1] - 5) * decay, atol=0.03)
    np.testing.assert_allclose(
        (forecast.high - forecast.low)[0], 3.92 * np.sqrt(1.5 * (1 - decay**2)), rtol=0.03
    )


def test_a_falling_price_is_not_run_down_to_zero_first():
    assert perrin.simulate("gbm", {"mu": -0.1, "sigma": 0.2}, n=5, dt=0.1).positions[0, 0] == 1


def test_other_tracks_come_to_the_units_of_the_fit():
    drawn = perrin.simulate("trap", {"rate": 50, "D": 2e5}, n=500, dt=0.005, rng=0)
    tracks = perrin.read({"x (nm)": drawn.positions[0]}, dt="5 ms")
    fit = perrin.fit(tracks, "bead", fixed={"temperature": 300})
    assert fit.residuals(tracks=drawn).shape == (1, 500)
    assert fit.residuals(tracks=tracks) == pytest.approx(fit.residuals(), nan_ok=True)
    assert fit.smooth(tracks=tracks).position.mean == pytest.approx(
        fit.smooth().position.mean, abs=0
    )


def test_a_fit_to_x_and_z_simulates_and_gives_each_force():
    x, z = perrin.simulate("trap", {"rate": 1, "D": 1}, n=2000, dt=0.1, dims=2, rng=0).positions
    fit = perrin.fit(perrin.read({"x": x, "z": z + 50}, dt=0.1), "trap")
    assert fit.simulate(rng=0).positions.mean(axis=1) == pytest.approx([0, 50], abs=0.5)
    assert fit.force(x=fit.params["center_z"] + 1, axis="z") == pytest.approx(-fit.params["rate"])
    with pytest.raises(perrin.InputError, match="give x= or v="):
        fit.force(z=51, axis="z")


def test_bands_cover_the_velocity_in_the_middle_of_an_exposure():
    fine, kept = 0.01, np.exp(-0.01)
    kicks = np.random.default_rng(0).normal(size=40_001)
    v = signal.lfilter([np.sqrt((1 - kept**2) / 2)], [1, -kept], kicks)
    x = (np.cumsum(v[1:] + v[:-1]) / 2 * fine).reshape(-1, 20).mean(axis=1)
    band = perrin.fit(x, "persistent", dt=0.2, exposure=0.2).smooth().velocity
    assert 0.65 < np.std((band.mean[0] - v[10::20]) / band.sd[0]) < 1.05


def test_a_saved_forecast_keeps_to_bounds_and_has_the_readings_own_error():
    x = np.random.default_rng(0).normal(size=30).cumsum()
    options = {"bounds": {"velocity": (0, 0.001)}, "fixed": {"D": 0.5}, "exposure": 0}
    fit = perrin.fit(x, "drift", dt=1, errors=np.full(30, 20.0), **options)
    paths = perrin.load(fit.to_dict()).forecast(1000, rng=0).paths[0]
    assert np.diff(paths).std() == pytest.approx(np.sqrt(1 + 2 * 20**2), rel=0.02)
    assert (paths[:, -1] - paths[:, 0]).std() == pytest.approx(np.sqrt(999 + 800), rel=0.05)


def test_what_is_not_known_is_not_forecast():
    x = perrin.simulate("trap", {"rate": 50, "D": 1}, n=4000, dt=1e-3, dims=2, rng=0).positions.T
    with pytest.raises(perrin.InputError, match="never shows one of the axes"):
        perrin.fit([x, x * [1, np.nan]], "trap", dt=1e-3).forecast(3)
    with pytest.raises(perrin.InputError, match="A band says nothing of center"):
        perrin.fit([x[:, 0], x[:, 1] + 10], "trap", dt=1e-3, band=(1, 200)).forecast(3)
