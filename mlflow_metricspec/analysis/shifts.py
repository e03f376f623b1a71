"""What differs between two tables besides the model's quality, and so can mislead a comparison of their values."""

import math
from collections.abc import Iterator

from ..charts.wording import percent
from ..core.errors import listing
from ..core.labels import canonical
from ..core.notices import Notice
from ..core.result import Result
from ..inference.distributions import sidak_bound
from .notices import CLASS_SHARES_MOVED, OTHER_BIN_EDGES

_QUIET = 0.99  # the share of comparisons without a shift that get no note
_LEAST_CHANGE = 0.02  # of the smaller share, however many rows show it


def check_shifts(candidate: Result, baseline: Result) -> Iterator[Notice]:
    """Yield a note for each thing that differs between the two tables."""
    yield from map(CLASS_SHARES_MOVED.notice, _of_classes(candidate, baseline))
    ours, theirs = (one.used.get("bins", {}) for one in (candidate, baseline))
    if moved := [name for name, edges in ours.items() if theirs.get(name, edges) != edges]:
        yield OTHER_BIN_EDGES.notice(
            f"The quantiles of {listing(moved)} have other edges in the baseline, so only equal bins are compared. "
            "An evaluation with as many quantiles takes over its baseline's edges."
        )


def _of_classes(candidate: Result, baseline: Result) -> Iterator[str]:
    if not candidate.data.classes:
        return
    if not (candidate.class_shares and baseline.class_shares):
        yield "An earlier release did not store the shares of the classes, so check yourself whether they have moved."
        return
    ours, theirs = _shares(candidate), _shares(baseline)
    names = list(ours | theirs)
    bound = sidak_bound(_QUIET, len(names))
    rows, other_rows = (one.data.rows / one.repeats for one in (candidate, baseline))

    def standard_errors(name: str) -> float:
        now, then = ours.get(name, 0.0), theirs.get(name, 0.0)
        pooled = (now * rows + then * other_rows) / (rows + other_rows)
        if abs(now - then) <= _LEAST_CHANGE * min(pooled, 1 - pooled):
            return 0.0
        return abs(now - then) / math.sqrt(pooled * (1 - pooled) * (1 / rows + 1 / other_rows))

    if standard_errors(name := max(names, key=standard_errors)) > bound:
        yield (
            f"The share of {name} is {percent(ours.get(name, 0))}, and was {percent(theirs.get(name, 0))} for the "
            "baseline. Precision, accuracy and losses move with it, even if the model is as good as before."
        )


def _shares(result: Result) -> dict[str, float]:
    data = result.data
    if data.positive_label is not None:
        return {"positives": result.class_shares[1]}
    return {f"class {canonical(name)!r}": share for name, share in zip(data.classes, result.class_shares, strict=True)}
