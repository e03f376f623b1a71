"""A file that streams shows its progress on a terminal, and nowhere else."""

import os
import re
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import pytest

CODE = """
import mlflow_metricspec as ms

spec = {"task": "regression", "metrics": ["mae"], "artifacts": []}
print(ms.compute(spec, "data", model=lambda table: table["x"]).metrics)
"""
COMMAND = [sys.executable, "-c", CODE]


@pytest.fixture(params=["csv", "parquet"], autouse=True)
def data_file(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TERM", "xterm")
    table = pd.DataFrame({"target": range(1234), "x": range(1, 1235)})
    write = getattr(table, f"to_{request.param}")
    write("data", index=False)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_shows_a_progress_bar_for_predicting_and_for_reading():
    screen, terminal = os.openpty()
    shown = b""
    with subprocess.Popen(COMMAND, stdout=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        with suppress(OSError):  # how Linux says that the other end is closed
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert process.stdout.read() == b"{'mae': 1.0}\n"
    assert set(re.findall(rb"(Predicting|Reading) [^\r\n]* 1,234 rows", shown)) == {b"Predicting", b"Reading"}


def test_no_progress_is_written_to_a_pipe():
    assert subprocess.run(COMMAND, capture_output=True, check=True).stderr == b""
