"""What `metricspec init` proposes for forecasts."""

import re
from collections.abc import Sequence

from ..sample import SampleColumn
from ..starter import PREDICTION_WORDS, TRUTH_WORDS, NameBasedStarter
from .metrics import level_key

_SERIES = {"series", "unique"}, {"item", "sku", "product", "store", "id"}
_TIME = {"time", "ds", "timestamp", "date"}, {"datetime", "period", "day", "week", "month", "step"}
_LEVEL = re.compile(
    r"(?i)(?:^|.*[^a-z0-9.])(?:(lo|hi)[-_](\d\d(?:\.\d+)?)|(?:[qp]|quantile)_?(\d\d?)|(?:[qp]|quantile)?_?(0\.\d+))$"
)


class ForecastingStarter(NameBasedStarter):
    baseline = "naive"

    def complete(self) -> None:
        levels = {level: one for one in self.free_columns if one.numbers is not None and (level := _level(one))}
        others = [one for one in self.free_columns if one not in levels.values()]
        self.find("cutoff", {"cutoff", "origin"}, among=others)
        self.require("time", *_TIME)
        self.require("series", *_SERIES)
        numbers = [one for one in self.free_columns if one.numbers is not None and one in others]
        target = self.require(
            "target",
            TRUTH_WORDS,
            {"y", "sales", "demand", "value"},
            among=[one for one in numbers if not PREDICTION_WORDS.intersection(one.name_words)],
        )
        numbers = [one for one in numbers if one is not target]
        if (
            not self.find("prediction", PREDICTION_WORDS, {"mean", "median"}, among=numbers)
            and len(fractional := [one for one in numbers if one.has_fractions]) == 1
        ):
            self.assign("prediction", fractional[0])
            self.guess_reasons["prediction"] = "it is the only other column with fractions"
        self.metrics = ["mae", "rmse", "wape", "bias"]
        self.comments = [
            f"{'season: 7':<28}  # the steps in a season",
            "The metrics `mase` and `rmsse`, and the baseline `naive`, need the past of each series: --history FILE.",
        ]
        if levels:
            self.assign("quantiles", {str(level): levels[level] for level in sorted(levels)})
            self.guess_reasons["quantiles"] = "by their names"
            self.metrics.append("wql")
        if lowest := min((level for level in levels if level < 0.5 and level_key(1 - level) in levels), default=None):
            self.metrics.append("coverage")
            self.parameters["coverage"] = {"level": level_key(1 - 2 * lowest)}

    def guess_cluster(self, columns: Sequence[SampleColumn]) -> SampleColumn | None:
        """The series is the cluster."""
        return None


def _level(column: SampleColumn) -> float | None:
    """Of `q90`, `p10` and `0.9`, and of `model-lo-80`, which is the low end of an 80% interval."""
    if not (found := _LEVEL.fullmatch(column.name.strip())):
        return None
    side, interval, percent, fraction = found.groups()
    if side:
        return level_key(0.5 + float(interval) / (200 if side.lower() == "hi" else -200))
    return float(percent) / 100 if percent else float(fraction)
