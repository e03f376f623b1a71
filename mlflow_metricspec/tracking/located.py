"""A baseline that has been found, and the table on which one can be measured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ..core.notices import Notice
from ..result.model import Result


class Bench(Protocol):
    """The candidate's spec and data, on which a baseline can be measured."""

    def constant(self) -> Result: ...

    def constant_decisions(self) -> dict[str, Result]: ...

    def measure(self, model: Any, threshold: float | None) -> Result:
        """`threshold` overrules the spec's."""

    def digest_inputs(self, inputs: Sequence[str]) -> Mapping[str, str | None]:
        """Return a digest for each of these columns that the table has; None for one that cannot be read here."""

    def column(self, name: str, threshold: float | None) -> Result: ...

    def of_task(self, name: str) -> Result:
        """One of the task's `own_baselines`."""


@dataclass(frozen=True)
class LocatedResult:
    result: Result
    name: str
    run: Any = None
    """The MLflow run that it was read from."""
    notices: Sequence[Notice] = ()
    """Those that arose in finding it."""

    @property
    def title(self) -> str:
        """A run's name tells a reader more than its id, whose start keeps runs of one name apart."""
        if not self.run or not self.run.info.run_name or not self.name.startswith(run_id := self.run.info.run_id):
            return self.name
        return f"{self.run.info.run_name}{self.name.removeprefix(run_id)} ({run_id[:8]})"
