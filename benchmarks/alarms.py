"""How often monitoring raises a false alarm, and how soon a true one. docs/error-rates.md reports it.

Usage: python benchmarks/alarms.py [tasks] [clusters] [hard] [drops] [whole]
           [--years N] [--rows N ...] [--only WORD ...] [--keep FOLDER]

Measuring 52 new tables for each year would take hours. So the engine measures a pool of independent weeks once, and a
year draws its 52 from that pool. Each year has a reference of its own. Years share weeks, so a rate is somewhat less
certain than its number of years suggests. The pools grow with `--years`. The study `whole` takes no such short cut.
"""

import argparse
import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from alarm_worlds import HARD_CASES, TASKS, Measured, Pools, Scenario, keep, read_samples
from printing import print_row

import mlflow_metricspec as ms
from mlflow_metricspec.monitoring.alarms import AlarmBudget, MetricSample, raise_drift_alarms, raise_metric_alarms
from mlflow_metricspec.monitoring.records import AlarmRule, RaisedAlarm

WEEKS = 52
LEVEL = 0.95
# For each size of a week, how many are pooled for each year. Large weeks have little noise beside the reference's.
POOLED_WEEKS_PER_YEAR = {200: 2.0, 2000: 1.0, 20_000: 0.3}


def watch_year(pools: Pools, reference: Measured, weeks: Sequence[Measured], at_margin: bool) -> list[RaisedAlarm]:
    """Return the alarms of one year, with one rule for each metric and one for the drift of the model's output."""
    budget = AlarmBudget(WEEKS, LEVEL, metric_alarms=len(pools.margins), drift_alarms=1)
    drift_rule = AlarmRule(drift="output", psi_above=pools.psi if at_margin else 0.0)
    counts = {str(number): week.counts for number, week in enumerate(weeks)}
    alarms = raise_drift_alarms(drift_rule, reference.counts, counts, budget)
    for key, margin in pools.margins.items():
        rule = AlarmRule(metric=key, worse_by=margin if at_margin else 0.0)
        samples = {str(number): week.metrics[key] for number, week in enumerate(weeks)}
        alarms += raise_metric_alarms(rule, pools.metric_info[key], reference.metrics[key], samples, budget)
    return alarms


def draw_weeks(rng: np.random.Generator, pool: Sequence, count: int) -> list:
    return [pool[index] for index in rng.choice(len(pool), count, replace=False)]


def describe_false_alarms(pools: Pools, sizes: Sequence[int], years: int, at_margin: bool = False) -> str:
    """Return the share of years with any alarm, and what raised the most. Each week has one of these `sizes`.

    The weeks always have the worse of two models. The reference has the same one or, `at_margin`, the better one.
    """
    pool = []
    for rows in sizes:
        pool += pools.measure_tables("weeks", rows, max(int(POOLED_WEEKS_PER_YEAR[rows] * years), WEEKS))
    references = pools.measure_tables("references", pools.scenario.reference_rows, years, degraded=not at_margin)
    rng = np.random.default_rng(0)
    alarmed_years = 0
    causes: Counter[str] = Counter()
    for reference in references:
        alarms = watch_year(pools, reference, draw_weeks(rng, pool, WEEKS), at_margin)
        alarmed_years += bool(alarms)
        causes.update({alarm.metric or "drift" for alarm in alarms})
    share = alarmed_years / years
    return f"{share:.1%}" + (f" ({causes.most_common(1)[0][0]})" if share > 1 - LEVEL else "")


def print_false_alarms(scenarios: dict[str, Scenario], options: argparse.Namespace) -> None:
    years = options.years or 200
    columns = [f"{rows:,} rows" for rows in options.rows]
    print_row(f"Any false alarm, in {years:,} years", "Alarms", *columns, "Mixed sizes, at the margin", header=True)
    for name, scenario in scenarios.items():
        if options.only and not any(word in name for word in options.only):
            continue
        pools = Pools(name, scenario, options.keep)
        sizes = [rows for rows in options.rows if scenario.can_have(rows)]
        cells = [describe_false_alarms(pools, [rows], years) if rows in sizes else "" for rows in options.rows]
        print_row(name, len(pools.margins) + 1, *cells, describe_false_alarms(pools, sizes, years, at_margin=True))


def tasks(options: argparse.Namespace) -> None:
    print_false_alarms(TASKS, options)


def clusters(options: argparse.Namespace) -> None:
    scenarios = {
        f"{task}, {kind} clusters": replace(scenario, clusters=kind)
        for kind in ("fresh", "recurring")
        for task, scenario in TASKS.items()
    }
    print_false_alarms(scenarios, options)


def hard(options: argparse.Namespace) -> None:
    print_false_alarms(HARD_CASES, options)


def drops(options: argparse.Namespace) -> None:
    """The accuracy falls from 0.85 after 20 weeks of 1,000 rows, stays there for 16, and then recovers."""
    years = options.years or 1000
    healthy_weeks, bad_weeks = 20, 16
    recovery = healthy_weeks + bad_weeks
    rng = np.random.default_rng(0)
    spec = ms.load_spec({"task": "binary", "metrics": ["accuracy"], "intervals": {}, "artifacts": []})

    def measure(rows: int, accuracy: float) -> ms.Result:
        target = rng.integers(2, size=rows)
        prediction = np.where(rng.random(rows) < accuracy, target, 1 - target)
        return ms.compute(spec, {"target": target, "prediction": prediction})

    def measure_pool(rows: int, accuracy: float, count: int) -> list[MetricSample]:
        def measure_all() -> list[MetricSample]:
            return [read_samples(measure(rows, accuracy), rows)["accuracy"] for _ in range(count)]

        return keep(options.keep, f"accuracy {rows} {accuracy} {count}", measure_all)

    info = measure(100, 0.85).metric_info["accuracy"]
    references = measure_pool(5000, 0.85, years)
    healthy = measure_pool(1000, 0.85, years)
    degraded = {accuracy: measure_pool(1000, accuracy, years) for accuracy in (0.825, 0.8)}
    columns = ["Found within 8 weeks", "Median weeks", "`since` within 2 weeks", "Ended too early"]
    print_row(f"In {years:,} years", *columns, "Ended within 8 weeks", "Median weeks", header=True)
    cases = {
        "0.825, the only alarm": (0.825, AlarmBudget(WEEKS, LEVEL, metric_alarms=1)),
        "0.825, beside an alarm on drift": (0.825, AlarmBudget(WEEKS, LEVEL, metric_alarms=1, drift_alarms=1)),
        "0.825, beside one on another metric": (0.825, AlarmBudget(WEEKS, LEVEL, metric_alarms=2)),
        "0.825, beside four on other metrics": (0.825, AlarmBudget(WEEKS, LEVEL, metric_alarms=5)),
        "0.80, the only alarm": (0.8, AlarmBudget(WEEKS, LEVEL, metric_alarms=1)),
    }
    for name, (accuracy, budget) in cases.items():
        rng = np.random.default_rng(1)
        found = []  # for each year with an alarm in the bad weeks: when it was raised, since when, and when it ended
        for reference in references:
            weeks = draw_weeks(rng, healthy, WEEKS - bad_weeks)
            weeks[healthy_weeks:healthy_weeks] = draw_weeks(rng, degraded[accuracy], bad_weeks)
            samples = {str(number): week for number, week in enumerate(weeks)}
            rule = AlarmRule(metric="accuracy", worse_by=0.0)
            alarms = raise_metric_alarms(rule, info, reference, samples, budget)
            in_time = [alarm for alarm in alarms if healthy_weeks <= int(alarm.raised) < recovery]
            found += [(int(alarm.raised), int(alarm.since), float(alarm.ended or "inf")) for alarm in in_time[:1]]
        raised, since, ended = np.transpose(found)
        weeks_to_raise = raised - healthy_weeks + 1
        weeks_to_end = ended[ended >= recovery] - recovery + 1
        print_row(
            f"0.85 to {name}",
            f"{np.sum(weeks_to_raise <= 8) / years:.0%}",
            f"{np.median(np.r_[weeks_to_raise, np.full(years - len(found), np.inf)]):.0f}",
            f"{np.mean(np.abs(since - healthy_weeks) <= 2):.0%}",
            f"{np.mean(ended < recovery):.1%}",
            f"{np.mean(weeks_to_end <= 8):.0%}",
            f"{np.median(weeks_to_end):.0f}",
        )


def whole(options: argparse.Namespace) -> None:
    """Healthy years of 200 rows a week through `ms.monitor`, with new rows in every week."""
    years = options.years or 100
    mondays = np.datetime64("2026-01-05") + 7 * np.arange(WEEKS)
    print_row(f"`ms.monitor`, in {years:,} years", "Any false alarm", header=True)
    for name in ("binary", "regression"):
        scenario = TASKS[name]
        output = "score" if name == "binary" else "prediction"
        alarms = [{"metric": key, "worse_by": 0} for key in scenario.metrics] + [{"drift": output, "psi_above": 0}]
        spec = scenario.make_spec(monitor={"time": "scored_at", "period": "week", "alarms": alarms})
        rng = np.random.default_rng(0)
        alarmed_years = 0
        for _ in range(years):
            reference = scenario.draw(rng, scenario.reference_rows, degraded=False)
            data = scenario.draw(rng, WEEKS * 200, degraded=False) | {"scored_at": mondays.repeat(200)}
            alarmed_years += bool(ms.monitor(spec, data, reference).alarms)
        print_row(name, f"{alarmed_years / years:.1%}")


STUDIES = {study.__name__: study for study in (tasks, clusters, hard, drops, whole)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES), metavar="|".join(STUDIES))
    parser.add_argument("--years", type=int)
    sizes = list(POOLED_WEEKS_PER_YEAR)
    parser.add_argument("--rows", nargs="+", type=int, choices=sizes, default=sizes, help="the sizes of a week")
    parser.add_argument("--only", nargs="+", metavar="WORD", help="only the rows whose name has one of these words")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the pools in this folder for later runs")
    arguments = parser.parse_args()
    logging.disable()
    for study_name in arguments.studies:
        STUDIES[study_name](arguments)
