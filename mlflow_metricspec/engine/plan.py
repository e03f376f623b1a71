"""What to gather for a spec: each metric's statistics for each class, with equal tallies gathered once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import NamedTuple

from .. import registry
from ..artifact import Artifact, Setting
from ..errors import DataError, listing, suggestion
from ..labels import canonical
from ..metric import Metric
from ..spec.model import MetricEntry, Spec
from ..statistics import Focus, Statistic
from ..statistics.base import BINARY
from .binding import no_scores
from .extent import ExtentTally
from .scan import Job


class Need(NamedTuple):
    statistic: Statistic
    focus: Focus
    threshold: float | None


@dataclass(frozen=True)
class Term:
    """One application of a metric's formula. An average over classes has one for each class."""

    key: str
    metric: Metric
    needs: Sequence[int]
    """Indexes into `Plan.needs`."""
    owner: str | None


@dataclass(frozen=True)
class Drawing:
    key: str
    artifact: Artifact
    needs: Sequence[int | list[int]]
    owner: str | None


@dataclass
class Plan:
    """What serves metrics comes first in `needs` and `jobs`; the rest serves charts, over all rows only."""

    terms: dict[Focus, list[Term]] = field(default_factory=dict)
    drawings: list[Drawing] = field(default_factory=list)
    needs: list[Need] = field(default_factory=list)
    job_of_need: list[int] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    metric_needs: int = 0
    metric_jobs: int = 0
    _index: dict[Need | Job, int] = field(default_factory=dict)

    @classmethod
    def of(cls, spec: Spec, setting: Setting, classes: Sequence[str]) -> Plan:
        """`classes` are the canonical labels of a multiclass task."""
        whole = BINARY if spec.task == "binary" else Focus(spec.task, len(classes))
        plan = cls(jobs=[Job(ExtentTally(whole.classes))])
        for key, entry in spec.metrics.items():
            owner, statistics = _owner("metric", key, entry.metric), entry.metric.statistics()
            for focus in _foci(key, entry, whole, classes):
                needs = [
                    plan._need(one, focus if one.per_class else whole, entry.threshold, owner) for one in statistics
                ]
                plan.terms.setdefault(focus, []).append(Term(key, entry.metric, needs, owner))
        plan.metric_needs, plan.metric_jobs = len(plan.needs), len(plan.jobs)
        each = [Focus(whole.task, whole.classes, index) for index in range(len(classes))] or [whole]
        for key, artifact in setting.artifacts.items():
            owner, statistics = _owner("artifact", key, artifact), artifact.statistics(setting)
            if "score" not in setting.outputs and any(set(one.reads) - {"prediction"} for one in statistics):
                if spec.artifacts is None:
                    continue
                raise no_scores(spec, f"the artifact {key!r}")
            views = [
                [plan._need(one, focus, None, owner) for focus in each]
                if one.per_class
                else plan._need(one, whole, None, owner)
                for one in statistics
            ]
            plan.drawings.append(Drawing(key, artifact, views, owner))
        return plan

    def _need(self, statistic: Statistic, focus: Focus, threshold: float | None, owner: str | None) -> int:
        need = Need(statistic, focus, threshold if "prediction" in statistic.reads else None)
        if (index := self._index.setdefault(need, len(self.needs))) == len(self.needs):
            job = Job(statistic.tally(focus), need.threshold, owner)
            if (at := self._index.setdefault(job, len(self.jobs))) == len(self.jobs):
                self.jobs.append(job)
            self.needs.append(need)
            self.job_of_need.append(at)
        return index


def artifacts_of(spec: Spec) -> dict[str, Artifact]:
    if spec.artifacts is not None:
        return spec.artifacts
    return {name: kind() for name, kind in registry.artifacts().items() if kind.by_default and spec.task in kind.tasks}


def _owner(kind: str, key: str, item: Metric | Artifact) -> str | None:
    plugin = registry.plugin_of(type(item))
    return None if plugin == registry.BUILT_IN else f"The {kind} {key!r} of the plugin {plugin.name!r}"


def _foci(key: str, entry: MetricEntry, whole: Focus, classes: Sequence[str]) -> list[Focus]:
    if entry.class_ is not None:
        if (label := canonical(entry.class_)) not in classes:
            raise DataError(
                f"The metric {key!r} asks for the class {entry.class_!r}, but the classes are {listing(classes)}."
                f"{suggestion(label, classes)} If the data may lack it, list it under `classes`."
            )
        return [Focus(whole.task, whole.classes, classes.index(label))]
    if entry.average in (None, "micro"):
        return [whole]
    if any(statistic.pairwise for statistic in entry.metric.statistics()):
        return [Focus(whole.task, whole.classes, *pair) for pair in permutations(range(whole.classes), 2)]
    return [Focus(whole.task, whole.classes, index) for index in range(whole.classes)]
