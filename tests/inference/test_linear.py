"""Fits of linear equations, on tracks from the independent simulator and from closed forms."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, signal

import perrin
from tests import dense, euler

TRUTH = {"gamma": 0.5, "omega": 2, "center": 0, "sigma": 0.7}
POWERS = {"gamma": (0, -1), "omega": (0, -1), "sigma": (1, -1.5), "error": (1, 0)}


def spring(x, v, t):
    return -0.5 * v - 4 * x


def walk(n, seed, *shape):
    return np.random.default_rng(seed).normal(size=(n, *shape)).cumsum(axis=0)


def trapped(n, seed, rate=0.1, *shape):
    """D = 1/2 at a step of 1."""
    decay = np.exp(-rate)
    kicks = np.random.default_rng(seed).normal(size=(n + 200, *shape))
    return signal.lfilter([np.sqrt((1 - decay**2) / (2 * rate))], [1, -decay], kicks, axis=0)[200:]


def agrees(fit, truth, sigmas=3.5):
    return all(abs(fit.params[name] - x) < sigmas * fit.stderr[name] for name, x in truth.items())


@pytest.fixture(scope="module")
def ringing():
    x = euler.track(spring, 0.7, order=2, n=1500, dt=0.1, seed=0, error=0.03)
    return x, perrin.fit(x, "oscillator", dt=0.1)


def test_the_fit_is_the_maximum_of_the_dense_likelihood():
    x, t = trapped(60, 0) + np.random.default_rng(1).normal(size=60), np.arange(60.0)

    def cost(p):
        rate, diffusion, error = np.exp(p[:3])
        return -dense.log_likelihood(x, t, [[-rate]], [rate * p[3]], [2 * diffusion], error=error)

    best = optimize.minimize(cost, [-2, -1, 0, 0], method="BFGS", options={"gtol": 1e-4})
    fit = perrin.fit(x, "trap", dt=1, exposure=0)
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-5)
    found = [fit.params[name] for name in ("rate", "D", "error", "center")]
    assert found == pytest.approx([*np.exp(best.x[:3]), best.x[3]], rel=2e-3)


@given(st.floats(-12, 12), st.floats(-9, 9), st.sampled_from([0, 1e6]), st.sampled_from([0, 1e6]))
def test_units_and_origins_do_not_matter(ringing, length, time, shift, delay):
    (x, plain), length, time = ringing, 10**length, 10**time
    t = (np.arange(len(x)) + delay) * 0.1 * time
    fit = perrin.fit((x + 0.05 * shift) * length, "oscillator", t=t)
    for name, (a, b) in POWERS.items():
        assert fit.params[name] / (length**a * time**b) == pytest.approx(
            plain.params[name], rel=1e-4
        )
        assert fit.stderr[name] / (length**a * time**b) == pytest.approx(
            plain.stderr[name], rel=2e-3
        )
    jacobian = (len(x) - 1) * np.log(length)
    assert fit.log_likelihood + jacobian == pytest.approx(plain.log_likelihood, abs=1e-4)


@given(st.integers(0, 1000), st.sampled_from([np.int16, np.float32, np.float64]))
def test_row_order_names_and_dtype_do_not_matter(seed, dtype):
    x = np.rint(30 * walk(40, 0, 12)).T
    plain = perrin.fit(list(x), "diffusion", dt=1)
    rng = np.random.default_rng(seed)
    names = rng.permutation(12).astype(str).repeat(40)
    table = pd.DataFrame(
        {"track": names, "t": np.tile(np.arange(40), 12), "x": x.ravel().astype(dtype)}
    )
    table = table.sample(frac=1, random_state=seed)
    before = table.copy()
    assert perrin.fit(table, "diffusion").params["D"] == pytest.approx(plain.params["D"], rel=1e-4)
    pd.testing.assert_frame_equal(table, before)


def test_missing_frames_widen_the_interval_and_a_mask_is_honoured():
    x = walk(20_000, 0)
    gone = np.random.default_rng(1).random(len(x)) < 0.5
    whole, half = (perrin.fit(each, "diffusion", dt=1) for each in (x, np.where(gone, np.nan, x)))
    assert agrees(half, {"D": 0.5})
    assert half.stderr["D"] > 1.1 * whole.stderr["D"]
    masked = np.ma.masked_equal(np.where(gone, -999, x), -999)
    assert perrin.fit(masked, "diffusion", dt=1).params == half.params


def test_a_constant_axis_is_left_out_and_named():
    fit = perrin.fit(np.column_stack([walk(5000, 0, 2), np.full(5000, 7)]), "diffusion", dt=1)
    assert agrees(fit, {"D": 0.5})
    assert "Left out z" in str(fit)


def test_blur_is_allowed_for_and_not_taken_for_inertia():
    fit = perrin.fit(walk(500_000, 0).reshape(-1, 50).mean(axis=1), dt=50)
    assert fit.model.name == "diffusion"
    assert fit.params["D"] == pytest.approx(0.5, rel=0.05)


def test_a_trap_sampled_once_a_relaxation_time():
    fit = perrin.fit(trapped(50_000, 0, 1.0), "trap", dt=1)
    assert (fit.params["rate"], fit.params["D"]) == pytest.approx((1, 0.5), rel=0.04)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_instants_a_second_apart(unit):
    # Across the night on which the clocks go forward.
    t = pd.date_range("2024-03-31 01:50", periods=2000, freq="s", tz="Europe/Berlin", unit=unit)
    fit = perrin.fit(pd.DataFrame({"t": t, "x": walk(2000, 0)}), "diffusion")
    assert fit.params["D"] == pytest.approx(
        perrin.fit(walk(2000, 0), "diffusion", dt=1).params["D"]
    )


def test_critical_damping():
    x = euler.track(
        lambda x, v, t: -4 * v - 4 * x, 0.7, order=2, n=30_000, dt=0.1, seed=0, error=0.005
    )
    assert agrees(perrin.fit(x, "oscillator", dt=0.1), {**TRUTH, "gamma": 4})


def test_a_ring_down_from_far_above_the_thermal_amplitude():
    design = {"order": 2, "n": 300, "dt": 0.1, "x": 35.0, "burn": 0, "error": 0.02, "fine": 200}
    fits = [
        perrin.fit(euler.track(spring, 0.7, seed=s, **design), "oscillator", dt=0.1)
        for s in range(30)
    ]
    for name in ("gamma", "omega", "sigma"):
        values = [fit.params[name] for fit in fits]
        assert np.mean(values) == pytest.approx(TRUTH[name], abs=3.5 * np.std(values) / 30**0.5)


def test_standard_errors_match_the_scatter():
    design = {"order": 2, "n": 2000, "dt": 0.1, "error": 0.03, "fine": 10}
    fits = [
        perrin.fit(euler.track(spring, 0.7, seed=s, **design), "oscillator", dt=0.1)
        for s in range(200)
    ]
    for name, value in TRUTH.items():
        scores = [(fit.params[name] - value) / fit.stderr[name] for fit in fits]
        assert np.sqrt(np.mean(np.square(scores))) == pytest.approx(1, abs=0.17)


def test_short_tracks_with_their_own_centres():
    x = trapped(60, 0, 0.1, 1500) + 100 * np.random.default_rng(1).normal(size=1500)
    assert perrin.fit(list(x.T), "trap", dt=1).params["rate"] == pytest.approx(0.1, rel=0.05)


def test_a_fit_is_frozen_and_its_likelihood_can_be_had_again(ringing):
    x, fit = ringing
    assert fit.converged
    assert "converged" in str(fit)
    assert perrin.log_likelihood(x, "oscillator", fit.params, dt=0.1) == pytest.approx(
        fit.log_likelihood, rel=1e-12
    )
    with pytest.raises(TypeError):
        fit.params["gamma"] = 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.converged = False


def test_one_displaced_reading_is_named_and_does_not_set_the_answer():
    x = walk(1001, 0)
    clean = perrin.fit(x, "diffusion", dt=1)
    for rows in ([400], [0], [1000], [400, 401], [400, 404]):
        fit = perrin.fit(x + 100 * np.isin(np.arange(1001), rows), "diffusion", dt=1)
        assert fit.params["D"] == pytest.approx(clean.params["D"], rel=0.03)
        assert ", ".join(map(str, rows)) + ")" in fit.warnings[0]
    jumped = perrin.fit(x + 100 * (np.arange(1001) >= 400), "diffusion", dt=1)
    assert not any("Left out" in text for text in jumped.warnings)


def test_a_band_sees_one_mode_among_others():
    t = 0.1 * np.arange(60_000)
    x = euler.track(spring, 0.7, order=2, n=len(t), dt=0.1, seed=0, blur=1.0, error=0.01)
    x += 0.3 * np.sin(2 * np.pi * 0.5 * t) + np.sin(2 * np.pi * 3 * t) + 0.01 * t
    fit = perrin.fit(x, "oscillator", t=t, band=(0.05, 2), exclude=(0.48, 0.52))
    assert agrees(fit, {"gamma": 0.5, "omega": 2, "sigma": 0.7})
    assert not agrees(perrin.fit(x, "oscillator", t=t), {"omega": 2})


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "empty"),
        (np.ones(50), {}, "constant"),
        (np.append(walk(50, 0), np.inf), {}, "infinite"),
        (np.array([1.0, 2, 4]), {}, "too few"),
        (["a", "b"], {"dt": None}, "a"),
        (walk(50, 0), {"dt": -1}, "positive"),
        (walk(50, 0), {"fixed": {"rat": 1}}, "did you mean 'rate'"),
        (walk(50, 0), {"fixed": {"D": -1}}, "negative"),
        (walk(50, 0), {"exposure": 2}, "between 0 and the time step"),
        (walk(50, 0), {"bounds": {"D": (2, 1)}}, "hold nothing"),
        (walk(50, 0), {"priors": {"D": 3}}, "no continuous distribution"),
        (walk(50, 0), {"scheme": "euler"}, "parabolic"),
        (walk(500, 0), {"band": (5, 6)}, "widen or move"),
        (walk(50, 0), {"exposur": 1}, "no option"),
    ],
)
def test_bad_input_gets_one_line(data, options, message):
    with pytest.raises(perrin.InputError, match=message) as refusal:
        perrin.fit(data, "trap", **{"dt": 1, **options})
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("params", "design"),
    [
        ({"gamma": 0.05, "omega": 2.9, "sigma": 1, "error": 0.3}, {"n": 5000, "dt": 1}),
        ({"gamma": 0.002, "omega": 1, "sigma": 0.01, "error": 1}, {"n": 50_000, "dt": 0.5}),
    ],
    ids=["two readings a period", "faint"],
)
def test_a_sharp_resonance_is_found(params, design):
    assert agrees(
        perrin.fit(perrin.simulate("oscillator", params, **design, rng=0), "oscillator"), params
    )


def test_tracks_that_share_a_centre_are_no_misfit():
    fit = perrin.fit(list(trapped(40, 0, 0.2, 400).T), dt=1)
    assert (fit.model.name, fit.warnings) == ("trap", ())


def test_axes_that_are_read_in_turns():
    x = trapped(6000, 0, 0.1, 2)
    x[::2, 0] = x[1::2, 1] = np.nan
    assert agrees(perrin.fit(x, "trap", dt=1), {"rate": 0.1, "D": 0.5})


def test_data_with_no_noise_at_all():
    fit = perrin.fit(3 * np.arange(100.0), dt=1)
    assert (fit.model.name, fit.params["velocity"]) == ("drift", pytest.approx(3))


def test_a_jump_and_a_jump_back_are_no_stray_reading():
    x = euler.track(0.0, 1.0, order=1, n=5000, dt=1, seed=1, fine=1, kicks=euler.poisson(0.1, 10))
    x[2000] += 1000
    (warning,) = (text for text in perrin.fit(x, "diffusion", dt=1).warnings if "Left out" in text)
    assert "(row 2000)" in warning


def test_a_band_does_not_take_an_equation_for_its_explosive_mirror():
    truth = {"gamma": 50, "omega": 2000, "sigma": 1e4}
    tracks = perrin.simulate("oscillator", truth, n=20_000, dt=1e-4, rng=0)
    written = perrin.fit(tracks, "dv = (-g*v - k*x)*dt + s*dB", band=(100, 600))
    named = perrin.fit(tracks, "oscillator", band=(100, 600))
    assert written.params["g"] == pytest.approx(named.params["gamma"], rel=1e-3)
