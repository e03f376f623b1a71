"""The built-in charts, registered through the hook that plugins use. None imports matplotlib until it draws."""

from ..artifact import Artifact
from ..hookspecs import hookimpl
from .calibration import Calibration
from .confusion import ConfusionMatrix
from .curves import PrecisionRecall, Roc
from .lift import LiftAndGain
from .regression import Errors, PredictedVsActual, Residuals
from .scores import ScoreDistribution
from .slices import Slices
from .thresholds import Thresholds


@hookimpl
def metricspec_artifacts() -> list[type[Artifact]]:
    return [
        Roc,
        ConfusionMatrix,
        PrecisionRecall,
        Calibration,
        LiftAndGain,
        ScoreDistribution,
        Thresholds,
        PredictedVsActual,
        Residuals,
        Errors,
        Slices,
    ]
