"""Where each query's graded items were ranked. Items of grade 0 matter only by the places that they take."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Self, TypeVar, cast

import numpy as np

from ...core.rows import Array, Floats
from ...table.hashing import Hashes
from ...table.row_groups import bounds_to_group_indexes, concat_ranges, sizes_to_bounds

NEVER = 2**40
"""The number of items above one that was not returned."""


@dataclass(frozen=True)
class Places:
    """Stretches of a ranking in which every order is equally likely. Without ties, each is one place."""

    query: Array
    above: Array
    """How many items are ranked higher."""
    size: Array

    def take(self, index: Array) -> Self:
        return type(self)(*(getattr(self, one.name)[index] for one in fields(self)))

    def where(self, mask: Array) -> Self:
        return self.take(np.flatnonzero(mask))

    def within(self, k: int) -> Array:
        """How many of its places are among the first k."""
        taken: Array = np.minimum(k - self.above, self.size)
        return taken


Kind = TypeVar("Kind", bound=Places)


@dataclass(frozen=True)
class GradedPlaces(Places):
    """One for each item."""

    grade: Floats


@dataclass(frozen=True)
class RelevantPlaces(Places):
    """One for each stretch that holds relevant items."""

    hits: Array
    earlier_hits: Array


@dataclass(frozen=True, eq=False)
class RankedQueries:
    """The items with a grade above 0, query by query and from the top down."""

    returned: Array
    """How many items each query returned, of any grade."""
    words: Hashes
    """A digest of each query's judgements."""
    bounds: Array
    grade: Floats
    above: Array
    tied: Array
    """How many items share its score, itself among them."""
    ideal: Floats
    """Each query's grades, highest first."""
    relevant_from: float
    _tops: dict[tuple[str, int], Places] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.returned)

    def take(self, index: Array) -> RankedQueries:
        sizes = self.bounds[index + 1] - self.bounds[index]
        items = concat_ranges(self.bounds[index], sizes)
        by_item = (one[items] for one in (self.grade, self.above, self.tied, self.ideal))
        return RankedQueries(  # type: ignore[call-arg]
            self.returned[index],
            self.words[index],
            sizes_to_bounds(sizes),
            *by_item,
            self.relevant_from,  # type: ignore[arg-type]
        )

    def depth(self, k: int | None) -> int:
        """k, or less where no ranking and no ideal ranking is that long."""
        return min(k or NEVER, self._longest)

    def total(self, places: Places, values: Floats) -> Floats:
        return np.asarray(np.bincount(places.query, values, len(self)), np.float64)

    @cached_property
    def relevant(self) -> Floats:
        """How many relevant items each query has, returned or not."""
        return np.diff(sizes_to_bounds(self.grade >= self.relevant_from)[self.bounds]).astype(np.float64)

    def lateness(self) -> Floats:
        """Return, for each query that returned a relevant item among others, how far down those lie on average.

        It runs from -0.5 at the top to 0.5 at the bottom, and a random order has a mean of 0.
        """
        query = self._graded.query
        items = np.flatnonzero((self.above < NEVER) & (self.grade >= self.relevant_from) & (self.returned[query] > 1))
        query = query[items]
        depths = (self.above[items] + (self.tied[items] - 1) / 2) / (self.returned[query] - 1) - 0.5
        counts = np.bincount(query)
        return np.asarray(np.bincount(query, depths)[counts > 0] / counts[counts > 0])

    def graded(self, k: int) -> GradedPlaces:
        return self._top("graded", self._graded, k)

    def best_graded(self, k: int) -> GradedPlaces:
        """Those of the ideal ranking."""
        return self._top("best", self._best_graded, k)

    def hits(self, k: int) -> RelevantPlaces:
        return self._top("hits", self._hits, k)

    def first_hits(self, k: int) -> RelevantPlaces:
        return self._top("first", self._first_hits, k)

    def _top(self, name: str, places: Kind, k: int) -> Kind:
        """Those that reach into the first k, cut from the shortest top that is known."""
        if (name, k) not in self._tops:
            deeper = min((depth for of, depth in self._tops if of == name and depth > k), default=None)
            known = places if deeper is None else self._tops[name, deeper]
            self._tops[name, k] = known if (kept := known.above < k).all() else known.where(kept)
        return cast(Kind, self._tops[name, k])

    @cached_property
    def _longest(self) -> int:
        return int(max(self.returned.max(initial=1), np.diff(self.bounds).max(initial=1)))

    @cached_property
    def _graded(self) -> GradedPlaces:
        return GradedPlaces(bounds_to_group_indexes(self.bounds), self.above, self.tied, self.grade)

    @cached_property
    def _best_graded(self) -> GradedPlaces:
        query = self._graded.query
        return GradedPlaces(query, np.arange(len(query)) - self.bounds[query], np.ones_like(query), self.ideal)

    @cached_property
    def _hits(self) -> RelevantPlaces:
        items = self._graded if (kept := self.grade >= self.relevant_from).all() else self._graded.where(kept)
        is_first = np.ones(len(items.query), bool)
        is_first[1:] = (items.query[1:] != items.query[:-1]) | (items.above[1:] != items.above[:-1])
        starts = np.flatnonzero(is_first)
        query, hits = items.query[starts], np.diff(starts, append=len(is_first))
        earlier = starts - sizes_to_bounds(self.relevant.astype(np.int64))[query]
        return RelevantPlaces(query, items.above[starts], items.size[starts], hits, earlier)

    @cached_property
    def _first_hits(self) -> RelevantPlaces:
        return self._hits.where(self._hits.earlier_hits == 0)
