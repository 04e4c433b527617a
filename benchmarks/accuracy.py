"""Bias and scatter on tracks from the independent simulator: `python -m benchmarks.accuracy`."""

import sys

import numpy as np

import perrin
from tests.equations import DOUBLE_WELL, GAUSSIAN, KICKED


def errors(example, n, seeds, *, missing=0.0, pieces=0, options=None, **design):
    """Relative errors, and errors in units of the stated ones, as (seeds, parameters)."""
    truth, found = np.array(list(example.truth.values())), []
    for seed in range(seeds):
        x, t = example.draw(n, seed, **design)
        x[np.random.default_rng(seed).random(n) < missing] = np.nan
        data = (list(part.reshape(-1, pieces)) if pieces else part for part in (x, t))
        fit = perrin.fit(next(data), example.model, t=next(data), **(options or {}))
        found.append([[part[name] for name in example.truth] for part in (fit.params, fit.stderr)])
    values, stderr = np.swapaxes(found, 0, 1)
    return values / truth - 1, (values - truth) / stderr


def show_bias(label, example, n, seeds, **design):
    relative, sigmas = errors(example, n, seeds, **design)
    means, doubts = 100 * relative.mean(axis=0), 100 * relative.std(axis=0, ddof=1) / seeds**0.5
    cells = [
        f"{name} {m:+.1f} ± {d:.1f}"
        for name, m, d in zip(example.truth, means, doubts, strict=True)
    ]
    print(f"| {label} | {', '.join(cells)} | {np.sqrt(np.mean(sigmas**2)):.1f} |", flush=True)


def double_well():
    for dt in (0.02, 0.1, 0.3, 0.6, 1.0):
        # The same duration throughout, since that sets the scatter.
        n, fine = int(max(1e5, 1e4 / dt)), 40 if dt > 0.05 else 20
        for label, design in {
            "": {},
            ", blurred": {"blur": 1.0},
            ", 20% missing": {"missing": 0.2},
            ", 20-point tracks": {"pieces": 20},
        }.items():
            show_bias(f"dt {dt}{label}", DOUBLE_WELL, n, 12, dt=dt, fine=fine, **design)


def heavy_error():
    for dt, error in ((0.02, 0.01), (0.02, 0.05), (0.1, 0.2)):
        friction = errors(DOUBLE_WELL, 10_000, 200, dt=dt, error=error, fine=10)[0][:, 0]
        scatter = np.sqrt(np.mean(friction**2))
        print(f"| dt {dt}, error {error} | {scatter:.1%} | {friction.mean():+.1%} |")


def equations():
    for name, example in GAUSSIAN.items():
        show_bias(name, example, 200_000, 8)
        show_bias(f"{name}, blurred", example, 200_000, 8, blur=1.0)


def kicks():
    for name, example in KICKED.items():
        show_bias(name, example, 100_000, 4)


def parabolic():
    for substeps in (1, 2, 4, 8, 16):
        options = {"scheme": "parabolic", "substeps": substeps}
        show_bias(f"{substeps} sub-steps", DOUBLE_WELL, 100_000, 6, dt=0.3, options=options)


def learning():
    runs = 100
    for name, example, terms in (
        ("double well", DOUBLE_WELL, {"f_x", "f_v", "f_x3", "sigma"}),
        ("van der Pol", GAUSSIAN["van der Pol"], {"f_x", "f_v", "f_x2v", "sigma"}),
        ("logistic", GAUSSIAN["logistic growth"], {"f_x", "f_x2", "n_x2"}),
    ):
        fits = (
            perrin.learn(example.draw(50_000, seed)[0], dt=example.dt, order=example.order)
            for seed in range(runs)
        )
        print(f"| {name} | {sum(set(fit.model.parameters) == terms for fit in fits)} of {runs} |")


if __name__ == "__main__":
    studies = (double_well, heavy_error, equations, kicks, parabolic, learning)
    for study in studies:
        if study.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n{study.__name__}")
            study()
