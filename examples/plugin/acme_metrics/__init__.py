"""The hooks through which metricspec finds what this package offers."""

from pathlib import Path

import mlflow_metricspec as ms

from .charts import StockBalance
from .metrics import D2Pinball, StockCost, Youden


@ms.hookimpl
def metricspec_metrics():
    return [StockCost, Youden, D2Pinball]


@ms.hookimpl
def metricspec_artifacts():
    return [StockBalance]


@ms.hookimpl
def metricspec_specs():
    return {"acme:demand": Path(__file__).with_name("demand.yaml")}
