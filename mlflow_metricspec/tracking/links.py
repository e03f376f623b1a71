"""Builds the addresses of runs and comparisons in the MLflow UI.

Databricks, Azure ML and GitLab have pages of their own, so they get no links. A store without a server gets links to
the address at which `mlflow ui` serves by default.
"""

import json
import re
import shlex
from collections.abc import Sequence
from urllib.parse import quote, urlencode

import mlflow
from mlflow.entities import Run

from .credentials import strip_credentials

_LOCAL_UI = "http://127.0.0.1:5000"
_HTTP_SCHEMES = ("http:", "https:")
_HOSTED_SCHEMES = ("databricks", "azureml:")


def is_gitlab() -> bool:
    """Return whether the tracking URI is that of a GitLab project."""
    return bool(re.search(r"/api/v4/projects/[^/]+/ml/mlflow", mlflow.get_tracking_uri()))


def explain_how_to_open_ui() -> str:
    """Return a sentence with the command that starts the UI, or "" if the store has a server already."""
    uri = strip_credentials(mlflow.get_tracking_uri())
    if uri.startswith((*_HTTP_SCHEMES, *_HOSTED_SCHEMES)):
        return ""
    return f"Open the UI with: mlflow ui --backend-store-uri {shlex.quote(uri)}"


def build_run_link(run: Run) -> str | None:
    """Return the address of the run's page, or None if the store gets no links."""
    return _build_link(_get_run_page(run))


def build_artifact_link(run: Run, path: str) -> str | None:
    """Return a link to one of the run's artifacts, or None if the store gets no links.

    The link starts at the `#`, so that it works from inside the UI wherever that is served.
    """
    link = _build_link(f"{_get_run_page(run)}/artifacts/{quote(path)}")
    if link is None:
        return None
    return link[link.rindex("#") :]


def build_comparison_links(runs: Sequence[Run]) -> dict[str, str]:
    """Return links by their titles: to the compare page, and to the chart view, in which the runs' curves overlay."""
    run_ids = list(dict.fromkeys(run.info.run_id for run in runs))
    experiment_ids = list(dict.fromkeys(run.info.experiment_id for run in runs))
    compare_link = _build_link("compare-runs", runs=_to_json(run_ids), experiments=_to_json(experiment_ids))

    quoted_run_ids = ", ".join(f"'{run_id}'" for run_id in run_ids)
    chart_query = {"searchFilter": f"attributes.run_id IN ({quoted_run_ids})", "compareRunsMode": "CHART"}
    if len(experiment_ids) == 1:
        chart_link = _build_link(f"experiments/{quote(experiment_ids[0])}/runs", **chart_query)
    else:
        chart_link = _build_link("compare-experiments/s", experiments=_to_json(experiment_ids), **chart_query)

    links = {"Compare in MLflow": compare_link, "Charts in MLflow": chart_link}
    return {title: link for title, link in links.items() if link}


def _get_run_page(run: Run) -> str:
    return f"experiments/{quote(run.info.experiment_id)}/runs/{quote(run.info.run_id)}"


def _to_json(ids: list[str]) -> str:
    return json.dumps(ids, separators=(",", ":"))


def _build_link(page: str, **query: str) -> str | None:
    uri = strip_credentials(mlflow.get_tracking_uri())
    if uri.startswith(_HOSTED_SCHEMES) or is_gitlab():
        return None
    root = uri.rstrip("/") if uri.startswith(_HTTP_SCHEMES) else _LOCAL_UI
    query["workflowType"] = "machine_learning"  # or a new browser opens MLflow 3 in its GenAI mode
    return f"{root}/#/{page}?{urlencode(query, quote_via=quote)}"
