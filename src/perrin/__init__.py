"""Find the Langevin equation behind a measured time series."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from perrin import stats as stats
    from perrin.data.read import read as read
    from perrin.data.tracks import Tracks as Tracks
    from perrin.errors import ConvergenceError as ConvergenceError
    from perrin.errors import InputError as InputError
    from perrin.errors import PerrinWarning as PerrinWarning
    from perrin.inference import independent_steps as independent_steps
    from perrin.inference.cohorts.conditions import Conditions as Conditions
    from perrin.inference.cohorts.conditions import conditions as conditions
    from perrin.inference.cohorts.drift import remove_drift as remove_drift
    from perrin.inference.cohorts.each import fit_each as fit_each
    from perrin.inference.cohorts.populations import Populations as Populations
    from perrin.inference.cohorts.splitting import populations as populations
    from perrin.inference.comparison import Comparison as Comparison
    from perrin.inference.comparison import compare as compare
    from perrin.inference.evaluation import log_likelihood as log_likelihood
    from perrin.inference.fitting import fit as fit
    from perrin.inference.learning import learn as learn
    from perrin.inference.loading import load as load
    from perrin.inference.planning import plan as plan
    from perrin.inference.result import Fit as Fit
    from perrin.inference.simulation import simulate as simulate
    from perrin.mcmc.likelihood import mcmc_sample as mcmc_sample
    from perrin.mcmc.likelihood import sample as sample
    from perrin.mcmc.posterior import Posterior as Posterior
    from perrin.stats.mixture import GaussianMixture as GaussianMixture

# Names load on first use, so that `perrin --help` never waits for NumPy or numba.
_HOMES = {
    "fit": "inference.fitting",
    "Fit": "inference.result",
    "compare": "inference.comparison",
    "Comparison": "inference.comparison",
    "fit_each": "inference.cohorts.each",
    "conditions": "inference.cohorts.conditions",
    "Conditions": "inference.cohorts.conditions",
    "remove_drift": "inference.cohorts.drift",
    "populations": "inference.cohorts.splitting",
    "Populations": "inference.cohorts.populations",
    "learn": "inference.learning",
    "load": "inference.loading",
    "log_likelihood": "inference.evaluation",
    "plan": "inference.planning",
    "simulate": "inference.simulation",
    "ConvergenceError": "errors",
    "PerrinWarning": "errors",
    "GaussianMixture": "stats.mixture",
    "InputError": "errors",
    "Posterior": "mcmc.posterior",
    "mcmc_sample": "mcmc.likelihood",
    "sample": "mcmc.likelihood",
    "Tracks": "data.tracks",
    "read": "data.read",
}

_MODULES = {"independent_steps": "inference.independent_steps", "stats": "stats"}

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return import_module(f"perrin.{_MODULES[name]}")
    if name == "__version__":
        return import_module("importlib.metadata").version("perrin")
    if name not in _HOMES:
        raise AttributeError(f"module 'perrin' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"perrin.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
