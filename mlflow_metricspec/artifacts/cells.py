"""From arrays to what a `Chart` stores."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ..artifact import Setting
from ..rows import Array, Floats
from ..statistics import Counts

Columns = dict[str, list[Any]]
_View = TypeVar("_View")


def cells(values: Array) -> list[Any]:
    """With None for what is not finite."""
    finite = np.isfinite(values)
    listed: list[Any] = (values if finite.all() else np.where(finite, values, np.array(None))).tolist()
    return listed


def weights(values: Floats) -> list[Any]:
    """As integers when all are whole, as counts of unweighted rows are."""
    whole = values.astype(np.int64)
    return cells(whole if (whole == values).all() else values)


def outcome_columns(counts: Counts) -> Columns:
    return {name: weights(getattr(counts, name)) for name in ("tp", "fp", "fn", "tn")}


def curve(label: str, x: Floats, y: Floats, **more: Any) -> dict[str, Any]:
    """Rounded to what a picture can show."""
    return {"label": label, "x": cells(x.round(5)), "y": cells(y.round(5)), **more}


def per_class(setting: Setting, views: Sequence[_View]) -> Iterator[tuple[str, _View]]:
    """A per-class statistic's views with their labels, in the spec's order."""
    if setting.task == "binary":
        return iter([(setting.classes[1], views[0])])
    return ((setting.classes[index], views[index]) for index in setting.class_order)


def stacked(setting: Setting, tables: Mapping[str, Columns]) -> Columns:
    """Each class's table under the previous one, with a first column `class` unless the task is binary."""
    whole: Columns = {}
    for label, table in tables.items():
        rows = len(next(iter(table.values())))
        named = table if setting.task == "binary" else {"class": [label] * rows, **table}
        for name, column in named.items():
            whole.setdefault(name, []).extend(column)
    return whole
