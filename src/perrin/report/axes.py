"""The axes and colours that all plots share."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from perrin.errors import InputError
from perrin.saving import saving

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DATA, MODEL, GUIDE = PALETTE[0], PALETTE[1], "#808080"
BAND_ALPHA = 0.2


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


def save_figure(
    figure: "Figure", path: str | PathLike[str], inputs: Iterable[str | PathLike[str]] = ()
) -> None:
    kind = Path(path).suffix[1:].lower()
    if kind not in figure.canvas.get_supported_filetypes():
        raise InputError(f"Cannot draw into {path}: end the name in .png, .pdf or .svg.")
    with saving(path, inputs) as draft:
        figure.savefig(draft, dpi=150)


def literal(text: object) -> str:
    """Text that matplotlib shows as it stands, and that is safe in SVG."""
    return "".join(c if c.isprintable() else " " for c in str(text)).replace("$", r"\$")


def with_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name
