"""The `metricspec` command, in this process or in one of its own."""

import inspect
import subprocess
import sys

from click.testing import CliRunner

from mlflow_metricspec.cli import main

COMMAND = [sys.executable, "-m", "mlflow_metricspec.cli"]
# From 8.2 on, click always keeps the two streams apart.
_SEPARATE_STREAMS = {"mix_stderr": False} if "mix_stderr" in inspect.signature(CliRunner).parameters else {}


def cli(*arguments):
    """Run `metricspec` in this process, and return click's result, with `exit_code`, `stdout` and `stderr`."""
    return CliRunner(**_SEPARATE_STREAMS).invoke(main, [str(argument) for argument in arguments])


def start(*arguments, cwd):
    """Start `metricspec` in the folder `cwd`, and return its `Popen`, with both streams piped as text."""
    pipe = subprocess.PIPE
    return subprocess.Popen([*COMMAND, *map(str, arguments)], cwd=cwd, stdout=pipe, stderr=pipe, text=True)
