"""Gathers all of a report's bad news into one short list, which stands beside the verdict.

A model may pass every gate and still be weak in a slice, or worse than the baseline where no gate looks. Each kind of
bad news is one *concern*, which names its worst few cases and counts the rest. So the list always fits one screen.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from ..analysis.gates import sort_gates_worst_first
from ..charts.slice_order import estimate_gain, format_slice_label
from ..charts.wording import describe_metric, format_count, format_number, shorten
from ..inference.critical_values import t_critical_value
from ..inference.estimate import Estimate
from ..inference.stored import has_too_few_clusters
from ..result.model import Result
from ..result.records import GateResult, Value
from .document import Concern, ConcernList
from .gaps import Gap, measure_gaps
from .inputs import Layout, Subject

_MAX_DESCRIBED = 3
_MAX_DESCRIBED_GAPS = 4
# These widths are in characters. The section that a concern links to has everything in full.
_MAX_NAME_WIDTH = 80
_MAX_WIDTH_OF_FURTHER_NAMES = 90
_MAX_DEFINITION_WIDTH = 24
_MAX_GATES_ON_FIRST_SCREEN = 2


class Comparison(NamedTuple):
    """One value that was compared with a baseline's."""

    result: Result
    value: Value
    gain: Estimate
    """By how much the value is better than the baseline's. It is negative if the value is worse."""
    degrees_of_freedom: int


def list_concerns(subject: Subject, layout: Layout) -> list[ConcernList]:
    """Return one block with the subject's concerns, or none if there is no bad news but what the gates show."""
    # A ranking's results are the best model's against its rivals. Its gates and its baseline are in its own result.
    judged = [subject.runs[subject.board.best]] if subject.is_ranking and subject.board else subject.results
    compared = [*judged, *subject.results] if subject.is_ranking else subject.results
    concerns = [
        *_describe_losses(compared, in_slices=False),
        *_describe_losses(compared, in_slices=True),
        *_describe_weak_slices(subject.candidate),
        *_describe_gaps(subject.candidate),
    ]
    if layout.is_complete:
        concerns += _describe_doubts(judged)
        # The gates follow with their reasons, but whatever stands before them may push them off the screen.
        gates = [gate for result in judged for gate in sort_gates_worst_first(result) if gate.verdict != "pass"]
        if concerns or subject.board or len(gates) > _MAX_GATES_ON_FIRST_SCREEN:
            concerns = [*_describe_gates(gates, "gates" if subject.is_ranking else "verdict"), *concerns]
    return [ConcernList(concerns)] if concerns else []


def find_sure_losses(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Return the comparisons in which the candidate is worse beyond noise, surest first.

    Among a hundred slices, a few look worse by chance alone. So each interval is widened until all of them hold at
    once, by the rule of Šidák (1967), and it must still lie wholly on the worse side.
    """
    losses = []
    for comparison in comparisons:
        level = comparison.result.level
        if level is None or comparison.gain.scale_interval(1).high >= 0:
            continue
        sidak_level = level ** (1 / len(comparisons))
        degrees_of_freedom = comparison.degrees_of_freedom
        factor = t_critical_value(sidak_level, degrees_of_freedom) / t_critical_value(level, degrees_of_freedom)
        if comparison.gain.scale_interval(factor).high < 0:
            losses.append(comparison)
    # The surer a loss is, the larger the share of it that is left at the near end of its interval.
    return sorted(losses, key=lambda loss: -loss.gain.scale_interval(1).high / loss.gain.point)


def list_comparisons(result: Result, in_slices: bool) -> list[Comparison]:
    """Return the result's differences from its baseline that could be judged: those in slices, or over all rows."""
    info_by_id = {info.slice_id: info for info in result.data.slices}
    comparisons = []
    for value in result.values:
        gain = estimate_gain(value, result.metric_info[value.metric])
        if gain is None or (value.slice_name is not None) != in_slices:
            continue
        size = info_by_id[value.slice_id].for_metric(value.metric)
        if not size.undersized and not has_too_few_clusters(result, size):
            units = len(result.cross_validation.folds) if result.cross_validation else size.units
            comparisons.append(Comparison(result, value, gain, max(units - 1, 1)))
    return comparisons


def _describe_losses(results: Sequence[Result], in_slices: bool) -> Iterator[Concern]:
    comparisons = [comparison for result in results for comparison in list_comparisons(result, in_slices)]
    # A slice is named once, with its surest loss, so that one slice's metrics do not crowd out the other slices.
    cases: dict[str, str] = {}
    for loss in find_sure_losses(comparisons):
        name = loss.value.slice_description or loss.value.metric
        cases.setdefault(name, _describe_loss(loss, names_baseline=len(results) > 1))
    if not cases:
        return
    than = "another run" if len(results) > 1 else "the baseline"
    if in_slices:
        text = f"{_join_cases(cases)} That is beyond noise, even among {format_count(len(comparisons), 'comparison')}."
        yield Concern(f"Worse than {than} in {format_count(len(cases), 'slice')}", text, "slices")
    else:
        yield Concern(f"Worse than {than} overall", _join_cases(cases), "metrics")


def _describe_loss(loss: Comparison, names_baseline: bool) -> str:
    result, value = loss.result, loss.value
    text = f"{_name_metric(result, value.metric)} is {format_number(value.value)}"
    text += f" against {format_number(value.baseline)}"
    if names_baseline and result.baseline:
        text += f" for {_shorten(result.baseline.title)}"
    return f"{_shorten(value.slice_description)}, where {text}" if value.slice else text


def _describe_weak_slices(result: Result) -> Iterator[Concern]:
    cases: dict[str, str] = {}
    for finding in result.discovered or ():
        reference = "in the rest" if finding.against == "rest" else "for the baseline"
        numbers = f"{format_number(finding.value)} against {format_number(finding.other)} {reference}"
        description = f"{_shorten(finding.title)}, where {_name_metric(result, finding.metric)} is {numbers}"
        cases.setdefault(finding.title, description)  # a slice may be worse than both the rest and the baseline
    if cases:
        yield Concern(format_count(len(cases), "confirmed weak slice"), _join_cases(cases), "discovered")


def _describe_gaps(result: Result) -> Iterator[Concern]:
    """Yield the largest gaps on which the spec has no gate. If it gates none, gaps within noise get a line too."""
    gated = {(gate.slice_name, gate.metric) for gate in result.gates if gate.across}
    gaps = [gap for gap in measure_gaps(result) if (gap.lowest.slice_name, gap.lowest.metric) not in gated]
    sure_gaps = _take_turns_by_slice([gap for gap in gaps if gap.is_beyond_noise])
    if sure_gaps:
        cases = {f"{gap.lowest.metric} across {gap.lowest.slice_name}": _describe_gap(result, gap) for gap in sure_gaps}
        yield Concern("Gaps between groups", _join_cases(cases, _MAX_DESCRIBED_GAPS), "gaps")
    elif gaps and not gated:
        largest = _describe_gap(result, max(gaps, key=lambda gap: gap.size))
        doubt = "None is beyond noise" if result.level else "No interval tells them from noise"
        yield Concern("Gaps between groups", f"{doubt}. At most, {largest}.", "gaps")


def _take_turns_by_slice(gaps: Sequence[Gap]) -> list[Gap]:
    """Return each slice's largest gap, then each slice's second largest, and so on."""
    gaps_by_slice: dict[str | None, list[Gap]] = {}
    for gap in sorted(gaps, key=lambda gap: -gap.size):
        gaps_by_slice.setdefault(gap.lowest.slice_name, []).append(gap)
    return [gap for turn in zip_longest(*gaps_by_slice.values()) for gap in turn if gap]


def _describe_gap(result: Result, gap: Gap) -> str:
    groups = (gap.lowest, gap.highest)
    ends = ", ".join(f"{_shorten(format_slice_label(group))}: {format_number(group.value)}" for group in groups)
    metric = _name_metric(result, gap.lowest.metric)
    return f"{metric} differs by {format_number(gap.size)} across {gap.lowest.slice_name} ({ends})"


def _describe_doubts(results: Sequence[Result]) -> Iterator[Concern]:
    """Yield the first warning that would withhold a pass, of those that no gate's reason gives."""
    reasons = " ".join(gate.reason for result in results for gate in result.gates if gate.withheld_by)
    notices = [notice for result in results for notice in result.notices if notice.withholds]
    messages = list(dict.fromkeys(notice.message for notice in notices if notice.message not in reasons))
    if messages:
        others = f" And {len(messages) - 1:,} more." if len(messages) > 1 else ""
        cause, _, _ = messages[0].partition(". ")  # the remedy follows in further sentences
        yield Concern("Values in doubt", f"{cause.removesuffix('.')}.{others}", "warnings")


def _describe_gates(gates: Sequence[GateResult], section_key: str) -> Iterator[Concern]:
    gates_by_label = {
        "Failed gates": [gate for gate in gates if gate.verdict == "fail"],
        "Withheld passes": [gate for gate in gates if gate.verdict != "fail" and gate.withheld_by],
        "Inconclusive gates": [gate for gate in gates if gate.verdict != "fail" and not gate.withheld_by],
    }
    for label, labelled_gates in gates_by_label.items():
        cases = {gate.subject: _shorten(gate.subject) for gate in labelled_gates}
        if cases:
            yield Concern(label, _join_cases(cases), section_key)


def _join_cases(cases: Mapping[str, str], max_described: int = _MAX_DESCRIBED) -> str:
    """Return one sentence with the first cases' descriptions, the next ones' names, and a count of the others.

    `cases` has the description of each case by its name, worst first.
    """
    parts = list(cases.values())[:max_described]
    width = 0
    for name in list(cases)[max_described:]:
        width += len(name)
        if width > _MAX_WIDTH_OF_FURTHER_NAMES:
            break
        parts.append(name)
    if len(parts) < len(cases):
        parts.append(f"and {len(cases) - len(parts):,} more")
    return "; ".join(parts) + "."


def _name_metric(result: Result, metric: str) -> str:
    """Return the metric with what defines it, unless that is so long that it is better left to the tables."""
    described = describe_metric(result, metric)
    return described if len(described) - len(metric) <= _MAX_DEFINITION_WIDTH else metric


def _shorten(name: str) -> str:
    return shorten(name, _MAX_NAME_WIDTH)
