"""`fit.sample()` against emcee over celerite2, in effective samples a second."""

import time

import emcee
import numpy as np

import perrin
from benchmarks.bench_linear import celerite_fit, celerite_process, oscillator
from benchmarks.harness import show

WALKERS, STEPS, DISCARDED = 16, 1500, 200


def rate(sample):
    began = time.perf_counter()
    posterior = sample()
    took = time.perf_counter() - began
    return min(each.ess_bulk for each in posterior.diagnostics.values()) / took


def main():
    x, t = oscillator(10_000), 0.1 * np.arange(10_000)

    def theirs():
        start = celerite_fit(t, x).x + 0.01 * np.random.default_rng(0).normal(size=(WALKERS, 4))
        sampler = emcee.EnsembleSampler(
            WALKERS, 4, lambda logs: celerite_process(t, logs).log_likelihood(x)
        )
        sampler.run_mcmc(start, STEPS)
        return perrin.Posterior(
            dict(zip("abcd", sampler.get_chain(discard=DISCARDED).T, strict=True))
        )

    def ours():
        return perrin.fit(x, "oscillator", dt=0.1).sample(rng=0)

    ours()
    mine, peer = rate(ours), rate(theirs)
    show(
        "`fit.sample()`, 1e4-point oscillator",
        f"{mine:,.0f} ESS/s",
        f"emcee over celerite2, {peer:,.0f} ESS/s",
        f"{mine / peer:.0f}x",
        "50x",
    )
