"""A mixture of Gaussians, with the names and conventions of a scikit-learn estimator."""

import warnings
from dataclasses import KW_ONLY, dataclass, fields
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from perrin.arguments import whole_number
from perrin.arrays import Floats, Ints, Seed
from perrin.data.convert import numbers
from perrin.errors import InputError, PerrinWarning
from perrin.stats.em import Climb, Shape
from perrin.stats.gaussians import cholesky_factor, gaussian_log_density
from perrin.stats.mixture_search import Search
from perrin.stats.samples import check_varies, points_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHAPES = {
    "full": Shape(diagonal=False, spherical=False, tied=False),
    "tied": Shape(diagonal=False, spherical=False, tied=True),
    "diag": Shape(diagonal=True, spherical=False, tied=False),
    "spherical": Shape(diagonal=True, spherical=True, tied=False),
}
_METHODS = ("kmeans", "k-means++", "random", "random_from_data")


@dataclass(eq=False)
class GaussianMixture:
    """Fitted by EM from several starts. `n_components="auto"` chooses their number by BIC.

    `tol` bounds the log-likelihood a point that is projected to be still to gain; 0 runs exactly
    `max_iter` plain steps. `reg_covar` is the least variance, as a share of the squared
    interquartile range.
    `n_init` is by default 4 to 20, more where starts are cheap.
    Without `rng` (or its other name, `random_state`), a fit is the same every time.
    """

    n_components: int | str = 1
    _: KW_ONLY
    covariance_type: str = "full"
    tol: float = 1e-8
    reg_covar: float = 1e-12
    max_iter: int = 10_000
    n_init: int | None = None
    init_params: str = "kmeans"
    weights_init: Any = None
    means_init: Any = None
    precisions_init: Any = None
    max_components: int = 10
    rng: Seed = None
    random_state: Any = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`sample_weight` counts how many times each row was seen."""
        self._check_options()
        automatic = self.n_components == "auto"
        k = 1 if automatic else whole_number(self.n_components, "n_components", 1)
        points = points_of(X)
        weights = _weights(sample_weight, len(points))
        if not weights.all():
            points, weights = points[weights > 0], weights[weights > 0]
        if len(points) <= k:
            raise InputError(f"Too few points: {len(points)}; give more than n_components, {k}.")
        check_varies(points.T, X)
        self.n_features_in_ = points.shape[1]
        search = Search(points, weights, self._shape, self.reg_covar, self._generator(0))
        self.bics_: dict[int, float] = {}
        start = (
            self._choose(search, max(weights.sum(), len(points)))
            if automatic
            else self._start(search, k)
        )
        self._keep(search, search.climb(start, self.max_iter, float(self.tol)))
        vars(self).pop("feature_names_in_", None)
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.array(X.columns, dtype=object)
        if self.tol and not self.converged_:
            message = f"The mixture had not settled after {self.n_iter_} steps; raise max_iter."
            warnings.warn(message, PerrinWarning, stacklevel=2)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Ints:
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict(self, X: Any) -> Ints:
        return np.asarray(self._log_joint(X).argmax(axis=0))

    def predict_proba(self, X: Any) -> Floats:
        joint = self._log_joint(X)
        return np.asarray(np.exp(joint - _log_sum(joint)).T)

    def score_samples(self, X: Any) -> Floats:
        """The log density at each row."""
        return _log_sum(self._log_joint(X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log density."""
        scores = self.score_samples(X)
        return float(np.average(scores, weights=_weights(sample_weight, len(scores))))

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        n = _weights(sample_weight, len(X)).sum()
        return self._bic(self.score(X, None, sample_weight), n, self.n_components_)

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        n = float(_weights(sample_weight, len(X)).sum())
        return 2 * (self._parameters(self.n_components_) - n * self.score(X, None, sample_weight))

    def sample(self, n_samples: int = 1, *, rng: Seed = None) -> tuple[Floats, Ints]:
        """Points, and the component that each came from."""
        generator = self._generator(None) if rng is None else np.random.default_rng(rng)
        factors = np.linalg.cholesky(self.full_covariances())
        labels = generator.choice(
            len(factors), whole_number(n_samples, "n_samples", 1), p=self.weights_
        )
        points = generator.standard_normal((n_samples, self.n_features_in_))
        for c, factor in enumerate(factors):
            points[labels == c] = self.means_[c] + points[labels == c] @ factor.T
        return points, labels

    def full_covariances(self) -> Floats:
        """(k, d, d), whatever the covariance type."""
        if not hasattr(self, "covariances_"):
            raise InputError("The mixture has not been fitted; call fit first.")
        return self._expanded(self.covariances_, len(self.weights_))

    def plot(self, X: Any, *, ax: "Axes | None" = None, **options: Any) -> "Axes":
        from perrin.report.mixture_plots import plot_mixture

        return plot_mixture(self, X, ax=ax, **options)

    def report(self, path: str | PathLike[str], X: Any = None, sample_weight: Any = None) -> None:
        """Write one HTML file that opens offline, with the mixture drawn over the rows `X`."""
        from perrin.report.mixture_page import write_mixture_report

        write_mixture_report(self, path, X, sample_weight)

    def __str__(self) -> str:
        from perrin.report.stats_text import mixture_text

        return mixture_text(self) if hasattr(self, "weights_") else repr(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params().keys():
            raise InputError(f"A mixture has no option {min(unknown)}; see get_params().")
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags  # Only scikit-learn calls this.

        return Tags(estimator_type="density_estimator", target_tags=TargetTags(required=False))

    @property
    def _shape(self) -> Shape:
        return _SHAPES[self.covariance_type]

    def _generator(self, default: int | None) -> np.random.Generator:
        seeds = (seed for seed in (self.rng, self.random_state) if seed is not None)
        return np.random.default_rng(next(seeds, default))

    def _check_options(self) -> None:
        for name, choices in (("covariance_type", (*_SHAPES,)), ("init_params", _METHODS)):
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} is {value!r}; choose from {', '.join(choices)}.")
        for name in ("max_iter", "max_components") + ("n_init",) * (self.n_init is not None):
            whole_number(getattr(self, name), name, 1)
        if not (self.tol >= 0 and self.reg_covar >= 0):
            raise InputError("tol or reg_covar is negative; give 0 or more.")

    def _start(self, search: Search, k: int) -> Floats:
        dims = self.n_features_in_
        if self.means_init is None:
            start = search.best_start(k, self.n_init, self.init_params, self.max_iter, self.tol)
        else:
            means = _shaped(self.means_init, "means_init", (k, dims))
            start = search.around((means[None] - search.origin) / search.unit, search.sample(k))[0]
        if self.weights_init is not None:
            weights = _weights(_shaped(self.weights_init, "weights_init", (k,)), k)
            start[:, 0, 0] = np.maximum(weights / weights.sum(), np.finfo(float).tiny)
        if self.precisions_init is not None:
            shape = self._compact(np.empty((k, dims, dims))).shape
            given = self._expanded(_shaped(self.precisions_init, "precisions_init", shape), k)
            for c, precision in enumerate(given * np.outer(search.unit, search.unit)):
                inverse = np.linalg.inv(cholesky_factor(precision, dims))
                start[c, 1:, 1:] = np.tril(inverse.T @ inverse)
        return start

    def _choose(self, search: Search, n: float) -> Floats:
        """Add components until three in a row have failed to lower the BIC."""
        starts, jacobian = {}, np.log(search.unit).sum()
        for k in range(1, min(self.max_components, search.n // 2) + 1):
            run = search.climb(self._start(search, k), min(self.max_iter, 300), 0.05 / n)
            starts[k] = run.mixture
            self.bics_[k] = self._bic(search.merits([run], search.n)[0] - jacobian, n, k)
            if k == (best := min(self.bics_, key=self.bics_.__getitem__)) + 3:
                break
        return starts[best]

    def _keep(self, search: Search, run: Climb) -> None:
        mixture = run.mixture
        if self.means_init is None:
            mixture = mixture[np.argsort(mixture[:, 1, 0], kind="stable")]
        lower, unit = np.tril(mixture[:, 1:, 1:]), search.unit
        scaled = lower + np.tril(lower, -1).mT
        factors = np.triu(np.linalg.inv(np.linalg.cholesky(scaled)).mT) / unit[:, None]
        self.n_components_ = len(mixture)
        self.weights_ = mixture[:, 0, 0] / mixture[:, 0, 0].sum()
        self.means_ = search.origin + unit * mixture[:, 1:, 0]
        self.covariances_ = self._compact(scaled * np.outer(unit, unit))
        self.precisions_cholesky_ = self._compact(factors)
        self.precisions_ = self._compact(factors @ factors.mT)
        self.lower_bound_ = run.score - float(np.log(unit).sum())
        self.n_iter_, self.converged_ = run.passes, run.settled

    def _compact(self, matrices: Floats) -> Floats:
        diagonal, spherical, tied = self._shape
        if diagonal:
            return matrices[:, 0, 0] if spherical else matrices.diagonal(0, 1, 2).copy()
        return matrices[0] if tied else matrices

    def _expanded(self, compact: Floats, k: int) -> Floats:
        dims = self.n_features_in_
        if self._shape.diagonal:
            compact = compact.reshape(k, -1, 1) * np.eye(dims)
        return np.broadcast_to(compact, (k, dims, dims))

    def _parameters(self, k: int) -> int:
        dims, (diagonal, spherical, tied) = self.n_features_in_, self._shape
        each = 1 if spherical else dims if diagonal else dims * (dims + 1) // 2
        return int(k - 1 + k * dims + each * (1 if tied else k))

    def _bic(self, score: float, n: float, k: int) -> float:
        return float(self._parameters(k) * np.log(n) - 2 * n * score)

    def _log_joint(self, X: Any) -> Floats:
        covariances, points = self.full_covariances(), points_of(X)
        if points.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {points.shape[1]} features, but the mixture is expecting "
                f"{self.n_features_in_}; pass the columns that it was fitted to."
            )
        names = getattr(self, "feature_names_in_", None)
        if names is not None and list(getattr(X, "columns", names)) != list(names):
            raise InputError(f"The columns differ from those of the fit; pass {list(names)}.")
        return np.array(
            [
                np.log(weight) + gaussian_log_density(points, mean, covariance=covariance)
                for weight, mean, covariance in zip(
                    self.weights_, self.means_, covariances, strict=True
                )
            ]
        )


def _log_sum(terms: Floats) -> Floats:
    """As SciPy's, whose import alone takes longer than a small fit."""
    top = terms.max(axis=0)
    return np.asarray(top + np.log(np.exp(terms - top).sum(axis=0)))


def _weights(given: Any, n: int) -> Floats:
    if given is None:
        return np.broadcast_to(1.0, n)
    weights = _shaped(given, "sample_weight", (n,))
    if weights.min() < 0 or not weights.any():
        raise InputError("The weights are negative or all zero; give weights of 0 or more.")
    return weights


def _shaped(given: Any, name: str, shape: tuple[int, ...]) -> Floats:
    array = numbers(given, name)
    if array.squeeze().shape != np.empty(shape).squeeze().shape or not np.isfinite(array).all():
        raise InputError(
            f"{name} has shape {array.shape} or holds NaN; give {shape} finite numbers."
        )
    return array.reshape(shape)
