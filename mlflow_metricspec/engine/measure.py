"""The scans that a spec takes, and the result that they give."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..charts.artifact import Artifact, Setting
from ..core import limits
from ..core.errors import DataError, quote_values
from ..core.metric import Metric, MetricEntry, get_ideal_value
from ..core.notices import Notice
from ..core.statistic import ScanResult, Undefined
from ..core.threads import WORKERS, limit_blas_threads, map_in_threads
from ..inference.estimate import Estimate
from ..inference.stored import build_interval_basis
from ..plugins import registry
from ..result.model import Result
from ..result.records import Chart, DataInfo, MetricInfo
from ..result.resamples import CrossValidation, Fold, Resamples, pack_floats
from ..result.settings import SpecInfo, UsedSettings
from ..spec.model import Spec, build_metric_definition, build_task
from ..table import hashing
from ..table.batch import is_spark
from ..table.row_groups import DATA_CHANGED_MESSAGE
from ..tasks.base import Task
from ..tasks.decoder import ScanConclusion
from ..tasks.notices import THRESHOLD_NEEDED
from . import notices
from .counts import counts_among
from .cuts import Edges, with_cuts
from .dates import BY_DATE
from .diagnostics import diagnose
from .executors import Executor, executor_of
from .folds import FoldAverager, folds_of
from .groups import Measured, NamedGroup, measure_group, ordered_groups
from .output_digest import digests_by_metric
from .passes import reader_for, run_scan
from .plan import Plan, setting_of
from .profile import Profile
from .reader import Reader
from .scan import ALL_ROWS, GroupKey, Job, Scan, State
from .slicing import Texts

_WORTH_THREADS = 100_000  # rows


def measure(
    spec: Spec, data: Any, task: Task | None = None, *, constant: bool = False, edges: Edges | None = None
) -> Result:
    """Values, intervals and charts, without gates. `data` is a `Source` or a Spark DataFrame.

    `task` overrules the spec's columns and task keys. With `constant`, the task's constant model stands in for
    the data's predictions. `edges` stand in for the data's own quantiles.
    """
    task = task or build_task(spec)
    table = executor_of(data, task.auxiliary)
    plain = [key for key, entry in spec.metrics.items() if any(s.in_memory_only for s in entry.metric.statistics())]
    if plain and is_spark(data):
        raise DataError(
            f"A plain function runs in memory only, so Spark cannot give {quote_values(plain)}. "
            "Write it as a RowLoss or a Metric."
        )
    reader, edges = with_cuts(reader_for(spec, task, table, constant), spec, table, edges or {})
    result = _measured(spec, task, table, reader, plain=bool(plain))
    if edges:
        result = result.model_copy(update={"used": result.used.with_fields(bins=edges)})
    if spec.intervals and is_spark(data) and reader.binding.id is None:
        message = (
            "Without `columns.id`, rows on Spark are known by partition and position, so this evaluation "
            "pairs only with one on the very same partitions."
        )
        result = result.with_notices([notices.UNPAIRED_SPARK_ROWS.notice(message)])
    return result


def measure_constant_decisions(spec: Spec, data: Any, task: Task) -> dict[str, Result]:
    """The gated metrics of predicted labels under each constant decision, without intervals."""
    gated = {one.metric: replace(spec.metrics[one.metric], threshold=None) for one in spec.gates if not one.across}
    directed = {key: entry for key, entry in gated.items() if entry.metric.better != "neither"}
    metrics = {key: entry for key, entry in directed.items() if entry.metric.get_output_kinds() == {"prediction"}}
    table = executor_of(data, task.auxiliary)
    if (
        not metrics
        or not task.make_target_decoder(task.require_target(table.names), table.names).make_constant_decisions()
    ):
        return {}
    reader = replace(reader_for(spec, task, table), bucketed=False)
    lean = spec.model_copy(update={"metrics": metrics, "intervals": None, "artifacts": {}})
    if not any(gate.each for gate in spec.gates if gate.metric in metrics):
        reader, lean = reader.unsliced(), lean.model_copy(update={"slices": {}})
    reader = with_cuts(reader, lean, table, {})[0]
    # Flagging every row has a perfect recall, which is no news.
    perfect = {key: entry.metric.bounds[entry.metric.better == "higher"] for key, entry in metrics.items()}
    found = {}
    for name, decoder in reader.decoder.make_constant_decisions().items():
        result = _measured(lean, task, table, replace(reader, decoder=decoder), plain=True)
        values = [one for one in result.values if one.value != perfect[one.metric]]
        found[name] = result.model_copy(update={"values": values})
    return found


def _measured(spec: Spec, task: Task, table: Executor, reader: Reader, plain: bool) -> Result:
    decoder = reader.decoder
    setting = setting_of(spec, task, reader)
    plan = Plan.of(spec, setting, decoder)
    reader = replace(reader, keyed=any(need.statistic.reads_id_hashes for need in plan.needs), by_date=reader.resampled)
    state = run_scan(table, Scan(reader, {ALL_ROWS: plan.jobs}, plan.jobs[: plan.metric_jobs]))
    _check_ids(table, reader, state.profile)
    folds = _checked_folds(reader, state)
    concluded = decoder.conclude(state.profile.of_task, spec.metrics)
    if not concluded.has_predicted_labels and spec.artifacts is not None:
        _refuse_charts_of_labels(plan)
    threads = WORKERS if state.profile.rows > _WORTH_THREADS else 1
    map_in_threads(lambda one: one.sorted, sorted(state.distributions(), key=lambda one: -one.unbinned_count), threads)
    outputs = frozenset((*setting.outputs, "probability")) if concluded.has_probabilities else setting.outputs
    outputs = outputs if concluded.has_predicted_labels else outputs - {"prediction"}
    setting = replace(setting, threshold=setting.threshold if concluded.has_predicted_labels else None)
    setting = replace(setting, outputs=outputs, classes=concluded.classes, class_order=concluded.class_order)
    with np.errstate(all="ignore"):
        found = _scan_results(table, reader, plan, state)
        for need, whole in zip(plan.needs, found[ALL_ROWS], strict=True):
            need.statistic.check_whole_table(whole)
        charts = _charts(plan, found[ALL_ROWS], setting)

    def measured_in(group: NamedGroup) -> Measured:
        if folds:
            return FoldAverager(spec, plan, concluded.classes, folds, state, found).measure(group)
        dated = group.key.in_fold(BY_DATE)
        by_date = (state.groups[dated], found[dated]) if dated in found else None
        return measure_group(spec, plan, concluded.classes, group, found[group.key], by_date)

    groups = ordered_groups(spec, reader.binding.slicers, state)
    threads = 1 if plain else min(threads, len(groups))
    with limit_blas_threads(reader.resampled and threads > 1):
        measured = map_in_threads(measured_in, groups, threads)
    shares = plan.class_shares(state.groups[ALL_ROWS].summaries)
    result = _result(spec, reader, state.profile, concluded, measured, charts)
    result = result.model_copy(update={"class_shares": shares, "counts": counts_among(plan, found[ALL_ROWS])})
    result = result.with_notices(diagnose(spec, state.profile, measured, concluded, shares)).with_notices(
        notices.EMPTY_CHART.notice(f"The data gives nothing to show in the artifact {key!r}.")
        for key in spec.artifacts or ()
        if key not in charts
    )
    result = result.with_notices(_note_replaced_built_ins(spec, plan))
    if folds:
        cross_validation = CrossValidation(
            level=spec.intervals.level if spec.intervals else None,
            folds=list(folds.values()),
            values=[one for group in measured for one in group.by_fold],
            biases=[estimate.fold_bias if estimate else 0.0 for group in measured for estimate in group.estimates],
        )
        result = result.model_copy(update={"cross_validation": cross_validation})
    return result


def _note_replaced_built_ins(spec: Spec, plan: Plan) -> Iterator[Notice]:
    """Yield a note for each metric or chart of a plugin that is used in place of a built-in one of the same name."""
    in_use: list[Metric | Artifact] = [entry.metric for entry in spec.metrics.values()]
    in_use += [drawing.artifact for drawing in plan.drawings]
    for used in in_use:
        if registry.replaces_built_in(type(used)):
            kind = "metric" if isinstance(used, Metric) else "chart"
            plugin = registry.get_plugin(type(used))
            message = f"The {kind} {used.name!r} of the plugin {plugin.name!r} is used, not the built-in one."
            yield notices.PLUGIN_REPLACES_BUILT_IN.notice(message)


def _check_ids(table: Executor, reader: Reader, profile: Profile) -> None:
    """Refuse an id that is in two rows. The scan kept only hashes, so another one finds the row to name."""
    if len(twice := profile.ids.repeated()):
        table.run(Scan(replace(reader.unsliced(), repeated_key=int(twice[0])), {}))
        raise DataError(DATA_CHANGED_MESSAGE)


def _checked_folds(reader: Reader, state: State) -> dict[Texts, Fold]:
    """Empty without `columns.fold`."""
    binding = reader.binding
    if binding.fold_slicer is None:
        return {}
    folds = folds_of(binding.fold_slicer, state)
    if len(folds) > limits.USUAL_FOLDS and binding.id is None and binding.repeat is None:
        raise notices.FOLDS_OR_REPEATS.error(
            f"Column {binding.fold!r} has {len(folds):,} folds, which may be one cross-validation, or several repeats "
            "that are numbered through. Repeats that count as folds give intervals that are far too narrow. Name "
            "`columns.id` to show that each row is held out once, or name the repeats as `columns.repeat`."
        )
    return folds


def _scan_results(table: Executor, reader: Reader, plan: Plan, state: State) -> dict[GroupKey, list[ScanResult]]:
    """What each group found for each need, with a second scan if any statistic asks for one."""
    found: dict[GroupKey, list[ScanResult]] = {}
    jobs: dict[GroupKey, dict[int, Job]] = {}
    for key, group in state.groups.items():
        found[key], jobs[key] = plan.found(group.summaries, with_charts=key == ALL_ROWS), {}
        for index, (need, seen) in enumerate(zip(plan.needs, found[key], strict=False)):
            if (
                aggregator := need.statistic.make_follow_up_aggregator(
                    seen, reader.resampled and index < plan.metric_needs
                )
            ) is not None:
                jobs[key][index] = Job(aggregator, need.threshold, plan.jobs[plan.job_of_need[index]].error_context)
    if not any(jobs.values()):
        return found
    sliced = any(some for key, some in jobs.items() if key != ALL_ROWS)
    resampled = any(index < plan.metric_needs for some in jobs.values() for index in some)
    reader = replace(reader if sliced else reader.unsliced(), profiling=False, bucketed=resampled, by_date=resampled)
    again = table.run(Scan(reader, {key: list(some.values()) for key, some in jobs.items()}))
    for key, some in jobs.items():
        if some and (key not in again.groups or again.groups[key].rows != state.groups[key].rows):
            raise DataError(DATA_CHANGED_MESSAGE)
        for at, (index, job) in enumerate(some.items()):
            summary = again.groups[key].summaries[at]
            found[key][index] = replace(found[key][index], follow_up=job.aggregator, follow_up_summary=summary)
    return found


def _charts(plan: Plan, found: Sequence[ScanResult], setting: Setting) -> dict[str, Chart]:
    def view(index: int) -> Any:
        return plan.needs[index].statistic.estimate(found[index])

    charts = {}
    for drawing in plan.drawings:
        if drawing.needs_labels and "prediction" not in setting.outputs:
            continue
        with drawing.error_context, suppress(Undefined):
            views = [view(need) if isinstance(need, int) else list(map(view, need)) for need in drawing.needs]
            if (chart := drawing.artifact.chart(setting, *views)) is not None:
                charts[drawing.key] = registry.mark_chart_origin(chart, type(drawing.artifact))
    return charts


def _refuse_charts_of_labels(plan: Plan) -> None:
    if needy := [drawing.key for drawing in plan.drawings if drawing.needs_labels]:
        raise THRESHOLD_NEEDED.error(
            f"The artifact {quote_values(needy)} needs predicted labels, and the scores are no probabilities, so the "
            "default threshold of 0.5 does not fit them. State `threshold` in the spec."
        )


def _pack_deviations(estimate: Estimate | None) -> str | None:
    return (
        None
        if estimate is None or estimate.low is None or estimate.deviations is None
        else pack_floats(estimate.deviations)
    )


def _what_is_measured(entry: MetricEntry) -> dict[str, Any]:
    parameters = build_metric_definition(entry).items()
    return {name: value for name, value in parameters if name not in entry.metric.interval_parameters}


def _result(
    spec: Spec,
    reader: Reader,
    profile: Profile,
    concluded: ScanConclusion,
    measured: Sequence[Measured],
    charts: dict[str, Chart],
) -> Result:
    decoder, rows = reader.decoder, reader.binding
    columns = {
        "target": decoder.target,
        **decoder.get_outputs_by_role(),
        "weight": rows.weight,
        "id": not decoder.id and rows.id,
    }
    columns |= {"fold": rows.fold, "repeat": rows.repeat}
    used = [*(entry.metric for entry in spec.metrics.values()), *(spec.artifacts or {}).values()]
    plugins = {type(one): registry.get_plugin(type(one)) for one in used}  # type: ignore[arg-type]
    values = [value for group in measured for value in group.values]
    estimates = [estimate for group in measured for estimate in group.estimates]
    outputs, resamples = digests_by_metric(profile.outputs, spec.metrics), None
    if spec.intervals and reader.resampled:
        deviations = [_pack_deviations(estimate) for estimate in estimates]
        is_large = len(measured) > 1 and len(deviations) * spec.intervals.resamples > limits.FULL_RESAMPLES
        resamples = Resamples(
            version=hashing.HASH_VERSION,
            level=spec.intervals.level,
            count=spec.intervals.resamples,
            seed=spec.intervals.seed,
            deviations=deviations,
            unabridged=len(spec.metrics) if is_large else None,
        )
    return Result(
        spec=SpecInfo(name=spec.name, fingerprint=spec.fingerprint, definition=spec.definition),
        data=DataInfo(
            rows=profile.rows,
            dropped=profile.dropped,
            fingerprint=profile.fingerprint(),
            digests=profile.stored_digests(),
            classes=list(concluded.classes),
            positive_label=concluded.positive_label,
            slices=[group.info for group in measured],
        ),
        values=values,
        threshold=decoder.threshold if concluded.has_predicted_labels else None,
        metric_info={
            key: MetricInfo(
                definition=_what_is_measured(entry) | decoder.get_implied_parameters(entry),
                better=entry.metric.better,
                resampled=bool(rows.fold) or all(statistic.can_be_resampled for statistic in entry.metric.statistics()),
                plugin=plugins[type(entry.metric)].name,
                ideal=get_ideal_value(entry.metric),
                meaning_above_best=type(entry.metric).meaning_above_best,
            )
            for key, entry in spec.metrics.items()
        },
        plugins={plugin.name: plugin.version for plugin in plugins.values()},
        charts=charts,
        resamples=resamples,
        interval_basis=build_interval_basis(values, estimates, outputs) if spec.intervals else None,
        used=UsedSettings(columns={role: name for role, name in columns.items() if name}),
    )
