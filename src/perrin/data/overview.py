"""What was read, in figures."""

from typing import Any

import numpy as np

from perrin.data.grid import gaps_within
from perrin.data.tracks import Tracks


def overview(tracks: Tracks) -> dict[str, Any]:
    gaps = gaps_within(tracks.times, tracks.starts)
    skipped = np.rint(gaps[gaps > 0] / tracks.step) - 1 if tracks.step else np.zeros(0)
    lengths = np.diff(tracks.starts)
    ranges = {
        name: {"min": np.nanmin(axis), "mean": np.nanmean(axis), "max": np.nanmax(axis)}
        for name, axis in zip(tracks.axes, tracks.positions, strict=True)
    }
    return {
        **tracks.source,
        "n_tracks": tracks.n_tracks,
        "n_points": tracks.n_points,
        "track_lengths": {"min": lengths.min(), "median": np.median(lengths), "max": lengths.max()},
        "axes": ranges,
        "logged": tracks.logged,
        "length_unit": tracks.length_unit,
        "time_unit": tracks.time_unit,
        "times": {"min": tracks.times.min(), "max": tracks.times.max()},
        "epoch": None if tracks.epoch is None else np.datetime_as_string(tracks.epoch, "auto"),
        "step": tracks.step,
        "median_interval": np.median(gaps[gaps > 0]),
        "gaps": np.count_nonzero(skipped),
        "missing_frames": int(skipped.sum()),
        "repeats": np.count_nonzero(gaps == 0) - tracks.n_tracks,
        "notes": tracks.notes,
    }
