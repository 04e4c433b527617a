"""The one form in which measurements reach the rest of Perrin."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from perrin.arrays import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Tracks:
    """Readings of one to three axes, sorted by track and then by time."""

    positions: Floats
    """(dims, n_points), C-ordered. NaN where one axis is missing; no reading lacks them all."""
    starts: Ints
    """(n_tracks + 1,): track k is readings starts[k]:starts[k + 1], and is never empty."""
    stamps: Floats | None
    """(n_points,) times on the data's own clock. None: every track runs 0, step, 2 step, ..."""
    step: float | None
    """The frame interval, if every gap within a track is a whole multiple of it."""
    names: NDArray[Any]
    """(n_tracks,) labels."""
    axes: tuple[str, ...] = ("x",)
    """Which of x, y and z each row of `positions` is."""
    errors: Floats | None = None
    """Each reading's own standard deviation, shaped as `positions`."""
    rows: Ints | None = None
    """Each reading's line in its file or row in its array. None: 0, 1, 2, ..."""
    length_unit: str | None = None
    time_unit: str | None = None
    epoch: np.datetime64 | None = None
    """The instant at which t = 0, where times were dates."""
    labels: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Further (n_tracks,) columns, such as the file or the condition."""
    notes: tuple[str, ...] = ()
    """A sentence on each thing that was left out or reinterpreted."""

    @property
    def n_tracks(self) -> int:
        return len(self.starts) - 1

    @property
    def n_points(self) -> int:
        return int(self.positions.shape[1])

    @property
    def dims(self) -> int:
        return len(self.positions)

    @cached_property
    def times(self) -> Floats:
        if self.stamps is not None:
            return self.stamps
        assert self.step is not None
        frames = np.arange(self.n_points) - np.repeat(self.starts[:-1], np.diff(self.starts))
        return frames * self.step

    def to_frame(self) -> "pd.DataFrame":
        """A row a reading, with columns track, t and the axes."""
        import pandas as pd

        track = np.repeat(self.names, np.diff(self.starts))
        axes = dict(zip(self.axes, self.positions, strict=True))
        return pd.DataFrame({"track": track, "t": self.times, **axes})
