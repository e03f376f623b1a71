"""Several runs side by side: the board, its picture, and every metric of each."""

from collections.abc import Mapping

from ..analysis.leaderboard import Leaderboard
from ..charts.style import (
    BLUE,
    GREEN,
    GUIDE_LINE,
    INK,
    MUTED,
    Figure,
    add_thousands_separators,
    estimate_label_width,
    finish_figure,
    make_label,
    make_labels,
    set_row_labels,
)
from ..charts.wording import describe_direction, describe_direction_in_result, format_number
from ..result.model import Result
from ..result.records import Value
from .tables import NOTHING, Cell, Row, Table, interval, level_heading, side_by_side

_TONES = {"best": "better", "worse": "worse"}
_LOOKS = {"best": ("D", GREEN, "Best"), "tied": ("o", BLUE, "Cannot be told from it"), "worse": ("s", MUTED, "Worse")}
_MOST_NAMED = 5
_METRICS_PER_TABLE = 4


def board_sentence(board: Leaderboard) -> str:
    lead = f"{board.best} has the best {board.by}"
    if sum(entry.rank is not None for entry in board.entries) == 1:
        return f"{board.best} alone has a value of {board.by}."
    if doubt := board.entries[0].reason:
        return f"{lead}, but that value is doubted. {doubt}"
    if board.tied is None:
        return f"{lead}. There are no intervals to tell whether that is noise."
    if not (others := list(map(str, board.tied[1:]))):
        return f"{lead}, beyond noise."
    *first, last = others if len(others) <= _MOST_NAMED else [f"{len(others):,} others"]
    return f"{lead}, but {', '.join(first)}{' and ' * bool(first)}{last} cannot be told from it."


def board_table(board: Leaderboard) -> Table:
    gated, level = any(entry.verdict for entry in board.entries), level_heading(board.level if board.tied else None)
    rows = []
    for entry in board.entries:
        behind = NOTHING if entry.delta is None else format_number(entry.delta, "+")
        cells = [
            Cell(format_number(entry.value), interval(entry.low, entry.high)),
            Cell(behind, interval(entry.delta_low, entry.delta_high, "+")),
            Cell(entry.standing, tone=_TONES.get(entry.standing, "")),
            *[Cell(entry.verdict or NOTHING, tone=entry.verdict or "")] * gated,
        ]
        has_cause = entry.reason and entry.standing != "best" and (board.tied or entry.value is None)
        rows.append(Row(str(entry.name), cells, [str(entry.reason)] if has_cause else []))
    behind = f"further from {board.ideal:g}" if board.better == "zero" else "minus the best"
    headings = [Cell(board.by, level), Cell(behind, level), Cell("standing"), *[Cell("gates")] * gated]
    footer = "The differences' intervals hold for all the models at once." if len(rows) > 2 and board.tied else ""
    return Table(
        f"Ranked by {board.by} ({describe_direction(board.better, board.ideal)})", "model", headings, rows, footer
    )


def tables_of_runs(runs: Mapping[str, Result]) -> list[Table]:
    """A row for each run and a column for each metric, a few metrics at a time."""
    values = {name: {v.metric: v for v in run.values if v.slice_name is None} for name, run in runs.items()}
    directions = {key: describe_direction_in_result(run, key) for run in runs.values() for key in run.metric_info}
    at = {name: "" if run.threshold is None else f"threshold {run.threshold}" for name, run in runs.items()}
    rows = [Row(name, [_cell(own.get(key)) for key in directions], direction=at[name]) for name, own in values.items()]
    return side_by_side(
        Table("Metrics", "run", [Cell(*pair) for pair in directions.items()], rows), 0, _METRICS_PER_TABLE
    )


def _cell(value: Value | None) -> Cell:
    return Cell(format_number(value.value), interval(value.low, value.high)) if value else Cell(NOTHING)


def warnings_of(runs: Mapping[str, Result]) -> list[str]:
    """Each once, after the names of the runs that have it, unless all do."""
    having: dict[str, list[str]] = {}
    for name, result in runs.items():
        for warning in dict.fromkeys(result.warnings):
            having.setdefault(warning, []).append(name)
    return [text if len(names) == len(runs) else f"{', '.join(names)}: {text}" for text, names in having.items()]


def draw_board(figure: Figure, board: Leaderboard) -> None:
    entries = [entry for entry in board.entries if entry.value is not None]
    axes, names = figure.add_subplot(), make_labels([str(entry.name) for entry in entries])
    for y, entry in enumerate(entries):
        marker, colour, text = _LOOKS.get(entry.standing, ("o", INK, ""))
        if entry.low is not None and entry.high is not None:
            axes.hlines(y, entry.low, entry.high, colour, linewidth=1.8)
        axes.plot([entry.value or 0], [y], marker, color=colour, markersize=6, label=text)
    axes.axvline(entries[0].value or 0, **GUIDE_LINE)
    set_row_labels(axes, names)
    axes.set_xlabel(f"{make_label(board.by, 30)} ({describe_direction(board.better, board.ideal)})")
    axes.locator_params(axis="x", nbins=5)
    add_thousands_separators(axes.xaxis)
    subtitle = ""
    if board.level and board.tied:
        subtitle = f"With {board.level * 100:g}% intervals. Two may overlap while the paired difference is clear."
    finish_figure(
        figure, "The models", subtitle, height=0.28 * (len(entries) + 0.5), left=estimate_label_width(names) + 0.3
    )
