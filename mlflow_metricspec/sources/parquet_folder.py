"""The files of a Parquet folder, in order, with the values that their paths give."""

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from ..core.errors import DataError

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_TABLE_FORMATS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/*.metadata.json*": "an Iceberg"}


class ParquetPart(NamedTuple):
    path: Path
    title: str
    partition: dict[str, str | None]
    """The values that folders such as `region=west` give to every row."""


def folder_parts(folder: Path, title: str) -> list[ParquetPart]:
    """Every file but markers such as `_SUCCESS`, with `part-2` before `part-10`."""
    for parent in {*folder.parents, *folder.resolve().parents}:
        _refuse_table_format(parent, f"{title} is inside {parent}, which")
    parts = []
    for root, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if "=" in name or not name.startswith((".", "_"))]
        inner = Path(root).relative_to(folder)
        _refuse_table_format(Path(root), Path(title, inner).as_posix())
        pairs = [name.split("=", 1) for name in inner.parts if "=" in name]
        partition = {unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, value in pairs}
        parts += [
            ParquetPart(Path(root, name), f"{title}/{(inner / name).as_posix()}", partition)
            for name in files
            if not name.startswith((".", "_"))
        ]
    if not parts:
        raise DataError(f"The folder {title} holds no Parquet file.")
    return sorted(parts, key=lambda part: (re.sub("[0-9]+", lambda run: run[0].zfill(20), part.title), part.title))


def _refuse_table_format(folder: Path, subject: str) -> None:
    for marker, name in _TABLE_FORMATS.items():
        if any(folder.glob(marker)):
            raise DataError(
                f"{subject} is {name} table, whose folder also holds rows that were deleted or replaced. "
                "Load it with its own library or with Spark, and pass the table."
            )


def _raise(error: OSError) -> None:
    raise error
