import csv
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import norm

import perrin
from tests import euler

EXACT = {"fixed": {"error": 0}, "exposure": 0}


def covered(rows, name, truth):
    return ((rows[f"{name}_low"] <= truth) & (truth <= rows[f"{name}_high"])).mean()


def test_exact_positions_give_each_tracks_mean_squared_step(walks):
    tracks = walks(np.geomspace(1e-3, 1e3, 60), np.arange(60)[::-1] * 3 + 4, 0)
    rows = perrin.fit_each(tracks, "diffusion", dt=0.01, **EXACT)
    steps = [np.diff(track, axis=0) for track in tracks]
    assert rows["track"].tolist() == list(range(60))
    np.testing.assert_allclose(rows["D"], [np.mean(s**2) / 0.02 for s in steps], rtol=1e-3)
    densities = [norm(0, np.mean(s**2) ** 0.5).logpdf(s).sum() for s in steps]
    np.testing.assert_allclose(rows["log_likelihood"], densities, atol=1e-5)


def test_intervals_cover_despite_blur_and_error(walks):
    tracks = walks(np.ones(1000), 50, 1)
    assert 0.92 < covered(perrin.fit_each(tracks, "diffusion", dt=0.01), "D", 1) < 0.97
    assert covered(perrin.fit_each(tracks, "diffusion", dt=0.01, **EXACT), "D", 1) < 0.7


def test_a_row_is_what_fit_gives_and_ignores_the_other_tracks(walks):
    tracks = walks(np.ones(8), [20, 20, 21, 60, 61, 300, 300, 5000], 2)
    rows = perrin.fit_each(tracks, "diffusion", dt=0.01)
    for number in (0, 4, 7):
        alone = perrin.fit(tracks[number], "diffusion", dt=0.01)
        expected = [alone.params["D"], *alone.interval("D")]
        np.testing.assert_allclose(
            rows.loc[number, ["D", "D_low", "D_high"]].tolist(), expected, 5e-3
        )
    moved = perrin.fit_each([1e-9 * (x + 1e4) for x in tracks[:0:-1]], "diffusion", dt=36.0)
    np.testing.assert_allclose(moved["D"] * 3600e18, rows["D"][:0:-1], rtol=1e-3)


def test_random_walks_seldom_seem_trapped():
    tracks = list(np.random.default_rng(3).normal(size=(400, 100)).cumsum(axis=1))
    rows = perrin.fit_each(tracks, "trap", dt=1)
    assert 0.9 < (rows["rate_low"] == 0).mean() < 0.98
    assert not rows["center_determined"][rows["rate_low"] == 0].any()
    assert (rows["rate"] > 1e-3).mean() > 0.8


@pytest.mark.parametrize(("burn", "start"), [(60, 0.0), (0, 0.0), (0, 3.0)])
def test_a_pooled_rate_is_unbiased_where_short_tracks_have_their_own_centres(burn, start):
    force, noise = euler.term(lambda x, v, t: -2.0 * x), euler.constant(2**0.5)
    design = {"order": 1, "n": 60, "dt": 0.1, "fine": 10, "error": 0.1, "blur": 1.0}
    tracks = [
        euler.track(force, noise, seed=seed, x=start, burn=burn, **design) + 7 * seed
        for seed in range(1500)
    ]
    assert perrin.fit(tracks, "trap", dt=0.1).params["rate"] == pytest.approx(2, rel=0.05)
    if burn:
        assert perrin.fit_each(tracks[:200], "trap", dt=0.1)["rate"].mean() > 2.3


def test_the_command_does_not_mistake_unequal_tracks_for_a_richer_model(
    walks, table, run, tmp_path
):
    table(walks(np.tile([0.1, 3], 30), 15, 8)).to_csv(source := tmp_path / "in.csv", index=False)
    assert "Fitting diffusion" in run("fit", source, "--each").stderr


def test_bad_tracks_keep_their_rows_and_leave_the_others_alone(walks):
    good = walks([1, 1], 30, 4)
    infinite = np.where(np.arange(30)[:, None] == 5, np.inf, good[0])
    bad = [good[0][:1], np.ones((30, 2)), np.full((4, 2), np.nan), infinite, np.empty((0, 2))]
    rows = perrin.fit_each([good[0], *bad, good[1]], "diffusion", dt=0.01)
    kinds = [status.partition(":")[0] for status in rows["status"]]
    assert kinds == ["ok", "too short", "constant", "failed", "failed", "failed", "ok"]
    assert rows["D"][1:6].isna().all()
    assert not rows["D_determined"][1:6].any()
    np.testing.assert_allclose(rows["D"][[0, 6]], perrin.fit_each(good, "diffusion", dt=0.01)["D"])


def test_a_fault_of_the_options_is_refused_and_not_put_in_every_row(walks):
    with pytest.raises(perrin.InputError, match="no parameter"):
        perrin.fit_each(walks([1, 1], 9, 5), "diffusion", dt=1, fixed={"Q": 1})
    with pytest.raises(perrin.InputError, match="level is 95"):
        perrin.fit_each(walks([1, 1], 9, 5), "diffusion", dt=1, level=95)


def test_names_stay_text_in_csv_and_unchanged_in_parquet(walks, table, run, tmp_path):
    names = ["007", "+drug", "=1+1", "a,b"]
    table(walks(np.ones(4), 20, 6), track=names).to_csv(source := tmp_path / "in.csv", index=False)
    for name in ("out.csv", "out.parquet"):
        done = run("fit", source, "--model", "diffusion", "--each", "--output", tmp_path / name)
        assert done.returncode == 0
    with (tmp_path / "out.csv").open() as file:
        assert [row["track"] for row in csv.DictReader(file)] == ["007", "'+drug", "'=1+1", "a,b"]
    assert pl.read_parquet(tmp_path / "out.parquet")["track"].to_list() == names
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv", "out.parquet"]
    assert run("fit", source, "--each", "--output", source).returncode == 2


def test_a_file_that_cannot_be_read_gets_a_row(walks, table, run, tmp_path):
    (tmp_path / "a.csv").write_text("no,numbers\nin,here\n")
    frame = table(walks(np.ones(3), 20, 7))
    frame.to_csv(tmp_path / "b.csv", index=False)
    frame.assign(x=frame["x"].mask(frame.index == 25, np.inf)).to_csv(
        tmp_path / "c.csv", index=False
    )
    done = run("fit", tmp_path / "*.csv", "--model", "diffusion", "--each", "--json")
    rows = pd.DataFrame(json.loads(done.stdout)["tracks"])
    assert [name[-5] for name in rows["file"]] == list("abbbccc")
    assert (rows["status"] == "ok").tolist() == [False, True, True, True, True, False, True]
    assert rows["D"][1] == pytest.approx(rows["D"][4])


def test_a_faster_track_leaves_the_others_as_they_were(walks):
    tracks = walks([1.0] * 7, 400, seed=3, error=0.01)
    times = [0.01 * np.arange(400)] * 6 + [0.001 * np.arange(400)]
    alone = perrin.fit_each(tracks[:6], "diffusion", t=times[:6])
    together = perrin.fit_each(tracks, "diffusion", t=times)
    assert together.D[:6].to_numpy() == pytest.approx(alone.D, rel=1e-3)
    assert together.D[6] == pytest.approx(10, rel=0.2)


def test_files_with_other_columns_lose_none(walks, table, tmp_path):
    frames = [table(walks([1.0] * 2, 30, seed), dose=seed or "none") for seed in range(2)]
    paths = [tmp_path / "xy.csv", tmp_path / "xz.csv"]
    frames[0].to_csv(paths[0], index=False)
    frames[1].rename(columns={"y": "z"}).to_csv(paths[1], index=False)
    rows = perrin.fit_each(paths, "drift", dt=0.01)
    assert rows[["velocity_y", "velocity_z"]].notna().sum().tolist() == [2, 2]
    frames[1].to_csv(paths[1], index=False)
    tracks = perrin.read(paths, dt=0.01, by="dose")
    assert sorted(set(tracks.labels["dose"])) == ["1", "none"]
