"""The scans that a spec takes, and the result that they give."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .. import registry
from ..artifact import Artifact, Setting
from ..errors import DataError, listing
from ..labels import canonical, natural_order
from ..metric import Metric
from ..result import Chart, DataInfo, MetricInfo, Resamples, Result, SpecInfo
from ..rows import Floats
from ..spec.model import Columns, Spec
from ..statistics import Found, Mean, Undefined
from ..statistics.counts import TargetTally
from ..statistics.means import target
from ..threads import WORKERS, in_parallel
from . import hashing
from .binding import Binding, bind, bind_rows
from .blame import blamed
from .cautions import cautions
from .classes import Classes
from .extent import Extent, ExtentTally
from .groups import Measured, measure_group, ordered_groups
from .plan import Plan, artifacts_of
from .reader import Reader
from .scan import ALL_ROWS, GroupKey, Job, Scan, State
from .tables import Table, is_spark, table_of

_WORTH_THREADS = 100_000  # rows


def measure(spec: Spec, data: Any, *, columns: Columns | None = None, constant: bool = False) -> Result:
    """Values, intervals and charts, without gates. `data` is a `Source` or a Spark DataFrame.

    `columns` overrules the spec's. With `constant`, the model that predicts the mean target or the class shares
    stands in for the data's predictions.
    """
    table = table_of(data)
    plain = [key for key, entry in spec.metrics.items() if any(s.in_memory_only for s in entry.metric.statistics())]
    if plain and is_spark(data):
        raise DataError(
            f"A plain function runs in memory only, so Spark cannot give {listing(plain)}. "
            "Write it as a RowLoss or a Metric."
        )
    reader = _reader(spec, table, bind(spec, columns or spec.columns, table.names))
    if constant:
        reader = replace(reader, constant=_constant(table, reader))
    scored = bool(reader.binding.score) or (constant and spec.task != "regression")
    if spec.task == "binary" and (constant or reader.binding.prediction is None):
        reader = replace(reader, threshold=0.5 if spec.threshold is None else spec.threshold)
    setting = Setting(
        task=spec.task,
        outputs=frozenset(("prediction", "score") if scored else ("prediction",)),
        threshold=reader.threshold,
        metrics={key: entry.metric for key, entry in spec.metrics.items() if entry.threshold is None},
        artifacts=artifacts_of(spec),
        sliced=bool(spec.slices),
    )
    plan = Plan.of(spec, setting, list(reader.classes.known) if reader.classes and spec.task == "multiclass" else [])
    state = _run(table, Scan(reader, {ALL_ROWS: plan.jobs}, plan.jobs[: plan.metric_jobs]))
    classes = [] if reader.classes is None else list(reader.classes.settled(state.survey.labels))
    threads = WORKERS if state.survey.rows > _WORTH_THREADS else 1
    in_parallel(lambda one: one.sorted, sorted(state.distributions(), key=lambda one: -one.held), threads)
    with np.errstate(all="ignore"):
        found = _findings(table, reader, plan, state)
        charts = _charts(plan, found[ALL_ROWS], _settled(setting, spec, classes, state))
    groups = ordered_groups(spec, reader.binding.slicers, state)
    measured = in_parallel(lambda group: measure_group(spec, plan, classes, group, found[group.key]), groups, threads)
    warnings = cautions(spec, reader, state.survey, measured, classes, on_spark=is_spark(data))
    if spec.artifacts is not None:
        warnings += [
            f"The data gives nothing to show in the artifact {key!r}." for key in spec.artifacts if key not in charts
        ]
    return _result(spec, state, measured, classes, reader.threshold, charts, warnings)


def data_fingerprint(spec: Spec, data: Any) -> str:
    """The fingerprint that a result on this data has, unless it drops rows for a missing prediction."""
    table = table_of(data)
    binding = bind_rows(spec, spec.columns, table.names)
    classes = None if spec.task == "regression" else Classes.of(spec, None)
    return _run(table, Scan(Reader(binding, classes, spec.missing == "drop"), {ALL_ROWS: []})).survey.fingerprint()


def _reader(spec: Spec, table: Table, binding: Binding) -> Reader:
    classes = None if spec.task == "regression" else Classes.of(spec, binding.score)
    needy = next((key for key, entry in spec.metrics.items() if "probability" in entry.metric.reads()), None)
    reader = Reader(binding, classes, spec.missing == "drop", needs_probabilities=needy)
    if classes is not None and spec.task == "multiclass" and not classes.known:
        # Counts are laid out by class, so the classes must be known before them.
        seen = _run(table, Scan(replace(reader, binding=replace(binding, slicers=())), {ALL_ROWS: []})).survey.labels
        known = {label: seen[label].spelling for label in sorted(seen, key=natural_order)}
        reader = replace(reader, classes=replace(classes, known=known))
    return replace(reader, bucketed=spec.intervals is not None)


def _run(table: Table, scan: Scan) -> State:
    state = table.run(scan)
    if not (survey := state.survey).rows:
        left_out = {"have a missing value": survey.dropped, "have weight 0": survey.weightless}
        reasons = " and ".join(f"{count:,} {why}" for why, count in left_out.items() if count)
        raise DataError(f"No rows are left to evaluate: {reasons}." if reasons else "The data has no rows.")
    return state


def _constant(table: Table, reader: Reader) -> Floats:
    classes = reader.classes
    binary = classes is not None and classes.task == "binary"
    tally = Mean(target) if classes is None or binary else TargetTally(len(classes.known))
    plain = replace(reader, binding=replace(reader.binding, slicers=()), bucketed=False)
    summaries: list[Any] = (
        _run(table, Scan(plain, {ALL_ROWS: [Job(ExtentTally(0)), Job(tally)]})).groups[ALL_ROWS].summaries
    )
    means: Floats = summaries[1].total() / summaries[0].weight
    return means if classes is None else np.clip(means, 0, 1)


def _findings(table: Table, reader: Reader, plan: Plan, state: State) -> dict[GroupKey, list[Found]]:
    """What each group found for each need, with a second scan if any statistic asks for one."""
    found: dict[GroupKey, list[Found]] = {}
    jobs: dict[GroupKey, dict[int, Job]] = {}
    for key, group in state.groups.items():
        extent, found[key], jobs[key] = group.summaries[0], [], {}
        assert isinstance(extent, Extent)
        for index, need in enumerate(plan.needs if key == ALL_ROWS else plan.needs[: plan.metric_needs]):
            first = plan.job_of_need[index]
            found[key].append(Found(need.focus, extent.weight, group.summaries[first]))
            resampling = reader.bucketed and index < plan.metric_needs
            if (tally := need.statistic.follow_up(found[key][index], resampling)) is not None:
                jobs[key][index] = Job(tally, need.threshold, plan.jobs[first].owner)
    if not any(jobs.values()):
        return found
    sliced = any(some for key, some in jobs.items() if key != ALL_ROWS)
    binding = reader.binding if sliced else replace(reader.binding, slicers=())
    resampled = any(index < plan.metric_needs for some in jobs.values() for index in some)
    reader = replace(reader, binding=binding, surveying=False, bucketed=resampled)
    again = table.run(Scan(reader, {key: list(some.values()) for key, some in jobs.items()}))
    for key, some in jobs.items():
        if some and (key not in again.groups or again.groups[key].rows != state.groups[key].rows):
            raise DataError("The data changed between two readings. Evaluate a table that stays as it is.")
        for at, (index, job) in enumerate(some.items()):
            summary = again.groups[key].summaries[at]
            found[key][index] = replace(found[key][index], follow_up=job.tally, follow_up_summary=summary)
    return found


def _settled(setting: Setting, spec: Spec, classes: Sequence[str], state: State) -> Setting:
    order = list(range(len(classes)))
    if spec.task == "binary" and spec.classes and canonical(spec.classes[0]) == canonical(classes[1]):
        order.reverse()
    outputs = setting.outputs
    if state.survey.has_probabilities:
        outputs = frozenset((*outputs, "probability"))
    return replace(setting, outputs=outputs, classes=classes, class_order=order)


def _charts(plan: Plan, found: Sequence[Found], setting: Setting) -> dict[str, Chart]:
    def view(index: int) -> Any:
        return plan.needs[index].statistic.estimate(found[index])

    charts = {}
    for drawing in plan.drawings:
        with blamed(drawing.owner), suppress(Undefined):
            views = [view(need) if isinstance(need, int) else list(map(view, need)) for need in drawing.needs]
            if (chart := drawing.artifact.chart(setting, *views)) is not None:
                charts[drawing.key] = chart
    return charts


def _result(
    spec: Spec,
    state: State,
    measured: Sequence[Measured],
    classes: list[str],
    threshold: float | None,
    charts: dict[str, Chart],
    warnings: list[str],
) -> Result:
    survey, intervals = state.survey, spec.intervals
    used: list[Metric | Artifact] = [
        *(entry.metric for entry in spec.metrics.values()),
        *(spec.artifacts or {}).values(),
    ]
    plugins = {type(one): registry.plugin_of(type(one)) for one in used}
    order = {"classes": [canonical(label) for label in classes]} if spec.task == "multiclass" else {}
    resamples = (
        None
        if intervals is None
        else Resamples(
            version=hashing.VERSION,
            level=intervals.level,
            count=intervals.resamples,
            seed=intervals.seed,
            deviations=[one for group in measured for one in group.deviations],
        )
    )
    return Result(
        spec=SpecInfo(name=spec.name, fingerprint=spec.fingerprint, definition=spec.definition),
        data=DataInfo(
            rows=survey.rows,
            dropped=survey.dropped,
            fingerprint=survey.fingerprint(),
            digests=survey.stored_digests(),
            classes=classes,
            positive_label=canonical(classes[1]) if spec.task == "binary" else None,
            slices=[group.info for group in measured],
        ),
        values=[value for group in measured for value in group.values],
        warnings=warnings,
        threshold=threshold,
        metric_info={
            key: MetricInfo(
                definition=entry.definition() | (order if entry.metric.needs_class_order() else {}),
                better=entry.metric.better,
                resampled=all(statistic.resampled for statistic in entry.metric.statistics()),
                plugin=plugins[type(entry.metric)].name,
            )
            for key, entry in spec.metrics.items()
        },
        plugins={plugin.name: plugin.version for plugin in plugins.values()},
        charts=charts,
        resamples=resamples,
    )
