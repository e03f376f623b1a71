"""The tables of a watch: its alarms, its periods, and the columns that moved."""

from collections.abc import Sequence
from dataclasses import replace

from ...charts.wording import (
    describe_definition,
    describe_direction,
    format_compact,
    format_number,
    format_percent,
    shorten,
)
from ...monitoring.records import PeriodDrift, RaisedAlarm, Watch, WatchedPeriod
from ..document import Cell, Row, Table, TextTable
from ..metric_tables import NO_VALUE, format_difference, format_interval, format_interval_heading
from .answers import format_change, format_psi, list_judged_periods, list_metrics, name_subject
from .moves import Move, get_span

_MAX_BIN_WIDTH = 24  # the table of a column's shares has each name in full


def make_alarms_table(watch: Watch) -> TextTable:
    """Return a row for each time that an alarm was raised, the latest first."""
    rows = [
        [name_subject(alarm), _describe_size(alarm), alarm.since, alarm.raised, alarm.ended or "still active"]
        for alarm in reversed(watch.alarms)
    ]
    return TextTable(["alarm on", "change", "since", "raised", "ended"], rows)


def _describe_size(alarm: RaisedAlarm) -> str:
    if alarm.metric is None:
        return f"PSI {format_psi(alarm.change)} (limit {format_compact(alarm.psi_above or 0)})"
    return f"{format_change(alarm.change, '+')} (margin {format_change(alarm.worse_by or 0)})"


def make_periods_table(watch: Watch, metric: str, shown_periods: Sequence[WatchedPeriod]) -> Table:
    """Return one metric's table, with a row for the reference and then one for each of these periods."""
    values = [period.metrics[metric] for period in watch.periods]
    has_split = any(value.within is not None for value in values)
    has_estimates = any(value.estimated is not None for value in values)
    interval_heading = format_interval_heading(watch.level)

    headings = [Cell(watch.row_nouns[1]), Cell("labelled"), Cell("value", interval_heading)]
    if has_split:
        headings += [Cell("mix"), Cell("within", interval_heading)]
    if has_estimates:
        headings.append(Cell("estimate"))

    reference_interval = format_interval(*watch.reference_info.intervals.get(metric) or (None, None))
    reference_cells = [Cell(f"{watch.reference_info.rows:,}"), Cell("")]
    reference_cells.append(Cell(format_number(watch.reference[metric]), reference_interval))
    reference_cells += [Cell("")] * (len(headings) - len(reference_cells))
    rows = [Row("reference", reference_cells)]

    alarmed_periods = {
        period.period
        for alarm in watch.alarms
        if alarm.metric == metric
        for period in watch.periods[get_span(watch, alarm)]
    }
    for period in shown_periods:
        value = period.metrics[metric]
        tone = "worse" if period.is_judged and period.period in alarmed_periods else ""
        cells = [Cell(f"{period.rows:,}"), _make_labelled_cell(period), _make_value_cell(period, metric, tone)]
        if has_split:
            within_interval = format_interval(value.within_low, value.within_high, "+")
            cells += [Cell(format_difference(value.mix)), Cell(format_difference(value.within), within_interval)]
        if has_estimates:
            cells.append(Cell(NO_VALUE if value.estimated is None else format_number(value.estimated)))
        remarks = [value.reason] if value.reason and period.is_judged else []
        rows.append(Row(period.period, cells, remarks))

    notes = []
    if any(period.rows and not period.is_judged for period in shown_periods):
        notes.append(f"* Under {format_percent(watch.min_labelled)} labelled, so not judged.")
    if has_split:
        notes.append("The change from the reference has two parts: the mix of groups, and the model within them.")
    if has_estimates:
        notes.append("The estimate is from the scores alone.")
    return Table(_write_title(watch, metric), watch.period, headings, rows, " ".join(notes))


def narrow_periods_table(table: Table) -> Table:
    """Make a table of periods fit a terminal, by leaving out the counts of rows and every interval but the value's."""

    def narrow(cells: Sequence[Cell]) -> list[Cell]:
        _rows, labelled, value, *others = cells
        return [labelled, value, *(replace(cell, detail="") for cell in others)]

    rows = [replace(row, cells=narrow(row.cells)) for row in table.rows]
    return replace(table, headings=narrow(table.headings), rows=rows)


def make_overview_table(watch: Watch) -> Table:
    """Return a row for each metric, with its value in the reference and in the last period that was judged."""
    judged_periods = list_judged_periods(watch)[-1:]
    alarmed_metrics = {alarm.metric for alarm in watch.alarms if alarm.active}
    rows = []
    for metric in list_metrics(watch):
        tone = "worse" if metric in alarmed_metrics else ""
        cells = [_make_value_cell(period, metric, tone) for period in judged_periods]
        reference_cell = Cell(format_number(watch.reference[metric]))
        rows.append(Row(metric, [reference_cell, *cells], definition=describe_definition(watch, metric)))
    headings = [Cell(period.period, format_interval_heading(watch.level)) for period in judged_periods]
    return Table("", "metric", [Cell("reference"), *headings], rows)


def _write_title(watch: Watch, metric: str) -> str:
    """Return a metric's key with what defines it and its direction: "ndcg (k=10, higher is better)"."""
    info = watch.metric_info[metric]
    phrases = [describe_definition(watch, metric), describe_direction(info.better, info.ideal)]
    return f"{metric} ({', '.join(filter(None, phrases))})"


def _make_labelled_cell(period: WatchedPeriod) -> Cell:
    if not period.rows:
        return Cell(NO_VALUE)
    share = format_percent(period.labelled / period.rows)
    return Cell(share) if period.is_judged else Cell(f"*{share}", tone="inconclusive")


def _make_value_cell(period: WatchedPeriod, metric: str, tone: str) -> Cell:
    value = period.metrics[metric]
    if value.value is None:
        return Cell("undefined" if period.is_judged else NO_VALUE)
    return Cell(format_number(value.value), format_interval(value.low, value.high), tone=tone)


def make_moves_table(watch: Watch, moves: Sequence[Move]) -> Table:
    """Return a row for each moved column, with its PSI and the bin that changed most."""
    rows = []
    for move in moves:
        shift = Cell(_describe_largest_shift(watch, move), is_name=True)
        rows.append(Row(move.column, [Cell(move.period), _make_psi_cell(move.drift), shift]))
    psi_heading = Cell("PSI", format_interval_heading(watch.level))
    return Table(
        "Moved columns", "column", [Cell(watch.period), psi_heading, Cell("largest shift", is_name=True)], rows
    )


def _describe_largest_shift(watch: Watch, move: Move) -> str:
    """Name the bin whose share has changed most."""
    column = watch.columns[move.column]
    bins = zip(column.bins, column.shares, move.drift.shares, strict=True)
    name, before, after = max(bins, key=lambda entry: (round(abs(entry[2] - entry[1]), 9), entry[2]))
    return f"{shorten(name, _MAX_BIN_WIDTH)}: {format_percent(before)} to {format_percent(after)}"


def make_shares_table(watch: Watch, move: Move) -> Table:
    """Return a row for each of a moved column's bins that holds any rows, with its share before and after."""
    column = watch.columns[move.column]
    rows = [
        Row(name, [Cell(format_percent(before)), Cell(format_percent(after))])
        for name, before, after in zip(column.bins, column.shares, move.drift.shares, strict=True)
        if before or after
    ]
    return Table("", "values", [Cell("reference"), Cell(move.period)], rows)


def make_latest_drift_table(watch: Watch) -> Table:
    """Return a row for each watched column, with its PSI in the last period."""
    last = watch.periods[-1]
    rows = [Row(name, [_make_psi_cell(last.drift[name])]) for name in watch.columns]
    return Table("", "column", [Cell("PSI", format_interval_heading(watch.level))], rows, scrolls=True)


def _make_psi_cell(drift: PeriodDrift) -> Cell:
    if drift.psi is None:
        return Cell(NO_VALUE)
    has_interval = drift.low is not None and drift.high is not None
    return Cell(format_psi(drift.psi), f"[{format_psi(drift.low)}, {format_psi(drift.high)}]" if has_interval else "")
