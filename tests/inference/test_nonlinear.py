import numpy as np
import pytest
from scipy import integrate, stats

import perrin
from perrin.inference.posing.pose import pose
from perrin.inference.posing.recording import prepare
from perrin.inference.trust.degeneracy import find_degeneracy
from perrin.model.named import as_model
from tests import euler
from tests.equations import DOUBLE_WELL, GAUSSIAN, KICKED


def sigmas_off(fit, truth):
    return max(
        abs(fit.params[name] - value) / fit.estimates[name].stderr for name, value in truth.items()
    )


# Each equation compiles kernels of its own, so the quick tests take only two.
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[] if name in ("ckls", "jumps") else pytest.mark.slow)
        for name in [*GAUSSIAN, "jumps", "kicked oscillator", "stable, index 1.5"]
    ],
)
def test_an_equation_is_recovered_with_no_starting_values(name):
    example = (GAUSSIAN | KICKED)[name]
    x, t = example.draw(10_000, seed=0)
    fit = perrin.fit(x, example.model, t=t)
    assert fit.converged
    for parameter, value in example.truth.items():
        assert abs(fit.params[parameter] - value) < 3.5 * fit.stderr[parameter] < 2 * value


@pytest.mark.parametrize(
    "design",
    [{"dt": 0.6}, {"dt": 0.3, "blur": 1.0}, {"dt": 0.1, "error": 0.2}, {"dt": 1.0}],
    ids=str,
)
def test_the_double_well_under_hard_conditions(design):
    x, t = DOUBLE_WELL.draw(50_000, 0, **design)
    fit = perrin.fit(x, DOUBLE_WELL.model, t=t)
    assert all(
        abs(fit.params[name] - value) < 3 * fit.stderr[name]
        for name, value in DOUBLE_WELL.truth.items()
    )


def test_the_interval_of_a_powers_coefficient_allows_for_the_exponent():
    x, t = GAUSSIAN["ckls"].draw(20_000, 0)
    fit = perrin.fit(10 * x, "ckls", t=t, exposure=0, fixed={"error": 0})
    low, high = fit.interval("sigma")
    assert (high - low) / 3.92 == pytest.approx(fit.stderr["sigma"], rel=0.1)
    profile = fit.profile("sigma")
    assert np.interp(high, profile.values, profile.log_likelihood) == pytest.approx(-1.92, abs=0.3)


def test_parameters_of_any_size():
    x, t = DOUBLE_WELL.draw(3000, 0)
    plain = perrin.fit(x, DOUBLE_WELL.model, t=t)
    tiny = perrin.fit(1e-9 * x, DOUBLE_WELL.model, t=1e-4 * t)
    assert tiny.params["b"] == pytest.approx(1e26 * plain.params["b"], rel=1e-5)
    assert tiny.params["sigma"] == pytest.approx(1e-3 * plain.params["sigma"], rel=1e-5)


def test_an_exponent_does_not_depend_on_units():
    x, t = GAUSSIAN["ckls"].draw(3000, 0)
    plain, tiny = (perrin.fit(scale * x, "ckls", t=t) for scale in (1, 1e-9))
    assert tiny.params["exponent"] == pytest.approx(plain.params["exponent"], rel=1e-5)
    assert tiny.log_evidence + 2999 * np.log(1e-9) == pytest.approx(plain.log_evidence, abs=1e-3)


@pytest.mark.parametrize(
    "limits", [{"bounds": {"D": (1e-15, 1e-14)}}, {"priors": {"D": stats.uniform(1e-15, 9e-15)}}]
)
def test_a_tiny_parameter_moves_within_its_bounds(limits):
    x = np.sqrt(4e-15) * np.random.default_rng(0).normal(size=20_000).cumsum()
    fit = perrin.fit(x, "diffusion", dt=1, start={"D": 8e-15}, **limits)
    assert fit.params["D"] == pytest.approx(2e-15, rel=0.05, abs=0)


def test_a_normal_prior_gives_the_conjugate_posterior():
    x = (0.3 + np.random.default_rng(0).normal(size=51)).cumsum()
    known = {"fixed": {"D": 0.5, "error": 0}, "exposure": 0}
    fit = perrin.fit(x, "drift", dt=1, priors={"velocity": stats.norm(1, 0.2)}, **known)
    assert fit.params["velocity"] == pytest.approx((x[-1] - x[0] + 25) / 75, rel=1e-4)
    assert fit.stderr["velocity"] == pytest.approx(75**-0.5, rel=1e-4)
    evidence = stats.multivariate_normal(np.ones(50), np.eye(50) + 0.04).logpdf(np.diff(x))
    assert fit.log_evidence == pytest.approx(evidence, abs=0.01)


def test_coupled_nonlinear_axes():
    # Two independent wells, seen along axes turned by 45 degrees, are coupled.
    p, q = (
        GAUSSIAN["overdamped double well"].draw(20_000, seed, error=0)[0] - 3 for seed in (0, 1)
    )
    model = "dx = (a*x - b*x^3 - c*x*y^2)*dt + s*dB; dy = (a*y - b*y^3 - c*y*x^2)*dt + s*dB"
    fit = perrin.fit(np.column_stack([p + q, p - q]) / np.sqrt(2), model, dt=0.1)
    assert sigmas_off(fit, {"a": 1, "b": 0.5, "c": 1.5, "s": 0.7}) < 3.5
    a, b, c = (fit.params[name] for name in "abc")
    np.testing.assert_allclose(fit.force(x=1, y=2), [a - b - 4 * c, 2 * a - 8 * b - 2 * c])


@pytest.mark.parametrize("term", ["sqrt(x)", "log(x)", "exp(1000*x)"])
def test_an_equation_that_leaves_its_domain_says_where(term):
    with pytest.raises(perrin.InputError, match=r"overflows or is undefined at .* such as x = "):
        perrin.fit(DOUBLE_WELL.draw(500, 0)[0], f"dx = a*{term}*dt + s*dB", dt=0.1)


@pytest.mark.parametrize(
    ("example", "terms"),
    [
        (DOUBLE_WELL, {"f_x", "f_v", "f_x3", "sigma"}),
        (GAUSSIAN["logistic growth"], {"f_x", "f_x2", "n_x2"}),
    ],
    ids=["double well", "logistic"],
)
def test_learn_finds_exactly_the_true_terms(example, terms):
    fit = perrin.learn(example.draw(50_000, 0)[0], dt=example.dt, order=example.order)
    assert set(fit.model.parameters) == terms
    assert fit.force(x=1.5, v=0.5) == pytest.approx(example.force(1.5, 0.5, 0), rel=0.1)


def test_learn_chooses_among_the_users_terms():
    x, t = GAUSSIAN["pendulum"].draw(20_000, 0)
    fit = perrin.learn(x, t=t, order=2, terms=["v", "x", "sin(x)", "v*abs(v)"], noise_terms=[])
    assert fit.model.equation == "dv = (f_1*v + f_3*sin(x))*dt + sigma*dB"


class TestParabolicScheme:
    MODEL = "dv = (-gamma*v + x - x^3)*dt + sigma*dB"
    EXACT = {"scheme": "parabolic", "fixed": {"error": 0, "start_speed": 0.8}}  # noqa: RUF012

    @staticmethod
    def log_likelihood(x, h, gamma, sigma, speed):
        """The joint density of positions and velocities is Gaussian in the latter: integrate it."""
        n = len(x)
        whiten = np.linalg.inv(np.linalg.cholesky([[h**3 / 3, h**2 / 2], [h**2 / 2, h]])) / sigma
        design, target = np.zeros((n - 1, 2, n)), np.zeros((n - 1, 2))
        for i, force in enumerate(x[:-1] - x[:-1] ** 3):
            design[i, :, i], design[i, 1, i + 1] = (gamma * h**2 / 2 - h, gamma * h - 1), 1
            target[i] = x[i] + force * h**2 / 2 - x[i + 1], force * h
        design = np.vstack([*(whiten @ design), np.eye(n)[0] / speed])
        target = np.append(target @ whiten.T, 0)
        misfit = np.linalg.lstsq(design, target)[1][0]
        volume = (
            (n - 1) * np.log(np.linalg.det(whiten))
            - np.log(speed)
            - np.linalg.slogdet(design.T @ design)[1] / 2
        )
        return volume - misfit / 2 - (n - 1) / 2 * np.log(2 * np.pi)

    def test_the_closed_forms_equal_quadrature(self):
        x = DOUBLE_WELL.draw(60, 0, dt=0.2, error=0)[0]
        fit = perrin.fit(x, self.MODEL, dt=0.2, **self.EXACT)
        gamma, sigma = fit.params["gamma"], fit.params["sigma"]
        assert fit.log_likelihood == pytest.approx(
            self.log_likelihood(x, 0.2, gamma, sigma, 0.8), abs=1e-8
        )

        marginal = fit.marginal(shape=3, rate=2)
        gammas, etas = np.linspace(-1.5, 3.5, 41), np.linspace(0.4, 5, 47)
        joint = np.exp(
            [
                [self.log_likelihood(x, 0.2, g, e**-0.5, 0.8 * e**-0.5 / sigma) for e in etas]
                for g in gammas
            ]
        ) * stats.gamma.pdf(etas, 3, scale=1 / 2)
        by_gamma, by_eta = (
            integrate.simpson(joint, x=etas),
            integrate.simpson(joint, x=gammas, axis=0),
        )
        evidence = integrate.simpson(by_gamma, x=gammas)
        np.testing.assert_allclose(
            marginal.log_joint({"gamma": gammas[8:30]}), np.log(by_gamma[8:30]), atol=1e-3
        )
        assert marginal.log_evidence == pytest.approx(np.log(evidence), abs=0.03)
        np.testing.assert_allclose(marginal.precision.pdf(etas), by_eta / evidence, atol=0.02)

    def test_the_bias_falls_with_substeps(self):
        x, t = DOUBLE_WELL.draw(50_000, 0, dt=0.3)
        biases = [
            perrin.fit(x, DOUBLE_WELL.model, t=t, scheme="parabolic", substeps=k).params["gamma"]
            / 0.5
            - 1
            for k in (1, 4, 32)
        ]
        assert biases == [
            pytest.approx(0.42, abs=0.06),
            pytest.approx(0.1, abs=0.05),
            pytest.approx(0, abs=0.05),
        ]

    def test_first_order_is_eulers_scheme(self):
        x = euler.track(lambda x, v, t: -x, 1.0, order=1, n=20_000, dt=1.0, seed=0)
        fit = perrin.fit(x, "trap", dt=1, scheme="parabolic", fixed={"error": 0})
        assert fit.params["rate"] == pytest.approx(1 - np.polyfit(x[:-1], x[1:], 1)[0], rel=1e-4)
        assert "changes by about 63%" in fit.warnings[0]
        assert not perrin.fit(x, "trap", dt=1, scheme="parabolic", substeps=50).warnings


def test_a_pause_of_any_length():
    x, t = GAUSSIAN["overdamped double well"].draw(4000, 0)
    fit = perrin.fit(x, "double_well", t=t + 1e7 * (t > 100))
    assert sigmas_off(fit, GAUSSIAN["overdamped double well"].truth) < 3


def test_two_waves():
    def force(x, v, t):
        return -x + np.cos(2 * t) + 0.6 * np.sin(5.3 * t)

    x = euler.track(force, 0.5, order=1, n=10_000, dt=0.05, seed=0)
    fit = perrin.fit(x, "dx = (-k*x + A*cos(p*t) + B*sin(q*t))*dt + s*dB", dt=0.05)
    assert [fit.params[name] for name in "pq"] == pytest.approx([2, 5.3], abs=2e-3)


def test_blur_at_coarse_steps_is_found_by_simulation():
    x, t = DOUBLE_WELL.draw(30_000, 0, dt=1.0, blur=1.0)
    fit = perrin.fit(x, DOUBLE_WELL.model, t=t)
    assert fit.params["exposure"] == pytest.approx(1)
    assert [fit.params[name] for name in DOUBLE_WELL.truth] == pytest.approx(
        [0.5, 1, 1, 0.7], rel=0.06
    )


@pytest.mark.parametrize(
    ("name", "design"),
    [("washboard", {"error": 0.14}), ("ckls", {"error": 0.1, "blur": 1.0})],
    ids=["heavy error", "blur"],
)
@pytest.mark.slow
def test_a_rough_path_seen_dimly_is_corrected_whatever_the_units(name, design):
    example = GAUSSIAN[name]
    x, t = example.draw(100_000, 0, **design)
    fit = perrin.fit(x, example.model, t=t)
    assert fit.solution.correction is not None
    assert sigmas_off(fit, example.truth) < 3
    rate = next(iter(example.truth))
    slow = perrin.fit(x, example.model, t=3600 * t)
    assert 3600 * slow.params[rate] == pytest.approx(fit.params[rate], rel=1e-3)


@pytest.mark.slow
def test_the_closure_is_not_trusted_to_rule_blur_out_under_quadratic_drag():
    x, t = GAUSSIAN["quadratic drag"].draw(100_000, 2, error=0.019, blur=1.0)
    fit = perrin.fit(x, GAUSSIAN["quadratic drag"].model, t=t)
    assert fit.interval("exposure")[1] == pytest.approx(0.1)
    noise = fit.estimates["s"]
    assert noise.low < 1 < noise.high
    assert abs(noise.value - 1) < 4 * noise.stderr


def test_a_correction_keeps_to_the_narrow_peak_of_a_wavenumber():
    washboard = GAUSSIAN["washboard"]
    x, t = washboard.draw(200_000, 2, blur=1.0)
    fit = perrin.fit(x, washboard.model, t=t)
    assert fit.solution.correction
    for name, value in washboard.truth.items():
        assert abs(fit.params[name] - value) < 4 * fit.stderr[name] < 0.1 * value


def test_learn_says_when_other_terms_fit_as_well():
    close, clear = (
        perrin.learn(GAUSSIAN["logistic growth"].draw(50_000, seed)[0], dt=0.1, order=1)
        for seed in (2, 3)
    )
    assert "cannot tell x and x**2 from 1 and x**3" in close.notes[0]
    assert "cannot tell" not in clear.notes[0]


def test_an_offset_under_a_root_starts_outside_the_data():
    truth = {"k": 1, "m": 5, "s": 0.5, "c": -2}
    equation = "dx = -k*(x - m)*dt + s*sqrt(c + x)*dB"
    tracks = perrin.simulate(equation, truth, n=5000, dt=0.05, initial=5, rng=0)
    assert sigmas_off(perrin.fit(tracks, equation, fixed={"error": 0}, exposure=0), truth) < 3


def test_learning_keeps_to_the_users_bounds():
    tracks = perrin.simulate("trap", {"rate": 1, "D": 1, "error": 0.3}, n=2000, dt=0.1, rng=0)
    bounds = {"error": (0, 0.1), "f_x3": (None, 0)}
    params = perrin.learn(tracks, order=1, bounds=bounds).params
    assert params["error"] <= 0.1 + 1e-12
    assert "f_x3" not in params


def test_a_derived_interval_with_a_free_exponent_is_the_same_in_any_unit():
    truth = {"rate": 1, "center": 2, "sigma": 0.3, "exponent": 0.8}
    x = perrin.simulate("ckls", truth, n=2000, dt=0.05, rng=0).positions[0]
    found = []
    for scale in (0.01, 1000):
        fit = perrin.fit(x * scale, "ckls", dt=0.05, fixed={"error": 0}, exposure=0)
        found.append(np.divide(fit.interval(f"sigma*{2 * scale}**exponent"), scale))
    assert found[0] == pytest.approx(found[1], rel=1e-3)
    # The noise in the middle of the data is known about as well as a constant one would be.
    assert np.log(found[0][1] / found[0][0]) == pytest.approx(2 * 1.96 / 4000**0.5, rel=0.1)


def test_a_correction_depends_neither_on_units_nor_on_a_last_row_written_twice():
    truth = {"a": 1, "b": 1, "D": 0.4}
    x = perrin.simulate("double_well", truth, n=4, dt=0.3, tracks=1500, rng=0).positions[0]
    tracks, times = list(x.reshape(-1, 4)), [0.3 * np.arange(4)] * 1500
    plain = perrin.fit(tracks, "double_well", t=times, fixed={"error": 0}, exposure=0)
    tracks[-1], times[-1] = (np.append(each[-1], each[-1][-1]) for each in (tracks, times))
    other = perrin.fit(
        [1000 * each for each in tracks], "double_well", t=times, fixed={"error": 0}, exposure=0
    )
    assert plain.solution.correction and other.solution.correction
    assert other.params["a"] == pytest.approx(plain.params["a"], abs=0.5 * plain.stderr["a"])


@pytest.mark.parametrize(
    ("name", "prior"), [("phase", stats.norm(4, 0.1)), ("A", stats.norm(-3, 0.3))]
)
def test_a_wave_is_not_turned_out_of_its_prior(name, prior):
    equation = "dv = (-g*v - k*x + A*cos(w*t + phase))*dt + s*dB"
    truth = {"g": 0.5, "k": 4, "A": 3, "w": 3.3, "phase": 4, "s": 0.7}
    tracks = perrin.simulate(equation, truth, n=1000, dt=0.1, rng=0)
    options = {"fixed": {"error": 0}, "exposure": 0, "start": {"w": 3.3}, "priors": {name: prior}}
    assert (
        abs(perrin.fit(tracks, equation, **options).params[name] - prior.mean()) < 3 * prior.std()
    )


def test_after_a_very_long_gap_a_drive_is_still_in_phase():
    equation, params = "dx = (-k*x + A*sin(2*pi*t/T))*dt + s*dB", {"k": 1, "A": 5, "T": 7, "s": 0.7}
    near, far = (
        perrin.log_likelihood([0.0, 1, 2], equation, params, t=[0, 7 * turns + 2, 7 * turns + 3])
        for turns in (10, 10**5)
    )
    assert far == pytest.approx(near, abs=0.01)


def test_a_force_with_a_range_is_separable_far_from_the_origin():
    x = np.random.default_rng(0).normal(size=200) + 1e4
    equation = "dx = -k*(x - c)*exp(-(x - c)**2/l**2)*dt + s*dB"
    assert find_degeneracy(pose(prepare(x, {}), as_model(equation), {})) is None


def test_a_pulse_is_felt_wherever_the_clock_starts():
    equation = "dx = (-k*x + a*exp(-(t - 2005)**2))*dt + s*dB"
    options = {"t": 1990 + np.arange(300) / 10}
    recording = prepare(np.random.default_rng(0).normal(size=300), options)
    assert find_degeneracy(pose(recording, as_model(equation), {})) is None


def test_a_wall_is_found_on_the_side_that_its_spelling_does_not_suggest():
    equation, truth = "dx = (f + a/(x - c))*dt + s*dB", {"f": 1, "a": 3, "c": 10, "s": 1}
    tracks = perrin.simulate(equation, truth, n=2000, dt=0.05, initial=7, rng=2)
    fit = perrin.fit(tracks, equation, fixed={"error": 0}, exposure=0)
    assert fit.params["c"] == pytest.approx(10, abs=1)
