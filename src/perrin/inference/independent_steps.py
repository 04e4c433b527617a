"""The classroom way to weigh a particle, which treats its steps as independent.

They are not, wherever the mass shows at all, so `fit(data, "particle")` is several times more
precise. This is here for teaching and for comparison. All is in SI units.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from perrin.arrays import Floats, Seed
from perrin.errors import ConvergenceError, InputError
from perrin.model.symbols import BOLTZMANN_SI

__all__ = ["draw_steps", "estimate_mass", "step_variance"]

_SERIES = [(-1) ** k / math.factorial(k + 2) for k in range(14)]


def step_variance(mass: ArrayLike, *, friction: float, temperature: float, dt: float) -> Floats:
    """The variance of a free particle's displacement over `dt`, along one axis."""
    _check_positive(mass=mass, friction=friction, temperature=temperature, dt=dt)
    u = friction * dt / np.asarray(mass, dtype=float)
    # 1 - (1 - exp(-u))/u, by its series where the subtraction would lose digits.
    series = u * np.polynomial.polynomial.polyval(np.minimum(u, 0.5), _SERIES)
    share = np.where(u < 0.5, series, 1 + np.expm1(-u) / u)
    return np.asarray(2 * BOLTZMANN_SI * temperature / friction * dt * share)[()]


def draw_steps(
    n: int, *, mass: float, friction: float, temperature: float, dt: float, rng: Seed = None
) -> Floats:
    """Independent steps of the right variance. Real ones come from `perrin.simulate`."""
    variance = step_variance(mass, friction=friction, temperature=temperature, dt=dt)
    return np.random.default_rng(rng).normal(0, math.sqrt(variance), n)


def estimate_mass(
    steps: ArrayLike,
    *,
    friction: float,
    temperature: float,
    dt: float,
    start: float | None = None,
    tolerance: float = 1e-10,
    max_iterations: int = 100_000,
) -> float:
    """The mass at which `step_variance` equals the mean squared step, by fixed-point iteration.

    `tolerance` is relative, and bounds the distance to the solution rather than the last change.
    """
    _check_positive(friction=friction, temperature=temperature, dt=dt, tolerance=tolerance)
    squares = np.square(np.asarray(steps, dtype=float))
    if not np.nansum(squares) > 0 or np.isinf(squares).any():
        raise InputError("The steps are empty, all zero or infinite; pass the displacements in m.")
    share = float(np.nanmean(squares)) * friction / (2 * BOLTZMANN_SI * temperature * dt)
    if share >= 1:
        raise ConvergenceError(
            f"No mass fits: the mean squared step is {share:.3g} times that of a massless "
            "particle, and mass only lowers it; sample faster, or check friction and temperature."
        )
    # The ballistic limit, in which the iteration is slowest, makes the default start.
    mass = friction * dt / (2 * share) if start is None else start
    _check_positive(start=mass)
    for _ in range(max_iterations):
        u = friction * dt / mass
        improved = friction * dt * (1 - share) / -math.expm1(-u)
        contraction = (1 - share) * u * u * math.exp(-u) / math.expm1(-u) ** 2
        if abs(improved - mass) <= tolerance * improved * (1 - contraction):
            return improved
        mass = improved
    raise ConvergenceError(
        f"The mass had not settled after {max_iterations:,} iterations (it was {mass:.6g} kg); "
        "raise max_iterations or the tolerance, or give a closer start."
    )


def _check_positive(**values: ArrayLike) -> None:
    for name, value in values.items():
        if not np.all((np.asarray(value) > 0) & np.isfinite(value)):
            raise InputError(
                f"{name} is {value!s}, but it must be positive and finite; correct it."
            )
