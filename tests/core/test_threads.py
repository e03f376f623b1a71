"""The shared pool of threads never deadlocks, and the limit on BLAS threads is always undone."""

import multiprocessing
import sys

import pytest
from threadpoolctl import threadpool_info

from mlflow_metricspec.core.threads import imap_in_threads, limit_blas_threads


def double_in_threads(count):
    return list(imap_in_threads(lambda number: 2 * number, range(count)))


def test_nested_use_of_the_shared_pool_does_not_deadlock():
    assert list(imap_in_threads(double_in_threads, [3] * 20)) == [[0, 2, 4]] * 20


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:This process")
def test_a_forked_process_gets_threads_of_its_own():
    double_in_threads(20)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(double_in_threads, [3]).get(60) == [0, 2, 4]


def test_overlapping_blas_limits_restore_the_users_thread_count():
    before = threadpool_info()
    first, second = limit_blas_threads(True), limit_blas_threads(True)
    first.__enter__()
    second.__enter__()
    assert all(library["num_threads"] == 1 for library in threadpool_info() if library["user_api"] == "blas")
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert threadpool_info() == before
