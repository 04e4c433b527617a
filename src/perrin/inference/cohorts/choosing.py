"""Which equation tracks that may differ from each other are to share."""

from typing import Any

import numpy as np

from perrin.data.tracks import Tracks
from perrin.errors import InputError
from perrin.inference.cohorts.census import step_totals
from perrin.inference.cohorts.each import fit_each
from perrin.inference.comparison import LINEAR, compare
from perrin.inference.posing.options import Options, is_auto
from perrin.model.equation import Model
from perrin.model.named import as_model

_JUDGES = 200


def common_model(model: str | Model, data: Any, options: Options) -> Model:
    """For "auto", only a linear one: jumps or uneven noise would mimic the tracks' differences."""
    if is_auto(model):
        return compare(data, LINEAR, **options).best.model
    return as_model(model)


def model_for_each(tracks: Tracks, options: Options) -> str:
    """The linear model with the best BIC when the longest tracks are each fitted on their own."""
    steps, squares = step_totals(tracks)
    longest = np.lexsort((squares, steps))[-_JUDGES:]
    judges, merits, refusals = tracks.select(longest), {}, []
    for name in LINEAR:
        try:
            rows = fit_each(judges, name, **options)
        except InputError as error:
            refusals.append(error)
            continue
        # A second-order model also reads its start speed off each track.
        fitted = (rows.filter(like="_stderr") != 0).sum(axis=1) + (as_model(name).order == 2)
        merits[name] = rows["log_likelihood"] - fitted / 2 * np.log(steps[longest].clip(1))
    if not merits:
        raise refusals[0]
    # A track that is too short for one model has no say on any.
    table = np.array(list(merits.values()))
    return list(merits)[int(table[:, np.isfinite(table).all(axis=0)].sum(axis=1).argmax())]
