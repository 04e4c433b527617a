import json
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import perrin


class Counting(ThreadPoolExecutor):
    """Counts its tasks, and dies at one of them."""

    def __init__(self, dies_at=None):
        super().__init__(1)
        self.tasks, self.dies_at = 0, dies_at

    def submit(self, work, item):
        self.tasks += 1
        if self.tasks == self.dies_at:
            raise KeyboardInterrupt
        future = super().submit(work, item)
        future.result()
        return future


class Killing:
    """A Dask client, one of whose workers dies while a task of ours is waiting or running."""

    def __init__(self, client, after):
        self.client, self.scatter, self.left = client, client.scatter, count(after, -1)

    def submit(self, *task, **keywords):
        future = self.client.submit(*task, **keywords)
        if next(self.left) == 0:
            held = self.client.has_what()
            victim = max(held, key=lambda address: len(held[address]))
            os.kill(self.client.run(os.getpid, workers=[victim])[victim], 9)
        return future


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 60}
    quiet = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local, **quiet) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def tracks(walks):
    return walks(np.tile([0.2, 3], 400), 4 + np.arange(800) % 150, 0)


def test_a_cluster_gives_the_same_rows_though_a_worker_is_killed(client, tracks):
    here = perrin.fit_each(tracks, "diffusion", dt=0.01)
    there = perrin.fit_each(tracks, "diffusion", dt=0.01, executor=Killing(client, 2))
    pd.testing.assert_frame_equal(there, here, check_exact=True)


def test_a_cluster_gives_the_same_pooled_fit_though_a_worker_is_killed(client, tracks):
    client.wait_for_workers(2)
    here = perrin.fit(tracks, "diffusion", dt=0.01)
    executor = Killing(client, 5)
    there = perrin.fit(tracks, "diffusion", dt=0.01, executor=executor)
    assert next(executor.left) < 0
    assert (there.estimates, there.log_likelihood) == (here.estimates, here.log_likelihood)


@pytest.mark.parametrize("has_gaps", [True, False], ids=["shared out", "digested here"])
def test_the_fit_of_one_long_track_outlives_the_executor(walks, has_gaps):
    (track,) = walks([1], 70_000, 1)
    if has_gaps:
        track[::9] = np.nan
    with Counting() as executor:
        there = perrin.fit(track, "diffusion", dt=0.01, executor=executor)
    assert bool(executor.tasks) == has_gaps
    assert there.to_dict() == perrin.fit(track, "diffusion", dt=0.01).to_dict()


def test_commands_read_and_fit_on_a_cluster(client, tracks, table, run, tmp_path):
    for number in range(3):
        table(tracks[number:60:3]).to_csv(tmp_path / f"{number}.csv", index=False)
    for command in (["fit"], ["fit", "--each"], ["fit", "--by", "file"], ["populations", "--k=1"]):
        arguments = *command, tmp_path / "*.csv", "--model", "diffusion", "--json"
        there = run(*arguments, "--scheduler", client.scheduler.address)
        assert json.loads(there.stdout) == json.loads(run(*arguments).stdout)


def test_an_interrupted_batch_resumes_with_nothing_lost_or_doubled(tracks, tmp_path):
    def attempt(data, executor, name):
        perrin.fit_each(data, "diffusion", dt=0.01, executor=executor, output=tmp_path / name)
        return (tmp_path / name).read_bytes()

    whole = attempt(tracks, at_once := Counting(), "whole.csv")
    for name in ("resumed.csv", "changed.csv"):
        with pytest.raises(KeyboardInterrupt):
            attempt(tracks, Counting(dies_at=3), name)
        assert not (tmp_path / name).exists()
    assert attempt(tracks, rest := Counting(), "resumed.csv") == whole
    assert rest.tasks == at_once.tasks - 2
    attempt([2 * track for track in tracks], afresh := Counting(), "changed.csv")
    assert afresh.tasks == at_once.tasks
    assert not list(tmp_path.glob("*.parts"))
