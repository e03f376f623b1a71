"""Times a call, watches its memory, and checks that its values agree with another library's."""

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
_BUDGET_SECONDS = 3.0  # of repeats; a call that takes longer runs once
_MAX_CALLS = 25


@dataclass(frozen=True)
class Timing:
    """What a call returned, its best time and its memory."""

    outcome: Any
    seconds: float
    megabytes: float
    """The peak above what the process held before, so without the input."""

    def __str__(self) -> str:
        shown = f"{float(f'{self.seconds:.3g}'):,g} s" if self.seconds >= 0.1 else f"{self.seconds * 1000:.3g} ms"
        return f"{shown}, {self.megabytes:,.0f} MB"


def time_call(call: Callable[[], Any], min_calls: int = 1) -> Timing:
    """Return the best time of up to 25 calls, with the outcome and the peak memory of the first."""
    gc.collect()
    process, done = psutil.Process(), threading.Event()
    memory_samples = [(process.memory_info().rss, _count_allocated_bytes())]

    def sample() -> None:
        while not done.wait(0.005):
            memory_samples.append((process.memory_info().rss, _count_allocated_bytes()))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        outcome, seconds = _time_once(call)
    finally:
        done.set()
        sampler.join()
    times = [seconds]
    while len(times) < min_calls or (sum(times) < _BUDGET_SECONDS and len(times) < _MAX_CALLS):
        times.append(_time_once(call)[1])
    peak_bytes = max(max(sizes) - sizes[0] for sizes in zip(*memory_samples, strict=True))
    return Timing(outcome, min(times), peak_bytes / 1e6)


class _Mallinfo(ctypes.Structure):
    _fields_ = [("sizes", ctypes.c_size_t * 10)]


def _count_allocated_bytes() -> int:
    """The bytes that glibc has handed out. The resident size misses memory that was freed and is used again."""
    mallinfo = getattr(_LIBC, "mallinfo2", None)
    if mallinfo is None:
        return 0
    mallinfo.restype = _Mallinfo
    sizes = mallinfo().sizes
    return sizes[4] + sizes[7]  # hblkhd and uordblks


def _time_once(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    outcome = call()
    return outcome, time.perf_counter() - start


def require_agreement(our_values: Mapping[str, Any], peer_values: Mapping[str, float], tolerance: float = 1e-9) -> None:
    """Exit unless each of the peer's values equals ours, within a relative tolerance."""
    for name, value in peer_values.items():
        if not math.isclose(our_values[name], value, rel_tol=tolerance):
            raise SystemExit(f"The values of {name} differ: ours is {our_values[name]!r}, and the peer's {value!r}.")
