"""Checks of a column of scores that the binary, the multiclass and the multilabel task share."""

from collections.abc import Collection, Iterator

from ..core.errors import DataError, listing
from ..core.labels import natural_order
from ..core.metric import Entries, at_operating_threshold
from ..core.notices import Notice
from .notices import LOGITS_OR_PROBABILITIES, SATURATED_LOGITS, SHIFTED_LABELS, THRESHOLD_NEEDED


def refuse_default_threshold(entries: Entries, lowest: float, highest: float) -> None:
    """For scores from `lowest` to `highest` that are no probabilities: refuse the metrics that 0.5 would label for."""
    if needy := at_operating_threshold(entries):
        raise THRESHOLD_NEEDED.error(
            f"The scores run from {lowest:g} to {highest:g}, so they are no probabilities, and the default threshold "
            f"of 0.5 does not fit them. For {listing(needy)}, state `threshold` in the spec, or `score_kind: logit` "
            "if they are logits."
        )


def probabilities_called_logits() -> DataError:
    return LOGITS_OR_PROBABILITIES.error(
        "The spec says `score_kind: logit`, but every score lies between 0 and 1, as probabilities do. "
        "Remove `score_kind`. If they are logits after all, give their probabilities instead."
    )


def check_saturation(entries: Entries, right: int, wrong: int) -> Iterator[Notice]:
    """Yield a notice if ties at a probability of 1 move a ranking. `right` and `wrong` count such scores."""
    ranked = [key for key, entry in entries.items() if "score" in entry.metric.reads()]
    if right and wrong and ranked:
        yield SATURATED_LOGITS.notice(
            f"{right + wrong:,} logits are so large that their probability is 1, and {wrong:,} of them are wrong, so "
            "right and wrong rows tie in any ranking. Divide the logits by a constant, or evaluate the ranking "
            "without `score_kind`.",
            metrics=ranked,
        )


def refuse_shifted_labels(targets: Collection[str], predicted: Collection[str]) -> None:
    """Refuse predictions that count from 1 beside targets that count from 0, and the reverse."""
    count = len(targets)
    from_zero, from_one = (set(map(str, range(first, first + count))) for first in (0, 1))
    for ours, theirs in ((from_zero, from_one), (from_one, from_zero)):
        if count > 1 and set(targets) == ours and set(predicted) <= theirs and not set(predicted) <= ours:
            raise SHIFTED_LABELS.error(
                f"The targets are {listing(sorted(targets, key=natural_order))}, and the predictions are "
                f"{listing(sorted(predicted, key=natural_order))}. One side may count from 0 and the other from 1. "
                "Spell them alike or, if all of these are classes, list them under `classes`."
            )
