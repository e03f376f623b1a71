"""The base class of every chart, built in or not."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from ..core.metric import Metric
from ..core.rows import Reads
from ..core.spec_parts import SpecPart
from ..core.statistic import Statistic
from ..result.model import BaselineInfo, Chart, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


EVERY_TASK = ("every task",)
"""As `tasks`, for a chart that shows the result's own values."""


@dataclass(frozen=True)
class Setting:
    """What a chart may know of the evaluation that it belongs to."""

    task: str
    outputs: frozenset[Reads]
    """What the data has: 'prediction', and perhaps 'score'. In `chart`, also 'probability' if scores lie in [0, 1]."""
    threshold: float | None
    """The operating threshold; None when the predicted labels come with the data, or the task is not binary."""
    metrics: Mapping[str, Metric]
    """The spec's metrics, without those that state a threshold of their own."""
    artifacts: Mapping[str, Artifact]
    sliced: bool
    classes: Sequence[str] = ()
    """Known in `chart` only. In the statistics' order, which for a binary task is negative, positive."""
    class_order: Sequence[int] = ()
    """Indexes into `classes`, in the order that the spec asks for."""
    folded: bool = False
    """Whether the rows are a cross-validation's. A chart's statistics pool its folds."""
    periods: frozenset[str | None] = frozenset()
    """Of the spec's slices, with None for those that are not periods."""
    has_gaps: bool = False
    """Whether a gate sets a slice's values against each other."""
    score_sign: int = 1
    """-1 under `score_kind: negative`. Statistics then see the scores negated, and `threshold` is the spec's own."""


class Artifact(SpecPart):
    """A picture and its table. Its fields are its options in the spec."""

    name: ClassVar[str]
    tasks: ClassVar[tuple[str, ...]]
    by_default: ClassVar[bool] = False
    """Whether a spec without `artifacts` gets it, when the data has what its statistics read."""
    labels_are_optional: ClassVar[bool] = False
    """Whether it reads predicted labels, but is also drawn where `chart` finds no 'prediction' among the outputs."""

    @abstractmethod
    def statistics(self, setting: Setting) -> Sequence[Statistic]:
        """What it needs from the data, over all rows."""

    @abstractmethod
    def chart(self, setting: Setting, *views: Any, **_: Any) -> Chart | None:
        """The numbers to store, from one argument per statistic; None when there is nothing to show.

        A per-class statistic arrives as a list: one view for a binary task, else one for each class.
        """

    @abstractmethod
    def draw(self, figure: Figure, result: Result) -> None:
        """Draw on an empty figure from the result alone, since the data is gone by now.

        The numbers are in `result.charts[self.name]`, and a baseline's in `result.baseline.charts`.
        """

    def table(self, result: Result) -> Mapping[str, Sequence[Any]]:
        """The columns of its CSV file. Override it to show what is known only later, such as differences."""
        return result.charts[self.name].table


class Overlay(Artifact):
    """A chart that is drawn over the charts of any number of baselines."""

    def draw(self, figure: Figure, result: Result) -> None:
        self.draw_over(figure, result, [result.baseline] if result.baseline else [])

    @abstractmethod
    def draw_over(self, figure: Figure, result: Result, baselines: Sequence[BaselineInfo]) -> None: ...


@dataclass(frozen=True)
class Listing:
    """A table of text, whose first column names the rows."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    footer: str = ""


class Listed(Artifact):
    """A chart whose labels a picture cuts short, so that the page also gives them as text."""

    @abstractmethod
    def listings(self, result: Result, most: int) -> Sequence[Listing]:
        """Each with up to `most` rows."""
