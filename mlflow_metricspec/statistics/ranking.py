"""How the scores of positive rows rank among those of negative rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.rows import Array, Floats, Reads, Rows
from ..core.statistic import Aggregator, ClassContrast, Draws, ScanResult, Several, Statistic
from ..core.threads import in_parallel
from .distribution import EXACT, Distribution, Sorted, run_starts
from .sorting import CellFinder, positions_in
from .sums import Sums

# Where the cells of a resampled curve start, as shares of a class: evenly, and ever finer toward both ends.
_ENDS = np.geomspace(1e-6, 0.03, 12)
_LEVELS = np.concatenate([np.arange(96) / 96, _ENDS, 1 - _ENDS])
_STEPS = 2**17  # of the exact curve, worked out at a time


@dataclass(frozen=True)
class Curve:
    """The steps of the ROC curve along the last axis, from the lowest score to the highest.

    Every score that a positive row holds has a step. Others may.
    """

    step_tp: Floats
    """The weight of the positive rows with this very score."""
    step_fp: Floats
    tp: Floats
    """The weight of the positive rows with this score or a higher one."""
    fp: Floats
    positives: Floats
    """The weight of all positive rows."""
    negatives: Floats
    _joined: Array | None = None
    """In a resample: which steps stand for several scores."""

    def recall_while(self, slack: Callable[[Floats, Floats], Floats]) -> Floats:
        """The highest recall at any threshold where `slack(tp, fp)`, which must be linear, is not negative."""
        after = slack(self.tp, self.fp)
        reached = np.where(after >= 0, self.tp, 0.0)
        if self._joined is not None:
            # The best threshold may lie within a step. Without this, resamples would stick to the steps' ends.
            before = slack(self.tp - self.step_tp, self.fp - self.step_fp)
            crossing = self._joined & (before > 0) & (after < 0)
            reached = np.where(crossing, self.tp + self.step_tp * after / (before - after), reached)
        recall: Floats = reached.max(axis=-1, initial=0.0) / self.positives
        return recall


def contrasted(rows: Rows, contrast: ClassContrast) -> Rows:
    """The rows as a binary problem, with the contrast's positive class against its negative one."""
    if rows.given_score.ndim == 1:
        return rows
    if contrast.positive is None:
        weight, bucket = (None if v is None else np.tile(v, contrast.classes) for v in (rows.weight, rows.bucket))
        hits = rows.target.T if contrast.overlapping else np.arange(contrast.classes)[:, None] == rows.target
        scores = rows.given_score.T.ravel()
        return Rows(hits.ravel(), given_score=scores, weight=weight, bucket=bucket, buckets=rows.buckets)
    scores = rows.given_score[:, contrast.positive]
    one = Rows(rows.target, given_score=scores, weight=rows.weight, bucket=rows.bucket, buckets=rows.buckets)
    if contrast.negative is not None:
        order, labels = rows.shared(_class_order), rows.shared(_sorted_classes)
        spans = (slice(*labels.searchsorted([at, at + 1])) for at in (contrast.positive, contrast.negative))
        one = one.take(np.concatenate([order[span] for span in spans]))
    return replace(
        one, target=one.target[:, contrast.positive] if contrast.overlapping else one.target == contrast.positive
    )


def _class_order(rows: Rows) -> Array:
    return np.argsort(rows.target, kind="stable")


def _sorted_classes(rows: Rows) -> Array:
    return rows.target[rows.shared(_class_order)].astype(np.intp)


@dataclass(frozen=True)
class ScoreAggregator:
    """The scores of the positive rows, and those of the negative rows."""

    contrast: ClassContrast

    def summarize(self, rows: Rows) -> Several:
        rows = contrasted(rows, self.contrast)
        sides = (np.flatnonzero(rows.target), np.flatnonzero(~rows.target))
        pieces = [
            (rows.given_score.take(side), None if rows.weight is None else rows.weight.take(side)) for side in sides
        ]
        return Several([Distribution([piece]) for piece in pieces])


def sides(found: ScanResult) -> tuple[Sorted, Sorted]:
    positives, negatives = found.summary.parts
    return positives.sorted, negatives.sorted


@dataclass(frozen=True)
class Ranking(Statistic):
    """The exact ROC curve: `tp` and `fp` at each step, the step's own `step_tp` and `step_fp`, and the totals
    `positives` and `negatives`.

    In a multiclass task the formula sees one class against the rest, and the engine averages.
    """

    per_class = True
    reads: tuple[Reads, ...] = ("score",)
    pairwise: bool = False

    def aggregator(self, contrast: ClassContrast) -> Aggregator:
        return ScoreAggregator(contrast)

    def estimate(self, found: ScanResult) -> Curve:
        positives, negatives = sides(found)
        if positives.exact and negatives.exact:
            return _curve(positives, negatives)
        shift = max(positives.shift, negatives.shift)
        return _curve(*(Sorted(side.keys(shift), side.weights) for side in (positives, negatives)))

    def extremes(self, found: ScanResult) -> Sequence[Curve]:
        positives, negatives = sides(found)
        if positives.exact and negatives.exact:
            return ()
        best = _curve(Sorted(positives.tops, positives.weights), negatives)
        worst = _curve(positives, Sorted(negatives.tops, negatives.weights))
        # The first positive row of a bin has a precision that the bin's other rows do not yet lift.
        joined = (positives.values != positives.tops)[run_starts(positives.values)]
        return [best, worst, replace(worst, tp=worst.tp - worst.step_tp * joined)]

    def pseudo_views(self, found: ScanResult, weight: float) -> Sequence[Curve]:
        """With positives ranked last, positives ranked first, and negatives that score as the positives do."""
        seen = self.estimate(found) if found.follow_up is None else _cell_curve(found, found.follow_up_summary.total())
        if not len(seen.tp):
            return ()
        joined = seen._joined
        last = Curve(
            np.append(weight, seen.step_tp),
            np.append(0, seen.step_fp),
            np.append(seen.positives + weight, seen.tp),
            np.append(seen.negatives, seen.fp),
            seen.positives + weight,
            seen.negatives,
            None if joined is None else np.append(False, joined),
        )
        first = Curve(
            np.append(seen.step_tp, weight),
            np.append(seen.step_fp, 0),
            np.append(seen.tp, 0) + weight,
            np.append(seen.fp, 0),
            seen.positives + weight,
            seen.negatives,
            None if joined is None else np.append(joined, False),
        )
        share = weight / seen.positives if seen.positives else 0.0
        mixed_in = replace(
            seen,
            step_fp=seen.step_fp + share * seen.step_tp,
            fp=seen.fp + share * seen.tp,
            negatives=seen.negatives + weight,
        )
        return [last, first, mixed_in]

    def follow_up(self, found: ScanResult, resampling: bool) -> _ScoreCellAggregator | None:
        if not resampling:
            return None
        edges = np.concatenate([side.cell_edges(_LEVELS) for side in sides(found)])
        return _ScoreCellAggregator(found.contrast, CellFinder(np.unique(edges)))

    def resample(self, found: ScanResult, draws: Draws) -> Curve:
        return _cell_curve(found, draws.total(found.follow_up_summary, reuse=False))


def _cell_curve(found: ScanResult, totals: Floats) -> Curve:
    """Return the curve whose steps are the cells of the second scan. `totals` holds their weights on its last axis."""
    edges = found.follow_up.finder.edges
    # No score lies below the first edge, so the first cell is empty.
    step_fp, step_tp = totals[..., 1 : len(edges) + 1], totals[..., len(edges) + 2 :]
    tp, fp = np.empty((2, *step_tp.shape))  # in rising order in memory, which makes the formulas faster
    for step, reached in ((step_tp, tp), (step_fp, fp)):
        np.cumsum(step[..., ::-1], axis=-1, out=reached[..., ::-1])
    joined = np.append(edges[1:], np.inf) > np.nextafter(edges, np.inf)
    return Curve(step_tp, step_fp, tp, fp, tp[..., 0], fp[..., 0], joined)


@dataclass(frozen=True)
class _ScoreCellAggregator:
    contrast: ClassContrast
    finder: CellFinder

    def summarize(self, rows: Rows) -> Sums:
        rows = contrasted(rows, self.contrast)
        cells = len(self.finder.edges) + 1
        cell = self.finder(rows.given_score) + rows.target * np.int16(cells)
        return Sums.of_cells(rows.bucket, rows.buckets, cell, 2 * cells, rows.weight)


def _curve(positives: Sorted, negatives: Sorted) -> Curve:
    steps = positives.binned(EXACT) if (positives.values[1:] == positives.values[:-1]).any() else positives
    step_tp = np.ones(len(steps)) if steps.weights is None else steps.weights
    tp, fp, step_fp = np.empty(len(steps)), np.empty(len(steps)), np.zeros(len(steps))
    totals = np.array(steps.total), np.array(negatives.total)

    def fill(first: int) -> None:
        part = slice(first, first + _STEPS)
        scores = steps.values[part]
        index = positions_in(negatives.values, scores)
        tp[part], fp[part] = steps.from_index(np.arange(first, first + len(scores))), negatives.from_index(index)
        if len(negatives):
            tied = np.flatnonzero(negatives.values.take(index, mode="clip") == scores)
            above = negatives.from_index(negatives.values.searchsorted(scores[tied], side="right"))
            step_fp[part][tied] = fp[part][tied] - above

    in_parallel(fill, list(range(0, len(steps), _STEPS)))
    return Curve(step_tp, step_fp, tp, fp, *totals)
