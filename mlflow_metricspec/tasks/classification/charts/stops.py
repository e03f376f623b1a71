"""Thresholds that follow the scores, however those crowd, and the best of all thresholds."""

import math
from collections.abc import Callable

import numpy as np

from ....core.rows import Array, Floats, cast_thresholds
from ....statistics.counts import Counts
from ....statistics.thresholds import ScoreSplit, find_shortest_decimal, round_down_within
from .grid import hundredths

_LEVELS = np.linspace(0, 1, 51)  # of each class
_PARTS = 16


def following(split: ScoreSplit) -> Floats:
    """Even steps over the scores' range, and round numbers wherever one step passes over much of a class."""
    low, high = split.score_range
    if low >= 0 and high <= 1:
        even = hundredths()
    else:
        least = max(high / 100 - low / 100, 1e-300) if high > low else max(abs(high), 1) / 100
        step = next(one for times in (1, 2, 5, 10) if (one := times * 10.0 ** math.floor(math.log10(least))) >= least)
        even = np.unique(round_down_within((low // step + np.arange(103)) * step, np.full(103, step)))
        even = even[np.isfinite(even)]
    sides = (split.positives, split.negatives)
    seen = cast_thresholds(sides[0].values.dtype, even)
    even = even[max(seen.searchsorted(low, "right") - 1, 0) : seen.searchsorted(high, "right") + 1]
    stops = [even]
    for side in sides:
        marks = np.unique(side.find_quantiles(_LEVELS)).astype(np.float64)
        crowded = np.flatnonzero(np.diff(even.searchsorted(marks, "right")) == 0)
        stops.append(round_down_within(marks[crowded + 1], np.diff(marks)[crowded]))
    return np.unique(np.concatenate(stops))


def best_threshold(split: ScoreSplit, signed_score: Callable[[Counts], Floats]) -> float | None:
    """For a merit that each false alarm lowers, so that it peaks at a positive's score.

    Stretches of those scores are split, for as long as one could win with its most hits and fewest false alarms.
    """
    if not len(scores := split.positives.values):
        return None
    starts, length = np.zeros(1, np.intp), len(scores)
    while True:
        length = -(-length // _PARTS)
        starts = np.unique(np.minimum(starts[:, None] + length * np.arange(_PARTS), len(scores) - 1))
        counts = split.count_outcomes(scores[starts])
        signed_scores = np.nan_to_num(signed_score(counts), nan=-np.inf)
        if length == 1:
            return shortest_threshold(split, scores[starts[len(starts) - 1 - signed_scores[::-1].argmax()]])
        fewest = split.negatives.sum_weight_at_least(scores.take(starts + length, mode="clip"))
        hopes = signed_score(Counts(counts.tp, fewest, counts.fn, split.negatives.total - fewest))
        starts = starts[np.fmax(hopes, signed_scores) >= signed_scores.max()]


def shortest_threshold(split: ScoreSplit, threshold: Array | float) -> float:
    """The one with the fewest digits that flags the same rows."""
    sides = [side.values for side in (split.positives, split.negatives) if len(side)]
    seen = cast_thresholds(sides[0].dtype, threshold)
    near = np.unique(np.concatenate([one[max((at := int(one.searchsorted(seen))) - 1, 0) : at + 1] for one in sides]))
    return find_shortest_decimal(near, at) if (at := int(near.searchsorted(seen))) < len(near) else float(threshold)
