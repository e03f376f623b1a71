"""What `metricspec init` proposes for a regression."""

from ..sample import SampleColumn
from ..starter import SingleTargetStarter, count_classes


class RegressionStarter(SingleTargetStarter):
    @staticmethod
    def explain_match(target: SampleColumn, prediction: SampleColumn | None) -> str | None:
        return None if count_classes(target, prediction) else "the target is a number with many values"

    def complete(self, free_columns: list[SampleColumn]) -> None:
        self.metrics = ["mae", "rmse", "r2", "bias"]

    def list_numeric_columns(self) -> list[SampleColumn]:
        return self.list_outcome_columns()
