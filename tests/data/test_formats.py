import gzip
import io
import json
import pickle
import sys
import zipfile
from datetime import datetime

import h5py
import numpy as np
import openpyxl
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import perrin
from perrin import InputError

TRACKMATE = """LABEL,ID,TRACK_ID,POSITION_X,POSITION_Y,POSITION_Z,POSITION_T,FRAME
Label,Spot ID,Track ID,X,Y,Z,T,Frame
Label,Spot ID,Track ID,X,Y,Z,T,Frame
,,,(micron),(micron),(micron),(sec),
ID1,1,0,0.0,0.0,0,0.0,0
ID2,2,0,0.1,0.2,0,0.5,1
ID3,3,0,1.0,0.3,0,1.0,2
ID4,4,0,-1.0,0.1,0,1.0,2
ID5,5,0,-1.2,0.2,0,1.5,3
ID6,6,0,1.3,0.4,0,1.5,3
ID7,7,0,1.5,0.6,0,2.0,4
ID8,8,,9.0,9.0,0,2.0,4
"""
BRANCHES = [[-1.0, -1.2], [0.0, 0.1], [1.0, 1.3, 1.5]]


def by_track(tracks):
    return sorted(each.tolist() for each in np.split(tracks.positions[0], tracks.starts[1:-1]))


def test_trackmate_branches_are_split_and_stray_spots_counted(read_text):
    tracks = read_text(TRACKMATE)
    assert by_track(tracks) == BRANCHES
    assert (tracks.length_unit, tracks.time_unit, tracks.step) == ("µm", "s", 0.5)
    assert "Left out 1 row with no track, from line 12." in tracks.notes


def test_a_trackmate_project_is_split_by_its_links(read_text):
    spots = "".join(
        f'<Spot ID="{r[1]}" POSITION_X="{r[3]}" POSITION_Y="{r[4]}" POSITION_Z="0" '
        f'POSITION_T="{r[6]}" FRAME="{r[7]}"/>'
        for r in (line.split(",") for line in TRACKMATE.splitlines()[4:])
    )
    links = ((2, 1), (2, 3), (2, 4), (4, 5), (3, 6), (6, 7))
    edges = "".join(f'<Edge SPOT_SOURCE_ID="{a}" SPOT_TARGET_ID="{b}"/>' for a, b in links)
    tracks = read_text(
        f'<TrackMate><Model spatialunits="pixel" timeunits="min">{spots}<Track TRACK_ID="0">{edges}'
        '</Track><FilteredTracks><TrackID TRACK_ID="0"/></FilteredTracks></Model></TrackMate>'
    )
    assert by_track(tracks) == BRANCHES
    assert (tracks.length_unit, tracks.time_unit) == ("px", "min")


@pytest.mark.parametrize(
    ("text", "units"),
    [
        (
            '<Tracks spaceUnits="um" frameInterval="1.0" timeUnits="sec"><particle>'
            '<detection t="1" x="1" y="5" z="0"/><detection t="2" x="3" y="4" z="0"/>'
            '<detection t="4" x="2" y="7" z="0"/></particle></Tracks>',
            ("µm", "frame"),
        ),
        (
            "\nPosition\n ===== \nPosition X,Position Y,Position Z,Unit,Category,Time,TrackID,ID,\n"
            "1,5,0,um,Spot,1,100,1,\n3,4,0,um,Spot,2,100,2,\n2,7,0,um,Spot,4,100,3,\n",
            ("µm", "frame"),
        ),
        (
            " ,Trajectory,Frame,x,y,z,m0\n1,1,1,1,5,0,9\n2,1,2,3,4,0,9\n3,1,4,2,7,0,9\n",
            ("px", "frame"),
        ),
        (
            ",y,x,mass,size,ep,frame,particle\n0,5,1,9,2,.1,1,0.0\n1,4,3,9,2,.1,2,0.0\n"
            "2,7,2,9,2,.1,4,0.0\n",
            ("px", "frame"),
        ),
        (
            "scorer,net,net,net\nindividuals,a,a,a\nbodyparts,nose,nose,nose\ncoords,x,y,likelihood\n"
            "1,1,5,.9\n2,3,4,.9\n3,99,99,.1\n4,2,7,.9\n",
            ("px", "frame"),
        ),
    ],
    ids=["TrackMate tracks", "Imaris", "Mosaic", "trackpy", "DeepLabCut"],
)
def test_trackers(read_text, text, units):
    tracks = read_text(text, min_likelihood=0.5)
    assert tracks.positions.tolist() == [[1, 3, 2], [5, 4, 7]]
    assert (tracks.times.tolist(), tracks.errors) == ([1, 2, 4], None)
    assert (tracks.length_unit, tracks.time_unit) == units


def test_single_molecules_bring_their_errors(read_text):
    text = "y,x,y_err,x_err,frame,trajectory\n5,1,1,2,0,0\n4,3,3,4,1,0\n7,2,5,6,2,0\n8,8,1,1,2,-1\n"
    assert read_text(text, scale="2 um").errors.tolist() == [[4, 8, 12], [2, 6, 10]]
    assert read_text(text, errors="none").errors is None


def test_files_stay_apart_and_come_to_one_unit(tmp_path):
    (tmp_path / "a.csv").write_text("track,t (s),x (um)\n0,0,1\n0,1,3\n0,2,2\n")
    (tmp_path / "b.csv").write_text("track,t (ms),x (nm)\n0,0,4000\n0,1000,6000\n0,3000,5000\n")
    tracks = perrin.read(tmp_path / "*.csv")
    assert tracks.positions[0] == pytest.approx([1, 3, 2, 4, 6, 5])
    assert (tracks.n_tracks, tracks.step, tracks.times.tolist()) == (2, 1, [0, 1, 2, 0, 1, 3])
    assert [name[-5:] for name in tracks.labels["file"]] == ["a.csv", "b.csv"]


def test_binary_formats(tmp_path):
    t, x = np.arange(4) * 86_400.0, np.array([1.234567891e-9, 3e-9, -2e-9, 5e-9])
    pl.DataFrame({"t": t, "x": x}).write_parquet(tmp_path / "a.parquet")
    np.save(tmp_path / "a.npy", np.c_[t, x].astype(">f8"))
    np.savez_compressed(tmp_path / "a.npz", t=t, x=x, rate=1.0)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["run/t"], file["run/x"] = t, x
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", pl.DataFrame({"t": t, "x": x}).write_csv())
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in [
        ["Gauge"],
        [],
        ["Date", "x"],
        *([datetime(2024, 1, i + 1), x[i]] for i in range(4)),
    ]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    for path in tmp_path.iterdir():
        tracks = perrin.read(path)
        assert_array_equal(tracks.positions, [x], path.name)
        assert tracks.step == (1 if path.suffix == ".xlsx" else 86_400)


def test_one_array_of_several_must_be_named(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["power"], file["bead"] = [1, 2], [[1, 5], [3, 4], [2, 7]]
        file["bead"].attrs["units"] = "nm"
    with pytest.raises(InputError, match="--sheet one of: bead, power"):
        perrin.read(path)
    assert str(perrin.read(path, sheet="bead")) == "1 track, 3 readings of x, y in nm, step 1"


def pickled_array():
    np.save(file := io.BytesIO(), np.array([{}, {}, {}]))
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: pickle.dumps([1.0, 3.0, 2.0]), "pickle"),
        (pickled_array, "(?i)object"),
        (lambda: '<!DOCTYPE a [<!ENTITY b "c">]><Tracks>&b;</Tracks>', "entities"),
        (lambda: "<a>" * 1000, "nests"),
        (lambda: "<Tracks><particle>", "damaged"),
        (lambda: gzip.compress(bytes(1 << 20)) * 2000, "unpacks to more than"),
        (lambda: gzip.compress(TRACKMATE.encode())[:-20], "cannot be read"),
        (lambda: "1," * 200_000, "limit is 100,000"),
        (lambda: bytes(range(128)), "not text"),
    ],
)
def test_limits_and_damage(read_text, content, cause):
    with pytest.raises(InputError, match=cause):
        read_text(content())


def test_inspect_reads_standard_input(run, monkeypatch):
    text = b"t,x,y,power\n0,1,2,9\n1,3,2,9\n1,4,2,9\n4,2,2,9\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text)))
    found = json.loads(run("inspect", "-", "--dt", "10 ms", "--json").stdout)
    assert found["columns"] == {"position": ["x", "y"], "time": ["t"]}
    assert (found["unused"], found["step"], found["time_unit"]) == (["power"], 0.01, "s")
    assert (found["gaps"], found["missing_frames"], found["repeats"]) == (1, 2, 1)


def test_inspect_prints_a_table_or_one_line_of_refusal(run, tmp_path):
    (path := tmp_path / "spots.csv").write_text(TRACKMATE)
    assert "step           0.5 s" in run("inspect", path).stdout
    result = run("inspect", path, "--position", "height")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "no column 'height'" in result.stderr


def test_a_fill_value_among_whole_numbers_is_missing(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = np.array([1, -32767, 3, 2], np.int16)
        file["x"].attrs["_FillValue"] = np.int16(-32767)
    assert_array_equal(perrin.read(tmp_path / "a.h5").times, [0, 2, 3])


def test_files_and_frames_mix_and_a_column_called_file_stands(tmp_path):
    frame = pl.DataFrame({"file": ["movie"] * 3, "x": [1, 3, 2]})
    frame.write_csv(tmp_path / "a.csv")
    tracks = perrin.read([tmp_path / "a.csv", frame], by="file")
    assert tracks.labels["file"].tolist() == ["movie", "movie"]
    assert tracks.source["files"] == [str(tmp_path / "a.csv")]
    assert perrin.read([frame, tmp_path / "a.csv"]).names[0] == "table 1:0"
