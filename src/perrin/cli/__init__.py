"""The command line: options in, one library call, text or JSON out.

Command modules import the library inside their functions, so that `--help` answers at once.
"""

import atexit
import gc
import sys


def main() -> None:
    # Imports and compiling make many objects and little garbage. Searching them for it would take
    # a twentieth of the time, and half a second more at the end.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        # Here, so that Ctrl-C is as quiet while Typer loads as Typer makes it afterwards.
        from perrin.cli.app import app

        app(prog_name="perrin")
    except KeyboardInterrupt:
        sys.exit(130)
