"""Reads forecasts. Their rows stay rows, and each knows its horizon and its history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from ...core.errors import DataError
from ...core.metric import Metric, MetricEntry
from ...core.rows import Array, Floats, as_read_only
from ...table.batch import Batch, ColumnUsage
from ...table.cells import BatchCells
from ...table.hashing import Hashes, floats_to_bits
from ..decoder import CountedCases, CountedNotice, DecodedBatch, GatheredBatch, read_key_texts
from ..regression.decoder import NumberDecoder
from . import notices
from .forecasts import ForecastRows
from .gathering import OrderedRows, SeriesColumns, gathered
from .metrics import OfQuantiles, Scaled

ROW_ID, HORIZON = "the series and the time", "horizon"

_STALE = CountedNotice(
    notices.STALE_HISTORY, "The history ends more than one step before some forecasts begin: {cases}."
)
_STALE_NAIVE = CountedNotice(
    notices.STALE_NAIVE,
    "It repeats old values, since the history ends more than one step before some forecasts begin: {cases}. "
    "Pass the history up to each forecast. If the model saw no more either, say so in a column `cutoff`.",
)
_SKIPPED = CountedNotice(
    notices.SKIPPED_FORECASTS, "`zeros: skip` leaves out the forecasts whose history is constant or too short: {cases}."
)
_NO_HISTORY = CountedNotice(notices.NO_HISTORY, "The history has nothing before some forecasts: {cases}.")
_LONGER_STEPS = CountedNotice(
    notices.UNCERTAIN_HORIZONS,
    "Some forecasts seem to have longer steps than others, so their horizons may be too low: {cases}. "
    "Pass a history, or add a column `horizon`.",
    sliced_by=HORIZON,
)
_CROSSED = CountedNotice(notices.CROSSED_QUANTILES, "In some rows a quantile is above that of a higher level: {cases}.")


@dataclass(frozen=True, kw_only=True)
class ForecastDecoder(NumberDecoder):
    columns: SeriesColumns
    history: SeriesColumns | None = None
    season: int = 1
    quantiles: Mapping[float, str] = field(default_factory=dict)
    """From the lowest level up."""
    stated_levels: Sequence[float] = ()
    """Those of the spec, which a model without quantiles is compared under too."""
    is_naive: bool = False
    skips_zeros: bool = False
    has_implied_cutoff: bool = False
    """Whether the cutoffs are a column that the spec does not name."""

    ids_may_repeat = True  # gathering refuses them, and names the series

    @property
    def sliceable_columns(self) -> Sequence[str]:
        return [HORIZON] * (HORIZON in self.derived_columns)

    @property
    def has_predictions(self) -> bool:
        return self.prediction is not None

    def get_outputs_by_role(self) -> dict[str, Any]:
        return super().get_outputs_by_role() | {
            "quantiles": {str(level): name for level, name in self.quantiles.items()}
        }

    def list_required_columns(self) -> list[tuple[str | None, ColumnUsage]]:
        return [*super().list_required_columns(), *((name, "number") for name in self.quantiles.values())]

    def get_numeric_output_usages(self) -> dict[str, ColumnUsage]:
        return {} if self.is_naive else super().get_numeric_output_usages()

    def list_optional_columns(self) -> list[tuple[str | None, ColumnUsage]]:
        return [(name, "key") for name in (self.columns.series, self.columns.time, self.columns.cutoff)]

    def gather(self, batch: Batch) -> GatheredBatch:
        if not len(batch):
            return GatheredBatch(batch)
        try:
            rows, detail = gathered(batch, self.columns, self.history, self.season)
        except DataError as error:
            if self.has_implied_cutoff and "cutoff" in str(error).casefold():
                advice = "holds no cutoffs of a backtest, state `columns: {cutoff: null}`"
                error.args = (f"{error} If column {self.columns.cutoff!r} {advice}.",)
            raise
        added = {ROW_ID: rows.ids(), HORIZON: pa.array(detail.horizon)}
        columns = {**rows.batch.columns, **{name: added[name] for name in self.derived_columns}}
        return GatheredBatch(replace(rows.batch, columns=columns, detail=detail), self._notes(rows, detail))

    def decode(self, batch_cells: BatchCells, profiling: bool) -> DecodedBatch:
        rows, target_words, *_ = super().decode(batch_cells, profiling)
        detail: Any = batch_cells.batch.detail
        detail = detail if batch_cells.kept_rows is None else detail.take(batch_cells.kept_rows)
        prediction, quantiles = (
            rows.prediction,
            {q: batch_cells.cells[n].to_finite_numbers() for q, n in self.quantiles.items()},
        )
        if self.is_naive:
            prediction, quantiles = detail.seasonal_naive(self.season, list(quantiles))
        detail = replace(detail, quantiles={} if self.constant is not None else quantiles)
        rows = replace(
            rows, prediction=as_read_only(prediction), detail=detail, identify=partial(self._identify, batch_cells)
        )
        rows = replace(rows, dates=detail.dates)
        return DecodedBatch(
            rows, target_words, None, {"history": partial(_scale_words, detail)} if self.history else {}
        )

    def explain_undefined(self, metric: Metric) -> str | None:
        if isinstance(metric, OfQuantiles) and (self.constant is not None or not self.quantiles):
            return "these forecasts have no quantiles"
        return super().explain_undefined(metric)

    def get_implied_parameters(self, entry: MetricEntry) -> dict[str, Any]:
        implied: dict[str, Any] = {"season": self.season} if isinstance(entry.metric, Scaled) else {}
        takes_all = isinstance(entry.metric, OfQuantiles) and not entry.metric.levels()
        return implied | ({"levels": list(self.stated_levels)} if takes_all else {})

    def _notes(self, rows: OrderedRows, detail: ForecastRows) -> dict[CountedNotice, CountedCases]:
        pasts, keys = detail.pasts, rows.cells[self.columns.series]
        quantiles = [rows.cells[name].to_numbers() for name in self.quantiles.values()]
        odd = {
            _STALE_NAIVE if self.is_naive else _STALE: (pasts.series, (pasts.lead > 1) & (pasts.ends > pasts.starts)),
            _NO_HISTORY: (pasts.series, (pasts.ends == pasts.starts) & bool(self.history)),
            _LONGER_STEPS: (pasts.series, _has_longer_steps(rows, detail) & (HORIZON in self.derived_columns)),
            _SKIPPED: (pasts.series, ~(pasts.scale > 0) & self.skips_zeros),
            _CROSSED: (keys, np.any([low > high for low, high in pairwise(quantiles)], axis=0)),
        }
        return {
            note: CountedCases.from_rows(names, np.flatnonzero(which))
            for note, (names, which) in odd.items()
            if np.any(which)
        }

    def _identify(self, part: BatchCells, indexes: Array) -> list[str]:
        series, times = (read_key_texts(part.cells[name], indexes) for name in (self.columns.series, self.columns.time))
        return [f"{name} at {time}" for name, time in zip(series, times, strict=True)]


def _has_longer_steps(rows: OrderedRows, detail: ForecastRows) -> Array:
    """Without a history, a series that was forecast only two days ahead seems to move in steps of two days."""
    if rows.cutoffs is None or not (unsure := detail.pasts.ends - detail.pasts.starts < 2).any():
        return np.zeros(0, bool)
    firsts = rows.firsts
    steps = (rows.times.instants[firsts] - rows.cutoffs.instants[firsts]) / detail.horizon[firsts]
    return np.asarray(unsure & (steps > 1.5 * steps.min()))


def _scale_words(detail: ForecastRows) -> Hashes:
    """In float32, so that the last digits of a sum do not part two machines."""
    scales: Floats = np.nan_to_num(detail.pasts.scale, nan=-1).astype(np.float32).astype(np.float64)
    return floats_to_bits(scales)[detail.forecast]
