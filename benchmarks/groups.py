"""Gaps beside fairlearn, and the search for weak slices beside sliceline."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import tables
from printing import row
from timing import require_agreement, timed

import mlflow_metricspec as ms

ROWS = 100_000
DRAWN = 30  # of fairlearn's resamples, whose time is then scaled up. All 1,000 take over ten minutes.
RATES = ("selection_rate", "false_positive_rate", "recall")


def fairlearn_gaps(table: pd.DataFrame) -> dict[str, float]:
    from fairlearn import metrics

    functions = (metrics.selection_rate, metrics.false_positive_rate, metrics.true_positive_rate)
    frame = metrics.MetricFrame(
        metrics=dict(zip(RATES, functions, strict=True)),
        y_true=table["target"],
        y_pred=table["prediction"],
        sensitive_features=table["race"],
        n_boot=DRAWN,
        ci_quantiles=[0.025, 0.975],
        random_state=0,
    )
    return dict(frame.difference())


def sliceline_first(features: pd.DataFrame, errors: np.ndarray) -> dict[str, Any]:
    from sliceline.slicefinder import Slicefinder

    finder = Slicefinder(alpha=0.95, k=5, max_l=2, min_sup=30, verbose=False).fit(features, errors)
    return {name: value for name, value in zip(features, finder.top_slices_[0], strict=True) if value is not None}


def groups() -> None:
    row("100,000 rows", "beside", "theirs", "ours", "ratio", header=True)
    rng, binary = np.random.default_rng(1), tables.binary(ROWS)
    table = binary[["target"]].assign(prediction=(binary["score"] > 0.5) * 1, race=rng.choice(list("abcde"), ROWS))
    gates = [{"metric": name, "across": "race", "gap_at_most": 0.05} for name in RATES]
    spec = {"task": "binary", "metrics": RATES, "slices": ["race"], "intervals": {}, "gates": gates, "artifacts": []}
    ours, theirs = timed(partial(ms.compute, spec, table), fewest=3), timed(partial(fairlearn_gaps, table))
    theirs = replace(theirs, seconds=theirs.seconds * 1001 / (DRAWN + 1))
    require_agreement({gate.metric: gate.value for gate in ours.outcome.gates}, theirs.outcome)
    row(
        "Three gaps of five groups, 1,000 resamples",
        "fairlearn",
        theirs,
        ours,
        f"{theirs.seconds / ours.seconds:,.0f}×",
    )

    # sliceline takes no ranges, so it gets the numbers as tenths.
    kinds = pd.DataFrame({f"kind{at}": rng.choice(list("abcde"), ROWS) for at in range(10)})
    numbers = pd.DataFrame({f"x{at}": rng.random(ROWS) for at in range(10)})
    errors = np.abs(rng.normal(size=ROWS)) * np.where((kinds["kind0"] == "a") & (kinds["kind1"] == "b"), 3, 1)
    spec = {"task": "regression", "metrics": ["mae"], "discover": {}, "artifacts": []}
    ours = timed(partial(ms.compute, spec, kinds.join(numbers).assign(target=errors, prediction=0.0)), fewest=3)
    theirs = timed(partial(sliceline_first, kinds.join((numbers * 10).astype(int).astype(str)), errors))
    if {name: value for name, [value] in ours.outcome.discovered[0].where.items()} != theirs.outcome:
        raise SystemExit(
            f"The first slices differ: ours is {ours.outcome.discovered[0]}, and the peer's {theirs.outcome}."
        )
    row(
        "Weak slices in 20 columns and their pairs", "sliceline", theirs, ours, f"{theirs.seconds / ours.seconds:,.0f}×"
    )
