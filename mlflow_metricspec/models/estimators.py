"""How each kind of model is called: scikit-learn's interface, a native booster or a function."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.arrow import is_instance
from ..core.errors import DataError
from ..core.rows import Array
from ..tasks.model_output import OutputReader
from .outputs import ClassScores

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Packaged:
    """A model from a store: how to call it, and the inputs that its signature names."""

    model: Any
    inputs: Sequence[str] | None = None
    optional: Sequence[str] = ()


def predictor_of(packaged: Packaged, reader: OutputReader, names: Sequence[str]) -> Packaged:
    """The same, with a function of a DataFrame as its `model`. `names` are the data's columns."""
    own = _feature_names(packaged.model, names)
    return Packaged(_caller(packaged.model, reader, named=own is not None), own or packaged.inputs, packaged.optional)


def _feature_names(model: Any, names: Sequence[str]) -> list[str] | None:
    model = getattr(model, "__self__", model)
    if is_instance(model, "lightgbm", "Booster", "LGBMModel"):
        stored = getattr(model, "booster_", model).feature_name() if _is_fitted(model) else []
        # LightGBM makes up names for an array's columns, and stores a space as an underscore.
        if stored == [f"Column_{at}" for at in range(len(stored))]:
            return None
        spelled = {name.replace(" ", "_"): name for name in names}
        return [name if name in names else spelled.get(name, name) for name in stored]
    attribute = "feature_names" if is_instance(model, "xgboost", "Booster") else "feature_names_in_"
    stated = getattr(model, attribute, None)
    return None if stated is None else [str(name) for name in stated]


def _is_fitted(lightgbm_model: Any) -> bool:
    return hasattr(lightgbm_model, "feature_name") or hasattr(lightgbm_model, "booster_")


def _caller(model: Any, reader: OutputReader, named: bool) -> Callable[[pd.DataFrame], Any]:
    if is_instance(model, "xgboost", "Booster"):
        return partial(_xgboost, model, _xgboost_objective(model), reader)
    if is_instance(model, "lightgbm", "Booster"):
        return partial(_lightgbm, model, model.dump_model(num_iteration=1).get("objective", "custom"), reader)
    if getattr(model, "__name__", None) == "predict_proba":
        model = getattr(model, "__self__", model)
    if reader.wants_scores and (hasattr(model, "classes_") or hasattr(model, "predict_proba")):
        call = partial(_classify, model, reader)
    elif not callable(call := getattr(model, "predict", model)):
        raise DataError(
            f"A {type(model).__name__} is not a model. Give a model URI, a pyfunc, a fitted estimator "
            "or a function of a DataFrame."
        )
    if not named and is_instance(model, "sklearn.base", "BaseEstimator") and hasattr(model, "n_features_in_"):
        return lambda frame: call(frame.to_numpy())  # as it was fitted
    return call


def _classify(model: Any, reader: OutputReader, features: Any) -> Any:
    margins = not hasattr(model, "predict_proba")
    if margins and not _has_margin_per_class(model):
        return model.predict(features)
    scores = np.asarray(model.decision_function(features) if margins else model.predict_proba(features))
    if not hasattr(model, "classes_"):
        return scores
    if margins and scores.ndim == 1:
        scores = np.column_stack([-scores, scores])
    # The model's labels need not follow from its scores: it may have a tuned threshold of its own.
    labels = model.predict(features) if reader.wants_labels else None
    return ClassScores(model.classes_, scores, labels, margins)


def _has_margin_per_class(model: Any) -> bool:
    """One against one has a column for each pair, and three classes make three pairs."""
    fitted = getattr(model, "best_estimator_", model)
    parameters = fitted.get_params() if hasattr(fitted, "get_params") else {}
    pairs = any(name.endswith("decision_function_shape") and value == "ovo" for name, value in parameters.items())
    return hasattr(model, "decision_function") and not (pairs and len(model.classes_) > 2)


def _xgboost_objective(booster: Any) -> str:
    return str(json.loads(booster.save_config())["learner"]["objective"]["name"])


def _xgboost(booster: Any, objective: str, reader: OutputReader, frame: pd.DataFrame) -> Any:
    import xgboost  # type: ignore[import-not-found, unused-ignore]

    matrix = xgboost.DMatrix(frame, enable_categorical=True)
    predict = partial(booster.predict, matrix, validate_features=booster.feature_names is not None)
    if not reader.wants_scores or objective == "binary:hinge":
        return predict()
    if objective in ("binary:logistic", "reg:logistic", "multi:softprob"):
        return _numbered(predict())
    if objective == "binary:logitraw":
        return _numbered(np.exp(-np.logaddexp(0, -predict())))
    if objective == "multi:softmax":
        margins = predict(output_margin=True)
        return _numbered(np.exp(margins - np.logaddexp.reduce(margins, axis=1, keepdims=True)))
    raise _not_a_classifier(objective)


def _lightgbm(booster: Any, objective: str, reader: OutputReader, frame: pd.DataFrame) -> Any:
    if not reader.wants_scores:
        return booster.predict(frame)
    if objective.split()[0] in ("binary", "cross_entropy", "multiclass", "multiclassova"):
        return _numbered(booster.predict(frame))
    raise _not_a_classifier(objective)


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
