"""The notices that a stored result, and a baseline, bring to a new verdict."""

import re
from collections.abc import Iterator

from ..core.notices import EARLIER_WARNING, NOTICE_KINDS, Notice
from ..core.rules import RELATIVE_RULES
from ..plugins import registry
from ..result.model import Result
from . import notices

# Parts of the warnings that releases without notices stored, for what is now an error or withholds a pass.
_DOUBTFUL = re.compile(
    "repeat an earlier id|lie in different folds|holds the repeats of|holds the cutoffs of|may be wrong for them"
    "|every score lies between 0 and 1|clearly under 0.5|hardly follow|start at 0.5, as a confidence"
    "|No row has the positive label|may count from 0|does not have the highest score|do not sum to 1"
    "|takes the classes in the order|two scores are not probabilities|Does it hold ids or scores"
    "|none of the model's categories|The model gets column|which the model gets as text|different threshold tags"
    "|is ranked first|graded items was returned|`tune_on` holds rows|further outputs are still read"
    "|the first .* (rows of the|of a) Spark table|only the first of a Spark table"
    "|the logit is so large|thresholds apply to its decision_function|^The labels .* differ only in case"
)
_UNCERTAIN_HORIZONS = "Some forecasts seem to have longer steps"
# Where such a warning quotes queries, series or cells, which a new result must not store.
_EXAMPLES = re.compile(
    r"(?<= in all), (such as|as in the series) .*(?=\.$)|(?<=holds codes) such as '[0-9]+'", re.DOTALL
)
_DROPPED = re.compile(r"Left out .* rows for a missing value: (.*)\.")
_OF_THE_DATA = ("target", "weight", "id", "fold", "repeat")


def recheck(result: Result) -> Result:
    """Return a result of a release without notices with those that its warnings and its values call for."""
    if not result.predates_notices:
        return result
    kept = [_recheck_warning(notice, result) for notice in result.notices]
    bare = result.model_copy(update={"notices": [], "predates_notices": False})
    return bare.with_notices([*kept, *_doubts_in_values(result)])


def notices_of_baseline(baseline: Result, candidate: Result, name: str) -> Iterator[Notice]:
    """Yield the baseline's own notices as the candidate's. Those that withhold do so for its relative gates."""
    baseline, title = recheck(baseline), "The baseline" if name == "baseline" else f"The baseline {name}"
    own = [notice for notice in baseline.notices if not notice.from_judging]
    codes = {notice.code for notice in own}
    for notice in [*own, *(doubt for doubt in _doubts_in_values(baseline) if doubt.code not in codes)]:
        is_shared = any((notice.code, notice.message) == (one.code, one.message) for one in candidate.notices)
        metrics = [key for key in notice.metrics or baseline.metric_info if key in candidate.metric_info]
        if is_shared or not metrics:
            continue
        notice = notice.with_fields(message=f"{title}: {notice.message}")
        kind = NOTICE_KINDS.get(notice.code)  # a later release may have stored a code that is not known here
        code = kind.baseline_code if kind else None
        if notice.withholds or code:
            scope = {"metrics": metrics, "rules": list(RELATIVE_RULES)}
            notice = notice.with_fields(code=code or notice.code, effect="withholds", **scope)
        yield notice


def _recheck_warning(warning: Notice, result: Result) -> Notice:
    """Return an earlier release's warning without its examples, and with the effect that it has today."""
    message = _EXAMPLES.sub("", warning.message)
    sliced_by = "horizon" if message.startswith(_UNCERTAIN_HORIZONS) else None
    if sliced_by or _is_doubtful(warning, result):
        return notices.EARLIER_DOUBT.notice(f"{message} Evaluate it again with this release.", sliced_by=sliced_by)
    return warning.with_fields(message=message)


def _doubts_in_values(result: Result) -> Iterator[Notice]:
    return registry.get_task_of_result(result).check_stored_result(result)


def _is_doubtful(notice: Notice, result: Result) -> bool:
    if notice.code != EARLIER_WARNING.code or notice.from_judging or notice.message.startswith("In `tune_on`"):
        return False
    if dropped := _DROPPED.fullmatch(notice.message):
        columns = result.spec.columns | result.used.columns
        of_the_data = {str(columns.get(role, role)).casefold() for role in _OF_THE_DATA}
        return not {name.casefold() for name in re.findall("in '([^']*)'", dropped[1])} <= of_the_data
    return bool(_DOUBTFUL.search(notice.message))
