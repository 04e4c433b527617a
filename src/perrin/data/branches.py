"""Splitting a track that holds several spots a frame, as one does after a cell divides."""

import numpy as np

from perrin.arrays import Floats, Ints
from perrin.data.assemble import Readings


def split_branches(readings: Readings) -> None:
    """Make each branch a track. Tables keep no links, so spots follow their nearest neighbours."""
    assert readings.stamps is not None
    tracks = readings.track_numbers()
    order = np.lexsort((*readings.positions, readings.stamps, tracks))
    stamps = readings.stamps[order]
    divided = np.unique(tracks[1:][(stamps[1:] == stamps[:-1]) & (tracks[1:] == tracks[:-1])])
    if not len(divided):
        return
    branch = np.zeros(len(tracks), np.int64)
    for track in divided:
        span = slice(*readings.starts[track : track + 2])
        branch[span] = _follow(np.nan_to_num(readings.positions[:, order[span]].T), stamps[span])
    regrouped = np.lexsort((branch, tracks))
    readings.take(order[regrouped])
    branch = branch[regrouped]
    firsts = np.flatnonzero(np.diff(tracks, prepend=-1) | np.diff(branch, prepend=-1))
    parents = tracks[firsts]
    pairs = zip(readings.names[parents], branch[firsts], strict=True)
    readings.names = np.array(
        [f"{name}.{number}" if number else str(name) for name, number in pairs]
    )
    readings.starts = np.append(firsts, len(tracks))
    readings.labels = {name: values[parents] for name, values in readings.labels.items()}
    readings.notes.append(f"Tracks that divide or merge are split into branches: {len(divided):,}.")


def _follow(spots: Floats, stamps: Floats) -> Ints:
    """Each spot's branch, from 1. A mother ends where her daughters begin."""
    from scipy.optimize import linear_sum_assignment

    branch = np.zeros(len(spots), np.int64)
    before = np.empty(0, np.int64)
    for now in np.split(np.arange(len(spots)), np.flatnonzero(np.diff(stamps)) + 1):
        if len(before):
            distances = ((spots[before, None] - spots[now]) ** 2).sum(axis=2)
            old, new = linear_sum_assignment(distances)
            mothers = np.delete(distances, new, axis=1).argmin(axis=0)
            going_on = ~np.isin(old, mothers)
            branch[now[new[going_on]]] = branch[before[old[going_on]]]
        fresh = now[branch[now] == 0]
        branch[fresh] = branch.max() + 1 + np.arange(len(fresh))
        before = now
    return branch
