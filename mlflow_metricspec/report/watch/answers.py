"""The sentences that open every report on a watch.

They answer, in this order: is there an alarm, since when, is it the mix or the model, and which columns moved most.
A *judged* period is one whose labels suffice to feed an alarm on a metric.
"""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from ...charts.wording import format_compact, format_count, format_number, format_percent, shorten
from ...core.notices import NoticeKind
from ...core.periods import period_name_to_date
from ...engine.notices import MISSING_OUTPUTS
from ...monitoring import notices
from ...monitoring.records import AlarmRule, RaisedAlarm, Watch, WatchedPeriod
from ...result.records import Verdict
from .moves import Move, find_first_recent_period, get_span

_MAX_NAMES = 3
_MAX_NAME_WIDTH = 60

# The notices that a reader must hear of even if all is quiet.
_PHRASE_BY_NOTICE = {
    notices.NEW_GROUP.code: "new groups that no alarm on a metric covers",
    MISSING_OUTPUTS.code: "rows that were left out for lack of the model's output",
    notices.COLUMN_ALL_MISSING.code: "a column that had no value at all",
    notices.NEW_CATEGORY.code: "new categories",
    notices.NEW_CLASS.code: "a new class",
}
_NOTICES_TOLD_BY_BASIS = (notices.ALARM_WITHOUT_EVIDENCE, notices.EMPTY_PERIODS, notices.PERIODS_WITH_FEW_LABELS)


class Headline(NamedTuple):
    """The status in a few words, and the verdict whose colour it takes."""

    text: str
    tone: Verdict


# Is there an alarm, and since when?


def write_headline(watch: Watch) -> Headline:
    """Return the status. A quiet one is green only if nothing casts doubt on it."""
    active_alarms = list_active_alarms(watch)
    if active_alarms:
        first, *others = active_alarms
        finding = f"{_name(first.metric)} has been worse" if first.metric else f"{_name(first.drift)} has drifted"
        opening = f"{len(active_alarms):,} alarms" if others else "Alarm"
        return Headline(f"{opening}: {finding} since {first.since}", "fail")
    if not watch.rules:
        return Headline("No alarm is set", "inconclusive")
    doubt = _find_doubt(watch)
    return Headline(f"No alarm, but {doubt}", "inconclusive") if doubt else Headline("No alarm", "pass")


def _find_doubt(watch: Watch) -> str:
    """Return a clause on why a quiet status may hide a broken model, or "" if there is no reason to think so."""
    judged_by_metric = {metric: list_judged_periods(watch, metric) for metric in list_alarm_metrics(watch)}
    never_judged = [metric for metric, periods in judged_by_metric.items() if not periods]
    if never_judged:
        return f"{join_names(never_judged)} could not be judged yet"
    if not judged_by_metric:
        return ""

    latest = [period for period in watch.periods if _has_its_labels(watch, period)][-1]
    unjudged = [metric for metric, periods in judged_by_metric.items() if periods[-1].period != latest.period]
    if unjudged:
        return f"{join_names(unjudged)} could not be judged in {latest.period}"
    if _get_notice_message(watch, notices.FEW_REFERENCE_CLUSTERS):
        return "the reference has too few clusters to prove a drop"
    if _get_notice_message(watch, notices.NEW_GROUP):
        fallen = [metric for metric in judged_by_metric if _is_surely_worse(watch, latest, metric)]
        if fallen:
            return f"{join_names(fallen)} is worse in {latest.period}, and no alarm covers the new groups"
    return ""


def _has_its_labels(watch: Watch, period: WatchedPeriod) -> bool:
    return period.is_judged or (period.labelled > 0 and period.labelled >= watch.min_labelled * period.rows)


def _is_surely_worse(watch: Watch, period: WatchedPeriod, metric: str) -> bool:
    """Return whether the metric's whole interval in the period is worse than its whole interval in the reference."""
    value, reference_ends = period.metrics[metric], watch.reference_info.intervals[metric]
    if value.low is None or value.high is None or reference_ends is None:
        return False
    info = watch.metric_info[metric]
    nearest_to_ideal = min(max(info.ideal, value.low), value.high)
    best = max(map(info.signed_score, (value.low, nearest_to_ideal, value.high)))
    return best < min(map(info.signed_score, reference_ends))


def _get_notice_message(watch: Watch, kind: NoticeKind) -> str:
    return next((notice.message for notice in watch.notices if notice.code == kind.code), "")


def list_active_alarms(watch: Watch) -> list[RaisedAlarm]:
    """Return the active alarms, with those on metrics first."""
    return sorted((alarm for alarm in watch.alarms if alarm.active), key=lambda alarm: alarm.metric is None)


def describe_alarm(watch: Watch, alarm: RaisedAlarm) -> str:
    """Say what an active alarm found, when that began, and when it was raised."""
    if alarm.metric is None:
        limit = format_compact(alarm.psi_above or 0)
        finding = f"{_name(alarm.drift)} has had a PSI of {format_psi(alarm.change)}, against a limit of {limit}"
    else:
        reference = format_number(watch.reference[alarm.metric])
        finding = f"{_name(alarm.metric)} has averaged {_describe_change(alarm.change)} the reference's {reference}"
        if watch.adjust_for:
            finding += " at the same mix"
        if alarm.worse_by:
            finding += f", against a margin of {format_change(alarm.worse_by)}"
    since = alarm.since
    if watch.period == "week":  # few people know a week by its number
        since += f" (the week of {period_name_to_date(alarm.since, watch.period)})"
    return f"Since {since}, {finding}. It most likely began then, and the alarm was raised in {alarm.raised}."


def describe_ended_alarms(watch: Watch) -> str:
    """Say which alarm ended last and how many others did, or return "" if none has ended."""
    ended_alarms = [alarm for alarm in watch.alarms if not alarm.active]
    if not ended_alarms:
        return ""
    last = max(ended_alarms, key=lambda alarm: alarm.ended or "")
    story = f"on {name_subject(last)}, was raised in {last.raised} and ended in {last.ended}."
    if len(ended_alarms) == 1:
        return f"An earlier alarm, {story}"
    return f"{len(ended_alarms):,} earlier alarms have ended. The last, {story}"


# What does the status rest on?


def describe_basis(watch: Watch) -> str:
    """Say how many periods were judged, which have too few labels, and which are empty."""
    judged = list_judged_periods(watch)
    total = format_count(len(watch.periods), watch.period)
    if not judged:
        sentences = [f"No metric could be judged in any {watch.period}."]
    elif len(judged) == len(watch.periods):
        sentences = [f"Metrics were judged in {total}, {name_periods(watch, judged)}."]
    else:
        sentences = [f"Metrics were judged in {len(judged):,} of {total}, last in {judged[-1].period}."]

    waiting = [period for period in watch.periods if period.rows and not _has_its_labels(watch, period)]
    if waiting:
        verb = "waits" if len(waiting) == 1 else "wait"
        count = format_count(len(waiting), watch.period)
        sentences.append(f"{count} still {verb} for labels: {name_periods(watch, waiting)}.")
    empty = [period for period in watch.periods if not period.rows]
    if empty:
        sentences.append(f"There are no {watch.row_nouns[1]} in {name_periods(watch, empty)}.")

    judged_names = {period.period for period in judged}
    labelled = [period for period in watch.periods if _has_its_labels(watch, period)]
    periods_by_obstacle = defaultdict(list)
    for period in labelled:
        if period.period not in judged_names:
            periods_by_obstacle[_explain_unjudged(watch, period)].append(period)
    for obstacle, periods in periods_by_obstacle.items():
        sentences.append(f"In {name_periods(watch, periods)}, {obstacle}.")
    count_by_metric = {metric: len(list_judged_periods(watch, metric)) for metric in list_alarm_metrics(watch)}
    fewer = [f"{_name(metric)} in {count:,}" for metric, count in count_by_metric.items() if count < len(judged)]
    if fewer:
        sentences.append(f"Some metrics were judged less often: {_join(fewer, _MAX_NAMES)}.")
    return " ".join(sentences)


def _explain_unjudged(watch: Watch, period: WatchedPeriod) -> str:
    """Return a clause on why a period that has its labels feeds no alarm on a metric."""
    if not period.is_judged:
        return f"too many {watch.row_nouns[1]} lack the model's output or another value"
    if any(period.metrics[metric].low is not None for metric in list_alarm_metrics(watch)):
        return f"too few {watch.row_nouns[1]} are in the reference's groups of {_name_groups(watch)}"
    return "the labels or the model's outputs are too few or too much alike to judge"


def describe_notices(watch: Watch) -> str:
    """Say in a few words what the notices add to `describe_basis`, or return "" if they add nothing."""
    told_codes = {kind.code for kind in _NOTICES_TOLD_BY_BASIS}
    codes = [notice.code for notice in watch.notices if notice.code not in told_codes]
    phrases = [phrase for code, phrase in _PHRASE_BY_NOTICE.items() if code in codes]
    if phrases:
        return f"The notices tell of {_join(phrases, len(phrases))}."
    return f"See also {format_count(len(codes), 'notice')} on the data." if codes else ""


def describe_estimate(watch: Watch) -> str:
    """Give the first metric's estimate for the last period, if that waits for labels. Otherwise return ""."""
    last = watch.periods[-1]
    if last.is_judged:
        return ""
    for metric in list_metrics(watch):
        estimated = last.metrics[metric].estimated
        if estimated is not None:
            return (
                f"From the scores alone, {_name(metric)} in {last.period} is estimated at {format_number(estimated)}. "
                "An estimate cannot see a change in how inputs relate to targets, so no alarm rests on it."
            )
    return ""


def describe_rules(watch: Watch) -> str:
    """Say which alarms are set and how often they are false, or how to set one."""
    if not watch.rules:
        return "List the alarms under monitor.alarms in the spec."
    metrics_first = sorted(watch.rules, key=lambda rule: rule.metric is None)
    subjects = join_names([name_subject(rule) for rule in metrics_first], max_names=6)
    return (
        f"Alarms are set on {subjects}. The chance of any false alarm in {format_count(watch.horizon, watch.period)} "
        f"is at most {format_percent(1 - watch.level)}."
    )


# Is it the mix or the model?


def describe_cause(watch: Watch, moves: Sequence[Move]) -> str:
    """Say whether a metric's change is due to the mix of groups or to the model, or return "" if nothing changed."""
    active_alarms = list_active_alarms(watch)
    if active_alarms and active_alarms[0].metric is not None:
        if not watch.adjust_for:
            return _advise_adjusting(watch, moves)
        return _explain_metric_alarm(watch, active_alarms[0].metric, active_alarms[0])
    explanation = _explain_harmless_change(watch)
    if explanation or not active_alarms:
        return explanation

    judged = [period for period in list_judged_periods(watch) if period.period >= active_alarms[0].since]
    if not list_alarm_metrics(watch):
        return "Not known. Drift alone does not show that the model is worse, and no alarm is set on a metric."
    if not judged:
        return "Not known until labels arrive. Drift alone does not show that the model is worse."
    return f"The data has changed, but the labels up to {judged[-1].period} do not show that the model is worse."


def _advise_adjusting(watch: Watch, moves: Sequence[Move]) -> str:
    """Say how to tell the mix from the model, and name a column of categories whose mix has moved, if there is one."""
    advice = (
        "Not known. Another mix of groups can worsen a metric though the model is as good as before in each. "
        "To tell them apart, list the columns of those groups under monitor.adjust_for in the spec."
    )
    for move in moves:
        column = watch.columns[move.column]
        if move.is_recent and column.kind == "categories" and not column.is_output:
            return f"{advice} One to try is {_name(move.column)}."
    return advice


def _explain_metric_alarm(watch: Watch, metric: str, alarm: RaisedAlarm) -> str:
    periods = _list_split_periods(watch.periods[get_span(watch, alarm)], metric)
    explanation = f"The model. The alarm judges {_name(metric)} at the reference's mix of {_name_groups(watch)}."
    if periods:
        mix = fmean([period.metrics[metric].mix or 0 for period in periods], [period.labelled for period in periods])
        explanation += f" The mix has changed it by another {format_change(mix, '+')}, which raises no alarm."
    return explanation


def _explain_harmless_change(watch: Watch) -> str:
    """Explain the first metric that the mix has moved by more than its noise, in the last period that was judged."""
    new_groups = _get_notice_message(watch, notices.NEW_GROUP)
    for metric in list_metrics(watch):
        periods = _list_split_periods(watch.periods, metric)
        if not periods:
            continue
        latest = periods[-1].metrics[metric]
        if latest.low is None or latest.high is None or latest.mix is None or latest.within is None:
            continue
        if new_groups and _is_surely_worse(watch, periods[-1], metric):  # their effect counts as mix, harmless or not
            return f"The cause is not known. {new_groups}"
        if abs(latest.mix) > (latest.high - latest.low) / 2:
            return (
                f"The mix of {_name_groups(watch)} has changed {_name(metric)} by {format_change(latest.mix, '+')} in "
                f"{periods[-1].period}, which raises no alarm. At the reference's mix, the change is "
                f"{format_change(latest.within, '+')}."
            )
    return ""


def _list_split_periods(periods: Sequence[WatchedPeriod], metric: str) -> list[WatchedPeriod]:
    """Return the judged periods in which the metric's change is split into the mix and the model."""
    return [period for period in periods if period.is_judged and period.metrics[metric].mix is not None]


# Which columns moved most?


def describe_moves(watch: Watch, moves: Sequence[Move]) -> str:
    """Name the columns that moved most, from the list that `list_moves` gives."""
    if not watch.columns:
        return "No column is watched. List them under monitor.drift in the spec."
    recent_moves = [move for move in moves if move.is_recent]
    if recent_moves:
        return f"Moved most: {_join([_describe_move(watch, move) for move in recent_moves], _MAX_NAMES)}."

    if len(watch.columns) <= _MAX_NAMES:
        nothing_moved = f"There is no clear move in {join_names(list(watch.columns))}"
    else:
        nothing_moved = f"There is no clear move in any of the {len(watch.columns):,} watched columns"
    if moves:
        first_recent = watch.periods[find_first_recent_period(watch)].period
        return (
            f"{nothing_moved} since {first_recent}. Before that, {join_names([move.column for move in moves])} moved."
        )
    return f"{nothing_moved}."


def _describe_move(watch: Watch, move: Move) -> str:
    latest = watch.periods[-1].drift[move.column]
    has_ended = latest.high is not None and latest.high < (move.drift.low or 0)  # a few rows cannot show that
    if not has_ended:
        when = f"since {move.since}"
    elif move.since == move.period:
        when = f"in {move.period}"
    else:
        when = f"from {move.since} to {move.period}"
    return f"{_name(move.column)} {when} (PSI {format_psi(move.drift.psi)})"


# Parts of a watch


def list_alarm_metrics(watch: Watch) -> list[str]:
    """Return the metrics on which an alarm is set."""
    return list(dict.fromkeys(rule.metric for rule in watch.rules if rule.metric is not None))


def list_metrics(watch: Watch) -> list[str]:
    """Return all the metrics: those with an active alarm, then those on which one is set, and then the others."""
    alarmed = [alarm.metric for alarm in list_active_alarms(watch) if alarm.metric is not None]
    return list(dict.fromkeys([*alarmed, *list_alarm_metrics(watch), *watch.reference]))


def list_judged_periods(watch: Watch, metric: str | None = None) -> list[WatchedPeriod]:
    """Return the periods that feed the alarm on this metric or, by default, on any. Each has an interval for it."""
    metrics = list_alarm_metrics(watch) if metric is None else [metric]

    def feeds_alarm(period: WatchedPeriod) -> bool:
        values = [period.metrics[key] for key in metrics]
        lows = [value.within_low if watch.adjust_for else value.low for value in values]
        return any(low is not None for low in lows)

    return [period for period in watch.periods if period.is_judged and (not metrics or feeds_alarm(period))]


# Wording


def name_subject(rule: AlarmRule) -> str:
    """Return what an alarm watches: "roc_auc", or "the drift of income"."""
    return _name(rule.metric) if rule.metric is not None else f"the drift of {_name(rule.drift)}"


def name_periods(watch: Watch, periods: Sequence[WatchedPeriod]) -> str:
    """Name some of the watch's periods, with each unbroken run as a range: "2026-W03 and 2026-W46 to 2026-W48"."""
    chosen_names = {period.period for period in periods}
    runs: list[list[str]] = [[]]
    for period in watch.periods:
        if period.period in chosen_names:
            runs[-1].append(period.period)
        elif runs[-1]:
            runs.append([])
    texts = [text for run in runs for text in (run if len(run) <= 2 else [f"{run[0]} to {run[-1]}"])]
    if len(texts) > _MAX_NAMES:  # the latest matter most
        return _join(["earlier ones", *texts[1 - _MAX_NAMES :]], _MAX_NAMES)
    return _join(texts, _MAX_NAMES)


def join_names(names: Sequence[str], max_names: int = _MAX_NAMES) -> str:
    """Join names as in "a, b and c" or "a, b, c and 4 more"."""
    return _join([_name(name) for name in dict.fromkeys(names)], max_names)


def _join(texts: Sequence[str], max_texts: int) -> str:
    shown = list(texts[:max_texts])
    if len(texts) > max_texts:
        shown.append(f"{len(texts) - max_texts:,} more")
    return " and ".join(part for part in (", ".join(shown[:-1]), shown[-1]) if part)


def format_psi(psi: float | None) -> str:
    """Format a population stability index: "0.38", or "0.004" for a small one."""
    if psi is None:
        return "undefined"
    return f"{psi:.2f}" if psi >= 0.1 or psi == 0 else f"{psi:.3f}"


def format_change(change: float, sign: str = "") -> str:
    """Format a change or a margin with at most three significant digits. Pass `sign="+"` to always show the sign."""
    text = format_compact(float(f"{change:.3g}"))
    return f"+{text}" if sign and change > 0 else text


def _describe_change(change: float) -> str:
    return f"{format_change(abs(change))} {'above' if change > 0 else 'below'}"


def _name_groups(watch: Watch) -> str:
    return join_names(watch.adjust_for)


def _name(name: str | None) -> str:
    return shorten(name or "", _MAX_NAME_WIDTH)
