"""What the page's threshold slider shows. Its script only looks these texts up, and computes nothing."""

from dataclasses import dataclass

import numpy as np

from ..charts.wording import format_all_digits, format_number, format_percent
from ..result.model import Result
from ..result.records import Chart

_OUTCOMES = ("tn", "fp", "fn", "tp")


@dataclass(frozen=True)
class Slider:
    classes: list[str]
    """Negative, then positive."""
    start: int
    metrics: list[tuple[str, str]]
    """The name of each metric, and its key in `texts`."""
    texts: dict[str, list[str]]
    """For each element of the page, its text at each threshold."""


def slider(result: Result) -> Slider | None:
    if (sweep := _sweep(result)) is None:
        return None
    table, columns = sweep.table, sweep.details["columns"]
    # The chart's own precision, recall and F1 fill in for those that the spec does not name.
    columns = columns | {name: name for name in ("precision", "recall", "f1") if name in table.keys() - columns}
    texts = {"threshold": [format_all_digits(threshold) for threshold in table["threshold"]]}
    for cell, other in zip(_OUTCOMES, ("fp", "tn", "tp", "fn"), strict=True):
        texts[cell] = [format_number(count) for count in table[cell]]
        pairs = zip(table[cell], table[other], strict=True)
        texts[f"{cell}-share"] = [format_percent(own / (own + rest)) if own + rest else "–" for own, rest in pairs]
    metrics = [(name, f"metric-{index}") for index, name in enumerate(columns)]
    texts |= {key: [format_number(value) for value in table[columns[name]]] for name, key in metrics}
    thresholds = np.array(table["threshold"])
    middle = 0.5 if thresholds[0] >= 0 and thresholds[-1] <= 1.01 else thresholds[len(thresholds) // 2]
    start = int(np.argmin(np.abs(thresholds - (middle if result.threshold is None else result.threshold))))
    return Slider(result.data.classes, start, metrics, texts)


def _sweep(result: Result) -> Chart | None:
    if chart := result.get_built_in_chart("thresholds"):
        return chart
    roc = result.get_built_in_chart("roc")
    stored = roc.details.get("sweep") if roc else None
    return Chart(**stored) if stored else None
