"""The protocol between a statistic and the engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

from ..rows import Array, Floats, Reads, Rows, Task

if TYPE_CHECKING:
    from .distribution import Distribution
    from .sums import Sums


class Undefined(Exception):
    """A statistic has no value here. The message is the reason."""


@dataclass(frozen=True)
class Focus:
    """Which classes a statistic sets against each other."""

    task: Task
    classes: int = 0
    positive: int | None = None
    """For a per-class statistic, None pools every class's one-against-the-rest problem."""
    negative: int | None = None
    """None for all the other classes."""


BINARY = Focus("binary", 2, positive=1)


class Summary(ABC):
    """What is remembered of some rows."""

    @abstractmethod
    def merge(self, other: Self) -> None:
        """Take in the summary of other rows, which is not used again."""

    def distributions(self) -> Iterator[Distribution]:
        """The parts that grow with the rows, and that can be binned to save memory."""
        return iter(())


@dataclass
class Several(Summary):
    parts: list[Any]

    def merge(self, other: Self) -> None:
        for mine, theirs in zip(self.parts, other.parts, strict=True):
            mine.merge(theirs)

    def distributions(self) -> Iterator[Distribution]:
        for part in self.parts:
            yield from part.distributions()


class Tally(Protocol):
    """A hashable recipe for a summary. Statistics with equal tallies share one."""

    def summarize(self, rows: Rows) -> Summary: ...


@dataclass(frozen=True)
class Found:
    """What the scans found for one statistic, in one slice."""

    focus: Focus
    weight: float
    summary: Any
    follow_up: Any = None
    follow_up_summary: Any = None


class Draws(Protocol):
    """The resamples of one slice. The first takes every bucket once."""

    @property
    def counts(self) -> Array:
        """How often each resample takes each bucket."""

    def total(self, sums: Sums, reuse: bool = True) -> Floats:
        """Each resample's sums, rescaled to the slice's own weight."""

    def skew(self, by_bucket: Floats) -> float:
        """The skewness of a sum over resamples: near 0 when many buckets share it, and 1 when one decides it."""


class Statistic(ABC):
    """A hashable request for something of the data. What a formula receives for it is its view."""

    per_class: ClassVar[bool] = False
    """Whether it sets one class against the rest, so that the engine averages over classes."""
    resampled: ClassVar[bool] = True
    in_memory_only: ClassVar[bool] = False
    """Whether its summary is the rows themselves, which must not be pulled out of a cluster."""
    reads: tuple[Reads, ...] = ("prediction",)
    weighted: bool = True
    columns: tuple[str, ...] = ()
    """Numeric columns to be put in `Rows.amounts`."""
    pairwise: bool = False
    """Whether a class meets each other class in turn, rather than all the rest."""

    @abstractmethod
    def tally(self, focus: Focus) -> Tally: ...

    def follow_up(self, found: Found, resampling: bool) -> Tally | None:
        """A tally for a second scan, when it can be laid out only after the first."""
        return None

    @abstractmethod
    def estimate(self, found: Found) -> Any: ...

    def resample(self, found: Found, draws: Draws) -> Any:
        """The view with a leading axis of resamples."""
        raise Undefined("resampling cannot measure its noise")

    def doubts(self, found: Found, weight: float) -> Sequence[Any]:
        """Views with `weight` more of a kind of row that resampling cannot invent, such as a first mistake."""
        return ()

    def skew(self, found: Found, draws: Draws) -> float:
        """How far a few extreme rows decide it; see `Draws.skew`."""
        return 0.0

    def extremes(self, found: Found) -> Sequence[Any]:
        """When the estimate is not exact: views between which the exact one lies."""
        return ()


class Additive(Statistic):
    """A statistic whose summary is `Sums`, so that one function gives the estimate and every resample."""

    @abstractmethod
    def view(self, totals: Floats, found: Found) -> Any: ...

    def estimate(self, found: Found) -> Any:
        return self.view(found.summary.total(), found)

    def resample(self, found: Found, draws: Draws) -> Any:
        return self.view(draws.total(found.summary), found)
