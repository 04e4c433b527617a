"""How often intervals cover, and how often choices are right: `python -m benchmarks.coverage`.

Arguments: the number of data sets, then any of the models, `short`, `auto` and `jumps`.
"""

import sys
from collections import Counter
from math import sqrt

import numpy as np

import perrin
from tests import euler
from tests.equations import first, second

SIZES = (200, 5000)
KT = 1.380649e-23 * 300

# The physical models are the plain ones in other parameters, with lengths in units of sqrt(kT).
PHYSICAL = {"particle", "bead", "inertial_bead"}

# fmt: off
MODELS = {
    "diffusion": first("", {"D": 0.5}, 0.0, 1.0, 0.2, error=0.2, fine=1),
    "drift": first("", {"velocity": 0.4, "D": 0.5}, 0.4, 1.0, 0.2, error=0.2, fine=1),
    "trap": first("", {"rate": 1, "center": 0, "D": 0.5}, lambda x, v, t: -x, 1.0, 0.2, error=0.2),
    "persistent": second("", {"gamma": 1, "sigma": 1}, lambda x, v, t: -v, 1.0, 0.2, error=0.05),
    "oscillator": second(
        "", {"gamma": 0.5, "omega": 2, "center": 0, "sigma": 1},
        lambda x, v, t: -0.5 * v - 4 * x, 1.0, 0.2, error=0.05),
    "particle": second(
        "", {"mass": 1, "friction": 1}, lambda x, v, t: -v, sqrt(2), 0.2, error=0.05),
    "bead": first(
        "", {"friction": 1, "stiffness": 1}, lambda x, v, t: -x, sqrt(2), 0.2, error=0.2),
    "inertial_bead": second(
        "", {"mass": 1, "friction": 1, "stiffness": 4},
        lambda x, v, t: -v - 4 * x, sqrt(2), 0.2, error=0.05),
    "double_well": first(
        "", {"a": 1, "b": 1, "center": 0, "D": 0.5},
        lambda x, v, t: x - x**3, 1.0, 0.1, error=0.1),
    "inertial_double_well": second(
        "", {"gamma": 0.5, "a": 1, "b": 1, "center": 0, "sigma": 0.7},
        lambda x, v, t: -0.5 * v + x - x**3, 0.7, 0.2, error=0.03),
    "gbm": first(
        "", {"mu": 0.05, "sigma": 0.2}, lambda x, v, t: 0.05 * x, lambda x, v, t: 0.2 * x,
        0.004, x=100.0, error=0.0),
    "cir": first(
        "", {"rate": 1, "center": 2, "sigma": 0.5},
        lambda x, v, t: 2 - x, lambda x, v, t: 0.5 * sqrt(abs(x)), 0.2, x=2.0, error=0.05),
    "ckls": first(
        "", {"rate": 1, "center": 2, "sigma": 0.4, "exponent": 0.8},
        lambda x, v, t: 2 - x, lambda x, v, t: 0.4 * abs(x) ** 0.8, 0.2, x=2.0, error=0.05),
    "merton": first(
        "", {"mu": 0.1, "sigma": 0.2, "size": 0.1, "rate": 25, "mean": -0.05}, 0.1, 0.2,
        0.004, kicks=euler.poisson(25, 0.1, -0.05), error=0.0, fine=1),
}
# fmt: on


def coverage(name, runs):
    example = MODELS[name]
    scale, fixed = (sqrt(KT), {"temperature": 300}) if name in PHYSICAL else (1.0, {})
    truth = example.truth | {"error": example.extras["error"] * scale}
    for n in SIZES:
        hits = Counter()
        for seed in range(runs):
            fit = perrin.fit(scale * example.draw(n, seed)[0], name, dt=example.dt, fixed=fixed)
            for parameter, value in truth.items():
                low, high = fit.interval(parameter)
                hits[parameter] += low <= value <= high
            hits["warned"] += bool(fit.warnings)
        cells = ", ".join(f"{each} {100 * hits[each] / runs:.1f}" for each in truth)
        print(f"| {name} | {n:,} | {cells} | {100 * hits['warned'] / runs:.1f} |", flush=True)


def short(runs):
    """A trap seen for a few relaxation times, and its forecast two more ahead."""
    for span in (2, 8):
        dt, ahead, hits = span / 200, 400 // span, Counter()
        for seed in range(runs):
            design = {"n": 200 + ahead, "dt": dt, "error": 0.05, "fine": 4, "burn": 5 * ahead}
            x = euler.track(MODELS["trap"].force, sqrt(2), order=1, seed=seed, **design)
            fit = perrin.fit(x[:200], "trap", dt=dt)
            for name in ("rate", "rms_position"):
                low, high = fit.interval(name)
                hits[name] += low <= 1 <= high
            forecast = fit.forecast(ahead, rng=seed)
            hits["forecast"] += forecast.low[0, -1] <= x[-1] <= forecast.high[0, -1]
        cells = ", ".join(f"{name} {100 * count / runs:.1f}" for name, count in hits.items())
        print(f"| {span} | {cells} |", flush=True)


def auto(runs):
    for name in ("diffusion", "drift", "trap", "persistent", "oscillator"):
        for blur in (0.0, 1.0):
            rng, chosen = np.random.default_rng(0), Counter()
            for seed in range(runs):
                x, t = MODELS[name].draw(5000, seed, blur=blur, fine=20)
                length, time = 10.0 ** rng.uniform(-9, 9, 2)
                chosen[perrin.fit(length * x, t=time * t).model.name] += 1
            print(f"| {name} | {'blurred' if blur else 'sharp'} | {dict(chosen)} |", flush=True)


def jumps(runs):
    for label, kicks in (("none", None), ("2 a unit of time, size 1", euler.poisson(2, 1))):
        design = {"order": 1, "n": 3000, "dt": 0.01, "error": 0.05, "fine": 4, "kicks": kicks}
        tracks = (euler.track(MODELS["trap"].force, 0.5, seed=s, **design) for s in range(runs))
        chosen = Counter(perrin.fit(x, dt=0.01).model.name for x in tracks)
        print(f"| {label} | {dict(chosen)} |", flush=True)


if __name__ == "__main__":
    count, *names = sys.argv[1:] or [1000]
    for job in names or [*MODELS, "short", "auto", "jumps"]:
        if job in MODELS:
            coverage(job, int(count))
        else:
            {"short": short, "auto": auto, "jumps": jumps}[job](int(count))
