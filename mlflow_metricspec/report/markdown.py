"""Renders a `Document` as GitHub-flavoured Markdown, and escapes a user's text so that it is never read as markup."""

import html
import re
from collections.abc import Iterable, Sequence
from typing import assert_never
from urllib.parse import quote

from ..charts.wording import escape_control_characters
from .bidi import is_one_name, isolate_in_text, isolate_whole_text
from .document import (
    LOCAL_UI,
    BulletList,
    Cell,
    Code,
    Document,
    GateList,
    Heading,
    Paragraph,
    Table,
    TextBlock,
    TextTable,
)

_MARK_BY_VERDICT = {"pass": "✅", "fail": "❌", "inconclusive": "⚠️"}
_ALIGN_LEFT = ":--"
_ALIGN_RIGHT = "--:"

_MARKUP_CHARACTER = re.compile(
    r"[\\`*\[\]|~$#]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # an underscore at either end of a word; within one, as in roc_auc, it is plain text
    r"|^[-+](?![\d.])"  # a leading sign that could start a list, and not a number
    r"|^="
)
_LIST_NUMBER = re.compile(r"^(\d+)(?=[.)]( |$))")
# A viewer makes links and mentions even of escaped text, unless an invisible character breaks them at these places.
_AUTOLINK_BREAK = re.compile(
    r"(?<=:)(?=//)"  # https://example.com
    r"|(?<=www)(?=\.)"  # www.example.com
    r"|(?<=\B@)(?=\w)"  # @name
    r"|(?<=@)(?=[\w-]+\.\w)",  # name@example.com
    re.IGNORECASE,
)
_ZERO_WIDTH_SPACE = "&#8203;"


def render_markdown(document: Document) -> str:
    """Return the document as Markdown that ends in a newline."""
    parts = [_render_title(document), format_text(", ".join(document.facts))]
    parts += [_render_block(block) for block in (*document.introduction, *document.list_text_blocks())]
    return _join_paragraphs(parts) + "\n"


def escape_markdown(text: str) -> str:
    """Return one line of Markdown that renders as this very text, in a paragraph, a list or a table's cell."""
    line = html.escape(escape_control_characters(text).strip(), quote=False)
    line = _MARKUP_CHARACTER.sub(r"\\\g<0>", line)  # puts a backslash before the character
    line = _LIST_NUMBER.sub(r"\1\\", line)  # "1. a" becomes "1\. a"
    return _AUTOLINK_BREAK.sub(_ZERO_WIDTH_SPACE, line)


def format_text(text: str) -> str:
    """Return `escape_markdown` of running text, in which right-to-left names leave the words around them in order."""
    return escape_markdown(isolate_in_text(text))


def format_link(text: str, address: str) -> str:
    """Return a link in Markdown, which no character of the text or of the address can end early."""
    return f"[{escape_markdown(text)}]({quote(address, safe='%/:?#&=[]')})"


def _render_title(document: Document) -> str:
    if not document.title:
        return ""
    title = format_text(document.title)
    if document.verdict:
        return f"## {_MARK_BY_VERDICT[document.verdict]} {title}: {document.verdict}"
    return f"## {title}"


def _render_block(block: TextBlock) -> str:
    match block:
        case Heading():
            return f"### {format_text(block.text)}"
        case Paragraph():
            return _render_paragraph(block)
        case BulletList():
            return "\n".join(f"- {format_text(item)}" for item in block.items)
        case Code():
            return _render_code(block)
        case Table():
            return _render_table(block)
        case TextTable():
            return _render_text_table(block)
        case GateList():
            return _render_gates(block)
        case _:
            assert_never(block)


def _render_paragraph(paragraph: Paragraph) -> str:
    text = format_text(paragraph.text)
    if paragraph.emphasis == "strong":
        text = f"**{text}**"
    # Markdown is meant for a pull request, whose readers cannot reach a local UI.
    if paragraph.link and not paragraph.link.address.startswith(f"{LOCAL_UI}/"):
        text += f" · {format_link(paragraph.link.text, paragraph.link.address)}"
    return text


def _render_code(code: Code) -> str:
    caption = format_text(code.caption).replace("\\`", "`")  # a caption's backticks are meant as markup
    # A line that starts with as many backticks as the fence has could close the block.
    fence = "```"
    while any(line.lstrip().startswith(fence) for line in code.text.splitlines()):
        fence += "`"
    return _join_paragraphs([caption, f"{fence}{code.language}\n{code.text}\n{fence}"])


def _render_gates(gate_list: GateList) -> str:
    rows = [
        [f"{_MARK_BY_VERDICT[gate.verdict]} {gate.verdict}", format_text(gate.requirement), format_text(gate.reason)]
        for gate in gate_list.gates
    ]
    table = _join_rows([["verdict", "gate", "reason"], [_ALIGN_LEFT] * 3, *rows])
    return _join_paragraphs([table, format_text(gate_list.footer)])


def _render_text_table(table: TextTable) -> str:
    headings = [_render_name(heading) for heading in table.headings]
    rows = [[_render_name(text) for text in row] for row in table.rows]
    return _join_rows([headings, [_ALIGN_LEFT] * len(headings), *rows])


def _render_table(table: Table) -> str:
    headings = [_render_name(table.label_heading), *map(_render_cell, table.headings)]
    alignments = [_ALIGN_LEFT, *(_ALIGN_LEFT if cell.is_name else _ALIGN_RIGHT for cell in table.headings)]
    rows = [[_render_name(row.full_label), *map(_render_cell, row.cells)] for row in table.rows]
    if any(row.remarks for row in table.rows):
        headings.append("note")
        alignments.append(_ALIGN_LEFT)
        for cells, row in zip(rows, table.rows, strict=True):
            cells.append(format_text(" ".join(row.remarks)))
    title = _render_block(Heading(table.title)) if table.title else ""
    return _join_paragraphs([title, _join_rows([headings, alignments, *rows]), format_text(table.footer)])


def _render_name(text: str) -> str:
    """Return the whole text of a cell. A single name needs no marks, since the cell sets it apart."""
    return escape_markdown(text) if is_one_name(text) else format_text(text)


def _render_cell(cell: Cell) -> str:
    if cell.is_name:
        text = escape_markdown(isolate_whole_text(cell.text) if cell.detail else cell.text)
    else:
        text = format_text(cell.text)
    if cell.change:
        text = f"**{text}**"
    return " ".join(part for part in (text, cell.detail, cell.change) if part)


def _join_rows(rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)


def _join_paragraphs(paragraphs: Iterable[str]) -> str:
    """Join the paragraphs that are not empty with blank lines."""
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)
