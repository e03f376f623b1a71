"""Prints a `Document` to standard output, in colour if that is a terminal.

In a narrow terminal, a table's intervals move below their numbers, and a long label gets a line of its own. No number
is ever cut or wrapped. Control characters in the text are escaped, so that a user's data cannot steer the terminal.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import assert_never

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ..charts.wording import escape_control_characters
from .bidi import isolate_in_text, isolate_whole_text
from .document import (
    BulletList,
    Cell,
    Code,
    Document,
    GateList,
    Heading,
    Paragraph,
    Row,
    Table,
    TextBlock,
    TextTable,
)

_STYLE_BY_TONE = {
    "pass": "green",
    "better": "green",
    "fail": "red",
    "worse": "red",
    "worst": "red",
    "inconclusive": "yellow",
    "furthest": "bold",
}
_STYLE_BY_EMPHASIS = {"plain": "", "strong": "bold", "quiet": "dim"}

# All widths are in characters.
_COLUMN_GAP = 2
_MIN_LABEL_WIDTH = 28  # intervals move below their numbers to keep this much room for the labels
_MAX_DEFINED_LABEL_WIDTH = 40  # of a label together with its definition
_SHORT_LABEL_WIDTH = 10
_MIN_WRAP_WIDTH = 30
_REMARK_INDENT = 2
_REASON_INDENT = 6


def print_document(document: Document) -> None:
    """Print the document, laid out for the terminal's width."""
    console = Console()
    if document.title:
        header = _style(document.title, "bold")
        if document.facts:
            header += _style(f": {', '.join(document.facts)}")
        _print_wrapped(console, header)
    for paragraph in document.introduction:
        _print_block(console, paragraph)

    previous_block: TextBlock | None = None
    for block in document.list_text_blocks():
        if _needs_blank_line(block, previous_block):
            console.print()
        _print_block(console, block)
        previous_block = block


def _needs_blank_line(block: TextBlock, previous_block: TextBlock | None) -> bool:
    """Return whether a blank line goes before the block. Only ordinary text directly follows a heading or paragraph."""
    if isinstance(block, Heading | Table | TextTable | GateList | BulletList):
        return True
    if isinstance(block, Paragraph) and block.emphasis == "strong":
        return True
    return isinstance(previous_block, Table | TextTable | GateList | Code | BulletList)


def _print_block(console: Console, block: TextBlock) -> None:
    match block:
        case Heading():
            _print_wrapped(console, _style(block.text, "bold"))
        case Paragraph():
            styles = [_STYLE_BY_EMPHASIS[block.emphasis], _STYLE_BY_TONE.get(block.verdict or "", "")]
            _print_wrapped(console, _style(block.text, " ".join(styles).strip()))
            if block.link:
                _print_unwrapped(console, _style(f"  {block.link.address}", "dim"))
        case BulletList():
            for item in block.items:
                _print_wrapped(console, _style(item), bullet="- ")
        case Code():
            if block.caption:
                _print_wrapped(console, _style(block.caption))
            for line in block.text.split("\n"):
                _print_unwrapped(console, Text(escape_control_characters(line)))  # without marks, to be copied
        case Table():
            _print_table(console, block)
        case TextTable():
            _print_text_table(console, block)
        case GateList():
            _print_gates(console, block)
        case _:
            assert_never(block)


def _print_gates(console: Console, gate_list: GateList) -> None:
    for gate in gate_list.gates:
        verdict = _style(gate.verdict.upper(), f"bold {_STYLE_BY_TONE[gate.verdict]}")
        _print_wrapped(console, verdict + "  " + _style(gate.requirement))
        _print_wrapped(console, _style(gate.reason), indent=_REASON_INDENT)
    if gate_list.footer:
        _print_wrapped(console, _style(gate_list.footer, "dim"))


def _print_text_table(console: Console, table: TextTable) -> None:
    rows = [[_style(heading, "dim") for heading in table.headings]]
    rows += [[_style(text) for text in row] for row in table.rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        line = Text()
        for cell, width in zip(row, widths, strict=True):
            line += cell + " " * (width - cell.cell_len + _COLUMN_GAP)
        line.rstrip()
        _print_unwrapped(console, line)


def _print_table(console: Console, table: Table) -> None:
    if table.title:
        _print_wrapped(console, _style(table.title, "bold"))

    cell_rows = [table.headings, *(row.cells for row in table.rows)]
    longest_key = max(_style(text).cell_len for text in (table.label_heading, *(row.label for row in table.rows)))
    lines_by_row = _lay_out_cells(cell_rows, details_below=False)
    if _measure_width(lines_by_row) + min(longest_key, _MIN_LABEL_WIDTH) > console.width:
        lines_by_row = _lay_out_cells(cell_rows, details_below=True)
    room_for_labels = console.width - _measure_width(lines_by_row)
    if room_for_labels < 0:  # the lines are too long in any case, so a short label need not take one of its own
        room_for_labels = _SHORT_LABEL_WIDTH

    # As in `cell_rows`, the headings are the first row of these two lists.
    rows = [_place_definition(row, min(room_for_labels, _MAX_DEFINED_LABEL_WIDTH)) for row in table.rows]
    labels = [_style(table.label_heading, "dim"), *(_style(row.label) for row in rows)]
    remarks_by_row = [(), *(row.remarks for row in rows)]
    label_width = min(max(label.cell_len for label in labels), room_for_labels)

    for label, lines, remarks in zip(labels, lines_by_row, remarks_by_row, strict=True):
        _print_row(console, label, label_width, lines)
        for remark in remarks:
            _print_wrapped(console, _style(remark, "dim"), indent=_REMARK_INDENT)
    if table.footer:
        _print_wrapped(console, _style(table.footer, "dim"))


def _place_definition(row: Row, max_width: int) -> Row:
    """Return the row with its definition in its label or, if that would crowd the numbers, as its first remark."""
    if not row.definition or cell_len(row.full_label) <= max_width:
        return replace(row, label=row.full_label)
    return replace(row, remarks=[f"{row.label}: {row.definition}", *row.remarks])


def _lay_out_cells(cell_rows: Sequence[Sequence[Cell]], details_below: bool) -> list[list[Text]]:
    """Align the cells in columns, and return the one or two lines of each row. The first row holds the headings.

    A cell's detail, which is usually its interval, goes beside its text or, if `details_below`, on a second line.
    """
    cell_rows = [[_make_cell_safe(cell) for cell in cells] for cells in cell_rows]
    columns = list(zip(*cell_rows, strict=True))
    text_widths = [max(cell_len(cell.text) for cell in column) for column in columns]
    detail_widths = [max(len(cell.detail) for cell in column) for column in columns]

    lines_by_row = []
    for row_index, cells in enumerate(cell_rows):
        first_line = Text()
        second_line = Text()
        for cell, text_width, detail_width in zip(cells, text_widths, detail_widths, strict=True):
            style = "dim" if row_index == 0 else _STYLE_BY_TONE.get(cell.change or cell.tone, "")
            if details_below:
                column_width = _COLUMN_GAP + max(text_width, detail_width)
                first_line.append(_pad(cell, cell.text, column_width), style)
                second_line.append(_pad(cell, cell.detail, column_width), "dim")
            else:
                first_line.append(_pad(cell, cell.text, _COLUMN_GAP + text_width), style)
                if detail_width:
                    first_line.append(" " + cell.detail.ljust(detail_width), "dim")
        if any(cell.change == "worse" for cell in cells):  # a log file has no colours
            first_line.append(" worse", _STYLE_BY_TONE["worse"])
        lines_by_row.append([first_line, second_line] if second_line.plain.strip() else [first_line])
    return lines_by_row


def _pad(cell: Cell, text: str, width: int) -> str:
    """Pad a cell's text to its column's width, which includes the gap. Names go to the left, and numbers right."""
    padding = width - cell_len(text)  # on screen, an accent takes no room and a Chinese character two
    left_padding = _COLUMN_GAP if cell.is_name else padding
    return " " * left_padding + text + " " * (padding - left_padding)


def _make_cell_safe(cell: Cell) -> Cell:
    text = isolate_whole_text(escape_control_characters(cell.text)) if cell.is_name else _make_safe(cell.text)
    return replace(cell, text=text)


def _measure_width(lines_by_row: Sequence[Sequence[Text]]) -> int:
    """Return the width of the longest line from `_lay_out_cells`."""
    return max(lines[0].cell_len for lines in lines_by_row)


def _print_row(console: Console, label: Text, label_width: int, lines: Sequence[Text]) -> None:
    """Print a row's lines with its label before the first, or above it if the label is wider than `label_width`."""
    if label.cell_len > label_width:
        _print_wrapped(console, label)
        label = Text()
    for line in lines:
        labelled_line = Text.assemble(label, " " * (label_width - label.cell_len), line)
        labelled_line.rstrip()
        _print_unwrapped(console, labelled_line)
        label = Text()


def _style(text: str, style: str = "") -> Text:
    """Return the text in one of Rich's styles. It is never read as markup."""
    return Text.assemble((_make_safe(text), style))


def _make_safe(text: str) -> str:
    """Escape the text's control characters, and keep its right-to-left words from reordering the line."""
    return isolate_in_text(escape_control_characters(text))


def _print_wrapped(console: Console, text: Text, indent: int = 0, bullet: str = "") -> None:
    margin = " " * indent + bullet
    for line in text.wrap(console, max(console.width - len(margin), _MIN_WRAP_WIDTH)):
        line.rstrip()
        _print_unwrapped(console, Text(margin) + line)
        margin = " " * len(margin)


def _print_unwrapped(console: Console, line: Text) -> None:
    console.print(line, soft_wrap=True)  # Rich then neither wraps nor crops the line
