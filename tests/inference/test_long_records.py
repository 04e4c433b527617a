"""Where a search takes its last step unseen, and intervals are read off the curvature."""

import numpy as np
import pytest

import perrin
from perrin.engine.digest import Digest
from perrin.engine.stand_in import StandIn
from perrin.inference.posing.coordinates import FIRST_SET
from perrin.inference.search.optimiser import Optima, maximise
from tests import euler
from tests.equations import GAUSSIAN


def fall(fit, x, name, value, **options):
    """Of the log-likelihood, in a fit of its own with this parameter fixed."""
    held = perrin.fit(x, fit.model, fixed={name: value}, **options)
    return fit.log_likelihood - held.log_likelihood


def test_a_long_nonlinear_fit_is_at_the_peak_of_its_likelihood():
    x = GAUSSIAN["ckls"].draw(40_000, 0)[0]
    fit = perrin.fit(x, "ckls", dt=0.05, exposure=0)
    assert fit.log_likelihood == pytest.approx(
        perrin.log_likelihood(x, "ckls", fit.params, dt=0.05), abs=1e-6
    )
    assert fit.solution.foreseen_log_likelihood == pytest.approx(fit.log_likelihood, abs=0.3)
    for name in GAUSSIAN["ckls"].truth:
        below, above = (
            fall(fit, x, name, fit.params[name] + side * fit.stderr[name], dt=0.05, exposure=0)
            for side in (-1, 1)
        )
        assert abs(above - below) < 0.2


def test_intervals_off_the_curvature_are_those_of_the_likelihood_ratio():
    design = {"n": 400_000, "dt": 0.1, "error": 0.02, "fine": 10}
    x = euler.track(lambda x, v, t: -v - 9 * x, 1.0, order=2, seed=0, **design)
    fit = perrin.fit(x, "oscillator", dt=0.1, exposure=0)
    for name in ("gamma", "omega", "sigma", "error"):
        for end in fit.interval(name):
            assert fall(fit, x, name, end, dt=0.1, exposure=0) == pytest.approx(1.92, abs=0.1)


@pytest.mark.parametrize("n", [250_000, 1_000_000], ids=["by passes", "off the curvature"])
@pytest.mark.parametrize(("blur", "error"), [(1.0, 0.6), (0.4, 0.05)])
def test_a_coarse_traps_interval_reaches_the_fit_at_every_exposure(n, blur, error):
    design = {"n": n, "dt": 0.5, "blur": blur, "error": error, "fine": 20}
    x = euler.track(lambda x, v, t: -x, 2**0.5, order=1, seed=0, **design)
    low, high = perrin.fit(x, "trap", dt=0.5).interval("D")
    knowing = perrin.fit(x, "trap", dt=0.5, exposure=0.5 * blur)
    slack = 0.3 * knowing.stderr["D"]
    assert low - slack < knowing.interval("D")[0] < knowing.interval("D")[1] < high + slack
    assert high - low < 0.09


def test_an_undetermined_rate_is_still_profiled_in_full():
    x = np.random.default_rng(1).normal(size=400_000).cumsum()
    fit = perrin.fit(x, "trap", dt=1)
    assert fit.interval("rate")[0] == 0
    assert not fit.determined("center")


@pytest.mark.parametrize("seed", [0, 3])
def test_steps_far_beyond_the_inertial_time_give_a_limit_that_holds(seed):
    rng = np.random.default_rng(seed)
    x = (0.2**0.5 * rng.normal(size=1_000_000)).cumsum() + 0.1 * rng.normal(size=1_000_000)
    fit = perrin.fit(x, "persistent", dt=0.1)
    lowest, diffusion = fit.interval("gamma")[0], fit.estimate("D")
    assert fall(fit, x, "gamma", lowest, dt=0.1) == pytest.approx(1.92, abs=0.4)
    assert 0.98 < diffusion.low < 1 < diffusion.high < 1.02
    assert diffusion.stderr < 0.005


def overdamped(n, seed):
    """A trap with an rms position of 0.5, in which no inertia can be seen."""
    design = {"order": 1, "n": n, "dt": 0.1, "error": 0.1, "x": 50.0, "fine": 10}
    return euler.track(lambda x, v, t: 100 - 2 * x, 1.0, seed=seed, **design)


def with_gaps(x):
    return np.where(np.random.default_rng(0).random(len(x)) < 0.2, np.nan, x)


def apart(x, count):
    """Cut into tracks, each about a center of its own."""
    return [piece + 3 * k for k, piece in enumerate(np.array_split(x, count))]


LAYOUTS = {
    "one track": (lambda x: x, Digest),
    "two axes": (lambda x: np.column_stack([x, x[::-1]]), Digest),
    "long tracks": (lambda x: apart(x, 5), Digest),
    "short tracks": (lambda x: apart(x, 4000), Digest),
    "gaps": (with_gaps, StandIn),
    "two axes with gaps": (lambda x: np.column_stack([with_gaps(x), x[::-1]]), StandIn),
    "long tracks with gaps, and short ones": (
        lambda x: apart(with_gaps(x[1000:]), 3) + apart(x[:1000], 3),
        StandIn,
    ),
    "short tracks with gaps": (lambda x: apart(with_gaps(x), 4000), StandIn),
}


@pytest.mark.parametrize(("layout", "kind"), LAYOUTS.values(), ids=list(LAYOUTS))
def test_a_shortened_record_gives_the_limits_of_the_whole(layout, kind):
    x, options = layout(overdamped(500_000, 2)), {"dt": 0.1, "exposure": 0}
    fit = perrin.fit(x, "oscillator", **options)
    assert isinstance(fit.solution.summit.surveyed.likelihood, kind)
    for name in ("gamma", "sigma"):
        lowest = fit.interval(name)[0]
        assert fall(fit, x, name, lowest, **options) == pytest.approx(1.92, abs=0.2)
    low, high = fit.interval("rms_position")
    assert 0.48 < low < 0.5 < high < 0.51


@pytest.mark.parametrize("count", [1, 6])
def test_a_stand_in_sees_motion_far_slower_than_its_blocks(count):
    walk = np.random.default_rng(2).normal(size=600_000).cumsum()
    x, options = apart(with_gaps(walk), count), {"dt": 1, "exposure": 0}
    fit = perrin.fit(x, "trap", **options)
    profile = fit.profile("rate", 9)
    shown = (profile.log_likelihood < -0.5) & (profile.log_likelihood > -20)
    assert isinstance(fit.solution.summit.surveyed.likelihood, StandIn)
    assert shown.any()
    for rate, found in zip(profile.values[shown], profile.log_likelihood[shown], strict=True):
        assert fall(fit, x, "rate", rate, **options) == pytest.approx(-found, abs=0.2, rel=0.1)


def test_a_stand_ins_answer_does_not_depend_on_the_questions_before():
    x = with_gaps(overdamped(500_000, 1))
    first, second = (perrin.fit(x, "oscillator", dt=0.1) for _ in range(2))
    first.estimate("quality_factor"), first.interval("gamma", 0.999), first.profile("omega", 5)
    for name in ("rms_position", "sigma"):
        assert first.interval(name) == second.interval(name)


@pytest.mark.parametrize("seed", [2, 3])
def test_where_inertia_can_pass_for_blur_the_error_still_ranges_over_all_exposures(seed):
    x = perrin.simulate("diffusion", {"D": 1, "error": 0.1}, n=2_000_000, dt=0.1, rng=seed)
    fit = perrin.fit(x, "persistent")
    # Blur over the whole frame takes 2 D dt / 6 off the variance of a reading.
    assert fit.interval("error")[1] > (0.1**2 + 0.2 / 6) ** 0.5
    assert 40 < fit.interval("gamma")[0] < 55
    assert 55 < fit.interval("sigma")[0] < 80


def test_long_tracks_fitted_each_alone_get_their_own_values():
    walk = 0.01 * np.random.default_rng(0).normal(size=25_000).cumsum()
    tracks = [np.exp(sigma * walk) for sigma in (0.1, 0.4)]
    table = perrin.fit_each(tracks, "gbm", dt=1e-4)
    assert table["sigma"].tolist() == pytest.approx([0.1, 0.4], rel=0.03)


def test_a_long_record_whose_parameters_are_all_tied_says_so():
    x = np.random.default_rng(0).normal(size=400_000).cumsum()
    fit = perrin.fit(x, "dx = a*b*dB", dt=1, exposure=0, fixed={"error": 0})
    assert not fit.determined("a")
    assert fit.interval("a*b") == pytest.approx((1, 1), abs=0.005)


def test_readings_of_something_that_never_moves_have_a_likelihood():
    x, errors = np.array([1.0, 3.0, 2.5]), np.ones(3)
    found = perrin.log_likelihood(x, "diffusion", {"D": 0, "error": 0}, dt=1, errors=errors)
    expected = -np.log(2 * np.pi) - np.log(3) / 2 - np.sum((x - x.mean()) ** 2) / 2
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("model", ["trap", "diffusion"])
def test_a_stand_in_keeps_the_rare_short_steps_that_limit_the_error(model):
    rng = np.random.default_rng(0)
    gaps = rng.exponential(size=500_000)
    x, t = (gaps**0.5 * rng.normal(size=len(gaps))).cumsum(), gaps.cumsum()
    fit = perrin.fit(x, model, t=t)
    assert isinstance(fit.solution.summit.surveyed.likelihood, StandIn)
    assert fall(fit, x, "error", fit.interval("error")[1], t=t) == pytest.approx(1.92, abs=0.25)


def test_the_slope_along_a_probe_has_no_bias():
    x = np.random.default_rng(0).normal(size=2_000_000).cumsum()
    fit = perrin.fit(x, "diffusion", dt=1, fixed={"error": 0}, exposure=0)
    problem, start = fit.solution.problem, fit.solution.optimum
    found = maximise(
        problem, Optima.unscored(start.point, start.probes), FIRST_SET, 0, iterations=1
    )
    # In log D. A plain difference would be off by half a probe's curvature, which is about 7.
    exact = (np.sum(np.diff(x) ** 2) / (2 * fit.params["D"]) - (len(x) - 1)) / 2
    assert found.gradient[0, 0] == pytest.approx(exact, abs=0.05)


def test_jumps_that_never_act_leave_the_other_intervals_to_the_curvature(monkeypatch):
    x = perrin.simulate("diffusion", {"D": 1, "error": 0.1}, n=310_000, dt=0.1, rng=0)
    fit, plain = (perrin.fit(x, model, exposure=0) for model in ("merton", "dx = mu*dt + sigma*dB"))
    expected = plain.interval("sigma")
    monkeypatch.delattr("perrin.inference.trust.profile.maximise")
    assert fit.interval("sigma") == pytest.approx(expected, abs=0.1 * plain.stderr["sigma"])
