import json
import sys
import zipfile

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


@pytest.mark.parametrize(
    ("option", "short", "full"),
    [("--band", "0.002:0.04 kHz", "2:40"), ("--bound", "rate=0.01:0.04 1/ms", "rate=10:40")],
)
def test_a_unit_after_a_range_is_that_of_both_ends(run, bead, option, short, full):
    first, second, free = (
        strict(run("fit", bead, "--model", "trap", *more, "--json").stdout)["log_likelihood"]
        for more in ([option, short], [option, full], [])
    )
    assert first == pytest.approx(second, abs=1e-3)
    assert abs(first - free) > 1


@pytest.mark.parametrize(
    "options",
    [["--exclude", "49:51"], ["--band", ":60"], ["--start", "rate=5"], ["--per-track", "None"]],
)
def test_options_of_the_fit_lead_to_the_true_rate(run, bead, options):
    result = strict(run("fit", bead, "--model", "trap", *options, "--json").stdout)
    assert result["params"]["rate"]["low"] < 50 < result["params"]["rate"]["high"]


def test_a_particle_is_weighed(run, tmp_path):
    path = tmp_path / "particle.parquet"
    truth = ["-p", "mass=1e-15", "-p", "friction=1e-9", "-p", "temperature=295.15"]
    run("simulate", "particle", *truth, "-n", 20_000, "--dt", "0.1 us", "--seed", 2, "-o", path)
    assert path.read_bytes().startswith(b"PAR1")
    outcome = run("fit", path, "--model", "particle", "--fix", "temperature=22 degC", "--json")
    mass = strict(outcome.stdout)["params"]["mass"]
    assert (mass["value"] * 1e15, mass["unit"]) == (pytest.approx(1, rel=0.1), "kg")


@pytest.mark.parametrize(
    ("command", "option"),
    [
        (["fit"], "--report"),
        (["fit", "--each"], "--output"),
        (["compare"], "--report"),
        (["learn", "--order", 1], "--report"),
        (["populations"], "--output"),
        (["populations"], "--report"),
        (["stats"], "--plot"),
        (["mixture"], "--labels"),
        (["mixture"], "--report"),
    ],
)
def test_an_output_never_replaces_an_input(run, tmp_path, command, option):
    (path := tmp_path / "data.csv").write_text("x\n1\n3\n2\n5\n")
    outcome = run(*command, tmp_path / "d*.csv", option, path)
    assert (outcome.returncode, path.read_text()) == (2, "x\n1\n3\n2\n5\n")
    assert "it is an input file" in outcome.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["populations", "--output", "out.csv", "--report", "./out.csv"], "both out.csv"),
        (["compare", "--by", "track"], "No such option"),
        (["fit", "--sample", "--seed", -1], "--seed"),
        (["simulate", "--dims", 2, "--from"], "leave those out"),
    ],
)
def test_what_cannot_be_honoured_is_refused(run, bead, arguments, message):
    outcome = run(*arguments, bead)
    assert (outcome.returncode, outcome.stdout) == (2, "")
    assert message in outcome.stderr


@pytest.mark.parametrize(
    ("package", "extra"), [("openpyxl", "excel"), ("h5py", "hdf5"), ("distributed", "dask")]
)
def test_a_missing_extra_is_named(run, tmp_path, monkeypatch, package, extra):
    monkeypatch.setitem(sys.modules, package, None)
    (path := tmp_path / "data").write_bytes(b"\x89HDF\r\n\x1a\n")
    if extra == "excel":
        with zipfile.ZipFile(path, "w") as book:
            book.writestr("xl/workbook.xml", "")
    outcome = run("fit", path, *["--scheduler", tmp_path / "none"] * (extra == "dask"))
    assert outcome.returncode == 2
    assert f"perrin[{extra}]" in outcome.stderr


def test_a_mixture_names_a_row_of_totals_and_ignores_row_numbers(run, tmp_path):
    rows = "".join(f"{row},{size}\n" for row, size in enumerate([1.5, 3.5, 2.5, 4.5]))
    (path := tmp_path / "sizes.csv").write_text(f",size\n{rows}Total,12\n")
    outcome = run("mixture", path, "-k", 1, "--json")
    assert strict(outcome.stdout)["means"] == [[pytest.approx(3)]]
    assert "totals or text in line 6" in outcome.stderr


@pytest.fixture
def walks(tmp_path):
    """Two files of one walk each, with steps of variance 1."""
    for name, x in zip("ab", np.random.default_rng(0).normal(size=(2, 300)).cumsum(1), strict=True):
        np.savetxt(tmp_path / f"{name}.csv", x, header="x")
    return tmp_path / "a.csv", tmp_path / "b.csv"


def test_annualising_keeps_a_step_that_was_given(run, walks):
    def annual(*more):
        done = run("fit", walks[0], "--model", "diffusion", "--annualise", "--json", *more)
        return strict(done.stdout)["params"]["D"]["value"] if done.stdout else done.stderr

    assert annual() / annual("--dt", "1/12") == pytest.approx(252 / 12)
    assert "The unit of the times is unknown" in annual("--dt", "7")


def test_files_are_groups_and_a_bad_one_gets_a_row(run, walks, tmp_path):
    assert "groups" in strict(run("stats", *walks, "--by", "file", "--json").stdout)["axes"]["x"]
    (tmp_path / "c.csv").write_text("x\n1\n")
    rows = strict(run("fit", *walks, tmp_path / "c.csv", "--each", "--json").stdout)["tracks"]
    assert [row["status"][:6] for row in rows] == ["ok", "ok", "failed"]


def test_a_report_on_several_files_names_no_folder(run, walks, tmp_path):
    walks[0].write_text(walks[0].read_text() + "nan\n1\n")
    run("fit", *walks, "--model", "diffusion", "--report", tmp_path / "out.html")
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert "a.csv: Left out" in page
    assert tmp_path.name not in page


def test_a_fit_to_logarithms_is_simulated_as_prices(run, tmp_path):
    prices = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, 300).cumsum())
    np.savetxt(tmp_path / "a.csv", prices, header="x")
    saved = run("fit", tmp_path / "a.csv", "--log", "--model", "diffusion", "--json").stdout
    (tmp_path / "fit.json").write_text(saved)
    drawn = strict(run("simulate", "--from", tmp_path / "fit.json", "--seed", 0, "--json").stdout)
    assert np.diff(np.log(drawn["x"])).std() == pytest.approx(0.01, rel=0.2)


def test_weights_are_not_mistaken_for_a_column(run, tmp_path):
    np.savetxt(
        tmp_path / "a.csv", np.random.default_rng(0).random((20, 2)), header="w a", comments=""
    )
    assert (
        "named twice"
        in run("mixture", tmp_path / "a.csv", "--columns", "w,a", "--weights", "w").stderr
    )
