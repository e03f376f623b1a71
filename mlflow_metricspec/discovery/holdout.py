"""Measures the proposed slices in the half of the rows that the search never saw."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from ..core.rows import Array
from ..engine.groups import NamedGroup, measure_group
from ..engine.scan import Group, GroupKey, Job, State, summaries_of
from ..inference.estimate import Estimate
from ..inference.stored import MIN_CLUSTERS
from ..result.records import FindingReference, SliceInfo
from ..spec.model import Spec
from ..table.batch import Batch
from ..table.cells import Cells
from .conditions import Condition, rows_meeting
from .contenders import Contender, JointScan
from .features import FEWEST_ROWS

Region = Literal["all", "inside", "outside", "new inside", "new outside"]
"""The new ones leave out the rows of the same search's earlier proposals."""


class Proposal(NamedTuple):
    against: FindingReference
    conditions: Sequence[Condition]


class HeldOutValue(NamedTuple):
    estimate: Estimate
    info: SliceInfo


@dataclass(frozen=True)
class HoldoutScan(JointScan):
    proposals: Sequence[Proposal] = ()
    jobs_of: Sequence[Sequence[Job]] = ()
    """For each contender."""

    def summarize(self, batch: Batch) -> State:
        checked, each = self.read(batch)
        state = State(checked.profile)
        if not each:
            return state
        held_out = self.is_held_out(each[0])
        for at, region, mask in self._regions(checked.cells, len(held_out)):
            if region == "inside":
                state.groups[_key(at, region, None)] = Group((), int(mask.sum()), 0, [])
            if not len(index := np.flatnonzero(mask & held_out)):
                continue
            compared = at is None or self.proposals[at].against == "baseline"
            for side, rows in enumerate(each if compared else each[:1]):
                with np.errstate(all="ignore"):
                    summaries = summaries_of(self.jobs_of[side], rows.take(index))
                state.groups[_key(at, region, side)] = Group((), len(index), 0, summaries)
        return state

    def _regions(self, cells: Mapping[str, Cells], rows: int) -> Iterator[tuple[int | None, Region, Array]]:
        yield None, "all", np.ones(rows, bool)
        left: dict[FindingReference, Array] = {}
        for at, (against, conditions) in enumerate(self.proposals):
            inside, new = rows_meeting(conditions, cells), left.get(against, np.ones(rows, bool))
            left[against] = new & ~inside
            yield at, "inside", inside
            yield at, "outside", ~inside
            yield at, "new inside", new & inside
            yield at, "new outside", left[against]


@dataclass(frozen=True)
class Holdout:
    spec: Spec
    """With the one metric, and with intervals."""
    contenders: Sequence[Contender]
    state: State
    _values: dict[GroupKey, HeldOutValue | None] = field(default_factory=dict)

    def rows_inside(self, at: int) -> int:
        """In the whole table."""
        return self.state.groups[_key(at, "inside", None)].rows

    def rows(self, at: int, region: Region) -> int:
        return self.state.groups[_key(at, region, 0)].rows

    def value(self, at: int | None, region: Region, side: int) -> HeldOutValue | None:
        """None where the rows are too few for an interval that can be trusted."""
        if (key := _key(at, region, side)) not in self._values:
            self._values[key] = self._measured(key, side)
        return self._values[key]

    def _measured(self, key: GroupKey, side: int) -> HeldOutValue | None:
        group = self.state.groups.get(key)
        if group is None or group.rows < FEWEST_ROWS:
            return None
        plan, classes = self.contenders[side].plan, self.contenders[side].classes
        measured = measure_group(self.spec, plan, classes, NamedGroup(key, {}, group, 0), plan.found(group.summaries))
        [estimate] = measured.estimates
        if estimate is None or estimate.low is None or measured.units < MIN_CLUSTERS:
            return None
        return HeldOutValue(estimate, measured.info)


def _key(at: int | None, region: Region, side: int | None) -> GroupKey:
    return GroupKey(region, (str(at), str(side)))
