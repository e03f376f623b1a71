"""Gates on few rows, rare outcomes and shared shocks, and our widths beside the textbook's. For docs/error-rates.md.

Usage: python benchmarks/edges.py [--trials N] [passes] [widths] [order] [power]
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

from simulation import run_studies, simulate  # first, since it sets the number of threads

# isort: split
import numpy as np
from printing import print_row
from scipy import stats
from worlds import Table

import mlflow_metricspec as ms

Z = stats.norm.ppf(0.975)
Draw = Callable[[np.random.Generator], Table]
"""Gives a table. A second model is its column `old`."""


def draw_labels(
    rng: np.random.Generator, rows: int, positives: int, right: float, lost: float, won: float = 0.0
) -> Table:
    """The baseline is `right` that often. The candidate loses and wins so much of each class's rows."""
    target, luck = np.arange(rows) < positives, rng.random(rows)
    is_right = (luck < right - lost) | ((luck >= right) & (luck < right + won))
    return {"target": target, "prediction": target == is_right, "old": target == (luck < right)}


def scores(rng: np.random.Generator, rows: int, positives: int, auc: float, old_auc: float | None = None) -> Table:
    """Draw two models with normal scores, which share half of their noise."""
    target, shared = np.arange(rows) < positives, rng.normal(size=rows)
    candidate, baseline = (
        math.sqrt(2) * stats.norm.ppf(area) * target + (shared + rng.normal(size=rows)) / math.sqrt(2)
        for area in (auc, old_auc or auc)
    )
    return {"target": target, "score": candidate, "old": baseline}


def draw_regression(rng: np.random.Generator, rows: int, sigma: float | None = None) -> Table:
    """Log-normal errors of this σ or, without one, the normal errors of two equal models."""
    if sigma:
        return {"target": rng.lognormal(0, sigma, rows), "prediction": np.zeros(rows)}
    target = rng.normal(size=rows)
    return {"target": target, "prediction": rng.normal(size=rows), "old": rng.normal(size=rows)}


def draw_pass_ratings(rng: np.random.Generator, rows: int, lost: float) -> Table:
    """The baseline passes 80% of the questions."""
    luck = rng.random(rows)
    return {"id": np.arange(rows), "rating": luck < 0.8 - lost, "old": luck < 0.8}


def draw_stars(rng: np.random.Generator, rows: int, shares: tuple[float, ...]) -> Table:
    """The second model's differ by a star in a third of the rows, either way alike."""
    rating = rng.choice(5, rows, p=shares) + 1
    baseline = np.where((rating > 1) & (rating < 5), rating + rng.choice([-1, 0, 1], rows, p=[0.2, 0.6, 0.2]), rating)
    return {"id": np.arange(rows), "rating": rating, "old": baseline}


def forecasts(
    rng: np.random.Generator, shared: float, dates: int = 14, gain: float = 0.0, growth: float = 0.0
) -> Table:
    """Draw two forecasters of 200 series. `shared` of each one's error variance is common to a date."""
    series, time = np.indices((200, dates))

    def draw_errors() -> np.ndarray:
        mixed = math.sqrt(shared) * rng.normal(size=dates) + math.sqrt(1 - shared) * rng.normal(size=series.shape)
        return (mixed * (1 + time) ** growth).ravel()

    outputs = {"prediction": (1 - gain) * draw_errors(), "old": draw_errors()}
    return {"series": series.ravel(), "time": time.ravel(), "target": np.zeros(series.size), **outputs}


class Case(NamedTuple):
    """A gate, and a way to draw the tables that it judges."""

    task: str
    metric: str
    draw: Draw
    rule: str = "at_least"
    bound: float = 0.0
    scale: tuple[int, int] | None = None

    @property
    def is_relative(self) -> bool:
        return self.rule in ("better_by", "no_worse_than")

    def evaluate(self, seed: int) -> tuple[ms.Result, Table]:
        table = self.draw(np.random.default_rng(seed))
        spec = _build_spec(self.task, self.metric, self.rule, self.bound, self.scale)
        return ms.compute(spec, table, baseline="column:old" if self.is_relative else None), table


@cache
def _build_spec(task: str, metric: str, rule: str, bound: float, scale: tuple[int, int] | None) -> ms.Spec:
    rated = {"column": "rating", "better": "higher", "scale": scale} if task == "ratings" else {}
    return ms.load_spec(
        {
            "task": task,
            "columns": {"id": "id"} if task == "ratings" else {},
            "metrics": {metric: rated},
            "gates": [{"metric": metric, rule: bound}],
            "artifacts": [],
        }
    )


def verdict_in(case: Case, seed: int) -> list[bool]:
    """Return whether the case's gate passes on the table of this seed, and whether it fails."""
    verdict = case.evaluate(seed)[0].verdict
    return [verdict == "pass", verdict == "fail"]


RARE_ONES, SCALE = (0.05, 0, 0, 0, 0.95), (1, 5)
WRONG_SIDE = {
    "recall 0.05 worse, 30 positives": Case(
        "binary", "recall", partial(draw_labels, rows=300, positives=30, right=0.9, lost=0.05), "no_worse_than", 0.01
    ),
    **{
        f"recall {lost} worse, 100 positives": Case(
            "binary",
            "recall",
            partial(draw_labels, rows=300, positives=100, right=0.9, lost=lost),
            "no_worse_than",
            lost - 1e-6,
        )
        for lost in (0.04, 0.06, 0.11)
    },
    "30 rated questions, 3 points worse": Case(
        "ratings", "mean", partial(draw_pass_ratings, rows=30, lost=0.03), "no_worse_than", 0.02
    ),
    **{
        f"equal forecasters, {dates} dates, {shared:.0%} shared": Case(
            "forecasting", "mae", partial(forecasts, shared=shared, dates=dates), "better_by"
        )
        for dates, shared in ((14, 0.3), (14, 0.05), (7, 0.3))
    },
    "no bias, 14 dates, 30% shared": Case("forecasting", "bias", partial(forecasts, shared=0.3), "at_least", 1e-9),
    "RMSE of 9.49, log-normal errors, 200 rows": Case(
        "regression", "rmse", partial(draw_regression, rows=200, sigma=1.5), "at_most", 9
    ),
    "ratings of 5 or rarely 1, mean 4.80, 30 rows": Case(
        "ratings", "mean", partial(draw_stars, rows=30, shares=RARE_ONES), bound=4.85
    ),
    "the same, with their `scale`": Case(
        "ratings", "mean", partial(draw_stars, rows=30, shares=RARE_ONES), "at_least", 4.85, SCALE
    ),
    **{
        f"AUC of {auc}, {positives} positives": Case(
            "binary", "roc_auc", partial(scores, rows=200, positives=positives, auc=auc), bound=auc + 1e-6
        )
        for auc in (0.7, 0.9)
        for positives in (3, 5, 10, 30)
    },
    "equal AUCs of 0.96, 100 rows": Case(
        "binary", "roc_auc", partial(scores, rows=100, positives=30, auc=0.96), "better_by"
    ),
    "AUC of 0.96 against 0.98, 100 rows": Case(
        "binary", "roc_auc", partial(scores, rows=100, positives=30, auc=0.96, old_auc=0.98), "no_worse_than", 0.0199
    ),
    "no bias in either model, 700 rows": Case("regression", "bias", partial(draw_regression, rows=700), "better_by"),
}


def passes(trials: int) -> None:
    print_row("The truth is on the wrong side", "gate", "passes", "fails", header=True)
    for title, case in WRONG_SIDE.items():
        shares = simulate(partial(verdict_in, case), trials).mean(axis=0)
        print_row(
            title, f"`{case.metric} {case.rule}: {round(case.bound, 2):g}`", *(f"{share:.1%}" for share in shares)
        )


def compute_wilson_interval(table: Table) -> tuple[float, float]:
    right = table["target"] == table["prediction"]
    return tuple(stats.binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson"))


def compute_student_interval(
    terms: np.ndarray, critical: float | None = None, freedom_lost: int = 1
) -> tuple[float, float]:
    half_width = (critical or stats.t.ppf(0.975, len(terms) - 1)) * terms.std(ddof=freedom_lost) / math.sqrt(len(terms))
    return terms.mean() - half_width, terms.mean() + half_width


def compute_mcnemar_interval(table: Table) -> tuple[float, float]:
    """Wald's interval of paired proportions, which McNemar's test goes with."""
    candidate, baseline = (1.0 * (table["target"] == table[name]) for name in ("prediction", "old"))
    return compute_student_interval(candidate - baseline, Z, freedom_lost=0)


def compute_paired_t_interval(table: Table) -> tuple[float, float]:
    if "rating" in table:
        return compute_student_interval(table["rating"] - table["old"])
    return compute_student_interval(
        np.abs(table["target"] - table["prediction"]) - np.abs(table["target"] - table["old"])
    )


def compute_delong_interval(table: Table, is_paired: bool = False) -> tuple[float, float]:
    target, variance = table["target"], 0.0
    for side in (~target, target):
        candidate, baseline = (
            np.searchsorted(np.sort(table[name][~side]), table[name][side]) / (~side).sum() for name in ("score", "old")
        )
        placements = candidate - baseline if is_paired else candidate
        variance += placements.var(ddof=1) / side.sum()
    return placements.mean() - Z * math.sqrt(variance), placements.mean() + Z * math.sqrt(variance)


def compute_newcombe_interval(table: Table) -> tuple[float, float]:
    """Return Newcombe's score interval for an AUC, solved on a grid."""
    auc, m, n, grid = (
        np.mean(compute_delong_interval(table)),
        table["target"].sum(),
        (~table["target"]).sum(),
        np.linspace(0, 1, 10_001),
    )
    variance = grid * (1 - grid) * (1 + ((m + n) / 2 - 1) * ((1 - grid) / (2 - grid) + grid / (1 + grid))) / (m * n)
    held = grid[(auc - grid) ** 2 <= Z**2 * variance]
    return held[0], held[-1]


def build_textbook_cases(rows: int) -> dict[str, tuple[Case, Callable[[Table], tuple[float, float]], float]]:
    """Return, by title, each case with the textbook's interval and the true value."""
    of_labels, of_scores = (partial(draw, rows=rows, positives=rows * 3 // 10) for draw in (draw_labels, scores))
    cases: dict[str, Any] = {}
    for right in (0.7, 0.9, 0.98):
        case = Case("binary", "accuracy", partial(of_labels, right=right, lost=0))
        cases[f"Wilson, accuracy of {right}"] = case, compute_wilson_interval, right
    for auc in (0.75, 0.9, 0.96):
        case = Case("binary", "roc_auc", partial(of_scores, auc=auc))
        cases[f"Newcombe, AUC of {auc}"], cases[f"DeLong, AUC of {auc}"] = (
            (case, compute_newcombe_interval, auc),
            (case, compute_delong_interval, auc),
        )
        cases[f"DeLong, paired AUCs of {auc}"] = (
            case._replace(rule="better_by"),
            partial(compute_delong_interval, is_paired=True),
            0,
        )
    for differing in (0.06, 0.2):
        draw = partial(of_labels, right=0.8, lost=differing / 2, won=differing / 2)
        cases[f"McNemar, {differing:.0%} of labels differ"] = (
            Case("binary", "accuracy", draw, "better_by"),
            compute_mcnemar_interval,
            0,
        )
    cases["paired t, MAE"] = (
        Case("regression", "mae", partial(draw_regression, rows=rows), "better_by"),
        compute_paired_t_interval,
        0,
    )
    draw = partial(draw_stars, rows=rows, shares=(0.05, 0.1, 0.3, 0.45, 0.1))
    cases["paired t, 1 to 5 stars"] = Case("ratings", "mean", draw, "better_by", 0, SCALE), compute_paired_t_interval, 0
    return cases


def width_ratio(rows: int, title: str, seed: int) -> list[float]:
    """Return our interval's width over the textbook's, and whether the textbook's holds the truth."""
    case, textbook, truth = build_textbook_cases(rows)[title]
    result, table = case.evaluate(seed)
    [value], (low, high) = result.values, textbook(table)
    our_width = value.delta_high - value.delta_low if case.is_relative else value.high - value.low
    return [our_width / (high - low) if high > low else math.inf, low <= truth <= high]


def widths(trials: int) -> None:
    print_row("Our median width over that of", "100 rows", "its coverage", "500 rows", "its coverage", header=True)
    for title in build_textbook_cases(100):
        outcomes = [simulate(partial(width_ratio, rows, title), trials // 2) for rows in (100, 500)]
        cells = []
        for outcome in outcomes:
            ratios, covered = outcome.T
            cells += [f"{np.median(ratios):.2f}", f"{covered.mean():.0%}"]
        print_row(title, *cells)


def order(trials: int) -> None:
    areas = (0.85, 0.9, 0.95, 0.984, 0.999)
    print_row("True AUC, 18 positives", *map(str, areas), header=True)
    cases = [Case("binary", "roc_auc", partial(scores, rows=200, positives=18, auc=auc), bound=0.85) for auc in areas]
    print_row(
        "`at_least: 0.85` passes",
        *(f"{simulate(partial(verdict_in, case), trials // 4)[:, 0].mean():.0%}" for case in cases),
    )


def series_alone_pass(case: Case, seed: int) -> list[bool]:
    """Return whether the gate passes, and whether it would by Student's interval over the series alone."""
    result, table = case.evaluate(seed)
    candidate, baseline = (
        np.bincount(table["series"], np.abs(table[name])) / np.bincount(table["series"])
        for name in ("prediction", "old")
    )
    return [
        result.verdict == "pass",
        compute_student_interval(candidate - baseline)[1] < 0
        if case.is_relative
        else compute_student_interval(candidate)[1] <= case.bound,
    ]


def power(trials: int) -> None:
    print_row("Forecasts of 14 dates without a shared shock", "passes", "by the series alone", "ratio", header=True)
    for title, rule, bound, keys in [
        ("3% better, `better_by: 0`", "better_by", 0, {"gain": 0.03}),
        ("6% better", "better_by", 0, {"gain": 0.06}),
        ("an MAE 3% under its bound", "at_most", 0.822, {}),
        ("the same, with errors that grow with the horizon", "at_most", 2.15, {"growth": 0.5}),
    ]:
        case = Case("forecasting", "mae", partial(forecasts, shared=0, **keys), rule, bound)
        our_share, textbook_share = simulate(partial(series_alone_pass, case), trials // 2).mean(axis=0)
        print_row(title, f"{our_share:.0%}", f"{textbook_share:.0%}", f"{our_share / textbook_share:.2f}")


if __name__ == "__main__":
    run_studies(__doc__, dict.fromkeys((passes, widths, order, power), 2000))
