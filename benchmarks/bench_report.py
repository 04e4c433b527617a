"""The time and size of a report: straight after the fit, and with its intervals known."""

import pickle
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import perrin
from benchmarks.harness import TRIES, against_limit, seconds, show
from perrin.data.convert import as_tracks

TRAP = {"rate": 1, "D": 1, "error": 0.05}


def records(seed):
    simulate = partial(perrin.simulate, dt=0.1, rng=seed)
    yield "5,000 points", simulate("trap", TRAP, n=5000), "trap"
    long = simulate("trap", TRAP, n=10**7)
    yield "1e7 points", long, "trap"
    lost = np.random.default_rng(seed).random(long.n_points) < 0.2
    yield "8e6 points with gaps", as_tracks(long.positions[0, ~lost], t=long.times[~lost]), "trap"
    many = simulate("diffusion", {"D": 1, "error": 0.1}, n=100, tracks=10**5, dims=2)
    yield "1e7 points in 1e5 tracks", many, "diffusion"
    ringing = {"gamma": 1, "omega": 3, "sigma": 1, "error": 0.01}
    yield "1e7 points of an oscillator", simulate("oscillator", ringing, n=10**7), "oscillator"
    wells = {"a": 1, "b": 1, "D": 0.3}
    yield "1e7 points in a double well", simulate("double_well", wells, n=10**7), "double_well"
    heavy = simulate("inertial_double_well", {"gamma": 0.5, "a": 1, "b": 1, "sigma": 0.7}, n=10**7)
    yield "1e7 points in a well with inertia", heavy, "inertial_double_well"
    gaps = np.random.default_rng(seed).exponential(size=10**7)
    walk = (gaps**0.5 * np.random.default_rng(seed + 1).normal(size=10**7)).cumsum()
    uneven = as_tracks(walk, t=gaps.cumsum())
    yield "1e7 uneven times", uneven, "diffusion"
    yield "1e7 uneven times that leave a rate open", uneven, "trap"
    yield "1e7 uneven times that leave the inertia open", uneven, "persistent"
    walk = simulate("diffusion", {"D": 1, "error": 0.1}, n=10**7)
    yield "1e7 points that leave a rate open", walk, "trap"
    yield "1e7 points that leave the inertia open", walk, "persistent"
    gappy = as_tracks(walk.positions[0, ~lost], t=walk.times[~lost])
    yield "8e6 points with gaps that leave a rate open", gappy, "trap"
    yield "8e6 points with gaps that leave the inertia open", gappy, "persistent"
    yield "1e5 tracks that leave a rate open", many, "trap"
    yield (
        "10 tracks of an oscillator",
        simulate("oscillator", ringing, n=10**6, tracks=10),
        "oscillator",
    )
    trapped = simulate("trap", TRAP, n=10**6, tracks=10)
    yield "10 tracks of a trap, as an oscillator", trapped, "oscillator"
    holed = np.split(np.where(lost, np.nan, trapped.positions[0]), 10)
    yield "the same with gaps", as_tracks(holed, dt=0.1), "oscillator"
    yield (
        "1,000 tracks of a trap, as an oscillator",
        simulate("trap", TRAP, n=10**4, tracks=1000),
        "oscillator",
    )
    yield "a trap as a double well", long, "double_well"


def main(seed=0):
    with TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        for name, data, model in records(seed):
            # A fit keeps its intervals, so each try takes a copy that has none yet.
            fresh, tries = pickle.dumps(perrin.fit(data, model)), []
            for _ in range(TRIES):
                write = partial(pickle.loads(fresh).report, path)
                tries.append([seconds(write, warm=False, budget=0.0) for _ in range(2)])
            whole, alone = np.min(tries, axis=0)
            against_limit(f"Intervals and report, {name}", whole, 5)
            against_limit("The report alone", alone, 5)
            size = path.stat().st_size / 1e6
            show("Its size", f"{size:.2f} MB", target="3 MB" + " MISSED" * (size > 3))
