"""Draw the README's picture: `python docs/overview.py`."""

from dataclasses import replace
from pathlib import Path

import perrin
from perrin.report.axes import panels

truth = {"a": 4, "b": 4, "D": 0.5, "error": 0.12}
track = perrin.simulate("double_well", truth, n=10_000, dt="0.02 s", rng=0)
fit = perrin.fit(replace(track, length_unit="µm"), "double_well", exposure=0)

figure, axes = panels(3)
figure.set_size_inches(10.5, 2.9)
titles = {"data": "A track", "spectrum": "Data against model", "potential": "The fitted potential"}
for ax, (kind, title) in zip(axes, titles.items(), strict=True):
    fit.plot(kind, ax=ax).set_title(title, loc="left", fontsize=10, weight="bold")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=110)
