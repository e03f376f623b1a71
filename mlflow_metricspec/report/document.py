"""The document model: what a report says, apart from the medium in which it is shown.

A `Document` has a header and a list of sections, and each `Section` is a list of blocks, such as paragraphs and tables.
All numbers are already formatted. All text is unescaped and may come from a user's data, so each renderer escapes it.

Any block may be used in any medium. The HTML renderer knows them all. The renderers of the terminal and Markdown know
only the simpler ones, to which `Document.list_text_blocks` reduces the others.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..result.records import Verdict

LOCAL_UI = "http://127.0.0.1:5000"
"""Where `mlflow ui` serves by default. The links to the runs in a database or a folder lead there."""


@dataclass(frozen=True)
class Document:
    """A whole report. A part that is empty is not shown."""

    title: str = ""
    verdict: Verdict | None = None
    """The overall verdict, which Markdown's heading and the browser's tab show beside the title."""
    description: str = ""
    """The user's own words about the report. Only the HTML page shows them."""
    facts: Sequence[str] = ()
    """Short phrases that go on one line with the title, such as "binary" and "6,000 rows"."""
    introduction: Sequence[Paragraph] = ()
    """The lines that follow the facts."""
    sections: Sequence[Section] = ()

    def list_section_links(self) -> list[tuple[str, str]]:
        """Return the key and a short name of each section that the top of the page links to."""
        named = [(section.key, section.link_text or section.title) for section in self.sections]
        return [(key, name) for key, name in named if name]

    def list_text_blocks(self) -> list[TextBlock]:
        """Return the contents of all the sections as one flat list, for a medium that has nothing but text."""
        text_blocks: list[TextBlock] = []
        for section in self.sections:
            if section.title:
                text_blocks.append(Heading(section.title))
            text_blocks += _reduce_to_text(section.blocks)
        return text_blocks


@dataclass(frozen=True)
class Section:
    """A part of a report. On the HTML page, it is a box of its own."""

    key: str
    """A name that is unique in the document, such as "metrics". It is the section's id on the page."""
    title: str
    """The section's heading, or "" for none."""
    blocks: Sequence[Block]
    verdict: Verdict | None = None
    """The verdict that colours the section's box."""
    link_text: str = ""
    """What the page's link to the section says, if not its title."""


# Text


@dataclass(frozen=True)
class Heading:
    """A heading within a section."""

    text: str


@dataclass(frozen=True)
class Link:
    """A link to a web page. A terminal shows the address itself."""

    text: str
    address: str


@dataclass(frozen=True)
class Paragraph:
    """Running text."""

    text: str
    emphasis: Literal["plain", "strong", "quiet"] = "plain"
    """A conclusion is strong, and an aside is quiet."""
    verdict: Verdict | None = None
    """The verdict that colours the text."""
    link: Link | None = None
    """A link that follows the text."""
    key: str = ""
    """Its id on the page, if it is a line of the introduction that must be found again."""


@dataclass(frozen=True)
class BulletList:
    """An unordered list of texts."""

    items: Sequence[str]


@dataclass(frozen=True)
class Concern:
    """One kind of bad news, such as the weak slices."""

    label: str
    text: str
    section_key: str
    """The key of the section with the details. On the page, the label links to it."""


@dataclass(frozen=True)
class ConcernList:
    """Bad news that no reader may miss."""

    concerns: Sequence[Concern]


@dataclass(frozen=True)
class DefinitionList:
    """Pairs of a name and its value, in small print."""

    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Code:
    """Lines that are shown exactly as they are, so that they can be copied."""

    text: str
    language: str
    caption: str = ""
    """A sentence above the code. A word in `backticks` is shown as code too."""


# Tables


@dataclass(frozen=True)
class Cell:
    """A cell of a `Table`, or a column's heading."""

    text: str
    detail: str = ""
    """Small print after the text, usually an interval. It must not be a user's text, as Markdown does not escape it."""
    change: str = ""
    """A word beside the number: "better" or "worse" if a difference's whole interval says so, or "worst"."""
    tone: str = ""
    """What colours the text without adding a word: a verdict, "better", "worse" or "furthest"."""
    is_name: bool = False
    """Whether the text is one name or text of a user's, or the heading of such cells. It is aligned left, and wraps."""


@dataclass(frozen=True)
class Row:
    """A row of a `Table`."""

    label: str
    cells: Sequence[Cell]
    remarks: Sequence[str] = ()
    """Sentences about the row, such as why its value is undefined."""
    label_detail: str = ""
    """Small print with the label, such as "higher is better". Only HTML has room for it."""
    definition: str = ""
    """What the label leaves open about a metric, such as "k=10". Every medium shows it."""

    @property
    def full_label(self) -> str:
        """The label with its definition, for a medium that has no small print."""
        return f"{self.label} ({self.definition})" if self.definition else self.label


@dataclass(frozen=True)
class Table:
    """A table of numbers, with a label at the start of each row."""

    title: str
    """The heading above the table, or "" for none."""
    label_heading: str
    """The heading of the column of labels."""
    headings: Sequence[Cell]
    """The headings of the other columns."""
    rows: Sequence[Row]
    footer: str = ""
    scrolls: bool = False
    """Whether the HTML page limits the table's height, and lets the reader scroll its rows."""

    def without_title(self) -> Table:
        """Return the table without its title, for a place that already has one."""
        return replace(self, title="")

    def split_columns(self, max_columns: int, repeated_columns: int = 0) -> list[Table]:
        """Split a wide table into several that fit a phone or a sheet of paper.

        Each has the labels, then the first `repeated_columns` columns, and then up to `max_columns` of the others.
        Only the last one has the footer.
        """

        def select(cells: Sequence[Cell], start: int) -> list[Cell]:
            return [*cells[:repeated_columns], *cells[start : start + max_columns]]

        starts = range(repeated_columns, len(self.headings), max_columns)
        return [
            replace(
                self,
                headings=select(self.headings, start),
                rows=[replace(row, cells=select(row.cells, start)) for row in self.rows],
                footer=self.footer if start == starts[-1] else "",
            )
            for start in starts
        ]


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are words rather than numbers, and so are aligned on the left."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class GateItem:
    """One gate of a `GateList`."""

    verdict: Verdict
    requirement: str
    """What the gate asks, such as "recall must be at least 0.8"."""
    reason: str
    """Why the gate got its verdict."""


@dataclass(frozen=True)
class GateList:
    """Gates, which are the spec's conditions for a model, each with its verdict."""

    gates: Sequence[GateItem]
    footer: str = ""


# Blocks that need a browser


@dataclass(frozen=True)
class Picture:
    """One picture of a `Gallery`."""

    png: bytes
    description: str
    """The alternative text, for a reader who cannot see the picture."""
    full_names: Sequence[tuple[str, str]] = ()
    """Each label that the picture shortens, and the whole name."""


@dataclass(frozen=True)
class Gallery:
    """Pictures, as many to a line as fit."""

    pictures: Sequence[Picture]


@dataclass(frozen=True)
class ThresholdSlider:
    """A slider over decision thresholds, which updates a confusion matrix and a table of metrics.

    The slider has a fixed list of stops. The page's script only looks up the texts of a stop, and computes nothing.
    """

    classes: Sequence[str]
    """The negative class, and then the positive one."""
    start: int
    """The index of the stop at which the slider begins."""
    start_label: str
    """What the table of metrics calls that stop."""
    metrics: Sequence[tuple[str, str]]
    """The name of each metric, and its key in `texts`."""
    texts: Mapping[str, Sequence[str]]
    """The text of each changing element at every stop.

    The keys are "threshold", the counts "tn", "fp", "fn" and "tp", their shares "tn-share" and so on, and the metrics'.
    """


# Blocks that hold other blocks


@dataclass(frozen=True)
class Collapsible:
    """Blocks that the reader can show or hide by clicking on a summary line."""

    summary: str
    blocks: Sequence[Block]
    is_open: bool = False
    verdict: Verdict | None = None
    """The verdict that colours the summary."""
    badge: Verdict | None = None
    """A verdict that is written before the summary."""


@dataclass(frozen=True)
class SideBySide:
    """Blocks that stand next to each other if the window is wide enough."""

    blocks: Sequence[Block]


TextBlock = Heading | Paragraph | BulletList | Code | Table | TextTable | GateList
"""The blocks that every medium can show."""
Block = TextBlock | ConcernList | DefinitionList | Gallery | ThresholdSlider | Collapsible | SideBySide


def _reduce_to_text(blocks: Iterable[Block]) -> Iterator[TextBlock]:
    """Yield the nearest equivalent of each block in plain text. Pictures and sliders have none, and are left out."""
    for block in blocks:
        if isinstance(block, TextBlock):
            yield block
        elif isinstance(block, ConcernList):
            yield BulletList([f"{concern.label}: {concern.text}" for concern in block.concerns])
        elif isinstance(block, DefinitionList):
            yield BulletList([f"{name}: {value}" for name, value in block.pairs])
        elif isinstance(block, Collapsible):
            yield Heading(f"{block.badge}: {block.summary}" if block.badge else block.summary)
            yield from _reduce_to_text(block.blocks)
        elif isinstance(block, SideBySide):
            yield from _reduce_to_text(block.blocks)
