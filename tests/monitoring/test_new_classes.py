"""A class that only the data has must not change the reference's values, and with them the past."""

import pandas as pd
import pytest

import mlflow_metricspec as ms

TARGETS = {"multiclass": ["cat", "dog", "eel", "eel"], "multilabel": [["cat"], ["dog"], ["eel"], ["eel"]]}
NEW_TARGET = {"multiclass": "fox", "multilabel": ["fox"]}


def watch_with_a_fox(task, metrics, **keys):
    """Watch a model that takes half of the eels for cats, in a week like the reference and a week of one fox."""
    targets = TARGETS[task]
    reference = pd.DataFrame({"target": targets * 25, "prediction": [*targets[:3], targets[0]] * 25})
    fox = pd.DataFrame({"target": [NEW_TARGET[task]], "prediction": targets[:1], "time": "2026-01-12"})
    data = pd.concat([reference.assign(time="2026-01-05"), fox], ignore_index=True)
    spec = {"task": task, "metrics": metrics, "monitor": {"time": "time", "period": "week"}, **keys}
    return ms.monitor(spec, data, reference)


def test_a_new_label_that_changes_the_reference_is_refused_until_the_spec_lists_it():
    # Of every four rows, one has two wrong labels: that is 2 of 12 cells, or 2 of 16 with the fox.
    with pytest.raises(ms.DataError, match=r"lacks: 'fox'.* own 'hamming_loss' from 0\.166667 to 0\.125, and"):
        watch_with_a_fox("multilabel", ["recall", "hamming_loss"])
    watch = watch_with_a_fox("multilabel", ["hamming_loss"], classes=["cat", "dog", "eel", "fox"])
    assert watch.reference["hamming_loss"] == pytest.approx(2 / 16)


@pytest.mark.parametrize("task", TARGETS)
def test_a_new_class_that_changes_no_value_is_a_finding(task):
    watch = watch_with_a_fox(task, {"recall": {"average": "macro"}})
    assert watch.reference["recall"] == pytest.approx(2.5 / 3)
    assert "new_class" in [notice.code for notice in watch.notices]


def test_a_metric_may_be_of_a_class_that_only_the_data_has():
    watch = watch_with_a_fox("multiclass", {"accuracy": {}, "recall": {"class": "fox"}})
    assert watch.periods[-1].metrics["recall"].value == 0
