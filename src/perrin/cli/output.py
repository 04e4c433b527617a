"""What commands print: results on standard output, remarks on standard error."""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def print_json(content: Mapping[str, Any]) -> None:
    print(json.dumps(_strict(content), indent=2, allow_nan=False))


@contextmanager
def printed(result: str | Mapping[str, Any]) -> Iterator[None]:
    """Print text or JSON. The block runs even if the reader has gone, so that no file is lost."""
    try:
        print(result) if isinstance(result, str) else print_json(result)
    except BrokenPipeError:
        yield
        raise
    yield


def print_remarks(remarks: Iterable[str]) -> None:
    for remark in remarks:
        print(remark, file=sys.stderr)


def print_warnings(warnings: Iterable[str]) -> None:
    print_remarks(f"Warning: {text}" for text in warnings)


def print_written(*paths: Path | None) -> None:
    print_remarks(f"Wrote {path}." for path in paths if path)


def _strict(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
