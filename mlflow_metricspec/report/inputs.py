"""The two inputs of every section builder: the `Subject` that a report is about, and the `Layout` of its medium.

The *candidate* is the model that was evaluated, and a *baseline* is a model that it was compared with.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..analysis.gates import pick_worst_verdict
from ..analysis.leaderboard import Leaderboard
from ..result.model import Result
from ..result.records import Verdict
from .document import Section


@dataclass(frozen=True)
class Subject:
    """What a report is about: one evaluation, a comparison with several baselines, or a ranking of models."""

    results: Sequence[Result]
    """The candidate's result, once for each baseline that it was compared with, or once if it has no baseline."""
    candidate_name: str = ""
    """What the header calls the candidate. Without a name, the header does not mention it."""
    runs: Mapping[str, Result] = field(default_factory=dict)
    """The result of every model by name, if the report sets them side by side. Each of `results` then has a `title`."""
    board: Leaderboard | None = None
    """The ranking of `runs`."""
    is_ranking: bool = False
    """Whether the candidate is merely the best of `runs`. The report then shows each run's own gates and warnings."""
    pictures: Mapping[str, bytes] = field(default_factory=dict)
    """The candidate's charts as PNG, by name."""

    @property
    def candidate(self) -> Result:
        """The first of `results`, for whatever does not depend on the baseline."""
        return self.results[0]

    @property
    def has_several_baselines(self) -> bool:
        """Whether the candidate was compared with more than one baseline."""
        return len(self.results) > 1

    @property
    def verdict(self) -> Verdict | None:
        """The candidate's worst verdict against any baseline, or None if it has no gates."""
        return pick_worst_verdict(result.verdict for result in self.results)

    def attribute_to_candidate(self, title: str, joiner: str = " of ") -> str:
        """Return the title of something that shows only the candidate. Among several runs, its name is added."""
        return f"{title}{joiner}{self.candidate.title}" if self.runs else title


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What one medium, such as the terminal, shows of a report. `reports.py` has a layout for each medium."""

    section_builders: Sequence[SectionBuilder]
    """The functions that make the report's sections, in the order in which those are shown."""
    untitled_sections: Collection[str] = ()
    """The keys of the sections that go without their heading, to keep a short report short."""
    conclusion: Literal["title", "first", "last", "summary"]
    """Where the verdict, or the outcome of a ranking, is put.

    It is its section's title, the line before the details, the line after them, or the summary that expands to them.
    """
    is_complete: bool = False
    """Whether to show everything, with the less important parts collapsed. Otherwise the report is *brief*."""
    names_origin: bool = True
    """Whether the header gives the day of the evaluation, its data and its run."""
    can_collapse: bool = False
    """Whether the reader can expand and collapse blocks, so that the tables of slices and folds may start hidden."""
    repeats_per_baseline: bool = False
    """Whether to repeat all the sections for each of several baselines, rather than cover them all in each section."""
    max_gates: int | None = None
    """How many gates are in view, or None for all."""
    max_slice_rows: int
    """How many rows a table of slices may have. A brief report with more values than this shows only some tables."""
    max_folds: int
    """How many rows the table of a cross-validation's folds may have."""
    max_fold_metrics: int | None = None
    """How many metrics that table may have, or None for all."""


SectionBuilder = Callable[[Subject, Layout], list[Section]]
"""A function that returns one section of a report, or none if it has nothing to show, or rarely several."""
