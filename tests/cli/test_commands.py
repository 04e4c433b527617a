import json
import subprocess
import sys

import numpy as np
import pytest

BEAD = ["trap", "-p", "rate=50", "-p", "D=0.2", "-n", 4000, "--dt", "5 ms", "--seed", 1]


@pytest.fixture
def bead(run, tmp_path):
    assert run("simulate", *BEAD, "--exposure", "5 ms", "-o", tmp_path / "bead.csv").returncode == 0
    return tmp_path / "bead.csv"


def strict(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def test_a_simulated_file_is_fitted_with_its_units(run, bead):
    result = strict(run("fit", bead, "--scale", "1 um", "--json").stdout)
    assert (result["model"], result["n_tracks"], result["n_points"]) == ("trap", 1, 4000)
    for name, value, unit in (("rate", 50, "1/s"), ("D", 0.2, "µm²/s")):
        found = result["params"][name]
        assert found["low"] < value < found["high"]
        assert (found["unit"], found["determined"]) == (unit, True)
    assert result["derived"]["corner_frequency"]["unit"] == "Hz"


def test_an_open_side_is_null(run, tmp_path):
    np.savetxt(tmp_path / "noise.txt", np.random.default_rng(0).normal(size=500))
    outcome = run("fit", tmp_path / "noise.txt", "--model", "trap", "--json")
    assert strict(outcome.stdout)["params"]["rate"]["high"] is None
    assert "Warning: There is no motion resolved" in outcome.stderr


def test_a_saved_fit_simulates(run, bead, tmp_path):
    (tmp_path / "fit.json").write_text(run("fit", bead, "--model", "trap", "--json").stdout)
    x = strict(
        run("simulate", "--from", tmp_path / "fit.json", "-n", 20_000, "--seed", 0, "--json").stdout
    )["x"]
    assert np.var(x) == pytest.approx(
        np.loadtxt(bead, delimiter=",", skiprows=1)[:, 2].var(), rel=0.1
    )


def test_further_results_on_request(run, bead):
    asked = ["--given", "temperature=22 degC", "--derive", "D/rate", "--sample", "--forecast", 5]
    result = strict(run("fit", bead, "--model", "trap", "--scale", "1 um", *asked, "--json").stdout)
    assert result["derived"]["D/rate"]["value"] == pytest.approx(0.004, rel=0.15)
    assert result["derived"]["stiffness"]["value"] == pytest.approx(4.075e-21 / 4e-15, rel=0.15)
    assert result["posterior"]["converged"]
    assert len(result["forecast"]["x"]["high"]) == 5


def test_compare_learn_and_plan(run, bead):
    compared = strict(
        run("compare", bead, "--model", "diffusion", "--model", "trap", "--json").stdout
    )
    assert compared["probabilities"]["trap"] > 0.999
    assert run("learn", bead, "--order", 1).stdout.startswith("dx = (f_x*x)*dt + sigma*dB")
    planned = strict(run("plan", *BEAD[:-2], "--known", "error", "--json").stdout)
    assert planned["params"]["rate"]["stderr"] == pytest.approx(
        np.sqrt(np.expm1(0.5) / 4000) / 0.005, rel=0.05
    )


def test_the_demo_finds_what_it_simulated(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rate = strict(run("demo", "--json").stdout)["params"]["rate"]
    assert rate["low"] < 50 < rate["high"]
    assert (tmp_path / "perrin-demo.html").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--dt", "-1"], "positive"),
        (["--fix", "spin=1"], "none of the models"),
        (["--fix", "error"], "NAME=VALUE"),
        (["--exposure", "6 ms"], "between 0 and the time step"),
        (["--model", "dx = -k*x + s*dB"], "no differential"),
        (["--model", "particle", "--fix", "temperature=3 m"], "cannot be converted"),
        (["--band", "5"], "LOW:HIGH"),
    ],
)
def test_bad_options_end_in_one_line_and_status_2(run, bead, options, message):
    outcome = run("fit", bead, *options)
    assert (outcome.returncode, outcome.stdout) == (2, "")
    assert message in outcome.stderr.splitlines()[-1]


def test_a_report_never_replaces_its_input(run, bead):
    before = bead.read_bytes()
    assert run("fit", bead, "--report", bead).returncode == 2
    assert bead.read_bytes() == before


def test_help_opens_with_examples_and_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "perrin", "--help"]
    outcome = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "perrin fit tracks.csv" in outcome.stdout[:400]
    assert "numpy" not in outcome.stderr


def test_a_closed_pipe_ends_quietly():
    command = [sys.executable, "-m", "perrin", "simulate", *map(str, BEAD), "-n", "500000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"track,t (s),x\n"
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
