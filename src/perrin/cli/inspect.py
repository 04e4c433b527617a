"""`perrin inspect`: how a file is understood, before anything is fitted."""

from perrin.cli.output import AsJson
from perrin.cli.reading import Files, takes_files


@takes_files
def inspect(files: Files, as_json: AsJson = False) -> None:
    """Show how files are read: columns, units, tracks, step, gaps and all that is left out."""
    print(files.read())
