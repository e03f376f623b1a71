"""The notices on an evaluation's rows, slices and values."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ..core.errors import quote_values
from ..core.notices import Notice
from ..result.records import make_slice_id
from ..spec.model import Spec
from ..tasks.decoder import ScanConclusion
from ..tasks.notices import ABSENT_CLASS
from . import notices
from .groups import Measured
from .profile import FOLD_BITS, Profile


def diagnose(
    spec: Spec, profile: Profile, measured: Sequence[Measured], concluded: ScanConclusion, class_shares: Sequence[float]
) -> list[Notice]:
    """Return the notices of one evaluation. `measured` holds all rows and then each slice."""
    return [
        *_check_folds(profile),
        *check_dropped_rows(profile),
        *counted_notices(profile),
        *concluded.notices,
        *_check_classes(spec, concluded, class_shares),
        *_check_slice_sizes(spec, measured),
        *_check_slice_spellings(spec, measured),
        *_check_values(measured),
        *_check_tails(measured),
    ]


def _check_folds(profile: Profile) -> Iterator[Notice]:
    placed = np.unique(profile.clusters.keys)
    if len(placed) > len(np.unique(placed >> FOLD_BITS)):
        yield notices.CLUSTER_IN_SEVERAL_FOLDS.notice(
            "Rows of one cluster lie in different folds, so a model was trained on the clusters that it is tested on. "
            "Values may be too good, and intervals too narrow. Split by cluster, as GroupKFold does."
        )


def counted_notices(profile: Profile) -> list[Notice]:
    """Return a notice for each kind of odd query or series that the decoder has counted."""
    ordered = sorted(profile.notes.items(), key=lambda pair: pair[0].template)
    return [pending.make_notice(cases) for pending, cases in ordered]


def check_dropped_rows(profile: Profile) -> Iterator[Notice]:
    """Yield a notice if `missing: drop` left rows out. It withholds if a model's own gaps are why."""
    if not profile.dropped:
        return
    columns = ", ".join(f"{count:,} in {name!r}" for name, count in profile.missing.items())
    left_out = (
        f"Left out {profile.dropped:,} of {profile.rows + profile.dropped:,} rows for a missing value: {columns}."
    )
    if not profile.without_output:
        yield notices.ROWS_LEFT_OUT.notice(left_out)
        return
    yield notices.MISSING_OUTPUTS.notice(
        f"{left_out} In {profile.without_output:,} of them only a model's output is missing, and a model looks better "
        "without its hard rows. Fill in what is served for those rows or, for a rating, state `missing_as`."
    )


def _check_classes(spec: Spec, concluded: ScanConclusion, class_shares: Sequence[float]) -> Iterator[Notice]:
    absent = [concluded.classes[index] for index in concluded.expected_classes if not class_shares[index]]
    if not absent:
        return
    if concluded.positive_label is None:
        cause, remedy = f"the class {quote_values(absent, 5)}", "Add such rows, or take it out of the spec's classes."
    else:
        side = "negative" if class_shares[1] else "positive"
        cause, remedy = f"the {side} label {absent[0]!r}", "Evaluate on data with both classes."
    # A metric of one class that is there does not need the others.
    touched = [key for key, entry in spec.metrics.items() if entry.class_ is None]
    if touched:
        message = f"No row has {cause} as its target, so the data cannot show how the model treats it. {remedy}"
        yield ABSENT_CLASS.notice(message, metrics=touched)


def _check_slice_sizes(spec: Spec, measured: Sequence[Measured]) -> Iterator[Notice]:
    slices = [group.info for group in measured[1:]]
    if small := [one for one in slices if one.undersized]:
        names = list(dict.fromkeys(str(one.slice_name) for one in small))
        sizes, needed = Counter(one.slice_name for one in slices), {spec.slices[name].min_rows for name in names}
        fewer = f"fewer than {min(needed):,} rows" if len(needed) == 1 else "fewer rows than their `min_rows`"
        ids = [name for name in names if sizes[name] > max(measured[0].info.rows / 3, 10)]
        hint = f" Is {'it' if len(names) == 1 else repr(ids[0])} an id?" if ids else ""
        yield notices.SMALL_SLICES.notice(
            f"{len(small):,} of {sum(sizes[name] for name in names):,} values of the slice{'s' * (len(names) > 1)} "
            f"{quote_values(names, 3)} have {fewer}, too few to judge: {quote_values((one.slice_description for one in small), 5)}.{hint}"
        )


def _check_slice_spellings(spec: Spec, measured: Sequence[Measured]) -> Iterator[Notice]:
    by_folded_name: dict[str, list[Measured]] = {}
    for group in measured[1:]:
        by_folded_name.setdefault(f"{group.info.slice_name} {group.info.slice_description.casefold()}", []).append(
            group
        )
    families = [[group.info for group in family] for family in by_folded_name.values() if len(family) > 1]
    if families:
        first, second, *_ = families[0]
        further = sum(map(len, families)) - len(families) - 1
        yield notices.SLICES_DIFFER_IN_CASE.notice(
            f"The slices {first.slice_description!r} and {second.slice_description!r} differ only in case, and are kept apart."
            + (f" So are {further:,} more." if further else "")
        )
    for family in families:
        for gate in spec.gates:
            if not gate.values or gate.slice_name != family[0].slice_name:
                continue
            named = [info for info in family if any(_names(value, info.slice) for value in gate.values)]
            if 0 < len(named) < len(family):
                unnamed = next(info for info in family if info not in named)
                yield notices.TWIN_OF_GATED_SLICE.notice(
                    f"A gate names {named[0].slice_description!r}, and so passes over the rows of {unnamed.slice_description!r}. "
                    "Spell them alike in the data, or name both under the gate's `values`.",
                    metrics=[gate.metric],
                    slice=named[0].slice,
                )


def _names(value: str | dict[str, str | None] | None, where: dict[str, str | None]) -> bool:
    """Whether an entry of a gate's `values` names this slice."""
    stated = value if isinstance(value, dict) else dict.fromkeys(where, value)
    return make_slice_id(None, stated) == make_slice_id(None, where)


def _check_values(measured: Sequence[Measured]) -> Iterator[Notice]:
    having: dict[str, list[str]] = {}
    for key in measured[0].gaps:
        if gaps := measured[0].gaps[key]:
            more = f", and so do {len(gaps) - 3} more" if len(gaps) > 3 else ""
            having.setdefault(f"{'; '.join(gaps[:3])}{more}", []).append(key)
        elif sliced := [group for group in measured if group.gaps[key]]:
            more = f", and the like in {len(sliced) - 1} more slices" * (len(sliced) > 1)
            having.setdefault(f"{sliced[0].gaps[key][0]} where {sliced[0].info.slice_description}{more}", []).append(
                key
            )
    for what, keys in having.items():
        message = f"{', '.join(keys)}: for lack of targets or predictions, {what}."
        yield notices.CLASS_WITHOUT_VALUE.notice(message, metrics=keys)
    bounds: dict[str, float] = {}
    for value in (value for group in measured for value in group.values):
        if value.error_bound:
            bounds[value.metric] = max(value.error_bound, bounds.get(value.metric, 0))
    if bounds:
        each = ", ".join(f"{key} by at most {bound:.2g}" for key, bound in bounds.items())
        message = f"There are too many values to rank exactly, so they were binned. That moves {each}."
        yield notices.BINNED_RANKS.notice(message, metrics=list(bounds))


def _check_tails(measured: Sequence[Measured]) -> Iterator[Notice]:
    metrics: dict[str, None] = {}
    places: dict[str, None] = {}
    for group in (group for group in measured if not group.info.undersized):
        for value, estimate in zip(group.values, group.estimates, strict=True):
            if estimate and estimate.long_tails:
                metrics[value.metric] = places[value.slice_description] = None
    if metrics:
        slices = [place for place in places if place]
        where = " and ".join(["over all rows"] * ("" in places) + [f"in {quote_values(slices, 3)}"] * bool(slices))
        yield notices.LONG_TAIL.notice(
            f"Intervals may be too narrow {where}: a few extreme rows decide {quote_values(metrics, len(metrics))}.",
            metrics=list(metrics),
        )
