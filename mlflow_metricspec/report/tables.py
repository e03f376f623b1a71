"""What a report says, as plain text. The terminal, Markdown and the page each lay it out and escape it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..analysis.comparison import operating_point
from ..analysis.gates import WORST_FIRST, gates_worst_first, verdict_sentence, worst
from ..charts.artifact import Listing
from ..charts.slice_order import classify_change
from ..charts.wording import describe_direction_in_result, format_count, format_number
from ..plugins import registry
from ..result.model import Result
from ..result.records import GateResult, Value, Verdict, describe_slice
from ..table.columns import OUTPUT_ROLES, find_column
from ..tasks.base import Task

NOTHING = "–"
_MOST_OF_A_RULE = 5
_REQUIREMENTS = {
    "at_least": "be at least {}",
    "at_most": "be at most {}",
    "within": "be within {} of {}",
    "better_by": "beat the baseline by at least {}",
    "no_worse_than": "not trail the baseline by more than {}",
    "gap_at_most": "differ by at most {}",
    "ratio_at_least": "have a ratio of at least {}",
}
_WITHOUT_MARGIN = {"better_by": "beat the baseline", "no_worse_than": "not trail the baseline"}


@dataclass(frozen=True)
class Cell:
    number: str
    interval: str = ""
    change: str = ""
    """'better' or 'worse', when the whole interval of a difference says so."""
    tone: str = ""
    """A verdict, 'better', 'worse' or 'furthest', to colour a word by."""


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


def facts(result: Result, of_model: bool = True) -> list[str]:
    """What was measured, in a few words each. Without `of_model`, only what other models on the data share."""
    data = result.data
    said = [result.spec.task, f"{data.rows:,} {row_nouns(result)[data.rows != 1]}"]
    if data.dropped:
        said.append(f"{data.dropped:,} dropped")
    if data.positive_label is not None:
        said.append(f"positive label {data.classes[1]}")
    if stored := result.cross_validation:
        each = len(stored.folds) // stored.repeats
        said.append(f"means over {each:,} folds" + f" × {stored.repeats:,} repeats" * (stored.repeats > 1))
    if of_model and result.threshold is not None:
        said.append(f"threshold {result.threshold}")
        if result.threshold_rule and result.used.tuning:
            said[-1] += f" (tuned for {result.threshold_rule.best} on {format_count(result.used.tuning.rows, 'row')})"
    stated = result.spec.columns
    for role, name in result.used.columns.items():
        is_shown = of_model or role not in OUTPUT_ROLES
        if is_shown and isinstance(name, str) and not find_column(str(stated.get(role, role)), [name]):
            said.append(f"{role} column {name}")
    return said


def row_nouns(result: Result) -> tuple[str, str]:
    return registry.get_tasks().get(result.spec.task, Task).row_nouns


def baseline_line(result: Result) -> str:
    if (baseline := result.baseline) is None:
        return ""
    line = f"Baseline: {baseline.name}"
    if baseline.other_rows is not None:
        line += f", on {baseline.other_rows:,} other rows"
    if baseline.threshold == result.threshold:
        return line
    theirs, ours = map(operating_point, (baseline.threshold, result.threshold))
    return f"{line}, which uses {theirs} where {result.title or 'the candidate'} uses {ours}"


def worst_verdict(judged: Sequence[Result]) -> Verdict | None:
    return worst(one.verdict for one in judged)


def gates_in_brief(result: Result, most: int) -> tuple[list[GateResult], str]:
    """The first gates, and a line that counts the others. Of too many, a rule shows only its worst slices."""
    seen, shown, hidden = Counter[object](), list[GateResult](), list[GateResult]()
    for gate in gates_worst_first(result):
        seen[rule := (gate.metric, gate.slice_name, gate.rule)] += 1
        is_crowded = len(result.gates) > most and bool(gate.slice) and seen[rule] > _MOST_OF_A_RULE
        (hidden if is_crowded or len(shown) == most else shown).append(gate)
    return shown, f"Not shown: {count_verdicts(hidden)}." if hidden else ""


def count_verdicts(gates: Sequence[GateResult]) -> str:
    verdicts = [gate.verdict for gate in gates]
    return ", ".join(f"{verdicts.count(one):,} {one}" for one in WORST_FIRST if one in verdicts)


def gate_count(result: Result) -> str:
    """For where the reasons follow at once."""
    if result.verdict == "pass":
        return verdict_sentence(result)
    return f"{format_count(len(result.gates), 'gate')}: {count_verdicts(result.gates)}."


def gate_title(result: Result, gate: GateResult) -> str:
    """As a requirement, so that its bound is not taken for a finding."""
    bound = "the stated share of its value"
    if gate.bound is not None:  # as it was typed, unless it was worked out from a percentage
        typed = float(f"{gate.bound:.7g}") == gate.bound
        bound = f"{gate.bound:,.15g}" if typed else format_number(gate.bound)
    where = f", where {gate.slice_description}" if gate.slice_description else ""
    if across := gate.across:
        where = f" against {describe_slice(across.reference)}" if across.reference else f" across {gate.slice_name}"
    plain = _WITHOUT_MARGIN.get(gate.rule) if gate.bound == 0 else None
    asked = (plain or _REQUIREMENTS[gate.rule]).format(bound, f"{result.metric_info[gate.metric].ideal:g}")
    return f"{gate.metric} must {asked}{where}"


def metrics_table(result: Result) -> Table:
    rows = [
        Row(
            value.metric, cells_of(result, value), remarks_on(value), describe_direction_in_result(result, value.metric)
        )
        for value in result.values
        if value.slice_name is None
    ]
    for name, value in (result.baseline.only if result.baseline else {}).items():
        cells = [Cell(NOTHING), Cell(format_number(value)), Cell(NOTHING)]
        rows.append(Row(name, cells, ["Only the baseline has this metric."]))
    return Table("Metrics", "metric", headings_of(result), rows)


def side_by_side(table: Table, fixed: int, most: int) -> list[Table]:
    """As several tables that fit a phone or a sheet. Each repeats the `fixed` first columns before `most` others."""

    def part(cells: list[Cell], start: int) -> list[Cell]:
        return [*cells[:fixed], *cells[start : start + most]]

    starts = range(fixed, len(table.headings), most)
    return [
        replace(
            table,
            headings=part(table.headings, start),
            rows=[replace(row, cells=part(row.cells, start)) for row in table.rows],
            footer=table.footer * (start == starts[-1]),
        )
        for start in starts
    ]


def listing_table(listing: Listing) -> Table:
    corner, *headings = listing.headings
    rows = [Row(label, list(map(Cell, cells))) for label, *cells in listing.rows]
    return Table(listing.title, corner, list(map(Cell, headings)), rows, listing.footer)


def folds_table(result: Result, most: int, most_metrics: int | None = None) -> Table | None:
    if result.cross_validation is None:
        return None
    folds, by_fold = result.cross_validation.folds, dict(list(result.by_fold().items())[:most_metrics])
    rows = [
        Row(fold.name, [Cell(f"{fold.rows:,}"), *(Cell(format_number(values[at])) for values in by_fold.values())])
        for at, fold in enumerate(folds[:most])
    ]
    cut = len(rows) < len(folds) or len(by_fold) < len(result.metric_info)
    footer = "The JSON result has every fold and metric." if cut else ""
    return Table("By fold", "", [Cell(row_nouns(result)[1]), *map(Cell, by_fold)], rows, footer)


def level_heading(level: float | None) -> str:
    return f"[{level * 100:g}% interval]" if level else ""


def headings_of(result: Result) -> list[Cell]:
    level = level_heading(result.level)
    if result.baseline is None:
        return [Cell("value", level)]
    paired = any(value.delta_low is not None for value in result.values)
    ours, theirs = (result.title, result.baseline.name) if result.title else ("candidate", "baseline")
    difference = f"{ours} minus {theirs}" if result.title else "difference"
    return [Cell(ours, level), Cell(theirs), Cell(difference, level if paired else "")]


def cells_of(result: Result, value: Value, marked: bool = True) -> list[Cell]:
    cells = [Cell(format_number(value.value), interval(value.low, value.high))]
    if result.baseline is None:
        return cells
    difference = Cell(
        NOTHING if value.delta is None else format_number(value.delta, "+"),
        interval(value.delta_low, value.delta_high, "+"),
        classify_change(value, result.metric_info[value.metric]) if marked else "",
    )
    return [*cells, Cell(NOTHING if value.baseline is None else format_number(value.baseline)), difference]


def interval(low: float | None, high: float | None, sign: str = "") -> str:
    if low is None and high is None:
        return ""
    return (
        f"[{'-∞' if low is None else format_number(low, sign)}, {'∞' if high is None else format_number(high, sign)}]"
    )


def remarks_on(value: Value) -> list[str]:
    bound = f"The exact value is within {value.error_bound:.2g} of this one." if value.error_bound else None
    return [remark for remark in (value.reason, bound, value.note) if remark]
