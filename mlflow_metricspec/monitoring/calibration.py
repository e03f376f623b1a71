"""Isotonic calibration: learns from labelled rows which probability of each class a score stands for.

Isotonic regression (Zadrozny and Elkan, 2002) finds the rising function of the score that fits the labels best. It
uses only the order of the scores, so they may be on any scale. With several classes, each is calibrated against the
rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..core.rows import Array, Floats, Rows
from ..statistics.distribution import SortedValues, find_run_starts


class IsotonicCurve(NamedTuple):
    """A rising function from a score to a probability. It is linear between its points, and flat beyond them."""

    scores: Floats
    probabilities: Floats

    @classmethod
    def fit(cls, positives: SortedValues, negatives: SortedValues) -> Self:
        """Fit the curve to the weighted scores of the positive and the negative rows, by pooling adjacent violators."""
        scores = np.concatenate([positives.values, negatives.values]).astype(np.float64)
        weights = np.concatenate([_get_weights(positives), _get_weights(negatives)])
        positive_weights = np.where(np.arange(len(scores)) < len(positives), weights, 0.0)
        order = np.argsort(scores, kind="stable")  # merges the two sorted runs in linear time
        scores = scores[order]

        # A block is a range of scores that get one probability. At first, equal scores form a block.
        starts = find_run_starts(scores)
        sums = np.add.reduceat(np.stack([positive_weights[order], weights[order]]), starts, axis=1)
        while True:
            rates = sums[0] / sums[1]
            rises = np.flatnonzero(np.append(True, rates[1:] > rates[:-1]))
            if len(rises) == len(rates):
                break
            # Each block whose rate does not rise is pooled with the one before it.
            starts = starts[rises]
            sums = np.add.reduceat(sums, rises, axis=1)

        ends = np.append(starts[1:], len(scores)) - 1
        corner_scores = np.column_stack([scores[starts], scores[ends]]).ravel()
        distinct = find_run_starts(corner_scores)
        return cls(corner_scores[distinct], np.repeat(rates, 2)[distinct])

    def predict(self, scores: Array, order: Array) -> Floats:
        """Return the probability for each score. `order` sorts the scores, which makes this several times faster."""
        probabilities = np.empty(len(scores))
        probabilities[order] = np.interp(scores[order], self.scores, self.probabilities)
        return probabilities


@dataclass(frozen=True, eq=False)
class Calibration:
    """Turns a classifier's scores into the probability of each class."""

    curves: Sequence[IsotonicCurve]
    """One for each column of the scores. A binary task has only that of the positive class."""
    class_shares: Floats | None
    """Each class's share of the labelled rows. None if a row may be in any number of the classes."""

    def compute_probabilities(self, rows: Rows) -> Floats:
        """Return the probability of each class in each row, with the shape (classes, rows)."""
        order = rows.compute_once(argsort_scores)
        if rows.given_score.ndim == 1:
            positive = self.curves[0].predict(rows.given_score, order)
            return np.stack([1 - positive, positive])
        probabilities = np.stack(list(map(IsotonicCurve.predict, self.curves, rows.given_score.T, order)))
        if self.class_shares is None:
            return probabilities
        # If the scores rule out every class, they say nothing.
        probabilities[:, ~probabilities.any(axis=0)] = self.class_shares[:, None]
        return np.asarray(probabilities / probabilities.sum(axis=0))


def argsort_scores(rows: Rows) -> Array:
    """Return the order that sorts the scores, with the shape (rows,), or (classes, rows) if each class has scores."""
    return np.argsort(rows.given_score.T)


def _get_weights(values: SortedValues) -> Floats:
    return np.ones(len(values)) if values.weights is None else values.weights
