"""Builds watches by hand, so that a report can be tested on any story without evaluating anything."""

from datetime import date, timedelta

import numpy as np

from mlflow_metricspec.core.periods import date_to_period_name
from mlflow_metricspec.report.watch.notebook import Watch

REFERENCE = 0.85
EVEN_SHARES = [0.25, 0.25, 0.25, 0.25, 0.0]
MOVED_SHARES = [0.1, 0.15, 0.25, 0.5, 0.0]


def name_period(index, period="week"):
    """Return the name of a watch's period. The first week is 2026-W01, and the first day 2025-12-29."""
    days = index * (7 if period == "week" else 1)
    return date_to_period_name(date(2025, 12, 29) + timedelta(days), period)


def make_alarm(since, raised, ended=None, period="week", **rule):
    """Return an alarm on roc_auc, or on the rule that is given. Its periods are given as indexes."""
    rule = rule or {"metric": "roc_auc", "worse_by": 0.01}
    return {
        **rule,
        "since": name_period(since, period),
        "raised": name_period(raised, period),
        "ended": None if ended is None else name_period(ended, period),
        "active": ended is None,
        "change": -0.046 if "metric" in rule else 0.38,
    }


def make_watch(
    count=12,
    *,
    period="week",
    alarms=(),
    metrics=("roc_auc",),
    columns=("score", "income"),
    bins=("[0, 1)", "[1, 2)", "[2, 3)", "[3, 4)", "(missing)"),
    moved=None,
    unlabelled=(),
    partly_labelled=(),
    empty=(),
    worse=(),
    other_mix=None,
    **fields,
):
    """Return a watch of `count` periods with 2,000 rows each.

    `moved` has, by column, the indexes of the periods in which it has moved. `unlabelled`, `partly_labelled`, `empty`,
    `worse` and `other_mix` are such indexes too. With `other_mix`, even an empty one, the watch has `adjust_for`.
    """
    random = np.random.default_rng(0)
    periods = []
    for index in range(count):
        rows = 0 if index in empty else 2000
        labelled = 0 if index in unlabelled else rows // 4 if index in partly_labelled else rows
        mix = -0.06 if index in (other_mix or ()) else 0.0
        within = (-0.046 if index in worse else 0.0) + random.normal(0, 0.004)
        value = {"estimated": REFERENCE + mix} if rows else {}
        if labelled:
            measured = REFERENCE + mix + within
            value |= {"value": measured, "low": measured - 0.018, "high": measured + 0.018}
        if labelled and other_mix is not None:
            value |= {"mix": mix, "within": within, "within_low": within - 0.02, "within_high": within + 0.02}
        drift = {name: _make_drift(rows, index in (moved or {}).get(name, ())) for name in columns}
        periods.append(
            {
                "period": name_period(index, period),
                "rows": rows,
                "labelled": labelled,
                "is_judged": 0 < rows == labelled,
                "metrics": dict.fromkeys(metrics, value),
                "drift": drift,
            }
        )
    metric_info = {"definition": {"metric": "roc_auc"}, "better": "higher", "resampled": True, "plugin": "built-in"}
    column = {"is_output": False, "kind": "numbers", "bins": bins, "shares": EVEN_SHARES}
    record = {
        "status": "alarm" if any(alarm["active"] for alarm in alarms) else "quiet",
        "reference": dict.fromkeys(metrics, REFERENCE),
        "alarms": alarms,
        "periods": periods,
        "rules": [{"metric": metrics[0], "worse_by": 0.01}],
        "columns": dict.fromkeys(columns, column),
        "period": period,
        "horizon": 52,
        "level": 0.95,
        "min_labelled": 0.9,
        "adjust_for": [] if other_mix is None else ["segment"],
        "reference_info": {"rows": 5000, "fingerprint": "f" * 16, "intervals": dict.fromkeys(metrics, (0.84, 0.86))},
        "metric_info": dict.fromkeys(metrics, metric_info),
        "spec": {"name": "churn", "fingerprint": "a" * 16, "definition": {"name": "churn", "task": "binary"}},
    }
    return Watch.model_validate(record | fields)


def _make_drift(rows, has_moved):
    if not rows:
        return {}
    if has_moved:
        return {"psi": 0.38, "low": 0.31, "high": 0.45, "shares": MOVED_SHARES}
    return {"psi": 0.003, "low": 0.0, "high": 0.01, "shares": EVEN_SHARES}
