"""The built-in tasks with their metrics and charts, and the specs `builtin:NAME`, which are specs/NAME.yaml."""

from collections.abc import Iterable
from pathlib import Path

from ..charts.folds import Folds
from ..charts.gaps import Gaps
from ..charts.slices import Slices
from ..charts.trend import Trend
from ..core.artifact import Artifact
from ..core.metric import Metric
from ..tasks.base import Task
from ..tasks.classification.binary import Binary
from ..tasks.classification.multiclass import Multiclass
from ..tasks.forecasting import Forecasting
from ..tasks.multilabel import Multilabel
from ..tasks.ranking import RankingTask
from ..tasks.ratings import Ratings
from ..tasks.regression import Regression
from .hookspecs import hookimpl

_TASKS = (Regression, Binary, Multiclass, Multilabel, RankingTask, Forecasting, Ratings)
_PACKAGE = Path(__file__).parents[1]
FIRST_NAMES = {
    "metric": """
        mae mse rmse r2 explained_variance huber log_cosh msle rmsle mape smape wape bias median_absolute_error
        max_error pinball tweedie_deviance accuracy balanced_accuracy precision recall f1 f_alpha lift specificity npv
        false_positive_rate false_negative_rate jaccard true_positives false_positives false_negatives true_negatives
        mcc kappa cost roc_auc gini average_precision ks recall_at_precision recall_at_fpr log_loss brier ece
        top_k_accuracy""",
    "artifact": """
        predicted_vs_actual residuals errors roc confusion_matrix precision_recall calibration lift score_distribution
        thresholds slices""",
}
"""The first release's, which no plugin can have. Never add to them: a later name may be a plugin's already."""


@hookimpl
def private_metricspec_tasks() -> Iterable[type[Task]]:
    return _TASKS


@hookimpl
def metricspec_metrics() -> Iterable[type[Metric]]:
    return [metric for task in _TASKS for metric in task.metrics]


@hookimpl
def metricspec_artifacts() -> Iterable[type[Artifact]]:
    return [*(chart for task in _TASKS for chart in task.charts), Slices, Trend, Gaps, Folds]


@hookimpl
def metricspec_specs() -> dict[str, Path]:
    # A wheel holds the folder inside the package; a checkout has it alongside.
    folder = _PACKAGE / "specs" if (_PACKAGE / "specs").is_dir() else _PACKAGE.parent / "specs"
    return {f"builtin:{file.stem}": file for file in sorted(folder.glob("*.yaml"))}
