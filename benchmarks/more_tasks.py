"""Ranking, forecasting and multilabel beside each field's own tool, from the same table. `speed.py tasks` runs it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pytrec_eval
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer
from utilsforecast import losses
from utilsforecast.evaluation import evaluate

UNITS = 100_000
TREC_NAMES = {
    "ndcg": "ndcg_cut_10",
    "mean_average_precision": "map",
    "mrr": "recip_rank",
    "precision_at_k": "P_10",
    "recall_at_k": "recall_100",
}
DEPTHS = {"ndcg": {"k": 10}, "precision_at_k": {"k": 10}, "recall_at_k": {"k": 100}}
AVERAGED = {"f1": "macro", "precision": "macro", "recall": "macro", "micro_f1": "micro"}


class Race(NamedTuple):
    title: str
    spec: dict[str, Any]
    table: Any
    peer: str
    theirs: Callable[[], dict[str, float]]
    history: Any = None


def races(units: int = UNITS) -> Iterator[Race]:
    yield from ranking(units)
    yield from forecasting(units)
    yield from multilabel(units)


def named(prefix: str, numbers: np.ndarray) -> pl.Series:
    return prefix + pl.Series(numbers.ravel()).cast(pl.String)


def ranking(queries: int) -> Iterator[Race]:
    rng, shape = np.random.default_rng(0), (queries, 100)
    grade = rng.choice(4, shape, p=[0.85, 0.08, 0.05, 0.02])
    table = pl.DataFrame(
        {
            "query": named("q", np.indices(shape)[0]),
            "item": named("doc", rng.integers(1, 10_000, shape).cumsum(axis=1)),
            "target": grade.ravel(),
            "score": (grade + rng.normal(0, 2, shape)).astype(np.float32).ravel(),  # as trec_eval holds them
        }
    ).to_pandas()
    spec = {"task": "ranking", "ties": "trec", "metrics": {name: DEPTHS.get(name) for name in TREC_NAMES}}
    title = f"{queries:,} queries of 100 items, five metrics"
    yield Race(title, spec, table, "pytrec_eval", partial(trec_eval, table))


def trec_eval(table: pd.DataFrame) -> dict[str, float]:
    judgements, run = {}, {}
    for query, item, grade, score in zip(*(table[name].tolist() for name in table), strict=True):
        judgements.setdefault(query, {})[item] = grade
        run.setdefault(query, {})[item] = score
    by_query = pytrec_eval.RelevanceEvaluator(judgements, set(TREC_NAMES.values())).evaluate(run).values()
    return {ours: sum(one[theirs] for one in by_query) / len(by_query) for ours, theirs in TREC_NAMES.items()}


def forecasting(count: int) -> Iterator[Race]:
    rng, shape = np.random.default_rng(0), (count, 128)
    series, time = np.indices(shape)
    values = 100 + rng.normal(size=shape).cumsum(axis=1)

    def steps(part: slice) -> pl.DataFrame:
        columns = {"series": named("s", series[:, part]), "time": time[:, part].ravel()}
        return pl.DataFrame(columns | {"target": values[:, part].ravel()})

    history, table = steps(slice(100)), steps(slice(100, None))
    table = table.with_columns(prediction=np.repeat(values[:, 99], 28))
    spec = {"task": "forecasting", "season": 7, "metrics": ["mase", "rmsse", "mae", "smape"]}
    title = f"{count:,} series of 28 steps with 100 of history, four metrics"
    yield Race(title, spec, table, "utilsforecast on Polars", partial(utilsforecast, table, history), history)


def utilsforecast(table: pl.DataFrame, history: pl.DataFrame) -> dict[str, float]:
    chosen = [partial(losses.mase, seasonality=7), partial(losses.rmsse, seasonality=7), losses.mae, losses.smape]
    found = evaluate(
        table, chosen, train_df=history, id_col="series", time_col="time", target_col="target", agg_fn="mean"
    )
    values = dict(found.select("metric", "prediction").iter_rows())
    return values | {"smape": 2 * values["smape"]}  # its own runs from 0 to 1


def multilabel(rows: int) -> Iterator[Race]:
    rng, labels = np.random.default_rng(0), np.array([f"label{at}" for at in range(50)], object)
    target = rng.random((rows, 50)) < np.linspace(0.01, 0.15, 50)
    prediction = target ^ (rng.random((rows, 50)) < 0.03)
    stated = {key: {"metric": key.removeprefix("micro_"), "average": one} for key, one in AVERAGED.items()}
    spec = {"task": "multilabel", "metrics": stated | {"accuracy": None, "hamming_loss": None}}
    sides = {"target": target, "prediction": prediction}
    columns = {role: {label: f"{role} {label}" for label in labels} for role in sides}
    wide = pd.DataFrame(
        {columns[role][label]: one[:, at].astype(int) for role, one in sides.items() for at, label in enumerate(labels)}
    )
    matrices = [wide[list(one.values())].to_numpy() for one in columns.values()]
    title = f"{rows:,} rows of 50 labels as columns, six metrics"
    yield Race(title, spec | {"columns": columns}, wide, "scikit-learn", partial(scikit_learn, *matrices))
    lists = pd.DataFrame({role: [labels[row].tolist() for row in one] for role, one in sides.items()})

    def from_lists() -> dict[str, float]:
        binarizer = MultiLabelBinarizer().fit([*lists["target"], *lists["prediction"]])
        return scikit_learn(*(binarizer.transform(lists[role]) for role in sides))

    yield Race("the same as Python lists", spec, lists, "scikit-learn", from_lists)


def scikit_learn(target: np.ndarray, prediction: np.ndarray) -> dict[str, float]:
    found = {
        key: getattr(metrics, f"{key.removeprefix('micro_')}_score")(target, prediction, average=average)
        for key, average in AVERAGED.items()
    }
    exact, wrong = metrics.accuracy_score(target, prediction), metrics.hamming_loss(target, prediction)
    return found | {"accuracy": exact, "hamming_loss": wrong}
