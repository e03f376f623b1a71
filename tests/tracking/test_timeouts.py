"""Rate limits, slow replies and heavy runs, before a real server."""

import json
import os
import time
from email.utils import formatdate
from pathlib import Path
from types import SimpleNamespace

import mlflow
import pytest
from commands import cli
from mlflow.entities import Metric
from sklearn.linear_model import LogisticRegression
from stand_ins import Reply, in_front_of
from tracked import SPEC, scores, using

import mlflow_metricspec as ms
from mlflow_metricspec.table import progress
from mlflow_metricspec.tracking import reading
from mlflow_metricspec.tracking import timeouts as patience

pytestmark = pytest.mark.xdist_group("server")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def clock(monkeypatch):
    """Waiting takes no real time. `now` is how long was waited."""
    clock = SimpleNamespace(now=0.0, time=time.time)
    clock.monotonic, clock.sleep = lambda: clock.now, lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(patience, "time", clock)
    return clock


def limiting(clock, where, seconds, retry_after=None):
    def handle(request):
        if where in request.path and clock.now < seconds:
            return Reply(429, b"Slow down", {"Retry-After": retry_after()} if retry_after else {})
        return request.forwarded()

    return handle


@pytest.mark.parametrize("where", ["experiments/get", "runs/create", "log-batch", "metricspec.html"])
@pytest.mark.parametrize(
    ("seconds", "retry_after"),
    [(8, None), (115, None), (120, lambda: "120"), (55, lambda: formatdate(time.time() + 60, usegmt=True))],
)
def test_a_rate_limit_is_ridden_out_aloud(server, clock, caplog, where, seconds, retry_after):
    with in_front_of(server, limiting(clock, where, seconds, retry_after)) as url, using(url):
        result = ms.evaluate(SPEC, scores(), experiment="limited")
        assert ms.load_result(result.run_id) == result
        assert "roc_auc" in mlflow.artifacts.load_text(f"runs:/{result.run_id}/metricspec.html")
    assert seconds <= clock.now <= seconds + 15
    assert (caplog.text.count("(HTTP 429). Waiting") == 1) == bool(retry_after)


@pytest.mark.parametrize("where", ["/", "log-batch"])
@pytest.mark.parametrize(("retry_after", "waited"), [(None, 130), (lambda: "3600", 0)])
def test_a_longer_one_ends_with_its_status_and_the_result_kept(server, clock, where, retry_after, waited):
    with (
        in_front_of(server, limiting(clock, where, 10_000, retry_after)) as url,
        using(url),
        pytest.raises(ms.TrackingError, match=r"HTTP 429 Too Many Requests: the server still limits.*\n.*is kept"),
    ):
        ms.evaluate(SPEC, scores(), experiment="limited")
    assert clock.now == pytest.approx(waited)


def test_the_users_own_calls_are_left_to_mlflow(server, clock):
    with in_front_of(server, limiting(clock, "experiments/search", 8)) as url, using(url):
        ms.evaluate(SPEC, scores(), experiment="limited")
        os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "1"
        with pytest.raises(mlflow.MlflowException, match="429"):
            mlflow.search_experiments()


@pytest.mark.parametrize("where", ["experiments/get", "runs/get", "metricspec.json", "model.", "MLmodel"])
def test_a_reply_that_trickles_has_a_deadline(server, where):
    def drops():
        for _ in range(600):
            yield b" "
            time.sleep(0.05)

    def handle(request):
        return Reply(200, drops()) if where in request.path.partition("?")[0] else request.forwarded()

    data = scores().assign(x=range(600))
    mlflow.sklearn.save_model(LogisticRegression().fit(data[["x"]], data.target), "model", pip_requirements=[])
    with using(server.url):
        run_id = ms.evaluate(SPEC, data, experiment="trickle").run_id
        mlflow.MlflowClient().log_artifacts(run_id, "model", "model")
    with in_front_of(server, handle) as url, using(url), pytest.raises(ms.TrackingError, match=r"in time|timed out"):
        os.environ |= {"MLFLOW_HTTP_REQUEST_TIMEOUT": "2", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
        ms.compute(SPEC, data, model=f"runs:/{run_id}/model", baseline=run_id)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(401, b"<html>Sign in</html>"), "HTTP 401 Unauthorized"),
        (Reply(403, b'{"error_code": "PERMISSION_DENIED", "message": "No."}'), "HTTP 403 Forbidden"),
        (Reply(503, b"", {"Retry-After": "120"}), "HTTP 503 Service Unavailable"),
        (Reply(500, b'{"message": "Locked. [SQL: INSERT INTO runs]"}'), r"HTTP 500 .*Locked\.\n"),
    ],
)
def test_the_status_is_in_the_message(server, reply, message):
    with in_front_of(server, lambda _: reply) as url, using(url), pytest.raises(ms.TrackingError, match=message):
        os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "1"
        ms.evaluate(SPEC, scores())


def test_audit_takes_heavy_runs_a_few_at_a_time_and_shows_progress(server, monkeypatch):
    monkeypatch.setattr(reading, "_KEYS_PER_PAGE", 200)
    monkeypatch.setattr(progress, "HEARTBEAT_SECONDS", 0)
    with using(server.url):
        for seed in range(7):
            run_id = ms.evaluate(SPEC, scores(1, seed), experiment="heavy").run_id
            mlflow.MlflowClient().log_batch(run_id, [Metric(f"key{at}", 0, 0, 0) for at in range(80)])
    Path("spec.yaml").write_text(json.dumps(SPEC))
    fetched = []

    def handle(request):
        reply = request.forwarded()
        fetched.append(reply.body.count(b'"key0"'))
        return reply

    with in_front_of(server, handle) as url, using(url):
        done = cli("audit", "spec.yaml", "--experiment", "heavy")
    assert "7 of 7 ranked" in done.stdout
    assert (max(fetched), sum(fetched)) == (2, 7)
    assert "Listed 2 runs so far.\n" in done.stderr and "Read 7 of 7 results.\n" in done.stderr
