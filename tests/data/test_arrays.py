import subprocess
import sys

import numpy as np
import pandas as pd
import pint
import polars as pl
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from perrin import InputError
from perrin.data.convert import as_tracks

WALK = np.random.default_rng(0).normal(size=(200, 2)).cumsum(axis=0)
X = WALK[:, 0]


@pytest.mark.parametrize("shape", [np.s_[:, 0], np.s_[:, :1], np.s_[:, :]])
@pytest.mark.parametrize("timed", [False, True])
def test_the_callers_arrays_are_neither_changed_nor_shared(shape, timed):
    data, t = np.asfortranarray(WALK)[shape].copy(order="F"), np.arange(200.0)[::-1] + 5
    before = data.copy()
    tracks = as_tracks(data, t=t) if timed else as_tracks(data, dt=1)
    assert_array_equal(data, before)
    assert t[0] == 204
    data[:], t[:] = 0, 0
    assert_array_equal(np.sort(tracks.positions[0]), np.sort(X))
    assert np.ptp(tracks.times) == 199


def test_plain_arrays_load_no_heavy_library():
    script = (
        "import sys, numpy; from perrin.data.convert import as_tracks;"
        "as_tracks(numpy.arange(9.) ** 2, dt='10 ms'); as_tracks([[1, 3, 2]], t=[0, 1, 3]);"
        "assert not {'pandas', 'polars', 'pint', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@given(st.integers(0, 1000))
def test_row_order_and_track_names_do_not_matter(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"track": np.arange(200) // 50, "t": rng.integers(0, 99, 200), "x": X})
    plain = as_tracks(frame)
    mixed = as_tracks(
        frame.assign(track=frame.track.map("c{}".format)).sample(frac=1, random_state=seed)
    )
    assert_array_equal(mixed.positions, plain.positions)
    assert_array_equal(mixed.times, frame.sort_values(["track", "t"]).t)


def test_masks_and_nan_leave_gaps():
    masked = np.ma.masked_equal(np.array([1, 2, -999, 5, 3], np.int16), -999)
    for data in (
        masked,
        [masked],
        [1, 2, np.nan, 5, 3],
        [1, 2, None, 5, 3],
        pl.Series([1, 2, None, 5, 3]),
    ):
        tracks = as_tracks(data, dt=0.5)
        assert tracks.positions.tolist() == [[1, 2, 5, 3]]
        assert (tracks.times.tolist(), tracks.step) == ([0, 0.5, 1.5, 2], 0.5)
        assert tracks.rows.tolist() == [0, 1, 3, 4]


def test_a_repeated_time_is_two_readings_of_one_state():
    for x in ([0, 7, 5, 1], [0, 5, 7, 1]):
        tracks = as_tracks(x, t=[0, 1, 1, 2])
        assert (tracks.positions.tolist(), tracks.times.tolist()) == ([[0, 5, 7, 1]], [0, 1, 1, 2])


def test_an_axis_that_is_constant_in_each_track_is_left_out_and_named():
    tracks = as_tracks([np.insert(WALK, 1, depth, axis=1) for depth in (3, 4)], dt=1)
    assert tracks.axes == ("x", "z")
    assert tracks.notes == ("Left out y, which never changes.",)


@pytest.mark.parametrize(
    ("step", "origin", "dtype"),
    [
        (0.01, 0, "f8"),
        (0.01, 1.7e9, "f8"),
        (3.6e-7, 0.36, "f8"),
        (0.01, 0, "f4"),
        (0.01, 1e4, "f4"),
    ],
)
@pytest.mark.parametrize("kept", [1, 0.5])
def test_a_grid_is_found_through_the_rounding_of_its_type(step, origin, dtype, kept):
    frames = np.flatnonzero(np.random.default_rng(1).random(1000) < kept)[:200]
    tracks = as_tracks(X, t=(origin + frames * step).astype(dtype))
    assert tracks.step == pytest.approx(step, rel=1e-9)
    assert_allclose(np.diff(tracks.times) / step, np.diff(frames), atol=1e-4)


def test_tracks_on_one_grid_keep_their_own_origins():
    tracks = as_tracks([X[:4], X[:3]], t=[0.37 + np.array([0, 0.2, 0.5, 0.7]), [9.0, 9.2, 9.5]])
    assert tracks.step == 0.1
    assert_allclose(tracks.times, [0.37, 0.57, 0.87, 1.07, 9, 9.2, 9.5])


@given(st.integers(0, 1000), st.sampled_from([3, 8, 200]), st.sampled_from([1e-9, 1, 3600]))
def test_uneven_times_are_left_as_they_are(seed, n, unit):
    t = np.random.default_rng(seed).uniform(0.9, 1.1, n).cumsum() * unit
    tracks = as_tracks(X[:n], t=t)
    assert tracks.step is None
    assert_array_equal(tracks.times, t)


def test_a_regular_pattern_of_gaps_is_not_taken_for_rounding():
    t = np.flatnonzero(np.arange(300) % 3)
    assert_array_equal(as_tracks(X, t=t).times, t)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_instants_a_second_apart_in_any_resolution(unit):
    zoned = pd.date_range("2024-03-31 01:59", periods=200, freq="s", tz="Europe/Berlin", unit=unit)
    naive = zoned.tz_convert(None).to_numpy()
    frame = pl.DataFrame({"when": naive.astype("M8[ms]"), "x": X})
    for tracks in (
        as_tracks(X, t=zoned),
        as_tracks(X, t=naive),
        as_tracks(pd.Series(X, zoned)),
        as_tracks(frame),
    ):
        assert (tracks.step, tracks.time_unit) == (1, "s")
        assert_array_equal(tracks.times, np.arange(200))
        assert tracks.epoch == np.datetime64("2024-03-31T00:59")


def test_errors_follow_their_readings():
    tracks = as_tracks([4, np.nan, 2, 1], t=[3, 2, 1, 0], errors=[0.4, np.nan, 0.2, 0.1])
    assert tracks.errors.tolist() == [[0.1, 0.2, 0.4]]


def test_a_filtered_frames_index_is_no_clock_and_columns_can_be_named():
    frame = pd.DataFrame({"a": X, "b": WALK[:, 1]}).iloc[[0, 1, 5, 9]]
    tracks = as_tracks(frame, dt=2, position="b")
    assert_array_equal(tracks.positions[0], frame.b)
    assert tracks.times.tolist() == [0, 2, 4, 6]


def test_a_series_is_the_position_whatever_its_name():
    tracks = as_tracks(pd.Series(X, pd.to_timedelta(np.arange(200) * 20, "ms"), name="T"))
    assert_array_equal(tracks.positions[0], X)
    assert (tracks.step, tracks.time_unit) == (0.02, "s")


def test_pint_and_xarray_bring_their_units():
    units = pint.UnitRegistry()
    tracks = as_tracks([X * units.um, X * units.mm], t=np.arange(200) * 5 * units.ms)
    assert (tracks.length_unit, tracks.time_unit, tracks.step) == ("µm", "ms", 5)
    assert_allclose(tracks.positions[0, 200:], 1000 * X)
    time = ("time", np.arange(200) / 4, {"units": "s"})
    array = xr.DataArray(
        [WALK, -WALK], {"time": time, "space": ["y", "x"]}, ["bead", "time", "space"]
    )
    tracks = as_tracks(array.assign_attrs(units="nm").transpose("space", "time", "bead"))
    assert repr(tracks) == "<Tracks: 2 tracks, 400 readings of x, y in nm, step 0.25 s>"
    assert_array_equal(tracks.positions[0], np.r_[WALK[:, 1], -WALK[:, 1]])
    dataset = xr.Dataset({"x": ("time", X, {"units": "m"})}, {"time": time})
    assert str(as_tracks(dataset)) == "1 track, 200 readings of x in m, step 0.25 s"
    assert_array_equal(as_tracks(xr.DataArray(WALK), dt=1).positions, WALK.T)


def test_select_takes_whole_tracks():
    tracks = as_tracks([X[:3], X[3:8], X[8:12]], dt=1).select([2, 0])
    assert tracks.names.tolist() == [2, 0]
    assert_array_equal(tracks.to_frame().x, np.r_[X[8:12], X[:3]])
    assert tracks.times.tolist() == [0, 1, 2, 3, 0, 1, 2]


@pytest.mark.parametrize(
    ("data", "keywords", "cause"),
    [
        ([], {}, "empty"),
        ([np.nan] * 5, {}, "empty"),
        (pd.DataFrame({"x": []}), {}, "empty"),
        (np.ones(9), {"dt": 1}, "constant"),
        (np.array([1, 2, np.inf, 4]), {"dt": 1}, "row 2 is infinite"),
        ([1, 2], {}, "too short"),
        ([[1], [2], [3]], {}, "too short"),
        (np.array(["1", "b", "c"]), {}, "not an array of real numbers"),
        (X + 1j, {}, "not an array of real numbers"),
        (None, {}, "must be arrays"),
        (WALK.T, {}, "200 axes"),
        ([X, WALK], {}, "same axes"),
        (X, {"dt": -1}, "positive"),
        (X, {"dt": "3 m"}, "not a time"),
        (X, {"dt": 1, "t": X}, "not both"),
        (pd.DataFrame({"t": X, "x": X}), {"t": X}, "its own times"),
        (X, {"t": X[1:]}, "199 times"),
        (X, {"t": np.zeros(200)}, "never advances"),
        ([1, 2, 4], {"t": [0, np.nan, 2]}, "time in row 1"),
        (X, {"errors": -np.abs(X)}, "negative"),
        (X, {"errors": X[1:]}, "not shaped"),
    ],
)
def test_bad_data_is_refused_with_its_cause(data, keywords, cause):
    with pytest.raises(InputError, match=cause):
        as_tracks(data, **keywords)


def test_errors_beside_a_series_leave_it_its_dates():
    days = [0, 1, 2, 8, 9, 31]
    series = pd.Series(X[:6], pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"))
    tracks = as_tracks(series, errors=0.1)
    assert_array_equal(tracks.times, days)
    assert_array_equal(tracks.errors, np.full((1, 6), 0.1))
    framed = pd.Series(X[:6], pd.Index(days[::-1], name="frame"))
    both = as_tracks((framed, framed), errors=[np.arange(6), 2], dt=0.5)
    assert_array_equal(both.times, np.tile(days, 2) / 2)
    assert_array_equal(both.errors[0], [5, 4, 3, 2, 1, 0, *[2] * 6])
    with pytest.raises(InputError, match="not shaped like the data"):
        as_tracks(series, errors=np.ones(5))


def test_names_in_bytes_are_utf_8():
    assert as_tracks({"track": np.array(["célula".encode()] * 3), "x": X[:3]}).names == ["célula"]
