"""Formats that are not read, named so that nobody looks for a fault in their file."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path

from ..core.errors import DataError

_BY_START = {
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
_BY_SUFFIX = {".orc": "an ORC file", ".sas7bdat": "a SAS file", ".rds": "an R data file", ".rdata": "an R data file"}
_ARFF = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|%[^\n]*\n)*+@relation\s", re.IGNORECASE)


def refuse_other_formats(path: Path, title: str, start: bytes) -> None:
    """`start` holds the file's first bytes."""
    name = next((name for magic, name in _BY_START.items() if start.startswith(magic)), None)
    name = name or _BY_SUFFIX.get(path.suffix.lower()) or ("an ARFF file" if _ARFF.match(start) else None)
    if start.startswith(b"PK"):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            name = "a NumPy archive (.npz)" if any(one.endswith(".npy") for one in archive.namelist()) else None
    if name:
        raise DataError(
            f"{title} is {name}, which is not a supported format. Save it as CSV (plain or gzipped), Parquet, JSON "
            "or Excel, or load it in Python and pass the table."
        )
