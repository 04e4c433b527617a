"""Elementary functions on traced values.

The common ones are polynomials good to a few units in the last place, because the C library takes
one lane at a time.
"""

import builtins
import math
import sys
from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from perrin.compiled.graph import VECTOR, WIDTH, Term, Value, apply, call, where

# Each constant is split so that a whole multiple of its first part is exact.
_LN2 = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_PI = 3.14159265346825122833e00, 1.21542010130123844986e-10
_MANTISSA_BITS, _BIAS = 52, 1023
_ONE, _ROOT_HALF = 0x3FF0000000000000, 0x3FE6A09E667F3BCD


abs = builtins.abs


def sqrt(x: Term) -> Term:
    return call("llvm.sqrt", x) if isinstance(x, Value) else math.sqrt(x)


def maximum(a: Term, b: Term) -> Term:
    """The greater of the two, or `a` where either is NaN."""
    return where(a < b, b, a)


def minimum(a: Term, b: Term) -> Term:
    """The lesser of the two, or `a` where either is NaN."""
    return where(a > b, b, a)


def sign(x: Term) -> Term:
    return where(x > 0, 1.0, where(x < 0, -1.0, 0.0))


def exp(x: Term) -> Term:
    """Exactly 0 below -708, where the result would be subnormal."""
    if not isinstance(x, Value):
        return math.exp(x)
    clipped = minimum(maximum(x, -708.0), 710.0)
    twos = call("llvm.rint", clipped * (1 / math.log(2)))
    rest = clipped - twos * _LN2[0] - twos * _LN2[1]
    series = _polynomial(rest, [1 / math.factorial(k) for k in range(13)])
    return where(x < -708.0, 0.0, series * apply(_power_of_two, twos + (2.0**52 + _BIAS)))


def log(x: Term) -> Term:
    if not isinstance(x, Value):
        return math.log(x)
    twos, mantissa = apply(_exponent, x) - (2.0**52 + _BIAS), apply(_mantissa, x)
    ratio = (mantissa - 1) / (mantissa + 1)
    terms = [2 / (2 * k + 1) for k in range(10)]
    regular = twos * math.log(2) + ratio * _polynomial(ratio * ratio, terms)
    return where(x > 0, where(x < math.inf, regular, x), where(x > -5e-324, -math.inf, math.nan))


def sin(x: Term) -> Term:
    turns = call("llvm.rint", x * (1 / math.pi))
    return _sine_near(x, turns, turns)


def cos(x: Term) -> Term:
    turns = call("llvm.rint", x * (1 / math.pi) + 0.5)
    return _sine_near(x, turns - 0.5, turns)


def tan(x: Term) -> Term:
    return sin(x) / cos(x)


def atan(x: Term) -> Term:
    return call("llvm.atan", x)


def sinh(x: Term) -> Term:
    near_zero = x * _polynomial(x * x, [1 / math.factorial(2 * k + 1) for k in range(6)])
    return where(abs(x) < 0.25, near_zero, 0.5 * (exp(x) - 1 / exp(x)))


def cosh(x: Term) -> Term:
    return 0.5 * (exp(x) + 1 / exp(x))


def tanh(x: Term) -> Term:
    unsaturated = minimum(maximum(x, -20.0), 20.0)
    return sinh(unsaturated) / cosh(unsaturated)


def power(base: Term, exponent: Term) -> Term:
    if isinstance(exponent, Value) or (2 * exponent) % 1:
        # Zero counts as the least normal float, so that 0**0 is 1 and not NaN.
        return exp(exponent * log(base + sys.float_info.min))
    if exponent < 0:
        return power(1 / base, -exponent)
    if exponent % 1:
        return sqrt(base) * power(base, exponent - 0.5)
    if exponent == 0:
        return 1.0
    root = power(base, exponent // 2)
    return root * root * (base if exponent % 2 else 1.0)


def _sine_near(x: Term, half_turns: Term, flips: Term) -> Term:
    rest = x - half_turns * _PI[0] - half_turns * _PI[1]
    terms = [(-1) ** k / math.factorial(2 * k + 1) for k in range(11)]
    parity = abs(flips - 2 * call("llvm.rint", flips * 0.5))
    return (1 - 2 * parity) * rest * _polynomial(rest * rest, terms)


def _polynomial(x: Term, coefficients: Sequence[Term]) -> Term:
    """Estrin's scheme: its chains are short, and a filter waits on each result."""
    if len(coefficients) == 1:
        return coefficients[0]
    pairs = [a + x * b for a, b in zip(coefficients[::2], [*coefficients[1::2], 0], strict=False)]
    return _polynomial(x * x, pairs)


def _bits(builder: Any, value: Any) -> tuple[Any, Any]:
    """The value's bits, and a maker of integer constants of the same width."""
    word = ir.IntType(64)
    if value.type != VECTOR:
        return builder.bitcast(value, word), word
    words = ir.VectorType(word, WIDTH)
    return builder.bitcast(value, words), lambda number: words([number] * WIDTH)


def _power_of_two(builder: Any, shifted: Any) -> Any:
    """2**k from 2**52 + k + bias, whose lowest bits are the exponent field that is wanted."""
    bits, constant = _bits(builder, shifted)
    return builder.bitcast(builder.shl(bits, constant(_MANTISSA_BITS)), shifted.type)


def _exponent(builder: Any, value: Any) -> Any:
    """2**52 + k + bias, where the value is 2**k times its `_mantissa`."""
    bits, constant = _bits(builder, value)
    field = builder.lshr(builder.add(bits, constant(_ONE - _ROOT_HALF)), constant(_MANTISSA_BITS))
    shifted = builder.or_(field, constant((_BIAS + _MANTISSA_BITS) << _MANTISSA_BITS))
    return builder.bitcast(shifted, value.type)


def _mantissa(builder: Any, value: Any) -> Any:
    """From sqrt(1/2) to sqrt(2)."""
    bits, constant = _bits(builder, value)
    rest = builder.and_(builder.sub(bits, constant(_ROOT_HALF)), constant(2**_MANTISSA_BITS - 1))
    return builder.bitcast(builder.add(rest, constant(_ROOT_HALF)), value.type)
