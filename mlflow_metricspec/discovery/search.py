"""Proposes the slices of one or two columns in which a loss per row is highest. It promises nothing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..core import limits
from ..core.rows import Array, Floats
from .conditions import Condition
from .features import FEWEST_ROWS, Coding, Feature

_CROSSED_COLUMNS = 30  # the most promising alone, since a weak crossing shows a little in both of its columns
_MOST_SHARED = 0.5  # of a proposal's rows with earlier ones


class _Part(NamedTuple):
    """A stretch of one feature's fine codes."""

    feature: int
    start: int
    stop: int


def propose(
    features: Sequence[Feature], loss: Floats, weight: Floats | None, most: int, above_zero: bool
) -> list[list[Condition]]:
    """The clearest first. Each is sought among the rows that the earlier ones leave, so none is another's shadow.

    A slice's loss must be above that of the other rows, and with `above_zero` above 0 too.
    """
    weight = np.ones(len(loss)) if weight is None else weight / weight.mean()
    loss = loss if above_zero else loss - np.average(loss, weights=weight)
    if not (sizes := np.abs(loss)).any():
        return []
    # A few extreme rows would otherwise decide every proposal.
    cap = max(6 * sizes.mean(), np.quantile(sizes, 0.99))
    weighted = weight * np.clip(loss / cap, -1, 1)
    search = _Search(features, np.array([np.ones(len(loss)), weight, weighted, weighted**2]), above_zero)
    return [[features[at].condition(*codes) for at, *codes in sorted(parts)] for parts in search.peeled(most)]


class _Search:
    def __init__(self, features: Sequence[Feature], terms: Floats, above_zero: bool) -> None:
        """`terms` has a column for each row: 1, its weight, its weighted loss, and the square of that."""
        self._features, self._terms, self._above_zero = features, terms, above_zero
        self._left = np.ones(terms.shape[1], bool)
        self._column_cost = 2 * math.log(max(len(features), 2))
        self._scorer = _SliceScorer.of(terms, above_zero)
        self._tables: dict[tuple[int, ...], Floats] = {}
        for at in range(len(features)):
            self._tables[at,] = self._table((at,), slice(None))
        promising = sorted(range(len(features)), key=lambda at: -self._best_of((at,))[0])[:_CROSSED_COLUMNS]
        for pair in combinations(sorted(promising), 2):
            if math.prod(features[at].width for at in pair) <= limits.SLICE_VALUES:
                self._tables[pair] = self._table(pair, slice(None))

    def peeled(self, most: int) -> Iterator[list[_Part]]:
        proposed = 0
        for turn in range(2 * most):
            score, parts = max(map(self._best_of, self._tables), key=lambda found: found[0])
            # The best is always worth a test. Each further one makes all the tests stricter.
            if proposed == most or score == -np.inf or (turn and score < 0):
                return
            inside = self._rows(parts := self._refined(parts))
            if self._left[inside].sum() > _MOST_SHARED * inside.sum():
                proposed += 1
                yield parts
            taken = np.flatnonzero(inside & self._left)
            self._left[taken] = False
            self._scorer = _SliceScorer.of(self._terms[:, self._left], self._above_zero)
            for key, table in self._tables.items():
                table -= self._table(key, taken)

    def _codings(self, key: tuple[int, ...]) -> list[Coding]:
        return [self._features[at].fine if len(key) == 1 else self._features[at].coarse for at in key]

    def _table(self, key: tuple[int, ...], rows: Array | slice) -> Floats:
        """The sums of the terms below each code, or pair of codes."""
        first, *others = codings = self._codings(key)
        cell, shape = first.codes[rows].astype(np.intp), [one.count for one in codings]
        for other in others:
            cell = cell * other.count + other.codes[rows]
        sums = np.array([np.bincount(cell, term[rows], math.prod(shape)) for term in self._terms]).reshape(-1, *shape)
        table = np.zeros((len(sums), *(count + 1 for count in shape)))
        for axis in range(1, sums.ndim):
            sums = sums.cumsum(axis)
        table[:, *[slice(1, None)] * len(key)] = sums
        return table

    def _best_of(self, key: tuple[int, ...]) -> tuple[float, list[_Part]]:
        sums, stretches = self._tables[key], [one.stretches for one in self._codings(key)]
        for axis, one in enumerate(stretches, 1):
            sums = sums.take(one.stops, axis) - sums.take(one.starts, axis)
        scores = self._scorer.scores(sums, cautious=True) - sum(np.ix_(*(one.costs for one in stretches)))
        best, parts = np.unravel_index(scores.argmax(), scores.shape), []
        for at, one, index in zip(key, stretches, best, strict=True):
            ends = np.array([one.starts[index], one.stops[index]])
            parts.append(_Part(at, *(ends if len(key) == 1 else self._features[at].bounds[ends]).tolist()))
        return float(scores[best]) - self._column_cost * len(key), parts

    def _refined(self, parts: list[_Part]) -> list[_Part]:
        """With each range moved to where the loss changes, and with two columns only if the second adds enough."""
        if len(parts) == 1:
            crossable = [at for key in self._tables if parts[0].feature in key for at in key if at != parts[0].feature]
            parts += [max(self._additions(parts, crossable))[1]] if crossable else []
        for turn in reversed(range(2 * len(parts))):
            others = parts[: (at := turn % len(parts))] + parts[at + 1 :]
            [(gain, parts[at])] = self._additions(others, [parts[at].feature])
            if others and not gain > self._column_cost:
                return [next(self._additions([], [others[0].feature]))[1]]
        return parts

    def _additions(self, parts: list[_Part], features: Sequence[int]) -> Iterator[tuple[float, _Part]]:
        """Of each feature, the stretch that narrows these rows best, with what it gains."""
        rows = np.flatnonzero(self._rows(parts) & self._left)
        before = max(float(self._scorer.scores(self._terms[:, rows].sum(axis=1))), 0.0)
        for at in features:
            below, stretches = self._table((at,), rows), self._features[at].fine.stretches
            scores = self._scorer.scores(below[:, stretches.stops] - below[:, stretches.starts]) - stretches.costs
            best = int(scores.argmax())
            yield float(scores[best]) - before, _Part(at, int(stretches.starts[best]), int(stretches.stops[best]))

    def _rows(self, parts: Sequence[_Part]) -> Array:
        inside = np.ones(len(self._left), bool)
        for part in parts:
            codes = self._features[part.feature].fine.codes
            inside &= (codes >= part.start) & (codes < part.stop)
        return inside


@dataclass(frozen=True)
class _SliceScorer:
    rows: float
    weight: float
    usual: float
    """The loss that a slice must exceed."""
    variance: float
    """For each unit of weight."""

    @classmethod
    def of(cls, terms: Floats, above_zero: bool) -> "_SliceScorer":
        rows, weight, loss, _ = terms.sum(axis=1)
        variance = float(np.square(terms[2] - terms[1] * loss / weight).sum() / weight)
        return cls(rows, weight, max(loss / weight, 0.0) if above_zero else loss / weight, variance)

    def scores(self, sums: Floats, cautious: bool = False) -> Floats:
        """Squared z-scores. `cautious` ones allow for the slice's own spread, so that a lucky few rows score low."""
        rows, weight, loss, squares = sums
        excess, rest = loss - self.usual * weight, 1 - weight / self.weight
        variance = self.variance * weight * rest
        if cautious:
            variance = np.maximum(variance, (squares - loss * loss / rows) * rest * rest)
        fits = (rows >= FEWEST_ROWS) & (rows <= self.rows - FEWEST_ROWS) & (excess > 1e-9 * weight) & (variance > 0)
        return np.where(fits, excess * excess / variance, -np.inf)
