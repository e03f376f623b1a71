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
    """One piece of work: our spec and table, and a call that gets the same values from another library."""

    title: str
    spec: dict[str, Any]
    table: Any
    peer: str
    run_peer: Callable[[], dict[str, float]]
    history: Any = None


def races(units: int = UNITS) -> Iterator[Race]:
    """Yield the races of the three tasks, each with `units` queries, series or rows."""
    yield from build_ranking_races(units)
    yield from build_forecasting_races(units)
    yield from build_multilabel_races(units)


def make_names(prefix: str, numbers: np.ndarray) -> pl.Series:
    return prefix + pl.Series(numbers.ravel()).cast(pl.String)


def build_ranking_races(queries: int) -> Iterator[Race]:
    rng, shape = np.random.default_rng(0), (queries, 100)
    grade = rng.choice(4, shape, p=[0.85, 0.08, 0.05, 0.02])
    table = pl.DataFrame(
        {
            "query": make_names("q", np.indices(shape)[0]),
            "item": make_names("doc", rng.integers(1, 10_000, shape).cumsum(axis=1)),
            "target": grade.ravel(),
            "score": (grade + rng.normal(0, 2, shape)).astype(np.float32).ravel(),  # as trec_eval holds them
        }
    ).to_pandas()
    spec = {"task": "ranking", "ties": "trec", "metrics": {name: DEPTHS.get(name) for name in TREC_NAMES}}
    title = f"{queries:,} queries of 100 items, five metrics"
    yield Race(title, spec, table, "pytrec_eval", partial(run_trec_eval, table))


def run_trec_eval(table: pd.DataFrame) -> dict[str, float]:
    judgements, run = {}, {}
    for query, item, grade, score in zip(*(table[name].tolist() for name in table), strict=True):
        judgements.setdefault(query, {})[item] = grade
        run.setdefault(query, {})[item] = score
    by_query = pytrec_eval.RelevanceEvaluator(judgements, set(TREC_NAMES.values())).evaluate(run).values()
    return {
        name: sum(values[trec_name] for values in by_query) / len(by_query) for name, trec_name in TREC_NAMES.items()
    }


def build_forecasting_races(count: int) -> Iterator[Race]:
    rng, shape = np.random.default_rng(0), (count, 128)
    series, time = np.indices(shape)
    values = 100 + rng.normal(size=shape).cumsum(axis=1)

    def select_steps(part: slice) -> pl.DataFrame:
        columns = {"series": make_names("s", series[:, part]), "time": time[:, part].ravel()}
        return pl.DataFrame(columns | {"target": values[:, part].ravel()})

    history, table = select_steps(slice(100)), select_steps(slice(100, None))
    table = table.with_columns(prediction=np.repeat(values[:, 99], 28))
    spec = {"task": "forecasting", "season": 7, "metrics": ["mase", "rmsse", "mae", "smape"]}
    title = f"{count:,} series of 28 steps with 100 of history, four metrics"
    yield Race(title, spec, table, "utilsforecast on Polars", partial(run_utilsforecast, table, history), history)


def run_utilsforecast(table: pl.DataFrame, history: pl.DataFrame) -> dict[str, float]:
    chosen = [partial(losses.mase, seasonality=7), partial(losses.rmsse, seasonality=7), losses.mae, losses.smape]
    evaluation = evaluate(
        table, chosen, train_df=history, id_col="series", time_col="time", target_col="target", agg_fn="mean"
    )
    values = dict(evaluation.select("metric", "prediction").iter_rows())
    return values | {"smape": 2 * values["smape"]}  # its own runs from 0 to 1


def build_multilabel_races(rows: int) -> Iterator[Race]:
    rng, labels = np.random.default_rng(0), np.array([f"label{index}" for index in range(50)], object)
    target = rng.random((rows, 50)) < np.linspace(0.01, 0.15, 50)
    prediction = target ^ (rng.random((rows, 50)) < 0.03)
    averaged_metrics = {
        key: {"metric": key.removeprefix("micro_"), "average": average} for key, average in AVERAGED.items()
    }
    spec = {"task": "multilabel", "metrics": averaged_metrics | {"accuracy": None, "hamming_loss": None}}
    sides = {"target": target, "prediction": prediction}
    columns = {role: {label: f"{role} {label}" for label in labels} for role in sides}
    indicator_columns = {}
    for role, indicators in sides.items():
        for index, label in enumerate(labels):
            indicator_columns[columns[role][label]] = indicators[:, index].astype(int)
    wide = pd.DataFrame(indicator_columns)
    matrices = [wide[list(names.values())].to_numpy() for names in columns.values()]
    title = f"{rows:,} rows of 50 labels as columns, six metrics"
    yield Race(title, spec | {"columns": columns}, wide, "scikit-learn", partial(run_scikit_learn, *matrices))
    lists = pd.DataFrame({role: [labels[row].tolist() for row in indicators] for role, indicators in sides.items()})

    def run_on_lists() -> dict[str, float]:
        binarizer = MultiLabelBinarizer().fit([*lists["target"], *lists["prediction"]])
        return run_scikit_learn(*(binarizer.transform(lists[role]) for role in sides))

    yield Race("the same as Python lists", spec, lists, "scikit-learn", run_on_lists)


def run_scikit_learn(target: np.ndarray, prediction: np.ndarray) -> dict[str, float]:
    averages = {
        key: getattr(metrics, f"{key.removeprefix('micro_')}_score")(target, prediction, average=average)
        for key, average in AVERAGED.items()
    }
    exact, wrong = metrics.accuracy_score(target, prediction), metrics.hamming_loss(target, prediction)
    return averages | {"accuracy": exact, "hamming_loss": wrong}
