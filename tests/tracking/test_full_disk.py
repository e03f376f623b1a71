"""A full disk loses neither the new result nor the one that it was to replace."""

import errno
import json
import os
import re
import resource
import subprocess
import tempfile
from pathlib import Path

import matplotlib
import pytest
from commands import COMMAND, cli
from servers import free_port
from tracked import SPEC, make_scores, new_store, use_tracking_uri

import mlflow_metricspec as ms

RUN = ("run", "spec.yaml", "data.csv")


@pytest.fixture(autouse=True)
def disks(tmp_path, monkeypatch):
    """Make separate working, temporary and home folders, and put a spec and data into the first."""
    for name in ("work", "temp", "home"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    Path("spec.yaml").write_text(json.dumps({**SPEC, "artifacts": ["roc"]}))
    make_scores().to_csv("data.csv", index=False)


@pytest.fixture
def fill_disk(monkeypatch):
    """Return a function that makes folders act as a full disk: each write into them stops halfway."""
    write_bytes = Path.write_bytes

    def fill_disk(*folders):
        def write(path, content):
            if not any(path.absolute().is_relative_to(folder) for folder in folders):
                return write_bytes(path, content)
            write_bytes(path, content[: len(content) // 2])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(Path, "write_bytes", write)

    return fill_disk


def read_files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def parse_kept_folder(message):
    return Path(re.search(r"kept in (\S+)\.", message)[1])


def test_the_output_keeps_its_result_when_the_system_stops_a_write():
    cli(*RUN, "--no-log", "--output", "out")
    before = read_files("out")
    make_scores(3).to_csv("data.csv", index=False)
    max_file_size = len(before["metricspec.json"]) + 3000
    assert max_file_size < len(before["metricspec.html"])
    # The limit must not meet other files: matplotlib's list of fonts, which a new home folder lacks, or bytecode.
    environment = {**os.environ, "MPLCONFIGDIR": matplotlib.get_cachedir(), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        [*COMMAND, *RUN, "--no-log", "--output", "out"],
        env=environment,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size)),
    )
    assert (done.returncode, read_files("out")) == (2, before), done.stderr
    assert "Cannot write to out: File too large" in done.stderr
    assert ms.load_result(parse_kept_folder(done.stderr)).values == ms.compute("spec.yaml", "data.csv").values


def test_a_saved_result_is_replaced_only_by_a_complete_one(fill_disk):
    first = ms.compute(SPEC, make_scores())
    first.save("result.json")
    fill_disk(Path.cwd())
    with pytest.raises(ms.DataError, match="No space left"):
        ms.compute(SPEC, make_scores(3)).save("result.json")
    assert (ms.load_result("result.json"), len(read_files("."))) == (first, 3)


@pytest.mark.parametrize("output", [(), ("--output", "out")])
@pytest.mark.parametrize(("full", "expected_parent"), [(["work"], "temp"), (["work", "temp"], "home")])
def test_an_unlogged_result_is_kept_wherever_there_is_room(tmp_path, fill_disk, output, full, expected_parent):
    fill_disk(*(tmp_path / name for name in full))
    with use_tracking_uri(f"http://127.0.0.1:{free_port()}"):
        done = cli(*RUN, *output, "--experiment", "late")
    assert (done.exit_code, parse_kept_folder(done.stderr).parent) == (2 if output else 4, tmp_path / expected_parent)
    assert [path for path in Path().rglob("*/*") if path.is_file()] == []
    with new_store(tmp_path / "home") as client:
        run_id = cli("log", parse_kept_folder(done.stderr)).stdout.strip()
        assert ms.load_result(run_id).verdict == "pass"
        assert client.get_experiment(client.get_run(run_id).info.experiment_id).name == "late"


def test_with_no_room_anywhere_the_message_holds_the_numbers(fill_disk):
    fill_disk("/")
    with use_tracking_uri(f"http://127.0.0.1:{free_port()}"):
        done = cli(*RUN)
    assert done.exit_code == 4
    assert f"verdict='pass', metrics={ms.compute(SPEC, 'data.csv').metrics}" in done.stderr
