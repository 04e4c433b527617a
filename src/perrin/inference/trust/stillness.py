"""Is there any motion at all, or only measurement error about a fixed point?"""

import numpy as np

from perrin.arrays import Bools, Floats
from perrin.data.tracks import Tracks
from perrin.inference.trust.checks import FEWEST, MOST_READINGS, SIGMAS, centred, is_significant

_SURE = SIGMAS + 0.5


def shows_no_motion(tracks: Tracks) -> bool:
    """Whether the readings scatter about each track's mean just as white noise would."""
    points = min(tracks.n_points, MOST_READINGS)
    owners = tracks.owners(np.arange(points))
    if points < max(FEWEST, 4 * (owners[-1] + 1)):
        return False
    for x in tracks.positions[:, :points]:
        own = owners[~np.isnan(x)]
        if not _is_white(centred(x[~np.isnan(x)], own), own[1:] == own[:-1]):
            return False
    return True


def _is_white(x: Floats, follows: Bools) -> bool:
    """`follows` marks the steps that stay within a track."""
    steps, squares = int(follows.sum()), x @ x
    if abs(np.sum(np.diff(x)[follows] ** 2) / (2 * squares) - 1) * np.sqrt(steps) > _SURE:
        return False
    # Slow motion under heavy error shows only in the means of many readings.
    for size in 4 ** np.arange(1, len(x).bit_length() // 2):
        runs = np.cumsum(np.append(True, ~follows) | (np.arange(len(x)) % size == 0)) - 1
        chi_squared = np.sum(np.bincount(runs, x) ** 2 / np.bincount(runs)) / squares * steps
        degrees = int(runs[-1] + 1) - (len(x) - steps)
        if degrees > 0 and is_significant(float(chi_squared), degrees, _SURE):
            return False
    return True
