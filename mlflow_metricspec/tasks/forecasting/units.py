"""The units of a forecast, for the rows behind a number: its series or, in a table of one series, its rows."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import pyarrow as pa

from ...core.metric import Metric, MetricEntries
from ...core.rows import Array, Rows
from ...result.examples import Unit
from ...table.cells import Cells
from ..decoder import Decoder
from ..regression.metrics import MAE
from ..units import Description, MeasuredOutputs, MetricLoss, NamedLoss, ShownModel, Units
from .decoder import ForecastDecoder
from .detail import ForecastDetail
from .metrics import MASE, ScaledMean


class SeriesUnits(Units):
    """A series' natural loss is its MASE or, if the spec has no scaled metric, its MAE. All its cutoffs count."""

    def get_unit(self, decoder: Decoder, id_column: str | None) -> Unit:
        assert isinstance(decoder, ForecastDecoder)
        return "series" if decoder.columns.series else "row"

    def has_natural_loss(self, entries: MetricEntries) -> bool:
        needs_point_forecast = any("prediction" in entry.metric.get_output_kinds() for entry in entries.values())
        return needs_point_forecast or super().has_natural_loss(entries)

    def choose_natural_loss(self, models: Sequence[MeasuredOutputs]) -> NamedLoss | None:
        if not models[0].decoder.has_predictions:  # there are only quantiles
            return super().choose_natural_loss(models)
        loss = make_point_loss(has_scaled_metric(entry.metric for entry in models[0].entries.values()))
        return NamedLoss(loss.metric.name, [loss if model.decoder.has_predictions else None for model in models])

    def read_ids(self, rows: Rows, id_cells: Cells | None, first_rows: Array) -> pa.Array:
        """Return the names of the series or, if the table has only one, the times of the rows."""
        detail: ForecastDetail = rows.detail
        series = detail.histories.series.take(detail.forecast[first_rows])
        if len(series.columns) == 1:
            return series.columns[0].to_plain_array()
        assert rows.identify is not None
        names = map(series.read_name, range(len(first_rows))) if series.columns else rows.identify(first_rows)
        return pa.array(list(names), pa.string())

    def describe(self, rows: Rows, bounds: Array, model: ShownModel) -> list[Description]:
        """Return each series' targets and forecasts as lists, in the order of cutoff and time."""
        detail: ForecastDetail = rows.detail
        outputs = {"prediction": rows.prediction} if len(rows.prediction) else {}
        if len(detail.quantiles) > 1:
            outputs |= {"low": detail.quantiles[min(detail.quantiles)], "high": detail.quantiles[max(detail.quantiles)]}
        # In a table of one series, a unit is a row, and has numbers in place of lists.
        spans = [slice(start, end) if detail.histories.series.columns else start for start, end in pairwise(bounds)]
        return [
            Description(rows.target[span].tolist(), {role: values[span].tolist() for role, values in outputs.items()})
            for span in spans
        ]


def has_scaled_metric(metrics: Iterable[Metric]) -> bool:
    """Return whether any of the metrics is scaled. Only then is there sure to be a history to scale by."""
    return any(isinstance(statistic, ScaledMean) for metric in metrics for statistic in metric.statistics())


def make_point_loss(is_scaled: bool) -> MetricLoss:
    """Return the natural loss of point forecasts: their MASE, or else their MAE."""
    return MetricLoss(MASE(zeros="skip") if is_scaled else MAE())
