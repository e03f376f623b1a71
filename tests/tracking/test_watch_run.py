"""The run of a watch: what it holds, how later calls extend and correct it, and that a killed call loses nothing."""

import mlflow
import numpy as np
import pytest
from monitored import TASK_NAMES, simulate
from servers import free_port
from tracked import list_all_runs, new_store, use_tracking_uri

import mlflow_metricspec as ms
from mlflow_metricspec.report.watch import files
from mlflow_metricspec.tracking import watch_run

ALARMS = [{"metric": "roc_auc", "worse_by": 0.01}, {"drift": "income", "psi_above": 0.1}]
STATUS = "metricspec.monitor.status"


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "draw_pictures", lambda watch: {})  # which take most of the time
    with new_store(tmp_path) as client:
        yield client


@pytest.fixture(scope="module")
def year():
    """Ten weeks, of which the last five are clearly worse."""
    return simulate("binary", weeks=10, worse_from=5, noise=2.0, drift=["income"], adjust_for=["region"], alarms=ALARMS)


def log_weeks(case, first, last, **arguments):
    return case.watch(case.data[case.data["week"].between(first, last)], log=True, **arguments)


def read_series(client, run_id, key):
    """Return the values that were logged at each step, in the order of their timestamps."""
    values_by_step = {}
    for point in sorted(client.get_metric_history(run_id, key), key=lambda point: (point.step, point.timestamp)):
        values_by_step.setdefault(point.step, []).append(point.value)
    return list(values_by_step.values())


def assert_same_outcome(watch, expected):
    assert watch.status == expected.status
    assert [(alarm.raised, alarm.since, alarm.ended) for alarm in watch.alarms] == [
        (alarm.raised, alarm.since, alarm.ended) for alarm in expected.alarms
    ]
    frame, expected_frame = watch.to_frame(), expected.to_frame()
    assert list(frame.pop("period")) == list(expected_frame.pop("period"))
    np.testing.assert_allclose(frame.astype(float), expected_frame.astype(float), rtol=1e-6)


def test_one_run_holds_the_series_the_page_and_the_status(tmp_path, year):
    with new_store(tmp_path) as client:
        watch = year.watch(log=True, experiment="production")
        run = client.get_run(watch.run_id)
        assert (run.info.run_name, run.info.status, run.data.tags[STATUS]) == ("watched", "FINISHED", "alarm")
        assert client.get_experiment(run.info.experiment_id).name == "production"
        assert read_series(client, watch.run_id, "monitor/roc_auc") == [[x] for x in watch.to_frame()["roc_auc"]]
        assert read_series(client, watch.run_id, "monitor_alarms/active")[-1] == [1]
        assert {"monitor_psi/income", "monitor_mix/roc_auc.within", "monitor_estimates/roc_auc"} < set(run.data.metrics)
        paths = {artifact.path for artifact in client.list_artifacts(watch.run_id)}
        assert {"metricspec-monitor.html", "monitor.metric.roc_auc.png"} < paths
        assert ms.load_watch(watch.run_id).to_dict() == watch.to_dict()


def test_a_weekly_job_on_growing_data_extends_its_run_and_logs_no_point_twice(client, year):
    statuses = [log_weeks(year, 0, last).status for last in (3, 4, 9, 9)]
    [run] = list_all_runs(client)
    assert statuses == ["quiet", "quiet", "alarm", "alarm"]
    assert {len(values) for key in run.data.metrics for values in read_series(client, run.info.run_id, key)} == {1}
    assert len(read_series(client, run.info.run_id, "monitor/roc_auc")) == 10


def test_a_job_that_gets_one_week_at_a_time_gathers_the_same_evidence(client, year):
    for week in range(10):
        watch = log_weeks(year, week, week)
    assert watch.status == "alarm"
    assert_same_outcome(watch, year.watch())


@pytest.mark.parametrize("task", TASK_NAMES)
def test_the_stored_evidence_of_every_task_gives_the_same_alarms(client, task):
    case = simulate(task, weeks=6, rows=100, reference_rows=400, worse_from=2, noise=20)
    log_weeks(case, 0, 4)
    watch = log_weeks(case, 5, 5)
    assert watch.alarms
    assert_same_outcome(watch, case.watch())


def test_a_window_that_begins_inside_a_week_leaves_that_week_whole(client, year):
    log_weeks(year, 0, 5)
    watch = year.watch(year.data[year.data["scored_at"] >= "2026-01-29"], log=True)
    assert_same_outcome(watch, year.watch())


def test_an_older_export_does_not_take_back_labels_or_rows(client, year, caplog):
    year.watch(log=True)
    older = year.data[year.data["scored_at"] < "2026-03-05"]
    watch = year.watch(older.assign(target=older["target"].mask(older["week"].between(5, 7))), log=True)
    assert "more labels than this data for '2026-W07', '2026-W08', '2026-W09'" in caplog.text
    assert_same_outcome(watch, year.watch())


def test_a_week_from_which_rows_were_removed_is_replaced(client, year, caplog):
    log_weeks(year, 0, 2)
    watch = year.watch(year.data[:600].drop(index=range(200, 210)), log=True)
    assert [period.rows for period in watch.periods] == [200, 190, 200]
    assert "fewer rows than the run had for '2026-W03'" in caplog.text


def test_a_week_that_no_call_had_is_an_empty_period_until_one_brings_it(client, year):
    log_weeks(year, 0, 1)
    assert list(log_weeks(year, 3, 3).to_frame()["rows"]) == [200, 200, 0, 200]
    assert list(log_weeks(year, 2, 2).to_frame()["rows"]) == [200, 200, 200, 200]


def test_late_labels_correct_the_series_and_the_status(client, year):
    def hide_labels(share):
        is_hidden = (year.data["week"] >= 5) & (year.data["id"] % 100 < 100 * share)
        return year.data.assign(target=year.data["target"].mask(is_hidden))

    early = year.watch(hide_labels(0.5), log=True)
    assert (early.status, len(read_series(client, early.run_id, "monitor/roc_auc"))) == ("quiet", 5)
    almost = year.watch(hide_labels(0.05), log=True)
    final = year.watch(log=True)

    run = client.get_run(early.run_id)
    series = read_series(client, early.run_id, "monitor/roc_auc")
    assert series[-1] == [almost.periods[-1].metrics["roc_auc"].value, final.periods[-1].metrics["roc_auc"].value]
    assert [values[-1] for values in series] == list(final.to_frame()["roc_auc"])
    assert (run.data.tags[STATUS], run.data.metrics["monitor/roc_auc"]) == ("alarm", series[-1][-1])
    assert run.data.metrics["monitor_rows/labelled"] == 200


def test_another_name_spec_or_reference_begins_another_run(client, year, caplog):
    run_ids = [log_weeks(year, 0, 2).run_id, log_weeks(year, 0, 2, run_name="it's EU").run_id]
    assert "a new run begins" not in caplog.text
    run_ids.append(log_weeks(year, 0, 2, reference=year.reference[:900]).run_id)
    assert f"not that of the run {run_ids[0]}, so a new run begins" in caplog.text
    run_ids.append(log_weeks(year, 0, 2, threshold=0.3).run_id)
    assert len(set(run_ids)) == 4
    assert log_weeks(year, 3, 3, reference=year.reference[::-1]).run_id == run_ids[0]
    assert log_weeks(year, 3, 3, run_name="it's EU").run_id == run_ids[1]


def test_a_named_run_refuses_periods_under_another_reference_and_the_error_has_the_watch(client, year):
    run_id = log_weeks(year, 0, 2).run_id
    with pytest.raises(ms.DataError, match="another spec, threshold or reference") as raised:
        year.watch(log=True, run_id=run_id, reference=year.reference[:900])
    assert raised.value.watch.status == "alarm"
    assert len(ms.load_watch(run_id).periods) == 3


def test_a_watch_shares_the_active_run_with_an_evaluation_and_the_users_description(client, year):
    with mlflow.start_run(description="Ask Ana.") as run:
        ms.evaluate({**year.spec, "artifacts": []}, year.reference)
        log_weeks(year, 0, 2)
        log_weeks(year, 3, 9)
        stored = client.get_run(run.info.run_id)
    description = stored.data.tags["mlflow.note.content"]
    assert stored.info.status == "RUNNING"
    assert description.startswith("Ask Ana.")
    assert description.count("metricspec-monitor.html") == 1
    assert ms.load_watch(run.info.run_id).status == "alarm"
    assert ms.load_result(run.info.run_id).data.rows == 1000


@pytest.mark.parametrize("step", ["upload evidence", "set_tags", "upload page", "log_series", "end_run"])
def test_a_call_that_is_killed_at_any_step_loses_nothing(client, year, step):
    class Killed(BaseException):
        """Stands for SIGKILL, after which no handler runs."""

    def kill(*arguments):
        raise Killed

    def upload_half(writer, run, contents):
        is_killed = step == ("upload page" if files.WATCH_PAGE_FILE in contents else "upload evidence")
        upload(writer, run, {name: content[:100] for name, content in contents.items()} if is_killed else contents)
        if is_killed:
            kill()

    upload = watch_run._WatchWriter._upload
    run_id = log_weeks(year, 0, 5).run_id
    for _ in range(2):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
            patch.setattr(watch_run._WatchWriter, "_upload", upload_half)
            patch.setattr(watch_run, step, kill, raising=False)
            log_weeks(year, 6, 9)
    assert client.get_run(run_id).info.status == "RUNNING"

    watch = log_weeks(year, 6, 9)
    assert_same_outcome(ms.load_watch(run_id), year.watch())
    assert read_series(client, run_id, "monitor/roc_auc") == [[value] for value in watch.to_frame()["roc_auc"]]
    assert [run.info.status for run in list_all_runs(client)] == ["FINISHED"]


def test_damaged_evidence_is_an_error_and_is_not_overwritten(client, year, tmp_path):
    log_weeks(year, 0, 2)
    [evidence] = tmp_path.rglob("*evidence*.json")
    evidence.write_text("{}")
    with pytest.raises(ms.DataError, match="is damaged"):
        log_weeks(year, 3, 3)
    assert [path.read_text() for path in tmp_path.rglob("*evidence*.json")] == ["{}"]


def test_a_stray_date_does_not_stretch_the_run(client, year):
    log_weeks(year, 0, 2)
    with pytest.raises(ms.DataError, match="from 2026-W02 to 2099-W23"):
        year.watch(year.data.assign(scored_at="2099-06-01"), log=True)


def test_no_row_of_the_data_is_stored(client, year, tmp_path):
    spec = {**year.spec, "columns": {"score": "score", "id": "id"}}
    data, reference = (table.assign(id="customer-" + table["id"].astype(str)) for table in (year.data, year.reference))
    ms.monitor(spec, data, reference, log=True)
    stored = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert len(stored) > 4
    assert not any(b"customer-" in content for content in stored)


def test_load_watch_says_what_it_was_given_instead(client, year, tmp_path):
    result = ms.evaluate({**year.spec, "artifacts": []}, year.reference)
    with pytest.raises(ms.ComparisonError, match="holds no watch"):
        ms.load_watch(result.run_id)
    result.save("result.json")
    with pytest.raises(ms.DataError, match="is not a saved watch"):
        ms.load_watch("result.json")
    watch = year.watch()
    watch.save("watch.json")
    assert ms.load_watch("watch.json") == watch
    watch.with_fields(format=99).save("watch.json")
    with pytest.raises(ms.DataError, match="Upgrade"):
        ms.load_watch(tmp_path / "watch.json")


@pytest.mark.xdist_group("server")
def test_a_run_on_a_server_is_extended(server, year, monkeypatch):
    monkeypatch.setattr(files, "draw_pictures", lambda watch: {})
    with use_tracking_uri(server.url):
        first = log_weeks(year, 0, 4, experiment="watched on a server")
        watch = log_weeks(year, 5, 9, experiment="watched on a server")
        assert (watch.run_id, mlflow.get_run(first.run_id).data.tags[STATUS]) == (first.run_id, "alarm")
        assert_same_outcome(ms.load_watch(first.run_id), year.watch())


def test_a_dead_server_gives_an_error_that_has_the_status(year, clock):
    with use_tracking_uri(f"http://127.0.0.1:{free_port()}"), pytest.raises(ms.TrackingError) as raised:
        year.watch(log=True)
    assert raised.value.watch.status == "alarm"
    assert "Monitor the same data again" in str(raised.value)
