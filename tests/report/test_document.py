"""Every renderer shows every kind of block with its text escaped, so a new section needs no change to any of them."""

import struct
from dataclasses import replace
from html import unescape
from typing import get_args

import pytest
from markdown_it import MarkdownIt

import mlflow_metricspec as ms
from mlflow_metricspec.report import reports
from mlflow_metricspec.report.document import (
    Block,
    BulletList,
    Cell,
    Code,
    Collapsible,
    Concern,
    ConcernList,
    DefinitionList,
    Document,
    Gallery,
    GateItem,
    GateList,
    Heading,
    Paragraph,
    Picture,
    Row,
    Section,
    SideBySide,
    Table,
    TextTable,
    ThresholdSlider,
)
from mlflow_metricspec.report.html import render_notebook_output, render_page
from mlflow_metricspec.report.inputs import Subject
from mlflow_metricspec.report.markdown import render_markdown
from mlflow_metricspec.report.terminal import print_document

TEXT = "<u>[red]*a*|b"
"""Text that HTML, Rich and Markdown would each read as markup."""
SLIDER_KEYS = [
    "threshold",
    "m",
    *(outcome + ending for outcome in ("tn", "fp", "fn", "tp") for ending in ("", "-share")),
]

# Each block, with the number of times that it shows TEXT.
BLOCKS_FOR_ANY_MEDIUM = [
    (Heading(TEXT), 1),
    (Paragraph(TEXT, "quiet", "fail"), 1),
    (BulletList([TEXT, TEXT]), 2),
    (ConcernList([Concern(TEXT, TEXT, "only")]), 2),
    (DefinitionList([(TEXT, TEXT)]), 2),
    (Code(TEXT, "yaml", caption=TEXT), 2),
    (Table(TEXT, TEXT, [Cell(TEXT)], [Row(TEXT, [Cell(TEXT)], [TEXT], definition=TEXT)], TEXT), 8),
    (TextTable([TEXT], [[TEXT]]), 2),
    (GateList([GateItem("fail", TEXT, TEXT)], TEXT), 3),
    (Collapsible(TEXT, [Paragraph(TEXT)], badge="pass"), 2),
    (SideBySide([Paragraph(TEXT), Paragraph(TEXT)]), 2),
]
BLOCKS_FOR_A_BROWSER = [
    (Gallery([Picture(bytes(16) + struct.pack(">II", 4, 3), TEXT, [(TEXT, TEXT)])]), 3),
    (ThresholdSlider([TEXT, "yes"], 0, "operating", [(TEXT, "m")], dict.fromkeys(SLIDER_KEYS, ("1",))), 3),
]


@pytest.fixture(params=["terminal", "markdown", "page", "notebook"])
def medium(request):
    return request.param


@pytest.fixture
def show(medium, capsys):
    """A function that returns a document's text as a reader sees it in the medium."""

    def show(document):
        if medium == "terminal":
            print_document(document)
            return capsys.readouterr().out
        if medium == "markdown":
            html = MarkdownIt().enable("table").render(render_markdown(document))
        else:
            html = render_page(document) if medium == "page" else render_notebook_output(document)
        assert "<u>" not in html
        return unescape(html)

    return show


def wrap_in_document(block):
    return Document(sections=[Section("only", "", [block])])


def test_these_tests_have_a_case_for_every_kind_of_block():
    assert {type(block) for block, _ in BLOCKS_FOR_ANY_MEDIUM + BLOCKS_FOR_A_BROWSER} == set(get_args(Block))


@pytest.mark.parametrize(("block", "count"), BLOCKS_FOR_ANY_MEDIUM)
def test_every_medium_shows_a_blocks_text_as_written(show, block, count):
    assert show(wrap_in_document(block)).count(TEXT) == count


@pytest.mark.parametrize(("block", "count"), BLOCKS_FOR_A_BROWSER)
def test_pictures_and_sliders_are_shown_only_in_html(show, medium, block, count):
    assert show(wrap_in_document(block)).count(TEXT) == (count if medium in ("page", "notebook") else 0)


def test_a_new_section_needs_only_its_function_and_a_place_in_the_layout(show, medium):
    def build_example_section(subject, layout):
        return [Section("example", "An example", [Paragraph(f"It has {subject.candidate.data.rows} rows.")])]

    layout = getattr(reports, medium.upper())
    layout = replace(layout, section_builders=[*layout.section_builders, build_example_section])
    result = ms.compute({"task": "regression", "metrics": ["mae"]}, {"target": [1, 2], "prediction": [2, 2]})
    shown = show(reports.build_document(Subject([result]), layout))
    assert shown.index("mae") < shown.rindex("An example") < shown.index("It has 2 rows.")


def test_backticks_in_code_do_not_end_its_block_in_markdown():
    tokens = MarkdownIt().parse(render_markdown(wrap_in_document(Code("a\n```\n# b", "text"))))
    assert [(token.type, token.content) for token in tokens] == [("fence", "a\n```\n# b\n")]


def test_control_characters_in_a_tables_cells_do_not_reach_the_terminal(capsys):
    print_document(wrap_in_document(Table("", "", [Cell("a\x1b[2J")], [Row("b\x1b", [Cell("c\x1b")])])))
    assert "\x1b" not in capsys.readouterr().out
