import numpy as np
import pytest
from scipy import stats

import perrin
from tests import dense

RNG = np.random.default_rng(0)
N = 40
WALK = 0.2 * RNG.normal(size=(N, 3)).cumsum(axis=0)
TIMES = {
    "even": 0.3 * np.arange(N),
    "gaps": 0.3 * np.cumsum(RNG.choice([1, 1, 2, 7], N)),
    "uneven": np.cumsum(0.2 + RNG.exponential(0.2, N)),
}
DAMPING = {"under": 0.01, "near": 4 - 1e-9, "critical": 4.0, "over": 30.0, "stiff": 1e4}


def oscillator(gamma, **more):
    params = {"gamma": gamma, "omega": 2, "center": 0.3, "sigma": 0.7, "start_speed": 1.2, **more}
    return params, ([[0, 1], [-4, -gamma]], [0, 1.2], [0, 0.49])


@pytest.mark.parametrize("gamma", DAMPING.values(), ids=DAMPING)
@pytest.mark.parametrize("t", TIMES.values(), ids=TIMES)
@pytest.mark.parametrize(("error", "exposure"), [(0.1, 0), (0.1, 0.2), (0, 0.1)])
def test_an_oscillator_equals_the_dense_calculation(gamma, t, error, exposure):
    params, linear = oscillator(gamma, error=error)
    x = WALK[:, 0] / max(1, gamma / 4)
    expected = dense.log_likelihood(
        x, t, *linear, error=error, exposure=exposure, start_variance=1.44
    )
    found = perrin.log_likelihood(x, "oscillator", params, t=t, exposure=exposure)
    assert found == pytest.approx(expected, rel=1e-9, abs=1e-8)


@pytest.mark.parametrize("rate", [0, 1e-12, 2, 40])
@pytest.mark.parametrize("t", TIMES.values(), ids=TIMES)
@pytest.mark.parametrize("exposure", [0, 0.2])
def test_a_trap_equals_the_dense_calculation_on_each_axis(rate, t, exposure):
    x, centers, errors = WALK.copy(), [0.3, -1, 2], RNG.uniform(0.05, 0.2, WALK.shape)
    x[[3, 4, 20], 1] = np.nan
    expected = sum(
        dense.log_likelihood(
            x[:, k], t, [[-rate]], [rate * centers[k]], [1.4], error=errors[:, k], exposure=exposure
        )
        for k in range(3)
    )
    params = {"rate": rate, "center": centers, "D": 0.7}
    found = perrin.log_likelihood(x, "trap", params, t=t, errors=errors, exposure=exposure)
    assert found == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("gamma", DAMPING.values(), ids=DAMPING)
def test_an_oscillator_equals_celerite2(gamma):
    celerite2 = pytest.importorskip("celerite2")
    params, _ = oscillator(gamma, center=0.0)
    t = np.cumsum(np.random.default_rng(1).exponential(0.3, 2000))
    # Given an exact first position, celerite2's equilibrium start is ours with the thermal speed.
    errors, variance = np.where(np.arange(len(t)), 0.1, 0), 0.49 / (2 * gamma * 4)
    params["start_speed"] = 2 * variance**0.5
    # Its formula is singular at critical damping, which so is approached from both sides.
    qualities = [0.5 - 1e-5, 0.5 + 1e-5] if abs(gamma - 4) < 1e-6 else [2 / gamma]
    terms = [celerite2.terms.SHOTerm(sigma=variance**0.5, w0=2, Q=q, eps=1e-16) for q in qualities]
    processes = [celerite2.GaussianProcess(term, t=t, yerr=errors) for term in terms]
    x = processes[0].dot_tril(np.random.default_rng(2).normal(size=len(t)))
    expected = np.mean([each.log_likelihood(x) for each in processes])
    expected -= stats.norm.logpdf(x[0], 0, variance**0.5)
    found = perrin.log_likelihood(x, "oscillator", params, t=t, errors=errors)
    assert found == pytest.approx(expected, rel=1e-8)


def test_coupled_axes_equal_the_dense_calculation():
    model = "dvx = (-g*vx + w*vy - k*x)*dt + s*dB; dvy = (-g*vy - w*vx)*dt + s*dB"
    matrix = [[0, 0, 1, 0], [0, 0, 0, 1], [-2, 0, -0.5, 3], [0, 0, -3, -0.5]]
    x, t = WALK[:, :2].copy(), TIMES["gaps"]
    x[[5, 9], [0, 1]] = np.nan
    design = {"error": 0.1, "exposure": 0.25}
    expected = dense.log_likelihood(
        x, t, matrix, [0] * 4, [0, 0, 0.49, 0.49], **design, start_variance=1
    )
    params = {"g": 0.5, "w": 3, "k": 2, "s": 0.7, "start_speed": 1, **design}
    assert perrin.log_likelihood(x, model, params, t=t) == pytest.approx(expected, rel=1e-10)


def test_two_readings_at_one_time_are_of_one_state():
    x, t = np.array([0.0, 1.0, 1.4, 0.5]), np.array([0.0, 1, 1, 2])
    expected = dense.log_likelihood(x, t, [[0]], [0], [1], error=0.3)
    assert perrin.log_likelihood(x, "diffusion", {"D": 0.5, "error": 0.3}, t=t) == pytest.approx(
        expected
    )
    with pytest.raises(perrin.InputError, match="rows 1, 2"):
        perrin.fit(x, "diffusion", t=t, fixed={"error": 0})


def test_a_tracks_own_centre_is_integrated_out():
    x, t = WALK[:, 0], TIMES["even"]
    # The centre's offset from the first position is a second state that never changes.
    relative = [[0, 1], [0, -2]], [0, 0], [0, 0]
    mean, covariance = dense.given_first(x, t, *relative, start_variance=4 * 0.25)
    own = dense.given_first(x - x[0], t, [[-2]], [0], [1.4])[1]
    steps = slice(N - 1)
    expected = stats.multivariate_normal(
        mean[steps], (covariance[steps, steps] + own[steps, steps])
    )
    found = perrin.log_likelihood(
        [x, x + 5], "trap", {"rate": 2, "D": 0.7, "center_spread": 0.5}, dt=0.3
    )
    assert found == pytest.approx(2 * expected.logpdf(x[1:]), rel=1e-10)


def test_a_drive_follows_the_datas_own_clock():
    t = 100 + TIMES["even"]
    response = 1.5 * (2 * np.cos(3 * t) + 3 * np.sin(3 * t)) / 13
    expected = dense.log_likelihood(WALK[:, 0], t, [[-2]], [0], [0.49], error=0.1)
    params = {"k": 2, "A": 1.5, "w": 3, "s": 0.7, "error": 0.1}
    found = perrin.log_likelihood(
        WALK[:, 0] + response, "dx = (-k*x + A*cos(w*t))*dt + s*dB", params, t=t
    )
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("error", [0.5, 3000], ids=["forgets quickly", "forgets slowly"])
def test_a_long_track_is_the_same_in_pieces_and_on_any_threads(error, monkeypatch):
    x = np.random.default_rng(3).normal(size=70_000).cumsum()
    mean, variance, expected = x[0], error**2, 0.0
    for reading in x[1:]:
        spread = variance + 1 + error**2
        expected -= 0.5 * (np.log(2 * np.pi * spread) + (reading - mean) ** 2 / spread)
        gain = (variance + 1) / spread
        mean, variance = mean + gain * (reading - mean), gain * error**2
    found = set()
    for threads in "123":
        monkeypatch.setenv("PERRIN_THREADS", threads)
        found.add(perrin.log_likelihood(x, "diffusion", {"D": 0.5, "error": error}, dt=1))
    assert list(found) == [pytest.approx(expected, rel=1e-11)]


@pytest.mark.parametrize("rate", [0.05, 2, 8])
def test_jumps_on_exact_positions_are_a_poisson_mixture(rate):
    steps, counts = np.diff(WALK[:, 0]), np.arange(80)[:, None]
    densities = stats.norm.pdf(steps, 0.1 - 0.05 * counts, np.sqrt(0.01 + 0.09 * counts))
    expected = np.log((stats.poisson.pmf(counts, rate) * densities).sum(axis=0)).sum()
    params = {"mu": 0.1, "sigma": 0.1, "size": 0.3, "rate": rate, "mean": -0.05}
    assert perrin.log_likelihood(WALK[:, 0], "merton", params, dt=1) == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize("alpha", [1.0, 1.2, 1.5, 1.9])
def test_stable_steps_have_the_stable_density(alpha):
    for step in (0, 1, 3, 10, 100):
        x = np.array([0, step, step + 1e-9]) * 0.5 * 0.1 ** (1 / alpha)
        expected = stats.levy_stable.logpdf(
            np.diff(x), alpha, 0, scale=0.5 * 0.1 ** (1 / alpha)
        ).sum()
        found = perrin.log_likelihood(x, "diffusion+stable", {"scale": 0.5, "alpha": alpha}, dt=0.1)
        assert found == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("share", [1e-3, 1e-2])
def test_a_brief_exposure_in_substeps_has_its_exact_effect(share):
    x, t, exposure = WALK[:, 0], TIMES["even"], 0.3 * share
    model, params = "dx = (-k*x + A*cos(t))*dt + s*dB", {"k": 0.5, "A": 0, "s": 0.7, "error": 0.1}
    found, expected = np.diff(
        [
            [perrin.log_likelihood(x, model, params, t=t, exposure=e) for e in (0, exposure)],
            [
                dense.log_likelihood(x, t, [[-0.5]], [0], [0.49], error=0.1, exposure=e)
                for e in (0, exposure)
            ],
        ]
    )
    assert found == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize(("dt", "each"), [(0.01, 1e-5), (0.1, 1e-3), (1.0, 1e-2)])
def test_geometric_motion_has_its_exact_mean_and_variance(dt, each):
    x, mu, sigma = np.exp(0.3 * np.sqrt(dt) * 5 * WALK[:, 0]), 0.5, 0.3
    mean = x[:-1] * np.exp(mu * dt)
    expected = stats.norm.logpdf(x[1:], mean, mean * np.sqrt(np.expm1(sigma**2 * dt))).sum()
    found = perrin.log_likelihood(x, "gbm", {"mu": mu, "sigma": sigma}, dt=dt)
    assert found == pytest.approx(expected, abs=each * N)


@pytest.mark.parametrize("gamma", [1e-7, 3.0, 1e5, 1e11, 1e17])
def test_gaps_of_every_size_equal_the_closed_form_however_stiff(gamma):
    rng = np.random.default_rng(4)
    gaps = 10 ** rng.uniform(-3, 3, 200)
    x = np.append(0, rng.normal(size=200).cumsum()) * min(gamma, 1) ** -0.5
    variances = -np.expm1(-2 * gamma * gaps) / gamma
    expected = stats.norm.logpdf(x[1:], x[:-1] * np.exp(-gamma * gaps), variances**0.5).sum()
    params, t = {"rate": gamma, "center": 0, "D": 1}, np.append(0, gaps.cumsum())
    assert perrin.log_likelihood(x, "trap", params, t=t) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("gamma", DAMPING.values(), ids=DAMPING)
def test_many_lengths_of_gap_on_a_grid_equal_the_dense_calculation(gamma):
    t = 0.3 * np.cumsum(np.random.default_rng(5).choice([1, 2, 8, 9, 10, 17, 300], N))
    params, linear = oscillator(gamma, error=0.1)
    x, design = WALK[:, 0] / max(1, gamma / 4), {"exposure": 0.2}
    expected = dense.log_likelihood(x, t, *linear, error=0.1, start_variance=1.44, **design)
    found = perrin.log_likelihood(x, "oscillator", params, t=t, **design)
    assert found == pytest.approx(expected, rel=1e-8)
