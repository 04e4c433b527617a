import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

REAL_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_data():
    """The folder of public measurements, which is not ours to distribute."""
    if not REAL_DATA.is_dir():
        pytest.skip("the public measurements are not on this machine")
    return REAL_DATA


@pytest.fixture
def run(monkeypatch, capsys):
    """Run the command line in this process, which saves loading the kernels again."""
    from perrin.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["perrin", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code or 0, *capsys.readouterr())

    return run
