"""Three months of made-up scores, each judged against January. The model decays from the middle of March."""

from pathlib import Path

import numpy as np
import pandas as pd

import mlflow_metricspec as ms

rng, rows = np.random.default_rng(0), 45_000
scored_at = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.uniform(0, 90, rows), unit="D")
risk = rng.normal(-1, 2, rows)
seen = risk + rng.normal(0, np.where(scored_at >= "2026-03-16", 3, 0.5))
scores = pd.DataFrame(
    {
        "scored_at": scored_at,
        "income": rng.lognormal(10, 0.5, rows).round(),
        "target": rng.random(rows) < 1 / (1 + np.exp(-risk)),
        "score": 1 / (1 + np.exp(-seen)),
    }
)

spec, months = Path(__file__).with_suffix(".yaml"), dict(list(scores.groupby(scored_at.month_name())))
january = ms.evaluate(spec, months["January"], experiment="over-time", run_name="January")
for month in ("February", "March"):
    result = ms.evaluate(spec, months[month], baseline=january.run_id, experiment="over-time", run_name=month)
    print(f"{month}, {result.verdict}: {result.to_dict()['gates'][0]['reason']}")
