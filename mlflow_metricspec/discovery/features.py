"""A column of the sample as small codes, and the stretches of those codes that a slice may take."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import DataError
from ..core.labels import MISSING_NUMBER_PATTERN
from ..core.rows import Array, Floats
from ..engine.edges import bin_codes, roundest
from ..engine.slicing import Slicer, plainest
from ..table.arrow import is_fractional, is_text_type
from ..table.cells import Cells
from ..table.dates import is_date_column
from .conditions import NUMBER, Condition, HasNumber, HasText, InRange, numbers_in

FEWEST_ROWS = 20  # of a slice and of its rest, in each half
LONGEST_TEXT = 100
_FINE, _COARSE = 100, 10  # bins of numbers: for a range alone or at last, and for the first look at a crossing
_FEW_NUMBERS = 12
_TOO_VARIED = "an id or free text"
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|index)$|^unnamed|^__index)|[a-z](Id|ID)$")


class Unsearchable(Exception):
    """The message says why."""


class Stretches(NamedTuple):
    """Each takes the codes from its start up to its stop."""

    starts: Array
    stops: Array
    costs: Floats
    """What each must gain over a simpler slice, as a squared z-score: about what the luckiest of its kind gains."""


@dataclass(frozen=True)
class Coding:
    codes: Array
    count: int
    stretches: Stretches


@dataclass(frozen=True)
class Feature:
    fine: Coding
    coarse: Coding
    bounds: Array
    """The fine code at which each coarse one starts, and then the end."""
    condition: Callable[[int, int], Condition]
    """Of a stretch of fine codes."""
    width: int
    """The most values that it gives the slice which shows a finding."""
    is_binned: bool = False


def feature_of(cells: Cells) -> Feature:
    if not _holds_numbers(cells.array):
        return _of_categories(cells)
    numbers = numbers_in(cells)
    ordered = np.sort(numbers[np.isfinite(numbers)])
    distinct = np.unique(ordered)
    if (whole := bool((distinct == np.trunc(distinct)).all())) and _ID_NAME.search(cells.name):
        return _of_categories(cells)
    if not len(distinct) or (len(distinct) == 1 and len(ordered) == len(numbers)):
        raise Unsearchable("a single value")
    # Amounts that lie this close together would repeat by chance.
    if whole and len(distinct) == len(ordered) and len(ordered) ** 2 > 10 * (distinct[-1] - distinct[0]):
        raise Unsearchable("an id")
    return _of_numbers(cells.name, numbers, ordered, distinct, whole)


def _holds_numbers(array: pa.Array) -> bool:
    """A text file has no types, so text counts if all of it is numbers."""
    if not is_text_type(array.type):
        return pa.types.is_integer(array.type) or is_fractional(array)
    texts = pc.utf8_trim_whitespace(array.unique().drop_null())
    is_number = pc.match_substring_regex(texts, NUMBER)
    is_none = pc.match_substring_regex(texts, f"^(?:{MISSING_NUMBER_PATTERN}|(?i:[+-]?inf))?$")
    if not (pc.any(is_number).as_py() and pc.all(pc.or_(is_number, is_none)).as_py()):
        return False
    # A number is padded with zeros only to one width, so 3.10 beside 3.9 is a version.
    fractions = [text.partition(".")[2] for text in texts.to_pylist() if "." in text] if len(texts) <= _FINE else []
    return len(set(map(len, fractions))) < 2 or not any(re.fullmatch("[0-9]+0", one) for one in fractions)


def _of_categories(cells: Cells) -> Feature:
    # Single days would pass for incidents, where the truth is a change that lasts.
    if is_date_column(replace(cells, array=cells.array.drop_null()[:20])):
        raise Unsearchable("dates, which a slice with a `period` shows")
    try:
        codes, slices = Slicer("", (cells.name,)).assign({cells.name: cells})
    except DataError:
        raise Unsearchable(_TOO_VARIED) from None
    texts, sizes = [text for (text,) in plainest(slices)], np.bincount(codes)
    if len(texts) > max(len(codes) / 5, 20) or any(len(text or "") > LONGEST_TEXT for text in texts):
        raise Unsearchable(_TOO_VARIED)
    # In the order of their text, so that the order of the rows never breaks a tie.
    common = sorted(np.flatnonzero(sizes >= FEWEST_ROWS).tolist(), key=lambda code: texts[code] or "")
    if len(texts) == 1 or not common:
        raise Unsearchable("a single value" if len(texts) == 1 else "too few rows of each value")
    renumbered, each = np.full(len(texts), len(common), np.uint16), np.arange(len(common))
    renumbered[common] = each
    coding = Coding(
        renumbered[codes], len(common) + 1, Stretches(each, each + 1, np.full(len(each), 2 * np.log(len(each))))
    )
    bounds = np.arange(coding.count + 1)
    return Feature(coding, coding, bounds, lambda start, _: HasText(cells.name, texts[common[start]]), len(texts))


def _of_numbers(name: str, numbers: Array, ordered: Array, distinct: Array, whole: bool) -> Feature:
    marks = (
        distinct
        if len(distinct) <= _FINE
        else np.unique(ordered[(2 * np.arange(_FINE) + 1) * len(ordered) // (2 * _FINE)])
    )
    # Where one value fills the lowest or the highest mark, it is set apart from its neighbour too.
    marks = np.unique([*marks, *distinct[[1, -2]]]) if len(distinct) > _FINE and len(marks) < _FINE else marks
    edges = [roundest(low, high) for low, high in pairwise(marks)]
    codes, bins = bin_codes(numbers, edges).astype(np.uint8), len(edges) + 1
    below = np.bincount(codes, minlength=bins)[:bins].cumsum()
    deciles = np.abs(below[:, None] - below[-1] * np.arange(1, _COARSE) / _COARSE).argmin(axis=0) + 1
    bounds = np.arange(bins + 2) if bins <= _FEW_NUMBERS else np.unique([0, *deciles, bins, bins + 1])
    digits = np.array([0, *(len(Decimal(repr(edge)).normalize().as_tuple().digits) for edge in edges), 0])
    coarse = (np.searchsorted(bounds, np.arange(bins + 1), side="right") - 1).astype(np.uint8)
    named = distinct.tolist() if whole and len(distinct) <= _FEW_NUMBERS else []
    return Feature(
        Coding(codes, bins + 1, _ranges(digits)),
        Coding(coarse[codes], len(bounds) - 1, _ranges(digits[bounds[:-1]])),
        bounds,
        partial(_numeric_condition, name, edges, named),
        width=max(len(named) + 1, 4),
        is_binned=not named,
    )


def _ranges(digits: Array) -> Stretches:
    """Every run of bins but that of all, and last the missing numbers. `digits` are those of each edge."""
    bins = len(digits) - 1
    starts, stops = np.triu_indices(bins + 1, 1)
    ends = (starts > 0).astype(int) + (stops < bins)
    costs = 2 * np.log(min(bins, _COARSE)) * ends + (digits[starts] + digits[stops]) / 2
    costs = np.where(bins <= _FEW_NUMBERS and stops - starts == 1, 2 * np.log(bins), costs)
    kept = ends > 0
    return Stretches(np.append(starts[kept], bins), np.append(stops[kept], bins + 1), np.append(costs[kept], 0))


def _numeric_condition(name: str, edges: Sequence[float], named: Sequence[float], start: int, stop: int) -> Condition:
    if start > len(edges):
        return HasNumber(name, None)
    if named and stop - start == 1:
        return HasNumber(name, named[start])
    return InRange(name, edges[start - 1] if start else None, edges[stop - 1] if stop <= len(edges) else None)
