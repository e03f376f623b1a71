"""Turns what a user names as the baseline into the result that the candidate model is compared with.

A baseline may be named as:

    a Result, a path, RUN_ID or RUN_ID/PREFIX   A stored evaluation
    models:/… or runs:/…                        A logged model; see `champion`
    column:NAME                                 Another model's outputs in the candidate's data
    constant                                    The model that makes the same prediction for every row
    one of the task's `builtin_baselines`       A baseline that the task computes itself

That takes two steps. `make_baseline_finder` looks the name up before the candidate is measured, so that a wrong name
costs no time. The finder that it returns is called afterwards, with the candidate's result. MLflow is imported only if
the name needs it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..analysis.comparison import check_constant_decisions
from ..core.errors import ComparisonError, DataError, SpecError, quote_value, suggest_name
from ..result.model import Result, read_result
from ..tasks.base import Task
from .baseline_types import BaselineMeasurer, LocatedResult
from .model_versions import choose_baseline_threshold

ResultReference = Result | str | os.PathLike[str]
"""A result, or a text or path that names one."""

BaselineFinder = Callable[[Result, BaselineMeasurer | None], LocatedResult]
"""Returns the baseline for a candidate. The measurer is None if the candidate is a stored result, without its data."""

COLUMN_PREFIX = "column:"
_CONSTANT = "constant"

# RUN_ID or RUN_ID/PREFIX, where the id is hexadecimal or a UUID
_HEX_RUN = re.compile(r"(?P<run_id>[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?:/(?P<prefix>.+?))?/?")
# The same where the id is a name, as on Azure ML. A mistyped path matches too, so the store must confirm the id.
_NAMED_RUN = re.compile(r"(?P<run_id>[A-Za-z0-9][\w-]{0,255})(?:/(?P<prefix>.+?))?(?<!\.json)/?", re.ASCII)


@dataclass(frozen=True)
class StoredBaseline:
    """The `BaselineFinder` of a stored evaluation, which is known before the candidate is measured."""

    located: LocatedResult

    def __call__(self, candidate: Result, measurer: BaselineMeasurer | None) -> LocatedResult:
        return self.located


def make_baseline_finder(reference: ResultReference, task: Task | type[Task] | None = None) -> BaselineFinder:
    """Look up what the user named as the baseline, and return a function that gives its result for a candidate.

    The names of a task's own baselines are recognized only if `task` is given.
    """
    if isinstance(reference, str):
        if reference == _CONSTANT:
            return _measure_constant_baseline
        if task and reference in task.builtin_baselines:
            return partial(_measure_builtin_baseline, reference)
        column = parse_column_reference(reference)
        if column:
            return partial(_measure_column_baseline, column)
        if reference.startswith(("models:/", "runs:/")):
            from .champion import Champion

            return Champion.from_uri(reference)
    return StoredBaseline(read_reference(reference))


def read_reference(reference: ResultReference) -> LocatedResult:
    """Return the stored evaluation for a Result, the path of a saved result or its folder, RUN_ID or RUN_ID/PREFIX.

    A path that exists takes precedence over a run. Raises DataError if the reference is none of these.
    """
    if isinstance(reference, Result):
        return LocatedResult(reference, reference.run_id or "baseline")
    if not isinstance(reference, str | os.PathLike):
        raise DataError(f"Expected a Result, a run id or the path of a saved result, not {quote_value(reference)}.")
    name = os.fspath(reference)
    path = os.path.expanduser(name)  # noqa: PTH111
    if os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        return LocatedResult(read_result(Path(path), name), _shorten_path(Path(path)))
    hex_match = _HEX_RUN.fullmatch(name)
    match = hex_match or _NAMED_RUN.fullmatch(name)
    if match:
        from .reading import is_id_of_remote_run, read_run_result

        if hex_match or is_id_of_remote_run(match["run_id"]):
            result, run = read_run_result(match["run_id"], match["prefix"])
            return LocatedResult(result, name, run)
    raise DataError(
        f"{quote_value(name, 200)} is neither a saved result (there is no such file or folder) nor the id of a run "
        f"in this MLflow store.{suggest_name(name, [_CONSTANT])}"
    )


def parse_column_reference(reference: object) -> str | None:
    """Return the NAME of a reference `column:NAME`, or None for any other reference."""
    if isinstance(reference, str) and reference.startswith(COLUMN_PREFIX):
        return reference.removeprefix(COLUMN_PREFIX).strip()
    return None


def index_by_title(located_results: Iterable[LocatedResult]) -> dict[str, Result]:
    """Return the results by their titles. A title that is taken gets the result's position added."""
    results: dict[str, Result] = {}
    for position, located in enumerate(located_results, 1):
        title = f"{located.title} (no. {position})" if located.title in results else located.title
        results[title] = located.result
    return results


def _shorten_path(path: Path) -> str:
    """Return the path relative to the working folder if it is inside, since a spec makes its baseline absolute."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _measure_constant_baseline(candidate: Result, measurer: BaselineMeasurer | None) -> LocatedResult:
    measurer = _require_measurer(measurer, _CONSTANT)
    result = measurer.measure_constant()
    notices = list(check_constant_decisions(candidate, result, measurer.measure_constant_decisions()))
    return LocatedResult(result, _CONSTANT, notices=notices)


def _measure_builtin_baseline(name: str, candidate: Result, measurer: BaselineMeasurer | None) -> LocatedResult:
    return LocatedResult(_require_measurer(measurer, name).measure_builtin_baseline(name), name)


def _measure_column_baseline(column: str, candidate: Result, measurer: BaselineMeasurer | None) -> LocatedResult:
    name = COLUMN_PREFIX + column
    threshold, notices = choose_baseline_threshold(candidate, name, None)
    try:
        result = _require_measurer(measurer, name).measure_column(column, threshold)
    except (DataError, SpecError) as error:
        error.args = (f"The baseline {name}: {error}",)
        raise
    return LocatedResult(result, name, notices=notices)


def _require_measurer(measurer: BaselineMeasurer | None, name: str) -> BaselineMeasurer:
    if measurer is None:
        raise ComparisonError(
            f"The baseline `{name}` is measured on the data, which a finished evaluation does not hold. "
            f"Evaluate with --baseline {name} (in Python, baseline={name!r})."
        )
    return measurer
