"""Judges a result's gates. docs/intervals.md states the rules."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from ..core import intervals
from ..core.result import GateResult, Result, Rule, Value, Verdict
from ..spec.model import Gate
from .comparison import Measurement, Pairing, measurement_of, with_baseline, without_baseline

WORST_FIRST: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")


def judge(candidate: Result, baseline: Result | None = None, name: str = "") -> Result:
    """The candidate with its differences from the baseline, its gates and its verdict."""
    result = without_baseline(candidate) if baseline is None else with_baseline(candidate, baseline, name)
    stated = [Gate.model_validate(gate) for gate in result.spec.definition.get("gates") or ()]
    pairing = Pairing.of(result, baseline) if baseline is not None and stated else None
    gates = [one for gate in stated for rule in gate.rules() for one in _Judge(result, pairing, gate, *rule).judged()]
    return result.model_copy(update={"gates": gates, "verdict": worst(gate.verdict for gate in gates)})


def worst(verdicts: Iterable[Verdict | None]) -> Verdict | None:
    return min(filter(None, verdicts), key=WORST_FIRST.index, default=None)


def verdict_sentence(result: Result) -> str:
    if result.verdict is None:
        return "The spec has no gates."
    if result.verdict == "pass":
        return "The gate passes." if len(result.gates) == 1 else f"All {len(result.gates)} gates pass."
    deciding = [gate for gate in result.gates if gate.verdict == result.verdict]
    one, many = ("fails", "fail") if result.verdict == "fail" else ("is inconclusive", "are inconclusive")
    count = f"{len(deciding)} of {len(result.gates)} gates" if len(result.gates) > 1 else "The gate"
    return f"{count} {one if len(deciding) == 1 else many}: {deciding[0].reason}"


def rivals(best: Result, others: Sequence[Result], metric: str) -> list[bool | None]:
    """For each other result, whether it cannot be told from the best; None where there is no paired interval."""
    index = next(at for at, value in enumerate(best.values) if value.metric == metric and value.slice_name is None)
    by_magnitude = best.metric_info[metric].better == "zero"
    deltas = [Pairing.of(best, other).delta(index, by_magnitude) for other in others]
    # The best was picked from several, so the bounds must hold for all the differences at once.
    factor = _simultaneous_factor(best, deltas)
    bounds = [None if delta is None or delta.low is None else _widened(delta, factor) for delta in deltas]
    return [bound and bound[0] <= 0 <= bound[1] for bound in bounds]


def _simultaneous_factor(result: Result, measurements: Sequence[Measurement | None]) -> float:
    deviations = [one.deviations for one in measurements if one is not None and one.deviations is not None]
    return intervals.simultaneous_factor(deviations, result.resamples.level) if result.resamples and deviations else 1.0


def _widened(one: Measurement, factor: float) -> tuple[float, float]:
    if one.low is None or one.high is None:
        return one.point - one.error_bound, one.point + one.error_bound
    if factor == 1:
        return one.low, one.high
    return one.point - (one.point - one.low) * factor, one.point + (one.high - one.point) * factor


@dataclass(frozen=True)
class _Judge:
    """One rule of one gate. A relative rule is judged on the candidate's value minus the baseline's."""

    result: Result
    pairing: Pairing | None
    gate: Gate
    rule: Rule
    stated: float | str

    @property
    def relative(self) -> bool:
        return self.rule in ("better_by", "no_worse_than")

    @property
    def sign(self) -> int:
        """1 if the gate wants its number high, -1 if low."""
        high = (
            self.result.metric_info[self.gate.metric].better == "higher" if self.relative else self.rule == "at_least"
        )
        return 1 if high else -1

    @property
    def why_no_interval(self) -> str | None:
        """Why the interval is not used, if it is not."""
        if self.gate.judge == "point":
            return "as the gate asks"
        if self.result.resamples is None:
            return "as the spec has no intervals"
        return None if self.result.metric_info[self.gate.metric].resampled else "as this metric has no interval"

    def judged(self) -> Iterator[GateResult]:
        values = self.result.values
        indexes = [at for at, v in enumerate(values) if v.metric == self.gate.metric and v.slice_name == self.gate.each]
        small = {one.slice_id for one in self.result.data.slices if one.undersized}
        measurements = [None if values[index].slice_id in small else self._measurement(index) for index in indexes]
        factor = _simultaneous_factor(self.result, measurements)
        for index, one in zip(indexes, measurements, strict=True):
            value = values[index]
            bound, low, high = self._bound(value), None, None
            verdict: Verdict = "inconclusive"
            if one is None or bound is None or (one.low is None and not self.why_no_interval):
                reason = f"{self._subject(value)} cannot be judged: {self._obstacle(value, value.slice_id in small)}."
            else:
                verdict, low, high, reason = self._weigh(value, one, bound, factor)
            yield GateResult(
                metric=value.metric,
                rule=self.rule,
                bound=bound,
                low=low,
                high=high,
                verdict=verdict,
                reason=reason,
                slice_name=value.slice_name,
                slice=value.slice,
            )

    def _measurement(self, index: int) -> Measurement | None:
        one = None if self.relative else measurement_of(self.result, index)
        if self.relative and self.pairing:
            one = self.pairing.delta(index, self.result.metric_info[self.gate.metric].better == "zero")
        return Measurement(one.point, error_bound=one.error_bound) if one and self.why_no_interval else one

    def _bound(self, value: Value) -> float | None:
        if not isinstance(self.stated, str):
            return self.stated
        return None if value.baseline is None else float(Decimal(self.stated.rstrip("% ")) / 100) * abs(value.baseline)

    def _obstacle(self, value: Value, undersized: bool) -> str:
        if undersized:
            return f"the slice has {value.note}"
        if value.value is None:
            return f"it is undefined, as {value.reason}"
        if self.relative and self.pairing is None:
            return "there is no baseline to compare with (for a first release, use the baseline `constant`)"
        if self.relative and value.baseline is None:
            return (
                f"it is {value.note}"
                if value.low is not None or not self.result.resamples
                else "the baseline has no value for it"
            )
        if self.relative and self.pairing and self.pairing.baseline.resamples is None:
            return "the baseline was evaluated without `intervals`, so it stored no resamples"
        return f"it has {value.note}" if value.low is None else "too few rows bear on the difference for an interval"

    def _weigh(self, value: Value, one: Measurement, bound: float, factor: float) -> tuple[Verdict, float, float, str]:
        line = self.sign * (-bound if self.rule == "no_worse_than" else bound) if self.relative else bound
        # A value of exactly 0.8 meets a bound of 0.8 however both are rounded, but a tie is no gain.
        rounding = 1e-12 * max(abs(line), abs(value.value or 0) if self.relative else 0)
        strict = self.rule == "better_by" and bound == 0

        def good(number: float) -> bool:
            margin = self.sign * (number - line)
            return margin > 0 if strict else margin >= -rounding

        own, joint = _widened(one, 1), _widened(one, factor)
        verdict: Verdict = "inconclusive"
        if good(own[0]) and good(own[1]):
            verdict = "pass"
        elif not good(joint[0]) and not good(joint[1]):
            verdict = "fail"
        jointly = factor > 1 and not good(own[0]) and not good(own[1])
        low, high = joint if jointly else own
        finding, demand = self._finding(value, one.point, bound), self._demand(bound)
        outcome = {"pass": "meets", "fail": "misses"}.get(verdict)
        if self.why_no_interval:
            outcome = outcome or "is too near, for its binning error, to"
            reason = f"{finding}, which {outcome} {demand} (judged on the point alone, {self.why_no_interval})."
            return verdict, low, high, reason
        assert self.result.resamples is not None
        scope = " for all slices at once" if jointly else ""
        span = f"{self._number(low, line)} to {self._number(high, line)}"
        interval = f"{self.result.resamples.level * 100:g}% interval{scope} ({span})"
        if outcome:
            return verdict, low, high, f"{finding}, and the whole {interval} {outcome} {demand}."
        # A pass needs its own interval to clear the line, and a fail needs the joint one to.
        crossing = next(end for end in (own if good(one.point) else joint) if good(end) != good(one.point))
        settle = _rows_to_settle(value.rows, abs(crossing - one.point), abs(one.point - line))
        return verdict, low, high, f"{finding}, and the {interval} may or may not meet {demand}; {settle}."

    def _subject(self, value: Value) -> str:
        return f"{value.metric} where {value.where}" if value.slice else value.metric

    def _finding(self, value: Value, point: float, bound: float) -> str:
        if not self.relative:
            return f"{self._subject(value)} is {self._number(point, bound)}"
        if point == 0:
            return f"{self._subject(value)} equals the baseline's"
        change = "better" if self.sign * point > 0 else "worse"
        return f"{self._subject(value)} is {change} than the baseline's by {_figure(abs(point), bound)}"

    def _demand(self, bound: float) -> str:
        amount = f"{self.stated} ({_figure(bound)})" if isinstance(self.stated, str) else f"{bound:.12g}"
        return f'"{self.rule.replace("_", " ")} {amount}"'

    def _number(self, number: float, line: float) -> str:
        return ("+" if self.relative and number > 0 else "") + _figure(number, line)


def _figure(number: float, near: float | None = None) -> str:
    """Three significant digits, or as many as it takes not to look equal to a bound that it differs from."""
    for digits in range(3, 13):
        text = f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e15 else f"{number:.{digits}g}"
        shown = float(text.replace(",", ""))
        if near is None or (shown > near, shown < near) == (number > near, number < near):
            break
    return text


def _rows_to_settle(rows: int, reach: float, margin: float) -> str:
    """An estimate of the rows needed, since an interval's width falls with their square root."""
    if margin <= reach * 1e-3:
        return "it sits on the bound, so more rows are unlikely to settle it"
    needed = rows * (reach / margin) ** 2
    step = 10 ** max(int(math.log10(needed)) - 1, 0)
    return f"about {(needed // step + 1) * step:,.0f} rows instead of {rows:,} would settle it, if the estimate holds"
