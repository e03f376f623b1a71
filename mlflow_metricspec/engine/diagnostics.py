"""The warnings of an evaluation: what a reader must know before trusting its numbers."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ..core.errors import listing
from ..spec.model import Spec, cluster_in
from ..tasks.decoder import Conclusion
from .groups import Measured
from .profile import FOLD_BITS, Profile

# Below these, and above the skew, 95% intervals cover less than about 93%; docs/intervals.md has the figures.
_FEW_UNITS = 100
_FEW_OF_A_CLASS = 30
_UNEVEN = 0.25
_SKEWED, _SKEWED_ROWS = 0.25, 15


def diagnose(
    spec: Spec, id_column: str | None, profile: Profile, measured: Sequence[Measured], concluded: Conclusion
) -> list[str]:
    found = [*_of_rows(profile, id_column), *concluded.warnings, *_of_slices(spec, measured), *_of_values(measured)]
    return found if spec.intervals is None else [*found, *_of_intervals(spec, measured)]


def _of_rows(profile: Profile, id_column: str | None) -> Iterator[str]:
    if repeats := len(profile.ids.repeated()) << profile.ids.halvings:
        count = f"{'About ' * bool(profile.ids.halvings)}{repeats:,} of {profile.rows:,} rows"
        yield (
            f"{count} repeat an earlier id in column {id_column!r}, and each of them counts. If a join made "
            "duplicates, remove them. If such rows belong together, name the column as `intervals.cluster`."
        )
    if len(placed := np.unique(profile.clusters.keys)) > len(np.unique(placed >> FOLD_BITS)):
        yield (
            "Rows of one cluster lie in different folds, so a model was trained on the clusters that it is tested on. "
            "Values may be too good, and intervals too narrow. Split by cluster, as GroupKFold does."
        )
    yield from of_dropped_rows(profile)
    yield from of_notes(profile)


def of_notes(profile: Profile) -> Iterator[str]:
    for sentence, cases in sorted(profile.notes.items()):
        yield sentence.format(count=f"{cases.count:,}", examples=cases.examples)


def of_dropped_rows(profile: Profile) -> Iterator[str]:
    if profile.dropped:
        columns = ", ".join(f"{count:,} in {name!r}" for name, count in profile.missing.items())
        yield f"Left out {profile.dropped:,} of {profile.rows + profile.dropped:,} rows for a missing value: {columns}."


def _of_slices(spec: Spec, measured: Sequence[Measured]) -> Iterator[str]:
    slices = [group.info for group in measured[1:]]
    if small := [one for one in slices if one.undersized]:
        names = list(dict.fromkeys(str(one.slice_name) for one in small))
        sizes, needed = Counter(one.slice_name for one in slices), {spec.slices[name].min_rows for name in names}
        fewer = f"fewer than {min(needed):,} rows" if len(needed) == 1 else "fewer rows than their `min_rows`"
        ids = [name for name in names if sizes[name] > max(measured[0].info.rows / 3, 10)]
        hint = f" Is {'it' if len(names) == 1 else repr(ids[0])} an id?" if ids else ""
        yield (
            f"{len(small):,} of {sum(sizes[name] for name in names):,} values of the slice{'s' * (len(names) > 1)} "
            f"{listing(names, 3)} have {fewer}, too few to judge: {listing((one.where for one in small), 5)}.{hint}"
        )
    folded: dict[str, str] = {}
    if twins := [one.where for one in slices if folded.setdefault(one.where.casefold(), one.where) != one.where]:
        first, more = folded[twins[0].casefold()], f" So are {len(twins) - 1:,} more." * (len(twins) > 1)
        yield f"The slices {first!r} and {twins[0]!r} differ only in case, and are kept apart.{more}"


def _of_values(measured: Sequence[Measured]) -> Iterator[str]:
    having: dict[str, list[str]] = {}
    for key in measured[0].gaps:
        if gaps := measured[0].gaps[key]:
            more = f", and so do {len(gaps) - 3} more" if len(gaps) > 3 else ""
            having.setdefault(f"{'; '.join(gaps[:3])}{more}", []).append(key)
        elif sliced := [group for group in measured if group.gaps[key]]:
            more = f", and the like in {len(sliced) - 1} more slices" * (len(sliced) > 1)
            having.setdefault(f"{sliced[0].gaps[key][0]} where {sliced[0].info.where}{more}", []).append(key)
    yield from (f"{', '.join(keys)}: for lack of targets or predictions, {what}." for what, keys in having.items())
    bounds: dict[str, float] = {}
    for value in (value for group in measured for value in group.values):
        if value.error_bound:
            bounds[value.metric] = max(value.error_bound, bounds.get(value.metric, 0))
    if bounds:
        each = ", ".join(f"{key} by at most {bound:.2g}" for key, bound in bounds.items())
        yield f"There are too many values to rank exactly, so they were binned. That moves {each}."


def _of_intervals(spec: Spec, measured: Sequence[Measured]) -> Iterator[str]:
    assert spec.intervals is not None
    pieces = "clusters" if cluster_in(spec) and not spec.columns.fold else "rows"
    by_cause: dict[str, list[str]] = {}
    long_tailed: dict[str, None] = {}
    for group in (group for group in measured if not group.info.undersized):
        # A slice may lack a class by its nature. All rows may only by chance.
        class_rows = group.named.extent.class_rows / group.repeats
        rare = any(rows < _FEW_OF_A_CLASS for rows in class_rows if rows or not group.info.slice)
        worth = group.named.extent.weight / group.named.extent.unit_weight(False) / group.info.rows  # of one row
        if group.info.units < _FEW_UNITS:
            cause = f"the data is worth fewer than {_FEW_UNITS} independent {pieces}"
        elif rare:
            cause = f"a class has fewer than {_FEW_OF_A_CLASS} rows"
        elif worth < _UNEVEN and any(0 < rows * worth < _FEW_UNITS for rows in class_rows):
            cause = f"the weights are so uneven that a class is worth fewer than {_FEW_UNITS} rows"
        elif skewed := [
            key for key, skew in group.skews.items() if _is_long_tailed(skew, group.info.rows // group.repeats)
        ]:
            cause, long_tailed = "a few extreme rows decide {}", long_tailed | dict.fromkeys(skewed)
        else:
            continue
        by_cause.setdefault(cause, []).append(group.info.where)
    for cause, places in by_cause.items():
        slices = [place for place in places if place]
        where = ["over all rows"] * ("" in places) + [f"in {listing(slices, 3)}"] * bool(slices)
        named = cause.format(listing(long_tailed, len(long_tailed)))
        yield f"Intervals may be too narrow {' and '.join(where)}: {named}."


def _is_long_tailed(skew: float, rows: int) -> bool:
    """With very skewed rows it takes less, since a sample that lacks the extreme ones understates the skew."""
    return skew > _SKEWED or (skew > _SKEWED / 2 and skew * math.sqrt(rows) > _SKEWED_ROWS)
