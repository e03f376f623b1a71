"""The decoder of forecasts, which turns a batch of unchecked cells into the checked rows that the metrics read.

The engine hands over batches of whole series, each with its rows in the history. The work has two steps, between which
the engine leaves out any row with a missing value or a weight of 0:

1. `gather` puts the rows in order, and gives each its horizon and its history. These travel with the batch as its
   `detail`, a `ForecastDetail`. As this comes first, a row that is left out does not shift the horizons of the others.
2. `decode` reads the targets and the predictions as for a regression, and adds the quantiles.

A *forecast* is all the rows of one series or, in a backtest, of one series and cutoff. It stays several rows, because a
slice such as `horizon` cuts across it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any, cast

import numpy as np
import pyarrow as pa

from ...core.errors import DataError
from ...core.metric import Metric, MetricEntries, MetricEntry
from ...core.rows import Array, Floats, as_read_only
from ...table.batch import Batch, ColumnUsage
from ...table.cells import BatchCells, Cells
from ...table.hashing import Hashes, floats_to_bits
from ..decoder import CountedCases, CountedNotice, DecodedBatch, GatheredBatch, read_key_texts
from ..regression import NumberDecoder
from ..watched_outputs import WatchedOutput, WatchedValues, make_watched_values
from . import notices
from .detail import ForecastDetail
from .forecasts import ForecastBatch, SeriesColumns, gather_forecasts
from .metrics import MEDIAN_LEVEL, QuantileMetric, ScaledMetric
from .quantiles import QuantileColumns
from .series import SeriesCells, refuse_twins

ROW_ID_COLUMN = "the series and the time"
"""The column of row ids that `gather` adds. Its name reads well in an error message."""
SERIES_COLUMN = "the id of the series"
"""The column of series that `gather` adds, since the table may have several columns for them, or none."""
HORIZON_COLUMN = "horizon"
"""The column of horizons that `gather` adds, unless the table has one of that name."""

_MAX_STEP_RATIO = 1.5  # a step counts as longer than the others if it is over this many times the shortest

_STALE_HISTORY = CountedNotice(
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
    sliced_by=HORIZON_COLUMN,
)
_SPACED_INTEGERS = CountedNotice(
    notices.UNCERTAIN_HORIZONS,
    "Horizons count integer times one by one, but some forecasts' times lie evenly further apart, as a spreadsheet's "
    "day numbers do in weekly data: {cases}. Pass a history, write the times as dates, or add a column `horizon`.",
    sliced_by=HORIZON_COLUMN,
)
_CROSSED = CountedNotice(notices.CROSSED_QUANTILES, "In some rows a quantile is above that of a higher level: {cases}.")


@dataclass(frozen=True, kw_only=True)
class ForecastDecoder(NumberDecoder):
    """Reads forecasts from one table, and their history from another if there is one."""

    columns: SeriesColumns
    history_columns: SeriesColumns | None = None
    season: int = 1
    """The number of steps in a season."""
    scales_from_first_sale: bool = False
    """Whether a scale leaves out the zeros with which a history begins."""
    quantile_columns: QuantileColumns = field(default_factory=QuantileColumns)
    stated_levels: Sequence[float] = ()
    """The levels of the spec's quantiles. A model without quantiles records them too, so that its result compares."""
    is_naive: bool = False
    """Whether the seasonal naive forecast takes the place of the model's."""
    skips_unscaled: bool = False
    """Whether a metric has `zeros: skip`, and so leaves out the forecasts whose history gives no scale."""
    has_implied_cutoff: bool = False
    """Whether the cutoffs come from a column that is called `cutoff`, but that the spec does not name."""

    ids_may_repeat = True  # `gather` refuses a repeated time itself, with a message that names the series

    @property
    def sliceable_columns(self) -> Sequence[str]:
        return [HORIZON_COLUMN] if HORIZON_COLUMN in self.derived_columns else []

    @property
    def has_predictions(self) -> bool:
        return self.prediction is not None or MEDIAN_LEVEL in self.quantile_columns.levels

    def get_outputs_by_role(self) -> dict[str, Any]:
        return super().get_outputs_by_role() | {"quantiles": self.quantile_columns.to_setting()}

    def list_required_columns(self) -> list[tuple[str | None, ColumnUsage]]:
        return [*super().list_required_columns(), *self.quantile_columns.list_usages()]

    def list_optional_columns(self) -> list[tuple[str | None, ColumnUsage]]:
        return [(name, "key") for name in (*self.columns.series, self.columns.time, self.columns.cutoff)]

    def get_numeric_output_usages(self) -> dict[str, ColumnUsage]:
        return {} if self.is_naive else super().get_numeric_output_usages()

    def get_watched_outputs(self, entries: MetricEntries) -> dict[str, WatchedOutput]:
        """Return the point forecast as `prediction` or, if there is none, the quantile nearest to the median."""
        if self.prediction or not self.quantile_columns.levels:
            return super().get_watched_outputs(entries)
        usages = dict(self.quantile_columns.list_usages())
        return {"prediction": WatchedOutput(usages, "numbers", self._read_middle_quantile)}

    def _read_middle_quantile(self, columns: Sequence[Cells]) -> WatchedValues:
        names = dict(self.quantile_columns.list_usages())
        quantiles = self.quantile_columns.read(dict(zip(names, columns, strict=True)), allows_missing=True)
        return make_watched_values(columns, quantiles[min(quantiles, key=lambda level: abs(level - MEDIAN_LEVEL))])

    def explain_undefined(self, metric: Metric) -> str | None:
        has_quantiles = self.constant is None and bool(self.quantile_columns.levels)
        if isinstance(metric, QuantileMetric) and not has_quantiles:
            return "these forecasts have no quantiles"
        return super().explain_undefined(metric)

    def get_implied_parameters(self, entry: MetricEntry) -> dict[str, Any]:
        parameters: dict[str, Any] = {}
        if isinstance(entry.metric, ScaledMetric):
            parameters["season"] = self.season
            if self.scales_from_first_sale:
                parameters["scale_from"] = "first_sale"
        if isinstance(entry.metric, QuantileMetric) and not entry.metric.list_needed_levels():  # it uses them all
            parameters["levels"] = list(self.stated_levels)
        return parameters

    def gather(self, batch: Batch) -> GatheredBatch:
        """Return the rows in the order of series, cutoff and time, with their ids, horizons and histories."""
        tables = [(batch, self.columns.series)]
        if self.history_columns and batch.auxiliary is not None:
            tables.append((batch.auxiliary, self.history_columns.series))
        batch.compute_once((refuse_twins, self.columns, self.history_columns), partial(refuse_twins, tables))
        if not len(batch):
            return GatheredBatch(batch)
        settings = (self.columns, self.history_columns, self.season, self.scales_from_first_sale)
        try:
            forecasts, detail = batch.compute_once(settings, partial(gather_forecasts, batch, *settings))
        except DataError as error:
            if self.has_implied_cutoff and "cutoff" in str(error).casefold():
                advice = "holds no cutoffs of a backtest, state `columns: {cutoff: null}`"
                error.args = (f"{error} If column {self.columns.cutoff!r} {advice}.",)
            raise

        # `forecasts.batch` may have the outputs of the model that read this batch before.
        sorted_batch = batch if forecasts.row_order is None else batch.take(forecasts.row_order)
        columns = {
            **sorted_batch.columns,
            ROW_ID_COLUMN: forecasts.row_ids,
            SERIES_COLUMN: forecasts.compute_series_ids(),
        }
        if HORIZON_COLUMN in self.derived_columns:
            columns[HORIZON_COLUMN] = pa.array(detail.horizon)
        gathered = replace(sorted_batch, columns=columns, detail=detail)
        return GatheredBatch(gathered, self._count_notice_cases(forecasts, detail, BatchCells(sorted_batch)))

    def decode(self, batch_cells: BatchCells, profiling: bool) -> DecodedBatch:
        decoded = super().decode(batch_cells, profiling)
        detail = cast(ForecastDetail, batch_cells.batch.detail)
        if batch_cells.kept_rows is not None:
            detail = detail.take(batch_cells.kept_rows)

        quantiles = self.quantile_columns.read(batch_cells.cells, allows_missing=False)
        prediction = decoded.rows.prediction
        if self.prediction is None and self.constant is None:
            prediction = quantiles.get(MEDIAN_LEVEL, prediction)
        if self.is_naive:
            prediction, quantiles = detail.predict_seasonal_naive(self.season, list(quantiles))
        if self.constant is not None:
            quantiles = {}
        detail = replace(detail, quantiles=quantiles)

        rows = replace(
            decoded.rows,
            prediction=as_read_only(prediction),
            detail=detail,
            dates=detail.instants,
            identify=partial(self._name_rows, batch_cells),
        )
        history_fingerprint = {"history": partial(_hash_scales, detail)} if self.history_columns else {}
        return DecodedBatch(rows, decoded.target_fingerprint_values, auxiliary_fingerprint_values=history_fingerprint)

    def _count_notice_cases(
        self, forecasts: ForecastBatch, detail: ForecastDetail, batch_cells: BatchCells
    ) -> dict[CountedNotice, CountedCases]:
        """Return each notice that the batch gives cause for, with the forecasts or rows that do."""
        cases = {}

        def count(notice: CountedNotice, series: SeriesCells, is_affected: Array) -> None:
            if is_affected.any():
                cases[notice] = series.count_cases(np.flatnonzero(is_affected))

        histories = detail.histories
        is_stale = (histories.steps_to_horizon_1 > 1) & (histories.lengths > 0)
        count(_STALE_NAIVE if self.is_naive else _STALE_HISTORY, histories.series, is_stale)
        if self.history_columns:
            count(_NO_HISTORY, histories.series, histories.lengths == 0)
        if HORIZON_COLUMN in self.derived_columns:
            count(_LONGER_STEPS, histories.series, _find_longer_steps(forecasts, detail))
            count(_SPACED_INTEGERS, histories.series, _find_spaced_integers(forecasts, detail))
        if self.skips_unscaled:
            count(_SKIPPED, histories.series, ~(histories.scale > 0))  # true for NaN too

        quantiles = self.quantile_columns.read(batch_cells.cells, allows_missing=True)
        if len(quantiles) > 1:
            is_crossed = np.any([lower > higher for lower, higher in pairwise(quantiles.values())], axis=0)
            count(_CROSSED, forecasts.series_cells, is_crossed)
        return cases

    def _name_rows(self, batch_cells: BatchCells, indexes: Array) -> list[str]:
        """Return a name such as "tea at 2026-01-31" for each of these rows."""
        names = read_key_texts(batch_cells.cells[self.columns.time], indexes)
        if not self.columns.series:
            return names
        series = SeriesCells([batch_cells.cells[name] for name in self.columns.series], len(batch_cells), str)
        return [f"{series.read_name(row)} at {time}" for row, time in zip(indexes.tolist(), names, strict=True)]


def _find_longer_steps(forecasts: ForecastBatch, detail: ForecastDetail) -> Array:
    """Return a mask of the forecasts whose step no history confirms, and is clearly longer than that of another.

    Without a history, a daily series whose only row is two days after its cutoff seems to move in steps of two days.
    That row then gets the horizon 1.
    """
    lacks_history = detail.histories.lengths < 2  # it takes two values to show a step
    if forecasts.cutoffs is None or forecasts.has_windows or not lacks_history.any():
        return np.zeros(len(lacks_history), bool)
    step_lengths = detail.histories.step_lengths
    return np.asarray(lacks_history & (step_lengths > _MAX_STEP_RATIO * step_lengths.min()))


def _find_spaced_integers(forecasts: ForecastBatch, detail: ForecastDetail) -> Array:
    """Return a mask of the forecasts whose step no history confirms, and whose horizons run as 1, 8, 15 do."""
    lacks_history = detail.histories.lengths < 2
    if forecasts.times.kind != "integers" or not lacks_history.any():
        return np.zeros(len(lacks_history), bool)
    first_rows = forecasts.first_rows
    steps_since_first_row = detail.horizon - detail.horizon[first_rows][detail.forecast]
    has_several_steps = np.diff(first_rows, append=len(detail.horizon)) > 2
    return np.asarray(lacks_history & has_several_steps & (np.gcd.reduceat(steps_since_first_row, first_rows) > 1))


def _hash_scales(detail: ForecastDetail) -> Hashes:
    """Return the bits of each row's scale, which stand for the history in the data's fingerprint.

    The scales are rounded to float32, so that the last digits of a sum do not give two machines different fingerprints.
    """
    scales: Floats = np.nan_to_num(detail.histories.scale, nan=-1).astype(np.float32).astype(np.float64)
    return floats_to_bits(scales)[detail.forecast]
