"""Public measurements, against published values and an independent exact fit."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, signal

import perrin


def test_a_bead_in_water(real_data):
    tracks = perrin.read(real_data / "traces/bead_in_water.txt", position=1, dt=0.0068966)
    fit, sharp = perrin.fit(tracks), perrin.fit(tracks, "trap", exposure=0)
    found = [fit.params[name] for name in ("rate", "D", "error")]
    assert found == [
        pytest.approx(56.61, abs=0.01),
        pytest.approx(2.060e-13, abs=1e-16),
        pytest.approx(9.1e-9, abs=1e-10),
    ]
    assert sharp.params["rate"] == pytest.approx(40.15, abs=0.01)
    assert fit.log_likelihood - sharp.log_likelihood == pytest.approx(324, abs=0.5)


def test_a_blurred_bead(real_data):
    fit = perrin.fit(real_data / "traces/blurred_bead_simulated.csv", "trap", dt=1 / 400)
    assert (fit.params["rate"], fit.params["D"]) == pytest.approx((63.17, 4.092e5), rel=2e-4)


@pytest.mark.parametrize(("exposure", "expected"), [(None, 0.03612), (0, 0.02955)])
def test_particles_in_a_cell(real_data, exposure, expected):
    fit = perrin.fit(real_data / "tracks/mosaic.csv", "diffusion", exposure=exposure)
    assert fit.params["D"] == pytest.approx(expected, abs=1e-5)
    assert fit.units["D"] == "px²/frame"


@pytest.mark.parametrize(
    ("band", "hertz", "damping"),
    [
        ((54e3, 70e3), 61_802, 7076),
        ((142e3, 157e3), 149_831, 5591),
        ((158e3, 174e3), 166_070, None),
    ],
)
def test_a_levitated_particle(real_data, band, hertz, damping):
    x = np.fromfile(real_data / "traces/levitated_particle.raw", "<i2", 250_002, offset=367)
    fit = perrin.fit(x, "oscillator", dt=4e-7, band=band)
    assert fit.params["omega"] / (2 * np.pi) == pytest.approx(hertz, abs=100)
    assert damping is None or fit.params["gamma"] == pytest.approx(damping, rel=0.2)


def test_the_faintest_mode_is_a_lorentzian_on_a_floor(real_data):
    x = np.fromfile(real_data / "traces/levitated_particle.raw", "<i2", 250_002, offset=367)
    hertz, power = signal.periodogram(x.astype(float), 2.5e6)
    inside = (hertz > 158e3) & (hertz < 174e3)

    def misfit(logs):
        width, height, floor = np.exp(logs[1:])
        model = height / (1 + ((hertz[inside] - 166e3 - 1e3 * logs[0]) / width) ** 2) + floor
        return np.sum(np.log(model) + power[inside] / model)

    half_width = np.exp(optimize.minimize(misfit, [0, 6, -4, -7]).x[1])
    fit = perrin.fit(x, "oscillator", dt=4e-7, band=(158e3, 174e3))
    assert fit.params["gamma"] == pytest.approx(4 * np.pi * half_width, rel=0.05)


def test_a_dragged_bead(real_data):
    tracks = perrin.read(real_data / "traces/dragged_bead.txt", position=2, time=3)
    fit = perrin.fit(tracks, "dx = -rate*(x - x0 - speed*t)*dt + sqrt(2*D)*dB")
    assert fit.params["speed"] == pytest.approx(0.5239, abs=2e-4)


def test_the_treasury_rate(real_data):
    rates = pd.read_csv(real_data / "series/treasury_10y.csv")["Rate"].to_numpy()[::20]
    model = "dx = (a + b*x)*dt + s*x**g*dB"
    assert perrin.fit(rates, model, dt=20 / 252).params["g"] == pytest.approx(0.547, abs=0.05)
    euler = perrin.fit(rates, model, dt=20 / 252, scheme="parabolic", fixed={"error": 0})
    assert [euler.params[name] for name in "absg"] == pytest.approx(
        [0.287, -0.054, 0.430, 0.547], abs=2e-3
    )


@pytest.mark.slow
def test_confined_cells_hop_between_two_islands(real_data):
    cells = list(np.loadtxt(real_data / "tracks/confined_cells.txt"))
    x = perrin.learn(cells, dt=10, order=2).simulate(rng=0).positions
    counts = np.histogram(x, [-45, -25, -10, 10, 25, 45])[0]
    assert min(counts[0], counts[4]) > 1.5 * counts[2]
    assert x.std() == pytest.approx(30.03, rel=0.1)


def test_a_stock_index_jumps(real_data):
    tracks = perrin.read(real_data / "series/sp500.csv.gz", log=True, clock="rows")
    jumps, steps = (
        perrin.fit(tracks, m, fixed={"error": 0}, exposure=0) for m in ("drift+jumps", "drift")
    )
    assert jumps.log_likelihood - steps.log_likelihood == pytest.approx(610, abs=1)
    found = np.sqrt(2 * jumps.params["D"]), jumps.params["jump_rate"], jumps.params["size"]
    assert found == pytest.approx((0.00515, 0.65, 0.0130), rel=0.01)
