"""Data on which a true number could still be read the wrong way."""

import logging
import re

import numpy as np
import pytest
from markupsafe import escape
from sklearn.metrics import precision_recall_fscore_support
from visual_cases import RARE, TICKETS, biased, challenger, multiclass_case, prices, rare, rare_data, tickets

import mlflow_metricspec as ms
from mlflow_metricspec.charts.wording import format_number, measure_text_width, shorten_distinctly
from mlflow_metricspec.report.drawing import listings
from mlflow_metricspec.report.files import rendered, write_files
from mlflow_metricspec.report.slice_tables import slice_tables
from mlflow_metricspec.report.slider import slider
from mlflow_metricspec.report.tables import gate_title
from mlflow_metricspec.report.terminal import print_table


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def page_of(result):
    return rendered(result)["metricspec.html"].decode()


def at_every_score(data, miss):
    """F1 and the cost, by brute force."""
    order = np.argsort(-data["score"], kind="stable")
    target, weight = data["target"][order], data.get("weight", np.ones(len(order)))[order]
    missed = weight * target * np.broadcast_to(miss, len(order))[order]
    ends = np.flatnonzero(np.diff(data["score"][order], append=-np.inf))
    tp, fp = (weight * target).cumsum()[ends], (weight * ~target).cumsum()[ends]
    return 2 * tp / (tp + fp + tp[-1]), (2 * fp + missed.sum() - missed.cumsum()[ends]) / weight.sum()


def common(rows=100_000):
    random = np.random.default_rng(1)
    score = random.random(rows)
    return {"target": random.random(rows) < score, "score": score, "weight": random.lognormal(size=rows)}


SCORES = {
    "rare": rare_data,
    "many weighted positives": common,
    "float32": lambda: (data := rare_data(30_000)) | {"score": data["score"].astype(np.float32)},
    "300 trees": lambda: (data := rare_data(30_000)) | {"score": np.round(data["score"] * 300) / 300},
    "tiny": lambda: (data := rare_data(30_000)) | {"score": data["score"] ** 9},
    "near 1": lambda: {"target": ~(data := rare_data(30_000))["target"], "score": 1 - data["score"]},
    "no probabilities": lambda: (data := rare_data(30_000)) | {"score": np.log(data["score"]) * 1000},
}


def spec_for(data, **more):
    return {**RARE, "threshold": 0.5, "columns": {"weight": "weight"} if "weight" in data else {}, **more}


@pytest.mark.parametrize("case", SCORES)
def test_the_best_of_all_thresholds_is_among_the_stops_and_hardly_any_stop_is_idle(case):
    result = ms.compute(spec_for(data := SCORES[case]()), data)
    table, (f1, cost) = result.charts["thresholds"].table, at_every_score(data, 500)
    assert (max(table["f1"]), min(table["cost"])) == pytest.approx((f1.max(), cost.min()), rel=1e-10)
    flagged = np.add(table["tp"], table["fp"])
    assert np.count_nonzero(flagged == 0) <= 2 and len(flagged) <= 205
    if case != "300 trees":
        assert (-np.diff(flagged)).max() <= 0.05 * flagged[0]


@pytest.mark.parametrize(("score", "best"), [([1, 1, 0.6, 0.2], "1.01"), ([2, 9, 5, 3], "3")])
def test_the_best_may_flag_nothing_and_of_equals_the_highest_is_named(score, best):
    spec = {"task": "binary", "metrics": {"cost": {"false_positive": 100, "false_negative": 1}}, "threshold": 0.5}
    figure = ms.compute(spec, {"target": [0, 1, 1, int(best == "3")], "score": score}).figures()["thresholds"]
    assert f"cost, best at {best}" in legend(figure)


def test_so_it_is_for_a_cost_that_differs_from_row_to_row():
    spec = {**RARE, "metrics": {"cost": {"false_positive": 2, "false_negative": {"column": "value"}}}}
    table = ms.compute(spec, data := rare_data()).charts["thresholds"].table
    assert min(table["cost"]) == pytest.approx(at_every_score(data, data["value"])[1].min(), rel=1e-12)
    assert len(table["cost"]) < 200


@pytest.mark.parametrize("grid", [None, {"quantiles": 100}])
@pytest.mark.parametrize("case", ["300 trees", "float32", "tiny", "near 1", "no probabilities"])
def test_every_threshold_that_is_shown_reproduces_its_counts(case, grid, tmp_path):
    data = SCORES[case]()
    result = ms.compute(spec_for(data, artifacts={"thresholds": {"thresholds": grid}}), data)
    texts = slider(result).texts
    for text, tp, fp in zip(texts["threshold"], texts["tp"], texts["fp"], strict=True):
        flagged = data["score"] >= data["score"].dtype.type(text)
        assert (tp, fp) == (f"{(flagged & data['target']).sum():,}", f"{(flagged & ~data['target']).sum():,}")
    [best] = re.findall(r"cost, best at (\S+)", " ".join(legend(result.figures()["thresholds"])))
    (typed := tmp_path / "spec.yaml").write_text(
        f"task: binary\nthreshold: {best}\nmetrics:\n  cost: {{false_positive: 2, false_negative: 500}}"
    )
    assert ms.compute(typed, data).metrics["cost"] == pytest.approx(min(result.charts["thresholds"].table["cost"]))


def test_a_stated_grid_stays_and_no_line_is_drawn_through_its_gaps():
    data = rare_data()
    result = ms.compute({**RARE, "artifacts": {"roc": {"thresholds": {"quantiles": 100}}, "thresholds": None}}, data)
    grid = result.charts["roc"].table["threshold"]
    assert len(grid) == 101 and result.charts["thresholds"].table["threshold"] == sorted([*grid, 0.5])
    assert rare().charts["roc"].table["threshold"] == [at / 100 for at in range(101)]
    axes = result.figures()["thresholds"].axes[0]
    x, y = next(line for line in axes.lines if line.get_label() == "precision").get_data()
    for threshold in (0.002, 0.06, 0.11, 0.2):
        true = data["target"][data["score"] >= threshold].mean()
        assert y[np.searchsorted(x, threshold)] == pytest.approx(true, abs=0.02)


@pytest.mark.parametrize(
    ("case", "scale"), [("rare", "log"), ("near 1", "logit"), ("many weighted positives", "linear")]
)
def test_the_axis_follows_the_scores(case, scale):
    assert ms.compute(spec_for(data := SCORES[case]()), data).figures()["thresholds"].axes[0].get_xscale() == scale


@pytest.mark.parametrize(
    "texts",
    [
        TICKETS,
        ["x" * 40 + letter + "y" * 40 for letter in "abc"],
        ["東京都" * 9 + ward + "区役所" * 9 for ward in "北南"],
        ["a\n", "a\\n", "a\\n #1"],
    ],
)
@pytest.mark.parametrize("most", [14, 22, 32])
def test_shortened_labels_stay_apart(texts, most):
    short = shorten_distinctly(texts, most)
    assert len(set(short)) == len(texts) and max(map(measure_text_width, short)) <= most + 3


def test_they_keep_negations_and_whole_numbers():
    unpaid = ["The customer has not paid the invoice", "The customer has not signed the contract"]
    assert all(" not " in one or "…not" in one for one in shorten_distinctly(unpaid, 28))
    bins = [f"annual household income from {low} up" for low in ("10,000", "1,000,000", "0.01")]
    assert [re.search(r"[\d.,]+", one)[0] for one in shorten_distinctly(bins, 28)] == ["10,000", "1,000,000", "0.01"]


def test_they_keep_the_words_that_tell_them_apart_in_every_picture():
    figures = tickets().figures()
    for name in ("confusion_matrix", "score_distribution"):
        shown = [one.get_text() for one in figures[name].axes[0].get_yticklabels()]
        assert len(set(shown)) == 30 and not any("#" in one for one in shown)
        assert re.fullmatch("Billing.*Refund.*domestic.*", shown[0])
    for name in ("roc", "precision_recall", "calibration", "lift"):
        assert len(legend(figures[name])) >= 6 + 2


def test_the_page_lists_each_class_and_the_confusions_by_their_full_names():
    spec, data = multiclass_case(TICKETS)
    predicted = np.array(TICKETS)[np.argmax([data[column] for column in spec["columns"]["score"].values()], axis=0)]
    theirs = zip(TICKETS, *precision_recall_fscore_support(data["target"], predicted, labels=TICKETS), strict=True)
    classes, confusions = listings(tickets(), 1000)
    expected = sorted(theirs, key=lambda row: (round(row[3], 12), -row[4]))
    assert classes.rows == [(name, *map(format_number, numbers)) for name, *numbers in expected]
    pairs, counts = np.unique(
        [f"{a} → {b}" for a, b in zip(data["target"], predicted, strict=True) if a != b], return_counts=True
    )
    assert [int(row[1]) for row in confusions.rows] == sorted(counts, reverse=True)[:20]
    assert all(int(count) == counts[pairs == pair] for pair, count, _ in confusions.rows)
    page = page_of(tickets())
    assert all(f"<bdi>{escape(row[0])}</bdi>" in page for row in (*classes.rows, *confusions.rows))


def test_the_gain_chart_colours_the_weakest_classes_and_not_the_largest():
    random = np.random.default_rng(0)
    target = random.choice(12, 20_000, p=[0.15] * 6 + [0.1 / 6] * 6)
    scores = random.normal(size=(20_000, 12)) + np.eye(12)[target] * np.where(target < 6, 5, 2.6)[:, None]
    data = {"target": target, "score": list(np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True))}
    spec = {"task": "multiclass", "columns": {"score": "score"}, "metrics": ["f1"], "artifacts": ["lift"]}
    figure = ms.compute(spec, data).figures()["lift"]
    assert [text for text in legend(figure) if text.isdigit()] == list(map(str, range(6, 12)))


def test_a_script_that_no_font_has_is_warned_of_once_and_only_if_it_is_drawn(caplog):
    unknown = "\U00016fe1\U0001b170"  # Nüshu
    spec, data = multiclass_case(["a", "b", unknown], rows=60)
    with caplog.at_level(logging.WARNING):
        ms.compute(
            {**multiclass_case(list("abc"))[0], "description": unknown}, multiclass_case(list("abc"), 60)[1]
        ).figures()
        assert "No installed font" not in caplog.text
        ms.compute(spec, data).figures()
    assert caplog.text.count("No installed font") == 1 and unknown in caplog.text


def test_the_most_biased_slice_comes_first_stands_out_and_is_not_called_better():
    [table] = [one for one in slice_tables(biased(), 100) if one.title.startswith("bias")]
    sizes = [abs(float(row.cells[1].number.replace(",", ""))) for row in table.rows]
    assert sizes == sorted(sizes, reverse=True) and table.rows[0].remarks == ["The furthest from 0."]
    assert {cell.change for row in table.rows for cell in row.cells} == {"", "worse"}
    assert "above it, predictions are too high" in table.title


def test_a_prediction_that_is_too_high_lies_above_the_line_in_every_picture():
    target = np.random.default_rng(0).normal(size=500)
    spec = {"task": "regression", "metrics": ["bias"], "artifacts": ["residuals", "errors"]}
    result = ms.compute(spec, {"target": target, "prediction": 1.1 * target + 5})
    mesh = result.figures()["residuals"].axes[0].collections[0]
    heights = mesh.get_coordinates()[1:, 1:, 1][~mesh.get_array().mask.reshape(62, 62)]
    assert result.metrics["bias"] > 0 and 4.5 < heights.min() < heights.max() < 5.5
    assert all(row[3].startswith("+5.") for row in listings(result, 20)[0].rows)
    assert max(result.charts["residuals"].table["residual_to"]) < 0  # as it was released


def test_the_largest_errors_are_a_table_with_whole_ids():
    page = page_of(biased())
    assert all(f"<bdi>{one}</bdi>" in page for one in biased().charts["errors"].table["id"])


def test_it_has_the_digits_in_which_the_two_differ():
    spec = {"task": "regression", "metrics": ["mae"], "artifacts": ["errors"]}
    [listing] = listings(ms.compute(spec, {"target": [2019.2, 51.50735], "prediction": [2019.4, 51.50801]}), 20)
    assert [row[1:] for row in listing.rows] == [
        ["2,019.200", "2,019.400", "+0.200"],
        ["51.507350", "51.508010", "+0.000660"],
    ]


def test_a_gate_is_worded_as_a_requirement():
    titles = [gate_title(result, gate) for result in (challenger(), biased()) for gate in result.gates]
    assert titles[0] == "roc_auc must be at least 0.8"
    assert "roc_auc must not trail the baseline by more than 0.02, where region = west" in titles
    assert "bias must be within 100,000 of 0, where city = city 7" in titles
    assert any(re.fullmatch(r"mae must beat the baseline by at least \d\d,\d{3}", one) for one in titles)


def test_a_second_report_removes_the_charts_of_the_first_and_nothing_else(tmp_path):
    write_files(challenger(), tmp_path)
    theirs = {"notes.csv": b"a,b", "logo.png": b"x", "lift.png": b"", "roc.csv": b"my own"}
    for name, content in theirs.items():
        (tmp_path / name).write_bytes(content)
    written = write_files(prices(), tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir() if path not in written} == theirs


def test_beside_a_damaged_result_nothing_is_removed(tmp_path):
    before = write_files(challenger(), tmp_path)
    (tmp_path / "metricspec.json").write_text("{")
    write_files(prices(), tmp_path)
    assert all(path.exists() for path in before)


@pytest.mark.parametrize("columns", [72, 80, 85, 90, 100])
def test_the_terminals_rows_keep_their_names_and_line_up(columns, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    spec = {
        **RARE,
        "metrics": ["f1", "average_precision", "log_loss"],
        "intervals": {"resamples": 200},
        "threshold": 0.05,
    }
    print_table(result := ms.compute(spec, rare_data(20_000), baseline="constant"))
    lines = capsys.readouterr().out.splitlines()
    rows = [
        re.match(rf"{name} +{format_number(value)}", line) for name, value in result.metrics.items() for line in lines
    ]
    assert len(ends := [row.end() for row in rows if row]) == 3 and len(set(ends)) == 1
    assert max(map(len, lines)) <= columns
