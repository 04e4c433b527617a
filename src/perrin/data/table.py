"""A table as it was found, and what its headings say."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NoReturn

import numpy as np
import polars as pl

from perrin.arrays import Bools, Ints
from perrin.data.tracks import listed
from perrin.data.units import has_dimension, unit_name
from perrin.errors import InputError

MAX_COLUMNS = 100_000
_LENGTH_OR_TIME = re.compile("^[xyzt]$|^pos|pos$|displacement|distance|height|depth|time|zeit")

type Columns = str | int | Sequence[str | int]


@dataclass
class Table:
    """Columns of text, numbers or dates. The heading of a column that has none is ''."""

    columns: list[pl.Series]
    headings: list[str]
    lines: Ints
    """Each row's line in its file, or its row in its frame."""
    row_word: Literal["row", "line"] = "row"
    kind: str = "table"
    notes: list[str] = field(default_factory=list)
    header: list[list[str]] = field(default_factory=list)
    """Every row above the data."""
    decimal: str | None = "."
    """None where nothing in the table tells which mark it is."""
    decimal_given: bool = False
    missing: Sequence[str] = ()
    conditions: Sequence[int] = ()
    """The columns of labels in which 'none' is a label like any other."""
    rest: Callable[[Sequence[int] | None, Sequence[int], Sequence[int]], "Table"] | None = None
    """Set if these are only the first rows of a large file; reads all rows of the given columns."""

    def whole(self, columns: Sequence[int] | None = None, names: Sequence[int] = ()) -> Table:
        """`names` are those of the columns that will serve only as labels."""
        return self.rest(columns, names, self.conditions) if self.rest else self

    def where(self, wanted: Bools) -> Table:
        columns = [each.filter(wanted) if len(each) else each for each in self.columns]
        return replace(self, columns=columns, lines=self.lines[wanted])

    @cached_property
    def keys(self) -> list[str]:
        return [split_heading(heading)[0] for heading in self.headings]

    def named(self, keys: str) -> list[int]:
        """The columns that bear the first of these names to be found."""
        key = next((key for key in keys.split() if key in self.keys), None)
        return [index for index, own in enumerate(self.keys) if own == key]

    def repeats(self, index: int) -> bool:
        """Whether a column's values come again and again, as names do."""
        names = self.columns[index].head(100_000)
        return 2 * names.n_unique() <= len(names)

    def label(self, index: int) -> str:
        return self.headings[index] or f"column {index + 1}"

    def listing(self, indices: Sequence[int]) -> str:
        return listed([*map(self.label, indices)])

    def place(self, row: int) -> str:
        return f"{self.row_word} {self.lines[row]}"

    def refuse(self, index: int, faulty: pl.Series, reason: str) -> NoReturn:
        """Name the first faulty cell of a column."""
        row = int(faulty.arg_true()[0])
        cell = str(self.columns[index][row])[:40]
        raise InputError(f"In {self.place(row)}, {cell!r} under {self.label(index)} {reason}.")

    def find(self, wanted: Columns | None) -> list[int]:
        """Columns by name, or by number from 1; several as a list or joined by commas."""
        if wanted is None:
            return []
        if not isinstance(wanted, str | int | np.integer):
            return [index for each in wanted for index in self.find(each)]
        text = str(wanted).strip()
        if text.isdecimal() and 1 <= int(text[:9]) <= len(self.columns):
            return [int(text) - 1]
        found = [index for index, heading in enumerate(self.headings) if heading == text]
        if not found and "," in text:
            return self.find(text.split(","))
        found = found or self.named(split_heading(text)[0])
        if len(found) == 1:
            return found
        if text.lower() == "none":
            return []
        raise InputError(
            f"There is {'more than one' if found else 'no'} column {text!r}; give a number from 1 "
            f"to {len(self.columns)} or one of: {self.listing(range(len(self.columns)))}."
        )


def split_heading(heading: str) -> tuple[str, str | None]:
    """A name's letters and digits in lower case, and its unit: 'Pos_X (um)' gives 'posx', 'um'."""
    name, unit = unicodedata.normalize("NFKC", heading[:200]).strip(), None
    if match := re.search(r"[(\[{]([^(\[{]*)[)\]}]$", name):
        name = name[: match.start()]
        unit = _recased(match[1].strip(), name)
    elif match := re.fullmatch(r"(.+?)(?:[ _]in)?[ _/,.]+(\w+)\.?", name):
        stem, known = _key(match[1]), unit_name(suffix := _recased(match[2], match[1]))
        # x_min is no time in minutes, and start_frame is no start in frames.
        timed = known == "frame" or (known and has_dimension(known, "[time]"))
        if known and (not timed or re.search(r"^t$|time|zeit|elapsed|^age$", stem)):
            name, unit = stem, suffix
    return _key(name), unit


def _recased(unit: str, name: str) -> str:
    """'X (M)' is in metres and 'Time (mS)' in milliseconds; 'glucose (M)' is molar."""
    slipped = re.fullmatch("M|Nm|[mnuμ]S", unit) and _LENGTH_OR_TIME.search(_key(name))
    return unit.lower() if slipped else unit


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"The table has {width:,} columns, and the limit is {MAX_COLUMNS:,}; "
            "save it with a row for each reading."
        )
