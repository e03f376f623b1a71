"""Forecasting: a regression whose rows are the next steps of series, each with a history."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
from pydantic import Field

from ...core.base_models import NonEmptyText
from ...core.errors import DataError, quote_values
from ...core.metric import Metric, MetricEntries
from ...core.rows import Array
from ...core.spec_nodes import SpecNode, SpecProblems
from ...table.batch import ColumnUsage, get_column_names
from ...table.columns import Columns, find_column, require_column
from ..base import collect_metrics
from ..decoder import Decoder, RowGrouping
from ..model_output import OutputReader
from ..regression import Regression
from . import metrics
from .charts import Horizon, QuantileCoverage
from .decoder import HORIZON, ROW_ID, ForecastDecoder
from .gathering import SeriesColumns
from .metrics import OfQuantiles, Scaled, level_key
from .outputs import ForecastReader
from .starter import ForecastingStarter
from .worst_series import WorstSeries

_METRICS = collect_metrics(metrics)
_HOW = "Pass it as history= (--history FILE), with the columns of the series, the time and the target."


class ForecastColumns(Columns):
    series: NonEmptyText = "series"
    time: NonEmptyText = "time"
    cutoff: NonEmptyText | None = None
    """For backtests: the last time that a forecast's model had seen. By default a column called `cutoff`, if any."""
    quantiles: dict[str, NonEmptyText] | None = None
    """From each level to its column."""


class Forecasting(Regression):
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
    """Of the spec's own quantiles. A call or a model may give none in their place."""
    is_from_model: bool = Field(default=False, exclude=True)
    is_naive: bool = Field(default=False, exclude=True)

    def check_spec(self, root: SpecNode, entries: MetricEntries, problems: SpecProblems) -> dict[str, Any]:
        super().check_spec(root, entries, problems)
        if self.columns.fold:
            message = "the windows of a backtest are not folds. Name the time at which each was cut as `cutoff`."
            problems.add(root.value["columns"].value["fold"], message)
        levels = self._levels()
        if len(levels) < len(self.columns.quantiles or ()):
            message = "each key must be a different level between 0 and 1, as in {0.1: low, 0.9: high}."
            problems.add(root.value["columns"].value["quantiles"], message)
        for key, entry in entries.items() if levels else ():
            if isinstance(entry.metric, OfQuantiles) and not levels.keys() >= set(needed := entry.metric.levels()):
                message = f"it needs the quantiles {quote_values(needed)}, and `columns.quantiles` has {quote_values(levels)}."
                problems.add(root.value["metrics"].value[key], message)
        return {"stated_levels": tuple(levels)}

    def normalize_settings(self) -> dict[str, Any]:
        found = super().normalize_settings()
        found["columns"] |= {"quantiles": self._levels()} if self.columns.quantiles else {}
        return found

    def list_key_columns(self) -> list[str]:
        cutoff = [] if "cutoff" in self.columns.list_declined_roles() else [self.columns.cutoff or "cutoff"]
        return [self.columns.series, self.columns.time, *cutoff]

    @property
    def default_cluster(self) -> str:
        return self.columns.series

    def needs_auxiliary(self, metric: Metric) -> bool:
        return isinstance(metric, Scaled)

    def as_baseline(self, name: str) -> Self:
        if self.auxiliary is None:
            raise DataError(f"The baseline `{name}` repeats the last season of each series' history. {_HOW}")
        return self.model_copy(update={"is_naive": True})

    def make_target_decoder(self, target: str, names: Sequence[str]) -> ForecastDecoder:
        columns, history = self._series_columns(names, target), None
        cutoff = self.columns.find_role_column("cutoff", names)
        row_grouping = RowGrouping(columns.series, "series")
        if self.auxiliary is not None:
            try:
                history = self._series_columns(theirs := get_column_names(self.auxiliary), self._past_target(theirs))
            except DataError as error:
                raise DataError(f"In the history: {error}") from None
            read: dict[str, ColumnUsage] = {history.time: "key", history.target: "number"}
            row_grouping = replace(
                row_grouping, auxiliary_name="history", auxiliary_key=history.series, auxiliary_columns=read
            )
        derived = [ROW_ID] if find_column(HORIZON, names) else [ROW_ID, HORIZON]
        return ForecastDecoder(
            target=target,
            id=ROW_ID,
            row_grouping=row_grouping,
            derived_columns=derived,
            columns=replace(columns, cutoff=cutoff),
            history=history,
            season=self.season,
            has_implied_cutoff=cutoff is not None and self.columns.cutoff is None,
        )

    def make_decoder(self, target: str, names: Sequence[str], entries: MetricEntries) -> Decoder:
        scaled = {key: entry.metric for key, entry in entries.items() if isinstance(entry.metric, Scaled)}
        if scaled and self.auxiliary is None:
            raise DataError(f"The history of each series is needed to scale {quote_values(scaled)}. {_HOW}")
        quantiles = {q: require_column(name, names, f"the quantile {q}") for q, name in self._levels().items()}
        needy = [key for key, entry in entries.items() if isinstance(entry.metric, OfQuantiles)]
        if needy and not (quantiles or self.stated_levels):
            raise DataError(
                f"Quantiles are needed for {quote_values(needy)}. Name their columns in the spec, as in "
                "`columns: {quantiles: {0.025: low, 0.975: high}}`."
            )
        return replace(
            self.make_target_decoder(target, names),
            prediction=self._prediction(names, quantiles, entries),
            quantiles=quantiles,
            stated_levels=list(quantiles or self.stated_levels),
            is_naive=self.is_naive,
            skips_zeros=any(metric.zeros == "skip" for metric in scaled.values()),
        )

    def make_output_reader(
        self, entries: MetricEntries, chosen_output: str | None, scan_targets: Callable[[], Any]
    ) -> OutputReader:
        return ForecastReader(self.columns, chosen_output, self.columns.quantiles or {})

    @classmethod
    def make_example(cls, random: np.random.Generator, rows: int) -> tuple[Self, dict[str, Array]]:
        values = random.uniform(1, 9, (rows, 11))  # positive, so that logarithms and ratios are defined

        def steps(first: int, last: int) -> dict[str, Array]:
            series, time = (one.ravel() for one in np.mgrid[:rows, first:last])
            return {"series": series, "time": time, "target": values[:, first:last].ravel()}

        table = steps(8, 11)
        point = table["target"] * random.lognormal(0, 0.3, 3 * rows)
        columns = ForecastColumns(quantiles={"0.025": "low", "0.975": "high"})
        outputs = {"prediction": point, "low": point * 0.7, "high": point * 1.4}
        return cls(columns=columns, season=2, auxiliary=steps(0, 8)), table | outputs

    def _levels(self) -> dict[float, str]:
        levels: dict[float, str] = {}
        for level, name in (self.columns.quantiles or {}).items():
            with suppress(ValueError):
                levels |= {level_key(float(level)): name} if 0 < float(level) < 1 else {}
        return dict(sorted(levels.items()))

    def _series_columns(self, names: Sequence[str], target: str) -> SeriesColumns:
        series = require_column(self.columns.series, names, "the series (`columns.series`)")
        return SeriesColumns(series, require_column(self.columns.time, names, "the time (`columns.time`)"), target)

    def _past_target(self, names: Sequence[str]) -> str:
        return require_column(self.columns.target.removesuffix(" in the labels"), names, "the target")

    def _prediction(self, names: Sequence[str], quantiles: dict[float, str], entries: MetricEntries) -> str | None:
        """Without a point forecast, the median serves. A spec of quantile metrics alone needs neither."""
        if not self.columns.prediction and (self.is_from_model or not find_column("prediction", names)):
            if 0.5 in quantiles or not any(
                "prediction" in entry.metric.get_output_kinds() for entry in entries.values()
            ):
                return quantiles.get(0.5)
            if self.is_from_model:
                raise DataError("The model returns quantiles, but neither a point forecast nor the median.")
        return require_column(self.columns.prediction or "prediction", names, "the prediction (`columns.prediction`)")
