"""Addresses in the MLflow UI."""

import json
import re
import shlex
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, urlencode

import mlflow

from .secrets import public

_LOCAL_UI = "http://127.0.0.1:5000"
_HOSTED = ("databricks", "azureml:")  # their pages have addresses of their own


def is_gitlab() -> bool:
    return bool(re.search(r"/api/v4/projects/[^/]+/ml/mlflow", mlflow.get_tracking_uri()))


def how_to_open_ui() -> str:
    """For a store without a server of its own; else nothing."""
    uri = public(mlflow.get_tracking_uri())
    if uri.startswith(("http:", "https:", *_HOSTED)):
        return ""
    return f"Open the UI with: mlflow ui --backend-store-uri {shlex.quote(uri)}"


def run_link(run: Any) -> str | None:
    return _link(f"experiments/{quote(run.info.experiment_id)}/runs/{quote(run.info.run_id)}")


def report_link(run: Any, path: str) -> str | None:
    """Within the UI, so that it holds wherever that is served."""
    link = _link(f"experiments/{quote(run.info.experiment_id)}/runs/{quote(run.info.run_id)}/artifacts/{quote(path)}")
    return link and link[link.rindex("#") :]


def comparison_links(runs: Sequence[Any]) -> dict[str, str]:
    """The compare page, and the chart view with only these runs, in which their curves overlay."""
    run_ids = list(dict.fromkeys(run.info.run_id for run in runs))
    experiments = list(dict.fromkeys(run.info.experiment_id for run in runs))
    only_these = ", ".join(f"'{run_id}'" for run_id in run_ids)
    chart = {
        "searchFilter": f"attributes.run_id IN ({only_these})",
        "compareRunsMode": "CHART",
    }
    links = {
        "Compare in MLflow": _link("compare-runs", runs=_list(run_ids), experiments=_list(experiments)),
        "Charts in MLflow": _link(f"experiments/{quote(experiments[0])}/runs", **chart)
        if len(experiments) == 1
        else _link("compare-experiments/s", experiments=_list(experiments), **chart),
    }
    return {title: link for title, link in links.items() if link}


def _list(items: list[str]) -> str:
    return json.dumps(items, separators=(",", ":"))


def _link(page: str, **query: str) -> str | None:
    uri = public(mlflow.get_tracking_uri())
    if uri.startswith(_HOSTED) or is_gitlab():
        return None
    home = uri.rstrip("/") if uri.startswith(("http:", "https:")) else _LOCAL_UI
    query["workflowType"] = "machine_learning"  # or a new browser opens MLflow 3 in its GenAI mode
    return f"{home}/#/{page}?{urlencode(query, quote_via=quote)}"
