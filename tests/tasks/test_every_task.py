"""What holds for every task in the registry, with all of its metrics and default charts."""

import json
import types
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from commands import cli
from isolation import isolated
from pydantic import Field
from spec_helpers import refusal

import mlflow_metricspec as ms
from mlflow_metricspec.engine.scan import Scan
from mlflow_metricspec.plugins import registry
from mlflow_metricspec.tasks.decoder import Decoded
from mlflow_metricspec.tasks.regression import Regression
from mlflow_metricspec.tasks.regression.decoder import NumberDecoder
from mlflow_metricspec.tasks.regression.metrics import MAE
from mlflow_metricspec.testing import check_metric

TASKS = list(registry.tasks().values())
ROWS = 600
REQUIRED = {"cost": {"false_negative": 5}}


def case(kind):
    """A spec with every metric of the task, and its data."""
    random = np.random.default_rng(1)
    task, columns = kind.example(random, ROWS)
    table = pd.DataFrame(columns).assign(
        id=[f"row {at}" for at in range(ROWS)], w=random.integers(1, 4, ROWS), part=random.choice(["x", "y"], ROWS)
    )
    spec = {
        "task": kind.name,
        **task.with_columns(id="id", weight="w").model_dump(exclude_defaults=True),
        "metrics": {name: REQUIRED.get(name) for name, metric in registry.metrics().items() if kind.accepts(metric)},
        "slices": ["part"],
        "intervals": {"resamples": 100},
    }
    return spec, table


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
    spec, table = case(kind)
    assert_same(ms.compute(spec, table), ms.compute(spec, table.sample(frac=1, random_state=0)))


@every_task
def test_batching_does_not_matter(kind, monkeypatch):
    spec, table = case(kind)
    whole = ms.compute(spec, table)
    monkeypatch.setattr(Scan, "batch_rows", 37)
    assert_same(whole, ms.compute(spec, table))


@every_task
def test_a_slice_equals_a_filter(kind):
    spec, table = case(kind)
    sliced = {one.metric: one.value for one in ms.compute(spec, table).values if one.slice == {"part": "x"}}
    assert sliced == pytest.approx(ms.compute(spec, table[table["part"] == "x"]).metrics, rel=1e-9)


@every_task
@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_a_file_equals_a_table(kind, suffix, tmp_path):
    spec, table = case(kind)
    path = tmp_path / f"data.{suffix}"
    if suffix == "jsonl":  # pandas would round the numbers
        path.write_text("".join(json.dumps(row) + "\n" for row in table.to_dict("records")))
    else:
        getattr(table, f"to_{suffix}")(path, index=False)
    assert_same(ms.compute(spec, table), ms.compute(spec, path))


@every_task
def test_a_stored_result_pairs(kind, tmp_path):
    spec, table = case(kind)
    ms.compute(spec, table).save(tmp_path / "old.json")
    result = ms.compute(spec, table.iloc[::-1], baseline=tmp_path / "old.json")
    resampled = [one for one in result.values if result.metric_info[one.metric].resampled]
    assert {(one.delta, one.delta_low, one.delta_high) for one in resampled} == {(0, 0, 0)}


@every_task
def test_the_stored_spec_loads_to_the_same_fingerprint(kind):
    spec = ms.load_spec(case(kind)[0])
    assert ms.load_spec(spec.definition).fingerprint == spec.fingerprint


@every_task
def test_the_constant_baseline_ignores_the_model_and_every_default_chart_is_drawn(kind):
    spec, table = case(kind)
    outputs = [name for name in table if name not in ("target", "id", "w", "part")]
    shuffled = table.assign(**{name: table[name].to_numpy()[::-1] for name in outputs})
    result, other = (ms.compute(spec, one, baseline="constant") for one in (table, shuffled))
    assert numbers(result, ["baseline"]) == numbers(other, ["baseline"])
    assert result.metrics != other.metrics
    assert {"slices", *(chart.name for chart in kind.charts if chart.by_default)} >= set(result.figures()) > {"slices"}


@every_task
def test_init_recognizes_the_task(kind, tmp_path):
    case(kind)[1].to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "spec.yaml").write_text(cli("init", tmp_path / "data.csv").stdout)
    assert ms.compute(tmp_path / "spec.yaml", tmp_path / "data.csv").spec.definition["task"] == kind.name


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
