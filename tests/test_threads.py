import pytest

from perrin.threads import in_threads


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
