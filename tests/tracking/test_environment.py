"""Our defaults for MLflow's environment variables hold during our calls only, and yield to the user's."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from unittest import mock

import mlflow.environment_variables
import pytest
import requests
from tracked import use_tracking_uri

import mlflow_metricspec as ms
from mlflow_metricspec.tracking.connection import connect
from mlflow_metricspec.tracking.timeouts import READ_DEFAULTS, default_variables

pytestmark = pytest.mark.xdist_group("server")

TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"
RETRIES = "MLFLOW_HTTP_REQUEST_MAX_RETRIES"


@pytest.fixture(autouse=True)
def clean_environment(server):
    with use_tracking_uri(server.url):
        yield


@pytest.mark.parametrize("name", [*READ_DEFAULTS, "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR"])
def test_each_variable_that_we_set_is_one_that_mlflow_reads(name):
    with connect("read"):
        assert getattr(mlflow.environment_variables, name).defined


def test_the_defaults_are_removed_after_an_error():
    before = dict(os.environ)
    with pytest.raises(ms.TrackingError), connect("read") as client:
        client.get_run("0" * 32)
    assert os.environ == before


def test_the_defaults_outlast_a_nested_call():
    with connect("read"):
        with connect("read more"):
            pass
        assert os.environ[TIMEOUT] == "20"
    assert TIMEOUT not in os.environ


def test_the_defaults_last_until_the_last_of_two_overlapping_calls_ends():
    with ExitStack() as first, ExitStack() as second:
        first.enter_context(connect("read"))
        second.enter_context(connect("read"))
        first.close()
        assert os.environ[TIMEOUT] == "20"
    assert TIMEOUT not in os.environ


def test_a_read_keeps_its_retries_while_it_overlaps_with_a_write():
    with connect("write", for_writing=True):
        assert os.environ[RETRIES] == "2"
        with connect("read"):
            assert os.environ[RETRIES] == "7"
            with connect("write more", for_writing=True):
                assert os.environ[RETRIES] == "7"
        assert os.environ[RETRIES] == "2"
    assert RETRIES not in os.environ


def test_many_threads_each_see_the_defaults_and_leave_none_behind():
    def read_timeout(_):
        with default_variables(READ_DEFAULTS):
            return os.environ.get(TIMEOUT)

    before = dict(os.environ)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(read_timeout, range(2000))) == {"20"}
    assert os.environ == before


@pytest.mark.parametrize("value", ["77", "20"])
def test_a_value_that_the_user_set_before_the_call_stands(value):
    os.environ[TIMEOUT] = value
    with connect("read"):
        assert os.environ[TIMEOUT] == value
    assert os.environ[TIMEOUT] == value


def test_a_value_that_the_user_sets_during_the_call_stands():
    with connect("read"):
        os.environ[TIMEOUT] = "77"
    assert os.environ[TIMEOUT] == "77"


def test_the_first_request_stays_quick_while_another_call_is_open():
    spy = mock.patch.object(requests.Session, "request", autospec=True, side_effect=requests.Session.request)
    with connect("read"), spy as request, connect("read more"):
        assert request.call_args.kwargs["timeout"] == 9
