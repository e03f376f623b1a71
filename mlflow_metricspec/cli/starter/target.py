"""Which column holds the truth. Names propose it, and the values must bear that out."""

import math
from itertools import combinations
from typing import Any

import numpy as np

from ...core.errors import quote_values
from ...tasks.sample import SampleColumn, compute_correlation, has_unit_row_sums, split_into_words
from ...tasks.starter import (
    OUTPUT_WORDS,
    PREDICTION_WORDS,
    SCORE_WORDS,
    TRUTH_WORDS,
    find_named_with,
    is_associated,
    is_predicted_by,
    make_ask_for_column_error,
    pick_only_candidate,
    strip_role_words,
)

_MAYBE_TRUTH = {"label", "y", "outcome", "class"}  # models' outputs are called so too
TARGET_WORDS = TRUTH_WORDS | _MAYBE_TRUTH
_MOST_PAIRED = 30  # columns compared with one another when no name helps


def guess_target(free: list[SampleColumn], stated_outputs: list[SampleColumn]) -> tuple[SampleColumn, str]:
    named = find_named_with(free, OUTPUT_WORDS)
    outputs = stated_outputs or named
    plain = [
        one for one in free if one not in outputs and (one not in named or TRUTH_WORDS.intersection(one.name_words))
    ]
    probabilities = [one for one in (*stated_outputs, *free) if one.is_probability and one.has_fractions]
    scores = [one for one in (*stated_outputs, *named) if one.has_fractions] or probabilities[:_MOST_PAIRED]
    derived = [
        one for one in plain if not TRUTH_WORDS.intersection(one.name_words) and _follows_from(one, scores, outputs)
    ]
    plain = [one for one in plain if one not in derived]
    labelled = [
        one for one in (*outputs, *named) if PREDICTION_WORDS.intersection(one.name_words) and not one.has_fractions
    ]
    stems = [strip_role_words(one) for one in outputs]
    by_values = _by_values(plain, outputs or scores, [*labelled, *derived])
    for why, found in (
        ("by its name", [one for one in plain if one.name_words in ([word] for word in TRUTH_WORDS)]),
        ("its name is part of an output's", [one for one in plain if _is_stem(one, stems)]),
        (
            "by its name",
            _with_rivals([one for one in plain if one.name_words in ([word] for word in _MAYBE_TRUTH)], plain),
        ),
        ("by its name", find_named_with(plain, TRUTH_WORDS)),
        ("by its name", find_named_with(plain, _MAYBE_TRUTH)),
        ("it alone goes with the model's outputs", by_values),
    ):
        if len(found) > 1:
            found = [one for one in found if any(output.has_only_labels_of(one) for output in labelled)] or found
            found = [one for one in found if any(is_associated(one, output) for output in outputs)] or found
        for one in found:
            _refuse_one_hot(one, plain)
        if target := pick_only_candidate(found, "target", " A spec evaluates one output against one target."):
            _refuse_unrelated(target, outputs, by_values)
            return target, why
    if not outputs and (pair := _twins(plain)):
        raise make_ask_for_column_error("Two columns go together, and either could be the target.", "--target", pair)
    note = (
        f" {quote_values(one.name for one in derived)} follows from an output, as a prediction does." if derived else ""
    )
    raise make_ask_for_column_error(f"No column looks like the target.{note}", "--target", free)


def _is_stem(column: SampleColumn, stems: list[list[str]]) -> bool:
    """`price` beside `predicted_price`, and `lapsed` beside `p_lapsed_1`."""
    endings = [[], *map(split_into_words, column.labels.values())]
    return bool(column.name_words) and any([*column.name_words, *ending] in stems for ending in endings)


def _by_values(
    plain: list[SampleColumn], outputs: list[SampleColumn], labelled: list[SampleColumn]
) -> list[SampleColumn]:
    plain = [one for one in plain if any(is_associated(one, output) for output in (*outputs, *labelled))]
    if labelled := [one for one in labelled if one.labels]:
        return [
            one
            for one in plain
            if any(is_predicted_by(one, output) or len(one.labels) == 2 == len(output.labels) for output in labelled)
        ]
    of_a_class = any(one.is_probability or SCORE_WORDS.intersection(one.name_words) for one in outputs)
    return [
        one
        for one in plain
        if one not in outputs
        and ((of_a_class and len(one.labels) == 2) or any(is_predicted_by(one, output) for output in outputs))
    ]


def _follows_from(column: SampleColumn, scores: list[SampleColumn], outputs: list[SampleColumn]) -> bool:
    """Whether it is a function of the model's outputs: a threshold on one, the highest of several, or a rescaling."""
    scores = [one for one in scores if one is not column and one.numbers is not None]
    if column.has_fractions:
        others = [one for one in outputs if one.has_fractions]
        return any(abs(compute_correlation(column.numbers, one.numbers)) > 1 - 1e-9 for one in others)
    if not 2 <= len(column.labels) <= column.sample.rows / 2:
        return False
    if column.name_words == ["label"] and scores and all(_starts_at_a_half(one) for one in scores):
        return True  # beside a confidence, it is the label that the confidence is in
    if math.comb(rows := min(column.sample.rows, 100), min(rows // 2, *column.label_counts.values())) < 200:
        return False  # so few rows may be in order by chance
    if has_unit_row_sums(scores):
        best = np.argmax([one.numbers for one in scores], axis=0)  # type: ignore[arg-type]
        if len(set(zip(best.tolist(), column.row_keys, strict=True))) == len(set(best.tolist())):
            return True
    return len(column.labels) == 2 and any(_is_cut(column, one.numbers) for one in scores)


def _starts_at_a_half(score: SampleColumn) -> bool:
    return score.is_probability and score.sample.rows >= 30 and bool(np.nanmin(score.numbers) >= 0.5)  # type: ignore[arg-type]


def _with_rivals(found: list[SampleColumn], plain: list[SampleColumn]) -> list[SampleColumn]:
    """Some tools call a predicted quantity `Label`, so a column that it predicts is as likely the target."""
    labels = [one for one in found if one.name_words == ["label"] and one.has_fractions]
    return [
        *found,
        *(one for one in plain if one not in found and any(is_predicted_by(one, label) for label in labels)),
    ]


def _is_cut(column: SampleColumn, scores: Any) -> bool:
    first, second = (scores[(column.row_keys == label) & np.isfinite(scores)] for label in column.labels)
    return bool(len(first) and len(second) and (first.max() <= second.min() or second.max() <= first.min()))


def _refuse_one_hot(target: SampleColumn, plain: list[SampleColumn]) -> None:
    if not target.labels or not target.labels.keys() <= {"0", "1"}:
        return
    # The columns of one variable never hold two 1s in a row.
    group, taken = [target], target.row_keys == "1"
    for other in (one for one in plain if one is not target and one.labels.keys() == {"0", "1"}):
        if not (taken & (other.row_keys == "1")).any():
            group, taken = [*group, other], taken | (other.row_keys == "1")
    if len(group) > 1 and taken.all():
        problem = "The target looks one-hot encoded. Put each row's class in one column, or evaluate one class."
        raise make_ask_for_column_error(problem, "--target", group)


def _refuse_unrelated(target: SampleColumn, outputs: list[SampleColumn], by_values: list[SampleColumn]) -> None:
    """Either a `y` is a coordinate, or the model is useless."""
    is_related = not outputs or any(is_associated(target, one) for one in outputs)
    if by_values and target not in by_values and not is_related and not TRUTH_WORDS.intersection(target.name_words):
        problem = f"By its name {target.name!r} is the target, but the model's outputs go with another column."
        raise make_ask_for_column_error(problem, "--target", [target, *by_values])


def _twins(columns: list[SampleColumn]) -> tuple[SampleColumn, SampleColumn] | None:
    return next((pair for pair in combinations(columns[:_MOST_PAIRED], 2) if is_predicted_by(*pair)), None)
