"""Times a call, watches its memory, and prints Markdown rows."""

import ctypes
import gc
import math
import sys
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import psutil

_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None
_BUDGET = 3.0  # seconds of repeats; a call that takes longer runs once


@dataclass(frozen=True)
class Timed:
    outcome: Any
    seconds: float
    megabytes: float
    """The peak above what the process held before, so without the input."""

    def __str__(self) -> str:
        shown = f"{float(f'{self.seconds:.3g}'):,g} s" if self.seconds >= 0.1 else f"{self.seconds * 1000:.3g} ms"
        return f"{shown}, {self.megabytes:,.0f} MB"


def timed(call: Callable[[], Any], fewest: int = 1) -> Timed:
    """The best of up to 25 calls. Memory is sampled during the first."""
    gc.collect()
    process, done = psutil.Process(), threading.Event()
    held = [(process.memory_info().rss, _allocated())]

    def sample() -> None:
        while not done.wait(0.005):
            held.append((process.memory_info().rss, _allocated()))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        outcome, seconds = _once(call)
    finally:
        done.set()
        sampler.join()
    times = [seconds]
    while len(times) < fewest or (sum(times) < _BUDGET and len(times) < 25):
        times.append(_once(call)[1])
    return Timed(outcome, min(times), max(max(sizes) - sizes[0] for sizes in zip(*held, strict=True)) / 1e6)


class _Mallinfo(ctypes.Structure):
    _fields_ = [("sizes", ctypes.c_size_t * 10)]


def _allocated() -> int:
    """The bytes that glibc has handed out. The resident size misses memory that was freed and is used again."""
    if (mallinfo := getattr(_LIBC, "mallinfo2", None)) is None:
        return 0
    mallinfo.restype = _Mallinfo
    sizes = mallinfo().sizes
    return sizes[4] + sizes[7]  # hblkhd and uordblks


def _once(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    outcome = call()
    return outcome, time.perf_counter() - start


def require_agreement(ours: Mapping[str, Any], theirs: Mapping[str, float], tolerance: float = 1e-9) -> None:
    for name, value in theirs.items():
        if not math.isclose(ours[name], value, rel_tol=tolerance):
            raise SystemExit(f"The values of {name} differ: ours is {ours[name]!r}, and the peer's {value!r}.")
