"""Assembles the reports on a watch, and hands each to the renderer of its medium."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...charts.wording import format_count
from ...monitoring.records import Watch
from ...spec import to_yaml
from ..document import (
    Block,
    BulletList,
    Code,
    Collapsible,
    DefinitionList,
    Document,
    Gallery,
    Heading,
    Link,
    Paragraph,
    Picture,
    Section,
)
from ..html import render_notebook_output, render_page
from ..markdown import escape_markdown, render_markdown
from ..page_header import describe_run
from ..terminal import print_document
from . import answers, tables
from .figures import ChartKey
from .moves import MIN_PSI, Move, list_moves

_MAX_ALARM_SENTENCES = 3
_MAX_BRIEF_PERIODS = 8
_MAX_BRIEF_MOVES = 5
_MAX_UNSCROLLED_MOVES = 8
_MARK_BY_TONE = {"pass": "✅", "fail": "🚨", "inconclusive": "⚠️"}


def make_page(watch: Watch, pictures: Mapping[ChartKey, Picture]) -> str:
    """Return the HTML page of a watch, with the pictures that `draw_pictures` gives."""
    moves = list_moves(watch)
    sections = [
        _build_status_section(watch, moves),
        Section("metrics", "Metrics", [_select_pictures(pictures, "metric"), tables.make_overview_table(watch)]),
        *_build_drift_section(watch, moves, pictures),
        *_build_alarms_section(watch),
        _build_periods_section(watch),
        *_build_notices_section(watch),
        _build_spec_section(watch),
    ]
    facts = _list_facts(watch)
    if watch.notices:  # they are far down
        facts.append(f"{format_count(len(watch.notices), 'notice')}, listed below")
    document = Document(
        title=f"{watch.spec.name}: {watch.status}",
        description=watch.spec.description or "",
        facts=facts,
        introduction=[describe_run(watch)],
        sections=sections,
    )
    return render_page(document)


def print_watch(watch: Watch) -> None:
    """Print a watch to standard output. The status comes last, next to the prompt."""
    moves = list_moves(watch)
    status = _build_status_section(watch, moves)
    headline = Paragraph(status.title, "strong", status.verdict)
    sections = [*_build_brief_sections(watch, moves), Section("verdict", "", [headline, *status.blocks])]
    print_document(Document(watch.spec.name, facts=_list_facts(watch), sections=sections))


def make_notebook_output(watch: Watch) -> str:
    """Return the HTML that a notebook shows for a watch."""
    moves = list_moves(watch)
    status = _build_status_section(watch, moves)
    headline = Paragraph(status.title, "strong", status.verdict)
    sections = [
        Section("verdict", "", [headline, *status.blocks]),
        *_build_brief_sections(watch, moves),
        *_build_notices_section(watch),
    ]
    return render_notebook_output(Document(watch.spec.name, facts=_list_facts(watch), sections=sections))


def make_chat_message(watch: Watch) -> str:
    """Return a few lines of Markdown without headings or tables, which chat programs lack. They link to the run."""
    headline = answers.write_headline(watch)
    link = Link("Open the run", watch.run_label.link) if watch.run_label.link else None
    title = Paragraph(f"{_MARK_BY_TONE[headline.tone]} {headline.text} ({watch.spec.name})", "strong", link=link)

    moves = list_moves(watch)
    cause = answers.describe_cause(watch, moves)
    columns = answers.describe_moves(watch, moves)
    basis = answers.describe_basis(watch)
    if watch.status == "alarm":
        lines = [*_describe_active_alarms(watch), f"Mix or model? {cause}", columns, basis]
    else:
        lines = [basis, answers.describe_ended_alarms(watch), cause, columns]
    lines.append(answers.describe_notices(watch))
    return render_markdown(Document(sections=[Section("verdict", "", [title, BulletList([*filter(None, lines)])])]))


def summarize_watch(watch: Watch) -> str:
    """Return two lines of Markdown for the description of a run: the status, and what it rests on."""
    headline = answers.write_headline(watch)
    status_line = f"{_MARK_BY_TONE[headline.tone]} **{escape_markdown(headline.text)}**"
    return f"{status_line}\n\n{escape_markdown(answers.describe_basis(watch))}"


# The header and the answers


def _list_facts(watch: Watch) -> list[str]:
    singular_noun, plural_noun = watch.row_nouns
    rows = sum(period.rows for period in watch.periods)
    facts = [
        watch.spec.task,
        f"{rows:,} {singular_noun if rows == 1 else plural_noun} in {answers.name_periods(watch, watch.periods)}",
        f"{watch.reference_info.rows:,} in the reference",
    ]
    if watch.threshold is not None:
        facts.append(f"threshold {watch.threshold}")
    return facts


def _build_status_section(watch: Watch, moves: Sequence[Move]) -> Section:
    """Return the section that answers a reader's first questions. What a quiet status rests on comes right after it."""
    headline = answers.write_headline(watch)
    basis = _make_paragraphs(
        answers.describe_basis(watch), answers.describe_notices(watch), answers.describe_ended_alarms(watch)
    )
    small_print = _make_paragraphs(answers.describe_rules(watch), answers.describe_estimate(watch))
    basis += [replace(paragraph, emphasis="quiet") for paragraph in small_print]

    cause = answers.describe_cause(watch, moves)
    explanation: list[Block] = [Heading("Is it the mix or the model?"), Paragraph(cause)] if cause else []
    explanation += [Heading("Which columns moved?"), Paragraph(answers.describe_moves(watch, moves))]

    if watch.status == "quiet":
        blocks = [*basis, *explanation]
    else:
        alarms = _make_paragraphs(*_describe_active_alarms(watch))
        blocks = [*alarms, *explanation, Heading("What does this rest on?"), *basis]
    return Section("verdict", headline.text, blocks, headline.tone, link_text="Status")


def _describe_active_alarms(watch: Watch) -> list[str]:
    active_alarms = answers.list_active_alarms(watch)
    sentences = [answers.describe_alarm(watch, alarm) for alarm in active_alarms[:_MAX_ALARM_SENTENCES]]
    others = [answers.name_subject(alarm) for alarm in active_alarms[_MAX_ALARM_SENTENCES:]]
    if others:
        sentences.append(f"Also in alarm: {answers.join_names(others, max_names=6)}.")
    return sentences


def _make_paragraphs(*texts: str) -> list[Paragraph]:
    return [Paragraph(text) for text in texts if text]


# The details


def _build_brief_sections(watch: Watch, moves: Sequence[Move]) -> list[Section]:
    """Return the tables of a report without pictures: every metric, the first one's last periods, and the moves."""
    metrics = answers.list_metrics(watch)
    blocks: list[Block] = []
    if len(metrics) > 1:
        blocks.append(tables.make_overview_table(watch))
    last_periods = tables.make_periods_table(watch, metrics[0], watch.periods[-_MAX_BRIEF_PERIODS:])
    blocks.append(tables.narrow_periods_table(last_periods))
    if moves:
        blocks.append(tables.make_moves_table(watch, moves[:_MAX_BRIEF_MOVES]))
    return [Section("periods", "", blocks)]


def _build_drift_section(watch: Watch, moves: Sequence[Move], pictures: Mapping[ChartKey, Picture]) -> list[Section]:
    if not watch.columns:
        return []
    explanation = (
        "The population stability index (PSI) says how far a column's distribution lies from the reference's. By "
        f"custom, 0.1 is a moderate change and 0.25 a large one. A move under {MIN_PSI}, or one that chance could "
        "give, is not shown."
    )
    blocks: list[Block] = [Paragraph(explanation, "quiet"), _select_pictures(pictures, "drift")]
    if moves:
        blocks.append(replace(tables.make_moves_table(watch, moves), scrolls=len(moves) > _MAX_UNSCROLLED_MOVES))
        blocks.append(_select_pictures(pictures, "column"))
        shares = [Collapsible(move.column, [tables.make_shares_table(watch, move)]) for move in moves]
        blocks.append(Collapsible("Each moved column's distribution, as a table", shares))
    last_period = watch.periods[-1].period
    blocks.append(Collapsible(f"Every column's PSI in {last_period}", [tables.make_latest_drift_table(watch)]))
    return [Section("drift", "Drift", blocks)]


def _select_pictures(pictures: Mapping[ChartKey, Picture], kind: str) -> Gallery:
    return Gallery([picture for key, picture in pictures.items() if key.kind == kind])


def _build_alarms_section(watch: Watch) -> list[Section]:
    return [Section("alarms", "Alarms", [tables.make_alarms_table(watch)])] if watch.alarms else []


def _build_periods_section(watch: Watch) -> Section:
    blocks = []
    for index, metric in enumerate(answers.list_metrics(watch)):
        table = replace(tables.make_periods_table(watch, metric, watch.periods[::-1]), scrolls=True)
        blocks.append(Collapsible(table.title, [table.without_title()], is_open=index == 0))
    return Section("periods", f"{watch.period.capitalize()} by {watch.period}", blocks)


def _build_notices_section(watch: Watch) -> list[Section]:
    messages = [notice.message for notice in watch.notices]
    return [Section("warnings", "Notices", [BulletList(messages)])] if messages else []


def _build_spec_section(watch: Watch) -> Section:
    spec = Collapsible("The merged spec, with its defaults", [Code(to_yaml(watch.spec.definition), "yaml")])
    identifiers = [("Spec fingerprint", watch.spec.fingerprint)]
    identifiers.append(("Reference fingerprint", watch.reference_info.fingerprint))
    return Section("spec", "Spec", [spec, DefinitionList(identifiers)])
