"""A scikit-learn model that gives made-up articles any number of six tags."""

from pathlib import Path

import pandas as pd
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import MultiOutputClassifier
from sklearn.preprocessing import MultiLabelBinarizer

import mlflow_metricspec as ms

spec = ms.load_spec(Path(__file__).with_suffix(".yaml"))
counts, has_tag = make_multilabel_classification(4000, 30, n_classes=6, random_state=0)
words = pd.DataFrame(counts).add_prefix("word ")
model = MultiOutputClassifier(LogisticRegression(max_iter=1000)).fit(words[:2000], has_tag[:2000])

# The model's outputs come in the order of the spec's `classes`.
tags = MultiLabelBinarizer(classes=spec.classes).fit([]).inverse_transform(has_tag[2000:])
result = ms.evaluate(spec, words[2000:].assign(tags=tags), model=model, experiment="tags")
print(result.verdict, result.metrics)
