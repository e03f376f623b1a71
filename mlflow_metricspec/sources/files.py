"""Detects a file's format and opens it with the matching reader.

The format is recognized by the file's first bytes (its "magic number"), so a wrong or missing extension does no harm.
Well-known formats that we cannot read are refused by name, so that nobody looks for a fault in their file.
"""

import re
import shutil
import sys
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from ..core.errors import DataError, suggest_name
from ..table.batch import Source
from .options import DataFile, format_option
from .parquet import ParquetSource
from .untyped.delimited import DelimitedGrid
from .untyped.excel import ExcelGrid
from .untyped.jsonlines import JsonArrayGrid, JsonLinesGrid, detect_json_layout
from .untyped.source import UntypedSource
from .untyped.text import TextFile, translate_read_errors

_DETECTION_BYTES = 2**16
_PARQUET_MAGIC = b"PAR1"
_ZIP_MAGIC = b"PK"
_WORKBOOK_MAGICS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx, which is a zip archive, and the older .xls

# Each description completes the sentence "The file is ...".
_UNSUPPORTED_BY_MAGIC = {
    b"\x93NUMPY": "a NumPy array (.npy)",
    b"ARROW1": "an Arrow IPC (Feather) file",
    b"\x89HDF": "an HDF5 file",
    b"SQLite format 3": "a SQLite database",
    b"Obj\x01": "an Avro file",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
    b"<stata_dta>": "a Stata file",
    b"$FL2@": "an SPSS file",
    b"MATLAB 5.0": "a MATLAB file",
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
}
_UNSUPPORTED_BY_SUFFIX = {
    ".orc": "an ORC file",
    ".sas7bdat": "a SAS file",
    ".rds": "an R data file",
    ".rdata": "an R data file",
}
# Weka's ARFF starts with `@relation iris`, perhaps after a byte-order mark, empty lines and `% comment` lines.
_ARFF_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|%[^\n]*\n)*+@relation\s", re.IGNORECASE)

_COPY_FILE_NAME = "data"


def open_file(file: DataFile, expected_columns: Sequence[str]) -> Source:
    """Open a Parquet file or folder, a workbook, or a JSON or delimited text file.

    `expected_columns` are the names that the caller will look for, which help to find the header and the sheet. Raises
    a DataError if the file is absent, unreadable or of another format, or if an option does not apply to its format.
    """
    display_name = _get_display_name(file)
    with translate_read_errors(display_name):
        path = _resolve_path(file)
        first_bytes = b"" if path.is_dir() else _read_first_bytes(path)
        if path.is_dir() or first_bytes.startswith(_PARQUET_MAGIC) or path.suffix.lower() == ".parquet":
            all_options = ["encoding", "separator", "decimal", "na", "sheet", "skip_footer"]
            _refuse_options(file, "Parquet", all_options)
            return ParquetSource(path, display_name, expected_columns)
        unsupported_format = _identify_unsupported_format(path, first_bytes)
    if unsupported_format:
        raise DataError(
            f"{display_name} is {unsupported_format}, which is not a supported format. Save it as CSV (plain or "
            "gzipped), Parquet, JSON or Excel, or load it in Python and pass the table."
        )

    if first_bytes.startswith(_WORKBOOK_MAGICS):
        _refuse_options(file, "a workbook", ["encoding", "separator"])
        return UntypedSource(ExcelGrid(path, display_name, file, expected_columns), file, path)

    _refuse_options(file, "a text file", ["sheet"])
    text_file = TextFile(path, display_name, file.encoding)
    json_layout = detect_json_layout(text_file)
    if json_layout:
        _refuse_options(file, "JSON", ["separator", "skip_footer"])
        grid = JsonArrayGrid(text_file) if json_layout == "array" else JsonLinesGrid(text_file, expected_columns)
        return UntypedSource(grid, file, path)
    return UntypedSource(DelimitedGrid(text_file, file, expected_columns), file, path)


def _get_display_name(file: DataFile) -> str:
    """Return what messages call the file: normally its name, without the folder."""
    if file.path == "-":
        return "standard input"
    return Path(file.path).name or str(file.path)


def _resolve_path(file: DataFile) -> Path:
    """Return a path that can be read many times. Standard input and pipes cannot, so they are copied to a file."""
    if file.path == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise DataError("'-' reads the data from standard input, and nothing is piped to it.")
        return Path(_copy_to_temporary_folder(sys.stdin.buffer).name, _COPY_FILE_NAME)
    path = Path(file.path).expanduser()
    if path.is_fifo():
        with path.open("rb") as pipe:
            return Path(_copy_to_temporary_folder(pipe).name, _COPY_FILE_NAME)
    if path.is_file() or (path.is_dir() and file.path != ""):  # pathlib takes "" for the current folder
        return path.absolute()
    if "://" in str(file.path):  # The message leaves the address out, since it may hold a password.
        raise DataError("The data must be a local file or folder, not an address. Download it first.")
    sibling_names = [sibling.name for sibling in path.parent.iterdir()] if path.parent.is_dir() else []
    raise DataError(f"There is no data file {str(file.path)!r}.{suggest_name(path.name, sibling_names)}")


@cache  # A stream is copied only once. The cache also keeps the folder from being deleted until the process ends.
def _copy_to_temporary_folder(stream: BinaryIO) -> TemporaryDirectory[str]:
    folder = TemporaryDirectory(prefix="metricspec-")
    with Path(folder.name, _COPY_FILE_NAME).open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return folder


def _read_first_bytes(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_DETECTION_BYTES)


def _identify_unsupported_format(path: Path, first_bytes: bytes) -> str | None:
    """Return a description such as "a pickle" if the file has a format that we know and cannot read, or else None."""
    if first_bytes.startswith(_ZIP_MAGIC):
        # Workbooks are zip archives too, so only the members tell.
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            has_arrays = any(member.endswith(".npy") for member in archive.namelist())
            return "a NumPy archive (.npz)" if has_arrays else None
    for magic, description in _UNSUPPORTED_BY_MAGIC.items():
        if first_bytes.startswith(magic):
            return description
    suffix = path.suffix.lower()
    if suffix in _UNSUPPORTED_BY_SUFFIX:
        return _UNSUPPORTED_BY_SUFFIX[suffix]
    return "an ARFF file" if _ARFF_START.match(first_bytes) else None


def _refuse_options(file: DataFile, format_name: str, inapplicable_options: Sequence[str]) -> None:
    """Raise a DataError if the user set an option that does not apply to the format, rather than ignore it."""
    for name in inapplicable_options:
        value = getattr(file, name)
        if value not in (None, ()):
            raise DataError(
                f"{_get_display_name(file)} is {format_name}, to which {format_option(name, value)} does not apply."
            )
