"""Defines the hashes behind a table's fingerprint and behind the bootstrap's buckets and resamples.

Everything starts from a 64-bit hash of each row's id, or of its position if the table has no ids:

- The top ten bits of that hash, once it is mixed, are the row's bucket, one of 1,024 groups of rows. The bootstrap
  draws buckets and not rows, so two evaluations of the same rows get the same resamples in any order of the rows.
- The digest of a column is the sum, over its rows, of a hash of the id and the value.

These hashes are part of the stored format. After any change to them, no stored run could be paired with a new one, so
a change must raise `HASH_VERSION`. That is why they use integer arithmetic (and SHA-256 for labels), and no hash or
random generator that a library may change between releases.
"""

from functools import lru_cache
from hashlib import sha256

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..core.rows import Array, Floats, as_read_only

HASH_VERSION = 1
BUCKET_COUNT = 1024
DIGEST_MODULUS = 2**64
"""Digests are added modulo this number."""

Hashes = NDArray[np.uint64]
"""An array of 64-bit hashes. Arithmetic on them wraps around at 2⁶⁴."""

_BLOCK_SIZE = 2**17  # this many hashes stay in the processor's cache
_RESAMPLES_PER_BLOCK = 50
_BUCKET_SHIFT = np.uint64(54)  # leaves the top ten bits
_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)  # SplitMix64's increment: 2⁶⁴ divided by the golden ratio
_FIRST_POSITION_HASHES = np.arange(2**13, dtype=np.uint64) * _GOLDEN_GAMMA
_MINUS_ZERO_BITS = np.iinfo(np.int64).min  # the float -0.0, read as an integer
_WORD_BYTES = 8
_BYTE_MASKS = np.array([2 ** (8 * length) - 1 for length in range(_WORD_BYTES + 1)], np.uint64)
"""The mask at index n keeps the first n bytes of a little-endian word."""


def mix_in_place(hashes: Hashes) -> Hashes:
    """Scramble the bits of each hash with SplitMix64's output function, and return the same, overwritten array."""
    for start in range(0, len(hashes), _BLOCK_SIZE):
        block = hashes[start : start + _BLOCK_SIZE]
        scratch = block >> np.uint64(30)
        block ^= scratch
        block *= np.uint64(0xBF58476D1CE4E5B9)
        block ^= np.right_shift(block, np.uint64(27), out=scratch)
        block *= np.uint64(0x94D049BB133111EB)
        block ^= np.right_shift(block, np.uint64(31), out=scratch)
    return hashes


def hash_integers(integers: Array) -> Hashes:
    """Return a hash of each integer: its product with a constant. It looks random only after `mix_in_place`."""
    return integers.astype(np.uint64) * _GOLDEN_GAMMA


def hash_positions(start: int, count: int) -> Hashes:
    """Return `hash_integers` of the `count` positions from `start` on.

    That hash is linear, so each block of positions is a precomputed block plus a constant: one pass instead of two.
    """
    block_starts = np.arange(start, start + count, len(_FIRST_POSITION_HASHES))
    blocks = hash_integers(block_starts)[:, None] + _FIRST_POSITION_HASHES[:count]
    return blocks.ravel()[:count]


def hash_texts(texts: pa.Array) -> Hashes:
    """Return a hash of each text in an array without nulls.

    The hash starts from the text's length, and takes in its UTF-8 a word of eight bytes at a time. Each round of the
    loop does that for all texts that still have bytes left.
    """
    texts = texts.cast(pa.large_string())
    _, offset_buffer, data_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    padded = np.zeros(offsets[-1] - offsets[0] + _WORD_BYTES, np.uint8)
    padded[:-_WORD_BYTES] = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    # An overlapping view: its element i is the word that starts at byte i.
    word_at: Array = np.ndarray(len(padded) - _WORD_BYTES + 1, "<u8", padded, strides=(1,))

    bytes_left = np.diff(offsets)
    hashes = mix_in_place(hash_integers(bytes_left))
    active = np.flatnonzero(bytes_left)
    starts = (offsets[:-1] - offsets[0])[active]
    bytes_left = bytes_left[active]
    while len(active):
        words = word_at[starts] & _BYTE_MASKS[np.minimum(bytes_left, _WORD_BYTES)]
        hashes[active] = mix_in_place(hashes[active] + words)
        starts = starts + _WORD_BYTES
        bytes_left = bytes_left - _WORD_BYTES
        if bytes_left.min() <= 0:
            is_unfinished = bytes_left > 0
            active = active[is_unfinished]
            starts = starts[is_unfinished]
            bytes_left = bytes_left[is_unfinished]
    return hashes


def hash_label(label: str) -> int:
    """Return a 64-bit hash of a class label: the first eight bytes of its SHA-256."""
    sha = sha256(label.encode(errors="backslashreplace")).digest()
    return int.from_bytes(sha[:_WORD_BYTES], "little")


def floats_to_bits(numbers: Floats) -> Hashes:
    """Return the bits of each float as an integer that can be hashed. -0.0 gets the bits of 0.0."""
    bits: Hashes = (numbers + 0.0).view(np.uint64)  # adding 0 turns -0.0 into 0.0
    return bits


def digest_column(id_hashes: Hashes, values: Hashes | Floats) -> int:
    """Return the digest of a column: the sum, modulo 2⁶⁴, of a hash of each row's id and value.

    As it is a sum, the order of the rows does not matter, and the digests of batches add up to that of the table.
    """
    total = 0
    for start in range(0, len(id_hashes), _BLOCK_SIZE):
        block: Array = values[start : start + _BLOCK_SIZE]
        if block.dtype.kind == "f" and block.view(np.int64).min() == _MINUS_ZERO_BITS:
            block = block + 0.0  # turns -0.0 into 0.0
        row_hashes = mix_in_place(block.view(np.uint64) + id_hashes[start : start + _BLOCK_SIZE])
        total += int(row_hashes.sum())
    return total % DIGEST_MODULUS


def assign_buckets(mixed_hashes: Hashes) -> Array:
    """Return the bucket, from 0 to 1,023, of each hash. The hashes must have been through `mix_in_place`."""
    return np.right_shift(mixed_hashes, _BUCKET_SHIFT, out=np.empty(mixed_hashes.shape, np.int16), casting="unsafe")


@lru_cache(maxsize=4)
def draw_bucket_counts(seed: int, resamples: int) -> Array:
    """Return how often each bootstrap resample draws each bucket, as a read-only (resamples + 1) × 1,024 matrix.

    A resample is 1,024 draws with replacement, from a SplitMix64 generator. Row 0 is no resample: it has each bucket
    once, and so stands for the data itself.
    """
    initial_state = mix_in_place(np.array([seed], np.uint64) + _GOLDEN_GAMMA)
    counts = np.ones((resamples + 1, BUCKET_COUNT), np.float32)
    for first in range(0, resamples, _RESAMPLES_PER_BLOCK):
        rows = min(_RESAMPLES_PER_BLOCK, resamples - first)
        random_bits = mix_in_place(hash_positions(first * BUCKET_COUNT, rows * BUCKET_COUNT) + initial_state)
        drawn_buckets = assign_buckets(random_bits).reshape(rows, BUCKET_COUNT)
        # Numbering the (resample, bucket) pairs lets one `bincount` count the whole block.
        pair_numbers = (drawn_buckets + np.arange(rows)[:, None] * BUCKET_COUNT).ravel()
        block_counts = np.bincount(pair_numbers, minlength=rows * BUCKET_COUNT)
        counts[first + 1 : first + 1 + rows] = block_counts.reshape(rows, BUCKET_COUNT)
    return as_read_only(counts)
