"""A source plus a model's outputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..batch import Batch, Source, column_key, find_column, require_column
from ..errors import DataError, MetricSpecError, listing
from ..progress import with_progress
from ..spec.model import Columns, Spec
from .model_binding import Binder
from .model_classes import read_classes
from .model_kinds import Predictor, predictor_of
from .model_store import Outputs, ScoredSource

BATCH_ROWS = 50_000
BATCH_CELLS = 10_000_000  # so that a wide table takes fewer rows at a time


@dataclass(frozen=True)
class NamedOutput:
    """A model, and the one of its output columns that the caller wants evaluated."""

    model: Any
    column: str


def with_model(
    source: Source, model: Any, spec: Spec, *, columns: Columns | None = None, features: Sequence[str] | None = None
) -> tuple[ScoredSource, Columns]:
    """Predict every row, now and once. `features` are the inputs of a model that does not name its own."""
    columns = columns or spec.columns
    model, chosen = (model.model, model.column) if isinstance(model, NamedOutput) else (model, None)
    target = require_column(columns.target, source.names, "the target")
    weight = columns.weight and require_column(columns.weight, source.names, "the weight")
    predictor = predictor_of(model, spec, source.names)
    reserved = [*spec.column_names(), *_names_in(columns), *([chosen] if chosen else [])]
    inputs = _inputs(predictor, features, source.names, reserved)
    if target in inputs:
        raise DataError(
            f"The model takes the target {target!r} as an input, so its results would mean nothing. "
            "Train it, or log its signature, without that column."
        )
    classes = None if spec.task == "regression" else read_classes(source, spec, target, weight)
    binder = Binder(spec, columns, classes, chosen)
    outputs = Outputs(source.in_memory)
    withheld = [] if predictor.inputs else [name for name in source.names if name not in (*inputs, target)]
    size = max(1, min(BATCH_ROWS, BATCH_CELLS // len(inputs)))
    batches = source.batches({target: "label" if classes else "number"}, size, inputs)
    for batch in with_progress(batches, source, "Predicting"):
        if len(batch):
            assert batch.features is not None
            outputs.append(binder.bind(_predict(predictor, batch, withheld), batch.features.index))
    if not outputs.rows:
        raise DataError("The data has no rows.")
    roles = binder.final_columns(outputs.names)
    names = [name for name in source.names if name not in outputs.names]
    return ScoredSource(source, outputs, [*names, *outputs.names], binder.warnings), roles


def _names_in(columns: Columns) -> list[str]:
    scores = list(columns.score.values()) if isinstance(columns.score, dict) else [columns.score]
    return [name for name in (columns.target, columns.prediction, columns.weight, columns.id, *scores) if name]


def _inputs(
    predictor: Predictor, features: Sequence[str] | None, names: Sequence[str], reserved: Sequence[str]
) -> list[str]:
    if asked := predictor.inputs or features:
        present = [name for name in asked if name not in predictor.optional or find_column(name, names)]
        return [require_column(name, names, "the model's input") for name in present]
    # An exact match leaves a feature alone whose name differs from a reserved one only in case.
    exact = set(reserved).intersection(names)
    loose = {column_key(name) for name in reserved if name not in exact}
    if inputs := [name for name in names if name not in exact and column_key(name) not in loose]:
        return inputs
    raise DataError(f"No column is left for the model: {listing(names)} all have a role in the spec. {_HOW_TO_ASK}")


_HOW_TO_ASK = (
    "A model gets such a column when its signature or its feature_names_in_ asks for it, "
    "or feature_names= in mlflow.models.evaluate does."
)


def _predict(predictor: Predictor, batch: Batch, withheld: Sequence[str]) -> object:
    assert batch.features is not None
    frame = batch.features.copy()  # a model may write to its input
    if predictor.inputs and len(predictor.inputs) == frame.shape[1]:
        # The data may spell a name in another case. Numbered columns stay numbers, as in training.
        frame.columns = [  # type: ignore[assignment, unused-ignore]
            ours if str(ours) == theirs else theirs for ours, theirs in zip(frame, predictor.inputs, strict=True)
        ]
    try:
        return predictor.predict(frame)
    except MetricSpecError:
        raise
    except Exception as error:
        # MLflow's message on a signature's mismatch begins with the user's rows.
        cause = str(error).rpartition("'. Error: ")[2][:500]
        hint = f" It was not given {listing(withheld)}. {_HOW_TO_ASK}" if withheld else ""
        raise DataError(
            f"The model failed on {batch.place(0)} to {batch.place(len(batch) - 1)}, with the columns "
            f"{listing(batch.features.columns)}. {type(error).__name__}: {cause.rstrip('.')}.{hint}"
        ) from error
