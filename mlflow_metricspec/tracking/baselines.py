"""From a baseline's reference to the result that a candidate is judged against."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..analysis.constant_decisions import check_constant_decisions
from ..core.errors import ComparisonError, DataError, SpecError, quote_value, suggest_name
from ..result.model import Result, read_result
from ..tasks.base import Task
from .located import Bench, LocatedResult
from .versions import baseline_threshold

Reference = Result | str | os.PathLike[str]

_RUN = re.compile(r"([0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?:/(.+?))?/?")
_NAMED_RUN = re.compile(r"([A-Za-z0-9][\w-]{0,255})(?:/(.+?))?(?<!\.json)/?", re.ASCII)
_CONSTANT = "constant"
COLUMN = "column:"


BaselineFinder = Callable[[Result, Bench | None], LocatedResult]
"""Gives the baseline for a candidate. Without a bench, only what is stored can serve."""


@dataclass(frozen=True)
class Finished:
    """A baseline that is known before the candidate is measured."""

    found: LocatedResult

    def __call__(self, candidate: Result, bench: Bench | None) -> LocatedResult:
        return self.found


def read(reference: Reference) -> LocatedResult:
    """A finished evaluation: a Result, a saved result or folder, RUN_ID or RUN_ID/PREFIX."""
    if isinstance(reference, Result):
        return LocatedResult(reference, reference.run_id or "baseline")
    if not isinstance(reference, str | os.PathLike):
        raise DataError(f"Expected a Result, a run id or the path of a saved result, not {quote_value(reference)}.")
    name = os.fspath(reference)
    path = os.path.expanduser(name)  # noqa: PTH111
    if os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        return LocatedResult(read_result(Path(path), name), _file_name(Path(path)))
    if run := _RUN.fullmatch(name) or _NAMED_RUN.fullmatch(name):
        from .reading import is_run_name, read_run

        if run.re is _RUN or is_run_name(run[1]):
            result, logged = read_run(run[1], run[2])
            return LocatedResult(result, name, logged)
    raise DataError(
        f"{quote_value(name, 200)} is neither a saved result (there is no such file or folder) nor the id of a run "
        f"in this MLflow store.{suggest_name(name, [_CONSTANT])}"
    )


def locate(reference: Reference, task: Task | type[Task] | None = None) -> BaselineFinder:
    """Look it up before the candidate is measured, so that a wrong reference costs no time."""
    if isinstance(reference, str) and reference == _CONSTANT:
        return _constant
    if task and isinstance(reference, str) and reference in task.builtin_baselines:
        return partial(_of_task, reference)
    if column := column_in(reference):
        return partial(_column, column)
    if isinstance(reference, str) and reference.startswith(("models:/", "runs:/")):
        from .champion import Champion

        return Champion.find(reference)
    return Finished(read(reference))


def column_in(reference: object) -> str | None:
    """The NAME of `column:NAME`."""
    is_column = isinstance(reference, str) and reference.startswith(COLUMN)
    return str(reference).removeprefix(COLUMN).strip() if is_column else None


def by_title(found: Iterable[LocatedResult]) -> dict[str, Result]:
    titled: dict[str, Result] = {}
    for place, one in enumerate(found, 1):
        titled[f"{one.title} (no. {place})" if one.title in titled else one.title] = one.result
    return titled


def _file_name(path: Path) -> str:
    """Relative to the working folder if it can be, since a spec's baseline arrives as an absolute path."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _constant(candidate: Result, bench: Bench | None) -> LocatedResult:
    bench = _with_data(bench, _CONSTANT)
    constant = bench.constant()
    doubts = list(check_constant_decisions(candidate, constant, bench.constant_decisions()))
    return LocatedResult(constant, _CONSTANT, notices=doubts)


def _of_task(name: str, candidate: Result, bench: Bench | None) -> LocatedResult:
    return LocatedResult(_with_data(bench, name).of_task(name), name)


def _column(column: str, candidate: Result, bench: Bench | None) -> LocatedResult:
    name = COLUMN + column
    threshold, doubts = baseline_threshold(candidate, name, None)
    try:
        return LocatedResult(_with_data(bench, name).column(column, threshold), name, notices=doubts)
    except (DataError, SpecError) as error:
        error.args = (f"The baseline {name}: {error}",)
        raise


def _with_data(bench: Bench | None, name: str) -> Bench:
    if bench is None:
        raise ComparisonError(
            f"The baseline `{name}` is measured on the data, which a finished evaluation does not hold. "
            f"Evaluate with --baseline {name} (in Python, baseline={name!r})."
        )
    return bench
