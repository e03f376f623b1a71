"""Two weeks of made-up daily demand in 300 shops. The forecast beats last week's sales, but its band is too narrow."""

from pathlib import Path

import numpy as np
import pandas as pd

import mlflow_metricspec as ms

rng, days = np.random.default_rng(0), pd.date_range("2026-01-05", periods=98)
level = rng.lognormal(4, 0.8, (300, 1)) * np.exp(rng.normal(0, 0.02, (300, len(days))).cumsum(axis=1))
demand = rng.poisson(level * np.where(days.day_of_week >= 5, 1.5, 1))
sales = pd.DataFrame(demand, [f"shop {number}" for number in range(300)], days)
sales = sales.rename_axis(index="series", columns="time").stack().rename("target").reset_index()
sales["weekday"] = sales["time"].dt.day_of_week
history, future = sales[sales["time"] < days[-14]], sales[sales["time"] >= days[-14]]

# The model is the mean of the last four same weekdays, with the spread of a Poisson count.
usual = history[history["time"] >= days[-42]].groupby(["series", "weekday"])["target"].mean().rename("prediction")
forecasts = future.join(usual, ["series", "weekday"])
reach = 1.28 * np.sqrt(forecasts["prediction"])
forecasts = forecasts.assign(low=forecasts["prediction"] - reach, high=forecasts["prediction"] + reach)

result = ms.evaluate(Path(__file__).with_suffix(".yaml"), forecasts, history=history, experiment="demand")
for gate in result.to_dict()["gates"]:
    print(f"{gate['verdict']}: {gate['reason']}")
