"""Simulation-based calibration: a truth drawn from the prior ranks uniformly in its posterior."""

import numpy as np
import pytest
from scipy import stats

import perrin

RUNS = 60

# The model, its priors and what is known.
CASES = {
    "linear": ("trap", {"rate": stats.lognorm(0.5), "D": stats.lognorm(0.5)}, {"center": 0}),
    "nonlinear": (
        "double_well",
        {"a": stats.norm(1, 0.4), "b": stats.lognorm(0.4)},
        {"center": 0, "D": 0.4},
    ),
}


@pytest.mark.filterwarnings("ignore::perrin.PerrinWarning")
@pytest.mark.parametrize(("model", "priors", "known"), CASES.values(), ids=CASES)
@pytest.mark.slow
def test_ranks_are_uniform(model, priors, known):
    rng, ranks, narrowed = np.random.default_rng(0), [], []
    for _ in range(RUNS):
        truth = {name: prior.rvs(random_state=rng) for name, prior in priors.items()}
        x = perrin.simulate(model, truth | known, n=80, dt=0.1, initial=1, rng=rng)
        fit = perrin.fit(x, model, priors=priors, fixed=known | {"error": 0}, exposure=0)
        for name, draws in fit.sample(draws=100, chains=2, rng=rng).draws.items():
            ranks.append(np.mean(draws < truth[name]))
            narrowed.append(np.mean((draws + 2 * draws.mean()) / 3 < truth[name]))
    assert stats.kstest(ranks, "uniform").pvalue > 0.01
    # The control: a posterior a third as wide fails.
    assert stats.kstest(narrowed, "uniform").pvalue < 0.001


def test_a_mass_that_is_not_determined_can_be_sampled():
    bath = {"friction": 1e-8, "temperature": 300}
    x = perrin.simulate("particle", {"mass": 5e-15, **bath}, n=200, dt=0.01, rng=0)
    fit = perrin.fit(x, "particle", fixed={**bath, "error": 0})
    low, high = fit.sample(rng=0).interval("mass")
    assert high / low > 30
    assert high == pytest.approx(fit.interval("mass")[1], rel=0.5, abs=0)
