"""A result as Markdown, short enough for a comment on a pull request."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..analysis.leaderboard import Leaderboard
from ..result.model import Result
from . import tables
from .board import board_sentence, board_table, tables_of_runs, warnings_of
from .findings import findings_report
from .slice_tables import slice_tables_in_brief
from .tables import Cell, Table
from .text import markdown_text

_MARKS = {"pass": "✅", "fail": "❌", "inconclusive": "⚠️"}
_MOST_GATES = 20
_MOST_SLICE_ROWS = 20


def markdown(*judged: Result, runs: Mapping[str, Result] | None = None, board: Leaderboard | None = None) -> str:
    """With several baselines, `runs` holds them and the candidate by name."""
    return _joined(_blocks(judged, runs or {}, board))


def board_markdown(board: Leaderboard, runs: Mapping[str, Result]) -> str:
    name = markdown_text(next(iter(runs.values())).spec.name)
    return _joined([f"## {name}", *_board(board), *_warnings(warnings_of(runs))])


def _joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(block for block in blocks if block) + "\n"


def _board(board: Leaderboard) -> Iterator[str]:
    yield f"**{markdown_text(board_sentence(board))}**"
    yield from _table(board_table(board))


def _blocks(judged: Sequence[Result], runs: Mapping[str, Result], board: Leaderboard | None) -> Iterator[str]:
    candidate, verdict = judged[0], tables.worst_verdict(judged)
    name = markdown_text(candidate.spec.name)
    yield f"## {_MARKS[verdict]} {name}: {verdict}" if verdict else f"## {name}"
    yield markdown_text(", ".join(tables.facts(candidate)))
    yield from _board(board) if board else ()
    if candidate.title and verdict:
        yield f"### The gates of {markdown_text(candidate.title)}"
    for result in judged:
        yield markdown_text(tables.baseline_line(result))
        yield from _gates(result)
    for table in tables_of_runs(runs) or [tables.metrics_table(candidate)]:
        yield from _table(table)
    if not runs and (folds := tables.folds_table(candidate, _MOST_SLICE_ROWS)):
        yield from _table(folds)
    for result in judged:
        slices, rest = slice_tables_in_brief(result, _MOST_SLICE_ROWS)
        against = f", against {result.baseline.name}" if result.baseline and len(judged) > 1 else ""
        for table in slices:
            yield from _table(table, against)
        yield rest
    yield from _findings(candidate)
    yield from _warnings(list(dict.fromkeys(warning for result in judged for warning in result.warnings)))


def _findings(result: Result) -> Iterator[str]:
    if report := findings_report(result):
        yield f"**{markdown_text(report.sentence)}**"
        for table in report.tables:
            yield from _table(table)
        yield markdown_text(report.note)
        if report.yaml:  # each line begins with a name, so none can close the block
            yield f"To follow them, paste this under `slices`:\n\n```yaml\n{report.yaml}\n```"


def _warnings(warnings: Sequence[str]) -> Iterator[str]:
    if warnings:
        yield "### Warnings"
        yield "\n".join(f"- {markdown_text(warning)}" for warning in warnings)


def _gates(result: Result) -> Iterator[str]:
    if result.verdict is None:
        return
    yield f"**{tables.gate_count(result)}**"
    gates, rest = tables.gates_in_brief(result, _MOST_GATES)
    rows = [
        [
            f"{_MARKS[gate.verdict]} {gate.verdict}",
            markdown_text(tables.gate_title(result, gate)),
            markdown_text(gate.reason),
        ]
        for gate in gates
    ]
    yield _grid([["verdict", "gate", "reason"], [":--"] * 3, *rows])
    yield rest


def _table(table: Table, against: str = "") -> Iterator[str]:
    head = [markdown_text(table.corner), *map(_cell, table.headings)]
    rule = [":--", *["--:"] * len(table.headings)]
    rows = [[markdown_text(row.label), *map(_cell, row.cells)] for row in table.rows]
    if any(row.remarks for row in table.rows):
        head.append("note")
        rule.append(":--")
        for cells, row in zip(rows, table.rows, strict=True):
            cells.append(markdown_text(" ".join(row.remarks)))
    yield f"### {markdown_text(table.title + against)}"
    yield _grid([head, rule, *rows])
    yield table.footer


def _cell(cell: Cell) -> str:
    text = markdown_text(cell.number)
    return " ".join(filter(None, [f"**{text}**" if cell.change else text, cell.interval, cell.change]))


def _grid(rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)
