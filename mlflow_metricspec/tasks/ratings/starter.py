"""What `metricspec init` proposes for ratings."""

import re

import numpy as np

from ...core.errors import DataError, quote_values
from ...core.labels import RATING_WORDS
from ..sample import SampleColumn
from ..starter import NameBasedStarter

_QUESTION = {"request", "question", "prompt", "query", "input", "inputs"}
_COSTS = {"latency", "duration", "seconds", "ms", "time", "cost", "tokens", "error", "errors", "toxic", "toxicity"}
_OF_THE_MODEL = {"response", "output", "outputs", "answer", "completion", "state", "execution", "trace", "rationale"}
_OTHERS = {"id", "index", "weight", "weights", "w", "trial", "sample", "seed", "run", "epoch", "unnamed"}


class RatingsStarter(NameBasedStarter):
    baseline = "last_release.json"

    def complete(self) -> None:
        # mlflow.genai.evaluate calls each scorer's column NAME/value.
        scorers = [one for one in self.free_columns if one.name.endswith("/value") and _is_rating(one)]
        tiers = (_QUESTION, {"id"}) if scorers else ({"id"}, _QUESTION)
        self.find("id", *tiers, among=filter(_may_name_a_question, self.free_columns))
        rated = scorers or [
            one for one in self.free_columns if _is_rating(one) and not _OTHERS.intersection(one.name_words)
        ]
        if not rated:
            raise DataError(
                f"None of {quote_values(one.name for one in self.free_columns)} holds numbers, yes/no or pass/fail."
            )
        for column in rated:
            key = re.sub(r"[^\w.-]+", "_", column.name.removesuffix("/value")).strip("._") or "rating"
            key = f"mean_{key}" if scorers else key  # their run holds NAME/mean, which no key NAME may join
            key += "_" * (key in self.metrics)
            better = "lower" if _COSTS.intersection(column.name_words) else "higher"
            self.metrics.append(key)
            self.parameters[key] = {"metric": "mean", "column": column.name, "better": better}
            has_gaps = column.has_blanks or (column.numbers is not None and np.isnan(column.numbers).any())
            self.guess_reasons[f"metrics.{key}"] = "check the direction" + "; state `missing_as` for its gaps" * bool(
                has_gaps
            )
        self.free_columns = [one for one in self.free_columns if one not in rated and not (scorers and "/" in one.name)]

    def may_slice_by(self, column: SampleColumn) -> bool:
        """A slice must hold the same rows for the next version."""
        return not _OF_THE_MODEL.intersection(column.name_words)

    @property
    def has_outputs(self) -> bool:
        return True


def _may_name_a_question(column: SampleColumn) -> bool:
    """Each run has trace ids of its own."""
    if {"trace", "time"}.intersection(column.name_words) or column.has_blanks:
        return False
    return "id" in column.name_words or not _is_rating(column)


def _is_rating(column: SampleColumn) -> bool:
    if column.holds_lists:
        return False
    is_worded = bool(column.labels) and all(label.lower() in RATING_WORDS for label in column.labels.values())
    return is_worded or (column.numbers is not None and bool(np.isfinite(column.numbers).any()))
