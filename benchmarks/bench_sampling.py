"""Effective samples a second, beside a plain Metropolis loop, emcee and nutpie.

Perrin runs in a new process each time, so that its imports and any compiling are counted. nutpie
runs PyMC models, compiled beforehand, in the interpreter that PERRIN_NUTPIE_PYTHON names.
"""

import os
import subprocess
import sys
import time
from collections import namedtuple

import numpy as np

from benchmarks.harness import show

Example = namedtuple("Example", "log_density data start bounds")
FREE, POSITIVE = (-np.inf, np.inf), (0, np.inf)


def normal(params, y):
    mean, sd = params
    return -len(y) * np.log(sd) - 0.5 * np.sum((y - mean) ** 2) / sd**2


def logistic(params, x, y):
    z = x @ params
    return np.sum(y * z - np.log1p(np.exp(z))) - params @ params / 200


def poisson(params, x, y):
    z = x @ params
    return np.sum(y * z - np.exp(z))


def robust_decay(params, t, y):
    height, rate, scale = params
    errors = (y - height * np.exp(-rate * t)) / scale
    return -len(y) * np.log(scale) - 2.5 * np.sum(np.log1p(errors**2 / 4))


def examples():
    rng = np.random.default_rng(0)
    x = np.c_[np.ones(200), rng.standard_normal((200, 3))]
    two, t = x[:, :3].copy(), np.linspace(0, 5, 60)
    labels = 1.0 * (rng.logistic(size=200) < two @ [-0.5, 2, -1])
    counts = 1.0 * rng.poisson(np.exp(x @ [1, 0.5, -0.3, 0.2]))
    decay = 3 * np.exp(-0.7 * t) + 0.2 * rng.standard_t(4, 60)
    sample = rng.normal(5, 2, 100)
    return {
        "normal": Example(normal, (sample,), [4.0, 1.0], [FREE, POSITIVE]),
        "logistic": Example(logistic, (two, labels), [0.0] * 3, [FREE] * 3),
        "poisson": Example(poisson, (x, counts), [0.0] * 4, [FREE] * 4),
        "robust decay": Example(robust_decay, (t, decay), [1.0] * 3, [(0, 10)] * 3),
    }


def rate(chains, seconds):
    """The least bulk effective sample size of draws (chains, draws, parameters), a second."""
    from perrin.mcmc.diagnostics import diagnose

    return min(diagnose(draws).ess_bulk for draws in np.moveaxis(chains, 2, 0)) / seconds


def perrin_rate(name, draws):
    example = examples()[name]
    began = time.perf_counter()
    import perrin

    samples, _ = perrin.mcmc_sample(*example[:4], n_samples=draws, rng=1)
    return rate(samples.reshape(4, draws // 4, -1), time.perf_counter() - began)


def in_a_new_process(sampler, name, draws, python=sys.executable):
    command = [python, "-m", "benchmarks.bench_sampling", sampler, name, str(draws)]
    return float(subprocess.run(command, capture_output=True, check=True, text=True).stdout)


def loop_rate(example, spreads, draws=50_000):
    """The textbook loop, given the best step for each parameter. Its rate holds at any length."""
    rng, steps = np.random.default_rng(1), 2.38 * spreads / np.sqrt(len(spreads))
    began = time.perf_counter()
    point, samples = np.array(example.start), np.empty((draws + 1000, len(steps)))
    height = example.log_density(point, *example.data)
    for index in range(len(samples)):
        offer = point + steps * rng.standard_normal(len(point))
        if all(low < x < high for x, (low, high) in zip(offer, example.bounds, strict=True)):
            offered = example.log_density(offer, *example.data)
            if np.log(rng.random()) < offered - height:
                point, height = offer, offered
        samples[index] = point
    return rate(samples[None, 1000:], time.perf_counter() - began)


def emcee_rate(example, typical, draws=20_000, walkers=16):
    import emcee

    def log_density(point):
        inside = all(a < x < b for x, (a, b) in zip(point, example.bounds, strict=True))
        return example.log_density(point, *example.data) if inside else -np.inf

    began = time.perf_counter()
    sampler = emcee.EnsembleSampler(walkers, len(example.start), log_density)
    sampler.run_mcmc(typical[:walkers], draws // walkers)
    return rate(sampler.get_chain().swapaxes(0, 1), time.perf_counter() - began)


def nutpie_rate(name, draws):
    import arviz
    import nutpie
    import pymc as pm

    example = examples()[name]
    x, y = example.data[0], example.data[-1]
    with pm.Model() as model:
        if name == "normal":
            pm.Normal("y", pm.Flat("mean"), pm.HalfFlat("sd"), observed=y)
        elif name == "logistic":
            pm.Bernoulli("y", logit_p=x @ pm.Normal("b", 0, 10, shape=3), observed=y)
        elif name == "poisson":
            pm.Poisson("y", pm.math.exp(x @ pm.Flat("b", shape=4)), observed=y)
        else:
            height, decay, scale = (pm.Uniform(label, 0, 10) for label in "hds")
            pm.StudentT("y", nu=4, mu=height * pm.math.exp(-decay * x), sigma=scale, observed=y)
    compiled = nutpie.compile_pymc_model(model)
    nutpie.sample(compiled, draws=100, chains=4, seed=0, progress_bar=False)
    began = time.perf_counter()
    trace = nutpie.sample(compiled, draws=draws // 4, chains=4, seed=1, progress_bar=False)
    seconds = time.perf_counter() - began
    return min(float(sizes.min()) for sizes in arviz.ess(trace).data_vars.values()) / seconds


def main():
    import perrin

    for name, example in examples().items():
        typical = perrin.mcmc_sample(*example[:4], rng=0)[0]
        loop = max(loop_rate(example, typical.std(axis=0)) for _ in range(3))
        short = max(in_a_new_process("perrin", name, 20_000) for _ in range(3))
        long = max(in_a_new_process("perrin", name, 2_000_000) for _ in range(2))
        races = [
            ("20,000", short, "Python loop", loop, 5),
            ("20,000", short, "emcee", emcee_rate(example, typical[::100]), 10),
            ("2e6", long, "Python loop", loop, 50),
        ]
        if python := os.environ.get("PERRIN_NUTPIE_PYTHON"):
            races += [
                ("2e6", long, "warm nutpie", in_a_new_process("nutpie", name, 400_000, python), 2)
            ]
        else:
            show(f"Sample {name}, 2e6 draws", "", "nutpie: set PERRIN_NUTPIE_PYTHON")
        for draws, ours, peer, theirs, target in races:
            verdict = f"{target}x" + ("" if ours >= target * theirs else " MISSED")
            job, ratio = f"Sample {name}, {draws} draws", f"{ours / theirs:.1f}x"
            show(job, f"{ours:,.0f} ESS/s", f"{peer}, {theirs:,.0f} ESS/s", ratio, verdict)


if __name__ == "__main__":
    print(
        {"perrin": perrin_rate, "nutpie": nutpie_rate}[sys.argv[1]](sys.argv[2], int(sys.argv[3]))
    )
