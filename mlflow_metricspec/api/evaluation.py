"""The steps of an evaluation: measure, compare, judge and log. The command line and the evaluator use them too."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..analysis import gates
from ..core.errors import DataError, quote_value, quote_values
from ..core.metric import list_extra_outputs
from ..core.notices import Notice
from ..discovery.contenders import Evaluated
from ..discovery.steps import with_findings
from ..engine.cuts import Edges
from ..result.model import Result
from ..sources import DataFile, outline_table
from ..spec import Spec, load_spec
from ..spec.model import build_task, reduce_to_metrics
from ..spec.overrides import Overrides
from ..table.columns import list_role_columns
from ..table.join import JoinedSource
from ..tasks.base import Task
from ..tracking import baselines
from ..tracking.baselines import Reference
from ..tracking.destination import Destination
from ..tracking.keys import check_prefix
from ..tracking.located import Bench, LocatedResult
from ..tracking.notices import OUTPUTS_OF_ANOTHER_MODEL, TUNING_UNUSED
from ..tracking.versions import LoadedModel
from .context import BaselineRunner, EvaluationContext, loaded_model

SpecLike = Spec | str | os.PathLike[str] | Mapping[str, Any]

logger = logging.getLogger("mlflow_metricspec")


@dataclass(frozen=True)
class Evaluation:
    """Evaluates candidates under one spec, on one table and against one baseline."""

    bench: EvaluationContext
    baseline: baselines.BaselineFinder | None
    overrides: Overrides
    source: str
    """The data's path, if it has one."""
    baseline_column: str | None
    """The NAME of the baseline `column:NAME`."""

    @classmethod
    def of(
        cls,
        spec: Spec,
        data: Any,
        baseline: Reference | None,
        labels: Any,
        overrides: Overrides,
        *,
        outputs: Sequence[str] = (),
        task: Task | None = None,
        features: Sequence[str] | None = None,
    ) -> "Evaluation":
        """`outputs` are the candidates' columns, `task` overrules the spec's, and `features` are a model's inputs."""
        overrides.check(spec)
        reference = spec.baseline if baseline is None else baseline
        outputs = [*outputs, *filter(None, [baselines.column_in(reference)])]
        bench = EvaluationContext.open(spec, task or build_task(spec), data, labels, overrides, outputs, features)
        located = None if reference is None or overrides.step is not None else baselines.locate(reference, bench.task)
        path = data.path if isinstance(data, DataFile) else data
        source = os.fspath(path) if isinstance(path, str | os.PathLike) and path != "-" else ""
        return cls(bench, located, overrides, source, baselines.column_in(reference))

    def assess(
        self,
        outputs: Mapping[str, Any],
        model: LoadedModel | None,
        chosen: str | None = None,
        notices: Sequence[Notice] = (),
    ) -> Result:
        """`chosen` names the model's output to evaluate. `notices` are the caller's own, kept with the result."""
        spec, predictions = self.bench.spec, self.bench.candidate(outputs, model, chosen)
        of_call = self._check_call(predictions.task if outputs and model is None else None)
        predictions = replace(predictions, notices=[*notices, *of_call, *predictions.notices])
        if self.overrides.step is not None:
            return predictions.result(reduce_to_metrics(spec, spec.metrics))
        if self.baseline_column and spec.missing == "drop":
            with suppress(DataError):  # which the baseline's own evaluation names
                peer = predictions.task.with_columns(**predictions.roles_for(self.baseline_column, spec))
                predictions = predictions.with_peer(spec, peer, spec)
        paired, rivals = self.overrides.resolve_paired(spec), BaselineRunner(self.bench, predictions)
        result = predictions.result(spec, None if paired else self._edges_of_baseline())
        result = gates.judge(result) if self.baseline is None else judged(result, self.baseline, rivals, paired)[0]
        if spec.discover is None:
            return result
        candidate, baseline = Evaluated(predictions.table, predictions.task, result), next(iter(rivals.measured), None)
        unjoined = self.bench.table.unused_label_columns if isinstance(self.bench.table, JoinedSource) else ()
        return with_findings(spec, candidate, baseline, self.bench.other_outputs, unjoined)

    def _edges_of_baseline(self) -> Edges:
        """Those of its quantiles, so that both tables are cut into the same bins."""
        if not isinstance(self.baseline, baselines.Finished):
            return {}
        ours, stored = self.bench.spec.slices, self.baseline.found.result
        edges = stored.used.bins
        return {name: edges[name] for name in ours.keys() & edges if ours[name].bins == stored.spec.slices[name].bins}

    def described(self, to: Destination, result: Result, model: LoadedModel | None) -> Destination:
        """With the dataset and the model."""
        from ..tracking.delivery import model_fields

        outline, fields = outline_table(self.bench.table, result.data.fingerprint), model_fields(model and model.model)
        to.dataset_name = to.prefix or Path(self.source).name or f"{self.bench.spec.name[:200]}-{outline.digest[:8]}"
        to.dataset_digest, to.dataset_source, to.dataset_types = outline.digest, self.source, outline.types
        to.unlogged_model = model is not None and fields["model_uuid"] is None
        # A later look-up of this model's evaluation must find only what the spec reads of it.
        to.model_id, to.model_uuid = fields["model_id"], None if self.overrides.columns else fields["model_uuid"]
        return to

    def _check_call(self, with_own_columns: Task | None) -> Iterator[Notice]:
        if self.overrides.tune_on is not None and self.overrides.threshold is not None:
            yield TUNING_UNUSED.notice(f"`tune_on` is not used, since the threshold {self.bench.threshold} is given.")
        entries = self.bench.spec.metrics
        further = {key: list_extra_outputs(entry.metric) for key, entry in entries.items()}
        columns = dict.fromkeys(name for names in further.values() for name in names)
        if columns and with_own_columns and not with_own_columns.get_stand_in_column(entries):
            yield OUTPUTS_OF_ANOTHER_MODEL.notice(
                f"The model's further outputs are still read from {quote_values(columns)}, as the spec says, and those may "
                "be another model's. Name all of this model's columns in a spec.",
                metrics=[key for key, names in further.items() if names],
            )


def assess(
    spec: SpecLike,
    data: Any,
    *,
    model: Any,
    baseline: Reference | None,
    overrides: Overrides,
    labels: Any = None,
    task: Task | None = None,
    chosen: str | None = None,
    features: Sequence[str] | None = None,
    notices: Sequence[Notice] = (),
) -> Result:
    """Measure, compare and judge, without logging."""
    return _assessed(spec, data, model, baseline, labels, overrides, task, chosen, features, notices)[0]


def assess_and_log(
    spec: SpecLike,
    data: Any,
    *,
    model: Any,
    baseline: Reference | None,
    labels: Any,
    overrides: Overrides,
    experiment: str | None,
    run_name: str | None,
    prefix: str | None,
    output: Path | None = None,
) -> tuple[Result, Any]:
    """The result and its MLflow run, which is None for a step. `output` also gets the run's files."""
    check_prefix(prefix)
    if not isinstance(experiment, str | None):
        raise DataError(f"`experiment` is an experiment's name, not {quote_value(experiment)}.")
    if overrides.step is not None:
        from ..tracking.steps import log_step, run_for_steps

        run_id = run_for_steps()
        result = _assessed(spec, data, model, baseline, labels, overrides)[0]
        return log_step(result, run_id, prefix, overrides.step), None
    result, evaluation, loaded = _assessed(spec, data, model, baseline, labels, overrides)
    to = Destination(experiment=experiment, run_name=None if run_name is None else str(run_name), prefix=prefix)
    from ..tracking.delivery import deliver

    return deliver(result, evaluation.described(to, result, loaded), output=output)


def judged(
    candidate: Result, baseline: baselines.BaselineFinder, bench: Bench | None, paired: bool
) -> tuple[Result, LocatedResult]:
    found = baseline(candidate, bench)
    return gates.judge(candidate, found.result, found.name, paired, found.notices), found


def announced(result: Result) -> Result:
    for warning in result.warnings:
        logger.warning("%s", warning)
    return result


def _assessed(
    spec: SpecLike,
    data: Any,
    model: Any,
    baseline: Reference | None,
    labels: Any,
    overrides: Overrides,
    task: Task | None = None,
    chosen: str | None = None,
    features: Sequence[str] | None = None,
    notices: Sequence[Notice] = (),
) -> tuple[Result, Evaluation, LoadedModel | None]:
    spec = load_spec(spec)
    outputs = overrides.resolve_output_columns(spec)
    names = [name for role in outputs.values() for name in list_role_columns(role)]
    evaluation = Evaluation.of(spec, data, baseline, labels, overrides, outputs=names, task=task, features=features)
    loaded = None if model is None else loaded_model(model, data)
    return announced(evaluation.assess(outputs, loaded, chosen, notices)), evaluation, loaded
