"""Find the Langevin equation behind a measured time series."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from perrin.data.read import read as read
    from perrin.data.tracks import Tracks as Tracks
    from perrin.errors import InputError as InputError
    from perrin.mcmc.likelihood import mcmc_sample as mcmc_sample
    from perrin.mcmc.likelihood import sample as sample
    from perrin.mcmc.posterior import Posterior as Posterior
    from perrin.stats.mixture import GaussianMixture as GaussianMixture

# Names load on first use, so that `perrin --help` never waits for NumPy or numba.
_HOMES = {
    "GaussianMixture": "stats.mixture",
    "InputError": "errors",
    "Posterior": "mcmc.posterior",
    "mcmc_sample": "mcmc.likelihood",
    "sample": "mcmc.likelihood",
    "Tracks": "data.tracks",
    "read": "data.read",
}

__all__ = [*_HOMES, "stats"]


def __getattr__(name: str) -> object:
    if name == "stats":
        return import_module("perrin.stats")
    if name == "__version__":
        return import_module("importlib.metadata").version("perrin")
    if name not in _HOMES:
        raise AttributeError(f"module 'perrin' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"perrin.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
