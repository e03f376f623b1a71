"""Paired differences between two stored results, and the check that they can be compared."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..core import intervals
from ..core.errors import ComparisonError, listing
from ..core.labels import respelled
from ..core.result import BaselineInfo, Result, SliceInfo, Value
from ..core.rows import Floats
from ..plugins.registry import BUILT_IN

_ABSENT, _UNDEFINED = "not in the baseline", "undefined in the baseline"
_ENOUGH_ROWS = 30  # for two models that never differ in the data to count as equal


@dataclass(frozen=True)
class Measurement:
    """A number with its interval and its resamples' deviations."""

    point: float
    low: float | None = None
    high: float | None = None
    deviations: Floats | None = None
    error_bound: float = 0.0

    def magnitude(self) -> Measurement:
        if self.low is None or self.high is None or self.deviations is None:
            return Measurement(abs(self.point), error_bound=self.error_bound)
        deviations = np.abs(self.point + self.deviations) - abs(self.point)
        low, high = max(self.low, -self.high, 0), max(-self.low, self.high)
        return Measurement(abs(self.point), low, high, deviations, self.error_bound)


def measurement_of(result: Result, index: int) -> Measurement | None:
    """None when the value is undefined."""
    value = result.values[index]
    if value.value is None:
        return None
    deviations = result.resamples.of(index) if result.resamples else None
    return Measurement(value.value, value.low, value.high, deviations, value.error_bound or 0.0)


def difference(ours: Measurement, theirs: Measurement, level: float, where: SliceInfo) -> Measurement:
    """Ours minus theirs. Both were resampled with the same draws, so the noise that they share cancels."""
    binned = ours.error_bound + theirs.error_bound
    rounding = 1e-12 * max(abs(ours.point), abs(theirs.point))  # row order alone moves a sum by less
    point = 0.0 if abs(ours.point - theirs.point) <= rounding else ours.point - theirs.point
    bare = Measurement(point, error_bound=binned)
    if ours.deviations is None or theirs.deviations is None:
        return bare
    assert ours.low is not None and ours.high is not None and theirs.low is not None and theirs.high is not None
    deviations = ours.deviations - theirs.deviations
    deviations[np.abs(deviations) <= 3e-7 * np.abs(ours.deviations) + rounding] = 0  # they are stored as float32
    if (reach := intervals.reach(deviations, level, where.units)) is None:
        return bare
    if reach == (0, 0):
        z_squared = intervals.normal_bound(level) ** 2
        stuck = not np.nan_to_num(ours.deviations).any()
        few_trials = z_squared / (_ENOUGH_ROWS + z_squared) < ours.high - ours.low <= 1
        if stuck and (point != 0 or few_trials):
            # Both are proportions at 0 or 1, where resamples say nothing: combine their own bounds, as Newcombe does.
            below = math.hypot(ours.point - ours.low, theirs.high - theirs.point)
            reach = below, math.hypot(ours.high - ours.point, theirs.point - theirs.low)
        elif where.rows < _ENOUGH_ROWS:
            return bare
    return Measurement(point, point - reach[0] - binned, point + reach[1] + binned, deviations, binned)


@dataclass(frozen=True)
class Pairing:
    """Finds the baseline's counterpart of each of the candidate's values."""

    candidate: Result
    baseline: Result
    slices: dict[object, SliceInfo]
    theirs: dict[object, int]
    """A metric and a slice of the candidate's, to the index of the baseline's value."""

    @classmethod
    def of(cls, candidate: Result, baseline: Result) -> Pairing:
        require_comparable(candidate, baseline)
        candidate, baseline = _on_the_same_ids(candidate, baseline)
        slices: dict[object, SliceInfo] = {one.slice_id: one for one in candidate.data.slices}
        ours = {theirs.slice_id: one.slice_id for one, theirs in _counterparts(candidate, baseline)}
        indexes: dict[object, int] = {(v.metric, ours.get(v.slice_id)): at for at, v in enumerate(baseline.values)}
        return cls(candidate, baseline, slices, indexes)

    def counterpart(self, index: int) -> int | None:
        value = self.candidate.values[index]
        return self.theirs.get((value.metric, value.slice_id))

    def delta(self, index: int, of_magnitudes: bool = False) -> Measurement | None:
        other = self.counterpart(index)
        ours, theirs = (
            measurement_of(self.candidate, index),
            None if other is None else measurement_of(self.baseline, other),
        )
        if ours is None or theirs is None:
            return None
        if of_magnitudes:
            ours, theirs = ours.magnitude(), theirs.magnitude()
        level = self.candidate.resamples.level if self.candidate.resamples else 0.0
        return difference(ours, theirs, level, self.slices[self.candidate.values[index].slice_id])


def require_comparable(candidate: Result, baseline: Result) -> None:
    candidate, baseline = _on_the_same_ids(candidate, baseline)
    reasons = list(_other_data(candidate, baseline)) or list(_other_slices(candidate, baseline))
    reasons += [*_other_definitions(candidate, baseline), *_other_draws(candidate, baseline)]
    if reasons:
        listed = "".join(f"\n- {reason}" for reason in reasons)
        raise ComparisonError(f"The candidate cannot be compared with the baseline:{listed}")


def _on_the_same_ids(candidate: Result, baseline: Result) -> tuple[Result, Result]:
    """Beside a result of the first release, the other takes the hashes and resamples of its former ids."""

    def beside(ours: Result, theirs: Result) -> Result:
        fits = ours.former and ours.former.data.fingerprint == theirs.data.fingerprint
        return ours.model_copy(update=dict(ours.former)) if ours.former and fits else ours

    return beside(candidate, baseline), beside(baseline, candidate)


def _counterparts(candidate: Result, baseline: Result) -> Iterator[tuple[SliceInfo, SliceInfo]]:
    """Slices pair by their values or, where only one side has those, by holding the same rows.

    The first release showed a period as a number, and kept `-0` apart from `0`. A slice in two parts has no pair.
    """

    def by_values(result: Result) -> dict[object, list[SliceInfo]]:
        found: dict[object, list[SliceInfo]] = {}
        for one in result.data.slices:
            name, values = one.slice_id
            found.setdefault((name, *((column, text and respelled(text)) for column, text in values)), []).append(one)
        return found

    ours, theirs = by_values(candidate), by_values(baseline)
    by_rows = {(one.slice_name, one.digest): [one] for key in theirs.keys() - ours.keys() for one in theirs[key]}
    for key, (one, *twins) in ours.items():
        others = theirs.get(key) or by_rows.get((one.slice_name, one.digest), [])
        if len(others) == 1 and not twins:
            yield one, others[0]
        else:
            exact = {other.slice_id: other for other in others if len(others) == len(twins) + 1}
            yield from ((each, exact[each.slice_id]) for each in (one, *twins) if each.slice_id in exact)


def _other_data(candidate: Result, baseline: Result) -> Iterator[str]:
    ours, theirs = candidate.data, baseline.data
    tasks = [result.spec.definition.get("task") for result in (candidate, baseline)]

    def differs(part: str) -> bool:
        return ours.digests.get(part) != theirs.digests.get(part)

    if tasks[0] != tasks[1]:
        yield f"The task is {tasks[0]}, and the baseline's is {tasks[1]}."
        return
    if ours.positive_label != theirs.positive_label:
        yield f"The positive label is {ours.positive_label!r}, and the baseline's is {theirs.positive_label!r}."
    dropped = ""
    if ours.dropped or theirs.dropped:
        dropped = f" The dropped rows may be why: {ours.dropped:,} had a missing value, and {theirs.dropped:,} there."
    if ours.rows != theirs.rows:
        yield f"The data has {ours.rows:,} rows, and the baseline's had {theirs.rows:,}.{dropped}"
    elif ("id" in ours.digests) != ("id" in theirs.digests):
        yield f"Only the {'candidate' if 'id' in ours.digests else 'baseline'} knows its rows by `columns.id`."
    elif differs("id"):
        yield f"The data holds other rows: their ids differ.{dropped}"
    elif differs("target") and "id" in ours.digests:
        yield "The data has the same ids, but other targets."
    elif differs("target"):
        yield f"The data has other targets, or its rows are in another order (`columns.id` pairs any order).{dropped}"
    else:
        if differs("weight"):
            yield "The data has other weights."
        if differs("cluster"):
            yield "The data has other clusters (`intervals.cluster`)."
        for part in sorted(ours.digests.keys() & theirs.digests.keys()):
            if part.startswith("column ") and differs(part):
                yield f"The data has other amounts in {part}."


def _other_slices(candidate: Result, baseline: Result) -> Iterator[str]:
    if moved := [one.where for one, theirs in _counterparts(candidate, baseline) if one.digest != theirs.digest]:
        yield f"These slices hold other rows than in the baseline's data: {listing(moved, 5)}."


def _other_definitions(candidate: Result, baseline: Result) -> Iterator[str]:
    for key, info in candidate.metric_info.items():
        ours, theirs = info.definition, baseline.metric_info.get(key, info).definition
        names = ["metric"] if ours["metric"] != theirs["metric"] else dict.fromkeys([*ours, *theirs])
        changes = [
            f"{name} is {ours.get(name)!r}, and the baseline's is {theirs.get(name)!r}"
            for name in names
            if ours.get(name) != theirs.get(name)
        ]
        if changes:
            yield f"The metric {key!r} has another definition: {'; '.join(changes)}."


def _other_draws(candidate: Result, baseline: Result) -> Iterator[str]:
    if candidate.resamples and baseline.resamples:
        for field, name in (("seed", "seed"), ("count", "number of resamples"), ("version", "version")):
            ours, theirs = getattr(candidate.resamples, field), getattr(baseline.resamples, field)
            if ours != theirs:
                yield f"The intervals use other draws: the {name} is {ours}, and the baseline's is {theirs}."


def without_baseline(result: Result) -> Result:
    if result.baseline is None:
        return result
    blank = dict.fromkeys(["baseline", "delta", "delta_low", "delta_high"])
    values = [
        value.model_copy(update={**blank, "note": None if value.note in (_ABSENT, _UNDEFINED) else value.note})
        for value in result.values
    ]
    warnings = [warning for warning in result.warnings if warning not in result.baseline.warnings]
    return result.model_copy(update={"values": values, "warnings": warnings, "baseline": None})


def with_baseline(candidate: Result, baseline: Result, name: str) -> Result:
    """The candidate with the baseline's values and the paired differences, in place of any earlier ones."""
    pairing = Pairing.of(candidate := without_baseline(candidate), baseline)
    info = BaselineInfo(
        name=name or baseline.run_id or "baseline",
        run_id=baseline.run_id,
        threshold=baseline.threshold,
        only={key: value for key, value in baseline.metrics.items() if key not in candidate.metric_info},
        warnings=list(_warnings(candidate, baseline)),
        # Only curves are overlaid, and a table of the baseline's rows must not travel into another run.
        charts={key: chart for key, chart in baseline.charts.items() if key in candidate.charts and key != "errors"},
    )
    values = [_paired(pairing, index) for index in range(len(candidate.values))]
    warnings = [*candidate.warnings, *info.warnings]
    return candidate.model_copy(update={"values": values, "baseline": info, "warnings": warnings})


def _paired(pairing: Pairing, index: int) -> Value:
    value, other = pairing.candidate.values[index], pairing.counterpart(index)
    if other is None or (theirs := pairing.baseline.values[other].value) is None:
        return value.model_copy(update={"note": value.note or (_ABSENT if other is None else _UNDEFINED)})
    if (delta := pairing.delta(index)) is None or not math.isfinite(delta.point):
        return value.model_copy(update={"baseline": theirs})
    return value.model_copy(
        update={"baseline": theirs, "delta": delta.point, "delta_low": delta.low, "delta_high": delta.high}
    )


def operating_point(threshold: float | None) -> str:
    return "its own predicted labels" if threshold is None else f"the threshold {threshold:.15g}"


def _warnings(candidate: Result, baseline: Result) -> Iterator[str]:
    for side, ours, theirs in (("candidate", candidate, baseline), ("baseline", baseline, candidate)):
        if only := [key for key in ours.metric_info if key not in theirs.metric_info]:
            yield f"Only the {side} has {listing(only)}, so there is no difference to show."
    if candidate.resamples and not baseline.resamples:
        yield "The baseline was evaluated without `intervals`, so differences from it have none."
    thresholds = (candidate.threshold, baseline.threshold)
    if thresholds[0] != thresholds[1] and set(thresholds) != {None, 0.5}:
        yield "The candidate uses {}, and the baseline {}.".format(*map(operating_point, thresholds))
    for plugin in sorted({info.plugin for info in candidate.metric_info.values()} - {BUILT_IN.name}):
        now, then = candidate.plugins.get(plugin), baseline.plugins.get(plugin)
        if then not in (None, now):
            yield f"The plugin {plugin!r} is at version {now}, and was at {then} for the baseline."
