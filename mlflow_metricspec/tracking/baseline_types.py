"""The types through which `baselines`, `champion` and the `api` package work together to find a baseline.

The baseline is what the model under evaluation, the candidate, is compared with. Some baselines are stored results.
Others must be measured on the candidate's data. Only `api`, a higher layer, can do that, so it hands down a
`BaselineMeasurer`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from ..core.notices import Notice
from ..result.model import Result
from ..result.records import make_run_title

if TYPE_CHECKING:
    from mlflow.entities import Run


class BaselineMeasurer(Protocol):
    """Measures a baseline under the candidate's spec, on the candidate's data. A `threshold` overrides the spec's."""

    needs_outputs: bool
    """Whether the baseline's outputs will be read again, so that a model is run even if its evaluation is stored."""

    def measure_constant(self) -> Result:
        """Measure the constant model, which makes the same prediction for every row."""

    def measure_constant_decisions(self) -> dict[str, Result]:
        """Measure each way to decide all rows alike, and return the results by names such as "flagging every row"."""

    def measure_model(self, model: Any, threshold: float | None) -> Result:
        """Run a model, or the model at a URI, on the data, and measure its outputs."""

    def measure_column(self, name: str, threshold: float | None) -> Result:
        """Measure the outputs that a column of the data holds."""

    def measure_builtin_baseline(self, name: str) -> Result:
        """Measure one of the task's `builtin_baselines`."""

    def digest_inputs(self, inputs: Sequence[str]) -> Mapping[str, str | None]:
        """Return a digest for each of these columns that the data has; None for one that cannot be read here."""


@dataclass(frozen=True)
class LocatedResult:
    """A result that a user referred to, with its name and where it was found."""

    result: Result
    name: str
    """What messages and stored results call it, such as a run id, a path or "constant"."""
    run: Run | None = None
    """The MLflow run that it was read from, if any."""
    notices: Sequence[Notice] = ()
    """The notices that arose in finding it."""

    @property
    def title(self) -> str:
        """The name for a reader, in which a run's id gives way to the run's name."""
        return make_run_title(self.name, self.run.info.run_id, self.run.info.run_name) if self.run else self.name
