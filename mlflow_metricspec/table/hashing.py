"""The hashes behind buckets, draws and fingerprints.

They are part of the stored format: a change here unpairs every stored run, and must raise `VERSION`.
So they use integer arithmetic alone, and no library's hash or random generator.
"""

from functools import lru_cache
from hashlib import sha256

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..core.rows import Array, Floats, read_only

VERSION = 1
BUCKETS = 1024
MODULUS = 2**64

Words = NDArray[np.uint64]

_BLOCK = 2**17  # words that stay in the processor's cache
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_STRETCH = np.arange(2**13, dtype=np.uint64) * _GOLDEN
_MINUS_ZERO = np.iinfo(np.int64).min
_BYTE_MASKS = np.array([2 ** (8 * length) - 1 for length in range(9)], np.uint64)


def mix(words: Words) -> Words:
    """SplitMix64's output function, in place."""
    for start in range(0, len(words), _BLOCK):
        part = words[start : start + _BLOCK]
        scratch = part >> np.uint64(30)
        part ^= scratch
        part *= np.uint64(0xBF58476D1CE4E5B9)
        part ^= np.right_shift(part, np.uint64(27), out=scratch)
        part *= np.uint64(0x94D049BB133111EB)
        part ^= np.right_shift(part, np.uint64(31), out=scratch)
    return words


def integer_seeds(integers: Array) -> Words:
    """A row's seed comes from its id or position, and every hash of the row starts from it."""
    return integers.astype(np.uint64) * _GOLDEN


def position_seeds(start: int, rows: int) -> Words:
    """Those of one stretch, shifted: one pass instead of two."""
    starts = integer_seeds(np.arange(start, start + rows, len(_STRETCH)))
    return (starts[:, None] + _STRETCH[:rows]).ravel()[:rows]


def text_seeds(texts: pa.Array) -> Words:
    """Hashes UTF-8 eight bytes at a time."""
    texts = texts.cast(pa.large_string())
    _, offset_buffer, data = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    padded = np.zeros(offsets[-1] - offsets[0] + 8, np.uint8)
    padded[:-8] = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    word_at: Array = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    starts, left = offsets[:-1] - offsets[0], np.diff(offsets)
    seeds = mix(integer_seeds(left))
    active = np.flatnonzero(left)
    starts, left = starts[active], left[active]
    while len(active):
        seeds[active] = mix(seeds[active] + (word_at[starts] & _BYTE_MASKS[np.minimum(left, 8)]))
        starts, left = starts + 8, left - 8
        if left.min() <= 0:
            active, starts, left = active[left > 0], starts[left > 0], left[left > 0]
    return seeds


def label_word(label: str) -> int:
    return int.from_bytes(sha256(label.encode(errors="backslashreplace")).digest()[:8], "little")


def number_words(numbers: Floats) -> Words:
    words: Words = (numbers + 0.0).view(np.uint64)  # adding 0 turns -0.0 into 0.0
    return words


def digest(seeds: Words, values: Words | Floats) -> int:
    """The sum of a hash of each row's seed and value, so order and batching do not matter."""
    total = 0
    for start in range(0, len(seeds), _BLOCK):
        part: Array = values[start : start + _BLOCK]
        if part.dtype.kind == "f" and part.view(np.int64).min() == _MINUS_ZERO:
            part = part + 0.0
        total += int(mix(part.view(np.uint64) + seeds[start : start + _BLOCK]).sum())
    return total % MODULUS


def buckets_of(keys: Words) -> Array:
    """`keys` are mixed seeds."""
    return np.right_shift(keys, np.uint64(54), out=np.empty(keys.shape, np.int16), casting="unsafe")


@lru_cache(maxsize=4)
def draw_counts(seed: int, resamples: int) -> Array:
    """How often each resample takes each bucket. Row 0 takes each once, and so stands for the data itself."""
    start = mix(np.array([seed], np.uint64) + _GOLDEN)
    counts = np.ones((resamples + 1, BUCKETS), np.float32)
    for first in range(0, resamples, 50):
        rows = min(50, resamples - first)
        picks = buckets_of(mix(position_seeds(first * BUCKETS, rows * BUCKETS) + start)).reshape(rows, BUCKETS)
        cells = (picks + np.arange(rows)[:, None] * BUCKETS).ravel()
        counts[first + 1 : first + 1 + rows] = np.bincount(cells, minlength=rows * BUCKETS).reshape(rows, BUCKETS)
    return read_only(counts)
