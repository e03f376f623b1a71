"""What the first scan learns of the table as a whole."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Self

import numpy as np

from ..core import limits
from ..core.statistic import Summary, merge_summaries_by_key
from ..table.hashing import DIGEST_MODULUS, Hashes
from ..tasks.decoder import CountedCases, CountedNotice

FOLD_BITS = np.uint64(12)


@dataclass
class IdSample(Summary):
    """The hashes of all ids or, past a limit, of a random share of them. Equal ids stay or go together."""

    pieces: list[Hashes] = field(default_factory=list)
    halvings: int = 0

    def merge(self, other: Self) -> None:
        halvings = max(self.halvings, other.halvings)
        self.pieces = self._below(halvings) + other._below(halvings)
        self.halvings = halvings
        self.shrink(limits.CHECKED_IDS)

    def shrink(self, most: int) -> None:
        while sum(map(len, self.pieces)) > most and self.halvings < 32:
            self.pieces, self.halvings = self._below(self.halvings + 1), self.halvings + 1

    @property
    def keys(self) -> Hashes:
        """Sorted."""
        return np.sort(np.concatenate([np.zeros(0, np.uint64), *self.pieces]))

    def repeated(self) -> Hashes:
        """Each key once for every further row that has it."""
        keys = self.keys
        return keys[1:].compress(keys[1:] == keys[:-1])

    def _below(self, halvings: int) -> list[Hashes]:
        if halvings == self.halvings:
            return self.pieces
        return [keys.take(np.flatnonzero(keys < np.uint64(DIGEST_MODULUS >> halvings))) for keys in self.pieces]


@dataclass
class Profile:
    rows: int = 0
    dropped: int = 0
    without_output: int = 0
    """Those of the dropped rows in which only a model's output is missing."""
    weightless: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    """Dropped rows by column."""
    digests: Counter[str] = field(default_factory=Counter)
    outputs: int = 0
    """With intervals: that of `digest_outputs`."""
    ids: IdSample = field(default_factory=IdSample)
    """Within their repeat, in a cross-validation."""
    clusters: IdSample = field(default_factory=IdSample)
    """In a cross-validation: each cluster within its repeat, with its fold in the lowest `FOLD_BITS`."""
    of_task: Summary | None = None
    """What the task's decoder has recorded."""
    notes: dict[CountedNotice, CountedCases] = field(default_factory=dict)
    """As in `Gathered`."""
    varying: set[str] = field(default_factory=set)
    """The columns that were only looked at, and have several values in a row group that became one row."""

    def merge(self, other: Profile) -> None:
        self.rows += other.rows
        self.dropped += other.dropped
        self.without_output += other.without_output
        self.weightless += other.weightless
        self.outputs += other.outputs
        self.ids.merge(other.ids)
        self.clusters.merge(other.clusters)
        self.missing.update(other.missing)
        self.digests.update(other.digests)
        merge_summaries_by_key(self.notes, other.notes)
        self.varying |= other.varying
        if self.of_task is None:
            self.of_task = other.of_task
        elif other.of_task is not None:
            self.of_task.merge(other.of_task)

    def stored_digests(self) -> dict[str, str]:
        return {part: stored(total) for part, total in sorted(self.digests.items()) if total % DIGEST_MODULUS}

    def fingerprint(self) -> str:
        parts = [stored(self.digests[part]) for part in ("id", "target", "weight", "cluster")]
        parts += [stored(self.digests["fold"])] if "fold" in self.digests else []
        return sha256(" ".join([str(self.rows), *parts]).encode()).hexdigest()[:16]


def stored(digest: int) -> str:
    return f"{digest % DIGEST_MODULUS:016x}"
