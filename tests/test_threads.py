import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from perrin.threads import blas_in_one_thread, in_threads


@pytest.mark.parametrize("threads", "124")
def test_results_come_in_order_even_from_nested_calls(threads, monkeypatch):
    monkeypatch.setenv("PERRIN_THREADS", threads)
    sums = in_threads(lambda n: sum(in_threads(abs, range(n))), range(40))
    assert sums == [n * (n - 1) // 2 for n in range(40)]


@pytest.mark.parametrize("broken", [0, 9])
def test_an_error_surfaces_from_either_end(broken, monkeypatch):
    monkeypatch.setenv("PERRIN_THREADS", "2")
    with pytest.raises(ZeroDivisionError):
        in_threads(lambda n: 1 / (n - broken), range(10))


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_blas_gets_its_threads_back_from_callers_that_overlap():
    with threadpool_limits(2, "blas"):
        before, first, second = blas_threads(), blas_in_one_thread(), blas_in_one_thread()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() <= {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before
