from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from perrin import InputError
from perrin.data.convert import as_tracks


def series(stamps, separator=";"):
    return f"Date{separator}Level\n" + "".join(
        f"{s}{separator}{i * i % 7}\n" for i, s in enumerate(stamps)
    )


@pytest.mark.parametrize(
    "form",
    [
        "%F",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d-%b-%y",
        "%d %B %Y",
        "%b %d, %Y",
        "%A, %B %dth %Y",
        "%F 00:00:00-05:00",
    ],
)
def test_dates_in_any_usual_form(read_text, form):
    tracks = read_text(series(f"{datetime(1962, 1, day):{form}}" for day in (11, 12, 15, 16)))
    assert (tracks.times.tolist(), tracks.time_unit) == ([0, 1, 4, 5], "day")
    assert tracks.epoch == np.datetime64("1962-01-11")


@pytest.mark.parametrize(
    "form",
    [
        "%FT%T",
        "%FT%T.000Z",
        "%F %R+01:00",
        "%d.%m.%Y, %R Uhr",
        "%m/%d/%Y %I:%M:%S %p",
        "%T",
        "%F %T UTC",
    ],
)
def test_clock_times_across_midnight(read_text, form):
    stamps = [datetime(2024, 1, 20, 23, 30) + timedelta(minutes=20 * i) for i in (0, 1, 2, 4)]
    tracks = read_text(series(f"{stamp:{form}}" for stamp in stamps))
    assert (np.diff(tracks.times).tolist(), tracks.time_unit) == ([1200, 1200, 2400], "s")


@pytest.mark.parametrize(
    "text",
    [
        "Date,Time,x\n2024-01-20,23:00,1\n2024-01-21,00:00,3\n2024-01-21,02:00,2\n",
        "2024-01-20 23:00:00 1\n2024-01-21 00:00:00 3\n2024-01-21 02:00:00 2\n",
        "year,month,day,hour,flow\n2024,1,20,23,1\n2024,1,21,0,3\n2024,1,21,2,2\n",
    ],
)
def test_a_stamp_spread_over_columns(read_text, text):
    assert read_text(text).times == pytest.approx([0, 1 / 24, 3 / 24])


@pytest.mark.parametrize(
    ("minutes", "step", "unit"), [(1, 60, "s"), (30, 1800, "s"), (60, 1 / 24, "day")]
)
def test_steps_of_an_hour_or_more_are_days(read_text, minutes, step, unit):
    stamps = [datetime(2024, 1, 20) + timedelta(minutes=minutes * i) for i in (0, 1, 2, 4)]
    # The second track's readings fall between those of the first.
    later = [stamp + timedelta(seconds=20) for stamp in stamps]
    rows = [f"{i // 4},{stamp},{i * i}\n" for i, stamp in enumerate(stamps + later)]
    for tracks in (read_text("track,time,x\n" + "".join(rows)), as_tracks([1, 3, 2, 5], t=stamps)):
        assert (tracks.step, tracks.time_unit) == (pytest.approx(step), unit)
        assert tracks.times[:4] == pytest.approx(np.array([0, 1, 2, 4]) * step)


@pytest.mark.parametrize(
    ("text", "times", "unit"),
    [
        ("Year,Month,x\n2023,Jan,1\n2023,Feb,3\n2023,Mar,2\n", [0, 31, 59], "day"),
        ("observation_date,x\n45292,1\n45293,3\n45295,2\n", [0, 1, 3], "day"),
        ("Quarter,x\n2023-Q3,2\n2023-Q2,3\n2023-Q1,1\n", [0, 90, 181], "day"),
        ("t,x\n0 days 00:00:00,1\n0 days 23:00:00,3\n1 days 00:00:01,2\n", [0, 82800, 86401], "s"),
        ("time (mm:ss),x\n00:50,1\n01:00,3\n01:10,2\n", [50, 60, 70], "s"),
        ("Time point (min),x\n0,1\n5,3\n10,2\n", [0, 5, 10], "min"),
        (
            "Price,Close,High,Low,Open\nTicker,1.HK,1.HK,1.HK,1.HK\nDate,,,,\n"
            "2024-01-02,1,4,0,2\n2024-01-03,3,4,0,2\n2024-01-05,2,4,0,2\n",
            [0, 1, 3],
            "day",
        ),
    ],
)
def test_other_clocks(read_text, text, times, unit):
    tracks = read_text(text)
    assert (tracks.times.tolist(), tracks.time_unit) == (times, unit)
    assert tracks.positions.tolist() == [[1, 3, 2]]


def test_dates_of_either_order_need_the_option(read_text):
    text = series(["01/02/2024", "01/03/2024", "01/04/2024"])
    with pytest.raises(InputError, match="--dates day-first or month-first"):
        read_text(text)
    assert read_text(text, dates="day-first").times.tolist() == [0, 29, 60]
    assert read_text(text, dates="month-first").times.tolist() == [0, 1, 2]


def test_an_impossible_date_is_named(read_text):
    with pytest.raises(InputError, match="line 4, '2023-02-30'"):
        read_text(series(["2023-02-27", "2023-02-28", "2023-02-30", "2023-03-01"]))


def test_local_stamps_through_the_end_of_summer_time(read_text):
    start, berlin = datetime(2023, 10, 28, 22, tzinfo=UTC), ZoneInfo("Europe/Berlin")
    stamps = [f"{(start + timedelta(minutes=30 * i)).astimezone(berlin):%F %R}" for i in range(12)]
    assert read_text(series(stamps)).times.tolist() == list(range(0, 21_600, 1800))
    tracks = read_text(series(stamps[:1] + stamps[2:]), zone="Europe/Berlin")
    assert tracks.times.tolist() == [0, *range(3600, 21_600, 1800)]


def test_trading_days_are_calendar_time_or_a_step_a_row(read_text):
    text = series(f"2024-01-{day:02}" for day in (15, 12, 11, 10, 9, 8, 5))
    tracks = read_text(text)
    assert tracks.times.tolist() == [0, 3, 4, 5, 6, 7, 10]
    by_row = read_text(text, clock="rows")
    assert by_row.times.tolist() == list(range(7))
    assert by_row.positions.tolist() == tracks.positions.tolist()
    assert read_text(text, dt="1/252").times == pytest.approx(np.arange(7) / 252)


def test_age_runs_into_the_past(read_text):
    tracks = read_text("Depth (m),Age (years BP),Dust\n1.1,100,5\n2.3,120,7\n3.2,140,4\n")
    assert (tracks.times.tolist(), tracks.positions.tolist()) == ([-140, -120, -100], [[4, 7, 5]])


@pytest.mark.parametrize("way", [1, -1])
def test_a_long_pause_within_a_day_is_no_step_back(read_text, way):
    stamps = ["0:00", "0:30", "1:00", "2:00", "8:00", "22:00", "23:00", "1:00"]
    rows = [f"{stamp};{i}" for i, stamp in enumerate(stamps)][::way]
    tracks = read_text("\n".join(["Time;Level", *rows]))
    assert tracks.positions[0].tolist() == list(range(8))
    assert (np.diff(tracks.times) / 3600).tolist() == [0.5, 0.5, 1, 6, 14, 1, 2]


def test_tracks_that_each_cross_midnight_share_a_clock(read_text):
    stamps = ["23:00", "23:30", "0:00", "1:00"]
    rows = [f"{name};{stamp};{i * i}" for name in "ab" for i, stamp in enumerate(stamps)]
    times = read_text("\n".join(["track;Time;x", *rows])).times / 3600
    assert times.tolist() == [23, 23.5, 24, 25] * 2
