import os
import subprocess
import sys

import pytest

MODULE = """
from perrin.compiled.cache import kernel

@kernel
def scaled(x):
    return {factor} * x
"""


@pytest.fixture
def launch(tmp_path):
    (tmp_path / "example.py").write_text(MODULE.format(factor=2))

    def launch(argument, cache=tmp_path / "cache"):
        code = f"import example; print(example.scaled({argument}))"
        environment = os.environ | {"PERRIN_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            [sys.executable, "-c", code], cwd=tmp_path, env=environment, **pipes
        )

    return launch


def test_racing_processes_fill_the_cache_and_a_change_outdates_it(launch, tmp_path):
    racers = [launch(argument) for argument in ("3", "1.5", "3")]
    outputs = [racer.communicate() for racer in racers]
    assert [out for out, _ in outputs] == ["6\n", "3.0\n", "6\n"]
    assert "Compiling" in outputs[1][1]
    assert launch("1.5").communicate() == ("3.0\n", "")
    (tmp_path / "example.py").write_text(MODULE.format(factor=5))
    assert launch("3").communicate()[0] == "15\n"


def test_a_damaged_or_unwritable_cache_only_costs_time(launch, tmp_path):
    launch("3").communicate()
    for path in (tmp_path / "cache").iterdir():
        path.write_bytes(path.read_bytes()[:200])
    assert launch("3").communicate()[0] == "6\n"
    assert launch("3", cache=tmp_path / "example.py" / "cache").communicate()[0] == "6\n"
