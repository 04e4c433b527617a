"""Where the data begin and end among rows of text, and what their columns are called."""

import re
from collections.abc import Callable
from itertools import zip_longest
from typing import NamedTuple

from perrin.data.cells import MISSING
from perrin.data.formats import USUAL_NAMES
from perrin.data.table import split_heading
from perrin.data.units import unit_name
from perrin.errors import InputError

Row = list[str]

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_VALUE = re.compile(
    rf"(?:{_MONTH}[-., ]+){{0,2}}[-+\N{{MINUS SIGN}}($€£¥ ]*(?:[.,]?\d|inf(inity)?$)", re.I
)
_WORD = re.compile(r"[^\W\d]{2}")
_LEGEND = re.compile(r"(?:col(?:umn)?\.? ?)?(\d{1,3}) ?[:.=)-] +(.+)", re.I)
_TOTAL = re.compile(
    r"(grand |sub)?(totals?|sum|summe|gesamt|mean|average|avg|median|sd|std|stdev|count|min|max)\W*",
    re.I,
)


class Header(NamedTuple):
    headings: list[str]
    size: int
    """How many rows precede the data."""
    titles: int
    """How many of those precede the headings."""


def find_header(rows: list[Row], comments: list[str], split: Callable[[str], Row]) -> Header:
    """The data begin at the first row that is shaped like those further down."""
    body = [row for row in rows if any(map(is_value, row))]
    if not body:
        raise InputError("There are no numbers in it; give a table of positions.")
    body = [body[i] for i in typical(["".join(row[:50]) for row in body])]
    width = sorted(map(len, body))[(len(body) - 1) // 2]
    cells = list(zip_longest(*(row[:50] for row in body), fillvalue=""))
    valued = [i for i, each in enumerate(cells) if 2 * sum(map(is_value, each)) > len(body)]
    wordy = {i for i in valued if any(map(_WORD.search, cells[i]))}

    def is_data(row: Row) -> bool:
        own = {i: row[i] for i in valued if i < len(row) and row[i].lower() not in MISSING}
        alike = all(is_value(c) and (i in wordy or not _WORD.search(c)) for i, c in own.items())
        return alike and bool(own) and len(row) > min(valued[-1], 3)

    first = next((i for i, row in enumerate(rows) if is_data(row)), rows.index(body[0]))
    if _numbers_columns(rows[first], body[-1]):
        return Header(rows[first], first + 1, first)
    named = [i for i in range(first) if _could_name(rows[i], width, valued)]
    if not named:
        while (
            first
            and rows[first - 1]
            and all(c.lower() in MISSING for c in rows[first - 1])
            and any(rows[first - 1])
        ):
            first -= 1
        return Header(_commented(comments, split, width), first, first)
    top = max(named, key=lambda i: (_usual(rows[i]), -_blemishes(rows[i]), i))
    headings, size = rows[top], top + 1
    # R leaves out the heading of its row names.
    headings = [""] * (len(headings) == width - 1 and all(row[-1] for row in body)) + headings
    while size < first and _continues_header(rows[size], width):
        if _states_units(rows[size]):
            pairs = zip_longest(headings, rows[size], fillvalue="")
            headings = [_with_unit(heading, unit.strip("()[] ")) for heading, unit in pairs]
        size += 1
    return Header(headings, size, top)


def typical(lines: list[str]) -> list[int]:
    """Some lines that are surely data: late ones, and mostly digits if the table ends in such."""
    numbered = [i for i, line in enumerate(lines) if re.search(r"\d", line)] or [0]
    count = lambda kind, i: len(re.findall(kind, lines[i][:500]))  # noqa: E731
    dense = [i for i in numbered if count(r"\d", i) > count(r"[^\W\d]", i)]
    chosen = dense if len({*dense} & {*numbered[-6:]}) >= 3 else numbered
    return chosen[len(chosen) // 2 :][:20]


def is_value(cell: str) -> bool:
    return bool(_VALUE.match(cell))


def is_footer(row: Row, above: Row) -> bool:
    """Whether a row at the end holds totals or prose, unlike a row of data `above` it."""
    if any(
        _TOTAL.fullmatch(cell) and cell != other
        for cell, other in zip_longest(row, above, fillvalue="")
    ):
        return True
    return not any(is_value(cell) or (cell and cell.lower() in MISSING) for cell in row)


def _numbers_columns(row: Row, below: Row) -> bool:
    """Whether a row is the 0, 1, 2, ... that pandas writes over columns without names."""
    names = row[1:] if row[0] == "" else row
    counting = names == [str(number) for number in range(len(names))]
    return counting and (len(names) > 2 or names != row) and not all(map(str.isdecimal, below))


def _could_name(row: Row, width: int, valued: list[int]) -> bool:
    words = [cell for cell in row if re.search(r"[^\W\d]", cell) and cell.lower() not in MISSING]
    words = [cell for cell in words if not is_value(cell) or len(words) == width > 1]
    enough = 2 * len(words) > len(valued) or _usual(row) > 1
    return enough and len(row) >= width - (width > 2 or _usual(row) > 0) and bool(words)


def _usual(row: Row) -> int:
    """How many of the names are the usual ones. TrackMate's first row outranks its translations."""
    keys = [split_heading(cell)[0] for cell in row[:50]]
    return sum(key in USUAL_NAMES for key in keys) * (not _states_units(row)) + (
        "positionx" in keys
    )


def _blemishes(row: Row) -> int:
    numbered = len(row) == 1 and bool(re.search(r"\s\W?\d", row[0]))
    return row.count("") + len(row) - len(set(row)) + numbered + len(row) * _states_units(row)


def _continues_header(row: Row, width: int) -> bool:
    if any(map(is_value, row)) or (
        any(row) and all(cell.lower() in MISSING for cell in row) and not _states_units(row)
    ):
        return not "".join(row).strip("-= ") and "---" in "".join(row)
    return width > 1 or _states_units(row) or not re.search(r"\w", "".join(row))


def _states_units(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    units = [
        c
        for c in cells
        if c[0] in "([" or (unit_name(c) and c.lower() not in ("a", "d", "frame", "year", "day"))
    ]
    usual = [
        c
        for c in cells
        if c not in units and split_heading(c)[0] in USUAL_NAMES - {"frame", "date"}
    ]
    return bool(units) and not usual


def _with_unit(heading: str, unit: str) -> str:
    stated = split_heading(heading)[1] or unit.lower() in MISSING
    return heading if stated else f"{heading} ({unit})"


def _commented(comments: list[str], split: Callable[[str], Row], width: int) -> list[str]:
    """Headings from comments: a numbered legend, or a line of names as NumPy writes it."""
    legend = {int(match[1]): match[2] for line in comments if (match := _LEGEND.fullmatch(line))}
    if sorted(legend) == list(range(1, width + 1)) and width > 1:
        return [legend[number] for number in sorted(legend)]
    for back, line in enumerate(comments[::-1][:5]):
        names = split(re.sub(r"(?i)^(columns|fields) ?:", "", line))
        names = names if len(names) == width else re.split(r" *[,;\t] *| +(?![(\[])", line)
        if len(names) == width and _usual(names) and not any(map(is_value, names)):
            units = split(comments[-back]) if back else []
            stated = len(units) == width and _states_units(units)
            return (
                list(map(_with_unit, names, [u.strip("()[]") for u in units])) if stated else names
            )
    return []
