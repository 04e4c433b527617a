import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.mixture import GaussianMixture as Peer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from perrin import GaussianMixture, InputError
from perrin.errors import PerrinWarning

CENTRES = np.array([[0, 0, 0], [3, 1, 0], [5, -4, 9.0]])


@pytest.fixture
def points(rng):
    labels = rng.choice(3, 601, p=[0.5, 0.3, 0.2])
    return CENTRES[labels] + rng.normal(size=(601, 3)) @ [[1, 0.5, 0], [0, 1, 0], [0, 0, 3]]


def widths(model):
    return np.sqrt(model.full_covariances()[:, 0, 0])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_plain_steps_match_scikit_learn(points, kind):
    precisions = {"full": [np.eye(3)] * 3, "tied": np.eye(3), "diag": np.ones((3, 3))}
    options = {
        "covariance_type": kind,
        "means_init": CENTRES[::-1] + 1,
        "weights_init": [0.2, 0.3, 0.5],
        "precisions_init": np.array(precisions.get(kind, np.ones(3))),
        "max_iter": 7,
        "tol": 0,
        "reg_covar": 0,
    }
    ours, peer = GaussianMixture(3, **options).fit(points), Peer(3, **options).fit(points)
    for name in ("weights", "means", "covariances", "precisions", "precisions_cholesky", "n_iter"):
        np.testing.assert_allclose(getattr(ours, f"{name}_"), getattr(peer, f"{name}_"), rtol=1e-8)
    for name in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        np.testing.assert_allclose(getattr(ours, name)(points), getattr(peer, name)(points), 1e-7)


@pytest.mark.parametrize("seed", [None, 1, 2, 3])
def test_the_diabetic_patients_are_found(real_data, seed):
    table = pd.read_csv(real_data / "statistics" / "diabetes.csv", skipinitialspace=True)
    three = table[["glufast", "glutest", "instest"]]
    assert GaussianMixture(3, rng=seed).fit(three).score(three) * 145 == pytest.approx(
        -2295.093, abs=1e-3
    )
    clear = table[~table.group.str.contains("Chemical")]
    two, model = clear[["glufast", "glutest"]], GaussianMixture(2, rng=seed)
    np.testing.assert_array_equal(model.fit_predict(two), clear.group.str.contains("Overt"))
    assert model.score(two) * len(two) == pytest.approx(-1097.308, abs=1e-3)


def test_widths_of_nanometres_given_in_metres(rng):
    x = np.append(rng.normal(0, 10, 700), rng.normal(100, 10, 300)) * 1e-9
    model = GaussianMixture("auto").fit(x)
    np.testing.assert_allclose(widths(model), [1e-8, 1e-8], rtol=0.1)


def test_overlapping_components_are_followed_to_the_end(rng):
    x = np.append(rng.normal(0, 1, 16_000), rng.normal(2, 1, 4000))[:, None]
    model, end = GaussianMixture(2).fit(x), GaussianMixture(2, tol=0, max_iter=5000).fit(x)
    np.testing.assert_allclose(model.weights_, end.weights_, atol=0.01)
    np.testing.assert_allclose(model.weights_, [0.8, 0.2], atol=0.06)
    assert Peer(2, random_state=0).fit(x).weights_.max() < 0.7
    with pytest.warns(PerrinWarning, match="max_iter"):
        GaussianMixture(2, max_iter=3).fit(x)


@pytest.mark.parametrize(("n", "std"), [(1000, 1.5), (50_000, 1), (300, 0.6)])
def test_rounded_readings_are_one_component(rng, n, std):
    x = np.rint(rng.normal(0, std, n))
    assert GaussianMixture("auto").fit(x * 0.1).n_components_ == 1
    assert widths(GaussianMixture(5).fit(x)).min() >= 0.5


def test_repeats_win_a_component_only_where_they_lie_apart(rng):
    x = np.concatenate([rng.normal(0, 1, 300), rng.normal(6, 1, 300), np.full(60, 1.0)])
    assert widths(GaussianMixture("auto").fit(x)) == pytest.approx([1, 1], abs=0.15)
    apart = GaussianMixture("auto").fit(np.append(np.zeros(300), rng.normal(10, 1, 700)))
    np.testing.assert_allclose(apart.weights_, [0.3, 0.7])


def test_distant_clusters_and_dependent_columns(rng):
    x = np.append(rng.normal(0, 1, 500), rng.normal(1e5, 1, 500))
    assert widths(GaussianMixture(2).fit(x)) == pytest.approx([1, 1], abs=0.1)
    x[500:] -= 1e5 - 8
    assert GaussianMixture(2).fit(np.c_[x, 2 * x]).weights_ == pytest.approx([0.5, 0.5], abs=0.01)


def test_units_origin_and_row_order_do_not_matter(points, rng):
    scale, origin = np.array([1e-9, 1, 3600]), np.array([0, 1e6, 0])
    first = GaussianMixture(4).fit(points)
    second = GaussianMixture(4).fit(rng.permutation(points) * scale + origin)
    np.testing.assert_allclose((second.means_ - origin) / scale, first.means_, atol=0.01)
    assert second.lower_bound_ + np.log(scale).sum() == pytest.approx(first.lower_bound_)


def test_a_rare_cluster_among_many_points_on_any_number_of_threads(rng, monkeypatch):
    x = rng.normal(size=(400_000, 2))
    x[::2, 1] += 6
    x[:25, 0] += 40
    first = GaussianMixture(3).fit(x)
    assert first.weights_[2] * len(x) == pytest.approx(25)
    monkeypatch.setenv("PERRIN_THREADS", "1")
    np.testing.assert_array_equal(GaussianMixture(3).fit(x).covariances_, first.covariances_)


def test_weights_act_as_repeats(points, rng):
    counts = rng.integers(0, 4, len(points))
    repeated = np.repeat(points, counts, axis=0)
    first, second = GaussianMixture(3).fit(points, None, counts), GaussianMixture(3).fit(repeated)
    np.testing.assert_allclose(first.covariances_, second.covariances_, atol=2e-3)
    assert first.bic(points, counts) == pytest.approx(second.bic(repeated))


def test_samples_follow_the_fit(points):
    model = GaussianMixture(3).fit(points)
    drawn, labels = model.sample(100_000, rng=0)
    np.testing.assert_allclose(np.bincount(labels) / 1e5, model.weights_, atol=0.01)
    np.testing.assert_allclose(np.cov(drawn[labels == 0].T), model.covariances_[0], atol=0.15)


def test_it_works_in_pipelines_and_searches(points):
    pipeline = make_pipeline(StandardScaler(), GaussianMixture(random_state=0))
    search = GridSearchCV(pipeline, {"gaussianmixture__n_components": [1, 3]}, cv=2).fit(points)
    assert set(pickle.loads(pickle.dumps(search)).predict(points)) == {0, 1, 2}


@pytest.mark.parametrize(
    ("x", "options", "cause"),
    [
        ([[1, 2], [np.nan, 1], [3, 3]], {}, "Row 1 of column 0 is NaN"),
        ([1.0, 2.0], {}, "Too few points"),
        (pd.DataFrame({"a": [1, 2, 3], "b": 5}), {}, "column b is constant"),
        ([1, 2, 3], {"covariance_type": "round"}, "choose from"),
        ([1, 2, 3], {"means_init": [1, 2, 3]}, "means_init"),
        ([1, 2, 3], {"n_init": 0}, "n_init"),
    ],
)
def test_bad_input_is_named(x, options, cause):
    with pytest.raises(InputError, match=cause):
        GaussianMixture(2, **options).fit(x)


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_many_overlapping_points_reach_the_peak_that_plain_steps_reach(kind):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(150_000, 2)) + np.outer(rng.random(150_000) < 0.4, [1.8, 1])
    found = GaussianMixture(2, covariance_type=kind).fit(points)
    plain = GaussianMixture(
        2, covariance_type=kind, means_init=[[0, 0], [1.8, 1]], tol=0, max_iter=1500
    ).fit(points)
    assert found.score(points) == pytest.approx(plain.score(points), abs=1e-7)
    assert np.sort(found.weights_) == pytest.approx(np.sort(plain.weights_), abs=2e-3)


@pytest.mark.parametrize("options", [{}, {"means_init": [[0], [10], [1000]]}])
def test_a_wide_cluster_does_not_merge_two_narrow_ones(rng, options):
    points = rng.normal([0, 10, 1000], [1, 1, 100], (300, 3)).ravel()
    assert widths(GaussianMixture(3, **options).fit(points)) == pytest.approx([1, 1, 100], rel=0.15)
