"""Guesses the spec that `metricspec init --task forecasting` writes, from the names of the table's columns."""

import re
from collections.abc import Sequence

from ..sample import SampleColumn
from ..starter import PREDICTION_WORDS, TRUTH_WORDS, NameBasedStarter
from .metrics import MEDIAN_LEVEL, round_level

# For each role, sets of words that suggest it in a column's name. An earlier set wins over a later one.
_SERIES_WORD_SETS = ({"series", "unique"}, {"item", "sku", "product", "store", "id"})
_TIME_WORD_SETS = ({"time", "ds", "timestamp", "date"}, {"datetime", "period", "day", "week", "month", "step"})
_TARGET_WORD_SETS = (TRUTH_WORDS, {"y", "sales", "demand", "value"})
_PREDICTION_WORD_SETS = (PREDICTION_WORDS, {"mean", "median"})

_QUANTILE_NAME = re.compile(
    r"""
    (?:.*[^a-z0-9.])??                                  # any prefix that ends in a separator, such as "model-"
    (?: (?P<side>lo|hi)[-_](?P<width>\d\d(?:\.\d+)?)    # lo-80: the low end of an 80% interval
      | (?:[qp]|quantile)_?(?P<percent>\d\d?)           # q90, p10
      | (?:[qp]|quantile)?_?(?P<fraction>0\.\d+)        # 0.9, q0.9
    )
    """,
    re.IGNORECASE | re.VERBOSE,
)


class ForecastingStarter(NameBasedStarter):
    """The guesses for forecasts: the series, the time, the target, and any cutoff, point forecast and quantiles."""

    baseline = "naive"

    def complete(self) -> None:
        quantile_columns = _find_quantile_columns(self.free_columns)

        def list_candidates() -> list[SampleColumn]:
            return [column for column in self.free_columns if column not in quantile_columns.values()]

        self.find("cutoff", {"cutoff", "origin"}, among=list_candidates())
        self.require("time", *_TIME_WORD_SETS)
        self.require("series", *_SERIES_WORD_SETS)
        self._assign_target_and_prediction([column for column in list_candidates() if column.numbers is not None])

        self.metrics = ["mae", "rmse", "wape", "bias"]
        self.comments = [
            f"{'season: 7':<28}  # the steps in a season",
            "The metrics `mase` and `rmsse`, and the baseline `naive`, need the past of each series: --history FILE.",
        ]
        if quantile_columns:
            self._propose_quantiles(quantile_columns)

    def guess_cluster(self, columns: Sequence[SampleColumn]) -> SampleColumn | None:
        """Return None, since the bootstrap already resamples whole series."""
        return None

    def _assign_target_and_prediction(self, numeric_columns: list[SampleColumn]) -> None:
        possible_targets = [column for column in numeric_columns if PREDICTION_WORDS.isdisjoint(column.name_words)]
        target = self.require("target", *_TARGET_WORD_SETS, among=possible_targets)

        possible_predictions = [column for column in numeric_columns if column is not target]
        if self.find("prediction", *_PREDICTION_WORD_SETS, among=possible_predictions):
            return
        with_fractions = [column for column in possible_predictions if column.has_fractions]
        if len(with_fractions) == 1:
            self.assign("prediction", with_fractions[0])
            self.guess_reasons["prediction"] = "it is the only other column with fractions"

    def _propose_quantiles(self, columns_by_level: dict[float, SampleColumn]) -> None:
        """Name the quantiles, and add `wql` and the `coverage` of the widest central interval that they form."""
        self.assign("quantiles", {str(level): columns_by_level[level] for level in sorted(columns_by_level)})
        self.guess_reasons["quantiles"] = "by their names"
        self.metrics.append("wql")
        low_ends = [
            level for level in columns_by_level if level < MEDIAN_LEVEL and round_level(1 - level) in columns_by_level
        ]
        if low_ends:
            self.metrics.append("coverage")
            self.parameters["coverage"] = {"level": round_level(1 - 2 * min(low_ends))}


def _find_quantile_columns(columns: list[SampleColumn]) -> dict[float, SampleColumn]:
    """Return, by level, the numeric columns that are named like a quantile."""
    columns_by_level = {}
    for column in columns:
        level = _parse_level(column.name)
        if level and column.numbers is not None:
            columns_by_level[level] = column
    return columns_by_level


def _parse_level(name: str) -> float | None:
    """Return the level of a quantile from a name such as `q90`, `p10`, `0.9` or `model-lo-80`, or None for another."""
    match = _QUANTILE_NAME.fullmatch(name.strip())
    if match is None:
        return None
    if match["side"]:
        half_width = float(match["width"]) / 200
        return round_level(MEDIAN_LEVEL + half_width if match["side"].lower() == "hi" else MEDIAN_LEVEL - half_width)
    if match["percent"]:
        return float(match["percent"]) / 100
    return float(match["fraction"])
