"""Turns a watch into series of MLflow metrics, with a point for each period, and logs those that a run lacks.

For a metric `roc_auc` and a watched column `income`, the keys are:

    monitor/roc_auc                       The value, in the periods that have enough labels
    monitor_alarms/active                 How many alarms were active
    monitor_estimates/roc_auc             The value that the scores alone predict
    monitor_intervals/roc_auc.low, .high  The ends of the value's interval
    monitor_mix/roc_auc.mix, .within      The two parts of the change from the reference
    monitor_psi/income                    The population stability index
    monitor_rows/all, /labelled           The size of the period

MLflow cannot change or delete a point. So a value that late labels correct is logged again at its step, a millisecond
later, which makes it the one that MLflow takes for the latest.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

from mlflow import MlflowClient
from mlflow.entities import Metric, Run

from ..core.periods import period_name_to_date
from ..monitoring.records import WATCH_FILE, Watch, WatchedPeriod
from .key_segments import make_metric_keys, make_name_segments
from .metric_logging import log_points
from .run_data import Point, make_dated_point

_SAME_VALUE_TOLERANCE = 1e-9  # relative; sums over other batches of the same rows differ by rounding


def log_series(client: MlflowClient, run: Run, watch: Watch) -> None:
    """Log each of the watch's points that the run lacks, or has with another value."""
    missing = {}
    for key, points in collect_series(watch).items():
        history = client.get_metric_history(run.info.run_id, key) if key in run.data.metrics else []
        latest_by_step = {logged.step: logged for logged in sorted(history, key=lambda logged: logged.timestamp)}
        missing[key] = list(_list_corrections(points, latest_by_step))
    log_points(client, run, missing, WATCH_FILE)


def collect_series(watch: Watch) -> dict[str, list[Point]]:
    """Return the points of each series by its key, the most important series first. An undefined value has none."""
    metric_keys = make_metric_keys(watch.metric_info, ())
    column_segments = make_name_segments(watch.columns)
    series = defaultdict(list)
    for period in watch.periods:
        day = period_name_to_date(period.period, watch.period)
        numbers = _collect_metric_numbers(period, metric_keys)
        numbers["monitor_alarms/active"] = len(watch.list_active_alarms(period.period))
        numbers["monitor_rows/all"] = period.rows
        numbers["monitor_rows/labelled"] = period.labelled
        numbers |= {f"monitor_psi/{column_segments[name]}": drift.psi for name, drift in period.drift.items()}
        for key, number in numbers.items():
            if number is not None:
                series[key].append(make_dated_point(day, float(number)))
    return dict(sorted(series.items(), key=lambda entry: entry[0].partition("/")[0]))


def _collect_metric_numbers(period: WatchedPeriod, metric_keys: dict[str, str]) -> dict[str, float | None]:
    numbers = {}
    for name, value in period.metrics.items():
        key = metric_keys[name]
        numbers[f"monitor_estimates/{key}"] = value.estimated
        # The first few labels may be unlike the rest, and a point stays in the chart for good.
        if period.is_judged:
            numbers[f"monitor/{key}"] = value.value
            numbers[f"monitor_intervals/{key}.low"] = value.low
            numbers[f"monitor_intervals/{key}.high"] = value.high
            numbers[f"monitor_mix/{key}.mix"] = value.mix
            numbers[f"monitor_mix/{key}.within"] = value.within
    return numbers


def _list_corrections(points: list[Point], latest_by_step: dict[int, Metric]) -> Iterator[Point]:
    """Yield the points whose steps are not logged yet, and those that differ from the latest one at their step."""
    for point in points:
        logged = latest_by_step.get(point.step)
        if logged is None:
            yield point
        elif not math.isclose(logged.value, point.value, rel_tol=_SAME_VALUE_TOLERANCE):
            yield point._replace(timestamp=logged.timestamp + 1)
