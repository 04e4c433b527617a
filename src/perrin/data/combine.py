"""The tracks of several files, side by side."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perrin.data.tracks import Tracks
from perrin.data.units import factor, in_units
from perrin.errors import InputError

type Units = tuple[str | None, str | None, str | None]
"""Of length, of time, and of what was measured before its logarithm was taken."""


def units_of(tracks: Tracks) -> Units:
    return tracks.length_unit, tracks.time_unit, tracks.source.get("logged_unit")


def in_same_units(tracks: Tracks, units: Units) -> Tracks:
    tracks, shift = in_units(tracks, *units[:2]), np.log(factor(units_of(tracks)[2], units[2]))
    return replace(tracks, positions=tracks.positions + shift) if shift else tracks


def combine(parts: Sequence[Tracks], files: Sequence[str]) -> Tracks:
    """In the units of the first. Tracks of different files stay apart, whatever their names."""
    first = parts[0]
    for part, file in zip(parts, files, strict=True):
        if part.axes != first.axes or (part.errors is None) != (first.errors is None):
            raise InputError(
                f"{file} and {files[0]} differ in their axes or in having errors; choose the same "
                "for both with --position and --error-column."
            )
    parts = [in_same_units(part, units_of(first)) for part in parts]
    steps = np.array([part.step or np.nan for part in parts])
    # Rounded times give each file's step to a few digits only.
    step = float(steps.min()) if np.ptp(steps) <= 1e-6 * steps.min() else None
    epochs = [part.epoch for part in parts if part.epoch is not None]
    epoch = min(epochs) if len(epochs) == len(parts) else None
    stamps = None
    if step is None or epoch is not None or any(part.stamps is not None for part in parts):
        delays = [0.0] * len(parts)
        if epoch is not None:
            second = factor("s", first.time_unit)
            delays = [float((own - epoch) / np.timedelta64(1, "s")) * second for own in epochs]
        stamps = np.concatenate([p.times + delay for p, delay in zip(parts, delays, strict=True)])
    origin = np.repeat(files, [part.n_tracks for part in parts])
    names = np.concatenate([part.names.astype(str) for part in parts])
    shared = [name for name in first.labels if all(name in part.labels for part in parts)]
    labels = {name: _joined([part.labels[name] for part in parts]) for name in shared}
    notes: dict[str, list[str]] = {}
    for part, file in zip(parts, files, strict=True):
        for note in part.notes:
            notes.setdefault(note, []).append(file)
    return replace(
        first,
        positions=np.concatenate([part.positions for part in parts], axis=1),
        starts=np.cumsum(np.concatenate([[0], *(np.diff(part.starts) for part in parts)])),
        stamps=stamps,
        step=step,
        names=np.char.add(np.char.add(origin, ":"), names),
        errors=None if first.errors is None else np.hstack([part.errors for part in parts]),  # type: ignore[misc]
        rows=np.concatenate([np.arange(p.n_points) if p.rows is None else p.rows for p in parts]),
        epoch=epoch,
        labels=labels | {"file": labels.get("file", origin)},
        source={**first.source, "files": [file for p in parts for file in p.source["files"]]},
        notes=tuple(
            note
            if len(own) == len(parts)
            else f"{', '.join(own[:3])}{' and others' * (len(own) > 3)}: {note}"
            for note, own in notes.items()
        ),
    )


def _joined(labels: list[NDArray[Any]]) -> NDArray[Any]:
    """As text, unless every file has numbers."""
    are_numbers = all(own.dtype.kind in "biuf" for own in labels)
    return np.concatenate(labels if are_numbers else [own.astype(str) for own in labels])
