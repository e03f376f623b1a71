"""What a fitted model knows of the columns on which it was trained."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..table.arrow import is_instance
from .input_types import InputType

Types = dict[str, InputType]
_INTERCEPT = "const"


def input_names(model: Any, names: Sequence[str]) -> list[str] | None:
    """In the model's order; None if it was fitted on an array. `names` are the data's columns."""
    if is_instance(model, "lightgbm", "Booster", "LGBMModel"):
        stored = booster.feature_name() if (booster := _lightgbm_booster(model)) else []
        # LightGBM makes up names for an array's columns, and stores a space as an underscore.
        if stored == [f"Column_{at}" for at in range(len(stored))]:
            return None
        spelled = {name.replace(" ", "_"): name for name in names}
        return [name if name in names else spelled.get(name, name) for name in stored]
    if is_instance(model, "catboost", "CatBoost"):
        stored = model.feature_names_ or []
        return None if stored == [str(at) for at in range(len(stored))] else stored
    if is_statsmodels(model):
        return _statsmodels_inputs(model.model)
    stated = getattr(model, "feature_names" if is_instance(model, "xgboost", "Booster") else "feature_names_in_", None)
    return None if stated is None else [str(name) for name in stated]


def input_types(model: Any, inputs: Sequence[str]) -> Types:
    """For those of the `inputs` of which the model says something."""
    if is_instance(model, "catboost", "CatBoost"):
        texts = [*model.get_cat_feature_indices(), *model.get_text_feature_indices()]
        return {name: InputType("code" if at in texts else "number") for at, name in enumerate(inputs)}
    if is_instance(model, "lightgbm", "Booster", "LGBMModel"):
        return _lightgbm_types(_lightgbm_booster(model), inputs)
    if is_instance(model, "xgboost", "Booster", "XGBModel"):
        return _xgboost_types(model, inputs)
    if is_statsmodels(model):
        frame: Any = getattr(model.model.data, "frame", getattr(model.model.data, "orig_exog", None))
        return {name: InputType.of_dtype(frame[name].dtype) for name in inputs if name in getattr(frame, "columns", ())}
    return (
        {inputs[0]: InputType("text")} if len(inputs) == 1 and takes_documents(model) else _sklearn_types(model, inputs)
    )


def steps_of(model: Any) -> list[Any]:
    """The estimators that the input passes through, from the first to the last."""
    if is_instance(model, "sklearn.base", "BaseEstimator"):
        for wrapped in ("best_estimator_", "estimator_", "regressor_", "calibrated_classifiers_"):
            inner = vars(model).get(wrapped)
            inner = inner[0].estimator if isinstance(inner, list) else inner
            if inner is not None and not hasattr(model, "estimators_"):  # an ensemble's is only a template
                return steps_of(inner)
        if isinstance(steps := getattr(model, "steps", None), list):
            return [inner for _, step in steps for inner in steps_of(step)]
    return [model]


def is_fitted_on_a_matrix(model: Any) -> bool:
    is_booster = is_instance(model, "xgboost", "Booster") or is_instance(model, "lightgbm", "Booster")
    return is_booster or hasattr(model, "n_features_in_")


def takes_documents(model: Any) -> bool:
    """Whether it is a pipeline that vectorizes one column of text, given as a sequence and not as a table."""
    for step in steps_of(model):
        members = [member for _, member in getattr(step, "transformer_list", ())]
        if hasattr(step, "build_analyzer") or any(map(takes_documents, members)):
            return True
        if hasattr(step, "n_features_in_") and not members:
            return False
    return False


def is_statsmodels(model: Any) -> bool:
    return is_instance(model, "statsmodels.base.wrapper", "ResultsWrapper") or is_instance(
        model, "statsmodels.base.model", "Results"
    )


def with_intercept(model: Any, frame: Any) -> Any:
    """Adds the column of `add_constant`, which is part of a statsmodels model and not of the data."""
    names = [str(name) for name in model.model.data.xnames]
    if not hasattr(model.model, "formula") and _INTERCEPT in names and len(frame.columns) == len(names) - 1:
        frame.insert(names.index(_INTERCEPT), _INTERCEPT, 1.0)
    return frame


def _statsmodels_inputs(model: Any) -> list[str] | None:
    if formula := getattr(model, "formula", None):
        terms, frame = str(formula).partition("~")[2], getattr(model.data, "frame", None)
        columns = map(str, getattr(frame, "columns", ()))
        return [name for name in columns if re.search(rf"(?<![\w.]){re.escape(name)}(?![\w(])", terms)] or None
    # `exog_names` also lists parameters that are not columns, such as a negative binomial's alpha.
    names = [str(name) for name in model.exog_names[: len(model.exog_names) - getattr(model, "k_extra", 0)]]
    names = [name for name in names if name != _INTERCEPT]
    is_made_up = all(re.fullmatch("x[0-9]+", name) for name in names)  # for the columns of an array
    return None if is_made_up and not isinstance(model.data.orig_exog, pd.DataFrame | pd.Series) else names


def _lightgbm_booster(model: Any) -> Any:
    return model if hasattr(model, "feature_name") else getattr(model, "booster_", None)


def _lightgbm_types(booster: Any, inputs: Sequence[str]) -> Types:
    """LightGBM stores the categories of its categorical columns in order, and apart from that their positions."""
    categories = getattr(booster, "pandas_categorical", None) or []
    found = categories and re.search(r"\[categorical_feature: ([0-9,]+)\]", booster.model_to_string(1))
    positions = sorted(map(int, found[1].split(","))) if found else []
    if len(positions) != len(categories):
        return {}
    dtypes: dict[int, Any] = {at: pd.CategoricalDtype(one) for at, one in zip(positions, categories, strict=True)}
    return {
        name: InputType.of_dtype(dtypes[at]) if at in dtypes else InputType("number") for at, name in enumerate(inputs)
    }


def _xgboost_types(model: Any, inputs: Sequence[str]) -> Types:
    if not getattr(model, "__sklearn_is_fitted__", lambda: True)():
        return {}
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    kinds = booster.feature_types or ["float"] * len(inputs)
    types = {name: InputType("number") for name, kind in zip(inputs, kinds, strict=False) if kind != "c"}
    if "c" in kinds and hasattr(booster, "get_categories"):  # from XGBoost 3.1 on
        stored = booster.get_categories(export_to_arrow=True).to_arrow() or ()
        for name, (_, values) in zip(inputs, stored, strict=False):
            if values is not None:
                types[name] = InputType.of_dtype(pd.CategoricalDtype(values.to_pandas()))
    return types


def _sklearn_types(model: Any, inputs: Sequence[str]) -> Types:
    """From the first encoder or booster that these columns reach unchanged."""
    for step in steps_of(model):
        step = getattr(step, "_preprocessor", None) or step  # where histogram boosting keeps its encoder
        named = [str(name) for name in getattr(step, "feature_names_in_", inputs)]
        if len(categories := getattr(step, "categories_", ())) == len(named):
            return dict(zip(named, map(InputType.of_categories, categories), strict=True))
        if hasattr(step, "transformers_"):
            branches = ((branch, _selected(columns, named)) for _, branch, columns in step.transformers_)
            return {name: kind for branch in branches for name, kind in input_types(*branch).items()}
        if members := getattr(step, "transformer_list", None):
            return {name: kind for _, member in members for name, kind in input_types(member, named).items()}
        if isinstance(members := getattr(step, "estimators_", None), list) and members:
            return {name: kind for member in members[:20] for name, kind in input_types(member, named).items()}
        if is_instance(step, "catboost", "CatBoost") or type(step).__module__.startswith(("lightgbm", "xgboost")):
            return input_types(step, inputs)
        if step not in (None, "passthrough") and not is_instance(step, "sklearn.impute", "SimpleImputer"):
            break  # it may change the values, so what later steps know says nothing of the input
    return {}


def _selected(columns: Any, names: Sequence[str]) -> list[str]:
    """The names that a ColumnTransformer's selection stands for: names, positions, a mask or a slice."""
    series = pd.Series(list(names), index=list(names))
    columns = columns if isinstance(columns, slice) else np.atleast_1d(columns)
    first = (columns.start or columns.stop) if isinstance(columns, slice) else next(iter(columns), "")
    return list(series.loc[columns] if isinstance(first, str) else series.iloc[columns])
