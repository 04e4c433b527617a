"""One pool of threads for kernels and copies, which release the GIL."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

_SLICE = 1 << 18
_limiting = Lock()
_limits: list[Any] = []


def thread_count() -> int:
    """PERRIN_THREADS, or else the cores that this process may use."""
    return max(1, int(os.environ.get("PERRIN_THREADS") or os.process_cpu_count() or 1))


def in_threads[Piece, Result](
    work: Callable[[Piece], Result], pieces: Sequence[Piece]
) -> list[Result]:
    """Map `work` over `pieces`, in order.

    Results do not depend on the thread count as long as the pieces do not.
    """
    if len(pieces) < 2 or (threads := thread_count()) == 1:
        return [work(piece) for piece in pieces]
    futures = [_pool(threads - 1, os.getpid()).submit(work, piece) for piece in pieces[:-1]]
    try:
        # This thread is awake already, so it works from the far end until it meets the others.
        own = [work(pieces[-1])]
        while futures and futures[-1].cancel():
            futures.pop()
            own.append(work(pieces[len(futures)]))
        return [future.result() for future in futures] + own[::-1]
    finally:
        for future in futures:
            future.cancel()


def in_slices[Result](work: Callable[[slice], Result], length: int) -> list[Result]:
    """Map `work` over slices of a long array, each short enough for the cache."""
    return in_threads(work, [slice(first, first + _SLICE) for first in range(0, length, _SLICE)])


@contextmanager
def blas_in_one_thread() -> Iterator[None]:
    """For work that has its own threads, or that is too small to share: BLAS's would only spin.

    The setting is the whole process's, so of several callers the last to leave restores it.
    """
    from threadpoolctl import threadpool_limits

    with _limiting:
        _limits.append(_limits[0] if _limits else threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _limiting:
            limit = _limits.pop()
            if not _limits:
                limit.restore_original_limits()


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix="perrin")
