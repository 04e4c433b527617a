from dataclasses import replace

import pytest
from matplotlib.figure import Figure

import perrin


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="session")
def bead():
    """rate 50/s, D 0.2 µm²/s and error 0.01 µm, read every 5 ms."""
    truth = {"rate": 50, "D": 0.2, "error": 0.01}
    tracks = perrin.simulate("trap", truth, n=20_000, dt="5 ms", rng=0)
    return perrin.fit(replace(tracks, length_unit="µm"), "trap", exposure=0)
