"""Opens a saved result, and says what is wrong with one that cannot be opened."""

import json
import logging
from pathlib import Path

from pydantic import ValidationError

from ..core.errors import DataError, listing, quoted
from .model import FORMAT, RESULT_FILE, Resamples, Result
from .settings import NOT_KNOWN_HERE

_log = logging.getLogger(__name__)


def read_result(path: Path, origin: str | None = None) -> Result:
    """Open a saved result, or an `--output` folder. `origin` names it in messages."""
    origin = origin or str(path)
    try:
        stored = json.loads((path / RESULT_FILE if path.is_dir() else path).read_bytes())
    except OSError as error:
        raise DataError(f"Cannot read the saved result {origin}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise DataError(f"{origin} is not a saved result: it is not whole JSON ({error}).") from error
    version = stored.get("format") if isinstance(stored, dict) else None
    if not isinstance(version, int):
        raise DataError(f"{origin} is not a saved result: it has no 'format' number.")
    if version > FORMAT:
        raise DataError(
            f"{origin} has result format {version}, and this release reads up to format {FORMAT}. "
            "Upgrade mlflow-metricspec."
        )
    try:
        result = Result.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        if first["type"] == "literal_error":
            raise DataError(f"{origin} has {quoted(first['input'])} at {place}. {NOT_KNOWN_HERE}") from error
        raise DataError(f"{origin} is damaged at {place}: {first['msg']}.") from error
    if unknown := sorted(stored.keys() - {"metrics", "warnings", *Result.model_fields}):
        _log.warning("%s has the keys %s, which are passed over. %s", origin, listing(unknown), NOT_KNOWN_HERE)
    if not _are_whole(result.resamples, len(result.values)):
        raise DataError(f"{origin} is damaged: its resamples do not match its values.")
    if result.interval_basis and len(result.interval_basis.row_effects) != len(result.values):
        raise DataError(f"{origin} is damaged: its `interval_basis` does not match its values.")
    if (stored := result.cross_validation) and (
        [len(one) for one in stored.values] != [len(stored.folds)] * len(result.values)
        or len(stored.biases) != len(result.values)
        or len(stored.folds) % max(stored.repeats, 1)
    ):
        raise DataError(f"{origin} is damaged: its folds do not match its values.")
    return result


def _are_whole(resamples: Resamples | None, values: int) -> bool:
    if resamples is None:
        return True
    try:
        stored = [resamples.of(index) for index in range(len(resamples.deviations))]
    except ValueError:
        return False
    return len(stored) == values and all(one is None or len(one) == resamples.count for one in stored)
