"""Which lines are comments, and which are rows whose name begins with a comment's mark."""

import re
from collections.abc import Callable

import polars as pl

from perrin.data.formats import TRACK_NAMES
from perrin.data.header import SPREADSHEET_ERROR, is_value
from perrin.data.table import split_heading

COMMENT_MARK = "^(?:[#%!@]|//|```)"


def find_comments(lines: pl.Series, separator_of: Callable[[list[str]], str]) -> pl.Series:
    errors = lines.str.contains(rf"^{SPREADSHEET_ERROR}(?:$|[\s,;|])")
    marked = lines.str.contains(COMMENT_MARK) & ~errors
    if not marked.any() or not _begins_with_names(lines.filter(~marked).head(400).to_list()):
        return marked
    separator = separator_of(lines.filter(lines != "").tail(12).to_list())
    cells = lines.str.replace_all(r'"([^\t;|," ]*)[^"]*"', "$1").str.replace_all(r" +", " ")
    cells = cells.str.split(separator)
    name, width = cells.list.first(), cells.list.len()
    numbered = cells.list.slice(1).list.join("\n").str.contains(r"(?m)^ ?[-+]?[.,]?\d")
    full = width == (width.filter(numbered).tail(12).mode().max() or 0)
    rows = marked & full & name.is_in(name.filter(full & numbered).implode())
    # A mark before the name of another track takes that row out.
    others = name.filter(~marked & numbered).implode()
    rows &= ~name.str.replace("^[#%] ?", "").is_in(others)
    # Above the headings, or set off by a space where there are none, a mark begins a remark.
    above = (~marked & numbered & full).cum_sum() == 0
    below_headings = (~marked & ~numbered & full & above).cum_sum() > 0
    rows &= below_headings if below_headings.any() else ~lines.str.contains(r"^\W+\s")
    return marked & ~rows


def _begins_with_names(lines: list[str]) -> bool:
    firsts = [re.split(r"[\t;|,]", line[:100])[0].strip('" ') for line in lines if line]
    keys = {
        split_heading(name)[0] for first in firsts[:20] for name in (first, first.split(" ")[0])
    }
    headed = not keys.isdisjoint(TRACK_NAMES)
    return headed or not any(map(is_value, firsts[len(firsts) // 2 :]))
