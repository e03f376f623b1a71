"""The README's examples run as they stand, and the manual's links lead somewhere."""

import re
import shlex
import shutil
from contextlib import chdir

import mlflow
import pytest
from commands import cli
from evaluations import store_in
from spec_helpers import ROOT, code_blocks

import mlflow_metricspec as ms

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/README.md")]


def prose(page):
    """Return the page's text without its fenced blocks."""
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def test_the_readmes_three_examples_log_the_same_passing_evaluation(tmp_path):
    shutil.copytree(ROOT / "examples" / "data", tmp_path / "examples" / "data")
    assert code_blocks("README.md", "yaml") == [(ROOT / "examples" / "data" / "cancer.yaml").read_text("utf-8")]
    command = next(block for block in code_blocks("README.md", "sh") if block.startswith("metricspec run"))
    with chdir(tmp_path), store_in(tmp_path):
        assert cli(*shlex.split(command)[1:]).exit_code == 0
        for code in code_blocks("README.md", "python"):
            exec(code, {})
        runs = mlflow.search_runs(search_all_experiments=True, output_format="list")
        results = [ms.load_result(run.info.run_id) for run in runs]
    assert [result.verdict for result in results] == ["pass"] * 3
    assert results[0].values == results[1].values == results[2].values


def test_the_readme_lists_every_page_of_the_manual():
    table = prose(ROOT / "README.md").partition("## Manual")[2]
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in table] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
