"""A result's `changes` and `examples`, against the same counts and lists from pandas."""

import json
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from isolation import isolated
from task_cases import TASKS, case

import mlflow_metricspec as ms
from mlflow_metricspec.cli import run
from mlflow_metricspec.engine.executors import LocalExecutor
from mlflow_metricspec.engine.scan import Scan
from mlflow_metricspec.report.drawing import make_chart_table
from mlflow_metricspec.result.model import to_json
from mlflow_metricspec.statistics.extremes import find_highest

BINARY = {"task": "binary", "columns": {"id": "id"}, "metrics": ["accuracy", "brier", "roc_auc"], "artifacts": []}
REGRESSION = {"task": "regression", "metrics": ["mae"], "artifacts": []}


def make_scores(rows=600):
    """Return two models' scores with many ties. The candidate is much worse in the west."""
    random = np.random.default_rng(0)
    target = random.integers(0, 2, rows)
    region = random.choice(["east", "west", None], rows)
    logits = 2 * (2 * target - 1) + random.normal(0, 1.5, (2, rows))
    logits[0] -= (region == "west") * 2 * (2 * target - 1)
    score, old = (1 / (1 + np.exp(-logits))).round(2).clip(0.01, 0.99)
    ids = [f"a{row}" for row in range(rows)]
    return pd.DataFrame({"id": ids, "target": target, "score": score, "old": old, "region": region})


def list_rows(examples):
    return [example.row for example in examples]


def find_top_rows(values, count):
    """Return the row numbers of the highest of a Series of values, with ties in the order of the rows."""
    return (values.sort_values(ascending=False, kind="stable").index[:count] + 1).tolist()


def log_loss(table, column):
    return -np.log((1 - table.target - table[column]).abs())


@pytest.mark.parametrize("count", [1, 7, 5000])
@pytest.mark.parametrize("distinct_values", [2, 10**6])
def test_the_highest_values_are_those_of_a_full_sort(count, distinct_values):
    random = np.random.default_rng(0)
    values = pd.Series(random.integers(distinct_values, size=3000)).mask(random.random(3000) < 0.3)
    among = random.random(3000) < 0.1
    assert (find_highest(values.to_numpy(), count) + 1).tolist() == find_top_rows(values.dropna(), count)
    last_first = find_highest(values.to_numpy(), count, among, np.negative)
    assert (last_first + 1).tolist() == find_top_rows(values[among].dropna()[::-1], count)


@pytest.mark.parametrize("batch_rows", [41, 10**6])
def test_the_changes_are_the_labels_that_turned_at_each_models_own_threshold(batch_rows, monkeypatch):
    monkeypatch.setattr(Scan, "batch_rows", batch_rows)
    table = make_scores()
    spec = BINARY | {"threshold": 0.6, "examples": {"top": 15, "columns": ["region"]}}
    result = ms.compute(spec, table, baseline="column:old", threshold=0.3)
    is_right, was_right = (table.score >= 0.3) == table.target, (table.old >= 0.6) == table.target
    is_broken, is_fixed = was_right & ~is_right, is_right & ~was_right
    assert result.to_dict()["changes"] == {
        "worse": is_broken.sum(),
        "better": is_fixed.sum(),
        "same": (is_right == was_right).sum(),
    }
    losses, baseline_losses = log_loss(table, "score"), log_loss(table, "old")
    assert list_rows(result.examples.worst) == find_top_rows(losses, 15)
    assert list_rows(result.examples.broken) == find_top_rows((losses - baseline_losses)[is_broken], 15)
    assert list_rows(result.examples.fixed) == find_top_rows((baseline_losses - losses)[is_fixed], 15)

    entry = result.to_dict()["examples"]["broken"][0]
    row = table.iloc[entry["row"] - 1]
    assert entry == {
        "row": entry["row"],
        "id": row["id"],
        "loss": pytest.approx(losses[row.name]),
        "baseline_loss": pytest.approx(baseline_losses[row.name]),
        "target": str(row["target"]),
        "outputs": {"prediction": str(1 - row["target"]), "score": row["score"]},
        "baseline_outputs": {"prediction": str(row["target"]), "score": row["old"]},
        "columns": {"region": None if pd.isna(row["region"]) else row["region"]},
    }


def test_a_named_metric_orders_the_lists_and_the_labels_still_give_the_changes():
    table = make_scores()
    result = ms.compute(BINARY | {"examples": {"metric": "brier", "top": 600}}, table, baseline="column:old")
    rises = (table.score - table.target) ** 2 - (table.old - table.target) ** 2
    assert list_rows(result.examples.broken) == find_top_rows(rises[rises > 0], 600)
    assert result.changes == ms.compute(BINARY, table, baseline="column:old").changes
    assert dict(result.losses) == {"unit": "row", "changes_by": None, "examples_by": "brier", "is_negated": False}


def test_in_a_regression_the_broken_rows_are_not_the_worst_ones():
    table = pd.DataFrame({"target": 1.3, "prediction": [50, 1.1, 4, 1.3, 2], "old": [50, 1.5, 1, 9, 1.3]})
    result = ms.compute(REGRESSION, table, baseline="column:old", examples=2)
    assert dict(result.changes) == {"worse": 2, "better": 1, "same": 2}  # 1.1 and 1.5 are equally far off
    examples = result.examples
    assert [list_rows(entries) for entries in (examples.worst, examples.broken, examples.fixed)] == [
        [1, 3],
        [3, 5],
        [4],
    ]


@pytest.mark.parametrize("task_class", TASKS, ids=lambda task_class: task_class.name)
def test_every_task_lists_the_top_of_per_row_in_any_batches_and_from_a_file(task_class, monkeypatch, tmp_path):
    example = case(task_class, rows=120)
    metrics = dict(list(example.spec["metrics"].items())[:2])
    spec = example.spec | {"metrics": metrics, "intervals": None, "artifacts": [], "examples": {"columns": ["part"]}}
    table = example.table.sample(frac=1, random_state=0).reset_index(drop=True)
    table["old"] = table["rating"].to_numpy()[::-1]
    arguments = {"baseline": "column:old" if task_class.name == "ratings" else "constant", "history": example.history}
    result = ms.compute(spec, table, **arguments)

    losses = ms.per_row(spec, table, **arguments)
    top = losses.sort_values("loss", ascending=False, kind="stable")[:20]
    assert [(entry.row, entry.id, entry.loss, entry.baseline_loss) for entry in result.examples.worst] == [
        (unit.row, str(unit.id), unit.loss, unit.baseline_loss) for unit in top.itertuples()
    ]
    assert [entry.columns["part"] for entry in result.examples.worst] == table["part"][top["row"] - 1].tolist()
    assert sum(dict(result.changes).values()) == len(losses) == 120
    assert len(result.examples.broken) == min(result.changes.worse, 20)
    assert len(result.examples.fixed) == min(result.changes.better, 20) > 0
    assert ms.compute(spec, table, **arguments, examples=0).changes == result.changes

    result.save(tmp_path / "result.json")
    assert ms.load_result(tmp_path / "result.json").examples == result.examples
    monkeypatch.setattr(Scan, "batch_rows", 37)
    table.to_parquet(tmp_path / "table.parquet")
    streamed = ms.compute(spec, tmp_path / "table.parquet", **arguments)
    assert streamed.changes == result.changes
    for name in ("worst", "broken", "fixed"):
        assert list_rows(getattr(streamed.examples, name)) == list_rows(getattr(result.examples, name))


def test_each_slice_that_fails_a_gate_gets_its_own_lists(monkeypatch):
    monkeypatch.setattr(Scan, "batch_rows", 100)
    table = make_scores().assign(age=np.arange(600) % 50)
    spec = BINARY | {
        "slices": {"region": None, "age": {"bins": {"quantiles": 2}}},
        "gates": [
            {"metric": "accuracy", "each": "region", "at_least": 0.75},
            {"metric": "accuracy", "each": "age", "at_least": 0.99},
        ],
    }
    result = ms.compute(spec, table, baseline="column:old", examples=3)
    masks = {"region = west": table.region == "west", "age = <25": table.age < 25, "age = >=25": table.age >= 25}
    assert [lists.slice_description for lists in result.examples.slices] == list(masks)
    is_broken = ((table.old >= 0.5) == table.target) & ((table.score >= 0.5) != table.target)
    rises = log_loss(table, "score") - log_loss(table, "old")
    for lists, mask in zip(result.examples.slices, masks.values(), strict=True):
        assert list_rows(lists.worst) == find_top_rows(log_loss(table, "score")[mask], 3)
        assert [entry.id for entry in lists.worst] == [f"a{row - 1}" for row in list_rows(lists.worst)]
        assert list_rows(lists.broken) == find_top_rows(rises[mask & is_broken], 3)


def test_a_series_in_a_failing_slice_has_the_loss_of_its_rows_there():
    table = pd.DataFrame({"series": list("aabb"), "time": [1, 2] * 2, "target": 0.0, "prediction": [1.0, 9, 3, 4]})
    gate = {"metric": "mae", "each": "horizon", "at_most": 1, "judge": "point"}
    spec = {"task": "forecasting", "metrics": ["mae"], "slices": {"horizon": {"min_rows": 1}}, "gates": [gate]}
    examples = ms.compute(spec, table, examples=5).examples
    assert [(entry.id, entry.loss, entry.outputs) for entry in examples.worst] == [
        ("a", 5, {"prediction": [1, 9]}),
        ("b", 3.5, {"prediction": [3, 4]}),
    ]
    assert [[(entry.id, entry.loss) for entry in lists.worst] for lists in examples.slices] == [
        [("b", 3), ("a", 1)],
        [("a", 9), ("b", 4)],
    ]


def test_a_query_shows_its_ranks_and_the_cells_of_its_first_row():
    table = pd.DataFrame({"query": list("abab"), "item": list("wxyz"), "target": [0, 1, 1, 0], "score": [5, 4, 3, 2]})
    spec = {"task": "ranking", "metrics": ["mrr"], "examples": {"columns": ["item", "score"]}}
    result = ms.compute(spec, table)
    assert [(entry.id, entry.loss, entry.outputs, entry.columns) for entry in result.examples.worst] == [
        ("a", -0.5, {"relevant_ranks": [2]}, {"item": "w", "score": 5}),
        ("b", -1, {"relevant_ranks": [1]}, {"item": "x", "score": 4}),
    ]
    assert (result.losses.plural, result.losses.is_negated) == ("queries", True)


def test_ignored_rows_keep_their_numbers_and_each_repeat_of_a_row_counts():
    table = pd.DataFrame({"id": list("abcd") * 2, "repeat": np.repeat([1, 2], 4), "fold": [1, 1, 2, 2] * 2})
    table = table.assign(target=[-100, 0, 1, 2] * 2, prediction=[0, 0, 0, 2, 0, 0, 0, 1], old=[1, 1, 1, 2] * 2)
    spec = {
        "task": "multiclass",
        "ignore_label": -100,
        "columns": {"id": "id", "fold": "fold"},
        "metrics": ["accuracy"],
    }
    result = ms.compute(spec, table, baseline="column:old", examples=9)
    assert dict(result.changes) == {"worse": 3, "better": 2, "same": 1}
    assert [(entry.row, entry.id) for entry in result.examples.broken] == [(3, "c"), (7, "c"), (8, "d")]


def test_a_model_runs_once_and_still_gets_the_columns_that_are_shown():
    table = pd.DataFrame({"x": [1.0, 2, 3], "target": [1.0, 1, 9], "old": [0.0, 1, 3]})
    calls = []

    def predict(features):
        calls.append(list(features))
        return features["x"]

    result = ms.compute(REGRESSION | {"examples": {"columns": ["x"]}}, table, predict, baseline="column:old")
    assert calls == [["x"]]
    assert [(entry.row, entry.columns) for entry in result.examples.broken] == [(2, {"x": 2})]


def test_a_plugins_loss_orders_the_examples():
    class Overshoot(ms.RowLoss):
        """How far a prediction is too high."""

        name = "overshoot"

        def loss(self, target, prediction):
            return np.maximum(prediction - target, 0)

    spec = {"task": "regression", "metrics": ["overshoot"], "examples": {"metric": "overshoot"}}
    with isolated():
        ms.register(Overshoot)
        result = ms.compute(spec, {"target": [9, 1, 1], "prediction": [0, 2, 4]})
    assert [(entry.row, entry.loss) for entry in result.examples.worst] == [(3, 3), (2, 1), (1, 0)]


def test_cells_of_any_type_become_short_json():
    cells = {
        "text": "<b>" + "é" * 10_000,
        "day": date(2026, 1, 31),
        "at": datetime(2026, 1, 31, 8, 30),
        "took": timedelta(seconds=90),
        "bytes": b"a\xff",
        "price": Decimal("1.25"),
        "nan": float("nan"),
        "inf": float("inf"),
        "list": [float("nan"), *range(100)],
        "record": {"a": date(2026, 1, 1), "b": None},
        "nested": [["x" * 400] * 30] * 30,
    }
    table = pa.Table.from_pylist([{"target": 1, "prediction": 2, **cells}])
    table = table.append_column("small", pa.array([0.1], pa.float32()))
    table = table.append_column("kind", pa.array(["=1+1"]).dictionary_encode())
    result = ms.compute(REGRESSION | {"examples": {"columns": table.column_names[2:]}}, table)
    stored = json.loads(to_json(result))["examples"]["worst"][0]["columns"]
    assert len(json.dumps(stored.pop("nested"))) < 2000
    assert stored == {
        "text": "<b>" + "é" * 496 + "…",
        "day": "2026-01-31",
        "at": "2026-01-31T08:30:00",
        "took": "0:01:30",
        "bytes": "a\\xff",
        "price": 1.25,
        "nan": None,
        "inf": "inf",
        "list": [None, *range(29), "…"],
        "record": {"a": "2026-01-01", "b": None},
        "small": 0.1,
        "kind": "=1+1",
    }


def test_without_the_key_only_the_counts_are_stored_and_without_a_baseline_nothing_is_read_again(monkeypatch):
    table = make_scores()
    stored = ms.compute(BINARY, table, baseline="column:old").to_dict()
    assert "changes" in stored
    assert "examples" not in stored
    assert '"a1' not in json.dumps({name: stored[name] for name in ("changes", "losses", "baseline", "notices")})

    scans = []
    run_scan = LocalExecutor.run
    monkeypatch.setattr(LocalExecutor, "run", lambda self, scan: scans.append(type(scan)) or run_scan(self, scan))
    assert not {"changes", "examples", "losses"} & ms.compute(BINARY, table).to_dict().keys()
    assert scans == [Scan]


def test_another_baseline_leaves_only_the_worst_rows_and_brings_none_of_its_own():
    table = make_scores()
    spec = BINARY | {"slices": ["region"], "gates": [{"metric": "accuracy", "each": "region", "no_worse_than": 0.05}]}
    candidate = ms.compute(spec, table, baseline="column:old", examples=2)
    assert candidate.examples.slices
    other = ms.compute(spec | {"examples": {"columns": ["text"]}}, table.assign(text="private"))
    for compared in (ms.compare(candidate, other), ms.compute(spec, table, baseline=other, examples=2)):
        assert compared.changes is None
        assert compared.examples == ms.compute(spec, table, examples=2).examples
        assert "private" not in to_json(compared)


def test_ratings_without_a_direction_have_no_changes_and_still_evaluate():
    spec = {"task": "ratings", "columns": {"id": "id"}, "metrics": {"mean": {"column": "x"}}}
    table = {"id": [1, 2], "x": [1, 2], "old": [2, 2]}
    assert ms.compute(spec, table, baseline="column:old").changes is None
    with pytest.raises(ms.SpecError, match="`better`"):
        ms.compute(spec, table, examples=5)


def test_the_key_is_checked_when_the_spec_loads():
    with pytest.raises(ms.SpecError, match=r"examples\.metric.*roc_auc gives a row no loss.*'accuracy'.*'brier'"):
        ms.load_spec(BINARY | {"examples": {"metric": "roc_auc"}})
    with pytest.raises(ms.SpecError, match="f1 gives a row no loss"):
        ms.load_spec(BINARY | {"metrics": ["f1"], "examples": {"metric": "f1"}})
    with pytest.raises(ms.SpecError, match="unknown metric 'brir'"):
        ms.load_spec(BINARY | {"examples": {"metric": "brir"}})
    with pytest.raises(ms.SpecError, match="top"):
        ms.load_spec(BINARY | {"examples": {"top": 10**6}})
    assert ms.load_spec(BINARY | {"examples": None}).fingerprint == ms.load_spec(BINARY).fingerprint
    spec = ms.load_spec(BINARY | {"examples": {}})
    assert ms.load_spec(spec.definition).examples == spec.examples


def test_a_misspelt_column_is_refused_before_the_model_runs():
    with pytest.raises(ms.DataError, match=r"no column 'regoin' for `examples`\. Did you mean 'region'"):
        ms.compute(BINARY | {"examples": {"columns": ["regoin"]}}, make_scores(), model=lambda features: 1 / 0)


def test_the_calls_number_replaces_the_specs_unless_that_is_locked():
    table = make_scores()
    spec = BINARY | {"examples": {"top": 4, "columns": ["region"]}}
    result = ms.compute(spec, table, examples=2)
    assert [list(entry.columns) for entry in result.examples.worst] == [["region"]] * 2
    assert result.spec.fingerprint == ms.load_spec(spec).fingerprint
    assert ms.compute(spec, table, examples=0).examples is None
    with pytest.raises(ms.SpecError, match="locks `examples`"):
        ms.compute(spec | {"locked": ["examples"]}, table, examples=9)
    for wrong in (-1, 2.5, True, {"top": 3}, 10**6):
        with pytest.raises(ms.SpecError, match="`examples` is a whole number"):
            ms.compute(spec, table, examples=wrong)


def test_the_command_takes_the_number_of_examples(tmp_path):
    table = make_scores()
    table.to_csv(tmp_path / "data.csv", index=False)
    arguments = ["builtin:binary", str(tmp_path / "data.csv"), "--no-log", "--format=json", "--examples=3"]
    stored = json.loads(CliRunner().invoke(run.command, arguments).stdout)
    assert [entry["row"] for entry in stored["examples"]["worst"]] == find_top_rows(log_loss(table, "score"), 3)


def test_the_file_of_each_questions_value_has_the_worst_first():
    table = pd.DataFrame({"id": list("abcd"), "x": [3, 1, 4, 2], "old": [5, 1, 1, 3]})
    metrics = {"mean": {"column": "x", "better": "higher"}}
    spec = {"task": "ratings", "columns": {"id": "id"}, "metrics": metrics, "artifacts": {"wins": {"ids": True}}}
    assert make_chart_table(ms.compute(spec, table), "wins")["id"] == list("bdac")
    against_old = make_chart_table(ms.compute(spec, table, baseline="column:old"), "wins")
    assert against_old == {"id": list("adbc"), "mean": [3, 2, 1, 4], "mean gain": [-2, -1, 0, 3]}
