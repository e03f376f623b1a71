"""Draws a run's files in a second process while the command imports MLflow, which takes about as long."""

import os
import pickle
import runpy
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from ..core.result import Result
from ..core.threads import WORKERS
from ..plugins import registry
from ..report.files import rendered
from .destination import Destination

Drawn = Callable[[], dict[str, bytes]]
"""Waits for the files. There are none after any fault, which then recurs where they are drawn as usual."""


def drawn_aside(result: Result, to: Destination) -> Drawn:
    """For a new run, which gets its name here."""
    # A fork is safe only on Linux, and only for our own charts, which use no other thread.
    ours = all(registry.is_built_in(registry.maker_of(name, chart)) for name, chart in result.charts.items())
    is_plain = not to.prefix and "MLFLOW_RUN_ID" not in os.environ
    if "mlflow" in sys.modules or sys.platform != "linux" or WORKERS < 2 or not (ours and is_plain):
        return dict
    try:
        to.run_name = to.run_name or _random_run_name()
        reading, writing = os.pipe()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
    except (OSError, ImportError, KeyError):
        return dict
    if not child:
        try:
            os.close(reading)
            with os.fdopen(writing, "wb") as pipe:
                pickle.dump(rendered(result, to.run_name), pipe)
        finally:
            os._exit(0)
    os.close(writing)

    def files() -> dict[str, bytes]:
        with os.fdopen(reading, "rb") as pipe:
            sent = pipe.read()
        with suppress(ChildProcessError):
            os.waitpid(child, 0)
        with suppress(EOFError, pickle.UnpicklingError):
            return dict(pickle.loads(sent))
        return {}

    return files


def _random_run_name() -> str:
    """`compat.random_run_name`, from its file alone."""
    spec = find_spec("mlflow")
    module = Path(str(spec and spec.origin)).parent / "utils" / "name_utils.py"
    return str(runpy.run_path(str(module))["_generate_random_name"]())
