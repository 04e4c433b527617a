"""Correlations, displacements and Kramers-Moyal coefficients beside their peers."""

from functools import partial

import numpy as np
import trackpy
from kramersmoyal import km
from scipy.signal import lfilter
from statsmodels.tsa.stattools import acf

from benchmarks.harness import deadline, race
from perrin import stats
from perrin.data.convert import as_tracks


def main(seed=0):
    rng = np.random.default_rng(seed)
    x = lfilter([1], [1, -0.98], rng.normal(size=10**7))

    million = x[: 10**6]
    ours, peer = partial(stats.acf, million, 100), partial(acf, million, nlags=100)
    race("Autocorrelation, 100 lags of 1e6 points", ours, "statsmodels", peer, 5)

    walks = [rng.normal(size=(n, 2)).cumsum(axis=0) for n in rng.integers(20, 200, 2000)]
    table = as_tracks(walks, dt=1).to_frame().rename(columns={"track": "particle", "t": "frame"})
    table = table.astype({"frame": int})
    ours, peer = partial(stats.msd, table, 100), partial(trackpy.emsd, table, 1, 1, 100)
    race("MSD of 2,000 tracks in a data frame", ours, "trackpy", peer, 30, warm_peer=False)

    for n in (10**4, 10**5, 10**6):
        ours, peer = partial(stats.kramers_moyal, x[:n], dt=1), partial(km, x[:n], powers=6)
        race(f"Kramers-Moyal coefficients, {n:,} points", ours, "kramersmoyal", peer, 1)

    records = {
        "with gaps": as_tracks(np.where(rng.random(len(x)) < 0.2, np.nan, x), dt=1),
        "at uneven times": as_tracks(x, t=rng.exponential(size=len(x)).cumsum()),
        "in 1e5 tracks": as_tracks(list(x.reshape(-1, 100)), dt=1),
    }
    curves = stats.msd, stats.correlogram, stats.velocity_autocorrelation, stats.power_spectrum
    for name, tracks in records.items():
        for curve in curves:
            deadline(f"{curve.__name__}, 1e7 points {name}", partial(curve, tracks), 1)
