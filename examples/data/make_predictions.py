"""Writes cancer_predictions.csv: out-of-fold scores for the Wisconsin breast cancer data in scikit-learn."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

cancer = load_breast_cancer(as_frame=True)
malignant = (cancer.target_names[cancer.target] == "malignant").astype(int)
features = cancer.data[["mean texture", "mean smoothness", "mean concavity"]]
model = make_pipeline(StandardScaler(), LogisticRegression())

table = pd.DataFrame(
    {
        "id": range(1, len(features) + 1),
        "size": np.where(cancer.data["mean radius"] < 14, "small", "large"),
        "target": malignant,
        "score": cross_val_predict(model, features, malignant, method="predict_proba")[:, 1].round(4),
    }
)
table.to_csv(sys.argv[1] if sys.argv[1:] else Path(__file__).with_name("cancer_predictions.csv"), index=False)
