"""The noise that forecasts share on a date: Cameron, Gelbach and Miller's (2011) two-way cluster variance.

Resampling series gives V(series). This adds V(date) − V(date × group of series), from the jackknife over those cells.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.rows import Floats
from .distributions import f_bound, student_bound
from .estimate import Estimate

SERIES_GROUPS = 4
DATE_BUCKETS = 251  # a prime, so that so many equal steps in a row fall into different buckets
ENOUGH_DATES = 10
"""With fewer, a shared shock can go unseen, so a verdict holds only for the dates at hand."""
FEWEST_DATES = 6
_TREND_TERMS = 3
_SHOWN = 0.85  # the level of the test for a shock
_SKEW_OF_A_SQUARE = math.sqrt(8)  # of a normal number


class Shock(NamedTuple):
    """What the series share on a date, as it bears on one value."""

    error: float = 0.0
    """The standard error that it adds."""
    dates: int = 0
    lean: float = 0.0
    """1 if any shock raises the value, as it does a loss, -1 if any lowers it, and 0 if one may go either way."""

    @classmethod
    def of(cls, date_effects: Floats | None, lean: float) -> "Shock":
        return cls() if date_effects is None else cls(_shock_error(date_effects), len(date_effects), lean)


def shock_of_difference(ours: Estimate, theirs: Estimate) -> Shock:
    """Return that of ours minus theirs. It leans toward the model that a shock hits harder."""
    if ours.date_effects is None or theirs.date_effects is None:
        # An earlier release stored none. Its shocks may be as large as the other's, and unrelated to them.
        known = theirs.date_effects if ours.date_effects is None else ours.date_effects
        return Shock.of(None if known is None else math.sqrt(2) * known, 0.0)
    first, second = _shock_error(ours.date_effects), _shock_error(theirs.date_effects)
    error = _shock_error(ours.date_effects - theirs.date_effects)
    if first and second:  # two clear shocks of unequal size cannot cancel, though the test may miss what is left
        error = max(error, abs(first - second))
    share = min(max((ours.worse_sign * first - theirs.worse_sign * second) / (error or math.inf), -1.0), 1.0)
    # The skewness of a difference of two squared normal numbers, over that of one, whatever their correlation.
    return Shock(error, len(ours.date_effects), share * (3 - share**2) / 2)


def with_date_shocks(
    reach: tuple[float, float], error: float, shared: Shock, units: int, level: float
) -> tuple[float, float]:
    """Return the reach below and above, widened for the shock. `error` is that from resampling the `units` series."""
    shock, dates, lean = shared
    if not shock:
        return reach
    total = math.hypot(error, shock)
    # Satterthwaite's degrees of freedom.
    freedom = 1 / ((error / total) ** 4 / (units - 1) + (shock / total) ** 4 / (dates - _TREND_TERMS))
    both, alone = student_bound(level, freedom), student_bound(level, units - 1) * error / total
    added = total * math.sqrt(max(both**2 - alone**2, 0.0))
    # A loss grows with the square of a shock, and a few dates mostly lack the large ones. So that side reaches as
    # far as the ABC interval (DiCiccio and Efron, 1992) does for such a skew.
    acceleration = abs(lean) * _SKEW_OF_A_SQUARE / math.sqrt(dates - _TREND_TERMS) * (shock / total) ** 3 / 6
    skewed = total * ((both + acceleration) / (1 - min(acceleration * (both + acceleration), 0.5)) ** 2 - both)
    return math.hypot(reach[0], added) + skewed * (lean < 0), math.hypot(reach[1], added) + skewed * (lean > 0)


def _shock_error(date_effects: Floats) -> float:
    """Return the standard error that the shocks add; 0 unless the dates differ more than the groups within them."""
    dates, scale = len(date_effects), float(np.abs(date_effects).max(initial=0.0))
    if dates < FEWEST_DATES or not 0 < scale < math.inf:
        return 0.0
    # Errors grow with the horizon in every test alike, so a smooth trend over the dates is no noise.
    trend = np.linalg.qr(np.vander(np.linspace(-1, 1, dates), _TREND_TERMS))[0]
    residuals = date_effects / scale - trend @ (trend.T @ (date_effects / scale))
    by_date = residuals.sum(axis=1)
    between = float(by_date @ by_date)
    within = float(np.square(residuals - by_date[:, None] / SERIES_GROUPS).sum()) * SERIES_GROUPS / (SERIES_GROUPS - 1)
    freedom = dates - _TREND_TERMS
    # Without this test (Menzel, 2021), the estimate's own noise would cost power where nothing is shared.
    if between <= max(within, 1e-12) * f_bound(_SHOWN, freedom, freedom * (SERIES_GROUPS - 1)):
        return 0.0
    return scale * math.sqrt((between - within) * dates / freedom)
