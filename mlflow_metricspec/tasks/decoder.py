"""How a task turns cells into checked rows, and what it learns of the table on the way."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from ..core.errors import DataError
from ..core.metric import Entries, Metric, MetricEntry, outputs_read_by
from ..core.notices import Notice
from ..core.rows import Array, Floats, Rows
from ..core.statistic import ClassContrast, Statistic, Summary
from ..table.batch import Batch, Usage
from ..table.cells import BatchCells
from ..table.hashing import Words
from ..table.roles import names_in
from .cases import Cases, CountedNotice
from .expansion import Expansion


class Decoded(NamedTuple):
    rows: Rows
    """The targets and the model's outputs. The engine adds weights, amounts and buckets."""
    target_words: Callable[[], Words | Floats] | None
    """A word or a number for each target, for the data's fingerprint."""
    profile: Summary | None = None
    auxiliary_words: Mapping[str, Callable[[], Words]] = {}
    """The same for what each row takes from the auxiliary table, by that table's name."""


@dataclass(frozen=True)
class RowGrouping:
    """Rows that share a key reach the decoder in one batch, with the rows that the task's auxiliary table has for it."""

    key: str
    noun: str
    """What a row group is called."""
    one_row: bool = False
    """Whether a row group becomes one row. A weight or a slice then has one value in it, and may be the auxiliary table's."""
    auxiliary_name: str = ""
    auxiliary_key: str | None = None
    auxiliary_columns: Mapping[str, Usage] = field(default_factory=dict)


class Gathered(NamedTuple):
    batch: Batch
    notes: Mapping[CountedNotice, Cases] = {}
    row_groups: Array | None = None
    """With `RowGrouping.one_row`: the row group that each row stands for."""


class Prescan(Protocol):
    def __call__(self, decoder: Decoder, *statistics: Statistic) -> tuple[Any, list[Any]]:
        """Scan all the rows ahead of the main scan. Returns the decoder's profile and each statistic's view."""


@dataclass(frozen=True)
class Conclusion:
    """What is known once every row is read. The first two are as in `Setting`."""

    classes: Sequence[str] = ()
    class_order: Sequence[int] = ()
    positive_label: str | None = None
    has_probabilities: bool = False
    notices: Sequence[Notice] = ()
    expected_classes: Sequence[int] = ()
    """Indexes of the classes that the spec counts on. If one has no row, no pass can be given."""
    has_labels: bool = True
    """False where no threshold fits the scores, so that the predicted labels mean nothing."""


@dataclass(frozen=True, kw_only=True)
class Decoder(ABC):
    """A task bound to one table's columns. It holds plain data only, since it travels to Spark's executors."""

    target: str
    """Empty unless the target is one column of the table."""
    prediction: str | None = None
    threshold: float | None = None
    """Turns scores into predicted labels."""
    constant: Floats | None = None
    """The constant baseline's output, which stands in for the model's."""
    id: str | None = None
    """Stands in for `columns.id`."""
    row_grouping: RowGrouping | None = None
    derived: Collection[str] = ()
    """The columns that `gather` adds."""

    score_sign: int = 1
    """-1 if a lower score is the better or the positive one. Its `Rows` then hold the scores negated."""

    score_syntax: ClassVar[str] = "COLUMN"
    ids_may_repeat: ClassVar[bool] = False

    @abstractmethod
    def required(self) -> list[tuple[str | None, Usage]]:
        """The columns that it reads. No value in them may be missing."""

    def optional(self) -> list[tuple[str | None, Usage]]:
        """The columns that it only looks at."""
        return []

    def gather(self, batch: Batch) -> Gathered:
        """The batch that `decode` sees, with whatever must be worked out before any row is left out."""
        return Gathered(batch)

    @abstractmethod
    def decode(self, part: BatchCells, profiling: bool) -> Decoded:
        """Raises MissingCell for an empty cell. Only the main scan is `profiling`."""

    @abstractmethod
    def as_constant(self, prescan: Prescan) -> Self:
        """The decoder of the baseline `constant`."""

    def constant_decisions(self) -> dict[str, Self]:
        """Where `constant` makes one decision of a few: a decoder for each of them, by its name in a sentence."""
        return {}

    def outputs(self) -> dict[str, Any]:
        """The model's columns that it evaluates, by role."""
        return {"prediction": self.prediction}

    def output_usages(self) -> dict[str, Usage]:
        """Return those of the `required` columns that are the model's."""
        named = {
            name for role in self.outputs().values() for name in (role if isinstance(role, list) else names_in(role))
        }
        return {name: usage for name, usage in self.required() if name and name in named}

    def real_outputs(self) -> dict[str, Usage]:
        """Return the columns of scores or real-valued predictions that it evaluates."""
        usages = self.output_usages().items() if self.constant is None else ()
        return {name: usage for name, usage in usages if usage in ("number", "score")}

    def prepared(self, prescan: Prescan) -> Self:
        """With whatever must be known of the table before the main scan."""
        return self

    @property
    def sliceable(self) -> Sequence[str]:
        """Those of the `derived` columns that a user can slice by. They hold integers."""
        return ()

    @property
    def has_batch_cost(self) -> bool:
        """Whether each batch may take much work, however few its rows."""
        return False

    @property
    def has_predictions(self) -> bool:
        return True

    @property
    def scored(self) -> bool:
        return False

    @property
    def contrast(self) -> ClassContrast:
        """What a statistic of all classes at once is given."""
        return ClassContrast()

    def each_class(self) -> list[ClassContrast]:
        """What a chart's per-class statistic is given, in turn."""
        return [self.contrast]

    def lacks(self, metric: Metric) -> str | None:
        """Why these outputs give the metric no value, whatever the rows."""
        if self.constant is not None and (outputs := outputs_read_by(metric)):
            return f"the constant model has no output {outputs[0]!r}"
        return None

    def measured_as(self, entry: MetricEntry) -> Metric:
        """The metric whose statistics and formula give the entry's value."""
        return entry.metric

    def expand(self, key: str, entry: MetricEntry) -> Expansion:
        return Expansion([self.contrast])

    def implied_parameters(self, entry: MetricEntry) -> dict[str, Any]:
        """The part of the metric's definition that the data decides."""
        return {}

    def check_so_far(self, profile: Any) -> None:  # noqa: B027
        """Refuse what no further rows can mend."""

    def conclude(self, profile: Any, entries: Entries) -> Conclusion:
        return Conclusion()

    def no_scores(self, needed_by: str) -> DataError:
        return DataError(
            f"Scores are needed for {needed_by}, but there are only predicted labels. Name the scores in the spec "
            f"with `columns: {{score: {self.score_syntax}}}`, or use a model that gives them."
        )
