"""Sampling a log likelihood that is written in Python."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from perrin.arrays import Floats, Seed
from perrin.errors import InputError
from perrin.mcmc import inputs
from perrin.mcmc.callback import Callback
from perrin.mcmc.posterior import Posterior, Predict
from perrin.mcmc.sampler import sample_density

_CHAINS = 4


def sample(
    log_density: Callable[..., Any],
    start: ArrayLike | Mapping[str, float],
    *,
    data: Any = None,
    bounds: inputs.Limits | Mapping[str, Sequence[float | None]] | None = None,
    names: Sequence[str] | None = None,
    scale: ArrayLike | None = None,
    draws: int = 2500,
    chains: int = _CHAINS,
    burn_in: int = 100,
    vectorized: bool = False,
    predict: Predict | None = None,
    rng: Seed = None,
) -> Posterior:
    """Draw from the density whose log, up to a constant, is `log_density(params, data)`.

    `params` is an array in the order of `start`, whose keys, if it is a mapping, name the
    parameters. A tuple of data is unpacked into several arguments, and None passes none. With
    `vectorized`, `params` has a row a point and the function returns a value a row.

    `bounds` holds (low, high) for each parameter or by name, with None for an open side. `scale`
    is a first guess at the standard deviations. After tuning, each of the `chains` discards
    `burn_in` draws and keeps `draws`. `predict(params, rng)` serves `Posterior.predictive`.
    Warns if the chains have not converged.
    """
    if hasattr(start, "items"):  # A mapping or a pandas Series.
        named = {str(name): value for name, value in start.items()}
        names, start = list(named) if names is None else names, list(named.values())
    if isinstance(bounds, Mapping):
        names = inputs.as_names(names, inputs.as_start(start))
        if unknown := [name for name in bounds if name not in names]:
            raise InputError(f"There are bounds for {unknown[0]!r}; use {', '.join(names)}.")
        bounds = [bounds.get(name) for name in names]
    callback = Callback(log_density, data, vectorized)
    return sample_density(
        callback,
        start,
        bounds=bounds,
        scale=scale,
        names=names,
        predict=predict,
        draws=draws,
        chains=chains,
        burn_in=burn_in,
        rng=rng,
        expect=callback.expect,
    )


def mcmc_sample(
    log_likelihood_fn: Callable[..., Any],
    data: Any = None,
    initial_params: ArrayLike | None = None,
    param_bounds: inputs.Limits | None = None,
    proposal_std: ArrayLike | None = None,
    n_samples: int = 10000,
    burn_in: int = 1000,
    rng: Seed = None,
    *,
    vectorized: bool = False,
) -> tuple[Floats, float]:
    """Sample `log_likelihood_fn(params, data)`: (n_samples, parameters) and the acceptance rate.

    This is `perrin.sample` with plain arrays out. The rows are four chains laid end to end, which
    share `n_samples` and `burn_in`. `proposal_std` is only where tuning begins.
    """
    inputs.check_counts(1, n_samples=n_samples)
    inputs.check_counts(0, burn_in=burn_in)
    callback = Callback(log_likelihood_fn, data, vectorized)
    posterior = sample_density(
        callback,
        inputs.as_start(initial_params),
        bounds=param_bounds,
        scale=proposal_std,
        draws=-(-n_samples // _CHAINS),
        burn_in=-(-burn_in // _CHAINS),
        chains=_CHAINS,
        rng=rng,
        expect=callback.expect,
    )
    samples = np.stack([values.ravel() for values in posterior.draws.values()], axis=1)
    return samples[:n_samples], posterior.acceptance_rate
