"""For each task, its example data under a spec with all of its metrics."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import mlflow_metricspec as ms
from mlflow_metricspec.plugins import registry

TASKS = list(registry.get_tasks().values())
REQUIRED = {
    "cost": {"false_negative": 5},
    "mean": {"column": "rating", "better": "higher"},
    "quantile": {"column": "rating", "q": 0.7},
    **{name: {"k": 3} for name in ("precision_at_k", "recall_at_k", "hit_rate")},
}


@dataclass
class Case:
    spec: dict
    table: pd.DataFrame
    history: pd.DataFrame | None
    of_data: list[str]
    """The columns that are not the model's."""

    def compute(self, table=None, **arguments):
        return ms.compute(self.spec, self.table if table is None else table, **{"history": self.history} | arguments)


def case(kind, rows=600):
    random = np.random.default_rng(1)
    task, columns = kind.make_example(random, rows)
    table, keys = pd.DataFrame(columns), task.list_key_columns()
    unit = table[keys[0]] if keys else table.index
    table = table.assign(
        id=[f"row {at}" for at in unit],
        w=random.integers(1, 4, rows)[unit],
        part=random.choice(["x", "y"], rows)[unit],
        rating=random.integers(1, 6, len(table)),
    )
    spec = {
        "task": kind.name,
        **task.with_columns(id="id", weight="w").model_dump(exclude_defaults=True),
        "metrics": {
            name: REQUIRED.get(name) for name, metric in registry.get_metrics().items() if kind.accepts(metric)
        },
        "slices": ["part"],
        "intervals": {"resamples": 100},
    }
    history = None if task.auxiliary is None else pd.DataFrame(task.auxiliary)
    return Case(spec, table, history, [*keys, *task.columns.list_targets(), "id", "w", "part"])
