"""A notice or a reason that is about a class or a slice names it, however long its name is."""

import numpy as np
import pytest
from visual_cases import multiclass_case

import mlflow_metricspec as ms

LONG = [f"Computers & Electronics > Accessories > Cables and Adapters > Cable type {number}" for number in range(6)]


def get_message(result, code):
    [message] = [notice.message for notice in result.notices if notice.code == code]
    return message


def test_absent_classes_are_named_in_full():
    data = {"target": ["a", "b"], "prediction": ["a", "b"]}
    result = ms.compute({"task": "multiclass", "metrics": ["accuracy"], "classes": ["a", "b", *LONG]}, data)
    assert all(name in get_message(result, "absent_class") for name in LONG)


def test_small_slices_are_named_in_full():
    data = {"target": [1.0, 2.0], "prediction": [1.0, 3.0], "product": LONG[:2]}
    result = ms.compute({"task": "regression", "metrics": ["mae"], "slices": ["product"]}, data)
    assert all(f"product = {name}" in get_message(result, "small_slices") for name in LONG[:2])


def test_every_set_of_slices_that_differ_only_in_case_is_named():
    cities = ["Oslo", "oslo", "Rome", "rome"]
    data = {"target": np.arange(4.0), "prediction": np.ones(4), "city": cities}
    result = ms.compute({"task": "regression", "metrics": ["mae"], "slices": ["city"]}, data)
    assert all(f"city = {city}" in get_message(result, "slices_differ_in_case") for city in cities)


def test_all_classes_that_are_never_predicted_are_named():
    data = {"target": ["a", *LONG], "prediction": ["a"] * 7}
    result = ms.compute({"task": "multiclass", "metrics": ["precision"]}, data)
    assert all(name in get_message(result, "class_without_value") for name in LONG)


def test_the_slices_in_which_a_class_has_no_value_are_named():
    data = {"target": list("abc") * 4, "prediction": list("abc" + "aaa" * 3), "shop": np.repeat(list("wxyz"), 3)}
    result = ms.compute({"task": "multiclass", "metrics": ["precision"], "slices": ["shop"]}, data)
    message = get_message(result, "class_without_value")
    assert all(name in message for name in ("'b'", "'c'", "shop = x", "shop = y", "shop = z"))
    assert "shop = w" not in message


def test_an_undefined_value_of_one_class_names_it():
    spec = {"task": "multiclass", "metrics": {"precision": {"class": "c"}}}
    [value] = ms.compute(spec, {"target": list("abc"), "prediction": list("abb")}).values
    assert value.reason == "no row is predicted positive (class 'c')"


def test_an_undefined_average_names_the_class_that_counts_and_has_no_value():
    spec, data = multiclass_case(list("abc"), rows=90)
    result = ms.compute(spec | {"metrics": ["roc_auc"], "slices": ["kind"]}, data | {"kind": data["target"]})
    reasons = {value.slice["kind"]: value.reason for value in result.values if value.slice}
    assert all(reasons[name].endswith(f"(class '{name}')") for name in "abc")


def test_a_long_tail_of_an_average_names_the_rarest_class():
    labels = ["a"] * 200 + ["b"] * 200 + ["rare"] * 4
    spec = {"task": "multiclass", "metrics": ["lift"], "intervals": {"resamples": 200}}
    result = ms.compute(spec, {"target": labels, "prediction": np.roll(labels, 1)})
    assert get_message(result, "long_tail").endswith("The rarest class is 'rare'.")


def test_a_pass_that_is_withheld_in_one_slice_names_that_slice():
    errors = np.random.default_rng(0).random(600)
    errors[0] = 400
    data = {"target": np.zeros(600), "prediction": errors, "shop": ["odd", "calm"] * 300}
    gates = [{"metric": "mae", "each": "shop", "at_most": 15}]
    result = ms.compute({"task": "regression", "metrics": ["mae"], "slices": ["shop"], "gates": gates}, data)
    [notice] = [notice for notice in result.notices if notice.code == "narrow_interval"]
    assert "shop = odd" in notice.message and notice.slice == {"shop": "odd"}


@pytest.mark.parametrize("score_kind", [None, "negative"])
def test_a_score_that_ranks_backwards_names_the_positive_class(score_kind):
    is_churn = np.arange(400) % 2 == 0
    score = np.random.default_rng(0).random(400) * 0.5 + 0.4 * (is_churn if score_kind else ~is_churn)
    spec = {"task": "binary", "metrics": ["roc_auc"], "positive_label": "churn", "score_kind": score_kind}
    result = ms.compute(spec, {"target": np.where(is_churn, "churn", "stay"), "score": score})
    assert "'churn'" in get_message(result, "below_chance")
