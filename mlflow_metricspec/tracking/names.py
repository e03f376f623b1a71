"""The names that a result takes in a run, and whether they are free."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ..core.errors import DataError, quote_values
from ..report.files import file_names
from ..result.model import Result
from . import entries
from .connection import connect
from .keys import prefixed
from .tags import STEPPED, LoggedEvaluation, evaluations_in


@dataclass(frozen=True)
class Names:
    metrics: frozenset[str]
    params: frozenset[str]
    artifacts: frozenset[str]
    """Paths from the artifact root."""

    def clashes(self, others: Names) -> list[str]:
        """Those of our names that some store could not hold beside theirs."""
        return [
            *_clashes(self.metrics, others.metrics),
            *_clashes(self.params, others.params),
            *_clashes(self.artifacts, others.artifacts),
        ]


def names_of(result: Result, prefix: str | None = None) -> Names:
    return Names(
        frozenset([*entries.metrics(result, prefix), *entries.curves(result, prefix)]),
        frozenset(entries.params(result, prefix)),
        frozenset(prefixed(prefix, name) for name in file_names(result)),
    )


def names_in(run_id: str, result: Result, prefix: str | None) -> Names:
    """What the run holds, but for the result's own steps. Of its artifacts, those in and on the way to `prefix`."""
    with connect(f"read the run {run_id}") as client:
        run = client.get_run(run_id)
        return Names(_others_metrics(run, result, prefix), frozenset(run.data.params), _files(client, run_id, prefix))


def stepped_keys(run: Any, result: Result, prefix: str | None) -> set[str]:
    """Those of the result's metrics that calls with a step have logged in the run, under the same definition."""
    marks = (LoggedEvaluation(run, prefix).tag(STEPPED) or "").split()
    return {key for key, mark in entries.step_marks(result, prefix).items() if mark in marks}


def require_room(client: Any, run: Any, result: Result, prefix: str | None) -> None:
    ours = entries.params(result, prefix)
    differing = frozenset(key for key, text in run.data.params.items() if ours.get(key) != text)
    held = Names(_others_metrics(run, result, prefix), differing, _files(client, run.info.run_id, prefix))
    _refuse_clashes(run, prefix, names_of(result, prefix).clashes(held))


def require_room_for_step(run: Any, result: Result, prefix: str | None) -> None:
    _refuse_clashes(run, prefix, _clashes(entries.step_marks(result, prefix), _others_metrics(run, result, prefix)))


def _others_metrics(run: Any, result: Result, prefix: str | None) -> frozenset[str]:
    return frozenset(run.data.metrics) - stepped_keys(run, result, prefix)


def _refuse_clashes(run: Any, prefix: str | None, clashes: list[str]) -> None:
    run_id = run.info.run_id
    advice = f"Nothing was logged. Give this one {'another' if prefix else 'a'} prefix, or a run of its own."
    if any((one.prefix or "").casefold() == (prefix or "").casefold() for one in evaluations_in(run)):
        under = f" under the prefix {prefix!r}" if prefix else ""
        raise DataError(f"The run {run_id} already holds an evaluation{under}. {advice}")
    if clashes:
        below = next((key for key in run.data.metrics if key.startswith(f"{clashes[0]}/")), None)
        as_folder = f", as the start of {below!r}" if below else ""
        raise DataError(f"The run {run_id} already holds {quote_values(clashes)}{as_folder}. {advice}")


def listed(client: Any, run_id: str, folder: str | None) -> list[Any]:
    """The artifacts in one folder of a run."""
    try:
        return list(client.list_artifacts(run_id, folder))
    except ValueError:  # MLflow cannot list a store at an address like GitLab's
        return []


def _files(client: Any, run_id: str, prefix: str | None) -> frozenset[str]:
    # Walking every folder would take a call for each, and a run may hold thousands.
    way = [*_folders(prefix), prefix] if prefix else []
    found = (item for folder in (None, *way) for item in listed(client, run_id, folder))
    return frozenset(item.path for item in found if not (item.is_dir and item.path in way))


def _clashes(ours: Iterable[str], theirs: Iterable[str]) -> list[str]:
    taken = {name.casefold() for name in theirs}
    taken_as_folder = {folder for name in taken for folder in _folders(name)}
    return sorted(
        name
        for name in ours
        if name.casefold() in taken_as_folder or taken & {name.casefold(), *_folders(name.casefold())}
    )


def _folders(path: str) -> Iterator[str]:
    return (path[:index] for index, sign in enumerate(path) if sign == "/")
