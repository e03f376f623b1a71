"""The threads that scans share."""

import multiprocessing
import sys

import pytest
from threadpoolctl import threadpool_info

from mlflow_metricspec.core.threads import in_order, serial_products


def doubled(count):
    return list(in_order(lambda one: 2 * one, range(count)))


def test_work_within_work_does_not_wait_for_itself():
    assert list(in_order(doubled, [3] * 20)) == [[0, 2, 4]] * 20


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:This process")
def test_a_forked_process_gets_threads_of_its_own():
    doubled(20)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(doubled, [3]).get(60) == [0, 2, 4]


def test_overlapping_calls_leave_the_users_matrix_products_their_threads():
    before, first, second = threadpool_info(), serial_products(True), serial_products(True)
    first.__enter__()
    second.__enter__()
    assert all(one["num_threads"] == 1 for one in threadpool_info() if one["user_api"] == "blas")
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert threadpool_info() == before
