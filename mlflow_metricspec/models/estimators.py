"""How each kind of model is called: scikit-learn's interface, a native booster or a function."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import DataError, listing
from ..core.rows import Array
from ..table.arrow import is_instance
from ..table.scores import probabilities_from_logits
from ..tasks.model_output import OutputReader
from .input_types import InputType
from .notices import EARLY_STOPPING
from .outputs import ClassScores, dense
from .training import is_statsmodels, steps_of, takes_documents, with_intercept

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Packaged:
    """A model, and what its signature says of its inputs."""

    model: Any
    inputs: Sequence[str] | None = None
    optional: Sequence[str] = ()
    types: Mapping[str, InputType] = field(default_factory=dict)

    @property
    def estimator(self) -> Any:
        """The model itself where it is given as one of its methods."""
        return getattr(self.model, "__self__", self.model)


def caller_of(model: Any, reader: OutputReader, named: bool) -> Callable[[pd.DataFrame], Any]:
    """For a table's columns. `named` says whether the model knows its columns by name."""
    call, estimator = plain_caller_of(model, reader), getattr(model, "__self__", model)
    if takes_documents(estimator):
        return lambda frame: call(_documents(frame))
    model = _without_predict_proba(model)
    if not named and is_instance(model, "sklearn.base", "BaseEstimator") and hasattr(model, "n_features_in_"):
        return lambda frame: call(frame.to_numpy())  # as it was fitted
    return call


def plain_caller_of(model: Any, reader: OutputReader) -> Callable[[Any], Any]:
    """For an input in the model's own form."""
    if is_instance(model, "xgboost", "Booster"):
        _note_early_stopping(model, reader)
        return partial(_xgboost, model, _xgboost_objective(model), reader)
    if is_instance(model, "lightgbm", "Booster"):
        return partial(_lightgbm, model, model.dump_model(num_iteration=1).get("objective", "custom"), reader)
    if is_statsmodels(estimator := getattr(model, "__self__", model)):
        return lambda frame: estimator.predict(with_intercept(estimator, frame))
    model = _without_predict_proba(model)
    if reader.wants_scores and (hasattr(model, "classes_") or hasattr(model, "predict_proba")):
        return partial(_classify_each if reader.has_several_targets else _classify, model, reader)
    if hasattr(model, "classes_"):
        reader.check_classes(model.classes_)
    if not callable(call := getattr(model, "predict", model)):
        raise DataError(
            f"A {type(model).__name__} is not a model. Give a model URI, a pyfunc, a fitted estimator "
            "or a function of a DataFrame."
        )
    return call  # type: ignore[no-any-return]


def _without_predict_proba(model: Any) -> Any:
    """The classifier itself, where that method stands for it."""
    return getattr(model, "__self__", model) if getattr(model, "__name__", None) == "predict_proba" else model


def _classify(model: Any, reader: OutputReader, features: Any) -> Any:
    margins = not hasattr(model, "predict_proba")
    if margins and not _has_margin_per_class(model):
        return model.predict(features)
    scores = np.asarray(model.decision_function(features) if margins else model.predict_proba(features))
    if not hasattr(model, "classes_"):
        return scores
    if getattr(steps_of(model)[-1], "objective", None) == "binary:logitraw" and not hasattr(
        model, "calibrated_classifiers_"
    ):
        scores = _numbered(probabilities_from_logits(scores[:, 1])).scores  # XGBoost returns 1 − logit and the logit
    if margins and scores.ndim == 1:
        scores = np.column_stack([-scores, scores])
    # The model's labels need not follow from its scores: it may have a tuned threshold of its own.
    labels = model.predict(features) if reader.wants_labels else None
    return ClassScores(model.classes_, scores, labels, margins)


def _classify_each(model: Any, reader: OutputReader, features: Any) -> Any:
    """A classifier of several targets, each 0 or 1. Its probabilities are a matrix, or a pair for each target."""
    outputs = {"prediction": dense(model.predict(features))}
    if not hasattr(model, "predict_proba"):
        return outputs | ({"score": model.decision_function(features)} if hasattr(model, "decision_function") else {})
    if not isinstance(scores := model.predict_proba(features), list):
        return outputs | {"score": dense(scores)}
    if any(set(classes) - {0, 1} for classes in model.classes_):
        raise DataError("The model's targets are not all 0 or 1. Evaluate each target as a task of its own.")
    # A target that was never 1 in training has no such column.
    columns = (each @ (np.asarray(classes) == 1) for each, classes in zip(scores, model.classes_, strict=True))
    return outputs | {"score": np.column_stack(list(columns))}


def _has_margin_per_class(model: Any) -> bool:
    """One against one has a column for each pair, and three classes make three pairs."""
    fitted = getattr(model, "best_estimator_", model)
    parameters = fitted.get_params() if hasattr(fitted, "get_params") else {}
    pairs = any(name.endswith("decision_function_shape") and value == "ovo" for name, value in parameters.items())
    return hasattr(model, "decision_function") and not (pairs and len(model.classes_) > 2)


def _documents(frame: pd.DataFrame) -> Any:
    if len(frame.columns) > 1:
        raise DataError(
            f"The model takes one column of text, and {listing(frame.columns)} have no role in the spec. "
            "Name its input in its signature, or pass a function such as `lambda table: model.predict(table['text'])`."
        )
    return frame.iloc[:, 0].fillna("")


def _note_early_stopping(booster: Any, reader: OutputReader) -> None:
    best, rounds = int(booster.attr("best_iteration") or -1) + 1, booster.num_boosted_rounds()
    if 0 < best < rounds:
        message = (
            f"The booster was best after {best:,} rounds by early stopping, but is scored with all its trees, of "
            f"{rounds:,} rounds, as its own `predict` does. To score the best, evaluate and log `booster[:{best}]`."
        )
        reader.add_notice(EARLY_STOPPING.notice(message))


def _xgboost_objective(booster: Any) -> str:
    return str(json.loads(booster.save_config())["learner"]["objective"]["name"])


def _xgboost(booster: Any, objective: str, reader: OutputReader, frame: pd.DataFrame) -> Any:
    import xgboost  # type: ignore[import-not-found, unused-ignore]

    matrix = xgboost.DMatrix(frame, enable_categorical=True)
    predict = partial(booster.predict, matrix, validate_features=booster.feature_names is not None)
    if not reader.wants_scores or objective == "binary:hinge" or _is_own_score(objective, reader):
        return predict()
    if objective in ("binary:logistic", "reg:logistic", "multi:softprob"):
        return _numbered(predict())
    if objective == "binary:logitraw":
        return _numbered(probabilities_from_logits(predict()))
    if objective == "multi:softmax":
        return _numbered(probabilities_from_logits(predict(output_margin=True)))
    raise _not_a_classifier(objective)


def _lightgbm(booster: Any, objective: str, reader: OutputReader, frame: pd.DataFrame) -> Any:
    if not reader.wants_scores or _is_own_score(objective, reader):
        return booster.predict(frame)
    if objective.split()[0] in ("binary", "cross_entropy", "multiclass", "multiclassova"):
        return _numbered(booster.predict(frame))
    raise _not_a_classifier(objective)


def _is_own_score(objective: str, reader: OutputReader) -> bool:
    """Whether the booster's plain prediction is what the reader wants."""
    return reader.has_several_targets or (reader.takes_any_score and not objective.startswith("multi"))


def _numbered(probabilities: Array) -> ClassScores:
    """A booster knows its classes as 0, 1, 2…, and of two it returns only the probability of class 1."""
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    return ClassScores(range(probabilities.shape[1]), probabilities)


def _not_a_classifier(objective: str) -> DataError:
    return DataError(
        f"The booster's objective is {objective!r}, so its output is not known to be a class's probability. "
        "Wrap it in a function that returns a DataFrame with the positive class's score in the column "
        "'score', or with one column for each class, named after it."
    )
