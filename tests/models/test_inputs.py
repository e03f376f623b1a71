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
INDEX, X1, X2 = RANDOM.integers(0, 4, ROWS), *RANDOM.normal(size=(2, ROWS))
Y = (RANDOM.random(ROWS) < expit(np.array([2, -2, 1, -1])[INDEX] + X1)) * 1
SPEC = {"task": "binary", "metrics": ["roc_auc", "log_loss"], "artifacts": []}
CODES = {"zeros": ["01", "02", "03", "04"], "digits": ["1", "2", "3", "10"], "words": ["NA", "None", "FR", "true"]}


def right(scores):
    return pytest.approx({"roc_auc": sk.roc_auc_score(Y, scores), "log_loss": sk.log_loss(Y, scores)}, rel=1e-5)


def coded(codes="zeros", dtype=object):
    return pd.DataFrame({"x": X1, "code": pd.Series(np.array(CODES[codes])[INDEX]).astype(dtype)})


def as_csv(features, folder):
    """With the columns in another order than in training."""
    features.assign(target=Y).iloc[:, ::-1].to_csv(folder / "data.csv", index=False)
    return folder / "data.csv"


def encoding(columns=("code",), *before):
    branch = make_pipeline(*before, OneHotEncoder(handle_unknown="ignore"))
    return make_pipeline(
        ColumnTransformer([("codes", branch, list(columns))], remainder="passthrough"), LogisticRegression()
    )


def cat(**options):
    return catboost.CatBoostClassifier(20, verbose=0, allow_writing_files=False, thread_count=1, **options)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with store_in(tmp_path_factory.mktemp("store")):
        yield


MODELS = {
    "encoder": (encoding, object),
    "imputed, by position": (lambda: encoding([1], SimpleImputer(strategy="most_frequent")), object),
    "search": (lambda: GridSearchCV(encoding(), {}, cv=2), object),
    "histogram": (lambda: HistGradientBoostingClassifier(max_iter=9, categorical_features="from_dtype"), "category"),
    "lightgbm": (lambda: lightgbm.LGBMClassifier(n_estimators=9, verbose=-1, min_data_per_group=5), "category"),
    "xgboost": (lambda: xgboost.XGBClassifier(n_estimators=9, enable_categorical=True), "category"),
}


@pytest.mark.parametrize("codes", CODES)
@pytest.mark.parametrize("name", MODELS)
def test_without_a_signature_the_estimator_knows_its_categories(name, codes, tmp_path, monkeypatch):
    monkeypatch.setattr(prediction, "BATCH_ROWS", 90)
    make, dtype = MODELS[name]
    model = make().fit(features := coded(codes, dtype), Y)
    assert ms.compute(SPEC, as_csv(features, tmp_path), model=model).metrics == right(
        model.predict_proba(features)[:, 1]
    )


@pytest.mark.parametrize("codes", ["zeros", "digits"])
def test_catboost_gets_its_codes_and_its_columns_by_name(codes, store, tmp_path):
    model = cat(cat_features=["code"]).fit(features := coded(codes), Y)
    data = as_csv(features.assign(other=X2), tmp_path)
    for given in (model, log_model(mlflow.catboost, model, signature=infer_signature(features)).model_uri):
        assert ms.compute(SPEC, data, model=given).metrics == right(model.predict_proba(features)[:, 1])


def test_an_encoder_of_integers_gets_integers(tmp_path):
    model = encoding().fit(features := coded(dtype=int), Y)
    assert ms.compute(SPEC, as_csv(coded(), tmp_path), model=model).metrics == right(
        model.predict_proba(features)[:, 1]
    )


def test_a_function_never_gets_1_for_01(tmp_path):
    seen = set()
    features = coded().assign(target=Y)
    features.to_parquet(tmp_path / "folder", partition_cols=["code"])
    for data in (as_csv(coded(), tmp_path), tmp_path / "folder"):
        ms.compute(SPEC, data, model=lambda frame: seen.update(frame["code"]) or expit(frame["x"].to_numpy()))
    assert seen == set(CODES["zeros"])


def test_codes_that_were_already_read_as_numbers_are_refused():
    with pytest.raises(ms.DataError, match=r"trained on text in column 'code'.*lost its zero"):
        ms.compute(SPEC, coded(dtype=int).assign(target=Y), model=encoding().fit(coded(), Y))


def test_what_a_later_step_knows_is_not_applied_to_the_input():
    model = encoding(["code"], FunctionTransformer(lambda table: table.astype(str))).fit(
        features := coded(dtype=int), Y
    )
    assert ms.compute(SPEC, features.assign(target=Y), model=model).metrics == right(
        model.predict_proba(features)[:, 1]
    )


def test_a_signature_gives_each_type(store, tmp_path):
    class Typed(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            code = model_input["code"].map({"1": 2, "2": -2, "3": 1, "10": -1})
            shift = model_input["small"] + model_input["whole"] + model_input["flag"] + model_input["day"].dt.day
            return (1 / (1 + np.exp(-(model_input["x"] + code + shift / 99)))).to_numpy(float)

    features = coded("digits").astype({"x": "float32"})
    days = pd.date_range("2026-01-01", periods=ROWS, freq="7h").as_unit("ns")
    features = features.assign(small=INDEX.astype("int32"), whole=INDEX.astype(float), flag=INDEX > 1, day=days)
    uri = log_model(mlflow.pyfunc, python_model=Typed(), signature=infer_signature(features)).model_uri
    data = as_csv(features.astype({"whole": int}), tmp_path)
    assert ms.compute(SPEC, data, model=uri).metrics == right(Typed().predict(None, features))
    with pytest.raises(ms.DataError, match="column 'day', which holds '03/04/2026'"):
        ms.compute(SPEC, as_csv(features.assign(day="03/04/2026"), tmp_path), model=uri)


@pytest.mark.parametrize("kind", ["logit", "intercept", "formula"])
def test_statsmodels_gets_its_columns_by_name(kind, store, tmp_path):
    features = coded("digits").assign(z=X2)
    if kind == "formula":
        model, given = smf.logit("y ~ np.tanh(x) + z.abs() + code", features.assign(y=Y)).fit(disp=0), features
    else:
        given = features[["x", "z"]] if kind == "logit" else sm.add_constant(features[["x", "z"]])
        model = sm.Logit(Y, given).fit(disp=0)
    spec = SPEC | {"slices": {"z": {"bins": [0]}}}
    for one in (model, model.predict, log_model(mlflow.statsmodels, model).model_uri):
        assert ms.compute(spec, as_csv(features, tmp_path), model=one).metrics == right(model.predict(given))


@pytest.mark.parametrize(
    "front",
    [
        [TfidfVectorizer()],
        [FunctionTransformer(lambda texts: [text.upper() for text in texts]), TfidfVectorizer()],
        [make_union(TfidfVectorizer(), TfidfVectorizer(analyzer="char"))],
    ],
)
def test_a_pipeline_of_one_text_column(front, store, tmp_path):
    features = pd.DataFrame({"text": np.array(["fine film", "dull plot", "007", "None"])[INDEX]})
    model = make_pipeline(*front, LogisticRegression()).fit(features["text"], Y)
    for data in (features.assign(target=Y), as_csv(features, tmp_path)):
        assert ms.compute(SPEC, data, model=model).metrics == right(model.predict_proba(features["text"])[:, 1])
    with pytest.raises(ms.DataError, match="one column of text, and 'text', 'x'"):
        ms.compute(SPEC, features.assign(x=X1, target=Y), model=model)


def test_xgboosts_raw_logits_become_probabilities():
    features = pd.DataFrame({"x": X1, "index": INDEX})
    model = xgboost.XGBClassifier(n_estimators=9, objective="binary:logitraw").fit(features, Y)
    for one in (model, make_pipeline(model)):
        scores = expit(model.predict(features, output_margin=True))
        assert ms.compute(SPEC, features.assign(target=Y), model=one).metrics == right(scores)


def test_an_early_stopped_booster_with_all_its_trees_is_warned_about():
    features = pd.DataFrame({"x": X1, "noise": X2})
    train, held = (xgboost.DMatrix(features[part], Y[part]) for part in (slice(200), slice(200, None)))
    options = {"evals": [(held, "held")], "early_stopping_rounds": 5, "verbose_eval": False}
    booster = xgboost.train({"objective": "binary:logistic"}, train, 99, **options)
    (warning,) = ms.compute(SPEC, features.assign(target=Y), model=booster).warnings
    assert f"`booster[:{booster.best_iteration + 1}]`" in warning
    assert ms.compute(SPEC, features.assign(target=Y), model=booster[: booster.best_iteration + 1]).warnings == []


VALUES = {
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
    [*(("encoder", one) for one in VALUES), *(("lightgbm", one) for one in VALUES if "date" not in one)],
)
def test_a_cell_finds_its_category_by_its_text(name, values, tmp_path):
    make, dtype = MODELS[name]
    column = VALUES[values].take(INDEX).reset_index(drop=True)
    features = pd.DataFrame({"x": X1, "code": column.astype(dtype) if dtype == "category" else column})
    model = make().fit(features, Y)
    for data in (features.assign(target=Y), as_csv(features, tmp_path)):
        result = ms.compute(SPEC, data, model=model)
        assert (result.metrics, result.warnings) == (right(model.predict_proba(features)[:, 1]), [])


def test_what_catboost_may_have_seen_otherwise_is_warned_about(tmp_path):
    model = cat(cat_features=["code"]).fit(features := pd.DataFrame({"x": X1, "code": INDEX % 2 == 0}), Y)
    result = ms.compute(SPEC, as_csv(features, tmp_path), model=model)
    assert result.metrics == right(model.predict_proba(features)[:, 1])
    assert "as true and false" in result.warnings[0]
    model = cat(cat_features=["code"]).fit(features := features.assign(code=VALUES["spaces"].to_numpy()[INDEX]), Y)
    assert "without the spaces" in ms.compute(SPEC, as_csv(features, tmp_path), model=model).warnings[0]


def test_inputs_that_may_not_be_the_models_are_refused_or_doubted(tmp_path):
    with refused("unknown_categories", "none of the model's categories: '01', '02'"):
        ms.compute(SPEC, coded("words").assign(target=Y), model=encoding().fit(coded(), Y))
    padded = ms.compute(SPEC, as_csv(coded(), tmp_path), model=lambda frame: expit(frame["x"].to_numpy()))
    assert "which the model gets as text" in message_of(padded, "input_may_differ")


def test_statsmodels_fitted_on_an_array_gets_the_columns_in_order():
    features = pd.DataFrame({"a": X1, "b": X2})
    model = sm.Logit(pd.Series(Y), features.to_numpy()).fit(disp=0)
    assert ms.compute(SPEC, features.assign(target=Y), model=model).metrics == right(model.predict(features))
