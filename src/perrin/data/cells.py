"""Cells of text as numbers and as labels."""

import re
from collections.abc import Iterable

import polars as pl

from perrin.arrays import Floats
from perrin.data.table import Table, split_heading
from perrin.data.units import unit_name

MISSING = [
    *("", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "?", "na", "n/a", "n.a."),
    *("#n/a", "#na", "#nv", "<na>", "nan", "-nan", "nat", "nd", "null", "none", "nil", "missing"),
]
_DIGITS = r"[-+]?(?:\d[\d.,' ]*|[.,]\d+)(?:[eEdD][-+]?\d+)?"
_AMOUNT = rf"^([$€£¥]?) ?({_DIGITS}) ?((?:[^\W\d]|[%°$€£¥]){{1,12}}|)$"
_SURELY = {
    ",": r"[-+]?(?:\d*,(?:\d{1,2}|\d{4,})|(?:0|\d{4,}|\d+(?:[. ]\d{3})+),\d+|\d,\d+[eE][-+]?\d+)",
    ".": r"[-+]?(?:\d*\.(?:\d{1,2}|\d{4,})|(?:0|\d{4,}|\d+(?:,\d{3})+)\.\d+|\d+(?:,\d{3}){2,})",
}


def decimal_mark(cells: Iterable[str], default: str | None) -> str | None:
    """The mark in the numbers that can be read in only one way: 1,5 but not 1,500."""
    words = [cell.strip("$€£¥ ") for cell in cells if len(cell) < 40]
    votes = {
        mark: sum(bool(re.match(rf"{form}(?![\d.,])", word)) for word in words if mark in word)
        for mark, form in _SURELY.items()
    }
    return default if votes[","] == votes["."] else max(votes, key=votes.__getitem__)


def text(table: Table, index: int) -> pl.Series:
    """Trimmed, with null for every spelling of a missing value."""
    cells = table.columns[index].cast(pl.String).str.strip_chars()
    return cells.set(cells.str.to_lowercase().is_in([*MISSING, *table.missing]), None)  # type: ignore[arg-type]


def is_numeric(table: Table, index: int) -> bool:
    """Whether a fair share of the cells are numbers, so that any others are faults."""
    column = table.columns[index]
    if column.dtype != pl.String:
        return column.dtype.is_numeric() and column.null_count() < len(column)
    cells = _tidy(text(table, index).drop_nulls().head(200))
    return 2 * cells.str.contains(_AMOUNT).sum() >= max(1, len(cells))


def numbers(table: Table, index: int) -> tuple[pl.Series, str | None]:
    """A column as floats, null where missing, and the unit that its cells or its heading state."""
    column, unit = table.columns[index], split_heading(table.headings[index])[1]
    if column.dtype.is_numeric():
        values = column.cast(pl.Float64)
    else:
        cells = text(table, index)
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() > cells.null_count() or table.decimal == ",":
            values, suffix = _spelled(table, index, _tidy(cells))
            unit = suffix or unit
    marks = pl.Series(table.missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    return values.set(values.is_in(marks.to_list()), None) if len(marks) else values, unit  # type: ignore[arg-type]


def labels(table: Table, index: int) -> pl.Series:
    """A column of names: integers if all are whole numbers, so that 7, 7.0 and '7' agree."""
    column = table.columns[index]
    if column.dtype.is_integer():
        return column.cast(pl.Int64, strict=False)
    if column.dtype.is_float():
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.eq_missing(column).all() else column
    cells = text(table, index)
    whole = cells.str.replace(r"[.,]0*$", "").cast(pl.Int64, strict=False)
    if whole.null_count() > cells.null_count() and cells.str.contains(r"^\d\.\d+[eE]").any():
        exact = cells.cast(pl.Float64, strict=False)
        whole = exact.cast(pl.Int64, strict=False).set(exact % 1 != 0, None)  # type: ignore[arg-type]
    return whole if whole.null_count() == cells.null_count() else cells


def _tidy(cells: pl.Series) -> pl.Series:
    cells = cells.str.normalize("NFKC").str.replace_all("[\N{MINUS SIGN}\N{EN DASH}]", "-")
    return cells.str.replace(r"^\(([$€£¥]?)([\d.,]+)\)$|^-([$€£¥])", "${1}${3}-${2}")


def _spelled(table: Table, index: int, cells: pl.Series) -> tuple[pl.Series, str | None]:
    """Numbers with a decimal comma, grouped thousands, a currency sign or a unit."""
    sign, digits, suffix = cells.str.extract_groups(_AMOUNT).struct.unnest()
    digits, suffix = digits.str.strip_chars(), suffix + sign
    if table.decimal is None and (doubtful := digits.str.contains(r"^[^.]*,\d{3}$")).any():
        reason = "may have a decimal comma or a thousands comma; give --decimal , or --decimal ."
        table.refuse(index, doubtful, reason)
    mark, groups = (",", "[.' ]") if table.decimal == "," else (".", "[,' ]")
    grouped = rf"^[-+]?[1-9]\d{{0,2}}(?:{groups}\d{{3}})+(?:[{mark}]\d*)?$"
    plain = digits.str.replace_all(groups, "").zip_with(digits.str.contains(grouped), digits)
    if mark == "," and not digits.str.contains(",").any():
        if (doubtful := digits.str.contains(r"^[-+]?[1-9]\d{0,2}\.\d{3}$")).any() and not (
            plain.str.contains(".", literal=True).any() or table.decimal_given
        ):
            reason = "has a point in a table with decimal commas; give --decimal , if it groups thousands"
            table.refuse(index, doubtful, reason)
        if plain.str.contains(".", literal=True).any():
            plain, mark = digits, "."
    if mark == ",":
        plain = plain.str.replace(".", "?", literal=True).str.replace(",", ".")
    values = plain.str.replace("[dD]", "e").cast(pl.Float64, strict=False)
    if (unread := values.is_null() & cells.is_not_null()).any():
        reason = "is not a number; correct it, empty it, or name it with --missing"
        table.refuse(index, unread, reason)
    stated = suffix.drop_nulls()
    usual = stated.mode().sort()[0] if len(stated) else ""
    same = [
        each for each in stated.unique() if (unit_name(each) or each) == (unit_name(usual) or usual)
    ]
    if (odd := ~suffix.is_in(same)).any():
        table.refuse(index, odd, f"is not written like the rest ({usual or 'no unit'}); correct it")
    return values, usual or None


def copy_into(target: Floats, values: pl.Series) -> Floats:
    """Chunk by chunk, since polars would first join the chunks in a copy of its own."""
    start = 0
    for chunk in values.get_chunks():
        target[start : start + len(chunk)] = chunk.to_numpy()
        start += len(chunk)
    return target
