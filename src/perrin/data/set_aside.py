"""Tracks that cannot be read, listed so that the others can go on without them."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from perrin.arrays import Ints

if TYPE_CHECKING:
    from perrin.data.assemble import Readings


class SetAside(NamedTuple):
    """A row a track."""

    places: Ints
    """Among all the tracks."""
    names: NDArray[Any]
    labels: dict[str, NDArray[Any]]
    reasons: NDArray[Any]


def set_aside(readings: "Readings") -> SetAside | None:
    """Take the faulty tracks out of `readings`, unless that would leave none."""
    count, owners = len(readings.names), readings.track_numbers()
    is_present = ~np.isnan(readings.positions).all(axis=0)
    reasons = np.full(count, "", dtype=object)
    reasons[np.bincount(owners, is_present, count) == 0] = "it has no position"
    reasons[owners[np.isinf(readings.positions).any(axis=0)]] = "a position is infinite"
    if readings.stamps is not None:
        reasons[owners[is_present & ~np.isfinite(readings.stamps)]] = "a time is missing"
    if readings.errors is not None:
        reasons[owners[readings.bad_errors().any(axis=0)]] = (
            "an error is negative, infinite or missing"
        )
    if len(places := np.flatnonzero(reasons)) in (0, count):
        return None
    labels = {name: values[places] for name, values in readings.labels.items()}
    found = SetAside(places, readings.names[places], labels, reasons[places])
    readings.keep((reasons == "")[owners])
    return found
