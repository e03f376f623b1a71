"""How often gaps, unpaired comparisons and the search for weak slices mislead, by seeded simulation.

Usage: python benchmarks/where.py [--trials N] [gaps] [verdicts] [unpaired] [noise] [planted]

docs/error-rates.md reports it. Everything takes 40 minutes of processor time.
"""

import math
from functools import cache, partial
from typing import Any

from simulation import run_studies, simulate, spec_for  # first, since it sets the number of threads

# isort: split
import numpy as np
from coverage_study import WORLDS, metrics_of
from printing import print_row
from worlds import Classification, Table, evaluate_table

import mlflow_metricspec as ms
from mlflow_metricspec.spec.discover import find_search_obstacle

CHOSEN = {
    **{name: WORLDS[name] for name in ("normal errors", "log-normal targets", "regression, clusters of 10")},
    **{name: WORLDS[name] for name in ("30% positive", "binary, skewed weights", "binary, clusters of 10")},
    "5% positive": Classification((0.95, 0.05)),
    **{name: WORLDS[name] for name in ("classes of 85, 12 and 3%", "5 folds, normal errors")},
    **{name: WORLDS[name] for name in ("five labels of 3 to 40%", "queries, 20% relevant", "series of one size")},
    **{name: WORLDS[name] for name in ("series with a shock on each date", "70% pass", "log-normal latency")},
}
GROUPS = (600, 100, 200)
DEGRADED = 8
"""How many times the outputs of a worse group are given more noise."""
SIZES = (200, 1500)


@cache
def select_metrics(name: str, fits: Any) -> dict[str, Any]:
    world = CHOSEN[name]
    metrics = {
        key: parameters
        for key, parameters in metrics_of(world).items()
        if world.task == "ratings" or "column" not in parameters
    }
    entries = world.spec(metrics).metrics
    return {key: metrics[key] for key, entry in entries.items() if fits(entry.metric)}


def is_rate(metric: ms.Metric) -> bool:
    """Not a count, nor the share of predictions, whose average over the classes is constant."""
    return not metric.is_count and metric.better != "neither"


def format_highest_and_median(shares: np.ndarray, names: list[str]) -> str:
    return f"{shares.max():.1%} ({names[np.argmax(shares)]}), {np.median(shares):.1%}"


@cache
def build_gap_specs(name: str) -> tuple[ms.Spec, ms.Spec]:
    """One whose gates equal groups just meet, and one whose gates are just missed if the last group is degraded."""
    world, metrics = CHOSEN[name], dict(select_metrics(name, is_rate))
    if world.task in ("binary", "multiclass"):
        metrics["selection_rate"] = {"class": 1} if world.task == "multiclass" else {}
    usual, worse = (world.truth(metrics, world.population_size // 4, degraded) for degraded in (0, DEGRADED))
    met, missed = [], []
    for key in metrics:
        (low, _), (high, _) = sorted([usual[key], worse[key]])
        gate = {"metric": key, "across": "group"}
        met += [gate | {"gap_at_most": 0}, gate | {"ratio_at_least": 1, "reference": 0}]
        if high - low > 0.01 * abs(high):  # a smaller gap is not known well enough
            missed.append(gate | {"gap_at_most": high - low})
            if low > 0:
                missed.append(gate | {"ratio_at_least": low / high, "reference": 0})
    return world.spec(metrics, slices=["group"], gates=met), world.spec(metrics, slices=["group"], gates=missed)


def find_wrong_gap_verdicts(name: str, seed: int) -> list[bool]:
    """Whether each gate of the first spec fails, and then whether each of the second passes."""
    world, rng = CHOSEN[name], np.random.default_rng([seed, *GROUPS])
    table = world.draw(rng, sum(GROUPS))
    group = rng.permutation(np.repeat(np.arange(len(GROUPS)), GROUPS)).repeat(world.rows_in_unit)
    cluster = table.get("cluster")
    if cluster is not None:  # half of them lie in one group, and the others across all
        group = np.where(cluster % 2, group[cluster], group)
    table["group"], is_last = group, group == len(GROUPS) - 1
    degraded = world.degrade(rng, table, DEGRADED)
    unequal = table | {key: np.where(is_last, degraded[key].T, table[key].T).T for key in world.rival(rng, table)}
    met, missed = (evaluate_table(*pair).gates for pair in zip(build_gap_specs(name), (table, unequal), strict=True))
    return [gate.verdict == "fail" for gate in met] + [gate.verdict == "pass" for gate in missed]


def gaps(trials: int) -> None:
    print_row("Highest and median share over the metrics", "false fails", "false passes", header=True)
    for name in CHOSEN:
        met, missed = ([gate.metric for gate in spec.gates] for spec in build_gap_specs(name))
        shares = simulate(partial(find_wrong_gap_verdicts, name), trials).mean(axis=0)
        print_row(
            name,
            format_highest_and_median(shares[: len(met)], met),
            format_highest_and_median(shares[len(met) :], missed),
        )


def judge_true_gap(rows: int, top: float, seed: int) -> list[bool]:
    """Flag four groups at 0.3 and one at `top`. Return whether both intervals hold, the gap passes, and it fails."""
    rng, group = np.random.default_rng([seed, rows]), np.arange(5 * rows) % 5
    table = {"group": group, "target": group % 2, "prediction": rng.random(5 * rows) < np.where(group, 0.3, top)}
    rules = ({"gap_at_most": 0.05}, {"ratio_at_least": 0.8})
    gates = [{"metric": "selection_rate", "across": "group", **rule} for rule in rules]
    gap, ratio = ms.compute(
        spec_for("binary", ["selection_rate"], threshold=None, slices=["group"], gates=gates), table
    ).gates
    held = gap.low <= top - 0.3 <= gap.high and ratio.low <= 0.3 / top <= ratio.high
    return [held, gap.verdict == "pass", gap.verdict == "fail"]


def verdicts(trials: int) -> None:
    print_row("Five groups, `gap_at_most: 0.05`", "rows in each", "both intervals hold", "passes", "fails", header=True)
    for rows, top in ((1000, 0.3), (5000, 0.3), (5000, 0.35), (1000, 0.4), (5000, 0.4)):
        shares = simulate(partial(judge_true_gap, rows, top), trials).mean(axis=0)
        print_row(f"a true gap of {top - 0.3:.2g}", f"{rows:,}", *(f"{share:.1%}" for share in shares))


@cache
def build_unpaired_spec(name: str) -> ms.Spec:
    metrics = select_metrics(name, is_rate)
    return CHOSEN[name].spec(metrics, paired=False, gates=[{"metric": key, "better_by": 0} for key in metrics])


def wrong_unpaired_verdicts(name: str, seed: int) -> list[bool]:
    """Compare a small table with a large one. Return whether each gate passes, and then whether each fails."""
    rng = np.random.default_rng([seed, *SIZES])
    gates = ms.compare(
        *(evaluate_table(build_unpaired_spec(name), CHOSEN[name].draw(rng, rows)) for rows in SIZES)
    ).gates
    return [gate.verdict == verdict for verdict in ("pass", "fail") for gate in gates]


def unpaired(trials: int) -> None:
    print_row("Highest and median share over the metrics", "passes", "fails", header=True)
    for name in CHOSEN:
        shares = simulate(partial(wrong_unpaired_verdicts, name), trials).mean(axis=0).reshape(2, -1)
        print_row(
            name,
            *(
                format_highest_and_median(of_verdict, [gate.metric for gate in build_unpaired_spec(name).gates])
                for of_verdict in shares
            ),
        )


def draw_features(rng: np.random.Generator, rows: int, cluster: np.ndarray | None = None) -> Table:
    """Ten columns. With clusters, every other one is the same throughout a cluster."""
    table = {f"kind{count}": rng.integers(count, size=rows).astype(str) for count in (2, 3, 5, 10, 30)}
    table |= {"age": rng.integers(18, 68, rows), **{f"x{index}": rng.lognormal(0, 1, rows) for index in range(4)}}
    shared = list(table)[::2] if cluster is not None else []
    return table | {name: table[name][cluster] for name in shared}


def is_searchable(metric: ms.Metric) -> bool:
    return not find_search_obstacle(metric)


def reports_noise(name: str, rows: int, seed: int) -> bool:
    """The metrics take turns. The two models are equally good, and each has noise of its own."""
    world, rng, metrics = CHOSEN[name], np.random.default_rng([seed, rows]), select_metrics(name, is_searchable)
    table, key = world.draw(rng, rows), list(metrics)[seed % len(metrics)]
    unrelated = draw_features(rng, rows, table.get("cluster"))
    table |= {column: values.repeat(world.rows_in_unit) for column, values in unrelated.items()}
    old, *_ = world.rival(rng, table).values()
    spec = world.spec({key: metrics[key]}, discover={"columns": list(unrelated)})  # a forecast's horizon is no noise
    return bool(evaluate_table(spec, table | world.rival(rng, table) | {"old": old}, "column:old").discovered)


def noise(trials: int) -> None:
    sizes = (300, 3000)
    print_row("Evaluations of noise that report anything", *(f"{rows:,} rows" for rows in sizes), header=True)
    for name in CHOSEN:
        print_row(name, *(f"{simulate(partial(reports_noise, name, rows), trials).mean():.1%}" for rows in sizes))


def draw_weak_crossing(rng: np.random.Generator, rows: int, metric: str, times: float) -> tuple[Table, np.ndarray]:
    """A table, and the 4% of its rows that have so many times the error."""
    table = draw_features(rng, rows)
    weak = (table["kind5"] == "3") & (table["age"] >= 58)
    return table | draw_outputs(rng, metric, np.where(weak, times, 1.0)), weak


def draw_outputs(rng: np.random.Generator, metric: str, times: np.ndarray) -> Table:
    if metric in ("mae", "rmse"):
        return {"target": np.zeros(len(times)), "prediction": times * rng.normal(size=len(times))}
    target = rng.random(len(times)) < 0.5
    predicted = target ^ (rng.random(len(times)) < 0.1 * times)
    return {"target": target, "score": np.where(predicted, 0.9, 0.1)}


@cache
def build_search_spec(metric: str) -> ms.Spec:
    task = "regression" if metric in ("mae", "rmse") else "binary"
    return ms.load_spec({"task": task, "metrics": [metric], "discover": {}, "artifacts": []})


def select_rows(where: dict[str, Any], table: Table) -> np.ndarray:
    def meet(column: np.ndarray, allowed: Any) -> np.ndarray:
        if isinstance(allowed, list):
            return np.isin(column.astype(str), allowed)
        return (column >= (allowed["from"] or -math.inf)) & (column < (allowed["to"] or math.inf))

    return np.logical_and.reduce([meet(table[name], allowed) for name, allowed in where.items()])


def compute_overlap(first: np.ndarray, second: np.ndarray) -> float:
    return (first & second).sum() / (first | second).sum()


def finds_crossing(metric: str, seed: int) -> list[bool]:
    """Return whether the planted slice comes first, comes alone, and has an interval that holds the truth."""
    table, weak = draw_weak_crossing(np.random.default_rng(seed), 20_000, metric, 3)
    discovered = ms.compute(build_search_spec(metric), table).discovered
    if not discovered or set(discovered[0].where) != {"kind5", "age"}:
        return [False, False, np.nan]
    inside = select_rows(discovered[0].where, table)
    slice_value, rest_value = (compute_true_value(metric, np.where(weak[rows], 3, 1)) for rows in (inside, ~inside))
    comes_first = compute_overlap(inside, weak) > 0.7
    holds_truth = discovered[0].delta_low <= slice_value - rest_value <= discovered[0].delta_high
    return [comes_first, len(discovered) == 1, holds_truth]


def compute_true_value(metric: str, times: np.ndarray) -> float:
    wrong = 0.1 * times.mean()
    return {
        "mae": times.mean() * math.sqrt(2 / math.pi),
        "rmse": math.sqrt(np.square(times).mean()),
        "log_loss": -wrong * math.log(0.1) - (1 - wrong) * math.log(0.9),
    }.get(metric, 1 - wrong)


def finds_stated_size(metric: str, rows: int, seed: int) -> bool:
    """A crossing of 5% of the rows that is just as much worse as a search of the same rows without it has stated."""
    rng = np.random.default_rng([seed, rows])
    table = draw_features(rng, rows)
    size = ms.compute(build_search_spec(metric), table | draw_outputs(rng, metric, np.ones(rows))).search.detectable[
        "rest"
    ]
    usual, twice = (compute_true_value(metric, np.array([times])) for times in (1, 2))
    weak = (table["kind10"] == "3") & (table["age"] >= 43)
    table |= draw_outputs(rng, metric, np.where(weak, 1 + size / abs(twice - usual), 1))
    return any("kind10" in weak_slice.where for weak_slice in ms.compute(build_search_spec(metric), table).discovered)


def planted(trials: int) -> None:
    metrics = ("mae", "rmse", "log_loss", "accuracy", "recall", "f1")
    print_row("Share of trials", *metrics, header=True)
    shares = np.array([np.nanmean(simulate(partial(finds_crossing, metric), trials), axis=0) for metric in metrics]).T
    for title, metric_shares in zip(
        ("It comes first", "Nothing else is shown", "Its interval holds the truth"), shares, strict=True
    ):
        print_row(title, *(f"{share:.1%}" for share in metric_shares))
    for rows in (4000, 40_000):
        metric_shares = (simulate(partial(finds_stated_size, metric, rows), trials).mean() for metric in metrics)
        print_row(f"The stated size is found, in {rows:,} rows", *(f"{share:.0%}" for share in metric_shares))


if __name__ == "__main__":
    run_studies(__doc__, {gaps: 200, verdicts: 1000, unpaired: 500, noise: 200, planted: 300})
