"""The tags by which an evaluation is found in a run, and known to be whole."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..analysis.gates import WORST_FIRST, verdict_sentence, worst
from ..report.text import markdown_text
from ..result.model import Result, to_json
from .keys import FALLBACK_PREFIX, prefixed

STATUS = "metricspec.status"
DIGEST = "metricspec.result_digest"
MODEL = "metricspec.model"
RUN_MODELS = "metricspec.models"  # one key for all of a run's evaluations, since a search must name its key
SPEC = "metricspec.spec"
SPEC_FINGERPRINT = "metricspec.spec_fingerprint"
DATA_FINGERPRINT = "metricspec.data_fingerprint"
VERDICT = "metricspec.verdict"
WORST_VERDICT = "metricspec.worst_verdict"
BASELINE = "metricspec.baseline"
THRESHOLD = "metricspec.threshold"
COLUMNS = "metricspec.columns"
STEPPED = "metricspec.stepped"
COMPLETE = "complete"

_NOTE = "mlflow.note.content"
_TAG_LENGTH, _NOTE_LENGTH = 1000, 5000  # Azure ML's limits


@dataclass(frozen=True)
class LoggedEvaluation:
    """One evaluation in a run, as far as its tags tell."""

    run: Any
    prefix: str | None

    def tag(self, name: str) -> str | None:
        return self.run.data.tags.get(prefixed(self.prefix, name))  # type: ignore[no-any-return]

    @property
    def run_id(self) -> str:
        return str(self.run.info.run_id)

    @property
    def threshold(self) -> float | None:
        """The one that its spec, its call or its model's tag stated, or that its rule picked."""
        return None if (text := self.tag(THRESHOLD)) is None else float(text)

    @property
    def complete(self) -> bool:
        return self.tag(STATUS) == COMPLETE

    @property
    def reference(self) -> str:
        return f"{self.run_id}/{self.prefix}" if self.prefix else self.run_id


def evaluations_in(run: Any) -> list[LoggedEvaluation]:
    places = (key.rpartition("/") for key in sorted(run.data.tags))
    return [LoggedEvaluation(run, prefix or None) for prefix, _, name in places if name == DIGEST]


def digest(result: Result) -> str:
    """Tells this result from any other, wherever it is logged."""
    return hashlib.sha256(to_json(result.model_copy(update={"run_id": None})).encode()).hexdigest()[:32]


def evaluations_with(result: Result, run: Any) -> dict[str | None, LoggedEvaluation]:
    """Where in the run this very result is, whole or not, by prefix."""
    wanted = digest(result)
    return {one.prefix: one for one in evaluations_in(run) if one.tag(DIGEST) == wanted}


def opening_tags(result: Result, prefix: str | None) -> dict[str, str]:
    return {prefixed(prefix, DIGEST): digest(result)}


def describing_tags(
    result: Result, prefix: str | None, model_uuid: str | None, present: Mapping[str, str], report: str | None
) -> dict[str, str]:
    """What to add to the `present` tags once all else is logged: no half-logged run shows a verdict.

    `report` is the page's address in the UI.
    """
    columns = json.dumps(result.used.columns, ensure_ascii=False)
    known = {
        SPEC: result.spec.name,
        SPEC_FINGERPRINT: result.spec.fingerprint,
        DATA_FINGERPRINT: result.data.fingerprint,
        VERDICT: result.verdict,
        BASELINE: result.baseline.name if result.baseline else None,
        THRESHOLD: result.stated_threshold,
        COLUMNS: columns if result.used.columns and len(columns) <= _TAG_LENGTH else None,
        MODEL: model_uuid,
    }
    own = {name: str(value)[:_TAG_LENGTH] for name, value in known.items() if value is not None}
    tags = {prefixed(prefix, name): text for name, text in own.items()}
    if prefix == FALLBACK_PREFIX and DIGEST not in present:
        tags |= own  # the user chose no prefix, and searches for the plain tags
    if model_uuid:
        tags[RUN_MODELS] = " ".join(sorted({*present.get(RUN_MODELS, "").split(), model_uuid}))
    earlier: list[Any] = [text for key, text in present.items() if key.rpartition("/")[2] == VERDICT]
    if verdict := worst([result.verdict, *(one for one in earlier if one in WORST_FIRST)]):
        tags[WORST_VERDICT] = verdict
    if result.verdict or report:
        title = markdown_text(prefixed(prefix, result.spec.name))
        # The link comes first, since the UI folds a long description.
        line = f"**{title}**" + f" ([report]({report}))" * bool(report)
        line += f": {markdown_text(verdict_sentence(result))}" if result.verdict else ""
        note = present.get(_NOTE, "")
        extended = f"{note}\n\n{line}" if note else line
        if line not in note and len(extended) <= _NOTE_LENGTH:
            tags[_NOTE] = extended
    return tags
