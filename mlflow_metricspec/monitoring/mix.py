"""Measures each period under the reference's *mix*, which is the share of each group of `monitor.adjust_for`.

The method is direct standardization. Each labelled row's weight is multiplied by

    its group's share of the reference / its group's share of the period

and the metrics are computed on those rows as usual. That is right for every metric, including those that are no mean
of the groups' values, such as the AUC.

Only groups that both tables have enough of can be compared, so the others are left out of both. `check_groups` tells
the user of them. docs/monitoring-method.md has the rules and their measured error rates.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from ..charts.wording import format_number, format_percent
from ..core.errors import DataError, quote_names, quote_values
from ..core.notices import Notice
from ..engine.measure import measure_with_reader
from ..inference.estimate import Estimate
from ..inference.stored import restore_estimate
from .groups import WHOLE_TABLE, Group, Grouping, GroupSize, count_groups, reweight
from .notices import GROUP_LACKING, NEW_GROUP, describe_periods
from .periods import measure_metrics_by_period
from .tables import MonitoredTables, ScoredTable, blame_reference

MIN_GROUP_UNITS = 10
"""Fewer rows or clusters of a group cannot stand for a share that is `MAX_SHARE_RATIO` times their own."""
MAX_SHARE_RATIO = 3

_MAX_NAMED_GROUPS = 3
_MAX_QUOTED_METRICS = 5


class AdjustedValue(NamedTuple):
    """One metric in one period, under the reference's mix."""

    period: Estimate
    """The value of the period's reweighted rows."""
    reference: Estimate | None
    """The reference's value in just the groups that were compared, or None if those are all of its groups."""


@dataclass(frozen=True)
class PeriodMix:
    """What adjusting one period for the mix has shown. It does not depend on any other period."""

    values: dict[str, AdjustedValue] = field(default_factory=dict)
    """By the metric's key. A metric is absent if it is undefined on the rows compared, or grows with their number."""
    new_groups: dict[str, float] = field(default_factory=dict)
    """The period's share of each group that the reference has too little of, by the group's description."""
    lacking_groups: dict[str, float] = field(default_factory=dict)
    """The reference's share of each group that the period has too little of."""
    values_in_new_groups: dict[str, float] = field(default_factory=dict)
    """Each metric's value in the rows of all `new_groups` together."""
    efficiency: float = 0.0
    """What a row is worth after the reweighting: 1 under the reference's own mix, and 0 if no group is compared."""


def adjust_for_mix(tables: MonitoredTables) -> dict[str, PeriodMix]:
    """Return the metrics under the reference's mix, for each period with labelled rows. Empty without `adjust_for`.

    Raises DataError if the groups are too many, or if a metric takes no weights.
    """
    if not tables.settings.adjust_for:
        return {}
    mixes: dict[str, PeriodMix] = {}
    for keys in _list_metrics_by_rows(tables):
        for period, mix in _adjust_metrics(_narrow_to_metrics(tables, keys)).items():
            earlier = mixes.get(period, PeriodMix())
            mixes[period] = PeriodMix(
                earlier.values | mix.values,
                earlier.new_groups | mix.new_groups,
                earlier.lacking_groups | mix.lacking_groups,
                earlier.values_in_new_groups | mix.values_in_new_groups,
                max(earlier.efficiency, mix.efficiency),
            )
    return mixes


def _list_metrics_by_rows(tables: MonitoredTables) -> list[list[str]]:
    """Return the keys of the metrics that can be adjusted, with those together that are measured on the same rows.

    Ratings may each have gaps of their own, and then each has its own mix.
    """
    result = tables.reference_result
    keys_by_subset: dict[object, list[str]] = {}
    for key, entry in tables.spec.metrics.items():
        if key in result.counts or not result.metric_info[key].resampled:  # as a maximum is not
            continue
        if not all(statistic.weighted for statistic in entry.metric.statistics()):
            raise DataError(
                f"`monitor.adjust_for` gives the rows weights, but the metric {key!r} takes none. Give its function "
                "the argument `sample_weight`, or remove the metric or `adjust_for`."
            )
        keys_by_subset.setdefault(tables.data.reader.binding.subsets.get(key), []).append(key)
    return list(keys_by_subset.values())


def _narrow_to_metrics(tables: MonitoredTables, keys: Sequence[str]) -> MonitoredTables:
    """Return the tables with only these metrics, and with readers that give only the rows that those can use."""

    def narrow(table: ScoredTable) -> ScoredTable:
        binding = table.reader.binding
        subsets = {key: subset for key, subset in binding.subsets.items() if key in keys}
        return table._replace(reader=replace(table.reader, binding=replace(binding, subsets=subsets)))

    spec = tables.spec.model_copy(update={"metrics": {key: tables.spec.metrics[key] for key in keys}})
    return replace(tables, spec=spec, reference=narrow(tables.reference), data=narrow(tables.data))


def _adjust_metrics(tables: MonitoredTables) -> dict[str, PeriodMix]:
    """Return the answer of `adjust_for_mix` for metrics that share their rows."""
    reference_grouping = Grouping(tables.reference.reader.binding.slicers)
    with blame_reference():
        reference_sizes = count_groups(tables.reference, reference_grouping).get(WHOLE_TABLE, {})
        _refuse_tiny_groups(reference_sizes, tables)
    if not any(size.labelled for size in tables.census.sizes.values()):
        return {}
    grouping = Grouping(tables.data.reader.binding.slicers, tables.period_slicer)
    sizes_by_period = count_groups(tables.data, grouping)
    matches = {period: _match_groups(sizes, reference_sizes) for period, sizes in sizes_by_period.items()}

    adjusted = _measure_periods(tables, grouping, {period: match.factors for period, match in matches.items()})
    only_new_groups = {period: dict.fromkeys(match.new, 1.0) for period, match in matches.items()}
    in_new_groups = _measure_periods(tables, grouping, only_new_groups)

    @cache
    def measure_reference_in(groups: frozenset[Group]) -> dict[str, Estimate]:
        return _measure_reference(tables, reference_grouping, groups)

    mixes = {}
    for period, match in matches.items():
        estimates = adjusted.get(period, {})
        if estimates and len(match.factors) < len(reference_sizes):
            references = measure_reference_in(frozenset(match.factors))
            values = {key: AdjustedValue(estimates[key], references[key]) for key in estimates if key in references}
        else:
            values = {key: AdjustedValue(estimate, None) for key, estimate in estimates.items()}
        mixes[period] = PeriodMix(
            values,
            new_groups={grouping.describe(group): share for group, share in match.new.items()},
            lacking_groups={grouping.describe(group): share for group, share in match.lacking.items()},
            values_in_new_groups={key: estimate.point for key, estimate in in_new_groups.get(period, {}).items()},
            efficiency=_compute_efficiency(match.factors, sizes_by_period[period]),
        )
    return mixes


def _refuse_tiny_groups(sizes: Mapping[Group, GroupSize], tables: MonitoredTables) -> None:
    """Raise DataError if most of the reference lies in groups too small to compare, as with an id or a measurement."""
    tiny_share = sum(size.share for size in sizes.values() if size.units < MIN_GROUP_UNITS)
    if len(sizes) > MIN_GROUP_UNITS and tiny_share > 0.5:
        noun = "clusters" if tables.reference.reader.binding.cluster else tables.reference.task.row_nouns[1]
        raise DataError(
            f"`monitor.adjust_for` makes {len(sizes):,} groups of {quote_values(tables.settings.adjust_for)}, and "
            f"{format_percent(tiny_share)} of the table lies in those with fewer than {MIN_GROUP_UNITS} {noun}, which "
            "is too few to compare. Adjust for fewer or coarser columns. For a measurement, name a slice with `bins`."
        )


class _GroupMatch(NamedTuple):
    """What becomes of each group when one period is compared with the reference."""

    factors: dict[Group, float]
    """For each group that is compared, the factor for the weights of the period's rows."""
    new: dict[Group, float]
    """The period's share of each group that the reference has too little of."""
    lacking: dict[Group, float]
    """The reference's share of each group that the period has too little of."""


def _match_groups(sizes: Mapping[Group, GroupSize], reference_sizes: Mapping[Group, GroupSize]) -> _GroupMatch:
    match = _GroupMatch({}, {}, {})
    for group in {**reference_sizes, **sizes}:
        size = sizes.get(group)
        reference_size = reference_sizes.get(group)
        if size and (not reference_size or (size.units >= MIN_GROUP_UNITS and _is_too_few(reference_size, size.share))):
            match.new[group] = size.share
        elif reference_size and (not size or _is_too_few(size, reference_size.share)):
            match.lacking[group] = reference_size.share
        elif size and reference_size:
            match.factors[group] = reference_size.share / size.share
    return match


def _is_too_few(size: GroupSize, other_share: float) -> bool:
    """Return whether a group's rows in one table are too few to stand for its share of the other table."""
    return size.units < MIN_GROUP_UNITS and other_share > MAX_SHARE_RATIO * size.share


def _compute_efficiency(factors: Mapping[Group, float], sizes: Mapping[Group, GroupSize]) -> float:
    """Return Kish's effective number of the reweighted rows, (Σw)² / Σw², as a share of all the period's rows."""
    if not factors:
        return 0.0
    mean_factor = math.fsum(sizes[group].share * factor for group, factor in factors.items())
    mean_square = math.fsum(sizes[group].share * factor**2 for group, factor in factors.items())
    return mean_factor**2 / mean_square


def _measure_periods(
    tables: MonitoredTables, grouping: Grouping, factors: Mapping[str, Mapping[Group, float]]
) -> dict[str, dict[str, Estimate]]:
    """Return each defined metric in each period, on the rows that have a factor, with their weights times that."""
    if not any(factors.values()):
        return {}
    measured = measure_metrics_by_period(tables, reweight(tables.data.reader, grouping, factors))
    estimates_by_period = {}
    for period, measurement in measured.by_period.items():
        pairs = zip(measurement.values, measurement.estimates, strict=True)
        estimates_by_period[period] = {value.metric: estimate for value, estimate in pairs if estimate}
    return estimates_by_period


def _measure_reference(tables: MonitoredTables, grouping: Grouping, groups: frozenset[Group]) -> dict[str, Estimate]:
    """Return each defined metric on the reference's rows in these groups."""
    reference = tables.reference
    reader = reweight(reference.reader, grouping, {WHOLE_TABLE: dict.fromkeys(groups, 1.0)})
    spec = tables.spec.model_copy(update={"slices": {}})
    result, _ = measure_with_reader(spec, reference.task, reference.executor, reader)
    [all_rows] = result.data.slices
    estimates = {}
    for index, value in enumerate(result.values):
        estimate = restore_estimate(result, index, {all_rows.slice_id: all_rows})
        if estimate is not None:
            estimates[value.metric] = estimate
    return estimates


# Notices


def check_groups(mixes: Mapping[str, PeriodMix], reference_values: Mapping[str, float | None]) -> Iterator[Notice]:
    """Yield a notice on the new groups, and one on the groups that periods lack, if there are any.

    Args:
        mixes: The answer of `adjust_for_mix`, in order of time.
        reference_values: The value of each metric in the reference.
    """
    new_groups = {period: mix.new_groups for period, mix in mixes.items() if mix.new_groups}
    if new_groups:
        period = _pick_period_to_quote(new_groups)
        comparisons = [
            f"{key} is {format_number(value)}, against {format_number(reference_values[key])} in the reference"
            for key, value in mixes[period].values_in_new_groups.items()
        ]
        finding = f" In those rows, {'; '.join(comparisons[:_MAX_QUOTED_METRICS])}." if comparisons else ""
        names, share = _describe_groups(new_groups[period])
        yield NEW_GROUP.notice(
            f"In {period}, {share} of the labelled rows are in groups that the reference has no or too few rows of: "
            f"{names}.{finding} Such groups occur in {describe_periods(list(new_groups))}. No alarm on a metric covers "
            "them, and their effect counts as `mix`. To watch them, add such rows to the reference."
        )

    lacking_groups = {period: mix.lacking_groups for period, mix in mixes.items() if mix.lacking_groups}
    if lacking_groups:
        period = _pick_period_to_quote(lacking_groups)
        unadjusted = [period for period in lacking_groups if not mixes[period].efficiency]
        outcome = f" That leaves nothing to judge in {describe_periods(unadjusted)}." if unadjusted else ""
        names, share = _describe_groups(lacking_groups[period])
        yield GROUP_LACKING.notice(
            f"{period} has no or too few labelled rows of groups that make up {share} of the reference: {names}. Where "
            f"groups are lacking, as in {describe_periods(list(lacking_groups))}, `within` and the alarms compare only "
            f"the other groups, in both tables.{outcome}"
        )


def _pick_period_to_quote(shares_by_period: Mapping[str, Mapping[str, float]]) -> str:
    """Return the latest period in which the groups have at least half the share that they have at most."""
    totals = {period: sum(shares.values()) for period, shares in shares_by_period.items()}
    highest = max(totals.values())
    return [period for period, total in totals.items() if total >= highest / 2][-1]


def _describe_groups(shares: Mapping[str, float]) -> tuple[str, str]:
    """Return the quoted names of the largest groups, and the share of all of them as a percentage."""
    largest_first = sorted(shares, key=lambda name: (-shares[name], name))
    return quote_names(largest_first, _MAX_NAMED_GROUPS), format_percent(min(math.fsum(shares.values()), 1.0))
