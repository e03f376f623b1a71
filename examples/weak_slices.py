"""Made-up delivery times. Bicycles slow down on long trips, and the model does not know."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

rng, rows = np.random.default_rng(0), 20_000
orders = pd.DataFrame(
    {
        "order_id": np.arange(rows),
        "city": rng.choice(["Lyon", "Nice", "Paris"], rows),
        "vehicle": rng.choice(["bicycle", "scooter", "van"], rows),
        "km": rng.gamma(3, 1.5, rows).round(1),
        "items": rng.integers(1, 9, rows),
    }
)
orders["prediction"] = 10 + 3 * orders["km"]
is_slow = (orders["vehicle"] == "bicycle") & (orders["km"] >= 8)
orders["target"] = orders["prediction"] + 9 * is_slow + rng.normal(0, 4, rows)
orders.to_csv("orders.csv", index=False)

spec = Path(__file__).with_suffix(".yaml")
command = [sys.executable, "-m", "mlflow_metricspec.cli", "run", spec, "orders.csv", "--experiment", "weak-slices"]
subprocess.run(command, check=True)
