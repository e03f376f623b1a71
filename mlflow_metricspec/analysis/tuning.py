"""Which threshold a spec's rule picks."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import DataError
from ..core.metric import MetricEntries
from ..core.notices import Notice
from ..core.rows import Floats
from ..core.rules import ThresholdRule
from ..engine.every_threshold import EveryThreshold
from ..result.records import signed_score
from ..result.settings import TuningRecord
from ..statistics.thresholds import find_shortest_decimal
from .acceptance import AcceptanceRegion
from .formatting import figure
from .notices import FLAGGING_NOTHING_WINS, IN_TUNE_ON


@dataclass(frozen=True)
class Tuned:
    threshold: float
    record: TuningRecord
    """What a result keeps of the table that it was tuned on."""
    notices: list[Notice]


def tuned(rule: ThresholdRule, entries: MetricEntries, swept: EveryThreshold) -> Tuned:
    signed_scores = signed_score(entries[rule.best].metric.better, swept.values[rule.best])
    shortfalls = np.where(np.isnan(signed_scores), np.nan, _shortfalls(rule, swept))
    if np.isnan(shortfalls[:-1]).all():
        raise DataError(f"At every threshold, {' or '.join(rule.list_metric_keys())} is undefined.")
    if not (allowed := np.flatnonzero(shortfalls[:-1] == 0)).size:
        raise DataError(_unmet(rule, swept, _last_near_the_top(-shortfalls[:-1])))
    at = int(allowed[_last_near_the_top(signed_scores[allowed])])
    notices = [IN_TUNE_ON.notice(f"In `tune_on`: {notice.message}") for notice in swept.notices]
    if shortfalls[-1] == 0 and _last_near_the_top(signed_scores[[-1, at]]) == 0:
        ours, theirs = swept.values[rule.best][[at, -1]]
        message = (
            f"In `tune_on`: Flagging no row gives a better {rule.best} than any threshold among the scores: "
            f"{figure(theirs, ours)} against {figure(ours, theirs)}."
        )
        notices.append(FLAGGING_NOTHING_WINS.notice(message))
    metrics = {key: float(values[at]) for key, values in swept.values.items()}
    record = TuningRecord(rows=swept.rows, fingerprint=swept.fingerprint, metrics=metrics)
    return Tuned(_threshold_at(swept, at), record, notices)


def _threshold_at(swept: EveryThreshold, index: int) -> float:
    """Return the shortest number that flags the same rows as this score, on the column's own scale."""
    return swept.score_sign * find_shortest_decimal(swept.scores, index) + 0.0


def _shortfalls(rule: ThresholdRule, swept: EveryThreshold) -> Floats:
    """How far each threshold is from the constraint that it misses most, as a share of that bound."""
    worst = np.zeros(len(swept.scores) + 1)
    for metric, name, bound in rule.list_constraints():
        demand, values = AcceptanceRegion.on_value(name, bound), swept.values[metric]
        missed = np.maximum(demand.lowest - values, values - demand.highest)
        worst = np.maximum(worst, np.where(missed <= demand.slack, 0, missed / (abs(bound) or 1)))
    return worst


def _last_near_the_top(signed_scores: Floats) -> int:
    """Equally good thresholds differ by the rounding of their sums."""
    top = np.nanmax(signed_scores)
    return int(np.flatnonzero(signed_scores >= top - 1e-12 * abs(top) - 1e-15 * np.nanmax(np.abs(signed_scores)))[-1])


def _unmet(rule: ThresholdRule, swept: EveryThreshold, nearest: int) -> str:
    found = " and ".join(
        f"{metric} is {figure(swept.values[metric][nearest], bound)} ({name.replace('_', ' ')} {bound:.12g} is asked)"
        for metric, name, bound in rule.list_constraints()
    )
    return f"No threshold meets `subject_to`. The nearest is {_threshold_at(swept, nearest)}, where {found}."
