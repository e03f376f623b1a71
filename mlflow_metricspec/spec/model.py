"""A spec after merging and checking: what the engine reads."""

import math
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Union

from pydantic import ConfigDict, Field, create_model
from pydantic.fields import FieldInfo

from ..charts.artifact import Artifact
from ..core import limits
from ..core.errors import SpecError, listing, quoted, suggestion
from ..core.metric import Metric, MetricEntry, first_directed
from ..core.rules import Gate, Slice, ThresholdRule
from ..core.spec_parts import SpecPart, Text
from ..plugins import registry
from ..table.roles import Columns
from ..tasks.base import Task
from .fingerprint import fingerprint, meaning_of_key, plain, task_from

VERSION = 1
NOT_INHERITED = ("version", "name", "description", "extends")
NOT_FINGERPRINTED = (*NOT_INHERITED, "baseline")
"""The keys that do not change what a spec measures or demands. Every other key enters its fingerprint."""
NAMED = ("metrics", "slices", "artifacts")
"""Mappings that may also be written as lists."""


class Discover(SpecPart):
    metric: str | None = None
    columns: tuple[Text, ...] | None = Field(default=None, min_length=1, max_length=limits.SEARCHED_COLUMNS)
    top: int = Field(default=5, ge=1, le=20)


class Intervals(SpecPart):
    level: float = Field(default=0.95, ge=0.5, lt=1)
    resamples: int = Field(default=1000, ge=100, le=limits.RESAMPLES)
    seed: int = Field(default=0, ge=0, lt=2**63)
    cluster: Text | None = None

    is_stated: ClassVar[bool] = True


class ImpliedIntervals(Intervals):
    """The defaults, which a spec gets for its gates. They are no part of its definition or its fingerprint."""

    is_stated = False


def _key(default: Any, description: str, **options: Any) -> Any:
    return Field(default, description=description, **options)


class Spec(SpecPart):
    """Each field is a key of every spec, described as editors show it. The task's own keys are attributes too."""

    model_config = ConfigDict(extra="allow")

    version: int = _key(VERSION, "The version of the spec format.")
    name: Text = _key("spec", "The standard's name. Default: the file's stem.")
    description: str | None = _key(None, "What the standard is for.")
    extends: None = _key(
        None, "A spec to build on: a file relative to this one, builtin:NAME, or one that a plugin ships."
    )
    locked: tuple[str, ...] = _key((), "Keys that a spec extending this one may add to, but never change.")
    task: str = _key(..., "The kind of prediction.")
    columns: Columns = _key(Columns(), "Which column of the data plays which part.")
    missing: Literal["error", "drop"] = _key(
        "error", "Whether a row with a missing value is an error, or is left out and counted."
    )
    metrics: dict[str, MetricEntry] = _key(
        {}, "What to measure. The key names the result, and the metric unless `metric` does."
    )
    slices: dict[str, Slice] = _key(
        {}, "Groups of rows to measure. The key names the slice, and the column unless `columns` does."
    )
    intervals: Intervals | None = _key(
        None, "Bootstrap intervals; {} takes the defaults. Without the key, they are on only if a gate needs them."
    )
    baseline: Text | None = _key(
        None, "What to compare with: models:/name@alias, a run id, a saved result, column:NAME, `constant` or `naive`."
    )
    paired: bool = _key(True, "Whether the baseline must be on the same rows. If not, it may be last month's run.")
    gates: tuple[Gate, ...] = _key((), "What a model must meet to pass.")
    discover: Discover | None = _key(None, "Searches for weak slices. Off when absent or null; {} takes the defaults.")
    artifacts: dict[str, Artifact] | None = _key(
        None, "The charts to draw. Default: every chart that the task and columns allow."
    )

    if TYPE_CHECKING:
        threshold: float | ThresholdRule | None = None
        """A task's key, declared here since code outside the tasks reads it."""
    else:

        def __getattr__(self, name: str) -> Any:
            """A task's key that the spec does not state has its default."""
            if name.startswith("_") or name in self.model_extra or name not in (keys := spec_keys(self.task)):
                return super().__getattr__(name)
            return keys[name].default

    @property
    def definition(self) -> dict[str, Any]:
        """The whole merged spec as JSON data, which `load_spec` reads back to the same fingerprint."""
        whole = self.model_dump(
            exclude={"metrics", "artifacts", "columns", *(self.model_extra or ())}, exclude_none=True
        )
        whole |= task_in(self).model_dump(exclude_none=True)
        whole["columns"] |= dict.fromkeys(self.columns.declined())
        if self.intervals and not self.intervals.is_stated:
            del whole["intervals"]
        whole["metrics"] = {key: definition_of(entry) | _class_as_typed(entry) for key, entry in self.metrics.items()}
        whole["paired"] = None if self.paired else False  # a gate would lock the key once it is stated
        whole = {key: whole[key] for key in spec_keys() if whole.get(key) not in (None, (), {})}
        if self.artifacts is not None:
            whole["artifacts"] = {name: _written(options) for name, options in self.artifacts.items()}
        return dict(plain(whole))

    @property
    def fingerprint(self) -> str:
        """Equal for specs that mean the same, whatever their name, description and baseline."""
        return fingerprint(meaning(dict(self)))

    def column_names(self, sliced: bool = True) -> list[str]:
        """Every column that the spec gives a role or, if `sliced`, slices by. None is a model's feature by default."""
        names = [
            *task_in(self).output_columns().names(),
            self.intervals.cluster if self.intervals else None,
            *(name for one in self.slices.values() for name in one.columns if sliced),
        ]
        for entry in self.metrics.values():
            names += (name for one in entry.metric.statistics() for name in (*one.columns, *one.outputs))
        return list(dict.fromkeys(filter(None, names)))

    def expected_columns(self) -> list[str]:
        """Those, and any that `discover` names."""
        return [*self.column_names(), *((self.discover and self.discover.columns) or ())]


def meaning(parts: Mapping[str, Any]) -> dict[str, Any]:
    """Return what a spec means, as JSON data: each key that differs from its default, in one spelling.

    `parts` holds the fields of a `Spec`, any of which may be absent.
    """
    meanings = {
        key: meaning_of_key(key, parts[key])
        for key, field in Spec.model_fields.items()
        if key in parts and key not in (*NOT_FINGERPRINTED, "columns") and parts[key] != field.default
    }
    if "task" in parts:  # the task knows its own keys, and which columns are its defaults
        meanings |= {key: value for key, value in task_from(parts).meaning().items() if value or value == 0}
    return dict(plain({key: value for key, value in meanings.items() if value is not None}))


def metric_key(spec: Spec, key: str | None, purpose: str) -> str:
    """`key`, or by default the spec's first metric that has a better direction."""
    if key is not None and key not in spec.metrics:
        hint = suggestion(key, spec.metrics, "metric")
        raise SpecError(f"The spec has no metric {quoted(key)} to {purpose}.{hint} It has {listing(spec.metrics)}.")
    key = key or first_directed({name: entry.metric.better for name, entry in spec.metrics.items()})
    if spec.metrics[key].metric.better == "neither":
        raise SpecError(f"{key} has no better direction, so it is nothing to {purpose}.")
    return key


def over_all_rows(spec: Spec, keys: Iterable[str]) -> Spec:
    """For these metrics' bare values: with no slices, intervals, charts or gates."""
    metrics = {key: spec.metrics[key] for key in keys}
    bare: dict[str, Any] = {"slices": {}, "intervals": None, "artifacts": {}, "gates": (), "discover": None}
    return spec.model_copy(update={"metrics": metrics, **bare})


def spec_keys(task: str | None = None) -> dict[str, FieldInfo]:
    """The keys of every task's specs, in the order in which they are written. Of two alike, `task` gives its own."""
    return _keys_of(tuple(registry.tasks().values()), task)


@cache
def _keys_of(tasks: tuple[type[Task], ...], task: str | None) -> dict[str, FieldInfo]:
    own: dict[str, FieldInfo] = {}
    for kind in tasks:
        keys = {key: field for key, field in kind.model_fields.items() if field.description}
        own = own | keys if kind.name == task else keys | own
    shared = list(Spec.model_fields.items())
    after_task = list(Spec.model_fields).index("task") + 1
    return dict(shared[:after_task]) | own | dict(shared[after_task:]) | own


def lockable_keys() -> list[str]:
    return [key for key in spec_keys() if key not in (*NOT_INHERITED, "locked")]


def key_types(task: str | None = None) -> dict[str, Any]:
    """The type of each key that a type alone can check."""
    return _types_of(tuple(registry.tasks().values()), task)


@cache
def _types_of(tasks: tuple[type[Task], ...], task: str | None) -> dict[str, Any]:
    types = {key: field.rebuild_annotation() for key, field in _keys_of(tasks, task).items()}
    types["task"] = Literal[tuple(kind.name for kind in tasks)]
    types["columns"] = next((type(kind().columns) for kind in tasks if kind.name == task), None) or _any_columns(tasks)
    types["locked"] = tuple[Literal[tuple(lockable_keys())], ...]  # type: ignore[misc]
    return {key: kind for key, kind in types.items() if key not in ("version", "extends", "gates", *NAMED)}


@cache
def _any_columns(tasks: tuple[type[Task], ...]) -> type[Columns]:
    """With the roles of every task."""
    roles: dict[str, Any] = {}
    for kind in tasks:
        for role, one in type(kind().columns).model_fields.items():
            known, default = roles.get(role, (one.rebuild_annotation(), one.default))
            roles[role] = Union[known, one.rebuild_annotation()], default  # noqa: UP007
    return create_model(Columns.__name__, __base__=Columns, **roles)


def cluster_in(spec: Spec) -> str | None:
    """The column whose rows are resampled together."""
    return (spec.intervals and spec.intervals.cluster) or task_in(spec).cluster


def task_in(spec: Spec) -> Task:
    task = task_from(dict(spec))
    if spec.intervals and spec.intervals.cluster:
        return task.model_copy(update={"stated_cluster": spec.intervals.cluster})
    return task


def definition_of(entry: MetricEntry) -> dict[str, Any]:
    """`metric` and every parameter, defaults included. Equal definitions measure the same thing."""
    return {"metric": entry.metric.name, **_written(entry.metric), **plain(entry.reserved())}


def _written(settings: Metric | Artifact) -> dict[str, Any]:
    """Every parameter, but for an infinite default, which JSON cannot hold."""
    values = plain(settings.model_dump(by_alias=True, warnings=False))
    return {name: value for name, value in values.items() if not isinstance(value, float) or math.isfinite(value)}


def _class_as_typed(entry: MetricEntry) -> dict[str, str]:
    """The data may show that `1.10` is another class than `1.1`."""
    return {"class": entry.class_} if isinstance(entry.class_, str) and "." in entry.class_ else {}
