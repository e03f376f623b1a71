"""A source plus a model's outputs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..core.errors import DataError, MetricSpecError, MissingInputError, listing
from ..spec.model import Spec
from ..table.batch import Batch, Source, column_key, find_column, require_column
from ..table.progress import with_progress
from ..tasks.base import Task
from ..tasks.model_output import ModelOutput, OutputReader
from .estimators import Packaged, caller_of, plain_caller_of
from .input_types import CategoryCheck, doubt
from .notices import INPUT_MAY_DIFFER
from .outputs import read_output
from .row_order import in_input_order
from .store import ScoredSource, StoredOutputs
from .training import Types, input_names, input_types, is_fitted_on_a_matrix

BATCH_ROWS = 50_000
BATCH_CELLS = 10_000_000  # so that a wide table takes fewer rows at a time


def with_model(
    source: Source,
    model: Packaged,
    spec: Spec,
    task: Task,
    reader: OutputReader,
    features: Sequence[str] | None,
    other_outputs: Sequence[str] = (),
) -> tuple[ScoredSource, Task]:
    """Predict every row, now and once.

    A model that does not name its inputs gets the `features`, or else all but the spec's and the `other_outputs`.
    """
    task.target_in(source.names)
    targets = [found for name in task.columns.targets() if (found := find_column(name, source.names))]
    own = input_names(model.estimator, source.names)
    predictor = replace(model, model=caller_of(model.model, reader, named=own is not None), inputs=own or model.inputs)
    reserved = [*spec.column_names(), *task.columns.names(), *other_outputs, *filter(None, [reader.chosen])]
    reserved += ["repeat"] if task.columns.fold and "repeat" not in task.columns.declined() else []
    if not is_fitted_on_a_matrix(model.estimator):  # a retriever needs the query, and a forecaster the time
        reserved = [name for name in reserved if name not in task.key_columns()]
    inputs = _inputs(predictor, features, source.names, reserved)
    if target := next((name for name in targets if name in inputs), None):
        raise DataError(
            f"The model takes the target {target!r} as an input, so its results would mean nothing. "
            "Train it, or log its signature, without that column."
        )
    types = _types(model, predictor.inputs, inputs)
    asked = {name: types[name].texts if name in types else None for name in inputs}
    outputs, categories = StoredOutputs(source.in_memory), CategoryCheck(types)
    withheld = [] if predictor.inputs else [name for name in source.names if name not in (*inputs, *targets)]
    size = max(1, min(BATCH_ROWS, BATCH_CELLS // len(inputs)))
    for batch in with_progress(source.batches({[*targets, *inputs][0]: "key"}, size, asked), source, "Predicting"):
        if len(batch):
            assert batch.features is not None
            frame = _conformed(batch.features, types, batch.untyped)
            categories.count(batch.features, frame)
            for name, values in frame.items() if not outputs.rows else ():
                if message := doubt(types.get(str(name)), values, batch):
                    reader.add_notice(INPUT_MAY_DIFFER.notice(message))
            output = read_output(_predict(predictor, batch, frame, withheld), batch.features.index, reader.wants_lists)
            output = in_input_order(output, frame, task.key_columns())
            further = _further_outputs(output, spec)
            outputs.append(reader.read(output) | further)
    if not outputs.rows:
        raise DataError("The data has no rows.")
    categories.refuse_unknown()
    names = [name for name in source.names if not find_column(name, outputs.names)]
    scored = ScoredSource(source, outputs, [*names, *outputs.names], inputs)
    return scored, task.model_copy(update=reader.settings(outputs.names))


def outputs_of(model: Any, inputs: Any, index: Any, spec: Spec, reader: OutputReader) -> dict[str, Any]:
    """For an input that the model takes as it is."""
    output = read_output(plain_caller_of(model, reader)(inputs), index, reader.wants_lists)
    return reader.read(output) | _further_outputs(output, spec)


def _types(model: Packaged, named: Sequence[str] | None, inputs: Sequence[str]) -> Types:
    """By the data's spelling of each input. A signature cannot tell a category from text, so the estimator may."""
    learned = input_types(model.estimator, named or inputs)
    types = {name: one for name, one in learned.items() if one.categories}
    return {
        column: one
        for name, one in {**learned, **model.types, **types}.items()
        if (column := find_column(name, inputs))
    }


def _conformed(features: Any, types: Types, untyped: bool) -> Any:
    frame = features.copy()  # a model may write to its input
    for at, name in enumerate(map(str, frame.columns)):
        if name in types:
            frame.isetitem(at, types[name].conform(frame.iloc[:, at], name, untyped))
    return frame


def _further_outputs(output: ModelOutput, spec: Spec) -> dict[str, Any]:
    """The columns on the model's side that metrics name. The data's own would be another model's."""
    columns = {}
    for key, entry in spec.metrics.items():
        for name in (name for statistic in entry.metric.statistics() for name in statistic.outputs):
            if not (found := output.find(name)):
                raise DataError(f"The metric {key!r} reads the output {name!r}, and the model returns no such column.")
            columns[name] = found[1]
    return columns


def _inputs(
    predictor: Packaged, features: Sequence[str] | None, names: Sequence[str], reserved: Sequence[str]
) -> list[str]:
    if asked := predictor.inputs or features:
        present = [name for name in asked if name not in predictor.optional or find_column(name, names)]
        return [require_column(name, names, "the model's input", MissingInputError) for name in present]
    # An exact match leaves a feature alone whose name differs from a reserved one only in case.
    exact = set(reserved).intersection(names)
    loose = {column_key(name) for name in reserved if name not in exact}
    if inputs := [name for name in names if name not in exact and column_key(name) not in loose]:
        return inputs
    raise MissingInputError(
        f"No column is left for the model: {listing(names)} all have a role in the spec. {_HOW_TO_ASK}"
    )


_HOW_TO_ASK = (
    "A model gets such a column when its signature or its feature_names_in_ asks for it, "
    "or feature_names= in mlflow.models.evaluate does."
)


def _predict(predictor: Packaged, batch: Batch, frame: Any, withheld: Sequence[str]) -> object:
    assert batch.features is not None
    if predictor.inputs and len(predictor.inputs) == frame.shape[1]:
        # The data may spell a name in another case. Numbered columns stay numbers, as in training.
        frame.columns = [  # type: ignore[assignment, unused-ignore]
            ours if str(ours) == theirs else theirs for ours, theirs in zip(frame, predictor.inputs, strict=True)
        ]
    try:
        return predictor.model(frame)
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
