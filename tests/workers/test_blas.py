"""OpenBLAS has a limit for the process, and OpenMP for each thread."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sklearn.ensemble  # noqa: F401 (loads OpenMP)
from threadpoolctl import threadpool_info, threadpool_limits

from fewer.workers.parallel import start_workers


def limits():
    return {library["num_threads"] for library in threadpool_info()}


def test_each_worker_is_limited_and_the_caller_is_restored_after_an_error():
    both = threading.Barrier(2)

    def task():
        both.wait(10)
        return limits()

    with threadpool_limits(3):
        with pytest.raises(KeyError), start_workers(2) as workers:  # noqa: PT012
            seen = [limits(), *workers.map(task, [(), ()])]
            raise KeyError
        assert (seen, limits()) == ([{1}] * 3, {3})


def test_the_first_of_two_fits_may_end_first():
    def set_for_the_process(count):
        with ThreadPoolExecutor(1) as passing:
            passing.submit(threadpool_limits, count, "blas").result()

    first, second = start_workers(1), start_workers(1)
    original = max(
        found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"
    )
    set_for_the_process(3)
    try:
        with ThreadPoolExecutor(1) as other:
            before = limits(), other.submit(limits).result()
            first.__enter__()
            workers = other.submit(second.__enter__).result()
            first.__exit__(None, None, None)
            during = [*workers.map(limits, [()]), other.submit(limits).result()]
            other.submit(second.__exit__, None, None, None).result()
            assert (limits(), other.submit(limits).result()) == before
        assert 3 in before[0]
        assert during == [{1}, {1}]
    finally:
        set_for_the_process(original)
