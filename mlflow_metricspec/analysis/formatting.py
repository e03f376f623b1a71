"""Numbers as a gate's reason gives them."""

import math


def figure(number: float, near: float | None = None) -> str:
    """Three significant digits, or as many as it takes not to look equal to a bound that it differs from."""
    if math.isinf(number):
        return "∞"
    for digits in range(3, 13):
        text = f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e15 else f"{number:.{digits}g}"
        shown = float(text.replace(",", ""))
        if near is None or (shown > near, shown < near) == (number > near, number < near):
            break
    return text


def rows_to_settle(rows: int, overshoot: float, in_two_tables: bool) -> str:
    """An estimate of the rows needed, since an interval's width falls with their square root."""
    if overshoot >= 1e3:
        return "it sits on the bound, so more rows are unlikely to settle it"
    if in_two_tables:
        times = float(f"{math.ceil(overshoot**2 * 10) / 10:.2g}")
        return f"about {times:,g} times the rows, here and in the baseline, would settle it, if the estimate holds"
    needed = rows * overshoot**2
    step = 10 ** max(int(math.log10(needed)) - 1, 0)
    return f"about {(needed // step + 1) * step:,.0f} rows instead of {rows:,} would settle it, if the estimate holds"
