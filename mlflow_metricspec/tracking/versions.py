"""A registered model's version, and the operating threshold that its tag states."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..analysis.comparison import operating_point
from ..core.errors import ComparisonError, PluginError, SpecError, quote_value
from ..core.metric import list_metrics_at_operating_threshold
from ..core.notices import Notice
from ..core.rules import RELATIVE_RULES
from ..plugins import registry
from ..result.model import Result
from ..result.settings import SpecInfo
from ..spec import load_spec
from ..spec.model import Spec
from .notices import BASELINE_THRESHOLD_UNKNOWN, TAG_OVERRULED
from .tags import THRESHOLD

logger = logging.getLogger("mlflow_metricspec")

THRESHOLD_TAGS = (THRESHOLD, THRESHOLD.replace(".", "_"))  # Unity Catalog forbids dots


@dataclass(frozen=True)
class ModelVersion:
    uri: str
    """Pinned, so that an alias which moves meanwhile cannot mix two models."""
    tags: Mapping[str, str]

    @property
    def threshold(self) -> float | None:
        stated = {tag: self._number(tag) for tag in THRESHOLD_TAGS if tag in self.tags}
        if len(set(stated.values())) > 1:
            both = " and ".join(f"{tag} = {number:.15g}" for tag, number in stated.items())
            raise ComparisonError(f"{self.uri} has the tags {both}. Remove one.")
        return next(iter(stated.values()), None)

    def _number(self, tag: str) -> float:
        try:
            if math.isfinite(number := float(self.tags[tag])):
                return number
        except ValueError:
            pass
        raise ComparisonError(f"The tag {tag} of {self.uri} must be a number, not {quote_value(self.tags[tag])}.")


@dataclass(frozen=True)
class LoadedModel:
    model: Any
    version: ModelVersion | None = None


class TaggedThreshold(NamedTuple):
    overruling: float | None
    """None where the spec's threshold applies."""
    notices: list[Notice]


def tagged_threshold(version: ModelVersion | None, spec: Spec | SpecInfo, tuning: bool = False) -> TaggedThreshold:
    """One rule for candidate and baseline: the tag overrules the spec, unless a lock holds that or it is tuned."""
    if version is None or not registry.get_task(spec.task).has_threshold():
        return TaggedThreshold(None, [])
    if (tagged := version.threshold) in (None, stated := spec.threshold):
        return TaggedThreshold(None, [])
    though = f"{version.uri} is tagged with {operating_point(tagged)}, but is judged at"
    if tuning:
        return TaggedThreshold(
            None, [TAG_OVERRULED.notice(f"{though} the one that the spec's rule picks on `tune_on`.")]
        )
    if "threshold" in spec.locked:
        applied = "the default" if stated is None else operating_point(stated)
        return TaggedThreshold(None, [TAG_OVERRULED.notice(f"{though} {applied}, which is locked.")])
    logger.info("%s is judged at %s, as its tag says.", version.uri, operating_point(tagged))
    return TaggedThreshold(tagged, [])


def baseline_threshold(candidate: Result, name: str, version: ModelVersion | None) -> TaggedThreshold:
    """Return the threshold of a baseline that is measured beside this candidate: its version's tag, or the spec's.

    A call's threshold is the candidate's. The baseline shares it only for want of another, and no pass rests on that.
    """
    tagged = tagged_threshold(version, candidate.spec, tuning=candidate.used.tuning is not None)
    if tagged.overruling is not None or candidate.used.threshold_from != "call":
        return tagged
    if isinstance(candidate.spec.threshold, int | float):
        return TaggedThreshold(float(candidate.spec.threshold), tagged.notices)
    labelled = _gated_at_threshold(candidate)
    where = f"the tag {THRESHOLD} on its model version, or in " if version else ""
    message = (
        f"The call's threshold is the candidate's, and the baseline {name} has none of its own, so it may do better "
        f"than it does at {operating_point(candidate.threshold)}. State its threshold in {where}the spec's `threshold`."
    )
    doubt = BASELINE_THRESHOLD_UNKNOWN.notice(message, metrics=labelled, rules=list(RELATIVE_RULES))
    return TaggedThreshold(candidate.threshold, [*tagged.notices, *([doubt] if labelled else [])])


def _gated_at_threshold(result: Result) -> list[str]:
    """Return the metrics that a relative gate judges, and that the operating threshold moves."""
    gated = {gate.metric for gate in result.spec.gates if any(rule in RELATIVE_RULES for rule, _ in gate.list_rules())}
    try:
        moved = list_metrics_at_operating_threshold(load_spec(result.spec.definition).metrics)
    except (SpecError, PluginError):  # a plugin of a stored spec is not installed, so any metric may be
        moved = list(result.metric_info)
    return [key for key in moved if key in gated]
