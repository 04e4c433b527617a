"""Vector arithmetic for numba kernels.

Kernels keep the loops and branches. The arithmetic between them goes into `@traced` functions:

    @traced
    def decayed(total, x, rate):
        return total + exp(-rate * x)

    @kernel
    def run(x, rate, out):
        total = spread(0.0)
        for i in range(0, len(x), WIDTH):
            total = decayed(total, load(x, i), rate)
        store(out, 0, total)

A traced function runs once, at compile time, on symbolic values. It takes and returns floats,
lanes, blocks of either (object arrays inside, opaque outside) and tuples of those, and it may take
a `Static`. What it returns is as wide as its widest argument, unless it was reduced to one lane.
"""

import hashlib
import inspect
import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_global, make_intrinsic_template
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    overload,
    register_model,
    unbox,
)

from perrin.compiled.cache import SUBROUTINE
from perrin.compiled.graph import DOUBLE, VECTOR, WIDTH, Term, Value, emit_graph


class Static:
    """An object that kernels are specialised on, and cached by its `identity`.

    Kernels read its whole-number attributes as constants; traced functions get the object itself.
    """

    def __init__(self, identity: str) -> None:
        name = f"Static{hashlib.sha256(identity.encode()).hexdigest()[:32]}"
        _statics.setdefault(name, self)
        self._numba_type_ = _StaticType(name)


class _Narrow:
    def __init__(self, term: Term) -> None:
        self.term = term


def narrow(term: Term) -> float:
    """Mark a result of a traced function that the kernel is to get as a plain float."""
    return cast(float, _Narrow(term))


def traced[Function: Callable[..., Any]](function: Function) -> Function:
    """Make a function callable from kernels. Other traced functions can still call it."""

    @cache
    def trace(kinds: tuple[Any, ...]) -> tuple[Any, Callable[..., Any]]:
        inputs: list[Value] = []
        result = function(*(_symbolic(kind, inputs) for kind in kinds))
        outputs: list[tuple[Term, bool]] = []
        result_kind = _kind_of(result, any(value.wide for value in inputs), outputs)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            leaves = _unpack(context, builder, signature.args[0], arguments[0])
            emitted = {value.serial: code for value, code in zip(inputs, leaves, strict=True)}
            return _pack(context, builder, result_kind, iter(emit_graph(builder, outputs, emitted)))

        return result_kind(types.StarArgTuple.from_types(kinds)), generate

    def typer(context: Any, *kinds: Any) -> Any:
        return trace(tuple(types.unliteral(kind) for kind in kinds))

    typer.__name__ = function.__name__
    # The function stays an ordinary one to Python; numba sees the intrinsic in its place.
    compiled = intrinsic(typer)
    infer_global(function, types.Function(make_intrinsic_template(compiled, typer, typer.__name__)))
    return function


def specialised(choose: Callable[..., Any]) -> Callable[..., Any]:
    """A subroutine picked at compile time: `choose(static)` returns the function to run."""

    def placeholder(*arguments: Any) -> Any:
        raise TypeError(f"only kernels call {choose.__name__}")

    def implement(*kinds: Any) -> Any:
        return choose(_statics[kinds[0].name])

    implement.__signature__ = inspect.signature(placeholder)  # type: ignore[attr-defined]
    options = SUBROUTINE | {"forceinline": True}
    overload(placeholder, jit_options=options, strict=False)(implement)
    return placeholder


@intrinsic  # type: ignore[untyped-decorator]
def spread(context: Any, number: Any) -> Any:
    """The same float in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = Value(None, (), wide=False)
        (vector,) = emit_graph(builder, [(value, True)], {value.serial: arguments[0]})
        return _pack(context, builder, _LANES, iter([vector]))

    return _LANES(types.float64), generate


@intrinsic  # type: ignore[untyped-decorator]
def load(context: Any, array: Any, offset: Any) -> Any:
    """WIDTH floats from a flat offset into a C-ordered array. Bounds are not checked."""
    return _LANES(array, offset), _loader(_LANES)


@intrinsic  # type: ignore[untyped-decorator]
def load_like(context: Any, array: Any, offset: Any, example: Any) -> Any:
    """What `store` wrote for a value of the same type as `example`."""
    return example(array, offset, example), _loader(example)


@intrinsic  # type: ignore[untyped-decorator]
def store(context: Any, array: Any, offset: Any, content: Any) -> Any:
    """Write lanes, blocks or tuples of them, one after another, from a flat offset."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        leaves = list(_unpack(context, builder, content, arguments[2]))
        places = _places(context, builder, signature, arguments, content)
        for leaf, place in zip(leaves, places, strict=True):
            builder.store(leaf, place, align=8)
        return context.get_dummy_value()

    return types.none(array, offset, content), generate


_statics: dict[str, Static] = {}


class _StaticType(types.Dummy):  # type: ignore[misc]
    pass


class _Block(types.Type):  # type: ignore[misc]
    def __init__(self, shape: tuple[int, ...], wide: bool) -> None:
        self.shape, self.wide = shape, wide
        super().__init__(f"Block({shape}, {wide})")


_LANES = _Block((), wide=True)


@register_model(_Block)
class _BlockModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, block: _Block) -> None:
        element = VECTOR if block.wide else DOUBLE
        super().__init__(manager, block, ir.ArrayType(element, math.prod(block.shape)))


register_model(_StaticType)(models.OpaqueModel)
unbox(_StaticType)(lambda kind, obj, unboxer: NativeValue(unboxer.context.get_dummy_value()))


@infer_getattr
class _StaticAttributes(AttributeTemplate):  # type: ignore[misc]
    key = _StaticType

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return types.int64


@lower_getattr_generic(_StaticType)  # type: ignore[untyped-decorator]
def _static_attribute(context: Any, builder: Any, kind: Any, value: Any, name: str) -> Any:
    return context.get_constant(types.int64, int(getattr(_statics[kind.name], name)))


def _symbolic(kind: Any, leaves: list[Value]) -> Any:
    """Stand-ins for an argument of this type; their values are appended to `leaves`."""
    if isinstance(kind, _StaticType):
        return _statics[kind.name]
    if isinstance(kind, types.BaseTuple):
        items = [_symbolic(item, leaves) for item in kind]
        return kind.instance_class(*items) if hasattr(kind, "instance_class") else tuple(items)
    shape, wide = (kind.shape, kind.wide) if isinstance(kind, _Block) else ((), False)
    values = [Value(None, (), wide) for _ in range(math.prod(shape))]
    leaves += values
    return np.array(values, dtype=object).reshape(shape)[()]


def _kind_of(result: Any, wide: bool, leaves: list[tuple[Term, bool]]) -> Any:
    if isinstance(result, _Narrow):
        return _kind_of(result.term, False, leaves)
    if isinstance(result, tuple):
        kinds = [_kind_of(item, wide, leaves) for item in result]
        return types.BaseTuple.from_types(kinds, type(result))
    block = np.asarray(result, dtype=object)
    leaves += [(term, wide) for term in block.flat]
    return _Block(block.shape, wide) if wide or block.shape else types.float64


def _unpack(context: Any, builder: Any, kind: Any, code: Any) -> Iterator[Any]:
    if isinstance(kind, types.BaseTuple):
        for item, part in zip(kind, cgutils.unpack_tuple(builder, code, len(kind)), strict=True):
            yield from _unpack(context, builder, item, part)
    elif isinstance(kind, _Block):
        yield from cgutils.unpack_tuple(builder, code)
    elif not isinstance(kind, _StaticType):
        yield context.cast(builder, code, kind, types.float64)


def _pack(context: Any, builder: Any, kind: Any, leaves: Iterator[Any]) -> Any:
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_pack(context, builder, k, leaves) for k in kind])
    if not isinstance(kind, _Block):
        return next(leaves)
    elements = [next(leaves) for _ in range(math.prod(kind.shape))]
    return cgutils.pack_array(builder, elements, VECTOR if kind.wide else DOUBLE)


def _places(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Iterator[Any]:
    """The address of each leaf of a value of type `kind`, from an (array, offset) pair."""
    array_kind, offset_kind = signature.args[:2]
    if array_kind.dtype != types.float64 or array_kind.layout != "C":
        raise TypeError("lanes live in C-ordered float64 arrays")
    start = context.make_array(array_kind)(context, builder, arguments[0]).data
    place = builder.gep(start, [context.cast(builder, arguments[1], offset_kind, types.intp)])
    leaves: list[Value] = []
    _symbolic(kind, leaves)
    for leaf in leaves:
        yield builder.bitcast(place, (VECTOR if leaf.wide else DOUBLE).as_pointer())
        place = cgutils.gep(builder, place, WIDTH if leaf.wide else 1)


def _loader(kind: Any) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        places = _places(context, builder, signature, arguments, kind)
        return _pack(context, builder, kind, (builder.load(place, align=8) for place in places))

    return generate
