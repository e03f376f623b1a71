"""What to gather for a spec: each metric's statistics for each class, with equal aggregators gathered once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..charts.artifact import Artifact, Setting
from ..core.metric import Metric, MetricEntry
from ..core.statistic import ClassContrast, ScanResult, Statistic
from ..plugins import registry
from ..plugins.registry import PluginErrorContext
from ..spec.model import Spec
from ..tasks.base import Task
from ..tasks.decoder import Decoder
from ..tasks.expansion import Expansion
from .reader import Reader
from .resampling import ClassWeightAggregator, SampleSizeAggregator
from .scan import Job


class Need(NamedTuple):
    statistic: Statistic
    contrast: ClassContrast
    threshold: float | None


@dataclass(frozen=True)
class FormulaCall:
    """One call of a metric's formula. An average over classes has one for each class."""

    key: str
    metric: Metric
    needs: Sequence[int]
    """Indexes into `Plan.needs`."""
    weigh_by: int | None
    error_context: PluginErrorContext


@dataclass(frozen=True)
class Drawing:
    key: str
    artifact: Artifact
    needs: Sequence[int | list[int]]
    error_context: PluginErrorContext
    needs_labels: bool


@dataclass
class Plan:
    """What serves metrics comes first in `needs` and `jobs`; the rest serves charts, over all rows only."""

    expansions: dict[str, Expansion | str] = field(default_factory=dict)
    """By metric. Text is the reason why it has no value, whatever the rows."""
    calls: dict[ClassContrast, list[FormulaCall]] = field(default_factory=dict)
    drawings: list[Drawing] = field(default_factory=list)
    needs: list[Need] = field(default_factory=list)
    job_of_need: list[int] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    metric_needs: int = 0
    metric_jobs: int = 0
    _index: dict[Need | Job, int] = field(default_factory=dict)

    @classmethod
    def of(cls, spec: Spec, setting: Setting, decoder: Decoder) -> Plan:
        plan = cls(jobs=[Job(SampleSizeAggregator(decoder.contrast.class_count if spec.intervals else 0))])
        for key, entry in spec.metrics.items():
            plan._add_metric(key, entry, decoder)
        plan.metric_needs, plan.metric_jobs = len(plan.needs), len(plan.jobs)
        for key, artifact in setting.artifacts.items():
            statistics = artifact.statistics(setting)
            if not decoder.has_predictions and any("prediction" in one.reads for one in statistics):
                continue
            if decoder.has_scores or all(set(one.reads) <= {"prediction"} for one in statistics):
                plan._add_drawing(key, artifact, statistics, decoder)
            elif spec.artifacts is not None:
                raise decoder.make_no_scores_error(f"the artifact {key!r}")
        if decoder.contrast.class_count:
            plan.jobs.append(Job(ClassWeightAggregator(decoder.contrast.class_count)))
        return plan

    def found(self, summaries: Sequence[Any], with_charts: bool = False) -> list[ScanResult]:
        """From a group's summaries, for each need of the metrics."""
        pairs = zip(self.needs if with_charts else self.needs[: self.metric_needs], self.job_of_need, strict=False)
        sample_size = summaries[0]
        return [
            ScanResult(need.contrast, sample_size.weight, summaries[job], bucket_weights=sample_size.weights)
            for need, job in pairs
        ]

    def class_shares(self, summaries: Sequence[Any]) -> list[float]:
        """From the summaries over all rows."""
        if not isinstance(self.jobs[-1].aggregator, ClassWeightAggregator):
            return []
        return [float(f"{share:.6g}") for share in summaries[-1].total() / summaries[0].weight]

    def _add_metric(self, key: str, entry: MetricEntry, decoder: Decoder) -> None:
        if reason := decoder.explain_undefined(entry.metric):
            self.expansions[key] = reason
            return
        metric = decoder.resolve_metric(entry)
        error_context, statistics = (
            registry.error_context(type(entry.metric), f"The metric {key!r}"),
            metric.statistics(),
        )

        def need(statistic: Statistic, contrast: ClassContrast) -> int:
            return self._need(
                statistic, contrast if statistic.per_class else decoder.contrast, entry.threshold, error_context
            )

        expansion = self.expansions[key] = decoder.expand(key, entry)
        for contrast in expansion.contrasts:
            needs = [need(one, contrast) for one in statistics]
            weigh_by = None if expansion.weigh_by is None else need(expansion.weigh_by, contrast)
            self.calls.setdefault(contrast, []).append(FormulaCall(key, metric, needs, weigh_by, error_context))

    def _add_drawing(self, key: str, artifact: Artifact, statistics: Sequence[Statistic], decoder: Decoder) -> None:
        error_context = registry.error_context(type(artifact), f"The artifact {key!r}")
        needs = [
            [self._need(one, contrast, None, error_context) for contrast in decoder.list_class_contrasts()]
            if one.per_class
            else self._need(one, decoder.contrast, None, error_context)
            for one in statistics
        ]
        reads_labels = any("prediction" in one.reads for one in statistics)
        self.drawings.append(
            Drawing(key, artifact, needs, error_context, reads_labels and not artifact.labels_are_optional)
        )

    def _need(
        self, statistic: Statistic, contrast: ClassContrast, threshold: float | None, error_context: PluginErrorContext
    ) -> int:
        need = Need(statistic, contrast, threshold if "prediction" in statistic.reads else None)
        if (index := self._index.setdefault(need, len(self.needs))) == len(self.needs):
            job = Job(statistic.make_aggregator(contrast), need.threshold, error_context)
            if (at := self._index.setdefault(job, len(self.jobs))) == len(self.jobs):
                self.jobs.append(job)
            self.needs.append(need)
            self.job_of_need.append(at)
        return index


def setting_of(spec: Spec, task: Task, reader: Reader) -> Setting:
    return Setting(
        task=spec.task,
        outputs=frozenset(("prediction", "score") if reader.decoder.has_scores else ("prediction",)),
        threshold=reader.decoder.threshold,
        metrics={key: entry.metric for key, entry in spec.metrics.items() if entry.threshold is None},
        artifacts=_artifacts_of(spec, task),
        has_slices=bool(spec.slices),
        has_folds=reader.binding.fold is not None,
        periods=frozenset(one.period for one in spec.slices.values()),
        has_gaps=any(gate.across for gate in spec.gates),
        score_sign=reader.decoder.score_sign,
    )


def _artifacts_of(spec: Spec, task: Task) -> dict[str, Artifact]:
    if spec.artifacts is not None:
        return spec.artifacts
    return {
        name: kind() for name, kind in registry.get_artifacts().items() if kind.by_default and task.is_named_by(kind)
    }
