"""What differs between two tables besides the model's quality, and so can mislead a comparison of their values."""

import math
from collections.abc import Iterator

from ..charts.wording import format_percent
from ..core.errors import quote_values
from ..core.labels import to_label_key
from ..core.notices import Notice
from ..core.rules import RELATIVE_RULES
from ..inference.critical_values import sidak_critical_value
from ..plugins import registry
from ..result.model import Result
from ..result.records import MetricInfo
from .notices import CLASS_SHARES_DECIDE, CLASS_SHARES_MOVED, OTHER_BIN_EDGES

_QUIET = 0.99  # the share of comparisons without a shift that get no note
_LEAST_CHANGE = 0.02  # of the smaller share, however many rows show it


def check_shifts(candidate: Result, baseline: Result) -> Iterator[Notice]:
    """Yield a notice for each thing that differs between the two tables."""
    for finding in _of_classes(candidate, baseline):
        moved = [key for key, info in candidate.metric_info.items() if not _ignores_class_shares(info)]
        advice = (
            f"That moves {quote_values(moved, 5)}, even if the model is as good as before. Gate on a metric that it "
        )
        advice += "does not move, such as `recall` or `roc_auc`, or evaluate both on the same rows."
        if moved:
            yield CLASS_SHARES_DECIDE.notice(f"{finding} {advice}", metrics=moved, rules=list(RELATIVE_RULES))
        else:
            yield CLASS_SHARES_MOVED.notice(finding)
    ours, theirs = (one.used.bins for one in (candidate, baseline))
    if rebinned := [name for name, edges in ours.items() if theirs.get(name, edges) != edges]:
        yield OTHER_BIN_EDGES.notice(
            f"The quantiles of {quote_values(rebinned)} have other edges in the baseline, so only equal bins are compared. "
            "An evaluation with as many quantiles takes over its baseline's edges."
        )


def _ignores_class_shares(info: MetricInfo) -> bool:
    kind = registry.find_metric_class(info)
    return bool(kind and kind.ignores_class_shares) and info.definition.get("average") in (None, "macro")


def _of_classes(candidate: Result, baseline: Result) -> Iterator[str]:
    if not candidate.data.classes:
        return
    if not (candidate.class_shares and baseline.class_shares):
        yield "An earlier release did not store the shares of the classes, so they may have moved."
        return
    ours, theirs = _shares(candidate), _shares(baseline)
    names = list(ours | theirs)
    bound = sidak_critical_value(_QUIET, len(names))
    rows, other_rows = (one.data.rows / one.repeats for one in (candidate, baseline))

    def standard_errors(name: str) -> float:
        now, then = ours.get(name, 0.0), theirs.get(name, 0.0)
        pooled = (now * rows + then * other_rows) / (rows + other_rows)
        if abs(now - then) <= _LEAST_CHANGE * min(pooled, 1 - pooled):
            return 0.0
        return abs(now - then) / math.sqrt(pooled * (1 - pooled) * (1 / rows + 1 / other_rows))

    if standard_errors(name := max(names, key=standard_errors)) > bound:
        yield (
            f"The share of {name} is {format_percent(ours.get(name, 0))}, and was {format_percent(theirs.get(name, 0))} for the "
            "baseline."
        )


def _shares(result: Result) -> dict[str, float]:
    data = result.data
    if data.positive_label is not None:
        return {"positives": result.class_shares[1]}
    return {
        f"class {to_label_key(name)!r}": share for name, share in zip(data.classes, result.class_shares, strict=True)
    }
