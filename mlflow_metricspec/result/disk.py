"""Reads saved records, and writes files in such a way that a full disk destroys nothing that was there before."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from ..core.errors import DataError

FileContents = Mapping[str, bytes]
"""The content of each file, by its name."""


def format_json_by_line(record: Mapping[str, Any]) -> str:
    """Return JSON text in which each top-level key has one line, and so has each item of a top-level list.

    That is readable, and a fifth of the size of fully indented JSON.
    """
    entries = []
    for key, content in record.items():
        if isinstance(content, list) and content:
            item_lines = ",\n  ".join(json.dumps(item, allow_nan=False) for item in content)
            entries.append(f' "{key}": [\n  {item_lines}\n ]')
        else:
            entries.append(f' "{key}": {json.dumps(content, allow_nan=False)}')
    return "{\n" + ",\n".join(entries) + "\n}\n"


def read_saved_json(path: Path, file_name: str, kind: str, origin: str) -> Any:
    """Return the JSON data of a saved record. Raises DataError if the file cannot be read, or is not whole JSON.

    Args:
        path: The record's file, or a folder that holds it as `file_name`.
        file_name: The file's usual name.
        kind: What messages call such a record, such as "result".
        origin: What messages call this one.
    """
    try:
        file = path / file_name if path.is_dir() else path
        return json.loads(file.read_bytes())
    except OSError as error:
        raise DataError(f"Cannot read the saved {kind} {origin}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise DataError(f"{origin} is not a saved {kind}: it is not whole JSON ({error}).") from error


def write_all_or_none(folder: Path, files: FileContents) -> None:
    """Write all the files into the folder or, if one of them cannot be written, none. Raises OSError in that case.

    Each is first written under a temporary name beside its destination, and renamed once all are on disk.
    """
    folder.mkdir(parents=True, exist_ok=True)
    destination_by_draft: dict[Path, Path] = {}
    try:
        for name, content in files.items():
            path = folder / name
            if path.exists() and not path.is_file():  # such as /dev/stdout, which a rename must not replace
                path.write_bytes(content)
                continue
            destination = path.resolve()
            draft = destination.with_name(f".metricspec-{uuid4().hex}")
            destination_by_draft[draft] = destination
            draft.write_bytes(content)
            if path.exists():
                shutil.copymode(path, draft)
        for draft, destination in destination_by_draft.items():
            draft.replace(destination)
    finally:
        for draft in destination_by_draft:
            draft.unlink(missing_ok=True)


def write_to_new_folder(files: FileContents, prefix: str, preferred_parent: Path | None = None) -> Path:
    """Write the files into a new folder on the first disk that has room, and return that folder.

    Args:
        files: The files to write.
        prefix: The start of the new folder's name.
        preferred_parent: Where to try first, before the temporary folder, the home folder and others.

    Raises:
        OSError: The first failure, if no place could take the files.
    """
    failures = []
    for parent in _iter_parent_folders(preferred_parent):
        folder = None
        try:
            parent.mkdir(exist_ok=True)
            folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).absolute()
            write_all_or_none(folder, files)
            return folder
        except OSError as error:
            failures.append(error)
            if folder:
                shutil.rmtree(folder, ignore_errors=True)
    raise failures[0]


@contextmanager
def write_temporary_folder(files: FileContents) -> Iterator[Path]:
    """Write the files into a temporary folder, which is the value of the context and is deleted at its end."""
    folder = write_to_new_folder(files, "metricspec-")
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _iter_parent_folders(preferred_parent: Path | None) -> Iterator[Path]:
    """Yield the places to try for a new folder, which may lie on different disks."""
    if preferred_parent:
        yield preferred_parent
    with suppress(OSError):  # no temporary folder is usable
        yield Path(tempfile.gettempdir())
    with suppress(RuntimeError):  # the user has no home folder
        yield Path.home()
    yield from filter(Path.is_dir, [Path("/var/tmp"), Path("/dev/shm")])
