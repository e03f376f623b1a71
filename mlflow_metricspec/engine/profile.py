"""What the first scan learns of the table as a whole."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha256

from ..core.hashing import MODULUS
from ..core.statistic import Summary


@dataclass
class Profile:
    rows: int = 0
    dropped: int = 0
    weightless: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    """Dropped rows by column."""
    digests: Counter[str] = field(default_factory=Counter)
    of_task: Summary | None = None
    """What the task's decoder has recorded."""

    def merge(self, other: Profile) -> None:
        self.rows += other.rows
        self.dropped += other.dropped
        self.weightless += other.weightless
        self.missing.update(other.missing)
        self.digests.update(other.digests)
        if self.of_task is None:
            self.of_task = other.of_task
        elif other.of_task is not None:
            self.of_task.merge(other.of_task)

    def stored_digests(self) -> dict[str, str]:
        return {part: stored(total) for part, total in sorted(self.digests.items()) if total % MODULUS}

    def fingerprint(self) -> str:
        parts = [stored(self.digests[part]) for part in ("id", "target", "weight", "cluster")]
        return sha256(" ".join([str(self.rows), *parts]).encode()).hexdigest()[:16]


def stored(digest: int) -> str:
    return f"{digest % MODULUS:016x}"
