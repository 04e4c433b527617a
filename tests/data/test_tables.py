"""A table as people save or type it reads as the clean one does, or is refused by its line."""

from compression import gzip, zstd

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import perrin
from perrin import InputError
from perrin.data.read import read_columns

CLEAN = "t (s),x (µm)\n0,1234.5\n0.5,-2.25\n1,3\n1.5,0.125\n"
ROWS = CLEAN.partition("\n")[2]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "bars": CLEAN.replace(",", " | "),
    "decimal commas": EUROPEAN,
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "quoted": "".join(f'"{line}"\n'.replace(",", '", "') for line in CLEAN.splitlines()),
    "padded capitals": " TIME [s] , X_um \n" + ROWS,
    "units row": "t,x\ns,um\n" + ROWS,
    "units in cells": "t,x\n0 s,1234.5 um\n0.5 s,-2.25 µm\n1 s,3um\n1.5 s,0.125 um\n",
    "title": "Bead 3, run 2\n\nExported,2024-01-05\nRate,2\n" + CLEAN,
    "commented header": "# saved by numpy\n# t (s),x (um)\n" + ROWS,
    "legend": "% 1: time (s)\n% 2: height (um)\n" + ROWS,
    "empty rows": CLEAN.replace("\n", "\n\n,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "totals": CLEAN + "Total,1235.375\nSource: our lab\n",
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "remark over two lines": CLEAN.replace(")\n", "),remark\n").replace(",3\n", ',3,"a,\nb"\n'),
    "wrapped headings": '"t\n(s)","x\n(µm)"\n' + ROWS,
    "quotes in a title": 'Run "A\nin a 2" dish, 3" deep, 1" wide\n' + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zstd": zstd.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike(read_text, form):
    tracks = read_text(FORMS[form])
    assert tracks.positions.tolist() == [[1234.5, -2.25, 3, 0.125]]
    assert tracks.times.tolist() == [0, 0.5, 1, 1.5]
    assert (tracks.length_unit, tracks.time_unit) == ("µm", "s")


@pytest.mark.parametrize("mark", ["", "NaN", "NA", "n/a", "#N/A", ".", "-", "null", "-9999"])
def test_missing_values_leave_a_gap(read_text, mark):
    tracks = read_text(f"x,t\n1,0\n{mark},1\n4,2\n3,3\n")
    assert tracks.times.tolist() == [0, 2, 3]
    assert "line 3" in tracks.notes[-1]


@pytest.mark.parametrize(
    ("text", "x"),
    [
        ("x\n1,5\n2,25\n3\n", [1.5, 2.25, 3]),
        ("-0,5\n2,25\n3,05\n", [-0.5, 2.25, 3.05]),
        ("0,5\n1,7\n2,3\n", [5, 7, 3]),
        ("5 0.0\n7 0.1\n3 0.2\n", [5, 7, 3]),
        ("3 0.2\n7 0.1\n5 0.0\n", [5, 7, 3]),
        ("1 0.0 5\n2 0.1 7\n3 0.2 3\n", [5, 7, 3]),
        ("120 cm\n121 cm\n119 cm\n", [120, 121, 119]),
        (",0\n0,5.5\n1,7.5\n2,3.5\n", [5.5, 7.5, 3.5]),
        ('"t" "x"\n"1" 0 5\n"2" 2 7\n"3" 4 3\n', [5, 7, 3]),
        ("Bead in water, third run\n0 5\n1 7\n2 3\n", [5, 7, 3]),
        ("x,y\n0,5\n0.1,7\n0.2,3\n", [5, 7, 3]),
        ("Date,T\n2024-01-01,5\n2024-01-02,7\n2024-01-03,3\n", [5, 7, 3]),
        ("T,time,x\n20,0,5\n22,1,7\n21,2,3\n", [5, 7, 3]),
        ("<DATE>,<CLOSE>\n20240102,5\n20240103,7\n20240104,3\n", [5, 7, 3]),
        ("2024-01-05\nx\n5\n7\n3\n", [5, 7, 3]),
        ("# bead position\n5 0\n7 1\n3 2\n", [5, 7, 3]),
        (
            "".join(f"{i * 7 % 10} {(i * 7 % 10) ** 2 % 7}\n" for i in range(10)),
            [0, 1, 4, 2, 2, 4, 1, 0, 1, 4],
        ),
        ("x\n5\n7\n3\n6\n21\n", [5, 7, 3, 6]),
        ("name,height\na,5\nb,7\nc,3\nMean,5\n", [5, 7, 3]),
    ],
)
def test_the_position_is_found(read_text, text, x):
    assert read_text(text).positions.tolist() == [x]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("\ufeff", "empty"),
        ("1\n3", "too short"),
        ("t,x\n", "no numbers"),
        ("about 0.5\n1\n3\n2\n", "line 1, 'about 0.5'"),
        ("<0.5\n1\n3\n2\n", "line 1, '<0.5'"),
        ("height (cm)\npending\n1\n3\n2\n", "line 2, 'pending'"),
        ("t;x\n0;1.200\n1;1.254\n2;980\n", "line 2.*--decimal"),
        ("1.5,2.5,oops,4.4,2.2,1.0\n", "line 1, 'oops'"),
        ("a,b\nc,d\n", "no numbers"),
        (CLEAN.replace(",3\n", ",about 3\n"), "line 4, 'about 3'"),
        (CLEAN.replace("1234.5", "#DIV/0!"), "line 2, '#DIV/0!'"),
        ("about 0,5\n1,7\n2,3\n3,4\n", "line 1, 'about 0'"),
        (CLEAN + ",1235.375\n", "time in line 6"),
        (CLEAN + CLEAN, "line 6"),
        (CLEAN.replace("-2.25", "-2,25"), "Line 3 has 3 cells"),
        ("t x y\n0 1 2\n1 2\n2 3 4\n3 1 1\n", "Line 3 has 2 cells"),
        (CLEAN.replace(",3\n", ',"3\n'), "Line 4 has a quote"),
        ("t,x\n0,1 cm\n1,2 cm\n2,3 m\n", "line 4.*unit"),
        ("t\tx\n0\t1,234\n1\t1,236\n2\t1,231\n", "--decimal"),
        ("t;x\n0,5;1.234\n1,5;1.236\n2,5;999\n", "--decimal"),
        ("t,a,b\n0,1,5\n1,3,2\n2,2,4\n", r"\(a, b\).*--position"),
        ("t,x (px),x (um)\n0,1,5\n1,3,2\n2,2,4\n", "--position 2 or 3"),
        ("t\t\tx\t\ty\n0\t\t1\t5\n1\t\t3\t2\n2\t\t2\t4\n", "line up"),
        ("0,\n1,\n2,\n", "--position"),
        (
            "which,t,level\n" + "".join(f"{'abc'[i // 9]},{i % 9},{i * i}\n" for i in range(27)),
            "--track",
        ),
    ],
)
def test_doubt_is_refused_with_its_place(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("oops\n1\n3\n2\n", "Took 'oops' in line 1 as the heading."),
        ("t,x,y\n0,1,4\n1,3,5\n2,2,7\n3,4", "1 reading with an axis missing, from line 5."),
        ("track,t,x\nA,0,1\nA,1,3\na,2,2\nA,3,5\n", "'A' and 'a' under track are kept apart"),
        ("time,x\n00:58,1\n00:59,3\n01:00,2\n", "hours and minutes"),
    ],
)
def test_what_could_be_otherwise_is_said(read_text, text, note):
    assert note in read_text(text).notes[0]


@pytest.mark.parametrize(
    ("index", "step"),
    [("0 1 2", 1), ("0 10 20", 10), ("0.0 0.5 1.0", 0.5), ("2024-01-01 2024-01-03 2024-01-05", 2)],
)
def test_a_saved_series_keeps_its_heading(read_text, index, step):
    rows = "".join(f"{at},{x}\n" for at, x in zip(index.split(), [1.5, 3.5, 2], strict=True))
    tracks = read_text(",level (cm)\n" + rows)
    assert (tracks.positions.tolist(), tracks.length_unit) == ([[1.5, 3.5, 2]], "cm")
    assert tracks.step == step


def test_a_first_row_that_counts_is_data_under_headings(read_text):
    tracks = read_text("t,x,y\n0,1,2\n0.1,1.5,2.5\n0.2,1.25,3.5\n")
    assert tracks.positions.tolist() == [[1, 1.5, 1.25], [2, 2.5, 3.5]]


def test_a_frame_that_every_row_lacks_stays_a_gap(read_text):
    tracks = read_text("1.5,2.5,,4.5,3.5\n9.5,8.5,,7.5,9.0\n", layout="rows")
    assert tracks.times.tolist() == [0, 1, 3, 4] * 2


def test_a_decimal_comma_may_show_late(read_text):
    text = "t;x\n" + "".join(f"{t};{t % 7}\n" for t in range(500)) + "500;2,5\n"
    assert read_text(text).positions[0, -1] == 2.5


def test_options_settle_doubt(read_text):
    text = "t\tx\n0\t1,234\n1\t1,236\n2\t1,231\n3\tERR\n"
    assert read_text(text, decimal=",", missing="err").positions[0, 0] == 1.234
    assert read_text(text, decimal=".", missing="err").positions[0, 0] == 1234
    tracks = read_text("7 0 5\n9 0 1\n7 1 2\n9 1 4\n7 3 3\n7 4 1\n", track=1, position=3)
    assert (tracks.names.tolist(), tracks.times.tolist()) == ([7, 9], [0, 1, 3, 4, 0, 1])


@pytest.mark.parametrize(("digits", "rate"), [(".5g", 145), (".2f", 145), (".2f", 30)])
def test_rounded_stamps_are_recognised_as_an_even_grid(read_text, digits, rate):
    x = np.random.default_rng(0).normal(size=16_000).round(3)
    lines = [f"{value} {i / rate:{digits}}\n" for i, value in enumerate(x)]
    for text in ("".join(lines), "".join(lines[::-1])):
        tracks = read_text(text)
        assert tracks.step == pytest.approx(1 / rate, rel=1e-5)
        assert_array_equal(tracks.positions[0], x)
        assert "even grid" in tracks.notes[0]


def test_dt_replaces_the_step_and_keeps_the_gaps(read_text):
    assert read_text("frame,x\n0,1\n2,3\n6,2\n", dt=0.5).times.tolist() == [0, 1, 3]
    assert read_text("frame,x\n0,1\n2,3\n6,2\n").step == 1
    assert read_text("t,x\n0,1\n10,3\n30,2\n", dt=0.5).times.tolist() == [0, 0.5, 1.5]
    with pytest.raises(InputError, match="uneven"):
        read_text("t,x\n0,1\n1.013,3\n1.47,2\n4.1,5\n", dt=1)


@pytest.mark.parametrize("layout", ["rows", "columns"])
@pytest.mark.parametrize("padding", ["nan", ""])
def test_a_grid_holds_a_track_a_row_or_a_column(read_text, layout, padding):
    grid = (
        np.random.default_rng(2).normal(size=(25, 40)).cumsum(axis=1) + 9 * np.arange(25)[:, None]
    )
    grid[np.arange(40) > 15 + np.arange(25)[:, None]] = np.nan
    lines = [",".join(map(str, row)) for row in (grid if layout == "rows" else grid.T)]
    tracks = read_text("\n".join(line.replace("nan", padding).rstrip(",") for line in lines))
    assert np.diff(tracks.starts).tolist() == list(range(16, 41))
    assert_array_equal(tracks.positions[0], grid[~np.isnan(grid)])


def test_numbered_columns_are_tracks(read_text):
    tracks = read_text("t,x1,y1,x2,y2\n0,1,2,5,6\n1,2,4,7,5\n2,0,3,,\n")
    assert tracks.positions.tolist() == [[1, 2, 0, 5, 7], [2, 4, 3, 6, 5]]
    tracks = read_text("id,0,10,20,30\na,1,2,4,3\nb,9,7,8,6\n", layout="rows")
    assert (tracks.names.tolist(), tracks.step) == (["a", "b"], 10)


def test_angles_are_unwrapped_or_their_wraps_named(read_text):
    angle = np.random.default_rng(3).normal(5, 10, 300).cumsum()
    text = "angle\n" + "\n".join(map(str, angle % 360))
    assert_allclose(np.diff(read_text(text, period=360).positions[0]), np.diff(angle), atol=1e-9)
    wraps = np.count_nonzero(np.diff(angle // 360))
    assert f"wrap around {wraps} times" in read_text(text).notes[-1]


def test_longitude_and_latitude_become_metres(read_text):
    text = "t,Latitude,Longitude\n0,60,179.995\n1,60,-179.995\n2,60.01,-179.995\n"
    tracks = read_text(text)
    # At 60 degrees north, a degree is 55,800 m along the parallel and 111,412 m along the meridian.
    assert_allclose(np.diff(tracks.positions), [[558.0, 0], [0, 1114.12]], atol=0.1)
    with pytest.raises(InputError, match="not lengths"):
        read_text(text, position="latitude")
    with pytest.raises(InputError, match="flat map"):
        read_text(text.replace("60.01", "10"))


def test_labels_and_logarithms(read_text):
    text = "drug,track,t,x,sd\nA,1,0,1,.1\nA,1,1,2,.1\nB,1,0,4,.1\nB,1,1,8,.1\n"
    tracks = read_text(text, by="drug", log=True, errors="sd")
    assert tracks.labels["drug"].tolist() == ["A", "B"]
    assert tracks.logged
    assert_allclose(np.exp(tracks.positions), 0.1 / tracks.errors)


@pytest.mark.parametrize("fault", [None, "\n", "# pause\n", "7,1e9,oops,z\n", "7,1e9,1,5,z\n"])
def test_a_large_file_reads_as_a_small_one(read_text, fault):
    x = np.random.default_rng(4).normal(size=40_000)
    lines = [f"{i % 2},{i // 2},{value},z\n" for i, value in enumerate(x)]
    lines.insert(30_000, fault or "")
    text = "A title\ntrack,frame,x,remark\n" + "".join(lines)
    if fault and "1e9" in fault:
        with pytest.raises(InputError, match="ine 30003"):
            read_text(text)
    else:
        tracks = read_text(text)
        assert_array_equal(tracks.positions[0], np.r_[x[::2], x[1::2]])
        assert tracks.rows[-1] == 40_002 + bool(fault)


def test_columns_of_a_table_that_has_no_time(tmp_path):
    (path := tmp_path / "people.csv").write_text("age,mass,group\n31,  70.5, a\n45,  , b\n")
    assert list(read_columns(path)[0]) == ["age", "mass"]
    assert_array_equal(read_columns(path, ["MASS"])[0]["mass"], [70.5, np.nan])


@pytest.mark.parametrize("spare", ["", ",z"], ids=["every column used", "one spare"])
@pytest.mark.parametrize("place", ["within a block", "first of a block", "last"])
def test_a_cell_too_many_is_found_anywhere_in_a_large_file(read_text, spare, place):
    lines = [f"{i:06},{i % 7}.125{spare}\n" for i in range(150_000)]
    heading = f"t,x{spare}\n"
    first_of_block = (2**20 - len(heading)) // len(lines[0]) + 1
    row = {"within a block": 50_000, "first of a block": first_of_block, "last": 149_999}[place]
    lines[row] = lines[row].replace(".", ",")
    with pytest.raises(InputError, match=f"ine {row + 2} "):
        read_text(heading + "".join(lines))


@pytest.mark.parametrize("row", ["\n", "000000\n"], ids=["blank", "short"])
def test_a_block_that_opens_with_an_odd_row_loses_nothing_else(read_text, row):
    lines = [f"{i:06},{i % 7}.125\n" for i in range(1, 150_001)]
    lines.insert((2**20 - 4) // len(lines[0]) + 1, row)
    tracks = read_text("t,x\n" + "".join(lines))
    assert_array_equal(tracks.positions[0], np.arange(1, 150_001) % 7 + 0.125)


def test_names_that_look_like_one_number_stay_apart_in_a_large_file(read_text):
    rows = "".join(f"1.{k},{t},{t * k % 7}.125\n" for k in range(1, 21) for t in range(4000))
    assert len(rows) > 1 << 20
    tracks = read_text("track,t,x\n" + rows)
    assert sorted(tracks.names) == sorted(f"1.{k}" for k in range(1, 21))


def test_zero_as_a_missing_position_is_still_a_name_and_a_time(read_text):
    rows = [f"{k},{t},{x}" for k in (0, 1) for t, x in enumerate([1, 0, 3, 2])]
    tracks = read_text("\n".join(["track,frame,x", *rows]), missing=0)
    assert_array_equal(tracks.names, [0, 1])
    assert_array_equal(tracks.times, [0, 2, 3] * 2)


def test_a_loggers_mark_is_missing_in_any_column(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n50,-999\n-999,0\n51,999\n52,5\n")
    found, notes = read_columns(tmp_path / "a.csv")
    assert_array_equal([*found.values()], [[50, np.nan, 51, 52], [-999, 0, 999, 5]])
    assert notes == ["Took -999 under a as a missing value."]


def test_an_encoding_that_was_given_is_never_replaced(read_text):
    content = ("track,x\n" + "".join(f"клетка,{x}\n" for x in (1, 3, 2))).encode("cp1251")
    assert read_text(content, encoding="cp1251").names[0] == "клетка"
    with pytest.raises(InputError, match="utf-8"):
        read_text(content, encoding="utf-8")


def test_a_drifting_track_is_not_taken_for_the_times(read_text):
    grid = 1 + np.random.default_rng(0).uniform(-0.02, 0.02, (5, 30))
    rows = [",".join(map(str, row)) for row in grid.cumsum(axis=1)]
    assert read_text("\n".join(rows), layout="rows").n_tracks == 5
    timed = read_text("\n".join([",".join(map(str, range(0, 60, 2))), *rows]), layout="rows")
    assert (timed.n_tracks, timed.step) == (5, 2)


def test_a_wide_track_ends_with_its_last_axis(read_text):
    tracks = read_text("x1,y1,x2,y2\n0,1,5,6\n2,0,7,5\n1,3,6,8\n,4,,\n", layout="columns")
    assert_array_equal(np.diff(tracks.starts), [4, 3])


@pytest.mark.parametrize("names", [range(-7, 293), range(0, 300 << 40, 1 << 40), "text", "pairs"])
@pytest.mark.parametrize("piece", [1, 500])
def test_long_tables_are_sorted_as_one_stable_sort_would(names, piece):
    rng, count = np.random.default_rng(0), 600_000
    number = rng.integers(300, size=count // piece).repeat(piece)
    columns = (
        {"track": np.array([f"cell_{k}" for k in range(300)])[number]}
        if names == "text"
        else {"movie": number // 20, "track": number % 20}
        if names == "pairs"
        else {"track": np.array(names)[number]}
    )
    frame = pl.DataFrame(columns | {"t": np.arange(count), "x": rng.normal(size=count)})
    tracks, order = perrin.read(frame, track=list(columns)), np.argsort(number, kind="stable")
    assert_array_equal(tracks.rows, order)
    assert_array_equal(tracks.positions[0], frame["x"].to_numpy()[order])
    assert_array_equal(np.diff(tracks.starts), np.bincount(number)[np.unique(number)])


def test_a_row_of_rounded_times_stands_above_steady_tracks(read_text):
    rng = np.random.default_rng(0)
    grid = [np.arange(40) / 30, *rng.uniform(0.98, 1.02, (2, 40)).cumsum(axis=1)]
    tracks = read_text("\n".join(",".join(f"{x:.3f}" for x in row) for row in grid), layout="rows")
    assert (tracks.n_tracks, tracks.step) == (2, pytest.approx(1 / 30, rel=1e-3))


def test_a_negative_mark_also_stands_for_no_track(read_text):
    rows = [f"{k},{t},{x}" for k in (0, -999) for t, x in enumerate([1, 4, 3])]
    assert read_text("\n".join(["track,t,x", *rows]), missing=-999).names.tolist() == [0]
