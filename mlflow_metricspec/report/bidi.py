"""Keeps names that are written from right to left, as in Arabic and Hebrew, from reordering the text around them.

Unicode's bidirectional algorithm gives punctuation and numbers the direction of the words beside them. So "A, B"
is shown as "B ,A" if both are Arabic names. A report's sentences are put together long before they are shown, and
nothing marks the names in them. So every *run* of right-to-left words is set apart, up to the next punctuation.
"""

import re

from markupsafe import Markup, escape

_LEFT_TO_RIGHT_MARK = "\u200e"
# The blocks of Unicode that are reserved for right-to-left scripts, and the invisible right-to-left mark.
_LETTER = "[\u0590-\u08ff\u200f\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
_WITHIN_NAME = "(?:[-_ 0-9\u200c\u200d]+|['\"])"  # Hebrew abbreviations hold a quotation mark
_NUMBER_THAT_ENDS_NAME = r"(?:[-_ ]?[0-9]+(?=[,.;:]?$|[,.;:] |[)'\"]| [(a-z]))"
_RUN = re.compile(f"({_LETTER}+(?:{_WITHIN_NAME}{_LETTER}+)*{_NUMBER_THAT_ENDS_NAME}?)")
_JOINS_NAMES = re.compile(", | = | → | <=? | >= | minus ")


def is_one_name(text: str) -> bool:
    """Return whether a label can be shown in its own direction, unlike "region = west" or "west, mobile"."""
    return not (_RUN.search(text) and _JOINS_NAMES.search(text))


def isolate_in_text(text: str) -> str:
    """Return the text with an invisible left-to-right mark on both sides of each right-to-left run."""
    return _RUN.sub(rf"{_LEFT_TO_RIGHT_MARK}\1{_LEFT_TO_RIGHT_MARK}", text)


def isolate_whole_text(text: str) -> str:
    """Return one text of a user's with a mark on both sides if it needs them, and none between its own clauses."""
    return f"{_LEFT_TO_RIGHT_MARK}{text}{_LEFT_TO_RIGHT_MARK}" if _RUN.search(text) else text


def isolate_in_html(text: str) -> Markup:
    """Return the text as HTML, escaped, with each right-to-left run in a <bdi> element."""
    parts = _RUN.split(text)  # every second part is a run
    return Markup().join(
        Markup("<bdi>{}</bdi>").format(part) if index % 2 else escape(part) for index, part in enumerate(parts)
    )
