"""The command line: options in, one library call, text or JSON out.

Command modules import the library inside their functions, so that `--help` answers at once.
"""

import atexit
import gc
import sys


def main() -> None:
    # Else Python ends with half a second's search for garbage among numba's objects.
    atexit.register(gc.freeze)
    try:
        # Here, so that Ctrl-C is as quiet while Typer loads as Typer makes it afterwards.
        from perrin.cli.app import app

        app(prog_name="perrin")
    except KeyboardInterrupt:
        sys.exit(130)
