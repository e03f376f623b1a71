"""The table of `per_row` lines up with the DataFrame that it is about."""

import pandas as pd

import mlflow_metricspec as ms


def test_losses_can_be_assigned_to_a_shuffled_frame_with_a_dropped_row():
    data = pd.DataFrame({"target": [0, 0, None, 0], "prediction": [1, 2, 3, 4]}, index=[2, 0, 3, 1])
    data["loss"] = ms.per_row({"task": "regression", "metrics": ["mae"], "missing": "drop"}, data)["loss"]
    assert data["loss"].fillna(-1).tolist() == [1, 2, -1, 4]
