"""Guesses a starter spec for `metricspec init --task ratings`: the column of the questions, and a mean of each rating.

A table from `mlflow.genai.evaluate` is recognized by its columns `NAME/value`, one for each scorer. Only those are then
taken as ratings. In any other table, every column of numbers, yes/no or pass/fail is, unless its name says otherwise.
"""

import re

import numpy as np

from ...core.errors import DataError, quote_values
from ...core.labels import RATING_WORDS
from ..sample import SampleColumn
from ..starter import NameBasedStarter

# Words in a column's name that suggest what it holds.
_QUESTION_WORDS = {"request", "question", "prompt", "query", "input", "inputs"}
_LOWER_IS_BETTER_WORDS = {
    *("latency", "duration", "seconds", "ms", "time", "cost", "tokens"),
    *("error", "errors", "toxic", "toxicity"),
}
_MODEL_OUTPUT_WORDS = {
    *("response", "output", "outputs", "answer", "completion"),
    *("state", "execution", "trace", "rationale"),
}
_BOOKKEEPING_WORDS = {"id", "index", "weight", "weights", "w", "trial", "sample", "seed", "run", "epoch", "unnamed"}

_SCORER_SUFFIX = "/value"


class RatingsStarter(NameBasedStarter):
    """The guesses from which `metricspec init` writes a spec for ratings."""

    baseline = "last_release.json"

    def complete(self) -> None:
        """Find the column of the questions, and propose a mean for each rating. Raises DataError if there is none."""
        scorer_columns = [
            column for column in self.free_columns if column.name.endswith(_SCORER_SUFFIX) and _holds_ratings(column)
        ]
        is_from_mlflow = bool(scorer_columns)

        id_word_sets = (_QUESTION_WORDS, {"id"}) if is_from_mlflow else ({"id"}, _QUESTION_WORDS)  # the first wins
        self.find("id", *id_word_sets, among=filter(_could_identify_questions, self.free_columns))

        rated_columns = scorer_columns or self._find_rated_columns()
        for column in rated_columns:
            self._propose_mean(column, is_from_mlflow)

        self.free_columns = [column for column in self.free_columns if column not in rated_columns]
        if is_from_mlflow:  # a scorer's other columns, such as NAME/rationale, are no slices either
            self.free_columns = [column for column in self.free_columns if "/" not in column.name]

    def may_slice_by(self, column: SampleColumn) -> bool:
        """Return False for what looks like an output, since a slice must hold the same rows for the next model."""
        return not _MODEL_OUTPUT_WORDS.intersection(column.name_words)

    @property
    def has_outputs(self) -> bool:
        """Always True, since the ratings count as the model's outputs."""
        return True

    def _find_rated_columns(self) -> list[SampleColumn]:
        rated_columns = [
            column
            for column in self.free_columns
            if _holds_ratings(column) and not _BOOKKEEPING_WORDS.intersection(column.name_words)
        ]
        if not rated_columns:
            names = quote_values(column.name for column in self.free_columns)
            raise DataError(f"None of {names} holds numbers, yes/no or pass/fail.")
        return rated_columns

    def _propose_mean(self, column: SampleColumn, is_from_mlflow: bool) -> None:
        name = column.name.removesuffix(_SCORER_SUFFIX)
        key = re.sub(r"[^\w.-]+", "_", name).strip("._") or "rating"
        if is_from_mlflow:
            key = f"mean_{key}"  # MLflow's run holds the metric NAME/mean, which would clash with one called NAME
        if key in self.metrics:
            key += "_"
        better = "lower" if _LOWER_IS_BETTER_WORDS.intersection(column.name_words) else "higher"
        self.metrics.append(key)
        self.parameters[key] = {"metric": "mean", "column": column.name, "better": better}

        advice = "check the direction"
        if column.has_blanks or (column.numbers is not None and np.isnan(column.numbers).any()):
            advice += "; state `missing_as` for its gaps"
        self.guess_reasons[f"metrics.{key}"] = advice


def _could_identify_questions(column: SampleColumn) -> bool:
    # A trace's id or time would not match between two runs.
    if {"trace", "time"}.intersection(column.name_words) or column.has_blanks:
        return False
    return "id" in column.name_words or not _holds_ratings(column)


def _holds_ratings(column: SampleColumn) -> bool:
    """Return whether the column holds numbers, or only words such as yes/no and pass/fail."""
    if column.holds_lists:
        return False
    if column.labels and all(label.lower() in RATING_WORDS for label in column.labels.values()):
        return True
    return column.numbers is not None and bool(np.isfinite(column.numbers).any())
