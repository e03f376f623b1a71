"""Which column plays which part, judged by names first and by values second."""

from itertools import combinations
from typing import Any

import numpy as np

from ...core.batch import require_column
from ...core.errors import DataError, listing
from ...plugins import registry
from ...tasks.sample import Sample, SampleColumn
from ...tasks.starter import PREDICTION_WORDS, SCORE_WORDS, Starter, class_count, first_of, named_with

_TARGET = ("target", "true", "truth", "actual", "label", "observed", "obs", "gold", "y", "outcome", "class")
_MOST_SLICE_VALUES = 12
_MOST_PAIRED = 30  # columns compared with one another when no name helps


def guess(sample: Sample, task: str | None, target: str | None, prediction: str | None, score: str | None) -> Starter:
    def stated(name: str | None, role: str) -> SampleColumn | None:
        return sample.columns[require_column(name, list(sample.columns), f"--{role}")] if name else None

    chosen, predicted, scored = (stated(target, "target"), stated(prediction, "prediction"), stated(score, "score"))
    free = [column for column in sample.columns.values() if column not in (chosen, predicted, scored)]
    why = {}
    if chosen is None:
        chosen, why["target"] = _target(free, [one for one in (predicted, scored) if one])
        free.remove(chosen)
    if not predicted and not scored:
        predicted, why["prediction"] = _prediction(chosen, free)
    if task is None:
        reasons = {name: kind.starter.recognizes(chosen, predicted) for name, kind in registry.tasks().items()}
        task, why["task"] = next((name, reason) for name, reason in reasons.items() if reason)
    guesses = registry.tasks()[task].starter(task, chosen, predicted, scored, why)
    free = [column for column in free if column is not predicted]
    guesses.complete(free)
    _others(guesses, [column for column in free if column not in guesses.scores], sample.rows)
    return guesses


def _target(free: list[SampleColumn], outputs: list[SampleColumn]) -> tuple[SampleColumn, str]:
    outputs = outputs or named_with(free, PREDICTION_WORDS | SCORE_WORDS)
    plain = [column for column in free if column not in outputs]
    for word in _TARGET:
        if found := first_of(plain, lambda one: one.words == [word]):  # noqa: B023
            return found, "by its name"
    for output in outputs:
        stem = [word for word in output.words if word not in PREDICTION_WORDS | SCORE_WORDS]
        if found := first_of(plain, lambda one: one.words == stem):  # noqa: B023
            return found, f"its name is part of {output.name!r}"
    if found := first_of(named_with(plain, set(_TARGET)), bool):
        return found, "by its name"
    pairs = [(one, output) for one in plain for output in outputs] or list(combinations(free[:_MOST_PAIRED], 2))
    if pairs and _likeness(*(best := max(pairs, key=lambda pair: _likeness(*pair)))):
        first, second = best
        if not outputs and len(second.labels) == 2 and first.has_fractions:
            first, second = second, first
        doubt = "" if outputs else "; or it is the other way round"
        return first, f"its values go with those of {second.name!r}{doubt}"
    raise DataError(f"No column looks like the target. Name it with --target: one of {listing(c.name for c in free)}.")


def _likeness(first: SampleColumn, second: SampleColumn) -> float:
    """Above 0 when one column could be a prediction of the other."""
    numeric = first.numbers is not None and second.numbers is not None
    if numeric and (correlation := _correlation(first.numbers, second.numbers)) > 0.5:
        return correlation
    if 2 * len(first.labels.keys() & second.labels.keys()) > len(first.labels) > 1:
        return 0.3 if numeric else 1.0
    scored = [
        len(a.labels) == 2 and b.is_probability and b.has_fractions for a, b in ((first, second), (second, first))
    ]
    return 0.1 * any(scored)


def _correlation(first: Any, second: Any) -> float:
    both = np.isfinite(first) & np.isfinite(second)
    with np.errstate(all="ignore"):
        return float(np.corrcoef(first[both], second[both])[0, 1]) if both.sum() > 2 else 0.0


def _prediction(target: SampleColumn, free: list[SampleColumn]) -> tuple[SampleColumn | None, str]:
    if named := [one for one in named_with(free, PREDICTION_WORDS) if not SCORE_WORDS.intersection(one.words)]:
        return first_of(named, lambda one: one.fits(target)) or named[0], "by its name"
    if named_with(free, SCORE_WORDS) and class_count(target, None):
        return None, ""
    # Among many columns, the one most like the target is more likely a feature.
    best = max(free, key=lambda one: _likeness(target, one), default=None)
    if best and _likeness(target, best) and (len(free) <= 4 or (best.fits(target) and best.numbers is None)):
        return best, "its values go with the target's"
    return first_of(named_with(free, SCORE_WORDS), lambda one: one.words == ["score"]), "by its name"


def _others(guesses: Starter, free: list[SampleColumn], rows: int) -> None:
    guesses.weight = first_of(named_with(free, {"weight", "weights", "w", "wt"}), lambda one: one.numbers is not None)
    guesses.id = first_of(named_with(free, {"id", "uuid", "key"}), lambda one: one.is_unique)
    outputs = named_with(free, PREDICTION_WORDS | SCORE_WORDS)
    guesses.slices = [
        column
        for column in free
        if column not in (guesses.weight, guesses.id, *outputs)
        and 2 <= len(column.labels) <= min(_MOST_SLICE_VALUES, rows // 2)
        and not column.has_fractions
    ]
    guesses.slices.sort(key=lambda column: column.numbers is not None)
