"""The Python API. The command line and the MLflow evaluator come through here too."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .analysis import gates
from .core.arrow import is_instance
from .core.batch import is_spark
from .core.errors import DataError, quoted
from .core.result import Result
from .engine.measure import measure, profile_targets
from .sources import DataFile, open_data
from .spec import Spec, load_spec
from .spec.model import task_in
from .tasks.base import Task
from .tracking import baselines
from .tracking.baselines import Reference
from .tracking.keys import check_prefix

SpecLike = Spec | str | os.PathLike[str] | Mapping[str, Any]

logger = logging.getLogger("mlflow_metricspec")


def compute(
    spec: SpecLike, data: Any, model: Any = None, baseline: Reference | None = None, *, labels: Any = None
) -> Result:
    """Evaluate `data` under `spec`, and judge its gates. Nothing is written.

    `data` is a table, a Spark DataFrame or a path. It holds the predictions, unless `model` (a URI, a fitted
    model or a function) is to make them. `baseline` overrules the spec's: a Result, a saved result, a run id,
    a `models:/` URI or `"constant"`. `labels` is a second table with the targets, joined on `columns.id`.
    """
    return assess(spec, data, model=model, baseline=baseline, labels=labels)


def evaluate(
    spec: SpecLike,
    data: Any,
    model: Any = None,
    baseline: Reference | None = None,
    experiment: str | None = None,
    run_name: str | None = None,
    prefix: str | None = None,
    *,
    labels: Any = None,
) -> Result:
    """As `compute`, and log the result to MLflow: into the active run, or else into a new one.

    `prefix` sets this evaluation apart from others in the same run. If logging fails, the TrackingError says
    where on disk the result is kept.
    """
    return assess_and_log(
        spec,
        data,
        model=model,
        baseline=baseline,
        labels=labels,
        experiment=experiment,
        run_name=run_name,
        prefix=prefix,
    )[0]


def compare(candidate: Reference, baseline: Reference) -> Result:
    """The candidate with its paired differences from the baseline, and its gates judged against that.

    Each is a Result, a run id or a saved result. Nothing is written.
    """
    return _announced(judged(load_result(candidate), baselines.locate(baseline))[0])


def load_result(reference: Reference) -> Result:
    """A finished evaluation, from a saved result, an `--output` folder, `RUN_ID` or `RUN_ID/PREFIX`."""
    return baselines.read(reference).result


def assess(
    spec: SpecLike,
    data: Any,
    *,
    model: Any = None,
    baseline: Reference | None = None,
    labels: Any = None,
    task: Task | None = None,
    chosen: str | None = None,
    features: Sequence[str] | None = None,
    warnings: Sequence[str] = (),
) -> Result:
    """Measure, compare and judge, without logging.

    `task` overrules the spec's columns, `chosen` names the model's output to evaluate, and `features` its inputs.
    `warnings` are the caller's own, kept with the result.
    """
    spec = load_spec(spec)
    task = task or task_in(spec)
    table, target = open_data(data, labels, task.output_columns(), spec.column_names())
    reference = spec.baseline if baseline is None else baseline
    located = None if reference is None else baselines.locate(reference)
    bench = _DataBench(spec, table, task.with_columns(target=target), features)
    bench = bench if model is None else bench.scored_by(model, chosen)
    result = _warned(bench.result(), warnings)
    return _announced(judged(result, located, bench)[0] if located else gates.judge(result))


def assess_and_log(
    spec: SpecLike,
    data: Any,
    *,
    model: Any,
    baseline: Reference | None,
    labels: Any,
    experiment: str | None,
    run_name: str | None,
    prefix: str | None,
    output: Path | None = None,
) -> tuple[Result, Any]:
    """The result and its MLflow run. `output` also gets the run's files."""
    check_prefix(prefix)
    if not isinstance(experiment, str | None):
        raise DataError(f"`experiment` is an experiment's name, not {quoted(experiment)}.")
    spec = load_spec(spec)
    if not is_spark(data):
        model = _loaded(model)
    result = assess(spec, data, model=model, baseline=baseline, labels=labels)
    from .tracking.delivery import deliver, model_fields
    from .tracking.destination import Destination

    path = data.path if isinstance(data, DataFile) else data
    source = os.fspath(path) if isinstance(path, str | os.PathLike) and path != "-" else ""
    to = Destination(
        experiment=experiment,
        run_name=None if run_name is None else str(run_name),
        prefix=prefix,
        dataset_name=Path(source).name or "dataset",
        dataset_digest=result.data.fingerprint[:32],
        dataset_source=source,
        **model_fields(model),
    )
    return deliver(result, to, output=output)


def judged(
    candidate: Result, baseline: baselines.BaselineFinder, bench: baselines.Bench | None = None
) -> tuple[Result, baselines.LocatedResult]:
    found = baseline(candidate, bench)
    result = gates.judge(candidate, found.result, found.name)
    if found.warnings and result.baseline:
        # As the comparison's own, so that they go when the result is judged against another baseline.
        info = result.baseline.model_copy(update={"warnings": [*found.warnings, *result.baseline.warnings]})
        result = _warned(result.model_copy(update={"baseline": info}), found.warnings)
    return result, found


@dataclass(frozen=True)
class _DataBench:
    """A spec and a table that holds predictions. Another model can be put on the same rows."""

    spec: Spec
    table: Any
    task: Task
    features: Sequence[str] | None
    warnings: Sequence[str] = ()
    unscored: _DataBench | None = None
    """The same before a model's outputs were added."""

    def result(self) -> Result:
        return _warned(measure(self.spec, self.table, self.task), self.warnings)

    def constant(self) -> Result:
        return measure(self.spec, self.table, self.task, constant=True)

    def measure(self, model: Any, threshold: float | None) -> Result:
        bench, stated = self.unscored or self, {"threshold": threshold}
        spec, task = bench.spec.model_copy(update=stated), bench.task.model_copy(update=stated)
        return replace(bench, spec=spec, task=task).scored_by(model).result()

    def scored_by(self, model: Any, chosen: str | None = None) -> _DataBench:
        if is_spark(self.table):
            raise DataError(
                "A model cannot be run on a Spark DataFrame here. Add its predictions as a column with "
                "mlflow.pyfunc.spark_udf, name that column in the spec, and leave the model out."
            )
        from .models.estimators import Packaged
        from .models.prediction import with_model

        spec, table, model = self.spec, self.table, _loaded(model)
        if is_instance(model, "mlflow.pyfunc", "PyFuncModel"):
            from .tracking.models import unpacked_pyfunc

            model = unpacked_pyfunc(model)
        reader = self.task.output_reader(spec.metrics, chosen, lambda: profile_targets(spec, table, self.task))
        packaged = model if isinstance(model, Packaged) else Packaged(model)
        scored, task = with_model(table, packaged, spec, self.task, reader, self.features)
        return replace(self, table=scored, task=task, warnings=reader.warnings, unscored=self)


def _loaded(model: Any) -> Any:
    if not isinstance(model, str | os.PathLike):
        return model
    from .tracking.models import load

    return load(model)


def _warned(result: Result, warnings: Sequence[str]) -> Result:
    return result.model_copy(update={"warnings": [*warnings, *result.warnings]}) if warnings else result


def _announced(result: Result) -> Result:
    for warning in result.warnings:
        logger.warning("%s", warning)
    return result
