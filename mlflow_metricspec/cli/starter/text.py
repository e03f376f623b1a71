"""The starter spec, with a comment on each guess."""

from collections.abc import Iterator

import numpy as np

from ...errors import quoted
from ...spec.reading import scalar
from ...spec.writing import inline
from .guesses import Guesses
from .sample import Sample

_MOST_SLICES = 3


def starter(guesses: Guesses, sample: Sample, file: str) -> str:
    rows = f"{'the' if sample.is_whole else 'the first'} {sample.rows:,} rows of {quoted(file)}"
    metrics = _metrics(guesses)
    sections = [
        [f"# A starter spec, guessed from {rows}. Check each guess before you trust a number."],
        _head(guesses),
        _columns(guesses),
        _missing(guesses),
        ["# `metricspec list` shows every metric and its parameters.", "metrics:", *(f"  {m}:" for m in metrics)],
        _slices(guesses),
        [
            "# Bootstrap intervals. If rows belong together, as a customer's do, add `cluster: COLUMN`.",
            "intervals: {level: 0.95}",
        ],
        [
            "# What a model must meet. A baseline is `constant`, a run id, or models:/NAME@ALIAS.",
            "# baseline: constant",
            "# gates:",
            f"#   - {{metric: {metrics[0]}, better_by: 0}}",
        ],
    ]
    return "\n\n".join(filter(None, ("\n".join(lines) for lines in sections)))


def _noted(setting: str, note: str) -> str:
    return f"{setting:<30}  # {note}"


def _line(guesses: Guesses, key: str, value: object, indent: str = "") -> str:
    setting = f"{indent}{key}: {inline(value)}"
    return _noted(setting, f"guessed: {guesses.why[key]}") if key in guesses.why else setting


def _label(text: str) -> object:
    """A number stays bare only if it reads back as it is spelled."""
    return value if type(value := scalar(text)) is int and str(value) == text else text


def _head(guesses: Guesses) -> Iterator[str]:
    yield _line(guesses, "task", guesses.task)
    if guesses.positive_label is not None:
        yield _line(guesses, "positive_label", _label(guesses.positive_label))
    if guesses.task == "binary" and guesses.score and guesses.score.is_probability:
        yield _noted("# threshold: 0.5", "positive when score >= threshold; it overrules predicted labels")
    elif guesses.task == "binary" and guesses.score and not guesses.prediction:
        yield "# The scores are not probabilities. State a `threshold` to add precision, recall and the like."


def _columns(guesses: Guesses) -> Iterator[str]:
    yield "columns:"
    yield _line(guesses, "target", guesses.target.name, "  ")
    if guesses.prediction:
        yield _line(guesses, "prediction", guesses.prediction.name, "  ")
    if guesses.score:
        yield _line(guesses, "score", guesses.score.name, "  ")
    if guesses.class_scores:
        yield _noted("  score:", f"guessed: {guesses.why['score']}")
        yield from (f"    {inline(_label(c))}: {inline(one.name)}" for c, one in guesses.class_scores.items())
    if not guesses.has_outputs:
        yield "  # No column looks like a prediction. Run with --model, or name `prediction` or `score` here."
    if guesses.weight and _is_weighted(guesses):
        yield _noted(f"  weight: {inline(guesses.weight.name)}", "guessed: by its name")
    elif guesses.weight:
        yield _noted(f"  # weight: {inline(guesses.weight.name)}", "only if it says how much a row counts")
    if guesses.id:
        yield _noted(f"  id: {inline(guesses.id.name)}", "guessed: it is unique; it pairs rows across runs")


def _is_weighted(guesses: Guesses) -> bool:
    """A column called just `weight` is as often a feature, and taking it would change every number."""
    return bool(guesses.weight and {"sample", "row", "case"}.intersection(guesses.weight.words))


def _missing(guesses: Guesses) -> Iterator[str]:
    outcomes = [one for one in (guesses.target, guesses.prediction) if one]
    numeric = [*guesses.scores, *(outcomes if guesses.task == "regression" else ())]
    numeric += [guesses.weight] if guesses.weight and _is_weighted(guesses) else []
    gaps = [one for one in outcomes if one.has_blanks]
    gaps += [one for one in numeric if one.numbers is not None and np.isnan(one.numbers).any()]
    if gaps:
        yield _noted("missing: drop", f"guessed: {quoted(gaps[0].name)} has gaps; such rows are left out")


def _metrics(guesses: Guesses) -> list[str]:
    if guesses.task == "regression":
        return ["mae", "rmse", "r2", "bias"]
    probabilities = bool(guesses.scores) and all(one.is_probability for one in guesses.scores)
    if guesses.task == "multiclass":
        of_scores = ["roc_auc"] * bool(guesses.scores) + ["log_loss"] * probabilities
        return ["accuracy", "balanced_accuracy", "f1", *of_scores]
    of_scores = ["roc_auc", "average_precision"] * bool(guesses.scores) + ["log_loss"] * probabilities
    decides = guesses.prediction or probabilities or not guesses.scores
    return of_scores + ["f1", "precision", "recall", "accuracy"] * bool(decides)


def _slices(guesses: Guesses) -> Iterator[str]:
    if not guesses.slices:
        return
    # A slice's column is kept from a model, which here may need it.
    off = "" if guesses.has_outputs else "# "
    yield "# Every metric is also given for each value of these columns."
    yield f"{off}slices:"
    for column in guesses.slices[:_MOST_SLICES]:
        yield _noted(f"{off}  {inline(column.name)}:", f"guessed: it has {len(column.labels)} values")
