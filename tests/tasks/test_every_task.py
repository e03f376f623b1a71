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
from mlflow_metricspec.plugins.errors import PluginErrorContext
from mlflow_metricspec.tasks.decoder import Decoded
from mlflow_metricspec.tasks.regression import Regression
from mlflow_metricspec.tasks.regression.decoder import NumberDecoder
from mlflow_metricspec.tasks.regression.metrics import MAE
from mlflow_metricspec.tasks.starter import Starter
from mlflow_metricspec.testing import check_metric


def numbers(result, fields=("value", "low", "high")):
    found = {(one.metric, one.where, name): getattr(one, name) for one in result.values for name in fields}
    return {key: number for key, number in found.items() if number is not None}


def assert_same(result, other):
    assert result.data == other.data
    assert numbers(result) == pytest.approx(numbers(other), rel=1e-9, abs=1e-12)
    assert None not in result.metrics.values()


every_task = pytest.mark.parametrize("kind", TASKS, ids=lambda kind: kind.name)


@every_task
def test_the_order_of_the_rows_does_not_matter(kind):
    one = case(kind)
    history = None if one.history is None else one.history.sample(frac=1, random_state=1)
    assert_same(one.compute(), one.compute(one.table.sample(frac=1, random_state=0), history=history))


@every_task
@pytest.mark.parametrize("shuffled", [False, True])
def test_batching_does_not_matter(kind, shuffled, monkeypatch):
    one = case(kind)
    whole = one.compute()
    monkeypatch.setattr(Scan, "batch_rows", 37)
    pieces = one.compute(one.table.sample(frac=1, random_state=0) if shuffled else None)
    assert_same(whole, pieces)
    assert list(whole.charts) == list(pieces.charts)


@every_task
def test_every_built_in_count_says_that_it_is_one(kind, monkeypatch):
    stated = case(kind).compute().counts
    monkeypatch.setattr(
        registry, "error_context", lambda *_: PluginErrorContext("as for a plugin, whose formula is tried")
    )
    assert case(kind).compute().counts == stated


@every_task
def test_a_slice_equals_a_filter(kind):
    one = case(kind)
    sliced = {value.metric: value.value for value in one.compute().values if value.slice == {"part": "x"}}
    assert sliced == pytest.approx(one.compute(one.table[one.table["part"] == "x"]).metrics, rel=1e-9)


@every_task
@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_a_file_equals_a_table(kind, suffix, tmp_path):
    def saved(table, name):
        path = tmp_path / f"{name}.{suffix}"
        if suffix == "jsonl":  # pandas would round the numbers
            path.write_text("".join(json.dumps(row) + "\n" for row in table.to_dict("records")))
        else:
            getattr(table, f"to_{suffix}")(path, index=False)
        return path

    one = case(kind)
    history = None if one.history is None else saved(one.history, "history")
    assert_same(one.compute(), one.compute(saved(one.table, "data"), history=history))


@every_task
def test_a_stored_result_pairs(kind, tmp_path):
    one = case(kind)
    one.compute().save(tmp_path / "old.json")
    result = one.compute(one.table.iloc[::-1], baseline=tmp_path / "old.json")
    assert_never_differ(result, ms.load_result(tmp_path / "old.json"))
    drawn = {name for name, chart in registry.artifacts().items() if chart.by_default and kind.is_named_by(chart)}
    assert drawn - {"folds", "gaps", "trend"} >= set(result.figures()) > {"slices"}


@every_task
def test_the_stored_spec_loads_to_the_same_fingerprint(kind):
    spec = ms.load_spec(case(kind).spec)
    assert ms.load_spec(spec.definition).fingerprint == spec.fingerprint
    jsonschema.validate(spec.definition, json.loads(cli("schema").stdout))


@pytest.mark.parametrize("kind", [kind for kind in TASKS if kind().columns.targets()], ids=lambda kind: kind.name)
def test_the_constant_baseline_ignores_the_model(kind):
    one = case(kind)
    shuffled = one.table.assign(
        **{name: one.table[name].to_numpy()[::-1] for name in one.table.columns.difference(one.of_data)}
    )
    result, other = (one.compute(table, baseline="constant") for table in (one.table, shuffled))
    assert numbers(result, ["baseline"]) == numbers(other, ["baseline"]) != {}
    assert result.metrics != other.metrics
    assert set(result.figures()) > {"slices"}


@every_task
def test_gaps_periods_and_the_search_work(kind):
    one = case(kind)
    key = next(iter(ms.load_spec(one.spec).metrics)) if kind.name != "ratings" else "mean"
    key = {"binary": "recall", "multiclass": "accuracy", "multilabel": "hamming_loss"}.get(kind.name, key)
    one.table["day"] = np.where(one.table["part"] == "x", "2026-01-05", "2026-02-05")
    one.table["plan"] = one.table["id"].str[-1]
    one.spec["slices"] = {"part": None, "day": {"period": "month"}, "w": {"bins": {"quantiles": 2}}}
    one.spec |= {"gates": [{"metric": key, "across": "part", "gap_at_most": 0.9}], "discover": {"metric": key}}
    result = one.compute(baseline=one.compute())
    assert (result.verdict, result.discovered) == ("pass", [])
    assert "plan" in result.search.columns
    assert {"gaps", "trend"} <= set(result.figures())


@every_task
def test_init_writes_a_spec_that_runs(kind, tmp_path):
    case(kind).table.to_csv(tmp_path / "data.csv", index=False)
    options = [] if issubclass(kind.starter, Starter) else ["--task", kind.name]
    (tmp_path / "spec.yaml").write_text(cli("init", tmp_path / "data.csv", *options).stdout)
    result = ms.compute(tmp_path / "spec.yaml", tmp_path / "data.csv")
    assert result.spec.definition["task"] == kind.name
    assert None not in result.metrics.values()
    assert "part" in result.spec.definition["slices"]


@every_task
def test_there_is_a_standard(kind):
    assert ms.load_spec(f"builtin:{kind.name}").task == kind.name


def test_a_new_task_needs_no_change_elsewhere():
    class Circular(Regression):
        name = "circular"
        period: float = Field(360, description="The length of a full turn.")

        def decoder(self, target, names, entries):
            return Wrapping(target=target, prediction="prediction", period=self.period)

    @dataclass(frozen=True, kw_only=True)
    class Wrapping(NumberDecoder):
        period: float

        def decode(self, part, profiling):
            rows, *rest = super().decode(part, profiling)
            half = self.period / 2
            return Decoded(ms.Rows(rows.target, rows.target - ((rows.error + half) % self.period - half)), *rest)

    class Miss(MAE):
        name = "miss"
        tasks = ("circular",)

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
