"""The parts of a spec that decide what is judged: slices, gates, and the rule that picks a threshold.

None of them refers to a plugin, so those of a stored result can be read wherever it is opened.
"""

from typing import Literal, get_args

from pydantic import Field

from .periods import Period
from .spec_parts import SpecPart, Text

Rule = Literal["at_least", "at_most", "within", "better_by", "no_worse_than", "gap_at_most", "ratio_at_least"]
RULES: tuple[Rule, ...] = get_args(Rule)
ABSOLUTE_RULES: tuple[Rule, ...] = ("at_least", "at_most", "within")
RELATIVE_RULES: tuple[Rule, ...] = ("better_by", "no_worse_than")
ACROSS_RULES: tuple[Rule, ...] = ("gap_at_most", "ratio_at_least")


class QuantileBins(SpecPart):
    quantiles: int = Field(ge=2, le=100)
    """How many bins of about equally many rows."""


Binning = tuple[float, ...] | QuantileBins
"""Increasing edges, or how to find them in the data."""


class Slice(SpecPart):
    columns: tuple[Text, ...] = Field(min_length=1)
    bins: Binning | dict[str, Binning] | None = None
    """A crossing states them by column."""
    period: Period | None = None
    min_rows: int = Field(default=30, ge=0)

    def binned(self) -> dict[str, Binning]:
        return self.bins if isinstance(self.bins, dict) else {} if self.bins is None else {self.columns[0]: self.bins}


class Gate(SpecPart):
    """One entry of a spec's `gates`: what a metric must meet, over all rows or in the values of a slice."""

    metric: str
    each: str | None = None
    across: str | None = None
    values: tuple[str | dict[str, str | None] | None, ...] | None = Field(default=None, min_length=1)
    """The slice's values that are judged, all of which the data must have. For a crossing, column to value."""
    reference: str | dict[str, str | None] | None = None
    at_least: float | None = None
    at_most: float | None = None
    within: float | None = Field(default=None, ge=0)
    better_by: float | str | None = None
    no_worse_than: float | str | None = None
    gap_at_most: float | None = Field(default=None, ge=0)
    ratio_at_least: float | None = Field(default=None, gt=0)
    judge: Literal["interval", "point"] = "interval"

    @property
    def slice_name(self) -> str | None:
        return self.each or self.across

    def rules(self) -> list[tuple[Rule, float | str]]:
        """Each stated rule with its bound: a number, or text such as '2%'."""
        return [(name, bound) for name in RULES if (bound := getattr(self, name)) is not None]


class Constraint(SpecPart):
    metric: str
    at_least: float | None = None
    at_most: float | None = None
    within: float | None = Field(default=None, ge=0)

    def rules(self) -> list[tuple[Rule, float]]:
        return [(name, bound) for name in ABSOLUTE_RULES if (bound := getattr(self, name)) is not None]


class ThresholdRule(SpecPart):
    best: str
    subject_to: tuple[Constraint, ...] | None = None

    def bounds(self) -> list[tuple[str, Rule, float]]:
        """Each with its metric, in one order however they were written."""
        return sorted({(one.metric, *rule) for one in self.subject_to or () for rule in one.rules()})

    def metrics(self) -> list[str]:
        return list(dict.fromkeys([self.best, *(metric for metric, *_ in self.bounds())]))
