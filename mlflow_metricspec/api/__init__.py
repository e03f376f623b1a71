"""The Python API."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..core.errors import DataError, quote_value
from ..plugins import registry
from ..report.notebook import Board
from ..result.model import Result
from ..spec import load_spec
from ..spec.overrides import Overrides, is_paired
from ..tracking import baselines
from ..tracking.baselines import Reference
from .evaluation import SpecLike, announced, assess, assess_and_log, judged
from .scoring import Scorer


def compute(
    spec: SpecLike,
    data: Any,
    model: Any = None,
    baseline: Reference | None = None,
    *,
    columns: Mapping[str, Any] | None = None,
    threshold: float | None = None,
    tune_on: Any = None,
    labels: Any = None,
    history: Any = None,
    paired: bool | None = None,
) -> Result:
    """Evaluate `data` under `spec`, and judge its gates. Nothing is written.

    `data` is a table, a Spark DataFrame or a path. It holds the predictions, unless `model` (a URI, a fitted
    model or a function) is to make them. `baseline` overrules the spec's: a Result, a saved result, a run id,
    a `models:/` URI, `"column:NAME"`, `"constant"` or, for forecasts, `"naive"`.

    `columns` names the model's outputs, as in `{"score": "xgb"}`. `threshold` sets the operating threshold, and
    `tune_on` is the table on which the spec's rule picks it. `labels` is a second table with the targets, joined on
    `columns.id`, or a ranking's judgements. `history` is the past of the series that are forecast.
    With `paired=False`, the baseline may be a run on other rows.
    """
    overrides = Overrides(columns, threshold, tune_on, paired=paired, history=history)
    return assess(spec, data, model=model, baseline=baseline, labels=labels, overrides=overrides)


def evaluate(
    spec: SpecLike,
    data: Any,
    model: Any = None,
    baseline: Reference | None = None,
    experiment: str | None = None,
    run_name: str | None = None,
    prefix: str | None = None,
    *,
    columns: Mapping[str, Any] | None = None,
    threshold: float | None = None,
    tune_on: Any = None,
    labels: Any = None,
    history: Any = None,
    step: int | None = None,
    paired: bool | None = None,
) -> Result:
    """As `compute`, and log the result to MLflow: into the active run, or else into a new one.

    `prefix` sets this evaluation apart from others in the same run. If logging fails, the TrackingError says
    where on disk the result is kept. With `step`, only the metrics over all rows are measured, and logged at that
    step of the active run.
    """
    return assess_and_log(
        spec,
        data,
        model=model,
        baseline=baseline,
        labels=labels,
        overrides=Overrides(columns, threshold, tune_on, step, paired, history),
        experiment=experiment,
        run_name=run_name,
        prefix=prefix,
    )[0]


def compare(candidate: Reference, baseline: Reference, *, paired: bool | None = None) -> Result:
    """The candidate with its differences from the baseline, and its gates judged against that.

    Each is a Result, a run id or a saved result. With `paired=False`, here or in the candidate's spec, they may be
    on other rows. Nothing is written.
    """
    result = load_result(candidate)
    located = baselines.locate(baseline, registry.get_tasks().get(result.spec.task))
    return announced(judged(result, located, None, is_paired(result.spec, paired))[0])


def rank(results: Mapping[str, Reference] | Sequence[Reference], by: str | None = None) -> Board:
    """The best of several evaluations on the same data, and those that cannot be told from it.

    `results` maps each name to a Result, a run id or a saved result. `by` defaults to the first one's first metric.
    """
    if not isinstance(results, Mapping | list | tuple) or not results:
        raise DataError(f"Expected evaluations by name, such as {{'ridge': result}}, not {quote_value(results)}.")
    if isinstance(results, Mapping):
        return Board.of({name: load_result(one) for name, one in results.items()}, by)
    if any(isinstance(one, Result) and not one.run_id for one in results):
        raise DataError("A Result that is not logged has no name. Give each one: {'ridge': result, ...}.")
    return Board.of(baselines.by_title(map(baselines.read, results)), by)


def scorer(spec: SpecLike, metric: str | None = None, *, threshold: float | None = None) -> Callable[..., float]:
    """A metric of the spec, by default its first, as scikit-learn's `scoring`: `scorer(estimator, X, y)`.

    Higher is better, so a loss is negated. An undefined value is NaN.
    """
    return Scorer.of(load_spec(spec), metric, threshold)


def load_result(reference: Reference) -> Result:
    """A finished evaluation, from a saved result, an `--output` folder, `RUN_ID` or `RUN_ID/PREFIX`."""
    return baselines.read(reference).result
