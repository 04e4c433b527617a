"""The one form in which measurements reach the rest of Perrin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perrin.arrays import Floats, Ints
from perrin.errors import InputError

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
    logged: bool = False
    """Whether `positions` are the natural logarithms of what was measured."""
    source: Mapping[str, Any] = field(default_factory=dict)
    """The file's format and the columns that were chosen, where there was a table."""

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
        frames = np.arange(self.n_points, dtype=np.float64)
        if self.n_tracks > 1:
            frames -= np.repeat(self.starts[:-1], np.diff(self.starts))
        frames *= self.step
        return frames

    @property
    def durations(self) -> Floats:
        """Of each track, from its first reading to its last."""
        if self.stamps is None:
            return np.asarray((np.diff(self.starts) - 1) * self.step)
        return np.asarray(self.stamps[self.starts[1:] - 1] - self.stamps[self.starts[:-1]])

    def owners(self, readings: Ints) -> Ints:
        """The track to which each of these readings belongs."""
        return np.searchsorted(self.starts, readings, side="right") - 1

    def to_frame(self) -> "pd.DataFrame":
        """A row a reading, with columns track, t and the axes."""
        import pandas as pd

        track = np.repeat(self.names, np.diff(self.starts))
        axes = dict(zip(self.axes, self.positions, strict=True))
        return pd.DataFrame({"track": track, "t": self.times, **axes})

    def select(self, tracks: ArrayLike | slice) -> Tracks:
        """The tracks at these indices (or this mask or slice), in that order."""
        chosen = np.atleast_1d(
            np.arange(*tracks.indices(self.n_tracks)) if isinstance(tracks, slice) else tracks
        )
        if chosen.dtype == bool:
            chosen = np.flatnonzero(chosen)
        if not chosen.size:
            raise InputError("The selection holds no track; choose at least one.")
        return self.gathered(chosen, self.starts[1:][chosen] - self.starts[:-1][chosen])

    def gathered(self, chosen: Ints, lengths: Ints) -> Tracks:
        """So many readings from the start of each chosen track."""
        readings, starts = spanned(self.starts[:-1][chosen], lengths)
        return replace(
            self,
            positions=self.positions.take(readings, axis=1),
            starts=starts,
            stamps=None if self.stamps is None else self.stamps[readings],
            names=self.names[chosen],
            errors=None if self.errors is None else self.errors.take(readings, axis=1),
            rows=readings if self.rows is None else self.rows[readings],
            labels={name: values[chosen] for name, values in self.labels.items()},
            source={key: value for key, value in self.source.items() if key != "set_aside"},
        )

    def __str__(self) -> str:
        axes = ", ".join(f"log {axis}" if self.logged else axis for axis in self.axes)
        length = f" in {self.length_unit}" if self.length_unit else ""
        step = "uneven times" if self.step is None else f"step {self.step:.6g}"
        time = f"{' in' * (self.step is None)} {self.time_unit}" if self.time_unit else ""
        tracks = counted(self.n_tracks, "track")
        return f"{tracks}, {counted(self.n_points, 'reading')} of {axes}{length}, {step}{time}"

    def __repr__(self) -> str:
        return f"<Tracks: {self}>"


def spanned(firsts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """The indices in these spans, end to end, and where each span starts among them."""
    starts = np.append(0, np.cumsum(lengths))
    indices = np.repeat(firsts - starts[:-1], lengths)
    indices += np.arange(starts[-1])
    return indices, starts


def listed(items: Sequence[str]) -> str:
    return ", ".join([*items[:12], *["..."] * (len(items) > 12)])


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
