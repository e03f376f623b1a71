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

    def skew(self, found: ScanResult, draws: Draws) -> float:
        return draws.skew(found.summary.table()[:, 0])

    def studentized_views(self, found: ScanResult, draws: Draws) -> Sequence[Floats]:
        return [self.view(end, found) for end in draws.studentized(found.summary.table()[:, 0])[:, None]]


class Share(Mean):
    """The mean of a term that is 0 or 1."""

    def boundary_views(self, found: ScanResult, weight: float) -> Sequence[Floats]:
        hits = found.summary.total()[0]
        return [hits / (found.weight + weight), (hits + weight) / (found.weight + weight)]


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

    def skew(self, found: ScanResult, draws: Draws) -> float:
        return draws.skew(found.summary.powers[2])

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
