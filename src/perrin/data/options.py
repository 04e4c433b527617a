"""How a table is to be read."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from perrin.data.table import Columns
from perrin.errors import InputError


@dataclass(frozen=True)
class Options:
    """The keywords of `perrin.read`, which documents them."""

    position: Columns | None = None
    time: Columns | None = None
    track: Columns | None = None
    dt: Any = None
    scale: Any = None
    errors: Columns | None = None
    by: Columns | None = None
    period: Any = None
    log: bool = False
    clock: str | None = None
    dates: str | None = None
    zone: str | None = None
    decimal: str | None = None
    missing: str | float | Sequence[str | float] = ()
    layout: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    min_likelihood: float | str | None = None
    set_aside: bool = False

    def __post_init__(self) -> None:
        choices = {"clock": ("times", "rows"), "layout": ("rows", "columns"), "decimal": (".", ",")}
        for name, allowed in choices.items():
            if (given := getattr(self, name)) not in (None, *allowed):
                raise InputError(f"{name} is {given!r}; give {' or '.join(map(repr, allowed))}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"{self.encoding!r} is no encoding; give one such as cp1252."
            ) from None

    @property
    def missing_marks(self) -> list[str]:
        marks = self.missing
        each = marks if isinstance(marks, list | tuple) else str(marks).split(",")
        return [str(mark).strip().lower() for mark in each]
