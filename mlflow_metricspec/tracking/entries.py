"""A result as a run's metrics, curves and params."""

import json
from collections.abc import Iterator

import numpy as np

from ..labels import canonical
from ..result import Result, SliceInfo, Value
from .keys import metric_keys, part, prefixed

CURVE_CLASSES = 20
_PERCENT = np.arange(101) / 100
_PARAM_LENGTH = 6000


def headline_metrics(result: Result, prefix: str | None = None) -> dict[str, float]:
    """The defined metrics over all rows, under the keys that they are logged with."""
    keys = metric_keys(result.metric_info)
    return {prefixed(prefix, keys[name]): value for name, value in result.metrics.items() if value is not None}


def metrics(result: Result, prefix: str | None) -> dict[str, float]:
    headline = headline_metrics(result, prefix)
    grouped = {prefixed(prefix, key): number for key, number in _grouped(result) if number is not None}
    if not prefix and (grouped or curves(result, None)):
        # The chart view sorts groups by name, and puts the keys without a group after them all.
        grouped |= {f"all_rows/{key}": number for key, number in headline.items()}
    return headline | grouped


def curves(result: Result, prefix: str | None) -> dict[str, list[float]]:
    """Each curve's height at 0 to 100 percent of its x axis. As steps, those line up across runs."""
    heights = {}
    for name, sample in (("roc", _roc_heights), ("precision_recall", _precision_heights)):
        lines = result.charts[name].details.get("curves", []) if name in result.charts else []
        for line in lines if len(lines) <= CURVE_CLASSES else []:
            points = [point for point in zip(line["x"], line["y"], strict=True) if None not in point]
            key = f"curves/{name}"
            if result.spec.definition["task"] != "binary":
                key += f"/{part([canonical(line['label'])])}"
            if points:
                heights[prefixed(prefix, key)] = sample(points)
    return heights


def params(result: Result, prefix: str | None) -> dict[str, str]:
    settings: dict[str, object] = {"threshold": result.threshold}
    for name, key in metric_keys(result.metric_info).items():
        for parameter, setting in result.metric_info[name].definition.items():
            if (parameter, setting) != ("metric", name):
                settings[f"{key}.{part([parameter])}"] = setting
    return {
        prefixed(prefix, key): (setting if isinstance(setting, str) else json.dumps(setting))[:_PARAM_LENGTH]
        for key, setting in settings.items()
        if setting is not None
    }


def _grouped(result: Result) -> Iterator[tuple[str, float | None]]:
    keys = metric_keys(result.metric_info)
    for value in result.values:
        key = keys[value.metric]
        if value.slice_name is None:
            yield f"intervals/{key}.low", value.low
            yield f"intervals/{key}.high", value.high
            yield f"deltas/{key}", value.delta
            yield f"deltas/intervals/{key}.low", value.delta_low
            yield f"deltas/intervals/{key}.high", value.delta_high
        else:
            place = f"{part([value.slice_name])}/{key}/{_slice_part(value)}"
            yield f"slices/{place}", value.value
            yield f"slice_deltas/{place}", value.delta
    for info in result.data.slices:
        if info.slice_name is not None:
            yield f"slice_rows/{part([info.slice_name])}/{_slice_part(info)}", info.rows


def _slice_part(where: Value | SliceInfo) -> str:
    return part([text for _, text in where.slice_id[1]])


def _roc_heights(points: list[tuple[float, float]]) -> list[float]:
    # Where the curve is vertical, interp takes the last of the equal x values, which is the top.
    false_positive_rate, true_positive_rate = zip(*sorted(points), strict=True)
    return [float(height) for height in np.interp(_PERCENT, false_positive_rate, true_positive_rate)]


def _precision_heights(points: list[tuple[float, float]]) -> list[float]:
    # Precision is not linear between points, so take it where the recall is first reached.
    recall, precision = zip(*sorted(points, key=lambda point: (point[0], -point[1])), strict=True)
    return [precision[index] for index in np.searchsorted(recall, _PERCENT).clip(max=len(recall) - 1)]
