"""Numbers and tables as text, with digits that follow the error."""

import math
from collections.abc import Sequence


def rounded(value: float, error: float = math.nan) -> str:
    """`value` to the second significant digit of `error`, or to four digits without one."""
    if not (math.isfinite(value) and value and 0 < error < math.inf):
        return f"{value:.4g}"
    place = math.floor(math.log10(error)) - 1
    magnitude = math.floor(math.log10(abs(value)))
    if -4 <= magnitude < 6 and place >= -15:
        return f"{round(value, -place):.{max(0, -place)}f}"
    return f"{value:.{min(max(magnitude - place, 0), 16)}e}"


def plus_minus(value: float, error: float, precision: float | None = None) -> str:
    """With one power of ten for both. `precision` sets the value's digits, if not the error."""
    shown, spread = rounded(value, precision or error), rounded(error, error)
    if (power := shown.partition("e")[2]) and 0 < (scaled := error / float(f"1e{power}")) < 1e3:
        spread = f"{rounded(scaled, scaled)}e{power}" if scaled >= 1e-4 else spread
    elif not power and "e-" in spread and "." in shown:
        spread = f"{error:.{max(len(shown.partition('.')[2]), -math.floor(math.log10(error)))}f}"
    return f"{shown} ± {spread}"


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Rows of cells as left-aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
    return "\n".join(lines)
