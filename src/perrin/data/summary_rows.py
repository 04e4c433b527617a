"""Rows of totals and lines of prose, which stand among the data but are no readings."""

import re
from collections.abc import Callable

import polars as pl

from perrin.arrays import Bools
from perrin.data.cells import MISSING
from perrin.data.header import SPREADSHEET_ERROR, Row, is_value

# How a row of totals begins, wherever it stands. Spreadsheets write 'A Total' under group A.
_TOTALS = (
    r'(?i)^[\t;|," ]*(?:(?:[\w-]+ |sub-?)?totals?\b'
    r'|(?:sum|summe|gesamt|mean|average)(?:$| *[\t;|,":(]| +[-\d]))'
)
# Further names of rows at the very end.
_STATISTIC = (
    r"(?:(?:grand |sub)?totals?|sum(?:me)?|gesamt|mean|average|avg|median|sd|std(?:ev)?|count"
    r"|min|max)\W*$"
)
SUMMARY_MARK = f"{_TOTALS}|^{_STATISTIC}"


def find_summaries(lines: pl.Series, split: Callable[[str], Row], typical: Row) -> Bools:
    """Which lines under the headings to leave out. `typical` is a row of data."""
    marks = lines.str.extract(_TOTALS, 0)
    # Row after row with one such name is a track.
    alone = (
        marks.is_not_null() & marks.ne_missing(marks.shift()) & marks.ne_missing(marks.shift(-1))
    )
    found: Bools = alone.to_numpy() & (alone.sum() <= max(2, len(lines) / 3))
    for row in range(len(lines) - 1, max(len(lines) - 10_000, 0), -1):
        if not (found[row] or _is_footer(split(lines[row]), typical + split(lines[row - 1]))):
            break
        found[row] = True
    return found & ~found.all()


def _is_footer(row: Row, above: Row) -> bool:
    if any(re.match(_STATISTIC, cell, re.I) and cell not in above for cell in row[:50]):
        return True
    return not any(
        is_value(cell) or cell.lower() in MISSING or re.fullmatch(SPREADSHEET_ERROR, cell)
        for cell in row
        if cell
    )
