"""Every medium puts the bad news beside the verdict, says what each value is, and marks the worst in its tables."""

import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from commands import cli
from report_cases import all_bad_news, loan_data, passing_but_weak, ungated_fairness, write_ranking_files
from visual_cases import CHURN, churn_data, multiclass_case

import mlflow_metricspec as ms
from mlflow_metricspec.report.concerns import find_sure_losses, list_comparisons, list_concerns
from mlflow_metricspec.report.document import Table
from mlflow_metricspec.report.files import render_files
from mlflow_metricspec.report.inputs import Subject
from mlflow_metricspec.report.reports import PAGE, build_document, make_markdown_report, make_page, print_report


def strip_tags(html):
    return " ".join(unescape(re.sub(r"(?s)<(style|script).*?</\1>|<.*?>", " ", html)).split())


@pytest.fixture(params=["terminal", "markdown", "notebook", "page"])
def show(request, capsys, monkeypatch):
    """A function that returns a result's report in one medium, as text with single spaces."""
    monkeypatch.setenv("COLUMNS", "100")

    def show(result):
        if request.param == "terminal":
            print_report(result)
            return " ".join(capsys.readouterr().out.split())
        if request.param == "markdown":
            return make_markdown_report(result).replace("\\", "")
        return strip_tags(result._repr_html_() if request.param == "notebook" else make_page(result, {}))

    return show


def get_concerns(result):
    blocks = list_concerns(Subject([result]), PAGE)
    return {concern.label: concern.text for block in blocks for concern in block.concerns}


def get_tables(result, key):
    [section] = [section for section in build_document(Subject([result]), PAGE).sections if section.key == key]
    return [block for block in section.blocks if isinstance(block, Table)]


def test_a_pass_comes_with_the_slice_that_is_worse_than_the_baseline_and_the_weak_slice(show):
    assert passing_but_weak().verdict == "pass"
    shown = show(passing_but_weak())
    assert re.search(r"Worse than the baseline in 1 slice ?: region = west, where", shown)
    assert re.search(r"confirmed weak slices? ?: region = west", shown)


def test_a_model_without_bad_news_has_no_concerns():
    data = churn_data(0.4) | {"old": churn_data(1.6, seed=2)["score"]}
    assert get_concerns(ms.compute(CHURN | {"gates": [], "artifacts": []}, data, baseline="column:old")) == {}


def test_the_concerns_name_a_few_cases_and_count_the_others():
    concerns = get_concerns(all_bad_news())
    assert concerns["Failed gates"].count("where") == 6 and concerns["Failed gates"].endswith("; and 6 more.")
    assert {"Worse than the baseline overall", "Gaps between groups"} < set(concerns)
    assert sum(map(len, concerns.values())) < 1500


def test_chance_among_a_hundred_slices_is_not_called_surely_worse():
    spec = {"task": "regression", "metrics": ["mae"], "slices": ["shop"], "intervals": {"resamples": 200}}
    marked_in_tables, called_sure = 0, 0
    for seed in range(8):
        errors, old_errors = np.random.default_rng(seed).normal(size=(2, 10_000))
        data = {"shop": np.arange(10_000) % 100, "target": np.zeros(10_000), "prediction": errors, "old": old_errors}
        result = ms.compute(spec | {"artifacts": []}, data, baseline="column:old")
        marked_in_tables += sum(value.delta_low > 0 for value in result.values)
        called_sure += len(find_sure_losses(list_comparisons(result, in_slices=True)))
    assert marked_in_tables >= 8 and called_sure == 0

    data["prediction"] = np.where(data["shop"] == 7, 3 * errors, errors)
    concerns = get_concerns(ms.compute(spec | {"artifacts": []}, data, baseline="column:old"))
    assert re.match(r"shop = 7, .* even among 100 comparisons", concerns["Worse than the baseline in 1 slice"])


def test_a_fairness_spec_without_gates_leads_with_its_gaps(show):
    table = pd.DataFrame(loan_data())
    recalls = table[table.target].groupby("group").prediction.mean()
    assert f"recall differs by {recalls.max() - recalls.min():.4f} across group (c: {recalls['c']:.4f}" in show(
        ungated_fairness()
    )


def test_the_table_of_gaps_has_the_interval_that_a_gate_would_judge():
    gate = {"metric": "recall", "across": "group", "gap_at_most": 0.5}
    [judged] = ms.compute({"extends": "builtin:fairness", "slices": ["group"], "gates": [gate]}, loan_data()).gates
    [table] = get_tables(ungated_fairness(), "gaps")
    [row] = [row for row in table.rows if row.label == "recall"]
    assert len(table.rows) == 6 and row.cells[0].detail == f"[{judged.low:.4f}, {judged.high:.4f}]"


def test_gaps_between_equal_groups_are_said_to_be_noise():
    data = loan_data() | {"group": np.arange(6000) % 3}
    result = ms.compute({"extends": "builtin:fairness", "slices": ["group"], "artifacts": []}, data)
    assert get_concerns(result)["Gaps between groups"].startswith("None is beyond noise.")


def test_a_withheld_pass_is_named_even_behind_many_failed_gates():
    gates = [{"metric": "recall", "each": "region", "at_least": 0.99}, {"metric": "brier", "at_most": 0.5}]
    spec = CHURN | {"metrics": ["recall", "brier"], "gates": gates, "missing": "drop", "artifacts": []}
    data = churn_data()
    data["score"][:50] = np.nan
    assert get_concerns(ms.compute(spec, data))["Withheld passes"] == "brier."
    assert "Values in doubt" in get_concerns(ms.compute(spec | {"gates": []}, data))


@pytest.mark.parametrize("gates", [[], [{"metric": "accuracy", "at_least": 0.99}]])
def test_the_rows_that_were_broken_and_fixed_stand_beside_the_verdict(show, gates):
    rows = np.arange(2000)
    target = rows % 2
    data = {"target": target, "prediction": target ^ (rows < 62), "old": target ^ (rows >= 1989)}
    spec = {"task": "binary", "metrics": ["accuracy"], "gates": gates, "artifacts": []}
    assert "broke 62, fixed 11, of 2,000 rows" in show(ms.compute(spec, data, baseline="column:old"))


@pytest.mark.parametrize(
    ("old_bias", "bias", "noise", "change"),
    [(1, -20, 5, "worse"), (-20, 1, 5, "better"), (1, 20, 5, "worse"), (5, -5, 5, ""), (1, -2, 200, "")],
)
def test_a_bias_is_marked_by_its_distance_from_zero_where_the_interval_is_sure(old_bias, bias, noise, change):
    errors, old_errors = np.random.default_rng(0).normal(0, noise, (2, 1000))
    data = {"target": np.zeros(1000), "prediction": bias + errors, "old": old_bias + old_errors}
    spec = {"task": "regression", "metrics": ["bias"], "intervals": {"resamples": 200}, "artifacts": []}
    result = ms.compute(spec, data, baseline="column:old")
    [table] = get_tables(result, "metrics")
    assert table.rows[0].cells[-1].change == change
    assert ("Worse than the baseline overall" in get_concerns(result)) == (change == "worse")


def test_a_coverage_that_falls_through_its_level_is_marked_worse(show):
    def compute(half_width, baseline=None):
        target = np.random.default_rng(0).uniform(-1, 1, 2000)
        data = {"series": np.arange(2000) // 10, "time": np.arange(2000) % 10, "target": target}
        data |= {"prediction": np.zeros(2000), "low": np.full(2000, -half_width), "high": np.full(2000, half_width)}
        spec = {"task": "forecasting", "columns": {"quantiles": {0.1: "low", 0.9: "high"}}, "artifacts": []}
        spec |= {"metrics": {"coverage": {"level": 0.8}}, "intervals": {"resamples": 200}}
        return ms.compute(spec, data, baseline=baseline)

    assert re.search(r"coverage.* 0\.8\d{3}.* worse", show(compute(0.67, baseline=compute(0.85))))


@pytest.mark.parametrize("columns", [72, 80, 120])
def test_the_terminal_says_worse_on_the_line_of_the_value(columns, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    print_report(passing_but_weak())
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines if re.search(r"[\d\]] +worse$|^ *worse$", line)] == ["west"]


def test_each_value_comes_with_what_defines_it(show):
    spec, data = multiclass_case(list("abc"), rows=300)
    spec |= {"metrics": {"f1": {"average": "weighted"}}, "artifacts": []}
    assert re.search(r"f1 \(?weighted average", show(ms.compute(spec, data)))
    data = {"query": [1, 1, 2, 2], "item": [1, 2, 1, 2], "target": [1, 0, 0, 1], "score": [2.0, 1, 2, 1]}
    result = ms.compute({"task": "ranking", "metrics": {"ndcg": {"k": 1}}, "artifacts": []}, data)
    assert re.search(r"ndcg \(?k=1", show(result))
    assert "Ranked by ndcg (k=1; higher is better)" in ms.rank({"one": result, "other": result})._repr_html_()


def test_weighted_data_is_said_to_be_weighted(show):
    spec = CHURN | {"columns": {"weight": "value"}, "intervals": None, "gates": []}
    shown = show(ms.compute(spec, churn_data(rows=300)))
    assert "weighted by value" in shown and "count" not in shown.lower()
    assert ("sums of weights" in shown) == ("Try another threshold" in shown)


def test_the_worst_fold_is_shown_and_marked_wherever_it_stands(show):
    fold = np.arange(1500) % 15
    data = {"id": np.arange(1500), "fold": fold, "target": np.zeros(1500), "prediction": np.where(fold == 13, 77, fold)}
    spec = {"task": "regression", "columns": {"id": "id", "fold": "fold"}, "metrics": ["mae"], "artifacts": []}
    shown = show(ms.compute(spec, data))
    assert re.search(r"worst 77|77(\*\*)? (The )?worst", shown)
    assert len(re.findall(r"worst 77|77(?:\*\*)? (?:The )?worst", shown)) == 1


def compute_weeks(**more):
    week = np.arange(280) // 7
    data = {"day": pd.date_range("2026-01-05", periods=280), "shop": np.arange(280) % 2, "target": np.zeros(280)}
    slices = {"shop": None, "week": {"columns": ["day"], "period": "week", "min_rows": 5}}
    gates = [{"metric": "mae", "each": name, "at_most": 50, "judge": "point"} for name in slices]
    spec = {"task": "regression", "metrics": ["mae"], "slices": slices, "gates": gates, **more}
    return ms.compute(spec, data | {"prediction": np.where(week == 2, 99, 1)})


def test_the_failing_period_is_marked_and_the_periods_come_first(show):
    shown = show(compute_weeks(artifacts=[]))
    assert re.search(r"2026-W04[ |]+7[ |]+99[^a-zA-Z]+Fails its gate", shown) and shown.count("Fails its gate") == 1
    assert shown.index("mae by week") < shown.index("mae by shop")


def test_the_trend_is_the_first_picture_and_stands_before_the_tables():
    page = render_files(compute_weeks(artifacts=["slices", "trend"]))["metricspec.html"].decode()
    assert re.findall(r'<section id="(\w+)', page)[:3] == ["verdict", "trend", "metrics"]
    assert re.findall(r'alt="The (\w+) chart', page) == ["trend", "slices"]


@pytest.mark.parametrize("output_format", ["table", "markdown"])
def test_the_board_says_that_its_best_model_fails_its_gates(tmp_path, output_format):
    arguments = write_ranking_files(tmp_path, ["forest", "ridge"])
    printed = cli("rank", *arguments, "--format", output_format, "--output", tmp_path / "board.html").stdout
    page = strip_tags((tmp_path / "board.html").read_text("utf-8"))
    for shown in (" ".join(printed.split()), page):
        assert "However, forest fails its gates. The best that passes is ridge." in shown
    assert "Try another threshold for forest" in page


@pytest.mark.parametrize("order", [("forest", "ridge"), ("ridge", "forest")])
def test_a_comparison_says_that_the_best_run_fails_its_gates(tmp_path, order):
    spec, table, *_ = write_ranking_files(tmp_path, ["forest", "ridge"])
    for name in order:
        ms.compute(spec, table, columns={"score": name}).save(tmp_path / name)
    compared = cli("compare", *(tmp_path / name for name in order), "--by", "roc_auc", "--output", tmp_path / "a.html")
    assert re.search(r"forest\s+fails\s+its\s+gates", compared.stdout)


def test_an_unpaired_comparison_shows_each_slices_share_on_both_sides(show):
    def make_data(north_rows):
        region = np.where(np.arange(1000) < north_rows, "north", "south")
        return {"region": region, "target": np.arange(1000.0) % 7, "prediction": np.zeros(1000)}

    spec = {"task": "regression", "metrics": ["mae"], "slices": ["region"], "paired": False, "artifacts": []}
    result = ms.compute(spec, make_data(300), baseline=ms.compute(spec, make_data(600)))
    assert "[30%; 60%]" in show(result)
