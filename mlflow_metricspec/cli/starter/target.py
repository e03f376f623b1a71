"""Guesses which column is the target, the one with the true values. Names propose it, and values must bear that out.

A wrong guess would give plausible numbers, so much of this module rules columns out. A model's *outputs*, which are its
predictions and scores, cannot be the target, and nor can a column that was computed from them. If several columns
remain, the user is asked to choose, by way of a DataError.
"""

import math
from itertools import combinations
from typing import cast

import numpy as np

from ...core.errors import quote_values
from ...core.rows import Floats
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

_AMBIGUOUS_WORDS = {"label", "y", "outcome", "class"}  # often the target's name, but sometimes an output's
TARGET_WORDS = TRUTH_WORDS | _AMBIGUOUS_WORDS
"""The words in a column's name that suggest the target."""

_MAX_COMPARED_COLUMNS = 30  # how many columns are compared with others when no name helps
_MIN_EXACT_CORRELATION = 1 - 1e-9
_MIN_ROWS_TO_RECOGNIZE_CONFIDENCE = 30
_MIN_ARRANGEMENTS = 200  # labels with fewer possible orders may line up with a score by chance
_MAX_ARRANGED_ROWS = 100  # keeps the count of those orders cheap to compute


def guess_target(free_columns: list[SampleColumn], stated_outputs: list[SampleColumn]) -> tuple[SampleColumn, str]:
    """Return the target column, and the reason for the guess.

    Args:
        free_columns: The columns that have no role yet.
        stated_outputs: The columns that the user named with --prediction and --score.

    Raises:
        DataError: No column looks like the target, or several do.
    """
    # First sort the columns into the model's outputs, those that derive from them, and candidates for the target.
    named_outputs = find_named_with(free_columns, OUTPUT_WORDS)
    outputs = stated_outputs or named_outputs
    scores = [column for column in (*stated_outputs, *named_outputs) if column.has_fractions]
    if not scores:
        probabilities = [
            column for column in (*stated_outputs, *free_columns) if column.is_probability and column.has_fractions
        ]
        scores = probabilities[:_MAX_COMPARED_COLUMNS]
    predicted_labels = [
        column
        for column in (*outputs, *named_outputs)
        if PREDICTION_WORDS.intersection(column.name_words) and not column.has_fractions
    ]

    candidates = []
    derived_columns = []
    for column in free_columns:
        if column in outputs:
            continue
        if _is_named_as_truth(column):
            candidates.append(column)
        elif column in named_outputs:
            continue
        elif _is_derived_from_outputs(column, scores, outputs):
            derived_columns.append(column)
        else:
            candidates.append(column)

    # Then try each kind of evidence, the strongest first. The first that points to any column decides.
    value_matches = _match_by_values(candidates, outputs or scores, [*predicted_labels, *derived_columns])
    matches_and_reasons = [
        (_find_named_exactly(candidates, TRUTH_WORDS), "by its name"),
        (_find_named_in_outputs(candidates, outputs), "its name is part of an output's"),
        (_add_columns_predicted_by_label(_find_named_exactly(candidates, _AMBIGUOUS_WORDS), candidates), "by its name"),
        (find_named_with(candidates, TRUTH_WORDS), "by its name"),
        (find_named_with(candidates, _AMBIGUOUS_WORDS), "by its name"),
        (value_matches, "it alone goes with the model's outputs"),
    ]
    for matches, reason in matches_and_reasons:
        if len(matches) > 1:
            matches = _narrow_down(matches, predicted_labels, outputs)
        for column in matches:
            _refuse_one_hot(column, candidates)
        target = pick_only_candidate(matches, "target", " A spec evaluates one output against one target.")
        if target:
            _refuse_unrelated(target, outputs, value_matches)
            return target, reason

    if not outputs:
        _refuse_similar_pair(candidates)
    problem = "No column looks like the target."
    if derived_columns:
        derived_names = quote_values(column.name for column in derived_columns)
        problem += f" {derived_names} follows from an output, as a prediction does."
    raise make_ask_for_column_error(problem, "--target", free_columns)


# Evidence from names


def _is_named_as_truth(column: SampleColumn) -> bool:
    return not TRUTH_WORDS.isdisjoint(column.name_words)


def _find_named_exactly(columns: list[SampleColumn], words: set[str]) -> list[SampleColumn]:
    """Return the columns whose whole name is one of these words."""
    return [column for column in columns if len(column.name_words) == 1 and column.name_words[0] in words]


def _find_named_in_outputs(candidates: list[SampleColumn], outputs: list[SampleColumn]) -> list[SampleColumn]:
    """Return the candidates that an output is named after: `price` for `predicted_price`, `lapsed` for `p_lapsed_1`."""
    output_stems = [strip_role_words(output) for output in outputs]
    matches = []
    for column in candidates:
        # An output's name may go on with one of the column's labels, as the score of that class does.
        endings = [[], *(split_into_words(label) for label in column.labels.values())]
        if column.name_words and any(column.name_words + ending in output_stems for ending in endings):
            matches.append(column)
    return matches


def _add_columns_predicted_by_label(matches: list[SampleColumn], candidates: list[SampleColumn]) -> list[SampleColumn]:
    """Return the matches and, if one is a quantity called `Label`, also the candidates that it could predict.

    Some tools call a predicted quantity `Label`, so a column that it predicts is just as likely to be the target.
    """
    label_columns = [column for column in matches if column.name_words == ["label"] and column.has_fractions]
    predicted_columns = [
        column
        for column in candidates
        if column not in matches and any(is_predicted_by(column, label_column) for label_column in label_columns)
    ]
    return matches + predicted_columns


# Evidence from values


def _match_by_values(
    candidates: list[SampleColumn], outputs: list[SampleColumn], predicted_labels: list[SampleColumn]
) -> list[SampleColumn]:
    """Return the candidates that vary with the model's outputs, and whose values those could be predicting."""
    associated = [
        column
        for column in candidates
        if any(is_associated(column, output) for output in (*outputs, *predicted_labels))
    ]
    predicted_labels = [output for output in predicted_labels if output.labels]
    if predicted_labels:
        return [column for column in associated if any(_fits_labels(column, output) for output in predicted_labels)]

    has_class_scores = any(output.is_probability or SCORE_WORDS.intersection(output.name_words) for output in outputs)
    matches = []
    for column in associated:
        if column in outputs:
            continue
        is_scored_class = has_class_scores and len(column.labels) == 2
        if is_scored_class or any(is_predicted_by(column, output) for output in outputs):
            matches.append(column)
    return matches


def _fits_labels(column: SampleColumn, predicted_labels: SampleColumn) -> bool:
    """Return whether the labels could be predictions of the column. Any two columns of two labels fit each other."""
    are_both_binary = len(column.labels) == 2 and len(predicted_labels.labels) == 2
    return is_predicted_by(column, predicted_labels) or are_both_binary


def _narrow_down(
    matches: list[SampleColumn], predicted_labels: list[SampleColumn], outputs: list[SampleColumn]
) -> list[SampleColumn]:
    """Prefer the matches that have all the predicted labels, and among those the ones that vary with an output."""
    with_labels = [
        column for column in matches if any(output.has_only_labels_of(column) for output in predicted_labels)
    ]
    matches = with_labels or matches
    associated = [column for column in matches if any(is_associated(column, output) for output in outputs)]
    return associated or matches


# Columns that were computed from the model's outputs


def _is_derived_from_outputs(column: SampleColumn, scores: list[SampleColumn], outputs: list[SampleColumn]) -> bool:
    """Return whether the column is a rescaled output, the class with the highest score, or a score cut in two."""
    if column.has_fractions:
        return any(_is_rescaled(column, output) for output in outputs if output.has_fractions)
    if not 2 <= len(column.labels) <= column.sample.rows / 2:
        return False

    scores = [score for score in scores if score is not column and score.numbers is not None]
    if column.name_words == ["label"] and scores and all(_looks_like_confidence(score) for score in scores):
        return True  # a confidence is the model's confidence in this very label
    if _could_line_up_by_chance(column):
        return False
    if has_unit_row_sums(scores) and _is_determined_by_highest_score(column, scores):
        return True
    return len(column.labels) == 2 and any(_is_cut_from(column, score) for score in scores)


def _is_rescaled(column: SampleColumn, output: SampleColumn) -> bool:
    return abs(compute_correlation(column.numbers, output.numbers)) > _MIN_EXACT_CORRELATION


def _looks_like_confidence(score: SampleColumn) -> bool:
    """Return whether the score is a probability that is never below 0.5, as that of the likelier of two classes is."""
    if not score.is_probability or score.sample.rows < _MIN_ROWS_TO_RECOGNIZE_CONFIDENCE:
        return False
    return bool(np.nanmin(_get_numbers(score)) >= 0.5)


def _could_line_up_by_chance(column: SampleColumn) -> bool:
    """Return whether the rarest label has so few ways to be placed among the rows that a perfect fit proves nothing."""
    row_count = min(column.sample.rows, _MAX_ARRANGED_ROWS)
    rarest_label_count = min(row_count // 2, *column.label_counts.values())
    return math.comb(row_count, rarest_label_count) < _MIN_ARRANGEMENTS


def _is_determined_by_highest_score(column: SampleColumn, scores: list[SampleColumn]) -> bool:
    """Return whether all the rows in which the same score is the highest have the same label."""
    highest_indexes = np.argmax([_get_numbers(score) for score in scores], axis=0).tolist()
    distinct_pairs = set(zip(highest_indexes, column.row_keys, strict=True))
    return len(distinct_pairs) == len(set(highest_indexes))


def _is_cut_from(column: SampleColumn, score: SampleColumn) -> bool:
    """Return whether a threshold on the score separates the column's two labels perfectly."""
    numbers = _get_numbers(score)
    first_label, second_label = column.labels
    first_scores = numbers[(column.row_keys == first_label) & np.isfinite(numbers)]
    second_scores = numbers[(column.row_keys == second_label) & np.isfinite(numbers)]
    if not len(first_scores) or not len(second_scores):
        return False
    return bool(first_scores.max() <= second_scores.min() or second_scores.max() <= first_scores.min())


def _get_numbers(score: SampleColumn) -> Floats:
    """Return the numbers of a column that is known to be numeric."""
    return cast(Floats, score.numbers)


# Cases in which the user must choose


def _refuse_one_hot(target: SampleColumn, candidates: list[SampleColumn]) -> None:
    """Raise DataError if the column is one of several of 0s and 1s that together have exactly one 1 in each row."""
    if not target.labels or not target.labels.keys() <= {"0", "1"}:
        return
    one_hot_columns = [target]
    is_row_covered = target.row_keys == "1"
    for column in candidates:
        if column is target or column.labels.keys() != {"0", "1"}:
            continue
        is_one = column.row_keys == "1"
        if not (is_row_covered & is_one).any():
            one_hot_columns.append(column)
            is_row_covered = is_row_covered | is_one
    if len(one_hot_columns) > 1 and is_row_covered.all():
        problem = "The target looks one-hot encoded. Put each row's class in one column, or evaluate one class."
        raise make_ask_for_column_error(problem, "--target", one_hot_columns)


def _refuse_unrelated(target: SampleColumn, outputs: list[SampleColumn], value_matches: list[SampleColumn]) -> None:
    """Raise DataError if only a weak name speaks for the target, while the outputs go with another column.

    Then either the name misleads, as when `y` is a coordinate, or the model is useless.
    """
    if not value_matches or target in value_matches or _is_named_as_truth(target):
        return
    if outputs and not any(is_associated(target, output) for output in outputs):
        problem = f"By its name {target.name!r} is the target, but the model's outputs go with another column."
        raise make_ask_for_column_error(problem, "--target", [target, *value_matches])


def _refuse_similar_pair(candidates: list[SampleColumn]) -> None:
    """Raise DataError if two columns look like a target and its prediction, with no name to tell which is which."""
    for first, second in combinations(candidates[:_MAX_COMPARED_COLUMNS], 2):
        if is_predicted_by(first, second):
            problem = "Two columns go together, and either could be the target."
            raise make_ask_for_column_error(problem, "--target", [first, second])
