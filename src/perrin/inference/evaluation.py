"""The log-likelihood at given parameters."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from perrin.errors import InputError
from perrin.inference.posing.domain import check_domain
from perrin.inference.posing.naming import naming_of
from perrin.inference.posing.options import Options
from perrin.inference.posing.pose import choose_system, pose
from perrin.inference.posing.recording import prepare
from perrin.inference.simulation import complete, spreads_in
from perrin.model.equation import Model
from perrin.model.named import as_model


def log_likelihood(
    data: Any, model: str | Model, params: Mapping[str, Any], **options: Unpack[Options]
) -> float:
    """The log density of all readings but each track's first, given the first.

    `params` may include `error` (0 if not), `exposure` and `start_speed`. The keywords are those of
    `fit`, but here the exposure is 0 unless given, and no reading is left out unless asked.
    """
    model = as_model(model)
    options, params = (
        {"bad_readings": "keep", **options},
        {**(options.get("fixed") or {}), **params},
    )
    recording = prepare(data, options)
    recording = recording.in_si if model.uses_boltzmann else recording
    spreads = spreads_in(params, model)
    options["per_track"] = options.get("per_track") or [n.removesuffix("_spread") for n in spreads]
    naming = naming_of(choose_system(model, options, 1, params), recording.tracks.axes)
    if exposure := options.pop("exposure", None):
        params = {**params, "exposure": exposure}
    options["fixed"] = numbers = complete(naming, recording.tracks, params)
    problem = pose(recording, model, options, fits=False)
    value = float(problem.log_likelihoods(np.zeros((1, len(naming.names))))[0])
    if value == -np.inf:
        check_domain(model, recording.tracks, numbers, exact=True)
        raise InputError(
            "At these parameters the likelihood overflows, or the readings have no spread; "
            "check the signs and sizes, and that the noise or the error is above zero."
        )
    return value
