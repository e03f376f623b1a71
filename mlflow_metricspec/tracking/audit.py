"""Which of an experiment's runs meet a standard, and how they rank under it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from ..analysis.comparability import changed_parameters, other_data, other_definitions
from ..analysis.inherited_notices import recheck
from ..analysis.leaderboard import Leaderboard, overall
from ..analysis.withholding import doubts_on
from ..core.errors import DataError
from ..result.model import RESULT_FILE, Result
from ..result.records import Verdict
from ..result.settings import SpecInfo
from ..spec import Spec
from ..spec.locks import find_departures
from ..spec.model import choose_metric_key
from ..table.progress import Heartbeat
from . import tags
from .connection import connect
from .reading import download, runs_of_experiment

Standing = Literal["ranked", "undefined", "other_data", "other_spec", "incomplete", "unreadable", "not_evaluated"]
_ORDER = get_args(Standing)
_DOWNLOADS = 4


@dataclass
class AuditEntry:
    """One evaluation, or a run without any."""

    run_id: str
    run_name: str
    prefix: str | None
    status: Standing
    reason: str | None = None
    """Why it is not ranked."""
    rank: int | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    tied_with_best: bool | None = None
    """Whether it cannot be told from the best; None for the best itself, and without a paired interval."""
    verdict: Verdict | None = None
    """As logged, against the baseline of that day."""
    doubts: list[str] = field(default_factory=list)
    """What would withhold a pass on the metric today, whichever release logged it."""


@dataclass(frozen=True)
class Audit:
    experiment: str
    spec: str
    spec_fingerprint: str
    data_fingerprint: str | None
    metric: str
    runs: list[AuditEntry]


def audit(spec: Spec, experiment: str, by: str | None = None, data_fingerprint: str | None = None) -> Audit:
    """`data_fingerprint` is by default the one that most runs of the spec have; on a tie, the newest."""
    metric = choose_metric_key(spec, by or None, "rank by")
    fingerprint = spec.fingerprint
    with connect(f"read the experiment {experiment!r}") as client:
        runs = list(runs_of_experiment(client, experiment))
        held = [one for run in runs for one in tags.evaluations_in(run)]
        objections = _objections(client, spec, metric, held)
        entries = [_entry(one, objections) for one in held]
        if data_fingerprint is None:
            counts = Counter(
                one.tag(tags.DATA_FINGERPRINT)
                for entry, one in zip(entries, held, strict=True)
                if entry.status == "ranked"
            )
            data_fingerprint = max(counts, key=counts.__getitem__, default=None)
        for entry, one in zip(entries, held, strict=True):
            if entry.status == "ranked" and one.tag(tags.DATA_FINGERPRINT) != data_fingerprint:
                entry.status, entry.reason = "other_data", f"other data ({str(one.tag(tags.DATA_FINGERPRINT))[:8]})"
        wanted = [(entry, one) for entry, one in zip(entries, held, strict=True) if entry.status == "ranked"]
        results, progress = [], Heartbeat()
        context = copy_context()  # MLflow keeps the active workspace in a context variable
        with ThreadPoolExecutor(_DOWNLOADS) as pool:
            for result in pool.map(lambda pair: context.copy().run(_read, client, metric, *pair), wanted):
                results.append(result)
                progress.log(f"Read {len(results):,} of {len(wanted):,} results.")
    _rank([(entry, result) for (entry, _), result in zip(wanted, results, strict=True) if result], metric)
    entries += [
        AuditEntry(run.info.run_id, run.info.run_name, None, "not_evaluated", "holds no metricspec evaluation")
        for run in runs
        if not tags.evaluations_in(run)
    ]
    entries.sort(key=lambda entry: (_ORDER.index(entry.status), entry.rank or 0))
    return Audit(experiment, spec.name, fingerprint, data_fingerprint, metric, entries)


def _objections(
    client: Any, spec: Spec, metric: str, held: Sequence[tags.LoggedEvaluation]
) -> dict[str | None, list[str]]:
    """By fingerprint: why runs of that spec do not count. One readable run of each tells."""
    found: dict[str | None, list[str]] = {spec.fingerprint: []}
    for one in held:
        if one.complete and (fingerprint := one.tag(tags.SPEC_FINGERPRINT)) not in found:
            with suppress(DataError):
                stored = _download(client, one).spec
                found[fingerprint] = find_departures(spec, stored.definition) or _redefined(spec, stored, metric)
    return found


def _redefined(spec: Spec, stored: SpecInfo, metric: str) -> list[str]:
    """A child may change a metric that is not locked, but its values then measure something else."""
    ours, theirs = spec.definition["metrics"][metric], stored.get_metric_entry(metric)
    changes = [f"{key} is {theirs.get(key)!r}" for key in changed_parameters(ours, theirs)]
    return [f"in its metric {metric!r}, {' and '.join(changes)}"] if changes else []


def _entry(one: tags.LoggedEvaluation, objections: Mapping[str | None, list[str]]) -> AuditEntry:
    who = (one.run_id, one.run.info.run_name, one.prefix)
    if not one.complete:
        return AuditEntry(*who, "incomplete", "half-logged")
    if (used := one.tag(tags.SPEC_FINGERPRINT)) not in objections:
        return AuditEntry(*who, "unreadable", f"its {RESULT_FILE} cannot be read, and its spec is another")
    if reasons := objections[used]:
        other = f"another spec ({one.tag(tags.SPEC)}, {str(used)[:8]})"
        return AuditEntry(*who, "other_spec", f"{other}: {'; '.join(reasons)}")
    return AuditEntry(*who, "ranked")


def _download(client: Any, one: tags.LoggedEvaluation) -> Result:
    result = download(client, one)
    if result.spec.fingerprint != one.tag(tags.SPEC_FINGERPRINT):
        raise DataError(f"its {RESULT_FILE} is not the one that its tags describe")
    return result


def _read(client: Any, metric: str, entry: AuditEntry, one: tags.LoggedEvaluation) -> Result | None:
    """Fill the entry in, and give the result if it has a value to rank."""
    try:
        result = recheck(_download(client, one))
    except DataError as error:
        entry.status, entry.reason = "unreadable", str(error)
        return None
    value = next(value for value in result.values if value.metric == metric and value.slice_name is None)
    entry.value, entry.low, entry.high, entry.verdict = value.value, value.low, value.high, result.verdict
    entry.doubts = [notice.message for notice in doubts_on(result, metric)]
    if value.value is None:
        entry.status, entry.reason = "undefined", f"{metric} is undefined: {value.reason}"
        return None
    return overall(result, metric)  # the runs' other metrics may differ, and thousands may be held at once


def _rank(ranked: list[tuple[AuditEntry, Result]], metric: str) -> None:
    if not ranked:
        return
    named = {str(at): pair for at, pair in enumerate(_largest_comparable(ranked))}
    for placing in Leaderboard.of_comparable({name: result for name, (_, result) in named.items()}, metric).entries:
        entry = named[placing.name][0]
        entry.rank, entry.tied_with_best = placing.rank, {"tied": True, "worse": False}.get(placing.standing)


def _largest_comparable(ranked: list[tuple[AuditEntry, Result]]) -> list[tuple[AuditEntry, Result]]:
    """Equal fingerprints leave room for other slice values or costs. Such runs count as on other data."""
    groups: list[list[tuple[AuditEntry, Result]]] = []
    for pair in ranked:
        if group := next((group for group in groups if not _objection(pair[1], group)), None):
            group.append(pair)
        else:
            groups.append([pair])
    largest = max(groups, key=len)
    for entry, result in (pair for group in groups if group is not largest for pair in group):
        entry.status, entry.reason = "other_data", _objection(result, largest)
        entry.value = entry.low = entry.high = entry.verdict = None
    return largest


def _objection(one: Result, group: list[tuple[AuditEntry, Result]]) -> str | None:
    first = group[0][1]
    return " ".join([*other_data(one, first), *other_definitions(one, first)]) or None
