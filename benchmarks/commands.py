"""Timing the command line as a user meets it: a new process each time."""

import os
import subprocess
import sys


def perrin_command(*arguments, **environment):
    command = [sys.executable, "-m", "perrin", *map(str, arguments)]
    return lambda: subprocess.run(
        command, check=True, capture_output=True, env=os.environ | environment
    )
