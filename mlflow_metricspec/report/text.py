"""Keeps a user's text, wherever it is written."""

import html
import re

from ..charts.wording import escape_control_characters

# An underscore inside a word is plain text, so `roc_auc` stays as it is.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+](?![\d.])|^=")
_BEGINS_A_LIST = re.compile(r"^(\d+)(?=[.)]( |$))")
# Links and mentions that a renderer would find even in escaped text.
_FOUND_ANYWAY = re.compile(r"(?<=:)(?=//)|(?<=www)(?=\.)|(?<=\B@)(?=\w)|(?<=@)(?=[\w-]+\.\w)", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def markdown_text(text: str) -> str:
    """One line that renders as itself, in a paragraph, a list or a table cell."""
    escaped = _MARKUP.sub(r"\\\g<0>", html.escape(escape_control_characters(text).strip(), quote=False))
    return _FOUND_ANYWAY.sub("&#8203;", _BEGINS_A_LIST.sub(r"\1\\", escaped))


def csv_cell(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers stay numbers."""
    if not isinstance(cell, str) or _PLAIN_NUMBER.fullmatch(cell):
        return cell
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
