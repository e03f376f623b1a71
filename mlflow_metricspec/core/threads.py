"""Runs work on several cores. NumPy and Arrow release the global interpreter lock, so threads are enough."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS = min(_CORES, 8)
"""The largest number of threads that work at once."""
_SHARED_POOL_NAME = "metricspec-scan"
_BLAS_LIMIT_LOCK = threading.Lock()


def imap_in_threads(function: Callable[[Item], Output], items: Iterable[Item]) -> Iterator[Output]:
    """Yield `function(item)` for each item, in order, while a shared pool of threads works a few items ahead.

    Only those few items are in memory at a time. A single item is handled on the calling thread.
    """
    items = iter(items)
    first_items = list(islice(items, 2))
    # A thread of the pool must not submit work to it, or the pool could wait for itself.
    is_in_pool = threading.current_thread().name.startswith(_SHARED_POOL_NAME)
    if len(first_items) < 2 or WORKERS < 2 or is_in_pool:
        yield from map(function, chain(first_items, items))
        return
    pool = _get_shared_pool(os.getpid())
    pending: deque[Future[Output]] = deque()
    while first_items:  # emptied, so that the list does not keep them in memory
        pending.append(pool.submit(function, first_items.pop(0)))
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > WORKERS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        # After an error or an early stop, cancel what has not started, and wait for the rest.
        wait([future for future in pending if not future.cancel()])


def map_in_threads(function: Callable[[Item], Output], items: list[Item], max_threads: int = WORKERS) -> list[Output]:
    """Return `function(item)` for each item, in order, computed on up to `max_threads` new threads."""
    thread_count = min(max_threads, WORKERS)
    if len(items) < 2 or thread_count < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(thread_count) as pool:
        return list(pool.map(function, items))


@contextmanager
def limit_blas_threads(enabled: bool) -> Iterator[None]:
    """Keep each matrix product on the thread that calls it, within this context and if `enabled`.

    When BLAS starts threads of its own beside ours, the work takes twice as long.
    """
    # Only one limit is set at a time. An overlapping one would restore the first limit on exit, not the user's setting.
    if not enabled or not _BLAS_LIMIT_LOCK.acquire(blocking=False):
        yield
        return
    try:
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1, "blas"):
            yield
    finally:
        _BLAS_LIMIT_LOCK.release()


@cache
def _get_shared_pool(process_id: int) -> ThreadPoolExecutor:
    """Return the pool that lasts as long as this process.

    It is kept because new threads share one core for their first milliseconds, which is all that a million rows take.
    The cache is keyed by `process_id` because a forked process has none of its parent's threads.
    """
    return ThreadPoolExecutor(WORKERS, thread_name_prefix=_SHARED_POOL_NAME)
