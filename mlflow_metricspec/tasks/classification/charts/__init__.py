"""The charts of a classification."""

from .calibration import Calibration
from .confusion import ConfusionMatrix
from .curves import PrecisionRecall, Roc
from .lift import LiftAndGain
from .scores import ScoreDistribution
from .thresholds import Thresholds

CHARTS = (Roc, ConfusionMatrix, PrecisionRecall, Calibration, LiftAndGain, ScoreDistribution, Thresholds)
