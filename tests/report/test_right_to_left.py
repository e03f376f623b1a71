"""Right-to-left names are set apart in every medium. test_first_screen.py checks their order on a real screen."""

import pytest
from report_cases import ARABIC, DEVANAGARI, HEBREW, THAI, many_scripts
from rich.cells import cell_len

from mlflow_metricspec.report.bidi import isolate_in_html, isolate_in_text
from mlflow_metricspec.report.document import Cell, Document, Row, Section, Table
from mlflow_metricspec.report.html import render_page
from mlflow_metricspec.report.markdown import render_markdown
from mlflow_metricspec.report.reports import make_markdown_report, print_report
from mlflow_metricspec.report.terminal import print_document

MARK = "\N{LEFT-TO-RIGHT MARK}"


@pytest.mark.parametrize(
    "text",
    [
        f"«{ARABIC}», «{HEBREW}»",
        f"«{HEBREW}» = «{ARABIC} 5» (0.5)",
        f"«{HEBREW}» 1,472 and «{HEBREW}» 0.5",
        f"30 <= «{HEBREW}» < 50",
        '«צה"ל», «می\N{ZERO WIDTH NON-JOINER}خواهم».',
        f"{DEVANAGARI}, {THAI}, west",
    ],
)
def test_each_name_is_set_apart_whole_and_without_its_neighbours(text):
    plain = text.replace("«", "").replace("»", "")
    assert isolate_in_text(plain) == text.replace("«", MARK).replace("»", MARK)
    assert isolate_in_html(plain).unescape() == text.replace("«", "<bdi>").replace("»", "</bdi>")


def test_markup_around_a_name_is_still_escaped():
    assert isolate_in_html(f"<b>{HEBREW}</b>") == f"&lt;b&gt;<bdi>{HEBREW}</bdi>&lt;/b&gt;"


def test_markdown_and_the_terminal_keep_two_names_of_a_slice_in_order(capsys):
    print_report(many_scripts())
    for shown in (capsys.readouterr().out, make_markdown_report(many_scripts())):
        assert f"{MARK}{ARABIC}{MARK}, {MARK}{HEBREW}{MARK}" in shown


def test_a_users_own_sentence_is_not_cut_at_its_commas(capsys):
    sentence = f"{HEBREW}, {HEBREW}!"
    table = Table("", "", [Cell("text")], [Row("1", [Cell(sentence, is_name=True)])])
    document = Document(sections=[Section("only", "", [table])])
    print_document(document)
    assert f"{MARK}{sentence}{MARK}" in capsys.readouterr().out
    assert f"<bdi>{sentence}</bdi>" in render_page(document) and f"| {sentence} |" in render_markdown(document)


def test_the_terminals_columns_line_up_in_any_script(capsys):
    rows = [Row(name, [Cell(name, is_name=True), Cell("1")]) for name in (ARABIC, DEVANAGARI, THAI, "東京", "west")]
    print_document(Document(sections=[Section("only", "", [Table("", "", [Cell("a"), Cell("b")], rows)])]))
    assert len({cell_len(line) for line in capsys.readouterr().out.split("\n") if line}) == 1
