"""Separate fits of many short tracks, intervals included, and their populations."""

import numpy as np

import perrin
from benchmarks.harness import deadline, duration, seconds, show

JOBS = [
    ("diffusion", {"D": 1.0, "error": 0.05}, 1.0),
    ("persistent", {"gamma": 2.0, "sigma": 3.0, "error": 0.02}, 5.0),
]


def main(seed=0):
    for model, params, limit in JOBS:
        for camera, exposure in (("sharp", 0.0), ("blurred", 0.1)):
            design = {"n": 50, "dt": 0.1, "dims": 2, "exposure": exposure, "rng": seed}
            tracks = perrin.simulate(model, params, tracks=10_000, **design)
            job = f"10,000 {model} fits of 50 {camera} points in 2-D"
            deadline(job, lambda t=tracks, m=model: perrin.fit_each(t, m), limit)

    for count in (10**4, 10**5, 10**6):
        tracks = perrin.simulate(*JOBS[0][:2], n=10, dt=0.1, dims=2, tracks=count, rng=seed)
        took = seconds(lambda t=tracks: perrin.fit_each(t, "diffusion"), warm=False, budget=0.0)
        show(f"{count:,} diffusion fits of 10 points", f"{took / count * 1e6:.0f} µs a track")

    rng = np.random.default_rng(seed)
    steps = rng.normal(size=(4000, 8, 2)) * rng.choice([1, 30**0.5], (4000, 1, 1))
    mixed = list(steps.cumsum(axis=1) + 0.7 * rng.normal(size=steps.shape))
    took = seconds(lambda: perrin.populations(mixed, dt=1))
    show("Populations of 4,000 tracks of 8 points", duration(took))
