"""Which files a user means."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from perrin.errors import InputError


def expand(patterns: Iterable[str | os.PathLike[str]]) -> list[str]:
    """The files that the names and patterns match, each once. '-' is standard input."""
    found: dict[Path, str] = {}
    for pattern in patterns:
        name = os.path.expanduser(os.fspath(pattern))  # noqa: PTH111
        literal = name == "-" or os.path.exists(name)  # noqa: PTH110
        matches = [name] if literal else sorted(glob.glob(name, recursive=True))  # noqa: PTH207
        if not matches:
            raise InputError(f"There is no file '{pattern}'; check the name and the folder.")
        for match in matches:
            if Path(match).is_dir():
                raise InputError(f"'{match}' is a folder; name its files, as in '{match}/*.csv'.")
            found.setdefault(Path(match).resolve(), match)
    return list(found.values())
