"""Which column holds the truth. Names propose it, and the values must bear that out."""

from itertools import combinations
from typing import Any

import numpy as np

from ...core.errors import listing
from ...tasks.sample import SampleColumn, sum_to_one, words
from ...tasks.starter import OUTPUT_WORDS, PREDICTION_WORDS, SCORE_WORDS, ask, class_count, named_with, stem, the_only

_TRUTH = {"target", "true", "truth", "actual", "observed", "obs", "gold"}
_MAYBE_TRUTH = {"label", "y", "outcome", "class"}  # models' outputs are called so too
TARGET_WORDS = _TRUTH | _MAYBE_TRUTH
_MOST_PAIRED = 30  # columns compared with one another when no name helps


def guess_target(free: list[SampleColumn], stated_outputs: list[SampleColumn]) -> tuple[SampleColumn, str]:
    named = named_with(free, OUTPUT_WORDS)
    outputs = stated_outputs or named
    plain = [one for one in free if one not in outputs and (one not in named or _TRUTH.intersection(one.words))]
    probabilities = [one for one in (*stated_outputs, *free) if one.is_probability and one.has_fractions]
    scores = [one for one in (*stated_outputs, *named) if one.has_fractions] or probabilities[:_MOST_PAIRED]
    derived = [one for one in plain if not _TRUTH.intersection(one.words) and _follows_from(one, scores, outputs)]
    plain = [one for one in plain if one not in derived]
    labelled = [one for one in outputs if PREDICTION_WORDS.intersection(one.words) and not one.has_fractions]
    stems = [stem(one) for one in outputs]
    for why, found in (
        ("by its name", [one for one in plain if one.words in ([word] for word in _TRUTH)]),
        ("by its name", [one for one in plain if one.words in ([word] for word in _MAYBE_TRUTH)]),
        ("its name is part of an output's", [one for one in plain if _is_stem(one, stems)]),
        ("by its name", named_with(plain, _TRUTH)),
        ("by its name", named_with(plain, _MAYBE_TRUTH)),
        ("it alone goes with the model's outputs", _by_values(plain, outputs or scores, [*labelled, *derived])),
    ):
        if len(found) > 1:
            found = [one for one in found if any(output.fits(one) for output in labelled)] or found
        for one in found:
            _refuse_one_hot(one, plain)
        if target := the_only(found, "target", " A spec evaluates one output against one target."):
            return target, why
    if not outputs and (pair := _twins(plain)):
        raise ask("Two columns go together, and either could be the target.", "--target", pair)
    note = f" {listing(one.name for one in derived)} follows from an output, as a prediction does." if derived else ""
    raise ask(f"No column looks like the target.{note}", "--target", free)


def goes_with(target: SampleColumn, prediction: SampleColumn) -> bool:
    """Whether the second could be a prediction of the first: it has its labels, or is near it in value."""
    if class_count(target, None) and not prediction.has_fractions:
        return len(prediction.labels) > 1 and 2 * len(target.labels.keys() & prediction.labels.keys()) > len(
            target.labels.keys() | prediction.labels.keys()
        )
    if target.numbers is None or prediction.numbers is None:
        return False
    both = np.isfinite(target.numbers) & np.isfinite(prediction.numbers)
    error = target.numbers[both] - prediction.numbers[both]
    return bool(both.sum() > 2 and np.square(error).mean() < 0.75 * target.numbers[both].var())


def _is_stem(column: SampleColumn, stems: list[list[str]]) -> bool:
    """`price` beside `predicted_price`, and `lapsed` beside `p_lapsed_1`."""
    endings = [[], *map(words, column.labels.values())]
    return bool(column.words) and any([*column.words, *ending] in stems for ending in endings)


def _by_values(
    plain: list[SampleColumn], outputs: list[SampleColumn], labelled: list[SampleColumn]
) -> list[SampleColumn]:
    if labelled:
        return [one for one in plain if any(goes_with(one, output) for output in labelled)]
    of_a_class = any(one.is_probability or SCORE_WORDS.intersection(one.words) for one in outputs)
    return [
        one
        for one in plain
        if one not in outputs
        and ((of_a_class and len(one.labels) == 2) or any(goes_with(one, output) for output in outputs))
    ]


def _follows_from(column: SampleColumn, scores: list[SampleColumn], outputs: list[SampleColumn]) -> bool:
    """Whether it is a function of the model's outputs: a threshold on one, the highest of several, or a rescaling."""
    scores = [one for one in scores if one is not column and one.numbers is not None]
    if column.has_fractions:
        others = [one for one in outputs if one.has_fractions]
        return any(abs(_correlation(column.numbers, one.numbers)) > 1 - 1e-9 for one in others)
    if not 2 <= len(column.labels) <= column.sample.rows / 2:
        return False
    if sum_to_one(scores):
        best = np.argmax([one.numbers for one in scores], axis=0)  # type: ignore[arg-type]
        if len(set(zip(best.tolist(), column.keys, strict=True))) == len(set(best.tolist())):
            return True
    return len(column.labels) == 2 and any(_is_cut(column, one.numbers) for one in scores)


def _is_cut(column: SampleColumn, scores: Any) -> bool:
    first, second = (scores[(column.keys == label) & np.isfinite(scores)] for label in column.labels)
    return bool(len(first) and len(second) and (first.max() <= second.min() or second.max() <= first.min()))


def _correlation(first: Any, second: Any) -> float:
    both = np.isfinite(first) & np.isfinite(second)
    with np.errstate(all="ignore"):
        return float(np.corrcoef(first[both], second[both])[0, 1]) if both.sum() > 2 else 0.0


def _refuse_one_hot(target: SampleColumn, plain: list[SampleColumn]) -> None:
    if not target.labels or not target.labels.keys() <= {"0", "1"}:
        return
    # The columns of one variable never hold two 1s in a row.
    group, taken = [target], target.keys == "1"
    for other in (one for one in plain if one is not target and one.labels.keys() == {"0", "1"}):
        if not (taken & (other.keys == "1")).any():
            group, taken = [*group, other], taken | (other.keys == "1")
    if len(group) > 1 and taken.all():
        problem = "The target looks one-hot encoded. Put each row's class in one column, or evaluate one class."
        raise ask(problem, "--target", group)


def _twins(columns: list[SampleColumn]) -> tuple[SampleColumn, SampleColumn] | None:
    return next((pair for pair in combinations(columns[:_MOST_PAIRED], 2) if goes_with(*pair)), None)
