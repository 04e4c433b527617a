import numpy as np
import pytest
from scipy.signal import lfilter

from perrin import Posterior
from perrin.mcmc.diagnostics import diagnose


def autoregression(correlation, shape=(4, 2000)):
    return lfilter([1], [1, -correlation], np.random.default_rng(0).standard_normal(shape))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "draws",
    [
        autoregression(0),
        autoregression(0.9, (3, 1001)),
        autoregression(-0.5),
        autoregression(0.999, (4, 300)),
        np.round(np.exp(autoregression(0.5))),
        autoregression(0.3) * [[1], [1], [1], [3]],
    ],
)
def test_diagnostics_agree_with_arviz(draws):
    arviz = pytest.importorskip("arviz")
    data, ours = Posterior({"a": draws}).to_arviz(), diagnose(draws)
    assert ours.r_hat == pytest.approx(float(arviz.rhat(data)["a"]))
    assert ours.ess_bulk == pytest.approx(float(arviz.ess(data, method="bulk")["a"]))
    tail = arviz.ess(data, method="tail", prob=(0.05, 0.95))
    assert ours.ess_tail == pytest.approx(float(tail["a"]))
    assert ours.mcse == pytest.approx(float(arviz.mcse(data)["a"]))


def test_effective_size_of_an_autoregression_at_any_scale():
    draws = autoregression(0.8, (4, 20_000))
    plain, tiny = diagnose(draws), diagnose(1e-16 * draws)
    assert plain.ess_bulk == pytest.approx(draws.size * 0.2 / 1.8, rel=0.1)
    assert (tiny.ess_bulk, tiny.ess_tail) == (plain.ess_bulk, plain.ess_tail)
    assert 1e16 * tiny.mcse == pytest.approx(plain.mcse)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "draws",
    [
        np.ones((4, 2000)),
        np.ones((4, 2000)) * [[1], [2], [3], [4]],
        autoregression(0) + np.array([[0], [0], [100], [100]]),
        autoregression(0) * [[1], [1], [1], [3]],
        autoregression(0) + np.linspace(0, 2, 2000),
        np.where(np.arange(2000) == 7, np.nan, autoregression(0)),
        autoregression(0.99),
        autoregression(0, (4, 3)),
    ],
)
def test_bad_chains_are_never_converged(draws):
    good = autoregression(0)
    assert Posterior({"good": good}).converged
    posterior = Posterior({"bad": draws})
    assert not posterior.converged
    assert "Not converged: for bad" in repr(posterior)


@pytest.mark.parametrize("chance", [0.5, 0.98])
def test_independent_draws_of_two_values_have_converged(chance):
    posterior = Posterior({0: np.random.default_rng(0).random((4, 2000)) < chance})
    assert posterior.converged
    assert posterior.diagnostics["0"].ess_tail == pytest.approx(8000, rel=0.15)
