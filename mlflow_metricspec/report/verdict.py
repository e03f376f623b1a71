"""The report's section on the verdict, and the wording of gates.

A *gate* is a condition in the spec that a model must meet, such as "recall is at least 0.8". It passes, fails, or is
inconclusive. The *verdict* of an evaluation is the worst of its gates' verdicts.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..analysis.formatting import describe_threshold
from ..analysis.gates import VERDICTS_WORST_FIRST, describe_overall_verdict, sort_gates_worst_first
from ..charts.wording import describe_metric, format_count, format_number
from ..result.model import Result
from ..result.records import GateResult, describe_slice
from .concerns import list_concerns
from .document import Block, Collapsible, GateItem, GateList, Heading, Link, Paragraph, Section
from .inputs import Layout, Subject

_MAX_SLICES_PER_RULE = 5
_MAX_TYPED_DIGITS = 7  # a bound with more significant digits was presumably worked out from a percentage

# What follows "METRIC must" for each rule of a gate.
_REQUIREMENTS = {
    "at_least": "be at least {bound}",
    "at_most": "be at most {bound}",
    "within": "be within {bound} of {ideal}",
    "better_by": "beat the baseline by at least {bound}",
    "no_worse_than": "not trail the baseline by more than {bound}",
    "gap_at_most": "differ by at most {bound}",
    "ratio_at_least": "have a ratio of at least {bound}",
}
_REQUIREMENTS_IF_BOUND_IS_ZERO = {"better_by": "beat the baseline", "no_worse_than": "not trail the baseline"}


def build_verdict_section(subject: Subject, layout: Layout) -> list[Section]:
    """Return the section with the candidate's gates and other bad news or, in a ranking, with each model's gates."""
    if subject.is_ranking:
        return _build_gates_of_each_run(subject.runs)
    verdict = subject.verdict
    # A page that opens with a board has the concerns there.
    concerns = [] if subject.board and layout.is_complete else list_concerns(subject, layout)
    blocks: list[Block] = []
    if verdict is None and layout.is_complete:
        blocks.append(Paragraph("The spec has no gates."))
    if verdict and subject.runs:
        blocks.append(Paragraph(f"The gates of {subject.candidate.title}, against each other run."))
    if subject.has_several_baselines:
        blocks += concerns
        for result in subject.results:
            blocks += make_baseline_heading(result) if layout.is_complete else [introduce_baseline(result)]
            blocks += _build_gate_blocks(result, subject, layout, concerns=[])
    else:  # a single baseline is named in the report's header
        blocks += _build_gate_blocks(subject.candidate, subject, layout, concerns)
    title = verdict.capitalize() if verdict else "No verdict"
    return [Section("verdict", title, blocks, verdict, link_text="Verdict")] if blocks else []


def describe_changes(result: Result) -> str:
    """Return "Against the baseline: broke 62, fixed 11, of 2,000 rows.", or "" if the result has no such counts."""
    changes, losses = result.changes, result.losses
    if changes is None or losses is None:
        return ""
    total = changes.worse + changes.better + changes.same
    text = f"Against the baseline: broke {changes.worse:,}, fixed {changes.better:,}, of {total:,} "
    text += losses.unit if total == 1 else losses.plural
    return f"{text}, going by the {losses.changes_by} of each." if losses.changes_by else f"{text}."


def introduce_baseline(result: Result) -> Paragraph:
    """Return a paragraph that names the result's baseline, with a link to its run if it has one."""
    return Paragraph(_describe_baseline(result), link=_link_baseline(result))


def make_baseline_heading(result: Result) -> list[Block]:
    """Return a heading that names the result's baseline, and below it a link to its run if it has one."""
    heading = Heading(_describe_baseline(result))
    link = _link_baseline(result)
    return [heading, Paragraph("", "quiet", link=link)] if link else [heading]


def _link_baseline(result: Result) -> Link | None:
    address = result.baseline.link if result.baseline else None
    # A stored result may come from anyone, so its link must not be a script.
    return Link("Open its run", address) if address and address.startswith(("http://", "https://")) else None


def _describe_baseline(result: Result) -> str:
    """Name the result's baseline, and say if it has other rows or another threshold. Return "" if there is none."""
    baseline = result.baseline
    if baseline is None:
        return ""
    text = f"Baseline: {baseline.title}"
    if baseline.other_rows is not None:
        text += f", on {baseline.other_rows:,} other rows"
    if baseline.threshold != result.threshold:
        candidate_name = result.title or "the candidate"
        text += f", which uses {describe_threshold(baseline.threshold)}"
        text += f" where {candidate_name} uses {describe_threshold(result.threshold)}"
    return text


def describe_requirement(result: Result, gate: GateResult) -> str:
    """Word a gate as a requirement, "recall must be at least 0.8", so that its bound is not taken for a measurement."""
    template = _REQUIREMENTS[gate.rule]
    if gate.bound == 0:
        template = _REQUIREMENTS_IF_BOUND_IS_ZERO.get(gate.rule, template)
    ideal = result.metric_info[gate.metric].ideal
    requirement = template.format(bound=_format_bound(gate.bound), ideal=f"{ideal:g}")
    return f"{describe_metric(result, gate.metric)} must {requirement}{_describe_scope(gate)}"


def select_gates_to_show(result: Result, max_gates: int | None) -> tuple[list[GateResult], str]:
    """Return the worst `max_gates` gates, and a sentence that counts the others, which is "" if there are none.

    If not all gates fit, a rule that is judged in each slice shows only its worst few, to leave room for other rules.
    """
    has_too_many = max_gates is not None and len(result.gates) > max_gates
    count_by_rule = Counter[tuple[str, str | None, str]]()
    shown: list[GateResult] = []
    hidden: list[GateResult] = []
    for gate in sort_gates_worst_first(result):
        rule = (gate.metric, gate.slice_name, gate.rule)
        count_by_rule[rule] += 1
        crowds_out_others = has_too_many and bool(gate.slice) and count_by_rule[rule] > _MAX_SLICES_PER_RULE
        if crowds_out_others or len(shown) == max_gates:
            hidden.append(gate)
        else:
            shown.append(gate)
    footer = f"Not shown: {_count_verdicts(hidden)}." if hidden else ""
    return shown, footer


def _build_gate_blocks(result: Result, subject: Subject, layout: Layout, concerns: Sequence[Block]) -> list[Block]:
    """Return the gates against one baseline, and a sentence that sums them up, with the changes and concerns by it."""
    changes = [Paragraph(describe_changes(result))] if result.changes else []
    if result.verdict is None:
        return [*changes, *concerns]

    gate_blocks: list[Block]
    if layout.is_complete:
        shows_passes = subject.verdict == "pass" and not subject.has_several_baselines
        gate_blocks = _list_all_gates(result, layout.max_gates, shows_passes)
    else:
        gates, footer = select_gates_to_show(result, layout.max_gates)
        gate_blocks = [_make_gate_list(result, gates, footer)]

    # The full sentence quotes the reason of the deciding gate. A count is enough where that gate follows at once.
    if layout.conclusion == "last":
        return [
            *gate_blocks,
            *concerns,
            *changes,
            Paragraph(describe_overall_verdict(result), "strong", result.verdict),
        ]
    if layout.conclusion == "summary":
        return [Collapsible(describe_overall_verdict(result), gate_blocks, verdict=result.verdict), *changes, *concerns]
    return [Paragraph(_count_gates(result), "strong"), *changes, *concerns, *gate_blocks]


def _list_all_gates(result: Result, max_in_view: int | None, shows_passes: bool) -> list[Block]:
    """Return the worst gates in view, and the others collapsed. Gates that pass are in view only if `shows_passes`."""
    gates = sort_gates_worst_first(result)
    in_view = [gate for gate in gates if shows_passes or gate.verdict != "pass"][:max_in_view]
    collapsed = gates[len(in_view) :]
    blocks: list[Block] = []
    if in_view:
        blocks.append(_make_gate_list(result, in_view))
    if collapsed:
        label = "The other gates" if in_view else "The gates"
        blocks.append(Collapsible(f"{label}: {_count_verdicts(collapsed)}", [_make_gate_list(result, collapsed)]))
    return blocks


def _build_gates_of_each_run(runs: Mapping[str, Result]) -> list[Section]:
    if not any(result.verdict for result in runs.values()):
        return []
    blocks: list[Block] = []
    for name, result in runs.items():
        details: list[Block] = [replace(introduce_baseline(result), emphasis="quiet")] if result.baseline else []
        details.append(_make_gate_list(result, sort_gates_worst_first(result)))
        blocks.append(Collapsible(name, details, badge=result.verdict))
    return [Section("gates", "Each model's gates", blocks)]


def _make_gate_list(result: Result, gates: Sequence[GateResult], footer: str = "") -> GateList:
    return GateList([GateItem(gate.verdict, describe_requirement(result, gate), gate.reason) for gate in gates], footer)


def _count_gates(result: Result) -> str:
    """Return a sentence such as "6 gates: 1 fail, 5 pass." or "All 6 gates pass."."""
    if result.verdict == "pass":
        return describe_overall_verdict(result)
    return f"{format_count(len(result.gates), 'gate')}: {_count_verdicts(result.gates)}."


def _count_verdicts(gates: Sequence[GateResult]) -> str:
    """Return a phrase such as "1 fail, 5 pass"."""
    counts = Counter(gate.verdict for gate in gates)
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS_WORST_FIRST if verdict in counts)


def _format_bound(bound: float | None) -> str:
    """Return a bound as the user typed it, but round one that was worked out from a percentage."""
    if bound is None:  # a percentage of a baseline that is not there
        return "the stated share of its value"
    was_typed = float(f"{bound:.{_MAX_TYPED_DIGITS}g}") == bound
    return f"{bound:,.15g}" if was_typed else format_number(bound)


def _describe_scope(gate: GateResult) -> str:
    """Return the end of a requirement, which says on which rows the gate is judged. It is "" for all rows."""
    if gate.across and gate.across.reference:
        return f" against {describe_slice(gate.across.reference)}"
    if gate.across:
        return f" across {gate.slice_name}"
    return f", where {gate.slice_description}" if gate.slice_description else ""
