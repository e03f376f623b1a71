"""Proposes the slices, of one column or two, in which the rows' losses are highest.

A proposal is only a guess, which confirmation.py then tests on other rows. The search is greedy:

1. Each column is a *feature*: an integer code for each row (see features.py). A slice takes a range of codes in one
   feature, or in each of two.
2. A slice's score is the squared z-score of its excess loss, minus a penalty for each column and edge that it needs.
3. The slice with the best score is refined, by moving its edges and by adding or dropping a second column.
4. Its rows are set aside, and the search repeats. So a wider slice, or a correlated column, does not report them again.

Scoring needs only four sums over a slice's rows, of the *terms* 1, w, w·l and (w·l)², for the weight w and the loss l.
Their cumulative sums over the codes of each feature, and of each pair, give the sums of any range by subtraction.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from ..core import limits
from ..core.rows import Array, Floats
from .features import MIN_SLICE_ROWS, Condition, Encoding, Feature

# Only the most promising features are paired, since a weak slice of two columns shows a little in each of them.
_MAX_PAIRED_FEATURES = 30
_MIN_NEW_ROW_SHARE = 0.5  # more than this share of a proposal's rows must not have been set aside before
_ROUNDS_PER_PROPOSAL = 2  # a round gives no proposal if its slice has too few new rows
_REFINEMENT_PASSES = 2
_MIN_MEAN_EXCESS = 1e-9  # a smaller excess loss is rounding error

# Losses are capped at the larger of these two, since a few extreme rows would otherwise decide every proposal.
_CAP_IN_MEAN_MAGNITUDES = 6
_CAP_QUANTILE = 0.99

_FeatureSet = tuple[int, ...]
"""The indexes of one feature, or of two."""


class _Range(NamedTuple):
    """The fine codes from `start` up to `stop` in one feature. A slice is a list of one or two such ranges."""

    feature_index: int
    start: int
    stop: int


def propose_slices(
    features: Sequence[Feature], losses: Floats, weights: Floats | None, max_slices: int, must_be_positive: bool
) -> list[list[Condition]]:
    """Return the conditions of each slice whose mean loss seems higher than that of the other rows, clearest first.

    Args:
        features: The columns to search.
        losses: The loss of each sampled row, which is higher for a worse row.
        weights: The weight of each row, or None.
        max_slices: The most slices to propose.
        must_be_positive: Whether a slice's mean loss must also be above 0. That is for losses which are differences
            from a baseline's, so that the model is worse than the baseline in the slice.
    """
    weights = np.ones(len(losses)) if weights is None else weights / weights.mean()
    if not must_be_positive:
        losses = losses - np.average(losses, weights=weights)
    magnitudes = np.abs(losses)
    if not magnitudes.any():
        return []
    cap = max(_CAP_IN_MEAN_MAGNITUDES * magnitudes.mean(), np.quantile(magnitudes, _CAP_QUANTILE))
    weighted_losses = weights * np.clip(losses / cap, -1, 1)
    terms = np.array([np.ones(len(losses)), weights, weighted_losses, weighted_losses**2])
    return [
        [features[index].make_condition(start, stop) for index, start, stop in sorted(ranges)]
        for ranges in _Search(features, terms, must_be_positive).find_slices(max_slices)
    ]


class _Search:
    """One greedy search. It keeps track of the rows that remain, and of the cumulative sums of their terms."""

    def __init__(self, features: Sequence[Feature], terms: Floats, must_be_positive: bool) -> None:
        """`terms` has the shape (4, rows), and holds 1, w, w·l and (w·l)² for each row."""
        self._features = features
        self._terms = terms
        self._must_be_positive = must_be_positive
        self._is_remaining = np.ones(terms.shape[1], bool)
        self._column_penalty = 2 * math.log(max(len(features), 2))  # what the luckiest of the columns gains by chance
        self._scorer = _SliceScorer.from_terms(terms, must_be_positive)

        all_rows = slice(None)
        feature_indexes = range(len(features))
        self._cumulative_sums: dict[_FeatureSet, Floats] = {
            (index,): self._accumulate((index,), all_rows) for index in feature_indexes
        }
        best_scores = [self._find_best_slice((index,))[0] for index in feature_indexes]
        most_promising = sorted(feature_indexes, key=lambda index: -best_scores[index])[:_MAX_PAIRED_FEATURES]
        for pair in combinations(sorted(most_promising), 2):
            # A user must be able to follow a finding as one of the spec's slices.
            if math.prod(features[index].max_slice_values for index in pair) <= limits.SLICE_VALUES:
                self._cumulative_sums[pair] = self._accumulate(pair, all_rows)

    def find_slices(self, max_slices: int) -> Iterator[list[_Range]]:
        """Yield the best slice among the remaining rows, set its rows aside, and repeat."""
        slice_count = 0
        for round_index in range(_ROUNDS_PER_PROPOSAL * max_slices):
            scored_slices = [self._find_best_slice(feature_set) for feature_set in self._cumulative_sums]
            score, ranges = max(scored_slices, key=lambda scored_slice: scored_slice[0])
            if slice_count == max_slices or score == -np.inf:
                return
            # The very best is always worth a test. Each further one makes all the tests stricter, so it must at least
            # make up for its penalty.
            if round_index > 0 and score < 0:
                return
            ranges = self._refine(ranges)
            is_inside = self._mask_rows(ranges)
            if self._is_remaining[is_inside].sum() > _MIN_NEW_ROW_SHARE * is_inside.sum():
                slice_count += 1
                yield ranges
            self._set_aside(np.flatnonzero(is_inside & self._is_remaining))

    def _set_aside(self, row_indexes: Array) -> None:
        self._is_remaining[row_indexes] = False
        self._scorer = _SliceScorer.from_terms(self._terms[:, self._is_remaining], self._must_be_positive)
        for feature_set, cumulative_sums in self._cumulative_sums.items():
            cumulative_sums -= self._accumulate(feature_set, row_indexes)

    def _find_best_slice(self, feature_set: _FeatureSet) -> tuple[float, list[_Range]]:
        """Return the score, after all penalties, and the ranges of the best slice that uses all of these features."""
        code_ranges = [encoding.ranges for encoding in self._get_encodings(feature_set)]
        sums = self._cumulative_sums[feature_set]
        for axis, ranges in enumerate(code_ranges, 1):
            sums = sums.take(ranges.stops, axis) - sums.take(ranges.starts, axis)
        # The penalties and the scores have an axis of ranges for each feature.
        penalties = sum(np.ix_(*(ranges.penalties for ranges in code_ranges)))
        scores = self._scorer.score(sums, cautious=True) - penalties
        best_indexes = np.unravel_index(scores.argmax(), scores.shape)

        best_ranges = []
        for feature_index, ranges, range_index in zip(feature_set, code_ranges, best_indexes, strict=True):
            start = ranges.starts[range_index]
            stop = ranges.stops[range_index]
            if len(feature_set) > 1:  # a pair's codes are coarse, and a `_Range` holds fine ones
                start, stop = self._features[feature_index].coarse_starts[[start, stop]]
            best_ranges.append(_Range(feature_index, int(start), int(stop)))
        return float(scores[best_indexes]) - self._column_penalty * len(feature_set), best_ranges

    def _refine(self, ranges: list[_Range]) -> list[_Range]:
        """Return the slice with its edges moved to where the loss changes, and with two columns only if both help."""
        if len(ranges) == 1:
            partners = self._list_partners(ranges[0].feature_index)
            if partners:
                _, second_range = max(self._find_best_restrictions(ranges, partners))
                ranges = [*ranges, second_range]
        # Each range in turn is fitted anew, on the fine codes, within the rows of the other range.
        for _ in range(_REFINEMENT_PASSES):
            for position in reversed(range(len(ranges))):
                other_ranges = ranges[:position] + ranges[position + 1 :]
                [(gain, fitted_range)] = self._find_best_restrictions(other_ranges, [ranges[position].feature_index])
                ranges[position] = fitted_range
                earns_its_penalty = gain > self._column_penalty
                if other_ranges and not earns_its_penalty:
                    [(_, only_range)] = self._find_best_restrictions([], [other_ranges[0].feature_index])
                    return [only_range]
        return ranges

    def _list_partners(self, feature_index: int) -> list[int]:
        """Return the indexes of the features that are paired with this one."""
        feature_sets = [feature_set for feature_set in self._cumulative_sums if feature_index in feature_set]
        return [index for feature_set in feature_sets for index in feature_set if index != feature_index]

    def _find_best_restrictions(
        self, ranges: list[_Range], feature_indexes: Sequence[int]
    ) -> Iterator[tuple[float, _Range]]:
        """Yield for each of these features the gain in score from its best range within the slice, and that range.

        With no `ranges`, the slice is all the remaining rows.
        """
        row_indexes = np.flatnonzero(self._mask_rows(ranges) & self._is_remaining)
        slice_sums = self._terms[:, row_indexes].sum(axis=1)
        score_before = max(float(self._scorer.score(slice_sums)), 0.0)
        for feature_index in feature_indexes:
            cumulative_sums = self._accumulate((feature_index,), row_indexes)
            starts, stops, penalties = self._features[feature_index].fine.ranges
            scores = self._scorer.score(cumulative_sums[:, stops] - cumulative_sums[:, starts]) - penalties
            best_index = int(scores.argmax())
            best_range = _Range(feature_index, int(starts[best_index]), int(stops[best_index]))
            yield float(scores[best_index]) - score_before, best_range

    def _mask_rows(self, ranges: Sequence[_Range]) -> Array:
        """Return a mask of the rows that lie in the slice, including those that were set aside."""
        is_inside = np.ones(len(self._is_remaining), bool)
        for feature_index, start, stop in ranges:
            codes = self._features[feature_index].fine.codes
            is_inside &= (codes >= start) & (codes < stop)
        return is_inside

    def _get_encodings(self, feature_set: _FeatureSet) -> list[Encoding]:
        """Return the fine encoding of a single feature, or the coarse encodings of a pair."""
        if len(feature_set) == 1:
            return [self._features[feature_set[0]].fine]
        return [self._features[index].coarse for index in feature_set]

    def _accumulate(self, feature_set: _FeatureSet, rows: Array | slice) -> Floats:
        """Return the cumulative sums of these rows' terms over the codes of one feature or two.

        For one feature, entry [t, i] is the sum of term t over the rows with a code below i. For two, entry [t, i, j]
        takes only those whose second code is also below j.
        """
        encodings = self._get_encodings(feature_set)
        shape = [encoding.code_count for encoding in encodings]
        flat_codes = encodings[0].codes[rows].astype(np.intp)
        for encoding in encodings[1:]:
            flat_codes = flat_codes * encoding.code_count + encoding.codes[rows]
        flat_sums = [np.bincount(flat_codes, term[rows], math.prod(shape)) for term in self._terms]
        sums = np.array(flat_sums).reshape(-1, *shape)
        for axis in range(1, sums.ndim):
            sums = sums.cumsum(axis)
        # Each axis of codes gets a leading 0, since no row has a code below 0.
        cumulative_sums = np.zeros((len(sums), *(code_count + 1 for code_count in shape)))
        after_leading_zero = [slice(1, None)] * len(shape)
        cumulative_sums[:, *after_leading_zero] = sums
        return cumulative_sums


@dataclass(frozen=True)
class _SliceScorer:
    """Scores slices against all the remaining rows, by the squared z-score of their excess loss.

    With W as the weight of all those rows, Wₛ as a slice's weight, and Lₛ as the sum of w·l in the slice:

        z² = (Lₛ − reference_loss·Wₛ)² / (variance·Wₛ·(1 − Wₛ/W))
    """

    row_count: float
    weight: float
    reference_loss: float
    """The mean loss that a slice must exceed."""
    variance: float
    """The variance of the weighted loss, for each unit of weight."""

    @classmethod
    def from_terms(cls, terms: Floats, must_be_positive: bool) -> Self:
        """Return the scorer for the rows with these terms, of shape (4, rows)."""
        _, weights, weighted_losses, _ = terms
        row_count, weight, total_loss, _ = terms.sum(axis=1)
        variance = float(np.square(weighted_losses - weights * total_loss / weight).sum() / weight)
        mean_loss = total_loss / weight
        return cls(row_count, weight, max(mean_loss, 0.0) if must_be_positive else mean_loss, variance)

    def score(self, sums: Floats, cautious: bool = False) -> Floats:
        """Return each slice's z², or −∞ if it has no excess loss, or if it or its rest has too few rows.

        `sums` has the shape (4, ...), and holds each slice's sums of the four terms. With `cautious`, a slice's own
        variance is used where that is larger, so that a few rows with extreme losses do not give a high score.
        """
        row_counts, weights, losses, squared_losses = sums
        excess = losses - self.reference_loss * weights
        rest_share = 1 - weights / self.weight
        variance = self.variance * weights * rest_share
        if cautious:
            squared_deviations = squared_losses - losses * losses / row_counts
            variance = np.maximum(variance, squared_deviations * rest_share * rest_share)
        has_enough_rows = (row_counts >= MIN_SLICE_ROWS) & (row_counts <= self.row_count - MIN_SLICE_ROWS)
        is_eligible = has_enough_rows & (excess > _MIN_MEAN_EXCESS * weights) & (variance > 0)
        return np.where(is_eligible, excess * excess / variance, -np.inf)
