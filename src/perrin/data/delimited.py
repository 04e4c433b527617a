"""Delimited text, as a Table."""

import csv
import re
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from perrin.arrays import Ints
from perrin.data.cells import decimal_mark
from perrin.data.comments import find_comments
from perrin.data.header import Row, find_header, is_any_word, typical
from perrin.data.options import Options
from perrin.data.summary_rows import find_summaries
from perrin.data.table import Table, check_width
from perrin.data.tracks import counted, listed
from perrin.data.units import unit_name
from perrin.errors import InputError

_SEPARATORS = "\t;|, "
_COMMA_NUMBER = re.compile(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?|NaN|NA")
_HEAD_ROWS = 400


def parse(text: str, options: Options, separator: str | None = None) -> tuple[Table, str]:
    """The table in the text, and its separator."""
    lines = pl.Series([text]).str.replace_all("\r+\n|\r", "\n").str.split("\n").explode()
    lines = lines.str.strip_chars(" \xa0\ufeff\x1a")
    comment = find_comments(lines, lambda sample: separator or _separator(sample, options.decimal))
    content = np.flatnonzero((~comment & (lines != "")).to_numpy())
    if not len(content):
        raise InputError("It is empty; give a table of positions.")
    comments = np.flatnonzero(comment.to_numpy())
    remarks = lines.filter(comment)
    lines, content = _join_quoted(lines.gather(content), content)
    first = lines.head(_HEAD_ROWS).to_list()
    separator = separator or _separator(first, options.decimal)
    split, rows = partial(_split, separator=separator), _first_rows(first, separator)
    remarks = remarks.filter(comments < content[min(len(rows) // 2, 5)]).tail(500)
    remarks = remarks.str.strip_chars_start("#%!@/ \t")
    header = find_header(rows, remarks.to_list(), split, spaced=separator == " ")
    body, notes = rows[header.size :], []
    if header.titles:
        notes.append(f"Skipped the text above the table, to line {content[header.titles - 1] + 1}.")
    if is_any_word(header.headings):
        notes.append(
            f"Took {header.headings[0]!r} in line {content[header.titles] + 1} as the heading."
        )
    lines, content = lines[header.size :], content[header.size :]
    if not body:
        raise InputError("There are no rows under its headings; give a table of positions.")
    if len(inner := comments[(comments > content[0]) & (comments < content[-1])] + 1):
        notes.append(f"Skipped {counted(len(inner), 'comment')} in the data, from line {inner[0]}.")
    summaries = find_summaries(lines, split, body[(len(body) - 1) // 2])
    if left_out := [
        str(content[at] + 1) for at in np.flatnonzero(summaries).tolist() if any(split(lines[at]))
    ]:
        notes.append(
            f"Left out totals or text in line{'s' * (len(left_out) > 1)} {listed(left_out)}."
        )
    numbers = content[~summaries] + 1
    columns = _cells(lines.filter(~summaries), numbers, separator, header.headings)
    headings = [*header.headings, *[""] * len(columns)][: len(columns)]
    nameless = any(c.null_count() == 0 for h, c in zip(headings, columns, strict=True) if not h)
    if nameless and any(header.headings[len(columns) :]):
        raise InputError("The headings do not line up with the columns; use one separator each.")
    table = Table(columns, headings, numbers, "line", notes=notes, header=rows[: header.size])
    sample = [cell for row in body[:100] for cell in row[:30]]
    table.decimal = options.decimal or decimal_mark(sample, semicolons=separator == ";")
    table.decimal_given = bool(options.decimal)
    return table, separator


def _separator(lines: list[str], decimal: str | None) -> str:
    """Ask the csv module about rows of data, since titles and footers would mislead it."""
    sample = [re.sub(r'"[^"]*"|[\'"]', "q", lines[i][:2000]).strip() for i in typical(lines)]
    words, allowed = [line.split() for line in sample], _SEPARATORS
    # Commas between bare digits are decimal marks if spaces part the numbers, if a number would
    # begin with 0, or if the heading has no comma.
    if not decimal and all(_COMMA_NUMBER.fullmatch(word) for line in words for word in line):
        heading = next((line for line in lines[::-1] if re.match(r'"?[^\W\dN]', line)), ",")
        if len(words[0]) > 1 or "," not in heading or re.search(r"-0,|,0\d", " ".join(sample)):
            decimal = ","
    if decimal == ",":
        allowed = allowed.replace(",", "")
    if len(endings := {" ".join(line[1:]) for line in words}) == 1 and unit_name(min(endings)):
        allowed = allowed.replace(" ", "")
    sniffer, found = csv.Sniffer(), []
    sniffer.preferred = list(allowed)
    for line in sample:
        try:
            found.append(sniffer.sniff(line or "q", allowed).delimiter)
        except csv.Error:
            found.append("\t")
    return max(_SEPARATORS, key=found.count)


def _first_rows(lines: list[str], separator: str) -> list[Row]:
    rows, cells = [], 0
    for line in lines:
        rows.append(_split(line, separator))
        check_width(len(rows[-1]))
        if (cells := cells + len(rows[-1])) > 20_000 and len(rows) > 8:
            break
    return rows


def _split(line: str, separator: str) -> Row:
    if separator == " ":
        # A unit in brackets belongs to the name before it.
        line = re.sub(r"(?<=[^\W\d]) (?=[(\[])", "", line.replace("\t", " "))
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        raise InputError("A cell holds more than 131,072 characters; is this a table?") from None
    return [cell.strip() for cell in cells]


def _cells(lines: pl.Series, numbers: Ints, separator: str, headings: list[str]) -> list[pl.Series]:
    if separator == " ":
        lines = lines.str.replace_all(r"\s+", " ")
    if lines.str.contains('"', literal=True).any():
        lines = lines.str.replace_all(rf' *[{separator}] *"', f'{separator}"')
        lines = lines.str.replace_all(rf'" +[{separator}]', f'"{separator}')
    counts = lines.str.replace_all(r'"[^"]*"', "").str.count_matches(separator, literal=True)
    widths = counts.to_numpy().astype(np.int64) + 1
    width, usual = int(widths.max()), int(np.bincount(widths).argmax())
    check_width(width)
    if width * len(lines) > 20 * widths.sum() + 10**6:
        raise _ragged(numbers, widths, widths == width, usual)
    schema = {str(index): pl.String for index in range(width)}
    # polars takes the number of fields from the first line.
    text = (separator * (width - 1) or "x") + "\n" + lines.str.join("\n").item() + "\n"
    try:
        frame = pl.read_csv(text.encode(), has_header=False, separator=separator, schema=schema)[1:]
    except pl.exceptions.PolarsError:
        frame = pl.DataFrame()
    if len(frame) != len(lines):
        line = numbers[int(np.argmax(lines.str.contains('"').to_numpy()))]
        raise InputError(
            f"The quotes from line {line} on do not enclose whole cells; correct them."
        )
    columns = frame.get_columns()
    # Tracks of unequal length, saved a row each, are the one table whose rows may differ.
    if headings or (usual <= 20 and (widths == usual).mean() > 0.5):
        limit = len(headings) or usual
        faulty = [
            (each.fill_null("").str.strip_chars() != "").to_numpy() for each in columns[limit:]
        ]
        if separator == " " or not headings:
            faulty.append((widths < limit) & (lines.str.strip_chars(separator) != "").to_numpy())
        if np.any(faulty):
            raise _ragged(numbers, widths, np.any(faulty, axis=0), limit)
    return columns


def _join_quoted(lines: pl.Series, places: Ints) -> tuple[pl.Series, Ints]:
    """Join the lines of cells that hold line breaks, and keep the place of each row's first."""
    odd = (lines.str.count_matches('"', literal=True) % 2 == 1).arg_true()
    begins_row, opened = np.ones(len(lines), bool), None
    for at, line in zip(odd, lines.gather(odd), strict=True):
        if opened is not None:
            begins_row[opened + 1 : at + 1], opened = False, None
        # Only at the start of a cell does a quote open one.
        elif re.search(r'(?:^|[\t;|,]) *"[^"]*$', line):
            opened = at
    if opened is not None:
        raise InputError(f"Line {places[opened] + 1} has a quote that is never closed; correct it.")
    if begins_row.all():
        return lines, places
    rows = pl.DataFrame({"row": np.cumsum(begins_row), "text": lines})
    joined = rows.group_by("row", maintain_order=True).agg(pl.col("text").str.join(" "))
    return joined["text"], places[begins_row]


def _ragged(numbers: Ints, widths: Ints, faulty: Any, usual: int) -> InputError:
    row = int(np.argmax(faulty))
    return InputError(
        f"Line {numbers[row]} has {counted(widths[row], 'cell')} where the table has {usual}; "
        "correct it, or write NaN where a value is missing."
    )
