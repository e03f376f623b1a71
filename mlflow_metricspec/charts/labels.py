"""Turns users' names into the labels of a picture, and records the full name behind each label that differs from it.

`canvas.use_style` starts the record, and `style.finish_figure` hands it to the figure, so that the report can list the
full names under the picture.
"""

import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from .abridging import split_into_clusters
from .wording import escape_control_characters, shorten_distinctly

_LEFT_TO_RIGHT = "\N{LEFT-TO-RIGHT MARK}"
_START_ISOLATE = "\N{FIRST STRONG ISOLATE}"
_END_ISOLATE = "\N{POP DIRECTIONAL ISOLATE}"
_ISOLATE = re.compile(f"{_START_ISOLATE}.*?{_END_ISOLATE}")


@dataclass
class LabelRecord:
    """The labels of one picture."""

    can_draw: Callable[[str], bool]
    """Says whether the fonts and matplotlib draw a text as it is written."""
    name_by_label: dict[str, str] = field(default_factory=dict)
    number_by_name: dict[str, int] = field(default_factory=dict)
    """The number that stands in for each name that cannot be drawn."""

    @property
    def full_names(self) -> dict[str, str]:
        """The name behind each label that does not give it in full."""
        return {label: name for label, name in self.name_by_label.items() if label != escape_control_characters(name)}

    def add(self, name: str, shortened: str) -> str:
        """Record a name and return its label, which can be drawn, and is not that of another name in the picture."""
        label = shortened
        if not self.can_draw(label):
            number = self.number_by_name.setdefault(name, len(self.number_by_name) + 1)
            drawn = "".join(cluster if self.can_draw(cluster) else "…" for cluster in split_into_clusters(label))
            drawn = re.sub(r"…[\W_]*…", "…", drawn)
            label = f"[{number}] {drawn}" if any(map(str.isalnum, drawn)) else f"[{number}]"
        unique_label = label
        serial_number = 1
        while self.name_by_label.setdefault(unique_label, name) != name:
            serial_number += 1
            unique_label = f"{label} #{serial_number}"
        return unique_label


_current_record: ContextVar[LabelRecord | None] = ContextVar("label_record", default=None)


@contextmanager
def record_labels(can_draw: Callable[[str], bool]) -> Iterator[None]:
    """Record the labels that are made within a `with` block as those of one picture."""
    token = _current_record.set(LabelRecord(can_draw))
    try:
        yield
    finally:
        _current_record.reset(token)


def get_label_record() -> LabelRecord:
    """Return the record of the picture that is being drawn, or an empty one if there is none."""
    return _current_record.get() or LabelRecord(can_draw=lambda text: True)


def make_labels(texts: Sequence[str], max_width: int = 32, among: Sequence[str] = ()) -> list[str]:
    """Turn users' names into labels that are about `max_width` letters wide at most, and all different.

    A label may be put into any text, whichever way its script runs. If the picture shows only some of the names, pass
    all of them as `among`, so that a label cannot be taken for one of the others.
    """
    record = get_label_record()
    shortened = shorten_distinctly(texts, max_width, among)
    labels = [_isolate_right_to_left(record.add(*pair)) for pair in zip(texts, shortened, strict=True)]
    # A matplotlib legend skips any label that begins with an underscore.
    return [f"\N{ZERO WIDTH SPACE}{label}" if label.startswith("_") else label for label in labels]


def is_right_to_left(text: str) -> bool:
    """Return whether the text has a letter of a script that runs from right to left, such as Arabic or Hebrew."""
    return any(unicodedata.bidirectional(char) in ("R", "AL") for char in text)


def _isolate_right_to_left(label: str) -> str:
    """Fence off a right-to-left label, so that it cannot change places with the names and numbers beside it.

    The values of crossed columns, as in "north, mobile", are fenced off one by one, and so keep the columns' order.
    """
    if not is_right_to_left(label):
        return label
    parts = [f"{_START_ISOLATE}{part}{_END_ISOLATE}" if is_right_to_left(part) else part for part in label.split(", ")]
    return _LEFT_TO_RIGHT + ", ".join(parts)


def wrap_text(text: str, max_width: int) -> list[str]:
    """Break a text into lines of about `max_width` letters, but never within a right-to-left label."""
    # No label holds a null character, so it can stand in for the spaces at which no line may end.
    protected = _ISOLATE.sub(lambda match: match[0].replace(" ", "\0"), text)
    lines = textwrap.wrap(protected, max_width, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]
