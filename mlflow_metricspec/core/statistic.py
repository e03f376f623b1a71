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


class Aggregator(Protocol):
    """Turns rows into a summary. It is hashable, and statistics with equal aggregators share one summary.

    One that can spare a second scan by a look at the first rows also has `laid_out_by(rows)`, which gives an aggregator.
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
    bucket_weights: Any = None
    """The slice's weight in each bucket."""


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

    @property
    def level(self) -> float:
        """Of the intervals."""

    @property
    def units(self) -> int:
        """The slice's effective sample size, in rows or clusters."""

    @property
    def is_clustered(self) -> bool: ...

    @property
    def effective_rows(self) -> float:
        """Kish's effective number of its rows, if they were independent."""


class Statistic(ABC):
    """Something that a metric or chart needs from the data. It is hashable. A formula receives its view."""

    per_class: ClassVar[bool] = False
    """Whether it sets one class against the rest, so that the engine averages over classes."""
    resampled: ClassVar[bool] = True
    in_memory_only: ClassVar[bool] = False
    """Whether it hands the rows themselves to a plain function, which runs neither on Spark nor on several threads."""
    is_discrete: ClassVar[bool] = False
    """Whether it counts outcomes, such as right labels or ratings, on which two models often agree exactly."""
    is_quantile: ClassVar[bool] = False
    has_long_tails: ClassVar[bool] = True
    """If it has an `influence`: whether a row may lie so far beyond the others that no interval allows for it."""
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

    def aggregator(self, contrast: ClassContrast) -> Aggregator:
        """By default it is its own, and has a method `summarize`."""
        return self  # type: ignore[return-value]

    def follow_up(self, found: ScanResult, resampling: bool) -> Aggregator | None:
        """An aggregator for a second scan, when it can be laid out only after the first."""
        return None

    @abstractmethod
    def estimate(self, found: ScanResult) -> Any: ...

    def check(self, found: ScanResult) -> None:  # noqa: B027
        """Refuse what only all the rows together show to be misread. `found` is that of the whole table."""

    def resample(self, found: ScanResult, draws: Draws) -> Any:
        """The view with a leading axis of resamples."""
        raise Undefined("resampling cannot measure its noise")

    def pseudo_views(self, found: ScanResult, weight: float) -> Sequence[Any]:
        """Return the views that would result from adding rows of this weight, all with one extreme outcome.

        No resample of a model without mistakes holds a mistake, so these give its interval a width.
        Empty if nothing bounds a row's outcome. Undefined means that there can be no interval.
        """
        return ()

    def influence(self, found: ScanResult) -> Floats | None:
        """Return each bucket's part of the view's sampling error, if the view is a mean without bounds."""
        return None

    def interval_views(self, found: ScanResult, draws: Draws) -> Sequence[Any]:
        """Return the views at the two ends of its interval, if it has a better method than its resamples give."""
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
