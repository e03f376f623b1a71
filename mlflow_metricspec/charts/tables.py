"""Builds the tables of charts: the numbers that a `Chart` stores, and the tables of text that a report shows."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from ..core.rows import Array, Floats
from ..result.model import Result
from .artifact import Listing
from .wording import format_number, is_weighted

ChartTable = dict[str, list[Any]]
"""The table that a `Chart` stores: for each column's name, its cells. A cell is a number, a text or None."""


def to_cells(values: Array) -> list[Any]:
    """Convert an array into the cells of a `ChartTable`, with None in place of NaN and infinity."""
    is_finite = np.isfinite(values)
    if not is_finite.all():
        values = np.where(is_finite, values, np.array(None))
    converted: list[Any] = values.tolist()
    return converted


def to_weight_cells(values: Floats) -> list[Any]:
    """Convert sums of weights into cells. They become integers if all are whole, as counts of unweighted rows are."""
    integers = values.astype(np.int64)
    return to_cells(integers if (integers == values).all() else values)


def make_truncated_listing(
    title: str, headings: Sequence[str], rows: Iterable[Sequence[str]], row_count: int, max_rows: int
) -> Listing:
    """Return a table of text with the first `max_rows` rows, and a footer that counts the rest.

    `row_count` is the number of all `rows`, which may be a generator.
    """
    footer = f"Not shown: {row_count - max_rows:,} more." if row_count > max_rows else ""
    return Listing(title, headings, list(islice(rows, max_rows)), footer)


def choose_size_heading(result: Result) -> str:
    """Return the heading for a column of sizes: "weight" if the evaluation was weighted, and otherwise "rows"."""
    return "weight" if is_weighted(result) else "rows"


def make_class_listing(
    result: Result, noun: str, table: ChartTable, further_columns: Mapping[str, Iterable[str]], max_rows: int
) -> Listing:
    """Return a table of text with each class's precision, recall, F1 and size.

    Args:
        result: The evaluation that the table belongs to.
        noun: What a row is called: "class" or "label".
        table: The columns `label`, `precision`, `recall`, `f1` and `support`, already sorted with the weakest first.
        further_columns: The texts of the columns that follow, by their headings, in the same order.
        max_rows: How many classes to show at most.
    """
    rates = ("precision", "recall", "f1")
    headings = [noun, *rates, choose_size_heading(result), *further_columns]
    formatted_columns = [map(format_number, table[name]) for name in (*rates, "support")]
    rows = zip(table["label"], *formatted_columns, *further_columns.values(), strict=True)
    return make_truncated_listing(f"Each {noun}, the weakest first", headings, rows, len(table["label"]), max_rows)
