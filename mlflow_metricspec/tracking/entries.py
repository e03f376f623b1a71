"""A result as a run's metrics, curves and params."""

import json
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256

from ..core.periods import period_name_to_ordinal
from ..plugins import registry
from ..result.model import Result
from ..result.records import SliceInfo, Value, describe_slice
from .keys import metric_keys, part, prefixed

_PARAM_LENGTH = 6000
_FOLDS, _GAPS = "folds", "gaps"

Steps = dict[int, float]


def headline_metrics(result: Result, prefix: str | None = None) -> dict[str, float]:
    """The defined metrics over all rows, under the keys that they are logged with."""
    keys = _keys(result)
    return {prefixed(prefix, keys[name]): value for name, value in result.metrics.items() if value is not None}


def step_marks(result: Result, prefix: str | None) -> dict[str, str]:
    """For the key of each metric over all rows, a digest of what it measures."""
    meanings = {key: [key, result.metric_info[name].definition] for name, key in _keys(result).items()}
    return {
        prefixed(prefix, key): sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()[:6]
        for key, meaning in meanings.items()
    }


def overall_metrics(result: Result, prefix: str | None) -> dict[str, float]:
    """The intervals and differences over all rows, and the gaps between groups."""
    overall = _defined([*_overall(result), *_gaps(result)], prefix)
    if not prefix and (overall or len(result.data.slices) > 1 or curves(result, None)):
        # The chart view sorts groups by name, and puts the keys without a group after them all.
        overall |= {f"all_rows/{key}": number for key, number in headline_metrics(result).items()}
    return overall


def slice_metrics(result: Result, prefix: str | None) -> dict[str, float]:
    return _defined(_sliced(result), prefix)


def metrics(result: Result, prefix: str | None) -> dict[str, float]:
    return headline_metrics(result, prefix) | overall_metrics(result, prefix) | slice_metrics(result, prefix)


def curves(result: Result, prefix: str | None, from_zero: bool = True) -> dict[str, Steps]:
    """Each curve's height at each step, and each metric's value in each fold and period."""
    heights = registry.get_task_of_result(result).read_curves(result)
    series: dict[str, Sequence[float | None]] = {
        f"curves/{name}" if label is None else f"curves/{name}/{part([label])}": one if from_zero else [None, *one[1:]]
        for name, label, one in heights
    }
    series |= {f"{_FOLDS}/{_keys(result)[name]}": values for name, values in result.by_fold().items()}
    stepped = {key: {at: y for at, y in enumerate(one) if y is not None} for key, one in series.items()}
    return {prefixed(prefix, key): one for key, one in (stepped | _trends(result)).items()}


def params(result: Result, prefix: str | None) -> dict[str, str]:
    settings: dict[str, object] = {"threshold": result.threshold}
    idle = registry.get_task_of_result(result).unlogged_parameters
    for name, key in _keys(result).items():
        for parameter, setting in result.metric_info[name].definition.items():
            if (parameter, setting) != ("metric", name) and parameter not in idle:
                settings[f"{key}.{part([parameter])}"] = setting
    return {
        prefixed(prefix, key): (setting if isinstance(setting, str) else json.dumps(setting))[:_PARAM_LENGTH]
        for key, setting in settings.items()
        if setting is not None
    }


def _keys(result: Result) -> dict[str, str]:
    groups = {_FOLDS: result.cross_validation, _GAPS: any(one.across for one in result.gates)}
    return metric_keys(result.metric_info, [name for name, used in groups.items() if used])


def _defined(numbers: Iterable[tuple[str, float | None]], prefix: str | None) -> dict[str, float]:
    return {prefixed(prefix, key): number for key, number in numbers if number is not None}


def _overall(result: Result) -> Iterator[tuple[str, float | None]]:
    keys = _keys(result)
    for value in (value for value in result.values if value.slice_name is None):
        key = keys[value.metric]
        yield f"intervals/{key}.low", value.low
        yield f"intervals/{key}.high", value.high
        yield f"deltas/{key}", value.delta
        yield f"deltas/intervals/{key}.low", value.delta_low
        yield f"deltas/intervals/{key}.high", value.delta_high


def _gaps(result: Result) -> Iterator[tuple[str, float | None]]:
    keys = _keys(result)
    for gate in result.gates:
        if across := gate.across:
            key = f"{_GAPS}/{part([gate.slice_name])}/{keys[gate.metric]}.{gate.rule.partition('_')[0]}"
            if across.reference:
                key += f".{part(list(across.reference.values()))}"
            if across.chosen:
                key += f".{part(sorted(map(describe_slice, [*across.groups, *across.left_out])))}"
            yield key, gate.value


def _in_slices(result: Result) -> Iterator[tuple[str, Value | SliceInfo, float | None]]:
    """The start of each number's key, its slice, and the number."""
    keys = _keys(result)
    for value in result.values:
        if value.slice_name is not None:
            place = f"{part([value.slice_name])}/{keys[value.metric]}"
            yield f"slices/{place}", value, value.value
            yield f"slice_deltas/{place}", value, value.delta
    for info in result.data.slices:
        if info.slice_name is not None:
            yield f"slice_rows/{part([info.slice_name])}", info, info.rows


def _sliced(result: Result) -> Iterator[tuple[str, float | None]]:
    for key, where, number in _in_slices(result):
        if not result.get_slice_period(where.slice_name):
            yield f"{key}/{_slice_part(where)}", number


def _trends(result: Result) -> dict[str, Steps]:
    """A step counts the periods since the first, so one without rows leaves a gap."""
    trends: dict[str, Steps] = {}
    firsts: dict[str | None, int] = {}
    for key, where, number in _in_slices(result):
        if (period := result.get_slice_period(where.slice_name)) and (name := next(iter(where.slice.values()))):
            step = (place := period_name_to_ordinal(name, period)) - firsts.setdefault(where.slice_name, place)
            trends.setdefault(key, {}).update({} if number is None else {step: float(number)})
    return trends


def _slice_part(where: Value | SliceInfo) -> str:
    return part([text for _, text in where.slice_id[1]])
