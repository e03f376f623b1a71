"""Which proposals the held-out rows confirm, and how large an effect they could have shown."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from ..core.metric import Metric
from ..inference.critical_values import normal_critical_value, sidak_critical_value
from ..inference.estimate import Estimate
from ..inference.paired import estimate_paired_difference
from ..inference.stored import MIN_CLUSTERS
from ..inference.unpaired import estimate_unpaired_difference, widen_to_pooled_noise
from ..result.records import Finding, FindingReference, signed_score
from .features import FEWEST_ROWS
from .holdout import Holdout, Proposal, Region

_SHARE = 0.05  # of the rows, in the slice by which a search states its reach
_DETECTABLE = 6  # standard errors in one half; docs/weak-slices.md has how often that is found


@dataclass(frozen=True)
class Confirmation:
    holdout: Holdout
    proposals: Sequence[Proposal]
    key: str
    metric: Metric
    level: float
    clustered: bool

    def findings(self, most: int) -> list[Finding]:
        """Worst first. Neither search crowds out the other."""
        confirmed = dict(self._confirmed())
        kept = (one for at, one in confirmed.items() if all(self._adds_to(at, other) for other in confirmed))
        found = sorted(kept, key=self._loss, reverse=True)
        turns = zip_longest(*([one for one in found if one.against == against] for against in ("rest", "baseline")))
        return sorted(list(filter(None, chain(*turns)))[:most], key=self._loss, reverse=True)

    def _loss(self, finding: Finding) -> float:
        return float(signed_score(self.metric.better, finding.other - finding.value))

    def _adds_to(self, at: int, other: int) -> bool:
        """A crossing must be worse than the other rows of a simpler finding that holds it."""
        crossing, simpler = self.proposals[at], self.proposals[other]
        if crossing.against != simpler.against or not set(simpler.conditions) < set(crossing.conditions):
            return True
        return self._is_worse(self._lead(crossing.against, (at, "new inside"), (other, "new inside")))

    def _confirmed(self) -> Iterator[tuple[int, Finding]]:
        for at, (against, conditions) in enumerate(self.proposals):
            # It must stand out without the rows of earlier proposals too, or it is only their shadow.
            sides: list[tuple[Region, Region]] = [("inside", "outside"), ("new inside", "new outside")]
            tests = [self._lead(against, (at, inside), (at, outside)) for inside, outside in sides]
            if against == "baseline":
                tests.insert(0, self._own(at, against, "inside"))
            if (shown := tests[0]) is None or not all(map(self._is_worse, tests)):
                continue
            ours = self._own(at, "rest", "inside")
            theirs = self.holdout.value(at, "outside", 0) if against == "rest" else self.holdout.value(at, "inside", 1)
            assert ours is not None and theirs is not None
            low, high = shown.scale_interval(self._factor)
            yield (
                at,
                Finding(
                    metric=self.key,
                    against=against,
                    where={one.column: one.stored() for one in conditions},
                    rows=self.holdout.rows_inside(at),
                    value=ours.point,
                    other=theirs.estimate.point,
                    delta_low=low,
                    delta_high=high,
                ),
            )

    @property
    def _factor(self) -> float:
        """For bounds that hold for all the proposals at once."""
        return sidak_critical_value(self.level, len(self.proposals)) / normal_critical_value(self.level)

    def _is_worse(self, delta: Estimate | None) -> bool:
        if delta is None or delta.low is None:
            return False
        return all(signed_score(self.metric.better, end) < 0 for end in delta.scale_interval(self._factor))

    def _own(self, at: int | None, against: FindingReference, region: Region) -> Estimate | None:
        """The candidate's value in the region or, against the baseline, its paired difference from that."""
        if (ours := self.holdout.value(at, region, 0)) is None or against == "rest":
            return ours and ours.estimate
        theirs = self.holdout.value(at, region, 1)
        return theirs and estimate_paired_difference(ours.estimate, theirs.estimate)

    def _lead(self, against: FindingReference, *places: tuple[int, Region]) -> Estimate | None:
        first, second = (self._own(at, against, region) for at, region in places)
        if first is None or second is None:
            return None
        first, second = widen_to_pooled_noise([first, second], [self.holdout.rows(*place) for place in places])
        return estimate_unpaired_difference(first, second, self.clustered)

    def share(self, searched: int) -> float:
        """Larger than usual where such a slice would have too few rows or clusters to be tested."""
        whole = self.holdout.value(None, "all", 0)
        needed = max(2 * FEWEST_ROWS / max(searched, 1), 2 * MIN_CLUSTERS / whole.info.units if whole else 1)
        return min(math.ceil(needed / _SHARE) * _SHARE, 1.0)

    def detectable(self, against: FindingReference, searched: int) -> float | None:
        """`searched` rows, which may be far fewer than those held out."""
        whole, own, share = self.holdout.value(None, "all", 0), self._own(None, against, "all"), self.share(searched)
        if whole is None or own is None or own.low is None or own.high is None or share > 0.5:
            return None
        error = (
            (own.high - own.low)
            / (2 * normal_critical_value(self.level))
            * math.sqrt(max(whole.info.rows / searched, 1))
        )
        size = _DETECTABLE * error / math.sqrt(share * (1 - share))
        worst = self.metric.bounds[self.metric.better == "lower"]
        return size if size < abs(worst - whole.estimate.point) else None
