"""Gathers all of a report's bad news into one short list, which stands beside the verdict.

A model may pass every gate and still be weak in a slice, or worse than the baseline where no gate looks. Each kind of
bad news is one *concern*, which names its worst few cases and counts the rest. So the list always fits one screen.
"""

from collections.abc import Iterator, Sequence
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

_MAX_CASES = 3
_MAX_GAPS = 4
_MAX_NAME_WIDTH = 60  # the section that a concern links to has the whole name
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
    surest_losses: dict[object, Comparison] = {}
    for loss in find_sure_losses(comparisons):
        surest_losses.setdefault(loss.value.slice_id if in_slices else loss.value.metric, loss)
    if not surest_losses:
        return
    cases = [_describe_loss(loss, names_baseline=len(results) > 1) for loss in surest_losses.values()]
    text = _join_cases(cases)
    if len(comparisons) > 1:
        text += f" That is beyond noise, even among {len(comparisons):,} comparisons."
    than = "another run" if len(results) > 1 else "the baseline"
    if in_slices:
        yield Concern(f"Worse than {than} in {format_count(len(cases), 'slice')}", text, "slices")
    else:
        yield Concern(f"Worse than {than} overall", text, "metrics")


def _describe_loss(loss: Comparison, names_baseline: bool) -> str:
    result, value = loss.result, loss.value
    text = f"{describe_metric(result, value.metric)} is {format_number(value.value)}"
    text += f" against {format_number(value.baseline)}"
    if names_baseline and result.baseline:
        text += f" for {_shorten(result.baseline.title)}"
    return f"{_shorten(value.slice_description)}, where {text}" if value.slice else text


def _describe_weak_slices(result: Result) -> Iterator[Concern]:
    cases_by_title: dict[str, str] = {}  # a slice may be worse than both the rest and the baseline
    for finding in result.discovered or ():
        reference = "in the rest" if finding.against == "rest" else "for the baseline"
        numbers = f"{format_number(finding.value)} against {format_number(finding.other)} {reference}"
        case = f"{_shorten(finding.title)}, where {describe_metric(result, finding.metric)} is {numbers}"
        cases_by_title.setdefault(finding.title, case)
    if cases_by_title:
        cases = list(cases_by_title.values())
        yield Concern(format_count(len(cases), "confirmed weak slice"), _join_cases(cases), "discovered")


def _describe_gaps(result: Result) -> Iterator[Concern]:
    """Yield the largest gaps on which the spec has no gate. They are given even if they may be noise, and say so."""
    gated = {(gate.slice_name, gate.metric) for gate in result.gates if gate.across}
    gaps = [gap for gap in measure_gaps(result) if (gap.lowest.slice_name, gap.lowest.metric) not in gated]
    sure_gaps = _take_turns_by_slice([gap for gap in gaps if gap.is_beyond_noise])
    if sure_gaps:
        cases = [_describe_gap(result, gap) for gap in sure_gaps]
        yield Concern("Gaps between groups", _join_cases(cases, _MAX_GAPS), "gaps")
    elif gaps and not gated:
        largest = _describe_gap(result, max(gaps, key=lambda gap: gap.size))
        doubt = "None is beyond noise" if result.level else "No interval tells them from noise"
        yield Concern("Gaps between groups", f"{doubt}. At most, {largest}.", "gaps")


def _take_turns_by_slice(gaps: Sequence[Gap]) -> list[Gap]:
    """Return each slice's largest gap, then each slice's second largest, and so on."""
    largest_first = sorted(gaps, key=lambda gap: -gap.size)
    slice_names = [gap.lowest.slice_name for gap in largest_first]
    turns = [slice_names[:index].count(name) for index, name in enumerate(slice_names)]
    return [gap for _, gap in sorted(zip(turns, largest_first, strict=True), key=lambda pair: pair[0])]


def _describe_gap(result: Result, gap: Gap) -> str:
    ends = [
        f"{_shorten(format_slice_label(group))}: {format_number(group.value)}" for group in (gap.lowest, gap.highest)
    ]
    metric = describe_metric(result, gap.lowest.metric)
    return f"{metric} differs by {format_number(gap.size)} across {gap.lowest.slice_name} ({', '.join(ends)})"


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
    subjects_by_label: dict[str, list[str]] = {"Failed": [], "Pass withheld": [], "Inconclusive": []}
    for gate in gates:
        label = "Failed" if gate.verdict == "fail" else "Pass withheld" if gate.withheld_by else "Inconclusive"
        subjects_by_label[label].append(gate.subject)
    for label, subjects in subjects_by_label.items():
        if subjects:
            yield Concern(label, _join_cases([_shorten(subject) for subject in dict.fromkeys(subjects)]), section_key)


def _join_cases(cases: Sequence[str], max_cases: int = _MAX_CASES) -> str:
    """Return "a; b; c; and 4 more."."""
    others = [f"and {len(cases) - max_cases:,} more"] if len(cases) > max_cases else []
    return "; ".join([*cases[:max_cases], *others]) + "."


def _shorten(name: str) -> str:
    return shorten(name, _MAX_NAME_WIDTH)
