"""Output files that appear whole or not at all, and never in place of an input."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from perrin.errors import InputError


def check_output(path: str | PathLike[str], inputs: Iterable[str | PathLike[str]] = ()) -> Path:
    """The file that `path` stands for, if it may be written. Call it before slow work, too."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: its folder does not exist; create that first.")
    if target.exists():
        if not target.is_file():
            raise InputError(f"Cannot write {path}: it is a folder or a device; name a file.")
        if any(Path(source).exists() and target.samefile(source) for source in inputs):
            raise InputError(f"Cannot write {path}: it is an input file; choose another name.")
    return target


@contextmanager
def saving(path: str | PathLike[str], inputs: Iterable[str | PathLike[str]] = ()) -> Iterator[Path]:
    """Yield a draft of the same name to write; it becomes `path` if the block ends well."""
    try:
        target = check_output(path, inputs)
        # A folder rather than a file, so that the draft has its suffix and the usual permissions.
        with TemporaryDirectory(dir=target.parent, prefix=".perrin-") as folder:
            draft = Path(folder, Path(path).name)
            yield draft
            draft.replace(target)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"Cannot write {path}: {cause}; choose another place.") from error
