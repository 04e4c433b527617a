"""The parts of a report, and a plot as an image to embed in one."""

import warnings
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from perrin.report.axes import log_ticks

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

Table = Sequence[Sequence[str]]
"""The first row is the heading."""

_MOST_VECTOR_POINTS, _VERTICES_TO_A_DOT = 4000, 4
"""A vertex of a plain line takes that much less room in a file."""
_SHORT_LABEL = 4
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "perrin",
    "font.size": 9.5,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "legend.borderaxespad": 0,
    "legend.columnspacing": 1,
    "legend.handlelength": 1.2,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,
    "axes.formatter.limits": (-3, 4),
    "figure.figsize": (4.2, 3.1),
    # Fixed margins align the plots of a row; only long tick labels widen them.
    "figure.subplot.left": 0.19,
    "figure.subplot.right": 0.955,
    "figure.subplot.bottom": 0.16,
    "figure.subplot.top": 0.9,
}
_LEGEND_ABOVE: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 3}


class Panel(NamedTuple):
    title: str
    caption: str
    draw: Callable[..., Any]
    """Called with `ax=`."""


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    tables: Sequence[Table] = ()
    panels: Sequence[Panel] = ()


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    verdict: str
    converged: bool
    sections: Sequence[Section]
    methods: str
    equation: str = ""
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()
    record: dict[str, str] = field(default_factory=dict)
    """What it takes to repeat the analysis."""
    inputs: Sequence[str] = ()


def source_of(files: Sequence[str]) -> str:
    """For a title. Folders are left out, since a report is made to be passed on."""
    more = f" and {len(files) - 1:,} more" * (len(files) > 1)
    return PurePath(files[0]).name + more if files else "the data"


def record_of(options: Mapping[str, Any], files: Sequence[str], sha256: str) -> dict[str, str]:
    return {
        "Options": ", ".join(f"{name}={value}" for name, value in options.items()) or "defaults",
        "Files": ", ".join(PurePath(file).name for file in files),
        "SHA-256 of the numbers": sha256,
    }


def bic_section(noun: str, bics: Mapping[int, float]) -> Section:
    rows = [(str(k), f"{bic - min(bics.values()):,.1f}") for k, bic in sorted(bics.items())]
    table = [(noun, "BIC above the best"), *rows] * (len(rows) > 1)
    return Section("Model ranking", "By the Bayesian information criterion (BIC).", [table])


def image_of(panel: Panel) -> str:
    """A data URL. As an image, an SVG can run nothing, whatever text it holds."""
    from matplotlib import style
    from matplotlib.figure import Figure
    from matplotlib.ticker import AutoLocator

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser's fonts draw the text, and they know more scripts than matplotlib's.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure, image = Figure(), BytesIO()
        panel.draw(ax=(ax := figure.add_subplot()))
        log_ticks(ax)
        if (legend := ax.get_legend()) and len(legend.texts) <= 3:
            ax.legend(**_LEGEND_ABOVE)
        # Making ticks and measuring text is most of the time that a plot takes.
        ax.minorticks_off()
        for axis in (ax.xaxis, ax.yaxis):
            if type(locator := axis.get_major_locator()) is AutoLocator:
                locator.set_params(nbins=5)
        labels = ax.yaxis.get_major_formatter().format_ticks(ax.yaxis.get_majorticklocs().tolist())
        if max(map(len, labels), default=0) > _SHORT_LABEL:
            box = ax.yaxis.get_tightbbox()
            lacking = max(2 - box.x0, 0) if box else 0
            figure.subplots_adjust(left=figure.subplotpars.left + lacking / figure.bbox.width)
        _rasterise_if_crowded(ax)
        figure.savefig(image, format="svg", dpi=170, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + b64encode(image.getvalue()).decode()


def _rasterise_if_crowded(ax: "Axes") -> None:
    sizes: dict[Artist, float] = {each: np.size(each.get_offsets()) / 2 for each in ax.collections}
    for line in ax.lines:
        is_plain = line.get_marker() == "None"
        sizes[line] = np.size(line.get_xdata()) / (_VERTICES_TO_A_DOT if is_plain else 1)
    if sum(sizes.values()) > _MOST_VECTOR_POINTS:
        for artist, size in sizes.items():
            artist.set_rasterized(size > 300)
