"""Monitoring beside NannyML and Evidently on the same Parquet files: false alarms, delays, time and memory.

    python benchmarks/monitoring_peers.py [alarms] [speed] --nannyml PYTHON --evidently PYTHON

Each peer needs an environment of its own, whose interpreter the options name. Both need pandas 2:

    python -m venv nannyml && nannyml/bin/pip install nannyml==0.13.1 statsmodels 'pandas<3' 'scikit-learn<1.7'
    python -m venv evidently && evidently/bin/pip install evidently==0.7.23 'pandas<3'

Every library does the same job: each week's accuracy and ROC AUC, the drift of the score and of every feature, and
alerts on all of these. The peers use their default methods and thresholds, and their alerts on a metric count only if
it got worse. We use the default alarms on the metrics, and `psi_above: 0.1`. We always estimate both metrics
without labels too, so NannyML does the same with its CBPE, which is about a quarter of its time. Evidently has no such
estimate. We bootstrap an interval for each metric, where NannyML has a formula's standard error and Evidently nothing.

Each library runs in a new process. Its time includes reading the files, but not its imports. Its memory is the peak of
the whole process, as Linux reports it.
Each part takes about ten minutes, most of them Evidently's.
"""

import argparse
import json
import logging
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from printing import print_row

NO_TELEMETRY = {
    "NML_DISABLE_USAGE_LOGGING": "1",
    "NML_DISABLE_USER_ANALYTICS": "1",
    "DO_NOT_TRACK": "1",
    "ITERATIVE_DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}
OURS = "mlflow_metricspec"
TITLES = {OURS: "metricspec", "nannyml": "NannyML", "evidently": "Evidently"}
METRICS = ["accuracy", "roc_auc"]
FIRST_MONDAY = np.datetime64("2026-01-05", "us")
WEEK = np.timedelta64(7, "D")
ACCURACY, WORSE_ACCURACY = 0.85, 0.825
SHIFT = 0.5  # of the feature that drifts, in standard deviations, which is a PSI of 0.24
CHANGE_WEEK, WEEKS_AFTER_CHANGE, PROMISED_WEEKS = 2, 12, 8
MIN_SPEED_RATIO, MAX_MEGABYTES = 10, 1_000

Alerts = dict[str, list[int]]
"""By the name of a metric or a column: the weeks, from 0, in which an alert on it was raised."""


# The data


@dataclass(frozen=True)
class Year:
    """The size of a simulated year, and when it changes."""

    rows: int
    reference_rows: int
    features: int
    weeks: int = 52
    change_week: int | None = None
    """From this week on, the accuracy is lower and the feature `x0` has shifted."""

    def write(self, folder: Path, seed: int) -> Path:
        """Write reference.parquet and data.parquet into a new folder, and return it."""
        folder.mkdir()
        rng = np.random.default_rng(seed)
        # NannyML takes its thresholds from the spread between the reference's weeks, so there must be several.
        reference_weeks = max(self.reference_rows // self.rows, 5)
        reference = [
            self.draw_week(rng, self.reference_rows // reference_weeks, week) for week in range(-reference_weeks, 0)
        ]
        pq.write_table(pa.concat_tables(reference), folder / "reference.parquet")
        with pq.ParquetWriter(folder / "data.parquet", reference[0].schema) as writer:
            for week in range(self.weeks):
                writer.write_table(self.draw_week(rng, self.rows, week))
        return folder

    def draw_week(self, rng: np.random.Generator, rows: int, week: int) -> pa.Table:
        """Return one week's rows. Every fifth feature has categories, and the others are normal."""
        has_changed = self.change_week is not None and week >= self.change_week
        score = rng.beta(0.5, 0.5, rows)
        prediction = (score >= 0.5).astype(np.int64)
        # Mistakes are likelier near the threshold. The mean of this doubt over the scores is 1.
        doubt = np.minimum(score, 1 - score) / (0.5 - 1 / np.pi)
        is_wrong = rng.random(rows) < doubt * (1 - (WORSE_ACCURACY if has_changed else ACCURACY))
        seconds = np.sort(rng.integers(0, 7 * 86_400, rows)).astype("timedelta64[s]")
        columns = {
            "time": FIRST_MONDAY + week * WEEK + seconds,
            "target": prediction ^ is_wrong,
            "score": score,
            "prediction": prediction,
        }
        for index in range(self.features):
            if index % 5 == 4:
                columns[f"x{index}"] = pa.array(list("abcdefgh")).take(rng.binomial(7, 0.5, rows))
            else:
                columns[f"x{index}"] = rng.normal(SHIFT * (has_changed and index == 0), 1, rows)
        return pa.table(columns)


def list_features(folder: Path) -> tuple[list[str], list[str]]:
    """Return the names of the features that hold numbers, and of those that hold categories."""
    fields = [field for field in pq.read_schema(folder / "data.parquet") if field.name.startswith("x")]
    numbers = [field.name for field in fields if field.type == pa.float64()]
    return numbers, [field.name for field in fields if field.name not in numbers]


# The same job in each library


def watch_with_ours(folder: Path) -> Alerts:
    import mlflow_metricspec as ms

    numbers, categories = list_features(folder)
    alarms = [{"metric": metric, "worse_by": 0} for metric in METRICS]
    alarms += [{"drift": name, "psi_above": 0.1} for name in ["score", *numbers, *categories]]
    spec = {
        "task": "binary",
        "columns": {"score": "score"},
        "metrics": METRICS,
        "monitor": {"time": "time", "period": "week", "drift": [*numbers, *categories], "alarms": alarms},
    }
    watch = ms.monitor(spec, folder / "data.parquet", folder / "reference.parquet")
    periods = [period.period for period in watch.periods]
    alerts: Alerts = {}
    for alarm in watch.alarms:
        alerts.setdefault(alarm.metric or alarm.drift, []).append(periods.index(alarm.raised))
    return alerts


def watch_with_nannyml(folder: Path) -> Alerts:
    import nannyml

    numbers, categories = list_features(folder)
    reference, data = (pd.read_parquet(folder / f"{name}.parquet") for name in ("reference", "data"))
    by_week = {"timestamp_column_name": "time", "chunk_period": "W"}
    roles = {"y_true": "target", "y_pred": "prediction", "y_pred_proba": "score"}
    task = {"metrics": METRICS, "problem_type": "classification_binary", **roles, **by_week}
    performance = nannyml.PerformanceCalculator(**task)
    values = performance.fit(reference).calculate(data).filter(period="analysis").to_df()
    alerts = {name: np.flatnonzero(values[name, "value"] < values[name, "lower_threshold"]) for name in METRICS}

    # Given the targets, its estimator would compute the real metrics a second time. No alert rests on an estimate.
    nannyml.CBPE(**task).fit(reference).estimate(data.drop(columns="target"))

    columns = ["score", *numbers, *categories]
    drift = nannyml.UnivariateDriftCalculator(column_names=columns, treat_as_categorical=categories, **by_week)
    distances = drift.fit(reference).calculate(data).filter(period="analysis").to_df()
    alerts |= {name: np.flatnonzero(distances[name, "jensen_shannon", "alert"]) for name in columns}
    return {name: weeks.tolist() for name, weeks in alerts.items()}


def watch_with_evidently(folder: Path) -> Alerts:
    from evidently import BinaryClassification, DataDefinition, Dataset, Report
    from evidently.metrics import Accuracy, RocAuc, ValueDrift

    numbers, categories = list_features(folder)
    definition = DataDefinition(
        numerical_columns=["score", *numbers],
        categorical_columns=categories,
        classification=[BinaryClassification(target="target", prediction_probas="score")],
    )
    reference = Dataset.from_pandas(pd.read_parquet(folder / "reference.parquet"), definition)
    data = pd.read_parquet(folder / "data.parquet")
    names = [*METRICS, "score", *numbers, *categories]
    alerts: Alerts = {}
    for week, rows in data.groupby((data["time"] - FIRST_MONDAY) // WEEK):  # a report compares two tables
        metrics = [Accuracy(), RocAuc(), *(ValueDrift(column=name) for name in names[len(METRICS) :])]
        snapshot = Report(metrics, include_tests=True).run(Dataset.from_pandas(rows, definition), reference)
        for name, test in zip(names, snapshot.tests_results, strict=True):
            if test.status.value != "SUCCESS":
                alerts.setdefault(name, []).append(int(week))
    return alerts


WATCHERS: dict[str, Callable[[Path], Alerts]] = {
    OURS: watch_with_ours,
    "nannyml": watch_with_nannyml,
    "evidently": watch_with_evidently,
}


def work(library: str, folders: Sequence[Path]) -> None:
    """In a library's own process: watch each year, and print the alerts, the last one's time and the memory."""
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    alerts = []
    for folder in folders:
        start = time.perf_counter()
        alerts.append(WATCHERS[library](folder))
        seconds = time.perf_counter() - start
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    title = TITLES[library] if library == OURS else f"{TITLES[library]} {metadata.version(library)}"
    print(json.dumps({"title": title, "alerts": alerts, "seconds": seconds, "megabytes": int(kilobytes) * 1024 / 1e6}))


def run_worker(library: str, python: str, folders: Sequence[Path]) -> dict[str, Any]:
    """Return what `work` prints in a new process of this interpreter."""
    command = [python, __file__, "--worker", library, "--folders", *map(str, folders)]
    process = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, env=os.environ | NO_TELEMETRY)
    return dict(json.loads(process.stdout.splitlines()[-1]))


# The two comparisons


def compare_alarms(pythons: dict[str, str], healthy: Year, years: int, folder: Path) -> None:
    """Print each library's false alarms in healthy years, and its delays after a change."""
    changed = replace(healthy, weeks=CHANGE_WEEK + WEEKS_AFTER_CHANGE, change_week=CHANGE_WEEK)
    folders = [healthy.write(folder / f"healthy{seed}", seed) for seed in range(years)]
    folders += [changed.write(folder / f"changed{seed}", years + seed) for seed in range(years)]
    print_row(
        f"{healthy.rows:,} rows a week, {healthy.reference_rows:,} in the reference",
        "Years with a false alarm on a metric",
        "On drift",
        "False alarms a year",
        f"Drop found in {PROMISED_WEEKS} weeks",
        "Median weeks",
        f"Shift found in {PROMISED_WEEKS} weeks",
        "Median weeks",
        header=True,
    )
    for library, python in pythons.items():
        outcome = run_worker(library, python, folders)
        in_healthy, in_changed = outcome["alerts"][:years], outcome["alerts"][years:]
        on_metrics = [sum(len(alerts.get(name, ())) for name in METRICS) for alerts in in_healthy]
        on_drift = [sum(len(alerts[name]) for name in alerts if name not in METRICS) for alerts in in_healthy]
        print_row(
            outcome["title"],
            f"{np.count_nonzero(on_metrics)} of {years}",
            f"{np.count_nonzero(on_drift)} of {years}",
            f"{(sum(on_metrics) + sum(on_drift)) / years:.2g}",
            *describe_delays(in_changed, METRICS),
            *describe_delays(in_changed, ["x0"]),
        )


def describe_delays(alerts_by_year: Sequence[Alerts], names: Sequence[str]) -> tuple[str, str]:
    """Return how often an alert on one of these came in time, and the median weeks of changed data that it took."""
    delays = []
    for alerts in alerts_by_year:
        weeks = [week for name in names for week in alerts.get(name, ()) if week >= CHANGE_WEEK]
        delays.append(min(weeks, default=np.inf) - CHANGE_WEEK + 1)
    median = statistics.median(delays)
    in_time = sum(delay <= PROMISED_WEEKS for delay in delays)
    return f"{in_time} of {len(delays)}", f"{median:g}" if median < np.inf else f"over {WEEKS_AFTER_CHANGE}"


def compare_speed(pythons: dict[str, str], year: Year, folder: Path) -> bool:
    """Print each library's time and memory for one year, and return whether ours meets its targets."""
    # A tiny year goes first, so that no library is timed while it imports its parts.
    warm_up = Year(1_000, 5_000, year.features, weeks=2).write(folder / "warm-up", seed=0)
    files = year.write(folder / "speed", seed=0)
    title = f"{year.weeks} weeks of {year.rows:,} rows and {year.features} features"
    print_row(title, "Time", "Times ours", "Peak memory", header=True)
    outcomes = {}
    for library, python in pythons.items():
        outcomes[library] = outcome = run_worker(library, python, [warm_up, files])
        ratio = outcome["seconds"] / outcomes[OURS]["seconds"]
        print_row(outcome["title"], f"{outcome['seconds']:.3g} s", f"{ratio:.3g}×", f"{outcome['megabytes']:,.0f} MB")
    ours = outcomes.pop(OURS)
    is_fast = all(peer["seconds"] >= MIN_SPEED_RATIO * ours["seconds"] for peer in outcomes.values())
    return is_fast and ours["megabytes"] <= MAX_MEGABYTES


def main() -> None:
    """Run the comparisons that are asked for. Exit with an error if we miss a target of time or memory."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="alarms, speed, or by default both")
    parser.add_argument("--nannyml", metavar="PYTHON", help="an interpreter that has NannyML")
    parser.add_argument("--evidently", metavar="PYTHON", help="an interpreter that has Evidently")
    parser.add_argument("--years", type=int, default=10, help="alarms: the healthy years, and the changed ones")
    parser.add_argument("--reference-rows", type=int, default=5_000, help="alarms: the size of the reference")
    parser.add_argument("--rows", type=int, default=100_000, help="speed: the rows of a week, and of the reference")
    parser.add_argument("--worker", choices=WATCHERS, help=argparse.SUPPRESS)
    parser.add_argument("--folders", nargs="*", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    os.environ.update(NO_TELEMETRY)  # before any of the libraries is imported
    if options.worker:
        work(options.worker, options.folders)
        return
    parts = set(options.parts or ["alarms", "speed"])
    if not parts <= {"alarms", "speed"}:
        parser.error("the parts are alarms and speed")

    pythons = {OURS: sys.executable, "nannyml": options.nannyml, "evidently": options.evidently}
    pythons = {library: python for library, python in pythons.items() if python}
    with tempfile.TemporaryDirectory() as folder:
        if "alarms" in parts:
            compare_alarms(pythons, Year(1_000, options.reference_rows, features=1), options.years, Path(folder))
        speed_year = Year(options.rows, options.rows, features=20, change_week=40)
        if "speed" in parts and not compare_speed(pythons, speed_year, Path(folder)):
            sys.exit(f"We are not {MIN_SPEED_RATIO} times faster than every peer within {MAX_MEGABYTES:,} MB.")


if __name__ == "__main__":
    main()
