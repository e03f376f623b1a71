"""Work on several cores. NumPy and Arrow release the interpreter's lock, so threads are enough."""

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
Outcome = TypeVar("Outcome")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS = min(_CORES, 8)
_POOL = "metricspec-scan"
_LIMITING = threading.Lock()


def in_order(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """Like `map`, with only a few items in memory at a time. A lone item starts no thread."""
    items = iter(items)
    head = list(islice(items, 2))
    if len(head) < 2 or WORKERS < 2 or threading.current_thread().name.startswith(_POOL):  # it would wait for itself
        yield from map(work, chain(head, items))
        return
    pool = _lasting_pool(os.getpid())
    running: deque[Future[Outcome]] = deque(pool.submit(work, head.pop(0)) for _ in range(2))
    try:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > WORKERS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        wait([one for one in running if not one.cancel()])


@cache
def _lasting_pool(process: int) -> ThreadPoolExecutor:
    """New threads share one core for some milliseconds, which is all that a million rows take.

    A forked process has none of its parent's threads, and so gets a pool of its own.
    """
    return ThreadPoolExecutor(WORKERS, _POOL)


def in_parallel(work: Callable[[Item], Outcome], items: list[Item], most: int = WORKERS) -> list[Outcome]:
    if len(items) < 2 or min(most, WORKERS) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(min(most, WORKERS)) as pool:
        return list(pool.map(work, items))


@contextmanager
def serial_products(wanted: bool) -> Iterator[None]:
    """Keeps each matrix product on its caller's thread. Beside ours, BLAS's own threads double the time."""
    if not wanted or not _LIMITING.acquire(blocking=False):  # a second limit would restore the first
        yield
        return
    try:
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1, "blas"):
            yield
    finally:
        _LIMITING.release()
