"""What a gate's rule allows, and the verdict that an interval gets by it."""

import math
from dataclasses import dataclass
from typing import Self

from ..core.rules import Rule
from ..inference.estimate import Interval
from ..result.records import Verdict


@dataclass(frozen=True)
class AcceptanceRegion:
    """The range in which the value, or its difference from the baseline's, must lie."""

    lowest: float
    highest: float
    slack: float
    """A value of exactly 0.8 meets a bound of 0.8, however both are rounded."""

    @classmethod
    def on_value(cls, rule: Rule, bound: float, ideal: float = 0.0) -> Self:
        ranges = {
            "at_least": (bound, math.inf),
            "at_most": (-math.inf, bound),
            "within": (ideal - bound, ideal + bound),
        }
        ranges |= {"ratio_at_least": ranges["at_least"], "gap_at_most": ranges["at_most"]}
        return cls(*ranges[rule], slack=1e-12 * max(abs(bound), abs(ideal)))

    @classmethod
    def on_difference(cls, rule: Rule, margin: float, higher_is_better: bool, value: float) -> Self:
        gain, slack = margin if rule == "better_by" else -margin, 1e-12 * max(margin, abs(value))
        if (rule, margin) == ("better_by", 0):
            slack = -math.ulp(0)  # a tie is no gain
        return cls(gain, math.inf, slack) if higher_is_better else cls(-math.inf, -gain, slack)

    def allows(self, number: float) -> bool:
        return self.lowest - self.slack <= number <= self.highest + self.slack

    def holds(self, span: Interval) -> bool:
        return self.allows(span.low) and self.allows(span.high)

    def rules_out(self, span: Interval) -> bool:
        return span.high < self.lowest - self.slack or span.low > self.highest + self.slack

    def verdict(self, own: Interval, joint: Interval) -> Verdict:
        """All slices must pass, so each does on its own interval. One failure is enough, so it takes the joint one."""
        if self.holds(own):
            return "pass"
        return "fail" if self.rules_out(joint) else "inconclusive"

    def nearest_bound(self, number: float) -> float:
        return min(self.lowest, self.highest, key=lambda bound: abs(bound - number))

    def overshoot(self, point: float, own: Interval, joint: Interval) -> float:
        """How many times too wide an interval is that decides nothing."""
        if self.allows(point):
            sides = [(point - own.low, point - self.lowest), (own.high - point, self.highest - point)]
        elif point <= self.lowest:
            sides = [(joint.high - point, self.lowest - point)]
        else:
            sides = [(point - joint.low, point - self.highest)]
        return max(reach / margin if margin > 0 else math.inf for reach, margin in sides)
