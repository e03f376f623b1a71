"""Thresholds that are short enough to type."""

from decimal import ROUND_FLOOR, Decimal, localcontext

import numpy as np

from ..core.rows import Array, Floats, in_type_of


def shortest_decimal(scores: Array, at: int) -> float:
    """The one with the fewest digits that `scores[at]` reaches, and no lower score does."""
    score = Decimal(np.format_float_scientific(scores[at]))
    with localcontext(prec=40):
        for exponent in range(score.adjusted() + (score > 0), score.adjusted() - 17, -1):
            threshold = float(score.quantize(Decimal(1).scaleb(exponent), ROUND_FLOOR)) + 0.0
            if np.isfinite(threshold) and scores.searchsorted(in_type_of(scores.dtype, threshold)) == at:
                return threshold
    return float(scores[at])


def rounded_down(values: Floats, slack: Floats) -> Floats:
    """Each to a multiple of the largest power of ten that is within its positive slack."""
    with np.errstate(all="ignore"):
        powers = np.floor(np.log10(slack))
        digits = np.floor(values / 10**powers + 1e-9)
    pairs = zip(digits.tolist(), powers.tolist(), values.tolist(), strict=True)
    return np.array([float(f"{one:.0f}e{power:.0f}") if abs(one) < 1e15 else value for one, power, value in pairs])
