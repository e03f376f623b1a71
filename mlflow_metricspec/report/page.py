"""metricspec.html, the same page for several runs, and the table that a notebook shows."""

import base64
import struct
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..analysis.comparison import with_baseline
from ..analysis.gates import gates_worst_first, verdict_sentence
from ..analysis.leaderboard import Leaderboard
from ..charts.wording import escape_control_characters, format_count
from ..result.model import Result
from ..spec import to_yaml
from . import tables
from .board import board_sentence, board_table, tables_of_runs, warnings_of
from .drawing import board_picture, listings, pictures
from .findings import findings_report
from .slice_tables import slice_tables, slice_tables_in_brief
from .slider import slider

_MOST_GATES = 8  # the others are folded away
_MOST_SLICE_ROWS = 100
_MOST_LISTED = 1000
_MOST_RIVALS = 5  # as many as have a colour


def comparison_page(
    judged: Sequence[Result], candidate: str, runs: Mapping[str, Result], board: Leaderboard | None
) -> str:
    """With several baselines, `runs` holds them and the candidate by name."""
    return _page(judged, pictures(judged, candidate), candidate=candidate, runs=runs, board=board)


def ranking_page(board: Leaderboard, runs: Mapping[str, Result]) -> str:
    """The best against the next few. Each run keeps the verdict that it has against its own baseline."""
    gaps = [gate for gate in runs[board.best].gates if gate.across]  # for their chart
    best = runs[board.best].model_copy(update={"title": board.best, "gates": gaps, "verdict": None})
    judged = [with_baseline(best, runs[one.name], one.name) for one in board.entries[1 : _MOST_RIVALS + 1]] or [best]
    return _page(judged, pictures(judged), runs=runs, board=board, own_gates=True, warnings=warnings_of(runs))


def page(result: Result, drawn: Mapping[str, bytes]) -> str:
    """`drawn` holds its charts as PNG."""
    return _page([result], drawn)


def _page(
    judged: Sequence[Result],
    drawn: Mapping[str, bytes],
    runs: Mapping[str, Result] | None = None,
    board: Leaderboard | None = None,
    **parts: Any,
) -> str:
    result, runs = judged[0], runs or {}
    if board:
        runs = {entry.name: runs[entry.name] for entry in board.entries}
    return _render(
        "page.html",
        judged,
        **{"candidate": "", "own_gates": False, **parts},
        runs=runs,
        board=board,
        board_picture=board and _picture("board", board_picture(board)),
        verdict=tables.worst_verdict(judged),
        metrics=tables_of_runs(runs) or [tables.metrics_table(result)],
        folds=tables.folds_table(result, _MOST_SLICE_ROWS),
        slices=[(one, slice_tables(one, _MOST_SLICE_ROWS)) for one in judged],
        listings=[tables.listing_table(one) for one in listings(result, _MOST_LISTED)],
        slider=slider(result),
        pictures=[_picture(name, png) for name, png in drawn.items()],
        undrawn=[name for name in result.charts if name not in drawn],
        spec=to_yaml(result.spec.definition),
    )


def notebook_table(result: Result) -> str:
    slices, _ = slice_tables_in_brief(result, 30)
    folded = [*filter(None, [tables.folds_table(result, 30)]), *slices]
    return _render("notebook.html", [result], board=None, metrics=tables.metrics_table(result), slices=folded)


def notebook_board(board: Leaderboard) -> str:
    return _environment().get_template("notebook.html").render(board=board)


def _picture(name: str, png: bytes) -> dict[str, Any]:
    width, height = struct.unpack(">II", png[16:24])
    return {"name": name, "width": width, "height": height, "data": base64.b64encode(png).decode()}


def _render(template: str, judged: Sequence[Result], **parts: Any) -> str:
    warnings = list(dict.fromkeys(warning for one in judged for warning in one.warnings))
    found = _environment().get_template(template)
    return found.render({"judged": judged, "result": judged[0], "warnings": warnings, **parts})


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["visible"] = escape_control_characters
    environment.globals |= {
        "tables": tables,
        "board_sentence": board_sentence,
        "board_table": board_table,
        "counted": format_count,
        "findings_report": findings_report,
        "verdict_sentence": verdict_sentence,
        "gates_worst_first": gates_worst_first,
        "most_gates": _MOST_GATES,
    }
    return environment
