"""Which column plays which part, judged by names first and by values second."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from ...batch import require_column
from ...errors import DataError, listing
from .sample import Column, Sample, words

_TARGET = ("target", "true", "truth", "actual", "label", "observed", "obs", "gold", "y", "outcome", "class")
_PREDICTION = {"prediction", "predictions", "predicted", "predict", "pred", "preds", "forecast", "hat", "yhat"}
_SCORE = {"score", "scores", "probability", "proba", "prob", "p", "logit"}
_POSITIVE = ("yes", "y", "pos", "positive", "t")
_MOST_NUMBERED_CLASSES = 20
_MOST_SLICE_VALUES = 12
_MOST_PAIRED = 30  # columns compared with one another when no name helps


@dataclass
class Guesses:
    task: str
    target: Column
    prediction: Column | None
    score: Column | None = None
    class_scores: dict[str, Column] = field(default_factory=dict)
    positive_label: str | None = None
    weight: Column | None = None
    id: Column | None = None
    slices: list[Column] = field(default_factory=list)
    why: dict[str, str] = field(default_factory=dict)
    """For each key that was guessed rather than stated."""

    @property
    def scores(self) -> list[Column]:
        return [self.score] if self.score else list(self.class_scores.values())

    @property
    def has_outputs(self) -> bool:
        return bool(self.prediction or self.scores)


def guess(sample: Sample, task: str | None, target: str | None, prediction: str | None, score: str | None) -> Guesses:
    def stated(name: str | None, role: str) -> Column | None:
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
        task, why["task"] = _task(chosen, predicted)
    guesses = Guesses(task, chosen, predicted, scored, why=why)
    free = [column for column in free if column is not predicted]
    if task == "binary":
        _binary(guesses, free, search=not (prediction or score))
    elif task == "multiclass":
        _class_scores(guesses, free)
    _others(guesses, [column for column in free if column not in guesses.scores], sample.rows)
    return guesses


def _first(columns: Iterable[Column], test: Callable[[Column], object]) -> Column | None:
    return next(filter(test, columns), None)


def _named(columns: Iterable[Column], names: set[str]) -> list[Column]:
    """Those with one of these words in their name, the plainest name first."""
    return sorted((one for one in columns if names.intersection(one.words)), key=lambda one: len(one.words))


def _target(free: list[Column], outputs: list[Column]) -> tuple[Column, str]:
    outputs = outputs or _named(free, _PREDICTION | _SCORE)
    plain = [column for column in free if column not in outputs]
    for word in _TARGET:
        if found := _first(plain, lambda one: one.words == [word]):  # noqa: B023
            return found, "by its name"
    for output in outputs:
        stem = [word for word in output.words if word not in _PREDICTION | _SCORE]
        if found := _first(plain, lambda one: one.words == stem):  # noqa: B023
            return found, f"its name is part of {output.name!r}"
    if found := _first(_named(plain, set(_TARGET)), bool):
        return found, "by its name"
    pairs = [(one, output) for one in plain for output in outputs] or list(combinations(free[:_MOST_PAIRED], 2))
    if pairs and _likeness(*(best := max(pairs, key=lambda pair: _likeness(*pair)))):
        first, second = best
        if not outputs and len(second.labels) == 2 and first.has_fractions:
            first, second = second, first
        doubt = "" if outputs else "; or it is the other way round"
        return first, f"its values go with those of {second.name!r}{doubt}"
    raise DataError(f"No column looks like the target. Name it with --target: one of {listing(c.name for c in free)}.")


def _likeness(first: Column, second: Column) -> float:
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


def _prediction(target: Column, free: list[Column]) -> tuple[Column | None, str]:
    if named := [one for one in _named(free, _PREDICTION) if not _SCORE.intersection(one.words)]:
        return _first(named, lambda one: _fits(one, target)) or named[0], "by its name"
    if _named(free, _SCORE) and _task(target, None)[0] != "regression":
        return None, ""
    # Among many columns, the one most like the target is more likely a feature.
    best = max(free, key=lambda one: _likeness(target, one), default=None)
    if best and _likeness(target, best) and (len(free) <= 4 or (_fits(best, target) and best.numbers is None)):
        return best, "its values go with the target's"
    return _first(_named(free, _SCORE), lambda one: one.words == ["score"]), "by its name"


def _fits(prediction: Column, target: Column) -> bool:
    return bool(prediction.labels) and prediction.labels.keys() <= target.labels.keys()


def _task(target: Column, prediction: Column | None) -> tuple[str, str]:
    labels = set(target.labels)
    fractional = prediction is not None and (prediction.has_fractions or not prediction.labels)
    if labels and prediction and not fractional:
        labels |= set(prediction.labels)
    if 0 < len(labels) <= 2 and not target.has_fractions:
        return "binary", f"the labels are {listing(target.labels.values())}"
    if target.numbers is None:
        return "multiclass", f"the target holds {len(target.labels) or 'many'} different labels"
    if target.has_fractions or fractional or not 0 < len(labels) <= _MOST_NUMBERED_CLASSES:
        return "regression", "the target is a number with many values"
    return (
        "multiclass",
        f"the target holds {len(target.labels)} whole numbers; if they are amounts, use --task regression",
    )


def _binary(guesses: Guesses, free: list[Column], search: bool) -> None:
    labels, prediction = guesses.target.labels, guesses.prediction
    candidates = _named(free, _SCORE | _PREDICTION) + _of_classes(free, labels.values())
    if search and prediction and prediction.has_fractions:
        guesses.prediction, candidates = None, [prediction, *candidates]
    candidates = [guesses.score] if guesses.score else [one for one in candidates if one.numbers is not None]
    if labels.keys() <= {"0", "1"} or labels.keys() <= {"-1", "1"}:
        positive = labels.get("1", "1")
    else:
        positive, guesses.why["positive_label"] = _positive(guesses.target, candidates)
        guesses.positive_label = positive
    if search:
        of_negative = _of_classes(candidates, [label for label in labels.values() if label != positive])
        own = _of_classes(candidates, [positive]) or [one for one in candidates if one not in of_negative]
        guesses.score = _first(own, lambda one: one.is_probability) or _first(own, bool)
        guesses.why["score"] = "by its name and values; it must rise with the positive class"


def _positive(target: Column, scores: list[Column]) -> tuple[str, str]:
    labels = list(target.labels.values())
    scored = [label for label in labels if _of_classes(scores, [label])]
    if len(scored) == 1:
        return scored[0], "a score column is named after it"
    if affirming := [label for label in labels if label.casefold() in _POSITIVE]:
        return affirming[0], "by its meaning"
    return min(labels, key=target.counts.__getitem__, default="1"), "it is the rarer label"


def _of_classes(columns: Iterable[Column], labels: Iterable[str]) -> list[Column]:
    """Numeric columns named after one of these labels: `cat`, `p_cat`, `cat_score`."""
    wanted = [words(label) for label in labels]

    def is_named(column: Column) -> bool:
        stem = [word for word in column.words if word not in _SCORE | _PREDICTION | {"class"}]
        return column.words in wanted or (stem in wanted and bool(stem))

    return [column for column in columns if is_named(column) and column.numbers is not None]


def _class_scores(guesses: Guesses, free: list[Column]) -> None:
    labels = {**(guesses.prediction.labels if guesses.prediction else {}), **guesses.target.labels}
    found = {label: named[0] for label in labels.values() if (named := _of_classes(free, [label]))}
    if len(set(found.values())) == len(labels) > 1:
        guesses.class_scores, guesses.why["score"] = found, "each is named after a class"


def _others(guesses: Guesses, free: list[Column], rows: int) -> None:
    guesses.weight = _first(_named(free, {"weight", "weights", "w", "wt"}), lambda one: one.numbers is not None)
    guesses.id = _first(_named(free, {"id", "uuid", "key"}), lambda one: one.is_unique)
    outputs = _named(free, _PREDICTION | _SCORE)
    guesses.slices = [
        column
        for column in free
        if column not in (guesses.weight, guesses.id, *outputs)
        and 2 <= len(column.labels) <= min(_MOST_SLICE_VALUES, rows // 2)
        and not column.has_fractions
    ]
    guesses.slices.sort(key=lambda column: column.numbers is not None)
