"""Gaps beside fairlearn, and the search for weak slices beside sliceline."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import tables
from printing import print_row
from timing import require_agreement, time_call

import mlflow_metricspec as ms

ROWS = 100_000
FAIRLEARN_RESAMPLES = 30  # of fairlearn's resamples, whose time is then scaled up. All 1,000 take over ten minutes.
RATES = ("selection_rate", "false_positive_rate", "recall")


def compute_fairlearn_gaps(table: pd.DataFrame) -> dict[str, float]:
    from fairlearn import metrics

    functions = (metrics.selection_rate, metrics.false_positive_rate, metrics.true_positive_rate)
    frame = metrics.MetricFrame(
        metrics=dict(zip(RATES, functions, strict=True)),
        y_true=table["target"],
        y_pred=table["prediction"],
        sensitive_features=table["race"],
        n_boot=FAIRLEARN_RESAMPLES,
        ci_quantiles=[0.025, 0.975],
        random_state=0,
    )
    return dict(frame.difference())


def find_sliceline_top_slice(features: pd.DataFrame, errors: np.ndarray) -> dict[str, Any]:
    from sliceline.slicefinder import Slicefinder

    finder = Slicefinder(alpha=0.95, k=5, max_l=2, min_sup=30, verbose=False).fit(features, errors)
    return {name: value for name, value in zip(features, finder.top_slices_[0], strict=True) if value is not None}


def groups() -> None:
    """Time three gaps beside fairlearn, and the search for weak slices beside sliceline."""
    print_row("100,000 rows", "beside", "theirs", "ours", "ratio", header=True)
    rng, binary = np.random.default_rng(1), tables.binary(ROWS)
    table = binary[["target"]].assign(prediction=(binary["score"] > 0.5) * 1, race=rng.choice(list("abcde"), ROWS))
    gates = [{"metric": name, "across": "race", "gap_at_most": 0.05} for name in RATES]
    spec = {"task": "binary", "metrics": RATES, "slices": ["race"], "intervals": {}, "gates": gates, "artifacts": []}
    our_run = time_call(partial(ms.compute, spec, table), min_calls=3)
    peer_run = time_call(partial(compute_fairlearn_gaps, table))
    peer_run = replace(peer_run, seconds=peer_run.seconds * 1001 / (FAIRLEARN_RESAMPLES + 1))
    require_agreement({gate.metric: gate.value for gate in our_run.outcome.gates}, peer_run.outcome)
    print_row(
        "Three gaps of five groups, 1,000 resamples",
        "fairlearn",
        peer_run,
        our_run,
        f"{peer_run.seconds / our_run.seconds:,.0f}×",
    )

    # sliceline takes no ranges, so it gets the numbers as tenths.
    categories = pd.DataFrame({f"kind{index}": rng.choice(list("abcde"), ROWS) for index in range(10)})
    numbers = pd.DataFrame({f"x{index}": rng.random(ROWS) for index in range(10)})
    errors = np.abs(rng.normal(size=ROWS)) * np.where((categories["kind0"] == "a") & (categories["kind1"] == "b"), 3, 1)
    spec = {"task": "regression", "metrics": ["mae"], "discover": {}, "artifacts": []}
    our_run = time_call(
        partial(ms.compute, spec, categories.join(numbers).assign(target=errors, prediction=0.0)), min_calls=3
    )
    peer_run = time_call(
        partial(find_sliceline_top_slice, categories.join((numbers * 10).astype(int).astype(str)), errors)
    )
    if {name: value for name, [value] in our_run.outcome.discovered[0].where.items()} != peer_run.outcome:
        raise SystemExit(
            f"The first slices differ: ours is {our_run.outcome.discovered[0]}, and the peer's {peer_run.outcome}."
        )
    print_row(
        "Weak slices in 20 columns and their pairs",
        "sliceline",
        peer_run,
        our_run,
        f"{peer_run.seconds / our_run.seconds:,.0f}×",
    )
