"""The command group's exit statuses, and the commands check, list and schema."""

import json
import logging
import os
import re
import shlex
import subprocess

import jsonschema
import pytest
import yaml
from commands import COMMAND, cli
from isolation import isolated
from spec_helpers import FORMAT_1, ROOT, python, write

import mlflow_metricspec as ms
from mlflow_metricspec.cli import check, main

PLUGIN = '''
    import mlflow_metricspec as ms

    __version__ = "2.5"

    class Quartic(ms.RowLoss):
        """Mean fourth power."""

        name = "quartic"
        scale: float = 1.5

        def loss(self, target, prediction):
            return ((target - prediction) / self.scale) ** 4

    @ms.hookimpl
    def metricspec_metrics():
        return [Quartic]
'''


def run_isolated(*arguments):
    """Run the command, and forget any plugin that it loads."""
    with isolated():
        return cli(*arguments)


def test_help_imports_nothing_heavy_and_check_does_not_import_mlflow():
    code = """
        import atexit, sys
        from mlflow_metricspec.cli import main
        heavy = {"mlflow", "numpy", "pandas", "matplotlib"}
        atexit.register(lambda: print(sorted(heavy & set(sys.modules))))
        main()
    """
    assert python(code, "--help").stdout.endswith("\n[]\n")
    assert python(code, "check", FORMAT_1).stdout.endswith("\n['numpy']\n")


@pytest.mark.parametrize("name", main.list_commands(None))
def test_each_command_has_help(name):
    assert name in run_isolated("--help").stdout
    done = run_isolated(name, "--help")
    assert done.exit_code == 0 and f"metricspec {name}" in done.stdout


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (ms.DataError("expected"), 2),
        (ms.TrackingError("expected"), 4),
        (ms.GateError("expected"), 1),
        (KeyError("unexpected"), 5),
        (EOFError("unexpected"), 5),
        (BrokenPipeError(32, "unexpected"), 5),
        (KeyboardInterrupt(), 130),
    ],
)
def test_each_kind_of_error_has_its_exit_status(monkeypatch, error, status):
    def fail(**_):
        logging.getLogger("mlflow_metricspec.somewhere").warning("mind the gap")
        raise error

    monkeypatch.setattr(check.command, "callback", fail)
    done = run_isolated("check", "any.yaml")
    assert (done.exit_code, done.stdout) == (status, "")
    assert done.stderr.count("Warning: mind the gap") == 1
    assert ("Traceback" in done.stderr) == (status == 5)


@pytest.mark.parametrize("arguments", [["nope"], ["check"], ["check", "builtin:binary", "--sheet", "a"]])
def test_bad_usage_exits_with_2_and_shows_the_usage(arguments):
    done = run_isolated(*arguments)
    assert done.exit_code == 2 and "Usage:" in done.stderr


def test_a_closed_pipe_leaves_the_status_alone():
    reader, writer = os.pipe()
    os.close(reader)
    for arguments, status in ((["list"], 0), (["check", "builtin:binary", "nowhere.yaml"], 2)):
        done = subprocess.run([*COMMAND, *arguments], stdout=writer, stderr=subprocess.PIPE, text=True)
        assert done.returncode == status and "Pipe" not in done.stderr
    os.close(writer)


def test_a_terminal_that_lacks_a_character_gets_an_escape():
    done = subprocess.run([*COMMAND, "list"], env={**os.environ, "PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert done.returncode == 0 and rb"\u03b4" in done.stdout


def test_check_reports_on_every_spec(tmp_path):
    bad = write(tmp_path, "task: regression\nmetrics: [rmes]")
    done = run_isolated("check", bad, FORMAT_1)
    assert done.exit_code == 2
    assert "line 2" in done.stderr and "'rmse'" in done.stderr
    assert "ok (binary, 6 metrics, 3 slices, 5 gates" in done.stdout


def test_check_tries_the_spec_on_a_data_file_with_its_reading_options(tmp_path):
    data = write(tmp_path, "target;prediction\n1,5;2\n3;4\ntotal;6\n", "data.csv")
    refused = run_isolated("check", "builtin:regression", "--data", data)
    assert refused.exit_code == 2 and "'total'" in refused.stderr and "line 4" in refused.stderr
    done = run_isolated("check", "builtin:regression", "--data", data, "--skip-footer", 1)
    assert done.exit_code == 0 and "fits the 2 rows" in done.stdout


def test_the_pre_commit_hook_runs_check_on_specs():
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    program, *arguments = shlex.split(hook["entry"])
    files = [file for file in ROOT.glob("specs/*") if re.search(hook["files"], file.as_posix())]
    done = run_isolated(*arguments, *files)
    assert (program, done.exit_code, done.stdout.count(": ok")) == ("metricspec", 0, len(files))


def test_list_shows_parameters_and_plugins(tmp_path):
    shown = run_isolated("list", "--task", "regression", "--plugin", write(tmp_path, PLUGIN, "mine.py")).stdout
    for words in (
        "quartic",
        "from mine 2.5",
        "Mean fourth power.",
        "scale",
        "default 1.5",
        "residuals",
        "builtin:binary",
    ):
        assert words in shown
    assert "roc_auc" not in shown


def test_a_faulty_plugin_file_is_bad_input(tmp_path):
    done = run_isolated("list", "--plugin", write(tmp_path, "1 / 0", "mine.py"))
    assert done.exit_code == 2 and "mine.py" in done.stderr and "ZeroDivisionError" in done.stderr


@pytest.fixture(scope="module")
def validator(tmp_path_factory):
    schema = json.loads(
        run_isolated("schema", "--plugin", write(tmp_path_factory.mktemp("p"), PLUGIN, "mine.py")).stdout
    )
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


@pytest.mark.parametrize("file", [FORMAT_1, *sorted(ROOT.glob("specs/*.yaml"))], ids=lambda file: file.stem)
def test_the_schema_accepts_real_specs_and_their_definitions(validator, file):
    validator.validate(yaml.safe_load(file.read_text("utf-8")))
    validator.validate(ms.load_spec(file).definition)


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("metrics: [mae, {quartic: {scale: 2}}, {big: {metric: quartic, scale: 9}}]", True),
        ("metrics: {mae: {metric: huber, delta: 2}}\nslices: [a, {b: {columns: c}}]", True),
        ("extends: base.yaml\nmetrics: {inherited: {alpha: 3}}\nintervals: null", True),
        ("metrics: {quartic: {scale: big}}", False),
        ("metrics: {big: {metric: quartic, scael: 9}}", False),
        ("metrics: {huber: {delta: 0}}", False),
        ("metrics: {mae: {threshold: 1}}", False),
        ("metrics: [rmes]", False),
        ("metrics: {rmes: null}", False),
        ("metrics: {x: {metric: rmes}}", False),
        ("name: no metrics", False),
        ("metrics: [mae]\nmising: drop", False),
        ("metrics: [mae]\nartifacts: [rock]", False),
        ("metrics: [mae]\ngates: [{metric: mae}]", False),
        ("metrics: [mae]\ngates: [{metric: mae, better_by: much}]", False),
    ],
)
def test_the_schema_accepts_valid_specs_and_refuses_faulty_ones(validator, text, valid):
    assert validator.is_valid(yaml.safe_load(f"task: regression\n{text}")) == valid
