"""Two versions of a toy assistant, scored by `mlflow.genai.evaluate`. The second is gated against the first.

It needs MLflow 3, and calls no language model.
"""

import os
from pathlib import Path

import mlflow
from mlflow.genai import scorer

import mlflow_metricspec as ms

SUMS = [(first, second) for first in range(11, 99, 9) for second in range(3, 40, 3)]


def first_version(first: int, second: int) -> str:
    """It forgets to carry, and gives up on large sums."""
    if first + second > 120:
        return "That is too large for me."
    return f"It is {(first // 10 + second // 10) * 10 + (first + second) % 10}"


def second_version(first: int, second: int) -> str:
    return f"The sum is {first + second + (first % 7 == 0)}"


@scorer
def correct(outputs: str, expectations: dict) -> bool:
    """It crashes on an answer without a number, which the spec counts as wrong."""
    return int(outputs.split()[-1]) == expectations["sum"]


@scorer
def characters(outputs: str) -> int:
    return len(outputs)


os.environ.setdefault("MLFLOW_GENAI_EVAL_MAX_WORKERS", "1")  # several would queue for a SQLite store
mlflow.set_experiment("assistant")
spec, result = Path(__file__).with_suffix(".yaml"), None
for version in (first_version, second_version):
    answers = [
        {"inputs": {"question": f"What is {a} + {b}?"}, "outputs": version(a, b), "expectations": {"sum": a + b}}
        for a, b in SUMS
    ]
    with mlflow.start_run(run_name=version.__name__):
        scored = mlflow.genai.evaluate(answers, scorers=[correct, characters])
        result = ms.evaluate(spec, scored.result_df, baseline=result)
    theirs, ours = scored.metrics["correct/mean"], result.metrics["pass_rate"]
    print(f"{version.__name__}: {ours:.1%} correct. Without the rows on which the scorer crashed, {theirs:.1%}.")
print(f"{result.verdict}: {result.to_dict()['gates'][0]['reason']}")
