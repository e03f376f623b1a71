"""Two made-up search engines under the same judgements. The new one is better overall, and worse on short queries."""

from pathlib import Path

import numpy as np
import pandas as pd

import mlflow_metricspec as ms

rng, queries, pool = np.random.default_rng(0), 600, 40
query, item = (one.ravel() for one in np.indices((queries, pool)))
judgements = pd.DataFrame(
    {
        "query": query,
        "item": [f"doc-{number}" for number in item],
        "target": rng.choice(4, len(query), p=[0.8, 0.1, 0.07, 0.03]),
        "length": np.where(query % 4, "long", "short"),
    }
)


def top_twenty(noise: float | np.ndarray) -> pd.DataFrame:
    scored = judgements[["query", "item"]].assign(score=judgements["target"] + rng.normal(0, noise, len(query)))
    return scored.sort_values("score", ascending=False).groupby("query").head(20)


spec, shared = Path(__file__).with_suffix(".yaml"), {"labels": judgements, "experiment": "search"}
keywords = ms.evaluate(spec, top_twenty(1.5), baseline="constant", run_name="keywords", **shared)
vectors = top_twenty(np.where(judgements["length"] == "short", 2.2, 1.0))
result = ms.evaluate(spec, vectors, baseline=keywords.run_id, run_name="vectors", **shared)
for gate in result.to_dict()["gates"]:
    print(f"{gate['verdict']}: {gate['reason']}")
