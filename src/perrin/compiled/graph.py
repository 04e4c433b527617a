"""Arithmetic recorded as a graph, and its translation to LLVM instructions.

Plain Python run on `Value`s, alone or in NumPy object arrays, leaves a graph in which zeros and
ones are folded away and no operation stands twice. Matrix algebra that is written once for any
size thus becomes straight-line code for the size at hand.
"""

import itertools
from collections.abc import Callable, Iterable
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils

WIDTH = 8
"""Lanes in a wide value: one AVX-512 register, or two of AVX2, or four of NEON."""

ACCUMULATORS = WIDTH if binding.get_host_cpu_features().get("avx512f") else WIDTH // 2
"""How many running sums of WIDTH lanes a loop can keep in this processor's registers."""

DOUBLE = ir.DoubleType()
VECTOR = ir.VectorType(DOUBLE, WIDTH)

type Term = Any
"""A `Value`, a number, or an object array of either."""

_serials = itertools.count()
_known: WeakValueDictionary[tuple[Any, ...], "Value"] = WeakValueDictionary()


def _elementwise(operation: Callable[[Term, Term], Term]) -> Callable[[Term, Term], Term]:
    return lambda a, b: NotImplemented if isinstance(b, np.ndarray) else operation(a, b)


def _is(term: Term, number: float) -> bool:
    return not isinstance(term, Value) and term == number


def _add(a: Term, b: Term) -> Term:
    return a if _is(b, 0) else apply(_instruction("fadd"), *_ordered(a, b))


def _subtract(a: Term, b: Term) -> Term:
    return a if _is(b, 0) else apply(_instruction("fsub"), a, b)


def _multiply(a: Term, b: Term) -> Term:
    if _is(b, 0) or _is(b, 1):
        return a if b else 0.0
    return apply(_instruction("fmul"), *_ordered(a, b))


def _divide(a: Term, b: Term) -> Term:
    # A reciprocal is shared by all that it divides, and leaves the loop if it can.
    if _is(a, 1):
        return apply(_instruction("fdiv"), a, b)
    return a * (1 / b)


def _ordered(a: Value, b: Term) -> tuple[Term, Term]:
    return (b, a) if isinstance(b, Value) and b.serial < a.serial else (a, b)


class Value:
    """One number, or WIDTH of them side by side, that a kernel will compute."""

    def __init__(self, emit: Callable[..., Any] | None, inputs: tuple[Term, ...], wide: bool):
        self.emit, self.inputs, self.wide, self.serial = emit, inputs, wide, next(_serials)

    __add__ = __radd__ = _elementwise(_add)
    __mul__ = __rmul__ = _elementwise(_multiply)
    __sub__ = _elementwise(_subtract)
    __rsub__ = _elementwise(lambda a, b: _subtract(b, a))
    __truediv__ = _elementwise(_divide)
    __rtruediv__ = _elementwise(lambda a, b: _divide(b, a))

    def __neg__(self) -> Term:
        return -1.0 * self

    def __abs__(self) -> Term:
        return call("llvm.fabs", self)

    def __lt__(self, other: Term) -> Term:
        return apply(_less, self, other)

    def __gt__(self, other: Term) -> Term:
        return apply(_less, other, self)

    def __bool__(self) -> bool:
        raise TypeError("a traced value has no truth yet; use `where`")


def apply(emit: Callable[..., Any], *inputs: Term, wide: bool | None = None) -> Term:
    """The value that `emit(builder, *inputs)` computes; narrow inputs are spread over the lanes."""
    key = (emit, *((x.serial,) if isinstance(x, Value) else float(x) for x in inputs))
    if (value := _known.get(key)) is None:
        value = _known[key] = Value(emit, inputs, _any_wide(inputs) if wide is None else wide)
    return value


def where(condition: Term, if_true: Term, if_false: Term) -> Term:
    if not isinstance(condition, Value):
        return if_true if condition else if_false
    return apply(_select, condition, if_true, if_false)


def call(function: str, *inputs: Term) -> Term:
    """An LLVM intrinsic, which LLVM vectorises where the processor can."""
    if function not in _emitters:

        def emit(builder: Any, *operands: Any) -> Any:
            kind = operands[0].type
            name = f"{function}.{f'v{WIDTH}' if kind == VECTOR else ''}f64"
            signature = ir.FunctionType(kind, [kind] * len(operands))
            callee = cgutils.get_or_insert_function(builder.module, signature, name)
            return builder.call(callee, operands)

        _emitters[function] = emit
    return apply(_emitters[function], *inputs)


def first_lane(value: Term) -> Term:
    return apply(_extract_first, value, wide=False) if _any_wide([value]) else value


def with_first_lane(first: Term, others: Term) -> Term:
    return apply(_blend_first, first, others)


def largest(value: Term) -> Term:
    """The greatest of the lanes that are not NaN."""
    if not _any_wide([value]):
        return value
    return apply(_reduce_maximum, where(value > -np.inf, value, -np.inf), wide=False)


def emit_graph(
    builder: Any, outputs: Iterable[tuple[Term, bool]], emitted: dict[int, Any]
) -> list[Any]:
    """Emit what the (term, wide) outputs need. `emitted` maps the inputs' serials to their code."""
    outputs = list(outputs)
    needed: dict[int, Value] = {}
    pending = [term for term, _ in outputs]
    while pending:
        term = pending.pop()
        if isinstance(term, Value) and term.serial not in needed and term.serial not in emitted:
            needed[term.serial] = term
            pending.extend(term.inputs)

    def operand(term: Term, wide: bool) -> Any:
        if not isinstance(term, Value):
            return VECTOR([float(term)] * WIDTH) if wide else DOUBLE(float(term))
        code = emitted[term.serial]
        return _spread(builder, code) if wide and not term.wide else code

    for serial, value in sorted(needed.items()):
        assert value.emit is not None
        wide = _any_wide(value.inputs)
        emitted[serial] = value.emit(builder, *(operand(x, wide) for x in value.inputs))
    return [operand(term, wide) for term, wide in outputs]


_emitters: dict[str, Callable[..., Any]] = {}
_INDEX = ir.IntType(32)
_INDICES = ir.VectorType(_INDEX, WIDTH)


def _any_wide(terms: Iterable[Term]) -> bool:
    return any(isinstance(term, Value) and term.wide for term in terms)


def _instruction(name: str) -> Callable[..., Any]:
    # Fusing a multiply with an add is the only liberty taken; NaN and infinity keep their meaning.
    return _emitters.setdefault(
        name, lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])
    )


def _less(builder: Any, a: Any, b: Any) -> Any:
    return builder.fcmp_ordered("<", a, b)


def _select(builder: Any, condition: Any, a: Any, b: Any) -> Any:
    return builder.select(condition, a, b)


def _extract_first(builder: Any, vector: Any) -> Any:
    return builder.extract_element(vector, _INDEX(0))


def _blend_first(builder: Any, first: Any, others: Any) -> Any:
    return builder.shuffle_vector(first, others, _INDICES([0, *range(WIDTH + 1, 2 * WIDTH)]))


def _reduce_maximum(builder: Any, vector: Any) -> Any:
    name, signature = f"llvm.vector.reduce.fmax.v{WIDTH}f64", ir.FunctionType(DOUBLE, [VECTOR])
    # Told that there is no NaN, LLVM halves the vector; otherwise it walks it lane by lane.
    callee = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(callee, [vector], fastmath=("nnan", "nsz"))


def _spread(builder: Any, scalar: Any) -> Any:
    empty = ir.VectorType(scalar.type, WIDTH)(ir.Undefined)
    single = builder.insert_element(empty, scalar, _INDEX(0))
    return builder.shuffle_vector(single, empty, _INDICES([0] * WIDTH))
