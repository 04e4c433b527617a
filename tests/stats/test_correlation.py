import numpy as np
import pytest

from perrin import stats


def test_raw_sums(rng):
    np.testing.assert_array_equal(stats.autocorrelation([2, 3, -1]), [-2, 3, 14, 3, -2])
    narrow = stats.autocorrelation(np.array([200, 300, -100], np.int16))
    np.testing.assert_array_equal(narrow, [-20000, 30000, 140000, 30000, -20000])
    long = rng.integers(-30000, 30000, 3000)
    np.testing.assert_array_equal(stats.autocorrelation(long), np.correlate(long, long, "full"))


@pytest.mark.parametrize("max_lag", [0, 50, 4999])
def test_complete_series_give_the_textbook_estimate(relaxing, max_lag):
    x = relaxing(0.9, 5000)
    sums = np.correlate(x - x.mean(), x - x.mean(), "full")[4999:][: max_lag + 1]
    np.testing.assert_allclose(stats.acf(x * 1e-9 + 1e-5, max_lag), sums / sums[0], atol=1e-10)


def test_a_trace_of_jitter_changes_nothing(relaxing, rng):
    x, t = relaxing(0.9, 500), np.arange(500) + rng.normal(size=500) * 1e-4
    np.testing.assert_allclose(stats.acf(x, 40, t=t), stats.acf(x, 40), atol=1e-12)


def test_missing_readings_do_not_dilute_the_correlation(relaxing, holed, rng):
    x = holed(relaxing(0.8, 100_000), 0.5)
    values = stats.acf(x, max_lag=3)
    np.testing.assert_allclose(values, 0.8 ** np.arange(4), atol=0.01)
    rows = rng.permutation(np.flatnonzero(np.isfinite(x)))
    np.testing.assert_allclose(stats.acf(x[rows], 3, t=rows * 3600.0), values)


def test_uneven_times_give_lags_in_time(relaxing, rng):
    fine = relaxing(np.exp(-0.001), 4_000_000)
    rows = np.unique(rng.integers(len(fine), size=40_000))
    x, t = fine[rows], (rows + rng.random(len(rows)) / 2) * 0.001
    result = stats.correlogram(x, 20, t=t)
    np.testing.assert_allclose(result.values, np.exp(-result.lags), atol=0.04)
    assert stats.correlation_time(x, t=t) == pytest.approx(1, rel=0.15)


@pytest.mark.parametrize("missing", [0, 0.5])
def test_correlation_time_is_the_relaxation_time(relaxing, holed, missing):
    x = holed(relaxing(np.exp(-0.02), 1_000_000), missing)
    assert stats.correlation_time(x, dt=0.01) == pytest.approx(0.5, rel=0.08)


@pytest.mark.parametrize("lengths", [[500], range(4, 24)])
def test_white_noise_stays_in_its_band(relaxing, holed, lengths):
    def inside(correlation):
        result = stats.correlogram([holed(relaxing(correlation, n), 0.1) for n in lengths], 5)
        return ((result.white_low < result.values) & (result.values < result.white_high))[1:]

    assert np.mean([inside(0) for _ in range(200)]) == pytest.approx(0.95, abs=0.025)
    assert np.mean([inside(0.5)[0] for _ in range(20)]) < 0.2


@pytest.mark.parametrize(("period", "burst"), [(100, 10), (300, 3)])
def test_readings_in_bursts_keep_their_correlation_time(relaxing, period, burst):
    frames = np.flatnonzero(np.arange(4000 * period) % period < burst)
    x = relaxing(np.exp(-1 / (3 * period)), 4000 * period)[frames]
    assert stats.correlation_time(x, t=frames) == pytest.approx(3 * period, rel=0.2)
