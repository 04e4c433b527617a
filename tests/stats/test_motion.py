import numpy as np
import pytest

from perrin import stats
from perrin.data.convert import as_tracks


def slow_msd(walks, times, step, max_lag):
    sums = np.zeros((len(walks), 2, max_lag))
    for k, (x, t) in enumerate(zip(walks, times, strict=True)):
        for i, j in zip(*np.triu_indices(len(t), 1), strict=True):
            lag, square = round((t[j] - t[i]) / step), np.sum((x[j] - x[i]) ** 2)
            if 1 <= lag <= max_lag and np.isfinite(square):
                sums[k, :, lag - 1] += square, 1
    return sums


@pytest.mark.parametrize("clock", ["even", "gaps", "repeats", "uneven"])
def test_displacements_match_a_loop_over_pairs(rng, clock):
    walks = [rng.normal(size=(n, 2)).cumsum(axis=0) for n in (200, 3, 41)]
    walks[0][5, 1] = np.nan
    gaps = {
        "even": np.ones,
        "gaps": lambda n: rng.integers(1, 4, n),
        "repeats": lambda n: rng.choice([0, 1, 2], n, p=[0.05, 0.8, 0.15]),
        "uneven": lambda n: rng.exponential(size=n),
    }[clock]
    times = [gaps(len(walk)).cumsum() * 0.25 for walk in walks]
    step = np.median(np.concatenate([*map(np.diff, times)])) if clock == "uneven" else 0.25
    sums = slow_msd(walks, times, step, 12)
    pooled, each = stats.msd(walks, 12, t=times), stats.msd_each(walks, 12, t=times)
    np.testing.assert_allclose(pooled.values, np.divide(*sums.sum(axis=0)))
    np.testing.assert_array_equal(each.pairs, sums[:, 1])
    np.testing.assert_allclose(each.values, sums[:, 0] / np.where(sums[:, 1], sums[:, 1], np.nan))


def test_small_steps_far_from_the_origin_in_single_precision(rng):
    walk = (500 + 0.1 * rng.normal(size=(100_000, 2)).cumsum(axis=0)).astype(np.float32)
    assert stats.msd(walk).values[0] == pytest.approx(0.02, rel=0.01)


def test_lags_that_no_pair_spans_are_missing():
    x = np.array([0, np.nan, 2, np.nan, 4, np.nan, 6])
    np.testing.assert_array_equal(stats.msd(x, 4).values, [np.nan, 4, np.nan, 16])


@pytest.mark.parametrize("lengths", [[1500], [150] * 3, range(5, 65, 2)])
def test_bands_cover_random_walks_at_every_lag(rng, lengths):
    runs = [stats.msd([rng.normal(size=(n, 2)).cumsum(0) for n in lengths]) for _ in range(300)]
    covered = np.mean([(r.low < 2 * r.lags) & (2 * r.lags < r.high) for r in runs], axis=0)
    assert covered.min() > 0.88
    assert covered.mean() < 0.975
    as_independent = [abs(r.values / (2 * r.lags) - 1) < 1.96 / np.sqrt(r.pairs) for r in runs]
    assert np.mean(as_independent) < 0.7


def test_bands_cover_a_trap_without_being_wide(relaxing, holed):
    runs = [stats.msd(holed(relaxing(0.8, 2000), 0.3)) for _ in range(300)]
    truth = 2 * (1 - 0.8 ** runs[0].lags[:25])
    covered = [(r.low[:25] < truth) & (truth < r.high[:25]) for r in runs]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)
    assert runs[0].high[-1] < 1.5 * runs[0].values[-1]


def test_neither_track_order_nor_threads_matter(rng, monkeypatch):
    walks = list(rng.normal(size=(700, 100)).cumsum(axis=1))
    first = stats.msd(walks)
    monkeypatch.setenv("PERRIN_THREADS", "1")
    second = stats.msd([walk * 1e-9 + 1e-6 for walk in walks[::-1]])
    np.testing.assert_allclose(second.high, first.high * 1e-18, rtol=1e-9)


def test_thinned_uneven_readings_stay_unbiased(rng, monkeypatch):
    monkeypatch.setattr("perrin.stats.pairs._MOST_SEARCHES", 3e5)
    gaps = rng.exponential(size=200_000)
    result = stats.msd(np.cumsum(rng.normal(size=len(gaps)) * gaps**0.5), 5, t=gaps.cumsum())
    assert result.pairs[0] < 50_000
    np.testing.assert_allclose(result.values, result.lags, rtol=0.05)


def test_velocity_autocorrelation_of_persistent_motion(relaxing, holed):
    tracks = as_tracks([holed(relaxing(0.8, 500).cumsum(), 0.2) for _ in range(200)], dt=0.5)
    result, truth = (
        stats.velocity_autocorrelation(tracks, 10, level=0.999),
        4 * 0.8 ** np.arange(11),
    )
    assert ((result.low < truth) & (truth < result.high)).all()
    assert (result.high - result.low).max() < 0.4


@pytest.mark.parametrize("missing", [0, 0.0002, 0.5])
def test_a_traps_spectrum_has_its_variance_and_corner(relaxing, holed, missing):
    rate, diffusion, dt = 2, 3, 0.01
    x = holed(np.sqrt(diffusion / rate) * relaxing(np.exp(-rate * dt), 1_000_000), missing)
    spectrum = stats.power_spectrum(x, dt=dt)
    assert spectrum.variance == pytest.approx(1.5, rel=0.04)
    assert np.trapezoid(spectrum.values, spectrum.frequencies) == pytest.approx(1.5, rel=0.08)
    assert spectrum.corner == pytest.approx(0.318, rel=0.06)


def test_a_tone_keeps_its_variance_at_any_frequency():
    for frequency in np.linspace(0.05, 0.45, 37):
        spectrum = stats.power_spectrum(np.sin(2 * np.pi * frequency * np.arange(4000)))
        assert spectrum.variance == pytest.approx(0.5, rel=0.01)
        assert np.trapezoid(spectrum.values, spectrum.frequencies) == pytest.approx(0.5, rel=0.2)


def test_power_folds_back_where_every_other_frame_is_missing(rng):
    x = np.where(np.arange(20_000) % 2, np.nan, rng.normal(size=20_000))
    spectrum = stats.power_spectrum(x)
    assert spectrum.frequencies[-1] == pytest.approx(0.25)
    assert spectrum.variance == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize("missing", [0, 0.4])
def test_spectrum_bands_cover(relaxing, holed, missing):
    def covers(factor):
        s = stats.power_spectrum(holed(relaxing(0.8, 8000), missing))
        truth = factor * 2 * 0.36 / (1.64 - 1.6 * np.cos(2 * np.pi * s.frequencies))
        return np.mean((s.low < truth) & (truth < s.high))

    assert np.mean([covers(1) for _ in range(40)]) == pytest.approx(0.95, abs=0.03)
    assert np.mean([covers(2) for _ in range(5)]) < 0.5


def test_a_tone_stands_out_at_uneven_times(rng):
    t = rng.exponential(size=5000).cumsum()
    spectrum = stats.power_spectrum(np.sin(2 * np.pi * 0.05 * t), t=t)
    assert spectrum.frequencies[spectrum.values.argmax()] == pytest.approx(0.05, rel=0.08)
    assert spectrum.variance == pytest.approx(0.5, rel=0.2)
