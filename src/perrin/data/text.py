"""Text files. A large, clean one goes straight to numbers, in the columns that are used."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from mmap import mmap
from typing import Any, cast

import numpy as np
import polars as pl
from bs4.dammit import UnicodeDammit

from perrin.arrays import Ints
from perrin.data.cells import labels_of_runs
from perrin.data.comments import COMMENT_MARK
from perrin.data.delimited import parse
from perrin.data.options import Options
from perrin.data.summary_rows import SUMMARY_MARK
from perrin.data.table import Table
from perrin.errors import InputError

_ENCODINGS = ["utf-8", "cp1252", "latin-1"]
_HEAD_BYTES, _WHOLE_BYTES, _MOST_BLOCK_BYTES = 1 << 16, 1 << 20, 1 << 25
_READERS, _BLOCKS = 4, 24
_REMARK = f"{COMMENT_MARK}|{SUMMARY_MARK}"


def read_text(data: bytes | mmap, options: Options) -> Table:
    """A large file is read only as far as its first rows, until its columns have been chosen."""
    # The cut must split neither a character nor a row.
    start = data[:_HEAD_BYTES].rstrip(bytes(range(128, 256)))
    if len(data) < _WHOLE_BYTES or start.count(b"\n") < 100:
        return _read_all(data, options)
    try:
        head, separator = parse(_decode(start, options).rpartition("\n")[0], options)
    except InputError, UnicodeError:
        return _read_all(data, options)

    def rest(used: Sequence[int] | None, names: Sequence[int], conditions: Sequence[int]) -> Table:
        marked = replace(head, missing=options.missing_marks, conditions=conditions)
        clean = used and _read_clean(data, marked, separator, used, names)
        return clean or _read_all(data, options)

    return replace(head, rest=rest)


def _decode(data: bytes, options: Options) -> str:
    if options.encoding:
        text = data.decode(options.encoding).removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")
    else:
        text = UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup or ""
    if "\0" in text:
        raise InputError(
            "It is not text in a known encoding, nor in a known binary format; give --encoding, "
            "or load it with NumPy and save it as .npy."
        )
    return text


def _read_all(data: bytes | mmap, options: Options) -> Table:
    return parse(_decode(data[:], options), options)[0]


def _read_clean(
    data: bytes | mmap, head: Table, separator: str, used: Sequence[int], names: Sequence[int]
) -> Table | None:
    """None if anything is doubtful: the slower reading of every cell as text will name it."""
    if head.decimal == "," or (np.diff(head.lines) != 1).any():
        return None
    schema = {
        str(i): _dtype(cells) if i in used else pl.String for i, cells in enumerate(head.columns)
    }
    # As numbers, the names 1.1 and 1.10 would be one.
    named = {str(index) for index in names if schema[str(index)] != pl.Int64}
    schema |= dict.fromkeys(named, pl.String)
    plain = {*map(str, used)} - named
    # A comment or a total would begin in the first column.
    in_runs = named | ({"0"} if schema["0"] == pl.String else set())
    size = min(max(len(data) // _BLOCKS + 1, _WHOLE_BYTES), _MOST_BLOCK_BYTES)

    def block(start: int) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
        # In blocks, since polars would hold the whole file in memory.
        first, last = (data.find(b"\n", at) + 1 or len(data) for at in (start, start + size))
        rows, skipped = (data[first:last], 0) if start else (data[:last], int(head.lines[0]) - 1)
        cells = _parsed(rows, skipped, separator, schema, plain | in_runs)
        return cells.drop(in_runs - plain), {name: cells[name].rle() for name in in_runs}

    try:
        with ThreadPoolExecutor(_READERS) as pool:
            frames, texts = zip(*pool.map(block, range(0, len(data), size)), strict=True)
    except pl.exceptions.PolarsError:
        return None
    runs = {name: pl.concat([each[name] for each in texts]) for name in in_runs}
    if "0" in runs and runs["0"].struct["value"].str.contains(_REMARK).any():
        return None
    found = pl.concat(frames).to_dict()
    found |= {name: labels_of_runs(runs[name], head, int(name)) for name in named}
    if (count := _filled_rows(list(found.values()), separator)) is None:
        return None
    columns = [found.get(name, pl.Series()).head(count) for name in schema]
    lines = np.arange(head.lines[0], head.lines[0] + count, dtype=np.uint32)
    # The head's last row may have looked like a footer.
    notes = [note for note in head.notes if not note.startswith("Left out totals")]
    return replace(head, columns=columns, lines=cast(Ints, lines), notes=notes)


def _parsed(
    rows: bytes, skipped: int, separator: str, schema: dict[str, Any], wanted: set[str]
) -> pl.DataFrame:
    """Raises one of polars' errors at any cell that does not fit the schema."""
    scan = partial(
        pl.scan_csv,
        rows,
        has_header=False,
        separator=separator,
        skip_lines=skipped,
        missing_columns="insert",
        raise_if_empty=False,
    )
    if len(wanted) == len(schema):
        return scan(schema=schema).collect()
    # With columns left out, polars overlooks a cell too many unless it has a column for that.
    cells = (
        scan(schema=schema | {"surplus": pl.Boolean}).select(*sorted(wanted), "surplus").collect()
    )
    if cells.drop_in_place("surplus").null_count() < len(cells):
        raise pl.exceptions.SchemaError
    return cells


def _filled_rows(columns: list[pl.Series], separator: str) -> int | None:
    """How many rows stand before any blank ones at the end. None if other holes are doubtful."""
    if not any(column.has_nulls() for column in columns):
        return len(columns[0])
    frame, blank = pl.DataFrame(columns), pl.all_horizontal(pl.all().is_null())
    frame = frame.head(len(frame) - frame.tail(10).select(blank.reverse().cum_min().sum()).item())
    if any(frame.null_count().row(0)) and (separator == " " or frame.select(blank.any()).item()):
        return None
    return len(frame)


def _dtype(cells: pl.Series) -> type[pl.DataType]:
    if cells.null_count() < len(cells) and cells.str.contains(r"^-?\d{1,18}$").all():
        return pl.Int64
    values = cells.str.strip_chars().cast(pl.Float64, strict=False)
    return pl.Float64 if values.null_count() == cells.null_count() else pl.String
