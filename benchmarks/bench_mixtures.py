"""Gaussian mixtures beside scikit-learn's: the same steps from one start, then default settings."""

import warnings

import numpy as np
from sklearn.mixture import GaussianMixture as Peer

from benchmarks.harness import race
from perrin import GaussianMixture

JOBS = [(10**6, 2, 3, 20), (10**5, 10, 8, 6), (145, 3, 3, 1), (10**4, 50, 4, 1)]


def clusters(n, dims, k, rng):
    centres = rng.normal(size=(k, dims)) * 5 / dims**0.25
    shapes = np.eye(dims) + rng.normal(size=(k, dims, dims)) * 0.4 / dims**0.5
    counts = rng.multinomial(n, rng.dirichlet(np.full(k, 8)))
    parts = [centres[c] + rng.normal(size=(counts[c], dims)) @ shapes[c] for c in range(k)]
    return rng.permutation(np.concatenate(parts)), centres


def compare(n, dims, k, target, rng):
    points, centres = clusters(n, dims, k, rng)
    same_steps = {
        "means_init": centres + 0.5,
        "weights_init": np.full(k, 1 / k),
        "precisions_init": np.tile(np.eye(dims), (k, 1, 1)),
        "init_params": "random_from_data",
        "max_iter": 10,
        "tol": 0,
    }
    for name, options in (("10 steps", same_steps), ("defaults", {"random_state": 0})):
        ours, theirs = GaussianMixture(k, **options), Peer(k, **options)
        job = f"Mixture, n = {n:,}, d = {dims}, k = {k}, {name}"
        race(
            job,
            lambda m=ours: m.fit(points),
            "scikit-learn",
            lambda m=theirs: m.fit(points),
            target,
        )
        assert ours.score(points) > theirs.score(points) - 1e-5


def main(seed=0):
    with warnings.catch_warnings(action="ignore"):
        for job in JOBS:
            compare(*job, np.random.default_rng(seed))
