"""Every command as a user meets it: a new process each time, on a small file and a large one."""

import compileall
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import perrin
from benchmarks.harness import duration, show

OSCILLATOR = {"gamma": 0.5, "omega": 2, "sigma": 0.7, "error": 0.02}
DIFFUSION = {"D": 1, "error": 0.3}

ON_ONE_TRACK = ("inspect", "fit", "fit --sample", "fit --report out.html", "learn --order 2")
ON_ONE_TRACK += ("stats", "mixture --columns x")
ON_MANY_TRACKS = ("fit --model diffusion --each --output out.csv", "populations")


# A process inherits its parent's peak memory, so a small one in between does the measuring.
STOPWATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
command = [sys.executable, "-m", "perrin", *sys.argv[1:]]
subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3)
"""


def launch(arguments, folder, **environment):
    """The seconds and the megabytes that a command takes."""
    command = [sys.executable, "-c", STOPWATCH, *arguments.split()]
    outcome = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, check=True
    )
    return tuple(map(float, outcome.stdout.split()))


def report(label, measured, limit=None):
    took, memory = measured
    target = "" if limit is None else duration(limit) + " MISSED" * (took > limit)
    show(label, duration(took), target=target, memory=f"{memory:.0f} MB")


def main():
    # As an installer does; an editable checkout may have no bytecode.
    compileall.compile_dir(Path(perrin.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        for points in (5000, 10**6):
            one = perrin.simulate("oscillator", OSCILLATOR, n=points, dt=0.1, rng=1)
            many = perrin.simulate("diffusion", DIFFUSION, n=20, dt=1, tracks=points // 20, rng=1)
            for name, tracks, commands in (
                ("one", one, ON_ONE_TRACK),
                ("many", many, ON_MANY_TRACKS),
            ):
                tracks.to_frame().to_csv(Path(folder, f"{name}.csv"), index=False)
                # A million points make each of a posterior's draws a long pass.
                for command in (c for c in commands if points == 5000 or "--sample" not in c):
                    arguments, is_promised = (
                        f"{command} {name}.csv",
                        (command, points) == ("fit", 5000),
                    )
                    if is_promised:
                        cold = launch(
                            arguments, folder, PERRIN_CACHE_DIR=str(Path(folder, "cache"))
                        )
                        report("`perrin fit`, 5,000 points, first run ever", cold, 30)
                    warm = min(launch(arguments, folder) for _ in range(2))
                    report(
                        f"`perrin {command}`, {points:,} points", warm, 2.5 if is_promised else None
                    )
        report(
            "`perrin simulate`, 1,000,000 points",
            launch("simulate diffusion -p D=1 -n 1000000", folder),
        )
        report("`perrin --help`", launch("--help", folder), 0.3)
