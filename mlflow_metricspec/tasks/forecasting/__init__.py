"""The forecasting task: a regression whose rows are the next steps of time series, each of which has a history.

    __init__.py   The task with its spec keys and columns, and the reader of a model's outputs.
    decoder.py    Turns a batch of the table into checked rows, and gives notices on odd forecasts.
    forecasts.py  Puts a batch's rows in order, and gives each its horizon and its history. The metrics read that.
    history.py    Checks and sorts the history, and computes each forecast's scale.
    timeline.py   Counts the steps between times, in the calendar that fits each series.
    metrics.py    The metrics that a regression lacks: scaled errors, and the metrics of quantiles.
    notices.py    The kinds of notice that a forecast can give.
    charts.py     The charts `horizon`, `quantile_coverage` and `worst_series`.
    starter.py    The spec that `metricspec init` proposes.

The table has a row for each series and time. A *forecast* is all the rows of one series or, in a backtest, of one
series and *cutoff*, which is the last time that the model had seen. A row's *horizon* is how many steps ahead it lies.
The *history* holds the past values of the series. The user passes it as `history=`, and the code knows it as the
*auxiliary table*. docs/forecasting.md describes both tables.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic import Field

from ...core.base_models import NonEmptyText
from ...core.errors import DataError, quote_values
from ...core.metric import Metric, MetricEntries
from ...core.rows import Array
from ...core.spec_nodes import SpecNode, SpecProblems
from ...table.batch import get_column_names
from ...table.columns import Columns, find_column, require_column
from ..base import collect_metrics
from ..decoder import Decoder, RowGrouping
from ..model_output import PREDICTION_COLUMN, ModelOutput, OutputReader
from ..regression import Regression
from . import metrics
from .charts import Horizon, QuantileCoverage, WorstSeries
from .decoder import HORIZON_COLUMN, ROW_ID_COLUMN, ForecastDecoder
from .forecasts import SeriesColumns
from .metrics import MEDIAN_LEVEL, QuantileMetric, ScaledMetric, round_level
from .starter import ForecastingStarter

_METRICS = collect_metrics(metrics)
_HISTORY_ADVICE = "Pass it as history= (--history FILE), with the columns of the series, the time and the target."


class ForecastColumns(Columns):
    """The roles of a forecast's columns. The history has the series, the time and the target under the same names."""

    series: NonEmptyText = "series"
    time: NonEmptyText = "time"
    cutoff: NonEmptyText | None = None
    """For backtests: the last time that a forecast's model had seen. By default a column called `cutoff`, if any."""
    quantiles: dict[str, NonEmptyText] | None = None
    """The column of each predicted quantile, by its level, as in {"0.1": "low", "0.9": "high"}."""


class Forecasting(Regression):
    """Point and quantile forecasts of many time series. Every metric and chart of a regression works here too."""

    name = "forecasting"
    metrics = _METRICS
    charts = (Horizon, QuantileCoverage, WorstSeries)
    starter = ForecastingStarter
    builds_on = Regression.name
    keys_locked_by_gates = ("season",)
    auxiliary_argument = "history"
    builtin_baselines = ("naive",)

    columns: ForecastColumns = ForecastColumns()
    season: int = Field(default=1, ge=1, le=10**6, description="Forecasting: the number of steps in a season.")
    stated_levels: tuple[float, ...] = Field(default=(), exclude=True)
    """The levels of the spec's quantiles. They are kept when a model or a column without quantiles is evaluated."""
    is_from_model: bool = Field(default=False, exclude=True)
    """Whether `columns` names a model's outputs, in which case the table's own column `prediction` must not be read."""
    is_naive: bool = Field(default=False, exclude=True)
    """Whether the baseline `naive` is evaluated, which repeats the last season of each history."""

    def check_spec(self, root: SpecNode, entries: MetricEntries, problems: SpecProblems) -> dict[str, Any]:
        super().check_spec(root, entries, problems)
        if self.columns.fold:
            message = "the windows of a backtest are not folds. Name the time at which each was cut as `cutoff`."
            problems.add(root.value["columns"].value["fold"], message)

        levels = list(self._parse_quantile_columns())
        if len(levels) < len(self.columns.quantiles or ()):
            message = "each key must be a different level between 0 and 1, as in {0.1: low, 0.9: high}."
            problems.add(root.value["columns"].value["quantiles"], message)
        for key, entry in entries.items():
            needed = entry.metric.list_needed_levels() if isinstance(entry.metric, QuantileMetric) else []
            if levels and not set(needed).issubset(levels):  # `make_decoder` deals with a spec without any quantiles
                message = (
                    f"it needs the quantiles {quote_values(needed)}, "
                    f"and `columns.quantiles` has {quote_values(levels)}."
                )
                problems.add(root.value["metrics"].value[key], message)
        return {"stated_levels": tuple(levels)}

    def normalize_settings(self) -> dict[str, Any]:
        settings = super().normalize_settings()
        if self.columns.quantiles:
            settings["columns"]["quantiles"] = self._parse_quantile_columns()
        return settings

    def list_key_columns(self) -> list[str]:
        names = [self.columns.series, self.columns.time]
        if "cutoff" not in self.columns.list_declined_roles():
            names.append(self.columns.cutoff or "cutoff")
        return names

    @property
    def default_cluster(self) -> str:
        """The column of series. The errors within a series are correlated, so the bootstrap draws whole series."""
        return self.columns.series

    def needs_auxiliary(self, metric: Metric) -> bool:
        return isinstance(metric, ScaledMetric)

    def as_baseline(self, name: str) -> Self:
        if self.auxiliary is None:
            raise DataError(f"The baseline `{name}` repeats the last season of each series' history. {_HISTORY_ADVICE}")
        return self.model_copy(update={"is_naive": True})

    def make_output_reader(
        self, entries: MetricEntries, chosen_output: str | None, scan_targets: Callable[[], Any]
    ) -> OutputReader:
        return ForecastOutputReader(self.columns, chosen_output, self.columns.quantiles or {})

    def make_target_decoder(self, target: str, names: Sequence[str]) -> ForecastDecoder:
        columns = self._require_series_columns(names, target)
        cutoff = self.columns.find_role_column("cutoff", names)
        history = self._require_history_columns()
        row_grouping = RowGrouping(columns.series, "series")
        if history is not None:
            row_grouping = replace(
                row_grouping,
                auxiliary_name="history",
                auxiliary_key=history.series,
                auxiliary_columns={history.time: "key", history.target: "number"},
            )
        derived_columns = [ROW_ID_COLUMN]
        if not find_column(HORIZON_COLUMN, names):
            derived_columns.append(HORIZON_COLUMN)
        return ForecastDecoder(
            target=target,
            id=ROW_ID_COLUMN,
            row_grouping=row_grouping,
            derived_columns=derived_columns,
            columns=replace(columns, cutoff=cutoff),
            history_columns=history,
            season=self.season,
            has_implied_cutoff=cutoff is not None and self.columns.cutoff is None,
        )

    def make_decoder(self, target: str, names: Sequence[str], entries: MetricEntries) -> Decoder:
        scaled = {key: entry.metric for key, entry in entries.items() if isinstance(entry.metric, ScaledMetric)}
        if scaled and self.auxiliary is None:
            raise DataError(f"The history of each series is needed to scale {quote_values(scaled)}. {_HISTORY_ADVICE}")

        quantile_columns = {
            level: require_column(name, names, f"the quantile {level}")
            for level, name in self._parse_quantile_columns().items()
        }
        levels = list(quantile_columns or self.stated_levels)
        quantile_metric_keys = [key for key, entry in entries.items() if isinstance(entry.metric, QuantileMetric)]
        if quantile_metric_keys and not levels:
            raise DataError(
                f"Quantiles are needed for {quote_values(quantile_metric_keys)}. Name their columns in the spec, as in "
                "`columns: {quantiles: {0.025: low, 0.975: high}}`."
            )
        return replace(
            self.make_target_decoder(target, names),
            prediction=self._choose_prediction_column(names, quantile_columns, entries),
            quantile_columns=quantile_columns,
            stated_levels=levels,
            is_naive=self.is_naive,
            skips_unscaled=any(metric.skips_unscaled for metric in scaled.values()),
        )

    @classmethod
    def make_example(cls, random: np.random.Generator, rows: int) -> tuple[Self, dict[str, Array]]:
        past_steps = 8
        all_steps = 11
        values = random.uniform(1, 9, (rows, all_steps))  # positive, so that logarithms and ratios are defined

        def make_table(start: int, end: int) -> dict[str, Array]:
            series, time = np.mgrid[:rows, start:end]
            return {"series": series.ravel(), "time": time.ravel(), "target": values[:, start:end].ravel()}

        table = make_table(past_steps, all_steps)
        prediction = table["target"] * random.lognormal(0, 0.3, len(table["target"]))
        outputs = {"prediction": prediction, "low": prediction * 0.7, "high": prediction * 1.4}
        columns = ForecastColumns(quantiles={"0.025": "low", "0.975": "high"})
        return cls(columns=columns, season=2, auxiliary=make_table(0, past_steps)), table | outputs

    def _parse_quantile_columns(self) -> dict[float, str]:
        """Return `columns.quantiles` with numbers as keys, lowest first. Keys that are not levels are left out."""
        names_by_level = {}
        for key, name in (self.columns.quantiles or {}).items():
            try:
                level = float(key)
            except ValueError:
                continue
            if 0 < level < 1:
                names_by_level[round_level(level)] = name
        return dict(sorted(names_by_level.items()))

    def _require_series_columns(self, names: Sequence[str], target: str) -> SeriesColumns:
        return SeriesColumns(
            series=require_column(self.columns.series, names, "the series (`columns.series`)"),
            time=require_column(self.columns.time, names, "the time (`columns.time`)"),
            target=target,
        )

    def _require_history_columns(self) -> SeriesColumns | None:
        """Return the history's columns, or None if there is no history. Raises DataError if it lacks one."""
        if self.auxiliary is None:
            return None
        # Joining `labels=` may have added this suffix to the target's name, but the history has the original name.
        target_name = self.columns.target.removesuffix(" in the labels")
        try:
            names = get_column_names(self.auxiliary)
            return self._require_series_columns(names, require_column(target_name, names, "the target"))
        except DataError as error:
            raise DataError(f"In the history: {error}") from None

    def _choose_prediction_column(
        self, names: Sequence[str], quantile_columns: dict[float, str], entries: MetricEntries
    ) -> str | None:
        """Return the column of the point forecast, or else that of the median, or None if no metric needs either."""
        has_point_forecast = self.columns.prediction or (not self.is_from_model and find_column("prediction", names))
        if not has_point_forecast:
            if MEDIAN_LEVEL in quantile_columns:
                return quantile_columns[MEDIAN_LEVEL]
            if not any("prediction" in entry.metric.get_output_kinds() for entry in entries.values()):
                return None
            if self.is_from_model:
                raise DataError("The model returns quantiles, but neither a point forecast nor the median.")
        return require_column(self.columns.prediction or "prediction", names, "the prediction (`columns.prediction`)")


@dataclass
class ForecastOutputReader(OutputReader):
    """Reads what a model returned: a point forecast, the quantiles that the spec names, or both."""

    quantiles: dict[str, str] = field(default_factory=dict)
    """The spec's `columns.quantiles`: for each level, the name of the model's output."""

    def read(self, output: ModelOutput) -> dict[str, pa.Array]:
        """Return the point forecast and the quantiles. Raises DataError if only some of the quantiles are there."""
        columns = {}
        missing_names = []
        for level, name in self.quantiles.items():
            named_column = output.find_named(name)
            if named_column is None:
                missing_names.append(name)
            else:
                _, values = named_column
                columns[_name_quantile_column(level)] = values
        if columns and missing_names:
            raise DataError(
                f"The model returns no column {quote_values(missing_names)}, which `columns.quantiles` names."
            )

        has_other_outputs = len(output.columns) > len(columns)
        if has_other_outputs or output.find_named(self.chosen_output, self.columns.prediction):
            columns |= super().read(output)
        return columns

    def get_task_updates(self, names: Sequence[str]) -> dict[str, Any]:
        """Point `columns` at the model's outputs. A model without quantiles then has none, even if the table has."""
        added_names = {level: _name_quantile_column(level) for level in self.quantiles}
        roles = {
            "prediction": PREDICTION_COLUMN if PREDICTION_COLUMN in names else None,
            "quantiles": {level: name for level, name in added_names.items() if name in names},
        }
        return {"columns": self.columns.model_copy(update=roles), "is_from_model": True}


def _name_quantile_column(level: str) -> str:
    """Return the name under which a model's quantile is added to the table."""
    return f"the model's quantile {level}"
