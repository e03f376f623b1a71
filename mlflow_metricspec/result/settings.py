"""What a result records of how it was made: its spec, and the settings that the evaluation really used."""

from functools import cached_property
from typing import Any, Literal, TypeVar

from pydantic import ValidationError

from ..core.errors import DataError
from ..core.rules import Gate, Slice, ThresholdRule
from ..core.spec_parts import SpecPart
from ..core.stored import Extended, Stored

NOT_KNOWN_HERE = "This release does not know that: upgrade mlflow-metricspec."

_Part = TypeVar("_Part", bound=SpecPart)


class SpecInfo(Stored):
    """A result's spec. Its properties read the keys of `definition`, without needing any plugin."""

    name: str
    fingerprint: str
    definition: dict[str, Any]
    """The whole merged spec as JSON data, which `load_spec` reads back."""

    @property
    def task(self) -> str:
        return str(self.definition["task"])

    @property
    def description(self) -> str | None:
        return self.definition.get("description")

    @property
    def columns(self) -> dict[str, Any]:
        """The column that the spec names for each role, such as `target`."""
        return dict(self.definition.get("columns", {}))

    @property
    def locked(self) -> tuple[str, ...]:
        return tuple(self.definition.get("locked", ()))

    @property
    def paired(self) -> bool:
        return bool(self.definition.get("paired", True))

    @property
    def searches_weak_slices(self) -> bool:
        """Whether the spec has the key `discover`."""
        return "discover" in self.definition

    @property
    def threshold(self) -> float | ThresholdRule | None:
        stated = self.definition.get("threshold")
        return self._parse(ThresholdRule, stated, "The threshold") if isinstance(stated, dict) else stated

    @cached_property
    def slices(self) -> dict[str, Slice]:
        return {name: self._parse(Slice, keys, "A slice") for name, keys in self.definition.get("slices", {}).items()}

    @property
    def gates(self) -> list[Gate]:
        return [self._parse(Gate, keys, "A gate") for keys in self.definition.get("gates") or ()]

    def metric_entry(self, key: str) -> dict[str, Any]:
        """Return `metric` and every parameter of one entry of `metrics`."""
        return dict(self.definition["metrics"][key])

    def chart_options(self, name: str) -> dict[str, Any]:
        """Return the options that the spec states for a chart, if any."""
        return (self.definition.get("artifacts") or {}).get(name) or {}

    def task_key(self, key: str) -> Any:
        """Return the value of a key that only some tasks have, such as `classes`; None if it is not stated."""
        return self.definition.get(key)

    def _parse(self, part: type[_Part], keys: dict[str, Any], subject: str) -> _Part:
        try:
            return part.model_validate(keys)
        except ValidationError as error:
            key = ".".join(map(str, error.errors()[0]["loc"][:1]))
            raise DataError(f"{subject} of the stored spec {self.name!r} has {key!r}. {NOT_KNOWN_HERE}") from error


class TuningRecord(Stored):
    """The table on which a rule picked the threshold."""

    rows: int
    fingerprint: str
    metrics: dict[str, float]
    """The rule's metrics on that table, at the threshold that it picked."""


class UsedSettings(Extended):
    """What an evaluation really used, where the data, the call or the model had a say beside the spec."""

    later = ("columns", "bins", "threshold", "tuning", "threshold_from", "inputs")

    columns: dict[str, str | list[str] | dict[str, str]] = {}
    """The columns that were read, by role. The outputs of a model that was run have none."""
    bins: dict[str, dict[str, list[float]]] = {}
    """The edges that stood for `bins: {quantiles: N}`, by slice and column."""
    threshold: float | None = None
    """The threshold that the call or the model's tag gave, or that the spec's rule picked."""
    tuning: TuningRecord | None = None
    threshold_from: Literal["call"] | None = None
    inputs: dict[str, str | None] | None = None
    """For a logged model, a digest of each input column. It shows a later call whether the inputs are the same."""
