"""Whether two results can be compared, and which of their slices pair."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..core.errors import ComparisonError, quote_values
from ..core.labels import normalize_spelling
from ..result.model import Result
from ..result.records import SliceInfo


def require_comparable(candidate: Result, baseline: Result, paired: bool = True, advice: str = "") -> None:
    """`advice` is given if the two would do unpaired."""
    unpaired = [*_other_tasks(candidate, baseline), *other_definitions(candidate, baseline)]
    unpaired += _other_draws(candidate, baseline)
    if reasons := list(dict.fromkeys([*(other_data(candidate, baseline) if paired else ()), *unpaired])):
        listed = "".join(f"\n- {reason}" for reason in reasons) + f"\n{advice}" * bool(advice and not unpaired)
        raise ComparisonError(f"The candidate cannot be compared with the baseline:{listed}")


def other_data(candidate: Result, baseline: Result) -> list[str]:
    """How their rows, slices or costs differ."""
    found = [*_other_tasks(candidate, baseline), *_other_rows(candidate, baseline)]
    return found or list(_other_slices(candidate, baseline))


def have_other_draws(candidate: Result, baseline: Result) -> bool:
    return any(_other_draws(candidate, baseline))


def paired_slices(candidate: Result, baseline: Result, same_rows: bool = True) -> Iterator[tuple[SliceInfo, SliceInfo]]:
    """Slices pair by their values or, where only one side of the `same_rows` has those, by holding equal rows.

    The first release showed a period as a number, and kept `-0` apart from `0`. A slice in two parts has no pair.
    """

    def by_values(result: Result) -> dict[object, list[SliceInfo]]:
        found: dict[object, list[SliceInfo]] = {}
        for one in result.data.slices:
            name, values = one.slice_id
            found.setdefault(
                (name, *((column, text and normalize_spelling(text)) for column, text in values)), []
            ).append(one)
        return found

    ours, theirs = by_values(candidate), by_values(baseline)
    by_rows = {(one.slice_name, one.digest): [one] for key in theirs.keys() - ours.keys() for one in theirs[key]}
    for key, (one, *twins) in ours.items():
        others = theirs.get(key) or (by_rows.get((one.slice_name, one.digest), []) if same_rows else [])
        if len(others) == 1 and not twins:
            yield one, others[0]
        else:
            exact = {other.slice_id: other for other in others if len(others) == len(twins) + 1}
            yield from ((each, exact[each.slice_id]) for each in (one, *twins) if each.slice_id in exact)


def _other_tasks(candidate: Result, baseline: Result) -> Iterator[str]:
    ours, theirs = candidate.data, baseline.data
    if candidate.spec.task != baseline.spec.task:
        yield f"The task is {candidate.spec.task}, and the baseline's is {baseline.spec.task}."
    elif ours.positive_label != theirs.positive_label:
        yield f"The positive label is {ours.positive_label!r}, and the baseline's is {theirs.positive_label!r}."


def _other_rows(candidate: Result, baseline: Result) -> Iterator[str]:
    ours, theirs = candidate.data, baseline.data

    def differs(part: str) -> bool:
        return ours.digests.get(part) != theirs.digests.get(part)

    if candidate.spec.task != baseline.spec.task:
        return
    dropped = ""
    if ours.dropped or theirs.dropped:
        dropped = f" The dropped rows may be why: {ours.dropped:,} had a missing value, and {theirs.dropped:,} there."
    if ("fold" in ours.digests) != ("fold" in theirs.digests):
        yield f"Only the {'candidate' if 'fold' in ours.digests else 'baseline'} has folds (`columns.fold`)."
    elif ours.rows != theirs.rows:
        yield f"The data has {ours.rows:,} rows, and the baseline's had {theirs.rows:,}.{dropped}"
    elif ("id" in ours.digests) != ("id" in theirs.digests):
        yield f"Only the {'candidate' if 'id' in ours.digests else 'baseline'} knows its rows by `columns.id`."
    elif not ours.digests.keys() & {"id", "target"}:
        yield "Rows without a target can be told apart only by their ids. Name that column as `columns.id` in both."
    elif differs("id"):
        yield f"The data holds other rows: their ids differ.{dropped}{_advise_on_old_hashes(candidate, baseline)}"
    elif differs("target") and "id" in ours.digests:
        yield "The data has the same ids, but other targets."
    elif differs("target"):
        yield f"The data has other targets, or its rows are in another order (`columns.id` pairs any order).{dropped}"
    else:
        if differs("weight"):
            yield "The data has other weights."
        if differs("fold"):
            yield "The rows are in other folds. Split both with the same seed, and number the folds alike."
        if differs("cluster"):
            yield f"The data has other clusters (`intervals.cluster`).{_advise_on_old_hashes(candidate, baseline)}"
        for part in sorted(ours.digests.keys() & theirs.digests.keys()):
            if part.startswith("column ") and differs(part):
                yield f"The data has other amounts in {part}."
            elif part.startswith("table ") and differs(part):
                yield f"The data has another {part.removeprefix('table ')}."


def _advise_on_old_hashes(candidate: Result, baseline: Result) -> str:
    """Return a sentence to append if one side is of the first release, which hashed some ids in another way."""
    if candidate.is_from_first_release == baseline.is_from_first_release:
        return ""
    side = "candidate" if candidate.is_from_first_release else "baseline"
    return (
        f" If they are times or periods, the rows may be the same, since the release that stored the {side} hashed "
        "those in another way. Evaluate it again with this release."
    )


def _other_slices(candidate: Result, baseline: Result) -> Iterator[str]:
    if moved := [
        one.slice_description for one, theirs in paired_slices(candidate, baseline) if one.digest != theirs.digest
    ]:
        yield f"These slices hold other rows than in the baseline's data: {quote_values(moved, 5)}."


def changed_parameters(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> list[str]:
    """Between two definitions of a metric. Of another metric, the parameters are beside the point."""
    names = ["metric"] if ours["metric"] != theirs["metric"] else dict.fromkeys([*ours, *theirs])
    return [name for name in names if ours.get(name) != theirs.get(name)]


def other_definitions(candidate: Result, baseline: Result) -> Iterator[str]:
    for key, info in candidate.metric_info.items():
        other = baseline.metric_info.get(key, info)
        ours, theirs = info.definition, other.definition
        changes = [
            f"{name} is {ours.get(name)!r}, and the baseline's is {theirs.get(name)!r}"
            for name in changed_parameters(ours, theirs)
        ]
        if info.name == other.name and info.is_built_in != other.is_built_in:
            changes.append(f"it comes from {info.plugin!r}, and the baseline's from {other.plugin!r}")
        if changes:
            yield f"The metric {key!r} has another definition: {'; '.join(changes)}."


def _other_draws(candidate: Result, baseline: Result) -> Iterator[str]:
    if candidate.resamples and baseline.resamples:
        for field, name in (("seed", "seed"), ("count", "number of resamples"), ("version", "version")):
            ours, theirs = getattr(candidate.resamples, field), getattr(baseline.resamples, field)
            if ours != theirs:
                yield f"The intervals use other draws: the {name} is {ours}, and the baseline's is {theirs}."
