"""Whether a ranking's best item has the highest score or the lowest."""

from typing import Literal

from ..sample import split_into_words
from .notices import SCORE_NAMED_LIKE_A_RANK

ScoreDirection = Literal["positive", "negative"]

_LOWER_IS_BETTER = {"rank", "ranks", "position", "pos", "place", "distance", "distances", "dist"}
_HIGHER_IS_BETTER = {"score", "scores", "similarity", "probability", "prob", "logit", "reciprocal"}


def is_named_like_a_rank(column: str) -> bool:
    """Whether its name suggests that a lower value is better: `rank` and `l2_distance`, but not `rank_score`."""
    return not _LOWER_IS_BETTER.isdisjoint(split_into_words(column)) and _HIGHER_IS_BETTER.isdisjoint(
        split_into_words(column)
    )


def require_direction(column: str, stated: ScoreDirection | None) -> None:
    """Refuse a column that is named like a rank, unless the spec has `stated` its `score_kind`."""
    if stated is None and is_named_like_a_rank(column):
        raise SCORE_NAMED_LIKE_A_RANK.error(
            f"The score {column!r} is named like a rank or a distance. If its lowest value is the best, state "
            "`score_kind: negative` in the spec. If its highest is, state `score_kind: positive`."
        )
