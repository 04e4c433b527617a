import numpy as np
import pytest

from perrin import InputError
from perrin.data.convert import as_tracks
from perrin.data.units import in_si, magnitude, unit_label


@pytest.mark.parametrize(
    ("exponents", "length", "time", "label"),
    [
        ((2, -1, 0, 0), "µm", "s", "µm²/s"),
        ((2, -1, 0, 0), "px", "frame", "px²/frame"),
        ((1, -1.5, 0, 0), "nm", "ms", "nm/ms^1.5"),
        ((-2, -1, 0, 0), "m", "s", "1/(m²·s)"),
        ((0, -2, 1, 0), "m", "s", "N/m"),
        ((0, 0, 1, 0), None, None, "kg"),
        ((0, -1, 0, 0), None, "s", "1/s"),
        ((2, -1, 0, 0), None, "s", None),
    ],
)
def test_labels(exponents, length, time, label):
    assert unit_label(exponents, length, time) == label


def test_an_angular_frequency_is_never_in_hertz():
    assert unit_label((0, -1, 0, 0), "m", "s", angular=True) == "rad/s"
    assert magnitude("3 rad/ms", (0, -1, 0, 0), "m", "s") == pytest.approx(3000)
    with pytest.raises(InputError, match="2 pi"):
        magnitude("3 kHz", (0, -1, 0, 0), "m", "s")


@pytest.mark.parametrize(
    ("text", "exponents", "value"),
    [
        ("22 degC", (0, 0, 0, 1), 295.15),
        ("22 °C", None, 295.15),
        ("0.01 s", (0, 1, 0, 0), 10),
        ("1/4", None, 0.25),
        ("2 /s", (0, -1, 0, 0), 0.002),
        ("1 pN/um", (0, -2, 1, 0), 1e-12),
        ("1 µm²/s", (2, -1, 0, 0), 1000),
        ("1 um^2 s^-1", None, 1000),
        ("1 um**2/s", None, 1000),
        ("1 um2/s", None, 1000),
        ("1 nm/s^1.5", (1, -1.5, 0, 0), 1000**-1.5),
    ],
)
def test_quantities_are_converted_to_the_datas_units(text, exponents, value):
    assert magnitude(text, exponents, "nm", "ms") == pytest.approx(value, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("text", "length", "cause"),
    [
        ("3 s", "m", "cannot be converted to m"),
        ("3 um", "px", "cannot be converted to px"),
        ("3 pixels", "m", "cannot be converted to m"),
        ("3 um", None, "unit is unknown"),
        ("3 florps", "m", "not a known unit"),
        ("3 m**9**9**9**9", "m", "not a known unit"),
    ],
)
def test_a_wrong_dimension_is_refused(text, length, cause):
    with pytest.raises(InputError, match=cause):
        magnitude(text, (1, 0, 0, 0), length, "s")


def test_si_converts_real_units_and_refuses_pixels_and_frames(read_text):
    text = "frame,x (px)\n0,1\n1,3\n3,2\n"
    tracks = in_si(read_text(text, scale="0.11 um/px", dt="10 ms"))
    assert tracks.positions[0] == pytest.approx([1.1e-7, 3.3e-7, 2.2e-7], rel=1e-12, abs=0)
    assert tracks.times == pytest.approx([0, 0.01, 0.03])
    with pytest.raises(InputError, match=r"in px.*--scale"):
        in_si(read_text(text, dt="10 ms"))
    with pytest.raises(InputError, match=r"frames.*--dt"):
        in_si(read_text(text, scale="1 um"))
    plain = as_tracks(np.array([1.0, 3, 2]), dt=1)
    assert in_si(plain) is plain


def test_a_bare_number_never_inherits_a_wrong_unit(read_text):
    tracks = read_text("t (s),x (px)\n0,1\n1,3\n2,2\n", dt=10, scale=0.11)
    assert (tracks.length_unit, tracks.time_unit) == (None, None)


@pytest.mark.parametrize(
    ("heading", "unit"),
    [
        ("level (mM)", "mM"),
        ("level (nM)", "nM"),
        ("level (MM)", "mm"),
        ("glucose (M)", "M"),
        ("conductance (mS)", "mS"),
        ("torque (Nm)", "Nm"),
        ("bead M", None),
        ("X (M)", "m"),
        ("X_M", "m"),
        ("Position (Nm)", "nm"),
        ("x(t)", None),
        ("x[k]", None),
    ],
)
def test_capitals_tell_a_unit_from_a_length_or_a_time(read_text, heading, unit):
    tracks = read_text(f"Time (mS),{heading}\n0,1\n1,3\n2,2\n")
    assert (tracks.length_unit, tracks.time_unit) == (unit, "ms")


def test_millions_are_not_metres(read_text):
    tracks = read_text("t,volume\n0,90M\n1,92M\n2,89M\n")
    assert (tracks.positions.tolist(), tracks.length_unit) == ([[90, 92, 89]], "M")
    with pytest.raises(InputError, match="real lengths"):
        in_si(tracks)


def test_errors_on_the_globe_come_to_metres(read_text):
    rows = "".join(f"{t},{8 + t * t / 1e4},{47 + t / 1e4},0.2\n" for t in range(4))
    tracks = read_text("t,lon,lat,acc (km)\n" + rows, errors="acc")
    assert tracks.errors == pytest.approx(np.full((2, 4), 200))


def test_errors_with_a_unit_are_not_scaled_like_pixels(read_text):
    text = "x,sd (nm)\n1,20\n3,20\n2,20\n"
    assert read_text(text, errors="sd", scale="0.1 um").errors[0] == pytest.approx([0.02] * 3)
    with pytest.raises(InputError, match="have a unit and the positions none"):
        read_text(text, errors="sd")


def test_logarithms_of_several_files_share_a_unit(tmp_path):
    (tmp_path / "a.csv").write_text("x (m)\n1\n3\n2\n")
    (tmp_path / "b.csv").write_text("x (cm)\n100\n300\n200\n")
    tracks = as_tracks(tmp_path / "*.csv", log=True)
    assert tracks.positions[0] == pytest.approx(np.log([1, 3, 2] * 2))
