"""Makes the two tables of a watch ready to be scanned, as every step of monitoring gets them.

The *reference* is a labelled table on which the model was good enough. The *data* is what the model has scored since,
and its rows may lack a target. Both are read with the same classes and the same bins, so that their values compare.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any, NamedTuple

from ..core.errors import DataError, quote_values
from ..core.notices import Notice
from ..core.rules import Slice
from ..core.statistic import Statistic, Summary
from ..engine.executors import Executor, make_executor, run_scan
from ..engine.measure import measure_with_reader, refuse_plain_functions_on_spark
from ..engine.preparation import bind_reader, resolve_bins_and_periods
from ..engine.profile import Profile
from ..engine.reader import Reader
from ..engine.scan import Scan
from ..engine.slicing import Slicer
from ..result.model import Result
from ..spec.model import Intervals, Spec
from ..spec.monitor import Monitor
from ..table.batch import get_column_names
from ..table.columns import normalize_column_name, require_column
from ..tasks.base import Task
from ..tasks.decoder import Decoder
from .census import Census, take_census
from .wrappers import number_rows_by_period

PERIOD_SLICE = "monitor.period"
"""The name under which the engine slices the monitored data by period."""


class ScoredTable(NamedTuple):
    """A table with a model's outputs, and all that it takes to scan it."""

    table: Any
    """A `Source` or a Spark DataFrame."""
    task: Task
    """The task whose column roles point at the outputs."""
    executor: Executor
    """Scans the table, with the row numbers from which the buckets come if it has no ids."""
    reader: Reader
    """Reads the labelled rows, with their buckets. Its slicers are the slices of `adjust_for`, with the reference's
    bins."""


@dataclass(frozen=True)
class MonitoredTables:
    """The reference and the monitored data, with what is known of them before any period is measured."""

    stated_spec: Spec
    """The user's spec."""
    spec: Spec
    """The same with intervals on, with only the slices of `adjust_for`, and without gates, charts or folds."""
    settings: Monitor
    reference: ScoredTable
    reference_result: Result
    """The spec's metrics on the reference, with their intervals."""
    reference_profile: Profile
    """What the scan of the reference recorded, such as its labels."""
    data: ScoredTable
    """The monitored data. Its rows may lack a target."""
    period_slicer: Slicer
    """Assigns the rows of `data` to their periods."""
    census: Census
    notices: Sequence[Notice] = ()
    """The notices that arose in opening the tables and in running a model."""
    has_late_weights: bool = False
    """Whether the data's weights come with its labels, so that a row has none until it is labelled."""

    @property
    def periods(self) -> list[str]:
        """The name of every period from the data's first to its last, including those without rows."""
        return list(self.census.sizes)

    def count_unused_groups(self) -> int:
        """Return at least how many judged queries the data lacks, other than those that the reference accounts for."""
        shares_judgements = self.reference.task.auxiliary is self.data.task.auxiliary
        reference_groups = self.reference_profile.rows if shares_judgements else 0
        return max(self.census.absent_groups - reference_groups, 0)


def prepare_tables(spec: Spec, reference: tuple[Any, Task], data: tuple[Any, Task]) -> MonitoredTables:
    """Measure the reference, and find the data's periods.

    Args:
        spec: A spec with the key `monitor`.
        reference: The opened reference with a model's outputs, and the task that reads it.
        data: The same for the monitored data, which has a column for its targets even if that is empty.

    Raises:
        DataError: If a table does not suit the spec. The message says so if it is the reference.
    """
    assert spec.monitor is not None
    settings = spec.monitor
    stated_spec, spec = spec, _reduce_spec(spec)
    time_column = require_column(settings.time, get_column_names(data[0]), "the time (`monitor.time`)")
    with blame_reference():
        _refuse_repeats(*reference)
        scored_reference = _bind_table(spec, *reference, skips_unlabelled=False)
        labels_profile = _require_labels(scored_reference)
    scored_data = _bind_table(spec, *data, skips_unlabelled=True)
    _require_same_outputs(scored_reference, scored_data)
    scored_reference, scored_data = _agree_on_classes(scored_reference, scored_data, labels_profile)
    _require_same_outputs(scored_reference, scored_data)  # a decoder may have found another output in the rows

    with blame_reference():
        reader, edges = resolve_bins_and_periods(scored_reference.reader, spec, scored_reference.executor, {})
        scored_reference = scored_reference._replace(reader=reader)
        result, profile = measure_with_reader(
            spec.model_copy(update={"slices": {}}),
            scored_reference.task,
            scored_reference.executor,
            reader.without_slices(),
        )
    result = result.with_fields(used=result.used.with_fields(bins=edges))

    census = take_census(scored_data.executor, scored_data.reader, time_column, settings.period)
    reader, _ = resolve_bins_and_periods(scored_data.reader, spec, scored_data.executor, edges)
    scored_data = scored_data._replace(reader=reader)
    if reader.binding.id is None and reader.binding.cluster is None:
        numbered = number_rows_by_period(scored_data.table, time_column, census.cut)
        scored_data = scored_data._replace(executor=make_executor(numbered, scored_data.task.auxiliary))
    period_slicer = Slicer(PERIOD_SLICE, (time_column,), {time_column: census.cut})
    return MonitoredTables(
        stated_spec, spec, settings, scored_reference, result, profile, scored_data, period_slicer, census
    )


@contextmanager
def blame_reference() -> Iterator[None]:
    """Make any DataError in the block say that it is about the reference, and not about the monitored data."""
    try:
        yield
    except DataError as error:
        error.args = (f"In the reference: {str(error).replace('The data has ', 'The table has ', 1)}",)
        raise


def _reduce_spec(spec: Spec) -> Spec:
    """Return the spec with intervals on, and without what only a release needs."""
    assert spec.monitor is not None
    return spec.model_copy(
        update={
            "intervals": spec.intervals or Intervals(),
            "slices": {name: spec.slices.get(name) or Slice(columns=(name,)) for name in spec.monitor.adjust_for},
            "columns": spec.columns.model_copy(update={"fold": None, "repeat": None}),
            "artifacts": {},
            "gates": (),
            "discover": None,
        }
    )


def _refuse_repeats(table: Any, task: Task) -> None:
    """Raise DataError for the repeats of a cross-validation. Its folds can be pooled, since each has other rows."""
    repeat_column = task.columns.find_role_column("repeat", get_column_names(table)) if task.columns.fold else None
    if repeat_column:
        raise DataError(
            f"Column {repeat_column!r} numbers the repeats of a cross-validation, so each row would count several "
            "times. Pass the rows of one repeat, without that column and with `columns: {repeat: null}`."
        )


def _bind_table(spec: Spec, table: Any, task: Task, skips_unlabelled: bool) -> ScoredTable:
    """Return the table with a reader that does not know the classes yet. Any folds are pooled."""
    refuse_plain_functions_on_spark(spec, table)
    task = task.with_columns(fold=None, repeat=None)
    executor = make_executor(table, task.auxiliary)
    reader = bind_reader(spec, task, executor.names)
    # A judged query that the data lacks has no time. The reference must leave such queries out too, to compare.
    reader = replace(reader, skips_unlabelled=skips_unlabelled, skips_absent_groups=True, assigns_buckets=True)
    return ScoredTable(table, task, executor, reader)


def _require_labels(reference: ScoredTable) -> Summary | None:
    """Raise DataError unless the reference has a labelled row. Return what its decoder records of those rows."""
    labelled = reference._replace(reader=replace(reference.reader, skips_unlabelled=True))
    profile = _profile_rows(labelled, reference.reader.decoder)
    if not (profile.rows or profile.dropped_rows):
        raise DataError(
            "No row has a label. Pass rows whose targets are known, such as the model's test set, or pass their labels "
            "as reference_labels= (--reference-labels)."
        )
    return profile.task_profile


def _require_same_outputs(reference: ScoredTable, data: ScoredTable) -> None:
    """Raise DataError if columns that the spec does not name would have the two tables read in different ways."""
    outputs = [list(table.reader.decoder.get_output_usages()) for table in (reference, data)]
    if set(map(normalize_column_name, outputs[0])) != set(map(normalize_column_name, outputs[1])):
        raise DataError(
            f"The model's outputs would be read from {quote_values(outputs[0])} in the reference, and from "
            f"{quote_values(outputs[1])} in the data, so the two would not compare. Give both tables the same columns, "
            "or name the outputs under the spec's `columns`."
        )


def _agree_on_classes(
    reference: ScoredTable, data: ScoredTable, labels_profile: Summary | None
) -> tuple[ScoredTable, ScoredTable]:
    """Return both tables with prepared decoders, each of which knows the classes that either table holds.

    A decoder learns its classes from the profiles of the scans that it asks for. Here it gets those of both tables.
    `labels_profile` is the reference's, for the case that only the data's decoder asks for a scan.
    """
    with blame_reference():
        _, reference_profiles = _prepare_decoder(reference, [])
    data, data_profiles = _prepare_decoder(data, reference_profiles or [labels_profile])
    reference, _ = _prepare_decoder(reference, data_profiles)
    return reference, data


def _prepare_decoder(
    scored: ScoredTable, other_profiles: Sequence[Summary | None]
) -> tuple[ScoredTable, list[Summary | None]]:
    """Prepare the table's decoder, with one of another table's profiles merged into each of its own, in order.

    Returns the table with that decoder, and its own profiles.
    """
    own_profiles = []
    profiles_to_merge = chain(other_profiles, repeat(None))

    def prescan(decoder: Decoder, *statistics: Statistic) -> tuple[Any, list[Any]]:
        own_profiles.append(_profile_rows(scored, decoder).task_profile)
        merged = Profile(task_profile=deepcopy(own_profiles[-1]))
        merged.merge(Profile(task_profile=deepcopy(next(profiles_to_merge))))
        return merged.task_profile, []

    decoder = scored.reader.decoder.prepare(prescan)
    return scored._replace(reader=replace(scored.reader, decoder=decoder)), own_profiles


def _profile_rows(scored: ScoredTable, decoder: Decoder) -> Profile:
    reader = replace(scored.reader.without_slices(), decoder=decoder, profiling=False, assigns_buckets=False)
    return run_scan(scored.executor, Scan(reader, {}), needs_rows=False).profile
