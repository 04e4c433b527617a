"""Linear equations: against celerite2, and as the data grow."""

import os

import celerite2
import numpy as np
from scipy.optimize import minimize

import perrin
from benchmarks.harness import deadline, duration, peak_megabytes, race, seconds, show

TRUTH = {"gamma": 0.5, "omega": 2, "center": 0, "sigma": 0.7, "error": 0.02}


def oscillator(n, dt=0.1, seed=0):
    return perrin.simulate("oscillator", TRUTH, n=n, dt=dt, rng=seed).positions[0].copy()


def celerite_process(t, logs):
    spread, omega, quality, error = np.exp(logs)
    term = celerite2.terms.SHOTerm(sigma=spread, w0=omega, Q=quality)
    return celerite2.GaussianProcess(
        term, t=t, diag=np.full(len(t), error**2), quiet=True, check_sorted=False
    )


def celerite_fit(t, x):
    """Started within a factor of 2 of the truth, with a known centre, and with no errors."""
    start = np.log([x.std(), 1.5, 2.0, 0.04])
    return minimize(
        lambda logs: -celerite_process(t, logs).log_likelihood(x), start, method="L-BFGS-B"
    )


def against_celerite(label, t, x, target, timing):
    def ours(**options):
        return perrin.fit(x, "oscillator", **timing, **options).stderr

    race(
        f"Oscillator, {label}",
        lambda: ours(exposure=0),
        "celerite2",
        lambda: celerite_fit(t, x),
        target,
        warm_peer=len(x) < 1e5,
    )
    known, unknown = seconds(lambda: ours(exposure=0)), seconds(ours)
    show(
        "The same, exposure unknown",
        duration(unknown),
        "",
        f"{unknown / known:.2f}x the time",
        "3x",
    )


def growth():
    for n in (10**6, 10**7, 10**8):
        x = oscillator(n)
        took = seconds(lambda x=x: perrin.fit(x, "oscillator", dt=0.1), budget=4.0)
        copies = peak_megabytes(lambda x=x: perrin.fit(x, "oscillator", dt=0.1)) * 1e6 / x.nbytes
        show(f"Oscillator, {n:.0e} points, defaults", duration(took), memory=f"{copies:.2f} copies")
    x = x[: 10**7]
    both = seconds(lambda: perrin.fit(x, "oscillator", dt=0.1))
    os.environ["PERRIN_THREADS"] = "1"
    one = seconds(lambda: perrin.fit(x, "oscillator", dt=0.1))
    del os.environ["PERRIN_THREADS"]
    show(
        "The same at 1e7, all cores",
        duration(both),
        f"one core, {duration(one)}",
        f"{one / both:.2f}x",
    )


def main():
    for n, target in ((10**3, 4), (10**6, 50)):
        against_celerite(
            f"{n:.0e} even points", 0.1 * np.arange(n), oscillator(n), target, {"dt": 0.1}
        )
    rng = np.random.default_rng(0)
    t = np.cumsum(rng.uniform(0.05, 0.15, 10**5))
    x = celerite_process(t, np.log([0.35, 2, 4, 0.02])).dot_tril(rng.normal(size=len(t)))
    against_celerite("1e5 uneven times", t, x, 5, {"t": t})
    x = oscillator(10**5, seed=2)
    deadline('"auto" with all intervals, 1e5 points', lambda: str(perrin.fit(x, dt=0.1)), 1.0)
    growth()
