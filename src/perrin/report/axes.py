"""The axes and colours that all plots share."""

import math
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from perrin.data.units import SUPERSCRIPTS
from perrin.errors import InputError
from perrin.saving import saving

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DATA, MODEL, GUIDE = PALETTE[0], PALETTE[1], "#808080"
BAND_ALPHA = 0.2


def frequency_label(time_unit: str | None) -> str:
    return with_unit(
        "frequency", "Hz" if time_unit == "s" else f"cycles/{time_unit or 'time unit'}"
    )


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def default_axes(ax: "Axes | None" = None) -> "Axes":
    """`ax`, or the axes of a new pyplot figure, which shows in a notebook or on `plt.show()`."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def panels(count: int, columns: int = 3) -> "tuple[Figure, list[Axes]]":
    """A figure for a file, which needs no display and which pyplot never hears of."""
    from matplotlib.figure import Figure

    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure(figsize=(4.8 * columns, 3.6 * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def save_figure(figure: "Figure", path: str | PathLike[str]) -> None:
    kind = Path(path).suffix[1:].lower()
    if kind not in figure.canvas.get_supported_filetypes():
        raise InputError(f"Cannot draw into {path}: end the name in .png, .pdf or .svg.")
    with saving(path) as draft:
        figure.savefig(draft, dpi=150)


def literal(text: object) -> str:
    """Text that matplotlib shows as it stands, and that is safe in SVG."""
    return "".join(c if c.isprintable() else " " for c in str(text)).replace("$", r"\$")


def with_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name


def log_ticks(ax: "Axes") -> None:
    """Short labels for finished logarithmic axes, whose own collide when they span little."""
    for axis in (ax.xaxis, ax.yaxis):
        if axis.get_scale() == "log":
            _label_decades(axis)


def _label_decades(axis: "Axis") -> None:
    from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

    low, high = axis.get_view_interval()
    decades = abs(math.log10(high / low))
    locator = LogLocator(subs=(1,) if decades > 2.2 else (1, 2, 5) if decades < 1.6 else (1, 3))
    axis.set_major_locator(locator if decades > 0.7 else MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_minor_formatter(NullFormatter())

    def text(value: float, _: object) -> str:
        if decades < 4 and 1e-3 <= value < 1e4:
            return f"{value:g}"
        mantissa, power = f"{value:e}".split("e")
        times = f"{float(mantissa):g}\u00d7" * (float(mantissa) != 1)
        return f"{times}10{str(int(power)).translate(SUPERSCRIPTS)}"

    axis.set_major_formatter(text)
