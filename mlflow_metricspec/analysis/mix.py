"""Compares the *mix* of two tables, which is each slice's share of the rows, for a baseline on other rows.

Every metric can move with the mix, even if the model is as good as before in each slice. That includes the AUC, which
also ranks the rows of one slice against those of another. A mix that has moved gets a note. If a gate passes only
thanks to it, the pass is withheld.
"""

import math
from collections.abc import Iterator, Sequence

from ..charts.wording import format_number, format_percent
from ..core.notices import Notice
from ..core.rules import RELATIVE_RULES
from ..inference.critical_values import sidak_critical_value, t_critical_value
from ..inference.estimate import Interval
from ..inference.stored import is_clustered
from ..result.model import Result
from ..result.records import GateResult, SliceId, SliceInfo, SliceShare
from ..table.columns import list_role_columns
from .acceptance import AcceptanceRegion
from .notices import MIX_DECIDES, MIX_MOVED

_TEST_LEVEL = 0.99  # so 1% of comparisons report a moved mix by chance
_MIN_EFFECT_SIZE = 0.1  # Cohen's h, as from 50% to 55% or from 1% to 2.2%; less is ignored, however many rows show it


def compare_slice_shares(candidate: Result, baseline: Result) -> list[SliceShare]:
    """Return each slice's share in both tables, with 0 where a table lacks the slice.

    Slices by period are left out, and so are those that the two results do not cut alike.
    """
    slice_names = {name for name in candidate.spec.slices if _is_cut_alike(name, candidate, baseline)}
    # An earlier release stored no shares of the weight, so both sides then count rows.
    by_weight = _knows_weight_shares(candidate) and _knows_weight_shares(baseline)
    candidate_shares = _compute_shares(candidate, by_weight)
    baseline_shares = _compute_shares(baseline, by_weight)
    slices: dict[SliceId, SliceInfo] = {}
    for info in (*candidate.data.slices, *baseline.data.slices):
        if info.slice_name in slice_names:
            slices.setdefault(info.slice_id, info)
    return [
        SliceShare(
            slice_name=info.slice_name,
            slice=info.slice,
            share=candidate_shares.get(slice_id, 0.0),
            baseline_share=baseline_shares.get(slice_id, 0.0),
        )
        for slice_id, info in slices.items()
    ]


def check_mix(candidate: Result, baseline: Result) -> Iterator[Notice]:
    """Yield a note for each entry of the spec's `slices` whose mix has moved by more than chance, and by enough."""
    for slice_name, moved in _find_largest_moves(candidate, baseline).items():
        yield MIX_MOVED.notice(
            f"The mix of {slice_name!r} has moved: {_describe_move(moved)}. That can move any metric over all rows, "
            "even if the model is as good as before in each slice. Compare the slices one by one."
        )


def check_pass_against_mix(gate_result: GateResult, result: Result, baseline: Result) -> Iterator[Notice]:
    """Yield a notice if a relative gate over all rows passes only thanks to a mix that has moved.

    `result` has been compared with `baseline`. The gate is judged again with its interval moved to the mean difference
    within the slices.
    """
    is_relative_pass = gate_result.verdict == "pass" and gate_result.rule in RELATIVE_RULES
    if not is_relative_pass or gate_result.slice or not (result.baseline and result.baseline.mix):
        return
    metric = gate_result.metric
    info = result.metric_info[metric]
    value = result.metrics[metric]
    baseline_value = baseline.metrics[metric]
    assert value is not None and baseline_value is not None
    assert gate_result.low is not None and gate_result.high is not None and gate_result.bound is not None
    higher_is_better = info.better == "higher"
    region = AcceptanceRegion.from_margin(gate_result.rule, gate_result.bound, higher_is_better, value)

    for slice_name, moved in _find_largest_moves(result, baseline).items():
        within = _average_slice_differences(result, slice_name, metric)
        if within is None:
            continue
        gain_from_mix = info.signed_score(value) - info.signed_score(baseline_value + within)
        shift = -gain_from_mix if higher_is_better else gain_from_mix
        if not region.contains_interval(Interval(gate_result.low + shift, gate_result.high + shift)):
            yield MIX_DECIDES.notice(
                f"{metric} may owe its pass to the mix of {slice_name!r}: {_describe_move(moved)}. Over all rows it "
                f"differs from the baseline's by {format_number(value - baseline_value, '+')}, and within the slices "
                f"by {format_number(within, '+')} on average. Gate it with `each: {slice_name}`, or evaluate both "
                "models on the same rows.",
                metrics=[metric],
                rules=[gate_result.rule],
                from_judging=True,
            )


def _is_cut_alike(slice_name: str, candidate: Result, baseline: Result) -> bool:
    """Return whether both results have this entry of `slices` with the same columns and bins, and without a period."""
    entry = candidate.spec.slices[slice_name]
    baseline_entry = baseline.spec.slices.get(slice_name)
    if baseline_entry is None or entry.period or baseline_entry.period:
        return False
    return (
        set(entry.columns) == set(baseline_entry.columns)
        and entry.get_bins_by_column() == baseline_entry.get_bins_by_column()
        and candidate.used.bins.get(slice_name) == baseline.used.bins.get(slice_name)
    )


def _knows_weight_shares(result: Result) -> bool:
    return "weight" not in result.used.columns or all(info.weight_share is not None for info in result.data.slices[1:])


def _compute_shares(result: Result, by_weight: bool) -> dict[SliceId, float]:
    """Return each slice's share of the rows or, with `by_weight`, of the weight if the rows have weights."""
    shares = {}
    for info in result.data.slices:
        weight_share = info.weight_share if by_weight else None
        shares[info.slice_id] = info.rows / result.data.rows if weight_share is None else weight_share
    return shares


def _find_largest_moves(candidate: Result, baseline: Result) -> dict[str, SliceShare]:
    """Return the slice whose share has moved most, by the name of each entry of `slices` in which one has moved.

    Each slice gets a pooled two-proportion test, with Šidák's correction for the number of slices, and Rao and Scott's
    for weights and clusters. Slices of a model's outputs are passed over, since their shares are the model's doing.
    """
    outputs = {*_list_output_columns(candidate), *_list_output_columns(baseline)}
    shares = [share for share in compare_slice_shares(candidate, baseline) if outputs.isdisjoint(share.slice)]
    if not shares:
        return {}
    results = (candidate, baseline)
    critical_value = _find_critical_value(results, len(shares))
    inverse_rows = sum(result.repeats / result.data.rows for result in results)
    candidate_part = (candidate.repeats / candidate.data.rows) / inverse_rows
    design_effects = _collect_design_effects(results)

    largest_moves: dict[str, SliceShare] = {}
    for share in sorted(shares, key=lambda share: -abs(share.share - share.baseline_share)):
        effect_size = 2 * abs(math.asin(math.sqrt(share.share)) - math.asin(math.sqrt(share.baseline_share)))
        if effect_size < _MIN_EFFECT_SIZE:
            continue
        # Each table counts by its rows, so the one with the larger part of the variance counts less.
        pooled = (1 - candidate_part) * share.share + candidate_part * share.baseline_share
        standard_error = math.sqrt(design_effects[share.slice_id] * pooled * (1 - pooled) * inverse_rows)
        if abs(share.share - share.baseline_share) > critical_value * standard_error:
            largest_moves.setdefault(str(share.slice_name), share)
    return largest_moves


def _list_output_columns(result: Result) -> list[str]:
    names = []
    for role in ("prediction", "score"):
        columns = result.used.columns.get(role)
        names += columns if isinstance(columns, list) else list_role_columns(columns)
    return names


def _find_critical_value(results: Sequence[Result], tests: int) -> float:
    """Return how many standard errors a share must move. With clusters it is Student's t, since they may be few."""
    cluster_counts = [result.data.slices[0].units for result in results if is_clustered(result)]
    if not cluster_counts:
        return sidak_critical_value(_TEST_LEVEL, tests)
    return t_critical_value(_TEST_LEVEL ** (1 / tests), max(min(cluster_counts) - 1, 1))


def _collect_design_effects(results: Sequence[Result]) -> dict[SliceId, float]:
    """Return the larger of each slice's design effects in the two results, and at least 1."""
    design_effects: dict[SliceId, float] = {}
    for result in results:
        # For a result of an earlier release, the rows of a cluster are taken to share their slice.
        rows_per_unit = result.data.rows / max(result.data.slices[0].units, 1) if is_clustered(result) else 1.0
        for info in result.data.slices:
            design_effect = rows_per_unit if info.design_effect is None else info.design_effect
            design_effects[info.slice_id] = max(design_effect, design_effects.get(info.slice_id, 1.0))
    return design_effects


def _average_slice_differences(result: Result, slice_name: str, metric: str) -> float | None:
    """Return the mean of a metric's differences from the baseline in these slices, or None if none has one.

    A slice counts by the harmonic mean of its two shares, so one that is small on either side adds little noise.
    """
    assert result.baseline is not None
    shares = {share.slice_id: share for share in result.baseline.mix}
    weighted_sum = total_weight = 0.0
    for value in result.values:
        if value.metric == metric and value.slice_name == slice_name and value.delta is not None:
            share = shares[value.slice_id]
            weight = share.share * share.baseline_share / (share.share + share.baseline_share)
            weighted_sum += weight * value.delta
            total_weight += weight
    return weighted_sum / total_weight if total_weight else None


def _describe_move(share: SliceShare) -> str:
    return (
        f"the share of {share.slice_description} is {format_percent(share.share)}, and was "
        f"{format_percent(share.baseline_share)} for the baseline"
    )
