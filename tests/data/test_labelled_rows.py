"""Tables with a column of names: which rows are data, and which track each belongs to."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from perrin import InputError, read


def table(heading, *columns, separator=","):
    rows = [heading.split(), *zip(*columns, strict=True)]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def walks():
    """Three walks of 200 steps, each from 0."""
    return np.random.default_rng(5).normal(size=(3, 200)).cumsum(axis=1).round(3)


@pytest.mark.parametrize("cell", ["#DIV/0!", "about 91.5", "oops"])
@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("name,height\nann,{}\nbob,3\ncy,5\ndi,2\n", 2),
        ("site,day,flow\nA,1,{}\nB,2,3\nC,3,5\nD,4,2\n", 2),
        ("A title\ntrack,x\nA,{}\nA,3\nA,5\nA,2\n", 3),
        ("p1,{}\np2,3\np3,5\np4,2\n", 1),
    ],
)
def test_a_bad_cell_in_the_first_row_is_named(read_text, text, line, cell):
    with pytest.raises(InputError, match=f"line {line}, '{cell}'"):
        read_text(text.format(cell))


@pytest.mark.parametrize(("text", "line"), [("h\n#REF!\n1\n3\n2\n", 2), ("h\n1\n3\n2\n#REF!\n", 5)])
def test_a_spreadsheet_error_is_neither_heading_nor_footer(read_text, text, line):
    with pytest.raises(InputError, match=f"line {line}, '#REF!'"):
        read_text(text)


@pytest.mark.parametrize("above", ["Operator,Bob\nname,height", "name,sensor 1", "Run 2\nname,h"])
def test_headings_are_not_taken_for_bad_rows(read_text, above):
    assert read_text(above + "\nann,1\nbob,3\ncy,2\n").positions.tolist() == [[1, 3, 2]]


@pytest.mark.parametrize("separator", ",;\t ")
@pytest.mark.parametrize("names", [["#b", "%c", "@a"], ["#3", "1", "2"], ["Ann", "Bob", "Max"]])
def test_any_name_may_be_a_track(read_text, names, separator):
    x = [1, 3, 2, 5, 9, 7, 4, 8, 6]
    text = table("track t x", np.repeat(names, 3), [0, 1, 2] * 3, x, separator=separator)
    tracks = read_text("#rate,2,Hz\n" + text)
    order = [1, 2, 0] if "1" in names else [0, 1, 2]
    assert tracks.names.tolist() == [names[k] for k in order]
    assert tracks.positions.tolist() == [np.reshape(x, (3, 3))[order].ravel().tolist()]


@pytest.mark.parametrize(
    "text",
    [
        "track,t,x\na,0,1\n#a,1,50\n# moved the stage, see 3\na,2,3\na,3,2\n",
        "t,x\n0,1\n#1,50\n2,3\n3,2\n",
        "track,t,x\na,0,1\nSubtotal,1,50\na,2,3\na,3,2\nTotal (all),5,6\n",
    ],
)
def test_comments_and_totals_among_the_rows_are_named(read_text, text):
    tracks = read_text(text)
    assert (tracks.times.tolist(), tracks.positions.tolist()) == ([0, 2, 3], [[1, 3, 2]])
    assert " 3" in tracks.notes[0]


@pytest.mark.parametrize("unit", ["-", "--", "[-]", "a.u.", "pN"])
def test_a_units_row_over_one_column_is_no_reading(read_text, unit):
    tracks = read_text(f"height\n{unit}\n1\n3\n2\n")
    assert (tracks.times.tolist(), tracks.rows.tolist()) == ([0, 1, 2], [3, 4, 5])
    assert tracks.source["columns"]["position"][0].startswith("height")


@pytest.mark.parametrize("names", [["a", "b", "c"], [4, 7, 9]])
@pytest.mark.parametrize("clock", ["runs on", "restarts", "alternates"])
def test_tracks_are_found_under_any_heading(read_text, walks, names, clock):
    times = {
        "runs on": np.arange(600),
        "restarts": np.tile(np.arange(200), 3),
        "alternates": np.arange(600).reshape(200, 3).T.ravel(),
    }[clock]
    order = np.random.default_rng(6).permutation(600)
    columns = np.repeat(names, 200), times, walks.ravel()
    tracks = read_text(table("larva t x", *(column[order] for column in columns)))
    assert tracks.names.tolist() == names
    assert_allclose(tracks.positions[0], walks.ravel())


def test_a_phase_or_a_state_does_not_split_a_track(read_text, walks):
    phase, well = np.repeat(["before", "after"], 100), np.arange(200) // 20 % 2
    assert read_text(table("phase t x", phase, range(200), walks[0])).n_tracks == 1
    assert read_text(table("side t x", well, range(200), walks[0] + 50 * well)).n_tracks == 1


def test_a_large_file_shows_its_second_track_late(read_text):
    x = np.random.default_rng(7).normal(size=(2, 20_000)).cumsum(axis=1).ravel()
    text = table("larva t x", np.repeat(["first", "second"], 20_000), range(40_000), x)
    assert read_text(text).starts.tolist() == [0, 20_000, 40_000]
    assert read_text(text + "Total,40000,7\n").starts.tolist() == [0, 20_000, 40_000]


def test_recordings_that_reuse_a_track_number_stay_apart(read_text):
    text = table("movie track frame x", "aaabbb", [0] * 6, range(6), [1, 3, 2, 9, 7, 8])
    assert read_text(text).names.tolist() == ["a/0", "b/0"]


@pytest.mark.parametrize("between", ["\n", "# next\n"])
def test_blocks_of_lines_are_tracks_if_the_positions_leap(read_text, walks, between):
    def text(blocks):
        return "x\n" + between.join("".join(f"{x}\n" for x in block) for block in blocks)

    assert read_text(text(walks)).starts.tolist() == [0, 200, 400, 600]
    assert read_text(text(walks[0].reshape(4, -1))).starts.tolist() == [0, 200]


def test_a_name_written_once_holds_for_the_rows_below(read_text):
    text = table("track t x", ["a", "", "", "b", ""], [0, 1, 2, 0, 1], [1, 3, 2, 9, 7])
    assert read_text(text).starts.tolist() == [0, 3, 5]


def test_a_short_second_run_is_not_mixed_into_the_first(read_text, walks):
    times = [*range(200), *range(10)]
    with pytest.raises(InputError, match="10 of 210 readings repeat"):
        read_text(table("t x", times, [*walks[0], *walks[1, :10] + 40]))
    assert read_text(table("t x", times, [*walks[0], *walks[0, :10] + 0.5])).n_points == 210


def test_a_space_of_any_kind_is_the_same_name(read_text):
    text = table("track x", ["cell\xa01", "cell 1", "cell  1"], [1, 3, 2])
    assert read_text(text).names.tolist() == ["cell 1"]


def test_an_accent_typed_apart_is_the_same_name(read_text):
    text = table("track x", ["é", "e\N{COMBINING ACUTE ACCENT}", "é"], [1, 3, 2])
    assert read_text(text).names.tolist() == ["é"]


@pytest.mark.parametrize("rows", [4, 40_000], ids=["small", "large"])
@pytest.mark.parametrize("piece", [1, 2, 100], ids=["side by side", "in pairs", "in pieces"])
def test_tracks_come_in_the_order_of_their_numbers_however_the_rows_lie(read_text, rows, piece):
    names = ["cell_10", "bead", " cell_2", "cell_9"]
    x = np.random.default_rng(0).normal(size=(len(names), rows)).round(6)
    lines = [
        f"{name},{frame},{x[k, frame]}\n"
        for first in range(0, rows, piece)
        for k, name in enumerate(names)
        for frame in range(first, min(first + piece, rows))
    ]
    tracks = read_text("track,frame,x\n" + "".join(lines) + "\n\n")
    assert tracks.names.tolist() == ["bead", "cell_2", "cell_9", "cell_10"]
    assert np.array_equal(tracks.positions[0], x[[1, 2, 3, 0]].ravel())
    assert tracks.rows[0] == 2 + min(piece, rows)


@pytest.mark.parametrize("rows", [60, 300_000])
@pytest.mark.parametrize("names", [("None", "taxol"), ("-", "+"), ("none", "10")])
def test_the_name_of_a_control_is_not_a_missing_value(tmp_path, names, rows):
    lines = (f"{i // 10},{i % 10},{i % 7}.25,{names[i // 10 % 2]}\n" for i in range(rows))
    (path := tmp_path / "cells.csv").write_text("track,frame,x,drug\n" + "".join(lines))
    assert {*read(path, by="drug").labels["drug"]} == {*names}
