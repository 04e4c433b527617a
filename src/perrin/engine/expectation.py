"""The terms of an equation averaged over a Gaussian state, as expressions in its moments."""

import sys
from collections.abc import Sequence

import symengine as se

from perrin.model.symbols import Expr, derivative, factors, parts, terms

# Keeps 0/0 out where the state is known exactly; it is far below any variance in any unit.
_LEAST = sys.float_info.min


class Gaussian:
    """The states' own symbols stand for their means."""

    def __init__(self, states: Sequence[Expr]) -> None:
        self.states = tuple(states)
        pairs = [(i, j) for j in range(len(states)) for i in range(j + 1)]
        self.covariances = {(i, j): se.Symbol(f"<{i},{j}>") for i, j in pairs}

    def mean(self, expression: Expr) -> Expr:
        return sum(map(self._mean_of_term, terms(expression)), se.S.Zero)

    def mean_slope(self, expression: Expr, state: Expr) -> Expr:
        """The mean of the derivative. A step's shows only once the step has been averaged."""
        steps = sum(filter(self._is_step, terms(expression)), se.S.Zero)
        return derivative(self.mean(steps), state) + self.mean(
            derivative(expression - steps, state)
        )

    def unexplained(self, expression: Expr) -> Expr:
        """The variance of what a straight line through the polynomial terms leaves over."""
        polynomial = sum(t for t in terms(expression) if not any(map(self._is_wild, parts(t))))
        own = ((i, spread) for (i, j), spread in self.covariances.items() if i == j)
        return sum(
            ((self._second(polynomial + se.S.Zero, i, i) * p) ** 2 / 2 for i, p in own), se.S.Zero
        )

    def lag(self, position: int, velocity: int) -> Expr:
        """The position's spread over the velocity's."""
        spreads = [abs(self.covariances[i, i]) + _LEAST for i in (position, velocity)]
        return se.sqrt(spreads[0] / spreads[1])

    def _mean_of_term(self, term: Expr) -> Expr:
        wild = [part for part in parts(term) if self._is_wild(part)]
        if not wild:
            return term + self._curvature(term)
        if self._is_step(term):
            return self._blurred(term)
        variables = {state for part in wild for state in part.free_symbols if state in self.states}
        if len(variables) == 1 and not any(map(_has_edge, wild)):
            return self._by_quadrature(term, self.states.index(variables.pop()))
        # Near a cusp or an edge the series fails, so its second order may not exceed its first.
        limit = abs(term) + sum(
            abs(derivative(term, state)) * se.sqrt(abs(self.covariances[i, i]))
            for i, state in enumerate(self.states)
        )
        curvature = self._curvature(term)
        return term + (se.Max(-limit, se.Min(curvature, limit)) if curvature != 0 else 0)

    def _curvature(self, term: Expr) -> Expr:
        """The second order of the series, which is all of it for a cubic."""
        pairs = self.covariances.items()
        return sum(self._second(term, i, j) * spread / (1 + (i == j)) for (i, j), spread in pairs)

    def _by_quadrature(self, term: Expr, index: int) -> Expr:
        """Gauss and Hermite's three points along one state, with the others following it."""
        reach = se.sqrt(3 / (abs(self.covariances[index, index]) + _LEAST))
        moves = [
            self.covariances[min(index, j), max(index, j)] * reach for j in range(len(self.states))
        ]
        left, right = (
            term.xreplace({s: s + side * move for s, move in zip(self.states, moves, strict=True)})
            for side in (-1, 1)
        )
        return (left + right + 4 * term) / 6

    def _blurred(self, term: Expr) -> Expr:
        step = next(factor for factor in factors(term) if isinstance(factor, se.sign))
        inner = step.args[0]
        slopes = [derivative(inner, state) for state in self.states]
        pairs = self.covariances.items()
        variance = sum(slopes[i] * slopes[j] * spread * (2 - (i == j)) for (i, j), spread in pairs)
        z = inner / se.sqrt(abs(variance) + (1e-3 * inner) ** 2 + _LEAST)
        # The error function, to within 4e-4.
        return term / step * se.tanh(0.7988 * z * (1 + 0.04417 * z**2))

    def _second(self, expression: Expr, i: int, j: int) -> Expr:
        return derivative(derivative(expression, self.states[i]), self.states[j])

    def _is_wild(self, part: Expr) -> bool:
        """Whether it keeps what holds it from being a polynomial in the state."""
        is_power = part.is_Pow and part.args[1].is_Integer and part.args[1] > 0
        is_plain = part.is_Symbol or part.is_Add or part.is_Mul or is_power
        return not is_plain and not part.free_symbols.isdisjoint(self.states)

    def _is_step(self, term: Expr) -> bool:
        """A force such as dry friction: the sign of the state, times what is steady there."""
        signs = [factor for factor in factors(term) if isinstance(factor, se.sign)]
        own = signs[0].free_symbols.intersection(self.states) if len(signs) == 1 else set()
        return bool(own) and own.isdisjoint((term / signs[0]).free_symbols)


def _has_edge(part: Expr) -> bool:
    """Whether a point of the quadrature could fall outside its domain."""
    if part.is_Pow:
        return bool(part.args[0] != se.E and not isinstance(part.args[0], se.Abs))
    return isinstance(part, se.log | se.tan)
