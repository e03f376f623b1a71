"""What a report says, as plain text. The terminal, Markdown and the page each lay it out and escape it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..analysis.comparison import operating_point
from ..analysis.gates import WORST_FIRST, verdict_sentence, worst
from ..charts.wording import counted, number
from ..charts.worst_first import DIRECTIONS, by_slice, change, compared, leading, slice_label, undersized
from ..core.batch import find_column
from ..core.result import GateResult, Result, Value, Verdict

_NOTHING = "–"


@dataclass(frozen=True)
class Cell:
    number: str
    interval: str = ""
    change: str = ""
    """'better' or 'worse', when the whole interval of a difference says so."""


@dataclass(frozen=True)
class Row:
    label: str
    cells: list[Cell]
    remarks: list[str] = field(default_factory=list)
    direction: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    corner: str
    headings: list[Cell]
    rows: list[Row]
    footer: str = ""
    leading: bool = True


def facts(result: Result) -> list[str]:
    """What was measured, in a few words each."""
    data = result.data
    said = [result.spec.definition["task"], counted(data.rows, "row")]
    if data.dropped:
        said.append(f"{data.dropped:,} dropped")
    if data.positive_label is not None:
        said.append(f"positive label {data.classes[1]}")
    if result.threshold is not None:
        said.append(f"threshold {result.threshold}")
    stated = result.spec.definition.get("columns", {})
    for role, name in result.used.get("columns", {}).items():
        if isinstance(name, str) and not find_column(stated.get(role, role), [name]):
            said.append(f"{role} column {name}")
    return said


def baseline_line(result: Result) -> str:
    if (baseline := result.baseline) is None:
        return ""
    line = f"Baseline: {baseline.name}"
    if baseline.threshold == result.threshold:
        return line
    theirs, ours = map(operating_point, (baseline.threshold, result.threshold))
    return f"{line}, which uses {theirs} where the candidate uses {ours}"


def worst_verdict(judged: Sequence[Result]) -> Verdict | None:
    return worst(one.verdict for one in judged)


def gates_worst_first(result: Result) -> list[GateResult]:
    return sorted(result.gates, key=lambda gate: WORST_FIRST.index(gate.verdict))


def gates_in_brief(result: Result, most: int) -> tuple[list[GateResult], str]:
    """The first gates, and a line that counts the others."""
    gates = gates_worst_first(result)
    return gates[:most], f"Not shown: {tally(gates[most:])}." if gates[most:] else ""


def tally(gates: Sequence[GateResult]) -> str:
    verdicts = [gate.verdict for gate in gates]
    return ", ".join(f"{verdicts.count(one):,} {one}" for one in WORST_FIRST if one in verdicts)


def gate_count(result: Result) -> str:
    """For where the reasons follow at once."""
    if result.verdict == "pass":
        return verdict_sentence(result)
    return f"{counted(len(result.gates), 'gate')}: {tally(result.gates)}."


def gate_title(gate: GateResult) -> str:
    bound = ""
    if gate.bound is not None:  # as it was typed, unless it was worked out from a percentage
        typed = float(f"{gate.bound:.7g}") == gate.bound
        bound = f" {gate.bound:,.15g}" if typed else f" {number(gate.bound)}"
    return f"{gate.metric} {gate.rule.replace('_', ' ')}{bound}" + (f", {gate.where}" if gate.where else "")


def metrics_table(result: Result) -> Table:
    rows = [
        Row(value.metric, _cells(result, value), _remarks(value), _direction(result, value.metric))
        for value in result.values
        if value.slice_name is None
    ]
    for name, value in (result.baseline.only if result.baseline else {}).items():
        cells = [Cell(_NOTHING), Cell(number(value)), Cell(_NOTHING)]
        rows.append(Row(name, cells, ["Only the baseline has this metric."]))
    return Table("Metrics", "metric", _headings(result), rows)


def slice_tables(result: Result, most: int) -> list[Table]:
    """One table for each slice and metric, with its `most` worst rows. The leading ones come first."""
    groups = by_slice(result)
    first = [key for key in leading(result) if key in groups]
    return [_slice_table(result, *key, groups[key], most, key in first) for key in dict.fromkeys([*first, *groups])]


def slice_tables_in_brief(result: Result, most: int) -> tuple[list[Table], str]:
    """All of them if they hold at most `most` rows, else the leading ones and a line on where the rest are."""
    tables = slice_tables(result, most)
    few = sum(len(table.rows) for table in tables) <= most
    shown = [table for table in tables if few or table.leading]
    rest = "The other metrics by slice are in metricspec.html and in the JSON result."
    return shown, rest if len(shown) < len(tables) else ""


def runs_table(judged: Sequence[Result]) -> Table:
    """Each metric of the candidate, beside each baseline's and the difference from it."""
    tables = [{row.label: row for row in metrics_table(one).rows} for one in judged]
    rows = []
    for name in dict.fromkeys(name for table in tables for name in table):
        found = [table.get(name, Row(name, [Cell(_NOTHING)] * 3)) for table in tables]
        cells = [found[0].cells[0], *(cell for row in found for cell in row.cells[1:])]
        remarks = list(dict.fromkeys(remark for row in found for remark in row.remarks))
        rows.append(Row(name, cells, remarks, found[0].direction))
    value, _, difference = _headings(judged[0])
    names = [one.baseline.name for one in judged if one.baseline]
    return Table("Metrics", "metric", [value, *(cell for name in names for cell in (Cell(name), difference))], rows)


def _slice_table(result: Result, name: str, metric: str, values: list[Value], most: int, first: bool) -> Table:
    small = undersized(result)
    rows = [
        Row(
            slice_label(value),
            [Cell(f"{value.rows:,}"), *_cells(result, value, marked=value.slice_id not in small)],
            _remarks(value),
        )
        for value in values[:most]
    ]
    order = "worst difference first" if compared(values) else "worst first"
    return Table(
        f"{metric} by {name} ({_direction(result, metric)}; {order})",
        ", ".join(values[0].slice),
        [Cell("rows"), *_headings(result)],
        rows,
        f"Not shown: {counted(len(values) - most, 'more slice')}." if len(values) > most else "",
        first,
    )


def _direction(result: Result, metric: str) -> str:
    return DIRECTIONS[result.metric_info[metric].better]


def _headings(result: Result) -> list[Cell]:
    level = f"[{result.resamples.level * 100:g}% interval]" if result.resamples else ""
    if result.baseline is None:
        return [Cell("value", level)]
    paired = any(value.delta_low is not None for value in result.values)
    return [Cell("candidate", level), Cell("baseline"), Cell("difference", level if paired else "")]


def _cells(result: Result, value: Value, marked: bool = True) -> list[Cell]:
    cells = [Cell(number(value.value), _interval(value.low, value.high))]
    if result.baseline is None:
        return cells
    difference = Cell(
        _NOTHING if value.delta is None else number(value.delta, "+"),
        _interval(value.delta_low, value.delta_high, "+"),
        change(value, result.metric_info[value.metric].better) if marked else "",
    )
    return [*cells, Cell(_NOTHING if value.baseline is None else number(value.baseline)), difference]


def _interval(low: float | None, high: float | None, sign: str = "") -> str:
    if low is None and high is None:
        return ""
    return f"[{'-∞' if low is None else number(low, sign)}, {'∞' if high is None else number(high, sign)}]"


def _remarks(value: Value) -> list[str]:
    bound = f"The exact value is within {value.error_bound:.2g} of this one." if value.error_bound else None
    return [remark for remark in (value.reason, bound, value.note) if remark]
