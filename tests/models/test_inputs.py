"""A model gets the columns and the types on which it was trained, from a file as from a DataFrame."""

import catboost
import mlflow
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from boosters import lightgbm, xgboost
from evaluations import log_model, store_in
from mlflow.models import infer_signature
from outcomes import message_of, refused
from scipy.special import expit
from sklearn import metrics as sk
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import mlflow_metricspec as ms
from mlflow_metricspec.models import prediction

RANDOM = np.random.default_rng(0)
ROWS = 400
CATEGORY_INDEX = RANDOM.integers(0, 4, ROWS)
X1, X2 = RANDOM.normal(size=(2, ROWS))
Y = (RANDOM.random(ROWS) < expit(np.array([2, -2, 1, -1])[CATEGORY_INDEX] + X1)) * 1
SPEC = {"task": "binary", "metrics": ["roc_auc", "log_loss"], "artifacts": []}
CODES = {"zeros": ["01", "02", "03", "04"], "digits": ["1", "2", "3", "10"], "words": ["NA", "None", "FR", "true"]}


def expected_metrics(scores):
    return pytest.approx({"roc_auc": sk.roc_auc_score(Y, scores), "log_loss": sk.log_loss(Y, scores)}, rel=1e-5)


def make_features(codes="zeros", dtype=object):
    return pd.DataFrame({"x": X1, "code": pd.Series(np.array(CODES[codes])[CATEGORY_INDEX]).astype(dtype)})


def write_csv(features, folder):
    """Write the features and the target, with the columns in another order than in training, and return the path."""
    features.assign(target=Y).iloc[:, ::-1].to_csv(folder / "data.csv", index=False)
    return folder / "data.csv"


def make_encoder_pipeline(columns=("code",), *steps_before):
    branch = make_pipeline(*steps_before, OneHotEncoder(handle_unknown="ignore"))
    return make_pipeline(
        ColumnTransformer([("codes", branch, list(columns))], remainder="passthrough"), LogisticRegression()
    )


def make_catboost(**options):
    return catboost.CatBoostClassifier(20, verbose=0, allow_writing_files=False, thread_count=1, **options)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with store_in(tmp_path_factory.mktemp("store")):
        yield


MODELS = {
    "encoder": (make_encoder_pipeline, object),
    "imputed, by position": (lambda: make_encoder_pipeline([1], SimpleImputer(strategy="most_frequent")), object),
    "search": (lambda: GridSearchCV(make_encoder_pipeline(), {}, cv=2), object),
    "histogram": (lambda: HistGradientBoostingClassifier(max_iter=9, categorical_features="from_dtype"), "category"),
    "lightgbm": (lambda: lightgbm.LGBMClassifier(n_estimators=9, verbose=-1, min_data_per_group=5), "category"),
    "xgboost": (lambda: xgboost.XGBClassifier(n_estimators=9, enable_categorical=True), "category"),
}


@pytest.mark.parametrize("codes", CODES)
@pytest.mark.parametrize("name", MODELS)
def test_without_a_signature_the_estimator_knows_its_categories(name, codes, tmp_path, monkeypatch):
    monkeypatch.setattr(prediction, "MAX_BATCH_ROWS", 90)
    make_model, dtype = MODELS[name]
    features = make_features(codes, dtype)
    model = make_model().fit(features, Y)
    assert ms.compute(SPEC, write_csv(features, tmp_path), model=model).metrics == expected_metrics(
        model.predict_proba(features)[:, 1]
    )


@pytest.mark.parametrize("codes", ["zeros", "digits"])
def test_catboost_gets_its_codes_and_its_columns_by_name(codes, store, tmp_path):
    features = make_features(codes)
    model = make_catboost(cat_features=["code"]).fit(features, Y)
    data = write_csv(features.assign(other=X2), tmp_path)
    for model_form in (model, log_model(mlflow.catboost, model, signature=infer_signature(features)).model_uri):
        assert ms.compute(SPEC, data, model=model_form).metrics == expected_metrics(model.predict_proba(features)[:, 1])


def test_an_encoder_of_integers_gets_integers(tmp_path):
    features = make_features(dtype=int)
    model = make_encoder_pipeline().fit(features, Y)
    assert ms.compute(SPEC, write_csv(make_features(), tmp_path), model=model).metrics == expected_metrics(
        model.predict_proba(features)[:, 1]
    )


def test_a_function_gets_codes_with_their_leading_zeros(tmp_path):
    seen = set()

    def model(frame):
        seen.update(frame["code"])
        return expit(frame["x"].to_numpy())

    features = make_features().assign(target=Y)
    features.to_parquet(tmp_path / "folder", partition_cols=["code"])
    for data in (write_csv(make_features(), tmp_path), tmp_path / "folder"):
        ms.compute(SPEC, data, model=model)
    assert seen == set(CODES["zeros"])


def test_codes_that_were_already_read_as_numbers_are_refused():
    with pytest.raises(ms.DataError, match=r"trained on text in column 'code'.*lost its zero"):
        ms.compute(
            SPEC, make_features(dtype=int).assign(target=Y), model=make_encoder_pipeline().fit(make_features(), Y)
        )


def test_an_encoders_categories_are_ignored_if_an_earlier_step_changes_the_values():
    features = make_features(dtype=int)
    model = make_encoder_pipeline(["code"], FunctionTransformer(lambda table: table.astype(str))).fit(features, Y)
    assert ms.compute(SPEC, features.assign(target=Y), model=model).metrics == expected_metrics(
        model.predict_proba(features)[:, 1]
    )


def test_each_column_of_a_csv_file_is_converted_to_the_signatures_type(store, tmp_path):
    class Typed(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            code = model_input["code"].map({"1": 2, "2": -2, "3": 1, "10": -1})
            shift = model_input["small"] + model_input["whole"] + model_input["flag"] + model_input["day"].dt.day
            return (1 / (1 + np.exp(-(model_input["x"] + code + shift / 99)))).to_numpy(float)

    features = make_features("digits").astype({"x": "float32"})
    days = pd.date_range("2026-01-01", periods=ROWS, freq="7h").as_unit("ns")
    features = features.assign(
        small=CATEGORY_INDEX.astype("int32"), whole=CATEGORY_INDEX.astype(float), flag=CATEGORY_INDEX > 1, day=days
    )
    uri = log_model(mlflow.pyfunc, python_model=Typed(), signature=infer_signature(features)).model_uri
    data = write_csv(features.astype({"whole": int}), tmp_path)
    assert ms.compute(SPEC, data, model=uri).metrics == expected_metrics(Typed().predict(None, features))
    with pytest.raises(ms.DataError, match="column 'day', which holds '03/04/2026'"):
        ms.compute(SPEC, write_csv(features.assign(day="03/04/2026"), tmp_path), model=uri)


@pytest.mark.parametrize("variant", ["logit", "intercept", "formula"])
def test_statsmodels_gets_its_columns_by_name(variant, store, tmp_path):
    features = make_features("digits").assign(z=X2)
    if variant == "formula":
        exog = features
        model = smf.logit("y ~ np.tanh(x) + z.abs() + code", features.assign(y=Y)).fit(disp=0)
    else:
        exog = features[["x", "z"]] if variant == "logit" else sm.add_constant(features[["x", "z"]])
        model = sm.Logit(Y, exog).fit(disp=0)
    spec = SPEC | {"slices": {"z": {"bins": [0]}}}
    for model_form in (model, model.predict, log_model(mlflow.statsmodels, model).model_uri):
        assert ms.compute(spec, write_csv(features, tmp_path), model=model_form).metrics == expected_metrics(
            model.predict(exog)
        )


@pytest.mark.parametrize(
    "text_steps",
    [
        [TfidfVectorizer()],
        [FunctionTransformer(lambda texts: [text.upper() for text in texts]), TfidfVectorizer()],
        [make_union(TfidfVectorizer(), TfidfVectorizer(analyzer="char"))],
    ],
)
def test_a_text_pipeline_gets_its_one_column_and_refuses_several(text_steps, store, tmp_path):
    features = pd.DataFrame({"text": np.array(["fine film", "dull plot", "007", "None"])[CATEGORY_INDEX]})
    model = make_pipeline(*text_steps, LogisticRegression()).fit(features["text"], Y)
    for data in (features.assign(target=Y), write_csv(features, tmp_path)):
        assert ms.compute(SPEC, data, model=model).metrics == expected_metrics(
            model.predict_proba(features["text"])[:, 1]
        )
    with pytest.raises(ms.DataError, match="one column of text, and 'text', 'x'"):
        ms.compute(SPEC, features.assign(x=X1, target=Y), model=model)


def test_xgboosts_raw_logits_become_probabilities():
    features = pd.DataFrame({"x": X1, "index": CATEGORY_INDEX})
    model = xgboost.XGBClassifier(n_estimators=9, objective="binary:logitraw").fit(features, Y)
    for model_form in (model, make_pipeline(model)):
        scores = expit(model.predict(features, output_margin=True))
        assert ms.compute(SPEC, features.assign(target=Y), model=model_form).metrics == expected_metrics(scores)


def test_an_early_stopped_booster_with_all_its_trees_is_warned_about():
    features = pd.DataFrame({"x": X1, "noise": X2})
    train = xgboost.DMatrix(features[:200], Y[:200])
    held_out = xgboost.DMatrix(features[200:], Y[200:])
    options = {"evals": [(held_out, "held")], "early_stopping_rounds": 5, "verbose_eval": False}
    booster = xgboost.train({"objective": "binary:logistic"}, train, 99, **options)
    (warning,) = ms.compute(SPEC, features.assign(target=Y), model=booster).warnings
    assert f"`booster[:{booster.best_iteration + 1}]`" in warning
    assert ms.compute(SPEC, features.assign(target=Y), model=booster[: booster.best_iteration + 1]).warnings == []


CATEGORY_VALUES = {
    "spaces": pd.Series([" Private", " Self", "State ", " ?"], dtype=object),
    "empty": pd.Series(["", "a", "b", "c"], dtype=object),
    "booleans": pd.Series([True, False, True, False]),
    "booleans with gaps": pd.Series([True, False, None, False], dtype=object),
    "float32": pd.Series([0.1, 0.2, 0.3, 0.7], dtype="float32"),
    "datetimes": pd.Series(pd.date_range("2026-01-01", periods=4, freq="12h")),
    "dates": pd.Series(pd.date_range("2026-01-01", periods=4).date),
}


@pytest.mark.parametrize(
    ("name", "values"),
    [("encoder", values) for values in CATEGORY_VALUES]
    + [("lightgbm", values) for values in CATEGORY_VALUES if "date" not in values],
)
def test_a_csv_cell_is_matched_to_the_models_category_by_its_text(name, values, tmp_path):
    make_model, dtype = MODELS[name]
    column = CATEGORY_VALUES[values].take(CATEGORY_INDEX).reset_index(drop=True)
    features = pd.DataFrame({"x": X1, "code": column.astype(dtype) if dtype == "category" else column})
    model = make_model().fit(features, Y)
    for data in (features.assign(target=Y), write_csv(features, tmp_path)):
        result = ms.compute(SPEC, data, model=model)
        assert (result.metrics, result.warnings) == (expected_metrics(model.predict_proba(features)[:, 1]), [])


def test_booleans_and_trimmed_text_from_a_csv_file_get_a_warning_with_catboost(tmp_path):
    features = pd.DataFrame({"x": X1, "code": CATEGORY_INDEX % 2 == 0})
    model = make_catboost(cat_features=["code"]).fit(features, Y)
    result = ms.compute(SPEC, write_csv(features, tmp_path), model=model)
    assert result.metrics == expected_metrics(model.predict_proba(features)[:, 1])
    assert "as true and false" in result.warnings[0]
    features = features.assign(code=CATEGORY_VALUES["spaces"].to_numpy()[CATEGORY_INDEX])
    model = make_catboost(cat_features=["code"]).fit(features, Y)
    assert "without the spaces" in ms.compute(SPEC, write_csv(features, tmp_path), model=model).warnings[0]


def test_unknown_categories_are_refused_and_zero_padded_codes_for_a_function_get_a_notice(tmp_path):
    with refused("unknown_categories", "none of the model's categories: '01', '02'"):
        ms.compute(SPEC, make_features("words").assign(target=Y), model=make_encoder_pipeline().fit(make_features(), Y))
    padded = ms.compute(SPEC, write_csv(make_features(), tmp_path), model=lambda frame: expit(frame["x"].to_numpy()))
    assert "which the model gets as text" in message_of(padded, "input_may_differ")


def test_statsmodels_fitted_on_an_array_gets_the_columns_in_order():
    features = pd.DataFrame({"a": X1, "b": X2})
    model = sm.Logit(pd.Series(Y), features.to_numpy()).fit(disp=0)
    assert ms.compute(SPEC, features.assign(target=Y), model=model).metrics == expected_metrics(model.predict(features))
