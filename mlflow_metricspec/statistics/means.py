"""Means, variances and maxima of a per-row term."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from ..core.rows import Array, Floats, Reads, Rows, Term
from ..core.statistic import Draws, ScanResult, Statistic, Summary, Undefined
from .sums import Additive, Sums


@dataclass(frozen=True)
class OfTerm(Statistic):
    """A statistic of one number per row."""

    term: Term
    _: KW_ONLY
    reads: tuple[Reads, ...] = ("prediction",)
    columns: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    allows_missing: bool = False

    def values(self, rows: Rows) -> Array:
        values = np.asarray(self.term(rows))
        if values.shape != (len(rows),):
            raise ValueError(f"expected one number for each of {len(rows)} rows, got the shape {values.shape}")
        return values

    def summarize(self, rows: Rows) -> Summary:
        return Sums.of_values(rows, self.values(rows))


class Mean(OfTerm, Additive):
    """The weighted mean of `term(rows)`, a function that gives one number for each row.

    `rows` has `target`, `prediction`, `error`, `score` and `amounts`. `reads` says which of the model's outputs
    the term uses ("prediction", "score" or "probability"), and `amounts` holds the data's
    `columns` and the model's further `outputs`.
    """

    def view(self, totals: Floats, found: ScanResult) -> Floats:
        return totals[..., 0] / found.weight

    def estimate(self, found: ScanResult) -> Floats:
        return finite(super().estimate(found))

    def influence(self, found: ScanResult) -> Floats | None:
        return influence_on_ratio(found.summary.table()[:, 0], found.bucket_weights)

    def pseudo_views(self, found: ScanResult, weight: float) -> Sequence[Floats]:
        """A classification's term whose sums are all whole, such as a plugin's 0/1 loss, counts mistakes."""
        sums = found.summary.table()
        return with_rows_at((0, 1), found, weight) if found.contrast.classes and not (sums % 1).any() else ()


class Share(Mean):
    """The mean of a term from 0 to 1."""

    is_discrete = True

    def influence(self, found: ScanResult) -> None:
        return None

    def pseudo_views(self, found: ScanResult, weight: float) -> Sequence[Floats]:
        return with_rows_at((0, 1), found, weight)


@dataclass(frozen=True)
class MeanLoss(Mean):
    """The mean of a loss of probabilities. Its tail is short, but a sample may lack any mistake."""

    mistake: float = 1.0
    """The term of a plain mistake, where that of a sure hit is 0."""

    has_long_tails = False

    def pseudo_views(self, found: ScanResult, weight: float) -> Sequence[Floats]:
        return with_rows_at((0, self.mistake), found, weight)


def with_rows_at(terms: Sequence[float], found: ScanResult, weight: float) -> list[Floats]:
    """Return a mean after rows of this weight are added, for each of the `terms` that they might all have."""
    return [(found.summary.total()[0] + weight * term) / (found.weight + weight) for term in terms]


def influence_on_ratio(sums: Floats, weights: Floats) -> Floats:
    """Return each bucket's part of the error of Σ sums / Σ weights. What is only rounding is 0."""
    expected = weights * (sums.sum() / weights.sum())
    excess = sums - expected
    is_real = np.abs(excess).max() > 1e-9 * np.abs(expected).max()
    return np.asarray(excess / weights.sum() if is_real else np.zeros(len(sums)))


@dataclass(frozen=True)
class BinnedMeans(OfTerm, Additive):
    """Each bin's part of the term's mean, along the last axis. `by` gives the bin of each row."""

    by: Term
    bins: int

    def summarize(self, rows: Rows) -> Sums:
        values = self.values(rows)
        weighted = values if rows.weight is None else values * rows.weight
        return Sums.of_cells(rows.bucket, rows.buckets, self.by(rows), self.bins, weighted)

    def view(self, totals: Floats, found: ScanResult) -> Floats:
        return totals / found.weight

    def pseudo_views(self, found: ScanResult, weight: float) -> Sequence[Floats]:
        """With rows whose term is 1 or -1, in the first bin."""
        totals, first = found.summary.total(), np.arange(self.bins) == 0
        return [(totals + sign * weight * first) / (found.weight + weight) for sign in (1, -1)]


@dataclass
class _Moments(Summary):
    """Sums of powers 0, 1 and 2 about a centre near the mean; raw squares would cancel at a large offset."""

    centre: float
    powers: Floats

    def about(self, centre: float) -> Floats:
        shift = self.centre - centre
        weight, first, second = self.powers
        return np.array([weight, first + shift * weight, second + shift * (2 * first + shift * weight)])

    def merge(self, other: Self) -> None:
        mine, theirs = self.powers[0].sum(), other.powers[0].sum()
        centre = self.centre + (other.centre - self.centre) * (theirs / (mine + theirs))
        self.powers, self.centre = self.about(centre) + other.about(centre), centre


class Variance(OfTerm):
    """The weighted variance of `term(rows)`; exactly 0 when the term is constant. Arguments as for `Mean`."""

    def summarize(self, rows: Rows) -> _Moments:
        values = np.asarray(self.values(rows), np.float64)
        weights, near = rows.weight, slice(None, None, 1 + len(rows) // 256 if rows.weight is None else 1)
        # By way of one of the values, so that equal ones leave offsets of exactly 0.
        shifts = values[near] - values[0]
        centre = float(values[0] + (shifts.mean() if weights is None else np.average(shifts, weights=weights)))
        offsets = values - centre
        first = offsets if weights is None else offsets * weights
        if rows.bucket is None:
            weight = len(rows) if weights is None else weights.sum()
            powers = np.array([[weight], [first.sum()], [np.einsum("i,i", first, offsets)]])
        else:
            powers = np.array([np.bincount(rows.bucket, p, rows.buckets) for p in (weights, first, first * offsets)])
        return _Moments(centre, powers)

    def estimate(self, found: ScanResult) -> Floats:
        return finite(self._variance(found.summary.powers.sum(axis=1)))

    def resample(self, found: ScanResult, draws: Draws) -> Floats:
        by_bucket = found.summary.powers.T
        return self._variance(draws.total(Sums(len(by_bucket), 3, by_bucket.ravel()), reuse=False).T)

    def influence(self, found: ScanResult) -> Floats:
        return influence_on_ratio(found.summary.powers[2], found.summary.powers[0])

    @staticmethod
    def _variance(powers: Floats) -> Floats:
        weight, first, second = powers
        return np.where(np.isinf(second), np.inf, np.maximum(second / weight - (first / weight) ** 2, 0))


@dataclass
class _Largest(Summary):
    value: Any

    def merge(self, other: Self) -> None:
        self.value = np.maximum(self.value, other.value)


class Maximum(OfTerm):
    """The term's largest value. A resample never exceeds it, so it has no interval."""

    resampled = False

    def summarize(self, rows: Rows) -> _Largest:
        return _Largest(self.values(rows).max())

    def estimate(self, found: ScanResult) -> Floats:
        return finite(found.summary.value)


def finite(value: Floats) -> Floats:
    """An infinite statistic is undefined, since x / inf would look like a real 0."""
    if np.isinf(value):
        raise Undefined("a term is infinite, or too large for float64")
    return value


def target(rows: Rows) -> Array:
    return rows.target


def prediction(rows: Rows) -> Array:
    return rows.prediction


def error(rows: Rows) -> Floats:
    return rows.error


def absolute_error(rows: Rows) -> Floats:
    return rows.absolute_error
