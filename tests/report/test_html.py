from base64 import b64decode
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import perrin
from perrin.data.convert import as_tracks

HOSTILE = r"</svg><b onload=x>$\frac$&{{7*7}}漢"


def opened(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def plots(page):
    """The words in each plot, which must be well-formed SVG, by its title."""
    images = {image["alt"]: b64decode(image["src"].split(",")[1]) for image in page("img")}
    return {title: "".join(ElementTree.XML(svg).itertext()) for title, svg in images.items()}


def rows(page):
    return {row.td.text: [cell.text for cell in row("td")[1:]] for row in page("tr") if row.td}


@pytest.fixture
def report(tmp_path):
    def report(result):
        result.report(tmp_path / "report.html")
        return opened(tmp_path / "report.html")

    return report


def test_a_fit_is_one_offline_file_whatever_the_settings(bead, report):
    page = report(bead)
    assert page.select_one(".verdict").text.endswith("raises no warning.")
    assert page.select_one(".equation").text.split()[:3] == ["dx", "=", "\u2212rate"]
    value, _, error, unit = rows(page)["rate"][0].split()
    assert float(value) == pytest.approx(bead.params["rate"], abs=float(error) / 10)
    assert unit == "1/s"
    wanted = {"Smoothed path", "Power spectrum", "Autocorrelation", "Step histogram", "Potential"}
    assert wanted <= plots(page).keys()
    assert bead.provenance["input"]["sha256"] in page.text
    assert f"Perrin {perrin.__version__}" in page.text
    assert not page.select("script, link, [href], [src]:not([src^='data:'])")
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert report(bead) == page


def test_the_command_adds_its_posterior_forecast_and_seed(bead, run, tmp_path):
    source, path = tmp_path / "bead.csv", tmp_path / "bead.html"
    bead.tracks.to_frame()[:500].to_csv(source, index=False)
    asked = "--model", "trap", "--dt", "5 ms", "--sample", "--forecast", 5, "--seed", 7
    assert run("fit", source, *asked, "--report", path).returncode == 0
    page = opened(path)
    assert {"Forecast of x", "Profile of exposure"} <= plots(page).keys()
    assert "rate (1/s)" in plots(page)["rate"]
    assert page.find("dt", string="Seed").find_next("dd").text == "7"
    assert "bead.csv" in page.h1.text
    assert str(tmp_path) not in page.text


def test_a_report_never_replaces_the_data(bead, tmp_path):
    bead.tracks.to_frame()[:100].to_csv(source := tmp_path / "bead.csv", index=False)
    with pytest.raises(perrin.InputError, match="input file"):
        perrin.fit(source, "trap").report(source)
    assert source.read_text().startswith("track,t,x")


def test_users_text_stays_text_and_failure_comes_first(bead, report):
    tracks = replace(
        as_tracks(list(bead.tracks.positions[0, :400].reshape(2, -1)), dt=1),
        names=np.array([HOSTILE, "b"]),
        length_unit=HOSTILE + "\x01",
        source={"files": ["<script>.csv"]},
    )
    fit = replace(perrin.fit(tracks, "diffusion", exposure=0), converged=False)
    page = report(fit)
    assert "did not converge" in page.select_one(".verdict.failed").text
    assert f"track {HOSTILE}" in page.text
    assert "<script>.csv" in page.h1.text
    assert f"x ({HOSTILE} )" in plots(page)["Readings"]
    for shown in (page, BeautifulSoup(fit._repr_html_(), "html.parser")):
        assert not shown.select("script, [onload]")


def test_thousands_of_single_steps_say_which_plots_they_cannot_give(report):
    tracks = perrin.simulate("diffusion", {"D": 1}, n=2, tracks=3000, dims=2, dt=1, rng=0)
    page = report(perrin.fit(tracks, "diffusion", exposure=0, fixed={"error": 0}))
    assert "Power spectrum. Not drawn. The tracks are too short" in page.text
    assert {"In the plane", "Step histogram", "Distribution"} <= plots(page).keys()


def test_uneven_times_and_a_missing_axis_lose_no_plot(report):
    rng = np.random.default_rng(0)
    tracks = perrin.simulate("trap", {"rate": 1, "D": 1}, n=4000, dims=3, dt=0.05, rng=rng)
    kept = np.sort(rng.choice(4000, 1000, replace=False))
    x = tracks.positions.T[kept]
    x[:30, 1] = np.nan
    page = report(perrin.fit(x, "trap", t=tracks.times[kept] + rng.uniform(0, 0.01, 1000)))
    assert len(page("img")) == len(page("figure")) >= 13


def test_coupled_axes_of_different_order_keep_their_own_names_and_units(report):
    equation = "dx = (y - r*x)*dt + s*dB; dvy = (-g*vy - k*y)*dt + s*dB"
    truth = {"r": 1, "g": 1, "k": 4, "s": 1}
    tracks = perrin.simulate(equation, truth, n=1000, dt="50 ms", rng=0)
    fit = perrin.fit(tracks, equation, exposure=0, fixed={"error": 0})
    drawn = plots(report(fit))
    assert "drift (a.u./s)" in drawn["Force against x"]
    assert "force / mass (a.u./s²)" in drawn["Force against vy"]
    assert "vy (a.u./s)" in drawn["Hidden velocity"]
    assert "Potential" not in drawn
    frame = fit.smooth().to_frame()
    assert np.corrcoef(frame["vy"], np.gradient(frame["y"]))[0, 1] > 0.95


def test_a_long_record_stays_small_and_says_what_it_shows(report, tmp_path):
    tracks = perrin.simulate("trap", {"rate": 1, "D": 1}, n=300_000, dt=0.1, rng=0)
    page = report(perrin.fit(tracks, "trap", exposure=0, fixed={"error": 0}))
    assert "65,536 of the 300,000 readings" in page.text
    assert (tmp_path / "report.html").stat().st_size < 1e6


def test_a_real_file_with_frames_and_pixels(real_data, report):
    drawn = plots(report(perrin.fit(real_data / "tracks" / "mosaic.csv", "diffusion")))
    assert "lag (frame)" in drawn["Mean squared displacement (MSD)"]


def test_a_posterior_shows_its_faults_first(report):
    rng = np.random.default_rng(0)
    draws = {f"p{i}": rng.normal(size=(4, 1000)) for i in range(9)}
    draws[HOSTILE] = rng.normal(size=(4, 1000)) + np.arange(4)[:, None]
    page = report(perrin.Posterior(draws))
    assert page.select_one(".verdict.failed").text.startswith("Not converged")
    assert page.img["alt"] == HOSTILE
    assert HOSTILE in plots(page)[HOSTILE]
    assert float(rows(page)[HOSTILE][0]) == pytest.approx(1.5, abs=0.1)
    assert "9 of the 10 parameters" in page.text


def test_a_mixture_from_the_command_line(run, tmp_path):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(400, 2)) + 10 * (np.arange(400) < 100)[:, None]
    pd.DataFrame(points, columns=["$a$", "<b>"]).to_csv(source := tmp_path / "a.csv", index=False)
    assert run("mixture", source, "--report", tmp_path / "a.html").returncode == 0
    page = opened(tmp_path / "a.html")
    assert page.select_one(".verdict").text.startswith("The BIC favours 2 components; 100%")
    assert rows(page.table)["0"][0] == "0.75"
    assert "$a$" in plots(page)["$a$ and <b>"]
    assert run("mixture", source, "--report", source).returncode == 2


def test_a_mixture_without_its_rows_does_not_pass_draws_off_as_data(report):
    page = report(perrin.GaussianMixture().fit(np.random.default_rng(0).normal(size=(50, 1))))
    assert "The mixture over draws from it" in page.text
    assert "SHA-256" not in page.text


def test_populations(report):
    rng = np.random.default_rng(0)
    sizes = np.where(np.arange(200) < 50, 0.1, 1)
    tracks = [size * rng.normal(size=(20, 2)).cumsum(axis=0) for size in sizes]
    page = report(perrin.populations(tracks, dt=1, exposure=0, fixed={"error": 0}))
    assert page.h1.text.startswith("2 populations")
    assert rows(page.table)["1"][1].startswith("0.250 ±")
    assert plots(page).keys() == {"Step sizes", "Certainty", "In the plane"}
