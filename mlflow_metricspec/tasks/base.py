"""What a task provides to the rest of the package. No code outside `tasks/` knows one task from another."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from ..charts.artifact import EVERY_TASK, Artifact
from ..core.metric import Entries, Metric, MetricEntry
from ..core.notices import Notice
from ..core.rows import Array
from ..core.rules import ThresholdRule
from ..core.spec_nodes import Node, Problems
from ..core.spec_parts import SpecPart
from ..result.model import Result
from ..table.batch import Usage, require_column
from ..table.roles import Columns
from .decoder import Decoder
from .model_output import OutputReader
from .sample import SampleColumn
from .starter import StarterSpec


class Task(SpecPart):
    """A kind of prediction problem, with a spec's settings for it. A field with a description is a spec key."""

    name: ClassVar[str]
    metrics: ClassVar[Sequence[type[Metric]]]
    charts: ClassVar[Sequence[type[Artifact]]]
    starter: ClassVar[type[StarterSpec]]
    model_type: ClassVar[str]
    """What `mlflow.models.evaluate` calls it."""
    default_outputs: ClassVar[Mapping[str, str]] = {"prediction": "prediction"}
    """The columns that are looked for when the spec names no output of the model."""
    row_nouns: ClassVar[tuple[str, str]] = ("row", "rows")
    """What a result's `rows` count: one, and several."""
    entry_keys: ClassVar[Collection[str]] = ()
    """Which of the reserved parameters an entry of `metrics` may state, beside `metric`."""
    idle_parameters: ClassVar[Collection[str]] = ()
    """Those in its metrics' definitions that no user of this task can choose, and that a run does not log."""
    gate_locks: ClassVar[Collection[str]] = ()
    """The keys on which a gate's meaning rests, so that a spec which inherits the gate cannot change them."""
    output_keys: ClassVar[Collection[str]] = ()
    """The keys that change how a model's outputs are read."""
    builds_on: ClassVar[str | None] = None
    """The task whose metrics and charts it takes too."""
    auxiliary_argument: ClassVar[str | None] = None
    """The call's argument that gives the `auxiliary`. For any other task, `labels` are joined row by row."""
    own_baselines: ClassVar[Collection[str]] = ()
    """The names that `as_baseline` takes."""

    columns: Columns = Columns()
    auxiliary: Any = Field(default=None, exclude=True)
    """A second table, which is read row group by row group beside the data."""
    stated_cluster: str | None = Field(default=None, exclude=True)
    """The spec's `intervals.cluster`. If it names the id, ids may repeat, also in a scan without intervals."""
    peer_outputs: Mapping[str, Usage] = Field(default={}, exclude=True)
    """The columns of the model that this one is compared with. `missing: drop` leaves out their gaps too."""

    @classmethod
    def accepts(cls, item: type[Metric] | type[Artifact]) -> bool:
        return cls.is_named_by(item) or cls.builds_on in item.tasks

    @classmethod
    def is_named_by(cls, item: type[Metric] | type[Artifact]) -> bool:
        return item.tasks is EVERY_TASK or cls.name in item.tasks

    @classmethod
    def entry(cls, metric: Metric, stated: Mapping[str, Node], problems: Problems) -> MetricEntry:
        """The metric with its reserved parameters, whose types are already checked."""
        return MetricEntry(metric)

    def check(self, root: Node, entries: Entries, problems: Problems) -> dict[str, Any]:
        """Check the keys against each other. Returns values for the fields that are not keys."""
        return {}

    def meaning(self) -> dict[str, Any]:
        """The keys and columns that differ from their defaults, each in one spelling, for the fingerprint."""
        return {"columns": {}, **self.model_dump(exclude_defaults=True, warnings=False)}

    def output_columns(self) -> Columns:
        """The columns, with the default outputs if none is named."""
        named = self.columns.prediction or self.columns.score
        return self.columns if named else self.columns.model_copy(update=self.default_outputs)

    def with_columns(self, **roles: Any) -> Self:
        return self.model_copy(update={"columns": self.columns.model_copy(update=roles)})

    def key_columns(self) -> list[str]:
        """Those that say what a row is about. The first holds the row groups together, if the task has any."""
        return []

    @property
    def cluster(self) -> str | None:
        """The column whose rows are resampled together, unless `intervals.cluster` names another."""
        return None

    def stand_in(self, entries: Entries) -> str | None:
        """The column that is read in place of the further output which the metrics name, if any is."""
        return None

    def needs_auxiliary(self, metric: Metric) -> bool:
        return False

    def as_baseline(self, name: str) -> Self:
        """With the outputs of one of `own_baselines` in place of the model's."""
        raise NotImplementedError

    def with_target_from(self, column: str, parts: Sequence[str]) -> Self:
        """For scikit-learn's `y`, as this one column. `parts` are the names of its own columns, if it has any."""
        return self.with_columns(target=column)

    @classmethod
    def has_threshold(cls) -> bool:
        return "threshold" in cls.model_fields

    @property
    def threshold_rule(self) -> ThresholdRule | None:
        """It must give way to a number, by `at_threshold`, before any row is decoded."""
        return None

    def at_threshold(self, threshold: float | None) -> Self:
        return self.model_copy(update={"threshold": threshold})

    def role_of(self, column: SampleColumn, target: SampleColumn | None, entries: Entries) -> str:
        """Which of a model's outputs a column is, when it is the only one."""
        return "prediction"

    def target_in(self, names: Sequence[str]) -> str:
        """As `Decoder.target`."""
        return require_column(self.columns.target, names, "the target (`columns.target`)")

    @abstractmethod
    def target_decoder(self, target: str, names: Sequence[str]) -> Decoder:
        """Reads the targets alone."""

    @abstractmethod
    def decoder(self, target: str, names: Sequence[str], entries: Entries) -> Decoder:
        """Reads the targets, and the model's outputs among the table's column `names`."""

    @abstractmethod
    def output_reader(self, entries: Entries, chosen: str | None, targets: Callable[[], Any]) -> OutputReader:
        """Reads what a model returns. `chosen` is the output that the caller named, and `targets` scans the
        targets for the profile that `target_decoder` makes of them."""

    def with_predictions(
        self, name: str, table: Any, entries: Entries, targets: Callable[[], Any]
    ) -> tuple[Self, list[Notice]]:
        """For `mlflow.models.evaluate(predictions=name)` on a pandas table. Also returns notices on that."""
        return self.with_columns(prediction=name), []

    @classmethod
    def doubts_in(cls, result: Result) -> Iterator[Notice]:
        """Yield the doubts that a result's values show by themselves, without its data."""
        return iter(())

    @classmethod
    def curves(cls, result: Result) -> Iterator[tuple[str, str | None, list[float]]]:
        """The curves that MLflow overlays: a name, a class or None, and the heights at 0 to 100% of the x axis."""
        return iter(())

    @classmethod
    @abstractmethod
    def example(cls, random: np.random.Generator, rows: int) -> tuple[Self, dict[str, Array]]:
        """Ordinary data with ties, on which every metric is defined, and the settings that read it.

        It has `rows` rows, or as many row groups whose keys count from 0. Any auxiliary table is a mapping of columns too.
        """


def refuse_functions(root: Node, entries: Entries, problems: Problems, instead: str) -> None:
    """For a task whose rows have no target and prediction to hand to one."""
    for key, entry in entries.items():
        if any(statistic.in_memory_only for statistic in entry.metric.statistics()):
            message = f"from_function passes a target and a prediction, which this task lacks. Write {instead}."
            problems.add(root.value["metrics"].value[key], message)


def metrics_in(*modules: object) -> list[type[Metric]]:
    """Every named metric class of these modules."""
    members = (member for module in modules for member in vars(module).values())
    return [one for one in members if isinstance(one, type) and issubclass(one, Metric) and "name" in vars(one)]
