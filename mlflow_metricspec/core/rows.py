"""Checked rows, which are all that a statistic sees of the data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self

import numpy as np
from numpy.typing import NDArray

Reads = Literal["prediction", "score", "probability"]
Floats = NDArray[np.float64]
Array = NDArray[Any]
Term = Callable[["Rows"], Array]
"""One number for each row."""

_ABSENT: Array = np.empty(0)


class RowDetail(Protocol):
    """What a task knows of each row beyond its target and prediction."""

    def take(self, index: Array) -> Self: ...


@dataclass(frozen=True, eq=False)
class Rows:
    """Finite values, with positive weights.

    A binary label is True for the positive class. A multiclass label is the index of its class.
    In a multilabel task, a row has a truth value for each class.
    """

    target: Array
    prediction: Array = field(default_factory=lambda: _ABSENT)
    given_score: Array = field(default_factory=lambda: _ABSENT)
    """In the column's own float type, in which it meets a threshold. Multiclass: one column for each class."""
    weight: Floats | None = None
    amounts: Mapping[str, Floats] = field(default_factory=dict)
    """The further numeric columns that statistics name, of the data or of the model."""
    bucket: Array | None = None
    """The resampling bucket of each row, below `buckets`."""
    buckets: int = 1
    identify: Callable[[Array], list[str]] | None = None
    """Ids, or else places, of the rows at these indexes."""
    keys: Array | None = None
    """A hash of each row's id, in a scan that asks for it."""
    detail: Any = None
    """A `RowDetail`, for the task's own statistics."""
    score_sign: int = 1
    """-1 under `score_kind: negative`: the scores here are then the column's negated, so that higher is positive."""
    dates: Array | None = None
    """For forecasts with intervals: the instant that each row is of."""
    _shared: dict[object, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.target)

    def shared(self, term: Term) -> Array:
        """A per-row term, worked out once for all the statistics that use it."""
        if term not in self._shared:
            self._shared[term] = read_only(term(self))
        values: Array = self._shared[term]
        return values

    @property
    def score(self) -> Floats:
        return self.shared(_score)

    @property
    def error(self) -> Floats:
        """Target minus prediction."""
        return self.shared(_error)

    @property
    def absolute_error(self) -> Floats:
        return self.shared(_absolute_error)

    def at_threshold(self, threshold: float | None) -> Rows:
        """The same rows, predicted positive where the score reaches the threshold."""
        if threshold is None:
            return self
        lowest = in_type_of(self.given_score.dtype, self.score_sign * threshold)
        return replace(self, prediction=self.given_score >= lowest)

    def take(self, index: Array | slice) -> Rows:
        def part(values: Any) -> Any:
            if values is None or not len(values):
                return values
            return read_only(values[index] if isinstance(index, slice) else values.take(index, axis=0))

        identify = self.identify
        return Rows(
            part(self.target),
            part(self.prediction),
            part(self.given_score),
            part(self.weight),
            {name: part(values) for name, values in self.amounts.items()},
            part(self.bucket),
            self.buckets,
            None if identify is None else lambda chosen: identify(np.arange(len(self))[index][chosen]),
            part(self.keys),
            None if self.detail is None else self.detail.take(_positions(index, len(self))),
            self.score_sign,
            part(self.dates),
        )


def _positions(index: Array | slice, length: int) -> Array:
    return np.arange(*index.indices(length)) if isinstance(index, slice) else index


def in_type_of(dtype: np.dtype[Any], thresholds: float | Floats) -> Array:
    """Thresholds as scores of this type meet them, so that a float32 0.7 reaches 0.7."""
    with np.errstate(over="ignore"):
        return np.asarray(thresholds, dtype)


def read_only(values: Array) -> Array:
    """A view that keeps a plugin from changing the user's data, or another metric's."""
    view = np.asarray(values).view()
    view.flags.writeable = False
    return view


def _score(rows: Rows) -> Floats:
    return np.asarray(rows.given_score, np.float64)


def _error(rows: Rows) -> Floats:
    error: Floats = rows.target - rows.prediction
    return error


def _absolute_error(rows: Rows) -> Floats:
    return np.abs(rows.error)
