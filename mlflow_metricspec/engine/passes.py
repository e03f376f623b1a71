"""Binds a spec to a table, and makes the passes over it that need no plan."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..core.errors import DataError, quote_values
from ..core.statistic import ScanResult, Statistic
from ..spec.model import Spec, build_task
from ..table.batch import ColumnUsage
from ..tasks.base import Task
from ..tasks.decoder import Decoder
from .binding import bind_rows, with_amounts_and_slices
from .diagnostics import counted_notices
from .executors import Executor, executor_of
from .reader import Reader
from .resampling import SampleSize, SampleSizeAggregator
from .scan import ALL_ROWS, Job, Scan, State


def profile_targets(spec: Spec, data: Any, task: Task) -> Any:
    """What the task's decoder learns of the targets alone."""
    table = executor_of(data, task.auxiliary)
    reader = _target_reader(spec, task, table)
    return _prescan(table, reader, reader.decoder)[0]


def fingerprint_data(spec: Spec, data: Any) -> str:
    """Return the data fingerprint that a result on this table has, unless it drops rows for a missing prediction."""
    table = executor_of(data)
    reader = _target_reader(spec, build_task(spec), table)
    reader = replace(reader, decoder=reader.decoder.prepare(partial(_prescan, table, reader)))
    return run_scan(table, Scan(reader, {ALL_ROWS: []})).profile.fingerprint()


def _target_reader(spec: Spec, task: Task, table: Executor) -> Reader:
    decoder = task.make_target_decoder(task.require_target(table.names), table.names)
    return Reader(bind_rows(spec, task, decoder, table.names), decoder, spec.missing == "drop")


def reader_for(spec: Spec, task: Task, table: Executor, constant: bool = False) -> Reader:
    decoder = task.make_decoder(task.require_target(table.names), table.names, spec.metrics)
    binding = bind_rows(spec, task, decoder, table.names)
    if not decoder.has_scores and (needy := [key for key, entry in spec.metrics.items() if entry.needs_scores()]):
        raise decoder.make_no_scores_error(f"the metrics {quote_values(needy)}")
    if decoder.prediction == decoder.target:
        raise DataError(f"Column {decoder.target!r} is named as both the target and the prediction.")
    binding = with_amounts_and_slices(binding, spec, task, decoder, table.names)
    reader = Reader(binding, decoder, spec.missing == "drop")
    prescan = partial(_prescan, table, reader)
    decoder = decoder.prepare(prescan)
    decoder = decoder.as_constant_baseline(prescan) if constant else decoder
    return replace(reader, decoder=decoder, bucketed=spec.intervals is not None)


def model_outputs(spec: Spec, task: Task, names: Sequence[str]) -> dict[str, ColumnUsage]:
    """Return the columns that the task reads as one model's outputs, in a table with these `names`."""
    decoder = task.make_decoder(task.require_target(names), names, spec.metrics)
    binding = with_amounts_and_slices(bind_rows(spec, task, decoder, names), spec, task, decoder, names)
    return binding.output_usages(decoder)


def _prescan(table: Executor, reader: Reader, decoder: Decoder, *statistics: Statistic) -> tuple[Any, list[Any]]:
    aggregators = [SampleSizeAggregator(0), *(one.make_aggregator(decoder.contrast) for one in statistics)]
    plain = replace(reader.unsliced(), decoder=decoder, profiling=False)
    state = run_scan(table, Scan(plain, {ALL_ROWS: [Job(aggregator) for aggregator in aggregators]}))
    sample_size, *summaries = state.groups[ALL_ROWS].summaries
    assert isinstance(sample_size, SampleSize)
    found = (ScanResult(decoder.contrast, sample_size.weight, summary) for summary in summaries)
    return state.profile.of_task, [one.estimate(next(found)) for one in statistics]


def run_scan(table: Executor, scan: Scan) -> State:
    state = table.run(scan)
    if not (profile := state.profile).rows:
        left_out = {"have a missing value": profile.dropped, "have weight 0": profile.weightless}
        reasons = " and ".join(f"{count:,} {why}" for why, count in left_out.items() if count)
        reasons = reasons or " ".join(notice.message for notice in counted_notices(profile)).rstrip(".")
        raise DataError(f"No rows are left to evaluate: {reasons}." if reasons else "The data has no rows.")
    return state
