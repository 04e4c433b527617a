"""The symmetric stable law as a mixture of Gaussians.

X with E exp(ikX) = exp(-|k|^alpha) is sqrt(2 A) times a standard normal, where A is a positive
stable variable of index alpha/2. The mixture's nodes are fixed quantiles of A, so its weights are
constants and its variances are smooth in alpha.
"""

from functools import cache

import numpy as np
from numpy.polynomial import Chebyshev

from perrin.arrays import Floats

LOWEST_INDEX, HIGHEST_INDEX = 0.3, 1.999

# Even in the logit of the quantile, and then sparse, for the one reading in a billion.
_LOGITS = np.array([-8, -6.2, *range(-5, 13), 13.2, 14.8, 17, 20, 24], dtype=float)
_DENSITY = np.gradient(_LOGITS) / (2 + 2 * np.cosh(_LOGITS))

WEIGHTS: Floats = _DENSITY / _DENSITY.sum()
FIRST_TAIL_LEVEL = int(np.searchsorted(_LOGITS, 3))
_LOG_ODDS = [np.log(index / (2 - index)) for index in (LOWEST_INDEX, HIGHEST_INDEX)]


def variances(alpha: Floats) -> Floats:
    """The nodes' variances, along a new last axis."""
    nodes = np.polynomial.chebyshev.chebval(_stretched(alpha), _coefficients())
    return np.asarray(2 * np.exp(np.moveaxis(nodes, 0, -1)))


def _stretched(alpha: Floats) -> Floats:
    """Onto -1..1, with room for the tail's fast fading as alpha nears 2."""
    low, high = _LOG_ODDS
    return np.asarray((2 * np.log(alpha / (2 - alpha)) - low - high) / (high - low))


@cache
def _coefficients() -> Floats:
    odds = np.exp(Chebyshev.basis(24, domain=_LOG_ODDS).roots().real)
    indices = 2 * odds / (1 + odds)
    quantiles = [_log_quantiles(alpha / 2) for alpha in indices]
    return np.asarray(np.polynomial.chebyshev.chebfit(_stretched(indices), quantiles, 23), float)


def _log_quantiles(beta: float) -> Floats:
    """By Kanter's formula, A = (a(U)/E)^((1 - beta)/beta), U uniform and E exponential."""
    power = (1 - beta) / beta
    # U is pi/(1 + exp(-s)), since all of the far tail comes from U near pi.
    s = np.linspace(-14, 42, 2000)
    angle, rest = np.pi / (1 + np.exp(-s)), np.pi / (1 + np.exp(s))
    sine = np.sin(np.minimum(angle, rest))
    by_angle = (
        np.log(np.sin(beta * angle) / sine) / beta
        + np.log(np.sin((1 - beta) * angle) / np.sin(beta * angle)) * power
    )
    # Invert the distribution of the first factor at each of a few quantiles of the second.
    exponential, share = _log_exponentials()
    grid = by_angle[0] + power * np.sinh(np.linspace(-2, np.arcsinh(40 / (1 - beta)), 600))
    above = np.interp(grid[:, None] + power * exponential, by_angle, s, left=-np.inf)
    tail = np.clip(1 / (1 + np.exp(above)) @ share, np.finfo(float).tiny, 1 - 2**-53)
    return np.asarray(np.interp(_LOGITS, np.log((1 - tail) / tail), grid))


def _log_exponentials() -> tuple[Floats, Floats]:
    nodes = np.linspace(-24, 3.5, 220)
    density = np.exp(nodes - np.exp(nodes))
    return nodes, density / density.sum()
