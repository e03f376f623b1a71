"""Under `missing: drop`, a candidate and a `column:` baseline lose the same rows, and no pass rests on the rest."""

import numpy as np
import pandas as pd
import pytest
from outcomes import codes, message_of
from scipy.special import expit

import mlflow_metricspec as ms

ROWS = 600
ROW, RANDOM = np.arange(ROWS), np.random.default_rng(0)
Y, CLASSES, NOISE = RANDOM.integers(0, 2, ROWS), RANDOM.integers(0, 3, ROWS), RANDOM.uniform(-1, 1, (2, ROWS))
TAGS = np.array([["art"], ["film"], ["art", "film"]], object)


def regression_columns(target):
    return {"target": target, "new": target + NOISE[0], "old": target + 3 * NOISE[1]}


def label_columns(labels):
    guesses = {name: labels[(CLASSES + (ROW % every == 0)) % 3] for name, every in [("new", 11), ("old", 2)]}
    return {"target": labels[CLASSES], **guesses}


SCORES = {"target": Y, "new": expit(Y + NOISE[0]), "old": expit(Y + 3 * NOISE[1])}
TASKS = {
    "regression": ("mae", "prediction", regression_columns(Y)),
    "binary": ("roc_auc", "score", SCORES),
    "multiclass": ("accuracy", "prediction", label_columns(np.array(["a", "b", "c"]))),
    "multilabel": ("accuracy", "prediction", label_columns(TAGS)),
    "ranking": ("mrr", "score", SCORES | {"query": ROW // 4, "item": ROW % 4}),
    "forecasting": ("mae", "prediction", regression_columns(Y) | {"series": ROW // 4, "time": ROW % 4}),
    "ratings": ("mean", "prediction", {"new": 4 + NOISE[0], "old": 2 + NOISE[1]}),
}
GAPS = {"new": ROW % 40 == 3, "old": ROW % 50 == 6}


def spec_of(task, **keys):
    metric, role, _ = TASKS[task]
    spec = {"task": task, "missing": "drop", "gates": [{"metric": metric, "better_by": 0}], "artifacts": []}
    if task == "ratings":
        return spec | {"metrics": {"mean": {"column": "new", "better": "higher"}}, "columns": {"id": "id"}}
    columns = {role: "new"} | ({} if task in ("ranking", "forecasting") else {"id": "id"})
    return spec | {"metrics": [metric], "columns": columns} | keys


def make_tables(task, lacking):
    """Return the table with gaps in these columns, and the table of the rows, or queries, without a gap."""
    table = pd.DataFrame(TASKS[task][2]).assign(id=ROW)
    gaps = np.any([GAPS[column] for column in lacking], axis=0)
    lost = table["query"].isin(table["query"][gaps]) if task == "ranking" else gaps
    return table.assign(**{column: table[column].mask(GAPS[column], None) for column in lacking}), table[~lost]


def rows_and_values(result):
    return [(value.rows, pytest.approx(value.value), pytest.approx(value.baseline)) for value in result.values]


@pytest.mark.parametrize("lacking", [["new"], ["old"], ["new", "old"]])
@pytest.mark.parametrize("task", TASKS)
def test_candidate_and_baseline_lose_the_same_rows(task, lacking):
    with_gaps, complete = make_tables(task, lacking)
    result, expected = (ms.compute(spec_of(task), table, baseline="column:old") for table in (with_gaps, complete))
    assert rows_and_values(result) == rows_and_values(expected)
    assert (expected.verdict, result.verdict) == ("pass", "inconclusive")
    assert result.gates[0].withheld_by == ["missing_outputs"]
    assert "paired" not in " ".join(result.warnings)


@pytest.mark.parametrize("lacking", [["new"], ["old"], ["new", "old"]])
@pytest.mark.parametrize("task", TASKS)
def test_one_notice_names_the_columns_that_have_the_gaps(task, lacking):
    result = ms.compute(spec_of(task), make_tables(task, lacking)[0], baseline="column:old")
    counts = ", ".join(f"{GAPS[column].sum()} in {column!r}" for column in lacking)
    assert f"for a missing value: {counts}." in message_of(result, "missing_outputs")


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("task", ["regression", "binary", "multiclass", "ranking", "forecasting"])
def test_a_model_and_a_column_baseline_lose_the_same_rows_of_a_file(task, paired, tmp_path):
    with_gaps, complete = make_tables(task, ["new", "old"])
    with_gaps.rename(columns={"new": "x"}).to_parquet(tmp_path / "data.parquet")
    spec = spec_of(task, paired=paired)
    result = ms.compute(spec, tmp_path / "data.parquet", model=lambda inputs: inputs["x"], baseline="column:old")
    assert rows_and_values(result) == rows_and_values(ms.compute(spec, complete, baseline="column:old"))
    assert result.gates[0].withheld_by == ["missing_outputs"]


def test_the_baseline_also_loses_the_rows_that_lack_a_further_output():
    with_gaps, complete = make_tables("regression", ["new"])
    spec = spec_of("regression", metrics={"mae": None, "mean": {"column": "seconds"}})
    data = with_gaps.assign(seconds=with_gaps["new"], new=TASKS["regression"][2]["new"])
    result = ms.compute(spec, data, baseline="column:old")
    assert (
        rows_and_values(result)[0]
        == rows_and_values(ms.compute(spec_of("regression"), complete, baseline="column:old"))[0]
    )
    assert result.gates[0].withheld_by == ["missing_outputs"]


def test_rows_without_a_target_are_a_note_even_if_they_lack_the_outputs_too():
    with_gaps = make_tables("regression", ["old"])[0]
    data = with_gaps.assign(target=with_gaps["target"].mask(GAPS["old"]))
    result = ms.compute(spec_of("regression"), data, baseline="column:old")
    assert (result.verdict, codes(result)) == ("pass", ["rows_left_out"])


def test_a_stored_baseline_on_more_rows_is_refused_without_advice_to_unpair():
    spec, with_gaps = spec_of("regression"), make_tables("regression", ["new"])[0]
    baseline = ms.compute(spec, with_gaps, columns={"prediction": "old"})
    with pytest.raises(ms.ComparisonError) as caught:
        ms.compute(spec, with_gaps, baseline=baseline)
    assert "paired" not in str(caught.value)
    assert ms.compute(spec, with_gaps, baseline=baseline, paired=False).gates[0].withheld_by == ["missing_outputs"]


@pytest.mark.parametrize(
    ("task", "baseline"), [*((task, "constant") for task in TASKS if task != "ratings"), ("forecasting", "naive")]
)
def test_a_constant_or_naive_baseline_loses_the_same_rows_as_the_candidate(task, baseline):
    history = {"series": range(150), "time": [-1] * 150, "target": [9] * 150} if baseline == "naive" else None
    result, expected = (
        ms.compute(spec_of(task), table, baseline=baseline, history=history) for table in make_tables(task, ["new"])
    )
    assert rows_and_values(result) == rows_and_values(expected)
    assert result.gates[0].withheld_by == ["missing_outputs"] and "15 in 'new'" in message_of(result, "missing_outputs")


def test_the_scorer_gives_no_score_to_a_model_that_skips_rows(caplog):
    scorer, target = ms.scorer(spec_of("regression")), Y.astype(float)
    inputs = pd.DataFrame({"x": target + 1})
    assert np.isnan(scorer(lambda rows: rows["x"].mask(GAPS["new"]), inputs, target))
    assert "So the score is NaN" in caplog.text
    assert scorer(lambda rows: rows["x"], inputs, np.where(GAPS["new"], np.nan, target)) == -1
