"""The files that a run's artifacts hold."""

import csv
import io
import os
import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from ..core.errors import DataError
from ..core.result import RESULT_FILE, Result, to_json
from ..spec import to_yaml
from .drawing import pictures, table
from .page import page
from .text import csv_cell

PAGE_FILE = "metricspec.html"
_SPEC_FILE = "metricspec.yaml"


def write_files(result: Result, folder: str | os.PathLike[str]) -> list[Path]:
    """The result is written first, so that it outlives a chart that cannot be drawn."""
    written = [
        _write(folder, RESULT_FILE, to_json(result)),
        _write(folder, _SPEC_FILE, to_yaml(result.spec.definition)),
    ]
    drawn = pictures([result])
    for name in result.charts:
        stem = _stem(name, result)
        written.append(_write(folder, f"{stem}.csv", _csv(table(result, name))))
        if name in drawn:
            written.append(_write(folder, f"{stem}.png", drawn[name]))
    return [*written, _write(folder, PAGE_FILE, page([result], drawn))]


def file_names(result: Result) -> list[str]:
    """What `write_files` would write, without drawing it."""
    charts = [f"{_stem(name, result)}.{kind}" for name in result.charts for kind in ("csv", "png")]
    return [RESULT_FILE, _SPEC_FILE, PAGE_FILE, *charts]


def _stem(name: str, result: Result) -> str:
    # Not confusion_matrix.png, which MLflow's default evaluator writes.
    if name == "confusion_matrix" and "confusion" not in result.charts:
        return "confusion"
    return re.sub(r"[^\w-]", "_", name)


def _csv(columns: Mapping[str, Sequence[Any]]) -> str:
    text = io.StringIO()
    rows = [columns, *zip_longest(*columns.values())]
    csv.writer(text).writerows(map(csv_cell, row) for row in rows)
    return text.getvalue()


def _write(folder: str | os.PathLike[str], name: str, content: str | bytes) -> Path:
    path = Path(folder, name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror}.") from error
    return path
