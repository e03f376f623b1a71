"""One pass over the rows: each batch becomes a state, and states merge."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..core import limits
from ..core.batch import Batch
from ..core.rows import Array, Rows
from ..core.statistic import Summary, Tally
from ..core.threads import in_parallel
from ..plugins.errors import Blame
from ..statistics.distribution import Distribution
from .profile import Profile
from .reader import Reader
from .slicing import Texts, key_of

GroupKey = tuple[str | None, Texts]
"""The name of a slice and its values."""
ALL_ROWS: GroupKey = (None, ())

_BLOCK = 2**17  # rows whose terms stay in the processor's cache; with fewer, threads queue for the interpreter
_MOST_BINS, _FEWEST_BINS = 2**19, 2**12


@dataclass(frozen=True)
class Job:
    tally: Tally
    threshold: float | None = None
    blame: Blame = field(default=Blame(), compare=False)


@dataclass
class Group:
    """The rows of one slice, or all rows."""

    texts: Texts
    rows: int
    digest: int
    summaries: list[Summary]
    """One for each job, by position: a plugin's function is not equal to itself after pickling."""


@dataclass
class State:
    profile: Profile = field(default_factory=Profile)
    groups: dict[GroupKey, Group] = field(default_factory=dict)

    def distributions(self) -> list[Distribution]:
        summaries = (summary for group in self.groups.values() for summary in group.summaries)
        return [distribution for summary in summaries for distribution in summary.distributions()]

    def compact(self) -> None:
        """Bin the rest of each distribution that is partly binned, so that the state is small to send."""
        self.profile.ids.shrink(limits.CHECKED_IDS // 20)
        for distribution in self.distributions():
            if distribution.most_bins is not None:
                distribution.shrink(distribution.most_bins)


@dataclass(frozen=True)
class Scan:
    reader: Reader
    jobs: Mapping[GroupKey, Sequence[Job]]
    other_jobs: Sequence[Job] = ()
    """For the slices that `jobs` does not name."""
    exact_values: int | None = None
    """How many single values a state may hold before they are binned; None for any number."""

    @property
    def batch_rows(self) -> int:
        # With slices, a larger batch gives each slice enough rows to be worth its fixed cost.
        rows = 2**20 if self.reader.binding.slicers else 2**18
        return max(min(rows, 2**23 // len(self.reader.wanted)), 1024)

    def summarize(self, batch: Batch) -> State:
        with np.errstate(all="ignore"):
            checked = self.reader.read(batch)
            state = State(checked.profile)
            if (rows := checked.rows) is None:
                return state
            state.groups[ALL_ROWS] = Group((), len(rows), 0, _summaries(self.jobs[ALL_ROWS], rows))
            for slicer in self.reader.binding.slicers:
                codes, slices = slicer.assign(checked.cells)
                digests = np.zeros(len(slices), np.uint64)
                if checked.keys is not None:
                    np.add.at(digests, codes, checked.keys)
                for code, part in _partition(rows, codes, len(slices)):
                    key = (slicer.name, key_of(slices[code]))
                    summaries = _summaries(self.jobs.get(key, self.other_jobs), part)
                    state.groups[key] = Group(slices[code], len(part), int(digests[code]), summaries)
            return state

    def merge(self, state: State, other: State) -> State:
        groups, had_rows = len(state.groups), state.profile.rows > 0
        state.profile.merge(other.profile)
        with np.errstate(all="ignore"):
            for key, theirs in other.groups.items():
                if (mine := state.groups.setdefault(key, theirs)) is not theirs:
                    mine.rows += theirs.rows
                    mine.digest += theirs.digest
                    _merge(mine.summaries, theirs.summaries)
        if had_rows and other.profile.rows:  # a batch has checked itself
            self.reader.decoder.check_so_far(state.profile.of_task)
        if len(state.groups) > max(groups, limits.SLICE_VALUES):
            values = Counter(name for name, _ in state.groups)
            for slicer in self.reader.binding.slicers:
                if values[slicer.name] > limits.SLICE_VALUES:
                    raise slicer.too_many()
        if self.exact_values is not None:
            _keep_within(state.distributions(), self.exact_values)
        return state


def _keep_within(distributions: list[Distribution], most: int) -> None:
    if sum(distribution.held for distribution in distributions) > most:
        bins = min(max(most // 4 // len(distributions), _FEWEST_BINS), _MOST_BINS)
        in_parallel(lambda distribution: distribution.shrink(bins), distributions, most=2)


def _partition(rows: Rows, codes: Array, count: int) -> Iterator[tuple[int, Rows]]:
    order = np.argsort(codes.astype(np.uint8 if count <= 256 else np.uint16), kind="stable")  # a radix sort
    ends = np.bincount(codes, minlength=count).cumsum().tolist()
    together = rows.take(order)
    for code, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        if end > start:
            yield code, together.take(slice(start, end))


def _summaries(jobs: Sequence[Job], rows: Rows) -> list[Summary]:
    merged: list[Summary] = []
    for start in range(0, len(rows) if jobs else 0, _BLOCK):
        block = rows if len(rows) <= _BLOCK else rows.take(slice(start, start + _BLOCK))
        labelled = {threshold: block.at_threshold(threshold) for threshold in {job.threshold for job in jobs}}
        summaries = []
        for job in jobs:
            with job.blame:
                summaries.append(job.tally.summarize(labelled[job.threshold]))
        if merged:
            _merge(merged, summaries)
        else:
            merged = summaries
    return merged


def _merge(summaries: list[Summary], others: list[Summary]) -> None:
    for mine, theirs in zip(summaries, others, strict=True):
        mine.merge(theirs)
