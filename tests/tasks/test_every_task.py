"""What holds for every task in the registry, with all of its metrics and default charts."""

import json
import types
from dataclasses import dataclass

import jsonschema
import numpy as np
import pytest
from commands import cli
from isolation import isolated
from outcomes import assert_never_differ
from pydantic import Field
from spec_helpers import refusal
from task_cases import TASKS, case

import mlflow_metricspec as ms
from mlflow_metricspec.engine.scan import Scan
from mlflow_metricspec.plugins import registry
from mlflow_metricspec.plugins.registry import PluginErrorContext
from mlflow_metricspec.tasks.decoder import DecodedBatch
from mlflow_metricspec.tasks.regression import NumberDecoder, Regression
from mlflow_metricspec.tasks.regression.metrics import MAE
from mlflow_metricspec.tasks.starter import SingleTargetStarter
from mlflow_metricspec.testing import check_metric


def defined_numbers(result, fields=("value", "low", "high")):
    """Return these fields of all the result's values by metric, slice and field, without those that are None."""
    by_key = {
        (value.metric, value.slice_description, field): getattr(value, field)
        for value in result.values
        for field in fields
    }
    return {key: number for key, number in by_key.items() if number is not None}


def assert_same_values(result, other):
    assert result.data == other.data
    assert defined_numbers(result) == pytest.approx(defined_numbers(other), rel=1e-9, abs=1e-12)
    assert None not in result.metrics.values()


every_task = pytest.mark.parametrize("task_class", TASKS, ids=lambda task_class: task_class.name)


@every_task
def test_the_order_of_the_rows_does_not_change_the_result(task_class):
    example = case(task_class)
    history = None if example.history is None else example.history.sample(frac=1, random_state=1)
    assert_same_values(
        example.compute(), example.compute(example.table.sample(frac=1, random_state=0), history=history)
    )


@every_task
@pytest.mark.parametrize("shuffled", [False, True])
def test_the_size_of_the_batches_does_not_change_the_result(task_class, shuffled, monkeypatch):
    example = case(task_class)
    in_one_batch = example.compute()
    monkeypatch.setattr(Scan, "batch_rows", 37)
    in_many_batches = example.compute(example.table.sample(frac=1, random_state=0) if shuffled else None)
    assert_same_values(in_one_batch, in_many_batches)
    assert list(in_one_batch.charts) == list(in_many_batches.charts)


@every_task
def test_every_built_in_metric_that_grows_with_the_rows_is_declared_a_count(task_class, monkeypatch):
    declared_counts = case(task_class).compute().counts
    monkeypatch.setattr(
        registry, "error_context", lambda *_: PluginErrorContext("as for a plugin, whose formula is tried")
    )
    assert case(task_class).compute().counts == declared_counts


@every_task
def test_a_slice_has_the_same_values_as_the_filtered_table(task_class):
    example = case(task_class)
    sliced = {value.metric: value.value for value in example.compute().values if value.slice == {"part": "x"}}
    assert sliced == pytest.approx(example.compute(example.table[example.table["part"] == "x"]).metrics, rel=1e-9)


@every_task
@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_a_file_gives_the_same_result_as_the_table_in_memory(task_class, suffix, tmp_path):
    def save(table, name):
        path = tmp_path / f"{name}.{suffix}"
        if suffix == "jsonl":  # pandas would round the numbers
            path.write_text("".join(json.dumps(row) + "\n" for row in table.to_dict("records")))
        else:
            getattr(table, f"to_{suffix}")(path, index=False)
        return path

    example = case(task_class)
    history = None if example.history is None else save(example.history, "history")
    assert_same_values(example.compute(), example.compute(save(example.table, "data"), history=history))


@every_task
def test_a_stored_result_pairs_with_one_on_the_same_rows_in_reverse_order(task_class, tmp_path):
    example = case(task_class)
    example.compute().save(tmp_path / "old.json")
    result = example.compute(example.table.iloc[::-1], baseline=tmp_path / "old.json")
    assert_never_differ(result, ms.load_result(tmp_path / "old.json"))
    default_charts = {
        name for name, chart in registry.get_artifacts().items() if chart.by_default and task_class.is_named_by(chart)
    }
    assert default_charts - {"folds", "gaps", "trend"} >= set(result.figures()) > {"slices"}


@every_task
def test_the_stored_spec_loads_to_the_same_fingerprint(task_class):
    spec = ms.load_spec(case(task_class).spec)
    assert ms.load_spec(spec.definition).fingerprint == spec.fingerprint
    jsonschema.validate(spec.definition, json.loads(cli("schema").stdout))


@pytest.mark.parametrize(
    "task_class",
    [task_class for task_class in TASKS if task_class().columns.list_targets()],
    ids=lambda task_class: task_class.name,
)
def test_the_constant_baseline_ignores_the_model(task_class):
    example = case(task_class)
    output_columns = example.table.columns.difference(example.of_data)
    reversed_outputs = example.table.assign(**{name: example.table[name].to_numpy()[::-1] for name in output_columns})
    result = example.compute(baseline="constant")
    other = example.compute(reversed_outputs, baseline="constant")
    assert defined_numbers(result, ["baseline"]) == defined_numbers(other, ["baseline"]) != {}
    assert result.metrics != other.metrics
    assert set(result.figures()) > {"slices"}


@every_task
def test_across_gates_period_slices_and_the_search_for_weak_slices_work_together(task_class):
    example = case(task_class)
    first_metric = next(iter(ms.load_spec(example.spec).metrics))
    metric_by_task = {"binary": "recall", "multiclass": "accuracy", "multilabel": "hamming_loss", "ratings": "mean"}
    key = metric_by_task.get(task_class.name, first_metric)
    example.table["day"] = np.where(example.table["part"] == "x", "2026-01-05", "2026-02-05")
    example.table["plan"] = example.table["id"].str[-1]
    example.spec["slices"] = {"part": None, "day": {"period": "month"}, "w": {"bins": {"quantiles": 2}}}
    example.spec |= {"gates": [{"metric": key, "across": "part", "gap_at_most": 0.9}], "discover": {"metric": key}}
    result = example.compute(baseline=example.compute())
    assert (result.verdict, result.discovered) == ("pass", [])
    assert "plan" in result.search.columns
    assert {"gaps", "trend"} <= set(result.figures())


@every_task
def test_init_writes_a_spec_that_runs(task_class, tmp_path):
    case(task_class).table.to_csv(tmp_path / "data.csv", index=False)
    options = [] if issubclass(task_class.starter, SingleTargetStarter) else ["--task", task_class.name]
    (tmp_path / "spec.yaml").write_text(cli("init", tmp_path / "data.csv", *options).stdout)
    result = ms.compute(tmp_path / "spec.yaml", tmp_path / "data.csv")
    assert result.spec.definition["task"] == task_class.name
    assert None not in result.metrics.values()
    assert "part" in result.spec.definition["slices"]


@every_task
def test_every_task_has_a_built_in_spec(task_class):
    assert ms.load_spec(f"builtin:{task_class.name}").task == task_class.name


class Circular(Regression):
    """A task whose targets wrap around, as angles and hours do."""

    name = "circular"
    period: float = Field(360, description="The length of a full turn.")

    def make_decoder(self, target, names, entries):
        return CircularDecoder(target=target, prediction="prediction", period=self.period)


@dataclass(frozen=True, kw_only=True)
class CircularDecoder(NumberDecoder):
    period: float

    def decode(self, batch_cells, profiling):
        rows, *other_fields = super().decode(batch_cells, profiling)
        half_turn = self.period / 2
        shortest_error = (rows.error + half_turn) % self.period - half_turn
        return DecodedBatch(ms.Rows(rows.target, rows.target - shortest_error), *other_fields)


class Miss(MAE):
    name = "miss"
    tasks = ("circular",)


def test_a_task_from_a_plugin_works_without_any_change_to_the_package():
    plugin = types.ModuleType("circular")
    plugin.private_metricspec_tasks = ms.hookimpl(lambda: [Circular])
    plugin.metricspec_metrics = ms.hookimpl(lambda: [Miss])
    spec = {"task": "circular", "period": 24, "metrics": ["miss"], "slices": ["day"], "intervals": {}}
    with isolated():
        ms.register(plugin)
        result = ms.compute(spec, {"target": [23, 1], "prediction": [1, 2], "day": ["a", "b"]})
        assert (result.metrics, list(result.figures())) == ({"miss": 1.5}, ["slices"])
        assert ms.load_spec(result.spec.definition).period == 24
        assert ms.load_spec(spec | {"period": 12}).fingerprint != result.spec.fingerprint
        assert '"period"' in cli("schema").stdout
        assert "`period` is for circular tasks" in refusal({"task": "regression", "metrics": ["mae"], "period": 1})
        check_metric(Miss)
