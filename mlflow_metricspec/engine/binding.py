"""Which of the table's columns plays which part."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..batch import Kind, find_column, require_column
from ..errors import DataError, listing
from ..labels import canonical
from ..spec.model import Columns, Spec
from .slicing import Slicer


@dataclass(frozen=True)
class Binding:
    """Column names as the table spells them."""

    target: str
    weight: str | None
    id: str | None
    cluster: str | None
    prediction: str | None = None
    score: str | Mapping[str, str] | None = None
    """Multiclass: the canonical label, to its column."""
    amounts: Sequence[tuple[str, str]] = ()
    """The name that a metric uses, and the column."""
    slicers: Sequence[Slicer] = ()

    @property
    def score_columns(self) -> list[str]:
        return [self.score] if isinstance(self.score, str) else list((self.score or {}).values())

    def required(self, labelled: bool) -> dict[str, Kind]:
        """The columns in which no value may be missing."""
        outcome: Kind = "label" if labelled else "number"
        numbers = [*self.score_columns, self.weight, *(column for _, column in self.amounts)]
        kinds: list[tuple[str | None, Kind]] = [(self.target, outcome), (self.prediction, outcome)]
        kinds += [(name, "number") for name in numbers]
        kinds += [(self.id, "key"), (self.cluster, "key")]
        return _by_column(kinds)

    def wanted(self, labelled: bool) -> dict[str, Kind]:
        sliced: list[tuple[str | None, Kind]] = [
            (column, "number" if slicer.bins else "key") for slicer in self.slicers for column in slicer.columns
        ]
        return _by_column([*self.required(labelled).items(), *sliced])


def _by_column(kinds: Iterable[tuple[str | None, Kind]]) -> dict[str, Kind]:
    """A column that serves twice is read as a number if either use needs one."""
    merged: dict[str, Kind] = {}
    for name, kind in kinds:
        if name is not None and (name not in merged or kind == "number"):
            merged[name] = kind
    return merged


def bind_rows(spec: Spec, columns: Columns, names: Sequence[str]) -> Binding:
    """Only the columns that say which data this is."""

    def optional(name: str | None, role: str) -> str | None:
        return None if name is None else require_column(name, names, role)

    return Binding(
        target=require_column(columns.target, names, "the target (`columns.target`)"),
        weight=optional(columns.weight, "the weight"),
        id=optional(columns.id, "the id"),
        cluster=optional(spec.intervals.cluster if spec.intervals else None, "`intervals.cluster`"),
    )


def bind(spec: Spec, columns: Columns, names: Sequence[str]) -> Binding:
    rows = bind_rows(spec, columns, names)
    prediction, score = _outputs(spec, columns, names)
    if prediction == rows.target:
        raise DataError(f"Column {prediction!r} is named as both the target and the prediction.")
    amounts = {
        column: require_column(column, names, f"the metric {key!r}")
        for key, entry in spec.metrics.items()
        for statistic in entry.metric.statistics()
        for column in statistic.columns
    }
    slicers = [
        Slicer(name, tuple(require_column(c, names, f"the slice {name!r}") for c in one.columns), one.bins)
        for name, one in spec.slices.items()
    ]
    return replace(rows, prediction=prediction, score=score, amounts=tuple(amounts.items()), slicers=slicers)


def _outputs(spec: Spec, columns: Columns, names: Sequence[str]) -> tuple[str | None, str | dict[str, str] | None]:
    prediction, stated = columns.prediction, columns.score
    if prediction is None and stated is None:
        stated = find_column("score", names) if spec.task == "binary" else None
        prediction = find_column("prediction", names) or (None if stated else "prediction")
    score: str | dict[str, str] | None = None
    if isinstance(stated, str):
        score = require_column(stated, names, "the score")
    elif stated:
        score = {canonical(c): require_column(name, names, f"the score of class {c!r}") for c, name in stated.items()}
    if spec.threshold is not None and score:
        return None, score  # a stated threshold overrules predicted labels
    if prediction is not None:
        role = "the prediction (`columns.prediction`" + (")" if spec.task == "regression" else " or `columns.score`)")
        prediction = require_column(prediction, names, role)
    if not score:
        _refuse_what_needs_scores(spec)
    return prediction, score


def _refuse_what_needs_scores(spec: Spec) -> None:
    needy = [key for key, entry in spec.metrics.items() if entry.needs_scores()]
    if needy or spec.threshold is not None:
        raise no_scores(spec, f"the metrics {listing(needy)}" if needy else "`threshold`")


def no_scores(spec: Spec, needed_by: str) -> DataError:
    example = "{CLASS: COLUMN, ...}" if spec.task == "multiclass" else "COLUMN"
    return DataError(
        f"Scores are needed for {needed_by}, but there are only predicted labels. "
        f"Name the scores in the spec with `columns: {{score: {example}}}`, or use a model that gives them."
    )
