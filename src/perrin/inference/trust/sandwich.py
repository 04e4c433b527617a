"""A covariance that holds where the model does not, from how the score varies between blocks."""

from dataclasses import replace

import numpy as np

from perrin.arrays import Floats
from perrin.inference.posing.problem import Problem
from perrin.inference.search.exposure import with_some_blur
from perrin.inference.search.optimiser import maximise

_BLOCKS, _FEWEST_BLOCKS = 100, 8


def sandwich_covariance(problem: Problem, point: Floats, plain: Floats) -> Floats | None:
    """Around the model's own covariance, `plain`. None if the data make too few blocks."""
    blocks = problem.likelihood.blocks(min(_BLOCKS, int(np.sqrt(problem.likelihood.n_points))))
    if (count := blocks.n_sets) < _FEWEST_BLOCKS:
        return None
    coordinates = problem.coordinates.repeated(count)
    apart = replace(problem, likelihood=blocks, coordinates=coordinates, penalty=None)
    starts = with_some_blur(problem, point[None]).repeat(count, axis=0)
    scores = maximise(apart, starts, np.arange(count), 0.0, iterations=1).gradient
    effects = (scores - scores.mean(axis=0)) @ plain
    # The allowance for estimating it from few blocks is that of Student's t.
    return np.asarray(effects.T @ effects * count / (count - 1) * (1 + 2.5 / count))
