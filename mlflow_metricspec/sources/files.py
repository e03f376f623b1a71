"""Which reader a path needs. The contents decide, so a wrong or missing extension does no harm."""

import shutil
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from ..core.errors import DataError, suggestion
from ..table.batch import Source
from .formats import refuse_other_formats
from .options import DataFile, refuse_options
from .parquet import MAGIC, ParquetSource
from .untyped.delimited import Delimited
from .untyped.excel import Sheet
from .untyped.jsonlines import JsonArray, JsonLines
from .untyped.source import CellSource
from .untyped.text import TextFile, reading

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_file(file: DataFile, expected: Sequence[str]) -> Source:
    title = "standard input" if file.path == "-" else Path(file.path).name or str(file.path)
    with reading(title):
        path = _readable_path(file)
        if path.is_dir() or (start := _start(path)).startswith(MAGIC) or path.suffix.lower() == ".parquet":
            refuse_options(file, title, "Parquet", "encoding", "separator", "decimal", "na", "sheet", "skip_footer")
            return ParquetSource(path, title, expected)
        refuse_other_formats(path, title, start)
    if start.startswith(_WORKBOOKS):
        refuse_options(file, title, "a workbook", "encoding", "separator")
        return CellSource(Sheet(path, title, file, expected), file, path)
    refuse_options(file, title, "a text file", "sheet")
    text = TextFile(path, title, file.encoding)
    if layout := text.json_layout():
        refuse_options(file, title, "JSON", "separator", "skip_footer")
        return CellSource((JsonArray if layout == "array" else JsonLines)(text, expected), file, path)
    return CellSource(Delimited(text, file, expected), file, path)


def _start(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(2**16)


def _readable_path(file: DataFile) -> Path:
    """A path that can be read many times, which standard input and pipes cannot."""
    if file.path == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise DataError("'-' reads the data from standard input, and nothing is piped to it.")
        return Path(_copy_of(sys.stdin.buffer).name, "data")
    path = Path(file.path).expanduser()
    if path.is_fifo():
        with path.open("rb") as pipe:
            return Path(_copy_of(pipe).name, "data")
    if path.is_file() or (path.is_dir() and file.path != ""):
        return path.absolute()
    if "://" in str(file.path):  # not shown, since an address may hold a password
        raise DataError("The data must be a local file or folder, not an address. Download it first.")
    neighbours = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
    raise DataError(f"There is no data file {str(file.path)!r}.{suggestion(path.name, neighbours)}")


@cache  # which also keeps the folder until the process ends
def _copy_of(stream: BinaryIO) -> TemporaryDirectory[str]:
    folder = TemporaryDirectory(prefix="metricspec-")
    with Path(folder.name, "data").open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return folder
