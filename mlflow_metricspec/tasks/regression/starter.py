"""What `metricspec init` proposes for a regression."""

from ..sample import SampleColumn
from ..starter import Starter, class_count


class RegressionStarter(Starter):
    @staticmethod
    def recognizes(target: SampleColumn, prediction: SampleColumn | None) -> str | None:
        return None if class_count(target, prediction) else "the target is a number with many values"

    def complete(self, free: list[SampleColumn]) -> None:
        self.metrics = ["mae", "rmse", "r2", "bias"]

    def numeric(self) -> list[SampleColumn]:
        return self.outcomes()
