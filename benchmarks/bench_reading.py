"""Reading clean files beside the bare polars call, and wrapping arrays."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import perrin
from benchmarks.harness import deadline, duration, seconds, show
from perrin.data.convert import as_tracks

ROWS = 10_000_000
# In a process of its own, since polars' memory is invisible to tracemalloc. The file is mapped, and
# its pages are no allocation, so only anonymous memory is watched.
WATCH = """
import re, sys, threading, time, pathlib, perrin
read, peak = perrin.read, 0
def held():
    return int(re.search(r"RssAnon:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
def watch():
    global peak
    while not time.sleep(0.002):
        peak = max(peak, held())
before = held()
threading.Thread(target=watch, daemon=True).start()
read(sys.argv[1])
print((peak - before) * 1024)
"""


def compare(job, columns, path):
    pl.DataFrame(columns).write_csv(path, float_precision=6)
    # In turns, so that other load on the machine falls on both alike.
    readers = [lambda: perrin.read(path), lambda: pl.read_csv(path)]
    turns = [[seconds(read, budget=0, warm=False) for read in readers] for _ in range(10)]
    ours, bare = np.min(turns, axis=0)
    memory = ""
    if sys.platform == "linux":
        peak = int(subprocess.check_output([sys.executable, "-c", WATCH, path]))
        memory = f"{peak / 1e6:.0f} MB, {peak / (8 * ROWS * len(columns)):.1f}x the columns"
    target = "at most 1.5x" + (" MISSED" if ours > 1.5 * bare else "")
    show(
        job,
        duration(ours),
        f"polars, {duration(bare)}",
        f"{ours / bare:.2f}x its time",
        target,
        memory,
    )


def main():
    rows = np.arange(ROWS)
    x, y = np.random.default_rng(0).normal(size=(2, ROWS)).cumsum(axis=1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "clean.csv"
        compare("Read 1e7 rows of t, x", {"t": rows / 1000, "x": x}, path)
        many = {"track": rows // 100, "frame": rows % 100, "x": x, "y": y}
        compare("Read 1e7 rows in 1e5 tracks", many, path)
        named = many | {"track": "cell_" + pl.Series(many["track"]).cast(pl.String)}
        compare("Read 1e7 rows in 1e5 tracks with text names", named, path)
        by_frame = {"frame": rows // 1000, "particle": rows % 1000, "x": x, "y": y}
        compare("Read 1e7 rows in order of frame, and sort them by track", by_frame, path)
        passing = by_frame | {"particle": rows % 1000 + rows // 100_000 * 1000}
        compare("The same with 1e5 tracks", passing, path)
        names = [f"{k:012x}" for k in np.random.default_rng(0).integers(2**48, size=10**5)]
        unsorted = many | {"track": pl.Series(names).gather(rows // 100)}
        compare("Read 1e7 rows in 1e5 tracks with random names", unsorted, path)
    deadline("Wrap an array of 1e3 points", lambda: as_tracks(x[:1000], dt=0.1), 20e-6)
    short = list(x.reshape(-1, 10))
    deadline("Wrap 1e6 tracks of 10 points", lambda: as_tracks(short, dt=0.1), 1)
