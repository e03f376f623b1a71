"""What the first scan learns of the table as a whole."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha256

from .classes import Sighting
from .hashing import MODULUS


@dataclass
class Survey:
    rows: int = 0
    dropped: int = 0
    weightless: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    """Dropped rows by column."""
    labels: dict[str, Sighting] = field(default_factory=dict)
    digests: Counter[str] = field(default_factory=Counter)
    lowest_score: float = math.inf
    highest_score: float = -math.inf
    unnormalized: int = 0
    """Rows whose class probabilities do not sum to 1."""

    def merge(self, other: Survey) -> None:
        self.rows += other.rows
        self.dropped += other.dropped
        self.weightless += other.weightless
        self.unnormalized += other.unnormalized
        self.missing.update(other.missing)
        self.digests.update(other.digests)
        self.lowest_score = min(self.lowest_score, other.lowest_score)
        self.highest_score = max(self.highest_score, other.highest_score)
        for label, sighting in other.labels.items():
            self.sight(label, sighting)

    def sight(self, label: str, sighting: Sighting) -> None:
        if label not in self.labels or sighting.order < self.labels[label].order:
            self.labels[label] = sighting

    @property
    def has_probabilities(self) -> bool:
        return 0 <= self.lowest_score <= self.highest_score <= 1

    def stored_digests(self) -> dict[str, str]:
        return {part: stored(total) for part, total in sorted(self.digests.items()) if total % MODULUS}

    def fingerprint(self) -> str:
        parts = [stored(self.digests[part]) for part in ("id", "target", "weight", "cluster")]
        return sha256(" ".join([str(self.rows), *parts]).encode()).hexdigest()[:16]


def stored(digest: int) -> str:
    return f"{digest % MODULUS:016x}"
