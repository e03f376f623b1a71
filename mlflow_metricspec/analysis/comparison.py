"""The differences between two stored results."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from ..core.errors import quote_values
from ..core.notices import Notice
from ..core.rules import RELATIVE_RULES, ThresholdRule
from ..inference.critical_values import normal_critical_value
from ..inference.estimate import Estimate
from ..inference.paired import estimate_difference_of_magnitudes, estimate_paired_difference
from ..inference.stored import (
    has_too_few_clusters,
    have_same_outputs,
    is_clustered,
    restore_estimate,
    with_guessed_row_effect,
)
from ..inference.unpaired import estimate_unpaired_difference, widen_to_pooled_noise
from ..plugins import registry
from ..plugins.registry import BUILT_IN
from ..result.model import Result
from ..result.records import HOLDS_ROWS_KEY, BaselineInfo, SliceId, SliceInfo, Value
from . import notices
from .comparability import other_data, paired_slices, require_comparable
from .inherited_notices import notices_of_baseline
from .shifts import check_shifts

NOTES_ON_THE_BASELINE = _ABSENT, _UNDEFINED, _COUNT, _BARE, _THIN = (
    "not in the baseline",
    "undefined in the baseline",
    "a count, and so not compared on other rows",
    "a metric without intervals, and so not compared on other rows",
    "measured on too few rows or clusters in the baseline",
)
_TO_UNPAIR = (
    "To compare with a run on other rows, such as last month's, put `paired: false` in the spec, or pass "
    "--unpaired (in Python, paired=False)."
)


@dataclass(frozen=True)
class Pairing:
    """Finds the baseline's counterpart of each of the candidate's values."""

    candidate: Result
    baseline: Result
    slices: dict[object, SliceInfo]
    theirs: dict[object, int]
    """A metric and a slice of the candidate's, to the index of the baseline's value."""
    same_rows: bool

    @classmethod
    def of(cls, candidate: Result, baseline: Result, paired: bool = True) -> Pairing:
        """Even if they need not be `paired`, they are where their rows are the same."""
        # Unpaired, a model would be compared without the rows on which it gave no output.
        has_dropped_rows = candidate.data.dropped or baseline.data.dropped
        require_comparable(candidate, baseline, paired, "" if has_dropped_rows else _TO_UNPAIR)
        same_rows = paired or not other_data(candidate, baseline)
        slices: dict[object, SliceInfo] = {one.slice_id: one for one in candidate.data.slices}
        ours = {theirs.slice_id: one.slice_id for one, theirs in paired_slices(candidate, baseline, same_rows)}
        indexes: dict[object, int] = {(v.metric, ours.get(v.slice_id)): at for at, v in enumerate(baseline.values)}
        return cls(candidate, baseline, slices, indexes, same_rows)

    def counterpart(self, index: int) -> int | None:
        value = self.candidate.values[index]
        return self.theirs.get((value.metric, value.slice_id))

    def obstacle(self, index: int) -> str | None:
        """Why the baseline gives this value no difference."""
        if (other := self.counterpart(index)) is None:
            return _ABSENT
        if (theirs := self.baseline.values[other]).value is None:
            return _UNDEFINED
        if self.same_rows:
            return None
        if theirs.metric in self._counts:
            return _COUNT
        if not self.candidate.metric_info[theirs.metric].resampled:
            return _BARE
        return _THIN if theirs.slice_id in self._thin else None

    @cached_property
    def _counts(self) -> set[str]:
        """The first release marked none, so each metric's class is asked too."""
        classes = {key: registry.find_metric_class(info) for key, info in self.candidate.metric_info.items()}
        declared = (key for key, metric_class in classes.items() if metric_class and metric_class.is_count)
        return {*self.candidate.counts, *self.baseline.counts, *declared}

    @cached_property
    def _thin(self) -> set[SliceId]:
        slices = self.baseline.data.slices
        return {one.slice_id for one in slices if one.undersized or has_too_few_clusters(self.baseline, one)}

    @cached_property
    def _baseline_slices(self) -> dict[object, SliceInfo]:
        return {info.slice_id: info for info in self.baseline.data.slices}

    @cached_property
    def _of_same_outputs(self) -> set[str]:
        return {key for key in self.candidate.metric_info if have_same_outputs(self.candidate, self.baseline, key)}

    def delta(self, index: int, of_magnitudes: bool = False) -> Estimate | None:
        """Return the candidate's value minus the baseline's; None if there is no such difference.

        With `of_magnitudes`, it is that of their distances from the metric's best value.
        """
        other = None if self.obstacle(index) else self.counterpart(index)
        ours = restore_estimate(self.candidate, index, self.slices)
        theirs = None if other is None else restore_estimate(self.baseline, other, self._baseline_slices)
        if ours is None or theirs is None or other is None:
            return None
        value = self.candidate.values[index]
        subtract = self._subtraction(value.metric, ours, theirs)
        if not self.same_rows:
            rows = value.rows / self.candidate.repeats, self.baseline.values[other].rows / self.baseline.repeats
            ours, theirs = widen_to_pooled_noise([ours, self._at_our_level(theirs)], rows)
        elif not (self.candidate.interval_basis or self.baseline.interval_basis):
            ours = with_guessed_row_effect(ours)
        if not of_magnitudes:
            return subtract(ours, theirs)
        ideal = self.candidate.metric_info[value.metric].ideal
        return estimate_difference_of_magnitudes(ours.shift_by(-ideal), theirs.shift_by(-ideal), subtract)

    def _subtraction(self, metric: str, ours: Estimate, theirs: Estimate) -> Callable[[Estimate, Estimate], Estimate]:
        if not self.same_rows:
            # Rows that have only a position in common are unrelated.
            related = all("id" in side.data.digests or is_clustered(side) for side in (self.candidate, self.baseline))
            return partial(estimate_unpaired_difference, related=related)
        # The same scores at two thresholds give labels that may differ on other rows.
        is_relabelled = (ours.is_discrete or theirs.is_discrete) and self.candidate.threshold != self.baseline.threshold
        return partial(estimate_paired_difference, same_outputs=metric in self._of_same_outputs and not is_relabelled)

    def _at_our_level(self, theirs: Estimate) -> Estimate:
        if theirs.low is None or not (self.candidate.level and self.baseline.level):
            return theirs
        low, high = theirs.scale_interval(
            normal_critical_value(self.candidate.level) / normal_critical_value(self.baseline.level)
        )
        return replace(theirs, low=low, high=high, level=self.candidate.level)


def without_baseline(result: Result) -> Result:
    """Return the result without its differences, and without the notices that judging it gave."""
    result = result.model_copy(update={"notices": [notice for notice in result.notices if not notice.from_judging]})
    if result.baseline is None:
        return result
    blank = dict.fromkeys(["baseline", "delta", "delta_low", "delta_high"])
    values = [
        value.model_copy(update={**blank, "note": None if value.note in NOTES_ON_THE_BASELINE else value.note})
        for value in result.values
    ]
    kept: dict[str, Any] = {"values": values, "baseline": None}
    if result.search and result.discovered is not None:
        kept["discovered"] = [one for one in result.discovered if one.against == "rest"]
        kept["search"] = result.search.model_copy(update={"detectable": {"rest": result.search.detectable["rest"]}})
    return result.model_copy(update=kept)


def with_baseline(candidate: Result, baseline: Result, name: str, paired: bool = True) -> Result:
    """The candidate with the baseline's values and the differences. It has no baseline yet."""
    pairing = Pairing.of(candidate, baseline, paired)
    info = BaselineInfo(
        name=name or baseline.run_id or "baseline",
        run_id=baseline.run_id,
        threshold=baseline.threshold,
        only={key: value for key, value in baseline.metrics.items() if key not in candidate.metric_info},
        other_rows=None if pairing.same_rows else baseline.data.rows,
        # Only curves are overlaid, and a table of the baseline's rows must not travel into another run.
        charts={
            key: chart.model_copy(update={"table": {}}) if chart.details.get(HOLDS_ROWS_KEY) else chart
            for key, chart in baseline.charts.items()
            if key in candidate.charts and key != "errors" and _have_one_maker(candidate, baseline, key)
        },
        folds={key: folds for key, folds in baseline.by_fold().items() if key in candidate.metric_info},
    )
    values = [_paired(pairing, index) for index in range(len(candidate.values))]
    doubts = [
        *notices_of_baseline(baseline, candidate, info.name),
        *_check_comparison(candidate, baseline),
        *(() if pairing.same_rows else check_shifts(candidate, baseline)),
    ]
    compared = candidate.model_copy(update={"values": values, "baseline": info})
    return compared.with_notices(doubt.with_fields(from_judging=True) for doubt in doubts)


def _have_one_maker(candidate: Result, baseline: Result, chart: str) -> bool:
    return (candidate.get_built_in_chart(chart) is None) == (baseline.get_built_in_chart(chart) is None)


def _paired(pairing: Pairing, index: int) -> Value:
    value, other = pairing.candidate.values[index], pairing.counterpart(index)
    theirs = None if other is None else pairing.baseline.values[other].value
    if obstacle := pairing.obstacle(index):
        return value.model_copy(update={"baseline": theirs, "note": value.note or obstacle})
    if (delta := pairing.delta(index)) is None or not math.isfinite(delta.point):
        return value.model_copy(update={"baseline": theirs})
    return value.model_copy(
        update={"baseline": theirs, "delta": delta.point, "delta_low": delta.low, "delta_high": delta.high}
    )


def operating_point(threshold: float | ThresholdRule | None) -> str:
    if isinstance(threshold, ThresholdRule):
        return f"the threshold that is best for {threshold.best}"
    return "its own predicted labels" if threshold is None else f"the threshold {threshold:.15g}"


def _check_comparison(candidate: Result, baseline: Result) -> Iterator[Notice]:
    for side, ours, theirs in (("candidate", candidate, baseline), ("baseline", baseline, candidate)):
        if only := [key for key in ours.metric_info if key not in theirs.metric_info]:
            message = f"Only the {side} has {quote_values(only)}, so there is no difference to show."
            yield notices.METRIC_ON_ONE_SIDE.notice(message, metrics=only)
    if candidate.level and not baseline.level:
        message = "The baseline was evaluated without `intervals`, so differences from it have none."
        yield notices.BASELINE_WITHOUT_INTERVALS.notice(message)
    thresholds = (candidate.threshold, baseline.threshold)
    tuned_alike = candidate.threshold_rule and candidate.threshold_rule == baseline.threshold_rule
    if thresholds[0] != thresholds[1] and set(thresholds) != {None, 0.5} and not tuned_alike:
        message = "The candidate uses {}, and the baseline {}.".format(*map(operating_point, thresholds))
        yield notices.OTHER_THRESHOLD.notice(message)
    for plugin in sorted({info.plugin for info in candidate.metric_info.values()} - {BUILT_IN.name}):
        now, then = candidate.plugins.get(plugin), baseline.plugins.get(plugin)
        if then not in (None, now):
            yield notices.OTHER_PLUGIN_VERSION.notice(
                f"The plugin {plugin!r} is at version {now}, and was at {then} for the baseline, so its metrics may "
                "measure something else. Evaluate the baseline again.",
                metrics=[key for key, info in candidate.metric_info.items() if info.plugin == plugin],
                rules=list(RELATIVE_RULES),
            )
