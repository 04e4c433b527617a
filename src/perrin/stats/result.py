"""What every result can do: print, plot and turn into plain data."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Result:
    def __repr__(self) -> str:
        from perrin.report.stats_text import text

        return text(self)

    def plot(self, *which: Any, ax: "Axes | None" = None, **options: Any) -> "Axes":
        from perrin.report.stats_plots import PLOTS

        return PLOTS[type(self)](self, *which, ax=ax, **options)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)  # type: ignore[call-overload, no-any-return]
