"""Where the data begin among rows of text, and what their columns are called."""

import re
from collections.abc import Callable
from itertools import zip_longest
from typing import NamedTuple

from perrin.data.cells import MISSING
from perrin.data.formats import TRACK_NAMES, USUAL_NAMES
from perrin.data.table import split_heading
from perrin.data.units import unit_name
from perrin.errors import InputError

type Row = list[str]

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_VALUE = re.compile(
    rf"(?:{_MONTH}[-., ]+){{0,2}}[-+\N{{MINUS SIGN}}($€£¥ ]*(?:[.,]?\d|inf(inity)?$)", re.I
)
# '#N/A' and '#DIV/0!' are cells, not comments or names.
SPREADSHEET_ERROR = r"(?:#(?:N/?A|NV|[A-Z/0]+[!?])|Err:\d+)"
_NO_UNIT = re.compile(r"[-\N{EN DASH}\N{EM DASH}=_ ]*|a\.? ?u\.?|units?|unitless", re.I)
_WORD = re.compile(r"[^\W\d]{2}")
_LEGEND = re.compile(r"(?:col(?:umn)?\.? ?)?(\d{1,3}) ?[:.=)-] +(.+)", re.I)
_FAILED = re.compile(
    rf"{SPREADSHEET_ERROR}|ERR|(?i:over(flow|load)|invalid|failed|lost)"
    r"|(?i:about|approx\w*|around|ca|[<>~≈≤≥])\.? ?-?[\d.,]+"
)
_LABEL_NAMES = {*TRACK_NAMES, "name", "label", "sample", "site", "station", "group"}


class Header(NamedTuple):
    headings: list[str]
    size: int
    """How many rows precede the data."""
    titles: int
    """How many of those precede the headings."""


def find_header(
    rows: list[Row], comments: list[str], split: Callable[[str], Row], *, spaced: bool
) -> Header:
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
    # Metadata can look like data, but data are not followed at once by the usual headings.
    titled = next((i for i, row in enumerate(rows[: first + 4]) if _usual(row)), 0)
    if titled > first and _could_name(rows[titled], width, valued):
        first = next((i for i in range(titled + 1, len(rows)) if is_data(rows[i])), first)
    headed = first > 0 and _could_name(rows[first - 1], width, valued)
    if not headed and _numbers_columns(rows[first], body[-1]):
        return Header(rows[first], first + 1, first)
    # Between spaces, more words than columns are a sentence or names that cannot be told apart.
    named = [i for i in range(first) if _could_name(rows[i], width, valued)]
    named = [i for i in named if not spaced or len(rows[i]) <= width]
    faulty = _faulty_rows(rows, first, valued, width, named)
    named = [i for i in named if i not in faulty]
    if not named:
        while first - 1 in faulty or (
            first and len(rows[first - 1]) == width and _is_spoiled(rows[first - 1])
        ):
            first -= 1
        return Header(_commented(comments, split, width), first, first)
    top = max(named, key=lambda i: (_usual(rows[i]), -_blemishes(rows[i]), _has_unit(rows[i]), i))
    headings, size = rows[top], top + 1
    # R leaves out the heading of its row names, and a space makes two cells of a stamp.
    if len(headings) == width - 1 and all(row[-1] for row in body):
        headings = [""] * bool(re.fullmatch(r"1|\d+([-/.])\d+\1\d+", rows[first][0])) + headings
    while size < first and size not in faulty and _continues_header(rows[size], width):
        if _states_units(rows[size]):
            headings = _with_units(headings, rows[size])
        size += 1
    return Header(headings, size, top)


def typical(lines: list[str]) -> list[int]:
    """Some lines that are surely data: late ones, and mostly digits if the table ends in such."""
    digits = [sum(map(str.isdigit, line[:500])) for line in lines]
    numbered = [i for i, count in enumerate(digits) if count] or [0]
    dense = [i for i in numbered if digits[i] > sum(map(str.isalpha, lines[i][:500]))]
    chosen = dense if len({*dense} & {*numbered[-6:]}) >= 3 else numbered
    return chosen[len(chosen) // 2 :][:20]


def is_value(cell: str) -> bool:
    return bool(_VALUE.match(cell))


def _faulty_rows(
    rows: list[Row], first: int, valued: list[int], width: int, named: list[int]
) -> set[int]:
    """Rows of data above `first`, which their labels and a bad cell make look like headings."""
    labels = [i for i in range(min(width, 50)) if i not in valued]
    below = [row for row in rows[first:] if len(row) == width and any(map(is_value, row))]
    labels = [i for i in labels if any(row[i] for row in below)]

    def pattern(row: Row) -> Row:
        return [re.sub(r"\d+", "0", row[i]) for i in labels]

    patterns, faulty = [pattern(row) for row in below], set()
    for at, row in enumerate(rows[:first]):
        if len(row) != width or _usual(row) > 1:
            continue
        own = [row[i] for i in valued if i < width]
        if any(map(_FAILED.fullmatch, own)) and not _usual(row):
            faulty.add(at)
        if not labels or not row[labels[0]] or _states_units(own):
            continue
        numbers = sum(is_value(cell) and not _WORD.search(cell) for cell in own)
        # A heading can hold a number or be one word too, but not right under other headings.
        headed = at - 1 in faulty or (at - 1 in named and all(rows[at - 1][1:]))
        likely = numbers or all(re.search(r"(?:^|[ ~<>=])\d", cell) for cell in own)
        likely = likely or (len(own) == 1 and _names_labels(rows[at - 1]))
        likely = (likely and headed) or 2 * numbers >= len(own) > 1
        if pattern(row) in patterns or (likely and not _usual(row) and not _names_labels(row)):
            faulty.add(at)
    return faulty


def _names_labels(row: Row) -> bool:
    return bool(row) and split_heading(row[0])[0] in _LABEL_NAMES


def _is_spoiled(row: Row) -> bool:
    """Whether a row is data with a fault, which must be named and not skipped as a title."""
    return any(row) and all(c.lower() in MISSING or re.search(r"(?i)\d|^#|^-?inf", c) for c in row)


def _numbers_columns(row: Row, below: Row) -> bool:
    """Whether a row is the 0, 1, 2, ... that pandas writes over columns without names."""
    names = row[1:] if row[0] == "" else row
    counting = names == [str(number) for number in range(len(names))]
    return counting and (len(names) > 2 or names != row) and not all(map(str.isdecimal, below))


def _could_name(row: Row, width: int, valued: list[int]) -> bool:
    words = [cell for cell in row if re.search(r"[^\W\d]", cell) and cell.lower() not in MISSING]
    words = [cell for cell in words if not is_value(cell) or len(words) == width > 1]
    # pandas and R give the index no name.
    indexed = row[:1] == [""] and len(row) == width == 2
    enough = 2 * len(words) > len(valued) or indexed or _usual(row) > 1
    return enough and len(row) >= width - (width > 2 or _usual(row) > 0) and bool(words)


def _usual(row: Row) -> int:
    """How many of the names are the usual ones. TrackMate's first row outranks its translations."""
    keys = [] if _states_units(row) else [split_heading(cell)[0] for cell in row[:50]]
    return sum(key in USUAL_NAMES for key in keys) + ("positionx" in keys)


def _has_unit(row: Row) -> bool:
    return any(key and unit_name(unit) for key, unit in map(split_heading, row[:50]))


def is_any_word(headings: Row) -> bool:
    """Whether nothing but its place shows that a lone heading is no failed reading."""
    return len(headings) == 1 and not (_usual(headings) or _has_unit(headings))


def _blemishes(row: Row) -> int:
    numbered = len(row) == 1 and bool(re.search(r"\s\W?\d", row[0]))
    units = _states_units(row) or all(map(_NO_UNIT.fullmatch, row))
    return row.count("") + len(row) - len(set(row)) + numbered + len(row) * units


def _continues_header(row: Row, width: int) -> bool:
    if _states_units(row) or all(map(_NO_UNIT.fullmatch, row)):
        return True
    # Yahoo's tickers may begin with a digit.
    wordy = row[0] == "Ticker" or not (any(map(is_value, row)) or _is_spoiled(row))
    return width > 1 and wordy


def _states_units(row: Row) -> bool:
    # These are units, but are more often the names of columns.
    names = ("a", "d", "v", "frame", "year", "day", "hour", "minute", "second")
    units = [
        c for c in row[:50] if c[:1] in ("(", "[") or (unit_name(c) and c.lower() not in names)
    ]
    others = {split_heading(cell)[0] for cell in row[:50] if cell not in units} - {"frame", "date"}
    return bool(units) and not others & USUAL_NAMES and not any(re.match(r"-?\d\d", c) for c in row)


def _with_units(headings: Row, units: Row) -> Row:
    pairs = zip_longest(headings, (unit.strip("()[] ") for unit in units), fillvalue="")
    return [h if split_heading(h)[1] or u.lower() in MISSING else f"{h} ({u})" for h, u in pairs]


def _commented(comments: list[str], split: Callable[[str], Row], width: int) -> list[str]:
    """Headings from comments: a numbered legend, or a line of names as NumPy writes it."""
    legend = {int(match[1]): match[2] for line in comments if (match := _LEGEND.fullmatch(line))}
    if sorted(legend) == list(range(1, width + 1)) and width > 1:
        return [legend[number] for number in sorted(legend)]
    for back, line in enumerate(comments[::-1][:5]):
        names = split(re.sub(r"(?i)^(columns|fields) ?:", "", line))
        names = names if len(names) == width else re.split(r" *[,;\t] *| +(?![(\[])", line)
        # Between spaces, one usual word may be part of a sentence.
        usual = _usual(names) > (0 if re.search(r"[,;\t(\[]", line) else width / 2)
        if len(names) == width and usual and not any(map(is_value, names)):
            units = split(comments[-back]) if back else []
            stated = len(units) == width and _states_units(units)
            return _with_units(names, units) if stated else names
    return []
