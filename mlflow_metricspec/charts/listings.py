"""What the charts' tables of text share."""

from collections.abc import Iterable, Sequence
from itertools import islice

from ..result.model import Result
from .artifact import Listing
from .cells import ChartTable
from .wording import number


def first_rows(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]], count: int, most: int) -> Listing:
    """Of `count` rows in all."""
    return Listing(title, headings, list(islice(rows, most)), f"Not shown: {count - most:,} more." * (count > most))


def size_heading(result: Result) -> str:
    weighted = "weight" in (result.used.columns or result.spec.columns)
    return "weight" if weighted else "rows"


def weakest_first(result: Result, noun: str, table: ChartTable, most: int) -> Listing:
    """From a table of `label`, `precision`, `recall`, `f1` and `support` that is in that order."""
    rates = ("precision", "recall", "f1")
    columns = [table["label"], *(map(number, table[name]) for name in (*rates, "support"))]
    headings, rows = [noun, *rates, size_heading(result)], zip(*columns, strict=True)
    return first_rows(f"Each {noun}, the weakest first", headings, rows, len(table["label"]), most)
