"""What metrics and charts ask of the data. Each statistic summarizes a batch, and its summaries merge."""

from .base import Focus, Found, Statistic, Summary, Tally, Undefined
from .counts import ClassCounts, Confusion, Counts, Margins, Outcomes
from .means import BinnedMeans, Maximum, Mean, Share, Variance
from .quantile import Quantile
from .ranking import Curve, Ranking

__all__ = [
    "BinnedMeans",
    "ClassCounts",
    "Confusion",
    "Counts",
    "Curve",
    "Focus",
    "Found",
    "Margins",
    "Maximum",
    "Mean",
    "Outcomes",
    "Quantile",
    "Ranking",
    "Share",
    "Statistic",
    "Summary",
    "Tally",
    "Undefined",
    "Variance",
]
