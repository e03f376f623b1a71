"""The forms that the tables and the model of a watch can take, what is a finding, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from monitored import TASK_NAMES, simulate
from outcomes import codes, message_of, refused
from sklearn import metrics as sk

import mlflow_metricspec as ms


@pytest.fixture
def case():
    return simulate("binary", weeks=4)


# Tables and times


def test_files_globs_and_generators_give_the_same_watch_as_a_frame(case, tmp_path):
    for week, rows in case.data.groupby("week"):
        rows.to_parquet(tmp_path / f"week-{3 - week}.parquet")
    case.data.to_csv(tmp_path / "data.csv", index=False)
    case.reference.to_csv(tmp_path / "reference.csv", index=False)
    expected = case.watch().to_frame()
    for data in (tmp_path / "week-*.parquet", tmp_path / "data.csv", (rows for _, rows in case.data.groupby("week"))):
        pd.testing.assert_frame_equal(case.watch(data, reference=tmp_path / "reference.csv").to_frame(), expected)


def test_an_unlabelled_row_settles_whether_the_day_comes_first(case):
    data = case.data[:400].assign(scored_at=["02/03/2026"] * 399 + ["13/03/2026"])
    data.loc[399, "target"] = None
    assert [(period.period, period.rows) for period in case.watch(data).periods] == [("2026-W10", 399), ("2026-W11", 1)]
    with pytest.raises(ms.DataError, match="'02/03/2026' in row 1, which is ambiguous"):
        case.watch(data[:399])


@pytest.mark.parametrize(
    ("period", "names"),
    [("month", ["2026-12", "2027-01"]), ("quarter", ["2026-Q4", "2027-Q1"]), ("week", ["2026-W53"])],
)
def test_periods_run_over_the_turn_of_the_year(case, period, names):
    case.spec["monitor"]["period"] = period
    watch = case.watch(case.data.assign(scored_at=np.where(case.data.week, "2027-01-01 00:30", "2026-12-31 23:30")))
    assert [period.period for period in watch.periods] == names


@pytest.mark.parametrize("missing", ["error", "drop"])
@pytest.mark.parametrize("cell", [None, "", "NaT"])
def test_a_row_without_a_time_is_refused(case, missing, cell):
    case.spec["missing"] = missing
    data = case.data.astype({"scored_at": str})
    data.loc[6, ["scored_at", "target"]] = cell, None
    with pytest.raises(ms.DataError, match="Column 'scored_at' has no time in row 7,"):
        case.watch(data)


@pytest.mark.parametrize("stray", ["1970-01-01", "2099-12-31"])
def test_a_stray_date_is_named(case, stray):
    case.data.loc[6, "scored_at"] = pd.Timestamp(stray)
    with pytest.raises(ms.DataError, match=f"'{stray}' in row 7.* the limit is 1,000 periods"):
        case.watch()


def test_data_without_rows_or_without_dates_is_refused(case):
    with pytest.raises(ms.DataError, match=r"^The data has no rows"):
        case.watch(case.data[:0])
    with pytest.raises(ms.DataError, match=r"^The data has no column 'scored_at' for the time \(`monitor.time`\)"):
        case.watch(case.data.drop(columns="scored_at"))
    with pytest.raises(ms.DataError, match="holds '0' in row 1, which is not a date"):
        case.watch(case.data.assign(scored_at=case.data.week))


def test_repeated_ids_are_refused(case):
    case.spec["columns"] = {"score": "score", "id": "id"}
    with refused("repeated_ids"):
        case.watch(pd.concat([case.data, case.data[:5]]))


def test_labels_that_the_two_tables_spell_differently_are_refused(case):
    with pytest.raises(ms.DataError, match="The data and the reference must spell their labels alike"):
        case.watch(case.data.assign(target=np.where(case.data.target, "churned", "stayed")))


def test_tables_whose_outputs_would_be_read_differently_are_refused(case):
    del case.spec["columns"]
    with pytest.raises(ms.DataError, match="from 'score' in the reference, and from 'prediction', 'score' in the data"):
        case.watch(case.data.assign(prediction=1))


def test_a_query_with_several_times_is_refused_with_advice():
    case = simulate("ranking", weeks=2, rows=50, reference_rows=50)
    for column, cells in {"query": case.data["query"] % 50, "scored_at": case.data.scored_at.shift().bfill()}.items():
        with pytest.raises(ms.DataError, match="give each request an id of its own"):
            case.watch(case.data.assign(**{column: cells}))


# Findings


def test_an_empty_period_is_listed_with_nulls(case):
    watch = case.watch(case.data[case.data.week != 1])
    period = watch.to_dict()["periods"][1]
    assert (period["period"], period["rows"], period["labelled"]) == ("2026-W03", 0, 0)
    assert period["metrics"]["roc_auc"]["value"] is period["drift"]["score"]["psi"] is None
    assert codes(watch) == ["empty_periods"]


def test_a_period_with_one_class_or_one_row_is_a_finding(case):
    data = case.data[((case.data.week != 1) | (case.data.target == 0)) & (case.data.index <= 600)]
    watch = case.watch(data)
    assert [period.metrics["roc_auc"].value is None for period in watch.periods] == [False, True, False, True]
    assert message_of(watch, "periods_without_value").startswith("In 2026-W03 and 2026-W05, the labels or")
    assert "absent_class" in codes(watch)
    assert "after 2026-W04" in message_of(watch, "alarm_without_evidence")


def test_a_watch_without_alarms_says_so(case):
    case.spec["monitor"]["alarms"] = []
    watch = case.watch(case.data.assign(score=1 - case.data.score))
    assert (watch.status, codes(watch)) == ("quiet", ["no_alarm_set"])


def test_the_notices_of_the_reference_are_kept_as_notes_and_logged(case, caplog):
    watch = case.watch(reference=case.reference.assign(score=1 - case.reference.score))
    [notice] = [notice for notice in watch.notices if notice.code == "below_chance"]
    assert notice.effect == "note"
    assert notice.message.startswith("In the reference: ")
    assert notice.message in caplog.messages


# The reference


@pytest.mark.parametrize("task", [task for task in TASK_NAMES if task != "ratings"])
def test_a_reference_without_labels_is_refused(task):
    case = simulate(task, weeks=1, reference_rows=50)
    with pytest.raises(ms.DataError, match=r"^In the reference: There are no labels. The table has no column"):
        case.watch(reference=case.reference.drop(columns=case.label_columns))
    with pytest.raises(ms.DataError, match=r"^In the reference: No row has a label"):
        case.watch(reference=case.reference.assign(**dict.fromkeys(case.label_columns, np.nan)))


@pytest.mark.parametrize(
    ("column", "settings"), [("score", {}), ("region", {"drift": ["region"]}), ("region", {"adjust_for": ["region"]})]
)
def test_a_reference_without_a_column_is_named_as_the_one_that_lacks_it(column, settings):
    case = simulate("binary", weeks=1, **settings)
    with pytest.raises(ms.DataError, match=f"reference.* no column '{column}'"):
        case.watch(reference=case.reference.drop(columns=column))
    with pytest.raises(ms.DataError, match=f"^The data has no column '{column}'"):
        case.watch(case.data.drop(columns=column))


def test_a_stated_alarm_needs_a_value_in_the_reference(case):
    case.spec["monitor"]["alarms"] = [{"metric": "roc_auc"}]
    with pytest.raises(ms.DataError, match="roc_auc can have no alarm, as it has no value in the reference"):
        case.watch(reference=case.reference.assign(target=1))


def test_the_folds_of_a_reference_are_pooled_and_its_repeats_are_refused(case):
    expected = case.watch()
    case.spec["columns"] = {"score": "score", "fold": "fold"}
    reference = case.reference.assign(fold=case.reference.id % 5)
    watch = case.watch(reference=reference)
    assert (watch.reference_info, watch.periods) == (expected.reference_info, expected.periods)
    with pytest.raises(ms.DataError, match=r"^In the reference: Column 'repeat' numbers the repeats"):
        case.watch(reference=pd.concat([reference.assign(repeat=0), reference.assign(repeat=1)]))


# Models and thresholds


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_model_runs_on_both_tables_and_gets_neither_the_time_nor_the_target(task):
    case = simulate(task, weeks=2)
    outputs = ["score"] if task == "binary" else ["p_a", "p_b", "p_c"]
    features = {name: f"x_{name}" for name in outputs}
    expected = case.watch(case.data.drop(columns="target"))

    def model(table):
        assert list(table) == list(features.values())
        return table.x_score if task == "binary" else table.set_axis(["a", "b", "c"], axis=1)

    data = case.data[[*outputs, "scored_at"]].rename(columns=features)
    watch = case.watch(data, reference=case.reference[[*outputs, "target"]].rename(columns=features), model=model)
    assert watch.reference == expected.reference
    pd.testing.assert_frame_equal(watch.to_frame(), expected.to_frame())


def test_a_threshold_rule_needs_a_number_from_the_call(case):
    case.spec["threshold"] = {"best": "accuracy"}
    with pytest.raises(ms.SpecError, match=r"picks its threshold by a rule.* Pass it as threshold="):
        case.watch()
    rows = case.data[:200]
    watch = case.watch(
        rows.rename(columns={"score": "p"}),
        reference=case.reference.rename(columns={"score": "p"}),
        columns={"score": "p"},
        threshold=0.8,
    )
    assert watch.periods[0].metrics["accuracy"].value == pytest.approx(
        sk.accuracy_score(rows.target, rows.score >= 0.8)
    )


def test_a_spec_without_the_key_is_shown_the_lines_to_add(case):
    del case.spec["monitor"]
    with pytest.raises(ms.SpecError, match=r"monitor:\n  time: scored_at .*\n  period: week"):
        case.watch()
