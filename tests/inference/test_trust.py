"""Intervals, limits, checks and evidence."""

import numpy as np
import pytest
from scipy import integrate, optimize, signal, stats

import perrin
from perrin import independent_steps
from tests import euler
from tests.equations import DOUBLE_WELL, GAUSSIAN, KICKED

EXACT = {"fixed": {"error": 0}, "exposure": 0}
BATH = {"friction": 1e-8, "temperature": 300}
KT = 1.380649e-23 * 300


def noise(n, seed):
    return np.random.default_rng(seed).normal(size=n)


def covers(interval, value):
    return interval[0] <= value <= interval[1]


def test_an_interval_is_that_of_the_likelihood_ratio():
    x = noise(13, 0).cumsum()
    best = np.mean(np.diff(x) ** 2) / 2

    def excess(diffusion):
        return 12 * (np.log(diffusion / best) + best / diffusion - 1) - stats.chi2.ppf(0.9, 1)

    expected = optimize.brentq(excess, best / 10, best), optimize.brentq(excess, best, 10 * best)
    assert perrin.fit(x, "diffusion", dt=1, **EXACT).interval("D", 0.9) == pytest.approx(
        expected, rel=2e-3
    )


@pytest.mark.slow
def test_a_random_walk_seldom_seems_trapped():
    fits = [perrin.fit(noise(250, seed).cumsum(), "trap", dt=1) for seed in range(100)]
    assert 0.89 <= np.mean([fit.interval("rate")[0] == 0 for fit in fits]) <= 0.99
    # The control: the usual error bars find a trap far too often.
    assert np.mean([fit.params["rate"] < 1.96 * fit.stderr["rate"] for fit in fits]) < 0.85
    assert all(fit.determined("center") == fit.determined("rate") for fit in fits[:20])


@pytest.mark.slow
def test_intervals_cover_on_short_noisy_tracks():
    truth, design = (
        {"gamma": 0.5, "sigma": 0.7, "error": 0.05},
        {"n": 150, "dt": 0.4, "error": 0.05},
    )
    tracks = (
        euler.track(lambda x, v, t: -0.5 * v, 0.7, order=2, seed=s, **design) for s in range(150)
    )
    fits = [perrin.fit(x, "persistent", dt=0.4) for x in tracks]
    for name, value in {**truth, "rms_speed": 0.7, "D": 0.98}.items():
        assert 0.9 <= np.mean([covers(fit.interval(name), value) for fit in fits]) <= 0.995


@pytest.mark.parametrize("model", ["trap", "persistent"])
def test_white_noise_shows_no_motion(model):
    fit = perrin.fit(5 + noise(1000, 0), model, dt=1)
    assert "no motion resolved" in fit.warnings[0]
    assert "faster than the sampling" in fit.warnings[0]
    assert not any(each.determined for each in fit.quantities.values())
    assert "nan" not in str(fit).lower()


def test_exact_positions_give_an_upper_limit_on_the_error():
    fit = perrin.fit(noise(2000, 0).cumsum(), "diffusion", dt=1, exposure=0)
    low, high = fit.interval("error")
    assert (fit.determined("error"), low) == (False, 0)
    assert 0 < high < 0.4


def particle(mass, n, seed):
    """Exact draws of a free particle's positions, 0.01 s apart."""
    from tests.dense import exact_step

    rate, speed = 1e-8 / mass, np.sqrt(KT / mass)
    forward, _, covariance = exact_step(
        np.array([[0, 1], [0, -rate]]), np.zeros(2), [0, 2 * rate], 0.01
    )
    rng = np.random.default_rng(seed)
    kicks = rng.normal(size=(n, 2)) @ np.linalg.cholesky(covariance).T
    v = signal.lfilter([1], [1, -forward[1, 1]], np.append(rng.normal(), kicks[:, 1]))
    return speed * np.append(0, np.cumsum(forward[0, 1] * v[:-1] + kicks[:, 0]))


def weigh(x, **fixed):
    return perrin.fit(x, "particle", dt=0.01, fixed={**BATH, "error": 0, **fixed})


@pytest.mark.parametrize(("steps", "limit"), [(200, 0.06), (20, 0.22)])
def test_weighing_a_particle(steps, limit):
    masses = np.array([weigh(particle(5e-10, steps, seed)).params["mass"] for seed in range(300)])
    assert np.sqrt(np.mean(np.log(masses / 5e-10) ** 2)) < limit


def test_a_light_particle_gives_only_a_limit():
    fit = weigh(particle(5e-15, 200, 0))
    assert not fit.determined("mass")
    assert covers(fit.interval("mass"), 0)
    assert 5e-15 < fit.interval("mass")[1] < 1e-10
    assert "not determined: steps are much longer than the inertial time" in str(fit)
    assert "diffusive" in str(fit)
    profile = fit.profile("mass")
    assert profile.log_likelihood[0] > -1.92 > profile.log_likelihood[-1]


def test_an_uncertain_input_widens_the_interval():
    x = particle(5e-10, 5000, 0)
    known = {"friction": 1e-8}
    sure, unsure = (
        perrin.fit(x, "particle", dt=0.01, fixed={**known, "temperature": each}).estimate("mass")
        for each in ("26.85 degC", "26.85 +- 30 degC")
    )
    assert sure.value == pytest.approx(5e-10, rel=0.05, abs=0)
    assert unsure.stderr > 2 * sure.stderr


def test_what_positions_cannot_separate_is_named():
    fit = perrin.fit(particle(5e-10, 2000, 0), "particle", dt=0.01)
    assert "they fix only friction/mass and temperature/mass" in fit.warnings[0]
    assert not any(map(fit.determined, ["mass", "friction", "temperature"]))
    assert covers(fit.interval("friction/mass"), 20)
    assert fit.determined("friction/mass")


def test_derived_quantities_of_a_trapped_bead():
    x = euler.track(lambda x, v, t: -50 * x, 0.2**0.5, order=1, n=20_000, dt=0.002, seed=0)
    fit = perrin.fit(perrin.read({"x": x}, dt="2 ms", scale="1 um"), "trap", **EXACT)
    found = fit.derived(temperature=300, radius="1 um")
    friction = KT / (fit.params["D"] * 1e-12)
    assert found["stiffness"].value == pytest.approx(fit.params["rate"] * friction)
    assert found["viscosity"].value == pytest.approx(friction / (6e-6 * np.pi))
    assert [found[name].unit for name in ("corner_frequency", "stiffness", "viscosity")] == [
        "Hz",
        "N/m",
        "Pa·s",
    ]
    assert fit.interval("half_life") == pytest.approx(
        np.log(2) / np.array(fit.interval("rate"))[::-1]
    )
    rough = fit.estimate("viscosity", temperature=300, radius="1 +- 0.1 um")
    assert rough.stderr / rough.value == pytest.approx(0.1, rel=0.03)


def test_the_independent_steps_estimator():
    design = {**BATH, "dt": 0.01}
    # Far in the ballistic regime the textbook formula has lost all its digits.
    assert independent_steps.step_variance(1e3, **design) == pytest.approx(
        KT / 1e3 * 1e-4, rel=1e-12, abs=0
    )
    variance = 2 * KT / 1e-8 * (0.01 - 0.05 * (1 - np.exp(-0.2)))
    steps = independent_steps.draw_steps(50_000, mass=5e-10, **design, rng=0)
    assert steps.var() == pytest.approx(variance, rel=0.02, abs=0)
    assert independent_steps.estimate_mass([variance**0.5], **design, start=1e-15) == pytest.approx(
        5e-10, rel=1e-9, abs=0
    )
    with pytest.raises(perrin.ConvergenceError, match="had not settled"):
        independent_steps.estimate_mass(steps, **design, max_iterations=2)
    with pytest.raises(perrin.ConvergenceError, match="No mass fits"):
        independent_steps.estimate_mass(10 * steps, **design)


def test_a_plan_gives_the_known_precision():
    plan = perrin.plan("trap", {"rate": 0.1, "D": 1, "center": 0}, n=10_000, dt=1, fixed=["error"])
    assert plan.stderr["rate"] == pytest.approx(np.sqrt(np.expm1(0.2) / 10_000), rel=0.03)
    assert plan.readings_for("rate", 0.01) == pytest.approx(np.expm1(0.2) / 1e-6, rel=0.06)


@pytest.mark.parametrize("error", [0, 1])
def test_the_evidence_equals_numerical_integration(error):
    x = noise(100, 0).cumsum() + error * noise(100, 1)
    fit = perrin.fit(x, "diffusion", dt=1, exposure=0)
    grid = np.meshgrid(np.linspace(-4, 4, 301), np.linspace(0, 2.5, 301), indexing="ij")
    density = np.exp(fit.log_posterior(np.reshape(grid, (2, -1)).T) - fit.log_likelihood).reshape(
        301, 301
    )
    total = integrate.simpson(integrate.simpson(density, x=grid[1][0]), x=grid[0][:, 0])
    assert fit.log_evidence == pytest.approx(fit.log_likelihood + np.log(total), abs=0.03)


def test_the_evidence_on_a_plateau_equals_numerical_integration():
    x = noise(200, 3).cumsum()
    fit = perrin.fit(x, "trap", dt=1, exposure=0, fixed={"error": 0, "D": 0.5})
    rates, angles = np.linspace(-16, 3, 400), np.linspace(-1.57, 1.57, 801)
    points = np.reshape(np.meshgrid(rates, np.tan(angles), indexing="ij"), (2, -1)).T
    density = (
        np.exp(fit.log_posterior(points) - fit.log_likelihood).reshape(400, -1)
        / np.cos(angles) ** 2
    )
    total = integrate.simpson(integrate.simpson(density, x=angles), x=rates)
    assert fit.log_evidence == pytest.approx(fit.log_likelihood + np.log(total), abs=0.2)


MOTIONS = {
    "diffusion": (1, 0.0),
    "drift": (1, 0.4),
    "trap": (1, lambda x, v, t: -x),
    "persistent": (2, lambda x, v, t: -v),
    "oscillator": (2, lambda x, v, t: -0.5 * v - 4 * x),
}


@pytest.mark.parametrize("name", MOTIONS)
def test_auto_names_the_motion_in_any_units(name):
    order, force = MOTIONS[name]
    x = euler.track(force, 1.0, order=order, n=5000, dt=0.1, seed=0, error=0.05)
    plain, other = perrin.compare(x, dt=0.1), perrin.compare(1e-9 * x + 1e-3, dt=360)
    assert (plain.best.model.name, plain.best.warnings) == (name, ())
    assert other.probabilities == pytest.approx(plain.probabilities, abs=0.03)


def test_auto_follows_the_checks():
    x, t = DOUBLE_WELL.draw(5000, 0)
    assert perrin.fit(x, t=t).force(x=np.array([0.5, 1.5])) == pytest.approx(
        [0.375, -1.875], abs=0.2
    )
    for name, winner in (("jumps", "trap+jumps"), ("stable, index 1.5", "trap+stable")):
        x, t = KICKED[name].draw(3000, 0)
        assert perrin.fit(x, t=t).model.name == winner


def test_a_comparison_is_keyed_as_given_and_admits_doubt():
    models = ["diffusion", "dx = sqrt(2*D)*dB"]
    comparison = perrin.compare(noise(200, 0).cumsum(), models, dt=1)
    assert comparison.probabilities == pytest.approx(dict.fromkeys(models, 0.5))
    assert "cannot choose" in comparison.verdict


def changing_noise(seed):
    return (noise(4000, seed) * np.exp(0.5 * noise(40, seed + 999)).repeat(100)).cumsum()


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (signal.lfilter([1, 0, 0.3], 1, noise(4000, 0)).cumsum(), "correlated (+0.2"),
        (np.random.default_rng(0).standard_t(4, 4000).cumsum(), "Large steps"),
        (changing_noise(0), "changes over time"),
        (GAUSSIAN["overdamped double well"].draw(4000, 0)[0], "a force that it lacks"),
        (np.exp(0.03 * noise(4000, 0).cumsum()), "noise depends on the position"),
    ],
    ids=["correlation", "tails", "variance", "force", "noise"],
)
def test_a_failed_check_says_what_it_suggests(x, words):
    assert any(words in text for text in perrin.fit(x, "diffusion", dt=1).warnings)


def test_a_failed_check_makes_the_interval_robust():
    fits = [perrin.fit(changing_noise(seed), "diffusion", dt=1, **EXACT) for seed in range(60)]
    truth = np.exp(0.5) / 2
    assert np.mean([covers(fit.interval("D"), truth) for fit in fits]) > 0.7
    assert np.mean([abs(fit.params["D"] - truth) < 1.96 * fit.stderr["D"] for fit in fits]) < 0.35


def test_the_posterior_equals_the_conjugate_one():
    x = noise(30, 0).cumsum()
    fit = perrin.fit(x, "diffusion", dt=1, priors={"D": stats.invgamma(3, scale=2)}, **EXACT)
    posterior = fit.sample(draws=2000, rng=0)
    exact = stats.invgamma(3 + 14.5, scale=2 + np.sum(np.diff(x) ** 2) / 4)
    assert posterior.converged
    assert posterior.draws["D"].shape == (4, 2000)
    assert (posterior.draws["D"].mean(), posterior.draws["D"].std()) == pytest.approx(
        (exact.mean(), exact.std()), rel=0.04
    )


@pytest.mark.slow
def test_a_stable_index_leaves_the_other_parameters_alone():
    x, t = KICKED["stable, index 1.5"].draw(5000, 0)
    fit = perrin.fit(x, "trap+stable", t=t)
    assert fit.warnings == ()
    assert all(
        covers(fit.interval(name, 0.999), x) for name, x in {"rate": 1, "scale": 0.5}.items()
    )
    assert np.ptp(fit.interval("rate")) < 0.3


def test_tracks_that_differ_are_not_taken_for_a_force_or_for_jumps():
    tracks = [noise(30, seed).cumsum() * (1 + 5 * (seed % 2)) for seed in range(100)]
    fit = perrin.fit(tracks, dt=1)
    assert fit.model.name in MOTIONS
    assert any("several populations" in text for text in fit.warnings)


def test_a_record_in_one_well_leaves_open_whether_there_is_another():
    tracks = perrin.simulate("trap", {"rate": 1, "D": 1}, n=2000, dt=0.1, rng=0)
    fit = perrin.fit(tracks, "double_well", **EXACT)
    # The pull is -a in a single well, and 2 a in either of two.
    x = tracks.positions[0]
    pull = -np.log(np.polyfit(x[:-1], x[1:], 1)[0]) / 0.1
    assert covers(fit.interval("a"), -pull)
    assert covers(fit.interval("a"), pull / 2)
    assert not fit.determined("center")


def test_jumps_that_never_come_may_have_any_rate():
    fit = perrin.fit(noise(1000, 0).cumsum(), "merton", dt=1)
    assert [fit.estimates[name].limit for name in ("rate", "size", "mean")] == ["any"] * 3
    assert covers(fit.interval("sigma"), 1)
    assert not fit.profile("rate").log_likelihood.any()


def test_a_comparison_takes_the_options_that_a_fit_takes():
    drawn = {"velocity": 1, "velocity_spread": 1, "D": 1}
    tracks = perrin.simulate("drift", drawn, n=20, dt=1, tracks=10, rng=0)
    options = {"per_track": "velocity", "fixed": {"start_speed": 1}}
    fits = perrin.compare(tracks, ["drift", "trap", "persistent"], **options).fits
    assert "velocity_spread" in fits["drift"].params
    assert "center_spread" in fits["trap"].params
    assert fits["persistent"].params["start_speed"] == 1


def test_the_likelihood_takes_fixed_values_as_parameters():
    x = noise(100, 0).cumsum()
    assert perrin.log_likelihood(
        x, "diffusion", {"D": 1}, dt=1, fixed={"error": 2}
    ) == perrin.log_likelihood(x, "diffusion", {"D": 1, "error": 2}, dt=1)


@pytest.mark.parametrize("dims", [1, 3])
def test_one_clear_jump_is_seen_and_leaves_the_noise_determined(dims):
    steps = noise((1000, dims), 0)
    steps[500, 0] += 40
    fit = perrin.fit(steps.cumsum(axis=0), "diffusion+jumps", dt=1, **EXACT)
    assert fit.determined("D")
    assert covers(fit.interval("D"), 0.5)
    assert fit.determined("size")
    assert covers(fit.interval("size"), 40)


def test_what_follows_from_absent_jumps_is_not_determined():
    assert not perrin.fit(noise(1000, 0).cumsum(), "merton", dt=1).determined("rate*size")


def test_unequal_axes_are_named_as_such():
    fit = perrin.fit((noise((2000, 3), 0) * [1, 1, 1.5]).cumsum(axis=0), "diffusion", dt=1)
    assert fit.warnings[0].startswith("The axes differ from each other in noise")


def test_a_function_that_turns_or_meets_a_pole_within_the_interval():
    fit = perrin.fit(
        perrin.simulate("trap", {"rate": 20, "D": 0.2}, n=3000, dt=0.01, rng=0), "trap"
    )
    low, high = fit.interval("center")
    assert low < 0 < high
    assert fit.interval("abs(center)") == pytest.approx((0, max(-low, high)), abs=1e-4)
    assert not any(map(fit.determined, ["1/center", "1/center**2", "D/center"]))
    assert fit.determined("exp(rate/D)")
    assert fit.determined(f"rate - D - {fit.params['rate'] - fit.params['D'] - 1e-4}")
    assert fit.interval("1/rate") == pytest.approx(1 / np.flip(fit.interval("rate")))


def test_a_signed_rate_that_may_be_zero_gives_only_a_limit_on_its_time():
    fit = perrin.fit(100 * np.exp(0.01 * noise(1000, 1).cumsum()), "gbm", dt=1)
    low, high = fit.interval("mu")
    assert low < fit.params["mu"] < 0 < high
    assert fit.interval("relaxation_time") == pytest.approx((-1 / low, np.inf))
    rising = perrin.fit(100 * np.exp(-0.01 * noise(1000, 1).cumsum()), "gbm", dt=1)
    assert "relaxation_time" not in rising.quantities


def test_a_bound_on_one_parameter_does_not_open_what_is_derived_from_two():
    tracks = perrin.simulate("trap", {"rate": 20, "D": 0.2}, n=3000, dt=0.01, rng=0)
    free = perrin.fit(tracks, "trap")
    bounded = perrin.fit(tracks, "trap", bounds={"rate": (free.interval("rate")[0] * 1.05, None)})
    assert bounded.interval("rms_position") == pytest.approx(
        free.interval("rms_position"), rel=0.01
    )


def test_slow_motion_under_heavy_error_is_motion():
    tracks = perrin.simulate("trap", {"rate": 1, "D": 0.01, "error": 0.5}, n=2000, dt=0.01, rng=10)
    assert not any("no motion" in warning for warning in perrin.fit(tracks, "trap").warnings)


def test_a_plan_allows_for_scatter_between_tracks():
    plan = perrin.plan(
        "drift", {"D": 1, "velocity": 1, "velocity_spread": 1}, n=101, dt=1, tracks=100
    )
    assert plan.stderr["velocity"] == pytest.approx(0.1, rel=0.2)
