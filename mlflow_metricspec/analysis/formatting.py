"""Words the numbers in a gate's reason, and in the messages about comparisons and thresholds.

As in charts and reports, a number has an exponent only if it is below 1e-9 in size, or 1e15 or more.
"""

import math

from ..charts.wording import spell_out_exponents
from ..core.rules import ThresholdRule

_MIN_DIGITS = 3
_MAX_DIGITS = 12
_MAX_PLAIN_NUMBER = 1e15
_HOPELESS_EXCESS_WIDTH = 1e3  # an interval that is so many times too wide would take a million times the rows


def format_beside(number: float, other: float | None = None) -> str:
    """Format a number with three significant digits, or with more if it must be told apart from `other`.

    The text lies on the same side of `other` as the number does. So 0.79996 is "0.8" by itself, but "0.79996" beside a
    bound of 0.8. The digits before the point are never rounded away: 12345.6 is "12,346".
    """
    if math.isinf(number):
        return "∞"
    for digits in range(_MIN_DIGITS, _MAX_DIGITS + 1):
        needs_no_decimals = 10 ** (digits - 1) <= abs(number) < _MAX_PLAIN_NUMBER
        text = f"{number:,.0f}" if needs_no_decimals else f"{number:.{digits}g}"
        rounded = float(text.replace(",", ""))
        if other is None or (rounded > other, rounded < other) == (number > other, number < other):
            break
    return spell_out_exponents(text)


def describe_rows_needed(rows: int, excess_width: float, is_unpaired: bool) -> str:
    """Return a clause that estimates how many rows would settle an inconclusive gate.

    An interval's width falls with the square root of the rows, so it takes `excess_width`² times as many.

    Args:
        rows: The number of rows that the value rests on now.
        excess_width: The factor by which the interval is too wide to give a verdict.
        is_unpaired: Whether the gate compares with a baseline on other rows, so that both tables must grow.
    """
    if excess_width >= _HOPELESS_EXCESS_WIDTH:
        return "it sits on the bound, so more rows are unlikely to settle it"
    if is_unpaired:
        factor = math.ceil(excess_width**2 * 10) / 10  # rounded up to one decimal
        two_digit_factor = float(f"{factor:.2g}")
        times = spell_out_exponents(f"{two_digit_factor:,g}")
        return f"about {times} times the rows, here and in the baseline, would settle it, if the estimate holds"
    needed_rows = rows * excess_width**2
    step = 10 ** max(int(math.log10(needed_rows)) - 1, 0)  # the place value of the second digit
    rounded_up = (needed_rows // step + 1) * step
    return f"about {rounded_up:,.0f} rows instead of {rows:,} would settle it, if the estimate holds"


def describe_threshold(threshold: float | ThresholdRule | None) -> str:
    """Say how a classifier's labels are decided, as in "the threshold 0.35". None means that it gave them itself."""
    if isinstance(threshold, ThresholdRule):
        return f"the threshold that is best for {threshold.best}"
    if threshold is None:
        return "its own predicted labels"
    return spell_out_exponents(f"the threshold {threshold:.15g}")
