"""The `metricspec` command, in this process or in one of its own."""

import inspect
import subprocess
import sys

from click.testing import CliRunner

from mlflow_metricspec.cli import main

COMMAND = [sys.executable, "-m", "mlflow_metricspec.cli"]
# From 8.2 on, click always keeps the two streams apart.
_APART = {"mix_stderr": False} if "mix_stderr" in inspect.signature(CliRunner).parameters else {}


def cli(*arguments):
    return CliRunner(**_APART).invoke(main, [str(argument) for argument in arguments])


def start(*arguments, cwd):
    pipe = subprocess.PIPE
    return subprocess.Popen([*COMMAND, *map(str, arguments)], cwd=cwd, stdout=pipe, stderr=pipe, text=True)
