"""The command draws its pictures in a second process while it imports MLflow."""

import os
import sys

import pytest
from mlflow import MlflowClient
from spec_helpers import ROOT, python

import mlflow_metricspec as ms
from mlflow_metricspec.core.threads import WORKERS
from mlflow_metricspec.report.files import rendered

RUN = """
import atexit, os, sys
from mlflow_metricspec.cli import main
from mlflow_metricspec.tracking import head_start

if sys.argv[1] == "dies":
    head_start.rendered = lambda *_: os.kill(os.getpid(), 9)
atexit.register(lambda: print("drew here:", "mlflow_metricspec.charts.canvas" in sys.modules))
main(["run", *sys.argv[2:]])
"""


@pytest.mark.skipif(sys.platform != "linux" or WORKERS < 2, reason="draws in its own process")
@pytest.mark.parametrize("child", ["lives", "dies"])
def test_the_run_has_the_same_files_whoever_draws_them(tmp_path, child):
    example, store = ROOT / "examples" / "data", f"sqlite:///{tmp_path}/mlflow.db"
    files = [example / "cancer.yaml", example / "cancer_predictions.csv"]
    printed = python(
        RUN, child, *files, "--output", "out", cwd=tmp_path, env=os.environ | {"MLFLOW_TRACKING_URI": store}
    )
    assert f"drew here: {child == 'dies'}" in printed.stdout
    [run] = MlflowClient(store).search_runs(["0"])
    expected = rendered(ms.load_result(tmp_path / "out"), run.info.run_name)
    assert (tmp_path / "out" / "roc.png").read_bytes() == expected["roc.png"]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == sorted(expected)
