"""From an evaluation to its findings: choose the columns, sample, propose and confirm."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..core import limits
from ..core.errors import DataError, quote_values
from ..engine.passes import run_scan
from ..engine.scan import ALL_ROWS
from ..result.model import Result
from ..result.records import FindingReference, SearchRecord
from ..sources import outline_table
from ..spec.discover import choose_search_metric
from ..spec.model import Discover, Intervals, Spec, get_cluster_column, reduce_to_metrics
from ..table.batch import get_column_names
from ..table.columns import normalize_column_name, require_column
from ..table.outline import SCALAR_TYPE_NAMES
from ..tasks.decoder import Decoder
from .confirmation import Confirmation
from .contenders import Contender, Evaluated, side_by_side
from .features import FEWEST_ROWS, Feature, Unsearchable, feature_of
from .holdout import Holdout, HoldoutScan, Proposal
from .influence import row_losses, weights_of
from .notices import SEARCH_LIMITED
from .sample import SampleScan, SearchSample
from .search import propose

_LOWEST_LEVEL = 0.95


def with_findings(
    spec: Spec, candidate: Evaluated, baseline: Evaluated | None, outputs: Collection[str], unjoined: Sequence[str]
) -> Result:
    """The candidate's result. A search that cannot be made gets only a note.

    `outputs` are the columns of models, and `unjoined` those that were left in the table of labels.
    """
    assert spec.discover is not None
    result, key = candidate.result, choose_search_metric(spec.discover, spec.metrics)
    evaluated, warnings = [candidate], []
    if baseline and result.baseline and result.baseline.other_rows is not None:
        warnings.append("`discover` does not search against the baseline, which has outputs for other rows.")
    elif baseline and baseline.result.metrics.get(key) is not None:
        evaluated.append(baseline)
    if unjoined and not spec.discover.columns:
        warnings.append(f"`discover` searches the labels' {quote_values(unjoined, 5)} only if its `columns` name them.")
    try:
        with np.errstate(all="ignore"):
            found, more = _searched(spec, spec.discover, key, evaluated, outputs)
    except DataError as error:
        found, more = {"discovered": []}, [f"`discover` made no search: {error}"]
    return result.model_copy(update=found).with_notices(map(SEARCH_LIMITED.notice, [*warnings, *more]))


def _searched(
    spec: Spec, stated: Discover, key: str, evaluated: Sequence[Evaluated], outputs: Collection[str]
) -> tuple[dict[str, Any], list[str]]:
    if key in evaluated[0].result.counts:
        raise DataError(f"{key} is a count, which grows with a slice's size. Name a mean or a rate as its `metric`.")
    has_repeats = "repeat" in evaluated[0].result.used.columns
    intervals, metric = _intervals(spec, has_repeats), spec.metrics[key].metric
    table, contenders = side_by_side(spec := spec.model_copy(update={"intervals": intervals}), key, evaluated)
    taken = [*spec.column_names(include_slices=False), *outputs, *contenders[0].reader.wanted]
    columns, skipped = _columns(stated, evaluated[0].table, taken, contenders[0].reader.decoder)
    sampled = run_scan(table, SampleScan.over(contenders, columns, columns=columns))
    [sample] = sampled.groups[ALL_ROWS].summaries
    assert isinstance(sample, SearchSample)
    if row_grouping := contenders[0].reader.decoder.row_grouping:
        skipped |= {
            name: f"several values in a {row_grouping.noun}" for name in columns if name in sampled.profile.varying
        }
        columns = [name for name in columns if name not in skipped]
    features = _features(sample, columns, skipped) if len(sample) >= 2 * FEWEST_ROWS else {}
    searches: list[FindingReference] = ["rest", "baseline"]
    proposals = _proposals(sample, list(features.values()), contenders, metric.better, stated.top) if features else []
    used = list(dict.fromkeys(one.column for proposal in proposals for one in proposal.conditions))
    jobs = [one.plan.jobs[: one.plan.metric_jobs] for one in contenders]
    state = run_scan(table, HoldoutScan.over(contenders, used, proposals=proposals, jobs_of=jobs))
    holdout = Holdout(reduce_to_metrics(spec, [key]).model_copy(update={"intervals": intervals}), contenders, state)
    test = Confirmation(holdout, proposals, key, metric, intervals.level, get_cluster_column(spec) is not None)
    record = SearchRecord(
        metric=key,
        level=intervals.level,
        columns=list(features),
        binned=[name for name, feature in features.items() if feature.is_binned],
        skipped=skipped,
        share=test.share(len(sample)),
        detectable={
            one: test.detectable(one, len(sample)) if features else None for one in searches[: len(contenders)]
        },
    )
    named = ", ".join(f"{name!r} ({cause})" for name, cause in skipped.items()) if stated.columns else ""
    return {"discovered": test.findings(stated.top), "search": record}, [f"`discover` skipped {named}."] * bool(named)


def _intervals(spec: Spec, has_repeats: bool) -> Intervals:
    """The copies of a row in a repeated cross-validation are one cluster."""
    stated = spec.intervals or Intervals()
    if has_repeats and not (stated.cluster or spec.columns.id):
        raise DataError("the repeats hold each row several times. Name `columns.id`, so that they count once.")
    cluster = stated.cluster or (spec.columns.id if has_repeats else None)
    return stated.model_copy(update={"level": max(stated.level, _LOWEST_LEVEL), "cluster": cluster})


def _columns(
    stated: Discover, table: Any, taken: Collection[str], decoder: Decoder
) -> tuple[list[str], dict[str, str]]:
    """Those to read, and the causes for the others."""
    types, counts = outline_table(table, "").types, Counter(get_column_names(table))
    types |= dict.fromkeys(decoder.sliceable_columns, "long")
    if stated.columns:
        names = list(
            dict.fromkeys(
                require_column(name, [*types, *counts.keys() - types], "`discover`") for name in stated.columns
            )
        )
    else:
        roles = set(map(normalize_column_name, taken))
        names = [name for name in types if normalize_column_name(name) not in roles]
    skipped = {name: "neither numbers nor text" for name in names if types.get(name) not in SCALAR_TYPE_NAMES}
    skipped |= {name: "a name that several columns have" for name in names if counts[name] > 1}
    if not (names := [name for name in names if name not in skipped]):
        others = f" but {quote_values(skipped)}, which cannot be searched" * bool(skipped)
        raise DataError(f"the data has no column without a role{others}.")
    if len(names) > limits.SEARCHED_COLUMNS:
        raise DataError(
            f"{len(names):,} columns are more than {limits.SEARCHED_COLUMNS:,}, which is the limit. Name some as its "
            "`columns`."
        )
    return names, skipped


def _features(sample: SearchSample, columns: Sequence[str], skipped: dict[str, str]) -> dict[str, Feature]:
    features = {}
    for name in columns:
        try:
            features[name] = feature_of(sample.cells(name))
        except Unsearchable as cause:
            skipped[name] = str(cause)
        except pa.ArrowException:
            skipped[name] = "several types"
    return features


def _proposals(
    sample: SearchSample, features: Sequence[Feature], contenders: Sequence[Contender], better: str, most: int
) -> list[Proposal]:
    pieces = [[piece.rows[side] for piece in sample.pieces] for side in range(len(contenders))]
    ours, *theirs = (row_losses(one, rows, better) for one, rows in zip(contenders, pieces, strict=True))
    weight = weights_of(pieces[0])
    return [
        *(Proposal("rest", found) for found in propose(features, ours, weight, most, False)),
        *(
            Proposal("baseline", found)
            for loss in theirs
            for found in propose(features, ours - loss, weight, most, True)
        ),
    ]
