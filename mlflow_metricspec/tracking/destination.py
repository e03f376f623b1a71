"""Where a result is to be logged, and keeping it on disk when that fails."""

import json
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from ..core.errors import DataError
from ..core.result import Result
from .tags import digest

UNLOGGED = "metricspec-unlogged"
NOTE_FILE = "metricspec-unlogged.json"


@dataclass
class Destination:
    """All that logging takes beside the result. It fills in as logging goes on."""

    experiment: str | None = None
    experiment_id: str | None = None
    run_name: str | None = None
    run_id: str | None = None
    own_run: bool = False
    """Whether the run was made for this result, and so is ours to end."""
    prefix: str | None = None
    model_id: str | None = None
    model_uuid: str | None = None
    dataset_name: str | None = None
    dataset_digest: str | None = None
    dataset_source: str | None = None
    """Set when the dataset is ours to log as the run's input: its path, or nothing for a table in memory."""


def keep(result: Result, destination: Destination, files: Path, output: Path | None) -> Path:
    """The folder in which the result now waits for `metricspec log`: `output`, or a new one."""
    note = json.dumps({"result": digest(result), **asdict(destination)}, indent=1)
    if output:
        (output / NOTE_FILE).write_text(note, "utf-8")
        return output
    home: Path | None = None
    with suppress(OSError):  # a read-only working folder leaves the system's temporary one
        Path(UNLOGGED).mkdir(exist_ok=True)
        home = Path(UNLOGGED).absolute()
    folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=home))
    shutil.copytree(files, folder, dirs_exist_ok=True)
    return keep(result, destination, files, folder)


def kept_destination(result: Result, folder: Path) -> Destination | None:
    """Where the result in this folder was going, if it was."""
    if not (path := folder / NOTE_FILE).is_file():
        return None
    try:
        note = json.loads(path.read_bytes())
        destination = Destination(**{field.name: note[field.name] for field in fields(Destination)})
        return destination if note["result"] == digest(result) else None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DataError(f"{path} is damaged. Delete it, and name the experiment with --experiment.") from error
