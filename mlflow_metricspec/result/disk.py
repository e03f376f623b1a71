"""Writing files so that a full disk destroys nothing."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

Files = Mapping[str, bytes]
"""Contents by file name."""


def write_together(folder: Path, files: Files) -> None:
    """All or none: each is written beside its place, and renamed once all are on disk."""
    folder.mkdir(parents=True, exist_ok=True)
    drafts: dict[Path, Path] = {}
    try:
        for name, content in files.items():
            if (place := folder / name).exists() and not place.is_file():  # such as /dev/stdout
                place.write_bytes(content)
                continue
            draft = place.resolve().with_name(f".metricspec-{uuid4().hex}")
            drafts[draft] = place.resolve()
            draft.write_bytes(content)
            if place.exists():
                shutil.copymode(place, draft)
        for draft, place in drafts.items():
            draft.replace(place)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)


def write_where_there_is_room(files: Files, prefix: str, preferred: Path | None = None) -> Path:
    """A new folder with these files, in `preferred` or else on another disk. Raises OSError if all are full."""
    failures = []
    for home in _homes(preferred):
        folder = None
        try:
            home.mkdir(exist_ok=True)
            folder = Path(tempfile.mkdtemp(prefix=prefix, dir=home)).absolute()
            write_together(folder, files)
            return folder
        except OSError as error:
            failures.append(error)
            if folder:
                shutil.rmtree(folder, ignore_errors=True)
    raise failures[0]


@contextmanager
def on_disk(files: Files) -> Iterator[Path]:
    """A temporary folder with these files."""
    folder = write_where_there_is_room(files, "metricspec-")
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _homes(preferred: Path | None) -> Iterator[Path]:
    if preferred:
        yield preferred
    with suppress(OSError):
        yield Path(tempfile.gettempdir())
    with suppress(RuntimeError):
        yield Path.home()
    yield from filter(Path.is_dir, [Path("/var/tmp"), Path("/dev/shm")])
