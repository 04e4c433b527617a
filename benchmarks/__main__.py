"""Run every benchmark, or those named: `python -m benchmarks linear mixtures`."""

import sys
from importlib import import_module
from pathlib import Path

from benchmarks.harness import show

every = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)
show("Job", "Perrin", "Peer", "Ratio", "Target", "Peak memory")
show(*["---"] * 6)
for name in sys.argv[1:] or every:
    import_module(f"benchmarks.bench_{name}").main()
