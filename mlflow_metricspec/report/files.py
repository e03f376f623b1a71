"""The files that a run's artifacts hold."""

import base64
import csv
import io
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

from ..core.errors import MetricSpecError
from ..result.disk import FileContents, write_all_or_none
from ..result.model import RESULT_FILE, Result, read_result, to_json
from ..spec import to_yaml
from .drawing import pictures, table
from .page import page
from .text import csv_cell

PAGE_FILE = "metricspec.html"
_SPEC_FILE = "metricspec.yaml"


def rendered(result: Result, run: str | None = None) -> dict[str, bytes]:
    """Each file's contents, by name. `run` is what the pictures call it."""
    drawn = pictures([result], run)
    texts = {
        RESULT_FILE: to_json(result),
        _SPEC_FILE: to_yaml(result.spec.definition),
        PAGE_FILE: page(result, drawn),
    }
    texts |= {f"{_stem(name, result)}.csv": _csv(table(result, name)) for name in result.charts}
    files = {name: _encoded(text) for name, text in texts.items()}
    return files | {f"{_stem(name, result)}.png": drawn[name] for name in result.charts if name in drawn}


def write_files(result: Result, folder: str | os.PathLike[str]) -> list[Path]:
    replace_report(Path(folder), files := rendered(result))
    return [Path(folder, name) for name in files]


def replace_report(folder: Path, files: FileContents) -> None:
    """Write the files, and remove the charts of the report that was there."""
    stale = _left_over(folder, files)
    write_all_or_none(folder, files)
    for path in stale:
        with suppress(OSError):
            path.unlink()


def _left_over(folder: Path, files: FileContents) -> list[Path]:
    """A file of a chart's name may be the user's, or changed by them, so it must also hold what we wrote."""
    others = {path.name: path for kind in ("*.csv", "*.png") for path in folder.glob(kind) if path.name not in files}
    stale: list[Path] = []
    with suppress(OSError, MetricSpecError):
        if not others:
            return []
        former, its_page = read_result(folder / RESULT_FILE), (folder / PAGE_FILE).read_bytes()
        for name in former.charts:
            picture, numbers = (others.get(f"{_stem(name, former)}.{kind}") for kind in ("png", "csv"))
            if picture and b'base64,%s"' % base64.b64encode(picture.read_bytes()) in its_page:
                stale.append(picture)
            if numbers and _lines(numbers.read_bytes()) == _lines(_encoded(_csv(table(former, name)))):
                stale.append(numbers)
    return stale


def _lines(content: bytes) -> list[bytes]:
    return sorted(content.splitlines())  # an earlier release may have had another order


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def file_names(result: Result) -> list[str]:
    """The names that `rendered` would give, without drawing."""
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
