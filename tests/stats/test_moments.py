import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import stdtrit
from scipy.stats import ttest_ind

from perrin import InputError, stats
from perrin.stats.moments import mean_and_std


@pytest.mark.parametrize("name", ["Lew", "Mavro", "NumAcc1", "NumAcc3"])
def test_certified_values(real_data, name):
    lines = (real_data / "statistics" / f"nist_{name}.dat").read_text().splitlines()
    mean, std, lag_one = (float(line.split(":")[1].split()[0]) for line in lines[40:43])
    x = np.loadtxt(lines[60:])
    assert stats.mean(x) == pytest.approx(mean, rel=1e-14)
    assert stats.std(x) == pytest.approx(std, rel=1e-9)
    assert stats.acf(x, max_lag=1)[1] == pytest.approx(lag_one, rel=1e-10)


@pytest.mark.parametrize(("scale", "origin"), [(1, 0), (1e-200, 0), (1e200, 0), (1, 1e15)])
def test_moments_at_any_scale_and_origin(scale, origin):
    x = np.array([1, 2, np.nan, 3, 6]) * scale + origin
    assert stats.mean(x) == pytest.approx(3 * scale + origin, rel=1e-15, abs=0)
    assert stats.std(x) == pytest.approx(np.sqrt(14 / 3) * scale, rel=1e-14, abs=0)
    np.testing.assert_allclose(
        stats.standardize(x), np.array([-2, -1, np.nan, 0, 3]) / np.sqrt(14 / 3), atol=1e-15
    )


def test_columns_masks_and_narrow_types():
    table = np.array([[30000, 1], [32000, 3]], np.int16)
    np.testing.assert_array_equal(stats.mean(table), [31000, 2])
    np.testing.assert_array_equal(stats.mean(pd.DataFrame(table, columns=["a", "b"])), [31000, 2])
    assert stats.mean(np.ma.masked_equal([1, -999, 3], -999)) == 2
    assert stats.std([0.1] * 7) == 0


@pytest.mark.parametrize(
    ("function", "x", "cause"),
    [
        (stats.mean, [], "Too few"),
        (stats.mean, [np.nan], "NaN"),
        (stats.mean, [1, np.inf], "row 1 is infinite"),
        (stats.mean, ["a"], "not an array of real numbers"),
        (stats.std, [1], "Too few"),
        (stats.standardize, np.array([[1, 2], [3, 2]]), "column 1 is constant"),
        (stats.acf, [2, 2, 2, 2], "constant"),
        (stats.autocorrelation, [1, np.nan], "NaN"),
    ],
)
def test_bad_input_is_named(function, x, cause):
    with pytest.raises(InputError, match=cause):
        function(x)


def test_a_mean_does_not_load_the_compiler():
    code = "import perrin, sys; perrin.stats.mean([1, 2]); sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("tracks", [1, 3, 40])
def test_standard_errors_cover_under_autocorrelation(relaxing, holed, tracks):
    starts = np.linspace(0, 6000, tracks + 1).astype(int)
    runs = np.array([mean_and_std(holed(relaxing(0.9, 6000), 0.3), starts) for _ in range(300)])
    misses = np.abs(runs[:, :, 0] - [0, 1])
    widths = stdtrit(runs[:, :, 2], 0.975) * runs[:, :, 1]
    np.testing.assert_allclose(np.mean(misses < widths, axis=0), 0.95, atol=0.04)
    assert np.mean(misses[:, 0] < 1.96 / np.sqrt(4200)) < 0.6


@pytest.mark.parametrize(
    ("n", "correlation", "noise"),
    [(6, 0, 0), (30, 0, 0), (1000, 0, 0), (500, 0.98, 0), (1000, 0.98, 0), (1000, 0.98, 2)],
)
def test_a_means_interval_covers_on_short_records(relaxing, rng, n, correlation, noise):
    records = (relaxing(correlation, n) + noise * rng.normal(size=n) for _ in range(1000))
    ends = np.array([mean_and_std(x, np.array([0, n]))[0].interval(0.95) for x in records])
    assert np.mean(ends.prod(axis=1) < 0) == pytest.approx(0.95, abs=0.025)


def test_summary_of_a_long_record_and_of_tracks_in_any_order(relaxing):
    found = stats.summary(relaxing(0.9, 200_000), level=0.6827)
    assert found.mean_stderr == pytest.approx(np.sqrt(19 / 200_000), rel=0.06)
    assert found.mean_high - found.mean == pytest.approx(found.mean_stderr, rel=0.01)
    tracks = [relaxing(0.5, 200) + offset for offset in (0, 3, -2)]
    errors = [stats.summary(order).mean_stderr for order in (tracks, tracks[::-1])]
    assert errors[0] == pytest.approx(errors[1])
    assert errors[0] > 0.5


def test_groups_that_do_not_differ_seldom_seem_to(relaxing):
    pairs = [(relaxing(0.9, 1500), relaxing(0.9, 1000)) for _ in range(300)]
    ours = [stats.compare_groups({"a": a, "b": b}).groups[1].p_value for a, b in pairs]
    assert 0.015 < np.mean(np.array(ours) < 0.05) < 0.085
    assert np.mean([ttest_ind(a, b).pvalue < 0.05 for a, b in pairs[:50]]) > 0.4


def test_labels_choose_the_groups(rng):
    labels = rng.choice(["a", "b", "c"], 3000)
    x = rng.normal(size=3000) + (labels == "c")
    a, b, c = stats.compare_groups(x, by=labels).groups
    assert a.mean == pytest.approx(x[labels == "a"].mean())
    assert b.low < 0 < b.high
    assert 0.8 < c.low < 1 < c.high


@pytest.mark.parametrize("labels", [["a", "b", None], [1, 2, np.nan], ["a", "b", ""]])
def test_readings_without_a_label_are_left_out(rng, labels):
    table = pd.DataFrame({"x": rng.normal(size=60), "group": labels * 20})
    for found in stats.compare_groups(table.x, table.group), stats.compare_groups(table, "group"):
        means = [group.mean for group in found.groups]
        assert means == pytest.approx([table.x[::3].mean(), table.x[1::3].mean()])


def test_the_sd_of_two_values_is_not_exact():
    assert stats.compare_groups({"a": [1, 2], "b": [2, 4]}).groups[0].std_stderr > 0.3
    assert stats.summary([0, 1] * 10).std_stderr == pytest.approx(0.0186, rel=0.01)


def test_a_date_divides_the_record_whatever_the_row_order(rng):
    days = pd.date_range("2020-01-01", periods=200, freq="D").to_numpy()
    x, order = rng.normal(size=200) + 5 * (np.arange(200) >= 60), rng.permutation(200)
    before, after = stats.before_after(x[order], "2020-03-01", t=days[order]).groups
    assert (before.n, after.n) == (60, 140)
    assert after.difference == pytest.approx(x[60:].mean() - x[:60].mean())
    assert stats.before_after(x, 6.0, dt=0.1).groups[0].n == 60
    for when, cause in [("01/03/2020", "not a date"), ("2030-01-01", "lie after")]:
        with pytest.raises(InputError, match=cause):
            stats.before_after(x, when, t=days)
    with pytest.raises(InputError, match="no time zone"):
        stats.before_after(x, "2020-03-01", t=days, zone="Europe/Bonn")


def test_labels_follow_the_rows_of_a_table():
    x = np.random.default_rng(0).normal(size=(50, 2)) + np.array([0, 5])
    frame = pd.DataFrame({"track": [0, 1] * 50, "t": np.arange(100) // 2, "x": x.ravel()})
    found = stats.compare_groups(frame, by=np.array(["a", "b"] * 50)).to_dict()
    assert found == stats.compare_groups(frame.assign(kind=["a", "b"] * 50), by="kind").to_dict()


@pytest.mark.parametrize("axis", [None, "x"])
def test_labels_follow_a_shuffled_series(relaxing, rng, axis):
    labels = np.repeat(["a", "b"], 200)
    series = pd.Series(relaxing(0.8, 400) + 9 * (labels == "b"), pd.date_range("2020", periods=400))
    order = rng.permutation(400)
    found = stats.compare_groups(series.iloc[order], labels[order], axis=axis).groups[1]
    assert found == stats.compare_groups(series.to_numpy(), labels).groups[1]


def test_nan_among_words_is_no_group(rng):
    groups = stats.compare_groups(rng.normal(size=30), ["a", "b", np.nan] * 10).groups
    assert [group.name for group in groups] == ["a", "b"]


def test_the_split_is_on_the_datas_own_clock(rng):
    series = pd.Series(rng.normal(size=48), pd.date_range("2020-01-01", periods=48, freq="h"))
    assert stats.before_after(series, "2020-01-02", zone="Asia/Tokyo").groups[0].n == 24
    times = (np.arange(48) - 20) * 1e-6
    assert stats.before_after(series.to_numpy(), -1e-5, t=times).groups[0].n == 10


@pytest.mark.parametrize("when", ["2020-01-02", "2020-01-01T15:00Z"])
@pytest.mark.parametrize("own_zone", [None, "Asia/Tokyo"])
def test_times_with_no_zone_are_those_of_the_zone_given(when, own_zone):
    hours = pd.date_range("2020-01-01", periods=72, freq="h", tz=own_zone)
    x = np.random.default_rng(0).normal(size=72)
    for t in (hours, list(hours), hours if own_zone else hours.to_numpy()):
        assert stats.before_after(x, when, t=t, zone="Asia/Tokyo").groups[0].n == 24


@pytest.mark.parametrize("index", [np.arange(400) * 0.5, pd.Index(range(400), name="Frame")])
def test_groups_of_a_series_indexed_by_time_do_not_depend_on_the_order_of_rows(index):
    rng = np.random.default_rng(0)
    series = pd.Series(rng.normal(size=400).cumsum(), index)
    labels, order = np.repeat(["a", "b"], 200), rng.permutation(400)
    shuffled = stats.compare_groups(series.iloc[order], by=labels[order])
    assert shuffled.to_dict() == stats.compare_groups(series.to_numpy(), by=labels).to_dict()
