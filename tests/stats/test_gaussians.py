import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import invwishart, multivariate_normal, norm

from perrin import InputError, stats

COVARIANCE = np.array([[2, 0.6], [0.6, 0.5]])


def test_densities_over_grids_of_any_shape(rng):
    grid = rng.normal(size=(4, 3, 2))
    np.testing.assert_allclose(stats.gaussian_density(grid, 1, 2), norm.pdf(grid, 1, 2))
    np.testing.assert_allclose(stats.gaussian_density(grid, 1, covariance=4), norm.pdf(grid, 1, 2))
    ours = stats.gaussian_density(grid * 1e-9, [0, 1e-9], covariance=COVARIANCE * 1e-18)
    np.testing.assert_allclose(ours, multivariate_normal.pdf(grid, [0, 1], COVARIANCE) * 1e18)
    assert stats.gaussian_log_density(100) == pytest.approx(norm.logpdf(100))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"std": 0}, "not positive"),
        ({"std": COVARIANCE}, "covariance="),
        ({"std": [1, 2, 3]}, "shapes"),
        ({"covariance": [[1, 2], [2, 1]]}, "positive definite"),
        ({"covariance": [[1, 0.5], [0, 1]]}, "symmetric"),
    ],
)
def test_impossible_widths_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        stats.gaussian_density(np.zeros((5, 2)), [0, 0], **options)


def test_maximum_likelihood_divides_by_n(rng):
    x = rng.normal(size=30)
    estimate = stats.fit_gaussian(x)
    assert (estimate.mean, estimate.std) == pytest.approx(norm.fit(x))


def test_the_posterior_maximum_is_where_a_search_finds_it(rng):
    x = rng.multivariate_normal([3, -1], COVARIANCE, 8)

    def unpacked(p):
        factor = np.array([[p[2], 0], [p[3], p[4]]])
        return p[:2], factor @ factor.T

    def cost(p):
        mean, covariance = unpacked(p)
        likelihood = multivariate_normal.logpdf(x, mean, covariance).sum()
        prior = multivariate_normal.logpdf(mean, [1, 0], covariance / 2)
        return -likelihood - prior - invwishart.logpdf(covariance, 5, 5 * np.eye(2))

    mean, covariance = unpacked(minimize(cost, [2, 0, 1, 0, 1]).x)
    estimate = stats.fit_gaussian(x, stats.GaussianPrior([1, 0], np.eye(2), count=2, dof=5))
    np.testing.assert_allclose(estimate.mean, mean, atol=1e-4)
    np.testing.assert_allclose(estimate.covariance, covariance, atol=1e-4)
