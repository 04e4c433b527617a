import json

import numpy as np
import pytest

import perrin


def drifting(frame, seed, size=0.3):
    """The stage jitters and creeps, differently in each movie."""
    paths = np.random.default_rng(seed).normal(size / 2, size, (50, 3000, 2)).cumsum(axis=1)
    frame[["x", "y"]] += paths[frame.get("movie", 0), frame["frame"]]
    return frame


def coefficient(data):
    return perrin.fit(data, "diffusion").params["D"] / 0.01


@pytest.mark.parametrize("count", [2, 5])
def test_few_walkers_keep_their_diffusion_coefficient(walks, table, count):
    frame = drifting(
        table(walks(np.ones(count * 10), 1000, 0), movie=np.arange(count * 10) // count), 1
    )
    assert coefficient(perrin.remove_drift(frame, by="movie")) == pytest.approx(1, rel=0.04)
    frame[["x", "y"]] -= frame.groupby(["movie", "frame"])[["x", "y"]].transform("mean")
    assert coefficient(frame) == pytest.approx(1 - 1 / count, rel=0.04)


def test_tracks_that_come_and_go_and_blink(walks, table, run, tmp_path):
    rng = np.random.default_rng(2)
    frame = drifting(table(walks(np.ones(3000), 12, 3), rng.integers(0, 2500, 3000)), 4)
    frame.sample(frac=0.9, random_state=0).to_csv(source := tmp_path / "in.csv", index=False)
    done = run("fit", source, "--model", "diffusion", "--dt", "0.01", "--remove-drift", "--json")
    assert json.loads(done.stdout)["params"]["D"]["value"] == pytest.approx(1, rel=0.04)
    assert coefficient(frame) > 3


def test_steps_made_alone_do_not_keep_the_stages_jitter(walks, table):
    firsts = np.random.default_rng(8).integers(0, 2900, 1000)
    frame = drifting(table(walks(np.ones(1000), 8, 9), firsts), 10, size=0.6)
    assert coefficient(perrin.remove_drift(frame)) == pytest.approx(1, rel=0.1)


def test_slow_tracks_do_not_inherit_the_jitter_of_fast_ones(walks, table):
    frame = drifting(table(walks(np.tile([0.1, 3, 3], 5), 2000, 5, error=0.01)), 6)
    rows = perrin.fit_each(frame, "diffusion", dt=0.01, remove_drift=True)
    np.testing.assert_allclose([rows["D"][::3].mean(), rows["D"][1::3].mean()], [0.1, 3], rtol=0.06)


def test_one_track_has_no_common_drift(walks):
    with pytest.raises(perrin.InputError, match="No two tracks"):
        perrin.remove_drift(walks([1], 50, 7), dt=1)


def test_hot_pixels_leave_every_position_finite(walks, table):
    frame = table(walks([1.0] * 100, 12, seed=1, error=0, blur=False))
    frame.loc[frame.track < 30, ["x", "y"]] = 1.0
    positions = perrin.remove_drift(frame, dt=0.01).positions.reshape(2, 100, 12)
    assert np.var(np.diff(positions[:, 30:])) == pytest.approx(0.02, rel=0.1)
