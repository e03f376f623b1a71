"""A plain function of the rows, such as a scikit-learn metric, as a metric."""

import inspect
import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import create_model

from ..core import limits
from ..core.errors import DataError, PluginError
from ..core.metric import RESERVED_PARAMETERS, Better, Metric
from ..core.rows import Array, Floats, Reads, Rows
from ..core.statistic import Draws, ScanResult, Statistic, Summary, Undefined

_PLAIN = (bool, int, float, str, type(None))


def from_function(
    function: Callable[..., float],
    *,
    tasks: Sequence[str],
    better: Better,
    name: str | None = None,
    reads: Reads = "prediction",
) -> type[Metric]:
    """A metric class that calls `function(target, output, **parameters)`.

    `output` is what `reads` names. Labels arrive as integers: 1 for the positive class, or a class's index.
    The function's keyword arguments become the metric's parameters, and `sample_weight` gets the weights.
    """
    arguments = list(inspect.signature(function).parameters.values())[2:]
    name = name or getattr(function, "__name__", "")
    if not name.isidentifier():
        raise PluginError(f"from_function needs a `name` for {function!r}.")
    fields: dict[str, Any] = {
        one.name: (bool | int | float | str | None, ... if one.default is one.empty else one.default)
        for one in arguments
        if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)
        and one.name not in (*RESERVED_PARAMETERS, "sample_weight")
        and not hasattr(_FunctionMetric, one.name)
        and (one.default is one.empty or (isinstance(one.default, _PLAIN) and one.default == one.default))
    }
    summary = (inspect.getdoc(function) or name).split("\n\n")[0]
    caller = inspect.stack(0)[1].frame.f_globals["__name__"]
    kind = create_model(name, __base__=_FunctionMetric, __module__=caller, __doc__=summary, **fields)
    kind.name, kind.tasks, kind.better = name, tuple(tasks), better
    kind.wrapped = _Wrapped(function, reads, any(one.name == "sample_weight" for one in arguments))
    return kind


@dataclass(frozen=True)
class _Wrapped:
    function: Callable[..., float]
    reads: Reads
    weighted: bool


@dataclass
class _Kept(Summary):
    pieces: list[tuple[Array, Array, Floats | None, Array | None]]
    rows: int

    def merge(self, other: Self) -> None:
        self.pieces += other.pieces
        self.rows += other.rows
        if self.rows > limits.FUNCTION_ROWS:
            raise DataError(
                f"A metric made by from_function needs every row in memory, and takes up to {limits.FUNCTION_ROWS:,}. "
                "Write it as a RowLoss or a Metric, which have no such limit."
            )

    @cached_property
    def columns(self) -> list[Any]:
        return [None if parts[0] is None else np.concatenate(parts) for parts in zip(*self.pieces, strict=True)]


@dataclass(frozen=True)
class _RowSample:
    kept: _Kept
    counts: Array | None = None
    """For resamples: how often each takes each bucket."""


@dataclass(frozen=True)
class _AllRows(Statistic):
    reads: tuple[Reads, ...] = ("prediction",)
    weighted: bool = True
    in_memory_only = True

    def summarize(self, rows: Rows) -> _Kept:
        output = rows.prediction if "prediction" in self.reads else rows.score
        target, output = (
            one.astype(np.float64 if one.dtype.kind == "f" else np.int64) for one in (rows.target, output)
        )
        return _Kept([(target, output, rows.weight, rows.bucket)], len(rows))

    @property
    def is_discrete(self) -> bool:  # type: ignore[override]
        return "prediction" in self.reads

    def pseudo_views(self, found: ScanResult, weight: float) -> Sequence[_RowSample]:
        """For a classification: with further rows of its first or last class, which are all right or all wrong."""
        target, output, weights, _ = found.summary.columns
        if not found.contrast.classes or target.ndim > 1 or output.ndim > 1:
            return ()
        # The function may take no weights, so whole rows are added. One row out of order is enough for a score.
        count = math.ceil(weight) if self.is_discrete and weights is None else 1
        added_weights = None if weights is None else np.full(1, weight)
        labels = (0, found.contrast.classes - 1)
        outputs = labels if self.is_discrete else (output.min(), output.max())
        pieces = [
            (np.full(count, label), np.full(count, given), added_weights, None) for label in labels for given in outputs
        ]
        return [_RowSample(_Kept([(target, output, weights, None), piece], len(target))) for piece in pieces]

    def estimate(self, found: ScanResult) -> _RowSample:
        return _RowSample(found.summary)

    def resample(self, found: ScanResult, draws: Draws) -> _RowSample:
        return _RowSample(found.summary, draws.counts)


class _FunctionMetric(Metric):
    wrapped: ClassVar[_Wrapped]
    undefined = "the function gives no finite number for these rows"

    def statistics(self) -> Sequence[Statistic]:
        return [_AllRows((self.wrapped.reads,), self.wrapped.weighted)]

    def formula(self, sample: _RowSample) -> Any:
        target, output, weight, bucket = sample.kept.columns
        if weight is not None and not self.wrapped.weighted:
            raise PluginError(f"The data has weights, but the function behind {self.name!r} takes no `sample_weight`.")
        if sample.counts is None:
            return self._call(target, output, weight, np.arange(len(target)))
        values = np.full(len(sample.counts), np.nan)
        # The estimate has already raised its warnings. This is safe only on one thread: see `in_memory_only`.
        with warnings.catch_warnings(action="ignore"):
            for index, counts in enumerate(sample.counts):
                drawn = np.repeat(np.arange(len(target)), counts[bucket].astype(np.intp))
                with suppress(Undefined):
                    values[index] = self._call(target, output, weight, drawn) if len(drawn) else np.nan
        return values

    def _call(self, target: Array, output: Array, weight: Floats | None, chosen: Array) -> float:
        parameters = dict(self) if weight is None else {**dict(self), "sample_weight": weight[chosen]}
        try:
            value = self.wrapped.function(target[chosen], output[chosen], **parameters)
        except (
            ValueError,
            ZeroDivisionError,
        ) as error:  # how such functions say that a slice has only one class
            raise Undefined(f"the function refuses these rows ({error})") from error
        return float(value)
