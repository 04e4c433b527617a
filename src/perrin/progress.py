"""Progress bars on standard error, shown only on a terminal and only for slow work."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_PATIENCE_SECONDS = 1.0


@contextmanager
def progress(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with each amount of work that has been done."""
    began = time.monotonic()
    done = 0.0
    bar = None

    def advance(amount: float) -> None:
        nonlocal done, bar
        done += amount
        if bar is None and time.monotonic() - began > _PATIENCE_SECONDS and _is_watched():
            from rich.console import Console
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
            bar.add_task(description, total=total)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield advance


def _is_watched() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules
