"""The rates at which an equation's force moves small displacements."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perrin.model.equation import Model
from perrin.model.symbols import TIME, Expr, derivative, evaluate


@np.errstate(all="ignore")
def eigenvalues(model: Model, known: Mapping[Expr, Any]) -> NDArray[Any]:
    """Of the force's Jacobian, along a last axis. The time and any state not `known` are 0."""
    known = dict.fromkeys([TIME, *model.states], np.float64(0)) | dict(known)
    slopes = [evaluate(derivative(force, s), known) for force in model.drift for s in model.states]
    flat = np.stack(np.broadcast_arrays(*slopes), axis=-1, dtype=float)
    size = len(model.states)
    return np.linalg.eigvals(np.nan_to_num(flat).reshape(*flat.shape[:-1], size, size))
