import json

import numpy as np
import pytest
from scipy.stats import ttest_ind

import perrin

EXACT = {"fixed": {"error": 0}, "exposure": 0}


@pytest.fixture
def experiment(walks, table):
    """Four movies a condition, whose D scatters by 30% about 1 and 2."""

    def experiment(seed, scatter=0.3):
        movies = np.repeat([1, 2], 4) * np.exp(scatter * np.random.default_rng(seed).normal(size=8))
        tracks = walks(movies.repeat(20), 20, seed, error=0, blur=False)
        labels = {"drug": np.repeat(["control", "taxol"], 80), "movie": np.arange(160) // 20 % 4}
        return table(tracks, **labels)

    return experiment


def test_replicates_give_welchs_interval_of_the_logarithms(experiment):
    frame = experiment(0)
    found = perrin.conditions(frame, by="drug", replicate="movie", **EXACT)
    squares = frame.groupby("track")[["x", "y"]].diff().pow(2).mean(axis=1)
    logs = np.log(squares.groupby([frame["drug"], frame["movie"]]).mean())
    expected = ttest_ind(logs["taxol"], logs["control"], equal_var=False).confidence_interval()
    ratio = found.ratios["taxol"]["D"]
    np.testing.assert_allclose([ratio.low, ratio.high], np.exp(expected), rtol=1e-3)


@pytest.mark.parametrize("names", [["control", "taxol"], [0.0, 2.5]])
def test_tracks_with_no_condition_are_left_out(experiment, names):
    frame = experiment(0)
    frame["drug"] = frame["drug"].map({"control": names[0], "taxol": names[1]})
    frame["drug"] = frame["drug"].where(frame["track"] >= 7)
    found = perrin.conditions(frame, by="drug", **EXACT)
    assert [unit.n_tracks for unit in found.units] == [73, 80]
    assert found.warnings[0] == "Left out 7 tracks with no drug."


def test_only_replicates_cover_the_ratio_when_movies_differ(experiment):
    def coverage(scatter, **design):
        fits = (
            perrin.conditions(experiment(s, scatter), by="drug", **design, **EXACT)
            for s in range(20)
        )
        return np.mean([(r := fit.ratios["taxol"]["D"]).low < 2 < r.high for fit in fits])

    assert coverage(0.3, replicate="movie") >= 0.85
    assert coverage(0.3) < 0.6
    assert coverage(0) >= 0.85


def test_one_replicate_determines_nothing(experiment):
    frame = experiment(1).query("movie == 0")
    ratio = perrin.conditions(frame, by="drug", replicate="movie").ratios["taxol"]["D"]
    assert (ratio.determined, ratio.low, ratio.high) == (False, 0, np.inf)


def test_a_mistyped_label_is_named_and_stops_nothing(experiment):
    frame = experiment(1)
    frame.loc[0, "drug"] = "CONTROL"
    found = perrin.conditions(frame, by="drug", **EXACT)
    assert (found.reference, list(found.ratios)) == ("control", ["taxol"])
    assert found.warnings[0].startswith("Left out CONTROL")


def test_files_are_conditions_or_replicates(experiment, run, tmp_path):
    for (drug, movie), rows in experiment(2, 0).groupby(["drug", "movie"]):
        rows.to_csv(tmp_path / f"{drug}{movie}.csv", index=False)
    common = "--model", "diffusion", "--json"
    found = json.loads(run("fit", tmp_path / "*0.csv", "--by", "file", *common).stdout)
    (ratio,) = found["ratios"].values()
    assert ratio["D"]["value"] == pytest.approx(2, rel=0.3)
    done = run("fit", tmp_path / "*.csv", "--by", "drug", "--reference", "taxol", *common)
    found = json.loads(done.stdout)
    assert found["replicate"] == "file"
    assert found["ratios"]["control"]["D"]["value"] == pytest.approx(0.5, rel=0.15)
    assert run("fit", tmp_path / "*.csv", "--replicate", "movie").returncode == 2


def test_an_empty_cell_is_no_replicate(experiment):
    frame = experiment(0)
    frame["movie"] = frame.movie.where(frame.track % 10 > 0)
    found = perrin.conditions(frame, "diffusion", by="drug", replicate="movie", dt=0.01, **EXACT)
    assert len(found.units) == 8
    assert found.warnings[0] == "Left out 16 tracks with no movie."
