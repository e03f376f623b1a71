"""One pass over the rows: each batch becomes a state, and states merge."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..core import limits
from ..core.errors import DataError
from ..core.rows import Array, Rows
from ..core.statistic import Aggregator, Summary
from ..core.threads import map_in_threads
from ..plugins.registry import PluginErrorContext
from ..statistics.distribution import MAX_SAMPLE_SIZE, Distribution
from ..table.batch import Batch
from .dates import BY_DATE, bucket_by_date
from .output_digest import digest_outputs
from .profile import Profile
from .reader import Reader
from .slicing import Texts, key_of


class GroupKey(NamedTuple):
    slice_name: str | None = None
    values: Texts = ()
    fold: Texts = ()
    """Empty for the rows of all folds together. `BY_DATE` for the same rows in other buckets."""

    def in_fold(self, fold: Texts) -> "GroupKey":
        return GroupKey(self.slice_name, self.values, fold)


ALL_ROWS = GroupKey()

_BLOCK = 2**17  # rows whose terms stay in the processor's cache; with fewer, threads queue for the interpreter
_MOST_BINS, _FEWEST_BINS = 2**19, 2**12


class _Slicing(NamedTuple):
    name: str
    codes: Array
    """For each row, an index into `slices`."""
    slices: list[Texts]


@dataclass(frozen=True)
class Job:
    aggregator: Aggregator
    threshold: float | None = None
    error_context: PluginErrorContext = field(default=PluginErrorContext(), compare=False)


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
        return [distribution for summary in summaries for distribution in summary.iter_distributions()]

    def compact(self) -> None:
        """Bin the rest of each distribution that is partly binned, so that the state is small to send."""
        self.profile.ids.shrink(limits.CHECKED_IDS // 20)
        self.profile.clusters.shrink(limits.CHECKED_IDS // 20)
        for distribution in self.distributions():
            if distribution.max_bins is not None:
                distribution.shrink(distribution.max_bins)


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
        rows = 2**20 if self.reader.binding.slicers or self.reader.decoder.has_high_batch_cost else 2**18
        contrast = self.reader.decoder.contrast
        return max(min(rows, 2**23 // (len(self.reader.wanted) + contrast.overlapping * contrast.class_count)), 1024)

    def laid_out_by(self, first: Batch) -> "Scan":
        jobs = self.jobs.get(ALL_ROWS, ())
        if (
            len(first) <= MAX_SAMPLE_SIZE
            or first.group_bounds is not None
            or not any(hasattr(job.aggregator, "laid_out_by") for job in jobs)
        ):
            return self
        # A fault in these rows is left to the scan, which names the first.
        with suppress(DataError), np.errstate(all="ignore"):
            reader = replace(self.reader, profiling=False, bucketed=False)
            if rows := reader.read(first.take(np.linspace(0, len(first) - 1, MAX_SAMPLE_SIZE).astype(np.intp))).rows:
                laid_out = [
                    replace(job, aggregator=job.aggregator.laid_out_by(rows))
                    if hasattr(job.aggregator, "laid_out_by")
                    else job
                    for job in jobs
                ]
                return replace(self, jobs={**self.jobs, ALL_ROWS: laid_out})
        return self

    def summarize(self, batch: Batch) -> State:
        with np.errstate(all="ignore"):
            checked = self.reader.read(batch)
            state = State(checked.profile)
            if (rows := checked.rows) is None:
                return state
            if self.reader.profiling and self.reader.bucketed:
                state.profile.outputs = digest_outputs(batch, self.reader)
            binding = self.reader.binding
            slicings = [_Slicing(slicer.name, *slicer.assign(checked.cells)) for slicer in binding.slicers]
            state.groups.update(self._groups(rows, checked.keys, slicings, ()))
            if rows.dates is not None:
                state.groups.update(self._groups(bucket_by_date(rows), None, slicings, BY_DATE))
            if binding.fold_slicer:
                codes, folds = binding.fold_slicer.assign(checked.cells)
                self._check_sizes([*state.groups, *(GroupKey(fold=key_of(fold)) for fold in folds)])
                order, spans = _partition(codes, len(folds))
                rows = replace(rows, bucket=None, bucket_count=1)
                for code, span in spans:
                    within = [_Slicing(name, each[order[span]], slices) for name, each, slices in slicings]
                    state.groups.update(self._groups(rows.take(order[span]), None, within, key_of(folds[code])))
            return state

    def _groups(
        self, rows: Rows, keys: Array | None, slicings: Sequence[_Slicing], fold: Texts
    ) -> Iterator[tuple[GroupKey, Group]]:
        def group(key: GroupKey, texts: Texts, part: Rows, digest: int) -> tuple[GroupKey, Group]:
            return key, Group(texts, len(part), digest, summaries_of(self.jobs.get(key, self.other_jobs), part))

        yield group(GroupKey(fold=fold), (), rows, 0)
        for name, codes, slices in slicings:
            digests = np.zeros(len(slices), np.uint64)
            if keys is not None:
                np.add.at(digests, codes, keys)
            order, spans = _partition(codes, len(slices))
            together = rows.take(order)
            for code, span in spans:
                key = GroupKey(name, key_of(slices[code]), fold)
                yield group(key, slices[code], together.take(span), int(digests[code]))

    def _check_sizes(self, keys: Collection[GroupKey]) -> None:
        values = Counter(key.slice_name for key in keys if key.slice_name and not key.fold)
        for slicer in self.reader.binding.slicers:
            if values[slicer.name] > slicer.most:
                raise slicer.too_many()
        folds = len({key.fold for key in keys if key.fold})
        if (slicer_of_folds := self.reader.binding.fold_slicer) and folds > slicer_of_folds.most:
            raise slicer_of_folds.too_many()
        if folds * values.total() > limits.SLICED_FOLDS:
            raise DataError(
                f"{folds:,} folds times {values.total():,} slice values is more than {limits.SLICED_FOLDS:,}, which is "
                "the limit. Use fewer slices or repeats."
            )

    def merge(self, state: State, other: State) -> State:
        groups = len(state.groups)
        state.profile.merge(other.profile)
        with np.errstate(all="ignore"):
            for key, theirs in other.groups.items():
                if (mine := state.groups.setdefault(key, theirs)) is not theirs:
                    mine.rows += theirs.rows
                    mine.digest += theirs.digest
                    merged(mine.summaries, theirs.summaries)
        if other.profile.rows:
            self.reader.decoder.check_partial_profile(state.profile.of_task)
        if len(state.groups) > max(groups, limits.SLICE_VALUES):
            self._check_sizes(state.groups)
        if self.exact_values is not None:
            _keep_within(state.distributions(), self.exact_values)
        return state


def _keep_within(distributions: list[Distribution], most: int) -> None:
    if sum(distribution.unbinned_count for distribution in distributions) > most:
        bins = min(max(most // 4 // len(distributions), _FEWEST_BINS), _MOST_BINS)
        map_in_threads(lambda distribution: distribution.shrink(bins), distributions, max_threads=2)


def _partition(codes: Array, count: int) -> tuple[Array, list[tuple[int, slice]]]:
    """The order that puts equal codes together, and the stretch of it that each code takes."""
    order = np.argsort(codes.astype(np.uint8 if count <= 256 else np.uint16), kind="stable")  # a radix sort
    ends = np.bincount(codes, minlength=count).cumsum().tolist()
    spans = enumerate(map(slice, [0, *ends], ends))
    return order, [(code, span) for code, span in spans if span.stop > span.start]


def summaries_of(jobs: Sequence[Job], rows: Rows) -> list[Summary]:
    whole: list[Summary] = []
    size = _BLOCK if rows.detail is None else max(len(rows), 1)  # a row group's rows stay together
    for start in range(0, len(rows) if jobs else 0, size):
        block = rows if len(rows) <= size else rows.take(slice(start, start + size))
        labelled = {threshold: block.predict_at_threshold(threshold) for threshold in {job.threshold for job in jobs}}
        summaries = []
        for job in jobs:
            with job.error_context:
                summaries.append(job.aggregator.summarize(labelled[job.threshold]))
        whole = merged(whole, summaries) if whole else summaries
    return whole


def merged(summaries: list[Summary], others: list[Summary]) -> list[Summary]:
    for mine, theirs in zip(summaries, others, strict=True):
        mine.merge(theirs)
    return summaries
