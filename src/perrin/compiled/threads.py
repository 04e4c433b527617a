"""One pool of threads for kernels that release the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numba

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def thread_count() -> int:
    """PERRIN_THREADS, or else the cores that this process may use."""
    return max(1, int(os.environ.get("PERRIN_THREADS") or numba.config.NUMBA_NUM_THREADS))


def in_threads(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> list[Result]:
    """Map `work` over `pieces`, in order. `work` must not call this function in turn.

    Results do not depend on the thread count as long as the pieces do not.
    """
    if len(pieces) < 2 or (threads := thread_count()) == 1:
        return [work(piece) for piece in pieces]
    return list(_pool(threads, os.getpid()).map(work, pieces))


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix="perrin")
