"""The protocol between a statistic and the engine."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Protocol, Self

from .rows import Array, Floats, Reads, Rows


class Undefined(Exception):
    """A statistic has no value here. The message is the reason."""


@dataclass(frozen=True)
class ClassContrast:
    """Which classes a statistic sets against each other."""

    classes: int = 0
    positive: int | None = None
    """For a per-class statistic, None pools every class's one-against-the-rest problem."""
    negative: int | None = None
    """None for all the other classes."""
    _: KW_ONLY
    overlapping: bool = False
    """Whether a row may be in any number of the classes."""


BINARY = ClassContrast(2, positive=1)


class Summary(ABC):
    """The sums or values that are kept of some rows."""

    @abstractmethod
    def merge(self, other: Self) -> None:
        """Add the summary of other rows. `other` is not used afterwards."""

    def distributions(self) -> Iterator[Any]:
        """Each `Distribution` in it. They grow with the rows, and can be binned to save memory."""
        return iter(())


@dataclass
class Several(Summary):
    parts: list[Any]

    def merge(self, other: Self) -> None:
        for mine, theirs in zip(self.parts, other.parts, strict=True):
            mine.merge(theirs)

    def distributions(self) -> Iterator[Any]:
        for part in self.parts:
            yield from part.distributions()


class Tally(Protocol):
    """Turns rows into a summary. It is hashable, and statistics with equal tallies share one summary.

    One that can spare a second scan by a look at the first rows also has `laid_out_by(rows)`, which gives a tally.
    """

    def summarize(self, rows: Rows) -> Summary: ...


@dataclass(frozen=True)
class ScanResult:
    """What the scans found for one statistic, in one slice."""

    contrast: ClassContrast
    weight: float
    summary: Any
    follow_up: Any = None
    follow_up_summary: Any = None


class BucketTable(Protocol):
    """Sums, with one row for each bucket."""

    @property
    def cells(self) -> int: ...

    @property
    def whole(self) -> bool:
        """Whether they count rows."""

    def total(self) -> Floats: ...

    def parts(self, kind: Any, cells: Sequence[int] | None) -> Iterator[tuple[slice, Array]]:
        """Its columns, or only these, a few at a time."""


class Draws(Protocol):
    """The resamples of one slice. The first takes every bucket once."""

    @property
    def counts(self) -> Array:
        """How often each resample takes each bucket."""

    def total(self, sums: BucketTable, reuse: bool = True, cells: Sequence[int] | None = None) -> Floats:
        """Each resample's sums, or only those of these cells, rescaled to the slice's own weight."""

    def skew(self, by_bucket: Floats) -> float:
        """The skewness of a sum over resamples: near 0 when many buckets share it, and 1 when one decides it."""

    def studentized(self, by_bucket: Floats) -> Floats:
        """The two ends of the bootstrap-t interval of a sum."""


class Statistic(ABC):
    """Something that a metric or chart needs from the data. It is hashable. A formula receives its view."""

    per_class: ClassVar[bool] = False
    """Whether it sets one class against the rest, so that the engine averages over classes."""
    resampled: ClassVar[bool] = True
    in_memory_only: ClassVar[bool] = False
    """Whether it hands the rows themselves to a plain function, which runs neither on Spark nor on several threads."""
    always_needs_boundaries: ClassVar[bool] = False
    """Whether its interval holds its `boundary_views` also where the resamples do not pile up."""
    keyed: ClassVar[bool] = False
    """Whether it reads `Rows.keys`."""
    reads: tuple[Reads, ...] = ("prediction",)
    weighted: bool = True
    columns: tuple[str, ...] = ()
    """Numeric columns of the data for `Rows.amounts`. Two results are compared only if these are equal."""
    outputs: tuple[str, ...] = ()
    """The same for columns that the model gave, which may differ between the two."""
    allows_missing: bool = False
    """Whether it takes a missing value in those as NaN, where the row would be refused or dropped."""
    pairwise: bool = False
    """Whether a class meets each other class in turn, rather than all the rest."""

    def width(self, found: ScanResult) -> int:
        """How many numbers its view takes for each resample, if that grows with the classes."""
        return 1

    def tally(self, contrast: ClassContrast) -> Tally:
        """By default it is its own, and has a method `summarize`."""
        return self  # type: ignore[return-value]

    def follow_up(self, found: ScanResult, resampling: bool) -> Tally | None:
        """A tally for a second scan, when it can be laid out only after the first."""
        return None

    @abstractmethod
    def estimate(self, found: ScanResult) -> Any: ...

    def resample(self, found: ScanResult, draws: Draws) -> Any:
        """The view with a leading axis of resamples."""
        raise Undefined("resampling cannot measure its noise")

    def boundary_views(self, found: ScanResult, weight: float) -> Sequence[Any]:
        """The views that would result from adding rows of this weight to an outcome that is rare or absent.

        No resample of a model without mistakes holds a mistake, so these give its interval a width.
        Undefined means that there can be no interval.
        """
        return ()

    def skew(self, found: ScanResult, draws: Draws) -> float:
        """The skewness of its resamples, which is high when a few extreme rows decide it."""
        return 0.0

    def studentized_views(self, found: ScanResult, draws: Draws) -> Sequence[Any]:
        """The views at the ends of its bootstrap-t interval, which follows a long tail further than resamples do."""
        return ()

    def limits(self, found: ScanResult) -> Sequence[Any]:
        """The lowest and the highest view that the scale of the data allows, if the data shows a scale."""
        return ()

    def extremes(self, found: ScanResult) -> Sequence[Any]:
        """If the values were binned: the best and the worst view that the bins allow."""
        return ()


def merge_by_key(ours: dict[Any, Any], theirs: Mapping[Any, Summary]) -> None:
    for key, summary in theirs.items():
        if ours.setdefault(key, summary) is not summary:
            ours[key].merge(summary)
