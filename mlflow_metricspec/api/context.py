"""A spec and a table, on which the candidate and its baseline are measured alike."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ..analysis.notices import TUNED_ON_TEST_IDS, TUNED_ON_TEST_ROWS
from ..analysis.tuning import tuned
from ..core.errors import DataError, SpecError
from ..core.metric import list_extra_outputs, list_metrics_at_operating_threshold
from ..core.notices import Notice
from ..core.rules import ThresholdRule
from ..discovery.contenders import Evaluated
from ..engine.cuts import Edges
from ..engine.every_threshold import at_every_threshold
from ..engine.measure import measure, measure_constant_decisions
from ..engine.overlap import share_rows
from ..engine.passes import model_outputs, profile_targets
from ..result.model import Result
from ..result.settings import UsedSettings
from ..spec import Spec
from ..spec.model import reduce_to_metrics
from ..spec.overrides import Overrides
from ..table.arrow import is_instance
from ..table.batch import get_column_names, is_spark
from ..table.columns import OUTPUT_ROLES, find_column
from ..tasks.base import Task
from ..tracking.versions import LoadedModel, tagged_threshold
from .tables import opened


@dataclass(frozen=True)
class ModelPredictions:
    """One model's outputs in a table, and the task that reads them."""

    table: Any
    task: Task
    is_model: bool = False
    notices: Sequence[Notice] = ()
    used: UsedSettings = field(default_factory=UsedSettings)
    """Where its threshold came from, if not from the spec; and the digests of a logged model's inputs."""

    def result(self, spec: Spec, edges: Edges | None = None) -> Result:
        result = measure(spec, self.table, self.task, edges=edges)
        columns = result.used.columns
        if self.is_model:
            columns = {role: name for role, name in columns.items() if role not in OUTPUT_ROLES}
        used = self.used.with_fields(columns=columns, bins=result.used.bins)
        return result.model_copy(update={"used": used, "notices": []}).with_notices([*self.notices, *result.notices])

    def roles_for(self, column: str, spec: Spec) -> dict[str, str | None]:
        """Return the output roles of a rival's column: its scores if this one has scores, and else its predictions."""
        names = get_column_names(self.table)
        has_scores = self.task.make_decoder(self.task.require_target(names), names, spec.metrics).has_scores
        return dict.fromkeys(self.task.columns.list_output_roles()) | {"score" if has_scores else "prediction": column}

    def with_peer(self, spec: Spec, peer: Task, peers_spec: Spec) -> ModelPredictions:
        """Return it so that `missing: drop` also leaves out the rows that lack an output of the `peer`."""
        names = get_column_names(self.table)
        own, theirs = model_outputs(spec, self.task, names), model_outputs(peers_spec, peer, names)
        others = {name: usage for name, usage in theirs.items() if name not in own} if own else {}
        return replace(self, task=self.task.model_copy(update={"peer_outputs": others}))


@dataclass(frozen=True)
class EvaluationContext:
    spec: Spec
    table: Any
    task: Task
    features: Sequence[str] | None
    other_outputs: Sequence[str]
    """The columns of other models, which are no features."""
    threshold: float | None = None
    """The call's."""
    tuning: EvaluationContext | None = None

    @classmethod
    def open(
        cls,
        spec: Spec,
        task: Task,
        data: Any,
        labels: Any,
        overrides: Overrides,
        other_outputs: Sequence[str],
        features: Sequence[str] | None = None,
    ) -> Self:
        table, reading = opened(spec, task, data, labels, overrides.history, other_outputs)
        threshold = overrides.float_threshold
        bench = cls(spec, table, reading, features, other_outputs, threshold)
        if overrides.tune_on is None or threshold is not None:
            return bench
        with _in_tune_on():
            table = opened(spec, task, overrides.tune_on, None, None, other_outputs)[0]
            ids = task.columns.id and find_column(task.columns.id, get_column_names(table))
        pooled = task.with_columns(id=ids, fold=None, repeat=None)
        return replace(bench, tuning=replace(bench, table=table, task=pooled))

    def candidate(
        self, outputs: Mapping[str, Any], model: LoadedModel | None, chosen: str | None = None
    ) -> ModelPredictions:
        """At the first of: the call's threshold, the one that is tuned, its version's tag, and the spec's."""
        threshold, doubts = self.threshold, list[Notice]()
        if model and threshold is None:
            threshold, doubts = tagged_threshold(model.version, self.spec, tuning=self.tuning is not None)
        predictions = self.entered(outputs, model, threshold, chosen)
        used = predictions.used if self.threshold is None else predictions.used.with_fields(threshold_from="call")
        if model and is_instance(model.model, "mlflow.pyfunc", "PyFuncModel"):  # which may be a later call's champion
            used = used.with_fields(inputs=dict(self.digest_inputs(predictions.table.inputs)))
        return replace(predictions, notices=[*doubts, *predictions.notices], used=used)

    def digest_inputs(self, inputs: Sequence[str]) -> Mapping[str, str | None]:
        """Return a digest for each of these columns that the table has. On Spark, each is None."""
        if is_spark(self.table):
            return {name: None for name in inputs if find_column(name, get_column_names(self.table))}
        from ..models.inputs import digest_inputs

        task, columns = self.task, self.task.columns
        is_clustered_by_id = columns.id and task.stated_cluster and find_column(task.stated_cluster, [columns.id])
        if not (is_clustered_by_id or columns.fold or task.list_key_columns()):
            return digest_inputs(self.table, inputs, columns.id)
        # Such rows pair in any order, yet no one column tells them apart.
        anchors = [*filter(None, [columns.id, columns.fold]), *task.list_key_columns(), *columns.list_targets()]
        return digest_inputs(self.table, inputs, None, anchors)

    def entered(
        self, outputs: Mapping[str, Any], model: LoadedModel | None, threshold: float | None, chosen: str | None = None
    ) -> ModelPredictions:
        """`threshold` overrules the spec's."""
        task = self.task.with_columns(**outputs)
        if threshold is not None:
            predictions = self._scored(task.with_threshold(threshold), model, chosen)
            return replace(predictions, used=UsedSettings(threshold=threshold))
        if (rule := task.threshold_rule) is None:
            return self._scored(task, model, chosen)
        if self.tuning is None:
            raise SpecError(
                f"The spec {self.spec.name!r} picks its threshold by a rule, which needs other rows than those that "
                "are evaluated. Pass them as tune_on= (--tune-on), or pass a number as threshold= (--threshold)."
            )
        predictions = self._scored(task, model, chosen)
        with _in_tune_on():
            trial = self.tuning._scored(self.tuning.task.with_columns(**outputs), model, chosen)
        return self._tuned(predictions, trial, rule)

    def _tuned(self, predictions: ModelPredictions, trial: ModelPredictions, rule: ThresholdRule) -> ModelPredictions:
        # Any threshold serves to read the scores.
        ours, theirs = (
            one.task.with_columns(fold=None, repeat=None).with_threshold(0.5) for one in (predictions, trial)
        )
        spec = reduce_to_metrics(self.spec, rule.list_metric_keys())
        with _in_tune_on():
            found = tuned(rule, spec.metrics, at_every_threshold(spec, trial.table, theirs))
        doubts = [*predictions.notices, *found.notices]
        if share_rows(spec, (predictions.table, ours), (trial.table, theirs)):
            message = (
                "`tune_on` holds rows that are also evaluated. A threshold does best on the rows that it was picked "
                "on, so its values would be too good. Tune on other rows."
            )
            if ours.columns.id and theirs.columns.id:
                raise TUNED_ON_TEST_IDS.error(f"By their ids in column {ours.columns.id!r}, {message}")
            if labelled := list_metrics_at_operating_threshold(self.spec.metrics):
                message = f"By their scores, {message} If they are others, name `columns.id` in both tables."
                doubts.append(TUNED_ON_TEST_ROWS.notice(message, metrics=labelled))
        used = UsedSettings(threshold=found.threshold, tuning=found.record)
        return replace(predictions, task=predictions.task.with_threshold(found.threshold), notices=doubts, used=used)

    def _scored(self, task: Task, loaded: LoadedModel | None, chosen: str | None) -> ModelPredictions:
        if loaded is None:
            return ModelPredictions(self.table, task)
        from ..models.estimators import PackagedModel
        from ..models.prediction import predict_table

        spec, table, model = self.spec, self.table, loaded_model(loaded, self.table).model
        if is_instance(model, "mlflow.pyfunc", "PyFuncModel"):
            from ..tracking.models import unpacked_pyfunc

            model = unpacked_pyfunc(model)
        plain = reduce_to_metrics(spec, ())
        reader = task.make_output_reader(spec.metrics, chosen, lambda: profile_targets(plain, table, task))
        packaged = model if isinstance(model, PackagedModel) else PackagedModel(model)
        scored, reading = predict_table(table, packaged, spec, task, reader, self.features, self.other_outputs)
        return ModelPredictions(scored, reading, is_model=True, notices=reader.notices)


@dataclass(frozen=True)
class BaselineRunner:
    """The ways to measure a baseline beside one candidate."""

    bench: EvaluationContext
    candidate: ModelPredictions
    measured: list[Evaluated] = field(default_factory=list)
    """The model or column, once it has been."""

    def constant(self) -> Result:
        return measure(self.bench.spec, self.candidate.table, self.candidate.task, constant=True)

    def constant_decisions(self) -> dict[str, Result]:
        return measure_constant_decisions(self.bench.spec, self.candidate.table, self.candidate.task)

    def measure(self, model: Any, threshold: float | None) -> Result:
        return self._result(self.bench.entered({}, loaded_model(model, self.bench.table), threshold), self.bench.spec)

    def digest_inputs(self, inputs: Sequence[str]) -> Mapping[str, str | None]:
        return self.bench.digest_inputs(inputs)

    def column(self, name: str, threshold: float | None) -> Result:
        predictions = self.bench.entered(self.candidate.roles_for(name, self.bench.spec), None, threshold)
        return self._result_on_the_same_rows(predictions)

    def of_task(self, name: str) -> Result:
        return self._result_on_the_same_rows(
            ModelPredictions(self.candidate.table, self.candidate.task.as_baseline(name))
        )

    def _result_on_the_same_rows(self, predictions: ModelPredictions) -> Result:
        """Measure it without the rows that the candidate loses, or the metrics of the candidate's further outputs."""
        entries = self.bench.spec.metrics
        own = {
            key: one
            for key, one in entries.items()
            if predictions.task.get_stand_in_column(entries) or not list_extra_outputs(one.metric)
        }
        spec = self.bench.spec.model_copy(update={"metrics": own})
        if spec.missing == "drop":
            predictions = replace(predictions, table=self.candidate.table).with_peer(
                spec, self.candidate.task, self.bench.spec
            )
        return self._result(predictions, spec)

    def _result(self, predictions: ModelPredictions, spec: Spec) -> Result:
        self.measured.append(Evaluated(predictions.table, predictions.task, predictions.result(spec)))
        return self.measured[-1].result


def loaded_model(model: Any, data: Any) -> LoadedModel:
    if is_spark(data):
        raise DataError(
            "A model cannot be run on a Spark DataFrame here. Add its predictions as a column with "
            "mlflow.pyfunc.spark_udf, name that column in the spec, and leave the model out."
        )
    if not isinstance(model, str | os.PathLike):
        return model if isinstance(model, LoadedModel) else LoadedModel(model)
    from ..tracking.models import load

    return load(model)


@contextmanager
def _in_tune_on() -> Iterator[None]:
    try:
        yield
    except DataError as error:
        error.args = (f"In `tune_on`: {error}",)
        raise
