"""Checks the search for weak slices (`discover`): what it finds, what it leaves alone, and how it is reported."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from commands import cli
from isolation import isolated
from outcomes import codes
from sklearn import metrics as sk
from spec_helpers import refusal

import mlflow_metricspec as ms
from mlflow_metricspec.core import limits
from mlflow_metricspec.discovery import steps
from mlflow_metricspec.discovery.features import HasText, InRange
from mlflow_metricspec.engine.scan import Scan
from mlflow_metricspec.report.findings import describe_findings
from mlflow_metricspec.report.reports import make_markdown_report

SPEC = {"task": "regression", "metrics": ["mae"], "discover": {}, "artifacts": []}
WEST_OVER_50 = {"region": ["west"], "age": {"from": 50, "to": None}}


def make_customers(seed=0, rows=20_000):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "region": rng.choice(["north", "south", "east", "west", "centre"], rows),
            "plan": rng.choice(["free", "pro", "team"], rows),
            "age": rng.integers(18, 58, rows),
            "income": rng.lognormal(10, 1, rows).round(2),
            "target": 100.0,
            "prediction": 100 + rng.normal(size=rows),
        }
    )


def inflate_errors(table, where, times=3, column="prediction"):
    """Return the table with predictions in `column` whose errors are so many `times` larger in the rows `where`."""
    error = (table.prediction - table.target) * np.where(table.eval(where), times, 1)
    return table.assign(**{column: table.target + error})


def plant_weak_slice(seed=0):
    return inflate_errors(make_customers(seed), "region == 'west' and age >= 50")


def discover(table, spec=SPEC, **call):
    return ms.compute(spec, table, **call).to_dict()["discovered"]


def discover_conditions(table, spec=SPEC, **call):
    return [finding["where"] for finding in discover(table, spec, **call)]


@pytest.mark.parametrize("seed", range(3))
def test_a_weak_slice_of_two_columns_is_found_alone_with_its_true_size(seed):
    table = plant_weak_slice(seed)
    [finding] = discover(table)
    usual = np.sqrt(2 / np.pi)
    assert list(finding) == ["metric", "against", "where", "rows", "value", "other", "delta_low", "delta_high"]
    assert (finding["metric"], finding["against"], finding["where"]) == ("mae", "rest", WEST_OVER_50)
    assert finding["rows"] == len(table.query("region == 'west' and age >= 50"))
    assert (finding["value"], finding["other"]) == pytest.approx((3 * usual, usual), rel=0.12)
    assert finding["delta_low"] < 2 * usual < finding["delta_high"]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("plan == 'pro'", {"plan": ["pro"]}),
        ("age < 25", {"age": {"from": None, "to": 25}}),
        ("30 <= age < 35", {"age": {"from": 30, "to": 35}}),
        ("income >= 100000", {"income": {"from": 100_000, "to": None}}),
        ("region == 'east' and plan == 'free'", {"region": ["east"], "plan": ["free"]}),
    ],
)
def test_the_simplest_slice_is_found_and_not_its_copies_in_other_columns(where, expected):
    table = make_customers().eval("born = 2026 - age").assign(area=lambda table: table.region.str.upper())
    assert discover_conditions(inflate_errors(table, where)) == [expected]


def test_findings_come_worst_first_up_to_the_number_asked():
    table = inflate_errors(plant_weak_slice(), "plan == 'pro'", 1.5)
    assert discover_conditions(table) == [WEST_OVER_50, {"plan": ["pro"]}]
    assert len(discover_conditions(table, SPEC | {"discover": {"top": 1}})) == 1
    assert discover_conditions(table, SPEC | {"discover": {"columns": ["Plan", "income"]}}) == [{"plan": ["pro"]}]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (lambda weak: weak, ["true"]),
        (lambda weak: np.where(weak, 3, np.arange(len(weak)) % 2 * 4), ["3"]),
        (lambda weak: np.where(weak, None, "known"), [None]),
        (lambda weak: np.where(weak, np.nan, np.sqrt(np.arange(len(weak)))), [None]),
        (lambda weak: np.where(weak, "007", "7"), ["007"]),
        (lambda weak: pd.Categorical(np.where(weak, "<b>```\n=1", "b: {")), ["<b>```\n=1"]),
        (lambda weak: np.where(weak, "1.10", np.where(np.arange(len(weak)) % 2, "1.1", "1.2")), ["1.10"]),
        (lambda weak: np.where(weak, "1.2.10", "1.2.11"), ["1.2.10"]),
    ],
)
def test_a_findings_values_are_text_and_its_pasted_slice_holds_the_same_rows(column, expected):
    table = inflate_errors(make_customers(rows=4000), "plan == 'pro'")
    table = table.assign(plan=column((table.plan == "pro").to_numpy()))
    result = ms.compute(SPEC, table)
    assert [finding.where for finding in result.discovered] == [{"plan": expected}]
    pasted = ms.compute(SPEC | yaml.safe_load(f"slices:\n{describe_findings(result).yaml}"), table)
    assert [value.rows for value in pasted.values if value.slice == {"plan": expected[0]}] == [
        result.discovered[0].rows
    ]
    assert describe_findings(pasted).yaml == ""
    assert "<b>```" not in result._repr_html_()
    assert [line for line in make_markdown_report(result).splitlines() if line.startswith("```")] == ["```yaml", "```"]


@pytest.mark.parametrize("clustered", [False, True])
def test_noise_is_seldom_reported(clustered):
    spec = ms.load_spec(SPEC | {"intervals": {"resamples": 200, "cluster": "home" if clustered else None}})

    def has_findings(seed):
        table = make_customers(seed, 200 if clustered else 1000)
        if clustered:
            table = table.loc[table.index.repeat(10)].reset_index(names="home")
        return bool(ms.compute(spec, table).discovered)

    assert sum(map(has_findings, range(60))) <= 4


def test_a_search_without_findings_states_the_effect_that_it_could_have_found():
    few, many = (ms.compute(SPEC, make_customers(1, rows)) for rows in (2000, 32_000))
    assert few.to_dict()["discovered"] == many.to_dict()["discovered"] == []
    size = many.search.detectable["rest"]
    assert few.search.detectable["rest"] == pytest.approx(4 * size, rel=0.15)
    assert f"5% of the rows would most likely have been found if it were worse than the rest by {size:.2g}" in (
        make_markdown_report(many)
    )
    assert "too few" in make_markdown_report(ms.compute(SPEC, make_customers(rows=150)))


@pytest.mark.parametrize("rows", [1, 2, 45])
def test_a_search_of_a_handful_of_rows_finds_nothing(rows):
    result = ms.compute(SPEC, make_customers(rows=rows))
    assert result.discovered == []
    assert "too few" in make_markdown_report(result)


def test_a_perfect_model_has_no_weak_slice():
    assert discover(make_customers(rows=2000).assign(prediction=100.0)) == []


@pytest.mark.parametrize(
    ("task", "metric", "oracle"),
    [
        ("binary", "accuracy", sk.accuracy_score),
        ("binary", "recall", sk.recall_score),
        ("binary", "mcc", sk.matthews_corrcoef),
        ("multiclass", "f1", lambda *labels, **more: sk.f1_score(*labels, average="macro", **more)),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_rate_is_searched_by_its_own_formula(task, metric, oracle, weighted):
    rng, table, classes = np.random.default_rng(9), make_customers(), 2 if task == "binary" else 12
    weak = table.eval("region == 'west' and age >= 50")
    table["target"], table["w"] = rng.integers(classes, size=len(table)), rng.uniform(1, 1 + 2 * weighted, len(table))
    table["prediction"] = (table.target + (rng.random(len(table)) < np.where(weak, 0.5, 0.1))) % classes
    [finding] = discover(table, SPEC | {"task": task, "metrics": [metric], "columns": {"weight": "w"}})
    inside, rest = (oracle(part.target, part.prediction, sample_weight=part.w) for part in (table[weak], table[~weak]))
    assert finding["where"] == WEST_OVER_50
    assert finding["delta_low"] < inside - rest < finding["delta_high"] < 0


def test_a_plugins_loss_can_be_searched_by():
    class Quartic(ms.RowLoss):
        name = "quartic"

        def loss(self, target, prediction):
            return (target - prediction) ** 4

    with isolated():
        ms.register(Quartic)
        assert discover_conditions(plant_weak_slice(), SPEC | {"metrics": ["quartic"]}) == [WEST_OVER_50]


def make_candidate_and_baseline():
    """Return a table in which `prediction` beats the column `old` overall, and is worse only on the free plan."""
    table = inflate_errors(make_customers(), "plan != 'free'", 2, "old")
    return inflate_errors(table, "plan == 'free'", 1.3).assign(old=table.old)


def test_the_search_finds_where_the_candidate_is_worse_than_a_column_baseline():
    result = ms.compute(SPEC, make_candidate_and_baseline(), baseline="column:old")
    [finding] = [finding for finding in result.discovered if finding.against == "baseline"]
    assert (result.values[0].delta < 0, finding.where) == (True, {"plan": ["free"]})
    assert finding.value == pytest.approx(1.3 * finding.other)
    assert "old" not in result.search.columns
    assert [finding.against for finding in ms.compare(result, result).discovered] == ["rest"]
    assert list(ms.compute(SPEC, make_candidate_and_baseline(), baseline="constant").search.detectable) == ["rest"]


def test_a_model_is_searched_against_a_column_that_has_its_outputs_name(tmp_path):
    table = make_candidate_and_baseline().rename(columns={"prediction": "new", "old": "prediction"})
    table.to_csv(tmp_path / "data.csv", index=False)
    spec = SPEC | {"discover": {"columns": ["region", "plan", "age", "income"]}}
    for data in (table, tmp_path / "data.csv"):
        findings = discover(data, spec, model=lambda inputs: inputs.new, baseline="column:prediction")
        assert [finding["where"] for finding in findings] == discover_conditions(
            make_candidate_and_baseline(), baseline="column:old"
        )


@pytest.mark.parametrize("column", ["prediction", "old"])
def test_a_column_baseline_loses_the_same_rows_and_is_searched(column):
    table = plant_weak_slice().eval("old = prediction")
    table.loc[::7, column] = np.nan
    result = ms.compute(SPEC | {"missing": "drop"}, table, baseline="column:old", paired=False)
    assert [finding.against for finding in result.discovered] == ["rest"]
    assert (result.baseline.other_rows, set(result.search.detectable)) == (None, {"rest", "baseline"})
    assert "search_limited" not in codes(result)


def test_the_labels_columns_are_searched_when_they_are_named():
    spec, table = SPEC | {"columns": {"id": "id"}}, plant_weak_slice().reset_index(names="id")
    call = {"data": table.drop(columns=["target", "region"]), "labels": table[["id", "target", "region"]]}
    assert "the labels' 'region' only if" in ms.compute(spec, **call).warnings[0]
    named = ms.compute(spec | {"discover": {"columns": ["region", "age"]}}, **call)
    assert ([finding.where for finding in named.discovered], named.warnings) == ([WEST_OVER_50], [])


def test_a_part_of_another_finding_is_shown_only_if_it_is_worse_still(monkeypatch):
    west = HasText("region", "west")
    monkeypatch.setattr(steps, "propose_slices", lambda *_, **__: [[west, InRange("age", 50, None)], [west]])
    assert discover_conditions(inflate_errors(make_customers(), "region == 'west'")) == [{"region": ["west"]}]
    assert discover_conditions(inflate_errors(plant_weak_slice(), "region == 'west'")) == [
        WEST_OVER_50,
        {"region": ["west"]},
    ]


def test_a_candidate_that_is_worse_everywhere_has_no_slice_to_blame():
    table = make_customers().assign(old=lambda table: 100 + (table.prediction - 100) / 2)
    assert discover(table, baseline="column:old") == []


def test_ids_and_free_text_are_skipped_and_roles_left_alone():
    table, rows = plant_weak_slice(), np.arange(20_000)
    table = table.assign(
        row=rows,
        order_id=rows // 3,
        store_id=2**60 + rows % 40,
        note=[f"call {row}" for row in rows],
        essay=["long " * 50, "short"] * 10_000,
        vector=[[1.0, 2.0]] * 20_000,
        mixed=[1, "a"] * 10_000,
        same=1,
        day=pd.Timestamp("2026-01-01") + pd.to_timedelta(rows % 9, unit="D"),
        typed=[f"0{row % 9 + 1}/01/2026" for row in rows],
        w=1.0,
    )
    result = ms.compute(SPEC | {"columns": {"weight": "w"}, "slices": ["region"]}, table)
    assert result.search.columns == ["region", "plan", "age", "income", "store_id", "mixed"]
    assert set(result.search.skipped) == {"row", "order_id", "note", "essay", "vector", "same", "day", "typed"}
    assert result.warnings == []
    named = ms.compute(SPEC | {"discover": {"columns": ["note", "age"]}}, table)
    assert named.warnings == ["`discover` skipped 'note' (an id or free text)."]


def test_findings_do_not_depend_on_file_formats_batches_or_row_order(tmp_path, monkeypatch):
    spec, table = SPEC | {"columns": {"id": "id"}}, plant_weak_slice().reset_index(names="id")
    table.loc[::9, "income"] = np.nan
    table = inflate_errors(table, "income >= 100000", 2)
    expected = pd.DataFrame(discover(table, spec))
    assert len(expected) == 2
    table.to_csv(tmp_path / "plain.csv", index=False, na_rep="NA")
    table.to_csv(tmp_path / "german.csv", index=False, sep=";", decimal=",")
    grouped = table.assign(income=table.income.map("{:,.2f}".format))
    grouped.to_csv(tmp_path / "grouped.csv", index=False)
    swapped = grouped.income.str.translate(str.maketrans(",.", ".,")).str.removesuffix(",00")
    table.assign(income=swapped).to_csv(tmp_path / "grouped german.csv", index=False, sep=";", decimal=",")
    table.to_json(tmp_path / "data.jsonl", orient="records", lines=True)
    table.to_parquet(tmp_path / "data.parquet")
    monkeypatch.setattr(Scan, "batch_rows", 3000)
    for data in (*tmp_path.iterdir(), table.sample(frac=1, random_state=0)):
        pd.testing.assert_frame_equal(pd.DataFrame(discover(data, spec)), expected)


def test_a_large_table_is_searched_in_a_sample_and_counted_whole(monkeypatch):
    monkeypatch.setattr(limits, "SEARCHED_ROWS", 3000)
    table = inflate_errors(make_customers(), "plan == 'pro'")
    in_one_batch = discover(table)
    monkeypatch.setattr(Scan, "batch_rows", 1500)
    assert (
        [finding["rows"] for finding in in_one_batch]
        == [finding["rows"] for finding in discover(table)]
        == [(table.plan == "pro").sum()]
    )


def test_the_repeats_of_a_cross_validation_count_once():
    table = plant_weak_slice().reset_index(names="id").eval("fold = id % 5")
    thrice = pd.concat([table.assign(repeat=repeat) for repeat in range(3)])
    [once] = discover(table, SPEC | {"columns": {"id": "id", "fold": "fold"}})
    [again] = discover(thrice, SPEC | {"columns": {"id": "id", "fold": "fold", "repeat": "repeat"}})
    assert again["value"] - again["delta_low"] == pytest.approx(once["value"] - once["delta_low"], rel=0.05)
    nameless = ms.compute(SPEC | {"columns": {"fold": "fold", "repeat": "repeat"}}, thrice)
    assert (nameless.discovered, "Name `columns.id`" in nameless.warnings[-1]) == ([], True)


def test_the_search_changes_no_value_or_verdict_and_hides_no_input_from_the_model():
    gated = SPEC | {"intervals": {}, "gates": [{"metric": "mae", "at_most": 2}]}
    call = {
        "data": plant_weak_slice().rename(columns={"prediction": "x"}),
        "model": lambda inputs: inputs.x + 0 * inputs.age,
    }
    unsearched = ms.compute(gated | {"discover": None}, **call)
    searched = ms.compute(gated | {"discover": {"columns": ["age", "region"]}}, **call)
    assert (searched.values, searched.gates, searched.verdict) == (unsearched.values, unsearched.gates, "pass")
    assert len(searched.discovered) == 1
    assert "discovered" not in unsearched.to_dict()


def test_a_search_that_cannot_be_made_is_a_warning_and_a_misspelled_column_an_error(monkeypatch):
    bare = ms.compute(SPEC, plant_weak_slice()[["target", "prediction"]])
    assert (bare.discovered, bare.warnings) == (
        [],
        ["`discover` made no search: the data has no column without a role."],
    )
    with pytest.raises(ms.DataError, match=r"no column 'regoin' for `discover`. Did you mean 'region'"):
        ms.compute(SPEC | {"discover": {"columns": ["regoin"]}}, plant_weak_slice())
    monkeypatch.setattr(limits, "SEARCHED_COLUMNS", 3)
    assert "4 columns are more than 3" in ms.compute(SPEC, plant_weak_slice()).warnings[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"discover": {"metric": "roc_auc"}}, "not made of sums over the rows. Use 'log_loss'."),
        ({"discover": {"metric": "ece"}}, "noise alone"),
        ({"discover": {"metric": "true_positives"}}, "a count"),
        ({"discover": {"metric": "selection_rate"}}, "not simply better"),
        ({"discover": {"metric": "logloss"}}, "Did you mean 'log_loss'?"),
        ({"discover": {"colums": ["a"]}}, "Did you mean 'columns'?"),
        ({"discover": {"top": 0}}, "must be at least 1"),
        ({"metrics": ["roc_auc"]}, "none of the metrics can be searched by"),
    ],
)
def test_an_unsearchable_metric_or_a_faulty_discover_key_is_refused(changes, message):
    spec = SPEC | {"task": "binary", "metrics": ["roc_auc", "ece", "true_positives", "selection_rate", "log_loss"]}
    assert message in refusal(spec | changes)


def test_the_key_discover_is_fingerprinted_and_can_be_switched_off_by_a_child_spec(tmp_path):
    spec = ms.load_spec(SPEC)
    assert spec.fingerprint == ms.load_spec(spec.definition).fingerprint
    assert spec.fingerprint == ms.load_spec(SPEC | {"discover": {"top": 5}}).fingerprint
    (tmp_path / "team.yaml").write_text(json.dumps(SPEC))
    off = ms.load_spec({"extends": str(tmp_path / "team.yaml"), "discover": None})
    assert off.fingerprint == ms.load_spec(SPEC | {"discover": None}).fingerprint != spec.fingerprint
    (tmp_path / "bare.yaml").write_text("task: regression\nmetrics: [mae]\ndiscover:")
    assert "write `discover: {}`" in refusal(tmp_path / "bare.yaml")


def test_the_terminal_and_the_page_show_a_finding_with_the_slice_to_paste(tmp_path):
    (tmp_path / "spec.yaml").write_text(json.dumps(SPEC | {"metrics": ["r2", "mae"]}))
    plant_weak_slice().to_parquet(tmp_path / "data.parquet")
    done = cli("run", tmp_path / "spec.yaml", tmp_path / "data.parquet", "--no-log", "--output", tmp_path / "out")
    page = (tmp_path / "out" / "metricspec.html").read_text("utf-8").replace("&gt;", ">")
    for text in (done.stdout, page):
        assert "region = west and age >= 50" in text
        assert "  region_age: {columns: [region, age], bins: {age: [50]}}" in text
    assert (done.exit_code, ms.load_result(tmp_path / "out").to_dict()["discovered"]) == (
        0,
        discover(plant_weak_slice()),
    )
