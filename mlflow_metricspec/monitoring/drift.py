"""Measures how far each watched column's distribution in each period lies from the reference's.

The watched columns are the model's outputs and the *features* that `monitor.drift` lists. Every row counts, with or
without a label.

    drift_survey.py  chooses each column's bins from the reference, and refuses ids and free text
    drift_bins.py    puts cells into those bins
    drift_scan.py    reads a table, and counts its values by period and bin
    psi.py           turns two sets of counts into the population stability index (PSI) and its interval
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..core.errors import DataError, quote_values
from ..core.notices import NoticeKind
from ..engine.executors import make_executor
from ..table.columns import find_column, require_column
from ..tasks.watched_outputs import WatchedOutput
from .drift_bins import Bins, CategoryBins
from .drift_scan import CountsByPeriod, WatchedTable, count_columns
from .drift_survey import choose_bins, make_id_error
from .notices import COLUMN_ALL_MISSING, NEW_CATEGORY
from .psi import BinCounts, estimate_psi, stack_counts
from .records import PeriodDrift, WatchedColumn
from .tables import MonitoredTables, ScoredTable, blame_reference

_NEW_SHARE_STANDARD_ERRORS = 4


@dataclass(frozen=True)
class Drift:
    """The drift of every watched column. Each mapping by period has every period, including those without rows."""

    columns: dict[str, WatchedColumn]
    """The watched columns by name, with the model's outputs first."""
    reference_counts: dict[str, BinCounts]
    periods: dict[str, dict[str, PeriodDrift]]
    """By period, and then by column."""
    period_counts: dict[str, dict[str, BinCounts]]
    """The counts from which an alarm gathers its evidence: by period, and then for each column that has values."""
    findings: dict[str, dict[str, list[str]]]
    """By period, and then by the code of a notice: the columns that give cause for it."""


def measure_drift(tables: MonitoredTables) -> Drift:
    """Return the distribution of each watched column in the reference, and its PSI in each period.

    Raises DataError if a table lacks a watched column, or if a feature holds ids, free text, lists or records.
    """
    reference_outputs = tables.reference.reader.decoder.get_watched_outputs(tables.spec.metrics)
    data_outputs = tables.data.reader.decoder.get_watched_outputs(tables.spec.metrics)
    # One table may have an output that no metric needs, such as predicted labels beside the scores.
    outputs = {name: output for name, output in reference_outputs.items() if name in data_outputs}
    features = _list_features(tables, outputs)
    data = _bind_columns(tables, tables.data, {name: data_outputs[name] for name in outputs} | features)
    data = replace(data, period_slicer=tables.period_slicer)

    # These executors leave out a task's second table, whose rows are no part of any distribution.
    with blame_reference():
        reference = _bind_columns(tables, tables.reference, outputs | features)
        reference_executor = make_executor(tables.reference.table)
        bins = choose_bins(reference_executor, reference, features)
        in_reference = count_columns(reference_executor, reference, bins)
    reference_counts = {name: counted.counts[None] for name, counted in in_reference.items() if counted.counts}
    bins = {name: bins[name] for name in reference_counts}  # the reference may lack every rating of a rated column
    in_data = count_columns(make_executor(tables.data.table), data, bins)

    assert tables.spec.intervals is not None
    drift = Drift(
        columns={},
        reference_counts=reference_counts,
        periods={period: dict.fromkeys(bins, PeriodDrift()) for period in tables.periods},
        period_counts={period: {} for period in tables.periods},
        findings={period: {} for period in tables.periods},
    )
    for name, column_bins in bins.items():
        shares = reference_counts[name].shares.tolist()
        drift.columns[name] = WatchedColumn(
            is_output=name in outputs, kind=column_bins.kind, bins=column_bins.names, shares=shares
        )
        _add_periods(drift, name, column_bins, in_data[name], tables.spec.intervals.level)
    return drift


def _add_periods(drift: Drift, name: str, bins: Bins, counted: CountsByPeriod, level: float) -> None:
    """Add one column's PSI, counts and findings to each of the drift's periods in which it has values."""
    periods = [period for period in drift.periods if period in counted.counts]
    if not periods:
        return
    reference = drift.reference_counts[name]
    estimate = estimate_psi(reference, stack_counts([counted.counts[period] for period in periods]))
    lows, highs = estimate.compute_interval(level)
    for period, psi, low, high in zip(periods, estimate.psi.tolist(), lows.tolist(), highs.tolist(), strict=True):
        counts = counted.counts[period]
        drift.periods[period][name] = PeriodDrift(psi=psi, low=low, high=high, shares=counts.shares.tolist())
        drift.period_counts[period][name] = counts
        finding = _find_cause_for_notice(bins, reference, counts, counted.new_weights[period])
        if finding:
            drift.findings[period].setdefault(finding.code, []).append(name)


def _find_cause_for_notice(bins: Bins, reference: BinCounts, counts: BinCounts, new_weight: float) -> NoticeKind | None:
    """Return the kind of notice that a column deserves in one period, if it is all missing or has new categories."""
    if not counts.shares[:-1].any():  # the last bin is that of missing values
        return COLUMN_ALL_MISSING if reference.shares[:-1].any() else None
    if not new_weight or not isinstance(bins, CategoryBins):
        return None
    if not bins.expected_new_share:
        return NEW_CATEGORY
    # In a long tail some categories are always new, so only a share far above the expected one is news. The root of a
    # share has a variance of at most 1 / (4 × rows).
    excess = (new_weight / counts.weights.sum()) ** 0.5 - bins.expected_new_share**0.5
    standard_error = (1 / reference.size + 1 / counts.size) ** 0.5 / 2
    return NEW_CATEGORY if excess > _NEW_SHARE_STANDARD_ERRORS * standard_error else None


# Finding the columns


def _list_features(tables: MonitoredTables, outputs: Mapping[str, WatchedOutput]) -> dict[str, WatchedOutput]:
    """Return how to read each column of `monitor.drift` that is not already watched as an output of that name."""
    id_column = tables.data.reader.binding.id  # which may also be a ranking's query
    features = {}
    for name in tables.settings.drift:
        if id_column and find_column(name, [id_column]):
            raise make_id_error(name, "the spec's `columns` say that it identifies the rows")
        output_name = find_column(name, list(outputs))
        if output_name is None:
            features[name] = WatchedOutput({name: "category"}, kind=None)
            continue
        output_columns = list(outputs[output_name].columns)
        if find_column(name, tables.data.executor.names) and not find_column(name, output_columns):
            raise DataError(
                f"`monitor.drift` lists {name!r}, which may mean the column of that name, or the model's output, which "
                f"is watched as {output_name!r} and read from {quote_values(output_columns)}. To watch the column, "
                "rename it. The output is always watched, and need not be listed."
            )
    return features


def _bind_columns(tables: MonitoredTables, scored: ScoredTable, watched: Mapping[str, WatchedOutput]) -> WatchedTable:
    """Return how to read the watched columns of one of the two tables. Raises DataError if it lacks a column."""
    names = scored.executor.names
    bound = {}
    for name, output in watched.items():
        columns = {require_column(column, names, "`monitor.drift`"): usage for column, usage in output.columns.items()}
        bound[name] = replace(output, columns=columns)

    # Weights that arrive with the labels would hide the rows that have none yet, so both tables then go without.
    binding = scored.reader.binding
    weight = None
    if binding.weight and not tables.has_late_weights:
        weight = require_column(binding.weight, names, "the weight")
    row_grouping = scored.reader.decoder.row_grouping
    cluster_columns: Sequence[str] | None = None
    if row_grouping and not scored.task.stated_cluster:  # the rows of one query or series are not independent
        cluster_columns = row_grouping.key_columns[0].names
    elif binding.cluster:
        cluster_columns = [require_column(binding.cluster, names, "`intervals.cluster`")]
    return WatchedTable(bound, weight, cluster_columns, drops_missing=tables.spec.missing == "drop")
