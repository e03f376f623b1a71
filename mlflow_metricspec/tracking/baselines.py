"""From a baseline's reference to the result that a candidate is judged against."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from ..analysis.comparability import require_comparable
from ..analysis.comparison import Pairing, operating_point
from ..core.errors import ComparisonError, DataError, SpecError, quoted, suggestion
from ..core.result import RELATIVE_RULES, Result
from ..core.result_reading import read_result
from ..core.spec_parts import OUTPUT_ROLES
from ..plugins import registry
from ..plugins.registry import BUILT_IN
from ..spec.model import stored_gates
from ..tasks.base import Task
from .versions import tagged_threshold

if TYPE_CHECKING:
    from .models import StoredModel

Reference = Result | str | os.PathLike[str]

logger = logging.getLogger("mlflow_metricspec")

_RUN = re.compile(r"([0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?:/(.+?))?/?")
_NAMED_RUN = re.compile(r"([A-Za-z0-9][\w-]{0,255})(?:/(.+?))?(?<!\.json)/?", re.ASCII)
_CONSTANT = "constant"
COLUMN = "column:"


class Bench(Protocol):
    """The candidate's spec and data, on which a baseline can be measured."""

    def constant(self) -> Result: ...

    def constant_decisions(self) -> dict[str, Result]: ...

    def measure(self, model: Any, threshold: float | None) -> Result:
        """`threshold` overrules the spec's and the call's."""

    def column(self, name: str) -> Result: ...

    def of_task(self, name: str) -> Result:
        """One of the task's `own_baselines`."""


@dataclass(frozen=True)
class LocatedResult:
    result: Result
    name: str
    run: Any = None
    """The MLflow run that it was read from."""
    warnings: Sequence[str] = ()
    decisions: Mapping[str, Result] = field(default_factory=dict)
    """Beside the baseline `constant`: each way to decide alike for every row."""

    @property
    def title(self) -> str:
        """A run's name tells a reader more than its id, whose start keeps runs of one name apart."""
        if not self.run or not self.run.info.run_name or not self.name.startswith(run_id := self.run.info.run_id):
            return self.name
        return f"{self.run.info.run_name}{self.name.removeprefix(run_id)} ({run_id[:8]})"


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
        raise DataError(f"Expected a Result, a run id or the path of a saved result, not {quoted(reference)}.")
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
        f"{quoted(name, 200)} is neither a saved result (there is no such file or folder) nor the id of a run "
        f"in this MLflow store.{suggestion(name, [_CONSTANT])}"
    )


def locate(reference: Reference, task: Task | type[Task] | None = None) -> BaselineFinder:
    """Look it up before the candidate is measured, so that a wrong reference costs no time."""
    if isinstance(reference, str) and reference == _CONSTANT:
        return _constant
    if task and isinstance(reference, str) and reference in task.own_baselines:
        return partial(_of_task, reference)
    if column := column_in(reference):
        return partial(_column, column)
    if isinstance(reference, str) and reference.startswith(("models:/", "runs:/")):
        return _Champion(reference, _find_model(reference))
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
    return LocatedResult(bench.constant(), _CONSTANT, decisions=bench.constant_decisions())


def _of_task(name: str, candidate: Result, bench: Bench | None) -> LocatedResult:
    return LocatedResult(_with_data(bench, name).of_task(name), name)


def _column(column: str, candidate: Result, bench: Bench | None) -> LocatedResult:
    name = COLUMN + column
    try:
        result = _with_data(bench, name).column(column)
    except (DataError, SpecError) as error:
        raise type(error)(f"The baseline {name}: {error}") from error
    return LocatedResult(result, name, warnings=_own_warnings(name, result, candidate))


def _with_data(bench: Bench | None, name: str) -> Bench:
    if bench is None:
        raise ComparisonError(
            f"The baseline `{name}` is measured on the data, which a finished evaluation does not hold. "
            f"Evaluate with --baseline {name} (in Python, baseline={name!r})."
        )
    return bench


def _own_warnings(name: str, baseline: Result, candidate: Result) -> list[str]:
    return [f"The baseline {name}: {one}" for one in baseline.warnings if one not in candidate.warnings]


def _find_model(uri: str) -> StoredModel:
    from .models import find_model

    if model := find_model(uri):
        return model
    raise ComparisonError(
        f"The baseline {uri} does not exist: the MLflow store has no such model, version or alias. "
        "For a first release, with no champion yet, compare with the constant model: "
        "--baseline constant (in Python, baseline='constant')."
    )


@dataclass(frozen=True)
class _Champion:
    """A logged model. It gives the same numbers whether an evaluation of it is reused or made now."""

    uri: str
    model: StoredModel

    @property
    def name(self) -> str:
        """With the version behind an alias, which may move."""
        return self.uri if self.uri == (pinned := self.model.version.uri) else f"{self.uri} ({pinned})"

    def __call__(self, candidate: Result, bench: Bench | None) -> LocatedResult:
        stated = candidate.spec.definition
        if candidate.used.get("threshold_from") == "call":
            stated = stated | {"threshold": candidate.threshold}
        tagged, warnings = tagged_threshold(self.model.version, stated, tuning="tuning" in candidate.used)
        stored, more = self._stored(candidate, stated.get("threshold") if tagged is None else tagged)
        warnings = [one for one in (*warnings, *more) if one not in candidate.warnings]
        if not (stored and _covers(stored.result, candidate)):
            try:
                fresh = self._measured(bench, tagged)
                return LocatedResult(fresh, self.name, None, [*warnings, *_own_warnings(self.uri, fresh, candidate)])
            except (DataError, ComparisonError, SpecError):
                if stored is None:
                    raise
        elif "discover" in stated:
            # The search takes the model's outputs, which no run holds. The verdict still rests on the stored values.
            with suppress(DataError, ComparisonError, SpecError):
                self._measured(bench, tagged)
        assert stored is not None
        if not _tuned_on_the_same_rows(stored.result, candidate):
            warnings.append(f"The baseline {self.uri} keeps its threshold, which was tuned on another table.")
        logger.info("The baseline %s is read from its evaluation in the run %s.", self.uri, stored.name)
        return LocatedResult(stored.result, self.name, stored.run, warnings)

    def _stored(self, candidate: Result, threshold: Any) -> tuple[LocatedResult | None, list[str]]:
        """The newest evaluation that has all the candidate's values or, failing that, all that gates need.

        `threshold` is a number, None, or the spec's rule.
        """
        from . import tags
        from .connection import connect
        from .models import evaluations_of
        from .reading import download

        is_rule = isinstance(threshold, Mapping)
        with connect(f"find an evaluation of {self.uri}") as client:
            logged = evaluations_of(client, self.model)
            best, fingerprints = None, {one.data.fingerprint for one in (candidate, candidate.former) if one}
            for one in logged:
                if one.tag(tags.DATA_FINGERPRINT) not in fingerprints or not (is_rule or one.threshold == threshold):
                    continue
                try:
                    found = LocatedResult(download(client, one), one.reference, one.run)
                    require_comparable(candidate, found.result)
                except (DataError, ComparisonError):
                    continue
                if is_rule and found.result.threshold_rule != threshold:
                    continue
                if _made_alike(found.result, candidate) and _serves_gates(found.result, candidate):
                    best = best or found
                    if _covers(found.result, candidate):
                        best = found
                        break
        other = next((one for one in logged if one.threshold != threshold), None)
        if other is None or is_rule or self.model.version.threshold is not None:
            return best, []
        origin = candidate.used.get("threshold_from", "spec")
        return best, [
            f"The baseline {self.uri} is judged at {operating_point(threshold)}, as the {origin} says, but "
            f"the run {other.reference} evaluated it at {operating_point(other.threshold)}. To judge it as "
            f"deployed, set the tag {tags.THRESHOLD} on its model version, or name a run as the baseline."
        ]

    def _measured(self, bench: Bench | None, threshold: float | None) -> Result:
        if bench is None:
            raise ComparisonError(
                f"No run holds an evaluation of {self.uri} on this data that serves the spec's gates. "
                f"Evaluate the candidate with --baseline {self.uri}, which runs that model too."
            )
        logger.info("Evaluating the baseline %s on this data.", self.model.version.uri)
        try:
            return bench.measure(self.model.version.uri, threshold)
        except DataError as error:
            raise DataError(
                f"The baseline {self.uri} has no stored evaluation that fits, and cannot be evaluated now. {error}"
            ) from error


def _made_alike(stored: Result, candidate: Result) -> bool:
    """Whether the model's outputs were read in the same way, by the same plugins' code."""

    def reading(result: Result) -> list[object]:
        columns = result.spec.definition.get("columns", {})
        keys = registry.task_of(candidate).output_keys
        return [*map(columns.get, OUTPUT_ROLES), *map(result.spec.definition.get, keys)]

    return reading(stored) == reading(candidate) and all(
        stored.plugins.get(info.plugin) == candidate.plugins.get(info.plugin)
        for key, info in candidate.metric_info.items()
        if key in stored.metric_info and info.plugin != BUILT_IN.name
    )


def _covers(stored: Result, candidate: Result) -> bool:
    needed = {(value.metric, value.slice_name) for value in candidate.values}
    return _tuned_on_the_same_rows(stored, candidate) and _has(stored, candidate, needed, True)


def _tuned_on_the_same_rows(stored: Result, candidate: Result) -> bool:
    ours, theirs = (one.used.get("tuning", {}).get("fingerprint") for one in (candidate, stored))
    return ours in (None, theirs)


def _serves_gates(stored: Result, candidate: Result) -> bool:
    gates = [gate for gate in stored_gates(candidate) if any(rule in RELATIVE_RULES for rule, _ in gate.rules())]
    needed = {(gate.metric, gate.each) for gate in gates}
    return _has(stored, candidate, needed, any(gate.judge == "interval" for gate in gates))


def _has(stored: Result, candidate: Result, needed: set[tuple[str, str | None]], resampled: bool) -> bool:
    if resampled and candidate.level and not stored.level:
        return False
    pairing = Pairing.of(candidate, stored)
    indexes = (at for at, value in enumerate(candidate.values) if (value.metric, value.slice_name) in needed)
    return all(pairing.counterpart(index) is not None for index in indexes)
