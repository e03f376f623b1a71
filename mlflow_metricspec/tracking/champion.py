"""A logged model as the baseline. It gives the same verdict whether an evaluation of it is reused or made now."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..analysis.comparability import require_comparable
from ..analysis.comparison import Pairing, operating_point
from ..core.errors import ComparisonError, DataError, MissingInputError, SpecError
from ..core.notices import Notice
from ..core.rules import RELATIVE_RULES, ThresholdRule
from ..plugins import registry
from ..result.model import Result
from ..table.columns import OUTPUT_ROLES
from . import notices, tags
from .connection import connect
from .located import Bench, LocatedResult
from .models import StoredModel, evaluations_of, find_model
from .reading import download
from .versions import baseline_threshold

logger = logging.getLogger("mlflow_metricspec")

InputMatch = Literal["same", "different", "not held", "unknown"]
"""How the inputs of a stored evaluation relate to the data's columns."""


@dataclass(frozen=True)
class Champion:
    uri: str
    model: StoredModel

    @classmethod
    def find(cls, uri: str) -> Champion:
        if model := find_model(uri):
            return cls(uri, model)
        raise ComparisonError(
            f"The baseline {uri} does not exist: the MLflow store has no such model, version or alias. "
            "For a first release, with no champion yet, compare with the constant model: "
            "--baseline constant (in Python, baseline='constant')."
        )

    @property
    def name(self) -> str:
        """With the version behind an alias, which may move."""
        return self.uri if self.uri == (pinned := self.model.version.uri) else f"{self.uri} ({pinned})"

    def __call__(self, candidate: Result, bench: Bench | None) -> LocatedResult:
        """Return a stored evaluation that is known to be on the same inputs, or else one that is made now.

        Only if the model cannot be run does another stored one serve, with a notice that says so.
        """
        overruling, doubts = baseline_threshold(candidate, self.uri, self.model.version)
        threshold = candidate.spec.threshold if overruling is None else overruling
        with connect(f"find an evaluation of {self.uri}") as client:
            logged = evaluations_of(client, self.model)
            usable = _usable(client, logged, candidate, threshold, bench)
        doubts += self._note_other_thresholds(logged, threshold)
        whole = [pair for pair in usable if _covers(pair[0].result, candidate)]
        stored, match = min(whole or usable, key=lambda pair: pair[1] != "same", default=(None, None))
        if not (whole and match == "same"):
            try:
                return LocatedResult(self._measure(bench, overruling), self.name, None, doubts)
            except (DataError, ComparisonError, SpecError) as error:
                if stored is None or match is None:
                    raise
                if match != "same":
                    unchecked = self._explain_unchecked(bench, match, error)
                    doubts.append(self._doubt_inputs(stored, [located for located, _ in usable], unchecked))
        elif candidate.spec.searches_weak_slices:
            # The search takes the model's outputs, which no run holds. The verdict still rests on the stored values.
            with suppress(DataError, ComparisonError, SpecError):
                self._measure(bench, overruling)
        assert stored is not None
        if not _tuned_on_the_same_rows(stored.result, candidate):
            message = f"The baseline {self.uri} keeps its threshold, which was tuned on another table."
            doubts.append(notices.CHAMPION_AT_OTHER_THRESHOLD.notice(message))
        logger.info("The baseline %s is read from its evaluation in the run %s.", self.uri, stored.name)
        return replace(stored, name=self.name, notices=doubts)

    def _explain_unchecked(self, bench: Bench | None, match: InputMatch, error: Exception) -> str | None:
        """Return why nothing at hand holds the model's inputs, or None if the data may hold them."""
        if bench is None:
            return (
                "A finished evaluation holds no data, so that model's inputs could not be checked. "
                f"To check them, evaluate the candidate with --baseline {self.uri}."
            )
        if match == "not held" or isinstance(error, MissingInputError):
            return "The data does not hold that model's inputs, so they could not be checked."
        return None

    def _doubt_inputs(self, stored: LocatedResult, usable: Sequence[LocatedResult], unchecked: str | None) -> Notice:
        reused = f"The baseline {self.uri} is read from the run {stored.name}"
        remedy = "Name the run that you mean as the baseline, or evaluate on data on which the model runs."
        rival = next((other for other in usable if _disagree(stored.result, other.result)), None)
        if unchecked and rival is None:
            return notices.BASELINE_REUSED.notice(f"{reused}. {unchecked}")
        cause = "since it cannot be run here, and that run may have had other inputs"
        cause = f"but the run {rival.name} gave it other values on the same rows" if rival else cause
        return notices.BASELINE_INPUTS_UNKNOWN.notice(f"{reused}, {cause}. {remedy}", rules=list(RELATIVE_RULES))

    def _note_other_thresholds(self, logged: Sequence[tags.LoggedEvaluation], threshold: Any) -> Iterator[Notice]:
        other = next((one for one in logged if one.threshold != threshold), None)
        if other and not isinstance(threshold, ThresholdRule) and self.model.version.threshold is None:
            yield notices.CHAMPION_AT_OTHER_THRESHOLD.notice(
                f"The baseline {self.uri} is judged at {operating_point(threshold)}, but "
                f"the run {other.reference} evaluated it at {operating_point(other.threshold)}. To judge it as "
                f"deployed, set the tag {tags.THRESHOLD} on its model version, or name a run as the baseline."
            )

    def _measure(self, bench: Bench | None, threshold: float | None) -> Result:
        if bench is None:
            raise ComparisonError(
                f"No run holds an evaluation of {self.uri} on this data that serves the spec's gates. "
                f"Evaluate the candidate with --baseline {self.uri}, which runs that model too."
            )
        logger.info("Evaluating the baseline %s on this data.", self.model.version.uri)
        try:
            return bench.measure(self.model.version.uri, threshold)
        except DataError as error:
            cause = f"The baseline {self.uri} has no stored evaluation that fits, and cannot be evaluated now."
            error.args = (f"{cause} {error}",)
            raise


def _usable(
    client: Any, logged: Sequence[tags.LoggedEvaluation], candidate: Result, threshold: Any, bench: Bench | None
) -> list[tuple[LocatedResult, InputMatch]]:
    """Return the evaluations that could serve the gates, newest first, up to the first that leaves no doubt.

    `threshold` is a number, None, or the spec's rule.
    """
    is_rule = isinstance(threshold, ThresholdRule)
    digests: dict[tuple[str, ...], Mapping[str, str | None]] = {}
    usable: list[tuple[LocatedResult, InputMatch]] = []
    for evaluation in logged:
        if evaluation.tag(tags.DATA_FINGERPRINT) != candidate.data.fingerprint or not (
            is_rule or evaluation.threshold == threshold
        ):
            continue
        try:
            stored = download(client, evaluation)
            require_comparable(candidate, stored)
        except (DataError, ComparisonError):
            continue
        if (is_rule and stored.threshold_rule != threshold) or not _made_alike(stored, candidate):
            continue
        inputs = tuple(stored.used.inputs or ())
        if inputs not in digests:
            # A finished candidate has no data, but it knows the digests of its own inputs.
            digests[inputs] = bench.digest_inputs(inputs) if bench else candidate.used.inputs or {}
        match = _match_inputs(stored.used.inputs or {}, digests[inputs])
        if match != "different" and _serves_gates(stored, candidate):
            usable.append((LocatedResult(stored, evaluation.reference, evaluation.run), match))
            if match == "same" and _covers(stored, candidate):
                break
    return usable


def _match_inputs(stored: Mapping[str, str | None], held: Mapping[str, str | None]) -> InputMatch:
    if any(held.get(name) not in (None, digest) for name, digest in stored.items()):
        return "different"
    if stored.keys() - held.keys():
        return "not held"
    return "same" if stored and all(held[name] for name in stored) else "unknown"


def _disagree(first: Result, second: Result) -> bool:
    """Whether two evaluations of one model, on the same rows and at the same threshold, differ in a value."""
    pairs = [(value, second.metrics.get(key)) for key, value in first.metrics.items()]
    differ = any(
        ours is not None and theirs is not None and not math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-12)
        for ours, theirs in pairs
    )
    return differ and first.threshold == second.threshold


def _made_alike(stored: Result, candidate: Result) -> bool:
    """Whether the model's outputs were read in the same way, by the same plugins' code."""

    def reading(result: Result) -> list[object]:
        keys = registry.get_task_of_result(candidate).output_reading_keys
        return [*map(result.spec.columns.get, OUTPUT_ROLES), *map(result.spec.get_task_key, keys)]

    return reading(stored) == reading(candidate) and all(
        stored.plugins.get(info.plugin) == candidate.plugins.get(info.plugin)
        for key, info in candidate.metric_info.items()
        if key in stored.metric_info and not info.is_built_in
    )


def _covers(stored: Result, candidate: Result) -> bool:
    needed = {(value.metric, value.slice_name) for value in candidate.values}
    return _tuned_on_the_same_rows(stored, candidate) and _has(stored, candidate, needed, True)


def _tuned_on_the_same_rows(stored: Result, candidate: Result) -> bool:
    ours, theirs = (one.used.tuning and one.used.tuning.fingerprint for one in (candidate, stored))
    return ours in (None, theirs)


def _serves_gates(stored: Result, candidate: Result) -> bool:
    gates = [gate for gate in candidate.spec.gates if any(rule in RELATIVE_RULES for rule, _ in gate.list_rules())]
    needed = {(gate.metric, gate.each) for gate in gates}
    return _has(stored, candidate, needed, any(gate.judge == "interval" for gate in gates))


def _has(stored: Result, candidate: Result, needed: set[tuple[str, str | None]], resampled: bool) -> bool:
    if resampled and candidate.level and not stored.level:
        return False
    pairing = Pairing.of(candidate, stored)
    indexes = (at for at, value in enumerate(candidate.values) if (value.metric, value.slice_name) in needed)
    return all(pairing.counterpart(index) is not None for index in indexes)
