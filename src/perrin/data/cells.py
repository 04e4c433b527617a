"""Cells of text as numbers and as labels."""

import string
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from perrin.arrays import Floats, Ints
from perrin.data.table import Table, split_heading
from perrin.data.units import unit_name
from perrin.threads import in_slices

MISSING = [
    *("", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "?", "na", "n/a", "n.a."),
    *("#n/a", "#na", "#nv", "<na>", "nan", "-nan", "nat", "nd", "null", "none", "nil", "missing"),
]
_DIGITS = r"[-+]?(?:\d[\d.,' ]*|[.,]\d+)(?:[eEdD][-+]?\d+)?"
_AMOUNT = rf"^([$€£¥]?) ?({_DIGITS}) ?((?:[^\W\d]|[%°$€£¥]){{1,12}}|)$"
_DOUBTFUL = "may hold decimals or thousands; give --decimal ',' or '.'"
_SURELY = {
    ",": r"[-+]?(?:\d*,(?:\d{1,2}|\d{4,})|(?:0|\d{4,}|\d+(?:[. ]\d{3})+),\d+|\d,\d+[eE][-+]?\d+)",
    ".": r"[-+]?(?:\d*\.(?:\d{1,2}|\d{4,})|(?:0|\d{4,}|\d+(?:,\d{3})+)\.\d+|\d+(?:,\d{3}){2,})",
}


def decimal_mark(cells: list[str], *, semicolons: bool) -> str | None:
    """The mark in the numbers that can be read in only one way: 1,5 but not 1,500."""
    words = _tidy(pl.Series(cells, dtype=pl.String)).str.strip_chars("$€£¥ ")
    commas, points = (words.str.contains(rf"^{_SURELY[mark]}(?:$|[^\d.,])").sum() for mark in ",.")
    if commas != points:
        return "," if commas > points else "."
    return "," if semicolons and words.str.contains(r"^-?\d+,\d+$").any() else None


def text(table: Table, index: int, sample: int | None = None) -> pl.Series:
    """Trimmed, with null for each spelling of a missing value; or a sample of the other cells."""
    column = table.columns[index]
    column = column if sample is None else column.drop_nulls().head(100 * sample)
    cells = _trimmed(column, [*MISSING, *table.missing])
    return cells if sample is None else cells.drop_nulls().head(sample)


def _trimmed(column: pl.Series, missing: Sequence[str]) -> pl.Series:
    column = column.to_physical() if column.dtype == pl.Duration else column
    cells = column.cast(pl.String).str.strip_chars()
    return cells.set(cells.str.to_lowercase().is_in(missing), None)


def is_numeric(table: Table, index: int) -> bool:
    """Whether a fair share of the cells are numbers, so that any others are faults."""
    column = table.columns[index]
    if column.dtype != pl.String:
        return column.dtype.is_numeric() and column.null_count() < len(column)
    cells = _tidy(text(table, index, 200))
    return 2 * cells.str.contains(_AMOUNT).sum() >= max(1, len(cells))


def numbers(table: Table, index: int) -> tuple[pl.Series, str | None]:
    """A column as numbers, null where missing, and the unit that its cells or its heading state."""
    column, unit = table.columns[index], split_heading(table.headings[index])[1]
    if column.dtype.is_numeric():
        values = (
            column if column.dtype == pl.Int64 and not table.missing else column.cast(pl.Float64)
        )
    else:
        cells = text(table, index)
        values = cells.cast(pl.Float64, strict=False)
        if table.decimal is None:
            _check_points(table, index, cells)
        if values.null_count() > cells.null_count() or table.decimal == ",":
            values, suffix = _spelled(table, index, _tidy(cells))
            unit = suffix or unit
    marks = marked_numbers(table.missing).drop_nulls()
    return values.set(values.is_in(marks.to_list()), None) if len(marks) else values, unit


def marked_numbers(missing: Sequence[str]) -> pl.Series:
    """Each mark of a missing value as a number, or null."""
    return pl.Series(missing, dtype=pl.String).cast(pl.Float64, strict=False)


def labels(table: Table, index: int) -> pl.Series:
    """A column of names: integers if all are whole numbers, so that 7, 7.0 and '7' agree."""
    column = table.columns[index]
    if isinstance(column.dtype, pl.Enum):
        return column
    if column.dtype.is_integer():
        return column.cast(pl.Int64, strict=False)
    if column.dtype.is_float():
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.eq_missing(column).all() else column
    return labels_of_runs(column.rle(), table, index)


def labels_of_runs(runs: pl.Series, table: Table, index: int) -> pl.Series:
    """Names come in long runs, and each run is tidied once."""
    lengths, values = runs.struct.unnest()
    owners = np.arange(len(runs), dtype=np.uint32).repeat(lengths.to_numpy())
    # A number that stands for a lost position, such as 0, may still be a track's name.
    marks = zip(table.missing, marked_numbers(table.missing), strict=True)
    words = [mark for mark, value in marks if value is None or value < 0]
    blanks = set(MISSING)
    if index in table.conditions:
        # What controls are called: no drug, or - beside +.
        blanks -= {"none", "nil"}
        if values.cast(pl.String).str.contains(r"^\s*\+").any():
            blanks.remove("-")
    return _names(_trimmed(values, [*blanks, *words]))[pl.Series(owners)].alias(runs.name)


def _as_whole(cells: pl.Series) -> pl.Series | None:
    whole = cells.str.replace(r"[.,]0*$", "").cast(pl.Int64, strict=False)
    if whole.null_count() > cells.null_count() and cells.str.contains(r"^\d\.\d+[eE]").any():
        exact = cells.cast(pl.Float64, strict=False)
        whole = exact.cast(pl.Int64, strict=False).set(exact % 1 != 0, None)
    return whole if whole.null_count() == cells.null_count() else None


def _names(cells: pl.Series) -> pl.Series:
    if (
        not cells.head(100).str.contains(r"^\p{L}").any()
        and (whole := _as_whole(cells)) is not None
    ):
        return whole
    # An accent may be typed with its letter or after it, and a space in several ways.
    if cells.str.contains(r"\p{Mn}|[\s&&[^ ]]|  ").any():
        cells = cells.str.normalize("NFC").str.replace_all(r"\s+", " ")
    # So that cell_2 comes before cell_10.
    name, known = pl.first(), cells.drop_nulls().unique(maintain_order=True).to_frame()
    order = name.str.strip_chars_end(string.digits), name.str.len_bytes(), name
    return cells.cast(pl.Enum(known.sort(order).to_series()))


def _tidy(cells: pl.Series) -> pl.Series:
    """With plain digits and spaces, and the minus sign in front."""
    cells = cells.str.normalize("NFKC").str.replace_all("[\N{MINUS SIGN}\N{EN DASH}]", "-")
    return cells.str.replace(r"^\(([$€£¥]?)([\d.,]+)\)$|^-([$€£¥])|^([\d.,]+)-$", "$1$3-$2$4")


def _check_points(table: Table, index: int, cells: pl.Series) -> None:
    """Whoever writes 1.200 with three decimals writes 980.000, so beside 980 it may be 1200."""
    if cells.head(10_000).str.contains(r"^-?\d{3}$").any():
        padded = cells.str.contains(r"^-?[1-9]\d{0,2}\.\d\d0$")
        if padded.any() and cells.str.contains(r"^-?\d{1,3}(\.\d{3})*$").all():
            table.refuse(index, padded, _DOUBTFUL)


def _spelled(table: Table, index: int, cells: pl.Series) -> tuple[pl.Series, str | None]:
    """Numbers with a decimal comma, grouped thousands, a currency sign or a unit."""
    sign, digits, suffix = cells.str.extract_groups(_AMOUNT).struct.unnest()
    digits, suffix = digits.str.strip_chars(), suffix + sign
    mark = table.decimal
    # A column may differ from the rest of the table, or show its mark only far down.
    unseen = {",": ",", None: "."}.get(mark)
    if unseen and not table.decimal_given and not digits.str.contains(unseen, literal=True).any():
        marked = digits.filter(digits.str.contains("[.,]")).head(1000)
        mark = decimal_mark(marked.to_list(), semicolons=False)
    other = "," if table.decimal is None else r"\."
    if mark is None and (doubtful := digits.str.contains(rf"^[^.,]*{other}\d{{3}}$")).any():
        table.refuse(index, doubtful, _DOUBTFUL)
    mark, groups = (",", "[.' ]") if mark == "," else (".", "[,' ]")
    grouped = rf"^[-+]?[1-9]\d{{0,2}}(?:{groups}\d{{3}})+(?:[{mark}]\d*)?$"
    plain = digits.str.replace_all(groups, "").zip_with(digits.str.contains(grouped), digits)
    if mark == ",":
        plain = plain.str.replace(".", "?", literal=True).str.replace(",", ".")
    values = plain.str.replace("[dD]", "e").cast(pl.Float64, strict=False)
    if (unread := values.is_null() & cells.is_not_null()).any():
        reason = "is not a number; correct it, empty it, or name it with --missing"
        table.refuse(index, unread, reason)
    suffix = suffix.replace(
        {each: unit_name(each) or each for each in suffix.unique().drop_nulls()}
    )
    usual = suffix.drop_nulls().mode().min()
    if usual is not None and (odd := suffix != usual).any():
        table.refuse(index, odd, f"differs in unit from the rest ({usual or 'none'!s}); correct it")
    return values, str(usual) if usual else None


def floats(table: Table, index: int) -> tuple[Floats, str | None]:
    """As `numbers`, in a new array with NaN where missing."""
    values, unit = numbers(table, index)
    return copy_into(np.empty(len(values)), values), unit


def copy_into(target: NDArray[Any], values: pl.Series, places: Ints | None = None) -> NDArray[Any]:
    """Chunk by chunk, since polars would first join the chunks in a copy of its own."""

    def copy(span: slice) -> None:
        first = span.start
        for chunk in values.slice(first, span.stop - first).get_chunks():
            own, first = slice(first, first + len(chunk)), first + len(chunk)
            target[own if places is None else places[own].astype(np.intp)] = chunk.to_numpy()

    in_slices(copy, len(values))
    return target
