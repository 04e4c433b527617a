"""Jumps and stable noise."""

import numpy as np
from jump_diffusion import JumpDiffusionEstimator
from jump_diffusion.distributions import NormalJump

import perrin
from benchmarks.harness import deadline, duration, race, seconds, show
from tests import euler
from tests.equations import KICKED

N = 100_000


def main():
    prices = euler.track(
        0.05, 0.2, order=1, n=N, dt=0.004, seed=0, fine=1, kicks=euler.poisson(10, 0.1)
    )
    race(
        "Jumps, 1e5 exact points",
        lambda: perrin.fit(prices, "drift+jumps", dt=0.004, exposure=0, fixed={"error": 0}),
        "jump-diffusion-estimation",
        lambda: JumpDiffusionEstimator(
            np.diff(prices), 0.004, jump_distribution=NormalJump()
        ).estimate(),
        3,
    )
    for name, limit in (("kicked oscillator", 2), ("jumps", None), ("stable, index 1.5", None)):
        example = KICKED[name]
        x = example.draw(N, 0)[0]

        def work(x=x, example=example):
            return perrin.fit(x, example.model, dt=example.dt)

        label = f"{name.capitalize()}, 1e5 noisy points"
        deadline(label, work, limit) if limit else show(label, duration(seconds(work)))
