"""Handing work to a `concurrent.futures` executor or a Dask client, or doing it here."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Any

from perrin.data.tracks import Tracks
from perrin.errors import InputError, import_extra
from perrin.progress import progress
from perrin.threads import thread_count

_IN_FLIGHT = 256
"""Enough tasks to keep a cluster busy, and few enough that their inputs fit in memory."""


def results[Result](
    work: Callable[[Any], Result], items: Iterable[Any], executor: Any
) -> Iterator[Result]:
    """`work` of each item, in order, so that sums do not depend on who finishes first."""
    if executor is None:
        yield from map(work, items)
        return
    if not hasattr(executor, "submit"):
        raise InputError(
            f"executor is {executor!r}; pass a concurrent.futures executor or a Dask client."
        )
    submit = partial(executor.submit, pure=False) if _is_dask(executor) else executor.submit
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(work, item))
            while pending and (len(pending) >= _IN_FLIGHT or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def with_progress[Result](title: str, steps: Iterable[Result], total: int) -> Iterator[Result]:
    with progress(title, total) as advance:
        for step in steps:
            yield step
            advance(1)


def resident(items: Sequence[Any], executor: Any) -> Sequence[Any]:
    """Items to use in many tasks. Dask keeps them on its workers, and restores any that is lost."""
    if not _is_dask(executor):
        return items
    return [executor.submit(copy, item, pure=False) for item in items]


def read_on(executor: Any, paths: Sequence[str], keywords: Mapping[str, Any]) -> Tracks:
    from perrin.data.combine import combine
    from perrin.data.read import read

    if len(paths) == 1 or "-" in paths:
        return read(paths, **keywords)
    parts = results(partial(read, **keywords), paths, executor)
    return combine(list(with_progress("Reading", parts, len(paths))), paths)


@contextmanager
def or_threads(executor: Any) -> Iterator[Any]:
    """The executor that was given, or else this machine's cores."""
    if executor is not None:
        yield executor
        return
    pool = ThreadPoolExecutor(thread_count())
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def cluster(address: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at this address, or None without one."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "dask", "A cluster")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r}; give the address that `dask scheduler` "
            "prints, such as tcp://10.0.0.5:8786."
        ) from error
    with client:
        yield client


def _is_dask(executor: Any) -> bool:
    return hasattr(executor, "scatter")
