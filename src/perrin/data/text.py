"""Text files. A large, clean one goes straight to numbers, in the columns that are used."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from mmap import mmap

import numpy as np
import polars as pl
from bs4.dammit import UnicodeDammit

from perrin.data.comments import COMMENT_MARK
from perrin.data.delimited import parse
from perrin.data.options import Options
from perrin.data.summary_rows import SUMMARY_MARK
from perrin.data.table import Table
from perrin.errors import InputError

_ENCODINGS = ["utf-8", "cp1252", "latin-1"]
_HEAD_BYTES, _WHOLE_BYTES, _BLOCK_BYTES = 1 << 16, 1 << 20, 1 << 22


def read_text(data: bytes | mmap, options: Options) -> Table:
    """A large file is read only as far as its first rows, until its columns have been chosen."""
    # The cut must split neither a character nor a row.
    start = data[:_HEAD_BYTES].rstrip(bytes(range(128, 256)))
    if len(data) < _WHOLE_BYTES or start.count(b"\n") < 100:
        return _read_all(data, options)
    try:
        head, separator = parse(_decode(start, options).rpartition("\n")[0], options)
    except InputError:
        return _read_all(data, options)

    def rest(used: Sequence[int] | None) -> Table:
        return (used and _read_clean(data, head, separator, used)) or _read_all(data, options)

    return replace(head, rest=rest)


def _decode(data: bytes, options: Options) -> str:
    given = [options.encoding] if options.encoding else []
    text = UnicodeDammit(data, given, user_encodings=_ENCODINGS).unicode_markup or ""
    if "\0" in text:
        raise InputError(
            "It is not text in a known encoding, nor in a known binary format; give --encoding, "
            "or load it with NumPy and save it as .npy."
        )
    return text


def _read_all(data: bytes | mmap, options: Options) -> Table:
    return parse(_decode(data[:], options), options)[0]


def _read_clean(
    data: bytes | mmap, head: Table, separator: str, used: Sequence[int]
) -> Table | None:
    """None if anything is doubtful: the slower reading of every cell as text will name it."""
    if head.decimal == "," or (np.diff(head.lines) != 1).any():
        return None
    # polars overlooks a cell too many, unless there is a column for it.
    schema = {
        str(i): _dtype(cells) if i in used else pl.String for i, cells in enumerate(head.columns)
    }
    scan = partial(
        pl.scan_csv,
        has_header=False,
        separator=separator,
        schema={**schema, "surplus": pl.Boolean},
        missing_columns="insert",
        raise_if_empty=False,
    )

    doubtful = pl.col("surplus").is_not_null()
    if schema["0"] == pl.String:
        names = pl.col("0").rle().struct.field("value")
        doubtful |= names.str.contains(f"{COMMENT_MARK}|{SUMMARY_MARK}").any()

    def block(start: int) -> pl.DataFrame:
        # In blocks, since polars would hold the whole file in memory.
        first, last = (
            data.find(b"\n", at) + 1 or len(data) for at in (start, start + _BLOCK_BYTES)
        )
        rows = (
            scan(data[first:last])
            if start
            else scan(data[:last], skip_lines=int(head.lines[0]) - 1)
        )
        return rows.select(*map(str, set(used)), doubtful).collect()

    try:
        with ThreadPoolExecutor(min(4, pl.thread_pool_size())) as pool:
            frame = pl.concat(pool.map(block, range(0, len(data), _BLOCK_BYTES)))
    except pl.exceptions.PolarsError:
        return None
    if frame.drop_in_place("surplus").any():
        return None
    blank = pl.all_horizontal(pl.all().is_null())
    frame = frame.head(len(frame) - frame.tail(10).select(blank.reverse().cum_min().sum()).item())
    if any(frame.null_count().row(0)) and (separator == " " or frame.select(blank.any()).item()):
        return None
    columns = [frame.get_column(name, default=pl.Series()) for name in schema]
    return replace(
        head, columns=columns, lines=np.arange(head.lines[0], head.lines[0] + len(frame))
    )


def _dtype(cells: pl.Series) -> type[pl.DataType]:
    if cells.null_count() < len(cells) and cells.str.contains(r"^-?\d{1,18}$").all():
        return pl.Int64
    values = cells.str.strip_chars().cast(pl.Float64, strict=False)
    return pl.Float64 if values.null_count() == cells.null_count() else pl.String
