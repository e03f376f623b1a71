"""Tests the proposed weak slices on the *held-out* half of the rows, which the search never saw.

A *proposal* is a slice that the search takes to be weak, and a *region* is a set of rows, such as those outside one
proposal. The *candidate* is the evaluated model, and the *baseline* is the one that it is compared with.

`HoldoutScan` gathers the metric's sums inside and outside each proposal, and `Holdout` turns those into values with
intervals. `Confirmation` decides which proposals become findings. All its intervals are widened by Šidák's rule, so
that they hold for all the proposals at once. A proposal is confirmed if:

- the metric is clearly worse inside the slice than outside it; and
- that still holds without the rows of earlier proposals, so that the slice is not just their shadow.

In the search against a baseline, "the metric" is the candidate's value minus the baseline's. The candidate must then
also be clearly worse than the baseline inside the slice.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal, NamedTuple

import numpy as np

from ..core.metric import Metric
from ..core.rows import Array
from ..engine.scan import AggregationJob, GroupKey, GroupState, ScanState, summarize_rows
from ..engine.slice_measurement import ScannedSlice, measure_slice
from ..inference.critical_values import normal_critical_value, sidak_critical_value
from ..inference.estimate import Estimate
from ..inference.paired import estimate_paired_difference
from ..inference.stored import MIN_CLUSTERS
from ..inference.unpaired import estimate_unpaired_difference, widen_to_pooled_noise
from ..losses.joint import BASELINE, CANDIDATE
from ..result.records import Finding, FindingReference, SliceInfo, signed_score
from ..spec.model import Spec
from ..table.batch import Batch
from ..table.cells import Cells
from .features import MIN_SLICE_ROWS, Condition, mask_slice
from .scans import JointScan, SearchedModel, is_held_out

# A search says how much worse an example slice would have had to be, for the search to find it.
_EXAMPLE_SHARE = 0.05  # that slice's usual share of the rows
_MAX_EXAMPLE_SHARE = 0.5
_DETECTABLE_STANDARD_ERRORS = 6  # in one half of the rows; docs/error-rates.md has how often such a slice is found


class Proposal(NamedTuple):
    """A slice that the search takes to be weak."""

    against: FindingReference
    """What it seems worse than: the "rest" of the rows, or the "baseline". Each has a search of its own."""
    conditions: Sequence[Condition]


class Region(NamedTuple):
    """Some of the table's rows: those inside one proposal, those outside it, or all."""

    part: Literal["all", "inside", "outside", "new inside", "new outside"]
    """The "new" parts leave out the rows of the same search's earlier proposals."""
    proposal_index: int | None = None

    def make_key(self, model_index: int | None) -> GroupKey:
        """Return the key under which the scan keeps one model's held-out rows in this region.

        Under the key for None, it only counts the region's rows, in both halves of the table.
        """
        return GroupKey(self.part, (str(self.proposal_index), str(model_index)))


_WHOLE_TABLE = Region("all")


@dataclass(frozen=True)
class HoldoutScan(JointScan):
    """The search's second pass over the rows. It summarizes the held-out rows of each region."""

    proposals: Sequence[Proposal] = ()
    jobs_by_model: Sequence[Sequence[AggregationJob]] = ()
    """What to gather for the candidate, and for the baseline if there is one."""

    def summarize(self, batch: Batch) -> ScanState:
        checked, rows_by_model = self.read_models(batch)
        state = ScanState(checked.profile)
        if not rows_by_model:
            return state
        held_out_mask = is_held_out(rows_by_model[CANDIDATE])
        for region, mask in self._mask_regions(checked.cells, len(held_out_mask)):
            if region.part == "inside":
                state.groups[region.make_key(None)] = GroupState((), int(mask.sum()), 0, [])
            row_indexes = np.flatnonzero(mask & held_out_mask)
            if not len(row_indexes):
                continue
            index = region.proposal_index
            needs_baseline = index is None or self.proposals[index].against == "baseline"
            for model_index, rows in enumerate(rows_by_model if needs_baseline else [rows_by_model[CANDIDATE]]):
                with np.errstate(all="ignore"):
                    summaries = summarize_rows(self.jobs_by_model[model_index], rows.take(row_indexes))
                state.groups[region.make_key(model_index)] = GroupState((), len(row_indexes), 0, summaries)
        return state

    def _mask_regions(self, cells_by_column: Mapping[str, Cells], row_count: int) -> Iterator[tuple[Region, Array]]:
        """Yield each region, with whether each of the batch's rows lies in it."""
        yield _WHOLE_TABLE, np.ones(row_count, bool)
        is_new_by_search: dict[FindingReference, Array] = {}  # whether a row is in none of the proposals so far
        for index, (against, conditions) in enumerate(self.proposals):
            is_inside = mask_slice(conditions, cells_by_column)
            is_new = is_new_by_search.get(against, np.ones(row_count, bool))
            is_new_outside = is_new & ~is_inside
            is_new_by_search[against] = is_new_outside
            yield Region("inside", index), is_inside
            yield Region("outside", index), ~is_inside
            yield Region("new inside", index), is_new & is_inside
            yield Region("new outside", index), is_new_outside


class HeldOutValue(NamedTuple):
    """The metric's value in the held-out rows of a region, and the sample size of those rows."""

    estimate: Estimate
    info: SliceInfo


@dataclass(frozen=True)
class Holdout:
    """The metric's values in the held-out rows. Each is computed from the scan's summaries when it is first needed."""

    spec: Spec
    """A spec that has only the metric which is searched by, and has intervals."""
    models: Sequence[SearchedModel]
    scan_state: ScanState
    """What the `HoldoutScan` gathered."""
    _cached_values: dict[GroupKey, HeldOutValue | None] = field(default_factory=dict)

    def count_slice_rows(self, proposal_index: int) -> int:
        """Return the number of rows inside a proposal, in both halves of the table."""
        return self.scan_state.groups[Region("inside", proposal_index).make_key(None)].rows

    def count_held_out_rows(self, region: Region) -> int:
        """Return the number of held-out rows in a region that has any."""
        return self.scan_state.groups[region.make_key(CANDIDATE)].rows

    def measure(self, region: Region, model_index: int) -> HeldOutValue | None:
        """Return one model's value in a region; None if it is undefined, or has too few rows for a sound interval."""
        key = region.make_key(model_index)
        if key not in self._cached_values:
            self._cached_values[key] = self._compute_value(key, self.models[model_index])
        return self._cached_values[key]

    def _compute_value(self, key: GroupKey, model: SearchedModel) -> HeldOutValue | None:
        group = self.scan_state.groups.get(key)
        if group is None or group.rows < MIN_SLICE_ROWS:
            return None
        scan_results = model.plan.make_scan_results(group.summaries)
        measurement = measure_slice(self.spec, model.plan, model.classes, ScannedSlice(key, {}, group, 0), scan_results)
        [estimate] = measurement.estimates
        if estimate is None or estimate.low is None or measurement.units < MIN_CLUSTERS:
            return None
        return HeldOutValue(estimate, measurement.info)


@dataclass(frozen=True)
class Confirmation:
    """Decides which proposals the held-out rows confirm, and how small a weakness they could have shown."""

    holdout: Holdout
    proposals: Sequence[Proposal]
    metric_key: str
    metric: Metric
    level: float
    """The confidence level at which all the proposals' intervals hold at once."""
    is_clustered: bool

    def list_findings(self, max_findings: int) -> list[Finding]:
        """Return the confirmed proposals, worst first."""
        confirmed = {}
        for index in range(len(self.proposals)):
            finding = self._confirm(index)
            if finding is not None:
                confirmed[index] = finding
        findings = [
            finding
            for index, finding in confirmed.items()
            if not any(self._is_explained_by(index, other_index) for other_index in confirmed)
        ]
        findings.sort(key=self._compute_severity, reverse=True)
        # The two searches take turns at the places, so that neither crowds out the other.
        against_rest = [finding for finding in findings if finding.against == "rest"]
        against_baseline = [finding for finding in findings if finding.against == "baseline"]
        in_turns = [finding for pair in zip_longest(against_rest, against_baseline) for finding in pair if finding]
        return sorted(in_turns[:max_findings], key=self._compute_severity, reverse=True)

    def choose_example_share(self, searched_rows: int) -> float:
        """Return the share of the rows in the example slice of `estimate_detectable_effect`.

        It is 5%, or the first multiple of that at which a slice has twice the rows and clusters that a test needs.
        """
        overall = self.holdout.measure(_WHOLE_TABLE, CANDIDATE)
        share_for_rows = 2 * MIN_SLICE_ROWS / max(searched_rows, 1)
        share_for_clusters = 1 if overall is None else 2 * MIN_CLUSTERS / overall.info.units
        needed_share = max(share_for_rows, share_for_clusters)
        return min(math.ceil(needed_share / _EXAMPLE_SHARE) * _EXAMPLE_SHARE, 1.0)

    def estimate_detectable_effect(self, against: FindingReference, searched_rows: int) -> float | None:
        """Return how much worse an example slice would have to be, for the search to find it most of the time.

        With SE as the standard error over one half of the rows, and p as the slice's share of the rows, the difference
        between the slice and its rest has the standard error SE / √(p·(1 − p)). The answer is six times that. It is
        None if the rows are too few, or if the metric cannot get so much worse.
        """
        overall = self.holdout.measure(_WHOLE_TABLE, CANDIDATE)
        estimate = self._estimate_in_region(against, _WHOLE_TABLE)
        share = self.choose_example_share(searched_rows)
        if overall is None or estimate is None or estimate.low is None or estimate.high is None:
            return None
        if share > _MAX_EXAMPLE_SHARE:
            return None
        standard_error = (estimate.high - estimate.low) / (2 * normal_critical_value(self.level))
        # In a large table, the sample that is searched has far fewer rows than are held out, and so more noise.
        standard_error *= math.sqrt(max(overall.info.rows / searched_rows, 1))
        effect = _DETECTABLE_STANDARD_ERRORS * standard_error / math.sqrt(share * (1 - share))
        lowest, highest = self.metric.bounds
        worst_value = highest if self.metric.better == "lower" else lowest
        return effect if effect < abs(worst_value - overall.estimate.point) else None

    def _confirm(self, index: int) -> Finding | None:
        """Return the finding for a proposal, or None if the held-out rows do not confirm it."""
        against, conditions = self.proposals[index]
        inside = Region("inside", index)
        outside = Region("outside", index)
        versus_rest = self._compare_regions(against, inside, outside)
        versus_new_rest = self._compare_regions(against, Region("new inside", index), Region("new outside", index))
        # This is the difference that the finding reports: from the rest of the rows, or from the baseline.
        reported = versus_rest if against == "rest" else self._estimate_in_region(against, inside)
        if not all(self._is_clearly_worse(difference) for difference in (reported, versus_rest, versus_new_rest)):
            return None

        value = self.holdout.measure(inside, CANDIDATE)
        if against == "rest":
            other_value = self.holdout.measure(outside, CANDIDATE)
        else:
            other_value = self.holdout.measure(inside, BASELINE)
        assert reported is not None and value is not None and other_value is not None
        low, high = reported.scale_interval(self._simultaneous_factor)
        return Finding(
            metric=self.metric_key,
            against=against,
            where={condition.column: condition.to_stored() for condition in conditions},
            rows=self.holdout.count_slice_rows(index),
            value=value.estimate.point,
            other=other_value.estimate.point,
            delta_low=low,
            delta_high=high,
        )

    def _is_explained_by(self, index: int, other_index: int) -> bool:
        """Return whether a slice is a part of another one, and is not clearly worse than the rest of that.

        For example, "region = west and age >= 50" is not worth showing if all of "region = west" is equally weak.
        """
        proposal = self.proposals[index]
        other = self.proposals[other_index]
        narrows_other = set(other.conditions) < set(proposal.conditions)
        if proposal.against != other.against or not narrows_other:
            return False
        regions = (Region("new inside", index), Region("new inside", other_index))
        return not self._is_clearly_worse(self._compare_regions(proposal.against, *regions))

    def _estimate_in_region(self, against: FindingReference, region: Region) -> Estimate | None:
        """Return the candidate's value in a region or, against the baseline, its paired difference from that model."""
        candidate = self.holdout.measure(region, CANDIDATE)
        if candidate is None:
            return None
        if against == "rest":
            return candidate.estimate
        baseline = self.holdout.measure(region, BASELINE)
        return None if baseline is None else estimate_paired_difference(candidate.estimate, baseline.estimate)

    def _compare_regions(self, against: FindingReference, first: Region, second: Region) -> Estimate | None:
        """Return the estimate in the first region minus that in the second, or None if either has none."""
        first_estimate = self._estimate_in_region(against, first)
        second_estimate = self._estimate_in_region(against, second)
        if first_estimate is None or second_estimate is None:
            return None
        row_counts = [self.holdout.count_held_out_rows(first), self.holdout.count_held_out_rows(second)]
        first_estimate, second_estimate = widen_to_pooled_noise([first_estimate, second_estimate], row_counts)
        return estimate_unpaired_difference(first_estimate, second_estimate, related=self.is_clustered)

    def _is_clearly_worse(self, difference: Estimate | None) -> bool:
        """Return whether the difference's whole interval, widened for all the proposals, is on the bad side of 0."""
        if difference is None or difference.low is None:
            return False
        interval = difference.scale_interval(self._simultaneous_factor)
        return all(signed_score(self.metric.better, end) < 0 for end in interval)

    @property
    def _simultaneous_factor(self) -> float:
        """How much wider each proposal's interval must be, for all of them to hold at once."""
        return sidak_critical_value(self.level, len(self.proposals)) / normal_critical_value(self.level)

    def _compute_severity(self, finding: Finding) -> float:
        """Return by how much the slice's value is worse than the value that it is compared with."""
        return float(signed_score(self.metric.better, finding.other - finding.value))
