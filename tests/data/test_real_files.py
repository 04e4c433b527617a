"""Public files as their owners saved them, against figures computed with pandas."""

import numpy as np
import pytest

import perrin


@pytest.mark.parametrize(
    ("name", "points", "count", "mean_squared_step"),
    [
        ("mosaic.csv", 4002, 455, 0.118201),
        ("trackmate7.csv", 7730, 580, 0.00641265),
        ("trackmate_old.csv", 1082 - 398, 157, 0.00234987),
        ("trackmate_tracks.xml", 799, 176, 0.0023653),
        ("imaris.csv", 29_535, 321, 17.5766),
        ("single_molecules.csv", 3907, 2387, 10.4346),
        ("trackpy.csv", 1881, 412, 0.469976),
    ],
)
def test_trackers(real_data, name, points, count, mean_squared_step):
    tracks = perrin.read(real_data / "tracks" / name)
    steps = tracks.to_frame().groupby("track").diff()
    squares = (steps[np.isclose(steps.t, tracks.step)].drop(columns="t") ** 2).sum(axis=1)
    assert (tracks.n_points, tracks.n_tracks) == (points, count)
    assert squares.mean() == pytest.approx(mean_squared_step, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "count", "points", "step"),
    [
        ("tracks/trackmate_project.xml", 5, 133, 1),
        ("tracks/deeplabcut.csv", 8, 88, 1),
        ("tracks/confined_cells.txt", 149, 35_103, 1),
        ("traces/bead_in_water.txt", 1, 29_999, 1 / 145),
        ("traces/blurred_bead_simulated.csv", 1, 102_400, 1),
        ("series/fred_dgs10.csv", 1, 16_774 - 716, 1),
        ("series/treasury_10y.csv", 1, 14_802, 1),
        ("series/sp500.csv.gz", 1, 5031, 1),
        ("series/ngrip_dust.txt", 1, 4740, 20),
        ("series/rhine_bonn.tab", 1, 26_305, 1 / 24),
    ],
)
def test_counts_and_steps(real_data, name, count, points, step):
    tracks = perrin.read(real_data / name)
    assert (tracks.n_tracks, tracks.n_points) == (count, points)
    assert tracks.step == pytest.approx(step, rel=1e-6)


def test_values(real_data):
    rhine = perrin.read(real_data / "series/rhine_bonn.tab").positions[0]
    assert (rhine.mean(), rhine.std(ddof=1)) == pytest.approx((277.822049, 123.470431))
    assert (rhine[0], rhine[-1]) == (234, 120)
    cells = perrin.read(real_data / "tracks/confined_cells.txt").positions
    assert cells.std() == pytest.approx(30.03, abs=0.005)


def test_a_bead_beside_its_trap_must_be_named(real_data):
    path = real_data / "traces/dragged_bead.txt"
    with pytest.raises(perrin.InputError, match="--position"):
        perrin.read(path)
    trap = perrin.read(path, position=1)
    assert np.polyfit(trap.times, trap.positions[0], 1)[0] == pytest.approx(0.5239, abs=1e-4)
