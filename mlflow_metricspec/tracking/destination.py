"""Where a result is to be logged, and the note that keeps that beside a result on disk."""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from ..core.errors import DataError
from ..result.model import Result
from .tags import digest

NOTE_FILE = "metricspec-unlogged.json"


@dataclass
class Destination:
    """All that logging takes beside the result. It fills in as logging goes on."""

    experiment: str | None = None
    experiment_id: str | None = None
    run_name: str | None = None
    run_id: str | None = None
    own_run: bool = False
    """Whether the run is made for this result, and so is ours to end."""
    prefix: str | None = None
    model_id: str | None = None
    model_uuid: str | None = None
    unlogged_model: bool = False
    """Whether a model was evaluated that MLflow does not know yet."""
    dataset_name: str | None = None
    dataset_digest: str | None = None
    dataset_source: str | None = None
    """Set when the dataset is ours to log as the run's input: its path, or nothing for a table in memory."""
    dataset_types: dict[str, str] = field(default_factory=dict)

    def note(self, result: Result) -> bytes:
        return json.dumps({"result": digest(result), **asdict(self)}, indent=1).encode()


def kept_destination(result: Result, folder: Path) -> Destination | None:
    """Where the result in this folder was going, if it was."""
    if not (path := folder / NOTE_FILE).is_file():
        return None
    try:
        note = {"dataset_types": {}, "unlogged_model": False} | json.loads(
            path.read_bytes()
        )  # not in the first release
        destination = Destination(**{one.name: note[one.name] for one in fields(Destination)})
        return destination if note["result"] == digest(result) else None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DataError(f"{path} is damaged. Delete it, and name the experiment with --experiment.") from error
