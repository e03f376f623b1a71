"""The outcome of an evaluation, and the format in which it is stored."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field, field_serializer, model_validator

from ..core.errors import DataError
from ..core.labels import slice_key
from ..core.notices import EARLIER_WARNING, Notice
from ..core.periods import Period
from ..core.rows import Floats
from ..core.rules import Rule, ThresholdRule
from ..core.stored import Extended, Stored
from .disk import write_together
from .findings import Finding, SearchRecord
from .packing import abridged, unpack
from .settings import SpecInfo, UsedSettings

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FORMAT = 2
"""The format of every result that this release makes. It reads all earlier ones too."""
HOLDS_ROWS = "metricspec.holds_rows"
"""Among a chart's details, if its table holds rows of the data."""
RESULT_FILE = "metricspec.json"
BUILT_IN_PLUGIN = "mlflow-metricspec"
"""The plugin's name that a result gives for a built-in metric."""
IS_BUILT_IN = "metricspec.built_in"
"""Among the details of a chart that has a built-in chart's name: whether it is that one, or a plugin's."""
# Releases in which no plugin could have these names stored them without that mark.
_STORED_UNMARKED = (
    *("predicted_vs_actual", "residuals", "errors", "slices"),
    *("roc", "confusion_matrix", "precision_recall", "calibration", "lift", "score_distribution", "thresholds"),
)

Verdict = Literal["pass", "fail", "inconclusive"]
End = Literal["low", "high"]
Where = dict[str, str | None]
"""One slice: column to value, None where that is missing."""
SliceId = tuple[str | None, tuple[tuple[str, str | None], ...]]


def id_of_slice(name: str | None, where: Mapping[str, str | None]) -> SliceId:
    """Equal for the same slice in any result."""
    return name, tuple((column, text and slice_key(text)) for column, text in sorted(where.items()))


def described(where: Where) -> str:
    """A slice for a reader: 'region = west'."""
    return ", ".join(f"{name} = {'(missing)' if text is None else text}" for name, text in where.items())


class _OfSlice(Stored):
    slice_name: str | None = None
    slice: Where = {}
    """Empty over all rows."""

    @property
    def slice_id(self) -> SliceId:
        return id_of_slice(self.slice_name, self.slice)

    @property
    def where(self) -> str:
        return described(self.slice)


class Value(_OfSlice):
    """One metric over all rows or in one slice."""

    metric: str
    rows: int
    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None
    """Why the value is undefined."""
    baseline: float | None = None
    delta: float | None = None
    delta_low: float | None = None
    delta_high: float | None = None
    error_bound: float | None = None
    """Set when ranks were binned: the exact value is at most this far away."""
    note: str | None = None
    """A caveat, such as a small slice or a missing interval."""


class Across(Stored):
    """The groups that a gate on a gap or a ratio sets against each other."""

    groups: list[Where]
    left_out: list[Where]
    """Those that cannot be judged, or that the gate names and the data lacks."""
    reference: Where | None
    chosen: bool
    """Whether the gate names its groups."""


class GateResult(_OfSlice, Extended):
    later = ("across", "withheld_by")

    metric: str
    rule: Rule
    bound: float | None
    """In the metric's units, so a percentage is resolved; None if that takes a baseline which is not there."""
    value: float | None = None
    """The point that `low` and `high` surround."""
    low: float | None = None
    high: float | None = None
    verdict: Verdict
    reason: str
    across: Across | None = None
    withheld_by: list[str] = []
    """The codes of the notices that keep it from passing."""

    @property
    def subject(self) -> str:
        if self.across:
            return f"{self.metric} across {self.slice_name}"
        return f"{self.metric} where {self.where}" if self.slice else self.metric


class SliceInfo(_OfSlice):
    rows: int
    units: int
    """The effective sample size, in rows or clusters; 0 without intervals."""
    undersized: bool
    digest: str


class DataInfo(Stored):
    rows: int
    dropped: int
    fingerprint: str
    digests: dict[str, str]
    """The fingerprint's parts, which tell what differs between two tables."""
    classes: list[str] = []
    positive_label: str | None = None
    slices: list[SliceInfo]
    """All rows first, then each slice."""


class MetricInfo(Extended):
    """Enough of a metric to compare and show its values without its plugin."""

    later = ("ideal", "meaning_above_best")

    definition: dict[str, Any]
    """`metric` and every parameter, defaults included."""
    better: Literal["higher", "lower", "zero", "neither"]
    resampled: bool
    """False for a metric such as the maximum, which has no bootstrap interval."""
    plugin: str
    ideal: float = 0.0
    """If `better` is "zero": the value that stands in for 0."""
    meaning_above_best: str = ""

    @property
    def name(self) -> str:
        """The name under which the metric is registered, such as `f_alpha` for the entry `f2`."""
        return str(self.definition["metric"])

    @property
    def is_built_in(self) -> bool:
        """False for a plugin's metric, even if that has a built-in metric's name."""
        return self.plugin == BUILT_IN_PLUGIN

    def signed_score(self, value: float) -> float:
        return float(signed_score(self.better, value - self.ideal))


def signed_score(better: str, values: Any) -> Any:
    """Higher for a better value, whatever the metric's direction. Without one, the value itself."""
    return -values if better == "lower" else -abs(values) if better == "zero" else values


class Chart(Stored):
    """The numbers behind one picture. Cells are numbers, text or None, never NaN."""

    table: dict[str, list[Any]]
    """Column name to cells; written as the chart's CSV file."""
    details: dict[str, Any] = {}
    """Whatever else the picture needs."""


class BaselineInfo(Extended):
    later = ("folds", "other_rows")

    name: str
    """The reference as the user gave it: a run id, a model URI, a file name or `constant`."""
    run_id: str | None = None
    threshold: float | None = None
    only: dict[str, float | None] = {}
    """Metrics that the baseline has and the candidate lacks."""
    warnings: list[str] = []
    """In a result of a release without notices: those of its warnings that came from this comparison."""
    charts: dict[str, Chart] = {}
    folds: dict[str, list[float | None]] = {}
    """Each metric over all the rows of each fold."""
    other_rows: int | None = None
    """How many it was evaluated on, if those are not the candidate's."""


class Fold(Stored):
    """One test set of a cross-validation."""

    fold: str
    repeat: str | None = None
    rows: int

    @property
    def name(self) -> str:
        return f"fold {self.fold}" if self.repeat is None else f"repeat {self.repeat}, fold {self.fold}"


class CrossValidation(Stored):
    level: float | None
    """Of the intervals, if there are any."""
    folds: list[Fold]
    """Repeat by repeat. Each has equally many."""
    values: list[list[float | None]]
    """For each of the result's `values`: that in each fold, or None where it is undefined or has no rows."""
    biases: list[float]
    """For each of them too: by how much the few rows of a fold raise it, or lower it. Its interval allows for that."""

    @property
    def repeats(self) -> int:
        return len({fold.repeat for fold in self.folds})

    def of(self, index: int) -> Floats:
        """With a row for each repeat, and NaN for None."""
        return np.array(self.values[index], np.float64).reshape(self.repeats, -1)


class Resamples(Extended):
    later = ("unabridged",)

    version: int
    """Of the hashes and draws. Results pair only within one version."""
    level: float
    count: int
    seed: int
    deviations: list[str | None]
    """For each of `values`: resample minus value, as `packing` writes it."""
    unabridged: int | None = None
    """If set, only so many of the first are stored in full."""

    def of(self, index: int) -> Floats | None:
        """The deviations of `values[index]`, with NaN where a resample is undefined."""
        return None if (text := self.deviations[index]) is None else unpack(text)

    @field_serializer("deviations")
    def _as_stored(self, texts: list[str | None]) -> list[str | None]:
        full = len(texts) if self.unabridged is None else self.unabridged
        return [*texts[:full], *(text and abridged(text) for text in texts[full:])]


class IntervalBasis(Stored):
    """What differences and gates need of the values' intervals, beside their resamples or folds.

    Each field is that of `inference.Estimate`, for each of the result's `values` or by their indexes.
    """

    row_effects: list[float]
    discrete: list[str]
    quantiles: list[str]
    """Both hold the keys of metrics."""
    long_tails: dict[int, list[End]]
    date_effects: dict[int, str]
    """As `packing` writes them."""
    dates: dict[int, int]
    outputs: dict[str, str]
    """For each metric that comes from scores or other real numbers, not from labels or ratings: a digest of those."""

    def of_value(self, index: int) -> IntervalBasis:
        """Return that of a result whose only value is this one."""
        by_index = {name: getattr(self, name) for name in ("long_tails", "date_effects", "dates")}
        kept = {name: {0: entries[index]} if index in entries else {} for name, entries in by_index.items()}
        return self.model_copy(update={"row_effects": [self.row_effects[index]], **kept})


class Result(Extended):
    """An evaluation. `metrics`, `verdict`, `threshold`, `notices`, `warnings`, `run_id` and the methods are public."""

    later = ("former", "used", "cross_validation", "class_shares", "counts", "discovered", "search", "interval_basis")

    format: int = FORMAT
    """A result that was read from a file keeps its format, so that it is saved again unchanged."""
    run_id: str | None = None
    spec: SpecInfo
    data: DataInfo
    values: list[Value]
    gates: list[GateResult] = []
    verdict: Verdict | None = None
    notices: list[Notice] = []
    threshold: float | None = None
    """The operating threshold; None when predicted labels came with the data, or the task is not binary."""
    metric_info: dict[str, MetricInfo]
    plugins: dict[str, str | None]
    """Name to version, for each plugin that the spec uses."""
    baseline: BaselineInfo | None = None
    charts: dict[str, Chart] = {}
    resamples: Resamples | None = None
    former: dict[str, Any] | None = None
    """Further hashes that one release stored. Nothing reads them, and they are saved again unchanged."""
    used: UsedSettings = UsedSettings()
    cross_validation: CrossValidation | None = None
    class_shares: list[float] = []
    """Of the targets' weight, for each of the data's `classes`."""
    counts: list[str] = []
    """The metrics that grow with the number of rows."""
    discovered: list[Finding] | None = None
    """Worst first. None if the spec has no `discover`."""
    search: SearchRecord | None = None
    interval_basis: IntervalBasis | None = None
    title: str | None = Field(default=None, exclude=True)
    """What a page of several runs calls this one. It is not stored."""
    predates_notices: bool = Field(default=False, exclude=True)
    """Whether it was stored with `warnings` alone. It is then written back that way."""

    @model_validator(mode="before")
    @classmethod
    def _read_warnings_as_notices(cls, stored: Any) -> Any:
        if not isinstance(stored, dict) or "notices" in stored or not isinstance(stored.get("warnings"), list):
            return stored
        baseline = stored.get("baseline")
        of_comparison = baseline.get("warnings") or () if isinstance(baseline, dict) else ()
        notices = [
            {"code": EARLIER_WARNING.code, "effect": "note", "message": text, "from_judging": text in of_comparison}
            for text in stored["warnings"]
        ]
        return stored | {"notices": notices, "predates_notices": True}

    @property
    def warnings(self) -> list[str]:
        """The message of each notice."""
        return [notice.message for notice in self.notices]

    @property
    def level(self) -> float | None:
        """Of the intervals; None without any."""
        method = self.cross_validation or self.resamples
        return method.level if method else None

    @property
    def repeats(self) -> int:
        """How many times the table holds each row."""
        return self.cross_validation.repeats if self.cross_validation else 1

    @property
    def threshold_rule(self) -> ThresholdRule | None:
        """The spec's rule, if that picked the threshold."""
        stated = self.spec.threshold
        return stated if self.used.tuning and isinstance(stated, ThresholdRule) else None

    def by_fold(self) -> dict[str, list[float | None]]:
        """Each metric over all the rows of each fold, in their order. Empty without `columns.fold`."""
        pairs = zip(self.values, self.cross_validation.values, strict=True) if self.cross_validation else ()
        return {value.metric: list(folds) for value, folds in pairs if value.slice_name is None}

    def period_of(self, slice_name: str | None) -> Period | None:
        """Return the period, such as "week", by which this slice cuts its dates; None for any other slice."""
        stated = self.spec.slices.get(slice_name or "")
        return stated.period if stated else None

    @property
    def stated_threshold(self) -> float | None:
        """The threshold that the call, the model's tag, the spec's rule or the spec gave; None if none of them did."""
        stated = self.spec.threshold if self.used.threshold is None else self.used.threshold
        return None if isinstance(stated, ThresholdRule) else stated

    @property
    def is_of_first_release(self) -> bool:
        """Whether the first release stored it, which is the only one that did not record the columns that it read."""
        return not self.used.columns

    def built_in_chart(self, name: str) -> Chart | None:
        """Return the built-in chart of this name; None if the result lacks it, or has a plugin's in its place."""
        chart = self.charts.get(name)
        return chart if chart and chart.details.get(IS_BUILT_IN, name in _STORED_UNMARKED) else None

    def with_notices(self, notices: Iterable[Notice]) -> Result:
        """Return a copy with those of these notices that it lacks. One that withholds and names no metric gets all."""
        merged = list(self.notices)
        for notice in notices:
            if notice.withholds and not notice.metrics:
                notice = notice.with_fields(metrics=list(self.metric_info))
            if notice not in merged:
                merged.append(notice)
        return self if merged == self.notices else self.model_copy(update={"notices": merged})

    @property
    def metrics(self) -> dict[str, float | None]:
        """Each metric over all rows; None where it is undefined."""
        return {value.metric: value.value for value in self.values if value.slice_name is None}

    def to_frame(self) -> pd.DataFrame:
        """The long table of values: one row for each metric and slice."""
        import pandas as pd

        columns = ["metric", *(name for name in Value.model_fields if name != "metric")]
        frame = pd.DataFrame([value.model_dump() for value in self.values], columns=columns)
        return frame.astype(
            {name: float for name, field in Value.model_fields.items() if field.annotation == float | None}
        )

    def to_dict(self) -> dict[str, Any]:
        """The whole result as strict JSON data."""
        unset = {at: {"value"} - gate.model_fields_set for at, gate in enumerate(self.gates)}  # by the first release
        fields = self.model_dump(mode="json", exclude={"gates": unset})
        head = {name: fields.pop(name) for name in ("format", "run_id", "spec", "data")}
        body = {}
        for name, field in fields.items():
            if name == "notices":
                body["warnings"] = self.warnings
            if name != "notices" or not self.predates_notices:
                body[name] = field
        return {**head, "metrics": self.metrics, **body}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which `load_result`, `compare` and `--baseline` read."""
        try:
            write_together(Path(path).parent, {Path(path).name: to_json(self).encode()})
        except OSError as error:
            raise DataError(f"Cannot save the result to {path}: {error.strerror}.") from error

    def figures(self) -> dict[str, Figure]:
        """Each chart as a matplotlib figure, by name."""
        return _notebook().figures(self)  # type: ignore[no-any-return]

    def _repr_html_(self) -> str:
        return _notebook().notebook_table(self)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"Result(spec={self.spec.name!r}, verdict={self.verdict!r}, metrics={self.metrics})"

    __str__ = __repr__


def _notebook() -> Any:
    """The one import from a higher layer: a notebook asks the Result itself to be shown."""
    from ..report import notebook

    return notebook


def to_json(result: Result) -> str:
    """One top-level key to a line and one value or gate to a line: readable, and a fifth of the indented size."""

    def compact(data: object) -> str:
        return json.dumps(data, allow_nan=False)

    def entry(key: str, data: object) -> str:
        if isinstance(data, list) and data:
            return f' "{key}": [\n  ' + ",\n  ".join(map(compact, data)) + "\n ]"
        return f' "{key}": {compact(data)}'

    return "{\n" + ",\n".join(entry(key, data) for key, data in result.to_dict().items()) + "\n}\n"
