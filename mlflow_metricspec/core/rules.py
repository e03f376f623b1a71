"""The parts of a spec that decide what is judged: slices, gates, and the rule that picks a threshold.

Each field is a key that a user writes, and docs/spec.md describes them all. None of these classes refers to a plugin,
so they can be read from a stored result wherever it is opened.
"""

from typing import Literal, get_args

from pydantic import Field

from .base_models import NonEmptyText, SpecPart
from .periods import Period

Rule = Literal["at_least", "at_most", "within", "better_by", "no_worse_than", "gap_at_most", "ratio_at_least"]
"""A key with which a gate states a bound."""
RULES: tuple[Rule, ...] = get_args(Rule)
ABSOLUTE_RULES: tuple[Rule, ...] = ("at_least", "at_most", "within")
"""The rules that bound the metric's value itself."""
RELATIVE_RULES: tuple[Rule, ...] = ("better_by", "no_worse_than")
"""The rules that bound the difference from the baseline."""
ACROSS_RULES: tuple[Rule, ...] = ("gap_at_most", "ratio_at_least")
"""The rules that bound the disparity between the groups of a slice."""


class QuantileBins(SpecPart):
    """Bins whose edges are taken from the data, so that they hold about equally many rows."""

    quantiles: int = Field(ge=2, le=100)
    """The number of bins."""


Binning = tuple[float, ...] | QuantileBins
"""How a numeric column is cut into bins: at these increasing edges, or at quantiles."""


class Slice(SpecPart):
    """One entry of a spec's `slices`: a way to split the rows into groups, each of which is measured by itself."""

    columns: tuple[NonEmptyText, ...] = Field(min_length=1)
    """The columns to split by. Several give a group for each combination of their values."""
    bins: Binning | dict[str, Binning] | None = None
    """The bins of a numeric column. A slice of several columns states them by column."""
    period: Period | None = None
    """The calendar period by which a column of dates is grouped."""
    min_rows: int = Field(default=30, ge=0)
    """A group with fewer rows is still measured, but gates on it are inconclusive."""

    def get_bins_by_column(self) -> dict[str, Binning]:
        """Return the binning of each column that has one, whichever way `bins` was written."""
        if self.bins is None:
            return {}
        if isinstance(self.bins, dict):
            return self.bins
        return {self.columns[0]: self.bins}


class Gate(SpecPart):
    """One entry of a spec's `gates`: bounds that a metric must meet, over all rows or in the groups of a slice."""

    metric: str
    """A key of the spec's `metrics`."""
    each: str | None = None
    """A key of the spec's `slices`. The gate must hold in each of that slice's groups."""
    across: str | None = None
    """A key of the spec's `slices`. The gate bounds the gap or the ratio between that slice's groups."""
    values: tuple[str | dict[str, str | None] | None, ...] | None = Field(default=None, min_length=1)
    """The only groups to judge, all of which the data must have. With several columns, each maps column to value."""
    reference: str | dict[str, str | None] | None = None
    """With `across`: the group that every other group is compared with."""
    at_least: float | None = None
    at_most: float | None = None
    within: float | None = Field(default=None, ge=0)
    """A bound on the distance from 0, or from the metric's ideal value if it has another."""
    better_by: float | str | None = None
    """By how much the candidate must beat the baseline: a number, or a percentage such as "2%"."""
    no_worse_than: float | str | None = None
    """By how much the candidate may trail the baseline: a number, or a percentage."""
    gap_at_most: float | None = Field(default=None, ge=0)
    """With `across`: a bound on the highest group's value minus the lowest."""
    ratio_at_least: float | None = Field(default=None, gt=0)
    """With `across`: a bound on the lowest group's value divided by the highest."""
    judge: Literal["interval", "point"] = "interval"
    """Whether the whole confidence interval must meet the bounds, or only the point estimate."""

    @property
    def slice_name(self) -> str | None:
        """The slice that `each` or `across` names, or None for a gate over all rows."""
        return self.each or self.across

    def list_rules(self) -> list[tuple[Rule, float | str]]:
        """Return each rule that the gate states, with its bound: a number, or text such as "2%"."""
        return [(rule, getattr(self, rule)) for rule in RULES if getattr(self, rule) is not None]


class Constraint(SpecPart):
    """Bounds that a metric must meet at the threshold that is picked."""

    metric: str
    at_least: float | None = None
    at_most: float | None = None
    within: float | None = Field(default=None, ge=0)

    def list_rules(self) -> list[tuple[Rule, float]]:
        """Return each rule that the constraint states, with its bound."""
        return [(rule, getattr(self, rule)) for rule in ABSOLUTE_RULES if getattr(self, rule) is not None]


class ThresholdRule(SpecPart):
    """Picks the threshold at which the metric `best` is best, among those that meet the constraints `subject_to`."""

    best: str
    subject_to: tuple[Constraint, ...] | None = None

    def list_constraints(self) -> list[tuple[str, Rule, float]]:
        """Return the constraints as (metric, rule, bound), sorted so that their order in the spec does not matter."""
        constraints = self.subject_to or ()
        return sorted(
            {(constraint.metric, rule, bound) for constraint in constraints for rule, bound in constraint.list_rules()}
        )

    def list_metric_keys(self) -> list[str]:
        """Return the key of each metric that the rule uses, once, with `best` first."""
        constrained_metrics = [metric for metric, _, _ in self.list_constraints()]
        return list(dict.fromkeys([self.best, *constrained_metrics]))
