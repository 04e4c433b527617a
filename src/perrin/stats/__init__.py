"""Moments, correlations, Gaussians and mixtures."""

from importlib import import_module
from typing import Any

# Names load on first use, so that a mean never waits for numba.
_NAMES = {
    "coefficients": ("kramers_moyal",),
    "correlation": ("acf", "autocorrelation", "correlation_time", "correlogram"),
    "gaussians": ("GaussianPrior", "fit_gaussian", "gaussian_density", "gaussian_log_density"),
    "mixture": ("GaussianMixture",),
    "moments": ("mean", "standardize", "std"),
    "motion": ("msd", "msd_each", "velocity_autocorrelation"),
    "spectrum": ("power_spectrum",),
    "summaries": ("before_after", "compare_groups", "summary"),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}

__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'perrin.stats' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"perrin.stats.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
