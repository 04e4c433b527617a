"""The command line as a process among others: help, pipes, terminals and Ctrl-C."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

PERRIN = [sys.executable, "-m", "perrin"]
COMMANDS = "demo fit compare learn populations simulate plan inspect stats mixture"
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes, signals and terminals")


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "data.csv").write_text("t,x (µm)\n0,1\n1,3\n2,2\n", encoding="utf-8")
    return path


def test_help_opens_with_examples_and_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "perrin", "--help"]
    outcome = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "perrin fit tracks.csv" in outcome.stdout[:400]
    assert "numpy" not in outcome.stderr


@pytest.mark.parametrize("command", COMMANDS.split())
def test_each_command_opens_with_examples(run, command):
    assert run(command, "-h").stdout.splitlines()[4].startswith(f"  perrin {command}")


def test_the_version(run):
    assert re.fullmatch(r"perrin \d+\.\d+\S*\n", run("--version").stdout)


def test_redirected_output_is_utf_8_whatever_the_code_page(table):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "µm".encode() in subprocess.check_output([*PERRIN, "inspect", table], env=environment)


@posix
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_ends_quietly_and_is_no_failed_fit(table, unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    outcome = subprocess.run(
        [*PERRIN, "inspect", table], stdout=writer, stderr=subprocess.PIPE, env=environment
    )
    os.close(writer)
    assert (outcome.returncode, outcome.stderr) == (128 + signal.SIGPIPE, b"")


@posix
def test_no_standard_output_is_no_fault(table):
    command = ["sh", "-c", '"$@" >&-', "sh", *PERRIN, "inspect", table]
    outcome = subprocess.run(command, stderr=subprocess.PIPE)
    assert (outcome.returncode, outcome.stderr) == (0, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_named(table):
    with Path("/dev/full").open("w") as full:
        command = [*PERRIN, "inspect", table]
        outcome = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert outcome.returncode == 2
    assert "No space left" in outcome.stderr
    assert len(outcome.stderr.splitlines()) == 1


@posix
def test_a_redirected_input_is_not_replaced(table):
    with table.open() as file:
        command = [*PERRIN, "fit", "-", "--report", table]
        outcome = subprocess.run(command, stdin=file, capture_output=True, text=True)
    assert outcome.returncode == 2
    assert "it is an input file" in outcome.stderr


@pytest.mark.parametrize("module", ["typer", "polars"])
def test_ctrl_c_is_quiet_before_and_within_a_command(table, module):
    script = f"""
import runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt(event, details):
    if event == "import" and details[0] == {module!r}:
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(interrupt)
runpy.run_module("perrin")
"""
    outcome = subprocess.run([sys.executable, "-c", script, "inspect", table], capture_output=True)
    assert (outcome.returncode, outcome.stderr.strip()) == (130, b"")


@posix
@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color_takes_the_colour_out_of_progress_bars(table, no_color):
    script = (
        "import perrin.progress as p, runpy; p._PATIENCE_SECONDS = -1; runpy.run_module('perrin')"
    )
    other = table.with_name("other.csv")
    other.write_bytes(table.read_bytes())
    screen, terminal = os.openpty()
    environment = {key: value for key, value in os.environ.items() if "COLOR" not in key}
    environment |= {"TERM": "xterm"} | ({"NO_COLOR": no_color} if no_color else {})
    command, shown = [sys.executable, "-c", script, "inspect", table, other], b""
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        with suppress(OSError):
            while block := os.read(screen, 4096):
                shown += block
    os.close(screen)
    assert b"Reading" in shown
    assert bool(re.search(rb"\x1b\[(\d+;)*[39]\d", shown)) == (not no_color)


@posix
def test_a_closed_pipe_costs_no_report(table, tmp_path):
    table.write_text("t,x\n" + "".join(f"{k},{k**3 % 17}\n" for k in range(40)))
    reader, writer = os.pipe()
    os.close(reader)
    command = [*PERRIN, "fit", table, "--model", "diffusion", "--report", tmp_path / "out.html"]
    environment = os.environ | {"PYTHONUNBUFFERED": "1"}
    outcome = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, env=environment)
    os.close(writer)
    assert outcome.returncode == 128 + signal.SIGPIPE
    assert "</html>" in (tmp_path / "out.html").read_text(encoding="utf-8")
