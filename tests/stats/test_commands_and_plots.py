import json
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest

from perrin import GaussianMixture, InputError, stats
from perrin.report.axes import panels
from perrin.saving import saving


def test_one_command_describes_the_river(run, real_data):
    path = real_data / "series" / "rhine_bonn.tab"
    result = json.loads(run("stats", path, "--split", "2021-01-01", "--json").stdout)
    level, correlation = result["axes"]["x"], result["autocorrelation"]
    assert level["summary"]["mean"] == pytest.approx(277.822049)
    assert level["summary"]["std"] == pytest.approx(123.470431)
    assert sum(group["n"] for group in level["before_after"]["groups"]) == 26305
    assert correlation["time_unit"] == "day"
    day_and_week = np.interp([1, 7], correlation["lags"], correlation["values"])
    np.testing.assert_allclose(day_and_week, [0.984, 0.735], atol=0.003)


def test_every_table_of_a_series(run, tmp_path, relaxing):
    path, x = tmp_path / "bead.csv", relaxing(0.8, 2000)
    pd.DataFrame({"t": np.arange(2000) / 10, "x": x}).to_csv(path, index=False)
    options = "--msd", "--velocity", "--spectrum", "--kramers-moyal", "--split", 50, "--max-lag", 2
    shown = run("stats", path, *options).stdout
    for word in ("correlation time", "after", "Pawula", "white noise", "displacement", "power"):
        assert word in shown
    result = json.loads(run("stats", path, *options, "--json").stdout)
    np.testing.assert_allclose(result["autocorrelation"]["values"], stats.acf(x, 20))
    assert set(result["axes"]["x"]["kramers_moyal"]["drift"]) == {"values", "low", "high"}
    assert run("stats", path, "--plot", tmp_path / "bead.svg").returncode == 0
    assert "white noise" in (tmp_path / "bead.svg").read_text()


def test_mixture_command(run, tmp_path, rng):
    path, table = (
        tmp_path / "cells.csv",
        pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"]),
    )
    table.loc[:49, "a"] += 20
    table.loc[199, "b"] = np.nan
    table.to_csv(path, index=False)
    outputs = "--labels", tmp_path / "labels.csv", "--plot", tmp_path / "cells.png"
    done = run("mixture", path, "--columns", "a", "b", "--json", *outputs)
    assert json.loads(done.stdout)["weights"] == pytest.approx([149 / 199, 50 / 199])
    assert "1 row with a missing value in b" in done.stderr
    labels = pd.read_csv(tmp_path / "labels.csv").component
    np.testing.assert_array_equal(labels, [1] * 50 + [0] * 149 + [np.nan])
    again = "--columns", "a,component", "-k", 1, "--labels", tmp_path / "again.csv"
    assert run("mixture", tmp_path / "labels.csv", *again).returncode == 0
    assert {"component", "component_new"} < {*pd.read_csv(tmp_path / "again.csv")}
    refused = run("mixture", path, "--labels", path)
    assert refused.returncode == 2
    assert "is an input" in refused.stderr


def test_results_print_and_draw_on_the_axes_given(relaxing):
    x, settings = relaxing(0.8, 1000), dict(matplotlib.rcParams)
    prior = stats.GaussianPrior(5, 1, count=100)
    results = stats.msd_each([x, x**2]), stats.power_spectrum(x), stats.fit_gaussian(x, prior)
    _, axes = panels(5)
    for result, ax in zip(results, axes, strict=False):
        assert result.plot(ax=ax) is ax
        assert len(repr(result).splitlines()) < 20
    assert [line.get_label()[:9] for line in axes[2].lines] == ["maximum l", "posterior"]
    fit = SimpleNamespace(force=lambda x: -x, diffusion=lambda x: 0.25)
    drawn = stats.kramers_moyal(x).plot("diffusion", fit=fit, ax=axes[3])
    assert (drawn.lines[-1].get_ydata() == 0.25).all()
    assert len(GaussianMixture(2).fit(x).plot(x, ax=axes[4]).lines) == 3
    assert dict(matplotlib.rcParams) == settings


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(KeyError), saving(path) as draft:
        draft.write_text("half")
        raise KeyError
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
    (tmp_path / "link").symlink_to(path)
    for target, cause in [("link", "an input"), (".", "a folder"), ("no/out", "does not exist")]:
        with pytest.raises(InputError, match=cause), saving(tmp_path / target, [path]):
            pass
