"""The pages on specs, plugins and metrics say what the code does."""

import runpy
import subprocess
import sys
import zipfile

import pytest
from isolation import isolated
from spec_helpers import ROOT, code_blocks, python, refusal, write

import mlflow_metricspec as ms
from mlflow_metricspec.plugins import registry
from mlflow_metricspec.spec.model import Discover, Gate, Intervals, Slice, get_key_types, get_spec_keys


def read_page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def test_the_metric_reference_is_current():
    generated = runpy.run_path(str(ROOT / "docs" / "make_metrics.py"))["page"]()
    assert read_page("metrics.md") == generated, "Run: python docs/make_metrics.py"
    assert all(f"### {name}\n" in generated for name in ("mae", "f1", "roc_auc"))


def test_the_plugin_tutorial_runs(tmp_path):
    with isolated():
        registry.load_file(write(tmp_path, "\n".join(code_blocks("docs/plugins.md", "python")), "tutorial.py"))
        assert {"quartic", "markedness", "error_per_unit", "zero_one_loss"} <= set(registry.get_metrics())


@pytest.mark.parametrize("text", code_blocks("docs/spec.md", "yaml"))
def test_the_example_specs_load(tmp_path, text):
    assert ms.load_spec(write(tmp_path, text)).metrics


def test_every_spec_key_is_in_the_reference():
    keys = [
        *get_spec_keys(),
        *(key for part in (get_key_types()["columns"], Discover, Gate, Intervals, Slice) for key in part.model_fields),
    ]
    rows = " ".join(line.split("|")[1] for line in read_page("spec.md").splitlines() if line.startswith("|"))
    assert [key for key in keys if f"`{key}`" not in rows] == []


def test_the_scorecard_example_runs():
    [example] = [code for code in code_blocks("docs/data.md", "python") if '"score_kind": "negative"' in code]
    exec(example, {})


def test_the_error_message_on_the_spec_page_is_what_load_spec_raises(tmp_path, monkeypatch):
    write(tmp_path, "task: regression\nmetrics:\n  rmes:\n  huber: {detla: 2}", "prices.yaml")
    monkeypatch.chdir(tmp_path)
    assert refusal("prices.yaml") + "\n" in code_blocks("docs/spec.md", "text")


def test_the_built_in_specs_ship_in_the_wheel(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    process = python(
        "from mlflow_metricspec.plugins import registry; print(registry.get_specs()['builtin:binary'])", cwd=tmp_path
    )
    assert process.stdout.strip() == str(tmp_path / "mlflow_metricspec" / "specs" / "binary.yaml")
