"""A result as a run's metrics, curves and params."""

import json
from collections.abc import Iterator

from ..core.result import Result, SliceInfo, Value
from ..plugins import registry
from .keys import metric_keys, part, prefixed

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
    """Each curve's height at each step."""
    return {
        prefixed(prefix, f"curves/{name}" if label is None else f"curves/{name}/{part([label])}"): heights
        for name, label, heights in registry.task_of(result).curves(result)
    }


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
