from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import perrin
from perrin.data.convert import as_tracks
from perrin.inference.trust.estimate import Estimate
from perrin.report.digits import plus_minus
from perrin.report.excerpts import excerpt, thinned
from perrin.report.fit_plots import KINDS


def line(ax, label):
    (found,) = (each for each in ax.lines if each.get_label() == label)
    return found.get_data()


def band(ax):
    """The lower and upper edge of the first band, at each place."""
    corners = pd.DataFrame(ax.collections[0].get_paths()[0].vertices).groupby(0)[1]
    return corners.min().to_numpy(), corners.max().to_numpy()


def share_within_band(ax):
    (low, high), data = band(ax), line(ax, "data")[1]
    return np.mean((low <= data) & (data <= high))


def trap_terms(fit):
    rate, diffusion, error = (fit.params[name] for name in ("rate", "D", "error"))
    return rate, diffusion / rate, error**2


def test_msd_is_the_closed_form_beside_the_data(bead, ax):
    rate, variance, noise = trap_terms(bead)
    lags, model = line(bead.plot("msd", ax=ax), "model")
    assert model == pytest.approx(2 * variance * (1 - np.exp(-rate * lags)) + 2 * noise, rel=0.03)
    assert line(ax, "data")[1][0] == pytest.approx(np.mean(np.diff(bead.tracks.positions) ** 2))
    assert share_within_band(ax) > 0.8
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("lag (s)", "MSD (µm²)")


def test_band_shows_a_wrong_model(bead, ax):
    wrong = perrin.fit(bead.tracks, "trap", exposure=0, fixed={"rate": 20})
    assert share_within_band(wrong.plot("msd", ax=ax)) < 0.2


def test_spectrum_is_the_aliased_lorentzian_against_hertz(bead, ax):
    (rate, variance, noise), step = trap_terms(bead), 0.005
    hertz, model = line(bead.plot("spectrum", ax=ax), "model")
    memory = np.exp(-rate * step)
    shape = (1 - memory**2) / (1 + memory**2 - 2 * memory * np.cos(2 * np.pi * hertz * step))
    assert np.median(abs(model / (2 * step * (variance * shape + noise)) - 1)) < 0.03
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("frequency (Hz)", "power (µm²/Hz)")


def test_autocorrelation_decays_at_the_fitted_rate(bead, ax):
    rate, variance, noise = trap_terms(bead)
    lags, model = (part[1:] for part in line(bead.plot("autocorrelation", ax=ax), "model"))
    assert model == pytest.approx(np.exp(-rate * lags) * variance / (variance + noise), abs=0.012)


def test_steps_are_gaussian_with_the_fitted_variance(bead, ax):
    rate, variance, noise = trap_terms(bead)
    steps, model = line(bead.plot("steps", ax=ax), "model")
    square = 2 * variance * (1 - np.exp(-rate * 0.005)) + 2 * noise
    expected = np.exp(-(steps**2) / (2 * square)) / np.sqrt(2 * np.pi * square)
    assert model == pytest.approx(expected, abs=0.02 * expected.max())


def test_force_and_its_band_follow_the_parameters(bead, ax):
    x, force = line(bead.plot("force", ax=ax), "model")
    rate, apart = bead.params["rate"], x - bead.params["center"]
    assert force == pytest.approx(-rate * apart)
    error = np.hypot(apart * bead.stderr["rate"], rate * bead.stderr["center"])
    assert band(ax)[1] - force == pytest.approx(1.96 * error, rel=0.05)


def test_potential_is_the_parabola(bead, ax):
    x, potential = line(bead.plot("potential", ax=ax), "model")
    expected = bead.params["rate"] / 2 * (x - bead.params["center"]) ** 2
    assert potential == pytest.approx(expected - expected.min(), abs=1e-9)


def test_profile_falls_by_the_usual_amount_at_the_ends_of_the_interval(bead, ax):
    values, heights = line(bead.plot("profile", "rate", ax=ax), "profile")
    assert np.interp(bead.interval("rate"), values, heights) == pytest.approx([-1.92] * 2, abs=0.05)
    assert ax.get_xlabel() == "rate (1/s)"


def test_residuals_lie_on_the_diagonal(bead, ax):
    normal, residuals = line(bead.plot("residuals", ax=ax), "residuals")
    assert residuals[abs(normal) < 2.5] == pytest.approx(normal[abs(normal) < 2.5], abs=0.1)


def test_a_long_path_keeps_its_extremes_in_few_points(bead, ax):
    readings, positions = line(bead.smooth().plot(ax), "readings")[1], bead.tracks.positions
    assert len(readings) <= 2000
    assert (readings.min(), readings.max()) == (positions.min(), positions.max())


def test_every_kind_returns_its_axes_and_leaves_the_settings_alone(bead, tmp_path):
    before, kinds = matplotlib.rcParams.copy(), KINDS.keys() - {"plane", "velocity", "profile"}
    figure = Figure()
    for kind, ax in zip(kinds, figure.subplots(1, len(kinds)), strict=True):
        assert bead.plot(kind, ax=ax) is ax
        assert ax.get_xlabel().endswith(")")
    figure.savefig(tmp_path / "all.pdf")
    assert dict.__eq__(matplotlib.rcParams, before)


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["mds"], "use data, plane"),
        (["profile"], "name one of rate"),
        (["msd", "x"], "give fewer"),
        (["path", "y"], "use x"),
        (["force", "v"], "use x or t"),
        (["velocity"], "plot 'path'"),
        (["plane"], "plot 'data'"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_what_can(bead, ax, arguments, remedy):
    with pytest.raises(perrin.InputError, match=remedy):
        bead.plot(*arguments, ax=ax)


def test_frames_are_never_called_seconds(bead, ax):
    in_frames = replace(bead.tracks, step=1.0, time_unit="frame", length_unit=None)
    perrin.fit(in_frames, "trap", exposure=0).plot("spectrum", ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("frequency (cycles/frame)", "power (a.u.²·frame)")


def test_forecast_of_logged_data_shows_prices_against_dates(bead, ax, tmp_path):
    days = pd.date_range("2020-01-01", periods=500)
    prices = pd.DataFrame({"date": days, "close": 100 * np.exp(bead.tracks.positions[0, :500])})
    prices.to_csv(tmp_path / "prices.csv", index=False)
    fit = perrin.fit(perrin.read(tmp_path / "prices.csv", log=True), "trap", exposure=0)
    forecast = fit.forecast(10, rng=0)
    dates, median = line(forecast.plot(ax), "median")
    assert dates[0] == days[-1] + pd.Timedelta(days=1)
    assert median == pytest.approx(np.exp(forecast.median[0]))
    assert band(ax)[1] == pytest.approx(np.exp(forecast.high[0]))


def test_a_narrow_peak_within_a_band_stands_at_its_frequency_in_hertz(ax):
    truth = {"gamma": 2, "omega": 2 * np.pi * 200, "sigma": 1000}
    tracks = perrin.simulate("oscillator", truth, n=50_000, dt="1 ms", rng=0)
    perrin.fit(tracks, "oscillator", band=(195, 205), exposure=0).plot("spectrum", ax=ax)
    hertz, model = line(ax, "model")
    assert hertz[model.argmax()] == pytest.approx(200, abs=0.2)
    assert share_within_band(ax) > 0.8
    below, above = (patch.get_bbox() for patch in ax.patches)
    assert (below.x1, above.x0) == pytest.approx((195, 205), abs=0.05)


def test_an_excerpt_keeps_whole_tracks_and_the_longest(bead):
    starts = np.append(np.arange(0, 10_000, 10), [10_000, 20_000])
    tracks = replace(bead.tracks, starts=starts, names=np.arange(1001))
    part = excerpt(tracks, 2000)
    assert part.names.tolist() == list(range(0, 1001, 10))
    assert np.diff(part.starts).tolist() == [10] * 100 + [2000]
    assert np.array_equal(part.positions[:, -2000:], tracks.positions[:, 10_000:12_000])


@pytest.mark.parametrize("frames", [np.arange(12), np.array([0, 1, 3, 4, 5, 6, 7, 9, 11, 12])])
def test_thinning_keeps_every_so_many_frames(frames):
    kept = thinned(as_tracks(frames**2.0, t=5 + 0.5 * frames), 4)
    wanted = frames[frames % 4 == 0]
    assert kept.step == 2
    assert kept.positions[0] == pytest.approx(wanted**2)
    assert kept.times - kept.times[0] == pytest.approx(0.5 * wanted)


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (48.71, 2.63, "48.7 ± 2.6"),
        (2.0741e-8, 8.3e-10, "2.074e-08 ± 0.083e-08"),
        (3.793e-4, 6.2e-6, "0.0003793 ± 0.0000062"),
        (5.05e6, 1.5e5, "5.05e+06 ± 0.15e+06"),
    ],
)
def test_a_value_and_its_error_share_a_power_of_ten(value, error, text):
    assert plus_minus(value, error) == text


def test_an_interval_that_spans_decades_keeps_its_small_numbers():
    estimate = Estimate(23.4, 431.0, 18.8, 1712.0, determined=True)
    assert repr(estimate) == "23 ± 430 (19 to 1710)"
