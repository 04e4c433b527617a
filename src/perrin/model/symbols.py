"""The reserved names of an equation, and how to compute an expression."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import symengine as se

type Expr = Any

AXES = "xyz"
POSITIONS = tuple(se.Symbol(axis) for axis in AXES)
VELOCITIES = tuple(se.Symbol(f"v{axis}") for axis in AXES)
TIME = se.Symbol("t")
BOLTZMANN = se.Symbol("kB")
BOLTZMANN_SI = 1.380649e-23

RESERVED: dict[str, Expr] = {
    **{symbol.name: symbol for symbol in (*POSITIONS, *VELOCITIES, TIME, BOLTZMANN)},
    "v": VELOCITIES[0],
    "pi": se.RealDouble(math.pi),
}

FUNCTIONS: dict[str, Callable[[Expr], Expr]] = {
    "sqrt": se.sqrt,
    "exp": se.exp,
    "log": se.log,
    "ln": se.log,
    "log10": lambda x: se.log(x) / math.log(10),
    "sin": se.sin,
    "cos": se.cos,
    "tan": se.tan,
    "atan": se.atan,
    "arctan": se.atan,
    "sinh": se.sinh,
    "cosh": se.cosh,
    "tanh": se.tanh,
    "abs": se.Abs,
    "sign": se.sign,
}


def parts(expression: Expr) -> Iterator[Expr]:
    """The expression and everything in it."""
    yield expression
    for argument in expression.args:
        yield from parts(argument)


def terms(expression: Expr) -> tuple[Expr, ...]:
    return tuple(expression.args) if expression.is_Add else (expression,)


def factors(expression: Expr) -> tuple[Expr, ...]:
    return tuple(expression.args) if expression.is_Mul else (expression,)


@lru_cache(maxsize=4096)
def derivative(expression: Expr, symbol: Expr) -> Expr:
    """The derivative, with `sign` taken as flat and abs(u) as u sign(u)."""
    kinks = [part for part in parts(expression) if isinstance(part, se.Abs | se.sign)]
    if not kinks:
        return expression.diff(symbol)
    kink, held = kinks[0], se.Dummy()
    inner = kink.args[0]
    slope = se.sign(inner) * derivative(inner, symbol) if isinstance(kink, se.Abs) else 0
    outer = expression.xreplace({kink: held})
    return (derivative(outer, symbol) + derivative(outer, held) * slope).xreplace({held: kink})


def evaluate(expression: Expr, values: Mapping[Expr, Any], library: Any = np) -> Any:
    """Compute an expression with NumPy, or with a module of the same function names."""
    return evaluator(expression)(values, library)


@lru_cache(maxsize=4096)
def evaluator(expression: Expr) -> Callable[[Mapping[Expr, Any], Any], Any]:
    """`evaluate` with the tree already walked, for expressions that are computed often."""
    if expression.is_Symbol:
        if expression == BOLTZMANN:
            return lambda values, library: BOLTZMANN_SI
        return lambda values, library: values[expression]
    if not expression.free_symbols:
        number = float(expression)
        return lambda values, library: number
    # Sorted, so that rounding does not depend on where SymEngine happened to put things.
    commutes = expression.is_Add or expression.is_Mul
    arguments = sorted(expression.args, key=_steady_first) if commutes else list(expression.args)
    name = type(expression).__name__.lower()
    name = {"pow": "power", "max": "maximum", "min": "minimum"}.get(name, name)
    if expression.is_Pow and arguments[0] == se.E:
        name, arguments = "exp", arguments[1:]
    if name == "power" and arguments[1].is_Add and not isinstance(arguments[0], se.Abs):
        # x**g and its derivatives, x**(g - 1) and so on, then share one exponential.
        base, exponent = arguments
        if (whole := next((term for term in exponent.args if term.is_Integer), 0)) < 0:
            shared, rest = evaluator(base ** (exponent - whole)), evaluator(base**whole)
            return lambda values, library: shared(values, library) * rest(values, library)
    inner = [evaluator(argument) for argument in arguments]
    if commutes:
        combine = operator.add if expression.is_Add else operator.mul
        return lambda values, library: reduce(combine, [f(values, library) for f in inner])
    return lambda values, library: getattr(library, name)(*[f(values, library) for f in inner])


def _steady_first(expression: Expr) -> tuple[bool, str]:
    """What holds only parameters is combined first, so that a kernel does that outside its loop."""
    names = [symbol.name for symbol in expression.free_symbols]
    return any(name in RESERVED or not name.isidentifier() for name in names), str(expression)
