"""The stored curves at each percent of their x axis, where the curves of several runs line up."""

from collections.abc import Iterator

import numpy as np

from ....result.model import Result
from ..observed_labels import codes_stated, label_key

_MOST_CLASSES = 20
_PERCENT = np.arange(101) / 100


def curve_heights(result: Result) -> Iterator[tuple[str, str | None, list[float]]]:
    codes = codes_stated(result.data.classes)
    for name, sample in (("roc", _roc_heights), ("precision_recall", _precision_heights)):
        chart = result.get_built_in_chart(name)
        lines = chart.details.get("curves", []) if chart else []
        for line in lines if len(lines) <= _MOST_CLASSES else []:
            if points := [point for point in zip(line["x"], line["y"], strict=True) if None not in point]:
                yield name, None if result.data.positive_label else label_key(line["label"], codes), sample(points)


def _roc_heights(points: list[tuple[float, float]]) -> list[float]:
    # Where the curve is vertical, interp takes the last of the equal x values, which is the top.
    false_positive_rate, true_positive_rate = zip(*sorted(points), strict=True)
    return [float(height) for height in np.interp(_PERCENT, false_positive_rate, true_positive_rate)]


def _precision_heights(points: list[tuple[float, float]]) -> list[float]:
    # Precision is not linear between points, so take it where the recall is first reached.
    recall, precision = zip(*sorted(points, key=lambda point: (point[0], -point[1])), strict=True)
    return [precision[index] for index in np.searchsorted(recall, _PERCENT).clip(max=len(recall) - 1)]
