"""Each move must leave the target alone, however poor the proposal is."""

import numpy as np
import pytest
from scipy import stats

from perrin.mcmc.bounds import Bounds
from perrin.mcmc.mixture import Mixture
from perrin.mcmc.moves import Kernel, advance
from perrin.mcmc.proposal import Part, Proposal
from perrin.mcmc.warp import fit_warp

MIXTURE = Mixture(
    weights=np.array([0.3, 0.7]),
    centers=np.array([[1.0, 0], [-1, 1]]),
    roots=np.array([[[0.5, 0], [0.3, 1]], [[2, 0.4], [0, 1.5]]]),
    freedoms=np.array([3.0, 20]),
)


def bent(rng, count):
    x, noise = rng.standard_normal((2, count))
    return np.array([x**2 + np.exp(x / 2) * noise, x])


def log_jacobian(function, point, step=1e-6):
    slopes = function(point + step * np.eye(len(point))) - function(
        point - step * np.eye(len(point))
    )
    return np.linalg.slogdet(slopes / (2 * step))[1]


def test_mixture_density_matches_scipy():
    points = np.random.default_rng(0).normal(0, 3, (2, 50))
    parts = zip(MIXTURE.weights, MIXTURE.centers, MIXTURE.roots, MIXTURE.freedoms, strict=True)
    truth = sum(w * stats.multivariate_t(c, r @ r.T, nu).pdf(points.T) for w, c, r, nu in parts)
    assert MIXTURE.log_density(points) == pytest.approx(np.log(truth * np.pi))


def test_warp_straightens_a_bent_funnel_and_knows_its_jacobian():
    points = bent(np.random.default_rng(0), 5000)
    warp = fit_warp(points, 1)
    normals, slopes = warp.straighten(points)
    assert stats.kstest(np.sum(normals**2, axis=0), stats.chi2(2).cdf).statistic < 0.03
    assert warp.bend(normals) == pytest.approx(points)
    assert slopes[0] == pytest.approx(log_jacobian(lambda x: warp.straighten(x)[0], points[:, :1]))


def test_bounds_invert_and_know_their_jacobian():
    low, high = np.array([[0, -3, -9, 2, -np.inf, -4, -np.inf], [1, 7, -2, np.inf, -1, np.inf, 5]])
    bounds, free = Bounds(low, high), np.random.default_rng(0).normal(0, 2, (7, 2))
    points, logs = bounds.constrain(free)
    assert bounds.contain(points).all()
    assert bounds.release(points) == pytest.approx(free)
    truth = [log_jacobian(lambda x: bounds.constrain(x)[0], x[:, None]) for x in free.T]
    assert np.diff(logs) == pytest.approx(np.diff(truth))
    assert -np.log(abs(bounds.slopes(points[:, 0]))).sum() == pytest.approx(truth[0])


@pytest.mark.parametrize(
    ("jumps", "lure_above", "is_exact"), [(0, np.inf, True), (3, np.inf, True), (3, 0, False)]
)
def test_exact_draws_stay_exact_unless_lured(jumps, lure_above, is_exact):
    rng = np.random.default_rng(1)
    proposal = Proposal((Part(MIXTURE), Part(MIXTURE, fit_warp(bent(rng, 2000), 1))), (0.4, 0.6))

    def density(points):
        return -np.sum(points**2, axis=0) / 2

    kernel, before = Kernel(proposal, 0.5, jumps, lure_above), rng.standard_normal((2, 6000))
    after = advance(density, kernel, before, density(before), 20, [rng]).points[..., -1]
    assert np.mean(after != before) > 0.95
    assert (min(stats.kstest(x, "norm").pvalue for x in after) > 0.01) == is_exact
