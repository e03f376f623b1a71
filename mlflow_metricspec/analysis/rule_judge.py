"""Judges one rule of a gate, over all rows or in each slice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from ..charts.wording import format_count
from ..core.rules import RELATIVE_RULES, Gate, Rule
from ..inference.critical_values import compute_simultaneous_factor
from ..inference.date_shocks import MIN_DATES_TO_GENERALIZE
from ..inference.estimate import Estimate, Interval
from ..inference.stored import MIN_CLUSTERS, has_too_few_clusters, restore_estimate
from ..result.model import Result
from ..result.records import GateResult, SliceInfo, SliceValueByColumn, Value, Verdict
from .acceptance import AcceptanceRegion
from .comparison import Pairing
from .formatting import figure, rows_to_settle
from .gated_slices import gated_slices
from .notices import NARROW_INTERVAL


@dataclass(frozen=True)
class RuleJudge:
    """One rule of one gate. A relative rule is judged on the candidate's value minus the baseline's."""

    result: Result
    pairing: Pairing | None
    gate: Gate
    rule: Rule
    stated: float | str

    @property
    def relative(self) -> bool:
        return self.rule in RELATIVE_RULES

    @property
    def better(self) -> str:
        return self.result.metric_info[self.gate.metric].better

    @property
    def ideal(self) -> float:
        return self.result.metric_info[self.gate.metric].ideal

    @property
    def why_no_interval(self) -> str | None:
        """Why the interval is not used, if it is not."""
        if self.gate.judge == "point":
            return "as the gate asks"
        if self.result.level is None:
            return "as it was stored without intervals"
        return None if self.result.metric_info[self.gate.metric].resampled else "as this metric has no interval"

    def judged(self) -> Iterator[GateResult]:
        indexes, lacking = gated_slices(self.result, self.gate)
        slices = {one.slice_id: one for one in self.result.data.slices}
        values = [self.result.values[index] for index in indexes]
        found = [self._measured(at, slices[value.slice_id]) for at, value in zip(indexes, values, strict=True)]
        factor = compute_simultaneous_factor([one for one in found if isinstance(one, Estimate)])
        for value, one in zip(values, found, strict=True):
            blank = self._blank(value.slice, value.baseline)
            yield (undecided(blank, one) if isinstance(one, str) else self._weighed(blank, value, one, factor))
        for where, cause in lacking:
            yield undecided(self._blank(where, None), cause)

    def _blank(self, where: SliceValueByColumn, baseline: float | None) -> GateResult:
        return GateResult(
            metric=self.gate.metric,
            rule=self.rule,
            bound=self._bound(baseline),
            value=None,
            verdict="inconclusive",
            reason="",
            slice_name=self.gate.slice_name,
            slice=where,
        )

    def _bound(self, baseline: float | None) -> float | None:
        if not isinstance(self.stated, str):
            return self.stated
        return None if baseline is None else float(Decimal(self.stated.rstrip("% ")) / 100) * abs(baseline)

    def _measured(self, index: int, where: SliceInfo) -> Estimate | str:
        """The number to judge, or why there is none."""
        value = self.result.values[index]
        if where.undersized:
            return f"the slice has {value.note}"
        if (one := restore_estimate(self.result, index, {where.slice_id: where})) is None:
            return f"it is undefined, as {value.reason}"
        if self.relative:
            if self.pairing is None:
                return "there is no baseline to compare with (for a first release, use the baseline `constant`)"
            if (one := self.pairing.delta(index, self.better == "zero")) is None:
                return f"it is {self.pairing.obstacle(index)}"
        if self.why_no_interval:
            return Estimate(one.point, error_bound=one.error_bound)
        if has_too_few_clusters(self.result, where):
            return f"the data is worth {where.units} independent clusters, and a verdict needs {MIN_CLUSTERS}"
        if one.low is not None:
            return one
        if self.relative and self.pairing and self.pairing.baseline.level is None:
            return "the baseline was evaluated without `intervals`, so it stored no resamples"
        return f"it has {value.note}" if value.low is None else "too few rows bear on the difference for an interval"

    def _weighed(self, blank: GateResult, value: Value, one: Estimate, factor: float) -> GateResult:
        assert blank.bound is not None and value.value is not None
        if self.relative:
            demand = AcceptanceRegion.on_difference(self.rule, blank.bound, self.better == "higher", value.value)
        else:
            demand = AcceptanceRegion.on_value(self.rule, blank.bound, self.ideal)
        own, joint = one.scale_interval(1), one.scale_interval(factor)
        verdict = demand.verdict(own, joint)
        jointly = factor > 1 and demand.rules_out(own)
        shown = joint if jointly else own
        finding = f"{blank.subject} {self._finding(one.point, demand)}"
        reason = f"{finding}, {self._outcome(verdict, blank.bound, shown, demand, jointly)}"
        if verdict == "inconclusive" and not self.why_no_interval:
            unpaired = self.relative and self.pairing is not None and not self.pairing.same_rows
            overshoot = demand.overshoot(one.point, own, joint)
            reason += f"; {rows_to_settle(value.rows // self.result.repeats, overshoot, unpaired)}"
        numbers = {"value": one.point, "low": shown.low, "high": shown.high}
        judged = blank.model_copy(
            update={**numbers, "verdict": verdict, "reason": f"{reason}.{self._for_dates([one])}"}
        )
        return self._marked(judged, demand.holds(one.widen_for_long_tails().scale_interval(1)))

    def _for_dates(self, estimates: Sequence[Estimate]) -> str:
        """Return a sentence if these values of a forecast have too few dates to show what its series share."""
        dates = min(estimate.dates for estimate in estimates)
        if not 0 < dates < MIN_DATES_TO_GENERALIZE:
            return ""
        return (
            f" With {format_count(dates, 'date')}, too few to tell how dates vary, the verdict holds for these dates."
        )

    @staticmethod
    def _marked(judged: GateResult, holds_with_tails: bool) -> GateResult:
        """Mark a pass that rests on an end which a long tail leaves too near, so that it is withheld."""
        is_narrow = judged.verdict == "pass" and not holds_with_tails
        return judged.model_copy(update={"withheld_by": [NARROW_INTERVAL.code]}) if is_narrow else judged

    def _outcome(
        self, verdict: Verdict, bound: float, span: Interval, demand: AcceptanceRegion, jointly: bool = False
    ) -> str:
        outcome, asked = {"pass": "meets", "fail": "misses"}.get(verdict), self._asked(bound)
        if self.why_no_interval:
            outcome = outcome or "is too near, for its binning error, to"
            return f"which {outcome} {asked} (judged on the point alone, {self.why_no_interval})"
        interval = self._interval(span, demand, jointly)
        return (
            f"and the whole {interval} {outcome} {asked}"
            if outcome
            else f"and the {interval} may or may not meet {asked}"
        )

    def _finding(self, point: float, demand: AcceptanceRegion) -> str:
        if not self.relative:
            return f"is {figure(point, demand.nearest_bound(point))}"
        if point == 0:
            return "equals the baseline's"
        change = "better" if (point > 0) == (self.better == "higher") else "worse"
        return f"is {change} than the baseline's by {figure(abs(point), abs(demand.nearest_bound(point)))}"

    def _asked(self, bound: float) -> str:
        amount = f"{self.stated} ({figure(bound)})" if isinstance(self.stated, str) else f"{bound:,.12g}"
        amount += f" of {self.ideal:g}" * (self.rule == "within" and self.ideal != 0)
        return f'"{self.rule.replace("_", " ")} {amount}"'

    def _interval(self, span: Interval, demand: AcceptanceRegion, jointly: bool) -> str:
        assert self.result.level is not None
        low, high = ("+" * (self.relative and end > 0) + figure(end, demand.nearest_bound(end)) for end in span)
        return f"{self.result.level * 100:g}% interval{' for all slices at once' * jointly} ({low} to {high})"


def undecided(blank: GateResult, cause: str) -> GateResult:
    return blank.model_copy(update={"reason": f"{blank.subject} cannot be judged: {cause}."})
