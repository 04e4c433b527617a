"""Carrying a Gaussian belief through a nonlinear or driven equation, in sub-steps."""

import math

import numpy as np

from perrin.compiled.cache import subroutine
from perrin.compiled.graph import Term, largest
from perrin.compiled.lanes import narrow, traced
from perrin.engine.belief import Belief, symmetric, zeros
from perrin.engine.schedule import Pace
from perrin.engine.system import System
from perrin.engine.transition import generator_at, lyapunov, sparse_matrix

# Sub-steps to a typical step. Beyond the first limit a mode is so fast that only stability matters;
# beyond the second the likelihood overflows and the search turns back.
_ACCURATE, _STABLE = 24, 128
# After this many sub-steps in one gap the state has long forgotten where it was.
LONGEST_GAP = 100_000


def _advance(
    system: System, values: Term, belief: Belief, time: Term, span: Term, share: float, pace: Pace
) -> Belief:
    """Move on from `time` by `span`, which makes up `share` of the exposure."""
    left, taken = 1.0, 0
    while left > 0 and taken < LONGEST_GAP:
        squared, cubed, longest = stiffness(system, values, belief, time, span, left)
        steps = 1.0
        if system.is_parabolic:
            frames = np.ceil(longest / left / pace.typical_step - 0.25)
            steps = max(1.0, frames) * pace.substeps - taken
        elif squared + cubed > pace.resolution**2:
            frames = longest / pace.typical_step
            turns = math.sqrt(squared + cubed ** (2 / 3))
            accurate = min(turns / pace.resolution, _ACCURATE * frames)
            steps = np.ceil(min(max(accurate, turns), _STABLE * frames))
        part = left / steps if steps > 1 else left
        belief, time = _substep(system, values, belief, time, span, share, part)
        left -= part
        taken += 1
    return belief


advance = subroutine(_advance, forceinline=True)


@traced
def stiffness(
    system: System, values: Term, belief: Belief, time: Term, span: Term, left: Term
) -> tuple[float, float, float]:
    """(rate h)^2 and (rate h)^3 for the fastest things that happen in what is left, and h."""
    step = span * left
    slope, spread_part, change, drive = (
        abs(system.compute(formula, values, *belief, time))
        for formula in (system.formulas.jacobian, *system.pacing, system.drive_frequencies)
    )
    # The covariance acts on its own growth, and in a long gap that is the fastest thing left.
    slope = slope + 2 * spread_part
    squared = (np.trace(slope @ slope) + np.trace(change) + np.sum(drive * drive)) * step * step
    cubed = np.trace(slope @ change) * step * step * step
    return narrow(largest(squared)), narrow(largest(cubed)), narrow(largest(step))


@traced
def _substep(
    system: System, values: Term, belief: Belief, time: Term, span: Term, share: Term, part: Term
) -> tuple[Belief, Term]:
    scheme = _parabola if system.is_parabolic else _runge_kutta
    belief = Belief(belief.mean, symmetric(belief.covariance))
    return scheme(system, values, belief, time, span * part, share * part), time + span * part


def _change(
    system: System, values: Term, belief: Belief, time: Term, step: Term, share: Term
) -> tuple[Term, Term, Term]:
    """The mean's change over a step at its present rate, the Jacobian and the noise to match."""
    generator = generator_at(system, values, belief, time, step, share)
    drift = system.compute(system.formulas.drift, values, *belief, time) * step
    gathered = belief.mean[: system.axes] * share
    mean = np.concatenate([drift, gathered, zeros(system.n_states * system.remembers)])
    return mean, sparse_matrix(system, generator), np.diag(generator.variance)


def _runge_kutta(
    system: System, values: Term, belief: Belief, time: Term, step: Term, share: Term
) -> Belief:
    """Fourth order in the moment equations of the Gaussian closure."""
    mean, covariance = belief
    trial = belief
    for stage, (weight, ahead) in enumerate([(1, 0.5), (2, 0.5), (2, 1.0), (1, 0.0)]):
        now = time + step * (0, 0.5, 0.5, 1)[stage]
        shift, matrix, noise = _change(system, values, trial, now, step, share)
        stretch = symmetric(lyapunov(matrix, trial.covariance) + noise)
        if stage == 0:
            covariance = covariance + _beyond_fourth_order(matrix, stretch)
        mean, covariance = mean + shift * (weight / 6), covariance + stretch * (weight / 6)
        trial = Belief(belief.mean + shift * ahead, belief.covariance + stretch * ahead)
    return Belief(mean, symmetric(covariance))


def _beyond_fourth_order(matrix: Term, stretch: Term) -> Term:
    """The next Taylor terms. A blurred position's variance only begins at the fifth power."""
    for _ in range(4):
        stretch = lyapunov(matrix, stretch)
    return (stretch + lyapunov(matrix, stretch) * (1 / 6)) * (1 / 120)


def _parabola(
    system: System, values: Term, belief: Belief, time: Term, step: Term, share: Term
) -> Belief:
    """The force held at its first value: constant acceleration, or Euler's step in first order."""
    shift, matrix, noise = _change(system, values, belief, time, step, share)
    kinematic = np.zeros((system.size, system.size), dtype=bool)
    kinematic[system.n_states :] = True
    for velocity in range(system.axes, len(system.model.states)):
        kinematic[system.model.axis_of_state[velocity], velocity] = True
    coasting = np.where(kinematic, matrix, 0.0)
    integral = np.eye(system.size) + coasting * 0.5 + coasting @ coasting * (1 / 6)
    covariance = noise
    for order in range(5, 1, -1):
        covariance = noise + lyapunov(coasting, covariance) * (1 / order)
    forward = np.eye(system.size) + integral @ matrix
    covariance = symmetric(forward @ belief.covariance @ forward.T + covariance)
    return Belief(belief.mean + integral @ shift, covariance)
