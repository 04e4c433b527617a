"""Timing and printing that all benchmarks share."""

import time
import tracemalloc

TRIES = 3


def seconds(work, *, budget=2.0, warm=True):
    """The best wall time of as many runs as fit in the budget."""
    if warm:
        work()
    best, began = float("inf"), time.perf_counter()
    while best == float("inf") or time.perf_counter() - began + best < budget:
        start = time.perf_counter()
        work()
        best = min(best, time.perf_counter() - start)
    return best


def peak_megabytes(work):
    """The most memory that Python, NumPy and numba held at once during one run."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def show(job, ours, peer="", ratio="", target="", memory=""):
    print(f"| {job} | {ours} | {peer} | {ratio} | {target} | {memory} |", flush=True)


def race(job, ours, peer_name, peer, target, *, warm_peer=True):
    """Print how many times faster `ours` runs than `peer`."""
    mine, theirs = seconds(ours), seconds(peer, warm=warm_peer)
    # Shared cores are slow for seconds at a time, so the two take turns unless the peer is slow.
    for _ in range((TRIES - 1) * (theirs < 5)):
        mine, theirs = min(mine, seconds(ours, warm=False)), min(theirs, seconds(peer, warm=False))
    ratio = theirs / mine
    verdict = f"{target}x" + ("" if ratio >= target else " MISSED")
    memory = f"{peak_megabytes(ours):.1f} MB"
    show(job, duration(mine), f"{peer_name}, {duration(theirs)}", f"{ratio:.1f}x", verdict, memory)


def deadline(job, work, limit):
    """Print the time of a job that has a limit and no peer."""
    against_limit(job, seconds(work, budget=2.0 * TRIES), limit)


def against_limit(job, took, limit):
    show(job, duration(took), target=duration(limit) + ("" if took <= limit else " MISSED"))


def duration(time_in_seconds):
    return f"{time_in_seconds:.3g} s" if time_in_seconds >= 1 else f"{time_in_seconds * 1e3:.3g} ms"
