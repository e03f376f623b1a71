"""Measures how far each watched column's distribution in each period lies from the reference's.

The watched columns are the model's outputs and the *features* that `monitor.drift` lists. Every row counts, with or
without a label.

    drift_survey.py  chooses each column's bins from the reference, and refuses ids and free text
    drift_bins.py    puts cells into those bins
    drift_scan.py    reads a table, and counts its values by period and bin
    psi.py           turns two sets of counts into the population stability index (PSI) and its interval
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..core.errors import DataError, quote_values
from ..core.notices import Notice
from ..engine.executors import make_executor
from ..engine.preparation import build_reader
from ..table.batch import get_column_names
from ..table.columns import find_column, require_column
from ..tasks.decoder import Decoder
from ..tasks.watched_outputs import WatchedOutput
from .drift_bins import Bins, CategoryBins
from .drift_scan import CountsByPeriod, WatchedTable, count_columns
from .drift_survey import choose_bins, make_id_error
from .notices import COLUMN_ALL_MISSING, NEW_CATEGORY
from .psi import BinCounts, estimate_psi, stack_counts
from .records import PeriodDrift, WatchedColumn
from .tables import MonitoredTables, ScoredTable

_MAX_NAMED_PERIODS = 2
_NEW_SHARE_STANDARD_ERRORS = 4


@dataclass(frozen=True)
class Drift:
    """The drift of every watched column. The inner mappings are by the column's name."""

    columns: dict[str, WatchedColumn]
    """The model's outputs come first."""
    periods: dict[str, dict[str, PeriodDrift]]
    """By the name of each period, including those without rows."""
    reference_counts: dict[str, BinCounts]
    period_counts: dict[str, dict[str, BinCounts]]
    """The counts from which an alarm gathers its evidence. The mapping of a period without rows is empty."""
    notices: list[Notice]


def measure_drift(tables: MonitoredTables) -> Drift:
    """Return the distribution of each watched column in the reference, and its PSI in each period.

    Raises DataError if a table lacks a watched column, or if a feature holds ids, free text, lists or records.
    """
    spec = tables.spec
    assert spec.intervals is not None
    task = tables.reference.task
    decoder = build_reader(spec, task, make_executor(tables.reference.table, task.auxiliary)).decoder
    outputs = decoder.get_watched_outputs(spec.metrics)
    features = _list_features(tables, outputs)
    reference = _bind_columns(tables, tables.reference, "reference", decoder, outputs | features)
    data = _bind_columns(tables, tables.data, "data", decoder, outputs | features)

    reference_executor = make_executor(tables.reference.table)
    bins = choose_bins(reference_executor, reference, features)
    in_reference = count_columns(reference_executor, reference, bins)
    in_data = count_columns(make_executor(tables.data.table), replace(data, period_slicer=tables.period_slicer), bins)

    drift = Drift({}, {period: {} for period in tables.periods}, {}, {period: {} for period in tables.periods}, [])
    for name, column_bins in bins.items():
        reference_counts = in_reference[name].counts[None]
        counts = {period: in_data[name].counts[period] for period in tables.periods if period in in_data[name].counts}
        drift.columns[name] = WatchedColumn(
            is_output=name in outputs,
            kind=column_bins.kind,
            bins=column_bins.names,
            shares=reference_counts.shares.tolist(),
        )
        drift.reference_counts[name] = reference_counts
        drift_by_period = _compare_periods(reference_counts, counts, spec.intervals.level)
        for period in tables.periods:
            drift.periods[period][name] = drift_by_period.get(period, PeriodDrift())
        for period, period_counts in counts.items():
            drift.period_counts[period][name] = period_counts
        drift.notices.extend(_check_column(name, column_bins, reference_counts, counts, in_data[name]))
    return drift


def _compare_periods(reference: BinCounts, counts: Mapping[str, BinCounts], level: float) -> dict[str, PeriodDrift]:
    """Return one column's drift in each of these periods, which all have rows."""
    if not counts:
        return {}
    samples = stack_counts(list(counts.values()))
    estimate = estimate_psi(reference, samples)
    lows, highs = estimate.compute_interval(level)
    return {
        period: PeriodDrift(psi=float(psi), low=float(low), high=float(high), shares=shares.tolist())
        for period, psi, low, high, shares in zip(counts, estimate.psi, lows, highs, samples.shares, strict=True)
    }


# Finding the columns


def _list_features(tables: MonitoredTables, outputs: Mapping[str, WatchedOutput]) -> dict[str, WatchedOutput]:
    """Return how to read each column of `monitor.drift` that is not already watched as an output of that name."""
    names = get_column_names(tables.data.table)
    id_column = tables.reference.task.columns.id
    features = {}
    for name in tables.settings.drift:
        if id_column and find_column(name, [id_column]):
            raise make_id_error(name, "the spec names it as `columns.id`")
        if find_column(name, [tables.settings.time]):
            raise DataError(
                f"`monitor.drift` lists {name!r}, which is `monitor.time`, and so differs in every period. Remove it "
                "from the list."
            )
        output_name = find_column(name, list(outputs))
        if output_name is None:
            features[name] = WatchedOutput({name: "either"}, kind=None)
        elif find_column(name, names) and not find_column(name, list(outputs[output_name].columns)):
            raise DataError(
                f"`monitor.drift` lists {name!r}, which may be the column of that name, or the model's output, which "
                f"is watched as {output_name!r} and read from {quote_values(outputs[output_name].columns)}. To watch "
                "the column, rename it. The output is always watched, and need not be listed."
            )
    return features


def _bind_columns(
    tables: MonitoredTables, scored: ScoredTable, noun: str, decoder: Decoder, watched: Mapping[str, WatchedOutput]
) -> WatchedTable:
    """Return how to read one of the two tables, which messages call `noun`. `decoder` is the reference's."""
    names = get_column_names(scored.table)

    def require(column: str, role: str) -> str:
        try:
            return require_column(column, names, role)
        except DataError as error:
            error.args = (str(error).replace("The data", f"The {noun}", 1),)
            raise

    bound = {}
    for name, output in watched.items():
        role = "`monitor.drift`" if name in tables.settings.drift else f"the model's {name}"
        bound[name] = replace(
            output, columns={require(column, role): usage for column, usage in output.columns.items()}
        )

    # The items of one query, or the forecasts of one series, are not independent.
    cluster = scored.task.stated_cluster or scored.task.default_cluster
    cluster_columns: Sequence[str] | None = None
    if decoder.row_grouping and not scored.task.stated_cluster:
        cluster_columns = [require(name, "grouping its rows") for name in decoder.row_grouping.key_columns[0].names]
    elif cluster:
        cluster_columns = [require(cluster, "`intervals.cluster`")]
    weight = scored.task.columns.weight
    return WatchedTable(bound, weight and require(weight, "the weight"), cluster_columns, tables.spec.missing == "drop")


# Findings


def _check_column(
    name: str, bins: Bins, reference: BinCounts, counts: Mapping[str, BinCounts], in_data: CountsByPeriod
) -> Iterator[Notice]:
    """Yield a note if the column is all missing in some periods, and one if it has new categories."""
    missing_periods = [period for period, sample in counts.items() if not sample.shares[:-1].any()]
    if missing_periods and reference.shares[:-1].any():
        yield COLUMN_ALL_MISSING.notice(f"Column {name!r} has only missing values in {_name_periods(missing_periods)}.")

    if isinstance(bins, CategoryBins):
        new_shares = {period: in_data.new_weights[period] / sample.weights.sum() for period, sample in counts.items()}
        # In a long tail some categories are always new, so only a share well above the expected one is news.
        expected = bins.expected_new_share
        new_periods = []
        for period, share in new_shares.items():
            if share > expected and (not expected or _is_beyond_chance(share, expected, reference, counts[period])):
                new_periods.append(period)
        if new_periods:
            yield NEW_CATEGORY.notice(
                f"Column {name!r} has categories that the reference lacks in {_name_periods(new_periods)}. They make "
                f"up to {100 * max(new_shares.values()):.3g}% of a period's rows."
            )


def _is_beyond_chance(share: float, expected_share: float, reference: BinCounts, sample: BinCounts) -> bool:
    """Return whether a share is far above the expected one. A share's root has a variance of at most 1 / (4 × rows)."""
    standard_error = (1 / reference.size + 1 / sample.size) ** 0.5 / 2
    return bool(share**0.5 - expected_share**0.5 > _NEW_SHARE_STANDARD_ERRORS * standard_error)


def _name_periods(periods: Sequence[str]) -> str:
    """Return a phrase such as "2026-W03 and 2026-W04", or "12 periods from 2026-W03 to 2026-W20"."""
    if len(periods) > _MAX_NAMED_PERIODS:
        return f"{len(periods):,} periods from {periods[0]} to {periods[-1]}"
    return " and ".join(periods)
