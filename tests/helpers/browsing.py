"""Chromium on a loopback MLflow server that holds three runs, for the browser tests and the README's pictures."""

import re
import shutil
import subprocess
from contextlib import contextmanager

import mlflow
from commands import COMMAND
from tracked import use_tracking_uri
from visual_cases import CHURN, churn_data

import mlflow_metricspec as ms

# MLflow 3 opens its assistant over a third of a new browser's window.
_NO_ASSISTANT = "try { localStorage.setItem('mlflow.assistant.fab.autoOpenedOnFirstLoad_v1', 'true') } catch {}"


@contextmanager
def chromium():
    """Yield a Playwright browser that drives the installed Chromium. Raise RuntimeError if there is none."""
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        raise RuntimeError("Chromium is not on the PATH. On Debian: apt-get install chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


def new_page(browser, width, height, server="file:", **options):
    """Return a page of this size in pixels, which reaches the URL `server` and nothing else."""
    page = browser.new_page(viewport={"width": width, "height": height}, **options)
    page.set_default_timeout(90_000)
    page.add_init_script(_NO_ASSISTANT)
    page.route(lambda url: not url.startswith(f"{server}/") or "/mlflow/assistant/" in url, lambda route: route.abort())
    return page


def log_three_runs(server):
    """Log three churn evaluations to the tracking URI `server`, and return their run ids by name, newest first.

    The challenger wins overall and loses in one region.
    """
    runs, baseline = {}, None
    with use_tracking_uri(server):
        experiment = mlflow.create_experiment("churn")
        for name, data, colour in (
            ("first model", churn_data(4, seed=3), "#009e73"),
            ("champion", churn_data(1.6, seed=2), "#d55e00"),
            ("challenger", churn_data(0.4, 2.8), "#0072b2"),
        ):
            tags = {"mlflow.runColor": colour}
            with mlflow.start_run(experiment_id=experiment, run_name=name, description="Trained in March.", tags=tags):
                spec = {**CHURN, "threshold": 0.3 if baseline else 0.5}
                runs[name] = baseline = ms.evaluate(spec, data, baseline=baseline).run_id
    return dict(reversed(runs.items()))


def compare(server, run_ids, page):
    """Run `metricspec compare`, which must exit with 1, and return the MLflow links that it prints, by title.

    `page` is the path that the HTML report is written to.
    """
    command = [*COMMAND, "compare", *run_ids]
    process = subprocess.run([*command, "--tracking-uri", server, "--output", page], capture_output=True, text=True)
    assert process.returncode == 1, process.stderr
    return dict(re.findall(r"^(.+ in MLflow): (\S+)$", process.stdout, re.MULTILINE))


def chart_card(page, key):
    """Return the locator of the chart titled `key` in MLflow's chart view."""
    return page.get_by_test_id("experiment-view-compare-runs-card").filter(has=page.get_by_text(key, exact=True))
