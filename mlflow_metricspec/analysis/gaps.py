"""Judges a gate on the gap, or the ratio, between a slice's values."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..core.rows import Array, Floats
from ..inference.critical_values import normal_critical_value, sidak_critical_value, tukey_critical_value
from ..inference.estimate import Estimate, Interval
from ..inference.stored import is_clustered
from ..inference.unpaired import UnpairedValues, widen_to_pooled_noise
from ..result.records import Across, GateResult, SliceValueByColumn, Value, describe_slice, make_slice_id
from .acceptance import AcceptanceRegion
from .formatting import figure
from .gated_slices import as_slice, gated_slices
from .rule_judge import RuleJudge, undecided

Pair = tuple[int, int]


class _Disparity(NamedTuple):
    point: float
    span: Interval
    """The end that can fail a gate holds for all the pairs at once. For the other, each pair must hold by itself."""
    widest: Pair
    clearest: Pair
    """The pair that sets the end which can fail a gate."""


class GapJudge(RuleJudge):
    def judged(self) -> Iterator[GateResult]:
        indexes, unjudged = gated_slices(self.result, self.gate)
        slices = {one.slice_id: one for one in self.result.data.slices}
        groups, measured = list[Value](), list[Estimate]()
        for index in indexes:
            value = self.result.values[index]
            if isinstance(one := self._measured(index, slices[value.slice_id]), str):
                unjudged.append((value.slice, one))
            else:
                groups.append(value)
                measured.append(one)
        columns = self.result.spec.slices[str(self.gate.across)].columns
        reference = None if self.gate.reference is None else as_slice(self.gate.reference, columns)
        across = Across(
            groups=[one.slice for one in groups],
            left_out=[where for where, _ in unjudged],
            reference=reference,
            chosen=bool(self.gate.values),
        )
        blank = self._blank({}, None).model_copy(update={"across": across})
        if obstacle := self._obstacle(groups, unjudged, reference):
            yield undecided(blank, obstacle)
            return
        if self.gate.metric not in self.result.counts:
            measured = widen_to_pooled_noise(measured, [one.rows for one in groups])
        at = [one.slice_id for one in groups].index(make_slice_id(self.gate.across, reference)) if reference else None
        judged = self._judged(blank, groups, self._disparity(measured, at), unjudged)
        judged = judged.model_copy(update={"reason": judged.reason + self._for_dates(measured)})
        if not any(estimate.long_tails for estimate in measured):
            yield judged
            return
        assert blank.bound is not None
        cautious = self._disparity([estimate.widen_for_long_tails() for estimate in measured], at)
        yield self._marked(judged, AcceptanceRegion.on_value(self.rule, blank.bound).holds(cautious.span))

    def _obstacle(
        self,
        groups: Sequence[Value],
        unjudged: Sequence[tuple[SliceValueByColumn, str]],
        reference: SliceValueByColumn | None,
    ) -> str | None:
        name = self.gate.across
        base = reference and make_slice_id(name, reference)
        if cause := next((cause for where, cause in unjudged if make_slice_id(name, where) == base), None):
            return f"for the reference {describe_slice(reference or {})}, {cause}"
        if len(groups) < 2:
            return (
                f"it takes two groups, and {_unjudged(unjudged) or f'the data has only {groups[0].slice_description}'}"
            )
        if self.rule == "gap_at_most":
            return None
        points = {one.slice_id: one.value or 0.0 for one in groups}
        if negative := next((one for one in groups if points[one.slice_id] < 0), None):
            return f"it is negative where {negative.slice_description}, so a ratio means nothing"
        if not max(points.values()):
            return "it is 0 in every group, so the ratio is undefined"
        return None

    def _disparity(self, measured: Sequence[Estimate], reference: int | None) -> _Disparity:
        level, count = None if self.why_no_interval else self.result.level, len(measured)
        values = UnpairedValues.from_estimates(measured, level, related=is_clustered(self.result))
        pairs = ~np.eye(count, dtype=bool) & (reference is None or np.arange(count) == reference)
        factor = 1.0 if level is None else self._bound_for_all(count, level) / normal_critical_value(level)
        if self.rule == "gap_at_most":
            return _gap(values, pairs | pairs.T, factor)
        return _ratio(values, (pairs | pairs.T) & (values.points > 0), factor)

    def _bound_for_all(self, groups: int, level: float) -> float:
        """In standard errors. As one end of any interval, it errs half as often as the level allows."""
        if self.gate.reference is None:
            return tukey_critical_value(groups, (1 + level) / 2)
        return sidak_critical_value((1 + level) / 2, groups - 1)

    def _judged(
        self,
        blank: GateResult,
        groups: Sequence[Value],
        found: _Disparity,
        unjudged: Sequence[tuple[SliceValueByColumn, str]],
    ) -> GateResult:
        def named(pair: Pair, link: str = " and ") -> str:
            return link.join(f"{groups[at].slice_description} ({figure(groups[at].value or 0)})" for at in pair)

        assert blank.bound is not None
        demand, size = AcceptanceRegion.on_value(self.rule, blank.bound), figure(found.point, blank.bound)
        verdict = demand.verdict(found.span, found.span)
        if self.rule == "gap_at_most":
            finding = f"differs by {size} between {named(found.widest)}"
        else:
            finding = f"has a ratio of {size} for {named(found.widest, ' over ')}"
        reason = f"{blank.metric} {finding}, {self._outcome(verdict, blank.bound, found.span, demand)}."
        if verdict == "fail" and set(found.clearest) != set(found.widest):
            reason += f" That is surest for {named(found.clearest)}."
        if unjudged:
            reason += f" {'But' if verdict == 'pass' else 'Besides,'} {_unjudged(unjudged)}."
            verdict = "inconclusive" if verdict == "pass" else verdict
        numbers = {"value": found.point, "low": found.span.low, "high": found.span.high}
        return blank.model_copy(update={**numbers, "verdict": verdict, "reason": reason})


def _gap(values: UnpairedValues, pairs: Array, factor: float) -> _Disparity:
    gaps, reach = values.compute_differences(), values.compute_margins_below()
    (point, widest), (low, clearest) = _highest(gaps, pairs), _highest(gaps - factor * reach, pairs)
    return _Disparity(point, Interval(max(low, 0.0), _highest(gaps + reach.T, pairs)[0]), widest, clearest)


def _ratio(values: UnpairedValues, pairs: Array, factor: float) -> _Disparity:
    with np.errstate(all="ignore"):
        ratios, highs = np.divide.outer(values.points, values.points), 1 / values.compute_ratio_lower_ends(factor).T
    (point, widest), (high, clearest) = _lowest(ratios, pairs), _lowest(highs, pairs)
    low = _lowest(values.compute_ratio_lower_ends(1), pairs)[0]
    if not (values.below.any() or values.above.any()):  # or the roots' rounding would give a point a width
        low = high = point
    return _Disparity(point, Interval(min(low, point), max(min(high, 1.0), point)), widest, clearest)


def _highest(numbers: Floats, pairs: Array) -> tuple[float, Pair]:
    first, second = np.argwhere(pairs)[numbers[pairs].argmax()].tolist()
    return float(numbers[first, second]) + 0.0, (first, second)


def _lowest(numbers: Floats, pairs: Array) -> tuple[float, Pair]:
    highest, pair = _highest(-numbers, pairs)
    return 0.0 - highest, pair


def _unjudged(unjudged: Sequence[tuple[SliceValueByColumn, str]]) -> str:
    if not unjudged:
        return ""
    (where, cause), *others = unjudged
    named = ", ".join(describe_slice(one) for one, _ in others[:2]) + f" and {len(others) - 2:,} more" * (
        len(others) > 2
    )
    return f"{describe_slice(where)} cannot be judged: {cause}" + f". Nor can {named}" * bool(others)
